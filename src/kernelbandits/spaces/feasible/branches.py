"""A constraint with `or` in it is met by any one of its branches. This picks a branch for each point to repair."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.expressions.syntax import Call, Node


@dataclass(frozen=True)
class _Junction:
    """All of its `parts` must hold, or any one. A part is another junction, or the position of a comparison."""

    is_any: bool
    parts: tuple["_Junction | int", ...]


class Branches:
    """Splits constraints on inputs into `comparisons` joined by `and` and `or`.

    A part that names none of the `numbers`, the inputs that a repair can move, stays whole.
    """

    def __init__(self, constraints: list[Expression], numbers: Container[str]) -> None:
        self.comparisons: list[Expression] = []
        self._numbers = numbers
        self._root = _Junction(
            False, tuple(self._parsed(constraint, constraint.tree, False) for constraint in constraints)
        )

    @property
    def has_choice(self) -> bool:
        return any(isinstance(part, _Junction) for part in self._root.parts)

    def nearest(self, distances: Floats) -> Bools:
        """Which comparisons each point should meet, given how far it is from meeting each one by itself."""
        wanted = np.zeros(distances.shape, dtype=bool)
        for position, mask in _wanted(self._root, distances, np.ones(len(distances), dtype=bool)):
            wanted[:, position] = mask
        return wanted

    def _parsed(self, constraint: Expression, node: Node, is_negated: bool) -> _Junction | int:
        part = replace(constraint, tree=Call("not", (node,)) if is_negated else node)
        if isinstance(node, Call) and any(name in self._numbers for name in part.names):
            if node.operator == "not":
                return self._parsed(constraint, node.operands[0], not is_negated)
            if node.operator in ("and", "or"):
                parts = tuple(self._parsed(constraint, operand, is_negated) for operand in node.operands)
                return _Junction((node.operator == "or") != is_negated, parts)
        self.comparisons.append(part)
        return len(self.comparisons) - 1


def _distance(part: _Junction | int, distances: Floats) -> Floats:
    if isinstance(part, int):
        return distances[:, part]
    each = [_distance(inner, distances) for inner in part.parts]
    return np.min(each, axis=0) if part.is_any else np.sum(each, axis=0)  # type: ignore[no-any-return]


def _wanted(part: _Junction | int, distances: Floats, mask: Bools) -> Iterator[tuple[int, Bools]]:
    """Each comparison within a part, with the points of the `mask` that should meet it."""
    if isinstance(part, int):
        yield part, mask
        return
    nearest = np.argmin([_distance(inner, distances) for inner in part.parts], axis=0) if part.is_any else None
    for place, inner in enumerate(part.parts):
        yield from _wanted(inner, distances, mask if nearest is None else mask & (nearest == place))
