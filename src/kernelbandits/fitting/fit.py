"""From a model and some results to a regime."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.fitting.families import DefaultFamily, Family
from kernelbandits.fitting.grouping import by_site_and_age, representatives
from kernelbandits.fitting.likelihood import Likelihood
from kernelbandits.fitting.regime import Encoding, Regime, regularizer_for, stated_level
from kernelbandits.fitting.taming import find_floor, tame
from kernelbandits.kernels.base import Scaled
from kernelbandits.kernels.binding import bind
from kernelbandits.model import Model
from kernelbandits.posterior.drifting import lags, rate_of
from kernelbandits.posterior.prior import Prior, pool

MAX_GROUPS = 256
MAX_DRIFT_GROUPS = 176  # fewer, as a drifting model is refitted more often
LEAST_DRIFT = 0.7  # added to a learned rate, per span of the results


class Sample(NamedTuple):
    """Results, signed so that more is better. `features` gives the rows of some sites; `jumps` are times."""

    sites: Ints
    rewards: Floats
    times: Floats
    features: Callable[[Ints], Floats]
    jumps: Sequence[float]


def stated_regime(model: Model, encoding: Encoding, sign: float) -> Regime:
    assert model.kernel is not None and model.noise is not None and model.drift != "auto"
    kernel = bind(model.kernel, encoding.sizes, None, encoding.arm_column)
    prior = Prior(kernel, stated_level(model, sign), regularizer_for(model, model.noise, kernel, encoding))
    return Regime(encoding, prior, model.noise, rate_of(model.drift or 0.0))


def fitted_regime(
    model: Model, encoding: Encoding, sign: float, sample: Sample, theta: Sequence[float] | None, search: int
) -> tuple[Regime, list[float]]:
    """The regime and its θ. `search` is 0 to take `theta` as it is, 1 to start from it, 2 to start afresh as well."""
    sites, rewards = sample.sites, sample.rewards
    free_mean, level = "mean" in model.learned, stated_level(model, sign)
    floor = None
    if model.kernel is None:
        floor = find_floor(sites, rewards) if len(sites) else -math.inf
        rewards = tame(sites, rewards, floor)
    if not free_mean:
        rewards = rewards - (level if isinstance(level, float) else level[sample.features(sites)[:, -1].astype(int)])
    shift, scale = _units(model, sites, rewards, free_mean)

    standardised = np.clip((rewards - shift) / scale, -1e6, 1e6)
    likelihood = _likelihood(model, encoding, sample._replace(rewards=standardised), scale, free_mean)
    start = np.array(theta) if theta is not None and len(theta) == len(likelihood.centre) else None
    if not len(sites):
        found = likelihood.centre
    else:
        found = start if start is not None and not search else likelihood.maximise(start, search == 2)
    own, variance, rate = likelihood.split(found)
    kernel, noise = likelihood.family.kernel(own), math.sqrt(variance)
    if model.drift == "auto":  # at its peak, where a bandit plays, a moving function changes least
        rate += LEAST_DRIFT / likelihood.span * min(len(sites) / 200, 1.0)
    mean = likelihood.evaluate(found)[2] if free_mean and len(sites) else 0.0
    if model.kernel is None:
        prior = Prior(kernel, mean + level / scale, regularizer_for(model, noise, kernel, encoding, scale))
        return Regime(encoding, prior, noise, rate, shift, scale, floor), found.tolist()
    assert isinstance(kernel, Scaled)  # with a stated kernel, the posterior stays in the user's units
    kernel, noise = Scaled(kernel.factor * scale**2, kernel.kernel) if len(own) else kernel.kernel, noise * scale
    prior = Prior(kernel, level + shift + mean * scale, regularizer_for(model, noise, kernel, encoding))
    return Regime(encoding, prior, noise, rate), found.tolist()


def _units(model: Model, sites: Ints, rewards: Floats, centred: bool) -> tuple[float, float]:
    """A centre and a size for the rewards, weighing points alike however often they were pulled."""
    origin = float(rewards[0]) if centred and len(sites) else 0.0
    reach = float(np.abs(rewards - origin).max(initial=0.0))
    if reach < 1e-307:
        shift, scale = origin, max(abs(origin), 10 * (model.noise or 0.0)) or 1.0
    else:
        groups = pool(sites, sites, (rewards - origin) / reach)
        centre = groups.mean.mean() if centred else 0.0
        size = math.sqrt(((groups.mean - centre) ** 2 + groups.scatter / groups.pulls).mean())
        shift, scale = origin + reach * float(centre), max(reach * size, model.noise or 0.0)
    return shift, scale if model.kernel is None else min(max(scale, 1e-140), 1e140)


def _likelihood(model: Model, encoding: Encoding, sample: Sample, scale: float, free_mean: bool) -> Likelihood:
    sites, rewards, times, features, jumps = sample
    if model.drift:
        groups = by_site_and_age(sites, rewards, times, np.searchsorted(jumps, times, "right"), MAX_DRIFT_GROUPS)
        X = features(groups.site)
    else:
        groups = pool(sites, sites, rewards)
        X = features(groups.site)
        chosen = representatives(X, groups.pulls, MAX_GROUPS)
        groups, X = groups.take(chosen), X[chosen]
    family = DefaultFamily(encoding, X) if model.kernel is None else Family(model.kernel, encoding, X, scale)
    noise = None if model.noise is None else (model.noise / scale) ** 2
    if not model.drift:
        return Likelihood(family, groups, noise, free_mean)
    eras = np.searchsorted(jumps, groups.time, "right")
    rate, span = None if model.drift == "auto" else rate_of(model.drift), float(np.ptp(times)) if len(times) else 0.0
    return Likelihood(family, groups, noise, free_mean, rate, lags(groups), 1.0 * (eras[:, None] == eras), span or 1e30)
