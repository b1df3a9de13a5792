"""From a model and some results to a fitted model: standardise, find the peak of the evidence, and convert back."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import joined
from kernelbandits.fitting.caution import Support, noisier_points, support_of
from kernelbandits.fitting.evidence import NOISE, Evidence, Split
from kernelbandits.fitting.families import DefaultFamily, Family, StatedFamily
from kernelbandits.fitting.fitted import FittedModel, regularizer_for, stated_level
from kernelbandits.fitting.likelihood import MAX_STANDARDISED, Gaussian
from kernelbandits.fitting.marginal import Drift
from kernelbandits.fitting.taming import find_floor, tame
from kernelbandits.fitting.warp import warped
from kernelbandits.kernels.base import Scaled
from kernelbandits.model import Model
from kernelbandits.posterior.base import Locate
from kernelbandits.posterior.drifting import rate_of
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.posterior.pooling import Groups, Series, pool, pool_by_age
from kernelbandits.posterior.prior import Prior

FEW_ARMS = 32  # so few are each simply tried, and a warp would only mistake a noisy one for a bad one
MAX_GROUPS = 16_384  # distinct points in a fit, which then takes seconds
MAX_DRIFT_GROUPS = 176  # fewer, as a drifting model is refitted more often

# At its peak, where a bandit plays, a moving function changes least, so a learned rate falls short.
ADDED_DRIFT = 0.7  # per span of the results
ADDED_DRIFT_RAMP = 200  # results before all of it is added; at first the span is too short to scale by
ENDLESS = 1e30  # the span of results that all share one time, which makes any learned rate nothing

LEAST_REACH = 1e-307  # rewards that differ by less cannot be divided by their difference
NOISES_IN_A_SCALE = 10  # the guess at the size of f while the rewards show none
SCALE_LIMIT = 1e140  # under a stated kernel, the square of the scale and of its inverse must be finite


class Refit(Enum):
    """What a fit does with the parameters of the last one."""

    REUSE = auto()  # take them as they are
    WARM = auto()  # search from them
    RESTART = auto()  # search from them, and from the prior's centre too
    WARY = auto()  # ignore them, and make a fit that errs towards doubt: see `caution.py`


class Parameters(NamedTuple):
    """θ by name, with the name and version of the family that gives it a meaning."""

    family: str
    values: dict[str, float]


class Sample(NamedTuple):
    """The results to fit, signed so that more is better; where their points are; and the times at which f jumped."""

    results: Series
    locate: Locate
    jumps: Sequence[float]


class Units(NamedTuple):
    """A reward, once tamed below `floor`, is `shift` plus `scale` times a standardised one."""

    shift: float
    scale: float
    floor: float


def fit(
    model: Model, encoding: Encoding, sign: float, sample: Sample, refit: Refit, last: Parameters | None
) -> tuple[FittedModel, Parameters]:
    """Learn what `model` leaves out. Parameters of another family are ignored, and the search starts afresh."""
    level = stated_level(model, sign)
    sample, units = _standardised(model, sample, level)
    support = support_of(sample.results)
    is_wary = refit is Refit.WARY
    evidence = _evidence(model, encoding, sample, units.scale, is_wary)
    has_evidence = support.varied if is_wary and model.noise is None else support.results > 0
    theta = _search(evidence, refit, last) if has_evidence else evidence.centre

    split = evidence.split(theta)
    kernel = evidence.family.kernel(split.own)
    noise = math.sqrt(split.noise)
    if is_wary and len(split.own):
        kernel = Scaled(support.doubt_of_spread**2, kernel)
    if is_wary and model.noise is None:
        noise *= support.doubt_of_noise
    mean = evidence.level(theta) if evidence.free_mean and support.results else 0.0

    shift, scale, floor = units
    if model.kernel is None:
        prior = Prior(kernel, mean + level / scale)
        likelihood = Gaussian(noise, regularizer_for(model, noise, kernel, encoding, scale), shift, scale, floor)
        likelihood = _refined(likelihood, model, evidence.groups, split)
    else:  # under a stated kernel, the posterior stays in the user's units
        assert isinstance(kernel, Scaled)
        kernel = Scaled(kernel.factor * scale**2, kernel.kernel) if len(split.own) else kernel.kernel
        prior = Prior(kernel, level + shift + mean * scale)
        likelihood = Gaussian(noise * scale, regularizer_for(model, noise * scale, kernel, encoding))
    rate = split.rate + _added_drift(evidence.drift, support.results)
    parameters = Parameters(evidence.family.name, dict(zip(evidence.names, theta.tolist(), strict=True)))
    return FittedModel(model, encoding, prior, likelihood, rate, _caveat(model, support)), parameters


def _standardised(model: Model, sample: Sample, level: float | Floats) -> tuple[Sample, Units]:
    """The sample with its rewards tamed, less any stated mean, and brought to unit size."""
    results = sample.results
    free_mean = "mean" in model.learned
    floor = find_floor(results) if model.kernel is None else -math.inf
    rewards = tame(results, floor)
    if not free_mean:
        rewards = rewards - (level if isinstance(level, float) else level[sample.locate(results.point_ids).arms])
    shift, scale = _centre_and_size(model, results._replace(values=rewards), centred=free_mean)
    standardised = np.clip((rewards - shift) / scale, -MAX_STANDARDISED, MAX_STANDARDISED)
    return sample._replace(results=results._replace(values=standardised)), Units(shift, scale, floor)


def _refined(likelihood: Gaussian, model: Model, groups: Groups, split: Split) -> Gaussian:
    """With the warp that was learned, and with the points that are noisier than the rest."""
    if split.bend:
        bent = warped(groups, split.bend)
        groups = bent.groups
        shift = likelihood.shift + likelihood.scale * bent.shift
        likelihood = replace(likelihood, shift=shift, scale=likelihood.scale * bent.scale, warp=bent.warp)
    if model.noise is None and model.regularizer is None and not model.drift:
        likelihood = replace(likelihood, noisier=noisier_points(groups, split.noise))
    return likelihood


def _added_drift(drift: Drift | None, count: int) -> float:
    if drift is None or drift.rate is not None:
        return 0.0
    return ADDED_DRIFT / drift.span * min(count / ADDED_DRIFT_RAMP, 1.0)


def _caveat(model: Model, support: Support) -> str | None:
    thinned = f"the fit sees {MAX_GROUPS:,} of the {support.points:,} distinct points"
    return joined(support.caveat(model), thinned if support.points > MAX_GROUPS and not model.drift else None)


def _search(evidence: Evidence, refit: Refit, last: Parameters | None) -> Floats:
    if last is None or last.family != evidence.family.name:
        return evidence.maximise([evidence.centre])
    start = np.array([last.values.get(*default) for default in zip(evidence.names, evidence.centre, strict=True)])
    if refit is Refit.REUSE and last.values.keys() == set(evidence.names):
        return start
    return evidence.maximise([start, evidence.centre] if refit is Refit.RESTART else [start])


def _centre_and_size(model: Model, results: Series, centred: bool) -> tuple[float, float]:
    """Of the rewards, weighing points alike however often they were pulled."""
    rewards = results.values
    stated_noise = model.noise or 0.0
    origin = float(rewards[0]) if centred and len(rewards) else 0.0
    reach = float(np.abs(rewards - origin).max(initial=0.0))
    if reach < LEAST_REACH:
        shift = origin
        scale = max(abs(origin), NOISES_IN_A_SCALE * stated_noise) or 1.0
    else:
        groups = pool(results._replace(values=(rewards - origin) / reach))  # within ±1, so that no square overflows
        centre = groups.mean.mean() if centred else 0.0
        size = math.sqrt(((groups.mean - centre) ** 2 + groups.scatter / groups.weight).mean())
        shift = origin + reach * float(centre)
        scale = max(reach * size, stated_noise)
    return shift, scale if model.kernel is None else min(max(scale, 1 / SCALE_LIMIT), SCALE_LIMIT)


def _evidence(model: Model, encoding: Encoding, sample: Sample, scale: float, is_wary: bool) -> Evidence:
    """The evidence of a bounded number of groups, from standardised rewards."""
    results, locate, jumps = sample
    drift = None
    if model.drift:
        groups = pool_by_age(results, MAX_DRIFT_GROUPS, eras=np.searchsorted(jumps, results.times, "right"))
        X = encoding(locate(groups.point_ids))
        eras = np.searchsorted(jumps, groups.time, "right")
        rate = None if model.drift == "auto" else rate_of(model.drift)
        span = float(np.ptp(results.times)) if len(results.times) else 0.0
        drift = Drift(rate, span or ENDLESS, groups.lags(), related=eras[:, None] == eras)
    else:
        groups = pool(results)
        if len(groups.mean) > MAX_GROUPS:
            groups = groups.take(np.linspace(0, len(groups.mean) - 1, MAX_GROUPS).astype(np.int64))
        X = encoding(locate(groups.point_ids))
    family: Family = StatedFamily(model.kernel, encoding, scale) if model.kernel else DefaultFamily(encoding)
    noise = NOISE if model.noise is None else (model.noise / scale) ** 2
    warps = _may_warp(model, encoding) and len(np.unique(groups.mean)) > 2
    free_mean = "mean" in model.learned
    return Evidence(family, groups, X, noise=noise, free_mean=free_mean, drift=drift, warps=warps, is_wary=is_wary)


def _may_warp(model: Model, encoding: Encoding) -> bool:
    """A warp needs all units left to the fit, and points whose means come to be known."""
    if encoding.has_arms and len(encoding.arms) <= FEW_ARMS:
        return False
    learns_all = {"kernel", "noise", "mean"} <= set(model.learned) and model.regularizer is None
    return learns_all and not model.drift and not encoding.has_continuous_context
