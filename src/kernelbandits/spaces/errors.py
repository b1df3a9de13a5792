"""Errors that a form puts into its own words."""

from collections.abc import Sequence
from typing import Any


class RuledOutError(ValueError):
    """Some `constraints` exclude the point with these `params`, or if there are none, every point."""

    def __init__(self, message: str, constraints: Sequence[str] = (), params: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.constraints, self.params = constraints, params
