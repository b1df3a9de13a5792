"""Whether the results already decide what the goal asks of a metric, so that the verdict must not call them too few."""

from contextlib import suppress

from kernelbandits.inference.lift import lift
from kernelbandits.inference.recommendation import FEASIBLE, best
from kernelbandits.inference.records import NoBest
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.spaces.points import Point


def is_decisive(snapshot: Snapshot, baseline: Point | None, delta: float, metric: str, has_enough_pulls: bool) -> bool:
    """For a metric of the objective, whether the interval of a lift excludes 0.

    That is the lift of the recommended point over the baseline or, given enough pulls, that between the clearest pair
    of points played. For a metric that is only constrained, it is whether the recommended point is likely feasible.
    """
    goal = snapshot.goal
    if (
        len(goal.objectives) > 1
        or metric not in goal.used
        or not all(snapshot.metrics[name].count for name in goal.used)
    ):
        return False
    with suppress(NoBest, ArmsExhausted):
        if metric not in snapshot.objective.metrics:
            return (best(snapshot, delta).probability or 0.0) >= FEASIBLE[0]
        pairs: list[tuple[Point | None, Point]] = [_clearest_pair(snapshot, metric)] if has_enough_pulls else []
        pairs += [] if baseline is None else [(None, baseline)]
        return any(not each.lower <= 0 <= each.upper for each in (lift(snapshot, *pair, delta) for pair in pairs))
    return False


def _clearest_pair(snapshot: Snapshot, metric: str) -> tuple[Point, Point]:
    played = snapshot.metrics[metric].played().without_context(snapshot.goal.space)
    at = snapshot.covering(played).at(played)
    return played.highest(at.mean - at.std), played.highest(-at.mean - at.std)
