"""`lift()`: how much higher the objective is at one point than at another."""

from kernelbandits.inference.recommendation import recommend, require_results
from kernelbandits.inference.records import Lift
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Point, Points, single


def lift(snapshot: Snapshot, point: Point | None, over: Point, delta: float) -> Lift:
    """By default, of the recommended point."""
    if point is None:
        require_results(snapshot)
        point = recommend(snapshot, delta)
    pair = Points.join(single(point), single(over))
    snapshot = snapshot.covering(pair)
    at = snapshot.at(pair)
    mean = float(at.mean[0] - at.mean[1])
    lower, upper, probability = at.difference(delta)
    if point == over:
        lower = upper = mean = probability = 0.0
    reason = snapshot.caveat(delta, [at.expression])
    params = snapshot.named(point)[0], snapshot.named(over)[0]
    return Lift(*params, mean, min(lower, mean), max(upper, mean), probability, not reason, reason)
