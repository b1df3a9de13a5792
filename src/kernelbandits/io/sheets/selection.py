"""Arms named by a table or by NAME=VALUE, and points read from a table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.io.sheets.conditions import inactive_in
from kernelbandits.io.sheets.fields import AnyField, Format, fields_of, filled_in
from kernelbandits.io.sheets.input_checks import spelling_variants
from kernelbandits.io.sheets.input_scales import check_input
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import assignment
from kernelbandits.io.tables import Table
from kernelbandits.io.tables.cells import one_unicode_form
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import Categories


def arms_of(schema: Schema, what: str) -> Arms:
    if not isinstance(space := schema.space, Arms):
        raise ValueError(f"{what} needs a study made with --arms, and this one has ranges of parameters")
    return space


def points_in(schema: Schema, path: Path, form: Format) -> list[dict[str, Value]]:
    table = form.read(path, schema.parameters)
    return _points(schema, table, fields_of(schema, table, schema.parameters, {}))


def arms_to_add(schema: Schema, path: Path, form: Format, confirmed: Iterable[str]) -> list[dict[str, Value]]:
    """Any category may be new here, so `CO` is not taken for the study's `Co`. It is refused, unless `confirmed`."""
    table = form.read(path, schema.parameters)
    as_written = {table.find(name) for name in confirmed}
    doubts = [
        spelling_variants(table, field.header, map(field.value, range(len(table))), field.column.values)
        for field in fields_of(schema, table, schema.parameters, {}, as_written=table.names).values()
        if isinstance(field.column, Categories) and field.header not in as_written
    ]
    if any(doubts):
        raise ValueError("\n".join(filter(None, doubts)))
    points = _points(schema, table, fields_of(schema, table, schema.parameters, {}, as_written))
    columns = (one_unicode_form(point[name] for point in points) for name in schema.parameters)
    return [dict(zip(schema.parameters, row, strict=True)) for row in zip(*columns, strict=True)]


def _points(schema: Schema, table: Table, fields: Mapping[str, AnyField]) -> list[dict[str, Value]]:
    if not len(table):
        raise ValueError(f"{table.source}: the table has no rows.")
    points = [filled_in(schema, fields, row, {}) for row in range(len(table))]
    for name, field in fields.items():
        check_input(field.table, field.header, name, field.column, schema.scale(name), schema.bandit.trials)
    read = sum(len(field.headers) for field in fields.values())
    lacking = schema.descriptors.lacking(schema.parameters, fields, others=read < len(table.names))
    for name in schema.parameters:
        without = (point for point in points if name in lacking or name not in point)
        if any(name not in inactive_in(schema.space, point) for point in without):
            table.find(name)
            raise ValueError(f"{table.source}: there is no column {name!r}.")
    return points


def select(schema: Schema, path: Path | None, pairs: Iterable[str] | None, form: Format, option: str) -> Bools | None:
    """The arms that match a row of the table, in the columns that it has, and for each name one of its values."""
    if path is None and not pairs:
        return None
    arms = arms_of(schema, "choosing among arms")
    mask = np.ones(len(arms), dtype=bool)
    wanted: dict[str, list[tuple[float, ...]]] = {}
    for name, value in (assignment(pair, schema.parameters, option, schema.unit) for pair in pairs or ()):
        wanted.setdefault(name, []).append(_codes(arms, {name: value}))
    for name, codes in wanted.items():
        mask &= np.any([(arms.rows[:, arms.inputs[name]] == each).all(axis=1) for each in codes], axis=0)
    if path is not None:
        mask &= _matching(schema, arms, path, form)
    if not mask.any():
        raise ValueError(f"no arm matches {' and '.join([*([str(path)] if path else []), *(pairs or ())])}")
    return mask


def _codes(arms: Arms, values: Mapping[str, Any]) -> tuple[float, ...]:
    """Of some inputs, in the order given."""
    parts = (arms.unfolded({name: value}) for name, value in values.items())
    return tuple(arms.columns[name].code(name, value, True) for part in parts for name, value in part.items())


def _matching(schema: Schema, arms: Arms, path: Path, form: Format) -> Bools:
    table = form.read(path, arms.inputs)
    fields = fields_of(schema, table, schema.parameters, {})
    if not fields:
        raise ValueError(f"{table.source} has none of the columns {list(arms.inputs)}")
    own = list(map(tuple, np.hstack([arms.rows[:, arms.inputs[name]] for name in fields]).tolist()))
    known, wanted = set(own), set()
    for row in range(len(table)):
        values = {name: field.required(row) for name, field in fields.items()}
        try:
            codes = _codes(arms, values)
        except ValueError as error:
            raise ValueError(f"{table.where(row)}: {error}") from None
        if codes not in known:
            raise ValueError(f"{table.where(row)}: no arm has these values.")
        wanted.add(codes)
    return np.array([codes in wanted for codes in own])
