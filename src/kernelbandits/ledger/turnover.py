"""Whether the trials under way have been ending as foreseen: each with one plain result, at the point asked.

Such a result shrinks the variance just as much as was expected of it, so the expectation need not be made again.
"""

FEW_PENDING = 8  # so few are as quickly taken in again as a second posterior is kept up


class Turnover:
    """An *upset* is any other end of a trial, or any end while few are under way.

    Attributes:
        upsets: Their count.
        last_upset: The count of trials at the last one.
        last_end: The count of trials when one last ended, in whatever way.
        foreseen_from: Each metric's count of results before the first that has come since; None until one does.
    """

    __slots__ = ("foreseen_from", "last_end", "last_upset", "upsets")

    def __init__(self) -> None:
        self.upsets = 0
        self.last_upset = 0
        self.last_end = 0
        self.foreseen_from: dict[str, int] | None = None

    def upset(self, trials: int) -> None:
        self.upsets += 1
        self.last_upset = self.last_end = trials
        self.foreseen_from = None

    def foreseen(self, trials: int, counts: dict[str, int]) -> None:
        """A result is about to be added to these `counts`."""
        self.last_end = trials
        self.foreseen_from = self.foreseen_from or counts
