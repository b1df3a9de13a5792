"""`conservative=α`: whether one more pull keeps the sum of mean rewards near the baseline's (Wu et al. 2016).

The budget is Σ(f(xₛ) − f(x₀) + α|f(x₀)|) over the asks so far. It is linear in f, with a *weight* for each point.
"""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.base import View, deviation
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies.objective import LinearisedPosterior
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Point, Points
from kernelbandits.study.asking.safety import LOOKS, cautious, is_early
from kernelbandits.study.ledger.ledger import Ledger

MAX_JOINT = 128  # the heaviest points, whose errors may cancel; each costs a covariance, and the others count apart


def keeps_budget(
    ledger: Ledger,
    round: Round,
    surrogates: Mapping[str, Surrogate],
    chosen: Point,
    baseline: Point,
    share: float,
    delta: float,
) -> bool:
    """While a fit cannot know how bad a point may be, each pull that has no result yet is taken to lose all."""
    goal = ledger.goal
    (objective,) = goal.objectives
    metrics = {name: cautious(surrogates[name], (), round.time).conservative for name in objective.metrics}
    learned = [surrogates[name] for name, metric in metrics.items() if metric.coverage.reason]
    if ledger.refuted or not all(each.data.size for each in learned):
        return False

    pulls, baselines = _pulls(ledger, round.context, chosen, baseline)
    keys = sorted(pulls.keys() | baselines.keys())
    points = Points(np.array([codes for codes, _ in keys]), np.array([arm for _, arm in keys]))
    losses = LinearisedPosterior(goal, objective, -goal.sign, metrics, is_optimistic=False).at(points)
    rewards = -losses.mean
    owed = np.array([baselines[key] for key in keys])
    weights = np.array([pulls[key] for key in keys]) - owed + share * owed * np.sign(rewards)

    each_delta = delta / len(metrics) / (LOOKS if learned else 1)
    width = math.hypot(*(metric.width(each_delta) for metric in metrics.values()))
    budget = weights @ rewards - width * _deviation_of_sum(losses, weights)
    if any(map(is_early, learned)):
        budget -= _blind_pulls(ledger, chosen, baseline) * np.abs(rewards[owed > 0]).max()
    return bool(budget >= 0)


def _blind_pulls(ledger: Ledger, chosen: Point, baseline: Point) -> int:
    """The count of those at points that have no result, the one proposed among them."""
    actions = ledger.points.actions
    known = {baseline.codes, *map(tuple, actions.points(actions.with_results()).codes.tolist())}
    awaited = (actions.point(ledger.points.action_of[id]) for id in ledger.pending.values())
    return sum(point.codes not in known for point in (chosen, *awaited))


Key = tuple[tuple[float, ...], int]
"""A point's codes, with its context, and its arm."""


def _pulls(
    ledger: Ledger, context: tuple[float, ...], chosen: Point, baseline: Point
) -> tuple[Counter[Key], Counter[Key]]:
    """The asks so far with the one proposed; and as many of the baseline, in the same contexts."""
    pulls = Counter({(chosen.codes + context, chosen.arm): 1})
    trials = ledger.trials
    asked = np.bincount(np.asarray(trials.point_ids[: trials.size])[~np.asarray(trials.is_observed[: trials.size])])
    for id in np.flatnonzero(asked).tolist():
        point = ledger.points.point(id)
        pulls[point.codes, point.arm] += asked.item(id)
    baselines: Counter[Key] = Counter()
    for (codes, _), count in pulls.items():
        baselines[baseline.codes + codes[len(baseline.codes) :], baseline.arm] += count
    return pulls, baselines


def _deviation_of_sum(view: View, weights: Floats) -> float:
    """That of weightsᵀf, or an upper bound on it."""
    by_weight = np.argsort(-np.abs(weights), kind="stable")
    joint, apart = by_weight[:MAX_JOINT], by_weight[MAX_JOINT:]
    variance = sum(weights[i] * (view.covariance(i)[joint] @ weights[joint]) for i in joint.tolist())
    return float(deviation(variance) + np.abs(weights[apart]) @ deviation(view.variance[apart]))
