"""Replaces a function by a compiled loop, once it has used so much time that loading Numba would have paid off.

When that happens depends on the process and the clock. So the loop must give the same bits as the function, or a
reopened study could make other choices than one that was never closed. That rules out exponentials, logarithms and
BLAS's sums, which Numba rounds in its own way.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import LOGGER

HOT_SECONDS = 1.0  # a loop takes about a third of the time, and about half a second to load
PROBE_SHAPE = 37, 67  # of the matrices on which a loop is checked; primes leave a remainder under any unrolling

OfMatrices = Callable[..., Floats]

_may_load = True


@contextmanager
def without_numba() -> Iterator[None]:
    """No thread loads a loop meanwhile. It is for a process that cannot spare the 120 MB which Numba takes."""
    global _may_load
    before, _may_load = _may_load, False
    try:
        yield
    finally:
        _may_load = before


class HotFunction:
    """A function of matrices, which counts its time until it has tried to load its loop.

    Attributes:
        original: The function as NumPy and SciPy run it.
        settled: The loop or the original, once one has been chosen for the rest of the process.
    """

    def __init__(self, loop: OfMatrices, original: OfMatrices) -> None:
        self.original = original
        self.settled: OfMatrices | None = None
        self._loop = loop
        self._seconds = 0.0

    def __call__(self, *matrices: Floats) -> Floats:
        if self.settled:
            return self.settled(*matrices)
        start = perf_counter()
        answer = self.original(*matrices)
        self._seconds += perf_counter() - start
        if self._seconds > HOT_SECONDS and _may_load:
            self.settled = self.load() or self.original
        return answer

    def load(self) -> OfMatrices | None:
        """The compiled loop; None if Numba fails, or if the loop rounds differently on some random matrices."""
        name = self.original.__name__
        *firsts, last = np.random.default_rng(0).standard_normal((self.original.__code__.co_argcount, *PROBE_SHAPE))
        try:
            from kernelbandits._compiler import compiled

            loop = partial(_on_copies, compiled(name, lambda: self._loop))
            for probe in ([*firsts, last], [*firsts, last[:1]]):
                if not np.array_equal(loop(*probe), self.original(*probe)):
                    raise ArithmeticError("it rounds differently, perhaps as SciPy was built to fuse multiply and add")
        except Exception:  # an ask does not need the loop, so it must not fail for want of it
            LOGGER.debug("The compiled loop of %s is not used.", name, exc_info=True)
            return None
        return loop


def replaced_when_hot(loop: OfMatrices) -> Callable[[OfMatrices], HotFunction]:
    return partial(HotFunction, loop)


def _on_copies(loop: OfMatrices, *matrices: Floats) -> Floats:
    """Call the loop on copies, since Numba would compile it again for a matrix that is strided or read-only."""
    return loop(*[np.array(matrix, dtype=float, order="C") for matrix in matrices])
