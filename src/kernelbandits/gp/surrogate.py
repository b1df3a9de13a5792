"""One metric's model: fitted when the schedule says so, and its posterior kept up to date in between."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

from kernelbandits._blas import one_thread
from kernelbandits._caching import cached_property
from kernelbandits._numeric import spaced, unique_ids
from kernelbandits.gp.adapting import adapted, times_are_blocks
from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.earlier import EarlierMean, EarlierResults
from kernelbandits.gp.estimate import Estimate, Use
from kernelbandits.gp.fitting.fit import Fitting, Hyperparameters, Refit, fit_conservatively
from kernelbandits.gp.fitting.fitted import FittedModel, with_fixed_hyperparameters
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.encoding import Encoding, is_contextual
from kernelbandits.gp.posterior.grid import stage_of
from kernelbandits.gp.schedule import NO_FIT, Plan, Schedule, memory_of

SEEN_POINTS = 512  # that set the scales of a context's inputs


@dataclass(frozen=True)
class FitJob:
    """All that a fit needs. It can be run without the study's lock, and its hyperparameters recorded afterwards."""

    model: Model
    encoding: Encoding
    sign: float
    sample: Sample
    plan: Plan

    def begin(self) -> Fitting:
        return Fitting(self.model, self.encoding, self.sign, self.sample, self.plan.refit, self.plan.last)

    def run(self, begun: Fitting | None = None) -> tuple[FittedModel, Hyperparameters]:
        with one_thread():
            fitted, found = (begun or self.begin()).result()
        return fitted, found._replace(results=self.plan.results)


class _Preparation:
    """The estimate under one fit. If that is not yet in use, its work is spread over the rounds until it is.

    What comes of it does not depend on how many steps were taken, so a reopened study gets the same.
    """

    def __init__(self, job: FitJob, data: Dataset, use: Use) -> None:
        self.plan = job.plan
        self._job = job
        self._fitting: Fitting | None = None
        self._data = data
        self._use = use
        self._outcome: tuple[Estimate, Hyperparameters] | None = None
        self._steps = self._work()

    def step(self) -> None:
        with one_thread():
            next(self._steps)

    def finish(self) -> tuple[Estimate, Hyperparameters]:
        self._steps.close()  # which refers to this object, and would keep its estimate until garbage is collected
        return self._fitted()

    def _fitted(self) -> tuple[Estimate, Hyperparameters]:
        if self._outcome is None:
            fitted, found = self._job.run(self._fitting)
            self._outcome = Estimate(self._data, fitted, self._use, self.plan.results), found
        return self._outcome

    def _work(self) -> Generator[None, None, None]:
        yield
        self._fitting = self._job.begin()
        yield
        yield from self._fitting.precompute()
        estimate, _ = self._fitted()
        for count in range(0, self.plan.results, estimate.form.chunk) if estimate.form.chunk else ():
            estimate.build(count)
            yield
        while True:
            estimate.catch_up(as_for_ask=True)
            yield


class Surrogate:
    """It follows a dataset as that grows. If the space changes, or an error cuts a call short, make a new one.

    Attributes:
        estimate: As of the last `sync`, if there has been one.
        fit: The hyperparameters that `sync` last found, which the study should record if they are not the dataset's.
    """

    def __init__(self, data: Dataset, model: Model, use: Use, earlier: Sequence[EarlierResults] = ()) -> None:
        self.data = data
        self._earlier = earlier
        self.model = model
        self.use = use
        self.schedule = Schedule(self.model_in_use, data)
        self.estimate: Estimate | None = None
        self.fit: Hyperparameters | None = None
        self._drifting: Estimate | None = None
        self._preparation: _Preparation | None = None
        self._learns = bool(model.learned)
        self._plans: tuple[Plan, ...] = ()  # under which the estimate is the right one

    @property
    def model_in_use(self) -> Model:
        return adapted(self.model, self.data)

    @property
    def watches_for_jumps(self) -> bool:
        """With a context, a few odd results in a row are nothing new, and all that a jump would discard took long."""
        return self.model_in_use.drift == "auto" and not self.schedule.seldom_repeats

    def sync(self, as_for_ask: bool = True) -> Estimate:
        """The estimate from every result so far. For a prediction, `as_for_ask` may be false; see `catch_up`."""
        estimate = self.estimate
        if estimate is None or self._learns or self.data.has_blocks or self.use.grid:
            estimate = self.refit_if_due()
        estimate.catch_up(as_for_ask)
        return estimate

    def refit_if_due(self) -> Estimate:
        """The estimate under the fit that should be in use. It may be yet to take in the results."""
        plan = self._plan()
        if self.estimate is None or plan not in self._plans:
            self.estimate = self._provisional(plan) if self.use.defers and self._needs_fitting else self._follow(plan)
        elif self.schedule.seldom_repeats and not self.use.defers and (coming := self.schedule.coming(plan)):
            self._prepared(coming).step()
        return self.estimate

    def as_if_drifting(self) -> Estimate:
        """The estimate from every result under a conservative fit that has drift. It is only for reading."""
        count = self._plan().results if self.schedule.seldom_repeats else self.data.size  # as its build takes long
        if self._drifting is None or self._drifting.fitted_at != count:
            job = self._job(replace(self.model_in_use, drift="auto"), Plan(count, Refit.SEARCH, None))
            fitted = fit_conservatively(job.model, job.encoding, job.sign, job.sample)
            self._drifting = Estimate(self.data, fitted, self.use.for_reading, count)
        self._drifting.catch_up(as_for_ask=False)
        return self._drifting

    def overdue(self) -> Plan | None:
        """The fit that should be in use, if it is not."""
        return plan if self._needs_fitting and (plan := self._plan()) not in self._plans else None

    def job(self, plan: Plan) -> FitJob:
        """The work of a plan. Once its hyperparameters are recorded, `sync` has nothing to search for."""
        return self._job(self.model_in_use, plan)

    def adopt(self, estimate: Estimate, plan: Plan, found: Hyperparameters) -> None:
        """Use an estimate that was made from a `job`. Whoever made it records its hyperparameters."""
        self.estimate = estimate
        self._plans = plan, Plan(plan.results, Refit.REUSE, found)  # before they are recorded, and after

    def fixed(self, model: Model) -> FittedModel:
        """A model that learns nothing, on this study's space."""
        return with_fixed_hyperparameters(model, self._encoding(model), self.data.sign)

    def first_fit(self) -> FittedModel:
        """The model before any result."""
        return self.job(NO_FIT).run()[0] if self._learns else self.fixed(self.model)

    @property
    def _needs_fitting(self) -> bool:
        return self._learns or self.data.has_blocks

    def _job(self, model: Model, plan: Plan) -> FitJob:
        memory = self.use.window if self.schedule.seldom_repeats else memory_of(model, self.use.window)
        sample = self.data.sample(plan.results, memory, times_are_blocks(model, self.data))
        return FitJob(model, self._encoding(model, sample), self.data.sign, sample, plan)

    def _encoding(self, model: Model, sample: Sample | None = None) -> Encoding:
        points, seen = self.data.points, None
        if sample and is_contextual(model, points.space, points.context):
            ids = unique_ids(sample.results.point_ids)
            seen = points.locate(ids[spaced(len(ids), SEEN_POINTS)])
        return Encoding(model, points.space, points.context, seen, self._earlier_means)

    @cached_property
    def _earlier_means(self) -> list[EarlierMean]:
        """Under a `Contextual` kernel, the prior mean cannot depend on the context."""
        points = self.data.points
        columns = dict(points.space.columns)
        if points.context and not is_contextual(self.model, points.space, points.context):
            columns |= points.context.columns
        with one_thread():
            return [EarlierMean(each, columns, self.data.sign) for each in self._earlier]

    def _plan(self) -> Plan:
        if self._needs_fitting:
            return self.schedule.plan()
        return NO_FIT._replace(results=stage_of(self.data.size)) if self.use.grid else NO_FIT  # a grid gets finer

    def _follow(self, plan: Plan) -> Estimate:
        if not self._needs_fitting:
            self._plans = (plan,)
            return Estimate(self.data, self.fixed(self.model), self.use, plan.results)
        estimate, self.fit = self._prepared(plan).finish()
        self._preparation = None
        self.adopt(estimate, plan, self.fit)
        return estimate

    def _prepared(self, plan: Plan) -> _Preparation:
        if self._preparation is None or self._preparation.plan != plan:
            self._preparation = _Preparation(self.job(plan), self.data, self.use)
        return self._preparation

    def _provisional(self, plan: Plan) -> Estimate:
        """Until a plan's fit is done: the last estimate, unless results have come that its units do not suit."""
        if self.estimate and self.estimate.fitted_at >= self.schedule.last_surprise():
            return self.estimate
        self._plans = ()
        fitted, _ = self.job(plan._replace(refit=Refit.PROVISIONAL)).run()
        return Estimate(self.data, fitted, self.use, plan.results)
