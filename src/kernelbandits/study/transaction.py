"""Users' requests, checked against the ledger and turned into events."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, cast

import numpy as np

from kernelbandits._checks import shown, whole
from kernelbandits._numeric import Bools
from kernelbandits._phrases import abridged
from kernelbandits.spaces import Arms
from kernelbandits.spaces.masks import read_arms
from kernelbandits.spaces.used import Where
from kernelbandits.study.clock import time_of
from kernelbandits.study.earlier import Results, events_for
from kernelbandits.study.ledger.events import (
    AddArms,
    Amend,
    AmendToFail,
    Ask,
    Drift,
    Event,
    Expire,
    Fail,
    Key,
    Memo,
    Note,
    Observe,
    ObserveAll,
    Refute,
    Restore,
    RestoreArms,
    Retime,
    RetireArms,
    Retract,
    Tell,
)
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.ledger.measurement import Label, Measurement, overlaid
from kernelbandits.study.ledger.table import PENDING
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.locating import locate, used_instead
from kernelbandits.study.measurement import checked_label, checked_probability, with_notes
from kernelbandits.study.setup import Setup
from kernelbandits.study.trials import Trials, last_reward, result_in_words
from kernelbandits.study.updating import arms_to_change, update_of


class KeyReused(ValueError):
    """Two different requests carry one key."""


class StudyState(Protocol):
    """As much of a `Study` as a transaction uses."""

    ledger: Ledger
    dirty: bool
    is_hindsight: bool

    @property
    def setup(self) -> Setup: ...


class Transaction:
    """Requests that will be recorded together, or not at all.

    Each is checked against the study as it was at the last `flush`, so make at most one request about a trial
    between two flushes.
    A method that returns a bool says whether the study did not have this already.
    """

    flushed: Sequence[Event] = ()
    _new_trials = 0

    def __init__(self, study: StudyState) -> None:
        self._study = study
        self.events: list[Event] = []  # since the last `flush`

    @property
    def trials(self) -> Trials:
        return Trials(self._study.ledger.trials)

    @property
    def setup(self) -> Setup:
        return self._study.setup

    @property
    def now(self) -> float:
        """The study's clock, as of the last `flush`."""
        return self._study.ledger.now

    @property
    def trials_at_last_tell(self) -> int:
        return self._study.ledger.trials_at_last_tell

    def flush(self) -> None:
        """Apply the requests made so far to the ledger, so that those that follow see them."""
        if self.events:
            self._study.dirty = True
            self._study.ledger.apply(self.events)
            self.flushed = cast(list[Event], self.flushed or [])
            self.flushed += self.events
            self.events = []
            self._new_trials = 0

    def discard(self) -> None:
        """Forget the requests made since the last `flush`."""
        self.events = []
        self._new_trials = 0

    def once(self, key: str, request: str, make: Callable[[], range]) -> range:
        """The ids of the trials that `make` adds, unless a request with this key has made them already.

        Raises:
            KeyReused: If that was another `request`.
        """
        if earlier := self._study.ledger.keys.get(key):
            if earlier.request != request:
                raise KeyReused(f"the key {shown.repr(key)} was used for another request; give each its own")
            return range(earlier.trial, earlier.trial + earlier.count)
        ids = make()
        self.events.append(Key(key, request, ids.start, len(ids)))
        return ids

    def trial(self, trial_or_id: Any) -> Trial:
        """As this study has it. Text stands for the trial that has this key."""
        table = self._study.ledger.trials
        if isinstance(trial_or_id, str):
            if keyed := self.trial_with_key(trial_or_id):
                return keyed
            raise ValueError(f"no trial has the key {shown.repr(trial_or_id)}; an id must be given as a whole number")
        given = trial_or_id if isinstance(trial_or_id, Trial) else None
        if given is not None and given._table is table and given.id < table.size:
            return given
        id = whole("trial", trial_or_id) if given is None else given.id
        if not 0 <= id < table.size:
            known = f"ids run from 0 to {table.size - 1}" if table.size else "none has been asked"
            raise ValueError(f"there is no trial {id}; {known}")
        own = trial_at(table, id)
        if given is not None and own.state != "told" and own.params != given.params:
            raise ValueError(
                f"{given!r} belongs to another bandit; here trial {id} has the parameters {abridged(own.params)}"
            )
        return own

    def trial_with_key(self, key: str) -> Trial | None:
        ledger = self._study.ledger
        if (made := ledger.keys.get(key)) and made.count != 1:
            raise KeyReused(f"the key {shown.repr(key)} is that of a batch or an upload, and not of one trial")
        return trial_at(ledger.trials, made.trial) if made else None

    def locate(self, point: Any, what: str = "point", outside: bool = False) -> Where:
        return locate(self.setup, self._study.ledger.goal.space, point, what, outside)

    def locate_used(self, point: Any, outside: bool) -> Where:
        """A point that someone else chose."""
        try:
            return self.locate(point, outside=outside)
        except ValueError as error:
            self.locate(point, outside=True)  # which raises if that is no remedy
            raise ValueError(f"{error}; record it with outside=True if it was really used") from None

    def arms(self, arms: Any, what: str) -> Bools:
        return read_arms(self._study.ledger.goal.space, arms, what)

    def is_open(self, trial: Trial) -> bool:
        """Whether `tell` would take any result for a trial."""
        return trial.state in ("pending", "expired") or trial.id in self._study.ledger.defaulted

    def tell(
        self,
        trial_or_id: Any,
        reward: Any,
        params: Any = None,
        n: Any = 1,
        sem: Any = None,
        block: Any = None,
        notes: Any = None,
    ) -> bool:
        """`params` may name only the parameters that changed. A trial may be told its metrics one after another."""
        trial = self.trial(trial_or_id)
        event = Tell(trial.id, self._study.setup.measured(reward, n, sem))
        if block is not None:
            event.block = checked_label("block", block)
        elif trial._table.keys[trial.id]:  # whose decision may have had one
            event.block = trial.block
        if params is not None:
            event.point = self._used_instead(trial, params)
        is_new = trial._table.states[trial.id] == PENDING or self._adds_to(trial, event)
        if is_new:
            self.events.append(event)
        if notes is not None:
            self.note(trial.id, notes)
        return is_new

    def _adds_to(self, trial: Trial, event: Tell) -> bool:
        """Whether a tell says anything new of a trial that is not pending. It is given the metrics told earlier."""
        only_adds = False
        if trial.state == "told" and self.setup.metrics:
            earlier = trial._table.measures(trial.id)
            event.measures = overlaid(earlier, event.measures)
            event.block = trial.block if event.block is None else event.block
            is_same_otherwise = event.point is None and _is_same_block(event.block, trial.block)
            only_adds = is_same_otherwise and overlaid(event.measures, earlier) == event.measures
        if _repeats(trial, event):
            return False
        if not (only_adds or self.is_open(trial)):
            raise ValueError(_refusal(trial, event))
        return True

    def amend(
        self,
        trial_or_id: Any,
        reward: Any = ...,
        params: Any = None,
        n: Any = ...,
        sem: Any = ...,
        block: Any = ...,
        time: Any = None,
    ) -> bool:
        """What is left out stays as it was told. The time alone can be amended whatever the trial's state."""
        trial = self.trial(trial_or_id)
        when = time_of(time)
        is_changed = False
        if params is not None or any(given is not ... for given in (reward, n, sem, block)):
            is_changed = self._amend_result(trial, reward, params, n, sem, block)
        if when is not None and when != trial.time:
            self.events.append(Retime(trial.id, when))
            return True
        return is_changed

    def _amend_result(self, trial: Trial, reward: Any, params: Any, n: Any, sem: Any, block: Any) -> bool:
        if trial.state in ("pending", "expired"):
            raise ValueError(f"trial {trial.id} has no result to amend; tell it one")
        if reward is ...:
            if trial.state != "told":
                raise ValueError(f"trial {trial.id} has no result, so give the reward too")
            reward = last_reward(trial)

        # A metric that is new to the trial takes the count that the others share. A retracted value is not kept.
        blank = None, trial.n if isinstance(trial.n, int) else 1, None
        earlier: Any = [measure or blank for measure in trial._table.measures(trial.id)]
        if trial.state != "told":
            earlier = [(None, *measure[1:]) for measure in earlier]
        event = Amend(trial.id, self.setup.measured(reward, n, sem, earlier))
        event.block = trial.block if block is ... else checked_label("block", block)
        event.point = None if params is None else self._used_instead(trial, params)
        if _repeats(trial, event):
            return False
        self.events.append(event)
        return True

    def retract(self, trial_or_id: Any) -> bool:
        trial = self.trial(trial_or_id)
        if trial.state != "retracted":
            self.events.append(Retract(trial.id))
        return trial.state != "retracted"

    def restore(self, trial_or_id: Any) -> bool:
        """Put a retracted trial back in the state that it had."""
        trial = self.trial(trial_or_id)
        if trial.state == "retracted":
            self.events.append(Restore(trial.id))
        return trial.state == "retracted"

    def amend_as_failure(self, trial_or_id: Any) -> bool:
        """Record that a trial gave no result, whatever was said of it before."""
        trial = self.trial(trial_or_id)
        if trial.state != "failed":
            self.events.append((AmendToFail if trial.state in ("told", "retracted") else Fail)(trial.id))
        return trial.state != "failed"

    def remember(self, topic: str, value: Any) -> None:
        """Store some plain JSON with the study, for later imports of tables."""
        self.events.append(Memo(topic, value))

    def memos(self, topic: str) -> list[Any]:
        """The values stored under a topic up to the last `flush`, oldest first. Do not change them."""
        return self._study.ledger.memos.get(topic, [])

    def last_memo(self, topic: str) -> Any:
        """The latest of the `memos`; None if there is none."""
        return next(reversed(self.memos(topic)), None)

    def note(self, id: int, notes: Any) -> bool:
        """Add to the notes of a trial, which may be one of this transaction's own."""
        earlier = self.trials[id].notes if id < len(self.trials) else {}
        merged = earlier if notes is None else with_notes(earlier, notes)
        if merged != earlier:
            self.events.append(Note(id, merged))
        return merged != earlier

    def observe(
        self,
        point: Any,
        reward: Any,
        context: Any = None,
        time: Any = None,
        outside: bool = False,
        n: Any = 1,
        sem: Any = None,
        block: Any = None,
        notes: Any = None,
        probability: Any = None,
        key: str | None = None,
    ) -> int:
        """A result that nobody asked for. Gives its trial's id. A `key` must be checked, and new to the study."""
        setup = self.setup
        where = self.locate_used(point, outside)
        seen = setup.checked_context(context)
        when = time_of(time)
        measures = setup.measured(reward, n, sem)
        label = checked_label("block", block)
        id = self._new_trial(Observe(where, measures, seen, when, label, checked_probability(probability), key))
        if notes is not None:
            self.note(id, notes)
        return id

    def observe_all(self, event: ObserveAll) -> int:
        """Many such results, which have been checked. Gives the first one's id."""
        return self._new_trial(event, len(event.points))

    def start(
        self,
        point: Any,
        context: Any = None,
        time: Any = None,
        outside: bool = True,
        block: Any = None,
        probability: Any = None,
        key: str | None = None,
    ) -> int:
        """A pending trial at a point that someone else chose. Gives its id. Arguments are as for `observe`."""
        where, seen = self.locate_used(point, outside), self.setup.checked_context(context)
        chance, label = checked_probability(probability), checked_label("block", block)
        return self._new_trial(Ask(where, seen, time_of(time), probability=chance, key=key, block=label))

    def observe_failure(self, point: Any, context: Any = None, time: Any = None, probability: Any = None) -> int:
        """A failure that nobody asked for. Gives its trial's id."""
        id = self.start(point, context, time, probability=probability)
        self.events.append(Fail(id))
        return id

    def fail(self, trial_or_id: Any) -> bool:
        trial = self.trial(trial_or_id)
        if trial.state == "told":
            raise ValueError(
                f"trial {trial.id} was already told {result_in_words(trial)}, so it cannot fail; retract it"
            )
        if trial.state == "retracted":
            raise ValueError(f"trial {trial.id} was retracted, so it cannot fail")
        return self.amend_as_failure(trial)

    def expire(self, trial_or_id: Any) -> bool:
        trial = self.trial(trial_or_id)
        is_awaited = trial.id in self._study.ledger.pending
        if is_awaited:
            self.events.append(Expire(trial.id))
        return is_awaited

    def expire_overdue(self, limit: float, time: float | None, before: float = math.inf) -> bool:
        """Expire each trial that by `time` has been pending for longer than `limit`, and say whether there was one.

        Trials from the id `before` on are spared.
        """
        earlier = len(self.events)
        ledger = self._study.ledger
        now = ledger.now if time is None else time
        for id in ledger.pending:
            if now - ledger.trials.times[id] > limit and id < before:
                self.events.append(Expire(id))
            elif ledger.in_order:
                break
        return len(self.events) > earlier

    def add_arms(self, table: Any) -> list[int]:
        """Gives the indices of the new arms."""
        space = self._study.ledger.goal.space
        if not isinstance(space, Arms):
            raise ValueError("adding arms needs a space of Arms, and this bandit's is a dict of parameters")
        if self.setup.indexed_by_arm:
            raise ValueError("arms cannot be added, as the model is indexed by arm (Precomputed, or a mean per arm)")
        if space.is_one_point(table):
            table = [table]
        grown = space._extended(space._all_meant(table, "the table of new arms"))
        self.setup.check_width(grown)
        rows = [grown.values(row) for row in grown.rows[len(space) :].tolist()]
        self.events.append(AddArms({name: [row[i] for row in rows] for i, name in enumerate(space.columns)}))
        return list(range(len(space), len(grown)))

    def retire_arms(self, arms: Any) -> list[int]:
        """Gives those that were not retired already."""
        named = np.flatnonzero(self.arms(arms, "retire_arms")).tolist()
        new = [arm for arm in named if arm not in self._study.ledger.retired]
        if new:
            self.events.append(RetireArms(new))
        return new

    def restore_arms(self, arms: Any) -> list[int]:
        """Put retired arms back on offer. Gives those that were retired."""
        named = np.flatnonzero(self.arms(arms, "restore_arms")).tolist()
        retired = [arm for arm in named if arm in self._study.ledger.retired]
        if retired:
            self.events.append(RestoreArms(retired))
        return retired

    def update(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Change some settings, by their names in `Setup`. Gives those that were recorded, and flushes."""
        if isinstance(wanted := changes.get("space"), Arms):
            new, unwanted = arms_to_change(self._study.ledger, wanted)
            self.retire_arms(unwanted)
            if new:
                self.add_arms(new)
            self.flush()  # the baseline may be one of the new arms
            changes = {name: value for name, value in changes.items() if name != "space"}
        event, settings = update_of(self.setup, self._study.ledger, changes)
        if self._study.is_hindsight and event.settings.keys() & {"model", "metrics", "policy"}:
            event = replace(event, hindsight=True)  # it may store the very model that was given on opening
        if settings:
            self.events.append(event)
        self.flush()
        return settings

    def learn(self, name: str, found: Mapping[str, Results]) -> None:
        """From the results of an earlier study, by this one's metrics."""
        self.events += events_for(self.setup, self._study.ledger, name, found)

    def refute(self, reason: str) -> None:
        if not self._study.ledger.refuted:
            self.events.append(Refute(reason))

    def record_drifts(self, found: list[Drift], known: dict[str, Drift]) -> list[Drift]:
        """Record each finding, unless another worker has recorded one for its metric since the ledger held `known`.

        Gives the findings that were recorded.
        """
        recorded = self._study.ledger.drifts
        news = [each for each in found if recorded.get(each.metric) == known.get(each.metric)]
        self.events += news
        return news

    def _new_trial(self, event: Ask | Observe | ObserveAll, count: int = 1) -> int:
        self.events.append(event)
        self._new_trials += count
        return self._study.ledger.trials.size + self._new_trials - count

    def _used_instead(self, trial: Trial, params: Any) -> Where | None:
        return used_instead(self.setup, self._study.ledger.goal.space, trial.params, params)


def _is_same_block(first: Label | None, second: Label | None) -> bool:
    """A sheet cannot tell plate 7 from plate "7"."""
    return (first is None) == (second is None) and str(first) == str(second)


def _repeats(trial: Trial, event: Tell) -> bool:
    is_same = event.measures == trial._table.measures(trial.id) and _is_same_block(event.block, trial.block)
    return trial.state == "told" and event.point is None and is_same


def _refusal(trial: Trial, event: Tell) -> str:
    """Why a trial cannot be told this."""
    ways = "record another measurement as a new result (observe), or correct this one (amend)"
    if trial.state != "told":
        return f"trial {trial.id} was {'marked as failed' if trial.state == 'failed' else 'retracted'}; {ways}"
    told = f"{result_in_words(trial)} at {abridged(trial.params)}"
    result = Measurement.of(trial._table.names, event.measures, event.block)
    elsewhere = "" if event.point is None else " at other parameters"
    return f"trial {trial.id} was already told {told}, so it cannot be told {result}{elsewhere}; {ways}"
