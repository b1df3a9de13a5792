"""From a model and some results to a fitted model: standardise, find the peak of the evidence, and convert back."""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Floats, Ints, unique_ids
from kernelbandits._phrases import joined
from kernelbandits.gp.fitting.binary_evidence import BinaryEvidence
from kernelbandits.gp.fitting.conservative import Support, block_inflation, replicates, student_factor, support_of
from kernelbandits.gp.fitting.contextual import CONTEXT_NOISE, ContextualFamily, sampled_rows
from kernelbandits.gp.fitting.evidence import NOISE, NOISE_BOUNDS, Evidence, Split
from kernelbandits.gp.fitting.families import (
    OF_RATES,
    OF_REWARDS,
    DefaultFamily,
    Family,
    LogNormal,
    UserKernelFamily,
)
from kernelbandits.gp.fitting.fitted import FittedModel, fixed_mean, gaussian_for
from kernelbandits.gp.fitting.grouping import MAX_GROUPS, Sample, grouped
from kernelbandits.gp.fitting.linked_evidence import LinkedEvidence
from kernelbandits.gp.fitting.marginal import Drift
from kernelbandits.gp.fitting.uneven_noise import (
    LEAST_SPREAD,
    may_hide_rewards,
    noisier_points,
    with_unseen_rewards,
)
from kernelbandits.gp.fitting.unexplored import (
    for_earlier_studies,
    for_plateau,
    for_untried_in_contexts,
    for_untried_values,
    least_amplitude,
    left_by_earlier_studies,
)
from kernelbandits.gp.fitting.units import Units, standardised, usual_error, usual_weight
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.base import Scaled
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.likelihoods.tail import NO_TAIL, compressed_for_fit
from kernelbandits.gp.likelihoods.warp import warped
from kernelbandits.gp.model import Model, has_link, learns_scales
from kernelbandits.gp.posterior.blocks import in_average_block
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Groups, Series, pool
from kernelbandits.gp.posterior.prior import Prior

FEW_ARMS = 32  # so few are each simply tried, and a warp might mistake a noisy one for a bad one
MAX_BEND = 5.0  # the warp is then nearly linear within a fifth of a standard deviation of the best mean
EVEN_WEIGHTS = 10  # the greatest ratio of weights under a warp, whose top a thin result must not set

# At its peak, where a bandit plays, a moving function changes least, so a learned rate falls short.
ADDED_DRIFT = 0.7  # per span of the results
ADDED_DRIFT_RAMP = 200  # results before all of it is added; at first the span is too short to scale by

LINK_SIZE = 0.5  # of η, for a unit of f: like choices seldom differ by more than a factor of three in their rates
LINK_UNTRIED = 0.3  # of the usual doubt about the amplitude, since a link's f has a size of its own
BLOCK_VARIANCE = 0.3  # the least that is expected, beside an f of unit size
BLOCK_SPREAD = 2.0  # of its logarithm: wide, as days run from all alike to mattering most
DISPERSION = LogNormal(math.log(0.0016), 2.5, lean=1.5)  # of f; at `LINK_SIZE`, a rate then varies by 2%
MAX_DISPERSION_INFLATION = 2.0  # of its standard deviation; the lean of its prior does the rest
ERROR_SPREAD = 1.0  # of the logarithm of the noise's variance, about what the standard errors say of it


class Refit(Enum):
    """What a fit does with the parameters of the last one."""

    REUSE = auto()  # take them as they are
    PROVISIONAL = auto()  # the same, and the prior's centre for any that it lacks, while a search goes on elsewhere
    SEARCH = auto()  # start a search from them


class Hyperparameters(NamedTuple):
    """θ by name, the name and version of the `family` that gives it a meaning, and the count of `results` fitted."""

    family: str
    values: dict[str, float]
    results: int = 0


class Fitting:
    """Learns what a model leaves out. Hyperparameters of another family are ignored, and the search starts afresh."""

    def __init__(
        self, model: Model, encoding: Encoding, sign: float, sample: Sample, refit: Refit, last: Hyperparameters | None
    ) -> None:
        self._given = model, encoding, sign, sample
        self._problem = _problem(*self._given, is_conservative=False)
        self._start, self._searches = _start(self._problem.evidence, refit, last)
        if not self._problem.support.results:
            self._start, self._searches = self._problem.evidence.centre, False

    def precompute(self) -> Iterator[None]:
        """Do most of the work of a brief fit's `result` beforehand, a step at a time."""
        return self._problem.evidence.precompute(self._start) if self._searches else iter(())

    def result(self) -> tuple[FittedModel, Hyperparameters]:
        evidence = self._problem.evidence
        theta = evidence.maximise(self._start) if self._searches else self._start
        fitted = _fitted(*self._given, self._problem, theta, is_conservative=False)
        if learns_scales(fitted.model):
            fitted = replace(fitted, fit_conservatively=partial(fit_conservatively, *self._given))
        return fitted, Hyperparameters(evidence.family.name, dict(zip(evidence.names, theta.tolist(), strict=True)))


def fit_conservatively(model: Model, encoding: Encoding, sign: float, sample: Sample) -> FittedModel:
    """Its parameters are not recorded, so it starts afresh, and depends on the results alone."""
    with one_thread():
        problem = _problem(model, encoding, sign, sample, is_conservative=True)
        evidence, support = problem.evidence, problem.support
        has_evidence = support.varied if "noise" in model.learned else support.results > 0
        theta = evidence.maximise(evidence.centre) if has_evidence else evidence.centre
        return _fitted(model, encoding, sign, sample, problem, theta, is_conservative=True)


def _problem(
    model: Model, encoding: Encoding, sign: float, sample: Sample, is_conservative: bool
) -> "_Plain | _Linked":
    return (_Linked if has_link(model) else _Plain)(model, encoding, sign, sample, is_conservative)


def _fitted(
    model: Model,
    encoding: Encoding,
    sign: float,
    sample: Sample,
    problem: "_Plain | _Linked",
    theta: Floats,
    is_conservative: bool,
) -> FittedModel:
    level = fixed_mean(model, sign)
    evidence, support = problem.evidence, problem.support
    split = evidence.split(theta)
    kernel = evidence.kernel(theta)
    if is_conservative and len(split.own):
        kernel = Scaled(problem.spread_inflation**2, kernel)
    mean = evidence.level(theta) if evidence.free_mean and support.results else problem.pooled_mean
    scale = problem.scale
    block = split.block * (block_inflation(sample.results) ** 2 if is_conservative and not has_link(model) else 1.0)
    if model.kernel is None:
        slopes = (0.0 if encoding.earlier[i].is_flat else rho for i, rho in enumerate(split.slopes.tolist()))
        prior = Prior(kernel, mean + level / scale, block, slopes=tuple(slopes))
    else:  # under a given kernel, the posterior stays in the user's units
        assert isinstance(kernel, Scaled)
        kernel = Scaled(kernel.factor * scale**2, kernel.kernel) if len(split.own) else kernel.kernel
        prior = Prior(kernel, level + problem.shift + mean * scale, block * scale**2)
    likelihood = problem.likelihood(split, kernel)
    prior = replace(prior, blocks_cancel=likelihood.has_tail)
    if model.kernel is None and support.varied:
        prior = _with_unexplored(prior, model, encoding, sample, likelihood, is_conservative)
        if _learns_each_noise(model) and likelihood.is_linear and may_hide_rewards(encoding, sample.results):
            prior, likelihood = _with_rare_rewards(
                prior, cast(Gaussian, likelihood), encoding, sample.results, is_conservative
            )
    if any(prior.slopes) and support.results and not encoding.is_contextual:
        doubt = for_earlier_studies(encoding.of_earlier(sample.locate(unique_ids(sample.results.point_ids))))
        prior = replace(prior, kernel=prior.kernel + doubt)
    rate = split.rate + _added_drift(evidence.drift, len(sample.results.values))
    return FittedModel(model, encoding, prior, likelihood, rate, _caveat(model, support), is_conservative)


class _Plain:
    """A fit under the Gaussian likelihood. The `evidence` is of rewards less `shift`, in units of `scale`."""

    pooled_mean = 0.0

    def __init__(self, model: Model, encoding: Encoding, sign: float, sample: Sample, is_conservative: bool) -> None:
        count, sample = len(sample.results.values), _subsample(model, encoding, sample)
        self._model = model
        self._encoding = encoding
        self._is_conservative = is_conservative
        self._told = sample.results
        levels = _levels(model, sign, sample, sample.results.point_ids)
        results, self._units = standardised(model, sample.results, levels)
        self.shift = self._units.shift
        self.scale = self._units.scale
        self.support = support_of(results)
        self.spread_inflation = self.support.spread_inflation
        groups, drift = grouped(model, sample._replace(results=results), encoding.seldom_repeats)
        if self._units.tail != NO_TAIL:  # or the gap would pass for an effect that all blocks have in common
            groups = in_average_block(groups)
        exact_means = groups.mean if groups.sides is None else groups.mean[groups.sides == 0]
        warps = _may_warp(model, encoding, self._told) and len(np.unique(exact_means)) > 2
        self.evidence = Evidence(
            _family(model, encoding, self.scale, count),
            groups,
            encoding(sample.locate(groups.point_ids)),
            noise=_noise(model, results, self._units, CONTEXT_NOISE if encoding.is_contextual else NOISE),
            free_mean=_has_free_mean(model, encoding),
            drift=drift,
            block=_block(results, self._units.between),
            max_bend=_max_bend(self._told) if warps else 0.0,
            earlier=_earlier(encoding, is_conservative),
            is_conservative=is_conservative,
        )

    def likelihood(self, split: Split, kernel: Kernel) -> Likelihood:
        model = self._model
        noise = math.sqrt(split.noise * self._units.weight)
        if self._is_conservative and model.noise is None:
            noise *= self.support.noise_inflation
        if model.kernel is None:
            likelihood = gaussian_for(model, noise, kernel, self._encoding, self.scale)
            likelihood = replace(likelihood, shift=self.shift, standardises=True, tail=self._units.tail)
            likelihood = _refined(likelihood, model, self.evidence.groups, split)
        else:
            likelihood = gaussian_for(model, noise * self.scale, kernel, self._encoding)
        error = usual_error(compressed_for_fit(self._told, self._units.tail))
        return replace(likelihood, usual_weight=float(likelihood.weight_for(error)) if error else self._units.weight)


class _Linked:
    """The same under a link. The `evidence` is of η in units of `scale`."""

    shift = 0.0

    def __init__(self, model: Model, encoding: Encoding, sign: float, sample: Sample, is_conservative: bool) -> None:
        whole, sample = sample.results, _subsample(model, encoding, sample)
        results = sample.results
        self._is_in_users_units = model.kernel is not None
        self._matches_moments = model.likelihood == "bernoulli" and encoding.is_contextual
        self.scale = LINK_SIZE
        self.support = support_of(results)._replace(results=int(results.weights.sum()))  # each pull is known
        self.spread_inflation = self.support.rate_inflation
        groups, drift = grouped(model, sample, encoding.seldom_repeats)
        self._link = Link(model.likelihood, sign, self.scale, usual_weight=usual_weight(results)).centred_on(groups)
        levels = _levels(model, sign, sample, groups.point_ids) / self.scale
        link, self.pooled_mean = self._link, 0.0
        if "mean" in model.learned and not _has_free_mean(model, encoding):
            self._link = link.centred_on(pool(whole._replace(point_ids=0 * whole.point_ids, blocks=None)))
            levels, self.pooled_mean = link.usual, self._link.usual
        freedom = replicates(results)
        can_show = freedom > 0 or not encoding.has_arms  # or else a result's effect is no different from its arm's
        is_dispersed = model.kernel is None and can_show and self._link.may_be_overdispersed(results)
        self._inflation = min(student_factor(freedom), MAX_DISPERSION_INFLATION) if is_conservative else 1.0
        family = _family(model, encoding, self.scale, len(whole.values))
        X = encoding(sample.locate(groups.point_ids))
        rest: dict[str, Any] = {"drift": drift, "block": _block(results), "is_conservative": is_conservative}
        rest["earlier"] = _earlier(encoding, is_conservative)
        self.evidence: Evidence
        if self._matches_moments and "mean" in model.learned and not self._link.may_be_overdispersed(results):
            self.evidence = BinaryEvidence(family, groups, X, link, **rest)
        else:
            levels = np.broadcast_to(levels, groups.mean.shape)
            of_pulls = sample._replace(results=results._replace(values=results.weights))
            pulls = grouped(model, of_pulls, encoding.seldom_repeats)[0].mean
            rest |= {"noise": DISPERSION if is_dispersed else 0.0, "free_mean": _has_free_mean(model, encoding)}
            self.evidence = LinkedEvidence(family, groups, X, link, levels, pulls, **rest)

    def likelihood(self, split: Split, kernel: Kernel) -> Likelihood:
        link = replace(self._link, dispersion=split.noise * self._inflation**2, matches_moments=self._matches_moments)
        return replace(link, size=1.0, usual=link.usual * link.size) if self._is_in_users_units else link


def _subsample(model: Model, encoding: Encoding, sample: Sample) -> Sample:
    """The results that a fit takes."""
    sample = sample._replace(results=_without_idle_bounds(sample.results))
    if not encoding.seldom_repeats:
        return sample
    may_balance = model.likelihood == "bernoulli" and "mean" in model.learned
    rows = sampled_rows(sample.results, encoding.width, may_balance, bool(model.drift))
    return sample._replace(results=sample.results.take(rows))


def _without_idle_bounds(results: Series) -> Series:
    """A bound that every other result would meet says little about f, but a wild one would set the scale."""
    if results.sides is None:
        return results
    is_idle = np.zeros(len(results.values), dtype=bool)
    for side in (-1, 1):
        if len(others := side * results.values[results.sides != side]):
            is_idle |= (results.sides == side) & (side * results.values < others.min())
    return results if is_idle.all() else results.take(~is_idle)


def _earlier(encoding: Encoding, is_conservative: bool) -> int:
    """The count of the earlier studies that a fit heeds. A conservative one rests on this study's results alone."""
    return 0 if is_conservative else len(encoding.earlier)


def _has_free_mean(model: Model, encoding: Encoding) -> bool:
    """A `Contextual` kernel has a constant term, so its mean is simply that of all the results."""
    return "mean" in model.learned and not encoding.is_contextual


def _levels(model: Model, sign: float, sample: Sample, point_ids: Ints) -> float | Floats:
    """The given mean at these points."""
    level = fixed_mean(model, sign)
    return level if isinstance(level, float) else level[sample.locate(point_ids).arms]


def _family(model: Model, encoding: Encoding, scale: float, results: int) -> Family:
    if encoding.is_contextual:
        return ContextualFamily(encoding, has_link(model), results)
    sizes = OF_RATES if has_link(model) else OF_REWARDS
    return UserKernelFamily(model.kernel, encoding, scale, sizes) if model.kernel else DefaultFamily(encoding, sizes)


def _noise(model: Model, results: Series, units: Units, usual: LogNormal) -> float | LogNormal:
    """The variance of a usual result, or its prior. One without a standard error is thought to be like those with."""
    if model.noise is not None:
        return (model.noise / units.scale) ** 2 / units.weight
    if results.errors is None or not (results.errors > 0).any():
        return usual
    variances = (results.errors**2 * results.weights)[results.errors > 0]
    least, most = np.exp(NOISE_BOUNDS)
    return usual._replace(centre=math.log(np.clip(np.median(variances), least, most)), spread=ERROR_SPREAD, lean=0.0)


def _block(results: Series, between: float = 0.0) -> LogNormal | None:
    return None if results.blocks is None else LogNormal(math.log(max(between, BLOCK_VARIANCE)), BLOCK_SPREAD)


def _refined(likelihood: Gaussian, model: Model, groups: Groups, split: Split) -> Gaussian:
    """With the warp that was learned, and with the points that are noisier than the rest."""
    if split.bend:
        bent = warped(groups, split.bend)
        groups = bent.groups
        shift = likelihood.shift + likelihood.scale * bent.shift
        likelihood = replace(likelihood, shift=shift, scale=likelihood.scale * bent.scale, warp=bent.warp)
    if _learns_each_noise(model):
        likelihood = replace(likelihood, noisier=noisier_points(groups, split.noise))
    return likelihood


def _learns_each_noise(model: Model) -> bool:
    return "noise" in model.learned and model.regularizer is None and not model.drift


def _with_unexplored(
    prior: Prior, model: Model, encoding: Encoding, sample: Sample, likelihood: Likelihood, is_conservative: bool
) -> Prior:
    """The prior, widened for what the fitted amplitude may have missed."""
    if encoding.is_contextual:
        return prior
    point_ids, size = unique_ids(sample.results.point_ids), LINK_UNTRIED if has_link(model) else 1.0
    X = encoding(sample.locate(point_ids))[:, : encoding.inputs.width]
    kernel, fitted_std = prior.kernel, math.sqrt(prior.kernel.diagonal(X[:1]).item())
    if encoding.context is None:
        size *= left_by_earlier_studies(prior.slopes, len(X))
        terms = [for_untried_values(encoding, X, size, is_conservative)]
    else:
        counts = np.bincount(sample.results.point_ids)[point_ids]
        terms = [for_untried_in_contexts(encoding, X, counts, size, is_conservative)]
    is_plain = not (has_link(model) or model.drift or prior.block_variance or likelihood.has_tail)
    if is_plain and encoding.context is None:
        terms.append(for_plateau(encoding, X, sample.results, likelihood, is_conservative))
        if (
            is_conservative
            and (least := least_amplitude(_without_idle_bounds(sample.results), likelihood)) > fitted_std
        ):
            kernel = Scaled((least / fitted_std) ** 2, kernel)
    if not any(terms):
        return replace(prior, kernel=kernel)
    return replace(prior, kernel=sum(filter(None, terms), kernel), fitted_std=fitted_std)


def _with_rare_rewards(
    prior: Prior, likelihood: Gaussian, encoding: Encoding, results: Series, is_conservative: bool
) -> tuple[Prior, Gaussian]:
    noise = likelihood.scale * math.sqrt(likelihood.regularizer)
    least = LEAST_SPREAD * float(np.average(results.values, weights=results.weights)) / likelihood.scale
    factor = max(least**2 / prior.kernel.diagonal(encoding.arms).min(), 1.0)
    noisier = with_unseen_rewards(likelihood.noisier, results, noise, is_conservative)
    return replace(prior, kernel=Scaled(factor, prior.kernel)), replace(likelihood, noisier=noisier)


def _added_drift(drift: Drift | None, count: int) -> float:
    if drift is None or drift.rate is not None:
        return 0.0
    return ADDED_DRIFT / drift.span * min(count / ADDED_DRIFT_RAMP, 1.0)


def _caveat(model: Model, support: Support) -> str | None:
    seen = f"the fit sees {MAX_GROUPS:,} of the {support.points:,} distinct points"
    return joined(support.caveat(model), seen if support.points > MAX_GROUPS and not model.drift else None)


def _start(evidence: Evidence, refit: Refit, last: Hyperparameters | None) -> tuple[Floats, bool]:
    """The first θ, and whether to search from there."""
    if last is None or last.family != evidence.family.name:
        return evidence.centre, refit is not Refit.PROVISIONAL
    is_final = refit is Refit.PROVISIONAL or (refit is Refit.REUSE and last.values.keys() == set(evidence.names))
    return evidence.theta_of(last.values), not is_final


def _may_warp(model: Model, encoding: Encoding, results: Series) -> bool:
    """A warp needs all units left to the fit, and points whose means come to be known from their results alone."""
    if encoding.has_arms and len(encoding.arms) <= FEW_ARMS and not _spans_a_decade(results):
        return False
    learns_all = {"kernel", "noise", "mean"} <= set(model.learned) and model.regularizer is None
    is_even = results.weights.max(initial=0.0) <= EVEN_WEIGHTS * results.weights.min(initial=1.0)
    is_plain = is_even and results.errors is None and results.blocks is None
    return (
        learns_all and is_plain and not model.drift and not (encoding.has_continuous_context or encoding.is_contextual)
    )


def _max_bend(results: Series) -> float:
    """The limit on the `bend` of a `Warp`, whose inverse is how far below the best mean the scale turns logarithmic.

    A bandit's results crowd near the best, so the likelihood grows with the bend until f is fitted as a spike.
    Positive costs, which are negated here, have no limit all the same: a latency's worst values can need a sharp bend.
    """
    return math.inf if results.values.max() < 0 else MAX_BEND


def _spans_a_decade(results: Series) -> bool:
    """Whether the results are all costs, and the mean of one point is over ten times that of another."""
    if not len(results.values) or results.values.max() >= 0:
        return False
    means = pool(results).mean
    return bool(means.min() < 10 * means.max())
