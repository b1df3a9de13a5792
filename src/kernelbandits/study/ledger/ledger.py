"""A study's state, as a fold over its events. Everything else that a bandit holds is a cache of this."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._censored import Bound, Reading, from_json, limit_of, side_of
from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.earlier import EarlierResults
from kernelbandits.gp.fitting.fit import Hyperparameters
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.box import boxes_with
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.used import UsedPoints, Where
from kernelbandits.study.ledger import events
from kernelbandits.study.ledger.events import Event
from kernelbandits.study.ledger.failures import Failures, Streak
from kernelbandits.study.ledger.measurement import ByMetric, Label, Measures, measures_of, overlaid
from kernelbandits.study.ledger.table import EXPIRED, FAILED, NEVER, PENDING, RETRACTED, TOLD, MetricColumns, TrialTable
from kernelbandits.study.ledger.turnover import FEW_PENDING, Turnover


class BeforeRetraction(NamedTuple):
    """What `Restore` must bring back."""

    state: int
    is_awaited: bool
    is_defaulted: bool


class Ledger:
    """All that is known of a study. It changes only by `apply`, and `study/checkpoint.py` must keep each attribute.

    Attributes:
        revision: Grows whenever what was worked out from the ledger cannot be mended by taking in the new results:
            with a correction, or a change to the settings or the space.
        goal: For the space and the constraints as they are now.
        settings: Those that updates have changed, by name.
        default_reward: If there is one, a trial is held among the pending until it expires, told or not.
        datasets: The results that count, for each metric in the order declared.
        arrivals: How many results have come to count, in all the metrics together.
        first_extreme: The arrival of the first result that `is_extreme` in its dataset, since whoever looks
            for mistakes last set this to None.
        last_correction: The latest event that made the recorded fits obsolete.
        now: The time of a trial that is given none: the latest time given, or else the count of trials.
        timed: Whether any time was given.
        in_order: Whether no trial has an earlier time than one before it.
        pending: The id of each pending trial's point, by the trial's id, in the order asked.
        expired: The ids of the expired trials, whose results may still come.
        defaulted: The ids of the trials that have the default reward because nothing was told.
        retracted: The ids of the trials whose results were retracted.
        stopped: The ids of the trials that were told a bound and lack a metric of the objective, as after a timeout.
        retired: The arms that are no longer offered.
        told: The count of trials that count as results, in any metric.
        observed: The count of results that nobody asked for.
        late: The count of results that came after their default had counted.
        is_hindsight: Whether an update changed what is assumed when there were results.
        refuted: Why the model was found to be wrong, if it was.
        drifts: For each metric that was found to change over time, that finding.
        earlier: The results of other studies that the models learn from.
        keys: The trials that each key stands for.
        memos: The values of the `Memo` events by topic, oldest first.
        asks: The count of trials just after the latest ask.
        trials_at_last_tell: The count of trials when one was last told its result.
        last_untimed: The id of the latest trial that took its time from the clock.
    """

    def __init__(self, goal: Goal, default_reward: ByMetric[Reading] | None = None) -> None:
        self.revision = 0
        self.goal = goal
        self.settings: dict[str, Any] = {}
        self.default_reward = default_reward
        self.points = UsedPoints(goal.space, goal.context)
        self.trials = TrialTable(goal.named, self.points)
        self.datasets = [Dataset(self.points, sign) for sign in goal.signs.values()]
        self.arrivals = 0
        self.first_extreme: int | None = None
        self.last_correction: Event | None = None
        self.now: float = 0
        self.timed = False
        self.in_order = True
        self.pending: dict[int, int] = {}
        self.turnover = Turnover()
        self.failures = Failures()
        self.expired: set[int] = set()
        self.defaulted: set[int] = set()
        self.retracted: set[int] = set()
        self.stopped: set[int] = set()
        self.retired: set[int] = set()
        self.told = 0
        self.observed = 0
        self.late = 0
        self.is_hindsight = False
        self.refuted: str | None = None
        self.drifts: dict[str, events.Drift] = {}
        self.earlier: list[events.Earlier] = []
        self.keys: dict[str, events.Key] = {}
        self.memos: dict[str, list[Any]] = {}
        self.asks = 0
        self.trials_at_last_tell = 0
        self.last_untimed = -1
        self.before_retraction: dict[int, BeforeRetraction] = {}
        self._deferred: set[str] = set()  # of "clock" and "results": what must be worked out again

    def apply(self, news: Iterable[Event]) -> None:
        for event in news:
            _STEPS[type(event)](self, event)
        if self._deferred:  # each costs a pass over the trials, so it is done once for all the corrections
            if "clock" in self._deferred:
                self.reset_clock()
            if "results" in self._deferred:
                self.recount()
            self._deferred.clear()

    def dataset(self, metric: str | None = None) -> Dataset:
        """By default, that of the first metric in the objective."""
        return self.datasets[self.goal.metrics.index(metric or self.goal.primary_metric)]

    def earlier_results(self, metric: str) -> list[EarlierResults]:
        own = (each for each in self.earlier if each.metric == metric)
        return [
            EarlierResults(each.name, each.inputs, list(map(from_json, each.rewards)), each.weights) for each in own
        ]

    def context_codes(self, context: list[Value] | None) -> tuple[float, ...]:
        return self.goal.context.codes(context) if self.goal.context and context else ()

    def finished(self) -> frozenset[tuple[float, ...]]:
        """The codes of the actions that trials have used, and that none is waiting for."""
        actions = self.points.actions
        awaited = {actions.point(self.trials.action(id)).codes for id in self.pending}
        return frozenset(map(tuple, actions.points(actions.with_trials()).codes.tolist())) - awaited

    def streaks(self) -> list[tuple[Streak, int]]:
        """The recent ones, each with its action's count of results.

        A trial that was stopped says nothing of the objective, so asks must avoid it as they avoid a failure.
        """
        trials, results = self.trials, self.points.actions.results
        stops = Failures()
        for id in sorted(self.stopped):
            if trials.states[id] == TOLD and id not in self.pending:
                stops.fail(trials.action(id), trials.point_ids[id], id + 1)
        streaks = [(each, results[each.action]) for each in self.failures.recent(trials.size)]
        return streaks + [(each, 0) for each in stops.recent(trials.size) if each.length == results[each.action]]

    def take_over_from(self, earlier: "Ledger") -> None:
        """Take the place of an abandoned ledger of this study, whose trials users may hold."""
        self.revision = earlier.revision + 1
        earlier.trials.become(self.trials)
        self.trials = earlier.trials

    # One step for each kind of event.

    def _ask(self, event: events.Ask) -> None:
        trials = self.trials
        id = trials.size
        self.pending[id] = self._open(event)
        self.asks = trials.size
        trials.reasons[id] = event.reason
        trials.blocks[id] = event.block
        if event.expected:
            trials.forecast_means[id], trials.forecast_stds[id] = event.expected
        if event.forecasts:
            for metric, forecast in zip(trials.metrics, event.forecasts, strict=True):
                if forecast:
                    metric.forecasts[id] = forecast

    def _tell(self, event: events.Tell) -> None:
        """Also the second half of an amendment. A result counts at once, unless its trial's window is still open."""
        id, self.trials_at_last_tell = event.trial, self.trials.size
        if self.trials.states[id] != PENDING:
            self._reopen(id)
        if event.point is not None:
            self._move(id, event.point)
        is_expected = event.point is None and id in self.pending
        if self.default_reward is None:
            self.pending.pop(id, None)
        self._enter(id, event.measures, event.block)
        if not is_expected:
            self._invalidate_fantasies()

    def _observe(self, event: events.Observe) -> None:
        id = self.trials.size
        self._open(event)
        self.trials.is_observed[id] = True
        self.observed += 1
        self._enter(id, event.measures, event.block)

    def _observe_all(self, event: events.ObserveAll) -> None:
        """What `_observe` would do for each result, on whole arrays."""
        trials, points = self.trials, self.points
        rows = slice(trials.size, trials.size + len(event.points))
        actions = points.actions_at(event.points)
        point_ids = points.ids_of(actions, event.contexts)
        for counts in (points.actions.trials, points.actions.results):
            np.add.at(np.asarray(counts), actions, 1)
        for action in takewhile(lambda _: self.failures.streaks, actions.data):
            self.failures.succeed(action)
        self.observed += len(actions)
        self.told += len(actions)

        trials.reserve(rows.stop)
        trials.put(rows, point_ids=point_ids, states=TOLD, is_observed=True)
        values, pulls, errors = event.measures.T
        if event.times is not None:
            trials.put(rows, times=event.times, is_timed=~np.isnan(event.times))
        if event.blocks is not None:
            trials.blocks[rows] = event.blocks
        if event.probabilities is not None:
            trials.put(rows, probabilities=event.probabilities)
        for id, key in enumerate(event.keys or (), rows.start):
            self._key(events.Key(key, "", id))
        if trials.names:
            by_name = dict(zip(trials.names, values, strict=True))
            trials.put(rows, objectives=self.goal.reward_of(by_name, points.locate(point_ids).codes))
        if len(untimed := np.flatnonzero(~np.asarray(trials.is_timed[rows]))):
            self.last_untimed = rows.start + untimed.item(-1)

        is_told = ~np.isnan(values)  # a row for each metric
        counts = is_told.ravel("F").cumsum().reshape(is_told.shape, order="F")  # they arrive trial by trial
        arrivals = np.where(is_told, self.arrivals + counts - 1, NEVER)
        for place, metric in enumerate(trials.metrics):
            metric.put(rows, values=values[place], pulls=pulls[place], errors=errors[place], arrivals=arrivals[place])
            metric.put(rows, asks=self.asks * is_told[place])

        # As in `_enter`, a result that is not plain invalidates the fantasies. Only the last such result matters.
        is_plain = (is_told & (pulls == 1) & np.isnan(errors)).all(axis=0) & (len(self.pending) >= FEW_PENDING)
        is_plain &= event.blocks is None or np.array([block is None for block in event.blocks])
        plain_from = rows.start + int(np.flatnonzero(~is_plain).max(initial=-1)) + 1
        self._count_until(plain_from, self._invalidate_fantasies)
        self._count_until(rows.stop, self._as_expected)

    def _count_until(self, size: int, note_turnover: Callable[[], None]) -> None:
        """Take in the rows of the table up to `size`, which hold observations."""
        trials = self.trials
        ids, trials.size = np.arange(trials.size, size), size
        if not len(ids):
            return
        note_turnover()
        self.reset_clock()
        extremes = []
        for metric, data in zip(trials.metrics, self.datasets, strict=True):
            arrivals, start = np.asarray(metric.arrivals), data.size
            trials.add_results(metric, ids[arrivals[ids] != NEVER], data)
            self.arrivals += data.size - start
            if (is_extreme := np.asarray(data.is_extreme[start : data.size])).any():
                extremes.append(metric.arrivals[data.trial_ids[start + int(is_extreme.argmax())]])
        if self.first_extreme is None:
            self.first_extreme = min(extremes, default=None)

    def _amend(self, event: events.Amend) -> None:
        self._undo(event)
        self._tell(event)

    def _retract(self, event: events.Retract) -> None:
        id, states = event.trial, self.trials.states
        before = BeforeRetraction(states[id], id in self.pending, id in self.defaulted)
        self._undo(event)
        self.before_retraction[id] = before
        if before.state == TOLD:
            self.retracted.add(id)
        self._count_use(self.trials.action(id), -1)
        self._mark_retimed(event)
        self._end(id, RETRACTED)

    def _restore(self, event: events.Restore) -> None:
        id, trials = event.trial, self.trials
        before = self.before_retraction[id]
        self._undo(event)
        trials.states[id] = before.state
        if before.is_awaited:
            self.pending = dict(sorted([*self.pending.items(), (id, trials.point_ids[id])]))
        elif before.state == TOLD:
            self._enter(id, trials.measures(id), trials.blocks[id])
        if before.is_defaulted:
            self.defaulted.add(id)
        if before.state == EXPIRED:
            self.expired.add(id)
        if before.state == FAILED:
            self.failures.fail(trials.action(id), trials.point_ids[id], trials.size)
        self._invalidate_fantasies()

    def _retime(self, event: events.Retime) -> None:
        self.trials.times[event.trial] = event.time
        self.trials.is_timed[event.trial] = True
        self._mark_retimed(event)

    def _note(self, event: events.Note) -> None:
        self.trials.notes[event.trial] = event.notes

    def _key(self, event: events.Key) -> None:
        self.keys[event.key] = event
        if event.count == 1:
            self.trials.keys[event.trial] = event.key

    def _memo(self, event: events.Memo) -> None:
        self.memos.setdefault(event.topic, []).append(event.value)

    def _fail(self, event: events.Fail) -> None:
        id, trials = event.trial, self.trials
        self._undo(event)
        trials.clear_result(id)
        self.failures.fail(trials.action(id), trials.point_ids[id], trials.size)
        self._end(id, FAILED)

    def _expire(self, event: events.Expire) -> None:
        id, trials = event.trial, self.trials
        told = measures = trials.measures(id)
        if self.default_reward is not None:
            measures = overlaid(measures_of(trials.names, self.default_reward), told)
        if measures != told:
            self.defaulted.add(id)
        if any(measures):
            self.pending.pop(id, None)
            self._enter(id, measures, trials.blocks[id])
        else:
            self._end(id, EXPIRED)
            self.expired.add(id)

    def _fit(self, event: events.Fit) -> None:
        self.dataset(event.metric).fit = Hyperparameters(event.family, event.parameters, event.results)

    def _earlier(self, event: events.Earlier) -> None:
        self.earlier.append(event)
        self.revision += 1
        self._drop_fits(event)

    def _add_arms(self, event: events.AddArms) -> None:
        assert isinstance(self.points.space, Arms)
        self.points.space = self.points.space._extended(event.table)
        self._revise()

    def _retire_arms(self, event: events.RetireArms) -> None:
        self.retired.update(event.arms)

    def _restore_arms(self, event: events.RestoreArms) -> None:
        self.retired.difference_update(event.arms)

    def _refute(self, event: events.Refute) -> None:
        self.refuted = event.reason

    def _drift(self, event: events.Drift) -> None:
        self.drifts[event.metric] = event
        if event.since is None:
            del self.drifts[event.metric]
        self._mark_corrected()

    def _update(self, event: events.Update) -> None:
        settings, points = event.settings, self.points
        if event.parameters:
            settings = settings | boxes_with(event.parameters, space=points.space, context=points.context)
        self.settings = self.settings | settings
        self.is_hindsight |= event.hindsight
        if event.hindsight and settings.keys() & {"model", "metrics"}:
            self.refuted = None
        self.default_reward = settings.get("default_reward", self.default_reward)
        points.context = settings.get("context", points.context)
        if "space" in settings:
            points.move_to(settings["space"])
        self._revise(settings)
        signs = [data.sign for data in self.datasets]
        if settings.keys() & {"constraints", "cost"} and [*self.goal.signs.values()] != signs:
            self.recount()
        if settings.keys() & {"space", "context", "model", "metrics"}:
            self._drop_fits(event)

    # Trials and their points.

    def _open(self, event: events.Ask | events.Observe) -> int:
        """Add a pending trial. Gives the id of its point."""
        trials, points = self.trials, self.points
        id = trials.size
        if id == trials.room:
            trials.grow()
        action = points.action_at(event.point)
        points.actions.trials[action] += 1
        if points.actions.is_outside[action]:
            self._count_outside(1)
        point_id = points.id_of(action, self.context_codes(event.context)) if event.context else action
        trials.point_ids[id] = point_id
        trials.size = id + 1
        if event.probability is not None:
            trials.probabilities[id] = event.probability
        if event.key is not None:
            self._key(events.Key(event.key, "", id))
        if event.time is None:
            trials.times[id] = self.now
            self.last_untimed = id
            self.now += not self.timed
            if "clock" in self._deferred:  # so this time is yet to be put right, in the datasets too
                self._mark_corrected()
        else:
            trials.times[id] = event.time
            trials.is_timed[id] = True
            self._advance_clock(id)
        return point_id

    def _end(self, id: int, state: int) -> None:
        """With no result that counts."""
        self.pending.pop(id, None)
        self.expired.discard(id)
        self.trials.states[id] = state
        self._invalidate_fantasies()

    def _move(self, id: int, point: Where) -> None:
        """Give a trial other parameters. Its forecasts and its probability were for the old ones."""
        trials, points = self.trials, self.points
        action = points.action_at(point)
        self._count_use(action, 1)
        self._count_use(trials.action(id), -1)
        trials.probabilities[id] = trials.forecast_means[id] = math.nan
        for metric in trials.metrics:
            metric.forecasts.pop(id, None)
        trials.point_ids[id] = points.id_of(action, points.context_of(trials.point_ids[id]))
        if id in self.pending:
            self.pending[id] = trials.point_ids[id]

    def _count_use(self, action: int, change: int) -> None:
        self.points.actions.trials[action] += change
        if self.points.actions.is_outside[action]:
            self._count_outside(change)

    def _count_outside(self, change: int) -> None:
        """A posterior on the listed arms alone will not do for a trial outside them, which may also add a category."""
        points = self.points
        had_any = points.trials_outside > 0
        points.trials_outside += change
        if had_any != (points.trials_outside > 0) or points.space is not self.goal.space:
            self._revise()

    def _revise(self, settings: Mapping[str, Any] | None = None) -> None:
        self.goal = self.goal.now(self.points.space, self.points.context, settings)
        self.revision += 1

    # Results.

    def _reopen(self, id: int) -> None:
        """Make way for another result of a trial that is not pending."""
        trials = self.trials
        if id in self.defaulted:
            self.late += 1
            self.defaulted.discard(id)
            self._mark_corrected()
        elif any(metric.arrivals[id] != NEVER and not metric.measure(id) for metric in trials.metrics):
            self._mark_corrected()  # a metric that was amended away may be back
        self.expired.discard(id)
        trials.clear_result(id)

    def _enter(self, id: int, measures: Measures, block: Label | None) -> None:
        """Give a trial its result. Unless the trial is still pending, count each metric that does not count yet."""
        trials = self.trials
        trials.states[id] = TOLD
        if block is not None:
            trials.blocks[id] = block
        if trials.names:
            values = {name: each[0] if each else math.nan for name, each in zip(trials.names, measures, strict=True)}
            codes = np.array(self.points.point(trials.point_ids[id]).codes)
            objective = self.goal.reward_of_one(values, codes)
            self.stopped.discard(id)
            if any(map(side_of, values.values())) and any(
                math.isnan(limit_of(values[name])) for name in self.goal.aimed_at
            ):
                self.stopped.add(id)
            trials.objectives[id], trials.objective_sides[id] = limit_of(objective), side_of(objective)
        counts = is_first = id not in self.pending
        if counts:
            if len(self.pending) >= FEW_PENDING and block is None and all(map(_is_one_pull, measures)):
                self._as_expected()
            else:
                self._invalidate_fantasies()
        for place, measure in enumerate(measures):
            metric = trials.metrics[place]
            if measure:
                value, metric.pulls[id], sem = measure
                if isinstance(value, Bound):
                    metric.sides[id], value = value.side, value.limit
                metric.values[id] = value
                if sem is not None:
                    metric.errors[id] = sem
            if metric.arrivals[id] != NEVER:
                is_first = False
            elif measure and counts:
                metric.arrivals[id] = self.arrivals
                metric.asks[id] = self.asks
                if self._add_to_dataset(self.datasets[place], metric, id, measure) and self.first_extreme is None:
                    self.first_extreme = self.arrivals
                self.arrivals += 1
        if is_first:
            action = self.points.action_of[trials.point_ids[id]]
            self.points.actions.results[action] += 1
            self.told += 1
            if self.failures.streaks:
                self.failures.succeed(action)

    def _add_to_dataset(self, data: Dataset, metric: MetricColumns, id: int, measure: Any) -> bool:
        """Add a result to its dataset. Gives whether it `is_extreme` there."""
        trials = self.trials
        is_extreme = data.append(
            id,
            trials.point_ids[id],
            measure,
            trials.blocks[id],
            trials.times[id],
            metric.asks[id],
            bool(trials.is_timed[id]),
        )
        if id in metric.forecasts:
            data.compare_with_forecast(*metric.forecasts[id])
        return is_extreme

    def _invalidate_fantasies(self) -> None:
        turnover = self.turnover
        turnover.invalidations += 1
        turnover.last_invalidation = turnover.last_end = self.trials.size
        if turnover.first_expected is not None:
            turnover.first_expected = None
            for data in self.datasets:
                data.as_expected_from = None

    def _as_expected(self) -> None:
        """A trial is about to give each metric the result that was expected of it."""
        self.turnover.last_end = self.trials.size
        if self.turnover.first_expected is None:
            self.turnover.first_expected = self.arrivals
            for data in self.datasets:
                data.as_expected_from = data.size

    # Corrections.

    def _undo(self, event: events.Amend | events.Retract | events.Restore | events.Fail) -> None:
        """Take back a trial's outcome or its retraction, and with it what was concluded from that."""
        id, trials = event.trial, self.trials
        if trials.states[id] == RETRACTED:
            self.retracted.discard(id)
            del self.before_retraction[id]
            self._count_use(trials.action(id), 1)
            self._mark_retimed(event)
        if trials.states[id] == FAILED:
            self.failures.withdraw(trials.action(id))
        if trials.has_counted(id):
            self.defaulted.discard(id)
            self._mark_corrected()
            self._drop_fits(event)
            self.refuted = None

    def _mark_corrected(self) -> None:
        self._deferred.add("results")
        self.revision += 1

    def _drop_fits(self, event: Event) -> None:
        self.last_correction = event
        for data in self.datasets:
            data.fit = None

    def recount(self) -> None:
        """Make the datasets again from the results as they now stand, in the order of their arrival."""
        trials = self.trials
        is_told = np.asarray(trials.states) == TOLD
        is_counted = [is_told & (np.asarray(metric.arrivals) != NEVER) for metric in trials.metrics]
        point_ids = np.asarray(trials.point_ids)[np.logical_or.reduce(is_counted)]
        self.told = len(point_ids)
        actions = self.points.actions
        np.asarray(actions.results)[:] = np.bincount(self.points.action_indices(point_ids), minlength=actions.room)
        for place, (name, sign) in enumerate(self.goal.signs.items()):
            changed_at = self.drifts[name].since if name in self.drifts else None
            data, metric = Dataset(self.points, sign, changed_at), trials.metrics[place]
            if sign == self.datasets[place].sign:
                data.fit = self.datasets[place].fit
            else:
                metric.forecasts.clear()
            ids = np.flatnonzero(is_counted[place] & ~np.isnan(metric.values))
            arrivals = np.asarray(metric.arrivals)[ids]
            trials.add_results(metric, ids[arrivals.argsort(kind="stable")], data)
            if self.turnover.first_expected is not None:
                data.as_expected_from = int(np.count_nonzero(arrivals < self.turnover.first_expected))
            self.datasets[place] = data

    # The clock.

    def _advance_clock(self, id: int) -> None:
        time = self.trials.times[id]
        self.in_order = self.in_order and (time >= self.now or not id)
        self.now = max(self.now, time) if self.timed else time
        self.timed = True
        self.trials.first_timed = min(self.trials.first_timed, id)

    def _mark_retimed(self, event: Any) -> None:
        """Note that a trial's time has changed or has ceased to count. Later trials may have taken theirs from it."""
        if self.trials.is_timed[event.trial]:
            self._deferred.add("clock")
            if self.trials.has_counted(event.trial) or event.trial < self.last_untimed:
                self._mark_corrected()
                self._drop_fits(event)

    def reset_clock(self) -> None:
        """Work out the clock again. It shows the latest time given so far to a trial not retracted, or else a count."""
        trials = self.trials
        times, is_timed, states = (
            np.asarray(each[: trials.size]) for each in (trials.times, trials.is_timed, trials.states)
        )
        sets_clock = is_timed & (states != RETRACTED)
        latest = np.maximum.accumulate(np.where(sets_clock, times, -math.inf))
        clock_after = np.where(latest > -math.inf, latest, np.arange(1, trials.size + 1))
        clock_before = np.r_[0.0, clock_after[:-1]]
        np.copyto(times, clock_before, where=~is_timed)
        self.timed = bool(sets_clock.any())
        self.now = clock_after.item(-1) if self.timed else trials.size
        self.in_order = not (sets_clock & (times < clock_before))[1:].any()
        trials.first_timed = int(sets_clock.argmax()) if self.timed else math.inf


def _is_one_pull(measure: Any) -> bool:
    return measure is not None and measure[1:] == (1, None) and not isinstance(measure[0], Bound)


_STEPS: dict[type, Callable[..., Any]] = {
    events.Ask: Ledger._ask,
    events.Tell: Ledger._tell,
    events.Observe: Ledger._observe,
    events.ObserveAll: Ledger._observe_all,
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
    events.Earlier: Ledger._earlier,
    events.AddArms: Ledger._add_arms,
    events.RetireArms: Ledger._retire_arms,
    events.RestoreArms: Ledger._restore_arms,
    events.Refute: Ledger._refute,
    events.Drift: Ledger._drift,
}
