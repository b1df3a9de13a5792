"""Each result as the model would have predicted it from the others, with the fitted parameters held fixed.

Results that share their f and their block are pooled. If A is the covariance of the pools' targets t, and m their
prior mean, then without its own pool a target has the mean t − [A⁻¹(t − m)]ᵢ/[A⁻¹]ᵢᵢ and the variance 1/[A⁻¹]ᵢᵢ
(Rasmussen and Williams 2006, section 5.4.2). The pool's other results are then taken in again.
"""

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats, Ints, column_norms
from kernelbandits.gp.censoring import separate_observations
from kernelbandits.gp.dense import dense_prior, neighbours, plus_diagonal
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import MAX_GROUPS, Sample
from kernelbandits.gp.likelihoods.base import LeaveOneOut
from kernelbandits.gp.posterior.laplace import linearised
from kernelbandits.gp.posterior.pooling import Groups, pool, split_by_block

MAX_PIECE = 1024  # pools that are solved together, in about a twentieth of a second; more are split into pieces


def leave_one_out(fitted: FittedModel, sample: Sample) -> tuple[Ints, LeaveOneOut]:
    """For the rows of a sample that are not censored; for some of those, if they make more pools than a fit takes."""
    sides, results = sample.results.sides, separate_observations(fitted, sample)
    sample = sample._replace(results=results)
    each = pool(results._replace(blocks=None), np.arange(len(results.values)))
    keys = np.arange(len(results.values)) if fitted.model.drift else split_by_block(results, results.point_ids)
    _, firsts, pools = np.unique(keys, return_index=True, return_inverse=True)
    parts = []
    kept = np.linspace(0, len(firsts) - 1, min(len(firsts), MAX_GROUPS)).astype(np.int64)
    for chosen in map(kept.take, neighbours(fitted, sample, firsts[kept], MAX_PIECE)):
        rows = np.flatnonzero(np.isin(pools, chosen))
        piece = _Piece(*dense_prior(fitted, sample, firsts[chosen]), np.searchsorted(chosen, pools[rows]))
        targets = linearised(each.take(rows), fitted.likelihood.laplace, piece.solve)
        parts.append((rows, targets.mean, targets.weight, *piece.without_each(targets)))
    rows, *fields = (np.concatenate(field) for field in zip(*parts, strict=True))
    in_order = np.argsort(rows)
    if sides is not None:
        in_order = in_order[sides[rows[in_order]] == 0]
    return rows[in_order], LeaveOneOut._make(field[in_order] for field in fields)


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
        self._upper = linalg.cholesky(plus_diagonal(self._covariance, 1 / self._precision).T, overwrite_a=True)
        self._duals = linalg.cho_solve((self._upper, False), self._target - self._level)
        return (self._target - self._duals / self._precision)[self._pools], 0.0

    def without_each(self, results: Groups) -> tuple[Floats, Floats]:
        """The mean and the variance at each of the results last solved for, if it is left out."""
        pools = self._pools
        diagonal = column_norms(linalg.lapack.dtrtri(self._upper)[0].T)  # of A⁻¹
        mean = (self._target - self._duals / diagonal)[pools]
        variance = np.maximum(1 / diagonal - 1 / self._precision, 0.0)[pools]
        others_precision = self._precision[pools] - results.weight
        others_excess = self._precision[pools] * (self._target[pools] - mean) - results.weight * (results.mean - mean)
        variance = variance / (1 + variance * others_precision)
        return mean + np.where(others_precision > 0, variance * others_excess, 0.0), variance
