"""`evaluate()`: which rows count, the model of their rewards, and the two passes over them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._checks import hint, probability, shown
from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import counted, notice, settings
from kernelbandits._randomness import Stream, generator
from kernelbandits.frozen.draws import Metric
from kernelbandits.frozen.policy import FrozenPolicy
from kernelbandits.gp.estimate import Use
from kernelbandits.gp.model import Model, bounds_of
from kernelbandits.gp.posterior.encoding import seldom_repeats
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.off_policy import METHODS, Sums, evaluation
from kernelbandits.inference.records import Evaluation
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.evaluating.targets import FrozenTarget, Target, target_of
from kernelbandits.study.freezing.metrics import in_users_units, linear_model, table_sizes, tabulated
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.logs.log import Log
from kernelbandits.study.logs.provenance import ON_LATER_ROWS, Fingerprint, Matches, Provenance
from kernelbandits.study.logs.rows import Headers, Rows, Sample, StudyRows, Summed, add_results, mixed
from kernelbandits.study.setup import Setup

SAMPLE = 2**14  # rows, of which each of the two reward models is fitted to half
CELLS_AT_ONCE = 2**20  # rows times arms
MODERATE = 1e30  # rewards of a size beyond this or its inverse are scaled, or their fourth powers would be lost
MOST_UNANSWERED = 0.1  # the share of the decisions that may lack a reward


@dataclass
class _First(Summed):
    """What the first pass gives. The sample has one reward for each row."""

    sample: Sample
    fingerprint: Fingerprint
    matches: Matches | int


class _Scored(NamedTuple):
    """What is to be estimated, and on which rows: those from a position on that have a probability and a reward.

    Its `sums` are of rewards in this `unit`.
    """

    goal: Goal
    expression: Expression
    target: Target
    start: int
    provenance: Provenance | None
    unit: float = 1.0

    def rewards(self, rows: Rows) -> Floats:
        """NaN where there is none, or the trial is off the list and the expression needs its parameters."""
        goal = replace(self.goal, context=rows.context)
        assert goal.space.rows is not None
        values = dict(zip(goal.metrics, rows.rewards.T, strict=True))
        if set(self.expression.names) - values.keys():
            inputs = goal.inputs(self.expression, np.hstack([goal.space.rows[rows.arms], rows.contexts]))
            return np.where(rows.arms == NO_ARM, np.nan, self.expression.value(inputs | values))
        return self.expression.value(values)  # type: ignore[no-any-return]

    def counts(self, rows: Rows, rewards: Floats) -> Bools:
        return (rows.positions >= self.start) & np.isfinite(rewards) & ~np.isnan(rows.probabilities)

    def first_pass(self, share: float, rows: Rows) -> _First:
        rewards = self.rewards(rows)
        is_sampled = (rows.ranks < share) & np.isfinite(rewards) & (rows.arms != NO_ARM)
        candidates = self._translated(rows.take(self.counts(rows, rewards)))
        matches = self.provenance.matches(candidates) if self.provenance else 0
        return _First(
            Sample(replace(rows, rewards=rewards[:, None]).take(is_sampled)), Fingerprint.of(candidates), matches
        )

    def sums(self, models: list[Metric], centre: float, rows: Rows) -> Sums:
        """A row's reward is predicted by the model that was not fitted on its fold."""
        assert self.goal.space.rows is not None
        kept = self.counts(rows, self.rewards(rows))
        rows = rows.take(kept & ~self.provenance.was_fitted_on(self._translated(rows)) if self.provenance else kept)
        arms, rewards = len(self.goal.space.rows), self.rewards(rows) / self.unit
        total, step = Sums.of_nothing(arms), max(CELLS_AT_ONCE // arms, 1)
        folds = _folds(rows)
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            contexts, predicted = rows.contexts[some], np.zeros((len(rewards[some]), arms))
            for fold, model in enumerate(models):
                is_own = folds[some] == fold
                predicted[is_own] = model(contexts[is_own])[:, 0] / self.unit
            chances = self.target(contexts, rows.context)
            total += Sums.of(chances, predicted, rows.arms[some], rows.probabilities[some], rewards[some], centre)
        return total

    def _translated(self, rows: Rows) -> Rows:
        return self.target.translated(rows) if self.provenance and isinstance(self.target, FrozenTarget) else rows


class Question:
    """Made under the study's lock, and answered without it. Arguments are those of `Bandit.evaluate`."""

    def __init__(
        self, setup: Setup, ledger: Ledger, policy: Any, method: str, delta: float, metric: str | None, has_log: bool
    ) -> None:
        self._setup, self._goal, self._method = setup, ledger.goal, method
        self._delta = probability("delta", delta)
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"there is no method {shown.repr(method)}; choose from {list(METHODS)}")
        if ledger.goal.space.rows is None:
            raise ValueError("evaluate needs listed points: use Arms, or give each Real a step")
        self._expression = _expression(ledger.goal, metric)
        self._target = target_of(policy, ledger.goal)
        self._provenance = Provenance.from_stored(policy._fitted_on) if isinstance(policy, FrozenPolicy) else None
        self._study = None if has_log else StudyRows(ledger)

    def answer(self, log: Any, headers: Headers) -> Evaluation:
        start, provenance, source = 0, self._provenance, self._study
        if source and provenance and (start := provenance.trials_in(source)) and provenance.log is None:
            provenance = None  # all that it was fitted on lies before the start
        scored = _Scored(self._goal, self._expression, self._target, start, provenance)
        if source:
            self._require_rewards(source, scored)
        rows = source or Log(self._setup, self._goal, log, headers, self._expression.metrics, has_probabilities=True)
        first = rows.total(partial(scored.first_pass, rows.share_of(SAMPLE)))
        if first is None or not first.fingerprint.rows:
            raise ValueError("no decision has a reward that counts yet. One counts once its window has closed")
        first.fingerprint.refuse_repeated_keys()
        if provenance:
            assert isinstance(first.matches, Matches)
            if not source and provenance.needs_keys and headers.key and not first.fingerprint.keys.count:
                raise ValueError(
                    f"the policy knows the rows that it was fitted on by their keys, and the log has no column "
                    f"{headers.key!r}. Name the column with key=, or pass key=None if all its rows came later"
                )
            scored = scored._replace(provenance=provenance.for_log(first.matches, first.fingerprint))

        sample = first.sample.rows
        models = [self._reward_model(sample, fold) for fold in range(2)] if self._method == "dr" else []
        size = float(abs(sample.rewards).max(initial=0.0))
        scored = scored._replace(unit=size if size > MODERATE or 0 < size < 1 / MODERATE else 1.0)
        centre = float((sample.rewards / scored.unit).mean()) if len(sample) else 0.0
        sums = rows.total(partial(scored.sums, models, centre))
        if sums is None or not sums.rows:
            raise ValueError(f"the policy was fitted on all of these rows. {ON_LATER_ROWS}")
        low, high = (0.0, 1.0) if sums.is_binary else (end / scored.unit for end in self._bounds())
        if sums.extremes[0] == sums.extremes[1] != 0:
            notice("Every decision has the same reward. If those that paid nothing are missing, the estimate is wrong.")
        try:
            found = evaluation(sums, centre, self._method, self._delta, (low, high), self._name_of)
        except ValueError as error:
            left_out = first.fingerprint.rows - sums.rows
            because = f". {left_out:,} more were left out, since the policy was fitted on them" if left_out else ""
            raise ValueError(f"{error}{because}") from None
        return replace(
            found, **{name: scored.unit * getattr(found, name) for name in ("mean", "lower", "upper", "logged")}
        )

    def _require_rewards(self, study: StudyRows, scored: _Scored) -> None:
        """Refuse a study with no decisions to score, with bounds, or with so many unanswered that a bias may follow."""
        is_decision = ~np.isnan(study.probabilities)
        if not is_decision.any():
            raise ValueError(
                "no trial has a probability, without which no other policy can be judged. Choose with a frozen policy "
                "and record its decisions with probability=, or ask with policy=Proportional(floor)"
            )
        if not is_decision[scored.start :].any():
            raise ValueError(f"the policy was fitted on all of the study's decisions. {ON_LATER_ROWS}")
        metrics = list(map(self._goal.metrics.index, self._expression.metrics))
        bounded = study.bounded(metrics)
        if len(bounded := bounded[is_decision[bounded] & (bounded >= scored.start)]):
            raise ValueError(
                f"a result is only a bound in {counted(len(bounded), 'decision')}, first in trial {bounded[0]}, so "
                "the mean is not known. Amend such results to their values, or evaluate a metric that has no bounds"
            )
        answered = study.having(metrics)
        answered = answered[is_decision[answered] & (answered >= scored.start)]
        decisions = int(is_decision[scored.start : answered.max(initial=-1) + 1].sum())
        default = self._setup.default_reward
        has_default = (
            default.keys() >= set(self._expression.metrics) if isinstance(default, dict) else default is not None
        )
        if not has_default and len(answered) < (1 - MOST_UNANSWERED) * decisions:
            raise ValueError(
                f"{decisions - len(answered):,} of {counted(decisions, 'decision')} have no reward, and the others may "
                "not be like them. If only successes are told, set expire_after, and a default_reward for each metric"
            )

    def _reward_model(self, sample: Rows, fold: int) -> Metric:
        """The default model's mean, from the rows that are not in this fold. It keeps within the rewards seen."""
        rows = sample.take(_folds(sample) != fold)
        ledger = Ledger(Goal(self._goal.space, sample.context, 1.0))
        add_results(ledger, rows)
        model, rng = Model(drift=0), generator(0, Stream.FROZEN)
        estimate = Surrogate(ledger.dataset(), model, Use(0)).sync()
        sizes = None if seldom_repeats(model, self._goal.space, sample.context) else table_sizes(sample.context)
        if sizes is None:
            mean = in_users_units(linear_model(estimate, 0.0, 1, rng).only_mean(), estimate, 0.0)
        else:
            mean = tabulated(estimate, sizes, 0.0, 0, rng)
        return mean._replace(bounds=(rows.rewards.min(), rows.rewards.max()) if len(rows) else (0.0, 0.0))

    def _bounds(self) -> tuple[float, float]:
        """Of the mean reward, as far as the model states them."""
        is_metric = self._expression.affine == (0.0, 1.0)
        return bounds_of(self._setup.models[self._expression.metrics[0]]) if is_metric else (-np.inf, np.inf)

    def _name_of(self, arm: int) -> str:
        space = self._goal.space
        assert space.rows is not None
        return settings(space.params(space.rows[arm].tolist()))


def _expression(goal: Goal, metric: str | None) -> Expression:
    if metric is not None:
        if not isinstance(metric, str) or metric not in goal.metrics:
            raise ValueError(f"there is no metric {shown.repr(metric)}; {hint(metric, goal.metrics)}")
        return Expression.of_metric(metric)
    if len(goal.objectives) > 1 or not goal.objectives[0].is_linear:
        problem = (
            "there are several objectives" if len(goal.objectives) > 1 else "the objective is not linear in the metrics"
        )
        raise ValueError(f"{problem}, so a decision has no one reward to average; evaluate each metric by itself")
    return goal.objectives[0]


def _folds(rows: Rows) -> Any:
    return mixed(rows.positions) & np.uint64(1)
