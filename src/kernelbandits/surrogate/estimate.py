"""One fitted model's posterior, which takes in a metric's results as they come."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from kernelbandits._numeric import one_thread
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.results import BULK, Result, Results
from kernelbandits.posterior.base import Form, Posterior, last_multiple
from kernelbandits.posterior.forms import choose_form, form_for_any_point
from kernelbandits.posterior.grid import Grid, stage_of
from kernelbandits.posterior.pooling import NO_BLOCK, pool
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.pending import Pending, Start
from kernelbandits.surrogate.schedule import memory_of

MAX_PLAYED = 1024  # of the points with results, the latest that are read when reading them has a cost
NOTABLE = 32  # points of each kind; enough that the best of a noisy history is likely to be near one
NOMINAL_ARMS = 10_000  # stands for the size of a box, where a formula wants a number of arms


class Use(NamedTuple):
    """What a posterior is wanted for.

    Attributes:
        seed: The study's.
        draws: Whether a joint draw is wanted in every round.
        window: How many of the latest results count; None for all.
        grid: Whether a box is played on a grid, if one suits it.
        bounds: Whether all that a round wants is the point with the highest upper bound.
        defers: Whether fits are left to a `Refitting`, so that no ask waits for one.
    """

    seed: int
    draws: bool = False
    window: int | None = None
    grid: bool = False
    bounds: bool = False
    defers: bool = False


class Estimate:
    """Good for one `revision` of the ledger, and one fit. Unless its form `is_small`, hold `one_thread` around its use.

    Attributes:
        posterior: After the first `done` results, once there has been a `build`.
        is_derived: Whether it is of an expression, and not of a metric itself.
        fitted_at: The count of results that the fit took in.
        since: The count of results at the start that it leaves out. Set it before any `build`.
        twin: The `conservative` one, once that has been wanted.
        every_arm: Those of a listed space; otherwise None.
        grid: That of a box which is played on one; otherwise None.
        arm_count: The number of arms, or `NOMINAL_ARMS`.
    """

    posterior: Posterior
    is_derived = False

    def __init__(self, ledger: Ledger, results: Results, fitted: FittedModel, use: Use, fitted_at: int = 0) -> None:
        self.ledger = ledger
        self.results = results
        self.fitted = fitted
        self.use = use
        self.revision = ledger.revision
        self.space = ledger.space
        self.arm_count = NOMINAL_ARMS if self.space.rows is None else len(self.space.rows)
        self.every_arm = None if self.space.rows is None else Points.every_arm(self.space)
        self.done = 0
        self.since = 0
        self.twin: Estimate | None = None
        self._off_list = ledger.off_list
        with one_thread():
            self.grid = (
                Grid.if_it_suits(fitted.prior.kernel, fitted.encoding, stage_of(fitted_at)) if use.grid else None
            )
            self.form = choose_form(
                fitted.model,
                fitted.prior,
                fitted.encoding,
                fitted.rate,
                seed=use.seed,
                for_draws=use.draws,
                off_list=self._off_list,
                for_bounds=use.bounds,
                grid=self.grid,
            )
        self._seeks_mode = fitted.likelihood.laplace is not None and not fitted.model.learned  # as no refit does so
        self._step = 1 if use.window or self._seeks_mode else self.form.step
        self.fitted_at = fitted_at
        self._anchor: int | None = None
        self._anchored_for: tuple[int, int] | None = None  # the stretch of results over which that is the right one
        receipts = next(each for each in ledger.receipts.values() if each.results is results)
        self.metric = receipts.metric
        self._pending = Pending(ledger, receipts, 1 / fitted.likelihood.usual_variance)
        self._foresees = _foresees(fitted) and not use.window

    @property
    def parts(self) -> Mapping[str, "Estimate"]:
        """The estimate of each metric that it is of."""
        return {self.metric: self}

    def catch_up(self, exactly: bool) -> None:
        """Take in every result. Unless `exactly`, a few are taken one by one even where a build is due."""
        results = self.results
        stretch = results.count // self._step, results.bulk
        if stretch != self._anchored_for:
            anchor = self.anchor_now()
            may_wait = not (exactly or self.use.window or self._seeks_mode) and results.count - self.done < BULK
            if self._anchor is None or (anchor != self._anchor and not may_wait):
                self.build(anchor)
            if anchor == self._anchor:
                self._anchored_for = stretch
        self.advance(results.count)

    def conservative(self, exactly: bool) -> "Estimate | None":
        """The same results under the conservative fit, if the model has one. `exactly` is as for `catch_up`."""
        if self.twin is None and self.fitted.conservative:
            self.twin = self.under(self.fitted.conservative)
        if self.twin:
            self.twin.catch_up(exactly)
        return self.twin

    def under(self, fitted: FittedModel) -> "Estimate":
        """One for the same results under another fit, which is only read. It is yet to be built."""
        return Estimate(self.ledger, self.results, fitted, self.use._replace(draws=False, bounds=False), self.fitted_at)

    def anchor_now(self) -> int:
        """The count of results from which a `build` should start."""
        results = self.results
        if self.use.window:
            return results.count
        if self._seeks_mode:
            return max(self.fitted_at, results.bulk, last_multiple(results.count, 1))
        return max(self.fitted_at, self.form.anchor(results.count, len(results.seen), results.bulk))

    def build(self, count: int) -> None:
        """Start afresh from the first `count` results. Until the estimate is in use, that needs no lock."""
        with one_thread():
            self.posterior = self._built(self.form, count, self.since)
        self.done = self._anchor = count
        self._notable: Points | None = None
        self._kept: Start | None = None  # from where the variance is carried on
        self._update = self.fitted.likelihood.updates(partial(self.results.series, count), self.moments)

    def advance(self, count: int) -> None:
        """Take in results one by one, up to `count`."""
        while self.done < count:
            if self.ledger.turnover.foreseen_from and self.done == self._foreseen_from():
                self._kept = Start(self.posterior.fork(), self.done)
            point_id, reward, weight, time, error, block = self.results.one(self.done)
            target, precision, block = self._update(point_id, reward, weight, error, block)
            self.posterior.observe(self.ledger.points.point(point_id), target, precision, time, block)
            self.done += 1

    def expecting(self, time: float) -> Posterior:
        """The posterior as of a time, with its variance shrunk at the trials under way."""
        posterior = self.posterior.as_of(time)
        if self.ledger.pending or self.ledger.failures.streaks:
            is_carried = self._kept and self._kept.results == self._foreseen_from() and self.done == self.results.count
            return self._pending.condition(Start(posterior, self.done), self._kept if is_carried else None, time)
        return posterior

    def moments(self, point_id: int, block: int) -> tuple[float, float]:
        """The mean and the variance of what a result measures: f at its point, and its block's effect."""
        mean, variance = self.posterior.moments(self.ledger.points.point(point_id))
        of_block = 0.0 if block == NO_BLOCK else self.fitted.prior.block_variance
        return mean, abs(variance) + of_block

    def fresh(self) -> list[Result]:
        """The latest results that came with no ask between them."""
        return [self.results.one(index) for index in self.results.fresh(self.done)]

    def notable(self) -> Points:
        """The points in the space that had done best, or been played most, at the last build."""
        if self._notable is None:
            groups = pool(self.results.series(self._anchor or 0))
            actions = (self.ledger.points.actions[id] for id in groups.point_ids[groups.notable(NOTABLE)])
            self._notable = Points.of([action.point for action in actions if action.offerable], len(self.space.columns))
        return self._notable

    def played(self, lists_arms: bool, distinct: int) -> Points:
        """The first `distinct` points to get a result, contexts included, to read a posterior at. It needs no lock."""
        ids = self.results.first_seen(distinct)
        if self.every_arm is not None and lists_arms and not self._off_list:
            return self.every_arm.only(self.ledger.points.locate(ids).arms)
        return self.ledger.points.locate(ids[-MAX_PLAYED:])

    def everywhere(self, count: int, since: int = 0) -> Posterior:
        """A posterior from the results `since` one count up to another, that covers every point. It needs no lock."""
        fitted = self.fitted
        with one_thread():
            form = form_for_any_point(fitted.model, fitted.prior, fitted.encoding, self.use.seed, self.grid)
            return self._built(form, count, since)

    def _foreseen_from(self) -> int | None:
        """The count of results after which each has shrunk the variance just as was expected of it, if there is one."""
        counts = self.ledger.turnover.foreseen_from
        return max(counts[self.metric], self._anchor or 0) if counts and self._foresees else None

    def _built(self, form: Form, count: int, since: int) -> Posterior:
        rewards = self.results.series(count, count - since if since else memory_of(self.fitted.model, self.use.window))
        last_jump = max(self.results.jumps, default=-math.inf)
        likelihood = self.fitted.likelihood
        return form.build(likelihood.observations(rewards), self.ledger.points.locate, last_jump, likelihood.laplace)


def _foresees(fitted: FittedModel) -> bool:
    """Whether a plain result has just the precision that is expected of it, and keeps it."""
    return fitted.likelihood.has_even_noise and not fitted.model.drift and not fitted.prior.block_variance
