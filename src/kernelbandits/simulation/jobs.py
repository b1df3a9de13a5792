"""One run of a comparison: all that a worker is sent."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._checks import shown
from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.model import Model
from kernelbandits.policies import Policy
from kernelbandits.simulation.agents import Agent
from kernelbandits.simulation.aims import Aim, is_plain, setup_for
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.simulate import compiled_parts, simulate

World: TypeAlias = Environment | tuple[Environment, Model]
Source: TypeAlias = World | Callable[[np.random.Generator], World]

QUICK_ROUND = 1e-4  # seconds, roughly, under a fixed model
SLOW_ROUND = 2e-3  # under a learned one; an agent is taken to be as slow
FITS_OF_A_RUN = 0.5  # the rest of a compiled run leaves the GIL free


class Player(NamedTuple):
    """A policy or an agent, with any model of its own, and how its results come back."""

    policy: Policy | Agent
    model: Model | None
    batch: int
    delay: int


class Tally(NamedTuple):
    """What is kept of a `Run`: sums up to `kept_rounds`, and `named_best` as 1, 0 or NaN.

    The last two are None without constraints.
    """

    curve: Floats
    simple_curve: Floats
    named_best: float
    violations: Floats | None = None
    named_feasible: float | None = None


def kept_rounds(rounds: int) -> Ints:
    """At most 200 rounds, which draw a smooth curve on a linear axis and on a logarithmic one."""
    if rounds <= 200:
        return np.arange(1, rounds + 1)
    return np.unique(np.rint([np.geomspace(1, rounds, 100), np.linspace(1, rounds, 100)]).astype(np.int64))


@dataclass(frozen=True, eq=False)
class Job:
    """Its randomness follows from the seed, the environment's name and the trial, so it is the same for all players."""

    environment: str
    policy: str
    trial: int
    source: Source
    player: Player
    model: Model | None
    rounds: int
    seed: int
    modules: Mapping[str, str]  # the digest of each of the user's modules that the run depends on
    checkpoints: tuple[int, ...]
    aim: Aim

    def _rng(self, purpose: int) -> np.random.Generator:
        name = int.from_bytes(hashlib.sha256(self.environment.encode(errors="replace")).digest()[:16])
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(purpose, self.trial, name)))

    def _world(self) -> tuple[Environment, Model | None]:
        world = self.source(self._rng(0)) if callable(self.source) else self.source
        match world:
            case Environment():
                return world, self.player.model or self.model
            case (Environment() as environment, Model() as model):
                return environment, self.player.model or model
        raise TypeError(f"expected an Environment or (Environment, Model), got {shown.repr(world)}")

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        where = f"policy {self.policy!r} in environment {self.environment!r}, trial {self.trial}"
        try:
            with one_thread():
                yield
        except Exception as error:
            if type(error) in (ValueError, TypeError):
                raise type(error)(f"{where}: {error}") from error
            error.add_note(f"while running {where}")
            raise

    def rehearse(self) -> float:
        """Refuse settings that cannot run. Gives a rough guess at the seconds spent holding the GIL."""
        with self._named_errors():
            environment, model = self._world()
            policy, _, batch, delay = self.player
            if not is_plain(environment, self.aim):
                setup_for(environment, policy, model, 0, self.aim)
                return self.rounds * SLOW_ROUND
            if isinstance(policy, Agent):
                return self.rounds * SLOW_ROUND
            setup = setup_for(environment, policy, model, 0, self.aim)
            if compiled_parts(setup, environment, self.rounds, batch, delay) is not None:
                return FITS_OF_A_RUN if setup.model.learned else 0.0
            return self.rounds * (SLOW_ROUND if setup.model.learned else QUICK_ROUND)

    def run(self) -> Tally:
        policy, _, batch, delay = self.player
        with suppress(TypeError):  # whatever a policy remembers must not leak into the next run, if it can be copied
            policy = copy.deepcopy(policy)
        with self._named_errors():
            environment, model = self._world()
            rng = self._rng(1)
            run = simulate(
                environment,
                policy,
                rounds=self.rounds,
                model=model,
                batch=batch,
                delay=delay,
                rng=rng,
                checkpoints=self.checkpoints,
                **self.aim,
            )
        named_best = np.nan if run.named_best is None else float(run.named_best)
        kept = kept_rounds(self.rounds) - 1
        tally = Tally(run.regret.cumsum()[kept], run.simple_curve, named_best)
        if run.violations is None:
            return tally
        return tally._replace(
            violations=run.violations.cumsum(dtype=float)[kept], named_feasible=float(bool(run.named_feasible))
        )
