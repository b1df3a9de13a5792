"""Work on many points, part by part. The parts do not depend on the number of threads, so neither do the results."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from kernelbandits._blas import one_thread

THREADS_FROM = 100_000  # points of a space; on fewer, starting threads costs as much as they save
MAX_THREADS = 8  # more would only queue for the memory, and for Python's lock


def in_parts(work: Callable[[slice], None], count: int, step: int, among: int) -> None:
    """Do `work` on each slice of `step` in `count` points, which lie `among` so many."""
    parts = [slice(start, start + step) for start in range(0, count, step)]
    if among < THREADS_FROM or len(parts) < 2 or thread_count() < 2:
        for part in parts:
            work(part)
        return
    waiting = iter(parts)  # shared, so that a thread which starts late takes fewer

    def share() -> None:
        with one_thread():
            for part in waiting:
                work(part)

    helpers = [_helpers(os.getpid()).submit(share) for _ in range(thread_count() - 1)]
    try:
        share()
    finally:
        deque(waiting, maxlen=0)  # after an error or an interrupt, no more is begun
        wait(helpers)
    for helper in helpers:
        helper.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """They are kept, as a new thread spends milliseconds on fresh memory. A forked process needs its own."""
    return ThreadPoolExecutor(MAX_THREADS, "kernelbandits")


def thread_count() -> int:
    """As for BLAS, `OMP_NUM_THREADS` sets it."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(wanted) if wanted.isdecimal() else _cores(), MAX_THREADS)


@cache
def _cores() -> int:
    from loky import cpu_count

    return int(cpu_count())
