"""Processes that follow studies and answer questions, so that no reading or drawing holds up an ask."""

import asyncio
import importlib
import itertools
import multiprocessing
import pickle
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, TypeVar

from kernelbandits.server.messages import Message, ReplicaKey
from kernelbandits.server.refusal import Refusal, stopping

if TYPE_CHECKING:
    from kernelbandits.server.follower import HeldStudy

T = TypeVar("T")

_numbers = itertools.count()


class ReaderProcess:
    """It starts with the first question, and again after it has died. Each `Reader` has a thread of its own in it."""

    def __init__(self, *, has_many_studies: bool) -> None:
        self._has_many_studies = has_many_studies
        self._sender = ThreadPoolExecutor(1, "send")
        self._child: _Child | None = None
        self._is_closed = False

    def start(self) -> None:
        """Have it import what a page needs now, which takes a second, and not when someone is waiting."""
        if not (self._child and self._child.is_alive):
            self.submit(None, _import_ahead)

    async def compute(self, function: Callable[[], T]) -> T:
        """Call a function that needs no open study. It and its answer are pickled."""
        return await asyncio.wrap_future(self.submit(None, function))  # type: ignore[no-any-return]

    def submit(self, key: ReplicaKey | None, question: Callable[..., Any]) -> Future[Any]:
        if self._is_closed:
            raise stopping()
        answer: Future[Any] = Future()
        self._sender.submit(self._send, key, question, answer)
        return answer

    def forget(self, key: ReplicaKey) -> None:
        """Close a study, once its questions are answered."""

        def send() -> None:
            if self._child and self._child.is_alive:
                self._child.send(Message(next(_numbers), key, None))

        if not self._is_closed:
            self._sender.submit(send)

    def end_if_idle(self) -> None:
        """Give all its memory back, unless a question is under way. Any study is loaded anew at its next question."""

        def end() -> None:
            if self._child and not self._child.awaited:
                self._child.kill()
                self._child = None

        if not self._is_closed:
            self._sender.submit(end)

    def close(self) -> None:
        """Questions that are under way or waiting are refused."""
        self._is_closed = True
        self._sender.shutdown(wait=False)
        if child := self._child:
            child.kill()

    def _send(self, key: ReplicaKey | None, question: Callable[..., Any], answer: Future[Any]) -> None:
        if not answer.set_running_or_notify_cancel():
            return
        try:
            if not self._is_closed and not (self._child and self._child.is_alive):
                self._child = _Child(self._has_many_studies, self._why_ended)
            if self._is_closed or not self._child:
                self.close()  # which may have missed a process that was starting
                raise stopping()
            self._child.send(Message(next(_numbers), key, pickle.dumps(question)), answer)
        except Exception as error:
            answer.set_exception(error)

    def _why_ended(self) -> Refusal:
        detail = "The process that reads the study has ended, perhaps for want of memory. Try again."
        return stopping() if self._is_closed else Refusal(detail, status=HTTPStatus.SERVICE_UNAVAILABLE)


class _Child:
    """One run of the process, and the answers that are `awaited` from it by number."""

    def __init__(self, has_many_studies: bool, why_ended: Callable[[], Refusal]) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy locks that other threads hold
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_follow, args=(theirs, has_many_studies), name="reader", daemon=True)
        with theirs:
            self._process.start()
        self._why_ended = why_ended
        self._lock = threading.Lock()
        self.is_alive = True
        self.awaited: dict[int, Future[Any]] = {}
        threading.Thread(target=self._receive, name="receive", daemon=True).start()

    def send(self, message: Message, answer: Future[Any] | None = None) -> None:
        with self._lock:
            if not self.is_alive:
                raise self._why_ended()
            if answer:
                self.awaited[message.number] = answer
        with suppress(OSError):  # it has ended, and `_receive` says so
            self._pipe.send(message)

    def kill(self) -> None:
        self._process.kill()  # which a study survives at any moment
        self._process.join()

    def _receive(self) -> None:
        """If an answer cannot be read, as for want of memory, the process is given up too."""
        try:
            with suppress(EOFError, OSError):
                while True:
                    number, outcome = self._pipe.recv()
                    answer = self.awaited.pop(number)
                    (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)
        finally:
            with self._lock:
                self.is_alive = False
            self._process.kill()
            while self.awaited:
                self.awaited.popitem()[1].set_exception(self._why_ended())


def _follow(pipe: Connection, has_many_studies: bool) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):  # those are for the server, which lets the replies under way finish
        signal.signal(ending, signal.SIG_IGN)
    from kernelbandits.server.follower import answer_all

    answer_all(pipe, has_many_studies)


def _import_ahead() -> None:
    for module in ("kernelbandits.server.page.routes", "kernelbandits.plot.report.page", "scipy.optimize"):
        importlib.import_module(module)


class Reader:
    """One copy of a study in a reader process. Its questions take turns."""

    def __init__(self, process: ReaderProcess, location: str, identity: str, *, is_slow: bool) -> None:
        self._process = process
        self._key = ReplicaKey(location, identity, next(_numbers), is_slow)

    def warm_up(self) -> None:
        """Have it load the study now, by a question that asks nothing."""
        self._process.submit(self._key, bool)

    async def answer(self, question: "Callable[[HeldStudy], T]") -> T:
        """The question and its answer are pickled."""
        return await asyncio.wrap_future(self._process.submit(self._key, question))  # type: ignore[no-any-return]

    def close(self) -> None:
        self._process.forget(self._key)
