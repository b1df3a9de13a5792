"""The family of `Contextual` kernels, and the results that it is fitted to.

Its inputs start out equally relevant, under one lengthscale. The prior holds them together, and has heavy tails, so an
input's relevance moves only as far as the results show that it must.
"""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Floats, Ints, row_keys, spaced
from kernelbandits.gp.fitting.families import Gram, LogNormal, Pullback
from kernelbandits.gp.fitting.pieces import FIRST_POINTS, MAX_BRIEF_WHOLE
from kernelbandits.gp.kernels.contextual import Contextual, Side
from kernelbandits.gp.posterior.basis import LANDMARKS
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series

# s₀ to s₄ of the kernel, for standardised rewards. A long vector's linear effect is the slowest to show, and is lost if
# its prior is too narrow, so that one is held most firmly.
SIZES = {
    "choice": LogNormal(math.log(0.1), 1.2),
    "shared linear": LogNormal(math.log(0.1), 1.2),
    "own linear": LogNormal(math.log(0.2), 1.2, lean=0.7),
    "shared smooth": LogNormal(math.log(0.05), 1.2),
    "own smooth": LogNormal(math.log(0.1), 1.2),
}
# Factors on those under a link. They give η a standard deviation of about 2, and less of it to the smooth part, which
# single events show only slowly.
RATE_FACTORS = np.array([15.0, 15.0, 15.0, 5.0, 5.0])

# All sizes are multiplied by 1 + this. It cannot shrink them, or a term that is ruled out would take the others along.
GROWTH = LogNormal(math.log(0.5), 2.5, lean=1.0)

LINEAR_IN_CHOICE = LogNormal(0.0, 1.0)
OWN_EFFECT = LogNormal(math.log(0.02), 1.3, lean=1.0)
RELEVANCE = LogNormal(0.0, 1.0)
ID_RELEVANCE = LogNormal(0.0, 1.0, lean=0.7)

# Of the variance. Where no point comes twice, noise and a rough f look alike, and a search stays with the one that it
# starts from. To take f for noise narrows a claim about one context, so a conservative fit does not favour more noise.
# The kernel finds distances from products, which loses half the digits, so some noise must stay.
CONTEXT_NOISE = LogNormal(math.log(0.4), 1.5, least=math.log(1e-6))

# Lengthscales. Two typical points are √2 apart.
LENGTHS = {"choice": LogNormal(math.log(1.5), 0.6, lean=-0.3), "context": LogNormal(math.log(1.6), 0.5, lean=-0.3)}

# Without a link, fitted noise can hide how the best choice moves with the context. So these priors then lean further.
LEANS_BESIDE_NOISE = {"own smooth": 1.5, "lengthscale of the choice": -0.8, "lengthscale of the context": -0.7}

SHORT_LENGTH = 0.6  # may always be fitted, since many inputs often lie near a space of few

# The work of a fit grows with the results, so that all fits together cost a fixed amount for each, up to a limit.
RESULTS_PER_PIECE = 200
PIECES = 2, 32
MAX_ROWS = 4096  # among which the pieces are chosen
MAX_CELLS = 2**21  # of those rows' features
CONTROLS = 2  # results of the commoner kind for each of the rarer, where rewards are 0 or 1
CROWDING = 4  # under drift, the latest half of the rows comes from about 2⁻⁴ of a long history


class ContextualFamily:
    """For a fit to so many `results`.

    θ holds the kernel's `sizes`, their growth and the `linear_weight`; an arm's own effect, on a list; and then for
    each side its length and the relevance of each input. A side with one input needs no relevance.
    """

    def __init__(self, encoding: Encoding, has_link: bool, results: int) -> None:
        assert encoding.standardisers
        self.name = "contextual rates 1" if has_link else "contextual 1"
        self.most_pieces = int(np.clip(results // RESULTS_PER_PIECE, *PIECES))
        self._sides = encoding.standardisers
        self._factor = RATE_FACTORS if has_link else np.ones(len(SIZES))
        self._has_own = encoding.space.rows is not None
        self.priors = SIZES | {"growth": GROWTH, "linear in the choice": LINEAR_IN_CHOICE}
        self._own = slice(len(self.priors), len(self.priors) + self._has_own)
        if self._has_own:
            self.priors["own effect"] = OWN_EFFECT
        self._places = []  # of each side's length, and of its relevances
        for side, (kind, length) in zip(self._sides, LENGTHS.items(), strict=True):
            start = len(self.priors)
            is_context = side is self._sides[1]
            least = math.log(_least_length(side.dimensions)) if is_context else -math.inf
            self.priors[f"lengthscale of the {kind}"] = length._replace(least=least)
            with_ids = set(side.input_of[side.numbers :].tolist())
            for place, name in enumerate(side.inputs if len(side.inputs) > 1 else ()):
                self.priors[f"relevance {name}"] = ID_RELEVANCE if place in with_ids else RELEVANCE
            self._places.append((start, slice(start + 1, len(self.priors))))
        if not has_link:
            self.priors |= {name: self.priors[name]._replace(lean=lean) for name, lean in LEANS_BESIDE_NOISE.items()}

    def kernel(self, theta: Floats) -> Contextual:
        values = np.exp(theta)
        sides = []
        for side, (length, relevances), own in zip(self._sides, self._places, (self._own, slice(0)), strict=True):
            variances = side.shares * values[relevances][side.input_of] if len(side.inputs) > 1 else side.shares
            ids = np.concatenate([variances[side.numbers :], values[own]])
            sides.append(Side(np.sqrt(variances[: side.numbers]), ids, values.item(length)))
        growth, linear_weight = values[len(SIZES) : len(SIZES) + 2].tolist()
        return Contextual(sides[0], sides[1], self._factor * (1 + growth) * values[: len(SIZES)], linear_weight)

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
            by_sizes, by_weight, *by_sides = by_parts(slope)
            gradient = np.empty(len(theta))
            by_growth = by_sizes.sum() / (1 + math.exp(-theta[len(SIZES)]))
            gradient[: len(SIZES) + 2] = *by_sizes, by_growth, by_weight
            gradient[self._own] = by_sides[0][0][len(self._sides[0].shares) :]
            for side, (length, relevances), (by_features, by_length) in zip(
                self._sides, self._places, by_sides, strict=True
            ):
                gradient[length] = by_length
                if len(side.inputs) > 1:
                    gradient[relevances] = np.bincount(side.input_of, by_features[: len(side.shares)])
            return gradient

        return gram, pullback


def _least_length(dimensions: int) -> float:
    """About the distance between neighbours among the landmarks. A rougher f could not be told from noise."""
    return min(1.5 * LANDMARKS ** (-1 / max(dimensions, 1)), SHORT_LENGTH)


def sampled_rows(results: Series, width: int, is_binary: bool, drifts: bool) -> Ints:
    """The first rows, and some of the later ones, for points with so many features.

    Those are evenly spaced. If f `drifts` they are in order of time, and crowd towards the latest, so that a quick
    change shows as well as a slow one.

    Of single 0/1 rewards, only some of the commoner kind are taken. That is case-control sampling, which changes only
    the intercept of a logistic model, and shows a rare outcome about as well as all the results would.
    """
    rows = np.argsort(results.times, kind="stable") if drifts else np.arange(len(results.values))
    if is_binary and (results.weights == 1).all():
        is_zero = results.values[rows] == 0
        rare, common = sorted((np.flatnonzero(is_zero), np.flatnonzero(~is_zero)), key=len)
        kept = max(CONTROLS * len(rare), MAX_BRIEF_WHOLE - len(rare))
        rows = rows[np.sort(np.r_[rare, common[spaced(len(common), kept)]])]
    first, later = np.split(rows, [FIRST_POINTS])
    most = min(MAX_ROWS, MAX_CELLS // width, len(later))
    if not drifts:
        return np.concatenate([first, later[spaced(len(later), most)]])
    skipped = (len(later) - most) * (1 - np.linspace(1, 0, most) ** CROWDING)
    return np.concatenate([first, later[np.arange(most) + skipped.round().astype(int)]])
