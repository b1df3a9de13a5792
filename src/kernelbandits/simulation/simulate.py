"""One policy or agent in one environment."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._checks import shown, whole
from kernelbandits._numeric import Floats, Ints
from kernelbandits._randomness import Seed, Stream, generator, seed_from
from kernelbandits.gp.estimate import Use
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.on_arms import ArmForm
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.simulation.agents import Agent, AgentContender
from kernelbandits.simulation.contenders import Contender, PolicyContender
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.truth import Truth
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.bandit import MAX_BATCH
from kernelbandits.study.setup import Setup

MAX_ROUNDS = 100_000_000  # the arrays of such a run take 2.4 GB
COMPILE_FROM = 2_000  # rounds; a shorter run is over before Numba has been imported


@dataclass(frozen=True, eq=False)
class Run:
    """What was played, round by round.

    Attributes:
        arms: The arm pulled; -1 on a box.
        rewards: The reward, with its noise.
        regret: The best mean less the mean of the point pulled. `regret.cumsum()` is the usual curve.
        params: On a box, the point pulled; otherwise None.
        simple_regret: The regret of the point named as the best once all results are in, by the last round's means.
        named_best: Whether that point is a best one; None on a box too large to list.
    """

    arms: Ints
    rewards: Floats
    regret: Floats
    params: list[dict[str, Any]] | None = None
    simple_regret: float = math.nan
    named_best: bool | None = None

    def __repr__(self) -> str:
        return f"Run({len(self.regret):,} rounds, total regret {self.regret.sum():,.4g})"


def simulate(
    environment: Environment,
    policy: Policy | Agent | None = None,
    *,
    rounds: int,
    model: Model | None = None,
    batch: int = 1,
    delay: int = 0,
    rng: Seed = None,
) -> Run:
    """Play `policy` for some rounds. It chooses as a `Bandit` with the same `rng` does.

    A long run of a built-in policy on arms is compiled. The noise depends on `rng` and the
    round alone, so policies given one seed meet the same noise.

    Args:
        environment: The means and the noise.
        policy: The rule, or an `Agent`; by default `AutoUCB()`.
        rounds: How many points are pulled.
        model: What the policy assumes; by default everything is learned.
        batch: How many points are chosen before any of their results is seen.
        delay: By how many rounds each result is late.
        rng: A seed or a NumPy generator.
    """
    if not isinstance(environment, Environment):
        raise TypeError(f"environment must be an Environment, got {shown.repr(environment)}")
    rounds = whole("rounds", rounds, 1, MAX_ROUNDS)
    batch = whole("batch", batch, 1, MAX_BATCH)
    delay = whole("delay", delay, 0)
    means = environment.means
    if not callable(means) and means.ndim == 2 and len(means) < rounds:
        raise ValueError(f"means has rows for {len(means):,} rounds, fewer than rounds={rounds:,}")
    seed = seed_from(rng)
    errors = environment._errors(generator(seed, Stream.NOISE), rounds)
    if isinstance(policy, Agent):
        player = policy.factory(environment.space, model or Model(), rounds, generator(seed, Stream.AGENT))
        return _ask_and_tell(AgentContender(player, environment._space), environment, seed, errors, batch, delay)
    setup = setup_for(environment, policy, model, seed)
    if (parts := compiled_parts(setup, environment, rounds, batch, delay)) is None:
        return _ask_and_tell(PolicyContender(setup), environment, seed, errors, batch, delay)

    from kernelbandits.simulation.compiled import play

    arms, best = play(setup, *parts, np.atleast_2d(means), environment._noise, errors)
    truth = Truth(environment)
    simple_regret = truth.regret_of_arms(np.array([best]), first=rounds - 1).item()
    return Run(arms, errors, truth.regret_of_arms(arms), None, simple_regret, not simple_regret)


def setup_for(environment: Environment, policy: Policy | None, model: Model | None, seed: int) -> Setup:
    """That of a `Bandit` in this environment."""
    model = Model() if model is None else model
    policy = AutoUCB() if policy is None else policy
    return Setup(environment._space, environment._context, model, policy, seed=seed)


def compiled_parts(
    setup: Setup, environment: Environment, rounds: int, batch: int, delay: int
) -> tuple[FittedModel, ArmForm] | None:
    """What the compiled loop needs, if it can play this run and the run is long enough to repay compiling."""
    is_plain = batch == 1 and not delay and not callable(environment.means) and environment._measurements is None
    model = setup.model
    if rounds < COMPILE_FROM or not is_plain or not setup.policy._compiles or has_link(model) or model.drift:
        return None
    if setup.watches_for_drift(setup.goal.primary_metric) and np.ndim(environment.means) > 1:
        return None  # the compiled loop does not watch, which matters only where the means change
    with one_thread():
        fitted = Surrogate(setup.new_ledger().dataset(), model, Use(setup.seed)).first_fit()
        form = ArmForm.if_it_suits(model, fitted.prior, fitted.encoding, setup.policy._needs.draws)
    return None if form is None else (fitted, form)


def _ask_and_tell(
    contender: Contender, environment: Environment, seed: int, errors: Floats, batch: int, delay: int
) -> Run:
    truth = Truth(environment)
    rng = generator(seed, Stream.CONTEXTS)
    rounds = len(errors)
    arms = np.empty(rounds, dtype=np.int64)
    rewards = np.empty(rounds)
    regret = np.empty(rounds)
    params = []
    told = 0
    for t in range(rounds):
        while t % batch == 0 and t - told > delay:
            contender.tell(told, rewards.item(told))
            told += 1
        seen = environment._next_context(rng)
        pull = contender.ask(seen)
        arms[t] = arm = NO_ARM if pull.arm is None else pull.arm
        mean, regret[t] = truth.mean_and_regret(pull, t, seen)
        rewards[t] = environment._reward(mean, arm, errors.item(t))
        if arm == NO_ARM:
            params.append(pull.params)
    for late in range(told, rounds):
        contender.tell(late, rewards.item(late))
    _, simple_regret = truth.mean_and_regret(contender.best(seen), rounds - 1, seen)
    named_best = None if environment._space.rows is None else not simple_regret
    return Run(arms, rewards, regret, params or None, simple_regret, named_best)
