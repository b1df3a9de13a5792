"""What a bandit works out from its study, and keeps. All of it can be worked out again. Hold the study's lock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from kernelbandits._numeric import Floats, one_thread
from kernelbandits.answers.diagnosis import Examination
from kernelbandits.answers.envelope import Envelope
from kernelbandits.answers.guarantee import Guarantee, Verdict
from kernelbandits.answers.joint import Joint
from kernelbandits.answers.snapshot import Snapshot
from kernelbandits.answers.suspects import Suspects, has_forecasts
from kernelbandits.decide.chooser import Chooser
from kernelbandits.domain.region import ArmsExhausted
from kernelbandits.ledger.events import Ask
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.trial import Trial
from kernelbandits.spaces import Value
from kernelbandits.storage import StorageError
from kernelbandits.study.study import Study
from kernelbandits.surrogate.refitting import Refitting

MAX_TRIED = 10_000  # the latest points with results, among which the front is sought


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

    def reading(self, context: tuple[float, ...], time: float, metric: str | None = None) -> Snapshot | Joint:
        """Of one metric or, by default, of the goal."""
        ledger = self._study.ledger
        goal = ledger.goal
        with self._guarded():
            if metric or (goal.is_plain and not goal.named):
                return self._snapshot(metric or goal.lead, context, time)
        return self.joint(context, time)

    def joint(self, context: tuple[float, ...], time: float) -> Joint:
        ledger = self._study.ledger
        with self._guarded():
            parts = {name: self._snapshot(name, context, time) for name in ledger.goal.metrics}
            fallback = self.chooser().regions.baseline if self._study.setup.safe else None
        return Joint(ledger.goal, parts, ledger.played(MAX_TRIED), fallback)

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
        surrogates += [each.wary for each in surrogates if each.wary and each.wary.latest]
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

    def _snapshot(self, metric: str, context: tuple[float, ...], time: float) -> Snapshot:
        chooser = self.chooser()
        surrogate = chooser.surrogates[metric]
        estimate = surrogate.sync(exactly=False)
        verdict = self._verdict(metric)
        snapshot = Snapshot.of(estimate, chooser.regions, verdict, context, time)
        if not verdict.reason and (rivals := chooser.rivals(metric)):
            return Envelope.around(snapshot, rivals, time)
        return snapshot.doubted_by(surrogate.wary.sync(exactly=False), time) if surrogate.wary else snapshot

    def _examination(self, metric: str) -> Examination:
        self._verdict(metric)  # which tests a stated model
        return Examination.of(self.chooser().surrogates[metric], is_refuted=bool(self._judges()[metric].refuted))

    def _verdict(self, metric: str) -> Verdict:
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
