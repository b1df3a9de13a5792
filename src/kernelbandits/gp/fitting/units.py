"""Brings results to unit size for a fit: their rewards, and their weights, of which a usual one becomes 1."""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.likelihoods.gaussian import MAX_STANDARDISED
from kernelbandits.gp.likelihoods.tail import NO_TAIL, Tail, compressed_for_fit, find_tail
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.pooling import Series, pool

LEAST_REACH = 1e-307  # rewards that differ by less cannot be divided by their difference
NOISES_IN_A_SCALE = 10  # the guess at the size of f while the rewards show none
SCALE_LIMIT = 1e140  # under a given kernel, the square of the scale and of its inverse must be finite
USUAL = 0.75  # the quantile of the precisions that is called usual; a few thin results must not set the scale
LEAST_WITHIN = 1e-3  # of the rewards' whole spread, for their spread within blocks


class Units(NamedTuple):
    """A reward, once compressed by the `tail`, is `shift` plus `scale` times a standardised one.

    Attributes:
        weight: That of a usual result.
        between: The variance that the standardised rewards have between blocks.
    """

    shift: float
    scale: float
    tail: Tail
    weight: float
    between: float


def standardised(model: Model, results: Series, levels: float | Floats) -> tuple[Series, Units]:
    """The results with their rewards compressed, less the given `levels` of their means, and brought to unit size."""
    free_mean = "mean" in model.learned
    tail = tail_of(model, results)
    weight = usual_weight(results)
    results = compressed_for_fit(results, tail)
    rewards = results.values if free_mean else results.values - levels
    results = results._replace(values=rewards, weights=results.weights / weight)
    shift, scale, between = _centre_and_size(model, results, weight, centred=free_mean)
    values = np.clip((rewards - shift) / scale, -MAX_STANDARDISED, MAX_STANDARDISED)
    with np.errstate(over="ignore"):
        errors = None if results.errors is None else np.minimum(results.errors / scale, MAX_STANDARDISED)
    return results._replace(values=values, errors=errors), Units(shift, scale, tail, weight, between)


def tail_of(model: Model, results: Series) -> Tail:
    """A given kernel is for the rewards as they are, and a link has a scale of its own."""
    may_compress = model.kernel is None and model.likelihood == "gaussian"
    return find_tail(results) if may_compress else NO_TAIL


def usual_weight(results: Series) -> float:
    return float(np.quantile(results.weights, USUAL, method="higher")) if len(results.weights) else 1.0


def usual_error(results: Series) -> float:
    """Among the standard errors above 0; 0 if there are none."""
    errors = np.empty(0) if results.errors is None else results.errors[results.errors > 0]
    return float(np.quantile(errors, 1 - USUAL, method="lower")) if len(errors) else 0.0


def _centre_and_size(model: Model, results: Series, weight: float, centred: bool) -> tuple[float, float, float]:
    """Of the rewards, weighing points alike however often they were pulled, unless they are less sure than is usual.

    The size is that within blocks, and the last is the variance between them.
    """
    rewards = results.values
    error = usual_error(results)
    known_noise = max((model.noise or 0.0) / math.sqrt(weight), error)
    origin = float(rewards[0]) if centred and len(rewards) else 0.0
    reach = float(np.abs(rewards - origin).max(initial=0.0))
    within = 1.0
    if reach < LEAST_REACH:
        shift = origin
        scale = max(abs(origin), NOISES_IN_A_SCALE * known_noise) or 1.0
    else:
        weights = results.weights
        if error and results.errors is not None:
            by_errors = (error / np.clip(results.errors, error, MAX_STANDARDISED * error)) ** 2
            weights = np.where(np.isnan(by_errors), weights, by_errors)
        scaled = Series(results.point_ids, (rewards - origin) / reach, weights, results.times)  # no square overflows
        groups = pool(scaled)
        trust = np.minimum(groups.weight, 1.0)
        centre = np.average(groups.mean, weights=trust) if centred else 0.0
        size = math.sqrt(np.average((groups.mean - centre) ** 2 + groups.scatter / groups.weight, weights=trust))
        if results.blocks is not None and centred:
            within = _share_within(scaled._replace(point_ids=results.blocks), size)
        shift = origin + reach * float(centre)
        scale = max(reach * size * within, known_noise)
    scale = scale if model.kernel is None else min(max(scale, 1 / SCALE_LIMIT), SCALE_LIMIT)
    return shift, scale, within**-2 - 1


def _share_within(by_block: Series, size: float) -> float:
    """Of the rewards' `size`, the share that is seen within blocks. With little to compare there, it is nearer 1."""
    blocks = pool(by_block)
    freedom = float((blocks.size - 1).sum())
    if not freedom or not size:
        return 1.0
    within = math.sqrt(blocks.scatter.sum() / (blocks.weight * (1 - 1 / blocks.size)).sum())
    return float(np.clip(within / size, LEAST_WITHIN, 1.0) ** (freedom / (freedom + 1)))
