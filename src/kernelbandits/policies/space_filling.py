"""Exploration by distance alone, for when the fitted model may be wrong or has nothing to go by.

A point's *gap* is its distance from the nearest point tried, with each number scaled to run from 0 to 1.
"""

import math
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.policies.belief import Belief
from kernelbandits.spaces.space import Space

MAX_GAP = 0.15  # the radius of the widest peak that a model can miss; it would notice a wider one from its slopes
PERIOD = 4  # the bonus applies in one of so many asks, so that the model follows up each pull before the next

# On a list with no noise a repeat teaches nothing, so the bonus is larger there, and applies in every round.
NOISELESS = 0.003  # of the prior standard deviation of f; less noise than this counts as none
NOISELESS_FACTOR = 100.0


@compilable
def with_exploration(belief: Belief, bounds: Floats) -> Floats:
    """The greater of each upper bound and μ + gain · chance, where the chance is that a pull finds a missed peak.

    A fit can settle on too long a lengthscale, and an upper bound alone then misses a narrow peak for ever.
    """
    chances = after_trials(belief.inputs.missed_peak_chances, belief.inputs.trials)
    return with_bonuses(belief, bounds, gain_from_peak(belief.round, belief.inputs) * chances)


@compilable
def gain_from_peak(t: int, inputs: Any) -> float:
    """t · s, or 0 in a round without a bonus. The `inputs` are the default's.

    A missed peak is taken to be higher than the best so far by s, the prior standard deviation of f, and to pay that
    for as many rounds again as have been played.
    """
    if inputs.is_listed and math.sqrt(inputs.likelihood.usual_variance) < NOISELESS * inputs.spread:
        return NOISELESS_FACTOR * t * inputs.spread  # type: ignore[no-any-return]
    return 0.0 if (t - inputs.imported) % PERIOD else t * inputs.spread


def chance_of_missed_peak(space: Space, gaps: Floats) -> Floats:
    """v², where v is the share of the space that a pull stands for.

    With d numeric inputs v is about 2 · gapᵈ, divided by the combinations of the categories, and on a list it is at
    least one arm's share. One factor v is the chance that a missed peak lies there, and the other that it is wide
    enough for one pull to find. This is a heuristic, with an effect on few arms or in one or two dimensions only.
    """
    categories = [column.categories for column in space.columns.values()]
    volumes = np.minimum(2 * discounted(gaps) ** categories.count(0), 1.0)
    shares = volumes * math.prod(1 / count for count in categories if count)
    return np.maximum(shares, 0.0 if space.rows is None else 1 / len(space.rows)) ** 2


def discounted(gaps: Floats) -> Floats:
    """Past `MAX_GAP` a gap counts for less and less, so a wide gap is entered from its edge.

    If rewards fall steeply there, the model learns so before a pull lands on the worst point.
    """
    return np.minimum(gaps, MAX_GAP**2 / np.maximum(gaps, MAX_GAP))


@compilable
def after_trials(chances: Floats, trials: Ints) -> Floats:
    """Each trial at a point halves its chance. So in the long run every arm gets about log₂ t trials or more."""
    return chances * np.exp2(-trials)


@compilable
def with_bonuses(belief: Belief, bounds: Floats, bonuses: Floats) -> Floats:
    """The greater of each bound and μ + bonus. Where a penalty has put the bound below μ, it takes the place of μ."""
    return np.maximum(bounds, np.minimum(belief.inputs.likelihood.standardised_reward(belief.mean), bounds) + bonuses)  # type: ignore[no-any-return]


def space_filling_scores(gaps: Floats, trials: Ints, rng: np.random.Generator) -> Floats:
    """Random scores that rank first the half of the candidates with the widest gaps, and last those tried most."""
    return rng.random(len(gaps)) + np.where(trials > 0, -trials, gaps >= np.median(gaps))
