"""The one stateful object."""

import datetime
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from kernelbandits._blas import one_thread
from kernelbandits._calling import by_name
from kernelbandits._censored import Reading
from kernelbandits._checks import hint, positive, probability, shown, whole
from kernelbandits._numeric import Floats
from kernelbandits._phrases import as_chance
from kernelbandits._randomness import Seed, seed_from
from kernelbandits.gp.model import Model
from kernelbandits.inference import gap, lift, pareto, recommendation
from kernelbandits.inference.advice import RISK, TRIALS, advice, checked_question
from kernelbandits.inference.decisiveness import is_decisive
from kernelbandits.inference.diagnosis import diagnose
from kernelbandits.inference.records import (
    Advice,
    Best,
    Certificate,
    Diagnosis,
    Evaluation,
    Lift,
    NoBest,
    Outcome,
    Prediction,
)
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.policies import Policy
from kernelbandits.spaces import Arms, ContextLike, SpaceLike, as_spaces
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.storage.location import resolve
from kernelbandits.study import earlier, running
from kernelbandits.study.cache import Cache
from kernelbandits.study.clock import Time, time_of
from kernelbandits.study.decisions import record_one
from kernelbandits.study.founding import new_setup
from kernelbandits.study.frames import Frame
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.locating import read_point
from kernelbandits.study.overview import Overview
from kernelbandits.study.queries import read_points
from kernelbandits.study.rows import Row
from kernelbandits.study.setup import NEEDS_A_LIST, Setup
from kernelbandits.study.stored import StoredStudy
from kernelbandits.study.study import Location, Study
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import Trials

if TYPE_CHECKING:  # frozen policies and logs are imported where they are used, which spares every command 15 ms
    from kernelbandits.frozen.policy import FrozenPolicy

Values = Mapping[str, Any]
Reward = Reading | Mapping[str, Reading | None]
Count = int | Mapping[str, int]
Error = float | Mapping[str, float | None] | None
Metrics = Sequence[str] | Mapping[str, Model | None]
Block = str | float | datetime.date | None
Notices = Literal["none", "usual", "thorough"]
T = TypeVar("T")
MAX_BATCH = 10_000  # trials; a plate or a day's experiments are far fewer
MAX_FRONT = 10_000  # the latest points with results, among which the front is sought


class Bandit:
    """Chooses points, round after round, so that the sum of rewards is high. Safe to use from several threads.

    After an error or an interrupt, a call that records something has happened whole or not at all. A pickle moves a
    bandit between processes of one version; `save` keeps one.

    Args:
        space: `Arms(table)`, or a dict of `Real`, `Integer` and `Choice`.
        model: What is assumed. By default everything is learned.
        policy: The rule for choosing; by default `AutoUCB()`.
        direction: `"maximize"` or `"minimize"`.
        context: A dict of `Real`, `Integer`, `Choice` and `Vector`: inputs that are seen but not chosen.
        repeats: If false, no point is offered twice.
        storage: A new SQLite file's path, or a database URL. Reopen it with `Bandit.load`.
        rng: A seed or a NumPy generator.
        expire_after: A trial still pending after this much time (or so many trials) expires. With a `timedelta`, an
            ask that is given no time takes the present.
        baseline: The arm or the parameters in use now. It is played first, and `lift` compares with it.
        default_reward: Makes `expire_after` a window: a trial counts only once that has closed, and with this reward
            if it was told none.
        metrics: The names of what a trial measures, or a `Model` for each. A reward is then a mapping by name.
        objective: An expression of the metrics' means and the inputs, such as `"price * bought"`; or a list of them.
        constraints: Statements such as `"p99 <= 200"`. No ask breaks one that names only inputs.
        safe: Play only the baseline, and points whose bands lie within the constraints on metrics.
        conservative: α: keep the sum of mean rewards above 1 − α of the baseline's, at every round.
        max_step: Keep each ask within this share of each range of the baseline, or of a point that has a result.
        cost: A metric or an expression, such as `"seconds"` or `"2 + 0.1 * epochs"`: what a trial costs. Asks then
            seek the most gain for each unit of it.
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        model: Model | None = None,
        policy: Policy | None = None,
        direction: Literal["maximize", "minimize"] = "maximize",
        context: ContextLike | None = None,
        repeats: bool = True,
        storage: Location | None = None,
        rng: Seed = None,
        expire_after: float | datetime.timedelta | None = None,
        baseline: int | Values | None = None,
        default_reward: Reward | None = None,
        metrics: Metrics | None = None,
        objective: str | Sequence[str] | None = None,
        constraints: str | Sequence[str] | None = None,
        safe: bool = False,
        conservative: float | None = None,
        max_step: float | None = None,
        cost: str | None = None,
    ) -> None:
        chosen, seen = as_spaces(space, context)
        optional = {
            "model": model,
            "policy": policy,
            "metrics": metrics,
            "objective": objective,
            "constraints": constraints,
        }
        setup = new_setup(
            baseline,
            space=chosen,
            context=seen,
            direction=direction,
            repeats=repeats,
            expire_after=expire_after,
            seed=seed_from(rng),
            default_reward=default_reward,
            safe=safe,
            conservative=conservative,
            max_step=max_step,
            cost=cost,
            **_given(optional),
        )
        self._attach(_new_study(setup, storage))

    @classmethod
    def load(
        cls,
        storage: Location,
        *,
        model: Model | None = None,
        policy: Policy | None = None,
        metrics: Metrics | None = None,
    ) -> Self:
        """Reopen a stored study. Pass a part again if it uses a class of your own, which cannot be stored.

        A model other than the stored one guarantees nothing once there are results.
        """
        given = _given({"model": model, "policy": policy, "metrics": metrics})
        return cls.__new__(cls)._attach(StoredStudy.open(storage, **given))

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
            context: The values of the declared context. One that is None, NaN or left out is missing.
            available: The arms on offer this round, as indices or a mask.
            time: For drift and expiry: a number, or a date, which counts in days. Without it the clock counts trials.

        Raises:
            ArmsExhausted: If nothing is left to offer.
        """
        with self._study.lock:
            self._study.commit(self._cache.ask, context, available, time)
            table = self._study.ledger.trials
            return trial_at(table, table.size - 1)

    def ask_batch(
        self,
        n: int,
        *,
        context: Values | None = None,
        available: Any = None,
        time: Time | None = None,
        same: str | Sequence[str] | None = None,
    ) -> list[Trial]:
        """`n` points to try side by side: each is chosen as if those before were under way.

        `same` names parameters that must have one value in the whole batch, such as a plate's temperature. Those values
        are chosen too. The other arguments are as for `ask`.
        """
        n = whole("n", n, 1, MAX_BATCH)
        with self._study.lock:
            self._study.commit(self._cache.ask_batch, n, context, available, time, same)
            return Trials(self._study.ledger.trials)[-n:]

    def tell(
        self,
        trial_or_id: Trial | int | str,
        reward: Reward,
        *,
        params: Values | None = None,
        n: Count = 1,
        sem: Error = None,
        block: Block = None,
        notes: Values | None = None,
    ) -> None:
        """Give a trial its reward. Telling the same again does nothing.

        Args:
            trial_or_id: A trial that was asked, or the key of a decision as text.
            reward: Its result, or an `AtLeast` or `AtMost` if only a bound is known. With `metrics`, a mapping, as
                `n` and `sem` may be; those left out may be told later.
            params: The values really used, where they differ from those asked.
            n: The number of pulls of which the reward is the mean.
            sem: The reward's standard error, if it was measured. It sets the result's weight in place of `n`.
            block: A label, such as a day or a plate, for results that share an effect which is no point's doing.
            notes: Text and numbers to keep with the trial, by name. The model does not see them.
        """
        with self._study.lock:
            self._study.commit(Transaction.tell, trial_or_id, reward, params, n, sem, block, notes)
            self._cache.review(False)

    def observe(
        self,
        point: int | Values,
        reward: Reward | None,
        *,
        context: Values | None = None,
        time: Time | None = None,
        n: Count = 1,
        sem: Error = None,
        block: Block = None,
        notes: Values | None = None,
        outside: bool = False,
        probability: float | None = None,
        key: str | int | None = None,
    ) -> Trial:
        """Record a result that nobody asked for, at an arm's index or a mapping of parameters.

        With `outside`, the point may lie beyond the space: it is learned from, but not offered. See also `tell`.

        `probability` and `key` are those of a `Decision`. A key counts once, however often it is recorded. With a key
        the reward may be None, and the trial is then pending.
        """
        details = {"n": n, "sem": sem, "block": block}
        row = Row(None, False, False, reward, point, context, time, details, notes, probability, key)
        id = self._record(record_one, row, outside)
        return trial_at(self._study.ledger.trials, id)

    def observe_table(
        self,
        table: Any,
        *,
        reward: str | Mapping[str, str] | None = "reward",
        time: str | None = None,
        n: str | Mapping[str, str] | None = None,
        sem: str | Mapping[str, str] | None = None,
        block: str | None = None,
        notes: Sequence[str] | None = None,
        outside: bool = False,
        probability: str | None = None,
        key: str | None = None,
        skip_unknown: bool = False,
    ) -> list[str]:
        """Record past results, all or none, from a frame, a mapping of columns, or a file.

        A file is CSV, JSON lines or Parquet as a program writes it, and needs the extra `parquet`.

        The inputs' columns are matched by name, and the arguments name those that hold the others of `observe`.
        With `metrics`, so are theirs, unless `reward` maps them to columns.
        A column `arm` may stand for the parameters.

        With a `key`, the table is a log, and a column `probability` is read unless another is named. A decision whose
        reward is blank, or has no column, is pending. A table without the parameters holds rewards for decisions that
        the study has. One with a key that no decision has is an error, unless `skip_unknown`.

        Returns:
            The keys of the rewards that were skipped.
        """
        roles = {
            "reward": reward,
            "time": time,
            "n": n,
            "sem": sem,
            "block": block,
            "probability": probability,
            "key": key,
        }

        if isinstance(table, str | os.PathLike):
            from kernelbandits.study.logs.files import table_from

            table = table_from(table, self._study.setup.goal, key)

        def observe_all(transaction: Transaction) -> list[str]:
            return Frame(table, self._study.ledger.goal, roles, notes).record(transaction, outside, skip_unknown)

        return self._record(observe_all)

    def learn_from(self, source: Any, *, reward: str | Mapping[str, str] | None = None, n: str | None = None) -> None:
        """Let the results of an earlier study guide this one. How far they apply is learned from this one's own.

        They are copied, and never count as this study's results. Inputs are matched by name. The spaces need share
        only one parameter, and the rewards may be in other units.

        Args:
            source: A `Bandit`; the path or the URL of a stored study; or a table, as for `observe_table`.
            reward: The source's column or metric that stands for the reward, or one for each of some metrics. By
                default they are matched by name.
            n: A table's column of the numbers of pulls.
        """
        name = earlier.name_of(source, len(self._study.ledger.earlier))
        goal = self._study.ledger.goal
        if earlier.is_table_file(source):
            from kernelbandits.study.logs.files import table_from

            source = table_from(source, goal, None)
        if isinstance(source, Bandit):
            if source is self:
                raise ValueError("a study cannot learn from itself")
            with source._study.lock:
                found = earlier.from_study(source._study.refresh(), goal, reward)
        elif isinstance(source, str | os.PathLike):
            with closing(StoredStudy.open(source)) as study:
                if (own := self._study.location) and resolve(own) == resolve(study.location):
                    raise ValueError("a study cannot learn from itself")
                found = earlier.from_study(study.ledger, goal, reward)
        else:
            found = earlier.from_table(source, goal, reward, n)

        self._record(Transaction.learn, name, found)

    def amend(
        self,
        trial_or_id: Trial | int,
        reward: Reward | EllipsisType = ...,
        *,
        params: Values | None = None,
        n: Count | EllipsisType = ...,
        sem: Error | EllipsisType = ...,
        block: Block | EllipsisType = ...,
        time: Time | None = None,
        notes: Values | None = None,
    ) -> None:
        """Correct a result, a failure or a retraction. Answers are then as if this had been told in the first place.

        Arguments are as `tell`, and what is left out stays. A note or a metric that is given as None is taken away.
        `time` corrects the trial's time, even while it is pending.
        """

        def amend(transaction: Transaction) -> None:
            transaction.amend(trial_or_id, reward, params, n, sem, block, time)
            transaction.note(transaction.trial(trial_or_id).id, notes)

        self._record(amend)

    def retract(self, trial_or_id: Trial | int) -> None:
        """Take a trial back, as if it had never been. Retracting a result withdraws any guarantee; `amend` does not."""
        self._record(Transaction.retract, trial_or_id)

    def fail(self, trial_or_id: Trial | int) -> None:
        """Mark a trial as having given no result. Points that keep failing stop being offered."""
        self._record(Transaction.fail, trial_or_id)

    def expire(self, trial_or_id: Trial | int) -> None:
        """Stop waiting for a trial. If its result comes after all, it still counts.

        Under a `default_reward`, this closes the trial's window.
        """
        self._record(Transaction.expire, trial_or_id)

    def add_arms(self, table: Any) -> list[int]:
        """Add rows to `Arms`, and give their indices. All that was learned is kept."""
        return self._record(Transaction.add_arms, table)

    def retire_arms(self, arms: int | Iterable[int]) -> None:
        """Never offer these arms again. They keep their indices, and their results still count."""
        self._record(Transaction.retire_arms, arms)

    def update(
        self,
        *,
        space: SpaceLike | None = None,
        context: ContextLike | None = None,
        model: Model | None = None,
        policy: Policy | None = None,
        repeats: bool | None = None,
        baseline: int | Values | None = None,
        expire_after: float | datetime.timedelta | None = None,
        default_reward: Reward | None = None,
        metrics: Metrics | None = None,
        constraints: str | Sequence[str] | None = None,
        safe: bool | None = None,
        conservative: float | None = None,
        max_step: float | None = None,
        cost: str | None = None,
    ) -> None:
        """Change some settings, and keep all results. What is left out stays.

        `space`, `context` and `metrics` need name only what changes, while `constraints` replaces them all, and
        `cost=""` takes the cost away. A range may widen or narrow, and a `Choice` may gain values. Given `Arms`, new
        rows are added, and arms that are not among the rows are retired.
        A model other than the one under which results were seen guarantees nothing.
        """
        changes = {
            "space": space,
            "context": context,
            "model": model,
            "policy": policy,
            "repeats": repeats,
            "baseline": baseline,
            "expire_after": expire_after,
            "default_reward": default_reward,
            "metrics": metrics,
            "constraints": constraints,
            "safe": safe,
            "conservative": conservative,
            "max_step": max_step,
            "cost": cost,
        }
        with self._study.lock:
            self._study.update(_given(changes))

    def run(
        self,
        objective: Callable[..., Reward],
        rounds: int | None = None,
        *,
        budget: float | None = None,
        tolerance: float | None = None,
        delta: float = 0.05,
        context: Values | Callable[[], Values] | None = None,
    ) -> Outcome:
        """Ask, call `objective(**params)` and tell, `rounds` times or until the best choice is within `tolerance`.

        A `budget` is in the units of the bandit's `cost`, and is for this call. No trial begins that is expected to
        cost more than is left of it.

        Where `certificate(delta)` is guaranteed, that is when its gap is so small. Otherwise it is when `advice` says
        to stop, at a risk of twice `delta`.

        `context` is a mapping or a function that gives one each round; the objective gets its values too. With a
        function, every context must meet the tolerance if they can be listed; otherwise the outcome names its one.

        If the objective raises, the trial is marked as failed and the error is passed on. A storage error fails none.
        """
        setup = self._study.setup
        names = [*setup.space.inputs, *(setup.context.inputs if setup.context else ())]
        tolerance = None if tolerance is None else positive("tolerance", tolerance, or_zero=True)
        if tolerance is not None and len(setup.goal.objectives) > 1:
            raise ValueError("with several objectives there is no gap, so run takes no tolerance")
        if rounds is None and budget is None:
            raise TypeError("run needs a number of rounds, or a budget")
        if budget is not None and setup.cost is None:
            raise ValueError("a budget is in the units of the cost, and this bandit has none; pass cost= to Bandit")
        rounds = None if rounds is None else whole("rounds", rounds, 0)
        budget = None if budget is None else positive("budget", budget, or_zero=True)
        delta = probability("delta", delta)
        stop = (
            None
            if tolerance is None
            else running.Stop(partial(self.reason_to_stop, tolerance, delta), partial(self._certify, delta))
        )
        return running.run(
            self, by_name(objective, names, "objective", setup.space.conditional), rounds, budget, stop, context
        )

    def predict(
        self,
        points: Any = None,
        *,
        delta: float = 0.05,
        context: Values | None = None,
        time: Time | None = None,
        metric: str | None = None,
    ) -> Prediction:
        """The posterior and its band at every arm, or at `points`: indices, an array, mappings or a frame.

        It is of the objective, or of one `metric`.
        """
        setup = self._study.setup
        if metric is not None and (not isinstance(metric, str) or metric not in setup.models):
            raise ValueError(f"there is no metric {shown.repr(metric)}; {hint(metric, setup.models)}")
        with one_thread():
            snapshot = self._snapshot(context, time, metric)
            where = read_points(snapshot.goal.space, points, only_arms=setup.indexed_by_arm)
            return snapshot.predict(where, probability("delta", delta), metric)

    def best(self, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None) -> Best:
        """The point of best posterior mean, less a penalty if it is known less well than the points played.

        Raises:
            NoBest: Before any result, or while no point is likely to meet the outcome constraints.
        """
        with one_thread():
            return recommendation.best(self._snapshot(context, time), probability("delta", delta))

    def front(self, *, delta: float = 0.05, context: Values | None = None, time: Time | None = None) -> list[Best]:
        """The Pareto front of the points tried, among those that are likely to meet the constraints."""
        with one_thread():
            with self._study.lock:
                snapshot = self._snapshot(context, time)
                tried = self._study.ledger.points.played(MAX_FRONT)
            return pareto.front(snapshot, tried, probability("delta", delta))

    def certificate(
        self, delta: float = 0.05, *, context: Values | None = None, time: Time | None = None
    ) -> Certificate:
        """The best point, and a bound on how much better any other can be."""
        with one_thread():
            return gap.certificate(self._snapshot(context, time), probability("delta", delta))

    def lift(
        self,
        point: int | Values | None = None,
        *,
        over: int | Values | None = None,
        delta: float = 0.05,
        context: Values | None = None,
        time: Time | None = None,
    ) -> Lift:
        """How much higher the mean reward is at `point` than at `over`; by default at `best()` than at the baseline."""
        with one_thread():
            snapshot = self._snapshot(context, time)
            setup = self._study.setup
            if over is None and setup.baseline is None:
                raise ValueError(
                    "there is no baseline to compare with; pass over=, or set one with update(baseline=...)"
                )
            first = None if point is None else read_point(setup, snapshot.goal.space, point, "point")
            second = read_point(setup, snapshot.goal.space, over, "over")
            return lift.lift(snapshot, first, second, probability("delta", delta))

    def advice(
        self,
        *,
        trials: int = TRIALS,
        tolerance: float | None = None,
        context: Values | None = None,
        time: Time | None = None,
    ) -> Advice:
        """Whether to go on, and what so many more `trials` are expected to gain.

        `tolerance` is a difference in the objective that is too small to matter. By default one is chosen, and stated.
        """
        trials, tolerance = checked_question(trials, tolerance)
        with one_thread():
            return self._advise(context, time, trials, tolerance)

    def allocation(self, *, floor: float = 0.0, context: Values | None = None, time: Time | None = None) -> Floats:
        """The share of the traffic to give each arm: `floor`, and of the rest its chance to be the best.

        The order is that of `predict()`. Arms that are retired, ruled out or not safe get none.
        """
        with one_thread(), self._study.lock:
            moment = self._moment(context, time)
            setup = self._study.setup
            if self._study.ledger.goal.space.rows is None:
                raise ValueError(f"allocation {NEEDS_A_LIST}")
            if len(setup.goal.objectives) > 1 or setup.conservative is not None:
                raise ValueError("allocation takes neither several objectives nor conservative; use ask")
            return self._cache.use_chooser(lambda chooser: chooser.shares(floor, *moment))

    def freeze(
        self,
        *,
        floor: float | None = None,
        log: Any = None,
        reward: str | Mapping[str, str] = "reward",
        key: str | None = "key",
        time: str | None = "time",
    ) -> "FrozenPolicy":
        """A policy that chooses by Thompson sampling from what is known now, and needs no study to do so.

        It keeps to the objective and the constraints, whatever the study's own `policy`. The space must be listed.

        Args:
            floor: The least probability of each arm on offer. By default all floors add up to 1%.
            log: More results, which are learned from and never enter the study: a Parquet file, a folder of those, a
                pattern or a list of files, or a frame, which may be Dask's. It needs the extra `parquet`.
            reward: The log's column of rewards, as for `observe_table`.
            key: Its column of keys, if it has one. A row whose key has a result in the study is left out.
            time: Its column of times, which is needed if blank rewards stand for the `default_reward`. None says that
                every window has closed.
        """
        from kernelbandits.study.freezing.freeze import freeze, freeze_with_log
        from kernelbandits.study.logs.rows import Headers

        with one_thread():
            with self._study.lock:
                ledger, setup = self._study.refresh(), self._study.setup
                if log is None:
                    return self._cache.use_chooser(partial(freeze, floor=floor))
                ledger = self._study.copy_of_ledger()
            return freeze_with_log(setup, ledger, floor, log, Headers(reward, key=key, time=time))

    def evaluate(
        self,
        policy: Any,
        *,
        method: Literal["dr", "snips", "ips"] = "dr",
        delta: float = 0.05,
        metric: str | None = None,
        log: Any = None,
        reward: str | Mapping[str, str] = "reward",
        probability: str = "probability",
        key: str | None = "key",
        time: str | None = "time",
    ) -> Evaluation:
        """What another policy would have earned, judged by the decisions that have a `probability` and a reward.

        The rows that a frozen policy was fitted on are left out, or else the log is refused.

        Args:
            policy: A `FrozenPolicy`; one arm, by its index or its parameters; or a function from a context to an arm,
                or to a probability for each arm.
            method: The doubly robust estimate, the self-normalised one, or inverse propensity scoring.
            delta: The chance allowed for the interval to be wrong.
            metric: One metric, in place of the objective.
            log: Decisions to use in place of the study's, as for `freeze`.
            reward: The log's column of rewards.
            probability: Its column of probabilities.
            key: Its column of keys, if it has one.
            time: Its column of times, as for `freeze`.

        Raises:
            ValueError: If the log says too little about the policy's choices. The message names the cause.
        """
        from kernelbandits.study.evaluating.question import Question
        from kernelbandits.study.logs.rows import Headers

        with one_thread():
            with self._study.lock:
                ledger = self._study.refresh()
                question = Question(self._study.setup, ledger, policy, method, delta, metric, log is not None)
            return question.answer(log, Headers(reward, probability, key, time))

    def diagnose(self, *, delta: float = 0.05) -> Diagnosis:
        """Whether to trust the model, by how well it predicts each result from the others; and which inputs matter."""
        delta = probability("delta", delta)
        with one_thread():
            with self._study.lock:
                goal = self._study.refresh().goal
                examinations = self._cache.examinations()
            return diagnose(goal, examinations, delta, partial(self._is_decisive, delta))

    @property
    def trials(self) -> Trials:
        """Every trial so far, as a sequence with `to_frame()`."""
        with self._study.lock:
            return Trials(self._study.refresh().trials)

    @property
    def space(self) -> SpaceLike:
        """The space, with any arms added."""
        with self._study.lock:
            space = self._study.refresh().goal.space
            return space if isinstance(space, Arms) else dict(space.columns)

    def close(self) -> None:
        """Release the storage. The bandit can still be read."""
        with self._study.lock:
            if self._study.takes_findings:
                self._cache.record_refutation()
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
        stored = f", storage={location!r}" if (location := self._study.location) else ""
        counts = f"{ledger.told:,} told, {len(ledger.pending):,} pending, {ledger.failures.total:,} failed"
        return f"Bandit({ledger.goal.space!r}, model={setup.model!r}, policy={setup.policy!r}{stored}; {counts})"

    # What the package's own edges use besides: the command line, sheets, plots, reports and the Optuna sampler.
    # These are not in the manual's API, and may change.

    @classmethod
    def from_setup(cls, setup: Setup, storage: Location | None = None) -> Self:
        """A new bandit from settings that are already checked."""
        return cls.__new__(cls)._attach(_new_study(setup, storage))

    def overview(self) -> Overview:
        """Where the study stands now."""
        with self._study.lock:
            ledger = self._study.refresh()
            return Overview.of(self._study.setup, ledger, self._cache.refuted)

    def preview(self, context: Values | None = None) -> Trial:
        """The trial that `ask` would give now, but for its id and its time. Nothing is recorded."""
        with self._study.lock:
            self._study.refresh()
            return self._cache.preview(self._study.setup.checked_context(context))

    def ask_within(
        self, budget: float, *, context: Values | None = None, available: Any = None, time: Time | None = None
    ) -> Trial | None:
        """As `ask`, among the points that are expected to cost at most `budget`; None if that leaves none."""
        with self._study.lock:
            if budget <= 0:
                return None
            try:
                self._study.commit(self._cache.ask, context, available, time, True, None, budget)
            except ArmsExhausted:
                # This raises too, unless the budget is the only cause.
                self._study.rehearse(lambda each: self._cache.ask(each, context, available, time))
                return None
            return self.trials[-1]

    def cost_of(self, trial: Trial) -> float:
        """What a trial cost, by its result; if that does not say, what such a trial is expected to cost."""
        with self._study.lock:
            return self._cache.cost_of(trial.id)

    def reason_to_stop(
        self, tolerance: float, delta: float, context: Values | None, time: Time | None = None
    ) -> str | None:
        """Why a run with this tolerance may stop now; None if it may not. A refuted model never lets it."""
        with one_thread():
            snapshot = self._snapshot(context, time)
            if self.overview().refuted:
                return None
            if not snapshot.caveat(delta):
                with suppress(NoBest):
                    found = gap.certificate(snapshot, delta, tolerance)
                    if found.guaranteed:
                        claim = f"the gap {found.gap:.3g} is within the tolerance {tolerance:g}"
                        return claim if found.gap <= tolerance else None
            advised = self._advise(context, time, TRIALS, tolerance, risk=2 * delta)
        is_within = advised.stop and advised.probability <= 2 * delta  # and not merely at the end of the arms
        chance = f"the chance that a choice is better by over the tolerance {tolerance:g}"
        return f"{chance} is {as_chance(advised.probability)}" if is_within else None

    def record(self, work: Callable[[Transaction], T], *, dry_run: bool = False, notices: Notices = "usual") -> T:
        """Record all that `work` asks of a transaction or none of it, and give its answer. It may be run again.

        `notices` are of results that look like mistakes. To be "thorough", a model is fitted first if none is at hand.
        """
        with self._study.lock:
            if dry_run:
                return self._study.rehearse(work)
            if notices == "thorough":
                self._cache.prepare_forecasts()
            return self._record(work, quiet=notices == "none")

    # The rest is called with the lock held, or takes it.

    def _record(self, work: Callable[..., T], *arguments: Any, quiet: bool = False) -> T:
        study = self._study
        with study.lock:
            answer = study.commit(work, *arguments)
            self._cache.review(quiet)
        return answer

    def _attach(self, study: Study) -> Self:
        self._study = study
        self._cache = Cache(study)
        return self

    def _moment(self, context: Values | None, time: Time | None) -> tuple[tuple[float, ...], float]:
        """The context's codes and the time, with the study brought up to date."""
        when = time_of(time)
        ledger = self._study.refresh()
        return ledger.context_codes(self._study.setup.checked_context(context)), ledger.now if when is None else when

    def _snapshot(self, context: Values | None, time: Time | None, metric: str | None = None) -> Snapshot:
        """Of one metric, or else of all."""
        with self._study.lock:
            moment = self._moment(context, time)
            return self._cache.snapshot(*moment, [metric] if metric else self._study.setup.models)

    def _advise(
        self, context: Values | None, time: Time | None, trials: int, tolerance: float | None, risk: float = RISK
    ) -> Advice:
        with self._study.lock:
            snapshot = self._snapshot(context, time)
            used = frozenset() if self._study.setup.repeats else self._study.ledger.finished()
            fault = self._cache.fault()
        return advice(snapshot, used, trials, tolerance, risk, fault)

    def _is_decisive(self, delta: float, metric: str, has_enough_pulls: bool) -> bool:
        """In the context of the latest trial."""
        with self._study.lock:
            setup = self._study.setup
            snapshot = self._snapshot(self.trials[-1].context, None)
        baseline = None if setup.baseline is None else read_point(setup, snapshot.goal.space, None, "over")
        return is_decisive(snapshot, baseline, delta, metric, has_enough_pulls)

    def _certify(self, delta: float, context: Values | None) -> Certificate:
        with one_thread():
            try:
                return gap.certificate(self._snapshot(context, None), delta)
            except NoBest as error:
                return Certificate({}, None, math.inf, False, str(error))


def _new_study(setup: Setup, storage: Location | None) -> Study:
    return Study(setup) if storage is None else StoredStudy.create(setup, storage)


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
