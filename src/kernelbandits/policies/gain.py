"""The settings that the policies built on γ share."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from kernelbandits._checks import flag, positive, probability
from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.gp.model import Model
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.gain_schedule import GainSchedule
from kernelbandits.theory.gain import gain_rate


@dataclass(frozen=True)
class GainPolicy(Policy):
    """A policy whose width grows with γ. `IGPUCB` describes the fields."""

    delta: float = 0.05
    _: KW_ONLY
    gain: float | Literal["greedy", "rate"] | None = None

    _compiles = True
    _scores_are_values = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))
        if isinstance(self.gain, str):
            if self.gain not in ("greedy", "rate"):
                raise ValueError(f"gain must be None, 'greedy', 'rate' or a number, got {self.gain!r}")
        elif self.gain is not None:
            object.__setattr__(self, "gain", positive("gain", self.gain, or_zero=True))
        for name in self.__dataclass_fields__.keys() & {"as_published", "bayesian"}:
            object.__setattr__(self, name, flag(name, getattr(self, name)))

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True, grid=True)

    def _check_suits(self, model: Model) -> None:
        super()._check_suits(model)
        if self.gain == "rate" and model.kernel is not None:
            gain_rate(model.kernel, 1, 1)  # refuses a kernel whose rate is not known

    def _plan(self, gains: GainSchedule, rounds: Ints) -> Floats:
        if self.gain == "rate":
            return gains.gain_by_rate(rounds - 1)
        if self.gain == "greedy":
            return gains.gain_by_greedy(rounds - 1)
        return np.full(len(rounds), math.nan if self.gain is None else self.gain)


@compilable
def gamma(belief: Belief) -> float:
    """γ after t − 1 rounds: as planned, or else the realised gain."""
    return belief.gain if math.isnan(belief.planned) else belief.planned
