"""What a policy may ask of a domain, and the domain in which every point can be scored."""

from collections.abc import Callable
from typing import Any, Protocol

from kernelbandits._numeric import Floats
from kernelbandits.spaces.points import Point, Points

Score = Callable[[Points], Floats]


class Domain(Protocol):
    """The points on offer in one ask."""

    @property
    def shortlist(self) -> Points:
        """All of them, or if they are too many, some that are promising and some from anywhere."""

    def pick(self, scores: Floats) -> Point:
        """The best by scores that mean something only within the shortlist, such as one joint draw."""

    def climb(self, scores: Floats, score: Score) -> Point:
        """The best by a `score` of each point by itself, starting from its values on the shortlist."""


class Listed:
    """Arms that are all scored."""

    def __init__(self, arms: Points) -> None:
        self.shortlist = arms
        self._picked: dict[Any, Point] = {}  # the same few are picked round after round

    def pick(self, scores: Floats, score: Score | None = None) -> Point:
        index = scores.argmax()
        if index not in self._picked:
            self._picked[index] = self.shortlist.point(int(index))
        return self._picked[index]

    climb = pick  # there is nowhere to climb to
