"""A batch whose trials share some parameters, as the wells of a plate share its temperature.

The first ask of such a batch chooses the shared values. It compares *plates*: sets of candidates that have the same
ones. A plate is worth the mean score of its best candidates, one for each trial of the batch, so the values suit the
whole batch and not only its best point. The later asks are restricted to those values.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._checks import hint, shown
from kernelbandits._numeric import Bools, Floats, Ints, row_keys, spaced
from kernelbandits._phrases import listed
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.domain import Listed, Score
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted, name_of_arms
from kernelbandits.spaces.points import Point, Points
from kernelbandits.spaces.proposals import Proposer

MAX_PLATES = 24  # that are compared on a box; each costs about as much as an ask


@dataclass(frozen=True)
class Same:
    """A `Restriction` to the points that have these `codes`, by column, wherever those parameters are active."""

    space: Arms | Box
    codes: Mapping[int, float]

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for position, name in enumerate(self.space.columns) if position in self.codes)

    def holds(self, points: Points) -> Bools:
        own = points.codes[:, list(self.codes)]
        return ((own == list(self.codes.values())) | (own == MISSING)).all(axis=1)  # type: ignore[no-any-return]

    def steer(self, proposals: Proposer) -> Proposer:
        return _Setting(proposals, self)


@dataclass(frozen=True)
class _Setting:
    """Gives each proposal on a box the shared values."""

    inner: Proposer
    same: Same

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points:
        return self._set(self.inner.sample(count, rng))

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points:
        return self._set(self.inner.near(centres, count, radius, rng))

    def _set(self, points: Points) -> Points:
        codes = points.codes.copy()
        codes[:, list(self.same.codes)] = list(self.same.codes.values())
        return Points.unlisted(self.same.space.conditioned(codes))


class Batch:
    """Of `size` trials, which share the parameters that `same` names.

    Attributes:
        same: The values that the trials so far have set, as a restriction on the next; None before the first.
    """

    def __init__(self, space: Arms | Box, same: Any, size: int, repeats: bool) -> None:
        self._names = [same] if isinstance(same, str) else same
        if not isinstance(self._names, Sequence) or not all(isinstance(name, str) for name in self._names):
            raise TypeError(f"same must be a list of parameters, such as ['temperature'], got {shown.repr(same)}")
        for name in self._names:
            if name not in space.inputs:
                raise ValueError(f"same names {name!r}, which is no parameter; {hint(name, space.inputs)}")
        positions = np.arange(len(space.columns))
        self._columns = [position for name in self._names for position in positions[space.inputs[name]].tolist()]
        self._space, self._size, self._repeats = space, size, repeats
        self.same: Same | None = None

    def add(self, point: Point) -> None:
        """A parameter that is inactive in the first trials gets its value from the first that has it."""
        self.same = Same(self._space, self._same_as(point.codes).codes | (self.same.codes if self.same else {}))  # type: ignore[operator]

    def among_arms(self, arms: Points) -> "Plates":
        """Given all that are on offer."""
        _, plates, sizes = np.unique(row_keys(arms.codes[:, self._columns]), return_inverse=True, return_counts=True)
        if self._repeats:
            return Plates(arms, plates, self._size, is_diminishing=True)
        is_enough = sizes[plates] >= self._size
        if not is_enough.any():
            raise ArmsExhausted(
                f"at most {sizes.max():,} of the {name_of_arms()} that are left have the same "
                f"{listed(list(self._names))}, and {self._size:,} were asked for"
            )
        return Plates(arms.kept(is_enough), plates[is_enough], self._size, is_diminishing=False)

    def in_box(self, shortlist: Points, shortlist_within: Callable[[Same], Points]) -> "Plates":
        """The shared values are those of some points on a search's `shortlist`, which has the promising ones first."""
        firsts = np.sort(np.unique(row_keys(shortlist.codes[:, self._columns]), return_index=True)[1])
        plates = []
        for row in firsts[spaced(len(firsts), MAX_PLATES)].tolist():
            plates.append(shortlist.take(slice(row, row + 1)))
            with suppress(ArmsExhausted):
                plates[-1] = shortlist_within(self._same_as(shortlist.codes[row].tolist()))
        numbers = np.repeat(np.arange(len(plates)), list(map(len, plates)))
        return Plates(Points.join(*plates), numbers, self._size, is_diminishing=True)

    def _same_as(self, codes: Sequence[float]) -> Same:
        return Same(self._space, {column: codes[column] for column in self._columns if codes[column] != MISSING})


class Plates(Listed):
    """The domain of a batch's first ask, in which the best point of the best plate is picked.

    Args:
        candidates: Of all the plates.
        plates: The number of each one's plate.
        size: That of the batch.
        is_diminishing: Whether the batch may stay near the best candidates, so that the k-th counts only 1/k.
    """

    def __init__(self, candidates: Points, plates: Ints, size: int, is_diminishing: bool) -> None:
        super().__init__(candidates)
        self._plates, self._size, self._is_diminishing = plates, size, is_diminishing

    def pick(self, scores: Floats, score: Score | None = None) -> Point:
        order = np.lexsort((-scores, self._plates))
        _, starts, plates = np.unique(self._plates[order], return_index=True, return_inverse=True)
        ranks = np.arange(len(order)) - starts[plates]
        is_used = ranks < self._size
        weights = 1 / (1 + self._is_diminishing * ranks[is_used])
        with np.errstate(invalid="ignore"):
            worth = np.bincount(plates[is_used], weights * scores[order[is_used]]) / np.bincount(
                plates[is_used], weights
            )
        return self.shortlist.point(int(order[starts[np.nan_to_num(worth, nan=-np.inf).argmax()]]))

    climb = pick  # a local search would leave the plate
