"""Which trials a `run` has under way, so that the next can tell a dead run's from a live one's, or from a lab's.

Each run keeps a small file of ids, and holds a lock for as long as its process lives. The lock is a second file, since
on Windows a locked one cannot be read.
"""

import glob
import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_state_path

from kernelbandits import Trial
from kernelbandits._files import create
from kernelbandits.cli.session import Session
from kernelbandits.storage.location import redact, resolve


def _stem(location: str) -> Path:
    if isinstance(target := resolve(location), Path):
        return target
    folder = user_state_path("kernelbandits", appauthor=False, ensure_exists=True)
    return folder / hashlib.sha256(redact(target).encode()).hexdigest()[:16]


def _take_lock(path: Path) -> BaseFileLock:
    lock = FileLock(f"{path}.lock")
    lock.acquire(timeout=0)
    return lock


def _drop_lock(lock: BaseFileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


class Claims:
    """`orphans` are the unfinished trials of dead runs, now claimed by this one; `others` those of live runs."""

    def __init__(self, session: Session, location: str) -> None:
        self.session = session
        self.orphans: list[Trial] = []
        self.others: set[int] = set()
        self._own: dict[int, Trial] = {}
        stem = _stem(location)
        earlier = sorted(stem.parent.glob(f"{glob.escape(stem.name)}-run-{'[0-9a-f]' * 8}"))
        self.path = stem.with_name(f"{stem.name}-run-{secrets.token_hex(4)}")
        create(Path(f"{self.path}.lock"), session.file)
        self._lock = _take_lock(self.path)  # before the file exists, so that no run finds it unlocked
        create(self.path, session.file)
        for path in earlier:
            with suppress(OSError):  # another run has just taken it over, or it is another user's
                self._look_at(path)

    def _look_at(self, path: Path) -> None:
        try:
            lock = _take_lock(path)
        except Timeout:
            self.others |= {trial.id for trial in self._unfinished(path)}
            return
        try:
            self.orphans += [trial for trial in self._unfinished(path) if self.add(trial)]
            path.unlink()
        finally:
            _drop_lock(lock)

    def _line(self, trial: Trial) -> str:
        return f"{trial.id} {self.session.check_of(trial)}"

    def _unfinished(self, path: Path) -> list[Trial]:
        lines = set(path.read_text(encoding="ascii", errors="replace").splitlines())
        study = self.session.bandit.overview()
        trials = sorted([*study.pending, *study.expired], key=lambda trial: trial.id)
        return [trial for trial in trials if self._line(trial) in lines]

    def add(self, trial: Trial) -> bool:
        """Claim a trial; false if this run already has it."""
        if trial.id in self._own:
            return False
        self._own[trial.id] = trial
        with self.path.open("a", encoding="ascii") as stream:
            print(self._line(trial), file=stream)
        return True

    def close(self) -> None:
        """The file stays only if it names a trial that the next run should take up."""
        if all(trial.state not in ("pending", "expired") for trial in self._own.values()):
            with suppress(OSError):  # on Windows, while another run reads it; the next one removes it
                self.path.unlink()
        _drop_lock(self._lock)
