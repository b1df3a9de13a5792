"""The family of `Contextual` kernels, and the results that it is fitted to.

Its inputs start out equally relevant, under one lengthscale. The prior holds them together, and has heavy tails, so an
input's relevance moves only as far as the results show that it must.
"""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Floats, Ints, row_keys, spaced
from kernelbandits.gp.fitting.families import Gram, LogNormal, Pullback
from kernelbandits.gp.kernels.contextual import Contextual, Side
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series

# s₀ to s₄ of the kernel, for standardised rewards.
SIZES = {
    "choice": LogNormal(math.log(0.15), 1.2),
    "shared linear": LogNormal(math.log(0.1), 1.5),
    "own linear": LogNormal(math.log(0.1), 1.2),
    "shared smooth": LogNormal(math.log(0.1), 1.5),
    "own smooth": LogNormal(math.log(0.15), 1.2),
}
LINEAR_IN_CHOICE = LogNormal(0.0, 1.2)
ALL_EFFECTS = LogNormal(0.0, 0.7, lean=0.3)
ALL_EFFECTS_ON_RATES = LogNormal(math.log(10.0), 1.5, lean=1.0)

# Typical points are √2 apart.
CHOICE_LENGTH = LogNormal(math.log(1.5), 0.7, lean=-0.3)
CONTEXT_LENGTH = LogNormal(math.log(1.6), 0.5, lean=-0.3)
RELEVANCE = LogNormal(0.0, 1.0)
ID_RELEVANCE = LogNormal(0.0, 1.0, lean=0.7)
OWN_EFFECT = LogNormal(math.log(0.02), 1.3, lean=1.0)

# A fit takes a share of the results, within limits. What more would add to the hyperparameters, the posterior learns.
FITTED_SHARE = 1 / 2
FITTED = 192, 768


class ContextualFamily:
    """θ holds the kernel's `sizes`, its `linear_weight` and a factor on all sizes; and then a part for each side.

    That part is the side's length and the relevance of each input. With one input, the length alone serves.
    """

    name = "contextual 1"
    is_brief = True

    def __init__(self, encoding: Encoding, has_link: bool) -> None:
        assert encoding.standardisers
        self._sides = encoding.standardisers
        self._has_own = encoding.space.rows is not None
        self.priors = SIZES | {"linear in the choice": LINEAR_IN_CHOICE}
        self.priors["all effects"] = ALL_EFFECTS_ON_RATES if has_link else ALL_EFFECTS
        if self._has_own:
            self.priors["own effect"] = OWN_EFFECT
        self._starts = []
        for side, kind, length in zip(self._sides, ("choice", "context"), (CHOICE_LENGTH, CONTEXT_LENGTH), strict=True):
            self._starts.append(len(self.priors))
            self.priors[f"lengthscale of the {kind}"] = length
            with_ids = set(side.input_of[side.numbers :].tolist())
            for place, name in enumerate(side.inputs):
                self.priors[f"relevance {name}"] = ID_RELEVANCE if place in with_ids else RELEVANCE

    def kernel(self, theta: Floats) -> Contextual:
        values = np.exp(theta)
        sides = []
        for side, start, own in zip(self._sides, self._starts, (values[7 : 7 + self._has_own], []), strict=True):
            variances = side.shares * values[start + 1 + side.input_of]
            ids = np.append(variances[side.numbers :], own)
            sides.append(Side(np.sqrt(variances[: side.numbers]), ids, values.item(start)))
        return Contextual(sides[0], sides[1], values[:5] * values[6], values.item(5))

    def grams_on(self, sets: list[Floats]) -> list[Gram]:
        width = len(self._sides[0].shares) + self._has_own
        grams: list[Gram] = []
        for X in sets:
            _, firsts, which = np.unique(row_keys(X[:, :width]), return_index=True, return_inverse=True)
            grams.append(partial(self._gram, X[firsts], np.eye(len(firsts))[which], X[:, width:]))
        return grams

    def _gram(self, actions: Floats, which: Floats, contexts: Floats, theta: Floats) -> tuple[Floats, Pullback]:
        gram, by_parts = self.kernel(theta).gram(actions, which, contexts)

        def pullback(slope: Floats) -> Floats:
            sizes, *of_sides = by_parts(slope)
            parts = [sizes, [sizes[:5].sum()], of_sides[0][0][len(self._sides[0].shares) :]]
            for side, (by_features, by_length) in zip(self._sides, of_sides, strict=True):
                parts += [[by_length], np.bincount(side.input_of, by_features[: len(side.shares)], len(side.inputs))]
            return np.concatenate(parts)

        return gram, pullback


def fitted_rows(results: Series, is_binary: bool) -> Ints:
    """Evenly spaced rows; or of single 0/1 rewards, as many of each kind as there are room for.

    That is case-control sampling, which changes only the intercept of a logistic model. A rare outcome is then seen
    about as well as if all the results were fitted.
    """
    count = len(results.values)
    room = int(np.clip(FITTED_SHARE * count, *FITTED))
    if not (is_binary and count > room and (results.weights == 1).all()):
        return spaced(count, room)
    rare, common = sorted((np.flatnonzero(results.values == 0), np.flatnonzero(results.values)), key=len)
    rare = rare[spaced(len(rare), room // 2)]
    return np.sort(np.r_[rare, common[spaced(len(common), room - len(rare))]])
