"""Each result as the model would have predicted it from the others, with the fitted parameters held fixed.

Results that share their f and their block are pooled. If A is the covariance of the pools' targets t, and m their
prior mean, then without its own pool a target has the mean t − [A⁻¹(t − m)]ᵢ/[A⁻¹]ᵢᵢ and the variance 1/[A⁻¹]ᵢᵢ
(Rasmussen and Williams 2006, section 5.4.2). The pool's other results are then taken in again.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats, Ints, column_norms
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import MAX_GROUPS, Sample
from kernelbandits.gp.fitting.pieces import halved
from kernelbandits.gp.likelihoods.base import LeaveOneOut
from kernelbandits.gp.posterior.laplace import linearised
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups, pool, split_by_block

MAX_PIECE = 1024  # pools that are solved together, in about a twentieth of a second; more are split into pieces
JITTER = 1e-10  # of the prior's variance, so that a smooth kernel without noise can be factorised


def leave_one_out(fitted: FittedModel, sample: Sample) -> tuple[Ints, LeaveOneOut]:
    """For some rows of a sample that is not empty: all of them, unless they make more pools than a fit takes."""
    results = fitted.likelihood.separate_observations(sample.results)
    sample = sample._replace(results=results)
    each = pool(results._replace(blocks=None), np.arange(len(results.values)))
    keys = np.arange(len(results.values)) if fitted.model.drift else split_by_block(results, results.point_ids)
    _, firsts, pools = np.unique(keys, return_index=True, return_inverse=True)
    parts = []
    for chosen in _pieces(fitted, sample, firsts):
        rows = np.flatnonzero(np.isin(pools, chosen))
        piece = _Piece(*_prior(fitted, sample, firsts[chosen]), np.searchsorted(chosen, pools[rows]))
        targets = linearised(each.take(rows), fitted.likelihood.laplace, piece.solve)
        parts.append((rows, targets.mean, targets.weight, *piece.without_each(targets)))
    rows, *fields = (np.concatenate(field) for field in zip(*parts, strict=True))
    in_order = np.argsort(rows)
    return rows[in_order], LeaveOneOut._make(field[in_order] for field in fields)


def _pieces(fitted: FittedModel, sample: Sample, firsts: Ints) -> Iterator[Ints]:
    """Sets of pools, each in ascending order: of neighbours in time if that matters, and otherwise in space."""
    results = sample.results
    kept = np.linspace(0, len(firsts) - 1, min(len(firsts), MAX_GROUPS)).astype(np.int64)
    if fitted.model.drift or results.blocks is not None:
        places = firsts[kept, None].astype(float)
    else:
        places = fitted.encoding(sample.locate(results.point_ids[firsts[kept]]))
    return (np.sort(kept[rows]) for rows in halved(places, np.arange(len(kept)), MAX_PIECE))


def _prior(fitted: FittedModel, sample: Sample, rows: Ints) -> tuple[Floats, Floats]:
    """The mean and the covariance of what some results measure."""
    results = sample.results
    X = fitted.encoding(sample.locate(results.point_ids[rows]))
    covariance = fitted.prior.kernel.matrix(X, X)
    if fitted.model.drift:
        times = results.times[rows]
        eras = np.searchsorted(sample.jumps, times, "right")
        covariance = covariance * np.exp(-fitted.rate * np.abs(times[:, None] - times)) * (eras[:, None] == eras)
    if results.blocks is not None:
        blocks = results.blocks[rows]
        covariance = covariance + fitted.prior.block_variance * ((blocks[:, None] == blocks) & (blocks != NO_BLOCK))
    return fitted.prior.mean(X), covariance + JITTER * covariance.diagonal().max() * np.eye(len(X))


class _Piece:
    """Pools with this prior. `pools` holds each result's place among them."""

    def __init__(self, level: Floats, covariance: Floats, pools: Ints) -> None:
        self._level = level
        self._covariance = covariance
        self._pools = pools

    def solve(self, results: Groups) -> tuple[Floats, float]:
        """The posterior's mean at each result, as a `Solve` for Laplace's approximation."""
        self._precision = np.bincount(self._pools, results.weight)
        self._target = np.bincount(self._pools, results.weight * results.mean) / self._precision
        self._lower = linalg.cholesky(self._covariance + np.diag(1 / self._precision), lower=True)
        self._duals = linalg.cho_solve((self._lower, True), self._target - self._level)
        return (self._target - self._duals / self._precision)[self._pools], 0.0

    def without_each(self, results: Groups) -> tuple[Floats, Floats]:
        """The mean and the variance at each of the results last solved for, if it is left out."""
        pools = self._pools
        diagonal = column_norms(linalg.lapack.dtrtri(self._lower, lower=True)[0])  # of A⁻¹
        mean = (self._target - self._duals / diagonal)[pools]
        variance = np.maximum(1 / diagonal - 1 / self._precision, 0.0)[pools]
        others_precision = self._precision[pools] - results.weight
        others_excess = self._precision[pools] * (self._target[pools] - mean) - results.weight * (results.mean - mean)
        variance = variance / (1 + variance * others_precision)
        return mean + np.where(others_precision > 0, variance * others_excess, 0.0), variance
