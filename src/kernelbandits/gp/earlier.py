"""An earlier study as a term of the prior mean: f = a + ρ·φ + g, where φ is the earlier study's posterior mean.

φ is fitted to the earlier results alone, on the inputs that the two studies share, and is on that fit's standardised
scale. So the units of the earlier rewards do not matter. The weight ρ is a hyperparameter of the present fit.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from kernelbandits._censored import Reading, limit_of, side_of
from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp import censoring
from kernelbandits.gp.dense import dense_prior
from kernelbandits.gp.fitting.fit import Fitting, Refit
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.spaces import Box, Choice, Real
from kernelbandits.spaces.columns import MISSING, Categories, Column, Value, identity
from kernelbandits.spaces.points import Points

ROWS_AT_ONCE = 4096  # bounds the memory of the kernel's matrix
PROBES = 512  # places in this study's space, at which φ is compared
LEAST_CONTRAST = 0.02  # the range of φ, on its standardised scale, below which it tells no choices apart


class EarlierResults(NamedTuple):
    """Pooled results of another study: their `inputs` by name, with None for no value, and their means as told."""

    name: str
    inputs: Mapping[str, Sequence[Value]]
    rewards: Sequence[Reading]
    weights: Sequence[float]


class Shared:
    """Puts one input of both studies on one scale: a number from 0 to 1 as in this study, and a category by a code.

    Attributes:
        places: Those of the earlier `values`; NaN for a number that has no place on this study's scale.
        categories: The count of the codes; 0 for a number.
    """

    def __init__(self, column: Column, values: Sequence[Value]) -> None:
        self._column = column
        self.categories = 0
        if isinstance(column, Categories):
            codes: dict[Any, int] = {}
            self.places = np.array([codes.setdefault(identity(value), len(codes)) for value in values], dtype=float)
            self._codes = np.array([codes.get(identity(value), len(codes)) for value in (*column.values, None)])
            self.categories = len(codes) + 1  # the last is for all that the earlier study lacks
        else:
            with np.errstate(all="ignore"):
                self.places = self(np.array([MISSING if value is None else value for value in values], dtype=float))

    def __call__(self, codes: Floats) -> Floats:
        """The places of this study's codes."""
        is_missing = codes == MISSING
        if isinstance(self._column, Categories):
            return self._codes[np.where(is_missing, -1, codes).astype(np.intp)].astype(float)
        return np.where(is_missing, 0.5, self._column.unit(np.where(is_missing, 1.0, codes)))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Places that this study may try."""
        return rng.choice(self._codes[:-1], count).astype(float) if self.categories else rng.random(count)


class EarlierMean:
    """φ, as a function of rows of codes for the `columns`. The rewards times `sign` are such that more is better.

    Attributes:
        is_flat: Whether φ is about the same all over this study's space, as with one result or no category in common.
            It is then 0.
    """

    def __init__(self, results: EarlierResults, columns: Mapping[str, Column], sign: float) -> None:
        self.name = results.name
        self._shared = {
            position: Shared(column, results.inputs[name])
            for position, (name, column) in enumerate(columns.items())
            if name in results.inputs
        }
        space = Box(
            {
                str(i): Choice(range(each.categories)) if each.categories else Real(0, 1)
                for i, each in self._shared.items()
            }
        )
        places = np.column_stack([each.places for each in self._shared.values()])
        rows = np.flatnonzero(np.isfinite(places).all(axis=1))
        points, point_ids = np.unique(places[rows], axis=0, return_inverse=True)
        arms = np.array(list(map(space.find, points)), dtype=np.int64)
        sides = int(sign) * np.array(list(map(side_of, results.rewards)))[rows]
        rewards, weights = sign * np.array(list(map(limit_of, results.rewards)))[rows], np.array(results.weights)[rows]
        series = Series(point_ids, rewards, weights, 0 * weights, sides=sides if sides.any() else None)

        def locate(ids: Ints) -> Points:
            return Points(points[ids], arms[ids])

        sample = Sample(series, locate, [])
        self._fitted, _ = Fitting(Model(), Encoding(Model(), space, None), 1.0, sample, Refit.SEARCH, None).result()
        targets = censoring.observations(self._fitted, sample)
        self._duals = np.empty(0)
        if len(rows):
            level, covariance = dense_prior(
                self._fitted, sample._replace(results=targets), np.arange(len(targets.values))
            )
            self._duals = linalg.solve(
                covariance + np.diag(1 / targets.weights), targets.values - level, assume_a="pos"
            )
        self._cross = self._fitted.prior.kernel._against(self._fitted.encoding(locate(targets.point_ids)))
        rng = np.random.default_rng(0)
        probes = np.column_stack([each.sample(PROBES, rng) for each in self._shared.values()])
        self.is_flat = bool(np.ptp(self._duals @ self._cross(probes)) < LEAST_CONTRAST)
        self._duals *= not self.is_flat

    def __call__(self, codes: Floats) -> Floats:
        places = np.column_stack([each(codes[:, position]) for position, each in self._shared.items()])
        parts = np.array_split(places, len(places) // ROWS_AT_ONCE + 1)
        return np.concatenate([self._duals @ self._cross(part) for part in parts])
