"""Each study's best choice and advice, for the list. They are kept, and worked out again after a change."""

import asyncio
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from kernelbandits._phrases import LOGGER, printable
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.plot.report.decision import summary_of
from kernelbandits.server.reader import ReaderProcess
from kernelbandits.server.refusal import Refusal, about
from kernelbandits.server.workbench.open_studies import OpenStudies
from kernelbandits.server.workbench.replies import Entry, Summary
from kernelbandits.storage import StorageError
from kernelbandits.storage.catalog import Listed
from kernelbandits.storage.errors import RefusedError
from kernelbandits.study.hosting import Replica

TURN_SECONDS = 1.0  # one summary is begun at a time, but none keeps the next waiting for longer
RETRY_SECONDS = 10.0  # after a problem, which may pass without any change to the study


class _Known(NamedTuple):
    """Of one `revision` of a study: its summary, or the problem with it, and when that was found."""

    revision: tuple[int, ...]
    summary: Summary | None
    problem: str | None
    found: float

    def is_of(self, study: Listed) -> bool:
        return self.revision == study.revision and not (self.problem and time.monotonic() > self.found + RETRY_SECONDS)


class Summaries:
    """A study that is not open is loaded for its summary alone, and does not stay in memory."""

    def __init__(self, studies: OpenStudies, process: ReaderProcess) -> None:
        self._studies = studies
        self._process = process
        self._known: dict[str, _Known] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()

    async def entries(self, studies: Iterable[Listed], patience: float) -> list[Entry]:
        """With the summaries that are known after so many seconds at most. The others go on being worked out."""
        studies = list(studies)
        for study in sorted(studies, key=lambda study: -(study.changed or 0)):
            known = self._known.get(study.name)
            if not (known and known.is_of(study)) and study.name not in self._tasks:
                self._tasks[study.name] = asyncio.create_task(self._update(study))
        if tasks := [self._tasks[study.name] for study in studies if study.name in self._tasks]:
            await asyncio.wait(tasks, timeout=patience)
        return [self.entry(study) for study in studies]

    def entry(self, study: Listed) -> Entry:
        """With whatever is known now."""
        known = self._known.get(study.name)
        if known and known.revision[0] != study.revision[0]:  # another study has taken the name
            known = None
        return Entry(
            name=printable(study.name),  # a file's name may hold bytes that are no text
            archived=study.archived,
            changed=None if study.changed is None else datetime.fromtimestamp(study.changed, UTC),
            summary=known and known.summary,
            current=bool(known and known.revision == study.revision),
            problem=known and known.problem,
        )

    async def _update(self, study: Listed) -> None:
        try:
            async with self._turn:
                finding = asyncio.create_task(self._find(study))
                await asyncio.wait([finding], timeout=TURN_SECONDS)
            self._known[study.name] = _Known(study.revision, *await finding, time.monotonic())
        finally:
            del self._tasks[study.name]
            self._studies.note_use()

    async def _find(self, study: Listed) -> tuple[Summary | None, str | None]:
        if "/" in study.name or study.name in (".", "..") or not study.name.isprintable():
            return None, "Its name cannot be part of a web address. Copy it under another with `kernelbandits backup`."
        try:
            if workers := self._studies.peek(study.name):
                try:
                    return await workers.quick.answer(_summary), None
                except RefusedError:  # as when another study has taken its place
                    self._studies.forget(study.name, workers)
            return await self._process.compute(partial(_summary_at, study.location)), None
        except (Refusal, StorageError) as error:
            return None, str(error)
        except RuntimeError as error:
            LOGGER.error("The summary of %s failed: %s", study.name, error)
            return None, "The server failed; its log says where."


def _summary_at(location: str) -> Summary:
    with about(None):
        bandit = Replica.load(location)
    with bandit, bandit.held():
        return _summary(Schema(bandit))


def _summary(study: Schema) -> Summary:
    overview, words = study.bandit.overview(), summary_of(study.bandit, study.aim)
    counts = {"told": overview.told + overview.held, "pending": len(overview.pending)}
    return Summary(**counts, best=words.best, advice=words.advice, stop=words.stop)
