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
from kernelbandits.answers.envelope import Envelope
from kernelbandits.answers.guarantee import Guarantee, Verdict
from kernelbandits.answers.records import Best, Certificate, Outcome, Prediction
from kernelbandits.answers.snapshot import Snapshot
from kernelbandits.decide.chooser import Chooser
from kernelbandits.domain.region import ArmsExhausted
from kernelbandits.ledger.trial import Trial, Trials
from kernelbandits.model import Model
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.spaces import Arms, Parameter, SpaceLike, as_spaces
from kernelbandits.storage import StorageError
from kernelbandits.study.clock import Time, time_of
from kernelbandits.study.draft import Draft
from kernelbandits.study.overview import Overview
from kernelbandits.study.queries import read_arms, read_points
from kernelbandits.study.setup import Setup
from kernelbandits.study.study import Location, Study

Values = Mapping[str, Any]
T = TypeVar("T")
MAX_BATCH = 10_000  # trials; a plate or a day's experiments are far fewer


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
        model = Model() if model is None else model
        policy = AutoUCB() if policy is None else policy
        setup = Setup(*as_spaces(space, context), model, policy, direction, repeats, expire_after, seed_from(rng))
        self._attach(Study.create(setup, storage))

    @classmethod
    def load(cls, storage: Location, *, model: Model | None = None, policy: Policy | None = None) -> Self:
        """Reopen a stored study. Pass `model` or `policy` if it uses a class of your own, which cannot be stored.

        A model other than the stored one guarantees nothing once there are results.
        """
        given = {name: value for name, value in (("model", model), ("policy", policy)) if value is not None}
        return cls.__new__(cls)._attach(Study.open(storage, **given))

    def save(self, path: Location) -> None:
        """Write the bandit as it is now to a new SQLite study, for `Bandit.load`. Others may go on using a stored one.

        Raises:
            FileExistsError: If `path` is taken. Nothing is overwritten.
        """
        with self._study.lock:
            self._study.save(path)

    def ask(self, *, context: Values | None = None, available: Any = None, time: Time | None = None) -> Trial:
        """The next point to try.

        Args:
            context: The values of the declared context.
            available: The arms on offer this round, as indices or a mask.
            time: For drift and expiry: a number, or a date, which counts in days. Without it the clock counts trials.

        Raises:
            ArmsExhausted: If nothing is left to offer.
        """
        with self._study.lock:
            self._study.commit(lambda draft: self._ask(draft, context, available, time))
            return self._study.ledger.trials[-1]

    def ask_batch(
        self, n: int, *, context: Values | None = None, available: Any = None, time: Time | None = None
    ) -> list[Trial]:
        """`n` points to try side by side: each is chosen as if those before were under way. Arguments as `ask`."""
        n = whole("n", n, 1, MAX_BATCH)

        def ask_all(draft: Draft) -> None:
            mask = None if available is None else read_arms(self._study.ledger.space, available, "available")
            if not self._study.setup.repeats:
                self._chooser().regions.now(mask, repeats=False).require(n)
            for _ in range(n):
                draft.settle()
                self._ask(draft, context, mask, time)

        with self._study.lock:
            self._study.commit(ask_all)
            return self._study.ledger.trials[-n:]

    def tell(self, trial_or_id: Trial | int, reward: float, *, params: Values | None = None) -> None:
        """Give a trial its reward. Telling the same again does nothing; `params` are the values really used."""
        self._record(lambda draft: draft.tell(trial_or_id, reward, params))

    def observe(
        self, point: int | Values, reward: float, *, context: Values | None = None, time: Time | None = None
    ) -> Trial:
        """Record a result that nobody asked for, at an arm's index or a mapping of parameters."""
        id = self._record(lambda draft: draft.observe(point, reward, context, time))
        return self._study.ledger.trials[id]

    def observe_table(self, table: Any, *, reward: str = "reward", time: str | None = None) -> None:
        """Record past results, all or none, from a frame or a mapping of columns. Columns are matched by name."""
        self._record(lambda draft: draft.observe_table(table, reward, time))

    def fail(self, trial_or_id: Trial | int) -> None:
        """Mark a trial as having given no result. Points that keep failing stop being offered."""
        self._record(lambda draft: draft.fail(trial_or_id))

    def expire(self, trial_or_id: Trial | int) -> None:
        """Stop waiting for a trial. If its result comes after all, it still counts."""
        self._record(lambda draft: draft.expire(trial_or_id))

    def add_arms(self, table: Any) -> list[int]:
        """Add rows to `Arms`, and give their indices. All that was learned is kept."""
        return self._record(lambda draft: draft.add_arms(table))

    def retire_arms(self, arms: int | Iterable[int]) -> None:
        """Never offer these arms again. They keep their indices, and their results still count."""
        self._record(lambda draft: draft.retire_arms(arms))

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

        `context` is a mapping or a function that gives one each round; the objective gets its values too. With a
        function, every context must meet the tolerance if they can be listed; otherwise the outcome names its one.

        If the objective raises, the trial is marked as failed and the error is passed on. A storage error fails none.
        """
        setup = self._study.setup
        names = [*setup.space.columns, *(setup.context.columns if setup.context else ())]
        tolerance = None if tolerance is None else positive("tolerance", tolerance, or_zero=True)
        rounds = whole("rounds", rounds, 0)
        delta = probability("delta", delta)
        stop = None if tolerance is None else running.Stop(partial(self._certify, delta), tolerance)
        return running.run(self, by_name(objective, names, "objective"), rounds, stop, context)

    def predict(
        self, points: Any = None, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None
    ) -> Prediction:
        """The posterior and its band at every arm, or at `points`: indices, an array, mappings or a frame."""
        with one_thread():
            snapshot = self._snapshot(context, time)
            where = read_points(snapshot.space, points, only_arms=self._study.setup.indexed_by_arm)
            return snapshot.predict(where, probability("delta", delta))

    def best(self, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None) -> Best:
        """The point of best posterior mean among those known about as well as the points played."""
        with one_thread():
            return self._snapshot(context, time).best(probability("delta", delta))

    def certificate(
        self, delta: float = 0.05, *, context: Values | None = None, time: Time | None = None
    ) -> Certificate:
        """The best point, and a bound on how much better any other can be."""
        with one_thread():
            return self._snapshot(context, time).certificate(probability("delta", delta))

    @property
    def trials(self) -> Trials:
        """Every trial so far, as a sequence with `to_frame()`."""
        with self._study.lock:
            ledger = self._study.refresh()
            contexts = list(ledger.context.columns) if ledger.context else []
            return Trials(ledger.trials, list(ledger.space.columns), contexts)

    @property
    def space(self) -> SpaceLike:
        """The space, with any arms added."""
        with self._study.lock:
            space = self._study.refresh().space
            return space if isinstance(space, Arms) else dict(space.columns)

    def close(self) -> None:
        """Release the storage. The bandit can still be read."""
        with self._study.lock:
            if not self._study.closed and not self._study.is_format_1:  # reading never upgrades a study
                self._record_refutation()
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
        setup = self._study.setup
        ledger = self._study.ledger
        journal = self._study.journal
        stored = f", storage={journal.location!r}" if journal else ""
        counts = f"{ledger.results().count:,} told, {len(ledger.pending):,} pending, {ledger.failures.total:,} failed"
        return f"Bandit({ledger.space!r}, model={setup.model!r}, policy={setup.policy!r}{stored}; {counts})"

    # What the package's own edges use besides: the command line, sheets, plots, reports and the Optuna sampler.
    # These three are not in the manual's API, and may change.

    @classmethod
    def from_setup(cls, setup: Setup, storage: Location | None = None) -> Self:
        """A new bandit from settings that are already checked."""
        return cls.__new__(cls)._attach(Study.create(setup, storage))

    def overview(self) -> Overview:
        """Where the study stands now."""
        with self._study.lock:
            return Overview.of(self._study.setup, self._study.refresh(), self._guarantee.refuted)

    def record(self, work: Callable[[Draft], T], *, dry_run: bool = False) -> T:
        """Record all that `work` asks of a draft or none of it, and give its answer. It may be run again."""
        if dry_run:
            with self._study.lock:
                return self._study.rehearse(work)
        return self._record(work)

    # The rest is called with the lock held, or takes it.

    def _record(self, work: Callable[[Draft], T]) -> T:
        study = self._study
        with study.lock:
            answer = study.commit(work)
            if study.ledger.results().count >= self._guarantee.due:
                self._test_model()
            if self._guarantee.refuted:
                self._record_refutation()
        return answer

    def _attach(self, study: Study) -> Self:
        self._study = study
        self._cache: Chooser | None = None
        self._guarantee = Guarantee(study.setup, study.ledger.results().count, study.is_hindsight)
        return self

    def _chooser(self) -> Chooser:
        if self._cache is None or self._cache.ledger is not self._study.ledger:
            self._cache = Chooser(self._study.setup, self._study.ledger)
        return self._cache

    def _cut_short(self, error: BaseException) -> None:
        """The chooser is only a cache, so one that an error may have left half way is dropped."""
        if not isinstance(error, ArmsExhausted):
            self._cache = None

    def _ask(self, draft: Draft, context: Values | None, available: Any, time: Time | None) -> None:
        setup = self._study.setup
        mask = None if available is None else read_arms(self._study.ledger.space, available, "available")
        seen = None if context is None and setup.context is None else setup.checked_context(context)
        when = None if time is None else time_of(time)
        if setup.expire_after and not draft.settled:  # only at its start, or a batch could expire its own trials
            draft.expire_overdue(setup.expire_after, when)
            draft.settle()
        try:
            draft.events += self._chooser().ask(seen, mask, when)
        except BaseException as error:
            self._cut_short(error)
            raise

    def _snapshot(self, context: Values | None, time: Time | None) -> Snapshot:
        seen = self._study.setup.checked_context(context)
        when = time_of(time)
        with self._study.lock:
            ledger = self._study.refresh()
            try:
                chooser = self._chooser()
                estimate = chooser.surrogate.sync(exactly=False)
                verdict = self._verdict(chooser)
                codes = ledger.context_codes(seen)
                when = ledger.now if when is None else when
                snapshot = Snapshot.of(estimate, chooser.regions, verdict, codes, when)
                if not verdict.reason and (rivals := chooser.rivals()):
                    return Envelope.around(snapshot, rivals, when)
                wary = chooser.surrogate.wary
                return snapshot.doubted_by(wary.sync(exactly=False), when) if wary else snapshot
            except BaseException as error:
                self._cut_short(error)
                raise

    def _verdict(self, chooser: Chooser) -> Verdict:
        rivals = chooser.rivals()
        return self._guarantee.verdict(rivals.estimates if rivals else [chooser.surrogate.sync(exactly=False)])

    def _certify(self, delta: float, context: Values | None, of_interest: float) -> Certificate:
        with one_thread():
            return self._snapshot(context, None).certificate(delta, of_interest)

    def _test_model(self) -> None:
        self._guarantee.postpone(self._study.ledger.results().count)
        try:
            with one_thread():
                self._verdict(self._chooser())
        except BaseException as error:
            self._cut_short(error)
            if not isinstance(error, ValueError):  # the result is recorded; a broken kernel is the next ask's error
                raise

    def _record_refutation(self) -> None:
        """So that other processes know of it. If this write fails, the next result tries again."""
        if (reason := self._guarantee.refuted) and not self._study.ledger.refuted:
            with suppress(StorageError, ValueError):
                self._study.commit(lambda draft: draft.refute(reason))
