"""The loop behind `run`. Threads only wait for programs; the study is touched by the main thread alone."""

import shlex
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from kernelbandits import ArmsExhausted, Trial
from kernelbandits._censored import side_of
from kernelbandits._phrases import counted, settings
from kernelbandits.cli.budget import Budget
from kernelbandits.cli.claims import Claims
from kernelbandits.cli.output import say
from kernelbandits.cli.program import STOP_SIGNALS, Ending
from kernelbandits.cli.session import Session
from kernelbandits.cli.timing import Timing
from kernelbandits.storage import StorageError
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import last_reward

_NOT_RUN = (126, 127)  # what a shell or env exits with when it cannot run a command, or cannot find it
_ATTEMPTS = 3  # at a trial whose program is signalled; by then, the signals are no accident


@dataclass
class Tuning:
    """Plays until the study has `rounds` finished trials besides imported results, or with `more` that many more.

    It stops sooner once the `budget` is spent. `ask` takes what is left of that, and gives None if it pays for nothing.

    If storage fails, or the program cannot be started, no more trials begin and those under way are finished. Then
    `error` holds the cause.

    A trial whose program alone is asked to stop is expired and run again. If that keeps happening, the trial fails,
    provided that the program has worked at another point. Otherwise the cause may lie outside it, and the run ends.
    """

    session: Session
    claims: Claims
    ask: Callable[[float | None], Trial | None]
    execute: Callable[[Trial, threading.Event], Ending]
    good_enough: Callable[[], bool]
    timing: Timing
    rounds: int | None
    budget: Budget | None
    more: bool
    workers: int
    max_failures: int
    counts: Counter[str] = field(default_factory=Counter)
    stopped: str | None = None
    signal: int = 0
    error: Exception | None = None

    def __post_init__(self) -> None:
        self._first = len(self.session.bandit.trials)
        self._study = self.session.bandit.overview()  # as last seen, so that progress is shown without the storage
        self._running: dict[Future[Ending], Trial] = {}
        self._unrecorded: list[tuple[Trial, Ending]] = []
        self._stop = threading.Event()
        self._began: dict[int, float] = {}  # of the trials that are running
        self._timeouts: list[tuple[Trial, Ending]] = []
        self._is_short = False  # of budget, for as long as no trial finishes
        self._streak = 0
        self._signalled: Counter[int] = Counter()  # by trial

    @property
    def finished(self) -> int:
        study = self._study
        in_all = study.told + study.held + study.retracted + study.failed - study.imported
        return self.counts.total() if self.more else in_all

    def _busy(self) -> set[int]:
        """Trials that other runs have under way count towards the total too."""
        busy = {trial.id for trial in self._running.values()}
        if not self.more:
            self._study = self.session.bandit.overview()
            pending = (trial.id for trial in self._study.pending)
            busy |= {id for id in pending if id >= self._first or id in self.claims.others}
        return busy

    def _has_room(self) -> bool:
        busy = self._busy()
        has_rounds = self.rounds is None or self.finished + len(busy) < self.rounds
        return len(self._running) < self.workers and has_rounds and not self._is_short

    def spent(self) -> float:
        assert self.budget
        now = time.monotonic()
        return self.budget.spent({id: now - began for id, began in self._began.items()}, self._busy())

    def play(self) -> None:
        console = Console(stderr=True)
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
        bar = Progress(*columns, console=console, disable=not console.is_terminal, redirect_stdout=False)
        with self._signals(), bar, ThreadPoolExecutor(self.workers) as pool:
            task = bar.add_task("", total=self.rounds, completed=self.finished)
            try:
                while True:
                    with self._surviving_storage():
                        while not (self.stopped or self.error) and self._has_room() and (trial := self._next()):
                            self._began[trial.id] = time.monotonic()
                            if self.budget:
                                self.budget.count(trial)
                            self._running[pool.submit(self.execute, trial, self._stop)] = trial
                    bar.update(task, completed=self.finished)
                    if not self._running:
                        self.stopped = self.stopped or ("budget" if self._is_short else None)
                        break
                    for future in wait(self._running, 0.2, FIRST_COMPLETED).done:
                        self._finish(self._running.pop(future), future.result())
            finally:
                self._stop.set()
            with self._surviving_storage():
                for trial, ending in self._unrecorded:
                    self._record(trial, ending, again=True)

    @contextmanager
    def _surviving_storage(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            if self._running and not self.error:
                say(f"{error} Waiting for the programs that are running.")
            self.error = error

    def _next(self) -> Trial | None:
        left = self.budget.total - self.spent() if self.budget else None
        if self.budget and self.rounds is None:
            try:
                self.budget.check_spends(self.counts["told"])
            except ValueError as error:
                self.error = error
                return None
        if left is not None and left <= 0:
            self._is_short = True
            return None
        if self.claims.orphans:
            return self.claims.orphans.pop(0)
        try:
            trial = self.ask(left)
        except ArmsExhausted:
            self.stopped = self.stopped or "exhausted"
            return None
        if trial is None:
            self._is_short = True
        else:
            self.claims.add(trial)
        return trial

    def _finish(self, trial: Trial, ending: Ending) -> None:
        self._is_short = False
        del self._began[trial.id]
        ending = self.timing.settled(ending)
        if ending.reward is not None:
            try:
                self.session.setup.measured(ending.reward)
            except ValueError as error:
                ending = Ending(problem=str(error), notes=ending.notes)
        if ending.was_signalled:
            ending = self._after_signal(trial, ending)
        if not ending.started or (ending.code in _NOT_RUN and not self.counts["told"]):
            remedy = f"If this trial's values are the cause, use tell --trial {trial.id} --failed."
            self.error = self.error or ValueError(f"{ending.problem}. No trial was failed for this. {remedy}")
            ending = Ending()
        stored = False
        if not isinstance(self.error, StorageError):  # or each would wait for the server in turn
            with self._surviving_storage():
                self._record(trial, ending)
                stored = True
                self._review(trial, ending)
                if ending.reward is not None and not self.stopped and self.good_enough():
                    self.stopped = "tolerance"
        if not stored:
            self._keep(trial, ending)

    def _review(self, trial: Trial, ending: Ending) -> None:
        """If a trial shows what is the duration and what is not, this run's earlier timeouts are recorded anew."""
        if ending.timed_out:
            self._timeouts.append((trial, ending))
        elif self.timing.review([trial]) and self._timeouts:
            earlier = self._timeouts
            settled = [(own, self.timing.settled(each)) for own, each in earlier]
            if settled == earlier:
                return

            def fill(transaction: Transaction) -> None:
                for (own, was), (_, now) in zip(earlier, settled, strict=True):
                    told = None if was.reward is None else self.session.setup.checked_reward(was.reward)
                    if own.state in ("told", "failed") and (own.metrics or own.reward) == told:  # nobody has changed it
                        transaction.amend_as_failure(own)
                        transaction.flush()
                        if now.reward is not None:
                            transaction.amend(own, now.reward)

            self.session.bandit.record(fill)
            self._timeouts = settled
            say(f"That now holds for this run's {counted(len(settled), 'earlier timeout')} too.")

    def _after_signal(self, trial: Trial, ending: Ending) -> Ending:
        """The ending to record."""
        self._signalled[trial.id] += 1
        if self._signalled[trial.id] < _ATTEMPTS:
            say(f"Trial {trial.id} will be run again: {ending.problem}")
            self.claims.orphans.insert(0, trial)
        elif self.counts["told"]:
            return ending._replace(problem=f"in {_ATTEMPTS} attempts out of {_ATTEMPTS}, {ending.problem}")
        else:
            remedy = f"If its values are the cause, use tell --trial {trial.id} --failed."
            say(f"Trial {trial.id} was stopped {_ATTEMPTS} times, and has not been failed: {ending.problem}. {remedy}")
            self.stopped = self.stopped or "signals"
        return Ending()

    def _keep(self, trial: Trial, ending: Ending) -> None:
        """Hold an ending for another attempt, and show its result now, in case this process does not live so long."""
        self._unrecorded.append((trial, ending))
        if ending.reward is not None:
            told = ending.reward
            options = (
                [f"--metric={name}={value}" for name, value in told.items()]
                if isinstance(told, dict)
                else ["--reward", str(told)]
            )
            command = shlex.join(["kernelbandits", "tell", self.session.location, "--trial", str(trial.id), *options])
            say(f"A result is not stored yet. To keep it, once the study can be written: {command}")

    def _record(self, trial: Trial, ending: Ending, again: bool = False) -> None:
        """With `again`, an earlier attempt may have been stored."""

        def fill(transaction: Transaction) -> None:
            own = transaction.trial(trial.id)
            if not transaction.is_open(own):  # by someone else, meanwhile
                if ending.reward is not None and not (
                    again and last_reward(own) == self.session.setup.checked_reward(ending.reward)
                ):
                    transaction.observe(trial.params, ending.reward, trial.context, outside=True, notes=ending.notes)
            elif ending.reward is not None:
                transaction.tell(own, ending.reward, notes=ending.notes)
            elif ending.problem:
                transaction.fail(own)
                transaction.note(own.id, ending.notes)
            else:
                transaction.expire(own)

        self.session.bandit.record(fill)
        if ending.problem and ending.reward is None:
            self.counts["failed"], self._streak = self.counts["failed"] + 1, self._streak + 1
            say(f"Trial {trial.id} failed at {settings(trial.params)}: {ending.problem}")
            self.stopped = self.stopped or ("failures" if self._streak == self.max_failures else None)
        elif ending.reward is not None:
            self.counts["told"], self._streak = self.counts["told"] + 1, 0
            values = ending.reward if isinstance(ending.reward, dict) else {self.session.reward: ending.reward}
            told = ", ".join(f"{name} {'' if side_of(value) else '= '}{value:.6g}" for name, value in values.items())
            say(f"Trial {trial.id}: {told} at {settings(trial.params)}")

    @contextmanager
    def _signals(self) -> Iterator[None]:
        """A signal only sets a flag, so that it cannot cut a result's recording short."""

        def interrupt(number: int, _: object) -> None:
            self.stopped, self.signal = "interrupted", number
            self._stop.set()

        before = {
            n: signal.getsignal(n) for n in STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN
        }
        for number in before:  # all but what nohup ignores
            signal.signal(number, interrupt)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
