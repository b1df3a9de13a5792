"""The fits of a learned model in a compiled run, which keeps no ledger. They are the ones that a bandit would make."""

import math
from dataclasses import replace

import numpy as np

from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.gaussian import Gaussian
from kernelbandits.fitting.grouping import Sample
from kernelbandits.goal import REWARD
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.posterior.on_arms import ArmForm
from kernelbandits.posterior.pooling import NO_BLOCK
from kernelbandits.simulation.contenders import PolicyContender
from kernelbandits.simulation.loop import World
from kernelbandits.simulation.noise import noisy
from kernelbandits.spaces.points import Points
from kernelbandits.study.setup import Setup
from kernelbandits.surrogate.schedule import next_refit, schedule
from kernelbandits.surrogate.surrogate import FitJob


class Refits:
    """Keeps the results as a ledger does, with the points numbered in the order first played."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._encoding = Encoding(setup.model, setup.space, None)
        self._opener = PolicyContender(setup)
        self._results = self._opener.ledger.results()
        self._ids: dict[int, int] = {}  # by arm
        self._fitted_at = -1

    def open(self, world: World) -> int:
        """Play by ask and tell while all rewards are equal, for which the default has another rule. Gives the count."""
        while not self._results.varied and (t := self._results.count) < len(world.arms):
            arm = self._opener.ask({}).arm
            assert arm is not None
            world.arms[t] = arm
            mean = world.means[t % len(world.means), arm]
            world.rewards[t] = noisy(mean, arm, world.rewards[t], world.scales, world.is_binary)
            self._opener.tell(t, world.rewards.item(t))
            self._ids.setdefault(arm, len(self._ids))
        return self._results.count

    @property
    def is_due(self) -> bool:
        return schedule(self._setup.model, self._results).results != self._fitted_at

    def next_fit(self) -> int:
        """The count of results at which one will be due, unless a surprise comes first."""
        return next_refit(self._results.count)

    def take(self, world: World, stop: int) -> int | None:
        """Take in the rounds before `stop`. If one is a surprise, take no more, and give the count so far."""
        results = self._results
        ids = self._ids
        played = slice(results.count, stop)
        for arm, reward in zip(world.arms[played].tolist(), world.rewards[played].tolist(), strict=True):
            t = results.count
            results.append(ids.setdefault(arm, len(ids)), reward, 1.0, t, math.nan, NO_BLOCK, t + 1)
            if results.surprise > t:
                return t + 1
        return None

    def fit(self) -> tuple[FittedModel, ArmForm]:
        """The fit that is due, with its noisier points given by arm."""
        setup = self._setup
        arms = list(self._ids)
        plan = schedule(setup.model, self._results)
        locate = Points.every_arm(setup.space).take(np.array(arms)).take
        sample = Sample(self._results.series(plan.results), locate, [])
        fitted, self._results.fit = FitJob(setup.model, self._encoding, setup.sign, REWARD, sample, plan).run()
        self._fitted_at = plan.results
        form = ArmForm.if_it_suits(setup.model, fitted.prior, self._encoding, setup.policy._needs.draws)
        assert form is not None and isinstance(fitted.likelihood, Gaussian)
        noisier = {arms[id]: factor for id, factor in fitted.likelihood.noisier.items()}
        return replace(fitted, likelihood=replace(fitted.likelihood, noisier=noisier)), form
