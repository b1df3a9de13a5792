"""One run of a user's program: no shell, bounded memory, and no process left behind."""

import contextlib
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import IO, NamedTuple

_TAIL = 65_536
_GRACE = 2.0  # seconds between asking a program to stop and killing it
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Ending(NamedTuple):
    """A reward, or the reason why there is none. Neither if the run was stopped."""

    reward: float | None = None
    problem: str | None = None


class _Tail(threading.Thread):
    """Drains a pipe, keeping its end."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self.pipe, self.data = pipe, b""
        self.start()

    def run(self) -> None:
        with self.pipe:
            while chunk := self.pipe.read(_TAIL):
                self.data = (self.data + chunk)[-_TAIL:]

    def last_line(self) -> str:
        self.join(_GRACE)  # a process that left the group may hold the pipe for ever
        lines = _COLOURS.sub("", self.data.decode(errors="replace")).lstrip("\ufeff").strip().splitlines()
        return lines[-1].strip() if lines else ""


def execute(words: Sequence[str], reward: str, timeout: float | None, stop: threading.Event) -> Ending:
    """Run until the program ends, `timeout` passes or `stop` is set."""
    try:
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            words, bufsize=0, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except (OSError, ValueError) as error:
        return Ending(problem=f"it could not be started ({error})")
    assert child.stdout and child.stderr
    output, errors = _Tail(child.stdout), _Tail(child.stderr)
    deadline = time.monotonic() + (timeout or math.inf)
    while child.poll() is None and not stop.is_set() and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.05)
    code = child.poll()
    _end(child)
    if code is None or (code and stop.is_set()):
        return Ending() if stop.is_set() else Ending(problem=f"it took longer than {timeout:g} s")
    if code:
        how = f"it exited with {code}" if code > 0 else f"it was ended by signal {-code}"
        return Ending(problem=f"{how}: {line[-300:]}" if (line := errors.last_line()) else how)
    return _read(output.last_line(), reward)


def _end(child: "subprocess.Popen[bytes]") -> None:
    """End the program and whatever it started."""
    if sys.platform == "win32":
        child.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE)
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _read(line: str, reward: str) -> Ending:
    text = re.sub(rf"^{re.escape(reward)}\s*[:=]", "", line, flags=re.IGNORECASE)
    with contextlib.suppress(ValueError):
        if len(text) < 1000 and math.isfinite(number := float(text)):
            return Ending(number)
    return Ending(problem=f"its last line, {line[-100:]!r}, is not a finite number" if line else "it printed nothing")
