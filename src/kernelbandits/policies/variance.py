"""The order-optimal baselines. Both choose by the variance alone, which no reward affects."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from kernelbandits._checks import probability
from kernelbandits._numeric import Bools, Floats, last_doubling
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.base import Posterior, deviation
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points
from kernelbandits.theory.widths import fixed_design_width

FIRST_PHASE = 16  # results; a shorter phase would seldom drop anything, and would use up some of δ


@dataclass(frozen=True)
class MaxVariance(Policy):
    """Play the largest σ, whatever it costs (Vakili et al. 2021). It is for the answer at the end, not for regret."""

    _compiles = True

    @property
    def _needs(self) -> Needs:
        return Needs(grid=True)

    def score(self, belief: Belief) -> Floats:
        return belief.std


@dataclass(frozen=True)
class PhasedElimination(Policy):
    """Play the largest σ among the survivors; after each phase, drop the points that its results rule out.

    After Li and Scarlett (2022). A phase ends each time the results have doubled, so no horizon is needed, and the
    next starts from the prior. The model must state its kernel, noise and norm bound.

    Args:
        delta: The chance that the best point is ever dropped.
    """

    delta: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))

    def score(self, belief: Belief) -> Floats:
        return np.where(belief.inputs, belief.std, -np.inf)

    def _inputs(self, round: Round, belief: Belief, points: Points, is_nearby: bool) -> Bools:
        """Which of the candidates have survived."""
        round.is_joint = True
        return cast(_Phase, round.objective.estimate).survivors(points, round.context)

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True, grid=True)

    def _check_suits(self, model: Model) -> None:
        super()._check_suits(model)
        self._refuse_drift(model)
        if has_link(model):
            raise ValueError("PhasedElimination needs the Gaussian likelihood; for 0/1 rewards, give noise=0.5")
        if model.learned:
            raise ValueError(
                f"PhasedElimination needs fixed hyperparameters, and this model learns its {model.learned[0]}"
            )

    def _tracker(self, surrogate: Surrogate) -> "_Phases":
        return _Phases(surrogate, self.delta)


def _start_of_phase(results: int) -> int:
    return last_doubling(results, FIRST_PHASE)


class _Phase(Estimate):
    """The estimate from the results since `start`, which also knows what the phases before it found."""

    def __init__(self, surrogate: Surrogate, start: int, delta: float) -> None:
        super().__init__(surrogate.data, surrogate.fixed(surrogate.model), surrogate.use, fitted_at=start, since=start)
        self._delta = delta
        self._read: tuple[Points, tuple[float, ...], list[tuple[Floats, Floats]]] | None = None  # the last bands
        self._earlier: list[Posterior] = []
        while end := start:
            start = _start_of_phase(end - 1)
            self._earlier.insert(0, self.everywhere(end, since=start))

    def survivors(self, points: Points, context: tuple[float, ...]) -> Bools:
        """Among these points alone, so that some are left whichever are on offer."""
        survives = np.ones(len(points), dtype=bool)
        part = slice(None) if points.among is None else points.arms
        for lower, upper in self._bands(points.among or points, context):
            survives &= upper[part] >= lower[part][survives].max()
        return survives

    def _bands(self, points: Points, context: tuple[float, ...]) -> list[tuple[Floats, Floats]]:
        if self._read is None or self._read[:2] != (points, context):
            self._read = points, context, [self._band(i, points, context) for i in range(len(self._earlier))]
        return self._read[2]

    def _band(self, phase: int, points: Points, context: tuple[float, ...]) -> tuple[Floats, Floats]:
        share = self._delta / ((phase + 1) * (phase + 2))  # which sum to δ
        B, R = self.fitted.norm_bound, self.fitted.likelihood.noise
        width = fixed_design_width(B, R, self.fitted.likelihood.regularizer, self.arm_count, share)
        view = self._earlier[phase].at(points, context)
        radius = width * deviation(view.variance)
        return view.mean - radius, view.mean + radius


class _Phases:
    """Starts each phase when its time has come."""

    def __init__(self, surrogate: Surrogate, delta: float) -> None:
        self._surrogate = surrogate
        self._delta = delta
        self._phase: _Phase | None = None

    def sync(self) -> Estimate:
        start = _start_of_phase(self._surrogate.data.size)
        if self._phase is None or self._phase.since != start:
            self._phase = _Phase(self._surrogate, start, self._delta)
        self._phase.catch_up(as_for_ask=True)
        return self._phase
