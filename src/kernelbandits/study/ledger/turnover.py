"""Whether the pending trials have been ending as expected: each with one pull of every metric, at the point asked.

Such a result shrinks the variance just as much as its pending trial was taken to, so the posterior that allows for the
pending trials need not be made again.
"""

FEW_PENDING = 8  # so few are as quickly taken in again as a second posterior is kept up


class Turnover:
    """The fantasised posterior is *invalidated* by any other end of a trial, or any end while few are pending.

    Attributes:
        invalidations: Their count.
        last_invalidation: The count of trials at the last one.
        last_end: The count of trials when one last ended, in whatever way.
        first_expected: The arrival of the first result since the last invalidation; None until there is one.
    """

    __slots__ = ("first_expected", "invalidations", "last_end", "last_invalidation")

    def __init__(self) -> None:
        self.invalidations = 0
        self.last_invalidation = 0
        self.last_end = 0
        self.first_expected: int | None = None
