"""One run of a user's program: no shell, bounded memory, and no process left behind."""

import contextlib
import errno
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import IO, Any, NamedTuple

from kernelbandits._censored import Reading
from kernelbandits.cli.printed import Printed, end_of, lines_of, read_line

DURATION, OUTPUT, ERRORS = "duration", "stdout", "stderr"  # the notes that every trial may get
_TAIL = 65_536
_GRACE = 2.0  # seconds between asking a program to stop and killing it
_SIGNAL_LAG = 0.5  # seconds by which a signal to all of a job's processes may reach the program before it reaches us
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CMD_SYNTAX = re.compile(r'[&|<>^%!"()\r\n]')
_ADVICE = {
    errno.ENOEXEC: "a script needs a first line such as #!/bin/sh",
    errno.ENOENT: "if it exists, see that its #! line names an interpreter that does, and has no Windows line end",
}


class Ending(NamedTuple):
    """How a program's run went. If the run was stopped, it has neither a reward nor a problem.

    Attributes:
        reward: It is set by `Timing`, from what was `printed` and from the time.
        problem: Why the trial fails, unless it is given a reward.
        printed: The last line, if the program ended well.
        seconds: Its duration.
        notes: To keep with the trial.
    """

    reward: Reading | dict[str, Reading] | None = None
    problem: str | None = None
    started: bool = True
    code: int = 0
    timed_out: bool = False
    printed: Printed | None = None
    seconds: float = 0.0
    notes: Mapping[str, Any] = MappingProxyType({})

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

    def lines(self, deadline: float) -> list[str]:
        self.join(max(deadline - time.monotonic(), 0))  # a process that left the group may hold the pipe for ever
        return lines_of(self.data)


class _Stopwatch(threading.Thread):
    """Waits for a program, since polling would add up to its interval to the duration."""

    def __init__(self, child: "subprocess.Popen[bytes]", began: float) -> None:
        super().__init__(daemon=True)
        self._child, self._began = child, began
        self._ended: float | None = None
        self.start()

    def run(self) -> None:
        self._child.wait()
        self._ended = time.monotonic()

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._began


def execute(words: Sequence[str], rewards: Sequence[str], timeout: float | None, stop: threading.Event) -> Ending:
    """Run until the program ends, `timeout` passes or `stop` is set.

    A batch system or a shutdown signals every process, in any order, and a program may respond with any exit code, or
    with a result of unfinished work. So nothing counts once `stop` is set, and a failure waits a moment for it.
    """
    began = time.monotonic()
    try:
        child = _start(words)
    except OSError as error:
        advice = f"; {_ADVICE[error.errno]}" if error.errno in _ADVICE else ""
        return Ending(problem=f"{words[0]} could not be started ({error.strerror}){advice}", started=False)
    except ValueError as error:
        return Ending(problem=f"its values cannot be passed to the program ({error})")
    assert child.stdout and child.stderr
    output, errors = _Tail(child.stdout), _Tail(child.stderr)
    watch, limit = _Stopwatch(child, began), timeout or math.inf
    while watch.is_alive() and not stop.is_set() and watch.seconds < limit:
        watch.join(min(0.05, limit - watch.seconds))
    code, stopped, seconds = child.returncode, stop.is_set(), round(watch.seconds, 4)
    _end(child)
    if stopped:
        return Ending()
    deadline = time.monotonic() + _GRACE
    lines, complaints = output.lines(deadline), errors.lines(deadline)
    printed = read_line(lines[-1].strip() if lines else "", rewards)
    own = {DURATION: seconds, OUTPUT: end_of(lines), ERRORS: end_of(complaints)}
    notes = own | {f"printed {name}" if name in own else name: value for name, value in printed.others.items()}
    if code is None:
        return Ending(problem=f"it took longer than {timeout:g} s", timed_out=True, seconds=seconds, notes=notes)
    if code:
        how = f"it exited with {code}" if code > 0 else f"it was ended by signal {-code}"
        problem = f"{how}: {complaints[-1].strip()[-300:]}" if complaints else how
        ending = Ending(problem=problem, code=code, seconds=seconds, notes=notes)
    else:
        ending = Ending(problem=printed.problem, printed=printed, seconds=seconds, notes=notes)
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
