"""One policy or agent in one environment."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._checks import shown, whole
from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits._phrases import counted
from kernelbandits._randomness import Seed, Stream, generator, seed_from
from kernelbandits.gp.estimate import Use
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.on_arms import ArmForm
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies import Policy
from kernelbandits.simulation.agents import Agent, AgentContender
from kernelbandits.simulation.aims import aim_of, is_plain, setup_for
from kernelbandits.simulation.checkpoints import checked_checkpoints
from kernelbandits.simulation.contenders import Contender, GoalContender, PolicyContender
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.referees import GoalReferee, Referee
from kernelbandits.simulation.truth import Truth
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.bandit import MAX_BATCH, Metrics, Values
from kernelbandits.study.setup import Setup

MAX_ROUNDS = 100_000_000  # the arrays of such a run take 2.4 GB
COMPILE_FROM = 2_000  # rounds; a shorter run is over before Numba has been imported


@dataclass(frozen=True, eq=False)
class Run:
    """What was played, round by round.

    Attributes:
        arms: The arm pulled; -1 on a box.
        rewards: The reward, with its noise. Under an objective, its value at the round's results.
        regret: The best mean less the mean of the point pulled. `regret.cumsum()` is the usual curve.
            Under constraints the best is the best feasible, and regret is never below 0.
        params: On a box, the point pulled; otherwise None.
        simple_regret: The regret of the point named as the best once all results are in, by the last round's means.
            If no feasible point is named, it is the objective's whole range.
        named_best: Whether that point is a best one; None on a box too large to list.
        checkpoints: The rounds after which a point was named. The last round is one of them.
        simple_curve: The simple regret at each checkpoint. It is NaN before the first result has come back, and before
            the end for an `Agent` whose `best()` is not `anytime`.
        metrics: Each metric's results, if the environment has metrics; otherwise None.
        violations: Whether the point pulled breaks a constraint, by the true means; None without constraints.
        named_feasible: Whether the point named at the end truly meets the constraints; None without any.
    """

    arms: Ints
    rewards: Floats
    regret: Floats
    params: list[dict[str, Any]] | None = None
    simple_regret: float = math.nan
    named_best: bool | None = None
    checkpoints: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    simple_curve: Floats = field(default_factory=lambda: np.empty(0))
    metrics: dict[str, Floats] | None = None
    violations: Bools | None = None
    named_feasible: bool | None = None

    def __repr__(self) -> str:
        broken = "" if self.violations is None else f", {counted(int(self.violations.sum()), 'violation')}"
        return f"Run({len(self.regret):,} rounds, total regret {self.regret.sum():,.4g}{broken})"


def simulate(
    environment: Environment,
    policy: Policy | Agent | None = None,
    *,
    rounds: int,
    model: Model | None = None,
    batch: int = 1,
    delay: int = 0,
    rng: Seed = None,
    checkpoints: Iterable[int] = (),
    metrics: Metrics | None = None,
    objective: str | None = None,
    constraints: str | Sequence[str] | None = None,
    direction: Literal["maximize", "minimize"] = "maximize",
    baseline: int | Values | None = None,
    safe: bool = False,
    conservative: float | None = None,
    max_step: float | None = None,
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
        checkpoints: Rounds after which to measure simple regret, besides the last.
        metrics: Those of the environment's metrics that are measured, or a `Model` for each; by default all.
        objective: As in `Bandit`, but only one. Regret is measured in it.
        constraints: As in `Bandit`. Regret is against the best point that truly meets them, and violations are counted.
        direction: As in `Bandit`.
        baseline: As in `Bandit`. Like the next three, it does not bind an `Agent`.
        safe: As in `Bandit`.
        conservative: As in `Bandit`.
        max_step: As in `Bandit`.
    """
    if not isinstance(environment, Environment):
        raise TypeError(f"environment must be an Environment, got {shown.repr(environment)}")
    rounds = whole("rounds", rounds, 1, MAX_ROUNDS)
    batch = whole("batch", batch, 1, MAX_BATCH)
    delay = whole("delay", delay, 0)
    checkpoints = checked_checkpoints(checkpoints, rounds)
    environment._check_lasts(rounds)
    seed = seed_from(rng)
    aim = aim_of(
        metrics=metrics,
        objective=objective,
        constraints=constraints,
        direction=direction,
        baseline=baseline,
        safe=safe,
        conservative=conservative,
        max_step=max_step,
    )
    referee: Referee | GoalReferee
    contender: Contender
    if not is_plain(environment, aim):
        setup = setup_for(environment, policy, model, seed, aim)
        referee = GoalReferee(environment, setup.goal, seed, rounds)
        contender = (
            _agent(policy, environment, model, rounds, seed) if isinstance(policy, Agent) else GoalContender(setup)
        )
    elif isinstance(policy, Agent):
        referee, contender = Referee(environment, seed, rounds), _agent(policy, environment, model, rounds, seed)
    else:
        setup = setup_for(environment, policy, model, seed, aim)
        if parts := compiled_parts(setup, environment, rounds, batch, delay):
            return _compiled(setup, parts, environment, checkpoints)
        referee, contender = Referee(environment, seed, rounds), PolicyContender(setup)
    return _ask_and_tell(contender, referee, environment, seed, checkpoints, batch, delay)


def compiled_parts(
    setup: Setup, environment: Environment, rounds: int, batch: int, delay: int
) -> tuple[FittedModel, ArmForm] | None:
    """What the compiled loop needs, if it can play this run and the run is long enough to repay compiling."""
    is_simple = batch == 1 and not delay and not callable(environment.means) and environment._measurements is None
    model = setup.model
    if rounds < COMPILE_FROM or not is_simple or not setup.policy._compiles or has_link(model) or model.drift:
        return None
    if setup.watches_for_drift(setup.goal.primary_metric) and np.ndim(environment.means) > 1:
        return None  # the compiled loop does not watch, which matters only where the means change
    with one_thread():
        fitted = Surrogate(setup.new_ledger().dataset(), model, Use(setup.seed)).first_fit()
        form = ArmForm.if_it_suits(model, fitted.prior, fitted.encoding, setup.policy._needs.draws)
    return None if form is None else (fitted, form)


def _agent(agent: Agent, environment: Environment, model: Model | None, rounds: int, seed: int) -> AgentContender:
    player = agent.factory(environment.space, model or Model(), rounds, generator(seed, Stream.AGENT))
    return AgentContender(player, environment._space, agent.anytime)


def _compiled(
    setup: Setup, parts: tuple[FittedModel, ArmForm], environment: Environment, checkpoints: tuple[int, ...]
) -> Run:
    from kernelbandits.simulation.compiled import play

    rewards = environment._errors(generator(setup.seed, Stream.NOISE), checkpoints[-1])
    arms, named = play(setup, *parts, np.atleast_2d(environment.means), environment._noise, rewards, checkpoints)
    truth, rounds = Truth(environment), np.array(checkpoints)
    curve = truth.regret_of_arms(named, rounds - 1)
    return Run(arms, rewards, truth.regret_of_arms(arms), None, curve.item(-1), not curve[-1], rounds, curve)


def _ask_and_tell(
    contender: Contender,
    referee: Referee | GoalReferee,
    environment: Environment,
    seed: int,
    checkpoints: tuple[int, ...],
    batch: int,
    delay: int,
) -> Run:
    rng = generator(seed, Stream.CONTEXTS)
    rounds = checkpoints[-1]
    arms = np.empty(rounds, dtype=np.int64)
    simple = dict.fromkeys(checkpoints, math.nan)
    params = []
    seen: dict[str, Any] = {}
    told = 0
    for t in range(rounds):
        while t % batch == 0 and t - told > delay:
            contender.tell(told, referee.result(told))
            told += 1
        if t in simple and told and contender.is_anytime:
            simple[t] = referee.judge(contender.best(seen), t - 1, seen).simple_regret
        seen = environment._next_context(rng)
        pull = contender.ask(seen)
        arms[t] = arm = NO_ARM if pull.arm is None else pull.arm
        referee.pay(pull, arm, t, seen)
        if arm == NO_ARM:
            params.append(pull.params)
    for late in range(told, rounds):
        contender.tell(late, referee.result(late))
    simple[rounds], is_feasible = referee.judge(contender.best(seen), rounds - 1, seen)
    return Run(
        arms,
        referee.rewards,
        referee.regret,
        params or None,
        simple_regret=simple[rounds],
        named_best=None if environment._space.rows is None else is_feasible and not simple[rounds],
        checkpoints=np.array(checkpoints),
        simple_curve=np.array(list(simple.values())),
        metrics=referee.metrics,
        violations=referee.violations,
        named_feasible=None if referee.violations is None else is_feasible,
    )
