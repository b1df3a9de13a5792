"""The simulator's compiled loop. It calls the very `score` methods and updates that ask and tell use."""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_attribute, overload_method

from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats, Ints, compilable, one_thread
from kernelbandits._randomness import Normals
from kernelbandits.inference.engine import Engine
from kernelbandits.inference.learner import ROOT_STEP, last_multiple
from kernelbandits.inference.outlook import Outlook
from kernelbandits.posterior import root
from kernelbandits.posterior.prior import pool
from kernelbandits.theory.gain import greedy_steps


class Settings(NamedTuple):
    """Stands in for a policy's `self`."""

    delta: float = math.nan
    as_published: bool = False
    bayesian: bool = False
    margin: float = 0.0


class CompiledBelief(NamedTuple):
    """Stands in for `policies.Belief`."""

    state: root.Root
    normals: Floats
    played: Ints
    mean: Floats
    round: int
    gain: float
    noise: float
    norm_bound: float
    regularizer: float
    arms: int
    planned: float


def _on_belief(register: Any, name: str, function: Callable[..., Any]) -> None:
    @wraps(function)  # Numba reads the signature
    def resolve(belief: Any, *others: Any) -> Any:
        return function if belief.instance_class is CompiledBelief else None

    register(types.NamedTuple, name, strict=False, jit_options={"error_model": "numpy"})(resolve)


def _incumbent(belief: CompiledBelief) -> Any:
    return belief.mean[belief.played].max() if len(belief.played) else belief.mean.max()


_on_belief(overload_attribute, "std", lambda belief: np.sqrt(np.abs(belief.state.variance)))
_on_belief(overload_attribute, "incumbent", _incumbent)
_on_belief(overload_method, "draw", lambda belief: root.combine(belief.state, belief.normals))
_on_belief(overload_method, "covariance", lambda belief, index: root.covariance(belief.state, index))


def _greedy(fingerprint: str) -> Callable[..., Floats]:
    def steps(state: root.Root, rounds: int) -> Floats:
        _ = fingerprint
        return greedy_steps(state, rounds)

    return steps


def _loop(score: Callable[..., Any], fingerprint: str) -> Callable[..., None]:
    compilable(score)

    def loop(
        settings: Settings,
        state: root.Root,
        model: tuple[float, float],
        first: int,
        planned: Floats,
        normals: Floats,
        means: Floats,
        pulls: Ints,
        order: Ints,
        arms: Ints,
        rewards: Floats,
    ) -> None:
        """Play the rounds after the `first`. `rewards` comes in holding their noise; `order` lists the arms played."""
        _ = fingerprint
        count, distinct = len(state.mean), (pulls > 0).sum()
        for i in range(len(arms)):
            gain, draws = state.scalars[root.GAIN], normals[i % len(normals)]
            played = order[:distinct]
            belief = CompiledBelief(
                state, draws, played, state.mean, first + i + 1, gain, *model, state.regularizer, count, planned[i]
            )
            arms[i] = arm = score(settings, belief).argmax()
            rewards[i] += means[i % len(means), arm]
            root.observe(state, arm, rewards[i])
            pulls[arm] += 1
            if pulls[arm] == 1:
                order[distinct] = arm
                distinct += 1

    return loop


def play(engine: Engine, means: Floats, rewards: Floats) -> Ints:
    """The arms played, from an engine with a `factor`. `rewards` comes in holding the noise; `means` is (1 or T, N)."""
    setup, prior = engine.history.setup, engine.regime.prior
    policy, factor, points = setup.policy, engine.factor, engine.arms
    assert factor is not None and points is not None
    loop = compiled(f"play_{type(policy).__name__}", partial(_loop, type(policy).score))
    settings = Settings(**{name: getattr(policy, name) for name in Settings._fields if hasattr(policy, name)})
    outlook, normals, model = Outlook(engine), Normals(setup.seed), (engine.regime.noise, setup.norm_bound)
    outlook.steps = lambda state, rounds: compiled("greedy", _greedy)(state, rounds)
    arms, pulls = np.empty(len(rewards), dtype=np.int64), np.zeros(len(points), dtype=np.int64)
    order, start = pulls.copy(), 0
    with one_thread():
        while start < len(arms):
            if start == last_multiple(start, ROOT_STEP):  # as in ask and tell; it stops rounding from piling up
                state = root.build(prior, points, factor, pool(arms[:start], arms[:start], rewards[:start]))
            stop, draws = min(len(arms), start + ROOT_STEP - start % ROOT_STEP), np.empty((1, 0))
            if policy._samples:
                draws = normals.rows(start, len(factor))
                stop = min(stop, start + len(draws))
            planned = policy._plan(outlook, np.arange(start + 1, stop + 1))
            planned = np.full(stop - start, math.nan) if planned is None else planned
            part = slice(start, stop)
            rows = means if len(means) == 1 else means[part]
            loop(settings, state, model, start, planned, draws, rows, pulls, order, arms[part], rewards[part])
            start = stop
    return arms
