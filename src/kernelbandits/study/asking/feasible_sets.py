"""The feasible set of each ask, from the state of the study."""

import numpy as np

from kernelbandits._numeric import Bools, Ints
from kernelbandits._wording import by_reader
from kernelbandits.spaces.feasible.constraints import ParameterConstraints, uses_context
from kernelbandits.spaces.feasible.failing import Failing
from kernelbandits.spaces.feasible.feasible_set import WHOLE, FeasibleSet, Restriction, name_of_arms
from kernelbandits.spaces.feasible.step_limit import StepLimit
from kernelbandits.spaces.points import NO_ARM, Point, Points, single
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.study.asking.costs import Affordable
from kernelbandits.study.asking.plates import Same
from kernelbandits.study.ledger.ledger import Ledger

MAX_COMPARED = 1024  # the latest failed actions, and sound ones, among which clusters are sought
MAX_ANCHORS = 1024  # the latest points with results, from which a step may set out


class FeasibleSets:
    """Computes the feasible set of each ask from one revision of a ledger, and caches the slow parts."""

    def __init__(self, ledger: Ledger, max_step: float | None = None, baseline: Point | None = None) -> None:
        self._ledger = ledger
        self._max_step = max_step
        self._is_free = not (ledger.goal.parameter_constraints or max_step)
        self.baseline = baseline
        self._masks: dict[type, tuple[Restriction, Bools]] = {}  # of the latest restriction of each kind
        self._reach: tuple[object, StepLimit | None] = None, None  # with what it depends on
        self.proposals = Proposals(ledger.goal.space)
        self._failing: tuple[object, Failing] | None = None  # with what it depends on

    def now(
        self,
        *,
        available: Bools | None = None,
        repeats: bool = True,
        context: tuple[float, ...] = (),
        within_max_step: bool = False,
        same: Same | None = None,
        affordable: Affordable | None = None,
    ) -> FeasibleSet:
        """With `repeats` it is immutable; without, good until the ledger changes."""
        ledger = self._ledger
        is_free = self._is_free and not (same or affordable)
        has_failures = ledger.failures.streaks or ledger.stopped
        if available is None and repeats and is_free and not (ledger.retired or has_failures):
            return WHOLE
        failing = self._find_failing() if has_failures else None
        restrictions = {} if is_free else self._restrictions(context, within_max_step, same, affordable)
        if available is None and repeats and not ledger.retired and not restrictions:
            return WHOLE if failing is None else FeasibleSet(failing=failing)
        once = by_reader(programmer="repeats=False", page="that none is tried twice")
        retired = f"retired {name_of_arms()}"
        applies = {once: not repeats, retired: ledger.retired, "available=": available is not None}
        described = *(name for name in applies if applies[name]), *restrictions
        if ledger.goal.space.rows is None:
            return FeasibleSet(
                None, None if repeats else ledger.points, failing, described, tuple(restrictions.values())
            )
        open_arms = np.ones(len(ledger.goal.space.rows), dtype=bool) if available is None else available.copy()
        open_arms[list(ledger.retired)] = False
        if not repeats:
            open_arms[self._used_arms()] = False
        for restriction in restrictions.values():
            open_arms &= self._mask(restriction)
        return FeasibleSet(open_arms, None, failing, described)

    def in_any_context(self) -> tuple[Bools, Bools]:
        """The arms of a listed space that are neither retired nor out of reach, and the arms that keep failing."""
        ledger = self._ledger
        allowed = np.ones(len(Points.every_arm(ledger.goal.space)), dtype=bool)
        allowed[list(ledger.retired)] = False
        if self._max_step and (reach := self.reach(self._max_step)):
            allowed &= self._mask(reach)
        return allowed, self._find_failing().arms

    def offers_baseline(self, feasible: FeasibleSet) -> bool:
        baseline = self.baseline
        return bool(
            baseline and self._ledger.goal.space.holds(baseline.codes) and feasible.allowed(single(baseline)).all()
        )

    def _restrictions(
        self, context: tuple[float, ...], within_max_step: bool, same: Same | None, affordable: Affordable | None
    ) -> dict[str, Restriction]:
        """By their names in a message. The parameter constraints come last, so that a proposal ends up within them."""
        goal = self._ledger.goal
        restrictions: dict[str, Restriction] = {}
        if within_max_step and self._max_step and (reach := self.reach(self._max_step)):
            restrictions["max_step"] = reach
        if affordable:
            restrictions["the budget"] = affordable
        if same:
            restrictions["same="] = same
        if goal.parameter_constraints:
            fixed = same.names if same else frozenset()
            restrictions["the constraints"] = ParameterConstraints(goal, context if uses_context(goal) else (), fixed)
        return restrictions

    def reach(self, step: float, by_levels: bool = False) -> StepLimit | None:
        """From the baseline and the points with results; None if there are none."""
        ledger = self._ledger
        key = step, by_levels, [data.distinct for data in ledger.datasets]
        if self._reach[0] != key:
            anchors = ledger.points.played(MAX_ANCHORS)
            anchors = Points.join(anchors, single(self.baseline)) if self.baseline else anchors
            self._reach = key, StepLimit(ledger.goal.space, anchors, step, by_levels) if len(anchors) else None
        return self._reach[1]

    def _mask(self, restriction: Restriction) -> Bools:
        kept = self._masks.get(type(restriction))
        if kept is None or kept[0] != restriction:
            kept = self._masks[type(restriction)] = (
                restriction,
                restriction.holds(Points.every_arm(self._ledger.goal.space)),
            )
        return kept[1]

    def _used_arms(self) -> Ints:
        """A point that was off the list when it was used may have been added since."""
        actions = self._ledger.points.actions
        used = actions.points(actions.with_trials())
        is_off_list = used.arms == NO_ARM
        used.arms[is_off_list] = list(map(self._ledger.goal.space.find, used.codes[is_off_list]))
        return np.extract(used.arms != NO_ARM, used.arms)

    def _find_failing(self) -> Failing:
        ledger = self._ledger
        actions = ledger.points.actions
        streaks = ledger.streaks()
        excluded = [streak.action for streak, results in streaks if streak.condemns(results)]
        doomed = [streak.action for streak, results in streaks if not results][-MAX_COMPARED:]
        key = ledger.dataset().distinct, excluded, doomed
        if self._failing is None or self._failing[0] != key:
            sound = actions.points(
                np.setdiff1d(actions.with_results(), doomed)[-MAX_COMPARED:] if len(doomed) > 1 else []
            )
            self._failing = key, Failing(ledger.goal.space, actions.points(excluded), actions.points(doomed), sound)
        return self._failing[1]
