"""One fitted model's posterior, which takes in a metric's results as they come."""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits.gp import censoring
from kernelbandits.gp.dataset import BULK, Dataset
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.posterior.base import Form, Posterior, last_multiple
from kernelbandits.gp.posterior.by_arm import ArmWeights
from kernelbandits.gp.posterior.forms import choose_form, form_for_any_point, form_on_basis
from kernelbandits.gp.posterior.grid import Grid, stage_of
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool
from kernelbandits.gp.schedule import memory_of
from kernelbandits.spaces.points import Points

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
        only_highest_bound: Whether all that a round wants is the point with the highest upper confidence bound.
        defers: Whether fits are left to a `Refitting`, so that no ask waits for one.
        is_in_ratio: Whether the metric appears in a ratio, and so is kept on the side of 0 where its results lie.
    """

    seed: int
    draws: bool = False
    window: int | None = None
    grid: bool = False
    only_highest_bound: bool = False
    defers: bool = False
    is_in_ratio: bool = False

    @property
    def for_reading(self) -> "Use":
        """For a posterior that no policy plays by."""
        return self._replace(draws=False, only_highest_bound=False)


class Checkpoint(NamedTuple):
    """A `posterior` after so many `results`."""

    posterior: Posterior
    results: int


class Estimate:
    """It is for one fit, and for the space as it was. Unless its form `is_small`, hold `one_thread` around its use.

    The posterior is built at once from the results up to an *anchor*, and takes in the later ones one by one.

    Attributes:
        posterior: After the first `done` results, once there has been a `build`.
        fitted_at: The count of results that the fit took in.
        by_time: Whether the fit took each time for a block.
        since: The count of results at the start that it leaves out.
        conservative_estimate: That of `under_conservative_fit`, once that has been wanted.
        every_arm: Those of a listed space; otherwise None.
        grid: That of a box which is played on one; otherwise None.
        arm_count: The number of arms, or `NOMINAL_ARMS`.
    """

    posterior: Posterior

    def __init__(self, data: Dataset, fitted: FittedModel, use: Use, fitted_at: int = 0, since: int = 0) -> None:
        self.data = data
        self.fitted = fitted
        self.use = use
        self.fitted_at = fitted_at
        self.by_time = bool(fitted.prior.block_variance) and not data.has_blocks
        self.since = since
        self.done = 0
        self.conservative_estimate: Estimate | None = None
        self.space = fitted.encoding.space
        self.arm_count = NOMINAL_ARMS if self.space.rows is None else len(self.space.rows)
        self.every_arm = None if self.space.rows is None else Points.every_arm(self.space)
        self._off_list = data.points.trials_outside > 0
        with one_thread():
            self.grid = (
                Grid.if_it_suits(fitted.prior.kernel, fitted.encoding, stage_of(fitted_at)) if use.grid else None
            )
            self.form = choose_form(
                fitted.model,
                fitted.prior,
                fitted.encoding,
                fitted.rate,
                np.asarray(data.times[:fitted_at]),
                seed=use.seed,
                for_draws=use.draws,
                off_list=self._off_list,
                for_bounds=use.only_highest_bound,
                grid=self.grid,
            )
        is_linearised = fitted.likelihood.laplace is not None or data.has_bounds
        self._seeks_mode = is_linearised and not fitted.model.learned  # as no refit does so
        self._step = 1 if use.window or self._seeks_mode else self.form.step
        self._anchor: int | None = None
        self._anchored_until = 0  # the count of results up to which that stays right, unless a bulk of them comes
        self._bulk = 0
        self._built_so_far: Checkpoint | None = None  # if the form builds by chunks, at the end of the latest whole one
        self._order = np.empty(0, dtype=int)  # in which that took its first results
        # A checkpoint spares each ask a pass over the pending trials, and is exact if all results have the same noise.
        # With contexts thousands may be pending, so one is kept there whatever the noise, until the next build.
        is_even = fitted.likelihood.has_even_noise or fitted.encoding.seldom_repeats
        has_level = bool(fitted.prior.block_variance) and not self.form.chunk
        ages = fitted.model.drift and not self.form.hardly_drifts
        self._keeps_checkpoint = is_even and not (has_level or ages or use.window)

    def catch_up(self, as_for_ask: bool) -> None:
        """Take in every result. Unless `as_for_ask`, a rebuild that is due may wait, which changes only rounding."""
        data = self.data
        if data.size >= self._anchored_until or data.bulk_end != self._bulk:
            self._build_if_due(as_for_ask)
        self.advance(data.size)

    def anchor_now(self) -> int:
        """The count of results from which a `build` should start."""
        data = self.data
        if self.use.window:
            return data.size
        if self._seeks_mode:
            return max(self.fitted_at, data.bulk_end, last_multiple(data.size, 1))
        return max(self.fitted_at, self.form.anchor(data.size, data.distinct, data.bulk_end))

    def build(self, count: int) -> None:
        """Start afresh from the first `count` results. Until the estimate is in use, that needs no lock."""
        with one_thread():
            self.posterior = self._built(self.form, count, self.since)
        self.done = self._anchor = count
        self._notable: Points | None = None
        self._checkpoint: Checkpoint | None = None
        self._update = self.fitted.likelihood.updates(
            lambda: self.data.series(count, self.form.chunk or None).uncensored(), self.moments
        )

    def advance(self, count: int) -> None:
        """Take in results one by one, up to `count`."""
        data = self.data
        blocks = data.time_blocks if self.by_time else data.blocks
        while (row := self.done) < count:
            if data.as_expected_from is not None and row == self._checkpoint_due():
                self._checkpoint = Checkpoint(self.posterior.fork(), row)
            point_id = data.point_ids[row]
            if data.sides[row]:
                block, result = blocks[row], data.series_at(slice(row, row + 1))
                target, precision = censoring.site_of_one(self.fitted, result, *self.moments(point_id, block))
            else:
                target, precision, block = self._update(
                    point_id, data.rewards[row], data.weights[row], data.errors[row], blocks[row]
                )
            self.posterior.observe(data.points.point(point_id), target, precision, data.times[row], block)
            self.done = row + 1

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The posterior since which every result has shrunk the variance just as its pending trial was expected to."""
        is_valid = self._checkpoint and self._checkpoint.results == self._checkpoint_due()
        return self._checkpoint if is_valid and self.done == self.data.size else None

    def under_conservative_fit(self, as_for_ask: bool) -> "Estimate | None":
        """The same results under the conservative fit, if the model has one. `as_for_ask` is as for `catch_up`."""
        if self.conservative_estimate is None and self.fitted.conservative:
            self.conservative_estimate = self.under(self.fitted.conservative)
        if self.conservative_estimate:
            self.conservative_estimate.catch_up(as_for_ask)
        return self.conservative_estimate

    def under(self, fitted: FittedModel) -> "Estimate":
        """One for the same results under another fit, which is only read. It is yet to be built."""
        return Estimate(self.data, fitted, self.use.for_reading, self.fitted_at)

    def moments(self, point_id: int, block: int) -> tuple[float, float]:
        """The mean and the variance of what a result measures: f at its point, and its block's effect."""
        mean, variance = self.posterior.moments(self.data.points.point(point_id))
        if block == NO_BLOCK:
            return mean, abs(variance)
        effect, of_effect = self.posterior.effect_of(block) or (0.0, self.fitted.prior.block_variance)
        return mean + effect, abs(variance) + of_effect

    def notable(self) -> Points:
        """The points in the space that had done best, or been played most, at the last build."""
        if self._notable is None:
            points = self.data.points
            groups = pool(self.data.series(self._anchor or 0))
            actions = points.action_indices(groups.point_ids[groups.notable(NOTABLE)])
            self._notable = points.actions.points(actions[~np.asarray(points.actions.is_outside)[actions]])
        return self._notable

    def played(self, lists_arms: bool, distinct: int) -> Points:
        """The first `distinct` points to get a result, contexts included, to read a posterior at. It needs no lock."""
        ids = self.data.first_seen(distinct)
        if self.every_arm is not None and lists_arms and not self._off_list:
            return self.every_arm.only(self.data.points.locate(ids).arms)
        return self.data.points.locate(ids[-MAX_PLAYED:])

    def everywhere(self, count: int, since: int = 0) -> Posterior:
        """A posterior from the results `since` one count up to another, that covers every point. It needs no lock."""
        fitted = self.fitted
        with one_thread():
            form = form_for_any_point(fitted.model, fitted.prior, fitted.encoding, self.use.seed, self.grid)
            return self._built(form, count, since)

    def arm_weights(self, time: float) -> ArmWeights | None:
        """The posterior as a linear model for each arm; None unless the kernel is the default one for contexts."""
        fitted, posterior = self.fitted, self.posterior
        if not (fitted.encoding.seldom_repeats and fitted.encoding.seen):
            return None
        if not self.form.chunk:
            times = np.asarray(self.data.times[: self.fitted_at])
            form = form_on_basis(fitted.model, fitted.prior, fitted.encoding, fitted.rate, times)
            posterior = self._built(form, self.done, self.since)
        return ArmWeights(posterior.as_of(time))

    def _build_if_due(self, as_for_ask: bool) -> None:
        data = self.data
        anchor = self.anchor_now()
        changes_answers = self.use.window or self._seeks_mode or self.form.chunk
        may_wait = not (as_for_ask or changes_answers) and data.size - self.done < BULK
        if self._anchor is None or (anchor != self._anchor and not may_wait):
            self.build(anchor)
        if anchor == self._anchor:
            self._anchored_until = data.size - data.size % self._step + self._step
            self._bulk = data.bulk_end

    def _checkpoint_due(self) -> int | None:
        first = self.data.as_expected_from
        return max(first, self._anchor or 0) if first is not None and self._keeps_checkpoint else None

    def _built(self, form: Form, count: int, since: int) -> Posterior:
        data, likelihood, window = self.data, self.fitted.likelihood, self.use.window
        last_jump = max(data.jumps.times, default=-math.inf)
        if form.chunk:
            return self._by_chunks(form, since or max(count - (window or count), 0), count, last_jump)
        sample = data.sample(count, count - since if since else memory_of(self.fitted.model, window), self.by_time)
        return form.build(
            censoring.observations(self.fitted, sample), data.points.locate, last_jump, likelihood.laplace
        )

    def _by_chunks(self, form: Form, start: int, count: int, last_jump: float) -> Posterior:
        """A posterior from the results between two counts.

        A build of all the results goes on from the last such build, unless it takes those in another order.
        """
        data, likelihood = self.data, self.fitted.likelihood
        is_whole = form is self.form and not start
        # Later results are not sorted, or each one that came late would send the build back to the start.
        sortable = max(self.fitted_at, data.import_end) if is_whole else count
        order = start + form.order(np.asarray(data.times[start:sortable]))

        def results(first: int, stop: int) -> Series:
            """Those at these positions in the build, which begins with the rows in `order`."""
            rows = np.arange(first, stop)
            rows[: max(start + len(order) - first, 0)] = order[first - start : stop - start]
            return censoring.observations(self.fitted, data.sample_at(rows, self.by_time))

        def extended(earlier: Checkpoint, stop: int) -> Posterior:
            later = results(earlier.results, stop)
            return form.extended(earlier.posterior, later, data.points.locate, likelihood.laplace)

        so_far = self._built_so_far if is_whole and np.array_equal(order, self._order) else None
        if so_far is None or so_far.results > count:
            so_far = Checkpoint(form.build(results(start, start), data.points.locate, last_jump), start)
        while (stop := so_far.results + form.chunk) <= count:
            so_far = Checkpoint(extended(so_far, stop), stop)
        if is_whole:
            self._built_so_far, self._order = so_far, order
        return extended(so_far, count)
