"""Work on many points, part by part. The parts do not depend on the number of threads, so neither do the results."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from kernelbandits._numeric import one_thread

THREADS_FROM = 100_000  # points of a space; on fewer, starting threads costs as much as they save
MAX_THREADS = 8  # more would only queue for the memory, and for Python's lock


def in_parts(work: Callable[[slice], None], count: int, step: int, among: int) -> None:
    """Do `work` on each slice of `step` in `count` points, which lie `among` so many."""
    parts = [slice(start, start + step) for start in range(0, count, step)]
    threads = min(thread_count(), len(parts)) if among >= THREADS_FROM else 1

    def share(first: int) -> None:
        with one_thread():
            for part in parts[first::threads]:
                work(part)

    if threads <= 1:
        for part in parts:
            work(part)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(share, range(threads)))


def thread_count() -> int:
    """As for BLAS, `OMP_NUM_THREADS` sets it."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(wanted) if wanted.isdecimal() else _cores(), MAX_THREADS)


@cache
def _cores() -> int:
    from loky import cpu_count

    return int(cpu_count())
