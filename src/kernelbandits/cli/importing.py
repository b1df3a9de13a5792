"""From a table of results to events. `Import.decide` runs under the study's lock, so all rows count or none."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from kernelbandits.cli.duplicates import known_rows
from kernelbandits.cli.output import settings
from kernelbandits.cli.results import Results
from kernelbandits.cli.scales import check_reward_unit, check_rewards
from kernelbandits.cli.session import Session, inputs_of
from kernelbandits.spaces import Arms, Value
from kernelbandits.study import events
from kernelbandits.study.history import Event, History, Point
from kernelbandits.study.trial import Trial

_REPLICATE = "To add the row as another result, clear its id."
_PAST = "To take the rows as past results and ignore their ids, add --past."
_AS_WRITTEN = "If that value was really used, add --outside."


class Reading(NamedTuple):
    """What one row was taken for. `trial` is None for a past result, and `inputs` may then be empty if it is blank."""

    effect: Literal["told", "failed", "blank", "duplicate"]
    trial: int | None
    inputs: dict[str, Value]


class Import:
    """After `decide`, `readings` has each row's, and `changes` says where a row departs from what was asked.

    `counts` has the rows of each effect, and those that were `changed` or `off_list`.
    """

    def __init__(
        self, session: Session, results: Results, *, past: bool = False, force: bool = False, outside: bool = False
    ) -> None:
        self.session, self.results, self.force, self.outside = session, results, force, outside
        self.ids = [None] * len(results.table) if past else results.ids()
        self.counts: Counter[str] = Counter()
        self.changes: list[str] = []
        self.readings: dict[int, Reading] = {}

    def decide(self, history: History) -> list[Event]:
        self.counts, self.changes, self.readings = Counter(), [], {}
        results = self.results
        self._check_scale(history)
        ids = self.ids if not results.is_export or self._is_own_export(history) else [None] * len(self.ids)
        news, named, past = list[Event](), dict[int, int](), dict[int, dict[str, Value]]()
        for row, (id, outcome) in enumerate(zip(ids, results.outcomes, strict=True)):
            trial = None if id is None else self._trial(history, row, id)
            if outcome is None:
                self.readings[row] = Reading("blank", id, inputs_of(trial) if trial else {})
            elif trial is None:
                past[row] = results.inputs(row)
            elif named.setdefault(trial.id, row) != row:
                first = results.table.row_numbers[named[trial.id]]
                raise ValueError(f"{results.table.where(row)}: trial {id} is also in row {first}. {_REPLICATE}")
            else:
                news += self._answer(history, row, trial)
        others = (trial for trial in history.trials if trial.id not in named)
        known = set() if self.force or not past else known_rows(results, past, others)
        self.readings |= {row: Reading("duplicate", None, past[row]) for row in known}
        for id, row in enumerate((row for row in past if row not in known), len(history.trials)):
            news += self._observe(history, row, past[row], id)
        self.counts.update(reading.effect for reading in self.readings.values())
        return news

    def _check_scale(self, history: History) -> None:
        results = self.results
        earlier = [trial.reward for trial in history.trials if trial.reward is not None]
        if not results.is_export:
            check_rewards(results.table, results.reward, results.numbers, earlier)
        if not results.unit_is_known:
            check_reward_unit(results.table, results.reward, results.numbers, earlier)

    def _is_own_export(self, history: History) -> bool:
        """Another study's export holds past results, whatever its ids."""
        results, states = self.results, self.results.states or []
        return all(
            0 <= id < len(history.trials)
            and (states[row] not in ("told", "failed") or not results.changes(row, inputs_of(history.trials[id])))
            and (states[row] != "told" or history.trials[id].state != "failed")
            for row, id in enumerate(self.ids)
            if id is not None
        )

    @contextmanager
    def _at(self, row: int, advice: str = "") -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            message = str(error).partition("; record ")[0].rstrip(".")
            stop = "" if message.endswith("?") else "."
            raise ValueError(f"{self.results.table.where(row)}: {message}{stop} {advice}".rstrip()) from None

    def _trial(self, history: History, row: int, id: int) -> Trial:
        with self._at(row, f"Is this another study's sheet? {_PAST}"):
            trial, check = events.trial_of(history, id), self.results.checks[row]
            if is_check(check) and trial.state != "told" and check != self.session.check_of(trial):
                raise ValueError(f"the check {check!r} is not that of this study's trial {id}")
        return trial

    def _answer(self, history: History, row: int, trial: Trial) -> list[Event]:
        results, outcome = self.results, self.results.outcomes[row]
        changes = {} if outcome == "failed" else self._changes(row, trial)
        with self._at(row, _REPLICATE):
            if seen := [name for name in changes if name in self.session.contexts]:
                raise ValueError(f"trial {trial.id} was asked in another context, and its {seen[0]} cannot be changed")
            if outcome == "failed":
                news = events.fail(history, trial)
            else:
                same = trial.state == "told" and results.shows_reward(row, trial.reward)
                with_reward = trial.reward if same else outcome
                news = events.tell(history, trial, with_reward, trial.params | changes if changes else None)
        inputs = inputs_of(trial) | changes
        self.readings[row] = Reading(
            "duplicate" if not news else "failed" if outcome == "failed" else "told", trial.id, inputs
        )
        if news and changes:
            asked = {name: trial.params[name] for name in changes}
            self.counts["changed"] += 1
            self.changes.append(f"Trial {trial.id} was run at {settings(changes)}, not {settings(asked)}.")
        return news

    def _changes(self, row: int, trial: Trial) -> dict[str, Value]:
        """The inputs that a row changes. A changed name takes along the descriptors that were left as asked."""
        results, descriptors = self.results, self.session.descriptors
        changes = results.changes(row, inputs_of(trial))
        if trial.state == "told":
            if self.outside or results.checks[row] == self.session.check_of(trial):
                return changes
            # It was told at other settings than were asked, and the sheet may still show the descriptors of those.
            followed = descriptors.implied(trial.params)
            return {name: value for name, value in changes.items() if followed.get(name, ()) != trial.params.get(name)}
        written = [name for name, field in results.fields.items() if not field.is_blank(row)]
        with self._at(row, _AS_WRITTEN):
            following = descriptors.following(changes, written if self.outside else changes)
        return changes | {name: value for name, value in following.items() if value != trial.params[name]}

    def _check_descriptors(self, row: int, params: dict[str, Value]) -> None:
        """Refuse a name beside another name's descriptor, as when a row was copied and only the name typed over."""
        descriptors = self.session.descriptors
        for name in filter(descriptors.are_evident, params):
            for descriptor, value in descriptors.implied({name: params[name]}).items():
                if value != params[descriptor]:
                    field = self.results.fields.get(descriptor)
                    place = self.results.table.where(row, field.header if field else None)
                    raise ValueError(
                        f"{place}: the arms give {params[name]} the {descriptor} {value}. "
                        f"Clear the cell to use that. {_AS_WRITTEN}"
                    )

    def _observe(self, history: History, row: int, inputs: dict[str, Value], id: int) -> list[Event]:
        params = {name: value for name, value in inputs.items() if name not in self.session.contexts}
        seen = {name: inputs[name] for name in self.session.contexts} or None
        outcome, time = self.results.outcomes[row], self.results.time(row)
        with self._at(row):
            point: Point = events.point_of(history, params, "the row", strict=False)
            context = events.context_of(history, seen)
            reward = None if outcome == "failed" else events.reward_of(history, outcome)
        if not isinstance(point, int):
            if not self.outside and not self.results.is_export:
                self._check_descriptors(row, params)
                with self._at(row, _AS_WRITTEN):
                    events.point_of(history, params, "the row", strict=True)
            self.counts["off_list"] += isinstance(history.space, Arms)
        self.readings[row] = Reading("failed" if reward is None else "told", None, inputs)
        if reward is None:
            return [["ask", point, context, time], ["fail", id]]
        return [["observe", point, context, time, reward]]


def is_check(cell: object) -> bool:
    """A lab may have a column of its own by that name."""
    return isinstance(cell, str) and len(cell) == 6 and cell.islower() and not set(cell) & set("aeiou")
