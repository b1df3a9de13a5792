"""What a reader process does: it holds studies, and answers the questions about each on that study's thread."""

import gc
import logging
import os
import pickle
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any

from kernelbandits import AssumptionWarning
from kernelbandits._phrases import LOGGER
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.messages import Message, ReplicaKey
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.sharing import process_settings
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Replica

AT_ONCE = 2  # quick questions, and as many slow ones
LONG_SECONDS = 1.0  # after which a question counts as slow
MAX_REPLICAS_WITH_MODELS = 4  # those that were asked last; even a small study's models take up to 10 MB
MAX_RESULTS_TO_DROP_MODELS = 2000  # with more, building them again could take seconds

_notices: ContextVar[list[str]] = ContextVar("notices")  # of the question that a thread is answering


class HeldStudy(Schema):
    """The study at one moment. `version` grows with each change, and `notices` gathers what the library remarks on."""

    def __init__(self, bandit: Replica, version: int, notices: list[str]) -> None:
        super().__init__(bandit)
        self.version = version
        self.notices = notices


class Follower:
    """A study, which is loaded at its first question, and the thread on which its questions take `turns`."""

    def __init__(self, key: ReplicaKey) -> None:
        self.turns = ThreadPoolExecutor(1, "read")
        self._key = key
        self._bandit: Replica | None = None

    def answer(self, question: Callable[[HeldStudy], Any]) -> Any:
        self._bandit = self._bandit or Replica.of(self._key.location, self._key.identity)
        with self._bandit.held() as version:
            return question(HeldStudy(self._bandit, version, _notices.get([])))

    def drop_models(self) -> None:
        if self._bandit:
            self._bandit.drop_models(MAX_RESULTS_TO_DROP_MODELS)

    def close(self) -> None:
        if self._bandit:
            self._bandit.close()
            self._bandit = None
            gc.collect()  # a study's parts refer to each other


class _Admission:
    """Lets a few questions run at once, since more would finish no sooner, and each needs tens of megabytes.

    One that has run for long no longer counts, so that slow studies hold up no other.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._starts: list[float] = []

    @contextmanager
    def admitted(self) -> Iterator[None]:
        with self._changed:
            while len(self._starts) >= AT_ONCE and (left := self._starts[-AT_ONCE] + LONG_SECONDS - monotonic()) > 0:
                self._changed.wait(left)
            self._starts.append(start := monotonic())
        try:
            yield
        finally:
            with self._changed:
                self._starts.remove(start)
                self._changed.notify()


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notices.get([]).append(record.getMessage())


def _note_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _notices.get([]).append(f"Warning: {message}")


def answer_all(pipe: Connection, has_many_studies: bool) -> None:
    """End the process when the server ends, however it does, since the pipe then closes."""
    LOGGER.addHandler(_Notices())
    warnings.showwarning = _note_warning
    warnings.simplefilter("always", AssumptionWarning)  # another study may have given the same text
    sending, for_quick, for_slow = threading.Lock(), _Admission(), _Admission()
    followers: dict[ReplicaKey, Follower] = {}
    recent: list[ReplicaKey] = []  # those that keep their models, the latest last

    def reply(message: Message, follower: Follower | None) -> None:
        with (for_quick if message.key and not message.key.is_slow else for_slow).admitted():
            data = _answer_to(message, follower)
        with sending, suppress(OSError):
            pipe.send_bytes(data)

    with process_settings(has_many_studies=has_many_studies), suppress(EOFError, OSError):
        while True:
            message: Message = pipe.recv()
            if (key := message.key) is None:
                threading.Thread(target=reply, args=(message, None)).start()
            elif message.question:
                follower = followers[key] = followers.get(key) or Follower(key)
                follower.turns.submit(reply, message, follower)
                recent = [*(other for other in recent if other != key), key]
                if len(recent) > MAX_REPLICAS_WITH_MODELS and (oldest := followers.get(recent.pop(0))):
                    oldest.turns.submit(oldest.drop_models)
            elif closed := followers.pop(key, None):
                closed.turns.submit(closed.close)
                closed.turns.shutdown(wait=False)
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
