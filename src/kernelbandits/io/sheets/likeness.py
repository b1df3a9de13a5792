"""How a table's rows compare with a study's trials. Nothing here decides that a row is a trial.

A row and a trial are each described by their fields. The *values* are the inputs, the outcome and the count. The
*labels* are the block, the time, and the notes that hold dates or ids. Only the fields that both have are compared.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from kernelbandits import Trial
from kernelbandits._caching import cached_property
from kernelbandits._censored import Bound
from kernelbandits.io.sheets.dates import Order, date_in, order_in, readings
from kernelbandits.io.sheets.precision import MOST_DIGITS, ROUNDED_DIGITS, Precision
from kernelbandits.io.sheets.results import BLOCK_NOTE, Results
from kernelbandits.io.sheets.schema import inputs_of, point_of
from kernelbandits.io.tables import Cell
from kernelbandits.io.tables.cells import fold
from kernelbandits.io.tables.numerals import is_numeral
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.study.trials import last_reward

Rows: TypeAlias = Mapping[int, dict[str, Value]]
"""The inputs of some rows."""

_PERIOD = re.compile(r"(.*[\W_])?(date|day|weekday|week|month|time|timestamp)([\W_].*)?", re.IGNORECASE)
_WEEKDAY = re.compile(r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?", re.IGNORECASE)
_ONE_DIGIT = 0.5  # the chance that two results of one digit agree, as they may be 0s and 1s
_folded = lru_cache(maxsize=1024)(fold)


class Key(NamedTuple):
    """Names a field. Its `role` is input, outcome, n, block, time or note.

    Labels of different `form`, such as a date and a spreadsheet's serial number for it, cannot be compared.
    """

    role: str
    name: str = ""
    form: str = ""

    @property
    def is_label(self) -> bool:
        return self.role in ("block", "time", "note")

    @property
    def is_period(self) -> bool:
        return self.form in ("day", "day of the year", "minute", "second", "unsettled date", "period")


Fields: TypeAlias = dict[Key, Any]
_FAILED, _COUNT, _TIME = Key("outcome", form="failed"), Key("n"), Key("time")


_Shape: TypeAlias = tuple[tuple[Key, ...], Precision | None]
"""The fields that a trial has, and the precision of its outcome."""
_Index: TypeAlias = tuple[dict[Key, Precision | None], dict[Hashable, deque[Trial]]]
"""The precision of some fields, and trials by their values in those."""


class Likeness:
    """Compares some `rows` with some finished `trials`.

    Args:
        keys: The notes that are labels whatever they hold, as the user has named them.
        timed: Whether the trials' times were given, and are not a mere count of trials.
    """

    def __init__(
        self, results: Results, rows: Rows, trials: Sequence[Trial], keys: Sequence[str], *, timed: bool
    ) -> None:
        self._results = results
        self._rows = rows
        self._trials = trials
        self._timed = timed
        self._row_fields: dict[int, Fields] = {}
        self._trial_fields: dict[int, Fields] = {}
        self._precisions: dict[Key, tuple[Precision, Precision]] = {}
        self._keys = keys

    @cached_property
    def _notes(self) -> dict[str, tuple[Order | None, Order | None]]:
        """The notes that are labels, each with the order of its dates in the table and in the study."""
        notes = {}
        told = list(map(_notes_of, self._trials)) if self._results.notes.columns else []
        for name, cells in self._results.notes.columns.items():
            own, earlier = [cells[row] for row in self._rows], [each.get(_folded(name)) for each in told]
            if name in self._keys or _are_labels(name, own, earlier):
                here, there, usual = order_in(own), order_in(earlier), self._results.date_order
                notes[name] = here or usual or there, there or usual or here
        return notes

    def of_row(self, row: int) -> Fields:
        if row not in self._row_fields:
            results = self._results
            outcome, details = results.outcomes[row], results.details_of(row)
            fields = _values(self._rows[row], None if outcome == "failed" else outcome, details.get("n"))
            fields |= _label("block", "", results.details.block(row), results.date_order)
            if (time := results.time(row)) is not None:
                fields[_TIME] = f"{time:.10g}"
            for name, (order, _) in self._notes.items():
                fields |= _label("note", name, results.notes.columns[name][row], order)
            self._row_fields[row] = fields
        return self._row_fields[row]

    def of_trial(self, trial: Trial) -> Fields:
        if trial.id not in self._trial_fields:
            reward = last_reward(trial)
            is_counted = not is_bare(trial) or reward in (0, 1)  # else its table's counts may have gone unread
            fields = _values(inputs_of(trial), reward, trial.n if is_counted else None)
            notes = _notes_of(trial)
            block = notes.get(BLOCK_NOTE) if reward is None else trial.block
            fields |= _label("block", "", block, self._results.date_order)
            if self._timed:
                fields[_TIME] = f"{trial.time:.10g}"
            for name, (_, order) in self._notes.items():
                fields |= _label("note", name, notes.get(_folded(name)), order)
            self._trial_fields[trial.id] = fields
        return self._trial_fields[trial.id]

    def differing(self, row: int, trial: Trial) -> set[Key]:
        """The fields in which a row and a trial differ by more than the rounding of either."""
        own, told = self.of_row(row), self.of_trial(trial)
        if own == told:
            return set()
        shown = _shown_by(trial)
        return {
            key
            for key in own.keys() & told.keys()
            if own[key] != told[key]
            and not (_are_numbers(own[key], told[key]) and self._coarser(key, shown).is_close(own[key], told[key]))
        }

    def is_rounded_copy(self, row: int, trial: Trial) -> bool:
        """Whether a row has a trial's values as far as its columns show digits. Totals are exact."""
        own, told = self.of_row(row), self.of_trial(trial)
        return not any(column.are_totals for column in self._results.rewards.values()) and all(
            own[key] == told[key]
            or (_are_numbers(own[key], told[key]) and self._precision(key)[0].is_close(own[key], told[key]))
            for key in own.keys() & told.keys()
            if not key.is_label
        )

    def chance(self, trial: Trial) -> float:
        """The probability that another result at a trial's point has the same outcome.

        It is the share of the other trials there that do. One more trial is imagined, which agrees as often as those of
        the whole study do, or as `chance_by_digits` says if that is more.
        """
        outcome, everywhere = _outcome_of(trial), self._outcomes_anywhere
        prior = max((everywhere[outcome] - 1) / len(self._trials), chance_by_digits(trial))
        outcomes, total = self._outcomes[point_of(inputs_of(trial))]
        return (outcomes[outcome] - 1 + prior) / total

    @cached_property
    def _outcomes_anywhere(self) -> Counter[Hashable]:
        return Counter(map(_outcome_of, self._trials))

    @cached_property
    def _outcomes(self) -> dict[Hashable, tuple[Counter[Hashable], int]]:
        """The count of each outcome at each point, and of all."""
        outcomes: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for trial in self._trials:
            outcomes[point_of(inputs_of(trial))][_outcome_of(trial)] += 1
        return {point: (counts, counts.total()) for point, counts in outcomes.items()}

    def matches(
        self, rows: Iterable[int], trials: Iterable[Trial], heeded: Callable[[Key], bool] = lambda key: True
    ) -> dict[int, Trial]:
        """Pair rows with trials that agree with them in the `heeded` fields, in order and each trial once."""
        shapes: dict[_Shape, list[Trial]] = defaultdict(list)
        for trial in trials:
            shapes[tuple(self.of_trial(trial)), _shown_by(trial)].append(trial)
        indexes: dict[tuple[Key, ...], list[_Index]] = {}  # for the rows that have the same fields
        pairs: dict[int, Trial] = {}
        taken: set[int] = set()
        for row in rows if shapes else ():
            own = self.of_row(row)
            if tuple(own) not in indexes:
                indexes[tuple(own)] = [self._index(own, shape, group, heeded) for shape, group in shapes.items()]
            found = []
            for precisions, index in indexes[tuple(own)]:
                alike = index.get(_rounded(own, precisions))
                while alike and alike[0].id in taken:
                    alike.popleft()
                if alike:
                    found.append(alike[0])
            if found:
                pairs[row] = min(
                    found, key=lambda trial: (_outcome_in(self.of_trial(trial)) != _outcome_in(own), trial.id)
                )
                taken.add(pairs[row].id)
        return pairs

    def _index(self, own: Fields, shape: _Shape, trials: list[Trial], heeded: Callable[[Key], bool]) -> _Index:
        """Index some trials by the fields that they share with a row."""
        keys, shown = shape
        precisions = {
            key: None if key.is_label else self._coarser(key, shown) for key in keys if key in own and heeded(key)
        }
        shares_no_metric = not own[_FAILED] and [key for key in precisions if key.role == "outcome"] == [_FAILED]
        index: dict[Hashable, deque[Trial]] = defaultdict(deque)
        for trial in () if shares_no_metric else trials:
            index[_rounded(self.of_trial(trial), precisions)].append(trial)
        return precisions, index

    def with_same_notes(self, rows: Iterable[int], trials: Iterable[Trial]) -> dict[int, Trial]:
        """Pair rows with the trials that have their notes, if those are their own alone."""
        notes = self._results.notes
        by_notes: dict[Hashable, list[Trial]] = defaultdict(list)
        for trial in trials:
            told = _notes_of(trial)
            by_notes[tuple(told.get(_folded(name)) for name in notes.columns if name not in self._notes)].append(trial)
        pairs = {}
        for row in rows:
            same = by_notes[tuple(cells[row] for name, cells in notes.columns.items() if name not in self._notes)]
            if len(same) == 1:
                pairs[row] = same.pop()
        return pairs

    def _precision(self, key: Key) -> tuple[Precision, Precision]:
        """That of a field in the table, and the coarser of that and the study's."""
        if key not in self._precisions:
            own, told = (
                Precision.of(fields.get(key) for fields in side)
                for side in (map(self.of_row, self._rows), map(self.of_trial, self._trials))
            )
            self._precisions[key] = own, own.coarser(told)
        return self._precisions[key]

    def _coarser(self, key: Key, shown: Precision | None) -> Precision:
        """The precision to which a field is compared with that of a trial, whose outcome is `shown` so precisely."""
        columns = self._precision(key)[1]
        return columns.coarser(shown) if shown and key.role == "outcome" else columns


def is_bare(trial: Trial) -> bool:
    """Whether it was told with no count, error or block, perhaps from a table whose columns for those were not read."""
    return trial.n == 1 and trial.sem is None and trial.block is None


def chance_by_digits(trial: Trial) -> float:
    """The probability that a result of as many digits has a trial's value: 1/2 for one, 1/10 for two, and so on."""
    n = trial.n if isinstance(trial.n, int) else 1
    totals = [float(f"{value * n:.10g}") for value in _numbers_of(trial)]  # a mean of 1/3 is 1 in 3
    digits = len(str(n).rstrip("0")) - 1 + sum(Precision.of([total]).digits - 1 for total in totals)
    return min(_ONE_DIGIT, 10.0 ** -min(digits, MOST_DIGITS))


def is_distinctive(trial: Trial) -> bool:
    """Whether its outcome has two digits or more, unlike a 0, a 1 or a rating, which any other result may share."""
    return chance_by_digits(trial) < _ONE_DIGIT


def is_same_label(first: Cell, second: Cell) -> bool:
    """Whether two cells differ at most in how they spell a date or a whole number."""
    return bool(readings(first) & readings(second)) or _label("", "", first, None) == _label("", "", second, None)


def _shown_by(trial: Trial) -> Precision | None:
    """The precision of an outcome that may have been rounded before it was told, though the study's others were not."""
    shown = Precision.of(_numbers_of(trial))
    return shown if shown.digits >= ROUNDED_DIGITS else None


def _numbers_of(trial: Trial) -> Iterable[float]:
    """Not its bounds, since many results share one limit."""
    reward = last_reward(trial)
    values = reward.values() if isinstance(reward, dict) else [reward or 0.0]
    return [value for value in values if not isinstance(value, Bound)]


def _rounded(fields: Fields, precisions: Mapping[Key, Precision | None]) -> Hashable:
    return tuple(precision.rounded(fields[key]) if precision else fields[key] for key, precision in precisions.items())


def _outcome_in(fields: Fields) -> list[Any]:
    return [value for key, value in fields.items() if key.role == "outcome"]


def _notes_of(trial: Trial) -> dict[str, Cell]:
    """By names without case or padding, as headers are matched."""
    return {_folded(name): value for name, value in trial.notes.items()}


def _outcome_of(trial: Trial) -> Hashable:
    reward = last_reward(trial)
    return frozenset(reward.items()) if isinstance(reward, dict) else reward


def _are_numbers(first: object, second: object) -> bool:
    return isinstance(first, float | tuple) and isinstance(second, float | tuple)


def _comparable(value: Any) -> Hashable:
    """A number as a float, and a vector as a tuple. Anything else is wrapped, so that it is taken for neither."""
    if isinstance(value, list):
        return tuple(value)
    return float(value) if type(value) in (int, float) and abs(value) < 2**53 else frozenset([identity(value)])


def _values(inputs: Mapping[str, Value], reward: Any, n: Any) -> Fields:
    fields: Fields = {Key("input", name): _comparable(value) for name, value in inputs.items()}
    fields[_FAILED] = reward is None
    if reward is not None:
        metrics = reward if isinstance(reward, dict) else {"": reward}
        fields |= {
            Key("outcome", name): str(value) if isinstance(value, Bound) else float(value)
            for name, value in metrics.items()
        }
        if n is not None:
            fields[_COUNT] = max(n.values()) if isinstance(n, dict) else n
    return fields


def _label(role: str, name: str, cell: Cell, order: Order | None) -> Fields:
    """A date has a field for its day, its minute and its second, as saving it again may drop the last of those."""
    if cell is None:
        return {}
    if date := date_in(cell, order):
        fields: Fields = {Key(role, name, "day" if date.has_year else "day of the year"): date.day}
        if date.clock:
            fields[Key(role, name, "minute")] = date.clock[:5]
        if date.clock[5:6] == ":":
            fields[Key(role, name, "second")] = date.clock
        return fields
    if readings(cell):
        return {Key(role, name, "unsettled date"): date_in(cell, "dmy")}
    text = str(cell)
    if _PERIOD.fullmatch(name) or _WEEKDAY.fullmatch(text):
        return {Key(role, name, "period"): text.casefold()[: 3 if _WEEKDAY.fullmatch(text) else None]}
    return {Key(role, name, "text"): text.lstrip("0") if text.isdecimal() else text}  # a spreadsheet makes 7 of 007


def _are_labels(name: str, own: list[Cell], earlier: list[Cell]) -> bool:
    """Whether a column of notes holds dates or ids, and not remarks, measurements or the numbers of the rows."""
    distinct = set(own)
    if _are_measurements(distinct) or _are_measurements(set(earlier)):
        return False
    if _PERIOD.fullmatch(name) or all(
        cell is None or readings(cell) or _WEEKDAY.fullmatch(str(cell)) for cell in distinct
    ):
        return True
    is_numbering = any(own == list(range(first, first + len(own))) for first in (0, 1))
    with_digits = sum(any(map(str.isdigit, str(cell))) for cell in distinct)
    return None not in distinct and 2 * with_digits > len(distinct) and not is_numbering


def _are_measurements(cells: set[Cell]) -> bool:
    """Whether they are mostly numbers, and not all whole ones. Saving a file again may round those."""
    numbers = [str(cell) for cell in cells if is_numeral(str(cell))]
    return 2 * len(numbers) >= len(cells - {None}) and not all(map(str.isdecimal, numbers))
