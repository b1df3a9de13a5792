"""How well parameters explain pooled results: the marginal likelihood times the prior, and the search for its peak.

θ holds the family's parameters, then the logarithm of whatever else in a `Split` is free. It ends in the weights
of any earlier studies, which may be negative.
A free constant mean is not in θ: it is integrated out.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.censored_marginal import censored_marginal
from kernelbandits.gp.fitting.families import STEP, Family, LogNormal
from kernelbandits.gp.fitting.marginal import Drift, Nuisance, Terms, marginal
from kernelbandits.gp.fitting.pieces import Piece, Selection, conditional_pieces, every_piece, pieces_of, subsample
from kernelbandits.gp.fitting.quasi_newton import IMPOSSIBLE, MAX_EVALUATIONS, TrustRegion, minimise, minimise_briefly
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.likelihoods.warp import Warped, warped
from kernelbandits.gp.posterior.pooling import Groups

# Of the variance: wide, as rewards run from exact to mostly noise. A conservative fit is pushed towards more, since a
# bandit replays its luckiest points and so tends to see too little.
NOISE = LogNormal(math.log(0.02), 2.0, lean=6.0, push=2.5)
PATCH_NOISE = LogNormal(math.log(0.3), 2.0)
DRIFT = LogNormal(math.log(0.3), 3.0)  # of the decay over all the results: from none to complete
BEND = LogNormal(math.log(0.45), 1.5)  # slight, until the rewards show otherwise
EARLIER = LogNormal(0.5, 0.5)  # of the weight itself: a study is offered because it is thought to be alike

HALF_PUSH_POINTS = 8  # with so many a prior's push is half; with very few, Student's t does the work

BIAS_LOSS = 6.0  # per point, for a bend of one over the noise: more than skewed noise alone could gain by it

NOISE_BOUNDS = math.log(1e-9), 3.0  # from all but exact to far more than standardised rewards can show
REACH = 12.0  # of the other logarithms from their priors' centres: a factor of 160,000
PRIOR_FREEDOM = 4  # of the priors, which are Student's t: nearly normal, yet many results overrule them entirely

# A search on many pieces is made on a subsample first, and goes on with all of them for a limited time.
SUBSAMPLE = 8  # pieces of neighbours
BUDGET = 1400  # evaluations of one piece, after the subsample; the largest fit can evaluate all its pieces ten times
FIRST_LEAST_FALL = 0.01  # of the loss; small, as the fall that is expected rests on a guess of the curvature at first
LATER_LEAST_FALL = 0.2

WITH_BOUNDS = {"noise": 0.5, "all effects": 4.0, "bend": 0.02}  # a second start, where some results are censored

WARM_EVALUATIONS, COLD_EVALUATIONS = 12, 30  # of a brief fit

# On many points of pure noise, a search can end at an f so rough that it passes for noise. So a flat f is tried too.
SLIGHT_GAIN = 0.05  # of the loss, per result; an f that gains less over a flat one explains under 10% of the variance
FLAT_BEND = 0.3  # divided by √points, it is a bend whose `_bias` is about ½; the prior's bend would cost far more
FLAT_SIZE = 5.0  # divided by the count of results, it is the variance of effects too small for them to show
FLAT_FAVOUR = 6.0  # of the loss; the priors penalise so small an f, and a search gains a little by chance


class Evaluation(NamedTuple):
    """The negative log posterior of one θ, its gradient, and the constant mean that goes with θ."""

    loss: float
    gradient: Floats
    level: float


class Split(NamedTuple):
    """θ by its meaning.

    Attributes:
        own: The family's parameters.
        noise: Its variance.
        rate: Of drift.
        bend: Of the warp; 0 for none.
        patch_noise: The variance of a point about its patch's mean, which is the noise and what f does within it.
        block: The variance of a block's effect.
        slopes: The weight of each earlier study.
    """

    own: Floats
    noise: float
    rate: float
    bend: float
    patch_noise: float
    block: float
    slopes: Floats

    def trend(self, piece: Piece) -> Floats | float:
        """What the earlier studies add to the prior mean."""
        return piece.X[:, -len(self.slopes) :] @ self.slopes if len(self.slopes) else 0.0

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
        earlier: The count of earlier studies, whose means are the last columns of X.
        is_conservative: Whether the priors lean towards more noise and a rougher f.
    """

    _noise_name = "noise"  # in θ
    _unit_of_f = 1.0  # in the groups' means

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
        earlier: int = 0,
        is_conservative: bool = False,
    ) -> None:
        self.family = family
        self.groups = groups
        self.noise = noise
        self.free_mean = free_mean
        self.drift = drift
        self._max_bend = max_bend
        if family.most_pieces:
            self._pieces, self._all = conditional_pieces(X, family.most_pieces)
        else:
            self._pieces = self._cut(X)
            self._all = every_piece(self._pieces)
        self._grams = family.grams_on([piece.X for piece in self._pieces])
        self._lags = [drift.among(groups, piece.rows) if drift else None for piece in self._pieces]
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
        self._logarithms = len(priors)
        priors |= {
            f"earlier study {place}": EARLIER._replace(centre=EARLIER.centre / earlier) for place in range(earlier)
        }
        self.names = list(priors)
        self.centre = np.array([prior.centre + is_conservative * prior.lean for prior in priors.values()])
        share = is_conservative * len(groups.mean) / (len(groups.mean) + HALF_PUSH_POINTS)
        self._push = share * np.array([prior.push for prior in priors.values()])
        self._evaluations: dict[bytes, Evaluation] = {}  # by θ
        self._least = np.array([prior.least for prior in priors.values()])
        self.spread = np.array([prior.spread for prior in priors.values()])

    def _cut(self, X: Floats) -> list[Piece]:
        return pieces_of(X)

    def _part(self, index: int, groups: Groups) -> Groups:
        """What a piece has to explain."""
        return self._pieces[index].of(groups)

    def theta_of(self, values: dict[str, float]) -> Floats:
        """With the prior's centre for any parameter that is not named."""
        return np.array([values.get(*default) for default in zip(self.names, self.centre, strict=True)])

    def split(self, theta: Floats) -> Split:
        own = len(self.family.priors)
        rest = slice(own, self._logarithms)
        free = dict(zip(self.names[rest], np.exp(theta[rest]).tolist(), strict=True))
        noise = free[self._noise_name] if isinstance(self.noise, LogNormal) else self.noise
        rate = 0.0
        if self.drift:
            rate = free["drift"] / self.drift.span if self.drift.rate is None else self.drift.rate
        bend, patch_noise, block = (free.get(name, 0.0) for name in ("bend", "patch noise", "block effect"))
        return Split(theta[:own], noise, rate, bend, patch_noise, block, theta[rest.stop :])

    def kernel(self, theta: Floats) -> Kernel:
        return self.family.kernel(theta[: len(self.family.priors)])

    def evaluate(self, theta: Floats) -> Evaluation:
        if (key := theta.tobytes()) not in self._evaluations:
            self._evaluations[key] = self._evaluated(theta, self._all)
        return self._evaluations[key]

    def _evaluated(self, theta: Floats, selection: Selection) -> Evaluation:
        split = self.split(theta)
        bent = warped(self.groups, split.bend, selection.of_groups) if split.bend else None
        parts = {index: self._part(index, bent.groups if bent else self.groups) for index in selection.weights}
        try:
            terms = {
                index: self._terms(index, self._less_trend(index, part, split), split) for index, part in parts.items()
            }
        except np.linalg.LinAlgError:
            return Evaluation(IMPOSSIBLE, np.zeros(len(theta)), 0.0)
        loss, by_own = 0.0, np.zeros(len(split.own))
        slopes = dict.fromkeys((self._noise_name, "patch noise", "block effect", "drift"), 0.0)
        for index, term in terms.items():
            weight = selection.weights[index]
            loss += weight * term.loss
            by_own += weight * term.by_own
            slopes[self._noise_name if self._pieces[index].sizes is None else "patch noise"] += weight * term.by_noise
            slopes["block effect"] += weight * term.by_block
            slopes["drift"] += weight * term.by_rate
        if bent:
            bias = self._bias(bent, split.noise)
            loss += bias - bent.log_slope
            slopes["noise"] += bias
            slopes["bend"] = self._slope_in_bend(split, bent, selection, parts, terms)

        prior_loss, gradient = self._prior(theta)
        gradient[: len(split.own)] += by_own
        rest = slice(len(split.own), self._logarithms)
        gradient[rest] += [slopes[name] for name in self.names[rest]]
        for index, term in terms.items() if len(split.slopes) else ():
            by_slopes = term.by_means @ self._pieces[index].X[:, -len(split.slopes) :]
            gradient[rest.stop :] -= selection.weights[index] * self._unit_of_f * by_slopes
        precision = sum(term.level_precision for term in terms.values())
        level = sum(term.level * term.level_precision for term in terms.values()) / precision
        return Evaluation(float(loss + prior_loss), gradient, float(level))

    def level(self, theta: Floats) -> float:
        """The constant mean that goes with θ; 0 if that is impossible."""
        return self.evaluate(theta).level

    def _less_trend(self, index: int, part: Groups, split: Split) -> Groups:
        if not len(split.slopes):
            return part
        return part._replace(mean=part.mean - self._unit_of_f * split.trend(self._pieces[index]))

    def _terms(self, index: int, part: Groups, split: Split) -> Terms:
        nuisance = split.nuisance(self._pieces[index])
        is_censored = part.sides is not None and part.sides.any()
        return (censored_marginal if is_censored else marginal)(
            part, *self._grams[index](split.own), nuisance, self.free_mean, self._lags[index]
        )

    def _slope_in_bend(
        self, split: Split, bent: Warped, selection: Selection, parts: dict[int, Groups], terms: dict[int, Terms]
    ) -> float:
        """From how a small step moves the groups, which needs no more factorising."""
        moved = warped(self.groups, split.bend * math.exp(STEP), selection.of_groups)
        change = self._bias(moved, split.noise) - self._bias(bent, split.noise) - (moved.log_slope - bent.log_slope)
        for index, weight in selection.weights.items():
            before, after, term = parts[index], self._part(index, moved.groups), terms[index]
            change += weight * float(term.by_means @ (after.mean - before.mean))
            change += weight * (term.by_scatter * (after.scatter - before.scatter)).sum()
        return change / STEP

    def _prior(self, theta: Floats) -> tuple[float, Floats]:
        offsets = (theta - self.centre) / self.spread
        loss = 0.5 * (PRIOR_FREEDOM + 1) * np.log1p(offsets**2 / PRIOR_FREEDOM).sum()
        gradient = (PRIOR_FREEDOM + 1) * offsets / (PRIOR_FREEDOM + offsets**2) / self.spread
        return loss - self._push @ theta, gradient - self._push

    def _bias(self, bent: Warped, noise: float) -> float:
        """The loss for a warp that bends within the noise, under which single results would mislead about the mean."""
        return BIAS_LOSS * self._misled * noise * bent.warp.bend**2

    @cached_property
    def _misled(self) -> float:
        """One for each group. Where a limit cuts through a point's results, such a warp misleads about each of them."""
        groups = self.groups
        if groups.sides is None:
            return len(groups.mean)
        cut = np.intersect1d(groups.point_ids[groups.sides == 0], groups.point_ids[groups.sides != 0])
        return len(groups.mean) + float(groups.size[np.isin(groups.point_ids, cut)].sum())

    def maximise(self, start: Floats) -> Floats:
        """The θ at which a local search from `start` ends."""
        if not self.names:
            return self.centre
        if self.family.most_pieces:
            return self._maximise_briefly(start, COLD_EVALUATIONS)
        if self.groups.sides is not None:
            start = self._start_with_bounds(start)
            if len(self._pieces) == 1:  # L-BFGS-B may leap at once to an f so large that its jitter passes for noise
                return TrustRegion(self._bounds()).minimise(partial(self._loss, self._all), start, FIRST_LEAST_FALL)
        if len(self._pieces) == 1:
            return minimise(partial(self._loss, self._all), start, self._bounds())
        flat = self._flat()
        theta = self._maximise_in_pieces(start.clip(*self._bounds().T), flat)
        if flat is not None and self.evaluate(flat).loss < self.evaluate(theta).loss + FLAT_FAVOUR:
            return flat
        return theta

    def _start_with_bounds(self, start: Floats) -> Floats:
        """Bounds hide most of the rewards' range, so f and the noise may both be far larger than the priors expect."""
        larger = self.theta_of({name: math.log(size) for name, size in WITH_BOUNDS.items()})
        guesses = [each.clip(*self._bounds().T) for each in (start, larger)]
        return min(guesses, key=lambda theta: self.evaluate(theta).loss)

    def precompute(self, start: Floats) -> Iterator[None]:
        """Do the work of a brief `maximise` beforehand, a step at a time. Each step replays the evaluations so far."""
        self.evaluate(start)
        yield
        for evaluations in range(COLD_EVALUATIONS + 1):
            known = len(self._evaluations)
            self._maximise_briefly(start, evaluations)
            if len(self._evaluations) > known:
                yield

    def _maximise_briefly(self, start: Floats, most: int) -> Floats:
        """The next fit goes on from this one, so a search needs many evaluations only if it starts afresh.

        It starts afresh, from the priors' centres, unless the `start` has a lower loss than those. The gradient at a
        very poor start could throw it far away.
        """
        if self.evaluate(start).loss < self.evaluate(self.centre).loss:
            most = min(most, WARM_EVALUATIONS)
        else:
            start = self.centre
        bounds = self._bounds()
        return minimise_briefly(partial(self._loss, self._all), start.clip(*bounds.T), bounds, most)

    def _maximise_in_pieces(self, start: Floats, flat: Floats | None) -> Floats:
        """Search on a subsample, if there are many pieces, and go on with all from the best θ that is known by then."""
        selection = subsample(self._pieces, SUBSAMPLE) if len(self._pieces) > SUBSAMPLE + 1 else self._all

        def first_stage(theta: Floats) -> tuple[Floats, TrustRegion]:
            search = TrustRegion(self._bounds())
            return search.minimise(partial(self._loss, selection), theta, FIRST_LEAST_FALL), search

        found, search = first_stage(start)
        guesses = [(found, search), (start, search)]  # the subsample may mislead, and a fit must not end worse
        slight_gain = SLIGHT_GAIN * self.groups.size.sum()
        if flat is not None and self.evaluate(flat).loss < self.evaluate(found).loss + slight_gain:
            guesses.append(first_stage(flat))
        best, search = min(guesses, key=lambda guess: self.evaluate(guess[0]).loss)
        evaluations = min(BUDGET // len(self._pieces), MAX_EVALUATIONS)
        return search.minimise(partial(self._loss, self._all), best, LATER_LEAST_FALL, evaluations)

    def _loss(self, selection: Selection, theta: Floats) -> tuple[float, Floats]:
        return (self.evaluate(theta) if selection is self._all else self._evaluated(theta, selection))[:2]

    def _bounds(self) -> Floats:
        bounds = np.column_stack([self.centre - REACH, self.centre + REACH])
        if "noise" in self.names:
            bounds[self.names.index("noise")] = NOISE_BOUNDS
        if self._max_bend:
            bend = self.names.index("bend")
            bounds[bend, 1] = min(bounds[bend, 1], math.log(self._max_bend))
        bounds[:, 0] = np.maximum(bounds[:, 0], self._least)
        return bounds

    def _flat(self) -> Floats | None:
        """The θ under which f is all but constant and the rewards are noise, if the model can express that."""
        if not {"all effects", "noise"} <= set(self.names):
            return None
        count = np.where(np.isfinite(self.groups.weight), self.groups.weight, 1.0).sum()  # infinite under a `sem`
        bend = FLAT_BEND / math.sqrt(len(self.groups.mean))
        sizes = {"noise": 1.0, "patch noise": 1.0, "all effects": FLAT_SIZE / count, "bend": bend}
        return self.theta_of({name: math.log(size) for name, size in sizes.items()}).clip(*self._bounds().T)
