"""Bounds on a tree's value, from bounds on its metrics. They always hold, and are tight if each metric occurs once."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kernelbandits.spaces.expressions.evaluating import OPERATIONS, Values, evaluate
from kernelbandits.spaces.expressions.syntax import Call, Name, Node, names_in


class Interval(NamedTuple):
    """Its ends are arrays or numbers."""

    lower: Any
    upper: Any

    @property
    def spans_zero(self) -> Any:
        return (self.lower <= 0) & (self.upper >= 0)

    def unbounded_where(self, mask: Any) -> "Interval":
        return Interval(np.where(mask, -np.inf, self.lower), np.where(mask, np.inf, self.upper))


def enclose(node: Node, inputs: Values, metrics: Mapping[str, Interval]) -> Interval:
    """It is unbounded where the tree may have no value."""
    if isinstance(node, Name) and node.name in metrics:
        return metrics[node.name]
    if metrics.keys().isdisjoint(names_in(node)):
        value = evaluate(node, inputs)
        found = Interval(value, value)
    else:
        assert isinstance(node, Call)
        operands = [enclose(operand, inputs, metrics) for operand in node.operands]
        with np.errstate(all="ignore"):
            found = _RULES.get(node.operator, partial(_rising, node.operator))(*operands)
    return found.unbounded_where(np.isnan(found.lower) | np.isnan(found.upper))


def _rising(operator: str, *operands: Interval) -> Interval:
    return Interval(*(OPERATIONS[operator](*ends) for ends in zip(*operands, strict=True)))


def _at_corners(operator: str, *operands: Interval) -> Interval:
    """For an operation that moves one way with each operand."""
    corners = [OPERATIONS[operator](*ends) for ends in product(*operands)]
    return Interval(reduce(np.minimum, corners), reduce(np.maximum, corners))


def _abs(a: Interval) -> Interval:
    lower, upper = _at_corners("abs", a)
    return Interval(np.where(a.spans_zero, 0.0, lower), upper)


def _quotient(a: Interval, b: Interval) -> Interval:
    return _at_corners("/", a, b).unbounded_where(b.spans_zero)


def _power(base: Interval, exponent: Interval) -> Interval:
    lower, upper = _at_corners("**", base, exponent)
    has_pole = base.spans_zero & (exponent.lower < 0)
    may_be_complex = (base.lower < 0) & (exponent.lower != exponent.upper)
    return Interval(np.where(base.spans_zero, np.minimum(lower, 0.0), lower), upper).unbounded_where(
        has_pole | may_be_complex
    )


_RULES: dict[str, Callable[..., Interval]] = {
    **{operator: partial(_at_corners, operator) for operator in ("-", "*", "<", "<=", "not")},
    "abs": _abs,
    "/": _quotient,
    "**": _power,
}
