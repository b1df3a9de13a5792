"""Which trials a `run` has under way, so that the next can tell a dead run's from a live one's, or from a lab's.

Each run keeps a small file of ids, locked for as long as its process lives.
"""

import contextlib
import glob
import hashlib
import os
import secrets
import sys
from pathlib import Path
from typing import IO

from kernelbandits.cli.session import Session
from kernelbandits.storage.location import redact, resolve
from kernelbandits.study.trial import Trial


def _stem(location: str) -> Path:
    if isinstance(target := resolve(location), Path):
        return target
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "kernelbandits")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(redact(target).encode()).hexdigest()[:16]


def _lock(stream: IO[str]) -> bool:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


class Claims:
    """`orphans` are the unfinished trials of dead runs, now claimed by this one; `others` those of live runs."""

    def __init__(self, session: Session, location: str) -> None:
        self.session, stem = session, _stem(location)
        earlier = sorted(stem.parent.glob(f"{glob.escape(stem.name)}-run-{'[0-9a-f]' * 8}"))
        self.path = stem.with_name(f"{stem.name}-run-{secrets.token_hex(4)}")
        self._stream = self.path.open("x")
        _lock(self._stream)
        self._own: set[int] = set()
        self.orphans: list[Trial] = []
        self.others: set[int] = set()
        for path in earlier:
            with contextlib.suppress(OSError), path.open("r+", errors="replace") as stream:
                if not os.fstat(stream.fileno()).st_size:
                    continue  # perhaps a run that has yet to take its lock
                dead = _lock(stream) and path.exists()
                trials = self._unfinished(stream.read())
                if dead:
                    self.orphans += [trial for trial in trials if self.add(trial)]
                    path.unlink()
                else:
                    self.others |= {trial.id for trial in trials}

    def _line(self, trial: Trial) -> str:
        return f"{trial.id} {self.session.check_of(trial)}"

    def _unfinished(self, text: str) -> list[Trial]:
        history, lines = self.session.study.refresh(), set(text.splitlines())
        trials = (history.trials[id] for id in sorted([*history.pending, *history.unanswered]))
        return [trial for trial in trials if self._line(trial) in lines]

    def add(self, trial: Trial) -> bool:
        """Claim a trial; false if this run already has it."""
        if trial.id in self._own:
            return False
        self._own.add(trial.id)
        print(self._line(trial), file=self._stream, flush=True)
        return True

    def close(self) -> None:
        """The file stays only if it names a trial that the next run should take up."""
        self._stream.close()
        history = self.session.history
        if self._own.isdisjoint([*history.pending, *history.unanswered]):
            self.path.unlink(missing_ok=True)
