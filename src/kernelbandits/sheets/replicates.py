"""Replicates that stand side by side, as `yield 1`, `yield 2` and `yield 3`."""

import re

from kernelbandits.tables import Table
from kernelbandits.tables.cells import fold

_NUMBERED = r"[ _.-]*\(?(rep(licate)?|run|r|#)?[ _.#-]*\d{1,3}\)?"


def replicates_in(table: Table, reward: str) -> list[str]:
    """The columns that are named as the reward with a number, if there are several. A unit may follow the number."""
    stem, bracket, unit = fold(reward).partition(" (")
    pattern = re.compile(
        f"{re.escape(fold(reward))}{_NUMBERED}|{re.escape(stem)}{_NUMBERED}{re.escape(bracket + unit)}"
    )
    found = [name for name in dict.fromkeys(table.names) if pattern.fullmatch(fold(name))]
    return found if len(found) > 1 else []
