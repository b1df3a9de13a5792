"""The value of a tree at many points. Arrays broadcast, so draws of the metrics are one more axis."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import MISSING, Categories, Column
from kernelbandits.spaces.expressions.syntax import Call, Constant, Name, Node, names_in
from kernelbandits.spaces.parameters import takes_others

ROUNDING = 1e-12  # as a share; numbers that differ by less are equal, as 0.1 + 0.2 and 0.3 are meant to be
SURE = 1e150  # the margin of a statement that no metric bears on; its square is finite
LOGICAL = ("and", "or", "not")

Values: TypeAlias = Mapping[str, Any]
"""An array or a single value for each name."""


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def values_at(columns: Mapping[str, Column], codes: Floats, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these names that are columns. The last axis of `codes` runs over the columns.

    An inactive parameter is 0, or None if its values are no numbers.
    """
    return {name: _decoded(column, codes[..., i]) for i, (name, column) in enumerate(columns.items()) if name in names}


def truth_at(statement: Node, columns: Mapping[str, Column], codes: Floats) -> Any:
    """1 at the points where a statement about the inputs is true, 0 where it is false, and ½ where it is neither.

    A comparison is neither if it names an inactive parameter. `and`, `or` and `not` follow Kleene's logic.
    """
    if isinstance(statement, Call) and statement.operator in LOGICAL:
        return OPERATIONS[statement.operator](*(truth_at(each, columns, codes) for each in statement.operands))
    names = names_in(statement)
    truth = evaluate(statement, values_at(columns, codes, names), forgiving=True)
    for i, (name, column) in enumerate(columns.items()):
        if column.when and name in names:
            truth = np.where(codes[..., i] == MISSING, 0.5, truth)
    return truth


def _decoded(column: Column, codes: Floats) -> Any:
    if not isinstance(column, Categories):
        return np.where(codes == MISSING, 0.0, codes) if column.when else codes
    if takes_others(column):
        distinct, which = np.unique(codes, return_inverse=True)
        values = [None if code == MISSING else column.value(code) for code in distinct.tolist()]
        return np.array(values, dtype=object)[which].reshape(codes.shape)
    kind = float if all(map(is_number, column.values)) else object
    places = np.where(codes == MISSING, -1, codes) if column.when else codes
    return np.array([*column.values, 0.0 if kind is float else None], dtype=kind)[places.astype(np.intp)]


def _is_equal(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype != float or b.dtype != float:
        return np.equal(a.astype(object), b.astype(object))
    return np.abs(a - b) <= ROUNDING * np.minimum(np.abs(a), np.abs(b))


def _sum(*terms: Any) -> Any:
    """Terms that cancel but for rounding give 0."""
    total = reduce(np.add, terms)
    return np.where(np.abs(total) < ROUNDING * reduce(np.add, map(np.abs, terms)), 0.0, total)


def _folded(step: Callable[[Any, Any], Any], *operands: Any) -> Any:
    return reduce(step, operands)


# A truth is 1 or 0, so that it may be used as a number.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": partial(_folded, np.add),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "abs": np.abs,
    "min": partial(_folded, np.minimum),
    "max": partial(_folded, np.maximum),
    "==": lambda a, b: 1.0 * _is_equal(a, b),
    "<=": lambda a, b: 1.0 * (np.less(a, b) | _is_equal(a, b)),
    "<": lambda a, b: 1.0 * (np.less(a, b) & ~_is_equal(a, b)),
    "not": partial(np.subtract, 1.0),
    "and": partial(_folded, np.minimum),
    "or": partial(_folded, np.maximum),
    "sure": lambda truth: np.where(truth, SURE, -SURE),
}
_OF_INPUTS = OPERATIONS | {"+": _sum}


def evaluate(node: Node, values: Values, forgiving: bool = False) -> Any:
    """NaN or infinite where it has no value. If `forgiving`, a sum such as 0.1 + 0.2 − 0.3 is 0."""
    with np.errstate(all="ignore"):
        return _evaluate(node, values, _OF_INPUTS if forgiving else OPERATIONS)


def _evaluate(node: Node, values: Values, operations: Mapping[str, Callable[..., Any]]) -> Any:
    if isinstance(node, Constant):
        return float(node.value) if isinstance(node.value, bool) else node.value
    if isinstance(node, Name):
        return values[node.name]
    return operations[node.operator](*(_evaluate(operand, values, operations) for operand in node.operands))
