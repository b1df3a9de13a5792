"""A proposal of what each column of a sheet is, from its header and its cells. The user confirms it or changes it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

from kernelbandits._caching import cached_property
from kernelbandits.io.sheets.bounds import signs_header
from kernelbandits.io.sheets.dates import readings
from kernelbandits.io.sheets.input_checks import NOT_YET, OUTCOME_NAME, InputColumns
from kernelbandits.io.sheets.replicates import replicates_in
from kernelbandits.io.sheets.results import states_in
from kernelbandits.io.sheets.rewards import FAILED
from kernelbandits.io.sheets.schema import is_check
from kernelbandits.io.tables import MISSING, Cell, Table
from kernelbandits.io.tables.cells import ERROR_VALUES, Percentage, bound_in, fold, is_moment
from kernelbandits.io.tables.numerals import parse
from kernelbandits.io.tables.units import split_unit
from kernelbandits.study.trials import EXPLANATION

Purpose: TypeAlias = Literal["lab", "traffic", "tuning"]
Role: TypeAlias = Literal["setting", "result", "replicate", "count", "day", "note", "context", "sd", "sem", "left out"]
Measure: TypeAlias = Literal["number", "total", "successes", "rate", "events"]
"""What a result's column holds: a number, or the mean of its count; a sum over its count; how many of its count
succeeded; the share that did, or 0 and 1; or a number of events."""

MEASURED: tuple[Role, ...] = ("result", "replicate")


def _words(text: str) -> re.Pattern[str]:
    """Finds any of some words, each perhaps in the plural."""
    return re.compile(rf"\b({'|'.join(text.split())})s?\b")


_NOTE = _words(
    "note comment remark observation description operator chemist analyst author owner initials who by notebook eln "
    "status url link commit kommentar bemerkung bemerkungen notiz notizen anmerkung bearbeiter laborant"
)
_RUN = re.compile(
    r"(run|trial|exp|experiment|sample|entry|row|round|versuch|probe|lauf)( ?(id|no|nr|number|nummer))?|id"
)
_ID = _words("id key")
_FORECAST = _words("expected predicted estimated theoretical forecast")
_DAY = _words("date day week month period block datum tag woche kw")
_VISITORS = _words(
    "visitor visit user session impression view pageview exposure exposed recipient sent delivered traffic "
    "participant shown besucher besuche nutzer aufrufe"
)
_REPLICATES = re.compile(r"((n|number|no) (of )?)?(replicates|reps|repeats|repetitions|wiederholungen)|sample size")
_SUCCESS = _words(
    r"sale sold purchase order conversion converted sign\s?up click buyer bought booking subscription success "
    "successes install lead open opened verkäufe käufe bestellungen anmeldungen klick"
)
_MONEY = _words("revenue profit turnover income margin spend umsatz gewinn")
_RATE = _words("rate ratio share ctr cvr quote conversionrate konversionsrate")
_MEAN = _words("mean average avg per median mittelwert")
_LOWER = _words(
    r"latency loss error impurity impurities byproduct waste defect cost runtime duration elapsed p50 p9\d+ rmse mse "
    "mae churn bounce toxicity roughness kosten fehler laufzeit verunreinigung"
)
_RESULT = _words(
    "result response outcome score reward objective output activity titer titre strength hardness efficiency "
    "performance perf recovery viability auc f1 qps rps ausbeute reinheit selektivität ergebnis messwert"
)
_SETTING = _words(
    "temperature temp time concentration conc pressure ph equiv equivalent loading dose amount volume speed price "
    "discount size thread worker depth layer timeout limit lr learning dropout temperatur zeit druck konzentration "
    "menge preis rabatt"
)
_CONTEXT = _words("country region device platform browser segment audience channel market land gerät kanal")
_PRICE = _words("price fee preis")
_SPREADS: dict[Role, re.Pattern[str]] = {
    "sd": re.compile(r"\b(sd|std|stdev|std dev|stddev|standard deviation)$"),
    "sem": re.compile(r"\b(sem|stderr|standard error)$"),
}
_NO_NUMBER = MISSING | NOT_YET | FAILED | {"n.d.", "nd"} | {error.lower() for error in ERROR_VALUES}
_SENTENCE = 4  # words; the name of a choice seldom has more


def _in_words(name: str) -> str:
    """`p99_latency` and `Yield (%)` as "p99 latency" and "yield"."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name))))


def direction_of(name: str) -> str | None:
    """Whether a result of this name is usually to be minimised or maximised, if the name says."""
    words = _in_words(name)
    if _LOWER.search(words):
        return "minimize"
    return "maximize" if OUTCOME_NAME.match(words) or _SUCCESS.search(words) or _MONEY.search(words) else None


def is_about_visitors(guesses: Iterable["Guess"]) -> bool:
    """Whether a sheet is that of a traffic test, whatever it was uploaded as."""
    return any(guess.role == "count" and _VISITORS.search(_in_words(guess.name)) for guess in guesses)


def is_price(name: str) -> bool:
    return bool(_PRICE.search(_in_words(name)))


def result_name(table: Table, header: str) -> str:
    """The name of the result in a column: its own, or for `yield 1` beside `yield 2`, that of the replicates."""
    parts = re.fullmatch(r"(.+?)[ _.-]*\(?(?:rep(?:licate)?|run|#)?[ _.#-]*\d{1,3}\)?( \(.*\))?", header, re.I)
    name = parts[1] + (parts[2] or "") if parts else header
    group = [] if name in table else replicates_in(table, name)
    numbers = sorted(int(re.findall(r"\d+", each.partition(" (")[0] + each[-4:])[-1]) for each in group)
    return name if header in group and numbers == list(range(1, len(group) + 1)) else header  # p50 and p99 are none


@dataclass
class Guess:
    """`measure` is for a column that is or may become a result. It is None where the user has to say."""

    name: str
    role: Role
    reason: str = ""
    measure: Measure | None = None


class _Column:
    """What a column's cells look like. Nothing is refused here, since the column may never be read."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, self.words = name, _in_words(name)
        self.cells = table.as_saved(name)[0]
        self.filled = [cell for cell in self.cells if cell is not None]
        self.distinct = list(dict.fromkeys(self.filled))
        self.has_percent = "%" in name or any(
            isinstance(c, Percentage) or str(c)[-1:] in ("%", "％") for c in self.distinct
        )

    @cached_property
    def _numbers(self) -> dict[Cell, float | None]:
        """For each cell that is not a word for a missing number; None if it is no number."""
        return {cell: _number_in(cell) for cell in self.distinct if str(cell).lower() not in _NO_NUMBER}

    @cached_property
    def numbers(self) -> list[float | None]:
        return list(map(self._numbers.get, self.cells))

    @cached_property
    def known(self) -> list[float]:
        return [number for number in self.numbers if number is not None]

    @cached_property
    def is_numeric(self) -> bool:
        """A few words may stand among the numbers."""
        return len(self.known) > sum(cell in self._numbers for cell in self.filled) / 2

    @cached_property
    def is_whole(self) -> bool:
        """Whether it could hold counts."""
        return self.is_numeric and not self.has_percent and all(each >= 0 and each % 1 == 0 for each in self.known)

    @property
    def is_unfilled(self) -> bool:
        return not self._numbers

    @property
    def has_gaps(self) -> bool:
        return len(self.known) < len(self.cells) and None not in self._numbers.values()

    @property
    def is_varied(self) -> bool:
        return 2 * len(set(self.known)) > len(self.known) > 2

    @cached_property
    def has_dates(self) -> bool:
        sample = self.distinct[:50]
        return 2 * sum(bool(readings(cell)) or is_moment(cell) for cell in sample) > len(sample)

    @property
    def has_clock(self) -> bool:
        return any(not (dates := readings(cell)) or dates.pop().clock for cell in self.distinct[:50])

    @property
    def never_falls(self) -> bool:
        return all(earlier <= later for earlier, later in pairwise(self.known))

    def is_within(self, other: "_Column") -> bool:
        """Whether it never exceeds the other, as purchases never do visitors."""
        pairs = zip(self.numbers, other.numbers, strict=True)
        return all(own <= most for own, most in pairs if own is not None and most is not None)


def _number_in(cell: Cell) -> float | None:
    """Roughly: the limit of a bound, without any unit, and 1,200 as a whole number."""
    if not isinstance(cell, str):
        return cell
    text = bound_in(cell)[1]
    text = quantity[0] if (quantity := split_unit(text)) else text
    values = [number.value for mark in ".," if (number := parse(text, mark))]
    return max(values, key=abs, default={"true": 1, "false": 0}.get(text.lower()))


def guess_roles(table: Table, purpose: Purpose) -> list[Guess]:
    """One for each name among the columns, in their order."""
    return _Guessing(table, purpose).guesses()


class _Guessing:
    """Each step takes the columns that it is sure of, and leaves the others `open` to the next."""

    def __init__(self, table: Table, purpose: Purpose) -> None:
        self._table, self._purpose = table, purpose
        self._columns = {name: _Column(table, name) for name in table.names}
        self._taken: dict[str, Guess] = {}

    @property
    def _open(self) -> list[_Column]:
        return [column for name, column in self._columns.items() if name not in self._taken]

    def _with_role(self, role: Role) -> list[_Column]:
        return [self._columns[name] for name in self._columns if name in self._taken and self._taken[name].role == role]

    def _take(self, columns: Iterable[_Column], role: Role, reason: str) -> None:
        self._taken |= {column.name: Guess(column.name, role, reason) for column in columns}

    def _take_if(self, holds: Callable[[_Column], object], role: Role, reason: str) -> None:
        self._take(filter(holds, self._open), role, reason)

    def _place(self, column: _Column) -> int:
        return self._table.names.index(column.name)

    def guesses(self) -> list[Guess]:
        self._take_notes()
        self._take_count()
        self._take_day()
        self._take_ids()
        self._take_results()
        self._take_details()
        self._take_replicates()
        if self._purpose == "traffic":
            self._take_contexts()
        self._take(self._open, "setting", "")
        for name, guess in self._taken.items():
            guess.measure = self._measure(self._columns[name])
        return [self._taken[name] for name in self._columns]

    def _take_notes(self) -> None:
        table = self._table
        self._take_if(lambda each: table.names.count(each.name) > 1, "note", "Several columns have this name.")
        own = (
            {"check"} if any(each.name == "check" and any(map(is_check, each.filled)) for each in self._open) else set()
        )
        if "trial" in table and "state" in table and states_in(table, "state"):
            own |= {"trial", "state", "time", "key", "probability"}
        own |= set(EXPLANATION) if all(name in table for name in EXPLANATION) else set()
        own |= {"share"} if self._purpose == "traffic" and "block" in table else set()
        self._take_if(lambda each: fold(each.name) in own, "note", "It comes from another study.")
        self._take_if(lambda each: _NOTE.search(each.words) and not each.is_numeric, "note", "It is named like a note.")
        self._take_if(lambda each: _FORECAST.search(each.words), "note", "It is named like a forecast.")
        self._take_if(self._is_prose, "note", "It holds remarks.")

    def _is_prose(self, column: _Column) -> bool:
        """Sentences, or words in only a few of the rows, after whatever names the choices."""
        if column.is_numeric or column.is_unfilled or column.has_dates or not self._place(column):
            return False
        is_long = 2 * sum(len(str(cell).split()) > _SENTENCE for cell in column.distinct) > len(column.distinct)
        is_last = column is self._open[-1] and any(each.is_numeric for each in self._open)
        return is_last and (is_long or 2 * len(column.filled) < len(column.cells))

    def _take_count(self) -> None:
        whole = [each for each in self._open if (each.is_whole or each.is_unfilled) and not _ID.search(each.words)]
        has_spread = any(pattern.search(each.words) for each in self._open for pattern in _SPREADS.values())
        has_successes = any(_SUCCESS.search(each.words) for each in whole)
        first_result = min((self._place(each) for each in self._open if self._is_named_result(each)), default=None)

        def is_count(column: _Column) -> bool:
            if column.words == "n":  # which may also be a setting, or number the rows
                follows = first_result is not None and 0 < first_result < self._place(column)
                is_serial = len(column.cells) > 2 and column.known == list(range(1, len(column.cells) + 1))
                return not is_serial and (self._purpose == "traffic" or has_spread or has_successes or follows)
            is_audience = _VISITORS.search(column.words) and not _MEAN.search(column.words)
            return bool(
                _REPLICATES.fullmatch(column.words) or (is_audience and (self._purpose == "traffic" or has_successes))
            )

        if named := list(filter(is_count, whole)):
            self._take(named[:1], "count", "It is named like a count.")
            self._take((each for each in named[1:] if not _SUCCESS.search(each.words)), "note", "It is a second count.")
        elif self._purpose == "traffic":
            later = [
                each for each in whole if each.is_whole and each is not self._open[0] and not self._is_chosen(each)
            ]
            later = [each for each in later if not _DAY.search(each.words) and not _MONEY.search(each.words)]
            largest = [each for each in later if all(other.is_within(each) for other in later)]
            if len(later) > 1 and largest and not _SUCCESS.search(largest[0].words):
                self._take(largest[:1], "count", "It is never less than the other counts.")

    def _take_day(self) -> None:
        """Where runs are few, as in a lab, days are notes: a shift for each would hide what the settings do."""

        def is_period(column: _Column) -> bool:
            is_named = _DAY.search(column.words) and not _MEAN.search(column.words)
            is_duration = re.search(r"(day|week|month)s", column.words) or _SETTING.search(column.words)
            return column.has_dates or bool(is_named and not is_duration and column.never_falls)

        periods = sorted(filter(is_period, self._open), key=lambda each: not each.has_dates)
        if self._purpose == "traffic" or self._with_role("count"):
            days = [
                each
                for each in periods
                if not (each.has_dates and each.has_clock and len(each.distinct) == len(each.cells) > 1)
            ]
            self._take(days[:1], "day", "A good or a bad day will not be mistaken for a good or a bad choice.")
        elif blocks := [each for each in self._open if each.words == "block"]:
            self._take(blocks[:1], "day", "Results of one block may share a shift.")
        reason = "It says when. Make it a day only if results shift from one day to the next."
        self._take((each for each in periods if each.name not in self._taken), "note", reason)

    def _inputs(self, outcomes: list[_Column]) -> InputColumns | None:
        """The open columns as would-be inputs, with the checks that the command makes of those."""
        inputs: dict[str, list[Cell]] = {}
        for column in (each for each in self._open if not each.is_unfilled):
            try:
                inputs[column.name] = self._table.values(column.name)
            except ValueError:
                inputs[column.name] = list(column.numbers if column.is_numeric else column.cells)
        names = [each.name for each in outcomes if ERROR_VALUES.isdisjoint(each.distinct)]
        return InputColumns(self._table, inputs, names, "") if len(inputs) > 1 else None

    def _take_ids(self) -> None:
        if inputs := self._inputs([]):
            ids = [each for each in self._open if each.name in inputs.ids or _RUN.fullmatch(each.words)]
            ids = [each for each in ids if not (self._is_chosen(each) or self._is_named_result(each))]
            others = [each for each in self._open if each not in ids and not self._is_named_result(each)]
            self._take(ids if others else ids[:-1], "note", "It numbers or names the rows.")

    def _is_chosen(self, column: _Column) -> bool:
        return bool(_SETTING.search(column.words)) and not self._is_named_result(column)

    def _is_named_result(self, column: _Column) -> bool:
        patterns = (_RESULT, _LOWER, _SUCCESS, _MONEY, *[_RATE] * (self._purpose == "traffic"))
        is_named = OUTCOME_NAME.match(column.words) or any(pattern.search(column.words) for pattern in patterns)
        is_bound = re.search(r"\b(max|min|limit|target|function|weight|threshold)\b", column.words)
        return bool(is_named and not is_bound and (column.is_numeric or column.is_unfilled))

    def _take_results(self) -> None:
        if any(each.is_numeric and OUTCOME_NAME.match(each.words) for each in self._open):
            self._take_if(lambda each: each.is_unfilled and not self._is_named_result(each), "note", "It is blank.")
        self._take_as_results(lambda each: each.is_unfilled, "It is not filled in yet.")
        is_waiting = bool(self._with_role("result"))  # then a full column, such as a cost, was known beforehand

        def is_named(column: _Column) -> bool:
            is_sure = column.has_gaps or OUTCOME_NAME.match(column.words) or _SUCCESS.search(column.words)
            return self._is_named_result(column) and bool(is_sure or not is_waiting)

        self._take_as_results(is_named, "It is named like a result.")
        self._take_as_results(lambda each: self._is_numbered(each) and self._are_last(each), "It looks measured.")
        if not self._with_role("result"):
            self._take_last_as_result()
        if any(each.known for each in self._with_role("result")):
            self._take_further_results(self._with_role("result"))

    def _take_as_results(self, holds: Callable[[_Column], object], reason: str) -> None:
        for column in reversed(self._open):  # so that the first column is left as a setting, if no other is
            is_spread = any(pattern.search(column.words) for pattern in _SPREADS.values())
            if (column.is_numeric or column.is_unfilled) and not is_spread and len(self._open) > 1 and holds(column):
                self._take([column], "result", reason)

    def _take_last_as_result(self) -> None:
        columns = [each for each in self._open if not any(word.search(each.words) for word in _SPREADS.values())]
        if not columns or self._is_chosen(last := columns[-1]) or self._is_numbered(last):
            return
        inputs = self._inputs([])
        is_unplanned = last.is_varied and not (inputs and self._is_planned(inputs, last))
        if self._with_role("count") or last.has_gaps or is_unplanned:
            self._take_as_results(lambda each: each is last, "It comes last, and looks measured.")

    def _take_further_results(self, results: list[_Column]) -> None:
        if (inputs := self._inputs(results)) is None:
            return
        first = min(map(self._place, results))
        follow_settings = any(self._place(each) < first for each in self._open)

        def is_measured(column: _Column) -> bool:
            if follow_settings and self._place(column) > first and (column.is_varied or column.has_gaps):
                return not inputs.is_by_design(column.name)
            return (
                not self._is_chosen(column) and column.name not in inputs.ids and bool(inputs.why_no_input(column.name))
            )

        self._take_as_results(is_measured, "It looks measured.")

    def _is_numbered(self, column: _Column) -> bool:
        return result_name(self._table, column.name) != column.name

    def _are_last(self, column: _Column) -> bool:
        """Whether numbered columns come last, and after others. Otherwise they are settings, such as x1 and x2."""
        group = replicates_in(self._table, result_name(self._table, column.name))
        others = [each for each in self._open if each.name not in group]
        is_alone = all(each.name in group for each in self._with_role("result"))
        return is_alone and bool(others) and all(self._place(each) < self._place(column) for each in others)

    def _is_planned(self, inputs: InputColumns, column: _Column) -> bool:
        """A list of names determines any column, so only its finely graded numbers are taken for results."""
        return inputs.is_by_design(column.name) and (len(self._open) > 2 or column.is_whole)

    def _take_details(self) -> None:
        results, counts = self._with_role("result"), self._with_role("count")
        for column in results:
            signs = signs_header(self._table, column.name, column.name, (), is_alone=len(results) == 1)
            self._take_if(lambda each: each.name == signs, "note", "It marks the results that are bounds.")  # noqa: B023
        for role, pattern in _SPREADS.items():
            for column in (each for each in self._open if pattern.search(each.words) and results):
                is_whose = len(results) == 1 or any(
                    fold(column.name) == fold(f"{each.name} {role}") for each in results
                )
                is_read = is_whose and (counts or role == "sem") and not (role == "sem" and self._with_role("sd"))
                self._take([column], role if is_read else "note", "It says how much a result scatters.")
        if any(self._measure(each) == "successes" for each in results):
            derived = [each for each in results if self._measure(each) != "successes"]
            self._take(derived, "note", "It cannot be a result beside a number of successes, from which it may follow.")

    def _take_replicates(self) -> None:
        """Beside `yield SM`, `yield 1` and `yield 2` are more likely those of two products."""
        names = {each.name: result_name(self._table, each.name) for each in self._with_role("result")}
        for name in set(names.values()) - names.keys():
            group = replicates_in(self._table, name)
            if set(group) == {header for header in names if fold(header).startswith(fold(name).partition(" (")[0])}:
                self._take(map(self._columns.__getitem__, group), "replicate", f"It is one measurement of {name}.")

    def _take_contexts(self) -> None:
        seen = [each for each in self._open if _CONTEXT.search(each.words)]
        if len(seen) < len(self._open):
            self._take(seen, "context", "Visitors bring it with them, so the best choice is sought for each.")

    def _measure(self, column: _Column) -> Measure | None:
        count = next(iter(self._with_role("count")), None)
        is_traffic = self._purpose == "traffic" or bool(count and _VISITORS.search(count.words))
        is_rate = column.has_percent or _RATE.search(column.words)
        if column.is_unfilled and is_traffic:
            return "rate" if is_rate else "total" if _MONEY.search(column.words) else "successes"
        if is_traffic and column.known and min(column.known) >= 0:
            is_share = max(column.known) <= (100 if column.has_percent else 1)
            if is_share and (is_rate or not (count and column.is_whole)):
                return "rate"
        if count is None or column.is_unfilled or is_rate or _MEAN.search(column.words):
            return "number"
        if self._with_role("sd") or self._with_role("sem"):
            return "number"
        is_counted = is_traffic or _SUCCESS.search(column.words)
        if is_counted and column.is_whole and column.is_within(count) and not _MONEY.search(column.words):
            return "successes"
        return None
