"""Which points may be offered: not retired, unavailable or used up, and if there is a choice, not given to failing."""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.domain.failing import Failing
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.spaces.points import NO_ARM, Points
from kernelbandits.spaces.proposals import Proposals

MAX_COMPARED = 1024  # the latest failed actions, and sound ones, among which clusters are sought


class ArmsExhausted(ValueError):
    """Nothing is left to offer: every point is retired, unavailable, or used under `repeats=False`."""


@dataclass(frozen=True)
class Region:
    """A part of the space. With no field set it is the whole.

    Attributes:
        open_arms: On a listed space, the arms that the user's rules allow.
        used: On a box that is not listed, the codes that may not be offered again.
        failing: What is avoided while anything else is left.
        rules: The rules that narrow it, in words.
    """

    open_arms: Bools | None = None
    used: Container[object] | None = None
    failing: Failing | None = None
    rules: tuple[str, ...] = ()

    def require(self, wanted: int) -> None:
        """Raise `ArmsExhausted` unless so many arms are open."""
        if self.open_arms is None or (left := np.count_nonzero(self.open_arms)) >= wanted:
            return
        state = f"only {left:,} arms are left, and {wanted:,} were asked for" if left else "the arms are used up"
        raise ArmsExhausted(f"{state}, given {' and '.join(self.rules)}")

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
            held &= np.array([tuple(row) not in self.used for row in points.codes.tolist()], dtype=bool)
        if self.failing is not None:
            held &= ~self.failing.covers(points.codes)
        return held

    def despite_failures(self) -> "Region":
        return replace(self, failing=None)


WHOLE = Region()


class Regions:
    """Works out the region of each ask from a ledger, and keeps what is slow to work out."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._proposals = Proposals(ledger.space)
        self._failing: tuple[object, Failing] | None = None  # with what it depends on

    @property
    def proposals(self) -> Proposals:
        if self._proposals.space is not self._ledger.space:
            self._proposals = Proposals(self._ledger.space)
        return self._proposals

    def now(self, available: Bools | None = None, repeats: bool = True) -> Region:
        """With `repeats` it is immutable. Without, it is good until the ledger changes."""
        ledger = self._ledger
        failing = self._find_failing() if ledger.failures.streaks else None
        if available is None and repeats and not ledger.retired:
            return WHOLE if failing is None else Region(failing=failing)
        if ledger.space.rows is None:
            return Region(used=ledger.actions, failing=failing)
        open_arms = np.ones(len(ledger.space.rows), dtype=bool) if available is None else available.copy()
        open_arms[list(ledger.retired)] = False
        if not repeats:
            open_arms[self._used_arms()] = False
        applies = {"repeats=False": not repeats, "retired arms": ledger.retired, "available=": available is not None}
        return Region(open_arms, None, failing, tuple(rule for rule in applies if applies[rule]))

    def _used_arms(self) -> list[int]:
        """A point that was off the list when it was used may have been added since."""
        find = self._ledger.space.find
        arms = (
            find(action.point.codes) if action.point.arm == NO_ARM else action.point.arm
            for action in self._ledger.actions.values()
            if action.trials
        )
        return [arm for arm in arms if arm != NO_ARM]

    def _find_failing(self) -> Failing:
        ledger = self._ledger
        streaks = ledger.failures.recent(len(ledger.trials))
        condemned = [streak.action for streak in streaks if streak.condemns]
        doomed = [streak.action for streak in streaks if not streak.action.results][-MAX_COMPARED:]
        indices = [action.index for action in condemned], [action.index for action in doomed]
        basis = ledger.revision, len(ledger.results().seen), indices
        if self._failing is None or self._failing[0] != basis:
            sound = [action for action in ledger.actions.values() if action.results] if len(doomed) > 1 else []
            self._failing = basis, Failing(ledger.space, condemned, doomed, sound[-MAX_COMPARED:])
        return self._failing[1]
