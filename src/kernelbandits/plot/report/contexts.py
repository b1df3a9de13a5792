"""The contexts that stand for a study's, in a table of what is best for whom."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.plot.report.subject import Subject
from kernelbandits.spaces.columns import MISSING, Categories, Column
from kernelbandits.spaces.parameters import takes_others

MAX_CONTEXTS = 12  # each costs a search for its best choice
QUANTILES = (1 / 6, 1 / 2, 5 / 6)  # the middles of the low, the middle and the high third of the results
MAX_OPTIONS = 200  # in a list to pick from
FEW_VALUES = 4  # of a number, which are then all shown


class Contexts(NamedTuple):
    """Some contexts, which differ in the inputs that are `varied`. If `are_all`, the study has no others."""

    each: list[dict[str, Any]]
    varied: list[str]
    are_all: bool


def representative(subject: Subject, typical: dict[str, Any]) -> Contexts:
    """Every combination of the categories and of a few values of each number; if those are many, the commonest.

    A vector has no values that a reader could tell apart, and stays as in the `typical` context.
    """
    declared = subject.setup.context
    assert declared is not None
    seen = subject.trials.codes[subject.with_results, len(subject.space.columns) :]
    columns = {name: seen[:, part.start] for name, part in declared.inputs.items() if name not in declared.vectors}
    levels = {name: _levels(declared.columns[name], codes) for name, codes in columns.items()}
    varied = [name for name, each in levels.items() if len(each) > 1]
    are_few = math.prod(len(levels[name]) for name in varied) <= MAX_CONTEXTS
    if are_few:
        rows = list(product(*(levels[name].tolist() for name in varied)))
    elif len(seen):
        tally = subject.tally(np.column_stack([_nearest(levels[name], columns[name]) for name in varied]))
        rows = tally.codes[np.argsort(-tally.pulls, kind="stable")[:MAX_CONTEXTS]].tolist()
    else:
        rows = [()]
    each = [
        typical | {name: declared.value_at(name, code) for name, code in zip(varied, row, strict=False)} for row in rows
    ]
    is_closed = all(isinstance(column, Categories) and not takes_others(column) for column in declared.columns.values())
    return Contexts(each, varied, are_few and is_closed)


def options(subject: Subject, shown: Mapping[str, Any]) -> dict[str, list[Any] | None]:
    """What a reader may pick for each input but the vectors: some categories, or with None any number.

    Among very many categories, they are the commonest and that of the context which is `shown`.
    """
    declared = subject.setup.context
    assert declared is not None
    found: dict[str, list[Any] | None] = {}
    for name, part in declared.inputs.items():
        column = declared.columns.get(name)
        if isinstance(column, Categories):
            codes = subject.trials.codes[:, len(subject.space.columns) + part.start]
            counts = np.bincount(codes[codes != MISSING].astype(np.intp), minlength=len(column.values))
            values = [column.values[code] for code in np.sort(np.argsort(-counts, kind="stable")[:MAX_OPTIONS])]
            found[name] = values if shown[name] in values else [*values, shown[name]]
        elif column is not None:
            found[name] = None
    return found


def _levels(column: Column, codes: Floats) -> Floats:
    """In order: all categories that are declared, those of an open list that were seen, or some numbers seen."""
    if isinstance(column, Categories) and not takes_others(column):
        return np.arange(column.categories, dtype=float)
    known = codes[codes != MISSING]
    distinct = np.unique(known)
    if column.categories or len(distinct) <= FEW_VALUES:
        return distinct
    return np.unique(np.quantile(known, QUANTILES, method="nearest"))


def _nearest(levels: Floats, codes: Floats) -> Floats:
    """A value that is missing stays so."""
    return np.where(codes == MISSING, MISSING, levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, codes)])
