"""The default policy."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.domain.base import Domain
from kernelbandits.policies.base import Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.posterior.pooling import pool
from kernelbandits.spaces import Inputs
from kernelbandits.spaces.points import Point

# The upper bound. A search of a box finds more of its peaks than a list has, so it needs less width.
BOX_WIDTH = 1.1
LIST_WIDTH = 1.6
WIDTH_GROWTH = 0.2  # times ln(t/100), from round 100, so that no point is given up for good
WIDTH_GROWS_FROM = 100

START_UP = 3  # results before a learned kernel means anything
INNERMOST = 20  # the first point is among the twentieth of the candidates nearest the centre, …
LEAST_INNER = 4  # … and more than so many, or every seed would start alike

ROAM_AFTER = 120  # rounds; sooner, remote pulls are too few to hit a narrow peak and too large a share of the cost
MAX_TRIED = 4096  # the latest actions from which distances are measured
DIGITS = 9  # of a distance, so that rounding does not break ties

RECHECKS = 3  # rounds after a remote pull in which a reward that the model dismissed as luck may be checked
FEW_RESULTS = 8  # with so many, the model believes a point's rewards by itself
MAX_RECHECKED = 16_384  # the latest results among which one is sought, so that the cost does not grow
OVERLOOKED_BY = 3.5  # standard errors

DRIFT_WIDTH = 0.3  # doubled for a learned kernel, which knows little of the slopes beside the peak
CONTENDERS = 6  # the highest means, among which the least known is played now and then


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: UCB with a small width, which exploits early, plus about √t pulls far from all points played.

    Those pulls find what too smooth a model would miss for ever. Under drift it samples narrowly instead.
    It needs no `norm_bound` and has no regret guarantee.
    """

    def score(self, belief: Belief) -> Floats:
        scores = _exploration(cast(BeliefAt, belief))
        return _exploitation(cast(BeliefAt, belief)) if scores is None else scores

    def choose(self, beliefs: Beliefs, domain: Domain) -> Point:
        belief = BeliefAt(beliefs, domain.shortlist)
        if (scores := _exploration(belief)) is not None:
            return domain.shortlist.highest(scores)
        if _draws(belief):
            return domain.pick(_exploitation(belief))
        return domain.climb(_exploitation(belief), lambda points: _exploitation(BeliefAt(beliefs, points)))


def _exploration(belief: BeliefAt) -> Floats | None:
    """Scores that pay no heed to the posterior, in the rounds that call for them."""
    estimate = belief.beliefs.estimate
    model = estimate.fitted.model
    if model.kernel is None and (estimate.done < START_UP or not estimate.results.varied):
        return _lottery(belief)
    if belief.round <= ROAM_AFTER:
        return None
    root, since_square = _last_square(belief.round)
    if model.drift:
        return _remoteness(belief) if not since_square and root % 2 and _learns_kernel(belief) else None
    if not since_square:
        return _remoteness(belief)
    return _overlooked(belief) if since_square <= RECHECKS else None


def _exploitation(belief: BeliefAt) -> Floats:
    """An upper bound; or under drift, where its width would explore for ever, a narrow draw that follows the slope.

    A model of the past can be sure of the wrong leader, so in a few rounds the least known contender is played.
    """
    estimate = belief.beliefs.estimate
    if _draws(belief):
        return belief.mean + DRIFT_WIDTH * (1 + _learns_kernel(belief)) * belief.draw()
    if estimate.fitted.model.drift:
        is_contender = belief.mean >= np.sort(belief.mean)[-CONTENDERS:][0]
        return np.where(is_contender, belief.std, -1.0)
    width = BOX_WIDTH if estimate.space.rows is None else LIST_WIDTH
    width += WIDTH_GROWTH * math.log(max(belief.round / WIDTH_GROWS_FROM, 1.0))
    return belief.mean + width * belief.std  # type: ignore[no-any-return]


def _draws(belief: BeliefAt) -> bool:
    """Under drift, in all rounds but the even squares."""
    root, since_square = _last_square(belief.round)
    return bool(belief.beliefs.estimate.fitted.model.drift and (since_square or root % 2))


def _last_square(t: int) -> tuple[int, int]:
    """The root of the last square up to t, and how long ago it was. By round t there have been √t squares."""
    root = math.isqrt(t)
    return root, t - root * root


def _learns_kernel(belief: BeliefAt) -> bool:
    return not {"kernel", "lengthscale"}.isdisjoint(belief.beliefs.estimate.fitted.model.learned)


def _remoteness(belief: BeliefAt) -> Floats:
    """Each candidate's distance from the nearest point tried; for a point tried, minus the number of times."""
    from scipy.spatial import KDTree

    ledger = belief.beliefs.estimate.ledger
    points = belief.together()
    if not ledger.actions:
        return np.ones(len(points))
    inputs = Inputs(ledger.space, None, unit=True)
    tried = list(ledger.actions.values())[-MAX_TRIED:]
    tree = KDTree(inputs.features(np.array([action.point.codes for action in tried])))
    distances, nearest = tree.query(inputs.features(points.codes))
    trials = np.array([action.trials for action in tried])[nearest]
    return np.where(distances > 0, distances.round(DIGITS), -trials)  # type: ignore[no-any-return]


def _lottery(belief: BeliefAt) -> Floats:
    """Random scores that favour points away from those tried and, above that, at first those away from the edges."""
    remoteness = _remoteness(belief)
    rank = 1.0 + (remoteness >= np.median(remoteness))
    if belief.round <= START_UP:
        rank += 2 * _is_inner(belief)
    luck = belief.beliefs.rng.random(len(remoteness))
    return luck + np.where(remoteness > 0, rank, remoteness)


def _is_inner(belief: BeliefAt) -> Floats:
    """1 for the half of the candidates nearest the centre, or in the first round for the innermost."""
    space = belief.beliefs.estimate.space
    is_numeric = [not column.categories for column in space.columns.values()]
    places = space.unit(belief.points.codes)[:, is_numeric]
    offsets = ((places - 0.5) ** 2).sum(axis=1).round(DIGITS)
    count = len(offsets) // (INNERMOST if belief.round == 1 else 2)
    limit = np.sort(offsets)[max(count, min(LEAST_INNER, len(offsets) - 1))]
    return 1.0 * (offsets <= limit)  # type: ignore[no-any-return]


def _overlooked(belief: BeliefAt) -> Floats | None:
    """Scores that favour a point whose few rewards lie far above its posterior mean; None if there is none."""
    if belief.beliefs.context:
        return None
    estimate = belief.beliefs.estimate
    actions = estimate.ledger.points.actions
    recent = pool(estimate.results.series(estimate.done, MAX_RECHECKED))
    little_tried = {
        actions[id].point.codes: (mean, weight)
        for id, size, weight, mean in zip(recent.point_ids, recent.size, recent.weight, recent.mean, strict=True)
        if size == actions[id].trials < FEW_RESULTS
    }
    codes = belief.points.codes
    excess = np.zeros(len(codes))
    for index in np.flatnonzero(np.isin(codes[:, 0], [own[0] for own in little_tried])):
        if rewards := little_tried.get(tuple(codes[index].tolist())):
            target, precision = estimate.fitted.likelihood.pseudo(*rewards)
            excess[index] = (target - belief.mean[index]) * math.sqrt(precision)
    return excess if excess.max() > OVERLOOKED_BY else None
