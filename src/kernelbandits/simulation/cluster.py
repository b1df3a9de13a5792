"""A Dask cluster as an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

TIMEOUT = 10  # seconds


@contextmanager
def connect(address: str | None, say: Callable[[str], None]) -> Iterator[Executor | None]:
    """The executor of the scheduler at `address`, or None without one. The cluster is left running."""
    if address is None:
        yield None
        return
    if not address.strip():  # Dask would start a cluster of its own, or look for one in its configuration
        raise ValueError("--scheduler is empty; give an address such as tcp://127.0.0.1:8786")
    try:
        import distributed
    except ImportError:
        raise ImportError("--scheduler needs the extra 'dask': pip install distributed") from None
    dask: Any = distributed
    try:
        scheme, _ = dask.comm.parse_address(address)
        dask.comm.registry.get_backend(scheme)  # a client with an unknown one would hang as it closes
        client = dask.Client(address, timeout=TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address} ({error})") from None
    with client:
        if not client.nthreads():
            say(f"The scheduler at {address} has no workers yet; the runs will wait for one.")
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, dask.KilledWorker) as error:
            raise ConnectionError(
                f"the cluster at {address} dropped a run ({error!r}). Finished runs are kept; run again to resume."
            ) from error
