"""The fits of a learned model in a compiled run, which keeps no ledger. They are the ones that a bandit would make."""

import numpy as np

from kernelbandits.gp.adapting import recognises_binary
from kernelbandits.gp.dataset import Dataset, Told
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.simulation.contenders import PolicyContender
from kernelbandits.simulation.loop import World
from kernelbandits.simulation.noise import noisy
from kernelbandits.spaces.used import UsedPoints
from kernelbandits.study.setup import Setup

AT_ONCE = 128  # rounds; fewer are quicker to take in one by one


class Refits:
    """Adds the rounds played to the dataset of a `Surrogate`, which says when to fit and does so."""

    def __init__(self, setup: Setup) -> None:
        self._opener = PolicyContender(setup)
        (self._surrogate,) = self._opener.chooser.surrogates.values()
        self._has_given_fit = False

    def open(self, world: World, checkpoints: tuple[int, ...]) -> tuple[int, list[int]]:
        """Play by ask and tell for as long as the compiled loop cannot.

        That is while all rewards are equal, when the default plays at random, and while they may be modelled as 0 or 1.
        It gives the count of rounds, and the best arm at each of the checkpoints among them.
        """
        named: list[int] = []
        while self._must_ask() and (t := self._opener.ledger.told) < len(world.arms):
            arm = self._opener.ask({}).arm
            assert arm is not None
            world.arms[t] = arm
            mean = world.means[t % len(world.means), arm]
            world.rewards[t] = noisy(mean, arm, world.rewards[t], world.scales, world.is_binary)
            self._opener.tell(t, world.rewards.item(t))
            if t + 1 == checkpoints[len(named)]:
                named.append(self._best())
        return self._opener.ledger.told, named

    def _best(self) -> int:
        arm = self._opener.best({}).arm
        assert arm is not None
        return arm

    def _must_ask(self) -> bool:
        data = self._opener.ledger.dataset()
        return not data.varied or data.drifts or (data.may_be_binary and recognises_binary(self._surrogate.model))

    @property
    def is_due(self) -> bool:
        """The first always is, even if a recommendation during `open` has made it already."""
        return not self._has_given_fit or self._surrogate.overdue() is not None

    def next_fit(self) -> int:
        """The count of results at which one will be due, unless a surprise comes first."""
        return self._surrogate.schedule.next_count()

    def take(self, world: World, stop: int) -> int | None:
        """Take in the rounds before `stop`. If one is a surprise, take no more, and give the count so far."""
        start = self._surrogate.data.size
        if stop - start >= AT_ONCE:
            _extend(self._surrogate.data, world, stop)
            if self._surrogate.schedule.last_surprise() <= start:
                return None
            self._go_back(world, start)
        data, last_surprise = self._surrogate.data, self._surrogate.schedule.last_surprise
        played = zip(world.arms[start:stop].tolist(), world.rewards[start:stop].tolist(), strict=True)
        for t, (arm, reward) in enumerate(played, start):
            data.append(t, data.points.action_at(arm), (reward, 1, None), None, t, t + 1)
            if last_surprise() > t:
                return t + 1
        return None

    def _go_back(self, world: World, rounds: int) -> None:
        """A dataset only grows, so it is made again. Surprises are rare once there are many results."""
        old = self._surrogate
        data = Dataset(UsedPoints(old.data.points.space, None), old.data.sign)
        data.fit = old.data.fit
        _extend(data, world, rounds)
        self._surrogate = Surrogate(data, old.model, old.use)

    def fit(self) -> Estimate:
        """The estimate under the fit that is due. Its posterior is not built."""
        estimate = self._surrogate.refit_if_due()
        self._surrogate.data.fit = self._surrogate.fit
        self._has_given_fit = True
        return estimate


def _extend(data: Dataset, world: World, stop: int) -> None:
    rounds = np.arange(data.size, stop)
    told = Told(
        trial_ids=rounds,
        point_ids=data.points.actions_at(world.arms[rounds]),
        values=world.rewards[rounds],
        pulls=np.ones_like(rounds),
        errors=np.full(len(rounds), np.nan),
        sides=np.zeros_like(rounds),
        blocks=None,
        times=rounds.astype(float),
        asks=rounds + 1,
        is_timed=np.zeros(len(rounds), dtype=bool),
        forecasts={},
    )
    data.extend(told)
