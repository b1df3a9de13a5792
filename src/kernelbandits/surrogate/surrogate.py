"""One metric's model: fitted when the schedule says so, and its posterior kept up to date in between."""

from dataclasses import dataclass, replace

from kernelbandits._numeric import one_thread
from kernelbandits.fitting.fit import Parameters, Refit, fit
from kernelbandits.fitting.fitted import FittedModel, as_stated
from kernelbandits.fitting.grouping import Sample
from kernelbandits.goal import REWARD
from kernelbandits.ledger.events import Event, Fit
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.model import Model
from kernelbandits.posterior.base import last_multiple
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.posterior.grid import stage_of
from kernelbandits.posterior.pooling import pool
from kernelbandits.surrogate.estimate import Estimate, Use
from kernelbandits.surrogate.mixture import OUTWARD_FACTORS, MixtureBands, ridge_of
from kernelbandits.surrogate.schedule import NO_FIT, Plan, memory_of, schedule


@dataclass(frozen=True)
class FitJob:
    """All that a fit needs. It can be run without the study's lock, and its event recorded afterwards."""

    model: Model
    encoding: Encoding
    sign: float
    metric: str
    sample: Sample
    plan: Plan

    def run(self) -> tuple[FittedModel, Fit]:
        with one_thread():
            fitted, parameters = fit(self.model, self.encoding, self.sign, self.sample, self.plan.refit, self.plan.last)
        return fitted, Fit(self.plan.results, parameters.family, parameters.values, self.metric)


class Surrogate:
    """A cache of one `edition` of the ledger. If an error or an interrupt cuts a call short, make a new one."""

    def __init__(self, ledger: Ledger, model: Model, use: Use, metric: str = REWARD) -> None:
        self.ledger = ledger
        self.model = model
        self.use = use
        self.metric = metric
        self._results = ledger.results(metric)
        self._learns = bool(model.learned)
        self._estimate: Estimate | None = None
        self._plans: tuple[Plan, ...] = ()  # under which that estimate is the right one
        self._fit: Fit | None = None
        self._bands: tuple[object, MixtureBands | None] = None, None  # with what they depend on

    def sync(self, exactly: bool = True) -> Estimate:
        """The estimate from every result so far. For reading alone it need not be `exactly` as an ask would have it."""
        plan = self._plan() if self._is_fitted or self.use.grid else NO_FIT
        estimate = self._estimate
        if estimate is None or estimate.revision != self.ledger.revision or plan not in self._plans:
            estimate = self._meanwhile(plan) if self.use.defers and self._is_fitted else self._follow(plan)
            self._estimate = estimate
        estimate.catch_up(exactly)
        return estimate

    @property
    def latest(self) -> Estimate | None:
        """The estimate as of the last `sync`, if it is still good."""
        estimate = self._estimate
        return estimate if estimate and estimate.revision == self.ledger.revision else None

    def outward_bands(self) -> MixtureBands | None:
        """Under a stated model, as of a little while ago; they hold for all time, and cost a pass over the results."""
        estimate = self.sync()
        results = self._results
        count = last_multiple(results.count, 1)
        if self._bands[0] != (estimate, count):
            is_plain = count and not (results.has_errors or results.has_blocks)
            bands = ridge_of(estimate, pool(results.series(count)))[1] if is_plain else None
            self._bands = (estimate, count), bands and replace(bands, factors=OUTWARD_FACTORS)
        return self._bands[1]

    def news(self) -> list[Event]:
        """The event that records the fit in use, if none does yet."""
        return [] if self._fit is None or self._fit == self._results.fit else [self._fit]

    def overdue(self) -> Plan | None:
        """The fit that should be in use, if it is not."""
        if not self._is_fitted:
            return None
        plan = self._plan()
        return None if self.latest and plan in self._plans else plan

    def adopt(self, estimate: Estimate, plan: Plan, fit: Fit) -> None:
        """Use an estimate that was made elsewhere. Whoever made it records its fit."""
        self._estimate = estimate
        self._plans = _plans_met(plan, fit)

    def stated(self, model: Model) -> FittedModel:
        """A model that learns nothing, on this study's space."""
        ledger = self.ledger
        return as_stated(model, Encoding(model, ledger.space, ledger.context), self._results.sign)

    def first_fit(self) -> FittedModel:
        """The model before any result."""
        return self.job(NO_FIT).run()[0] if self._learns else self.stated(self.model)

    def job(self, plan: Plan) -> FitJob:
        """The work of a plan. Once its event is recorded, `sync` has nothing to search for."""
        ledger = self.ledger
        encoding = Encoding(self.model, ledger.space, ledger.context)
        return FitJob(self.model, encoding, self._results.sign, self.metric, self.sample(plan.results), plan)

    def sample(self, count: int) -> Sample:
        """Those of the first `count` results that the model remembers. It is read without the lock."""
        results = self._results.series(count, memory_of(self.model, self.use.window))
        return Sample(results, self.ledger.points.locate, list(self._results.jumps))

    @property
    def _is_fitted(self) -> bool:
        return self._learns or self._results.has_blocks

    def _plan(self) -> Plan:
        if self.use.grid and not self._results.has_blocks:  # a finer grid needs a new estimate, as a fit does
            return NO_FIT._replace(results=stage_of(self._results.count))
        return schedule(self.model, self._results)

    def _follow(self, plan: Plan) -> Estimate:
        ledger = self.ledger
        if self._is_fitted:
            fitted, self._fit = self.job(plan).run()
            self._plans = _plans_met(plan, self._fit)
        else:
            fitted = self.stated(self.model)
            self._plans = (plan,)
        return Estimate(ledger, self._results, fitted, self.use, fitted_at=plan.results)

    def _meanwhile(self, plan: Plan) -> Estimate:
        """Until a plan's fit is done: the last estimate, unless results have come that its units do not suit."""
        results = self._results
        estimate = self.latest
        if estimate and estimate.fitted_at >= max(results.surprise, results.new_kind):
            return estimate
        return self._stand_in(plan)

    def _stand_in(self, plan: Plan) -> Estimate:
        self._plans = ()
        fitted, _ = self.job(plan._replace(refit=Refit.STAND_IN)).run()
        return Estimate(self.ledger, self._results, fitted, self.use, fitted_at=plan.results)


def _plans_met(plan: Plan, fit: Fit) -> tuple[Plan, ...]:
    """The one that led to a fit, and the one that takes its place once that is recorded."""
    return plan, Plan(plan.results, Refit.REUSE, Parameters(fit.family, fit.parameters))
