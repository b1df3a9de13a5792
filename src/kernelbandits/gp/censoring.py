"""A fitted model's pseudo-observations, where some results are censored. `likelihoods/censored.py` has the method."""

from typing import Any

import numpy as np

from kernelbandits._numeric import row_keys
from kernelbandits.gp.dense import dense_prior, neighbours
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.fitting.pieces import MAX_WHOLE
from kernelbandits.gp.likelihoods.censored import propagate, sites_for
from kernelbandits.gp.posterior.pooling import Series, pool, split_by_block

_REQUIRED = [name for name in Series._fields if name not in Series._field_defaults]


def observations(fitted: FittedModel, sample: Sample) -> Series:
    """What a posterior is built from. See `Likelihood.observations`."""
    results = sample.results
    if results.sides is None or not results.sides.any():
        return fitted.likelihood.observations(results)
    is_exact = results.sides == 0
    each, exact = separate_observations(fitted, sample), fitted.likelihood.observations(results.take(is_exact))
    if len(exact.values) < is_exact.sum():  # they were pooled, so their order does not matter
        sites = each.take(~is_exact)
        columns: list[Any] = [np.concatenate([getattr(exact, name), getattr(sites, name)]) for name in _REQUIRED]
        return Series(*columns)
    each.values[is_exact], each.weights[is_exact] = exact.values, exact.weights
    return each


def separate_observations(fitted: FittedModel, sample: Sample) -> Series:
    """One for each result, which for a censored one is its site. Many results are solved in pieces of neighbours."""
    each = fitted.likelihood.separate_observations(sample.results)
    sides = sample.results.sides
    if sides is None:
        return each
    places = np.arange(len(sides)) if fitted.model.drift else split_by_block(each, each.point_ids)
    keys = np.column_stack([places, sides, sides * each.values + 0.0, sides * each.weights + 0.0])
    _, firsts, group_of = np.unique(row_keys(keys), return_index=True, return_inverse=True)
    groups = pool(each._replace(blocks=None), group_of)._replace(sides=sides[firsts])
    targets, precisions = np.zeros((2, len(firsts)))
    for piece in neighbours(fitted, sample, firsts, MAX_WHOLE):
        if len(own := piece[np.flatnonzero(sides[firsts[piece]])]):
            part = groups.take(piece)
            sites = propagate(part, *dense_prior(fitted, sample._replace(results=each), firsts[piece]), 1 / part.weight)
            targets[own], precisions[own] = sites.targets, sites.precisions
    return each._replace(
        values=np.where(sides, targets[group_of], each.values),
        weights=np.where(sides, precisions[group_of], each.weights),
        sides=None,
    )


def site_of_one(fitted: FittedModel, result: Series, mean: float, variance: float) -> tuple[float, float]:
    """The target and the precision of one more censored result, given the posterior so far at its point."""
    limit = fitted.likelihood.separate_observations(result)
    site = sites_for(limit.values, result.sides, 1 / limit.weights, mean, variance)
    return site.targets.item(), site.precisions.item()
