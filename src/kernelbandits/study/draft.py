"""Users' requests, checked against the ledger and turned into events."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from kernelbandits._checks import shown, warn, whole
from kernelbandits.ledger.events import AddArms, Ask, Event, Expire, Fail, Observe, Refute, RetireArms, Tell, Where
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.trial import Trial
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.spaces.rounding import is_rounding
from kernelbandits.study.clock import time_of
from kernelbandits.study.queries import read_arms
from kernelbandits.study.setup import Setup


class Drafted(Protocol):
    """As much of a `Study` as a draft uses."""

    setup: Setup
    ledger: Ledger
    torn: bool


class Draft:
    """Requests that will be recorded together, or not at all.

    Each is checked against the study as it was at the last `settle`, so between two make at most one about a trial.
    A method that returns a bool says whether the study did not have this already.
    """

    __slots__ = ("_new_trials", "_study", "events", "settled")

    def __init__(self, study: Drafted) -> None:
        self.settled: list[Event] = []
        self.events: list[Event] = []  # since then
        self._study = study
        self._new_trials = 0

    @property
    def trials(self) -> list[Trial]:
        """Do not change the list."""
        return self._study.ledger.trials

    def settle(self) -> None:
        """Apply the requests made so far to the ledger, so that those that follow see them."""
        if self.events:
            self._study.torn = True
            self._study.ledger.apply(self.events)
            self.settled += self.events
            self.events = []
            self._new_trials = 0

    def trial(self, trial_or_id: Any) -> Trial:
        """The study's own object for a trial."""
        trials = self._study.ledger.trials
        given = trial_or_id if isinstance(trial_or_id, Trial) else None
        if given is not None and given.id < len(trials) and trials[given.id] is given:
            return given
        id = whole("trial", trial_or_id) if given is None else given.id
        if not 0 <= id < len(trials):
            known = f"ids run from 0 to {len(trials) - 1}" if trials else "none has been asked"
            raise ValueError(f"there is no trial {id}; {known}")
        own = trials[id]
        if given is not None and own.state != "told" and own._params != given._params:
            raise ValueError(f"{given!r} belongs to another bandit; here trial {id} has the parameters {own.params}")
        return own

    def locate(self, point: Any, what: str = "point", outside: bool = False) -> Where:
        """The number of the arm at an index or at some parameters; otherwise the parameters' values.

        With `outside`, these may lie beyond the declared ranges and, on `Arms`, categories.
        """
        space = self._study.ledger.space
        if not isinstance(space, Arms):
            return space.values(space.codes(space.meant(point, what), not outside))
        if not isinstance(point, Mapping):
            if np.ndim(point) or isinstance(point, str):
                raise TypeError(f"{what} must be an arm's index or a mapping of parameters, got {shown.repr(point)}")
            return whole(f"{what}, an arm's index,", point, 0, len(space) - 1)
        values = space.meant(space._completed(point), what)
        if outside:
            space = space._with_categories({name: [value] for name, value in zip(space.columns, values, strict=True)})
            if space is not self._study.ledger.space:
                self._check_width(space)
        codes = space.codes(values, not outside)
        if (arm := space.find(codes)) != NO_ARM:
            return arm
        if self._study.setup.indexed_by_arm:
            raise ValueError(f"{what} {dict(point)} is none of the arms, and this model is indexed by arm")
        return space.values(codes)

    def tell(self, trial_or_id: Any, reward: Any, params: Any = None) -> bool:
        """`params` may name only the parameters that changed."""
        trial = self.trial(trial_or_id)
        reward = self._study.setup.checked_reward(reward)
        used = None if params is None else self._used_instead(trial, params)
        if trial.state == "told":
            if trial.reward == reward and used is None:
                return False
            elsewhere = "" if used is None else " at other parameters"
            raise ValueError(
                f"trial {trial.id} was already told {trial.reward!r} at {trial.params}, so it cannot be told {reward!r}"
                f"{elsewhere}; record another measurement as a new result (observe)"
            )
        if trial.state == "failed":
            raise ValueError(
                f"trial {trial.id} was marked as failed; record a later measurement as a new result (observe)"
            )
        self.events.append(Tell(trial.id, reward, used))
        return True

    def observe(self, point: Any, reward: Any, context: Any = None, time: Any = None, outside: bool = False) -> int:
        """A result that nobody asked for. Gives its trial's id."""
        where = self.locate(point, outside=outside)
        seen = self._study.setup.checked_context(context)
        when = time_of(time)
        return self._new_trial(Observe(where, self._study.setup.checked_reward(reward), seen, when))

    def observe_table(self, table: Any, reward: str, time: str | None) -> None:
        columns = named_columns(table, "table")
        if columns is None:
            raise TypeError(
                f"table must be a frame, a mapping of columns or a list of mappings, got {shown.repr(table)}"
            )
        space = self._study.ledger.space
        chosen = list(space.columns)
        seen = list(self._study.setup.context.columns) if self._study.setup.context else []
        if isinstance(space, Arms):
            has_others = bool(columns.keys() - {*chosen, *seen, reward, time})
            lacking = space.descriptors.lacking(chosen, columns, others=has_others)
            chosen = [name for name in chosen if name in columns or name in lacking]
        if missing := [name for name in [*chosen, *seen, reward, *([time] if time else [])] if name not in columns]:
            raise ValueError(f"table has no column {missing[0]!r}; its columns are {list(columns)}")
        for row in range(len(columns[reward])):
            point = {name: columns[name][row] for name in chosen}
            context = {name: columns[name][row] for name in seen}
            try:
                self.observe(point, columns[reward][row], context or None, columns[time][row] if time else None)
            except (TypeError, ValueError) as error:
                raise type(error)(f"row {row} of the table: {error}") from None

    def start(self, point: Any, context: Any = None, time: Any = None) -> int:
        """A pending trial at a point that someone else chose, which may lie outside. Gives its id."""
        return self._new_trial(
            Ask(self.locate(point, outside=True), self._study.setup.checked_context(context), time_of(time))
        )

    def observe_failure(self, point: Any, context: Any = None, time: Any = None) -> None:
        """A failure that nobody asked for."""
        id = self.start(point, context, time)
        self.events.append(Fail(id))

    def fail(self, trial_or_id: Any) -> bool:
        trial = self.trial(trial_or_id)
        if trial.state == "told":
            raise ValueError(f"trial {trial.id} was already told {trial.reward!r}, so it cannot fail")
        if trial.state != "failed":
            self.events.append(Fail(trial.id))
        return trial.state != "failed"

    def expire(self, trial_or_id: Any) -> bool:
        trial = self.trial(trial_or_id)
        if trial.state == "pending":
            self.events.append(Expire(trial.id))
        return trial.state == "pending"

    def expire_overdue(self, limit: float, time: float | None) -> None:
        """Expire each trial that by `time` has been pending for longer than `limit`."""
        ledger = self._study.ledger
        now = ledger.now if time is None else time
        self.events += [Expire(id) for id in ledger.pending if now - ledger.trials[id].time > limit]

    def add_arms(self, table: Any) -> list[int]:
        """Gives the indices of the new arms."""
        space = self._study.ledger.space
        if not isinstance(space, Arms):
            raise ValueError("adding arms needs a space of Arms, and this bandit's is a dict of parameters")
        if self._study.setup.indexed_by_arm:
            raise ValueError("arms cannot be added, as the model is indexed by arm (Precomputed, or a mean per arm)")
        if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
            table = [table]
        grown = space._extended(space._all_meant(table, "the table of new arms"))
        self._check_width(grown)
        rows = [grown.values(row) for row in grown.rows[len(space) :].tolist()]
        self.events.append(AddArms({name: [row[i] for row in rows] for i, name in enumerate(space.columns)}))
        return list(range(len(space), len(grown)))

    def retire_arms(self, arms: Any) -> list[int]:
        """Gives those that were not retired already."""
        named = np.flatnonzero(read_arms(self._study.ledger.space, arms, "retire_arms")).tolist()
        new = [arm for arm in named if arm not in self._study.ledger.retired]
        if new:
            self.events.append(RetireArms(new))
        return new

    def refute(self, reason: str) -> None:
        if not self._study.ledger.refuted:
            self.events.append(Refute(reason))

    def _new_trial(self, event: Ask | Observe) -> int:
        self.events.append(event)
        self._new_trials += 1
        return len(self._study.ledger.trials) + self._new_trials - 1

    def _check_width(self, space: Arms) -> None:
        Encoding(self._study.setup.model, space, self._study.setup.context)  # refuses too many categories

    def _used_instead(self, trial: Trial, params: Any) -> Where | None:
        """The point really used, if it is not the trial's own."""
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a mapping of parameters, got {shown.repr(params)}")
        used = self.locate(self._changed(trial._params, params), "params", outside=True)
        return None if used == self.locate(trial._params, "params", outside=True) else used

    def _changed(self, asked: dict[str, Value], params: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters with some changed. A name takes its descriptors along, and rounding is no change."""
        changes = {name: value for name, value in params.items() if not _is_same(value, asked.get(name, ()))}
        if isinstance(self._study.ledger.space, Arms):
            descriptors = self._study.ledger.space.descriptors
            evident = {name: value for name, value in changes.items() if descriptors.are_evident(name)}
            changes |= descriptors.following(evident, params)
            for name, value in descriptors.implied(changes).items():
                if name not in changes and name not in params and value != asked[name]:
                    warn(
                        f"{name} stays at {asked[name]!r} as asked, though the arm of that name has {value!r}; "
                        "give it too, to say which was used"
                    )
        return asked | changes


def _is_same(value: Any, asked: Any) -> bool:
    if isinstance(value, np.float32) and isinstance(asked, float):
        return is_rounding(float(value), asked, abs(asked))
    return type(value) is type(asked) and bool(value == asked)
