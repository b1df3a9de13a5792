"""A compiled run. Python fits the model and builds the posterior when a bandit would, and `loop.py` plays between."""

from dataclasses import replace

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Floats, Ints
from kernelbandits._randomness import Normals
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.likelihoods.gaussian import Gaussian, pooled_by_point
from kernelbandits.gp.posterior.base import deviation
from kernelbandits.gp.posterior.on_arms import ArmForm
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.inference.recommendation import Penalty, penalty
from kernelbandits.policies import AutoUCB
from kernelbandits.policies.auto import AutoInputs
from kernelbandits.policies.centre import Centre
from kernelbandits.policies.gain_schedule import GainSchedule
from kernelbandits.policies.space_filling import chance_of_missed_peak
from kernelbandits.simulation.loop import Player, World, compiled_greedy_steps, loop_for
from kernelbandits.simulation.noise import Noise
from kernelbandits.simulation.recommending import may_be_overruled, recommended_after
from kernelbandits.simulation.refits import Refits
from kernelbandits.simulation.stand_ins import CompiledGaussian, Settings, like
from kernelbandits.spaces.distances import MAX_TRIED, Gaps
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.used import UsedPoints
from kernelbandits.study.setup import Setup


def play(
    setup: Setup,
    fitted: FittedModel,
    form: ArmForm,
    means: Floats,
    noise: Noise,
    rewards: Floats,
    checkpoints: tuple[int, ...],
) -> tuple[Ints, Ints]:
    """The arms played, and the best at each checkpoint. `fitted` and its `form` are those before any result.

    `rewards` comes in holding the errors. `means` has one row, or one for each round.
    """
    world = World(means, noise.scales, noise.is_binary, np.empty(len(rewards), dtype=np.int64), rewards)
    with one_thread():
        return world.arms, np.array(_Run(setup, fitted, form, world).play(checkpoints))


class _Run:
    """It goes in stages, each from one build of the posterior to the next."""

    def __init__(self, setup: Setup, fitted: FittedModel, form: ArmForm, world: World) -> None:
        self._setup = setup
        self._fitted = fitted
        self._form = form
        self._world = world
        self._gains = GainSchedule(fitted, compiled_greedy_steps)
        self._normals = Normals(setup.seed)
        self._centre = Centre(setup.goal, setup.seed)
        self._loop = loop_for(setup.policy)
        self._tried = _Tried(setup)
        self._refits = Refits(setup) if setup.model.learned else None

    def play(self, checkpoints: tuple[int, ...]) -> list[int]:
        """Gives the best arm at each checkpoint. The last of them is the last round."""
        rounds = len(self._world.arms)
        done, named = self._refits.open(self._world, checkpoints) if self._refits else (0, [])
        if done == rounds:
            return named
        player = self._build(done)
        for checkpoint in checkpoints[len(named) :]:
            while done < checkpoint:
                build = self._next_build(done)
                end = min(checkpoint, build)
                done = self._play_stage(player, done, end)
                if done < end or done == build < rounds or (self._refits and self._refits.is_due):
                    player = self._build(done)
            named.append(self._best(player, done))
        return named

    def _best(self, player: Player, done: int) -> int:
        model, mean, std = self._setup.model, player.state.mean, deviation(player.state.variance)
        best = int((mean - penalty(std, std[player.pulls > 0].max(), Penalty.under(model))).argmax())
        if may_be_overruled(model) and (mean - std).max() > mean[best]:
            return recommended_after(self._setup, self._world.arms[:done], self._world.rewards[:done])
        return best

    def _next_build(self, done: int) -> int:
        step = self._form.step
        count = done - done % step + step
        while self._form.anchor(count, distinct=0, bulk=0) != count:
            count += step
        return min(count, self._refits.next_fit()) if self._refits else count

    def _build(self, done: int) -> Player:
        world = self._world
        if self._refits and self._refits.is_due:
            estimate = self._refits.fit()
            assert isinstance(estimate.form, ArmForm) and isinstance(estimate.fitted.likelihood, Gaussian)
            noisier = estimate.fitted.likelihood.noisier
            by_arm = {estimate.data.points.point(id).arm: factor for id, factor in noisier.items()}
            self._fitted = replace(estimate.fitted, likelihood=replace(estimate.fitted.likelihood, noisier=by_arm))
            self._form = estimate.form
            self._gains = GainSchedule(self._fitted, compiled_greedy_steps)
        ones = np.broadcast_to(1.0, done)
        results = Series(world.arms[:done], world.rewards[:done], ones, ones)
        likelihood = self._fitted.likelihood
        assert isinstance(likelihood, Gaussian)
        arms = world.means.shape[1]
        pulls = np.bincount(results.point_ids, minlength=arms)
        pooled = np.zeros((arms, 3))
        if not likelihood.is_linear:
            pooled[pulls > 0] = pooled_by_point(likelihood, results)[1]
        weights = np.ones(arms)
        weights[list(likelihood.noisier)] /= list(likelihood.noisier.values())
        self._tried.update(np.flatnonzero(pulls))
        latest = np.array([[0.0, 0.0, 1.0, np.inf]])
        if done:
            latest[0] = world.arms[done - 1], world.rewards[done - 1], 1.0, pulls[world.arms[done - 1]]
        compiled = like(CompiledGaussian, likelihood)
        return Player(
            settings=like(Settings, self._setup.policy),
            inputs=self._auto_inputs(compiled, pulls, latest) if isinstance(self._setup.policy, AutoUCB) else None,
            state=self._form.root_of(likelihood.observations(results)),
            likelihood=compiled,
            norm_bound=self._fitted.norm_bound,
            pulls=pulls,
            latest=latest,
            pooled=pooled,
            weights=weights,
        )

    def _auto_inputs(self, likelihood: CompiledGaussian, pulls: Ints, latest: Floats) -> AutoInputs:
        setup = self._setup
        arms = Points.every_arm(setup.space)
        distances = self._centre.squared_distances(arms) if setup.model.kernel is None else np.zeros(len(arms))
        inputs = AutoInputs(
            likelihood, self._fitted.spread, self._fitted.prior.fitted_std, is_listed=True, off_centre=distances
        )
        return inputs._replace(missed_peak_chances=self._tried.chances, trials=pulls, latest=latest)

    def _play_stage(self, player: Player, done: int, end: int) -> int:
        """Gives the count of rounds done: the `end`, unless a surprise calls for a fit before that."""
        world = self._world
        while done < end:
            stop = min(end, done + self._form.step)
            normals = np.empty((1, 0))
            if self._setup.policy._needs.draws:
                normals = self._normals.rows(done, len(self._form.factor))
                stop = min(stop, done + len(normals))
            errors = world.rewards[done:stop].copy()
            self._play_rounds(player, done, stop, normals)
            if self._refits and (surprise := self._refits.take(world, stop)):
                world.rewards[surprise:stop] = errors[surprise - done :]
                return surprise
            done = stop
        return done

    def _play_rounds(self, player: Player, start: int, stop: int, normals: Floats) -> None:
        planned = self._setup.policy._plan(self._gains, np.arange(start + 1, stop + 1))
        done = start
        while done < stop:
            done = self._loop(player, self._world, start, done, planned, normals, self._tried.arms)
            arm = self._world.arms.item(done - 1)
            if player.pulls[arm] == 1:
                self._tried.update(np.append(self._tried.arms, arm))


class _Tried:
    """The `arms` that have been pulled, and for the default each arm's chance of a missed peak."""

    def __init__(self, setup: Setup) -> None:
        assert setup.space.rows is not None
        self._space = setup.space
        self._rows = setup.space.rows
        self._is_wanted = isinstance(setup.policy, AutoUCB)
        self.arms = np.empty(0, dtype=np.int64)
        self.chances = np.zeros(len(self._rows))
        self._gaps = Gaps(UsedPoints(self._space, None))

    def update(self, arms: Ints) -> None:
        """`chances` is changed in place, as the compiled loop holds it."""
        self.arms = arms
        if self._is_wanted and 0 < len(arms) <= MAX_TRIED:
            self.chances[:] = chance_of_missed_peak(self._space, self._gaps.of_arms(self._rows[arms]))
        else:
            self.chances[:] = 0.0
