"""Where the inputs that a kernel names lie in a matrix of features."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from kernelbandits._checks import hint


class Layout:
    """A matrix in which each named input takes `sizes[name]` columns, and `arm_column` holds the arm's number.

    `lengths` yields a lengthscale for each input of each kernel that lacks one.
    """

    def __init__(
        self, sizes: Mapping[str, int], lengths: Iterator[float] | None = None, arm_column: int | None = None
    ) -> None:
        self.sizes = sizes
        self.lengths = lengths
        self.arm_column = arm_column
        self.width = max(sum(sizes.values()), 0 if arm_column is None else arm_column + 1)
        self._ends = dict(zip(sizes, accumulate(sizes.values()), strict=True))

    @classmethod
    def of_array(cls, width: int) -> "Layout":
        """For a plain array, whose columns are named x0, x1, …"""
        return cls({f"x{i}": 1 for i in range(width)})

    def names(self, columns: Sequence[str] | None) -> list[str]:
        """The inputs that a kernel with these `columns` sees."""
        for name in columns or ():
            if name not in self.sizes:
                raise ValueError(f"the kernel's columns name the unknown input {name!r}; {hint(name, self.sizes)}")
        return list(columns or self.sizes)

    def positions(self, columns: Sequence[str] | None) -> list[int]:
        """The features that it sees."""
        return [i for name in self.names(columns) for i in range(self._ends[name] - self.sizes[name], self._ends[name])]
