"""Columns of a table of arms that may not be what they seem: an id, a second outcome, or one choice spelt two ways.

Any of them would make a wrong study, so `new` refuses the table until --ignore or --input says what each one is.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import prod
from unicodedata import normalize

from kernelbandits._caching import cached_property
from kernelbandits._phrases import listed, notice
from kernelbandits._wording import advice, sentences, use
from kernelbandits.io.tables import MISSING, Cell, Table
from kernelbandits.io.tables.cells import bound_in, fold, is_measurement
from kernelbandits.io.tables.numerals import is_numeral, parse
from kernelbandits.spaces import Value

NOT_YET = frozenset({"pending", "tbd", "todo", "?"})
_NO_VALUE = MISSING | NOT_YET
_ID_NAME = re.compile(r"(.*[ _.-])?(id|index|idx|entry|no\.?|nr\.?|#)|row|run|trial|sample|exp(eriment)?|number")
_OUTCOME_WORDS = "yield|conversion|selectivity|purity|ee|latency|throughput|accuracy|revenue|profit"
OUTCOME_NAME = re.compile(rf"(\w+[ _])?({_OUTCOME_WORDS})([ _]?\d+|\W.*)?")
_ROWS_FOR_A_SERIAL = 8  # fewer distinct or consecutive values are as often a setting
_ROWS_FOR_A_MEASUREMENT = 20  # fewer values may well all differ by design


def has_value(table: Table, name: str) -> list[bool]:
    return [cell is not None and str(cell).lower() not in _NO_VALUE for cell in table.cells(name)]


def check_inputs(
    table: Table,
    inputs: Mapping[str, Sequence[Cell]],
    contexts: Collection[str],
    outcomes: Sequence[str],
    confirmed: Collection[str],
    formulas: str,
) -> None:
    """Refuse, in one message, every doubtful column that the user has not `confirmed` to be an input.

    `inputs` holds the values of the parameters and of the `contexts`. `outcomes` are the columns of results.
    `formulas` is the text of the study's objectives and constraints, which may use a known column, such as a cost.
    """
    columns = InputColumns(table, inputs, outcomes, formulas)
    doubts = []
    for name in inputs:
        if name in confirmed:
            continue
        if name not in contexts and (reason := columns.why_no_input(name)):
            drop, keep = use("ignore", name, verb="Add"), use("input", name, verb="")
            remedy = advice("{} to leave it out, or {} if you choose its values.", drop, keep)
            doubts.append(sentences(f"{table.where(None, name)}: {reason}.", remedy))
        elif name in contexts and str not in map(type, inputs[name]):
            continue  # any words in it stand for missing numbers
        elif problem := doubt_about_cells(table, name, inputs[name]):
            doubts.append(problem)
        elif remark := table.why_text(name):
            notice(remark)
    if doubts:
        raise ValueError("\n".join(doubts))


def doubt_about_cells(table: Table, name: str, values: Iterable[Value]) -> str | None:
    """If an input's column may hold a mistyped number, or one category spelt in two ways."""
    if problem := _misspelt_number(table, name):
        return f"{problem} Correct it{advice(', or {} to take its cells as categories', use('input', name))}."
    return spelling_variants(table, name, values)


def _misspelt_number(table: Table, name: str) -> str | None:
    """A word among numbers, such as "auto" or "None", is a choice. A second unit, a typo or "n/a" is not."""
    if (problem := table.why_text(name)) is None:
        return None
    texts = {fold(cell) for cell in set(table.cells(name)) if isinstance(cell, str) and not is_numeral(cell)} - {"none"}
    return problem if any(text in _NO_VALUE or re.search(r"\d", text) for text in texts) else None


def spelling_variants(table: Table, name: str, values: Iterable[Value], known: Sequence[Value] = ()) -> str | None:
    """The doubt, if a new category among a column's `values` may be another one, new or `known`, spelt differently.

    Where there are `known` ones, so may `5.0` be `5`, as a spreadsheet may have formatted it since.
    """
    old = dict.fromkeys(normalize("NFC", value) for value in known if isinstance(value, str))
    rows: dict[str, int] = {}
    for row, value in enumerate(values):
        if isinstance(value, str):
            rows.setdefault(normalize("NFC", value), row)
    spellings: dict[object, list[str]] = {}
    for text in old | rows:
        number = parse(text, ".") if known and is_numeral(text) else None
        spellings.setdefault(number.value if number else fold(text).replace(" ", ""), []).append(text)
    variants = [alike for alike in spellings.values() if len(alike) > 1 and alike[-1] not in old]
    if not variants:
        return None
    texts = [text for alike in variants for text in alike]
    how = "case, spacing or the form of a number" if any(map(is_numeral, texts)) else "case or spacing"
    return (
        f"{table.where(rows[variants[0][-1]], name)}: {listed(list(map(repr, texts)))} differ only in {how}. "
        f"Spell them alike if they are one choice{advice(', or {} if they differ', use('input', name))}."
    )


class InputColumns:
    """The would-be inputs of a table, each judged beside the others."""

    def __init__(
        self, table: Table, inputs: Mapping[str, Sequence[Cell]], outcomes: Sequence[str], formulas: str
    ) -> None:
        self._formulas = formulas
        self._table, self._inputs, self._outcomes = table, inputs, outcomes
        self._rows = len(next(iter(inputs.values())))
        self._levels = {name: len(set(cells)) for name, cells in inputs.items()}
        self._texts = [name for name, cells in inputs.items() if str in map(type, cells)]
        self._has_results = any(any(has_value(table, outcome)) for outcome in outcomes)
        self._settings = {name for name, count in self._levels.items() if 2 * count <= self._rows}  # with few levels
        self.ids = set(filter(self._is_id, inputs))

    def why_no_input(self, name: str) -> str | None:
        if len(self._inputs) == 1 or self._levels[name] == 1:
            return None
        if name in self.ids:
            return "this looks like an id"
        reason = next(self._signs_of_an_outcome(name), None)
        if reason and not (self.is_by_design(name) or self._is_known(name)):
            return f"this may be a second outcome, as it {reason}"
        return None

    def is_by_design(self, name: str) -> bool:
        """Whether its values follow from the other columns' too neatly to have been measured."""
        return self._is_descriptor(name) or self._is_crossed(name)

    def _is_id(self, name: str) -> bool:
        cells = self._inputs[name]
        if float in map(type, cells):
            return False  # a refractive index
        if _ID_NAME.fullmatch(fold(name)) and 2 * self._levels[name] > self._rows:
            return True
        if self._levels[name] < max(self._rows, _ROWS_FOR_A_SERIAL):
            return False
        others = [other for other in self._inputs if other != name and self._levels[other] > 1]
        if isinstance(first := cells[0], int):
            # A setting may count up too, as a number of threads does. The other columns then follow it.
            counts = list(cells) == list(range(first, first + self._rows))
            return counts and not all(_is_monotonic(self._inputs[other]) for other in others)
        # Numbered labels beside descriptors are the names of the arms. Beside settings, they name the runs.
        is_numbered = all(re.search(r"\d", str(cell)) for cell in cells)
        return is_numbered and bool(others) and set(others) <= self._settings

    def _signs_of_an_outcome(self, name: str) -> Iterator[str]:
        """Where the reward's column is still empty, nothing has been measured."""
        cells, names = self._inputs[name], self._table.names
        if self._outcomes and not self._has_results:
            return
        if not all(cell is None or is_measurement(cell) or str(cell).lower() in NOT_YET for cell in set(cells)):
            return
        if all(bound_in(str(cell))[0] for cell in set(cells)):  # classes, such as <50 and ≥50
            return
        if self._outcomes:
            outcome = min(self._outcomes, key=names.index)
            after = names[names.index(outcome) + 1 :]
            if name in after and not set(self._inputs) <= set(after):
                yield f"stands after {outcome!r}"
            if name in self._texts and has_value(self._table, name) == has_value(self._table, outcome):
                yield f"is filled in only with {outcome!r}"
        if OUTCOME_NAME.fullmatch(fold(name)):
            yield "is named like one"
        if self._is_finely_graded(name) and self._is_left_over(name):
            yield "hardly ever repeats, while the other inputs do"

    def _is_finely_graded(self, name: str) -> bool:
        is_real = float in map(type, self._inputs[name])
        return is_real and self._rows >= _ROWS_FOR_A_MEASUREMENT and name not in self._settings

    def _is_left_over(self, name: str) -> bool:
        """Whether the columns with few levels look like a whole design without this one.

        They do if they cover a grid evenly, or repeat a few of its points. In a random or an adaptive design, where a
        setting too may never repeat, they do neither.
        """
        if len(self._settings) < 2:
            return False
        runs, grid = self._runs, self._grid_size
        is_even = max(runs) - min(runs) <= 1 and 2 * len(self._settings) > len(self._inputs)
        if is_even and min(runs) > 1:
            return True
        later = self._table.names[self._table.names.index(name) :]
        is_last = self._settings.isdisjoint(later)
        fills_grid = is_even and (2 * len(runs) > grid or is_last)
        repeats_few_points = 2 * len(runs) <= self._rows and 4 * len(runs) <= grid
        return self._has_results and (fills_grid or repeats_few_points)

    @cached_property
    def _runs(self) -> list[int]:
        """The number of rows at each combination of the columns with few levels."""
        return list(Counter(zip(*(self._inputs[name] for name in self._settings), strict=True)).values())

    @cached_property
    def _grid_size(self) -> int:
        return prod(self._levels[name] for name in self._settings if not self._is_descriptor(name))

    def _is_descriptor(self, name: str) -> bool:
        """Whether a column of names determines it, as a ligand does its cone angle.

        Names that never repeat determine every column, so they vouch only for those that come before any results.
        """
        names = self._table.names
        is_early = not any(names.index(outcome) < names.index(name) for outcome in self._outcomes)
        is_early = is_early and not OUTCOME_NAME.fullmatch(fold(name))
        return any(
            len(set(zip(self._inputs[text], self._inputs[name], strict=True))) == self._levels[text]
            for text in self._texts
            if text != name and (text in self._settings or is_early) and text not in self.ids
        )

    def _is_known(self, name: str) -> bool:
        """Whether a formula uses it, and it has one value for each setting of the others."""
        if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._formulas):
            return False
        others = list(zip(*(cells for other, cells in self._inputs.items() if other != name), strict=True))
        return len(set(zip(others, self._inputs[name], strict=True))) == len(set(others))

    def _is_crossed(self, name: str) -> bool:
        """Whether each of its values is run equally often with each setting of the others, as in a factorial design."""
        if name not in self._settings or len(set(self._runs)) > 1 or len(self._runs) % self._levels[name]:
            return False
        others = len(set(zip(*(self._inputs[other] for other in self._settings - {name}), strict=True)))
        return others > 1 and len(self._runs) == others * self._levels[name]


def _is_monotonic(cells: Sequence[Cell]) -> bool:
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    steps = {(later > earlier) - (later < earlier) for earlier, later in pairwise(numbers)}
    return len(numbers) == len(cells) and steps in ({1}, {-1})
