"""The simulator's compiled loop. It calls the very scores and updates that ask and tell use."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.fitting.gaussian import pseudo_by_mean
from kernelbandits.policies import Policy
from kernelbandits.posterior import root
from kernelbandits.simulation.noise import noisy
from kernelbandits.simulation.stand_ins import CompiledBelief, CompiledFit, Settings
from kernelbandits.theory.gain import greedy_steps


class Player(NamedTuple):
    """What a policy plays by, from one fit to the next.

    Attributes:
        pulls: The count of each arm's.
        pooled: A row of `Pooled` for each arm; kept up to date only under a likelihood that is not linear.
        trust: The weight of a result at each arm.
    """

    settings: Settings
    state: root.Root
    fitted: CompiledFit
    pulls: Ints
    pooled: Floats
    trust: Floats
    off_centre: Floats
    missed_peak_chances: Floats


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
    return compiled(f"play_{kind.__name__}", partial(_loop, getattr(kind, "_compiled_score", kind.score)))  # type: ignore[no-any-return]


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
        settings, state, fitted, pulls, pooled, trust, off_centre, missed_peak_chances = player
        means, scales, is_binary, arms, rewards = world
        likelihood: Any = fitted.likelihood
        arm = arms[done - 1] if done else 0
        for t in range(done, start + len(planned)):
            i = t - start
            belief = CompiledBelief(
                state=state,
                normals=normals[i % len(normals)],
                played=played,
                mean=state.mean,
                round=t + 1,
                gain=state.scalars[root.GAIN],
                noise=likelihood.noise,
                norm_bound=fitted.norm_bound,
                regularizer=likelihood.regularizer,
                arms=len(pulls),
                planned=planned[i],
                fitted=fitted,
                off_centre=off_centre,
                missed_peak_chances=missed_peak_chances,
                pulls=pulls,
                latest=(arm, rewards[t - 1]),
            )
            arms[t] = arm = score(settings, belief).argmax()
            rewards[t] = reward = noisy(means[t % len(means), arm], arm, rewards[t], scales, is_binary)
            if likelihood.is_linear:
                target, precision = likelihood.pseudo(reward, trust[arm])
            else:
                earlier = pooled[arm, 0], pooled[arm, 1], pooled[arm, 2]
                (target, precision), later = pseudo_by_mean(likelihood, earlier, reward, 1.0, trust[arm])
                pooled[arm, 0], pooled[arm, 1], pooled[arm, 2] = later
            root.observe(state, arm, target, precision)
            pulls[arm] += 1
            if pulls[arm] == 1:
                return t + 1
        return start + len(planned)

    return loop
