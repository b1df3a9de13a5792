"""What the server sends to a reader process."""

from typing import NamedTuple


class Opening(NamedTuple):
    """A study's location, a number that differs each time it is opened, and whether it is opened for slow work."""

    location: str
    number: int
    is_slow: bool


class Message(NamedTuple):
    """A pickled `question` about the study of an `opening`, or about none. Without a question, the study is closed."""

    number: int
    opening: Opening | None
    question: bytes | None
