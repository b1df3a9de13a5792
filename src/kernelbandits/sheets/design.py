"""A new study's arms from a table, and how its inputs are described."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from kernelbandits._phrases import counted, listed, notice
from kernelbandits.sheets.fields import Format
from kernelbandits.sheets.replicates import replicates_in
from kernelbandits.sheets.results import states_in
from kernelbandits.sheets.schema import BY_METRIC, DETAILS
from kernelbandits.spaces import Arms, Choice, Integer, Parameter, Real
from kernelbandits.spaces.columns import Categories, Column, Numbers
from kernelbandits.tables import MISSING, Cell, Table
from kernelbandits.tables.cells import fold, is_measurement
from kernelbandits.tables.units import PERCENT, Unit

_REDO = "If it is no input, delete the study and add --ignore {!r}."
_ID = re.compile(r"(.*[ _.-])?(id|index|idx|entry|no\.?|nr\.?|#)|row|run|trial|sample|exp(eriment)?|number")
_MOST_WARNINGS = 5  # of one kind, for one column
_NOT_YET = frozenset({"pending", "tbd", "todo", "?"})
_NO_VALUE = MISSING | _NOT_YET


class Design(NamedTuple):
    """What a table of arms declares. By column, `units` are its units, and `texts` its numbers as they were written."""

    arms: Arms
    contexts: dict[str, Parameter]
    units: dict[str, Unit]
    texts: dict[str, list[tuple[Cell, Cell]]]
    left_out: list[str]
    has_results: bool


def read_design(
    path: Path,
    form: Format,
    rewards: Sequence[str],
    ignore: Sequence[str],
    context: Sequence[str],
    declared: Sequence[str],
    details: Mapping[str, str],
) -> Design:
    """The columns of `context` become parameters that are seen but not chosen.

    `declared` names contexts from a space file, which are no part of an arm either. Nor are the columns of
    `details`, such as each result's n.
    """
    table = form.read(path, [*rewards, *ignore, *context])
    reward = next((name for name in rewards if name in table), rewards[0])
    left_out = [name for given in ignore for name in _named(table, given)]
    if "trial" in table and states_in(table, "state"):
        left_out += [table.find("trial"), table.find("state")]  # an export
    replicates = [] if reward in table else replicates_in(table, reward)
    if replicates:
        table = table.stacked(replicates)
    seen = [table.find(name) for name in context]
    outcome = table.names[-1] if replicates else table.find(reward) if reward in table else None
    left_out += [name for name in _details_in(table, outcome, details) if name not in (*left_out, *seen, outcome)]
    measured = {name: table.find(name) for name in rewards if name != reward and name in table}
    left_out += [table.find(own) for name in rewards for role in BY_METRIC if (own := f"{name} {role}") in table]
    others = {outcome, *measured.values(), *left_out, *seen, *(table.find(name) for name in declared if name in table)}
    names = [name for name in table.names if name not in others]
    for name in rewards:
        if name not in table and not (replicates and name == reward):
            _check_spelling(table, name, names)
    if outcome is not None:
        left_out += _awaited(table, outcome, names)
        names = [name for name in names if name not in left_out]
    if not names or not len(table):
        raise ValueError(f"{table.source}: {'no column is left as an input' if len(table) else 'there are no rows'}.")
    columns = {name: table.values(name) for name in [*names, *seen]}
    rows = [row for row in range(len(table)) if any(columns[name][row] is not None for name in names)]
    for name, cells in columns.items():
        _check_column(table, name, cells, rows, alone=len(names) == 1)
    _check_outcomes(table, outcome, {name: columns[name] for name in names})
    distinct = dict.fromkeys(tuple(columns[name][row] for name in names) for row in rows)
    arms = Arms(dict(zip(names, map(list, zip(*distinct, strict=True)), strict=True)))
    contexts = {name: _parameter([columns[name][row] for row in rows]) for name in seen}
    units = {name: unit for name, cells in columns.items() if (unit := _unit_of(table, name, cells))}
    for name, header in (measured | {reward: outcome} if outcome else {}).items():
        if unit := table.unit(header) or table.stated_unit(header):
            units[name.strip()] = unit
    suffixed = [name for name in columns if name in units and table.unit(name)]
    texts = {name: list(dict(zip(columns[name], table.cells(name), strict=True)).items()) for name in suffixed}
    return Design(arms, contexts, units, texts, left_out, outcome is not None and not table.is_empty(outcome))


def _details_in(table: Table, outcome: str | None, declared: Mapping[str, str]) -> list[str]:
    """The columns that describe a result. One named n or block may be an input, unless it follows the reward."""
    found = [table.find(header) for header in declared.values() if header in table]
    if outcome is None:
        return found
    place = table.names.index(outcome)
    after = table.names[place + 1 :] if place else ()  # where the reward comes first, the inputs follow it
    named = [table.find(role) for role in DETAILS if role in table and role not in declared]
    has_error = any(fold(name) in ("sem", "sd") and name in after for name in named)
    return found + [name for name in named if name in after or (has_error and fold(name) == "n")]


def _unit_of(table: Table, name: str, cells: list[Cell]) -> Unit | None:
    if str in map(type, cells):
        return None
    percentages = table.percent != "number" and any(table.is_percentage(row, name) for row in range(len(table)))
    return PERCENT if percentages else table.unit(name) or table.stated_unit(name)


def _awaited(table: Table, outcome: str, names: list[str]) -> list[str]:
    """The columns that say "pending" where there is no reward yet. They are measured too, so they are no inputs."""
    done = _measured(table, outcome)
    awaited = []
    for name in names:
        cells = table.cells(name)
        waiting = [str(cell).lower() in _NOT_YET for cell in cells]
        if any(waiting) and waiting == [not measured for measured in done]:
            place = table.where(waiting.index(True), name)
            notice(f"Warning: {place}: filled in only with {outcome!r}, so this second outcome is left out.")
            awaited.append(name)
    return awaited


def _measured(table: Table, name: str) -> list[bool]:
    return [cell is not None and str(cell).lower() not in _NO_VALUE for cell in table.cells(name)]


def _named(table: Table, name: str) -> list[str]:
    """Columns that share a name are ignored together."""
    alike = [own for own in table.names if fold(own) == fold(name)]
    return [name] if name in alike else alike or [table.find(name)]


def _check_spelling(table: Table, reward: str, names: list[str]) -> None:
    """A table of arms need not have the reward's column, but a misspelt one would become an input."""
    folded = {fold(name): name for name in names}
    near = get_close_matches(fold(reward), folded, n=1, cutoff=0.8)
    near += [name for name in folded if re.match(rf"{re.escape(fold(reward))}\W", name)]
    if near:
        raise ValueError(
            f"{table.source}: there is no column {reward!r}. Did you mean {folded[near[0]]!r}? "
            f"If that is an input, add an empty column {reward!r}."
        )
    notice(f"{table.source} has no column {reward!r}, so none of its columns is taken for the reward.")


def _check_column(table: Table, name: str, cells: list[Cell], rows: list[int], alone: bool) -> None:
    values = [cells[row] for row in rows]
    text = any(isinstance(value, str) for value in values)
    if not text and (None in values or not values):
        place = table.where(rows[values.index(None)] if values else None, name)
        raise ValueError(f"{place}: the cell is blank. Fill it in, or add --ignore {name!r} if this is no input.")
    if warning := table.why_text(name):
        notice(f"Warning: {warning}")
    if text:
        _check_spellings(table, name, cells)
    unique = len(set(values)) == len(values) > 2
    counting = unique and isinstance(first := values[0], int) and values == list(range(first, first + len(values)))
    named = _ID.fullmatch(fold(name)) and 2 * len(set(values)) > len(values)
    if not alone and (named or (len(values) >= 8 and (counting or (unique and text)))):
        notice(f"Warning: column {name!r} looks like an id. {_REDO.format(name)}")


def _check_spellings(table: Table, name: str, cells: list[Cell]) -> None:
    """Names that differ only in case or spacing stay apart, as Co is not CO, but are most often one thing."""
    spellings: dict[str, list[str]] = {}
    for cell in dict.fromkeys(cells):
        if isinstance(cell, str):
            spellings.setdefault(fold(cell).replace(" ", ""), []).append(cell)
    for alike in [alike for alike in spellings.values() if len(alike) > 1][:_MOST_WARNINGS]:
        notice(
            f"Warning: {table.where(cells.index(alike[1]), name)}: {listed(list(map(repr, alike)))} differ only in "
            "case or spacing, and count as different choices. If they are one, delete the study and spell them alike."
        )


def _check_outcomes(table: Table, outcome: str | None, columns: dict[str, list[Cell]]) -> None:
    levels = {name: len(set(cells)) for name, cells in columns.items()}
    after = table.names[table.names.index(outcome) + 1 :] if outcome else ()
    for name, cells in columns.items():
        # Beside settings with a few levels each, a number that hardly ever repeats was probably measured.
        varied = float in map(type, cells) and len(cells) >= 20 and levels[name] > 0.9 * len(cells)
        measured = all(cell is None or is_measurement(cell) for cell in set(cells))
        if varied and 2 * sum(2 * count < levels[name] for count in levels.values()) > len(levels):
            reason = "hardly ever repeats"
        elif measured and name in after and not set(columns) <= set(after):
            reason = f"stands after {outcome!r}"
        elif measured and outcome and not all(done := _measured(table, name)) and done == _measured(table, outcome):
            reason = f"is filled in only with {outcome!r}"
        else:
            continue
        notice(f"Warning: column {name!r} may be a second outcome, as it {reason}. {_REDO.format(name)}")


def _parameter(values: list[Cell]) -> Parameter:
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) < len(values):
        return Choice(list(dict.fromkeys(values)))
    return Real(min(numbers), max(numbers))


def describe(column: Column, unit: Unit | None) -> str:
    if unit is None:
        return _describe(column)
    return f"{_describe(column)}, {'where 100% is 1' if unit == PERCENT else f'in {unit}'}"


def _describe(column: Column) -> str:
    if isinstance(column, Categories):
        shown = [text if len(text := repr(value)) <= 30 else text[:29] + "…" for value in column.values]
        return f"{counted(len(shown), 'choice')}: {listed(shown, 5)}"
    if isinstance(column, Numbers):
        levels = column.levels
        kind = "whole numbers" if column.integer else "numbers"
        return f"{kind} from {levels[0]:.10g} to {levels[-1]:.10g}, {counted(len(levels), 'level')}"
    assert isinstance(column, Real | Integer)
    text = f"{'whole ' if isinstance(column, Integer) else ''}numbers from {column.low:.10g} to {column.high:.10g}"
    step = getattr(column, "step", None)
    return text + (f" in steps of {step:.10g}" if step else "") + (", on a log scale" if column.log else "")
