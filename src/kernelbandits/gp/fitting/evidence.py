"""How well parameters explain pooled results: the marginal likelihood times the prior, and the search for its peak.

θ holds the family's parameters, then the logarithm of whatever else in a `Split` is free.
A free constant mean is not in θ: it is integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.families import STEP, Family, Gram, LogNormal
from kernelbandits.gp.fitting.marginal import Drift, Nuisance, Terms, marginal
from kernelbandits.gp.fitting.pieces import Piece, pieces_of
from kernelbandits.gp.fitting.quasi_newton import minimise, refine
from kernelbandits.gp.likelihoods.warp import Warped, warped
from kernelbandits.gp.posterior.pooling import Groups

NOISE = LogNormal(math.log(0.02), 2.0, lean=6.0)  # of the variance: wide, as rewards run from exact to mostly noise
PATCH_NOISE = LogNormal(math.log(0.3), 2.0)
DRIFT = LogNormal(math.log(0.3), 3.0)  # of the decay over all the results: from none to complete
BEND = LogNormal(math.log(0.45), 1.5)  # slight, until the rewards show otherwise

# A conservative fit is paid for more noise, since a bandit replays its luckiest points and so tends to see too little.
NOISE_PUSH = 2.5  # of the loss, for each e-fold of the variance
HALF_PUSH_POINTS = 8  # with so many the push is half; with very few, Student's t does the work

BIAS_LOSS = 6.0  # per point, for a bend of one over the noise: more than skewed noise alone could gain by it

NOISE_BOUNDS = math.log(1e-9), 3.0  # from all but exact to far more than standardised rewards can show
REACH = 12.0  # of the other logarithms from their priors' centres: a factor of 160,000
PRIOR_FREEDOM = 4  # of the priors, which are Student's t: nearly normal, yet many results overrule them entirely
IMPOSSIBLE = 1e100  # the loss where the covariance cannot be factored; the optimiser needs it finite

# A search is preconditioned by these shares of the Fisher information. Larger shares would make it stop too soon.
NOISE_INFORMATION_SHARE = 1 / 64  # for the noise, on which each result has an information of ½
INFORMATION_SHARE = 1 / 4  # for the kernel's parameters
LEAST_PIECES = 8  # with fewer, the information cannot be estimated, and a plain search is quick

# A guess was near the peak if a search from it lowers the loss by no more than the sum of these.
NEAR_FALL = 10.0  # about what a dozen parameters can explain by chance
NEAR_FALL_PER_RESULT = 0.005  # what correcting the noise's variance by 15% explains

# A flat f, beside noise that is all there is to the rewards.
MOSTLY_NOISE = 0.9  # of their variance; with less, f is plainly not flat
FLAT_SIZE = 5.0  # over the count of results: the variance of effects that so many could not have shown
FLAT_FAVOUR = 6.0  # of the loss: the priors' penalty for so small an f, and a search gains by chance


class Evaluation(NamedTuple):
    """The negative log posterior of one θ, and its gradient.

    Attributes:
        level: The constant mean that goes with θ.
        by_piece: Each piece's share of the gradient in the family's parameters.
    """

    loss: float
    gradient: Floats
    level: float
    by_piece: list[Floats]


class Split(NamedTuple):
    """θ by its meaning.

    Attributes:
        own: The family's parameters.
        noise: Its variance.
        rate: Of drift.
        bend: Of the warp; 0 for none.
        patch_noise: The variance of a point about its patch's mean, which is the noise and what f does within it.
        block: The variance of a block's effect.
    """

    own: Floats
    noise: float
    rate: float
    bend: float
    patch_noise: float
    block: float

    def nuisance(self, piece: Piece) -> Nuisance:
        return Nuisance(self.noise if piece.sizes is None else self.patch_noise, self.block, self.rate)


class Evidence:
    """The evidence of `groups` of standardised rewards at the rows of X.

    Args:
        family: The kernels.
        groups: The pooled results.
        X: The features of their points.
        noise: Its given variance, or the prior of one to learn.
        free_mean: Whether the constant mean is learned.
        drift: How the groups lie in time, if f drifts.
        block: The prior of the variance of a block's effect, if the groups lie in blocks.
        max_bend: The greatest bend of a warp that is to be learned; 0 for no warp.
        is_conservative: Whether the priors lean towards more noise and a rougher f.
    """

    _noise_name = "noise"  # in θ

    def __init__(
        self,
        family: Family,
        groups: Groups,
        X: Floats,
        *,
        noise: float | LogNormal,
        free_mean: bool,
        drift: Drift | None = None,
        block: LogNormal | None = None,
        max_bend: float = 0.0,
        is_conservative: bool = False,
    ) -> None:
        self.family = family
        self.groups = groups
        self.noise = noise
        self.free_mean = free_mean
        self.drift = drift
        self._max_bend = max_bend
        self._pieces = self._cut(X)
        self._grams = family.grams_on([piece.X for piece in self._pieces])
        priors = dict(family.priors)
        if isinstance(noise, LogNormal):
            priors[self._noise_name] = noise
        if drift and drift.rate is None:
            priors["drift"] = DRIFT
        if block:
            priors["block effect"] = block
        if max_bend:
            priors["bend"] = BEND
        if self._pieces[-1].sizes is not None:
            priors["patch noise"] = PATCH_NOISE
        self.names = list(priors)
        self.centre = np.array([prior.centre + is_conservative * prior.lean for prior in priors.values()])
        push = is_conservative * NOISE_PUSH * len(groups.mean) / (len(groups.mean) + HALF_PUSH_POINTS)
        self._push = np.array([push if name == "noise" else 0.0 for name in self.names])
        self._evaluations: dict[bytes, Evaluation] = {}  # by θ
        self.spread = np.array([prior.spread for prior in priors.values()])

    def _cut(self, X: Floats) -> list[Piece]:
        return pieces_of(X)

    def _parts(self, groups: Groups) -> list[Groups]:
        """What each piece has to explain."""
        return [piece.of(groups) for piece in self._pieces]

    def theta_of(self, values: dict[str, float]) -> Floats:
        """With the prior's centre for any parameter that is not named."""
        return np.array([values.get(*default) for default in zip(self.names, self.centre, strict=True)])

    def split(self, theta: Floats) -> Split:
        own = len(self.family.priors)
        free = dict(zip(self.names[own:], np.exp(theta[own:]).tolist(), strict=True))
        noise = free[self._noise_name] if isinstance(self.noise, LogNormal) else self.noise
        rate = 0.0
        if self.drift:
            rate = free["drift"] / self.drift.span if self.drift.rate is None else self.drift.rate
        others = (free.get(name, 0.0) for name in ("bend", "patch noise", "block effect"))
        return Split(theta[:own], noise, rate, *others)

    def evaluate(self, theta: Floats) -> Evaluation:
        if (key := theta.tobytes()) not in self._evaluations:
            self._evaluations[key] = self._evaluated(theta)
        return self._evaluations[key]

    def _evaluated(self, theta: Floats) -> Evaluation:
        split = self.split(theta)
        bent = warped(self.groups, split.bend) if split.bend else None
        parts = self._parts(bent.groups if bent else self.groups)
        try:
            terms = [self._terms(*each, split) for each in zip(self._pieces, self._grams, parts, strict=True)]
        except np.linalg.LinAlgError:
            return Evaluation(IMPOSSIBLE, np.zeros(len(theta)), 0.0, [])
        loss = sum(term.loss for term in terms)
        slopes = dict.fromkeys((self._noise_name, "patch noise", "block effect", "drift"), 0.0)
        for piece, term in zip(self._pieces, terms, strict=True):
            slopes[self._noise_name if piece.sizes is None else "patch noise"] += term.by_noise
            slopes["block effect"] += term.by_block
            slopes["drift"] += term.by_rate
        if bent:
            bias = self._bias(bent, split.noise)
            loss += bias - bent.log_slope
            slopes["noise"] += bias
            slopes["bend"] = self._slope_in_bend(split, bent, parts, terms)

        prior_loss, gradient = self._prior(theta)
        by_piece = [term.by_own for term in terms]
        gradient[: len(split.own)] += sum(by_piece)
        gradient[len(split.own) :] += [slopes[name] for name in self.names[len(split.own) :]]
        level = sum(term.level * term.level_precision for term in terms) / sum(term.level_precision for term in terms)
        return Evaluation(float(loss + prior_loss), gradient, float(level), by_piece)

    def level(self, theta: Floats) -> float:
        """The constant mean that goes with θ; 0 if that is impossible."""
        return self.evaluate(theta).level

    def _terms(self, piece: Piece, gram: Gram, part: Groups, split: Split) -> Terms:
        return marginal(part, *gram(split.own), split.nuisance(piece), self.free_mean, self.drift)

    def _slope_in_bend(self, split: Split, bent: Warped, parts: list[Groups], terms: list[Terms]) -> float:
        """From how a small step moves the groups, which needs no more factorising."""
        moved = warped(self.groups, split.bend * math.exp(STEP))
        change = self._bias(moved, split.noise) - self._bias(bent, split.noise) - (moved.log_slope - bent.log_slope)
        for before, after, term in zip(parts, self._parts(moved.groups), terms, strict=True):
            change += float(term.by_means @ (after.mean - before.mean))
            change += (term.by_scatter * (after.scatter - before.scatter)).sum()
        return change / STEP

    def _prior(self, theta: Floats) -> tuple[float, Floats]:
        offsets = (theta - self.centre) / self.spread
        loss = 0.5 * (PRIOR_FREEDOM + 1) * np.log1p(offsets**2 / PRIOR_FREEDOM).sum()
        gradient = (PRIOR_FREEDOM + 1) * offsets / (PRIOR_FREEDOM + offsets**2) / self.spread
        return loss - self._push @ theta, gradient - self._push

    def _bias(self, bent: Warped, noise: float) -> float:
        """The loss for a warp that bends within the noise, under which single results would mislead about the mean."""
        return BIAS_LOSS * len(self.groups.mean) * noise * bent.warp.bend**2

    def maximise(self, start: Floats, guess: Floats | None = None) -> Floats:
        """The θ at which a plain local search from `start` ends. A quicker search from the `guess` is tried first."""
        if not self.names:
            return self.centre
        near = None if guess is None else self._refine(guess)
        return self._flat_or(minimise(self._loss, start, self._bounds()) if near is None else near)

    def _refine(self, guess: Floats) -> Floats | None:
        """A preconditioned search. None if the pieces are few, or the guess proves far off."""
        if len(self._pieces) <= LEAST_PIECES:
            return None
        bounds = self._bounds()
        guess = guess.clip(*bounds.T)
        if (loss := self.evaluate(guess).loss) == IMPOSSIBLE:
            return None
        most_fall = NEAR_FALL + NEAR_FALL_PER_RESULT * self.groups.size.sum()
        return refine(self._loss, guess, bounds, self._curvature(guess), give_up_below=loss - most_fall)

    def _loss(self, theta: Floats) -> tuple[float, Floats]:
        return self.evaluate(theta)[:2]

    def _bounds(self) -> Floats:
        bounds = np.column_stack([self.centre - REACH, self.centre + REACH])
        if "noise" in self.names:
            bounds[self.names.index("noise")] = NOISE_BOUNDS
        if self._max_bend:
            bend = self.names.index("bend")
            bounds[bend, 1] = min(bounds[bend, 1], math.log(self._max_bend))
        return bounds

    def _curvature(self, theta: Floats) -> Floats:
        """A rough Hessian of the loss: the identity, except where many results make it steeper.

        Pieces count as independent, so the outer products of their gradients estimate the Fisher information.
        """
        curvature = np.eye(len(theta))
        if "noise" in self.names:
            noise = self.names.index("noise")
            curvature[noise, noise] = NOISE_INFORMATION_SHARE * self.groups.size.sum() / 2
        of_neighbours = self.evaluate(theta).by_piece[:-1]  # the last piece, of patches, is unlike the others
        offsets = np.array(of_neighbours) - np.mean(of_neighbours, axis=0)
        own = slice(len(self.family.priors))
        curvature[own, own] += INFORMATION_SHARE * offsets.T @ offsets
        return curvature

    def _flat_or(self, theta: Floats) -> Floats:
        """On many points of pure noise, a search ends at an f so rough that it passes for noise. None is likelier."""
        if len(self._pieces) == 1 or not {"all effects", "noise"} <= set(self.names):
            return theta
        count = np.where(np.isfinite(self.groups.weight), self.groups.weight, 1.0).sum()  # see `grouping.grouped`
        flat = self.theta_of({"noise": 0.0, "patch noise": 0.0, "all effects": math.log(FLAT_SIZE / count)})
        is_noisy = self.split(theta).noise > MOSTLY_NOISE
        return flat if is_noisy and self.evaluate(flat).loss < self.evaluate(theta).loss + FLAT_FAVOUR else theta
