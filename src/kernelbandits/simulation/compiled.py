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
from kernelbandits.answers.merit import DOUBT_LIMIT, merit
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.policies.outlook import Outlook
from kernelbandits.posterior import root
from kernelbandits.posterior.base import deviation
from kernelbandits.posterior.on_arms import ArmForm
from kernelbandits.posterior.pooling import Series
from kernelbandits.simulation.noise import Noise, noisy
from kernelbandits.study.setup import Setup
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


_on_belief(overload_attribute, "std", lambda belief: deviation(belief.state.variance))
_on_belief(overload_attribute, "incumbent", _incumbent)
_on_belief(overload_method, "draw", lambda belief: root.combine(belief.state, belief.normals))
_on_belief(overload_method, "covariance", lambda belief, index: root.covariance(belief.state, index))


def _greedy(fingerprint: str) -> Callable[..., Floats]:
    def steps(state: root.Root, precision: float, rounds: int) -> Floats:
        _ = fingerprint
        return greedy_steps(state, precision, rounds)

    return steps


def _loop(score: Callable[..., Any], fingerprint: str) -> Callable[..., None]:
    compilable(score)

    def loop(
        settings: Settings,
        state: root.Root,
        model: tuple[float, float, float],
        first: int,
        planned: Floats,
        normals: Floats,
        means: Floats,
        scatter: tuple[Floats, bool],
        pulls: Ints,
        order: Ints,
        arms: Ints,
        rewards: Floats,
    ) -> None:
        """Play the rounds after the `first`. `rewards` comes in holding the errors; `order` lists the arms played."""
        _ = fingerprint
        noise, norm_bound, regularizer = model
        scales, is_binary = scatter
        distinct = (pulls > 0).sum()
        for i in range(len(arms)):
            belief = CompiledBelief(
                state=state,
                normals=normals[i % len(normals)],
                played=order[:distinct],
                mean=state.mean,
                round=first + i + 1,
                gain=state.scalars[root.GAIN],
                noise=noise,
                norm_bound=norm_bound,
                regularizer=regularizer,
                arms=len(state.mean),
                planned=planned[i],
            )
            arms[i] = arm = score(settings, belief).argmax()
            rewards[i] = noisy(means[i % len(means), arm], arm, rewards[i], scales, is_binary)
            root.observe(state, arm, rewards[i], 1 / regularizer)
            pulls[arm] += 1
            if pulls[arm] == 1:
                order[distinct] = arm
                distinct += 1

    return loop


def play(
    setup: Setup, fitted: FittedModel, form: ArmForm, means: Floats, noise: Noise, rewards: Floats
) -> tuple[Ints, int]:
    """The arms played, and the best at the end.

    `rewards` comes in holding the errors. `means` has one row, or one for each round.
    """
    policy = setup.policy
    likelihood = fitted.likelihood
    assert isinstance(likelihood, Gaussian)
    loop = compiled(f"play_{type(policy).__name__}", partial(_loop, type(policy).score))
    settings = Settings(**{name: getattr(policy, name) for name in Settings._fields if hasattr(policy, name)})
    model = likelihood.noise, fitted.norm_bound, likelihood.regularizer
    scatter = noise.scales, noise.is_binary
    outlook = Outlook(fitted, steps=lambda *arguments: compiled("greedy", _greedy)(*arguments))
    normals = Normals(setup.seed)
    arms = np.empty(len(rewards), dtype=np.int64)
    pulls = np.zeros(means.shape[1], dtype=np.int64)
    order = np.zeros_like(pulls)
    start = 0
    with one_thread():
        while start < len(arms):
            if start == form.anchor(start, distinct=0, bulk=0):  # as in ask and tell
                ones = np.broadcast_to(1.0, start)
                state = form.root_of(likelihood.pseudo_all(Series(arms[:start], rewards[:start], ones, ones)))
            stop = min(len(arms), start - start % form.step + form.step)
            draws = np.empty((1, 0))
            if policy._needs.draws:
                draws = normals.rows(start, len(form.factor))
                stop = min(stop, start + len(draws))
            planned = policy._plan(outlook, np.arange(start + 1, stop + 1))
            part = slice(start, stop)
            rows = means if len(means) == 1 else means[part]
            loop(settings, state, model, start, planned, draws, rows, scatter, pulls, order, arms[part], rewards[part])
            start = stop
    std = deviation(state.variance)
    return arms, int(merit(state.mean, std, std[pulls > 0].max(), DOUBT_LIMIT).argmax())
