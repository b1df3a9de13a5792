"""Worlds with a context. Each run draws one more visitor, and every answer is read in that visitor's context."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from kernelbandits import spaces
from kernelbandits._numeric import Floats
from kernelbandits.simulation.experiments.claims.calibration.world import Play, World, bump, named, on_arms, on_cube
from kernelbandits.spaces import Real, Vector
from kernelbandits.study.bandit import Bandit

Visitor = Callable[[], tuple[dict[str, Any], Floats]]
"""Draws a context, and gives it with the mean reward of each arm."""


def _on_arms(table: Any, declared: Mapping[str, Any], visitor: Visitor, play: Play, **rest: Any) -> World:
    context, means = visitor()
    return on_arms(table, means, play, {"context": declared}, context=context, **rest)


def _serving(visitor: Visitor, pull: Callable[[Any], float]) -> Play:
    """One ask and one tell in each round. `pull` gives a noisy result from a mean."""

    def play(bandit: Bandit, _: int) -> None:
        context, means = visitor()
        trial = bandit.ask(context=context)
        bandit.tell(trial, pull(means[trial.arm]))

    return play


def _clicking(rng: Generator, size: int, arms: int, level: float) -> Visitor:
    """The logit is linear in a vector. It has a part that all arms share, and each arm's own."""
    slopes = (0.7 * rng.normal(size=size) + rng.normal(size=(arms, size))) / size**0.5
    levels = rng.normal(level, 0.3, arms)

    def visitor() -> tuple[dict[str, Any], Floats]:
        user = rng.normal(size=size)
        return {"user": user}, special.expit(levels + slopes @ user)

    return visitor


def dose_by_weight(rng: Generator) -> World:
    """The best dose, on a continuous range, rises with a patient's weight."""
    slope = rng.uniform(0.3, 0.7)

    def mean(dose: float, weight: float) -> Any:
        return bump(dose, 0.15 + slope * (weight - 40) / 80, 0.3)

    def play(bandit: Bandit, _: int) -> None:
        weight = rng.uniform(40, 120)
        trial = bandit.ask(context={"weight": weight})
        bandit.tell(trial, rng.normal(mean(trial.params["x0"], weight), 0.1))

    probe = rng.uniform(40, 120)
    world = on_cube(1, lambda x, _: mean(x[0], probe), 1.0, play, looks=[10, 30, 90, 350], tolerance=0.1)
    return replace(world, settings={**world.settings, "context": {"weight": Real(40, 120)}}, context={"weight": probe})


def ten_doses(rng: Generator) -> World:
    """The best of ten doses depends on two of five inputs."""
    doses, shares = np.linspace(0, 1, 10), rng.permutation([0.6, 0.4, 0, 0, 0])
    declared = {f"c{i}": Real() for i in range(5)}

    def visitor() -> tuple[dict[str, Any], Floats]:
        values = rng.random(5)
        return dict(zip(declared, values.tolist(), strict=True)), bump(doses, shares @ values, 0.3)

    play = _serving(visitor, lambda mean: rng.normal(mean, 0.1))
    return _on_arms({"dose": doses}, declared, visitor, play, looks=[40, 200, 700], tolerance=0.1)


def clicks(rng: Generator) -> World:
    """Five items are clicked at about 20%, by a logit that is linear in 12 numbers."""
    visitor = _clicking(rng, 12, 5, level=-1.7)
    play = _serving(visitor, lambda mean: float(rng.random() < mean))
    return _on_arms(named(5), {"user": Vector(12)}, visitor, play, looks=[50, 300, 1200], tolerance=0.15)


def wide_log(rng: Generator) -> World:
    """The same with 128 numbers, from a log that gains 1,500 rows of uniform play each day."""
    visitor, names = _clicking(rng, 128, 5, level=-1.7), named(5)["name"]

    def play(bandit: Bandit, _: int) -> None:
        seen = [(*visitor(), rng.integers(5)) for _ in range(1500)]
        rows = [{"name": names[arm], "reward": rng.random() < means[arm], **context} for context, means, arm in seen]
        bandit.observe_table(rows)

    return _on_arms(named(5), {"user": Vector(128)}, visitor, play, looks=[1, 3], tolerance=0.15)


def idle_context(rng: Generator) -> World:
    """Four items are clicked at 5 to 12%, and eight inputs have no bearing on that."""
    means = rng.permutation([0.12, 0.08, 0.06, 0.05])

    def visitor() -> tuple[dict[str, Any], Floats]:
        return {"user": rng.normal(size=8)}, means

    play = _serving(visitor, lambda mean: float(rng.random() < mean))
    return _on_arms(named(4), {"user": Vector(8)}, visitor, play, looks=[100, 1200], tolerance=0.03)


def shops(rng: Generator) -> World:
    """Each of 150 shops has its own best of three offers. An age matters too, and so does its being missing."""
    by_shop = rng.normal(0, 0.5, (150, 1)) + rng.normal(0, 0.5, (150, 3))
    by_age, if_missing = rng.normal(0, 0.3, (2, 3))

    def visitor() -> tuple[dict[str, Any], Floats]:
        shop, age = int(rng.integers(150)), rng.normal(40, 12) if rng.random() < 0.8 else None
        return {"shop": shop, "age": age}, by_shop[shop] + (if_missing if age is None else by_age * (age - 40) / 12)

    declared = {"shop": spaces.Choice([], other=True), "age": Real()}
    play = _serving(visitor, lambda mean: rng.normal(mean, 0.5))
    return _on_arms(named(3), declared, visitor, play, looks=[150, 1200], tolerance=0.4)


def threshold(rng: Generator) -> World:
    """The means of three offers change places abruptly, where one of three inputs passes a threshold."""
    edge, means = rng.uniform(0.3, 0.7), rng.permutation([1.0, 0.6, 0.2])

    def visitor() -> tuple[dict[str, Any], Floats]:
        values = rng.random(3)
        return {"user": values}, np.roll(means, int(values[0] > edge))

    play = _serving(visitor, lambda mean: rng.normal(mean, 0.3))
    return _on_arms(named(3), {"user": Vector(3)}, visitor, play, looks=[60, 300], tolerance=0.2)


def skewed_spend(rng: Generator) -> World:
    """Each of four offers is linear in the logarithm of a customer's spend, which is given raw and has a long tail."""
    levels, slopes = rng.normal(0, 0.3, (2, 4))

    def visitor() -> tuple[dict[str, Any], Floats]:
        logarithm = rng.normal(0, 1.2)
        return {"spend": 50 * np.exp(logarithm)}, levels + slopes * logarithm

    play = _serving(visitor, lambda mean: rng.normal(mean, 0.4))
    return _on_arms(named(4), {"spend": Real()}, visitor, play, looks=[60, 300], tolerance=0.2)


def hours(rng: Generator) -> World:
    """Each of four messages peaks at its own hour of the day, and each of six regions has a level of its own."""
    peaks, levels = rng.uniform(0, 24, 4), rng.normal(0, 0.5, 6)

    def visitor() -> tuple[dict[str, Any], Floats]:
        hour, region = rng.uniform(0, 24), int(rng.integers(6))
        return {"hour": hour, "region": region}, levels[region] + 0.5 * np.cos(np.pi * (hour - peaks) / 12)

    declared = {"hour": Real(0, 24), "region": spaces.Choice(list(range(6)))}
    play = _serving(visitor, lambda mean: rng.normal(mean, 0.3))
    return _on_arms(named(4), declared, visitor, play, looks=[60, 300], tolerance=0.2)


def basket(rng: Generator) -> World:
    """The same long tail, but each offer is linear in the spend itself."""
    levels, slopes = rng.normal(0, 0.3, (2, 4))

    def visitor() -> tuple[dict[str, Any], Floats]:
        spend = 50 * rng.lognormal()
        return {"spend": spend}, levels + slopes * spend / 100

    play = _serving(visitor, lambda mean: rng.normal(mean, 0.4))
    return _on_arms(named(4), {"spend": Real()}, visitor, play, looks=[60, 300], tolerance=0.2)


def sensors(rng: Generator) -> World:
    """Six sensors read nearly the same. Three settings depend on their mean, and on the gap between two of them."""
    levels, by_mean, by_gap = rng.normal(0, 0.3, (3, 3))

    def visitor() -> tuple[dict[str, Any], Floats]:
        common, own = rng.normal(), rng.normal(size=6)
        return {"readings": 20 + 5 * common + 0.5 * own}, levels + by_mean * common + by_gap * (own[0] - own[1])

    play = _serving(visitor, lambda mean: rng.normal(mean, 0.4))
    return _on_arms(named(3), {"readings": Vector(6)}, visitor, play, looks=[60, 300], tolerance=0.2)


def new_tastes(rng: Generator) -> World:
    """Three offers are linear in six numbers, and their slopes are drawn again in round 500."""
    slopes, probe = rng.normal(0, 0.3, (2, 3, 6)), rng.normal(size=6)

    def means(t: int, user: Floats = probe) -> Floats:
        return slopes[int(t >= 500)] @ user  # type: ignore[no-any-return]

    def play(bandit: Bandit, t: int) -> None:
        user = rng.normal(size=6)
        trial = bandit.ask(context={"user": user})
        bandit.tell(trial, float(means(t, user)[trial.arm] + rng.normal(0, 0.4)))

    settings = {"context": {"user": Vector(6)}}
    looks = [450, 550, 1100]
    return on_arms(named(3), means, play, settings, context={"user": probe}, looks=looks, tolerance=0.3, blind=[550])
