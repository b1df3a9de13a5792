"""What serves one study, and how a route gets it."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from kernelbandits.server.metrics import Metrics
from kernelbandits.server.reader import Reader
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.writer import Writer
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Host

T = TypeVar("T")

STUDY_HEADER = "Study"


@dataclass
class Workers:
    """Reports and exports take seconds, so they have a `slow` reader to themselves, which starts when first needed.

    Attributes:
        title: The heading of the study's page.
        identity: A text that no other study has, not even a copy.
        api: The address of the study's JSON interface, relative to its page.
        home: That of the list of studies; None if the server has only this one.
    """

    writer: Writer
    quick: Reader
    slow: Reader
    title: str
    identity: str
    api: str = "api/"
    home: str | None = None
    _kept: dict[Any, Any] = field(default_factory=dict)

    def kept(self, kind: Callable[["Workers"], T]) -> T:
        """The study's one instance of a class, such as a cache, which is made at first need."""
        if kind not in self._kept:
            self._kept[kind] = kind(self)
        return self._kept[kind]  # type: ignore[no-any-return]

    def abort(self) -> None:
        """Store nothing more. The readers are ended too, as they record what the page sends."""
        self.writer.abort()
        self.quick.close()
        self.slow.close()


async def _served(request: Request) -> AsyncIterator[Workers]:
    """A page sends its study's identity, so that nothing from it reaches another that has taken the address."""
    workers = request.app.state.workers
    if request.headers.get(STUDY_HEADER, workers.identity) != workers.identity:
        raise Refusal("another study is now served at this address", STUDY_HEADER, HTTPStatus.CONFLICT)
    yield workers


Served = Annotated[Workers, Depends(_served)]


@contextmanager
def workers_for(location: str, title: str, metrics: Metrics) -> Iterator[Workers]:
    with ExitStack() as stack:
        quick = stack.enter_context(closing(Reader(location)))
        slow = stack.enter_context(closing(Reader(location)))
        quick.warm_up()
        host = stack.enter_context(Host.load(location))
        with suppress(StorageError):  # a study that cannot be written to can still be shown
            host.check_writable()
            host.refit()  # so that the first asks have a fit
        writer = stack.enter_context(closing(Writer(host, metrics)))
        yield Workers(writer, quick, slow, title, host.identity)
