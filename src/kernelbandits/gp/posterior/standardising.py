"""The features that the kernel for contexts sees, for one side of a point: its parameters, or its context.

A side's features are *numbers*, and then *ids*. Each numeric input gives a number, standardised by the values seen.
Each common category gives a centred indicator, which is a number too, and so does a value's being missing. An input
with many categories also gives an id, which is the code of any of its categories that has no indicator.
"""

import math
from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels.contextual import NO_ID
from kernelbandits.spaces.columns import MISSING, Column
from kernelbandits.spaces.parameters import Integer, Real, takes_others
from kernelbandits.spaces.space import Space

FEW_CATEGORIES = 32  # each has an indicator; among more, only those that make up this share of the values seen or more
SHORT_VECTOR = 64  # numbers, which may differ in relevance; those of a longer vector share one
TRIMMED = 0.01  # of the values at each end, which are winsorised so that one wild value does not set the scale
LINEAR_REACH = 3.0  # standard deviations; beyond them a number grows logarithmically
MAX_DEVIATIONS = 1e100
LEAST_SPREAD = 1e-12  # of a number's size; values that differ by less are the same but for rounding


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
    """

    def __init__(self, space: Space, seen: Floats, is_context: bool) -> None:
        columns = list(space.columns.values())
        self.dimensions = len(columns)
        self.inputs, input_of, shares = _inputs_of(space)
        self._numeric = np.flatnonzero([not column.categories for column in columns])
        self._transforms = _transforms(space, is_context)
        self._centre, spread = _centre_and_spread(self._transformed(seen), [columns[i] for i in self._numeric])
        self._rate, self._reach = 1 / spread, LINEAR_REACH * spread

        indicators = [(i, code) for i, column in enumerate(columns) for code in _common_codes(column, seen[:, i])]
        if is_context:
            indicators += [(i, MISSING) for i in np.unique(input_of, return_index=True)[1].tolist()]
        self._indicated = np.array([i for i, _ in indicators], dtype=np.intp)
        self._codes = np.array([code for _, code in indicators])
        self._frequencies = (seen[:, self._indicated] == self._codes).sum(axis=0) / max(len(seen), 1)
        self._ids = {i: self._codes[self._indicated == i] for i, column in enumerate(columns) if _has_id(column)}

        self.numbers = len(self._numeric) + len(indicators)
        sources = np.r_[self._numeric, self._indicated, list(self._ids)].astype(np.intp)
        self.input_of = input_of[sources]
        variances = np.r_[np.ones(len(self._numeric)), self._frequencies * (1 - self._frequencies)]
        total = shares[sources[: self.numbers]] @ variances + len(self._ids)
        self.shares = shares[sources] / (max(total, shares.sum() / 2) or 1.0)

    def __call__(self, codes: Floats) -> Floats:
        """A row of features for each row of codes."""
        features = np.empty((len(codes), len(self.shares)))
        count = len(self._numeric)
        numbers = self._transformed(codes)
        is_usual = not np.count_nonzero(abs(numbers - self._centre) > self._reach) if count else True
        if count:
            features[:, :count] = (numbers - self._centre) * self._rate if is_usual else self._compressed(numbers)
        is_indicated = False if is_usual and count == codes.shape[1] else codes[:, self._indicated] == self._codes
        features[:, count : self.numbers] = is_indicated - self._frequencies
        for place, (i, indicated) in enumerate(self._ids.items(), self.numbers):
            features[:, place] = np.where((codes[:, i, None] == indicated).any(axis=1), NO_ID, codes[:, i])
        return features

    def _compressed(self, numbers: Floats) -> Floats:
        """Their z-scores, with 0 for what is missing, and far ones drawn in, or a long tail would rule the fit."""
        with np.errstate(over="ignore"):
            scores = np.where(numbers == MISSING, 0.0, (numbers - self._centre) * self._rate)
        sizes = np.minimum(np.abs(scores), MAX_DEVIATIONS)
        compressed: Floats = np.minimum(sizes, LINEAR_REACH) + np.log1p(np.maximum(sizes - LINEAR_REACH, 0.0))
        return np.copysign(compressed, scores)

    def _transformed(self, codes: Floats) -> Floats:
        is_whole = len(self._numeric) == codes.shape[1] and not self._transforms
        numbers = codes if is_whole else codes.take(self._numeric, axis=1)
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


def _centre_and_spread(numbers: Floats, columns: list[Column]) -> tuple[Floats, Floats]:
    """Of each column. While its values are all the same, the spread is guessed from its range or from their size."""
    is_there = numbers != MISSING
    count = np.maximum(is_there.sum(axis=0), 1)
    size = np.abs(numbers).max(axis=0, initial=0.0, where=is_there)
    size[size == 0] = 1.0
    scaled = np.where(is_there, numbers, 0.0) / size  # so that no square overflows

    def moments(values: Floats) -> tuple[Floats, Floats]:
        centre = values.sum(axis=0, where=is_there) / count
        return centre, np.sqrt(((values - centre) ** 2).sum(axis=0, where=is_there) / count)

    centre, spread = moments(scaled)
    if (trimmed := (TRIMMED * count).astype(int)).any():
        ordered = np.sort(np.where(is_there, scaled, 1.0), axis=0)  # what is missing comes last
        low, high = np.take_along_axis(ordered, np.array([trimmed, count - 1 - trimmed]), axis=0)
        inner_centre, inner_spread = moments(scaled.clip(low, high))
        is_varied = inner_spread > LEAST_SPREAD
        centre, spread = np.where(is_varied, inner_centre, centre), np.where(is_varied, inner_spread, spread)
    is_constant = spread <= LEAST_SPREAD
    spread = size * np.where(is_constant, 1.0, spread)
    for place in np.flatnonzero(is_constant).tolist():
        column = columns[place]
        if isinstance(column, Real | Integer) and not column.is_open and column.size > 1:
            spread[place] = np.ptp(column.features(column.ends())) / math.sqrt(12)
    return size * centre, np.maximum(spread, np.finfo(float).tiny)


def _has_id(column: Column) -> bool:
    return takes_others(column) or column.categories > FEW_CATEGORIES


def _common_codes(column: Column, seen: Floats) -> list[float]:
    """Those of a column's categories that get an indicator."""
    if not _has_id(column):
        return list(range(column.categories))
    codes, counts = np.unique(seen[seen != MISSING], return_counts=True)
    return codes[(counts > 1) & (FEW_CATEGORIES * counts >= len(seen))].tolist()  # type: ignore[no-any-return]
