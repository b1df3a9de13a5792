"""From a table of results to a study. The rows go into one draft, so all count or none."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from kernelbandits import Trial
from kernelbandits._phrases import settings
from kernelbandits.sheets.duplicates import known_rows
from kernelbandits.sheets.results import Results
from kernelbandits.sheets.scales import check_reward_unit, check_rewards
from kernelbandits.sheets.schema import Schema, inputs_of, is_check
from kernelbandits.spaces import Arms, Value
from kernelbandits.study.draft import Draft

_REPLICATE = "To add the row as another result, clear its id."
_PAST = "To take the rows as past results and ignore their ids, add --past."
_AS_WRITTEN = "If that value was really used, add --outside."


class Reading(NamedTuple):
    """What one row was taken for. `trial` is None for a past result, and `inputs` may then be empty if it is blank."""

    effect: Literal["told", "failed", "blank", "duplicate"]
    trial: int | None
    inputs: dict[str, Value]


class Import:
    """After `run`, `readings` has each row's, and `changes` says where a row departs from what was asked.

    `counts` has the rows of each effect, and those that were `changed` or `off_list`.
    """

    def __init__(
        self, schema: Schema, results: Results, *, past: bool = False, force: bool = False, outside: bool = False
    ) -> None:
        self.schema = schema
        self.results = results
        self.force = force
        self.outside = outside
        self.ids = [None] * len(results.table) if past else results.ids()
        self.counts: Counter[str] = Counter()
        self.changes: list[str] = []
        self.readings: dict[int, Reading] = {}

    def run(self, *, dry_run: bool = False) -> None:
        self.schema.bandit.record(self._fill, dry_run=dry_run)

    def _fill(self, draft: Draft) -> None:
        self.counts = Counter()
        self.changes = []
        self.readings = {}
        results = self.results
        self._check_scale(draft)
        ids = self.ids if not results.is_export or self._is_own_export(draft) else [None] * len(self.ids)
        named: dict[int, int] = {}  # the row of each trial
        past: dict[int, dict[str, Value]] = {}  # the inputs of each row that has no id
        for row, (id, outcome) in enumerate(zip(ids, results.outcomes, strict=True)):
            trial = None if id is None else self._trial(draft, row, id)
            if outcome is None:
                self.readings[row] = Reading("blank", id, inputs_of(trial) if trial else {})
            elif trial is None:
                past[row] = results.inputs(row)
            elif named.setdefault(trial.id, row) != row:
                first = results.table.row_numbers[named[trial.id]]
                raise ValueError(f"{results.table.where(row)}: trial {id} is also in row {first}. {_REPLICATE}")
            else:
                self._answer(draft, row, trial)
        others = (trial for trial in draft.trials if trial.id not in named)
        known = set() if self.force or not past else known_rows(results, past, others)
        self.readings |= {row: Reading("duplicate", None, past[row]) for row in known}
        for row, inputs in past.items():
            if row not in known:
                self._observe(draft, row, inputs)
        self.counts.update(reading.effect for reading in self.readings.values())

    def _check_scale(self, draft: Draft) -> None:
        results = self.results
        earlier = [trial.reward for trial in draft.trials if trial.reward is not None]
        if not results.is_export:
            check_rewards(results.table, results.reward, results.numbers, earlier)
        if not results.unit_is_known:
            check_reward_unit(results.table, results.reward, results.numbers, earlier)

    def _is_own_export(self, draft: Draft) -> bool:
        """Another study's export holds past results, whatever its ids."""
        results, states = self.results, self.results.states or []
        return all(
            0 <= id < len(draft.trials)
            and (states[row] not in ("told", "failed") or not results.changes(row, inputs_of(draft.trials[id])))
            and (states[row] != "told" or draft.trials[id].state != "failed")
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

    def _trial(self, draft: Draft, row: int, id: int) -> Trial:
        with self._at(row, f"Is this another study's sheet? {_PAST}"):
            trial = draft.trial(id)
            check = self.results.checks[row]
            if is_check(check) and trial.state != "told" and check != self.schema.check_of(trial):
                raise ValueError(f"the check {check!r} is not that of this study's trial {id}")
        return trial

    def _answer(self, draft: Draft, row: int, trial: Trial) -> None:
        results, outcome = self.results, self.results.outcomes[row]
        changes = {} if outcome == "failed" else self._changes(row, trial)
        with self._at(row, _REPLICATE):
            if seen := [name for name in changes if name in self.schema.contexts]:
                raise ValueError(f"trial {trial.id} was asked in another context, and its {seen[0]} cannot be changed")
            if outcome == "failed":
                is_new = draft.fail(trial)
            else:
                same = trial.state == "told" and results.shows_reward(row, trial.reward)
                with_reward = trial.reward if same else outcome
                is_new = draft.tell(trial, with_reward, trial.params | changes if changes else None)
        inputs = inputs_of(trial) | changes
        self.readings[row] = Reading(
            "duplicate" if not is_new else "failed" if outcome == "failed" else "told", trial.id, inputs
        )
        if is_new and changes:
            asked = {name: trial.params[name] for name in changes}
            self.counts["changed"] += 1
            self.changes.append(f"Trial {trial.id} was run at {settings(changes)}, not {settings(asked)}.")

    def _changes(self, row: int, trial: Trial) -> dict[str, Value]:
        """The inputs that a row changes. A changed name takes along the descriptors that were left as asked."""
        results, descriptors = self.results, self.schema.descriptors
        changes = results.changes(row, inputs_of(trial))
        if trial.state == "told":
            if self.outside or results.checks[row] == self.schema.check_of(trial):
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
        descriptors = self.schema.descriptors
        for name in filter(descriptors.are_evident, params):
            for descriptor, value in descriptors.implied({name: params[name]}).items():
                if value != params[descriptor]:
                    field = self.results.fields.get(descriptor)
                    place = self.results.table.where(row, field.header if field else None)
                    raise ValueError(
                        f"{place}: the arms give {params[name]} the {descriptor} {value}. "
                        f"Clear the cell to use that. {_AS_WRITTEN}"
                    )

    def _observe(self, draft: Draft, row: int, inputs: dict[str, Value]) -> None:
        params = {name: value for name, value in inputs.items() if name not in self.schema.contexts}
        seen = {name: inputs[name] for name in self.schema.contexts} or None
        outcome, time = self.results.outcomes[row], self.results.time(row)
        with self._at(row):
            is_an_arm = isinstance(draft.locate(params, "the row", outside=True), int)
            if outcome == "failed":
                draft.observe_failure(params, seen, time)
            else:
                draft.observe(params, outcome, seen, time, outside=True)
        if not is_an_arm:
            if not self.outside and not self.results.is_export:
                self._check_descriptors(row, params)
                with self._at(row, _AS_WRITTEN):
                    draft.locate(params, "the row")
            self.counts["off_list"] += isinstance(self.schema.space, Arms)
        self.readings[row] = Reading("failed" if outcome == "failed" else "told", None, inputs)
