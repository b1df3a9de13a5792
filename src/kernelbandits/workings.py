"""What a bandit works out from its study, and keeps. All of it can be worked out again. Hold the study's lock."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from kernelbandits._numeric import Floats, one_thread
from kernelbandits.decide.chooser import Chooser
from kernelbandits.domain.region import ArmsExhausted
from kernelbandits.inference.bounds import Coverage
from kernelbandits.inference.diagnosis import Examination
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.inference.suspects import Suspects, has_forecasts
from kernelbandits.ledger.events import Ask
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.trial import Trial
from kernelbandits.spaces import Value
from kernelbandits.storage import StorageError
from kernelbandits.study.guarantee import Guarantee
from kernelbandits.study.study import Study
from kernelbandits.surrogate.refitting import Refitting


class Workings:
    """The chooser with its posteriors, the tests of each stated model, and the watch for mistakes."""

    def __init__(self, study: Study, defers_fits: bool = False) -> None:
        self._study = study
        self._defers_fits = defers_fits
        self._chooser: Chooser | None = None
        self._suspects = Suspects()
        self._judge_afresh()

    def chooser(self) -> Chooser:
        study = self._study
        chooser, ledger = self._chooser, study.ledger
        if chooser is None or chooser.ledger is not ledger or chooser.edition != ledger.edition:
            chooser = self._chooser = Chooser(study.setup, ledger, study.is_hindsight, self._defers_fits)
        return chooser

    def cut_short(self, error: BaseException) -> None:
        """The chooser is only a cache, so one that an error may have left half way is dropped."""
        if not isinstance(error, ArmsExhausted):
            self._chooser = None

    @property
    def refuted(self) -> str | None:
        """Why a stated model is wrong, if this process has found one to be."""
        return next(filter(None, (judge.refuted for judge in self._judges().values())), None)

    def snapshot(self, context: tuple[float, ...], time: float, names: Iterable[str]) -> Snapshot:
        """With the metrics of these names."""
        with self._guarded():
            metrics = {name: self._metric(name, context, time).frozen() for name in names}
            return self.chooser().snapshot(metrics, context)

    def examinations(self) -> list[Examination]:
        """Of each metric."""
        with self._guarded():
            return list(map(self._examination, self._study.ledger.goal.metrics))

    def preview(self, context: list[Value] | None) -> Trial:
        """What an ask would give now. Nothing is recorded."""
        with self._guarded():
            *_, ask = self.chooser().ask(context, None, None)
        assert isinstance(ask, Ask)
        scratch = Ledger(self._study.ledger.goal)
        scratch.apply([ask])
        return scratch.trials[0]

    def shares(self, floor: float, context: tuple[float, ...], time: float) -> Floats:
        with self._guarded():
            return self.chooser().shares(floor, context, time)

    def prepare_forecasts(self) -> None:
        """Fit the models, so that the results to come can be held against them."""
        for metric, model in self._study.setup.models.items():
            if has_forecasts(model, self._study.ledger.results(metric).count):
                self._try(lambda metric=metric: self.chooser().surrogates[metric].sync(exactly=False))  # type: ignore[misc]

    def overdue_fits(self) -> list[Refitting]:
        """Those that asks should be using, and are not."""
        surrogates = [self.chooser().surrogates[metric] for metric in self._study.ledger.goal.used]
        return [Refitting(each, plan) for each in surrogates if (plan := each.overdue())]

    def review(self, quiet: bool) -> None:
        """After a commit: name any suspect results, and test the stated models that are due."""
        study = self._study
        is_refuted = False
        for (metric, judge), earlier in zip(self._judges().items(), study.earlier, strict=True):
            receipts = study.ledger.receipts[metric]
            if receipts.records and receipts.records[-1] >= earlier and not quiet:
                self._report_suspects(metric, earlier)
            if receipts.results.count >= judge.due:
                judge.postpone(receipts.results.count)
                self._try(partial(self._verdict, metric))
            is_refuted = is_refuted or bool(judge.refuted)
        if is_refuted:
            self.record_refutation()

    def record_refutation(self) -> None:
        """So that other processes know of it. If this write fails, the next result tries again."""
        if (reason := self.refuted) and not self._study.ledger.refuted:
            with suppress(StorageError, ValueError):
                self._study.commit(lambda draft: draft.refute(reason))

    def _judges(self) -> dict[str, Guarantee]:
        if self._edition != self._study.ledger.edition:
            self._judge_afresh()
        return self._guarantees

    def _judge_afresh(self) -> None:
        study = self._study
        self._edition = study.ledger.edition
        self._guarantees = {
            name: Guarantee(study.setup, study.ledger, name, study.is_hindsight) for name in study.setup.models
        }

    def _report_suspects(self, metric: str, start: int) -> None:
        study, chooser = self._study, self._chooser
        estimate = chooser.surrogates[metric].latest if chooser and chooser.ledger is study.ledger else None
        self._suspects.report(study.setup.models[metric], study.ledger, metric, start, estimate)

    def _metric(self, name: str, context: tuple[float, ...], time: float) -> MetricPosterior:
        """Its intervals allow for every kernel that the policy has not eliminated, or else for the conservative fit."""
        chooser = self.chooser()
        estimate = chooser.surrogates[name].sync(exactly=False)
        coverage = self._verdict(name)
        if not coverage.reason and (field := chooser.rivals(name)):
            coverage = Coverage(None, lapse=coverage.lapse, elimination_delta=field.delta)
            others = list(field.estimates)
        else:
            others = list(filter(None, [estimate.conservative(exactly=False)]))
        return MetricPosterior.of(estimate, context, time, coverage).allowing_for(others, time)

    def _examination(self, metric: str) -> Examination:
        self._verdict(metric)  # which tests a stated model
        return Examination.of(self.chooser().surrogates[metric], is_refuted=bool(self._judges()[metric].refuted))

    def _verdict(self, metric: str) -> Coverage:
        chooser = self.chooser()
        rivals = chooser.rivals(metric)
        return self._judges()[metric].verdict(
            rivals.estimates if rivals else [chooser.surrogates[metric].sync(exactly=False)]
        )

    def _try(self, work: Callable[[], object]) -> None:
        """For work that only goes along with recording a result. A broken kernel is the next ask's error."""
        with suppress(ValueError), self._guarded(), one_thread():
            work()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.cut_short(error)
            raise
