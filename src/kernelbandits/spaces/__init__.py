"""Where a bandit may play: a table of arms or a box of parameters, the constraints on it, and its search."""

from collections.abc import Mapping
from typing import TypeAlias

from kernelbandits.spaces.arms import Arms
from kernelbandits.spaces.box import Box
from kernelbandits.spaces.columns import MAX_NUMBER, Value
from kernelbandits.spaces.context import Context
from kernelbandits.spaces.inputs import Inputs
from kernelbandits.spaces.parameters import Choice, Integer, Parameter, Real
from kernelbandits.spaces.vectors import Vector

__all__ = [
    "Arms",
    "Box",
    "Choice",
    "Context",
    "ContextLike",
    "Inputs",
    "Integer",
    "Parameter",
    "Real",
    "SpaceLike",
    "Value",
    "Vector",
    "as_spaces",
    "check_searchable",
]

SpaceLike: TypeAlias = Arms | Mapping[str, Parameter]
ContextLike: TypeAlias = Mapping[str, Parameter | Vector]


def as_spaces(space: SpaceLike | Box, context: ContextLike | None) -> tuple[Arms | Box, Context | None]:
    """A user's declaration of what is chosen and what is only seen."""
    chosen = space if isinstance(space, Arms | Box) else Box(space)
    check_searchable(chosen)
    seen = None if context is None else Context.for_new_study(context)
    taken = {*chosen.inputs, *chosen.columns}
    if seen and (both := [name for name in (*seen.inputs, *seen.columns) if name in taken]):
        raise ValueError(f"{both[0]!r} names both a parameter and a context; rename one")
    if isinstance(chosen, Arms) and (largest := max(chosen.rows.max(), -chosen.rows.min())) > MAX_NUMBER:
        raise ValueError(
            f"the arms' numbers must lie within ±{MAX_NUMBER:g}, got one of size {largest:g}; rescale them"
        )
    return chosen, seen


def check_searchable(space: Arms | Box) -> None:
    """Refuse a parameter that suits only a context."""
    for name, parameter in space.declared.items() if isinstance(space, Box) else ():
        if isinstance(parameter, Vector):
            raise ValueError(f"{name} is a Vector, which cannot be searched; list the candidates in Arms(...)")
        if parameter.is_open:
            remedy = "leave out other=True" if isinstance(parameter, Choice) else "give it a range, as Real(low, high)"
            raise ValueError(f"{name} is chosen, so its values must be known: {remedy}")
