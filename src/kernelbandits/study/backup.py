"""Copying a stored study by its journal alone, which works even if it uses a class of the user's own."""

from contextlib import closing
from typing import NamedTuple

from kernelbandits.storage import Journal
from kernelbandits.study import checkpoint


class Backup(NamedTuple):
    """The two locations, without passwords, and the count of trials that the copy was found to hold."""

    study: str
    copy: str
    trials: int


def back_up(study: str, copy: str) -> Backup:
    with closing(Journal.open(study, trusted_version=checkpoint.VERSION)) as original:  # copying verifies it all
        original.copy(copy)
    with closing(Journal.open(copy)) as verified:
        trials = sum(event[0] in ("ask", "observe") for event in verified.read(0))  # so named in every format
    return Backup(original.location, verified.location, trials)
