"""The settings of a server's processes, whose threads may work on different studies."""

import ctypes
import gc
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kernelbandits._blas import one_thread
from kernelbandits._jit import without_numba
from kernelbandits.storage.postgres import shared_connections

# A thread that has let go of the interpreter's lock, as for each read or write, waits this long for it while another
# computes. One request does so a hundred times, which at Python's default of 5 ms would take half a second.
SWITCH_SECONDS = 0.0002
TRIM_SECONDS = 1.0
# For mallopt: one heap for all threads, which keeps 8 MB spare, and none for an array of over half a megabyte.
_MALLOC_OPTIONS = {-8: 1, -1: 2**23, -3: 2**19}  # M_ARENA_MAX, M_TRIM_THRESHOLD and M_MMAP_THRESHOLD


@contextmanager
def process_settings(*, has_many_studies: bool) -> Iterator[None]:
    with ExitStack() as stack:
        gc.freeze()  # or each full collection would walk all the modules, while every request waits
        stack.enter_context(one_thread())
        if has_many_studies:
            sys.setswitchinterval(SWITCH_SECONDS)
            stack.enter_context(shared_connections())
            stack.enter_context(without_numba())
            if platform.libc_ver()[0] == "glibc":
                stack.enter_context(_returning_freed_memory())
        yield


@contextmanager
def _returning_freed_memory() -> Iterator[None]:
    """By default, glibc gives threads heaps of their own, and keeps what is freed in each."""
    libc, is_over = ctypes.CDLL(None), threading.Event()

    def trim() -> None:
        while not is_over.wait(TRIM_SECONDS):
            libc.malloc_trim(0)

    for option, value in _MALLOC_OPTIONS.items():
        libc.mallopt(option, value)
    threading.Thread(target=trim, name="trim", daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
