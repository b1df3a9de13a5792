"""A tree held against a study's names: each must be known, and each operator must get what it takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum

from kernelbandits._checks import hint, shown
from kernelbandits.spaces.columns import Categories, Column, Value
from kernelbandits.spaces.expressions.evaluating import LOGICAL, evaluate, is_number
from kernelbandits.spaces.expressions.syntax import Call, Constant, Mistake, Name, Node, names_in
from kernelbandits.spaces.parameters import takes_others

_CONSTANTS: dict[str, Value] = {"True": True, "true": True, "False": False, "false": False, "None": None}


class Kind(Enum):
    """What a node stands for, in words. A truth may be used as a number."""

    NUMBER = "a number"
    TRUTH = "a statement that is true or false"
    CATEGORY = "text or a category"


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use. `metrics` gives the study's own name for each as it is written."""

    columns: Mapping[str, Column]
    metrics: Mapping[str, str]

    def resolved(self, node: Node) -> Node:
        """The tree with True, False and None as constants, once it has been checked."""
        if isinstance(node, Name):
            return self._meaning(node)
        if isinstance(node, Call):
            node = replace(node, operands=tuple(map(self.resolved, node.operands)))
            self._check_operands(node)
        if self.kind(node) is Kind.NUMBER and not names_in(node) and not math.isfinite(evaluate(node, {})):
            raise Mistake("this is no finite number", node.at)
        return node

    def kind(self, node: Node) -> Kind:
        if isinstance(node, Call):
            return Kind.TRUTH if node.operator in (*LOGICAL, "==", "<", "<=") else Kind.NUMBER
        if isinstance(node, Constant):
            return _kind_of((node.value,))
        column = self.columns.get(node.name)
        if takes_others(column):
            return Kind.CATEGORY
        return _kind_of(column.values) if isinstance(column, Categories) else Kind.NUMBER

    def has_metric(self, node: Node) -> bool:
        return any(name in self.metrics for name in names_in(node))

    def check_categories(self, node: Node) -> None:
        """Refuse a comparison with a value that a column does not have, which is most likely mistyped."""
        if not isinstance(node, Call):
            return
        for operand in node.operands:
            self.check_categories(operand)
        for name, other in (node.operands, node.operands[::-1]) if node.operator == "==" else ():
            column = self.columns.get(name.name) if isinstance(name, Name) else None
            if not isinstance(column, Categories) or takes_others(column):
                continue
            if isinstance(other, Constant) and other.value not in column.values:
                problem = f"{names_in(name)[0]} has no value {shown.repr(other.value)}"
                raise Mistake(f"{problem}; {hint(other.value, column.values)}", other.at)

    def _meaning(self, node: Name) -> Node:
        if node.name in self.columns and node.name in self.metrics:
            raise Mistake(f"{node.name!r} is both an input and the reward", node.at)
        if node.name in self.columns or node.name in self.metrics:
            return node
        if node.name in _CONSTANTS:
            return Constant(_CONSTANTS[node.name], node.at)
        is_choice = any(node.name in each.values for each in self.columns.values() if isinstance(each, Categories))
        advice = "put a value in quotes" if is_choice else hint(node.name, [*self.columns, *self.metrics])
        raise Mistake(f"there is no name {shown.repr(node.name)}; {advice}", node.at)

    def _check_operands(self, call: Call) -> None:
        if call.operator == "==":
            self._check_equality(call)
            return
        wanted = Kind.TRUTH if call.operator in LOGICAL else Kind.NUMBER
        for operand in call.operands:
            if (kind := self.kind(operand)) not in (wanted, Kind.TRUTH):
                raise Mistake(f"expected {wanted.value}, got {kind.value}", operand.at)

    def _check_equality(self, call: Call) -> None:
        if self.has_metric(call):
            raise Mistake("the mean of a metric is never known exactly, so compare it by <= or >=", call.at)
        for text, other in (call.operands, call.operands[::-1]):
            if (
                isinstance(text, Constant)
                and self.kind(text) is Kind.CATEGORY
                and self.kind(other) is not Kind.CATEGORY
            ):
                raise Mistake(f"expected {self.kind(other).value}, got {shown.repr(text.value)}", text.at)


def _kind_of(values: tuple[Value, ...]) -> Kind:
    if all(isinstance(value, bool) for value in values):
        return Kind.TRUTH
    return Kind.NUMBER if all(map(is_number, values)) else Kind.CATEGORY
