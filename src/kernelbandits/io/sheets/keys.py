"""Whether a table is a log of decisions, and its columns of keys, probabilities and arms."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from kernelbandits._checks import checked_key
from kernelbandits._wording import advice, sentences, term
from kernelbandits.io.sheets.details import label_from
from kernelbandits.io.sheets.fields import refuse_shortened
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import no_column
from kernelbandits.io.sheets.vectors import headers_of
from kernelbandits.io.tables import MISSING, Table, TableError
from kernelbandits.io.tables.cells import filled_cells, fold
from kernelbandits.spaces import Value
from kernelbandits.spaces.goal import REWARD
from kernelbandits.study.frames import ARM
from kernelbandits.study.measurement import checked_probability

KEY_TOPIC = "key"  # of the memo that holds the columns last named with --key


def log_headers(
    schema: Schema,
    table: Table,
    headers: Mapping[str, str],
    named: Sequence[str],
    fixed: Collection[str],
    *,
    past: bool,
) -> dict[str, str]:
    """The headers that are to be read as if --column had given them, besides the `headers` that it has.

    A column of keys is among them only if the table is a log. A lab's own column called key or probability is a note.

    Args:
        named: The columns that were named with --key.
        fixed: The inputs that options give.
        past: Whether the table's ids are ignored.
    """
    has_ids = not past and headers.get(schema.id, schema.id) in table and fold(schema.id) not in map(fold, named)
    probability = headers.get(schema.probability, schema.probability)
    key = headers.get(schema.key)
    verdicts = _are_probabilities(table, probability) if probability in table and not key else []
    if key is None and not has_ids and (candidate := _candidate_key(schema, table, headers, named)):
        # A few bad cells do not make a log a sheet, in which they would pass unseen.
        is_drawn = bool(headers.get(schema.probability)) or 2 * sum(verdicts) > len(verdicts)
        if (
            not _has_choices(schema, table, headers, fixed)
            or _has_known_key(schema, table, candidate)
            or (is_drawn and not _is_held_as_note(schema, table, candidate))
        ):
            key = candidate
    found = {schema.key: key} if key else {}
    is_sheet = has_ids and schema.state not in table
    if probability in table and (key or (all(verdicts) and not is_sheet)):
        found[schema.probability] = probability
    is_unlabelled = schema.reward not in table and not (schema.setup.goal.named or schema.is_input(REWARD))
    if key and is_unlabelled and REWARD in table:
        found[schema.reward] = REWARD
    return {name: header for name, header in found.items() if name not in headers}


def _candidate_key(schema: Schema, table: Table, headers: Mapping[str, str], named: Sequence[str]) -> str | None:
    """The one column that is named; or else that called key, or the one that was last named."""
    remembered = schema.bandit.overview().memos[KEY_TOPIC][-1:]
    taken = set(map(fold, [*schema.inputs, *schema.rewards.values(), *headers.values()]))
    for columns in [named] if named else [[schema.key], *remembered]:
        if len(columns) == 1 and columns[0] in table and fold(columns[0]) not in taken:
            return columns[0]
    return None


def _has_choices(schema: Schema, table: Table, headers: Mapping[str, str], fixed: Collection[str]) -> bool:
    return bool(arm_header(schema, table)) or any(
        name in fixed
        or name in headers
        or name in table
        or (name in schema.vectors and headers_of(table, name, schema.vectors[name]))
        for name in schema.parameters
    )


def _has_known_key(schema: Schema, table: Table, header: str) -> bool:
    with suppress(ValueError):  # a column that cannot hold keys
        keys = filter(None, keys_in(table, header))
        return schema.bandit.record(lambda transaction: any(map(transaction.trial_with_key, keys)), dry_run=True)
    return False


def _is_held_as_note(schema: Schema, table: Table, header: str) -> bool:
    """Whether some rows were told as those of a sheet. They have no keys, so as a log they would count again."""
    header = table.find(header)
    name, labels = schema.note_name(header), set(map(label_from, filled_cells(table.as_saved(header)[0])))
    return any(trial.key is None and trial.notes.get(name) in labels for trial in schema.bandit.trials)


def _are_probabilities(table: Table, header: str) -> list[bool]:
    """For each cell that is filled, whether it is a plain number above 0 and at most 1."""

    def is_probability(row: int) -> bool:
        with suppress(TableError):
            number = table.number(row, header)
            return number is not None and 0 < number.value <= 1 and not table.is_percentage(row, header)
        return False

    with suppress(TableError):
        cells = table.cells(header)
        rows = {cell: row for row, cell in enumerate(cells) if cell is not None and str(cell).lower() not in MISSING}
        verdicts = {cell: is_probability(row) for cell, row in rows.items()}
        return [verdicts[cell] for cell in cells if cell in verdicts]
    return [False]


def keys_in(table: Table, header: str) -> list[str | None]:
    """As they are written, so that 007 is not 7."""
    keys: list[str | None] = []
    for row, cell in enumerate(table.cells(header)):
        refuse_shortened(table, row, header, cell)
        try:
            keys.append(None if cell is None else checked_key(cell))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{table.where(row, header)}: {error}.") from None
    return keys


def probabilities_in(table: Table, header: str) -> list[float | None]:
    numbers = table.numbers(header, missing=MISSING, percent="fraction")
    for row, number in enumerate(numbers):
        try:
            checked_probability(number)
        except ValueError as error:
            remedy = advice("If the column holds something else, {}", no_column("probability"))
            raise ValueError(sentences(f"{table.where(row, header)}: {error}.", remedy)) from None
    return numbers


def arm_header(schema: Schema, table: Table) -> str | None:
    """That of the column of arms' indices, if the study has a list of arms."""
    is_free = not schema.is_input(ARM) and ARM not in schema.rewards.values()
    return table.find(ARM) if ARM in table and is_free and schema.space.rows is not None else None


def arms_in(schema: Schema, table: Table, header: str, rows: Iterable[int]) -> dict[int, dict[str, Value]]:
    """The parameters of the arm in each of these rows that has one."""
    space, arms = schema.space, schema.space.rows
    assert arms is not None
    params_of = cache(lambda arm: space.params(arms[arm].tolist()))
    chosen = {}
    for row in rows:
        if number := table.number(row, header, missing=MISSING):
            if not (0 <= number.value < len(arms) and number.value == int(number.value)):
                raise ValueError(
                    f"{table.where(row, header)}: {term('an arm')}'s index is a whole number "
                    f"from 0 to {len(arms) - 1}, got {number.value!r}."
                )
            chosen[row] = params_of(int(number.value))
    return chosen
