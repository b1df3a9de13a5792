"""What the server sends to a reader process."""

from typing import NamedTuple


class ReplicaKey(NamedTuple):
    """A study, a number that differs each time it is opened, and whether this replica is for slow work."""

    location: str
    identity: str
    number: int
    is_slow: bool


class Message(NamedTuple):
    """A pickled `question` about the replica with a `key`, or about none. With no question, it closes that."""

    number: int
    key: ReplicaKey | None
    question: bytes | None
