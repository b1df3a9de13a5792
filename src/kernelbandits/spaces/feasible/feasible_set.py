"""Which points may be offered.

They meet the constraints, are not retired, unavailable, used up or out of reach, and if there is a choice are not given
to failing.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits._wording import by_reader
from kernelbandits.spaces.points import NO_ARM, Point, Points
from kernelbandits.spaces.proposals import Proposer
from kernelbandits.spaces.used import UsedPoints

if TYPE_CHECKING:  # it needs SciPy, which a frozen policy must not import along with `ArmsExhausted`
    from kernelbandits.spaces.feasible.failing import Failing


def name_of_arms() -> str:
    """In a message."""
    return by_reader(programmer="arms", page="candidates")


class ArmsExhausted(ValueError):
    """Nothing is left to offer: every point is retired, unavailable, ruled out, or used under `repeats=False`."""


class Restriction(Protocol):
    """A part of the space that can tell its points, and on a box can propose them."""

    def holds(self, points: Points) -> Bools: ...

    def steer(self, proposals: Proposer) -> Proposer: ...


@dataclass(frozen=True)
class FeasibleSet:
    """A part of the space. With no field set it is the whole.

    Attributes:
        open_arms: On a listed space, the arms that the user's restrictions allow.
        used: On a box that is not listed, the points used so far, if none of them is to be offered again.
        failing: What is avoided while anything else is left.
        described: What narrows it, in words.
        restrictions: On a box that is not listed, the parts of it to keep within.
    """

    open_arms: Bools | None = None
    used: UsedPoints | None = None
    failing: "Failing | None" = None
    described: tuple[str, ...] = ()
    restrictions: tuple[Restriction, ...] = ()

    def require(self, wanted: int) -> None:
        """Raise `ArmsExhausted` unless so many arms are open."""
        if self.open_arms is None or (left := np.count_nonzero(self.open_arms)) >= wanted:
            return
        arms = name_of_arms()
        state = f"only {left:,} {arms} are left, and {wanted:,} were asked for" if left else f"the {arms} are used up"
        raise ArmsExhausted(f"{state}, given {' and '.join(self.described)}")

    def arms(self) -> Bools | None:
        """The mask of a listed space's arms on offer, which has at least one; None for all."""
        self.require(1)
        if self.failing is None:
            return self.open_arms
        safe = ~self.failing.arms if self.open_arms is None else ~self.failing.arms & self.open_arms
        return safe if safe.any() else self.open_arms

    def among(self, every_arm: Points) -> Points:
        """The arms on offer."""
        on_offer = self.arms()
        return every_arm if on_offer is None else every_arm.only(np.flatnonzero(on_offer))

    def holds(self, points: Points) -> Bools:
        """Which of these points of a box that is not listed are on offer."""
        held = np.ones(len(points), dtype=bool)
        if self.used is not None:
            is_used = [self.used.has_used(Point(tuple(row), NO_ARM)) for row in points.codes.tolist()]
            held &= ~np.array(is_used, dtype=bool)
        if self.failing is not None:
            held &= ~self.failing.covers(points.codes)
        for restriction in self.restrictions:
            held &= restriction.holds(points)
        return held

    def allowed(self, points: Points) -> Bools:
        """Which points of the space the user's restrictions allow."""
        return self.despite_failures().holds(points) if self.open_arms is None else self.open_arms[points.arms]

    def steer(self, proposals: Proposer) -> Proposer:
        for restriction in self.restrictions:
            proposals = restriction.steer(proposals)
        return proposals

    def despite_failures(self) -> "FeasibleSet":
        return replace(self, failing=None)


WHOLE = FeasibleSet()
