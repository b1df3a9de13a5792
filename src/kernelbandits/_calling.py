"""Calling a user's function of the parameters."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kernelbandits._checks import shown


def by_name(
    function: Any, names: Iterable[str], what: str, conditional: Iterable[str] = ()
) -> Callable[[Mapping[str, Any]], Any]:
    """`function(**values)` if it takes these names; `function(values)` if it takes one argument of another name.

    The `conditional` names are not among the values where those parameters are inactive.
    """
    if not callable(function):
        raise TypeError(f"{what} must be a function of the parameters, got {shown.repr(function)}")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return lambda values: function(**values)
    names = list(names)
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError:
        try:
            signature.bind(None)
        except TypeError:
            raise TypeError(
                f"{what} must take the keywords {names} or one dict of them, but takes {signature}"
            ) from None
        return lambda values: function(dict(values))
    for name in conditional:
        if (argument := signature.parameters.get(name)) and argument.default is argument.empty:
            raise TypeError(f"{what} is not given {name} where that is inactive, so it needs a default: {name}=None")
    return lambda values: function(**values)
