"""Worlds that are played one trial, or one batch, at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from kernelbandits import spaces
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import SquaredExponential
from kernelbandits.simulation.experiments.claims.calibration.world import (
    Choice,
    World,
    asking,
    bump,
    coordinates,
    geometric,
    named,
    on_arms,
    on_cube,
)
from kernelbandits.simulation.experiments.claims.problems import KernelSum
from kernelbandits.study.bandit import Bandit

LINE = np.linspace(0, 1, 20)


def _noisy_arms(table: Any, means: Floats, noise: Callable[[Any], float], **rest: Any) -> World:
    """`noise` gives the error of a pull of an arm."""
    return on_arms(table, means, asking(lambda trial, _: means[trial.arm] + noise(trial.arm)), **rest)


def _noisy_cube(inputs: int, mean: Callable[[Floats, int], float], noise: float, rng: Generator, **rest: Any) -> World:
    """The optimum is 1."""
    play = asking(lambda trial, t: mean(coordinates(trial), t) + rng.normal(0, noise))
    return on_cube(inputs, mean, 1.0, play, **rest)


# Smooth functions with normal noise.


def hill(rng: Generator) -> World:
    """One hill over 20 arms."""
    means = bump(LINE, rng.uniform(0.1, 0.9), 0.3)
    return _noisy_arms({"x": LINE}, means, lambda _: rng.normal(0, 0.1), looks=geometric(5, 80, 13), tolerance=0.1)


def bowl(rng: Generator) -> World:
    """A quadratic in two inputs."""
    centre = rng.uniform(0.1, 0.9, 2)
    looks = geometric(5, 80, 13)
    return _noisy_cube(2, lambda x, _: 1 - 2 * ((x - centre) ** 2).sum(), 0.05, rng, looks=looks, tolerance=0.05)


def dome(rng: Generator) -> World:
    """A bell in four inputs, of which two matter most."""
    centre, widths = rng.uniform(0.15, 0.85, 4), np.array([0.4, 0.5, 1.0, 2.0])
    looks = geometric(6, 96, 13)
    return _noisy_cube(4, lambda x, _: bump(x, centre, widths).prod(), 0.04, rng, looks=looks, tolerance=0.07)


def faint_hill(rng: Generator) -> World:
    """One hill over 20 arms, in noise that is half its height."""
    means = bump(LINE, rng.uniform(0.1, 0.9), 0.3)
    return _noisy_arms({"x": LINE}, means, lambda _: rng.normal(0, 0.5), looks=geometric(10, 160, 13), tolerance=0.15)


def few_arms(rng: Generator) -> World:
    """Six unrelated arms, of which the best leads three others by less than the noise."""
    means = rng.permutation([0.15, 0, 0, 0, -0.3, -0.5])
    return _noisy_arms(named(6), means, lambda _: rng.normal(0, 0.2), looks=geometric(10, 160, 13), tolerance=0.14)


def many_equal(rng: Generator) -> World:
    """Thirty equal arms, of which the luckiest is named."""
    return _noisy_arms(named(30), np.zeros(30), lambda _: rng.normal(), looks=geometric(10, 300, 8), tolerance=0.5)


# Noise that is not normal.


def coins(rng: Generator) -> World:
    """Four arms pay 0 or 1, one at 30% and the others at 10%, with no likelihood named."""
    means = rng.permutation([0.3, 0.1, 0.1, 0.1])
    play = asking(lambda trial, _: float(rng.random() < means[trial.arm]))
    return on_arms(named(4), means, play, looks=geometric(10, 150, 9), tolerance=0.15)


def rare_sales(rng: Generator) -> World:
    """The best of four arms pays twice the mean of the next, but sells only 5% of the time."""
    chances, means, spreads = np.array([[0.5, 0.3, 0.2, 0.05], [1.0, 0.8, 0.7, 2.0], [0.3, 0.5, 0.5, 1.0]])

    def pull(trial: Choice, _: int) -> float:
        chance, spread = chances[trial.arm], spreads[trial.arm]
        return float((rng.random() < chance) * means[trial.arm] / chance * rng.lognormal(-(spread**2) / 2, spread))

    return on_arms(named(4), means, asking(pull), looks=[50, 150, 500, 1500], tolerance=0.5)


def outage(rng: Generator) -> World:
    """The arm that looks the best of four is the worst, because 3% of its pulls meet an outage."""
    usual = np.array([-1.0, -1.1, -1.2, -0.6])

    def pull(trial: Choice, _: int) -> float:
        return float(rng.normal(usual[trial.arm], 0.05) - 30 * (trial.arm == 3 and rng.random() < 0.03))

    looks = [20, 50, 150, 400]
    return on_arms(named(4), usual - [0, 0, 0, 0.9], asking(pull), looks=looks, tolerance=0.15, blind=looks[:2])


def heavy_tails(rng: Generator) -> World:
    """A hill with Student's t noise of three degrees of freedom."""
    means = bump(LINE, rng.uniform(0.1, 0.9), 0.3)
    looks = geometric(10, 200, 6)
    return _noisy_arms({"x": LINE}, means, lambda _: 0.15 * rng.standard_t(3), looks=looks, tolerance=0.15)


def noisy_winner(rng: Generator) -> World:
    """Eight arms, whose noise grows tenfold from the worst to the best."""
    ranks = rng.permutation(np.linspace(0, 1, 8))
    looks = geometric(15, 300, 6)
    return _noisy_arms(named(8), ranks, lambda arm: rng.normal(0, 0.1 * 10 ** ranks[arm]), looks=looks, tolerance=0.2)


def latencies(rng: Generator) -> World:
    """Times that span two decades over 40 settings, with lognormal noise of 20%."""
    x = np.linspace(0, 1, 40)
    means = 10 * np.exp(6 * np.abs(x - rng.uniform(0.2, 0.8)))
    play = asking(lambda trial, _: means[trial.arm] * rng.lognormal(-0.02, 0.2))
    return on_arms({"x": x}, means, play, {"direction": "minimize"}, looks=geometric(10, 100, 6), tolerance=2.5)


def plates(rng: Generator) -> World:
    """Yields of 120 reactions, in daily batches of eight that share an effect. Days are told as times."""
    solvent, base, heat = np.indices((6, 4, 5)).reshape(3, -1)
    score = rng.normal(0, 0.8, 6)[solvent] + rng.normal(0, 0.5, (6, 4))[solvent, base]
    means = 100 / (1 + np.exp(0.2 * (heat - rng.uniform(0, 4)) ** 2 - score))

    def play(bandit: Bandit, day: int) -> None:
        effect = rng.normal(0, 5)
        for trial in bandit.ask_batch(8, time=day):
            bandit.tell(trial, means[trial.arm] + effect + rng.normal(0, 2))

    table = {"solvent": solvent.astype(str), "base": base.astype(str), "heat": heat}
    return on_arms(table, means, play, looks=[2, 3, 5, 8], tolerance=6.0)


# Functions that mislead a fit.


def dropped_category(rng: Generator) -> World:
    """The better of two optimisers is poor at the settings that suit the other."""

    def loss(choice: Choice, _: int) -> float:
        optimiser, rate, momentum, beta, width = choice.params.values()
        if optimiser == "sgd":
            own = 0.05 + 0.08 * (np.log10(rate / (1 - momentum)) + 0.5) ** 2 + 0.5 * (momentum - 0.85) ** 2
        else:
            own = 0.10 + 0.08 * (np.log10(rate) + 3) ** 2 + 0.3 * (beta - 0.95) ** 2
        return float(own + 0.01 * (np.log2(width) - 7) ** 2)

    space = {
        "optimiser": spaces.Choice(["sgd", "adam"]),
        "rate": spaces.Real(1e-5, 1, log=True),
        "momentum": spaces.Real(0, 0.99),
        "beta": spaces.Real(0.5, 0.999),
        "width": spaces.Integer(8, 512, log=True),
    }
    baseline = dict(zip(space, ("adam", 3e-3, 0.5, 0.75, 64), strict=True))
    settings = {"space": space, "direction": "minimize", "baseline": baseline}
    play = asking(lambda trial, t: loss(trial, t) + rng.normal(0, 0.005))
    return World(settings, loss, lambda _: 0.05, play, looks=[15, 30, 50, 100], tolerance=0.03)


def three_methods(rng: Generator) -> World:
    """Each of three methods has a hill of its own in two numbers, and the hills lie anywhere."""
    heights, centres = rng.permutation([1.0, 0.8, 0.6]), rng.uniform(0.1, 0.9, (3, 2))

    def mean(choice: Choice, _: int) -> float:
        method, *x = choice.params.values()
        return float(heights[method] - 2 * ((x - centres[method]) ** 2).sum())

    space = {"method": spaces.Choice([0, 1, 2]), "x": spaces.Real(0, 1), "y": spaces.Real(0, 1)}
    settings = {"space": space, "baseline": {"method": 0, "x": 0.5, "y": 0.5}}
    play = asking(lambda trial, t: mean(trial, t) + rng.normal(0, 0.03))
    return World(settings, mean, lambda _: 1.0, play, looks=[15, 30, 50, 80], tolerance=0.1)


def ledge(rng: Generator) -> World:
    """A flat ledge at 0.4 covers a third of a square. A small cone elsewhere rises to 1, and the rest pays 0."""
    peak = rng.uniform([0.55, 0.15], 0.85)

    def mean(x: Floats, _: int) -> float:
        return max(0.4 * (x[0] < 1 / 3), 1 - float(np.linalg.norm(x - peak)) / 0.15)

    looks = [20, 50, 100, 200]
    return _noisy_cube(2, mean, 0.02, rng, looks=looks, tolerance=0.2, blind=looks[:2])


def corner_log(rng: Generator) -> World:
    """A log of 200 results from one corner of a square is imported first. The hill lies in the opposite corner."""
    peak = rng.uniform(0.6, 0.9, 2)

    def mean(x: Floats, _: int) -> Any:
        return np.maximum(bump(x, peak, 0.25).prod(axis=-1), 0.3 * bump(x, 0.1, 0.2).prod(axis=-1))

    world = _noisy_cube(2, mean, 0.05, rng, looks=[1, 10, 20, 40], tolerance=0.2)

    def play(bandit: Bandit, t: int) -> None:
        if t == 1:
            x = rng.uniform(0, 0.25, (200, 2))
            bandit.observe_table({"x0": x[:, 0], "x1": x[:, 1], "reward": mean(x, t) + rng.normal(0, 0.05, len(x))})
        world.play(bandit, t)

    return replace(world, play=play, settings={**world.settings, "baseline": {"x0": 0.1, "x1": 0.1}})


# Functions that move.


def slow_drift(rng: Generator) -> World:
    """The peak moves steadily across nine arms in 300 rounds."""
    x = np.linspace(0, 1, 9)

    def means(t: int) -> Floats:
        return bump(x, 0.2 + 0.6 * t / 300, 0.4)  # type: ignore[no-any-return]

    play = asking(lambda trial, t: means(t)[trial.arm] + rng.normal(0, 0.2))
    return on_arms({"x": x}, means, play, looks=[20, 40, 100, 150, 225, 300], tolerance=0.2, blind=[100, 150])


def jump(rng: Generator) -> World:
    """The peak jumps across nine arms in round 240 of 300."""
    x = np.linspace(0, 1, 9)

    def means(t: int) -> Floats:
        return bump(x, 0.25 if t < 240 else 0.75, 0.4)  # type: ignore[no-any-return]

    play = asking(lambda trial, t: means(t)[trial.arm] + rng.normal(0, 0.2))
    return on_arms({"x": x}, means, play, looks=[30, 100, 230, 270, 300], tolerance=0.2)


def jump_on_a_box(rng: Generator) -> World:
    """The peak of a hill in two inputs jumps in round 80 of 150."""
    before, after = rng.uniform(0.1, 0.4, 2), rng.uniform(0.6, 0.9, 2)

    def mean(x: Floats, t: int) -> Any:
        return bump(x, before if t < 80 else after, 0.5).prod()

    return _noisy_cube(2, mean, 0.08, rng, looks=[30, 75, 120, 150], tolerance=0.2)


# Outcome constraints.


def _limited(rng: Generator, safe: bool, looks: list[int]) -> World:
    x = np.linspace(0, 1, 30)
    f, g = (KernelSum.drawn(SquaredExponential(0.2), 1, 2.0, rng)(x[:, None]) for _ in range(2))
    limit = float(np.quantile(g, 1 / 3))
    baseline = int(rng.choice(np.flatnonzero(g > np.median(g))))
    settings = {"metrics": ["f", "g"], "objective": "f", "constraints": f"g >= {limit!r}"}
    play = asking(lambda trial, _: {"f": rng.normal(f[trial.arm], 0.05), "g": rng.normal(g[trial.arm], 0.05)})
    world = on_arms({"x": x}, f, play, settings | {"safe": safe, "baseline": baseline}, looks=looks, tolerance=0.15)
    return replace(world, optimum=lambda _: f[g >= limit].max(), is_feasible=lambda choice: g[choice.arm] >= limit)


def limit(rng: Generator) -> World:
    """Reward and constraint are smooth functions on 30 arms, of which a third break the constraint."""
    return _limited(rng, safe=False, looks=[10, 20, 40, 80])


def safe_play(rng: Generator) -> World:
    """The same under `safe=True`."""
    return _limited(rng, safe=True, looks=[10, 25, 60])


def budget(rng: Generator) -> World:
    """The reward rises in two inputs, and a noisy cost that rises too is limited, so the constraint binds."""
    slopes = rng.uniform(0.5, 1.5, 2)

    def pull(trial: Choice, _: int) -> dict[str, Any]:
        x = coordinates(trial)
        return {"gain": rng.normal(slopes @ x, 0.05), "cost": rng.normal(x @ x, 0.05)}

    optimum = 0.8 * float(np.linalg.norm(slopes))
    world = on_cube(2, lambda x, _: slopes @ x, optimum, asking(pull), looks=[10, 20, 40], tolerance=0.15)
    settings = {**world.settings, "metrics": ["gain", "cost"], "objective": "gain", "constraints": "cost <= 0.64"}
    return replace(world, settings=settings, is_feasible=lambda choice: (coordinates(choice) ** 2).sum() <= 0.64)
