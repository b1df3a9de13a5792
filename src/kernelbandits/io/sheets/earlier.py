"""A table of another study's results, read for `learn_from`."""

from typing import Any

from kernelbandits.io.sheets.fields import Field
from kernelbandits.io.sheets.input_scales import check_input
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables import Table
from kernelbandits.study.earlier import from_table
from kernelbandits.study.transaction import Transaction


def learn_from_table(schema: Schema, table: Table, options: ImportOptions, name: str) -> dict[str, Any]:
    """Gives, as JSON, what was `learned`, the `inputs` that the table shares, and the columns that were `ignored`.

    It is read as `tell` would read it, except that it may lack inputs, and have values that the study does not.
    """
    results = options.read(schema.for_earlier_study(), table)
    fields = {name: field for name, field in results.fields.items() if isinstance(field, Field)}
    for own, field in fields.items():
        check_input(field.table, field.header, own, field.column, results.schema.scale(own), schema.bandit.trials)
    rows = _rows_of(results, fields)
    if not rows:
        raise ValueError(f"{table.source} has no results to learn from.")
    rewards = {metric: schema.rewards[metric] for metric in results.rewards}

    def learn(transaction: Transaction) -> list[dict[str, Any]]:
        known = len(schema.bandit.overview().earlier)
        transaction.learn(name, from_table(rows, schema.setup.goal, rewards, schema.details["n"]))
        transaction.flush()
        return [each._asdict() for each in schema.bandit.overview().earlier[known:]]

    inputs = [own for own in schema.inputs if own in rows[0]]
    return {"learned": schema.bandit.record(learn), "inputs": inputs, "ignored": results.unread}


def _rows_of(results: Results, fields: dict[str, Field]) -> list[dict[str, Any]]:
    """One for each value of each metric, since each may have its own count. A failure has none."""
    schema = results.schema
    blank = dict.fromkeys([*fields, *(schema.rewards[metric] for metric in results.rewards)])
    rows = []
    for row, outcome in enumerate(results.outcomes):
        if outcome not in (None, "failed"):
            filled = {name: field.value(row) for name, field in fields.items() if not field.is_blank(row)}
            for metric, column in results.rewards.items():
                if (value := column.outcomes[row]) is not None:
                    result = {schema.rewards[metric]: value, schema.details["n"]: column.details.of(row).get("n", 1)}
                    rows.append({**blank, **results.fixed, **filled, **result})
    return rows
