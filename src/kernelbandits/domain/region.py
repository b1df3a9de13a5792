"""Which points may be offered.

They meet the constraints, are not retired, unavailable, used up or out of reach, and if there is a choice are not given
to failing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.domain.failing import Failing
from kernelbandits.domain.reach import Reach
from kernelbandits.domain.rules import Rules, uses_context
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.points import Action
from kernelbandits.spaces.points import NO_ARM, Point, Points, single
from kernelbandits.spaces.proposals import Proposals, Proposer

MAX_COMPARED = 1024  # the latest failed actions, and sound ones, among which clusters are sought
MAX_ANCHORS = 1024  # the latest points with results, from which a step may set out


class ArmsExhausted(ValueError):
    """Nothing is left to offer: every point is retired, unavailable, ruled out, or used under `repeats=False`."""


class Confine(Protocol):
    """A part of the space that can tell its points, and on a box can propose them."""

    def holds(self, points: Points) -> Bools: ...

    def steer(self, proposals: Proposer) -> Proposer: ...


@dataclass(frozen=True)
class Region:
    """A part of the space. With no field set it is the whole.

    Attributes:
        open_arms: On a listed space, the arms that the user's rules allow.
        used: On a box that is not listed, the actions by their codes. One that has trials is not offered again.
        failing: What is avoided while anything else is left.
        rules: The rules that narrow it, in words.
        confines: On a box that is not listed, the parts of it to keep within.
    """

    open_arms: Bools | None = None
    used: Mapping[Any, Action] | None = None
    failing: Failing | None = None
    rules: tuple[str, ...] = ()
    confines: tuple[Confine, ...] = ()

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
            actions = (self.used.get(tuple(row)) for row in points.codes.tolist())
            held &= np.array([action is None or not action.trials for action in actions], dtype=bool)
        if self.failing is not None:
            held &= ~self.failing.covers(points.codes)
        for confine in self.confines:
            held &= confine.holds(points)
        return held

    def allowed(self, points: Points) -> Bools:
        """Which points of the space the user's rules allow."""
        return self.despite_failures().holds(points) if self.open_arms is None else self.open_arms[points.arms]

    def steer(self, proposals: Proposer) -> Proposer:
        for confine in self.confines:
            proposals = confine.steer(proposals)
        return proposals

    def despite_failures(self) -> "Region":
        return replace(self, failing=None)


WHOLE = Region()


class Regions:
    """Works out the region of each ask from a ledger, and keeps what is slow to work out."""

    def __init__(self, ledger: Ledger, max_step: float | None = None, baseline: Point | None = None) -> None:
        self._ledger = ledger
        self._max_step = max_step
        self.baseline = baseline
        self._masks: dict[type, tuple[Confine, Bools]] = {}  # of the latest confine of each kind
        self._reach: tuple[object, Reach | None] = None, None  # with what it depends on
        self._proposals = Proposals(ledger.space)
        self._failing: tuple[object, Failing] | None = None  # with what it depends on

    @property
    def proposals(self) -> Proposals:
        if self._proposals.space is not self._ledger.space:
            self._proposals = Proposals(self._ledger.space)
        return self._proposals

    def now(
        self,
        available: Bools | None = None,
        repeats: bool = True,
        context: tuple[float, ...] = (),
        stepping: bool = False,
    ) -> Region:
        """With `repeats` it is immutable; without, good until the ledger changes. Asks are `stepping`, readings not."""
        ledger = self._ledger
        failing = self._find_failing() if ledger.failures.streaks else None
        confines = self._confines(context, stepping) if ledger.goal.rules or self._max_step else {}
        if available is None and repeats and not ledger.retired and not confines:
            return WHOLE if failing is None else Region(failing=failing)
        applies = {"repeats=False": not repeats, "retired arms": ledger.retired, "available=": available is not None}
        rules = *(rule for rule in applies if applies[rule]), *confines
        if ledger.space.rows is None:
            return Region(None, None if repeats else ledger.actions, failing, rules, tuple(confines.values()))
        open_arms = np.ones(len(ledger.space.rows), dtype=bool) if available is None else available.copy()
        open_arms[list(ledger.retired)] = False
        if not repeats:
            open_arms[self._used_arms()] = False
        for confine in confines.values():
            open_arms &= self._mask(confine)
        return Region(open_arms, None, failing, rules)

    def offers_baseline(self, region: Region) -> bool:
        baseline = self.baseline
        return bool(baseline and self._ledger.space.holds(baseline.codes) and region.allowed(single(baseline)).all())

    def _confines(self, context: tuple[float, ...], stepping: bool) -> dict[str, Confine]:
        """By their names in a message. The rules come last, as they must have the last word on a proposal."""
        goal = self._ledger.goal
        confines: dict[str, Confine] = {}
        if stepping and self._max_step and (reach := self.reach(self._max_step)):
            confines["max_step"] = reach
        if goal.rules:
            confines["the constraints"] = Rules(goal, context if uses_context(goal) else ())
        return confines

    def reach(self, step: float, by_levels: bool = False) -> Reach | None:
        """From the baseline and the points with results; None if there are none."""
        ledger = self._ledger
        basis = step, by_levels, ledger.revision, [len(receipts.results.seen) for receipts in ledger.receipts.values()]
        if self._reach[0] != basis:
            anchors = ledger.played(MAX_ANCHORS)
            anchors = Points.join(anchors, single(self.baseline)) if self.baseline else anchors
            self._reach = basis, Reach(ledger.space, anchors, step, by_levels) if len(anchors) else None
        return self._reach[1]

    def _mask(self, confine: Confine) -> Bools:
        kept = self._masks.get(type(confine))
        if kept is None or kept[0] != confine:
            kept = self._masks[type(confine)] = confine, confine.holds(Points.every_arm(self._ledger.space))
        return kept[1]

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
