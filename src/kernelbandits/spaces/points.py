"""Points as the core passes them around.

A point's *codes* are its values as floats, a category being its position among the choices. Its *arm* is its row in a
listed space. Where a point has a context, the context's codes follow the parameters'.
"""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.spaces.space import Space

NO_ARM = -1  # for a point of a box that is not listed, or one off the list


class Point(NamedTuple):
    """One point."""

    codes: tuple[float, ...]
    arm: int


class Points:
    """n points: `codes` has shape (n, inputs) and `arms` shape (n,).

    `among` is the set of every arm, if these are some of it and the posterior is to be read there and cut down.
    """

    __slots__ = ("among", "arms", "codes")

    def __init__(self, codes: Floats, arms: Ints, among: "Points | None" = None) -> None:
        self.codes = codes
        self.arms = arms
        self.among = among

    @classmethod
    def every_arm(cls, space: Space) -> "Points":
        assert space.rows is not None
        return cls(space.rows, np.arange(len(space.rows)))

    @classmethod
    def unlisted(cls, codes: Floats) -> "Points":
        return cls(codes, np.full(len(codes), NO_ARM))

    @classmethod
    def join(cls, *parts: "Points") -> "Points":
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate([part.arms for part in parts]))

    def __len__(self) -> int:
        return len(self.arms)

    def take(self, chosen: Ints | Bools | slice) -> "Points":
        return Points(self.codes[chosen], self.arms[chosen])

    def only(self, arms: Ints) -> "Points":
        """Some of every arm."""
        return Points(self.codes[arms], arms, among=self)

    def kept(self, chosen: Ints | Bools) -> "Points":
        """As `take`, but they stay `among` every arm."""
        return Points(self.codes[chosen], self.arms[chosen], self.among)

    def highest(self, scores: Floats) -> Point:
        """The point with the highest score; the first among equals."""
        return self.point(int(scores.argmax()))

    def point(self, index: int) -> Point:
        return Point(tuple(self.codes[index].tolist()), self.arms.item(index))

    def positions(self, point: Point) -> list[int]:
        """Wherever a point is among these."""
        alike = np.flatnonzero(self.codes[:, 0] == point.codes[0])
        return alike[(self.codes[alike] == point.codes).all(axis=1)].tolist()  # type: ignore[no-any-return]

    def in_context(self, context: tuple[float, ...]) -> "Points":
        if not context:
            return self
        count, width = self.codes.shape
        codes = np.empty((count, width + len(context)))
        codes[:, :width] = self.codes
        codes[:, width:] = context
        return Points(codes, self.arms)

    def without_context(self, space: Space) -> "Points":
        """With only the codes of the parameters, which are those of `space`."""
        return Points(self.codes[:, : len(space.columns)], self.arms)


def single(point: Point) -> Points:
    """A set of one point."""
    return Points(np.array([point.codes]), np.array([point.arm]))
