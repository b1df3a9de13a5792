"""Draws from one metric's posterior, as functions of the context.

Each kind takes one row of a context's codes or a matrix of rows. For each row it gives f with shape (draws, arms).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.frozen.features import Features, Singles

MAX_EXPONENT = 690.0  # its exponential is just finite


def place_in_table(codes: Floats, sizes: Ints) -> Any:
    """The number of a context of categories. Each input counts a missing value after its `sizes` − 1 listed ones."""
    if not len(sizes):
        return np.zeros(codes.shape[:-1], np.intp)
    return np.ravel_multi_index(np.where(codes < 0, sizes - 1, codes).astype(np.intp).T, sizes)


@dataclass(frozen=True, eq=False)
class Table:
    """For few contexts, or none. `draws` has shape (contexts, draws, arms); see `place_in_table` for the `sizes`."""

    sizes: Ints
    draws: Floats

    def __call__(self, codes: Floats) -> Floats:
        return self.draws[place_in_table(codes, self.sizes)]  # type: ignore[no-any-return]

    def stored(self) -> dict[str, Any]:
        return {"table": {"sizes": self.sizes, "draws": self.draws}}


class Ids(NamedTuple):
    """The effects of the values of one `column` of the context, such as a shop's id.

    Attributes:
        codes: Those of the values that are known, in ascending order.
        means: The effect on each arm, with a row for each known value and a last one for any other.
        stds: Likewise. A draw of an effect is its mean plus its standard deviation times one of the `normals`.
        normals: Of shape (draws, arms).
    """

    column: int
    codes: Ints
    means: Singles
    stds: Singles
    normals: Singles

    def rows(self, codes: Floats) -> Any:
        """Of `means` and `stds`, for one context or for many."""
        if codes.ndim == 1:
            value = int(max(codes.item(self.column), -1))
            row = int(self.codes.searchsorted(value))
            return row if row < len(self.codes) and self.codes.item(row) == value else len(self.codes)
        values = np.maximum(codes[..., self.column], -1).astype(np.int64)
        rows = self.codes.searchsorted(values)
        return np.where(self.codes.take(rows, mode="clip") == values, rows, len(self.codes))


@dataclass(frozen=True, eq=False)
class Linear:
    """For any context. `weights` has shape (features, draws, arms), and the effects of the `ids` are added."""

    features: Features
    weights: Singles
    ids: tuple[Ids, ...] = ()

    def __call__(self, codes: Floats) -> Singles:
        f: Singles = self.features(codes).dot(self._matrix).reshape(codes.shape[:-1] + self.weights.shape[1:])
        for ids in self.ids:
            rows = ids.rows(codes)
            f += ids.means[rows, None] + ids.stds[rows, None] * ids.normals
        return f

    def stored(self) -> dict[str, Any]:
        ids = [each._asdict() for each in self.ids]
        return {"linear": {"features": self.features.stored(), "weights": self.weights, "ids": ids}}

    @cached_property
    def _matrix(self) -> Singles:
        return self.weights.reshape(len(self.weights), -1)


Draws: TypeAlias = Table | Linear


class Metric(NamedTuple):
    """A metric's mean is shift + scale · link(f), which rises with f, but for its `tail` and its `bounds`.

    Attributes:
        tail: The sign, the knee, the width and the depth of a scale that was compressed, as in `likelihoods/tail.py`.
        bounds: The least and the greatest value. Either may be None.
    """

    draws: Draws
    link: str = "identity"
    shift: float = 0.0
    scale: float = 1.0
    tail: tuple[float, float, float, float] | None = None
    bounds: tuple[float | None, float | None] = (None, None)

    def __call__(self, codes: Floats) -> Floats:
        """Draws of the mean, in the user's units."""
        f = self.draws(codes).astype(float)
        if self.link != "identity":
            f = np.exp(np.minimum(f, MAX_EXPONENT))
            f = {"exp": f, "logistic": f / (1 + f)}[self.link]
        values = self.shift + self.scale * f
        if self.tail:
            sign, knee, width, deepest = self.tail
            depth = np.maximum(knee - sign * values, 0.0)
            curved = np.minimum(depth, width * deepest)
            with np.errstate(over="ignore"):
                values += sign * (depth - width * np.expm1(curved / width) - (depth - curved) * math.exp(deepest))
        return values.clip(*self.bounds) if any(end is not None for end in self.bounds) else values  # type: ignore[no-any-return]

    def stored(self) -> dict[str, Any]:
        return self._asdict() | {"draws": self.draws.stored()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Metric":
        draws: Draws
        if linear := stored["draws"].get("linear"):
            ids = tuple(Ids(**each) for each in linear["ids"])
            draws = Linear(Features.from_stored(linear["features"]), linear["weights"], ids)
        else:
            draws = Table(**stored["draws"]["table"])
        return cls(**stored)._replace(draws=draws)
