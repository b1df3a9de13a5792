"""What a bandit works out from its study, and keeps. All of it can be worked out again. Hold the study's lock."""

import math
import weakref
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Bools
from kernelbandits._phrases import notice, settings
from kernelbandits._wording import by_reader
from kernelbandits.gp.adapting import adapted
from kernelbandits.inference.bounds import Coverage
from kernelbandits.inference.diagnosis import Examination
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.inference.suspects import Suspects, has_forecasts
from kernelbandits.spaces import Value
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.spaces.points import Point
from kernelbandits.storage import StorageError
from kernelbandits.study.asking.chooser import Chooser
from kernelbandits.study.asking.plates import Batch
from kernelbandits.study.asking.refitting import Refitting
from kernelbandits.study.clock import time_of, time_of_ask
from kernelbandits.study.drift import TO_FOLLOW, DriftWatch, about_drift
from kernelbandits.study.guarantee import Guarantee
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.study import Study
from kernelbandits.study.transaction import Transaction

T = TypeVar("T")


class Cache:
    """The chooser with its posteriors, the tests of each fixed model, and the watches for mistakes and for drift."""

    def __init__(self, study: Study, defers_fits: bool = False) -> None:
        self._study = study
        self._defers_fits = defers_fits
        self._chooser: Chooser | None = None
        self._recommended: tuple[object, dict[float, Point]] = None, {}  # the latest, with all that they depend on
        self._suspects = Suspects()
        self._guarantees: dict[str, Guarantee] = {}
        self._last_correction = study.ledger.last_correction
        self._next_test: float = 0  # the count of arrivals before which no test can be due
        self._judge_afresh()

    def chooser(self) -> Chooser:
        study, chooser = self._study, self._chooser
        if chooser is None or chooser.revision != study.ledger.revision:
            chooser = self._chooser = Chooser(study.setup, study.ledger, study.is_hindsight, self._defers_fits)
        return chooser

    def ask(
        self,
        transaction: Transaction,
        context: Any,
        available: Any,
        time: Any,
        is_first: bool = True,
        batch: Batch | None = None,
        budget: float | None = None,
    ) -> None:
        """Add the next trial to a transaction. The arguments are those of `Bandit.ask`, and of `Chooser.ask`."""
        setup = self._study.setup
        if available is not None:
            available = transaction.arms(available, "available")
        if context is not None or setup.context is not None:
            context = setup.checked_context(context)
        if time is not None or setup.expire_after:
            time = time_of_ask(time, setup.expire_after)
        if setup.expire_after and is_first:  # or a batch could expire its own trials
            if transaction.expire_overdue(cast(float, time_of(setup.expire_after)), time):
                # A refusal after the expiries are applied would cost a replay of the whole journal.
                self._require_arms(1, context, available, within_max_step=setup.default_reward is None)
            transaction.flush()
            self._study.ledger.first_extreme = None  # a default reward is nobody's mistake
        try:
            chooser = self.chooser()
            if chooser.is_small:  # limiting the threads would cost as much as the round
                transaction.events += chooser.ask(context, available, time, batch, budget)
            else:
                with one_thread():
                    transaction.events += chooser.ask(context, available, time, batch, budget)
        except BaseException as error:
            self._cut_short(error)
            raise

    def ask_batch(
        self, transaction: Transaction, n: int, context: Any, available: Any, time: Any, same: Any = None
    ) -> None:
        """Each trial is chosen with those before it pending."""
        setup = self._study.setup
        mask = None if available is None else transaction.arms(available, "available")
        if not setup.repeats:
            self._require_arms(n, setup.checked_context(context), mask, within_max_step=True)
        batch = None if same is None else Batch(self._study.ledger.goal.space, same, n, setup.repeats)
        for place in range(n):
            transaction.flush()
            self.ask(transaction, context, mask, time, not place, batch if same and n > 1 else None)

    @property
    def refuted(self) -> str | None:
        """Why a fixed model is wrong, if this process has found one to be."""
        return next(filter(None, (guarantee.refuted for guarantee in self._current_guarantees().values())), None)

    def fault(self) -> str | None:
        """What the results show to be wrong with the model of a metric in the goal, so that it can give no advice."""
        if self.refuted or self._study.ledger.refuted:
            return "the results contradict the model that you specified, so it cannot say what more would gain"
        if any(map(self._has_unfollowed_change, self._study.ledger.goal.used)):
            return (
                "the results have changed over time, and the model has no drift, so it cannot say what more would gain"
            )
        return None

    def snapshot(self, context: tuple[float, ...], time: float, names: Iterable[str]) -> Snapshot:
        """With the metrics of these names."""
        with self._guarded():
            metrics = {name: self._metric(name, context, time).frozen() for name in names}
            snapshot = self.chooser().snapshot(metrics, context)
        return snapshot if self._study.dirty else replace(snapshot, recommended=self._recommended_at(context, time))

    def examinations(self) -> list[Examination]:
        """Of each metric."""
        with self._guarded():
            return list(map(self._examination, self._study.ledger.goal.metrics))

    def preview(self, context: list[Value] | None) -> Trial:
        """What an ask would give now."""
        scratch = Ledger(self._study.ledger.goal)
        with self._guarded(), one_thread():
            scratch.apply(self.chooser().ask(context, None, None))
        return trial_at(scratch.trials, 0)

    def cost_of(self, id: int) -> float:
        """What a trial cost, by its result; if that does not say, what such a trial is expected to cost."""
        ledger = self._study.ledger
        goal, trials = ledger.goal, ledger.trials
        assert goal.cost
        point_id = trials.point_ids[id]
        told = {name: metric.values[id] for name, metric in zip(goal.metrics, trials.metrics, strict=True)}
        cost = float(goal.cost.value(goal.inputs(goal.cost, np.array(ledger.points.point(point_id).codes)) | told))
        if math.isfinite(cost):
            return max(cost, 0.0)
        action, context = ledger.points.actions.point(trials.action(id)), ledger.points.context_of(point_id)
        with self._guarded(), one_thread():
            return self.chooser().cost_at(action, context)

    def use_chooser(self, work: Callable[[Chooser], T]) -> T:
        with self._guarded():
            return work(self.chooser())

    def prepare_forecasts(self) -> None:
        """Fit the models, so that the results to come can be held against them."""
        for metric, model in self._study.setup.models.items():
            if has_forecasts(model, self._study.ledger.dataset(metric).size):
                self._try(lambda metric=metric: self.chooser().surrogates[metric].sync(as_for_ask=False))  # type: ignore[misc]

    def overdue_fits(self) -> list[Refitting]:
        """Those that asks should be using, and are not."""
        ledger = self._study.ledger
        surrogates = {metric: self.chooser().surrogates[metric] for metric in ledger.goal.modelled}
        return [Refitting(ledger, name, each, plan) for name, each in surrogates.items() if (plan := each.overdue())]

    def review(self, quiet: bool) -> None:
        """After a commit: name any suspect results, and make the tests of the models that are due."""
        ledger = self._study.ledger
        if ledger.first_extreme is not None:
            first, ledger.first_extreme = ledger.first_extreme, None
            for metric in () if quiet else ledger.goal.metrics:
                self._report_suspects(metric, first)
        if ledger.arrivals >= self._next_test or ledger.revision != self._revision:
            self._test_models()

    def record_refutation(self) -> None:
        """So that other processes know of it. If this write fails, the next result tries again."""
        if (reason := self.refuted) and not self._study.ledger.refuted:
            self._next_test = 0
            with suppress(StorageError, ValueError):
                self._study.commit(Transaction.refute, reason)

    def _recommended_at(self, context: tuple[float, ...], time: float) -> dict[float, Point]:
        """So that the answers about one moment share one search. A fit may come into use with no event."""
        estimates = [each.estimate and weakref.ref(each.estimate) for each in self.chooser().surrogates.values()]
        moment = self._study.version, context, time, estimates
        if self._recommended[0] != moment:
            self._recommended = moment, {}
        return self._recommended[1]

    def _require_arms(
        self, n: int, context: list[Value] | None, available: Bools | None, within_max_step: bool
    ) -> None:
        codes, repeats = self._study.ledger.context_codes(context), self._study.setup.repeats
        self.chooser().feasible_sets.now(
            available=available, repeats=repeats, context=codes, within_max_step=within_max_step
        ).require(n)

    def _test_models(self) -> None:
        self._watch_for_drift()
        ledger = self._study.ledger
        judged = list(zip(self._current_guarantees().items(), ledger.datasets, strict=True))
        for (metric, guarantee), data in judged:
            if data.size >= guarantee.due:
                guarantee.postpone(data.size)
                self._try(partial(self._verdict, metric))
        waits = [min(guarantee.due, self._watches[metric].due) - data.size for (metric, guarantee), data in judged]
        self._next_test = ledger.arrivals + min(waits)
        self.record_refutation()

    def _watch_for_drift(self) -> None:
        """If this write fails, the next result tries again."""
        self._current_guarantees()
        found = list(filter(None, (watch.news() for watch in self._watches.values())))
        if found and self._study.takes_findings:
            with suppress(StorageError, ValueError):
                for event in self._study.commit(Transaction.record_drifts, found, dict(self._study.ledger.drifts)):
                    notice(about_drift(event, self._study.ledger))

    def _current_guarantees(self) -> dict[str, Guarantee]:
        if self._revision != self._study.ledger.revision:
            self._judge_afresh()
        return self._guarantees

    def _judge_afresh(self) -> None:
        """A refutation stands unless a result or the model has been corrected."""
        study = self._study
        is_corrected = self._last_correction is not study.ledger.last_correction
        earlier = {} if is_corrected else self._guarantees
        self._watches = {name: DriftWatch(study.setup, study.ledger, name, is_corrected) for name in study.setup.models}
        self._guarantees = {
            name: Guarantee(study.setup, study.ledger, name, study.is_hindsight) for name in study.setup.models
        }
        for name, guarantee in earlier.items():
            self._guarantees[name].refuted = guarantee.refuted
        self._last_correction = study.ledger.last_correction
        self._revision = study.ledger.revision
        self._next_test = 0

    def _report_suspects(self, metric: str, first_arrival: int) -> None:
        study, chooser = self._study, self._chooser
        ledger, trials = study.ledger, study.ledger.trials
        place = ledger.goal.metrics.index(metric)
        data, columns = ledger.datasets[place], trials.metrics[place]
        start = bisect_left(data.trial_ids, first_arrival, 0, data.size, key=columns.arrivals.__getitem__)
        estimate = chooser.surrogates[metric].estimate if chooser and chooser.revision == ledger.revision else None
        for row, others in self._suspects.among(
            adapted(study.setup.models[metric], data), data, start, estimate
        ).items():
            id = data.trial_ids[row]
            what = f"{metric if trials.names else 'result'} {columns.values[id]:.10g}"
            remedy = by_reader(programmer="amend it (tell --amend) or retract it", page="correct it or take it back")
            notice(
                f"Trial {id} at {settings(trials.params(id))} is recorded, but its {what} "
                f"lies far outside {others}. If it is a mistake, {remedy}."
            )

    def _metric(self, name: str, context: tuple[float, ...], time: float) -> MetricPosterior:
        """Its intervals allow for every kernel that the policy has not eliminated, or else for the conservative fit.

        If the results suggest drift, they also allow for a second conservative fit, which has drift.
        """
        chooser = self.chooser()
        estimate = chooser.surrogates[name].sync(as_for_ask=False)
        coverage = self._verdict(name)
        if not coverage.reason and (candidates := chooser.candidate_kernels(name)):
            coverage = Coverage(None, lapse=coverage.lapse, elimination_delta=candidates.delta)
            others = candidates.left()
        else:
            others = list(filter(None, [estimate.under_conservative_fit(as_for_ask=False)]))
            if self._watches[name].suspects_drift:
                others.append(chooser.surrogates[name].as_if_drifting())
        return MetricPosterior.of(estimate, context, time, coverage).allowing_for(others, time)

    def _examination(self, metric: str) -> Examination:
        self._verdict(metric)  # which tests a fixed model
        estimate = self.chooser().surrogates[metric].sync(as_for_ask=False)
        return Examination.of(
            metric,
            self._study.setup.models[metric],
            estimate,
            self._study.ledger.now,
            is_refuted=bool(self._current_guarantees()[metric].refuted),
            has_changed=self._has_unfollowed_change(metric),
        )

    def _has_unfollowed_change(self, metric: str) -> bool:
        self._current_guarantees()  # which renews the watches too
        follows = self._study.setup.policy._needs.window or self.chooser().surrogates[metric].model_in_use.drift
        return not follows and self._watches[metric].factor() > TO_FOLLOW

    def _verdict(self, metric: str) -> Coverage:
        chooser, guarantee = self.chooser(), self._current_guarantees()[metric]
        candidates = chooser.candidate_kernels(metric)
        coverage = guarantee.verdict(
            candidates.left() if candidates else [chooser.surrogates[metric].sync(as_for_ask=False)]
        )
        if guarantee.refuted:
            self._next_test = 0  # so that the next commit records it
        return coverage

    def _try(self, work: Callable[[], object]) -> None:
        """For work that only goes along with recording a result. A broken kernel is the next ask's error."""
        with suppress(ValueError), self._guarded(), one_thread():
            work()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._cut_short(error)
            raise

    def _cut_short(self, error: BaseException) -> None:
        """The chooser is only a cache, so one that an error may have left half way is dropped."""
        if not isinstance(error, ArmsExhausted):
            self._chooser = None
