"""Where a bandit may play: a table of arms or a box of parameters, the constraints on it, and its search."""

from collections.abc import Mapping
from typing import TypeAlias

from kernelbandits.spaces.arms import Arms
from kernelbandits.spaces.box import Box
from kernelbandits.spaces.columns import MAX_NUMBER, Value
from kernelbandits.spaces.inputs import Inputs
from kernelbandits.spaces.parameters import Choice, Integer, Parameter, Real

__all__ = ["Arms", "Box", "Choice", "Inputs", "Integer", "Parameter", "Real", "SpaceLike", "Value", "as_spaces"]

SpaceLike: TypeAlias = Arms | Mapping[str, Parameter]


def as_spaces(space: SpaceLike | Box, context: Mapping[str, Parameter] | None) -> tuple[Arms | Box, Box | None]:
    """A user's declaration of what is chosen and what is only seen."""
    chosen = space if isinstance(space, Arms | Box) else Box(space)
    seen = None if context is None else Box(context, "context")
    if seen and (both := [name for name in seen.columns if name in chosen.columns]):
        raise ValueError(f"{both[0]!r} names both a parameter and a context; rename one")
    if isinstance(chosen, Arms) and (largest := max(chosen.rows.max(), -chosen.rows.min())) > MAX_NUMBER:
        raise ValueError(
            f"the arms' numbers must lie within ±{MAX_NUMBER:g}, got one of size {largest:g}; rescale them"
        )
    return chosen, seen
