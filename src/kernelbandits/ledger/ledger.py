"""A study's state, as a fold over its events. Everything else that a bandit holds is a cache of this."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.ledger import events
from kernelbandits.ledger.events import REWARD, Event, Where
from kernelbandits.ledger.failures import Failures
from kernelbandits.ledger.points import Action, PointTable
from kernelbandits.ledger.results import Results
from kernelbandits.ledger.trial import Trial
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.points import NO_ARM, Point, Points


class Ledger:
    """All that is known of a study. It changes only by `apply`.

    Attributes:
        sign: 1 or −1, which turns the user's rewards into ones of which more is better.
        revision: Grows whenever what was worked out from the ledger cannot be mended by taking in the new results.
        now: The time of a trial that is given none: the latest time given, or else the count of trials.
        timed: Whether any time was given.
        actions: By the arm's number on `Arms`, and by codes elsewhere.
        pending: The id of each pending trial's point, by the trial's id, in the order asked.
        expired: The same for expired trials, whose results may still come.
        observed: The count of results that nobody asked for.
        off_list: Whether any trial has used a point outside the space.
        refuted: Why the stated model was found to be wrong, if it was.
    """

    def __init__(self, space: Arms | Box, context: Box | None, sign: float) -> None:
        self.space = space
        self.context = context
        self.sign = sign
        self.revision = 0
        self.now: float = 0
        self.timed = False
        self.trials: list[Trial] = []
        self.actions: dict[int | tuple[float, ...], Action] = {}
        self.points = PointTable(len(space.columns), len(context.columns) if context else 0)
        self.pending: dict[int, int] = {}
        self.expired: dict[int, int] = {}
        self.failures = Failures()
        self.retired: set[int] = set()
        self.observed = 0
        self.off_list = False
        self.refuted: str | None = None
        self._results: defaultdict[str, Results] = defaultdict(Results)
        self._forecasts: dict[int, list[float]] = {}
        self._asks = 0
        self._tried = np.empty((0, len(space.columns)))

    def apply(self, news: Iterable[Event]) -> None:
        for event in news:
            _STEPS[type(event)](self, event)

    def results(self, metric: str = REWARD) -> Results:
        return self._results[metric]

    def played(self, most: int) -> Points:
        """The latest distinct actions that have results and lie in the space, the newest first."""
        points: list[Point] = []
        for action in reversed(self.actions.values()):
            if len(points) == most:
                break
            if action.results and action.offerable:
                points.append(action.point)
        return Points.of(points, len(self.space.columns))

    def tried(self) -> Floats:
        """The codes of every action, in the order first used."""
        if len(self._tried) < len(self.actions):
            new = islice(self.actions.values(), len(self._tried), None)
            self._tried = np.vstack([self._tried, [action.point.codes for action in new]])
        return self._tried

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
        trial, point_id = self._open(event.point, event.context, event.time)
        self._asks += 1
        self.pending[trial.id] = point_id
        if event.forecast:
            self._forecasts[trial.id] = event.forecast

    def _tell(self, event: events.Tell) -> None:
        trial = self.trials[event.trial]
        point_id = self.pending.pop(trial.id) if trial.id in self.pending else self.expired.pop(trial.id)
        if event.point is not None:
            point_id = self._move(trial, event.point)
        self._close(trial, point_id, event)
        if trial.id in self._forecasts:
            self._watch(trial, event)

    def _observe(self, event: events.Observe) -> None:
        trial, point_id = self._open(event.point, event.context, event.time)
        self.observed += 1
        self._close(trial, point_id, event)

    def _fail(self, event: events.Fail) -> None:
        trial = self.trials[event.trial]
        point_id = self.pending.pop(trial.id) if trial.id in self.pending else self.expired.pop(trial.id)
        self._forecasts.pop(trial.id, None)
        trial.state = "failed"
        self.failures.fail(self.points.actions[point_id], point_id, len(self.trials))

    def _expire(self, event: events.Expire) -> None:
        self.expired[event.trial] = self.pending.pop(event.trial)
        self.trials[event.trial].state = "expired"

    def _fit(self, event: events.Fit) -> None:
        self._results[event.metric].fit = event

    def _add_arms(self, event: events.AddArms) -> None:
        assert isinstance(self.space, Arms)
        self._reshape(self.space._extended(event.table))

    def _retire_arms(self, event: events.RetireArms) -> None:
        self.retired.update(event.arms)

    def _refute(self, event: events.Refute) -> None:
        self.refuted = event.reason

    # What the steps share.

    def _open(self, point: Where, context: list[Value] | None, time: float | None) -> tuple[Trial, int]:
        """A new pending trial, and the id of its point."""
        action = self._use(point)
        trial = Trial(len(self.trials), action.row, action.params, None, self.now if time is None else time)
        self.trials.append(trial)
        if time is not None:
            self.now = max(self.now, time) if self.timed else time
            self.timed = True
        elif not self.timed:
            self.now += 1
        if self.context is None:
            return trial, action.index
        codes = self.context.codes(context or ())
        trial._context = self.context.params(codes)
        return trial, self.points.id_of(action, codes)

    def _move(self, trial: Trial, point: Where) -> int:
        """Give a trial other parameters, and return the id of its new point."""
        action = self._use(point)
        trial.arm = action.row
        trial._params = action.params
        self._forecasts.pop(trial.id, None)
        context = list(trial._context.values()) if trial._context else None
        return self.points.id_of(action, self.context_codes(context))

    def _close(self, trial: Trial, point_id: int, result: events.Tell | events.Observe) -> None:
        trial.state = "told"
        trial.reward = result.reward
        action = self.points.actions[point_id]
        action.results += 1
        if self.failures.streaks:
            self.failures.succeed(action)
        self._results[result.metric].append(point_id, self.sign * result.reward, result.weight, trial.time, self._asks)

    def _watch(self, trial: Trial, event: events.Tell) -> None:
        mean, deviation = self._forecasts.pop(trial.id)
        if self._results[event.metric].watch((self.sign * event.reward - mean) / deviation, trial.time):
            self._forecasts.clear()  # they were made before the jump was known

    def _use(self, point: Where) -> Action:
        """The action at a point, with one more trial to its name."""
        key = point if isinstance(point, int) else self._codes(point)
        action = self.actions.get(key) or self._new_action(key)
        action.trials += 1
        return action

    def _codes(self, values: list[Value]) -> tuple[float, ...]:
        if isinstance(self.space, Arms):  # a result off the list may bring a category with it
            columns = {name: [value] for name, value in zip(self.space.columns, values, strict=True)}
            self._reshape(self.space._with_categories(columns))
        return self.space.codes(values)

    def _new_action(self, key: int | tuple[float, ...]) -> Action:
        space = self.space
        if isinstance(key, int):
            assert space.rows is not None and key >= 0
            arm = key
            codes = tuple(space.rows[key].tolist())
        else:
            arm = NO_ARM if isinstance(space, Arms) else space.find(key)
            codes = key
        offerable = arm != NO_ARM or (space.rows is None and space.holds(codes))
        if not offerable and not self.off_list:
            self.off_list = True
            self.revision += 1
        row = key if isinstance(key, int) else None
        action = self.actions[key] = Action(len(self.actions), Point(codes, arm), row, space.params(codes), offerable)
        if self.context is None:
            self.points.id_of(action, ())  # so that the action's index is its point's id
        return action

    def _reshape(self, space: Arms) -> None:
        if space is not self.space:
            self.space = space
            self.revision += 1


_STEPS: dict[type, Callable[..., Any]] = {
    events.Ask: Ledger._ask,
    events.Tell: Ledger._tell,
    events.Observe: Ledger._observe,
    events.Fail: Ledger._fail,
    events.Expire: Ledger._expire,
    events.Fit: Ledger._fit,
    events.AddArms: Ledger._add_arms,
    events.RetireArms: Ledger._retire_arms,
    events.Refute: Ledger._refute,
}
