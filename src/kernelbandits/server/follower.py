"""What a reader process does: it holds studies, and answers the questions about each on that study's thread."""

import gc
import logging
import os
import pickle
import threading
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any

from kernelbandits._phrases import LOGGER
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.reader import Message, Opening
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.sharing import shared_by_studies
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Replica

_notices: ContextVar[list[str]] = ContextVar("notices")  # of the question that a thread is answering


class HeldStudy(Schema):
    """The study at one moment. `version` grows with each change, and `notices` gathers what the library remarks on."""

    def __init__(self, bandit: Replica, version: int, notices: list[str]) -> None:
        super().__init__(bandit)
        self.version = version
        self.notices = notices


class Follower:
    """It loads its study at the first question."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._bandit: Replica | None = None

    def answer(self, question: Callable[[HeldStudy], Any]) -> Any:
        self._bandit = self._bandit or Replica.load(self._location)
        with self._bandit.held() as version:
            return question(HeldStudy(self._bandit, version, _notices.get([])))

    def close(self) -> None:
        if self._bandit:
            self._bandit.close()
            self._bandit = None
            gc.collect()  # a study's parts refer to each other


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notices.get([]).append(record.getMessage())


def _note_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _notices.get([]).append(f"Warning: {message}")


def answer_all(pipe: Connection) -> None:
    """End the process when the server ends, however it does, since the pipe then closes."""
    LOGGER.addHandler(_Notices())
    warnings.showwarning = _note_warning
    sending = threading.Lock()
    studies: dict[Opening, tuple[Follower, ThreadPoolExecutor]] = {}

    def reply(message: Message, follower: Follower | None) -> None:
        data = _answer_to(message, follower)
        with sending, suppress(OSError):
            pipe.send_bytes(data)

    with shared_by_studies(), suppress(EOFError, OSError):
        while True:
            message: Message = pipe.recv()
            if message.opening is None:
                threading.Thread(target=reply, args=(message, None)).start()
            elif message.question:
                if message.opening not in studies:
                    studies[message.opening] = Follower(message.opening.location), ThreadPoolExecutor(1, "read")
                follower, turns = studies[message.opening]
                turns.submit(reply, message, follower)
            elif message.opening in studies:
                follower, turns = studies.pop(message.opening)
                turns.submit(follower.close)
                turns.shutdown(wait=False)
    os._exit(0)


def _answer_to(message: Message, follower: Follower | None) -> bytes:
    """The message's number and its answer, or its error, pickled."""
    _notices.set([])
    try:
        question = pickle.loads(message.question or b"")
        return pickle.dumps((message.number, follower.answer(question) if follower else question()))
    except (Refusal, StorageError) as error:
        return pickle.dumps((message.number, error))
    except Exception:
        return pickle.dumps((message.number, RuntimeError(traceback.format_exc())))
