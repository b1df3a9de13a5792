"""A new study's arms from a table, and how its inputs are described."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from kernelbandits._phrases import counted, listed, notice
from kernelbandits._wording import advice, named, sentences, term, use
from kernelbandits.io.sheets.bounds import signs_header
from kernelbandits.io.sheets.input_checks import NOT_YET, check_inputs, has_value
from kernelbandits.io.sheets.replicates import replicates_in
from kernelbandits.io.sheets.results import states_in
from kernelbandits.io.sheets.scales import Scale, scale_shown, unit_shown
from kernelbandits.io.sheets.schema import BY_METRIC, DETAILS
from kernelbandits.io.sheets.values import Kind
from kernelbandits.io.sheets.vectors import headers_of, is_list_column, vectors_in
from kernelbandits.io.tables import MISSING, Cell, Table
from kernelbandits.io.tables.cells import fold, one_unicode_form
from kernelbandits.io.tables.units import PERCENT, Unit, is_quantity
from kernelbandits.spaces import Arms, Choice, Integer, Real, Vector
from kernelbandits.spaces.box import Declared
from kernelbandits.spaces.columns import Categories, Numbers
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.spaces.vectors import place_in

_NOTES_NAME = re.compile(r"(note|comment|remark)s?")


class Design(NamedTuple):
    """What a table of arms declares. By column, `units` are its units, and `texts` its numbers as they were written.

    `scales` says how the other columns are written: the results, and any inputs that hold 85% as 85.
    """

    arms: Arms
    contexts: dict[str, Declared]
    units: dict[str, Unit]
    texts: dict[str, list[tuple[Cell, Cell]]]
    scales: dict[str, Scale]
    left_out: list[str]
    has_results: bool


def design_of(
    table: Table,
    rewards: Sequence[str],
    ignore: Sequence[str],
    inputs: Sequence[str],
    context: Sequence[str],
    declared: Mapping[str, Declared],
    details: Mapping[str, str],
    formulas: str,
) -> Design:
    """The columns of `context` become parameters that are seen but not chosen.

    `declared` holds contexts from a space file, which are no part of an arm either. Nor are the columns of
    `details`, such as each result's n. Those of `inputs` are inputs as they stand, whatever they look like.
    `formulas` is the text of the objectives, constraints and cost. Any other column of lists is a vector.
    """
    reward = next((name for name in rewards if name in table), rewards[0])
    left_out = [name for given in ignore for name in _named(table, given)]
    confirmed = [table.find(name) for name in inputs]
    if both := [name for name in confirmed if name in left_out or fold(name) in map(fold, rewards)]:
        raise ValueError(f"{named('input')} names {both[0]!r}, which another option says is no input")
    if "trial" in table and states_in(table, "state"):
        left_out += [table.find("trial"), table.find("state")]  # an export
    replicates = [] if reward in table else replicates_in(table, reward)
    if replicates:
        table = table.stacked(replicates)
    apart = [*rewards, *context, *declared, *left_out, *confirmed]
    wide = {name: parts for name in context if (parts := _vector_headers(table, name, apart))}
    seen = [table.find(name) for name in context if name not in wide]
    outcome = table.names[-1] if replicates else table.find(reward) if reward in table else None
    left_out += [name for name in _details_in(table, outcome, details) if name not in (*left_out, *seen, outcome)]
    measured = {name: table.find(name) for name in rewards if name != reward and name in table}
    left_out += [table.find(own) for name in rewards for role in BY_METRIC if (own := f"{name} {role}") in table]
    signs = (signs_header(table, name, name, (), is_alone=len(rewards) == 1) for name in rewards)
    left_out += [name for name in signs if name and name not in left_out]
    left_out += [name for name in table.names if _NOTES_NAME.fullmatch(fold(name)) and name not in (*left_out, *seen)]
    left_out = [name for name in left_out if name not in confirmed]
    others = {outcome, *measured.values(), *left_out, *seen, *(table.find(name) for name in declared if name in table)}
    others.update(*wide.values())
    others.update(*(headers_of(table, n, each.size, apart) for n, each in declared.items() if isinstance(each, Vector)))
    names = [name for name in table.names if name not in others]
    unconfirmed = [name for name in names if name not in confirmed]
    for name in rewards:
        if name not in table and not (replicates and name == reward):
            _check_spelling(table, name, unconfirmed)
    if outcome is not None:
        left_out += _awaited(table, outcome, unconfirmed)
        names = [name for name in names if name not in left_out]
    if not names or not len(table):
        raise ValueError(f"{table.source}: {'no column is left as an input' if len(table) else 'there are no rows'}.")
    vectors = {name: lists for name in unconfirmed if name in names and (lists := _vectors(table, name))}
    columns = {name: one_unicode_form(table.values(name)) for name in names if name not in vectors}
    rows = [row for row in range(len(table)) if any((vectors.get(n) or columns[n])[row] is not None for n in names)]
    columns |= {name: _context_values(table, name) for name in seen}
    kept = {name: [cells[row] for row in rows] for name, cells in columns.items()}
    results = measured | {reward: outcome} if outcome else measured
    if rows and kept:
        check_inputs(table, kept, seen, list(results.values()), confirmed, formulas)
    chosen: dict[str, list[Any]] = {name: [(vectors.get(name) or columns[name])[row] for row in rows] for name in names}
    for name, values in chosen.items():
        _check_filled(table, name, values, rows)
    distinct = dict.fromkeys(zip(*chosen.values(), strict=True))
    arms = Arms(dict(zip(names, map(list, zip(*distinct, strict=True)), strict=True)))
    contexts: dict[str, Declared] = {name: _parameter(kept[name]) for name in seen}
    for name, parts in wide.items():
        first = next(filter(None, vectors_in(table, parts, None)), parts)
        contexts[name if len(parts) > 1 else parts[0]] = Vector(len(first))
    units = {name: unit for name, cells in columns.items() if (unit := _unit_of(table, name, cells))}
    with_signs = [name for name in columns if str not in map(type, kept[name]) and _has_percentages(table, name)]
    scales = {name: Scale(percent="number") for name in with_signs if table.percent_in(name) == "number"}
    if table.percent == "number":  # under which a later 85 and a later 85% agree
        scales |= {name.strip(): Scale(percent="number") for name in rewards if name not in results}
    for name, header in results.items():
        scales[name.strip()] = _result_scale(table, header, is_only_candidate=len(results) == 1 and not with_signs)
    suffixed = [name for name in columns if name in units and table.unit(name)]
    texts = {name: list(dict(zip(columns[name], table.cells(name), strict=True)).items()) for name in suffixed}
    return Design(arms, contexts, units, texts, scales, left_out, outcome is not None and not table.is_empty(outcome))


def _vector_headers(table: Table, name: str, apart: Sequence[str]) -> list[str]:
    """The columns of a context that is a vector: its list column, or if it has none of its own, numbered ones."""
    if name in table:
        return [table.find(name)] if is_list_column(table, name) else []
    size = sum(place_in(fold(name), fold(header)) is not None for header in table.names if header not in apart)
    return headers_of(table, name, size, apart) if size > 1 else []


def _vectors(table: Table, name: str) -> list[Any]:
    """Those of the arms as tuples, if this is a column of lists."""
    if not is_list_column(table, name):
        return []
    try:
        vectors = vectors_in(table, [name], None)
        for row in (row for row, vector in enumerate(vectors) if vector and None in vector):
            raise ValueError(f"{table.where(row, name)}: {term('an arm')}'s vector needs all of its numbers")
    except ValueError as error:
        remedy = advice("To take its cells as categories, {}.", use("input", name))
        raise ValueError(sentences(f"{error}.", remedy)) from None
    return [vector and tuple(vector) for vector in vectors]


def _context_values(table: Table, name: str) -> list[Any]:
    """Among numbers, a word such as NA is a blank."""
    texts = {str(cell).lower() for cell in table.values(name) if isinstance(cell, str)}
    if texts & (MISSING - {"none"}) and texts - MISSING and all(map(is_quantity, texts - MISSING)):
        return table.numbers(name, missing=MISSING)
    return one_unicode_form(table.values(name))


def _details_in(table: Table, outcome: str | None, declared: Mapping[str, str]) -> list[str]:
    """The columns that describe a result. One named n or block may be an input, unless it follows the reward."""
    found = [table.find(header) for header in declared.values() if header in table]
    if outcome is None:
        return found
    place = table.names.index(outcome)
    after = table.names[place + 1 :] if place else ()  # where the reward comes first, the inputs follow it
    by_name = [table.find(role) for role in DETAILS if role in table and role not in declared]
    has_error = any(fold(name) in ("sem", "sd") and name in after for name in by_name)
    return found + [name for name in by_name if name in after or (has_error and fold(name) == "n")]


def _unit_of(table: Table, name: str, cells: list[Cell]) -> Unit | None:
    if str in map(type, cells):
        return None
    return PERCENT if table.percent_in(name) != "number" and _has_percentages(table, name) else unit_shown(table, name)


def _has_percentages(table: Table, name: str) -> bool:
    return any(table.is_percentage(row, name) for row in range(len(table)))


def _result_scale(table: Table, header: str, is_only_candidate: bool) -> Scale:
    """How a column of results is written. --percent is about it if it has a % sign, or if no other column could."""
    cells = table.as_saved(header)[0]
    rows = [row for row, cell in enumerate(cells) if is_quantity(text := str(cell)) and re.search("[1-9]", text)]
    reading = table.percent_in(header)
    is_about_it = is_only_candidate or _has_percentages(table, header) or (reading == "number" and not rows)
    if table.percent and not is_about_it:
        reading = None
    scale = scale_shown(table, header, rows, reading)
    if reading is None:
        return Scale(scale.unit) if scale.percent and scale.plain else scale  # `tell` will ask about such a mixture
    return scale._replace(percent="number" if reading == "number" else "fraction")


def _awaited(table: Table, outcome: str, names: list[str]) -> list[str]:
    """The columns that say "pending" where there is no reward yet. They are measured too, so they are no inputs."""
    done = has_value(table, outcome)
    awaited = []
    for name in names:
        cells = table.cells(name)
        waiting = [str(cell).lower() in NOT_YET for cell in cells]
        if any(waiting) and waiting == [not measured for measured in done]:
            place = table.where(waiting.index(True), name)
            notice(f"{place}: filled in only with {outcome!r}, so this second outcome is left out.")
            awaited.append(name)
    return awaited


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
        problem = f"{table.source}: there is no column {reward!r}. Did you mean {folded[near[0]]!r}?"
        raise ValueError(sentences(problem, advice("If that is an input, {}.", use("input", folded[near[0]]))))
    notice(f"{table.source} has no column {reward!r}, so none of its columns is taken for the reward.")


def _check_filled(table: Table, name: str, values: list[Cell], rows: list[int]) -> None:
    if str not in map(type, values) and (None in values or not values):
        place = table.where(rows[values.index(None)] if values else None, name)
        otherwise = advice(", or {} if this is no input", use("ignore", name, quote=repr))
        raise ValueError(f"{place}: the cell is blank. Fill it in{otherwise}.")


def _parameter(values: list[Cell]) -> Declared:
    """Of a context, whose numbers may be missing."""
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) + values.count(None) < len(values):
        return Choice(list(dict.fromkeys(values)))
    return Real(min(numbers), max(numbers)) if numbers else Real()


def describe(column: Kind, unit: Unit | None) -> str:
    parts = [_describe(column)]
    if unit is not None:
        parts.append("where 100% is 1" if unit == PERCENT else f"in {unit}")
    if not isinstance(column, Vector) and column.when:
        parts.append(f"when {column.when}")
    return ", ".join(parts)


def _describe(column: Kind) -> str:
    if isinstance(column, Vector):
        return f"a vector of {counted(column.size, 'number')}"
    if isinstance(column, Categories):
        shown = [text if len(text := repr(value)) <= 30 else text[:29] + "…" for value in column.values]
        known = f"{counted(len(shown), 'choice')}: {listed(shown, 5)}"
        return known if not takes_others(column) else f"{known}, or any other value" if shown else "any value"
    if isinstance(column, Numbers):
        levels = column.levels
        kind = "whole numbers" if column.integer else "numbers"
        return f"{kind} from {levels[0]:.10g} to {levels[-1]:.10g}, {counted(len(levels), 'level')}"
    assert isinstance(column, Real | Integer)
    text = f"{'whole ' if isinstance(column, Integer) else ''}numbers from {column.low:.10g} to {column.high:.10g}"
    text = "numbers with no range" if column.is_open else text
    step = getattr(column, "step", None)
    return text + (f" in steps of {step:.10g}" if step else "") + (", on a log scale" if column.log else "")
