"""A checked expression, and the parts into which a constraint falls."""

import math
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from kernelbandits._caching import cached_property
from kernelbandits._checks import shown
from kernelbandits.spaces.expressions.checking import Kind, Scope
from kernelbandits.spaces.expressions.evaluating import Values, evaluate
from kernelbandits.spaces.expressions.intervals import Interval, enclose
from kernelbandits.spaces.expressions.syntax import Call, Constant, Mistake, Name, Node, names_in, parse


@dataclass(frozen=True)
class Expression:
    """`text` is what the user wrote, of which `tree` may be a part. `metrics` are those in the tree.

    An objective `is_known` if the inputs alone give it.
    """

    text: str
    tree: Node
    metrics: tuple[str, ...]
    is_known: bool = False

    @classmethod
    def of_metric(cls, name: str, text: str | None = None) -> "Expression":
        return cls(text or name, Name(name), (name,))

    @property
    def names(self) -> tuple[str, ...]:
        return names_in(self.tree)

    def value(self, values: Values) -> Any:
        return evaluate(self.tree, values, forgiving=not self.metrics)

    def bounds(self, inputs: Values, metrics: Mapping[str, Interval]) -> Interval:
        return enclose(self.tree, inputs, metrics)

    @cached_property
    def is_linear(self) -> bool:
        """In its metrics, with any function of the inputs for coefficients."""
        return _is_linear(self.tree, self.metrics)

    def coefficients(self, inputs: Values) -> tuple[Any, dict[str, Any]]:
        """Of a linear one: its value where all metrics are 0, and its slope in each."""
        origin = {**inputs, **dict.fromkeys(self.metrics, 0.0)}
        slopes = {name: evaluate(self._slopes[name], origin) for name in self.metrics}
        return self.value(origin), slopes

    @cached_property
    def _slopes(self) -> dict[str, Node]:
        return {name: _slope(self.tree, name) for name in self.metrics}

    @cached_property
    def affine(self) -> tuple[float, float] | None:
        """The offset and the slope, if it is only one metric in other units, as `-cost` or `100 * rate` is."""
        if len(self.names) != 1 or not self.metrics or not self.is_linear:
            return None
        offset, slopes = self.coefficients({})
        slope = float(slopes[self.metrics[0]])
        return (float(offset), slope) if slope and math.isfinite(offset + slope) else None

    @cached_property
    def is_ratio(self) -> bool:
        """Whether it may divide by a metric. Then it has no mean, as that metric may be near 0."""
        return _divides_by(self.tree, self.metrics)

    def as_function_of(self, metric: str) -> "Expression":
        """One that names no metric, as a function of one with a slope of 0."""
        tree = Call("+", (self.tree, Call("*", (Constant(0.0), Name(metric)))))
        return Expression(self.text, tree, (metric,), is_known=True)

    def has_margin(self, numbers: Container[str]) -> bool:
        """Whether this statement can be approached by moving some of these names."""
        sides = self.tree.operands if isinstance(self.tree, Call) and self.is_equality else ()
        return _varies(self.tree, numbers) and all(_is_arithmetic(side, numbers) for side in sides)

    @property
    def is_equality(self) -> bool:
        return isinstance(self.tree, Call) and self.tree.operator == "=="


def objective_from(text: Any, scope: Scope, what: str = "objective") -> Expression:
    with _reading(what, text):
        tree = scope.resolved(parse(text))
        if scope.kind(tree) is not Kind.NUMBER:
            raise Mistake(f"expected a number, got {scope.kind(tree).value}", tree.at)
    return _expression(text, tree, scope)


def statements_from(text: Any, scope: Scope) -> list[Expression]:
    """A constraint, as parts that must all be true."""
    with _reading("constraint", text):
        tree = _statement(text, scope)
    return [_expression(text, part, scope) for part in _conjuncts(tree)]


def condition_from(text: str, scope: Scope, parameter: str) -> Expression:
    """The `when` of a parameter."""
    with _reading(f"condition of {parameter}", text):
        tree = _statement(text, scope)
        scope.check_categories(tree)
    return _expression(text, tree, scope)


def check_categories(expression: Expression, scope: Scope) -> None:
    with _reading("objective or constraint", expression.text):
        scope.check_categories(expression.tree)


def margin_of(statement: Expression, varying: Container[str]) -> Expression:
    """A number that is at least 0 where a statement is true, and falls as the `varying` names take it further off.

    That of an equality of numbers is the difference of its sides.
    """
    tree = statement.tree
    if statement.is_equality and statement.has_margin(varying):
        assert isinstance(tree, Call)
        return replace(statement, tree=_difference(tree))
    return replace(statement, tree=_margin(tree, varying))


@contextmanager
def _reading(what: str, text: Any) -> Iterator[None]:
    if not isinstance(text, str):
        raise TypeError(f"the {what} must be text, such as 'a + 2 * b', got {shown.repr(text)}")
    try:
        yield
    except Mistake as mistake:
        raise ValueError(f"in the {what}, {mistake.pointing_into(text)}") from None


def _statement(text: str, scope: Scope) -> Node:
    tree = scope.resolved(parse(text))
    if scope.kind(tree) is not Kind.TRUTH:
        raise Mistake(f"expected a comparison such as x <= 5, got {scope.kind(tree).value}", tree.at)
    return tree


def _expression(text: str, tree: Node, scope: Scope) -> Expression:
    metrics = tuple(scope.metrics[name] for name in names_in(tree) if name in scope.metrics)
    return Expression(text, _renamed(tree, scope.metrics), metrics)


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    if isinstance(node, Call):
        return replace(node, operands=tuple(_renamed(operand, names) for operand in node.operands))
    return replace(node, name=names.get(node.name, node.name)) if isinstance(node, Name) else node


def _conjuncts(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.operator == "and":
        return [part for operand in node.operands for part in _conjuncts(operand)]
    return [node]


def _difference(comparison: Call) -> Node:
    left, right = comparison.operands
    return Call("+", (right, Call("-", (left,))))


def _margin(node: Node, varying: Container[str]) -> Node:
    if not isinstance(node, Call) or node.operator == "==" or not _varies(node, varying):
        return Call("sure", (node,))
    if node.operator in ("<", "<="):
        return _difference(node)
    operator = {"and": "min", "or": "max", "not": "-"}[node.operator]
    return Call(operator, tuple(_margin(operand, varying) for operand in node.operands))


def _is_arithmetic(node: Node, numbers: Container[str]) -> bool:
    """Whether it is sure to be no text."""
    return node.name in numbers if isinstance(node, Name) else isinstance(node, Call) or isinstance(node.value, float)


def _varies(node: Node, names: Container[str]) -> bool:
    return any(name in names for name in names_in(node))


def _divides_by(node: Node, names: Container[str]) -> bool:
    if not isinstance(node, Call):
        return False
    if node.operator == "/" and _varies(node.operands[1], names):
        return True
    if node.operator == "**" and _varies(node.operands[0], names) and not isinstance(node.operands[1], Constant):
        return True  # the power may be negative
    return any(_divides_by(operand, names) for operand in node.operands)


def _is_linear(node: Node, names: Container[str]) -> bool:
    if not isinstance(node, Call) or not _varies(node, names):
        return True
    varying = [_varies(operand, names) for operand in node.operands]
    keeps_linear = {"+": True, "-": True, "*": not all(varying), "/": not varying[-1]}
    return keeps_linear.get(node.operator, False) and all(_is_linear(operand, names) for operand in node.operands)


def _slope(node: Node, name: str) -> Node:
    """Of a linear tree in a name that it holds."""
    if not isinstance(node, Call):
        return Constant(1.0)
    if node.operator == "+":
        return Call("+", tuple(_slope(term, name) for term in node.operands if name in names_in(term)))
    return replace(
        node, operands=tuple(_slope(each, name) if name in names_in(each) else each for each in node.operands)
    )
