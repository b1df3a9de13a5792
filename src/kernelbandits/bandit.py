"""The one stateful object."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self, TypeVar

from kernelbandits import running
from kernelbandits._calling import by_name
from kernelbandits._checks import positive, probability, whole
from kernelbandits._numeric import one_thread
from kernelbandits._randomness import Seed, seed_from
from kernelbandits.inference.answers import Best, Certificate, Outcome, Prediction
from kernelbandits.inference.chooser import Chooser
from kernelbandits.inference.guarantee import Guarantee
from kernelbandits.inference.offers import ArmsExhausted
from kernelbandits.inference.queries import read_points
from kernelbandits.inference.reader import Reader
from kernelbandits.model import Model
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.spaces import Arms, Parameter, SpaceLike, as_spaces
from kernelbandits.study import events
from kernelbandits.study.clock import Time, time_of
from kernelbandits.study.history import Event, History
from kernelbandits.study.setup import Setup
from kernelbandits.study.study import Decide, Location, Study
from kernelbandits.study.trial import Trial, Trials

Values = Mapping[str, Any]
T = TypeVar("T")
MAX_BATCH = 10_000


class Bandit:
    """Chooses points, round after round, so that the sum of rewards is high. Safe to use from several threads.

    After an error or an interrupt, a call that records something has happened whole or not at all. A pickle moves a
    bandit between processes of one version; `save` keeps one.

    Args:
        space: `Arms(table)`, or a dict of `Real`, `Integer` and `Choice`.
        model: What is assumed. By default everything is learned.
        policy: The rule for choosing; by default `AutoUCB()`.
        direction: `"maximize"` or `"minimize"`.
        context: A dict of `Real`, `Integer` and `Choice`: inputs that are seen but not chosen.
        repeats: If false, no point is offered twice.
        storage: A new SQLite file's path, or a database URL. Reopen it with `Bandit.load`.
        rng: A seed or a NumPy generator.
        expire_after: A trial still pending after this much time (or so many trials) expires.
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        model: Model | None = None,
        policy: Policy | None = None,
        direction: Literal["maximize", "minimize"] = "maximize",
        context: Mapping[str, Parameter] | None = None,
        repeats: bool = True,
        storage: Location | None = None,
        rng: Seed = None,
        expire_after: float | None = None,
    ) -> None:
        model, policy = Model() if model is None else model, AutoUCB() if policy is None else policy
        setup = Setup(*as_spaces(space, context), model, policy, direction, repeats, expire_after, seed_from(rng))
        self._attach(Study.create(setup, storage))

    def _attach(self, study: Study) -> Self:
        self._study = study
        self._cache: Chooser | None = None
        self._guarantee = Guarantee(study.history.setup)
        self._next_test = max(16, 1 << len(study.history.results).bit_length())
        return self

    @classmethod
    def _of(cls, study: Study) -> Self:
        return cls.__new__(cls)._attach(study)

    @classmethod
    def load(cls, storage: Location, *, model: Model | None = None, policy: Policy | None = None) -> Self:
        """Reopen a stored study. Pass `model` or `policy` if it uses a class of your own, which cannot be stored."""
        given = {name: value for name, value in (("model", model), ("policy", policy)) if value is not None}
        return cls._of(Study.open(storage, **given))

    def save(self, path: Location) -> None:
        """Write the bandit as it is now to a new SQLite study, for `Bandit.load`. Others may go on using a stored one.

        Raises:
            FileExistsError: If `path` is taken. Nothing is overwritten.
        """
        with self._study.lock:
            self._study.save(path)

    def _chooser(self, history: History) -> Chooser:
        if self._cache is None or self._cache.history is not history:
            self._cache = Chooser(history)
        return self._cache

    def _cut_short(self, error: BaseException) -> None:
        """The chooser is only a cache, so one that an error may have left half way is dropped."""
        if not isinstance(error, ArmsExhausted):
            self._cache = None

    def _ask(
        self, history: History, context: Values | None, available: Any, time: Time | None, sweep: bool = True
    ) -> list[Event]:
        mask = None if available is None else events.arms_of(history, available, "available")
        seen = events.context_of(history, context) if context is not None or history.setup.context else None
        when = None if time is None else time_of(time)
        try:
            return self._chooser(history).ask(seen, mask, when, sweep)
        except BaseException as error:
            self._cut_short(error)
            raise

    def ask(self, *, context: Values | None = None, available: Any = None, time: Time | None = None) -> Trial:
        """The next point to try.

        Args:
            context: The values of the declared context.
            available: The arms on offer this round, as indices or a mask.
            time: For drift and expiry: a number, or a date, which counts in days. Without it the clock counts trials.

        Raises:
            ArmsExhausted: If nothing is left to offer.
        """
        study = self._study
        with study.lock:
            study.commit(lambda history: self._ask(history, context, available, time))
            return study.history.trials[-1]

    def ask_batch(
        self, n: int, *, context: Values | None = None, available: Any = None, time: Time | None = None
    ) -> list[Trial]:
        """`n` points to try side by side: each is chosen as if those before were under way. Arguments as `ask`."""
        n, study = whole("n", n, 1, MAX_BATCH), self._study
        with study.lock:
            history = study.refresh()
            mask = None if available is None else events.arms_of(history, available, "available")
            offers = self._chooser(history).offers
            left = None if history.setup.repeats else offers.open_arms(mask, True)
            if left is not None and left.sum() < n:
                raise ArmsExhausted(offers.shortage(int(left.sum()), n, mask is not None))
            first = partial(self._ask, context=context, available=mask, time=time)
            later = partial(first, sweep=False)  # or a batch could expire its own trials
            study.commit(first, *[later] * (n - 1))
            return study.history.trials[-n:]

    def _infer(self, work: Callable[[Chooser], T]) -> T:
        try:
            with one_thread():
                return work(self._chooser(self._study.history))
        except BaseException as error:
            self._cut_short(error)
            raise

    def _record(self, decide: Decide) -> list[Event]:
        """Commit, and test the stated model each time the results have doubled."""
        news = self._study.commit(decide)
        if (count := len(self._study.history.results.sites)) >= self._next_test and not self._guarantee.uncovered:
            self._next_test = 1 << count.bit_length()
            with suppress(ValueError):  # the result is recorded; a broken kernel is the next ask's error
                self._infer(lambda chooser: self._guarantee.reason(chooser.learner.current()))
        if (reason := self._guarantee.refuted) and not self._study.history.refuted:
            with suppress(Exception):  # the result is stored; if this write fails, the next result tries again
                self._study.commit(lambda history: [["refute", reason]])
        return news

    def tell(self, trial_or_id: Trial | int, reward: float, *, params: Values | None = None) -> None:
        """Give a trial its reward. Telling the same again does nothing; `params` are the values really used."""
        with self._study.lock:
            self._record(lambda history: events.tell(history, trial_or_id, reward, params))

    def observe(
        self, point: int | Values, reward: float, *, context: Values | None = None, time: Time | None = None
    ) -> Trial:
        """Record a result that nobody asked for, at an arm's index or a mapping of parameters."""
        with self._study.lock:
            self._record(lambda history: events.observe(history, point, reward, context, time))
            return self._study.history.trials[-1]

    def observe_table(self, table: Any, *, reward: str = "reward", time: str | None = None) -> None:
        """Record past results, all or none, from a frame or a mapping of columns. Columns are matched by name."""
        with self._study.lock:
            self._record(lambda history: events.observe_table(history, table, reward, time))

    def fail(self, trial_or_id: Trial | int) -> None:
        """Mark a trial as having given no result. Points that keep failing stop being offered."""
        with self._study.lock:
            self._study.commit(lambda history: events.fail(history, trial_or_id))

    def expire(self, trial_or_id: Trial | int) -> None:
        """Stop waiting for a trial. If its result comes after all, it still counts."""
        with self._study.lock:
            self._study.commit(lambda history: events.expire(history, trial_or_id))

    def add_arms(self, table: Any) -> list[int]:
        """Add rows to `Arms`, and give their indices. All that was learned is kept."""
        with self._study.lock:
            added = self._study.commit(lambda history: events.add_arms(history, table))[0][1]
            total = len(self._study.history.space)  # type: ignore[arg-type]
            return list(range(total - len(next(iter(added.values()))), total))

    def retire_arms(self, arms: int | Iterable[int]) -> None:
        """Never offer these arms again. They keep their indices, and their results still count."""
        with self._study.lock:
            self._study.commit(lambda history: events.retire_arms(history, arms))

    def run(
        self,
        objective: Callable[..., float],
        rounds: int,
        *,
        tolerance: float | None = None,
        delta: float = 0.05,
        context: Values | Callable[[], Values] | None = None,
    ) -> Outcome:
        """Ask, call `objective(**params)` and tell, `rounds` times or until `certificate(delta).gap` ≤ `tolerance`.

        `context` is a mapping or a function that gives one each round; the objective gets its values too. If the
        objective raises, the trial is marked as failed and the error is passed on. A storage error fails no trial.
        """
        setup = self._study.history.setup
        names = [*setup.space.columns, *(setup.context.columns if setup.context else ())]
        tolerance = None if tolerance is None else positive("tolerance", tolerance, or_zero=True)
        rounds, delta = whole("rounds", rounds, 0), probability("delta", delta)
        return running.run(self, by_name(objective, names, "objective"), rounds, tolerance, delta, context)

    def _read(self, answer: Callable[..., T], context: Values | None, time: Time | None, *arguments: Any) -> T:
        """`answer(reader, *arguments)`, on the history as last refreshed."""
        history = self._study.history
        values = events.context_of(history, context)
        declared = history.setup.context
        codes = declared.codes(values) if declared and values else ()
        when = time_of(time)

        def read(chooser: Chooser) -> T:
            return answer(Reader(chooser, self._guarantee, codes, history.now if when is None else when), *arguments)

        return self._infer(read)

    def predict(
        self, points: Any = None, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None
    ) -> Prediction:
        """The posterior and its band at every arm, or at `points`: indices, an array, mappings or a frame."""
        with self._study.lock:
            where = read_points(self._study.refresh(), points)
            return self._read(Reader.predict, context, time, where, probability("delta", delta))

    def best(self, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None) -> Best:
        """The point of best posterior mean among those known about as well as the points played."""
        with self._study.lock:
            self._study.refresh()
            return self._read(Reader.best, context, time, probability("delta", delta))

    def certificate(
        self, delta: float = 0.05, *, context: Values | None = None, time: Time | None = None
    ) -> Certificate:
        """The best point, and a bound on how much better any other can be."""
        with self._study.lock:
            self._study.refresh()
            return self._read(Reader.certificate, context, time, probability("delta", delta))

    @property
    def trials(self) -> Trials:
        """Every trial so far, as a sequence with `to_frame()`."""
        with self._study.lock:
            history = self._study.refresh()
            context = history.setup.context
            return Trials(history.trials, list(history.space.columns), list(context.columns if context else ()))

    @property
    def space(self) -> SpaceLike:
        """The space, with any arms added."""
        with self._study.lock:
            space = self._study.refresh().space
            return space if isinstance(space, Arms) else dict(space.columns)

    def close(self) -> None:
        """Release the storage. The bandit can still be read."""
        with self._study.lock:
            self._study.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> Self:
        import copy

        return copy.deepcopy(self)

    def __getstate__(self) -> Study:
        return self._study

    def __setstate__(self, study: Study) -> None:
        self._attach(study)

    def __repr__(self) -> str:
        history, journal = self._study.history, self._study.journal
        stored = f", storage={journal.location!r}" if journal else ""
        counts = f"{len(history.results):,} told, {len(history.pending):,} pending, {history.failures.total:,} failed"
        setup = history.setup
        return f"Bandit({history.space!r}, model={setup.model!r}, policy={setup.policy!r}{stored}; {counts})"
