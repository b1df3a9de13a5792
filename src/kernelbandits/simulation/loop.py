"""The simulator's compiled loop. It calls the very scores and updates that ask and tell use."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.gp.likelihoods.gaussian import pseudo_by_mean
from kernelbandits.gp.posterior import root
from kernelbandits.policies import Belief, Policy
from kernelbandits.simulation.noise import noisy
from kernelbandits.simulation.stand_ins import CompiledGaussian, CompiledRound, Settings
from kernelbandits.theory.gain import greedy_steps


class Player(NamedTuple):
    """What a policy plays by, from one fit to the next.

    Attributes:
        inputs: The policy's `belief.inputs`. The default's share the arrays `pulls` and `latest`.
        pulls: The count of each arm's.
        latest: One row, for the last round: the arm, the reward, its weight, and the arm's pulls.
        pooled: A row of `Pooled` for each arm; kept up to date only under a likelihood that is not linear.
        weights: The weight of a result at each arm.
    """

    settings: Settings
    inputs: Any
    state: root.Root
    likelihood: CompiledGaussian
    norm_bound: float
    pulls: Ints
    latest: Floats
    pooled: Floats
    weights: Floats


class World(NamedTuple):
    """A whole run. `means` has one row, or one for each round. A reward takes the place of its round's error."""

    means: Floats
    scales: Floats
    is_binary: bool
    arms: Ints
    rewards: Floats


Loop = Callable[[Player, World, int, int, Floats, Floats, Ints], int]


def loop_for(policy: Policy) -> Loop:
    kind = type(policy)
    return compiled(f"play_{kind.__name__}", partial(_loop, kind.score))


def compiled_greedy_steps(state: root.Root, precision: float, rounds: int) -> Floats:
    return compiled("greedy", _greedy)(state, precision, rounds)  # type: ignore[no-any-return]


def _greedy() -> Callable[..., Floats]:
    def steps(state: root.Root, precision: float, rounds: int) -> Floats:
        return greedy_steps(state, precision, rounds)

    return steps


def _loop(score: Callable[..., Any]) -> Loop:
    compilable(score)

    def loop(
        player: Player, world: World, start: int, done: int, planned: Floats, normals: Floats, played: Ints
    ) -> int:
        """Go on after the rounds `done`, and give their new count. `planned` and `normals` begin at round `start`.

        It stops early at the first pull of an arm, which changes what is `played` and the gaps between the arms tried.
        """
        settings, inputs, state, _, norm_bound, pulls, latest, pooled, weights = player
        means, scales, is_binary, arms, rewards = world
        likelihood: Any = player.likelihood
        for t in range(done, start + len(planned)):
            i = t - start
            belief = Belief(
                mean=state.mean,
                round=t + 1,
                gain=state.scalars[root.GAIN],
                noise=likelihood.noise,
                norm_bound=norm_bound,
                regularizer=likelihood.regularizer,
                arms=len(pulls),
                planned=planned[i],
                inputs=inputs,
                posterior=state,
                source=CompiledRound(normals[i % len(normals)], played),
            )
            arms[t] = arm = score(settings, belief).argmax()
            rewards[t] = reward = noisy(means[t % len(means), arm], arm, rewards[t], scales, is_binary)
            if likelihood.is_linear:
                target, precision = likelihood.pseudo(reward, weights[arm])
            else:
                earlier = pooled[arm, 0], pooled[arm, 1], pooled[arm, 2]
                (target, precision), later = pseudo_by_mean(likelihood, earlier, reward, 1.0, weights[arm])
                pooled[arm, 0], pooled[arm, 1], pooled[arm, 2] = later
            root.observe(state, arm, target, precision)
            pulls[arm] += 1
            latest[0, 0], latest[0, 1], latest[0, 3] = arm, reward, pulls[arm]
            if pulls[arm] == 1:
                return t + 1
        return start + len(planned)

    return loop
