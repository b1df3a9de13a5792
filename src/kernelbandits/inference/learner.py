"""Keeps an engine up to date with the history.

What an ask sees is a function of the events alone: a rebuild at an anchor, then the later results one by one. So a
reopened study goes on bit for bit as a straight run would, and reading never changes a later choice.
"""

import bisect
from itertools import accumulate

from kernelbandits._numeric import one_thread
from kernelbandits.fitting.fit import Sample, fitted_regime, stated_regime
from kernelbandits.fitting.regime import Encoding
from kernelbandits.inference.engine import DRIFT_MEMORY, Engine, capacity
from kernelbandits.study.history import BULK, Event, History

REFITS = list(accumulate(range(260), lambda count, _: count + 1 + count // 10, initial=0))
DRIFT_REFITS = 256  # results between refits, at most
STEP, TRACKED_STEP, ROOT_STEP = 256, 2048, 8192  # results between rebuilds, at least, by the form of the posterior


def last_multiple(count: int, step: int) -> int:
    """`count` rounded down to a step that grows with it, so that rebuilding costs a fixed amount per result."""
    return count - count % max(step, 1 << max(count.bit_length() - 4, 0))


class Learner:
    def __init__(self, history: History) -> None:
        self.history, self.model, self.window = history, history.setup.model, history.setup.window
        self.learned = bool(self.model.learned)
        self._engine: Engine | None = None
        self._regime: tuple[int, int, object] = (-1, -1, None)  # the edition, and the count and θ of the fit
        self._anchor = -1
        self._steady, self._steady_until = (-1, -1), 0  # while these hold, the anchor cannot have moved
        self._started_from = history.fit

    def current(self, asking: bool = False) -> Engine:
        history = self.history
        count = len(history.results.sites)
        engine = self._engine
        steady = count < self._steady_until and count - history.asked_at < BULK
        if steady and engine and engine.done >= 0 and self._steady == (history.edition, history.bulk_at):
            engine.advance(count)
            return engine
        self._steady_until = 0
        fitted = self._fit_anchor(count) if self.learned else 0
        if engine is None or self._regime[:2] != (history.edition, fitted) or (self.learned and self._outdated()):
            with one_thread():
                engine = self._engine = self._new_engine(fitted)
            self._anchor = -1
        anchor = max(fitted, self._build_anchor(engine, count))
        close = self._anchor >= 0 and not asking and not self.window and count - engine.done < BULK
        if (anchor != self._anchor and not close) or engine.done < 0:
            self._anchor = -1
            with one_thread():
                engine.rebuild(anchor - self.window if self.window else 0, anchor)
            self._anchor = anchor
        engine.advance(count)
        if anchor == self._anchor and not (self.learned or self.window or self.model.drift):
            self._steady, self._steady_until = (history.edition, history.last_bulk), count - count % STEP + STEP
        return engine

    def news(self) -> list[Event]:
        """The event that records the current fit, if none does yet."""
        _, fitted, theta = self._regime
        return [["fit", fitted, theta]] if self.learned and self.history.fit != (fitted, theta) else []

    def _outdated(self) -> bool:
        """Whether another worker has recorded a fit since this one was made."""
        return self.history.fit not in (self._regime[1:], self._started_from)

    def _fit_anchor(self, count: int) -> int:
        scheduled = REFITS[bisect.bisect_right(REFITS, count) - 1]
        if self.model.drift:
            scheduled = max(scheduled, count - count % DRIFT_REFITS)
        return max(scheduled, self.history.results.surprise)

    def _build_anchor(self, engine: Engine, count: int) -> int:
        history = self.history
        if self.window:
            return count
        if self.model.drift:
            exact = len(history.results.seen) <= capacity(history, self.model)
            return 0 if exact or self.learned else count - count % DRIFT_REFITS
        step = ROOT_STEP if engine.factor is not None else STEP if engine.arms is None else TRACKED_STEP
        return max(history.last_bulk, 0 if self.learned else last_multiple(count, step))

    def _new_engine(self, fitted: int) -> Engine:
        history, model, theta = self.history, self.model, None
        encoding = Encoding(model, history.space, history.setup.context)
        if not self.learned:
            regime = stated_regime(model, encoding, history.sign)
        else:
            memory = self.window or (DRIFT_MEMORY if model.drift else fitted)
            results = history.results.between(fitted - memory, fitted)
            sample = Sample(*results, lambda sites: encoding(*history.sites.points(sites)), history.results.jumps)
            before, start = history.fit or (-1, None)
            search = 0 if before == fitted else 2 if before.bit_length() != fitted.bit_length() else 1
            regime, theta = fitted_regime(model, encoding, history.sign, sample, start, search)
        self._regime, self._started_from = (history.edition, fitted, theta), history.fit
        return Engine(history, model, regime)
