"""A model with nothing left to learn: all that a posterior needs."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.fitting.taming import tame
from kernelbandits.kernels import Kernel
from kernelbandits.kernels.binding import needs_arm_numbers
from kernelbandits.model import Model
from kernelbandits.posterior.prior import Prior
from kernelbandits.spaces import Arms, Box, Inputs


class Encoding:
    """The features of points under one model. The last column is the arm's number if the model is indexed by it."""

    def __init__(self, model: Model, space: Arms | Box, context: Box | None) -> None:
        self.space, self.context = space, context
        self.inputs = Inputs(space, context, unit=model.kernel is None)
        self.sizes = dict(zip(self.inputs.columns, self.inputs.sizes, strict=True))
        self.arm_column = self.inputs.width if indexed_by_arm(model) else None
        self.width = self.inputs.width + (self.arm_column is not None)

    def __call__(self, codes: Floats, arms: Ints) -> Floats:
        features = self.inputs.features(codes, self.width - self.inputs.width)
        if self.arm_column is not None:
            features[:, -1] = arms
        return features

    def sample(self, most: int) -> Floats:
        """The features of a fixed sample of the domain: every arm, if there are no more than `most`."""
        rng, rows = np.random.default_rng(0), self.space.rows
        if rows is None:
            assert isinstance(self.space, Box)
            codes, arms = self.space.sample(most, rng), np.full(most, -1)
        else:
            arms = np.arange(len(rows)) if len(rows) <= most else rng.choice(len(rows), most, replace=False)
            codes = rows[arms]
        return self(np.hstack([codes, self.context.sample(len(codes), rng)]) if self.context else codes, arms)


def indexed_by_arm(model: Model) -> bool:
    return needs_arm_numbers(model.kernel) or isinstance(model.mean, tuple)


@dataclass(frozen=True)
class Regime:
    """The posterior works on (reward − shift)/scale, with rewards signed so that more is better.

    A reward below `floor` is raised to it; `floor` is None where rewards are never tamed.
    """

    encoding: Encoding
    prior: Prior
    noise: float
    rate: float = 0.0
    shift: float = 0.0
    scale: float = 1.0
    floor: float | None = None

    def standardise(self, reward: float) -> float:
        if self.floor is None:
            return reward
        return min(max((max(reward, self.floor) - self.shift) / self.scale, -1e6), 1e6)

    def standardise_all(self, sites: Ints, rewards: Floats) -> Floats:
        if self.floor is None:
            return rewards
        with np.errstate(over="ignore"):
            return np.clip((tame(sites, rewards, self.floor) - self.shift) / self.scale, -1e6, 1e6)


def stated_level(model: Model, sign: float) -> float | Floats:
    if isinstance(model.mean, tuple):
        return sign * np.array(model.mean)  # type: ignore[no-any-return]
    return sign * model.mean if isinstance(model.mean, float) else 0.0


def regularizer_for(model: Model, noise: float, kernel: Kernel, encoding: Encoding, scale: float = 1.0) -> float:
    """λ: as stated or R², and never so far below the kernel's scale that rounding would decide."""
    size = float(kernel.diagonal(encoding.sample(256)).max()) or 1.0
    wanted = noise * noise if model.regularizer is None else model.regularizer / scale / scale
    return max(wanted, 1e-14 * size) if wanted else 1e-10 * size
