"""What serves one study, and how a route gets it."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from fastapi import Depends, Request

from kernelbandits.server.metrics import Metrics
from kernelbandits.server.reader import Reader, ReaderProcess
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.writer import Writer
from kernelbandits.study.hosting import Host

T = TypeVar("T")

STUDY_HEADER = "Study"
OPENED = "kernelbandits.workers"  # a key of a request's scope


class Shared(NamedTuple):
    """What all of a server's studies use. Work that takes seconds, such as a report, goes to the `slow` process."""

    quick: ReaderProcess
    slow: ReaderProcess
    metrics: Metrics

    @classmethod
    def new(cls, *, has_many_studies: bool) -> Self:
        """Among many studies, which share the processor anyway, one process is both: a second would take 130 MB."""
        quick = ReaderProcess(has_many_studies=has_many_studies)
        return cls(quick, quick if has_many_studies else ReaderProcess(has_many_studies=False), Metrics())

    def start(self) -> None:
        self.quick.start()
        self.slow.start()

    def close(self) -> None:
        self.quick.close()
        self.slow.close()


class Workers:
    """An open study: its writer, and two readers, so that no status waits for a report. Making one loads the study.

    Attributes:
        title: The heading of the study's page.
        identity: A text that no other study has, not even a copy.
        api: The address of the study's JSON interface, relative to its page.
        home: That of the list of studies; None if the server has only this one.
    """

    def __init__(self, location: str, shared: Shared, title: str, api: str = "api/", home: str | None = None) -> None:
        self.title, self.api, self.home = title, api, home
        shared.start()
        host = Host.load(location)
        self.identity = host.identity
        self.quick = Reader(shared.quick, location, self.identity, is_slow=False)
        self.slow = Reader(shared.slow, location, self.identity, is_slow=True)
        self.quick.warm_up()
        self.writer = Writer(host, shared.metrics, label=title if home else None)
        self._kept: dict[Any, Any] = {}

    def kept(self, kind: Callable[["Workers"], T]) -> T:
        """The study's one instance of a class, such as a cache, which is made at first need."""
        if kind not in self._kept:
            self._kept[kind] = kind(self)
        return self._kept[kind]  # type: ignore[no-any-return]

    def close(self) -> None:
        """Once it has no requests. It waits for a fit that is under way, but for no lock."""
        self.writer.abort()
        self.quick.close()
        self.slow.close()
        self.writer.close()


async def _served(request: Request) -> Workers:
    """The study that was opened for this request, or else the server's only one.

    A page sends its study's identity, so that nothing from it reaches another that has taken the address.
    """
    workers: Workers = request.scope.get(OPENED) or request.app.state.workers
    if request.headers.get(STUDY_HEADER, workers.identity) != workers.identity:
        raise Refusal("another study is now served at this address", STUDY_HEADER, HTTPStatus.CONFLICT)
    return workers


Served = Annotated[Workers, Depends(_served)]
