"""The rounds after which a player is asked for its recommendation."""

from collections.abc import Iterable

from kernelbandits._checks import shown, whole

MAX_HALVINGS = 7
EARLIEST = 4  # a recommendation from fewer results says little of a policy


def checked_checkpoints(given: Iterable[int], rounds: int) -> tuple[int, ...]:
    """In order, and always with the last round."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"checkpoints must be a list of rounds, such as range(10, 101, 10), got {shown.repr(given)}")
    return tuple(sorted({*(whole("each of the checkpoints", each, 1, rounds) for each in given), rounds}))


def halvings(rounds: int) -> tuple[int, ...]:
    """The last round, half of it, a quarter and so on. They are few, as a recommendation costs several rounds."""
    earlier = (rounds >> times for times in range(MAX_HALVINGS, 0, -1))
    return (*(each for each in earlier if each >= EARLIEST), rounds)
