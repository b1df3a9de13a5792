"""The studies of a catalog, as the routes use them."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from typing import Annotated, TypeVar
from weakref import WeakValueDictionary

from fastapi import Depends, Request

from kernelbandits import Bandit
from kernelbandits.server.addresses import page_of
from kernelbandits.server.refusal import Refusal, about
from kernelbandits.server.workbench.open_studies import OpenStudies, on_own_thread
from kernelbandits.server.workbench.replies import Entry
from kernelbandits.server.workbench.summaries import Summaries
from kernelbandits.server.workers import Shared, Workers
from kernelbandits.storage import Journal
from kernelbandits.storage.catalog import Catalog, Listed, folded
from kernelbandits.storage.errors import RefusedError, StudyExistsError

T = TypeVar("T")

HOME = "../../"  # as seen from a study's page


class Workbench:
    """Whatever may take long has a thread of its own, here or in the reader process, and holds up no other study."""

    def __init__(self, catalog: Catalog, shared: Shared, title: str) -> None:
        self.title = title
        self.shared = shared
        self.studies = OpenStudies(self._load, shared.slow)
        self._catalog = catalog
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.summaries = Summaries(self.studies, shared.slow)

    def expect_visit(self) -> None:
        """Someone is looking at the list, and may open a study at any moment."""
        self.shared.start()
        self.studies.note_use()

    async def listed(self) -> list[Listed]:
        studies = await on_own_thread(self._catalog.studies)
        return sorted(studies.values(), key=lambda study: study.name.casefold())

    async def entry(self, name: str, patience: float = 0.0) -> Entry:
        study = await on_own_thread(partial(self._find, name))
        return (await self.summaries.entries([study], patience))[0]

    async def compute(self, function: Callable[[], T]) -> T:
        """Call a function in the reader process. It and its answer are pickled."""
        self.studies.note_use()
        return await self.shared.slow.compute(function)

    async def create(self, name: str, make: Callable[[], Bandit]) -> Entry:
        """Store the bandit that `make` builds in memory, in one commit. Gives its entry."""
        await self._store(name, partial(_create, self._catalog, name, make))
        return await self.entry(name)

    async def copy(self, name: str, new_name: str) -> Entry:
        original = await on_own_thread(partial(self._find, name))
        await self._store(new_name, partial(_copy, self._catalog, original.location, new_name))
        return await self.entry(new_name)

    async def set_archived(self, name: str, archived: bool) -> Entry:
        await on_own_thread(lambda: self._catalog.set_archived(self._find(name), archived))
        return await self.entry(name)

    async def check(self) -> None:
        await on_own_thread(self._catalog.check)

    async def _store(self, name: str, work: Callable[[], None]) -> None:
        """Names that differ only in case take turns, so that the second finds the first."""
        async with self._turns.setdefault(folded(name), asyncio.Lock()):
            await self.compute(work)

    def _find(self, name: str) -> Listed:
        if study := self._catalog.studies().get(name):
            return study
        raise Refusal("There is no study of that name.", status=HTTPStatus.NOT_FOUND)

    def _load(self, name: str) -> Workers:
        location = self._find(name).location
        with about(None, HTTPStatus.CONFLICT):  # as when it needs a class of the user's own
            return Workers(location, self.shared, name, api=f"{HOME}api/{page_of(name)}", home=HOME)


async def _bench(request: Request) -> Workbench:
    return request.app.state.bench  # type: ignore[no-any-return]


Bench = Annotated[Workbench, Depends(_bench)]


@contextmanager
def _new_location(catalog: Catalog, name: str) -> Iterator[str]:
    """Someone else may take the name while the study is being made."""
    try:
        location = catalog.location_for_new(name)
    except RefusedError as error:
        status = HTTPStatus.CONFLICT if isinstance(error, StudyExistsError) else HTTPStatus.UNPROCESSABLE_ENTITY
        raise Refusal(str(error), "name", status) from None
    try:
        yield location
    except StudyExistsError:
        raise Refusal(f"“{name}” is taken. Choose another name.", "name", HTTPStatus.CONFLICT) from None


def _create(catalog: Catalog, name: str, make: Callable[[], Bandit]) -> None:
    with _new_location(catalog, name) as location:
        make().save(location)


def _copy(catalog: Catalog, original: str, name: str) -> None:
    with _new_location(catalog, name) as location, closing(Journal.open(original)) as journal:
        journal.copy(location)
