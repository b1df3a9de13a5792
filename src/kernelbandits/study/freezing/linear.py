"""One metric's posterior as a linear model for each arm, on features of the context. It is in the units of f."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints, spaced, unique_ids
from kernelbandits.frozen.draws import Ids, Linear
from kernelbandits.frozen.features import Features
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.posterior.by_arm import ArmWeights
from kernelbandits.gp.posterior.independent import ByArm
from kernelbandits.gp.posterior.standardising import Standardiser
from kernelbandits.spaces import Context, Integer, Real

MAX_ID_CELLS = 2**19  # values of one id times arms; the values that are known best are kept


class IdEffects(NamedTuple):
    """As `Ids`, with variances."""

    column: int
    codes: Ints
    means: Floats
    variances: Floats
    normals: Floats


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The weights' `mean` has shape (arms, features), and their joint draws less that (arms, draws, features).

    `covariance` gives that of one arm's weights.
    """

    features: Features
    mean: Floats
    errors: Floats
    covariance: Callable[[int], Floats]
    ids: tuple[IdEffects, ...] = ()

    def draws(self, factor: float, width: float) -> Linear:
        """Of f times a `factor`, with the errors times `width`."""
        weights = factor * (self.mean[:, None] + width * self.errors)
        ids = (
            Ids(column, codes, _single(factor * means), _single(factor * width * np.sqrt(variances)), _single(normals))
            for column, codes, means, variances, normals in self.ids
        )
        return Linear(self.features, _single(weights.T), tuple(ids))

    def first(self, count: int) -> "LinearModel":
        """With only so many of its draws."""
        ids = tuple(each._replace(normals=each.normals[:count]) for each in self.ids)
        return replace(self, errors=self.errors[:, :count], ids=ids)

    def only_mean(self) -> "LinearModel":
        """With one draw, which is the mean."""
        ids = tuple(each._replace(normals=0 * each.normals[:1]) for each in self.ids)
        return LinearModel(self.features, self.mean, 0 * self.errors[:, :1], self.covariance, ids)


def from_basis(
    weights: ArmWeights, standardiser: Standardiser, context: Context, count: int, rng: np.random.Generator
) -> LinearModel:
    """With `count` draws."""
    basis = weights.basis
    features = Features(
        numeric=standardiser.numeric,
        logged=logged_among(context, standardiser.numeric),
        scaling=standardiser.scaling,
        indicated=standardiser.indicated,
        codes=stored_codes(standardiser.codes),
        frequencies=standardiser.frequencies,
        scales=basis.kernel.context.scales,
        landmarks=_single(basis.landmarks.numbers),
        length=basis.kernel.context.length,
        to_smooth=_single(basis.to_smooth),
    )
    ids = (
        _id_effects(column, indicated, *learned, count, rng)
        for (column, indicated), learned in zip(standardiser.ids.items(), weights.of_ids(), strict=True)
    )
    return LinearModel(features, weights.mean(), weights.errors(count, rng), weights.covariance, tuple(ids))


def contexts_seen(estimate: Estimate, most: int) -> Floats:
    """The codes of some that have results, spread over the study."""
    ids = unique_ids(np.asarray(estimate.data.point_ids[: estimate.done]))
    return estimate.data.points.locate(ids[spaced(len(ids), most)]).codes[:, len(estimate.space.columns) :]


def logged_among(context: Context, numeric: Ints) -> Ints:
    columns = list(context.columns.values())
    return np.flatnonzero([isinstance(each := columns[i], Real | Integer) and each.log for i in numeric.tolist()])


def stored_codes(codes: Floats) -> Ints:
    return np.maximum(codes, -1).astype(np.int64)


def _id_effects(
    column: int, indicated: Floats, known: list[float], weights: ByArm, count: int, rng: np.random.Generator
) -> IdEffects:
    """A value that has an indicator has no effect here. The arms' draws are correlated as those of a new value are."""
    means, variances = weights.mean.T, weights.variance().T
    prior = weights._replace(shared=weights.shared[..., -1:], own=weights.own[..., -1:])
    normals = prior.errors(count, rng)[..., 0].T / np.sqrt(variances[-1])
    kept = np.argsort(variances[:-1].sum(axis=1), kind="stable")[: math.ceil(MAX_ID_CELLS / means.shape[1])]
    codes = stored_codes(np.r_[np.array(known)[kept], indicated])
    order, nothing = np.argsort(codes), np.zeros((len(indicated), means.shape[1]))
    means, variances = (np.vstack([np.vstack([each[kept], nothing])[order], each[-1]]) for each in (means, variances))
    return IdEffects(column, codes[order], means, variances, normals)


def _single(array: Floats) -> np.typing.NDArray[np.float32]:
    return np.ascontiguousarray(array, np.float32)
