"""A process that follows the study and answers questions, so that no reading or drawing holds up an ask."""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, TypeVar

from kernelbandits.server.refusal import Refusal, stopping

if TYPE_CHECKING:
    from kernelbandits.server.follower import HeldStudy

T = TypeVar("T")


class Reader:
    """Questions take turns. The process starts with the first, and again after it has died."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._turns = ThreadPoolExecutor(1, "read")
        self._process: BaseProcess | None = None
        self._pipe: Connection
        self._is_closed = False

    def warm_up(self) -> None:
        """Have it load the study now, by a question that asks nothing."""
        self._start()
        self._turns.submit(self._put, bool)

    async def answer(self, question: "Callable[[HeldStudy], T]") -> T:
        """The question and its answer are pickled."""
        if self._is_closed:
            raise stopping()
        return await asyncio.wrap_future(self._turns.submit(self._put, question))

    def close(self) -> None:
        """Questions that are under way or waiting are refused."""
        self._is_closed = True
        self._turns.shutdown(wait=False)
        if process := self._process:
            process.kill()  # which a study survives at any moment
            process.join()

    def _put(self, question: "Callable[[HeldStudy], Any]") -> Any:
        if not self._is_closed and (self._process is None or not self._process.is_alive()):
            self._start()
        if self._is_closed:
            raise stopping()
        try:
            self._pipe.send(question)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            if self._is_closed:
                raise stopping() from None
            self._process = None
            detail = "The process that reads the study has ended, perhaps for want of memory. Try again."
            raise Refusal(detail, status=HTTPStatus.SERVICE_UNAVAILABLE) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy locks that other threads hold
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_follow, args=(self._location, theirs), name="reader", daemon=True)
        with theirs:
            process.start()
        self._process = process


def _follow(location: str, pipe: Connection) -> None:
    """It ends when the server does, however that ends, since the pipe then closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which lets the replies under way finish
    from kernelbandits.server.follower import Follower

    follower = Follower(location)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(follower.answer(pipe.recv()))
