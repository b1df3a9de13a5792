"""Waiting for a lock or for a server, in short steps that an interrupt or an abort can end."""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def retried(
    attempt: Callable[[], T],
    *,
    when: Callable[[BaseException], bool],
    every: float,
    at_most: float,
    abort: threading.Event,
) -> T:
    """Repeat `attempt` while it raises an error that `when` accepts. After `at_most` seconds the last one is raised.

    Nearly every first attempt succeeds, so it is made before tenacity is imported and a `Retrying` is set up.
    """
    try:
        return attempt()
    except Exception as error:
        if not when(error) or abort.is_set():
            raise
    import tenacity

    stop = tenacity.stop_after_delay(at_most) | tenacity.stop_when_event_set(abort)
    retry = tenacity.retry_if_exception(when)
    return tenacity.Retrying(retry=retry, wait=tenacity.wait_fixed(every), stop=stop, reraise=True)(attempt)
