"""The feasible set of each ask, from the state of the study."""

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.domain.failing import Failing
from kernelbandits.domain.reach import Reach
from kernelbandits.domain.region import WHOLE, Confine, Region
from kernelbandits.domain.rules import Rules, uses_context
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.spaces.points import NO_ARM, Point, Points, single
from kernelbandits.spaces.proposals import Proposals

MAX_COMPARED = 1024  # the latest failed actions, and sound ones, among which clusters are sought
MAX_ANCHORS = 1024  # the latest points with results, from which a step may set out


class Regions:
    """Works out the region of each ask from one revision of a ledger, and keeps what is slow to work out."""

    def __init__(self, ledger: Ledger, max_step: float | None = None, baseline: Point | None = None) -> None:
        self._ledger = ledger
        self._max_step = max_step
        self._is_free = not (ledger.goal.rules or max_step)
        self.baseline = baseline
        self._masks: dict[type, tuple[Confine, Bools]] = {}  # of the latest confine of each kind
        self._reach: tuple[object, Reach | None] = None, None  # with what it depends on
        self.proposals = Proposals(ledger.goal.space)
        self._failing: tuple[object, Failing] | None = None  # with what it depends on

    def now(
        self,
        available: Bools | None = None,
        repeats: bool = True,
        context: tuple[float, ...] = (),
        stepping: bool = False,
    ) -> Region:
        """With `repeats` it is immutable; without, good until the ledger changes. Asks are `stepping`, readings not."""
        ledger = self._ledger
        if available is None and repeats and self._is_free and not (ledger.retired or ledger.failures.streaks):
            return WHOLE
        failing = self._find_failing() if ledger.failures.streaks else None
        confines = self._confines(context, stepping) if not self._is_free else {}
        if available is None and repeats and not ledger.retired and not confines:
            return WHOLE if failing is None else Region(failing=failing)
        applies = {"repeats=False": not repeats, "retired arms": ledger.retired, "available=": available is not None}
        rules = *(rule for rule in applies if applies[rule]), *confines
        if ledger.goal.space.rows is None:
            return Region(None, None if repeats else ledger.points.actions, failing, rules, tuple(confines.values()))
        open_arms = np.ones(len(ledger.goal.space.rows), dtype=bool) if available is None else available.copy()
        open_arms[list(ledger.retired)] = False
        if not repeats:
            open_arms[self._used_arms()] = False
        for confine in confines.values():
            open_arms &= self._mask(confine)
        return Region(open_arms, None, failing, rules)

    def offers_baseline(self, region: Region) -> bool:
        baseline = self.baseline
        return bool(
            baseline and self._ledger.goal.space.holds(baseline.codes) and region.allowed(single(baseline)).all()
        )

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
        basis = step, by_levels, [len(data.seen) for data in ledger.datasets]
        if self._reach[0] != basis:
            anchors = ledger.points.played(MAX_ANCHORS)
            anchors = Points.join(anchors, single(self.baseline)) if self.baseline else anchors
            self._reach = basis, Reach(ledger.goal.space, anchors, step, by_levels) if len(anchors) else None
        return self._reach[1]

    def _mask(self, confine: Confine) -> Bools:
        kept = self._masks.get(type(confine))
        if kept is None or kept[0] != confine:
            kept = self._masks[type(confine)] = confine, confine.holds(Points.every_arm(self._ledger.goal.space))
        return kept[1]

    def _used_arms(self) -> list[int]:
        """A point that was off the list when it was used may have been added since."""
        find = self._ledger.goal.space.find
        arms = (
            find(action.point.codes) if action.point.arm == NO_ARM else action.point.arm
            for action in self._ledger.points.actions.values()
            if action.trials
        )
        return [arm for arm in arms if arm != NO_ARM]

    def _find_failing(self) -> Failing:
        ledger = self._ledger
        streaks = ledger.failures.recent(ledger.trials.size)
        condemned = [streak.action for streak in streaks if streak.condemns]
        doomed = [streak.action for streak in streaks if not streak.action.results][-MAX_COMPARED:]
        indices = [action.index for action in condemned], [action.index for action in doomed]
        basis = len(ledger.dataset().seen), indices
        if self._failing is None or self._failing[0] != basis:
            sound = [action for action in ledger.points.actions.values() if action.results] if len(doomed) > 1 else []
            self._failing = basis, Failing(ledger.goal.space, condemned, doomed, sound[-MAX_COMPARED:])
        return self._failing[1]
