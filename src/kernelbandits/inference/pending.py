"""Batches and delays: a scratch posterior, conditioned on the points whose results are still out."""

from collections import Counter

from kernelbandits._numeric import one_thread
from kernelbandits.inference.engine import Engine, Posterior

BLOCK = 64  # older pending trials are pooled by point, so many at a time
MAX_FAILED = 16


class Scratch:
    """Remembers its last answer, so that each ask of a batch costs one more update."""

    def __init__(self) -> None:
        self._key: object = None
        self._sites: list[int] = []
        self._posterior: Posterior

    def of(self, engine: Engine, time: float, expiring: set[int]) -> Posterior:
        """A point that has only ever failed counts as pending, so that its uncertainty stops attracting trials."""
        history = engine.history
        if not history.pending and not history.failures.streaks:
            return engine.at(time)
        failed = [streak.site for streak in history.failures.recent(len(history.trials)) if not streak.action.results]
        sites = failed[-MAX_FAILED:] + [site for id, site in history.pending.items() if id not in expiring]
        if not sites:
            return engine.at(time)
        pooled = len(sites) - len(sites) % BLOCK
        key = id(engine.state), engine, engine.done, pooled, time if engine.model.drift else None
        known, self._key = self._key == key and sites[: len(self._sites)] == self._sites, None
        with one_thread():
            if not known:
                self._source = engine.state  # kept alive, so that its id is not reused
                self._posterior, self._sites = engine.at(time).copy(), sites[:pooled]
                for site, times in Counter(self._sites).items():
                    engine.expect(self._posterior, site, times)
            for site in sites[len(self._sites) :]:
                engine.expect(self._posterior, site)
        self._key, self._sites = key, sites
        return self._posterior
