"""The features that the kernel for contexts sees, for one side of a point: its parameters, or its context.

A side's features are *numbers*, and then *ids*. The numeric inputs give numbers, as `spaces/scaling.py` describes.
Each common category gives a centred indicator, which is a number too, and so does a value's being missing. An input
with many categories also gives an id, which is the code of any of its categories that has no indicator.
"""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels.contextual import NO_ID
from kernelbandits.gp.posterior.scaling import scaling_for
from kernelbandits.spaces.columns import MISSING, Column
from kernelbandits.spaces.parameters import Integer, Real, takes_others
from kernelbandits.spaces.space import Space

FEW_CATEGORIES = 32  # each has an indicator; among more, only those that make up this share of the values seen or more
SHORT_VECTOR = 64  # numbers, which may differ in relevance; those of a longer vector share one


class _NoInputs(Space):
    def __init__(self) -> None:
        self.columns, self.vectors = {}, {}


NO_CONTEXT = _NoInputs()


class Standardiser:
    """For a space and some rows of codes that are typical of it. Parameters are first put on their `unit` scale.

    Attributes:
        dimensions: The count of the space's columns.
        numbers: The count of those features.
        inputs: The names of the inputs that each have a relevance of their own.
        input_of: For each feature, the position of its input among those.
        shares: For each feature, a factor on its square. Over the rows seen, those products add up to about 1.
        numeric: The positions of the columns that the `scaling` is for.
        indicated: The column of each indicator. `codes` has the code that it stands for, and `frequencies` its mean.
        ids: For each column that gives an id, the codes that have an indicator in its place.
    """

    def __init__(self, space: Space, seen: Floats, is_context: bool) -> None:
        columns = list(space.columns.values())
        self.dimensions = len(columns)
        self.inputs, input_of, shares = _inputs_of(space)
        self.numeric = np.flatnonzero([not column.categories for column in columns])
        self._is_numeric = len(self.numeric) == len(columns)
        self._transforms = _transforms(space, is_context)
        self.scaling = scaling_for(self._transformed(seen), [columns[i] for i in self.numeric], is_context)
        scaled = self.numeric[self.scaling.sources]

        indicators = [(i, code) for i, column in enumerate(columns) for code in _common_codes(column, seen[:, i])]
        if is_context:
            indicators += [(i, MISSING) for i in np.unique(input_of, return_index=True)[1].tolist()]
        self.indicated = np.array([i for i, _ in indicators], dtype=np.intp)
        self.codes = np.array([code for _, code in indicators])
        self.frequencies = (seen[:, self.indicated] == self.codes).sum(axis=0) / max(len(seen), 1)
        self.ids = {i: self.codes[self.indicated == i] for i, column in enumerate(columns) if has_id(column)}

        self.numbers = len(scaled) + len(indicators)
        sources = np.r_[scaled, self.indicated, list(self.ids)].astype(np.intp)
        self.input_of = input_of[sources]
        variances = np.r_[np.ones(len(scaled)), self.frequencies * (1 - self.frequencies)]
        total = shares[sources[: self.numbers]] @ variances + len(self.ids)
        self.shares = shares[sources] / (max(total, shares.sum() / 2) or 1.0)

    def __call__(self, codes: Floats) -> Floats:
        """A row of features for each row of codes."""
        features = np.empty((len(codes), len(self.shares)))
        count = len(self.scaling.sources)
        none_missing = self.scaling.write(self._transformed(codes), features[:, :count])
        is_indicated = False if none_missing and self._is_numeric else codes[:, self.indicated] == self.codes
        features[:, count : self.numbers] = is_indicated - self.frequencies
        for place, (i, indicated) in enumerate(self.ids.items(), self.numbers):
            features[:, place] = np.where((codes[:, i, None] == indicated).any(axis=1), NO_ID, codes[:, i])
        return features

    def _transformed(self, codes: Floats) -> Floats:
        numbers = codes if self._is_numeric and not self._transforms else codes.take(self.numeric, axis=1)
        for place, transform in self._transforms:
            is_there = numbers[:, place] != MISSING
            numbers[is_there, place] = transform(numbers[is_there, place])
        return numbers


def _inputs_of(space: Space) -> tuple[list[str], Ints, Floats]:
    """Their names; and for each column, its input and its share. A vector of n numbers weighs as much as √n inputs."""
    names: list[str] = []
    columns = list(space.columns)
    input_of, shares = np.empty(len(columns), dtype=np.intp), np.empty(len(columns))
    for name, part in space.inputs.items():
        size = part.stop - part.start
        own = columns[part] if size <= SHORT_VECTOR else [name]
        input_of[part] = len(names) + np.arange(len(own))
        shares[part] = size**-0.5
        names += own
    return names, input_of, shares


def _transforms(space: Space, is_context: bool) -> list[tuple[int, Callable[[Floats], Floats]]]:
    """By the place among the numeric columns. A vector's numbers are not put on the scale of ranks."""
    numeric = [(name, column) for name, column in space.columns.items() if not column.categories]
    if is_context:
        return [
            (i, each.features) for i, (_, each) in enumerate(numeric) if isinstance(each, Real | Integer) and each.log
        ]
    return [(i, each.unit) for i, (name, each) in enumerate(numeric) if name in space.inputs]


def has_id(column: Column) -> bool:
    return takes_others(column) or column.categories > FEW_CATEGORIES


def _common_codes(column: Column, seen: Floats) -> list[float]:
    """Those of a column's categories that get an indicator."""
    if not has_id(column):
        return list(range(column.categories))
    codes, counts = np.unique(seen[seen != MISSING], return_counts=True)
    return codes[(counts > 1) & (FEW_CATEGORIES * counts >= len(seen))].tolist()  # type: ignore[no-any-return]
