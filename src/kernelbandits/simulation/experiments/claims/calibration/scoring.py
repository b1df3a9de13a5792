"""One run of a world, with each answer held against the truth."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._phrases import silenced
from kernelbandits.inference.records import NoBest
from kernelbandits.simulation.contenders import Pull
from kernelbandits.simulation.experiments.claims.calibration.world import World
from kernelbandits.study.bandit import Bandit

Maker = Callable[[np.random.Generator], World]


class Look(NamedTuple):
    """What was claimed at one time, and whether it was true. While no point can be named, nothing is claimed.

    Attributes:
        best_holds: Whether the interval of `best` contains the true mean. Likewise for the lift, and for the gap.
        verdict_holds: False if the model is trusted though its gap fails, or distrusted though it shows a lift.
        is_within_tolerance: Whether the named point is so near the optimum.
        shows_lift: Whether the lift's interval excludes 0, and the model is trusted.
        probability: That which is claimed for the named point's meeting the constraints.
        width: Of the interval of `best`, in tolerances.
    """

    time: int
    is_blind: bool
    best_holds: bool = True
    lift_holds: bool = True
    gap_holds: bool = True
    verdict_holds: bool = True
    stops: bool = False
    is_within_tolerance: bool = False
    shows_lift: bool = False
    probability: float = math.nan
    is_feasible: bool = True
    width: float = math.nan


class Run(NamedTuple):
    """Its looks, whether any trial broke an outcome constraint, and whether the study noticed a drift."""

    looks: list[Look]
    broke_constraint: bool | None
    noticed_drift: bool


def run(make: Maker, seed: list[int], rounds: int | None = None) -> Run:
    world = make(np.random.default_rng([*seed, 0]))
    looks = []
    with silenced():
        for t, bandit in world.studies(np.random.default_rng([*seed, 1]), rounds):
            looks.append(_look(world, bandit, t))
    broke = None if world.is_feasible is None else not all(map(world.is_feasible, bandit.trials))
    return Run(looks, broke, bandit.overview().drifts)


def _look(world: World, bandit: Bandit, t: int) -> Look:
    try:
        best = bandit.best(context=world.context)
    except NoBest:
        return Look(t, t in world.blind)
    sign = bandit.overview().setup.sign
    mean = world.mean(best, t)
    shortfall = sign * (world.optimum(t) - mean)
    lift = bandit.lift(best.params, context=world.context)
    baseline = world.settings["baseline"]
    true_lift = mean - world.mean(Pull(baseline if isinstance(baseline, int) else None, lift.over), t)
    gap_holds = shortfall <= bandit.certificate(context=world.context).gap
    trusted = bandit.diagnose().trusted
    excludes_zero = not lift.lower <= 0 <= lift.upper
    return Look(
        time=t,
        is_blind=t in world.blind,
        best_holds=best.lower <= mean <= best.upper,
        lift_holds=lift.lower <= true_lift <= lift.upper,
        gap_holds=gap_holds,
        verdict_holds=gap_holds if trusted else not excludes_zero,
        stops=bandit.advice(tolerance=world.tolerance, context=world.context).stop,
        is_within_tolerance=shortfall <= world.tolerance,
        shows_lift=excludes_zero and trusted,
        probability=math.nan if best.probability is None else best.probability,
        is_feasible=world.is_feasible is None or world.is_feasible(best),
        width=(best.upper - best.lower) / world.tolerance,
    )
