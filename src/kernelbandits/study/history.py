"""A study's state, as a fold over its events. Everything else that a bandit holds is a cache of this.

An event is a JSON array; docs/storage.md lists them. A point is an arm's number, or a list of values.
"""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from kernelbandits.spaces import Arms, Value
from kernelbandits.study.failures import Failures
from kernelbandits.study.points import Action, Sites
from kernelbandits.study.results import Results
from kernelbandits.study.setup import Setup
from kernelbandits.study.trial import Trial

Event: TypeAlias = list[Any]
Point: TypeAlias = int | list[Value]

BULK = 64  # so many results between two asks are taken in at once, not one by one


class History:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.space, self.sign = setup, setup.space, setup.sign
        self.trials: list[Trial] = []
        self.results = Results()
        self.actions: dict[int | tuple[float, ...], Action] = {}
        self.sites = Sites(len(setup.space.columns) + (len(setup.context.columns) if setup.context else 0))
        self.pending: dict[int, int] = {}  # trial → site, in the order asked
        self.unanswered: dict[int, int] = {}  # the same, for expired trials
        self.failures = Failures()
        self.retired: set[int] = set()
        self.fit: tuple[int, list[float]] | None = None  # the count of results, and θ
        self.edition = 0  # changes with the space, and when a point off the list first appears
        self.off_list = False
        self.refuted: str | None = None
        self.latest: float | None = None  # the latest time that the user gave
        self.asked_at, self.bulk_at = 0, 0  # counts of results
        self._forecasts: dict[int, list[float]] = {}

    def apply(self, events: Iterable[Event]) -> None:
        for event in events:
            _STEPS[event[0]](self, *event[1:])

    @property
    def now(self) -> float:
        """The time of a trial that is given none."""
        return len(self.trials) if self.latest is None else self.latest

    @property
    def last_bulk(self) -> int:
        count = len(self.results.sites)
        return count if count - self.asked_at >= BULK else self.bulk_at

    def _action(self, point: Point) -> Action:
        space = self.space
        if isinstance(point, int):
            key: int | tuple[float, ...] = point
        else:
            if isinstance(space, Arms):
                self._reshape(space._with_categories({n: [v] for n, v in zip(space.columns, point, strict=True)}))
            key = self.space.codes(point)
        if (action := self.actions.get(key)) is not None:
            return action
        if isinstance(key, int):
            assert space.rows is not None and key >= 0
            row, codes = key, tuple(space.rows[key].tolist())
        else:
            row, codes = -1 if isinstance(space, Arms) else space.find(key), key
        offerable = row >= 0 or (space.rows is None and space.holds(codes))
        if not offerable and not self.off_list:
            self.off_list, self.edition = True, self.edition + 1
        action = self.actions[key] = Action(len(self.actions), row, codes, self.space.params(codes), offerable)
        return action

    def _reshape(self, space: Arms) -> None:
        if space is not self.space:
            self.space, self.edition = space, self.edition + 1

    def _open(self, point: Point, context: list[Value] | None, time: float | None) -> tuple[Trial, int]:
        action, declared = (type(point) is int and self.actions.get(point)) or self._action(point), self.setup.context
        codes = declared.codes(context) if declared and context else ()
        action.trials += 1
        trial = Trial(
            len(self.trials),
            point if isinstance(point, int) else None,
            action.params,
            declared.params(codes) if declared else None,
            self.now if time is None else time,
        )
        if time is not None:
            self.latest = max(time, -math.inf if self.latest is None else self.latest)
        self.trials.append(trial)
        return trial, self.sites.number(action, codes)

    def _close(self, trial: Trial, site: int, reward: float) -> None:
        trial.state, trial.reward = "told", reward
        action = self.sites.actions[site]
        action.results += 1
        action.average += self.sign * reward / action.results - action.average / action.results
        if self.failures.streaks:
            self.failures.succeed(action)
        self.results.append(site, self.sign * reward, trial.time)

    def _ask(self, point: Point, context: Any, time: float | None, forecast: list[float] | None = None) -> None:
        self.bulk_at, self.asked_at = self.last_bulk, len(self.results.sites)
        trial, site = self._open(point, context, time)
        self.pending[trial.id] = site
        if forecast:
            self._forecasts[trial.id] = forecast

    def _observe(self, point: Point, context: Any, time: float | None, reward: float) -> None:
        self._close(*self._open(point, context, time), reward)

    def _site_of(self, id: int) -> int:
        return self.pending.pop(id) if id in self.pending else self.unanswered.pop(id)

    def _tell(self, id: int, reward: float, used: Point | None = None) -> None:
        trial, site = self.trials[id], self._site_of(id)
        forecast = self._forecasts.pop(id, None)
        if used is not None:
            action, declared, forecast = self._action(used), self.setup.context, None
            action.trials += 1
            trial.arm, trial._params = used if isinstance(used, int) else None, action.params
            site = self.sites.number(action, declared.codes(trial._context.values()) if declared else ())  # type: ignore[union-attr]
        self._close(trial, site, reward)
        if forecast and self.results.watch((self.sign * reward - forecast[0]) / forecast[1], trial.time):
            self._forecasts.clear()  # they were made before the jump was known

    def _fail(self, id: int) -> None:
        site = self._site_of(id)
        self._forecasts.pop(id, None)
        self.trials[id].state = "failed"
        self.failures.fail(self.sites.actions[site], site, len(self.trials))

    def _expire(self, id: int) -> None:
        self.trials[id].state, self.unanswered[id] = "expired", self.pending.pop(id)

    def _fit(self, count: int, theta: list[float]) -> None:
        self.fit = count, theta

    def _add(self, table: dict[str, list[Value]]) -> None:
        assert isinstance(self.space, Arms)
        self._reshape(self.space._extended(table))

    def _retire(self, arms: list[int]) -> None:
        self.retired.update(arms)

    def _refute(self, reason: str) -> None:
        self.refuted = reason

    def adopt(self, trials: list[Trial]) -> None:
        """Take over the objects of an abandoned history of this study, which users may hold, and put them right."""
        for id, (held, own) in enumerate(zip(trials, self.trials, strict=False)):
            for name in Trial.__slots__:
                setattr(held, name, getattr(own, name))
            self.trials[id] = held


_KINDS = ("ask", "observe", "tell", "fail", "expire", "fit", "add", "retire", "refute")
_STEPS: dict[str, Any] = {kind: getattr(History, f"_{kind}") for kind in _KINDS}
