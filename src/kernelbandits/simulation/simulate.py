"""One policy in one environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._checks import finite, shown, whole
from kernelbandits._numeric import Floats, Ints, one_thread
from kernelbandits._randomness import Seed, Stream, generator, seed_from
from kernelbandits.bandit import MAX_BATCH
from kernelbandits.decide.chooser import Chooser
from kernelbandits.fitting.fitted import FittedModel, as_stated
from kernelbandits.ledger.events import Tell
from kernelbandits.model import Model
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.posterior.on_arms import ArmForm
from kernelbandits.simulation.environment import Environment
from kernelbandits.spaces.points import NO_ARM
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
    """

    arms: Ints
    rewards: Floats
    regret: Floats
    params: list[dict[str, Any]] | None = None

    def __repr__(self) -> str:
        return f"Run({len(self.regret):,} rounds, total regret {self.regret.sum():,.4g})"


def simulate(
    environment: Environment,
    policy: Policy | None = None,
    *,
    rounds: int,
    model: Model | None = None,
    batch: int = 1,
    delay: int = 0,
    rng: Seed = None,
) -> Run:
    """Play `policy` for some rounds. It chooses as a `Bandit` with the same `rng` does.

    A long run of a built-in policy on arms, under a stated model, is compiled. The noise depends on `rng` and the
    round alone, so policies given one seed meet the same noise.

    Args:
        environment: The means and the noise.
        policy: The rule; by default `AutoUCB()`.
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
    setup = setup_for(environment, policy, model, rng)
    errors = environment._errors(generator(setup.seed, Stream.NOISE), rounds)
    if (parts := compiled_parts(setup, environment, rounds, batch, delay)) is not None:
        from kernelbandits.simulation.compiled import play

        arms = play(setup, *parts, np.atleast_2d(means), errors)
        return Run(arms, errors, _regret(means, arms))
    return _ask_and_tell(setup, environment, errors, batch, delay)


def setup_for(environment: Environment, policy: Policy | None, model: Model | None, rng: Seed) -> Setup:
    """That of a `Bandit` in this environment."""
    model = Model() if model is None else model
    policy = AutoUCB() if policy is None else policy
    return Setup(environment._space, environment._context, model, policy, seed=seed_from(rng))


def compiled_parts(
    setup: Setup, environment: Environment, rounds: int, batch: int, delay: int
) -> tuple[FittedModel, ArmForm] | None:
    """What the compiled loop needs, if it can play this run and the run is long enough to repay compiling."""
    is_plain = batch == 1 and not delay and not callable(environment.means) and environment._measurements is None
    if rounds < COMPILE_FROM or not is_plain or not setup.policy._compiles or setup.model.learned:
        return None
    with one_thread():
        fitted = as_stated(setup.model, Encoding(setup.model, setup.space, setup.context), setup.sign)
        form = ArmForm.if_it_suits(setup.model, fitted.prior, fitted.encoding, setup.policy._needs.draws)
    return None if form is None else (fitted, form)


def _regret(means: Floats, arms: Ints) -> Floats:
    if means.ndim == 1:
        return (means.max() - means)[arms]  # type: ignore[no-any-return]
    return means[: len(arms)].max(axis=1) - means[np.arange(len(arms)), arms]  # type: ignore[no-any-return]


def _ask_and_tell(setup: Setup, environment: Environment, errors: Floats, batch: int, delay: int) -> Run:
    """As through a `Bandit`, less what a simulation has no use for: a lock, a tape and tests of the model."""
    ledger = setup.new_ledger()
    chooser = Chooser(setup, ledger)
    means, contexts, measurements = environment.means, environment._context, environment._measurements
    rng = generator(setup.seed, Stream.CONTEXTS)
    arms = np.empty(len(errors), dtype=np.int64)
    rewards = np.empty(len(errors))
    regret = np.empty(len(errors))
    optima: dict[tuple[Any, ...], float] = {}
    told = 0
    for t in range(len(errors)):
        while t % batch == 0 and t - told > delay:
            ledger.apply([Tell(told, setup.checked_reward(rewards[told]))])
            told += 1
        seen = contexts.params(contexts.sample(1, rng)[0].tolist()) if contexts else {}
        ledger.apply(chooser.ask(list(seen.values()) or None, None, None))
        trial = ledger.trials[t]
        arms[t] = arm = NO_ARM if trial.arm is None else trial.arm
        if measurements is not None:
            rewards[t] = measurements[arm][int(errors[t] * len(measurements[arm]))]
        elif not callable(means):
            rewards[t] = (means[arm] if means.ndim == 1 else means[t, arm]) + errors[t]
        else:
            mean = finite("means", environment._mean(trial.params | seen))
            context = tuple(seen.values())
            if context not in optima:
                optima[context] = environment._best(seen)
            rewards[t] = mean + errors[t]
            regret[t] = max(optima[context] - mean, 0.0)
    params = [trial.params for trial in ledger.trials] if arms[0] == NO_ARM else None
    return Run(arms, rewards, regret if callable(means) else _regret(means, arms), params)
