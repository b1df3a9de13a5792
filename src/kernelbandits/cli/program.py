"""One run of a user's program: no shell, bounded memory, and no process left behind."""

import contextlib
import errno
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

_TAIL = 65_536
_GRACE = 2.0  # seconds between asking a program to stop and killing it
_SIGNAL_LAG = 0.5  # seconds by which a signal to all of a job's processes may reach the program before it reaches us
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CMD_SYNTAX = re.compile(r'[&|<>^%!"()\r\n]')
_ADVICE = {
    errno.ENOEXEC: "a script needs a first line such as #!/bin/sh",
    errno.ENOENT: "if it exists, see that its #! line names an interpreter that does, and has no Windows line end",
}


class Ending(NamedTuple):
    """A reward, or the reason why there is none. Neither if the run was stopped."""

    reward: float | dict[str, float] | None = None
    problem: str | None = None
    started: bool = True
    code: int = 0

    @property
    def was_signalled(self) -> bool:
        """Whether the program was asked to stop. A shell or a JVM reports that as 128 plus the signal's number."""
        return -self.code in STOP_SIGNALS or self.code - 128 in STOP_SIGNALS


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


def execute(words: Sequence[str], rewards: Sequence[str], timeout: float | None, stop: threading.Event) -> Ending:
    """Run until the program ends, `timeout` passes or `stop` is set.

    A batch system or a shutdown signals every process, in any order, and a program may respond with any exit code, or
    with a result of unfinished work. So nothing counts once `stop` is set, and a failure waits a moment for it.
    """
    try:
        child = _start(words)
    except OSError as error:
        advice = f"; {_ADVICE[error.errno]}" if error.errno in _ADVICE else ""
        return Ending(problem=f"{words[0]} could not be started ({error.strerror}){advice}", started=False)
    except ValueError as error:
        return Ending(problem=f"its values cannot be passed to the program ({error})")
    assert child.stdout and child.stderr
    output, errors = _Tail(child.stdout), _Tail(child.stderr)
    deadline = time.monotonic() + (timeout or math.inf)
    while child.poll() is None and not stop.is_set() and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.05)
    code, stopped = child.poll(), stop.is_set()
    _end(child)
    if stopped:
        return Ending()
    if code is None:
        return Ending(problem=f"it took longer than {timeout:g} s")
    if code:
        how = f"it exited with {code}" if code > 0 else f"it was ended by signal {-code}"
        line = errors.last_line()
        ending = Ending(problem=f"{how}: {line[-300:]}" if line else how, code=code)
    else:
        ending = _read(output.last_line(), rewards)
    return Ending() if ending.problem and stop.wait(_SIGNAL_LAG) else ending


def _start(words: Sequence[str]) -> "subprocess.Popen[bytes]":
    """In a process group of its own, so that Ctrl-C reaches only us, and is not taken for the program's failure."""
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        words = [shutil.which(words[0]) or words[0], *words[1:]]  # Windows itself finds only .exe files
        if words[0].lower().endswith((".bat", ".cmd")) and any(map(_CMD_SYNTAX.search, words[1:])):
            raise ValueError("Windows gives a batch file's arguments to a shell, which would run part of them")
    pipe = subprocess.PIPE
    return subprocess.Popen(words, bufsize=0, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, **apart)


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


def _read_json(line: str, rewards: Sequence[str]) -> Ending:
    """Other keys are the program's own business, and null is a value that is missing."""
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        return Ending(problem=f"its last line, {line[-100:]!r}, is not a JSON object with the keys {list(rewards)}")
    found = {name: values[name] for name in rewards if values.get(name) is not None}
    if not found:
        return Ending(problem=f"its last line, {line[-100:]!r}, has none of the keys {list(rewards)}")
    for name, value in found.items():
        if not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
            return Ending(problem=f"its {name}, {str(value)[:100]!r}, is not a finite number")
    numbers = {name: float(value) for name, value in found.items()}
    return Ending(numbers if len(rewards) > 1 else numbers[rewards[0]])


def _read(line: str, rewards: Sequence[str]) -> Ending:
    if line.startswith("{") or (line and len(rewards) > 1):
        return _read_json(line, rewards)
    text = re.sub(rf"^{re.escape(rewards[0])}\s*[:=]", "", line, flags=re.IGNORECASE)
    with contextlib.suppress(ValueError):
        if len(text) < 1000 and math.isfinite(number := float(text)):
            return Ending(number)
    return Ending(problem=f"its last line, {line[-100:]!r}, is not a finite number" if line else "it printed nothing")
