"""A study's state, as a fold over its events. Everything else that a bandit holds is a cache of this."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.goal import REWARD, Goal
from kernelbandits.ledger import events
from kernelbandits.ledger.events import ByMetric, Event, Where
from kernelbandits.ledger.failures import Failures
from kernelbandits.ledger.points import Action, GrowingRows, PointTable
from kernelbandits.ledger.receipts import Receipts
from kernelbandits.ledger.results import Results
from kernelbandits.ledger.trial import State, Trial
from kernelbandits.ledger.turnover import FEW_PENDING, Turnover
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.box import boxes_with
from kernelbandits.spaces.distances import MAX_TRIED, ArmGaps, nearest_distances
from kernelbandits.spaces.points import NO_ARM, Point, Points


class _BeforeRetraction(NamedTuple):
    """What `Restore` must bring back, besides the reward."""

    state: State
    is_awaited: bool
    is_defaulted: bool


class Ledger:
    """All that is known of a study. It changes only by `apply`.

    Attributes:
        goal: For the space and the constraints as they are now.
        default_reward: If there is one, a trial is held among the pending until it expires, told or not.
        settings: Those that updates have changed, by name.
        edition: Grows with each update, and each correction of a result that counts.
        revision: Grows whenever what was worked out from the ledger cannot be mended by taking in the new results.
        era: Grows whenever the fits made so far cease to count.
        now: The time of a trial that is given none: the latest time given, or else the count of trials.
        timed: Whether any time was given.
        in_order: Whether no trial has an earlier time than one before it.
        actions: By the arm's number on `Arms`, and by codes elsewhere.
        pending: The id of each pending trial's point, by the trial's id, in the order asked.
        turnover: How they have been ending.
        expired: The ids of the expired trials, whose results may still come.
        defaulted: The ids of the trials that have the default reward because nothing was told.
        late: The count of results that came after their default had counted.
        retracted: The ids of the trials whose results were retracted.
        is_hindsight: Whether an update changed what is assumed when there were results.
        told: The count of trials that count as results, in any metric.
        asked: How many asks have used each point, by its id.
        observed: The count of results that nobody asked for.
        off_list: Whether any trial has used a point outside the space.
        refuted: Why the stated model was found to be wrong, if it was.
        keys: What the requests that carried one made.
        memos: The values of the `Memo` events by topic, oldest first.
    """

    def __init__(self, goal: Goal, default_reward: ByMetric[float] | None = None) -> None:
        self.goal = goal
        self.space = space = goal.space
        self.context = context = goal.context
        self.default_reward = default_reward
        self.settings: dict[str, Any] = {}
        self.edition = 0
        self.revision = 0
        self.era = 0
        self.now: float = 0
        self.timed = False
        self.in_order = True
        self.trials: list[Trial] = []
        self.actions: dict[int | tuple[float, ...], Action] = {}
        self.points = PointTable(len(space.columns), len(context.columns) if context else 0)
        self.pending: dict[int, int] = {}
        self.turnover = Turnover()
        self.expired: set[int] = set()
        self.failures = Failures()
        self.retired: set[int] = set()
        self.defaulted: set[int] = set()
        self.late = 0
        self.retracted: set[int] = set()
        self.is_hindsight = False
        self.told = 0
        self.asked: Counter[int] = Counter()
        self.observed = 0
        self.off_list = False
        self.refuted: str | None = None
        self.keys: dict[str, events.Key] = {}
        self.memos: dict[str, list[Any]] = {}
        self.receipts = {metric: Receipts(metric, sign) for metric, sign in goal.signs.items()}
        self._signs = goal.signs
        self._is_corrected = False  # since the results were last counted
        self._is_retimed = False  # since the clock was last set
        self._last_untimed = -1  # the id of the latest trial that took its time from the clock
        self._before_retraction: dict[int, _BeforeRetraction] = {}
        self._asks = 0  # the count of trials just after the latest ask
        self._tried = GrowingRows(len(space.columns))
        self._arm_gaps: ArmGaps | None = None

    def apply(self, news: Iterable[Event]) -> None:
        for event in news:
            _STEPS[type(event)](self, event)
        # Each of these costs a pass over the trials, so it is done once for all the corrections.
        if self._is_retimed:
            self._reset_clock()
        if self._is_corrected:
            self._recount()

    def results(self, metric: str | None = None) -> Results:
        """By default, of the goal's lead."""
        return self.receipts[metric or self.goal.lead].results

    def counts(self) -> list[int]:
        """Of each metric's results."""
        return [receipts.results.count for receipts in self.receipts.values()]

    def played(self, most: int) -> Points:
        """The latest distinct actions that have results and lie in the space, the newest first."""
        usable = (action for action in reversed(self.actions.values()) if action.results and action.offerable)
        latest = list(islice(usable, most))
        arms = np.array([action.point.arm for action in latest], dtype=np.int64)
        return Points(self._tried.rows[[action.index for action in latest]], arms)

    def has_used(self, point: Point) -> bool:
        """Whether any trial that has not been retracted has these parameters."""
        action = self.actions.get(point.arm if isinstance(self.space, Arms) else point.codes)
        return action is not None and action.trials > 0

    def gaps(self, points: Points) -> tuple[Floats, Ints]:
        """Each point's distance from the nearest one that `has_used`, and its count of trials.

        On a box that is not listed, the count is 1 for any point that was used.
        """
        space = self.space
        used = [action for action in self.actions.values() if action.trials][-MAX_TRIED:]
        codes = self._tried.rows[[action.index for action in used]]
        if space.rows is None:
            gaps = nearest_distances(space, points.codes, codes)
            return gaps, (gaps == 0).astype(np.int64)
        trials = np.zeros(len(space.rows) + 1, dtype=np.int64)  # the last is for NO_ARM
        trials[[action.point.arm for action in used]] = [action.trials for action in used]
        if len(points.among or points) < len(space.rows):
            return nearest_distances(space, points.codes, codes), trials[points.arms]
        if self._arm_gaps is None or self._arm_gaps.space is not space:
            self._arm_gaps = ArmGaps(space)
        return self._arm_gaps.given(codes)[points.arms], trials[points.arms]

    def context_codes(self, context: list[Value] | None) -> tuple[float, ...]:
        return self.context.codes(context) if self.context and context else ()

    def adopt(self, trials: list[Trial]) -> None:
        """Take over the objects of an abandoned ledger of this study, which users may hold, and put them right."""
        for id, (held, own) in enumerate(zip(trials, self.trials, strict=False)):
            for name in Trial.__slots__:
                setattr(held, name, getattr(own, name))
            self.trials[id] = held

    # One step for each kind of event.

    def _ask(self, event: events.Ask) -> None:
        trial = self._open(event.point, event.context, event.time)
        trial.probability = event.probability
        trial.reason = event.reason and sys.intern(event.reason)  # a stored study would hold a copy for each trial
        trial._expected = event.expected
        trial._is_asked = True
        self._asks = len(self.trials)
        self.asked[trial._point_id] += 1
        self.pending[trial.id] = trial._point_id
        if event.forecast:
            forecasts = event.forecast if isinstance(event.forecast, dict) else {REWARD: event.forecast}
            for metric, (mean, deviation) in forecasts.items():
                self.receipts[metric].expect(trial, mean, deviation, self._asks)

    def _tell(self, event: events.Tell) -> None:
        trial = self.trials[event.trial]
        if trial.id in self.defaulted:
            self.late += 1
            self.defaulted.discard(trial.id)
            self._mark_corrected()
        elif trial._metrics and not trial._metrics.keys() >= set(trial._counted):  # one was amended away
            self._mark_corrected()
        self._enter(trial, event)

    def _observe(self, event: events.Observe) -> None:
        trial = self._open(event.point, event.context, event.time)
        self.observed += 1
        self._fill(trial, event)
        self._receive(trial)

    def _amend(self, event: events.Amend) -> None:
        trial = self.trials[event.trial]
        self._undo(trial)
        self._enter(trial, event)

    def _retract(self, event: events.Retract) -> None:
        trial = self.trials[event.trial]
        before = _BeforeRetraction(trial.state, trial.id in self.pending, trial.id in self.defaulted)
        self._undo(trial)
        self._before_retraction[trial.id] = before
        if trial.state == "told":
            self.retracted.add(trial.id)
        self._stop_waiting(trial)
        self._count_use(self._action_of(trial), -1)
        self._mark_retimed(trial)
        trial.state = "retracted"
        trial._withdrawn = trial._metrics or trial.reward
        trial.reward = trial._metrics = None
        self.turnover.upset(len(self.trials))

    def _restore(self, event: events.Restore) -> None:
        trial = self.trials[event.trial]
        before = self._before_retraction[trial.id]
        self._undo(trial)
        trial.state = before.state
        if before.is_awaited:
            self.pending[trial.id] = trial._point_id
            self.pending = dict(sorted(self.pending.items()))
        if trial._withdrawn is not None:
            self._give(trial, trial._withdrawn)
            if not before.is_awaited:
                self._receive(trial)
        if before.is_defaulted:
            self.defaulted.add(trial.id)
        if before.state == "expired":
            self.expired.add(trial.id)
        if before.state == "failed":
            self.failures.fail(self._action_of(trial), trial._point_id, len(self.trials))
        self.turnover.upset(len(self.trials))

    def _retime(self, event: events.Retime) -> None:
        trial = self.trials[event.trial]
        trial.time = event.time
        trial._is_timed = True
        self._mark_retimed(trial)

    def _note(self, event: events.Note) -> None:
        self.trials[event.trial]._notes = event.notes

    def _key(self, event: events.Key) -> None:
        self.keys[event.key] = event

    def _memo(self, event: events.Memo) -> None:
        self.memos.setdefault(event.topic, []).append(event.value)

    def _fail(self, event: events.Fail) -> None:
        trial = self.trials[event.trial]
        self._undo(trial)
        self._stop_waiting(trial)
        trial.state = "failed"
        trial.reward = trial._metrics = trial.sem = trial.block = None
        trial.n = 1
        self.failures.fail(self._action_of(trial), trial._point_id, len(self.trials))
        self.turnover.upset(len(self.trials))

    def _expire(self, event: events.Expire) -> None:
        trial = self.trials[event.trial]
        self._stop_waiting(trial)
        if self.default_reward is not None:
            self._fill_in(trial, self.default_reward)
        if trial.state == "told":
            self._receive(trial)
        else:
            self.expired.add(trial.id)
            trial.state = "expired"
            self.turnover.upset(len(self.trials))

    def _fit(self, event: events.Fit) -> None:
        self.results(event.metric).fit = event

    def _add_arms(self, event: events.AddArms) -> None:
        assert isinstance(self.space, Arms)
        self._reshape(self.space._extended(event.table))

    def _retire_arms(self, event: events.RetireArms) -> None:
        self.retired.update(event.arms)

    def _refute(self, event: events.Refute) -> None:
        self.refuted = event.reason

    def _update(self, event: events.Update) -> None:
        settings = event.settings
        if event.parameters:
            settings = settings | boxes_with(event.parameters, space=self.space, context=self.context)
        self.settings = self.settings | settings
        self.edition += 1
        self.is_hindsight |= event.hindsight
        if event.hindsight and settings.keys() & {"model", "metrics"}:
            self.refuted = None
        self.default_reward = settings.get("default_reward", self.default_reward)
        self.context = settings.get("context", self.context)
        if "space" in settings:
            self._move_to(settings["space"])
        self.goal = self.goal.now(self.space, self.context, settings.get("constraints"))
        if "constraints" in settings and self.goal.signs != self._signs:
            self._signs = self.goal.signs
            self.revision += 1
            self._recount()
        if settings.keys() & {"space", "context", "model", "metrics"}:
            self.revision += 1
            self._drop_fits()

    # What the steps share.

    def _open(self, point: Where, context: list[Value] | None, time: float | None) -> Trial:
        """A new pending trial."""
        action = self._use(point)
        trial = Trial(len(self.trials), action.row, action.params, None, self.now if time is None else time)
        self.trials.append(trial)
        if time is None:
            self._last_untimed = trial.id
            self.now += not self.timed
        else:
            trial._is_timed = True
            self._advance_clock(trial)
        if self.context is None:
            trial._point_id = action.index
        else:
            codes = self.context.codes(context or ())
            trial._context = self.context.params(codes)
            trial._point_id = self.points.id_of(action, codes)
        return trial

    def _advance_clock(self, trial: Trial) -> None:
        self.in_order = self.in_order and (trial.time >= self.now or not trial.id)
        self.now = max(self.now, trial.time) if self.timed else trial.time
        self.timed = True

    def _mark_retimed(self, trial: Trial) -> None:
        """Note that a trial's time has changed or has ceased to count. Later trials may have taken theirs from it."""
        if trial._is_timed:
            self._is_retimed = True
            if trial._counted or trial.id < self._last_untimed:
                self._mark_corrected()
                self._drop_fits()

    def _reset_clock(self) -> None:
        """Run the clock through the trials again, passing over the times of those that are retracted."""
        self.now, self.timed, self.in_order = 0, False, True
        for trial in self.trials:
            if not trial._is_timed:
                trial.time = self.now
            if trial._is_timed and trial.state != "retracted":
                self._advance_clock(trial)
            else:
                self.now += not self.timed
        self._is_retimed = False

    def _action_of(self, trial: Trial) -> Action:
        return self.points.actions[trial._point_id]

    def _enter(self, trial: Trial, result: events.Tell) -> None:
        """Give a trial its result, which counts at once unless the trial's window is still open."""
        is_awaited = trial.id in self.pending
        if result.point is not None:
            self._move(trial, result.point)
        self._fill(trial, result)
        if self.default_reward is None or not is_awaited:
            self._stop_waiting(trial)
            self._receive(trial)
        if result.point is not None or not is_awaited:
            self.turnover.upset(len(self.trials))

    def _fill(self, trial: Trial, result: events.Tell | events.Observe) -> None:
        self._give(trial, result.reward)
        trial.n = result.n
        trial.sem = result.sem
        trial.block = result.block

    def _fill_in(self, trial: Trial, default: ByMetric[float]) -> None:
        """Give a trial the default for whatever it was not told."""
        told = trial._metrics or {}
        if isinstance(default, dict) and not told.keys() >= default.keys():
            if told and trial.n != 1 and not isinstance(trial.n, dict):
                trial.n = dict.fromkeys(told, trial.n)
            self._give(trial, default | told)
        elif trial.state == "pending":
            self._give(trial, default)
        else:
            return
        self.defaulted.add(trial.id)

    def _give(self, trial: Trial, reward: ByMetric[float]) -> None:
        trial.state = "told"
        if isinstance(reward, dict):
            trial._metrics = reward
            trial.reward = self.goal.reward_of(reward, self.points.point(trial._point_id).codes)
        else:
            trial.reward = reward

    def _stop_waiting(self, trial: Trial) -> None:
        if self.pending.pop(trial.id, None) is None:
            self.expired.discard(trial.id)

    def _move(self, trial: Trial, point: Where) -> None:
        """Give a trial other parameters. Its forecast and its probability were for the old ones."""
        action = self._use(point)
        self._count_use(self._action_of(trial), -1)
        trial.arm = action.row
        trial._params = action.params
        trial.probability = None
        trial._expected = None
        for receipts in self.receipts.values():
            receipts.drop_forecast(trial)
        context = list(trial._context.values()) if trial._context else None
        self.asked[trial._point_id] -= trial._is_asked
        trial._point_id = self.points.id_of(action, self.context_codes(context))
        self.asked[trial._point_id] += trial._is_asked
        if trial.id in self.pending:
            self.pending[trial.id] = trial._point_id

    def _receive(self, trial: Trial) -> None:
        """Count each of a trial's metrics that does not count yet."""
        action = self.points.actions[trial._point_id]
        if len(self.pending) < FEW_PENDING or not self._is_plain(trial):
            self.turnover.upset(len(self.trials))
        else:
            self.turnover.foreseen(len(self.trials), dict(zip(self.receipts, self.counts(), strict=True)))
        if not trial._counted:
            self.told += 1
            action.results += 1
            if self.failures.streaks:
                self.failures.succeed(action)
        for metric in trial._metrics or (REWARD,):
            if metric not in trial._counted:
                self.receipts[metric].receive(trial, action, self._asks)

    def _is_plain(self, trial: Trial) -> bool:
        """Whether it gives one pull of every metric, and nothing else."""
        is_whole = len(trial._metrics or (REWARD,)) == len(self.receipts)
        return is_whole and trial.n == 1 and trial.sem is None and trial.block is None

    def _undo(self, trial: Trial) -> None:
        """Take back a trial's outcome or its retraction, and with it what was concluded from that."""
        if trial.state == "retracted":
            self.retracted.discard(trial.id)
            del self._before_retraction[trial.id]
            self._count_use(self._action_of(trial), 1)
            self._mark_retimed(trial)
        if trial.state == "failed":
            self.failures.withdraw(self._action_of(trial))
        if trial._counted:
            self.defaulted.discard(trial.id)
            self._mark_corrected()
            self._drop_fits()
            self.refuted = None

    def _mark_corrected(self) -> None:
        self._is_corrected = True
        self.edition += 1
        self.revision += 1

    def _recount(self) -> None:
        for action in self.actions.values():
            action.results = 0
        counted = [trial for trial in self.trials if trial._counted and trial.state == "told"]
        self.told = len(counted)
        self._find_off_list()
        for trial in counted:
            self._action_of(trial).results += 1
        for metric, receipts in self.receipts.items():
            receipts.recount(self.trials, self.points, self._signs[metric])
        self._is_corrected = False

    def _drop_fits(self) -> None:
        self.era += 1
        for receipts in self.receipts.values():
            receipts.results.fit = None

    def _use(self, point: Where) -> Action:
        """The action at a point, with one more trial to its name."""
        key = point if isinstance(point, int) else self._codes(point)
        action = self.actions.get(key) or self._new_action(key)
        self._count_use(action, 1)
        return action

    def _count_use(self, action: Action, change: int) -> None:
        action.trials += change
        if not action.offerable:
            if action.trials:
                self._admit(action.point)
            else:
                self._mark_corrected()  # perhaps no trial lies outside the space any longer

    def _codes(self, values: list[Value]) -> tuple[float, ...]:
        if isinstance(self.space, Arms):  # a result off the list may bring a category with it
            columns = {name: [value] for name, value in zip(self.space.columns, values, strict=True)}
            self._reshape(self.space._with_categories(columns))
        return self.space.codes(values)

    def _new_action(self, key: int | tuple[float, ...]) -> Action:
        space = self.space
        if isinstance(key, int):
            assert space.rows is not None and key >= 0
            point = Point(tuple(space.rows[key].tolist()), key)
        else:
            point = Point(key, NO_ARM if isinstance(space, Arms) else space.find(key))
        row = key if isinstance(key, int) else None
        action = Action(len(self.actions), point, row, space.params(point.codes), self._admit(point))
        self.actions[key] = action
        self._tried.append(point.codes)
        if self.context is None:
            self.points.id_of(action, ())  # so that the action's index is its point's id
        return action

    def _admit(self, point: Point) -> bool:
        """Whether a point that has been used lies in the space."""
        offerable = point.arm != NO_ARM or (self.space.rows is None and self.space.holds(point.codes))
        if not offerable and not self.off_list:
            self.off_list = True
            self.revision += 1
        return offerable

    def _move_to(self, box: Box) -> None:
        """Place every action in another box, which gives all values the same codes."""
        self.space = box
        for action in self.actions.values():
            action.point = Point(action.point.codes, box.find(action.point.codes))
            action.offerable = self._admit(action.point)
        self._find_off_list()

    def _find_off_list(self) -> None:
        self.off_list = any(action.trials and not action.offerable for action in self.actions.values())

    def _reshape(self, space: Arms) -> None:
        if space is not self.space:
            self.space = space
            self.goal = self.goal.now(space, self.context)
            self.revision += 1


_STEPS: dict[type, Callable[..., Any]] = {
    events.Ask: Ledger._ask,
    events.Tell: Ledger._tell,
    events.Observe: Ledger._observe,
    events.Amend: Ledger._amend,
    events.Retract: Ledger._retract,
    events.Restore: Ledger._restore,
    events.Retime: Ledger._retime,
    events.Memo: Ledger._memo,
    events.Note: Ledger._note,
    events.Key: Ledger._key,
    events.Update: Ledger._update,
    events.Fail: Ledger._fail,
    events.AmendToFail: Ledger._fail,
    events.Expire: Ledger._expire,
    events.Fit: Ledger._fit,
    events.AddArms: Ledger._add_arms,
    events.RetireArms: Ledger._retire_arms,
    events.Refute: Ledger._refute,
}
