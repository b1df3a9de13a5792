"""What the server sends to a reader process."""

from typing import NamedTuple


class Opening(NamedTuple):
    """A study's location, and a number that differs each time it is opened."""

    location: str
    number: int


class Message(NamedTuple):
    """A pickled `question` about the study of an `opening`, or about none. Without a question, the study is closed."""

    number: int
    opening: Opening | None
    question: bytes | None
