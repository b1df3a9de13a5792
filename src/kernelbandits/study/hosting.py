"""A stored study as a server holds it: one bandit that writes, and others that read. Neither is in the manual's API."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from kernelbandits._blas import one_thread
from kernelbandits.storage import errors, redact
from kernelbandits.study.asking.refitting import Refitting
from kernelbandits.study.bandit import Bandit, Values
from kernelbandits.study.cache import Cache
from kernelbandits.study.clock import Time
from kernelbandits.study.stored import StoredStudy
from kernelbandits.study.study import Study
from kernelbandits.study.transaction import Transaction

Work = Callable[[Transaction], Any]


class _Stored(Bandit):
    """One that was loaded."""

    _study: StoredStudy

    @property
    def identity(self) -> str:
        """A text that no other stored study has, not even a copy. It does not show where the study is."""
        return hashlib.sha256(os.fsencode(self._study.journal.identity)).hexdigest()[:16]


class Host(_Stored):
    """Records many requests in one commit. Its asks go on under the last fit until `refit` has made the next."""

    def record_each(self, works: Sequence[Work]) -> list[Any]:
        """Record each work in turn, whole or not at all. Gives each one's answer, or the error that it raised."""
        errors: dict[int, Exception] = {}
        while True:
            try:
                return self._record(lambda transaction: _do_each(transaction, works, errors))
            except _RequestFailed:
                continue

    def ask_in(
        self,
        transaction: Transaction,
        n: int,
        context: Values | None,
        available: Any,
        time: Time | None,
        same: Sequence[str] | None = None,
    ) -> range:
        """`ask_batch` as part of a work. Gives the trials' ids."""
        first = len(transaction.trials)
        self._cache.ask_batch(transaction, n, context, available, time, same)
        return range(first, first + n)

    def check_writable(self) -> None:
        """Raise StorageError if the study is read-only or its disk is full."""
        self._study.journal.check_writable()

    def abort(self) -> None:
        """Make every write that has not begun its commit fail, now and later. Any thread may call it."""
        self._study.journal.abort()

    def is_fit_due(self) -> bool:
        with self._study.lock:
            return bool(self._cache.overdue_fits())

    def refit(self) -> bool:
        """Make and record the fits that are due, and say whether any was. Other threads may go on meanwhile."""
        study = self._study
        with study.lock:
            study.refresh()
            refittings = self._cache.overdue_fits()
        for refitting in refittings:
            with one_thread():
                refitting.run(study.lock)
            self._record_fit(refitting)
        return bool(refittings)

    def _record_fit(self, refitting: Refitting) -> None:
        study = self._study

        def add(transaction: Transaction) -> None:
            transaction.events += refitting.news(study.ledger)

        with study.lock:
            if refitting.news(study.ledger) and study.takes_findings:
                study.commit(add)

    def _attach(self, study: Study) -> Self:
        super()._attach(study)
        self._cache = Cache(study, defers_fits=True)
        return self


class Replica(_Stored):
    """Follows what others write, and answers as of one moment."""

    @classmethod
    def of(cls, location: str, identity: str) -> Self:
        """Of the study that has this identity, and not of another that has taken its place."""
        replica = cls.load(location)
        if replica.identity != identity:
            replica.close()
            raise errors.replaced(redact(location))
        return replica

    @contextmanager
    def held(self) -> Iterator[int]:
        """Catch up, and then stand still but for its own writes. Gives a number that grows with each change."""
        study = self._study
        with study.lock:
            study.refresh()
            study.is_held = True
            try:
                yield study.taken
            finally:
                study.is_held = False

    def drop_models(self, most_results: int) -> None:
        """Free the posteriors and all that follows from them, unless there are more results to build them from."""
        with self._study.lock:
            if self._study.ledger.told <= most_results:
                self._cache = Cache(self._study)


class _RequestFailed(Exception):
    """A work failed when the ledger had already taken part of it, so the commit must start again without it."""


def _do_each(transaction: Transaction, works: Sequence[Work], errors: dict[int, Exception]) -> list[Any]:
    outcomes: list[Any] = []
    for place, work in enumerate(works):
        flushed = len(transaction.flushed)
        try:
            outcomes.append(errors.get(place) or work(transaction))
        except Exception as error:
            if len(transaction.flushed) > flushed:
                errors[place] = error
                raise _RequestFailed from None
            transaction.discard()
            outcomes.append(error)
        transaction.flush()
    return outcomes
