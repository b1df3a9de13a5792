"""Which parameters of a box are *active* at a point, by their conditions. An inactive one has the code `MISSING`."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.expressions.checking import Scope
from kernelbandits.spaces.expressions.evaluating import truth_at
from kernelbandits.spaces.expressions.expression import Expression, condition_from
from kernelbandits.spaces.parameters import Parameter


class Conditions:
    """The `when` statements of a box's parameters. It exists only if at least one parameter has one.

    Attributes:
        order: The name and the position of every parameter, each after those that its condition names.
        selectors: The parameters that some condition names.
    """

    def __init__(self, columns: Mapping[str, Parameter]) -> None:
        self._columns = columns
        scope = Scope(columns, {})
        self._statements: dict[str, Expression] = {
            name: condition_from(each.when, scope, name) for name, each in columns.items() if each.when is not None
        }
        parents = {name: self._statements[name].names if name in self._statements else () for name in columns}
        try:
            names = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            circle = ", which depends on ".join(reversed(error.args[1]))
            raise ValueError(f"the conditions run in a circle: {circle.replace(', which', '', 1)}") from None
        self.selectors = frozenset(name for each in self._statements.values() for name in each.names)
        positions = {name: position for position, name in enumerate(columns)}
        self.order = [(name, positions[name]) for name in names]
        self._middles = np.array([each.from_unit(np.array([0.5])).item() for each in columns.values()])

    def is_active(self, name: str, codes: Floats) -> Bools:
        """At each point, whose codes must be right for the parameters that come before this one in the `order`."""
        if name not in self._statements:
            return np.ones(codes.shape[:-1], dtype=bool)
        return np.broadcast_to(truth_at(self._statements[name].tree, self._columns, codes) == 1, codes.shape[:-1])

    def filled(self, codes: Floats) -> Floats:
        """With each inactive parameter in the middle of its range."""
        return np.where(codes == MISSING, self._middles, codes)

    def applied(self, codes: Floats) -> Floats:
        """Valid codes, from any that may have values for the wrong parameters."""
        codes = self.filled(codes)
        for name, position in self.order:
            if name in self._statements:
                codes[~self.is_active(name, codes), position] = MISSING
        return codes
