"""The settings of a process whose threads work on different studies."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kernelbandits._blas import one_thread
from kernelbandits.storage.postgres import shared_connections

# A thread that has let go of the interpreter's lock, as for each read or write, waits this long for it while another
# computes. One request does so a hundred times, which at Python's default of 5 ms would take half a second.
SWITCH_SECONDS = 0.0002


@contextmanager
def shared_by_studies() -> Iterator[None]:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # or each full collection would walk all the modules, while every request waits
    with one_thread(), shared_connections():
        yield
