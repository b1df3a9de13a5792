"""UCB for a user who can name candidate kernels but not the right one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from kernelbandits._checks import probability, shown
from kernelbandits._numeric import Floats
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.binding import unlearned
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.base import deviation
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points, single
from kernelbandits.theory.widths import mixture_width

MAX_KERNELS = 64  # each costs a posterior


@dataclass(frozen=True)
class EliminationUCB(Policy):
    """Play the highest upper bound over all points and all kernels left; drop a kernel that promises too much.

    Each result is assigned to the kernel with the highest bound at its point. A kernel is dropped when, over the n
    results assigned to it, |Σ(y − μ(x))| > √(ξn) + Σ width·σ(x). The model must give `noise` and `norm_bound`.

    Args:
        kernels: The candidates, lengthscales included. Under one of them, f's norm is at most B.
        delta: The chance that this one is ever dropped or that its band fails.
    """

    kernels: Sequence[Kernel]
    delta: float = 0.05

    def __post_init__(self) -> None:
        if not isinstance(self.kernels, Sequence) or not all(isinstance(k, Kernel) for k in self.kernels):
            raise TypeError(f"kernels must be a list of kernels, got {shown.repr(self.kernels)}")
        if not 1 <= len(self.kernels) <= MAX_KERNELS or any(map(unlearned, self.kernels)):
            raise ValueError(f"kernels must be 1 to {MAX_KERNELS} kernels with lengthscales, got {self.kernels!r}")
        object.__setattr__(self, "kernels", tuple(self.kernels))
        object.__setattr__(self, "delta", probability("delta", self.delta))

    def score(self, belief: Belief) -> Floats:
        means, stds, widths = belief.inputs
        return (means + widths[:, None] * stds).max(axis=0)  # type: ignore[no-any-return]

    def _inputs(self, round: Round, belief: Belief, points: Points, is_nearby: bool) -> tuple[Floats, Floats, Floats]:
        """μ and σ with a row for each kernel left, and each one's width."""
        left = cast(Candidate, round.objective.estimate).left
        views = [belief.posterior, *(round.expecting(each).at(points, round.context) for each in left[1:])]
        stds = deviation(np.array([view.variance for view in views]))
        return np.array([view.mean for view in views]), stds, np.array([each.width() for each in left])

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True)

    def _check_suits(self, model: Model) -> None:
        super()._check_suits(model)
        self._refuse_drift(model)
        if model.noise is None or model.mean == "auto":
            raise ValueError("EliminationUCB needs a fixed noise and mean: pass Model(noise=R, norm_bound=B)")

    def _other_models(self, model: Model) -> list[Model]:
        return [replace(model, kernel=kernel) for kernel in self.kernels]

    def _tracker(self, surrogate: Surrogate) -> "Candidates":
        return Candidates(self, surrogate)


class Candidate(Estimate):
    """The estimate under one kernel, with the account of its errors. `left` holds all that are not eliminated."""

    def __init__(self, policy: EliminationUCB, surrogate: Surrogate, model: Model, left: list["Candidate"]) -> None:
        super().__init__(surrogate.data, surrogate.fixed(model), surrogate.use)
        self.build(0)
        self.left = left
        self._policy = policy
        self._charged = 0
        self._error = 0.0
        self._allowance = 0.0

    def width(self) -> float:
        """The mixture's at δ/2. The other half of δ is for dropping the true kernel."""
        B, R = self.fitted.norm_bound, self.fitted.likelihood.noise
        return mixture_width(B, R, self.fitted.likelihood.regularizer, self.posterior.gain, self._policy.delta / 2)

    def band(self, point: Points) -> tuple[float, float]:
        """The mean at one point, and the radius around it."""
        view = self.posterior.at(point)
        return view.mean.item(), self.width() * deviation(view.variance).item()

    def assign(self, error: float, radius: float) -> bool:
        """Enter one result in the account; false if that refutes this kernel."""
        self._charged += 1
        self._error += error
        self._allowance += radius
        return abs(self._error) <= self._allowance + self._slack()

    def _slack(self) -> float:
        """√(ξn) with ξ = 2R² ln(2Mπ²n²/(3δ)): Hoeffding's bound at δ/2, over both signs, every kernel and every n."""
        n = self._charged
        M = len(self._policy.kernels)
        R = self.fitted.likelihood.noise
        return R * math.sqrt(2 * n * math.log(2 * M * (math.pi * n) ** 2 / (3 * self._policy.delta)))


class Candidates:
    """Takes every result in turn, and eliminates the kernels that they refute. The last one is never eliminated.

    The right kernel is among those left with probability 1 − `delta`/2, if its band holds.
    """

    def __init__(self, policy: EliminationUCB, surrogate: Surrogate) -> None:
        self.delta = policy.delta
        self._data = surrogate.data
        self._left: list[Candidate] = []
        self._left += [Candidate(policy, surrogate, each, self._left) for each in policy._other_models(surrogate.model)]

    def sync(self) -> Candidate:
        """The first of those left."""
        for row in range(self._left[0].done, self._data.size):
            if len(self._left) > 1 and not self._data.sides[row]:
                self._assign_to_highest(row)
            for candidate in self._left:
                candidate.advance(row + 1)
        return self._left[0]

    def left(self) -> list[Estimate]:
        return list(self.sync().left)

    def _assign_to_highest(self, row: int) -> None:
        point = single(self._data.points.point(self._data.point_ids[row]))
        bands = np.array([candidate.band(point) for candidate in self._left])
        highest = int(bands.sum(axis=1).argmax())
        mean, radius = bands[highest]
        if not self._left[highest].assign(self._data.rewards[row] - mean, radius):
            del self._left[highest]
