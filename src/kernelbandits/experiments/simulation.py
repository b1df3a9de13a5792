"""One policy in one environment."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._checks import finite, shown, whole
from kernelbandits._numeric import Floats, Ints
from kernelbandits._randomness import Seed, Stream, generator
from kernelbandits.bandit import MAX_BATCH, Bandit
from kernelbandits.experiments.environment import Environment
from kernelbandits.inference.engine import Engine
from kernelbandits.model import Model
from kernelbandits.policies import Policy
from kernelbandits.study.trial import Trial

MAX_ROUNDS = 100_000_000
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
    batch, delay = whole("batch", batch, 1, MAX_BATCH), whole("delay", delay, 0)
    means = environment.means
    if not callable(means) and means.ndim == 2 and len(means) < rounds:
        raise ValueError(f"means has rows for {len(means):,} rounds, fewer than rounds={rounds:,}")
    bandit = Bandit(environment.space, model=model, policy=policy, context=environment.context, rng=rng)
    setup = bandit._study.history.setup
    bandit._guarantee.uncovered = "a simulation reads no bounds, so it need not test the model"
    errors = environment._errors(generator(setup.seed, Stream.NOISE), rounds)
    if (engine := compiled_engine(bandit, environment, rounds, batch, delay)) is not None:
        from kernelbandits.experiments.compiled import play

        arms = play(engine, np.atleast_2d(means), errors)
        return Run(arms, errors, _regret(means, arms))
    return _ask_and_tell(bandit, environment, errors, batch, delay)


def compiled_engine(bandit: Bandit, environment: Environment, rounds: int, batch: int, delay: int) -> Engine | None:
    """The bandit's engine, if the compiled loop can play this run and it is long enough to repay that."""
    plain = batch == 1 and not delay and not callable(environment.means) and environment._measurements is None
    if rounds < COMPILE_FROM or not plain or not bandit._study.history.setup.policy._compiles:
        return None
    engine = bandit._chooser(bandit._study.history).learner.current()
    return None if engine.factor is None else engine


def _regret(means: Floats, arms: Ints) -> Floats:
    if means.ndim == 1:
        return (means.max() - means)[arms]  # type: ignore[no-any-return]
    return means[: len(arms)].max(axis=1) - means[np.arange(len(arms)), arms]  # type: ignore[no-any-return]


def _ask_and_tell(bandit: Bandit, environment: Environment, errors: Floats, batch: int, delay: int) -> Run:
    means, contexts, measurements = environment.means, environment._context, environment._measurements
    rng = generator(bandit._study.history.setup.seed, Stream.CONTEXTS)
    arms, rewards, regret = np.empty(len(errors), dtype=np.int64), np.empty(len(errors)), np.empty(len(errors))
    waiting: deque[Trial] = deque()
    optima: dict[tuple[Any, ...], float] = {}
    for t in range(len(errors)):
        while t % batch == 0 and len(waiting) > delay:
            bandit.tell(waiting[0], rewards[waiting.popleft().id])
        seen = contexts.params(contexts.sample(1, rng)[0].tolist()) if contexts else {}
        waiting.append(trial := bandit.ask(context=seen or None))
        arms[t] = arm = -1 if trial.arm is None else trial.arm
        if measurements is not None:
            rewards[t] = measurements[arm][int(errors[t] * len(measurements[arm]))]
        elif not callable(means):
            rewards[t] = (means[arm] if means.ndim == 1 else means[t, arm]) + errors[t]
        else:
            mean, key = finite("means", environment._mean(trial.params | seen)), tuple(seen.values())
            if key not in optima:
                optima[key] = environment._best(seen)
            rewards[t], regret[t] = mean + errors[t], max(optima[key] - mean, 0.0)
    params = [trial.params for trial in bandit.trials] if arms[0] < 0 else None
    return Run(arms, rewards, regret if callable(means) else _regret(means, arms), params)
