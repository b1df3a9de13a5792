"""A fitted prior as a dense matrix, on pieces of the results that are small enough to be solved exactly."""

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.fitting.pieces import halved
from kernelbandits.gp.posterior.pooling import NO_BLOCK

JITTER = 1e-10  # of the prior's variance, so that a smooth kernel without noise can be factorised


def neighbours(fitted: FittedModel, sample: Sample, rows: Ints, most: int) -> list[Ints]:
    """Sets of at `most` so many places among some rows: of neighbours in time if that matters, or else in space."""
    results = sample.results
    places: Floats
    if fitted.model.drift or results.blocks is not None:
        places = rows[:, None].astype(float)
    else:
        places = fitted.encoding(sample.locate(results.point_ids[rows]))
    return [np.sort(piece) for piece in halved(places, np.arange(len(rows)), most)]


def dense_prior(fitted: FittedModel, sample: Sample, rows: Ints) -> tuple[Floats, Floats]:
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
    return fitted.prior.mean(X), plus_diagonal(covariance, JITTER * covariance.diagonal().max())


def plus_diagonal(matrix: Floats, diagonal: Floats | float) -> Floats:
    total = matrix.copy()
    total.flat[:: len(total) + 1] += diagonal
    return total
