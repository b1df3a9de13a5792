"""The shares of the traffic for a period, as a sheet to fill in with its counts."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

from kernelbandits.io.sheets.records import Record
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.writing import Rows, allocation_of


def sheet_of_shares(
    schema: Schema, shares: Iterable[tuple[Mapping[str, Any] | None, Sequence[Record]]], block: str | None
) -> Rows:
    """The `shares` pair each context, or None, with its `records_of_shares`."""
    rows = [(arm["params"] | dict(context or {}), arm["share"]) for context, arms in shares for arm in arms]
    return allocation_of(schema, [point for point, _ in rows], [share for _, share in rows], block)


def new_period(schema: Schema, days_ahead: int = 0) -> str | None:
    """The first day, from today to so many ahead, that is not yet a block; or else the last, with a number.

    It is None under a given norm bound, as a block ends a guarantee.
    """
    if any(model.norm_bound is not None for model in schema.setup.models.values()):
        return None
    used = {str(trial.block) for trial in schema.bandit.trials}
    days = [(datetime.date.today() + datetime.timedelta(days)).isoformat() for days in range(days_ahead + 1)]
    labels = chain(days, (f"{days[-1]} ({number})" for number in count(2)))
    return next(label for label in labels if label not in used)
