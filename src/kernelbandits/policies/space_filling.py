"""Exploration by distance alone, for when the fitted model may be wrong or has nothing to go by.

A point's *gap* is its distance from the nearest point tried, with each number scaled to run from 0 to 1.
"""

import math

import numpy as np

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.policies.beliefs import Belief, BeliefAt
from kernelbandits.spaces.distances import MAX_TRIED
from kernelbandits.spaces.space import Space

MAX_GAP = 0.15  # the radius of the widest peak that a model can miss; it would notice a wider one from its slopes

# On a list with no noise a repeat teaches nothing, and the aim is to find the best arm.
NOISELESS = 0.003  # of the prior standard deviation of f; less noise than this counts as none
NOISELESS_FACTOR = 100.0  # on the bonus


@compilable
def with_exploration_bonus(belief: Belief, fitted: FittedModel, bounds: Floats, chances: Floats) -> Floats:
    """The greater of each upper bound and μ + t · s · chance.

    A fit can settle on too long a lengthscale, and an upper bound then misses a narrow peak for ever. A pull pays μ
    now. With the given chance it also finds such a peak, which is taken to be one prior standard deviation s above the
    best so far, and to pay that for as many rounds again as the t that have been played.
    """
    pays = np.minimum(fitted.likelihood.unwarped(belief.mean), bounds)
    return np.maximum(bounds, pays + belief.round * fitted.spread * chances)


def chance_of_missed_peak(space: Space, fitted: FittedModel, gaps: Floats) -> Floats:
    """v², where v is the share of the space that a pull stands for.

    With d numeric inputs v is about 2 · gapᵈ, divided by the combinations of the categories, and on a list it is at
    least one arm's share. One factor v is the chance that a missed peak lies there, and the other that it is wide
    enough for one pull to find. So the bonus matters on few arms or in one or two dimensions, and hardly elsewhere.
    """
    categories = [column.categories for column in space.columns.values()]
    volumes = np.minimum(2 * np.minimum(gaps, MAX_GAP) ** categories.count(0), 1.0)
    shares = volumes * math.prod(1 / count for count in categories if count)
    if space.rows is None:
        return shares**2  # type: ignore[no-any-return]
    is_noiseless = math.sqrt(fitted.likelihood.usual_variance) < NOISELESS * fitted.spread
    return np.maximum(shares, 1 / len(space.rows)) ** 2 * (NOISELESS_FACTOR if is_noiseless else 1.0)  # type: ignore[no-any-return]


@compilable
def after_trials(chances: Floats, trials: Ints) -> Floats:
    """Each trial at a point halves its chance. So every arm is tried about log₂ t times, however bad it looks."""
    return chances * np.exp2(-trials)


def missed_peak_chances(belief: BeliefAt, bounds: Floats) -> Floats | None:
    """At the candidates; None if no gap is worth measuring, as even the widest could not beat the highest bound."""
    estimate = belief.beliefs.estimate
    ledger, fitted = estimate.ledger, estimate.fitted
    if not 0 < len(ledger.actions) <= MAX_TRIED:
        return None
    greatest = chance_of_missed_peak(ledger.space, fitted, np.array(MAX_GAP))
    if with_exploration_bonus(belief, fitted, bounds, greatest).max() <= bounds.max():
        return None
    gaps, trials = ledger.gaps(belief.points)
    return after_trials(chance_of_missed_peak(ledger.space, fitted, gaps), trials)


def space_filling_scores(belief: BeliefAt) -> Floats:
    """Random scores that rank first the half of the candidates with the widest gaps, and last those tried most."""
    gaps, trials = belief.beliefs.estimate.ledger.gaps(belief.together())
    return belief.beliefs.rng.random(len(gaps)) + np.where(trials > 0, -trials, gaps >= np.median(gaps))
