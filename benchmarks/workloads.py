"""Work as people run it. It uses only the public API, so that `time_workloads.py` can time other commits too."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from report import peak_megabytes

import kernelbandits as kb

NOISE = 0.1
STATED = kb.Model(kb.Matern(2.5, 0.2), noise=NOISE, norm_bound=5.0)
DOSES = np.linspace(0, 1, 10)
INPUTS = [f"c{i}" for i in range(5)]


class Measured(NamedTuple):
    """The `seconds` of each round, or of the one call; and the process's peak of memory."""

    seconds: list[float]
    megabytes: float


def each_timed(step: Callable[[], object], count: int) -> list[float]:
    stamps = [time.perf_counter()]
    for _ in range(count):
        step()
        stamps.append(time.perf_counter())
    return np.diff(stamps).tolist()


def hill(x: np.ndarray) -> np.ndarray:
    return np.exp(-4 * ((x - 0.3) ** 2).mean(axis=-1))


def simulated_default(is_stated: int) -> Measured:
    """The median of three seeds."""
    points = np.random.default_rng(0).random(100)
    environment = kb.Environment(kb.Arms(points), np.sin(6 * points), noise=NOISE)
    simulate = partial(kb.simulate, environment, model=STATED if is_stated else None)
    simulate(rounds=2000, rng=0)  # compiles, or loads
    seeds = iter(range(3))
    runs = each_timed(lambda: simulate(rounds=30_000, rng=next(seeds)), 3)
    return Measured([float(np.median(runs)) / 30_000], peak_megabytes())


def visitors(seed: int) -> Iterator[tuple[dict[str, float], np.ndarray]]:
    """Each one's context, and the mean reward of each dose. Two of the five inputs matter."""
    rng = np.random.default_rng(seed)
    while True:
        values = rng.random(len(INPUTS))
        best_dose = 0.6 * values[0] + 0.4 * values[1]
        yield dict(zip(INPUTS, values.tolist(), strict=True)), np.exp(-((DOSES - best_dose) ** 2) / 0.08)


def contextual_bandit(seed: int = 0) -> kb.Bandit:
    return kb.Bandit(kb.Arms(DOSES), context=dict.fromkeys(INPUTS, kb.Real(0, 1)), rng=seed)


def with_context(pending: int, rounds: int) -> Measured:
    """After 2,000 results. Each round asks for one trial, and tells the oldest."""
    bandit = contextual_bandit()
    rng = np.random.default_rng(0)
    stream = visitors(1)
    waiting = []

    def ask() -> None:
        context, means = next(stream)
        trial = bandit.ask(context=context)
        waiting.append((trial, means[trial.arm] + rng.normal(0, NOISE)))

    def play() -> None:
        ask()
        bandit.tell(*waiting.pop(0))

    each_timed(play, 2000)
    each_timed(ask, pending)
    return Measured(each_timed(play, rounds), peak_megabytes())


def batch(size: int) -> Measured:
    """After 30 results."""
    bandit = kb.Bandit({f"x{i}": kb.Real(0, 1) for i in range(4)}, rng=0)
    rng = np.random.default_rng(0)
    bandit.run(lambda **x: hill(np.array(list(x.values()))) + rng.normal(0, NOISE), 30)
    return Measured(each_timed(lambda: bandit.ask_batch(size), 1), peak_megabytes())


def stated(count: int, rounds: int) -> Measured:
    """IGP-UCB on arms of four inputs, from its second round."""
    rng = np.random.default_rng(0)
    points = rng.random((count, 4))
    means = hill(points)
    bandit = kb.Bandit(kb.Arms(points), model=STATED, policy=kb.IGPUCB(), rng=0)

    def play() -> None:
        trial = bandit.ask()
        bandit.tell(trial, means[trial.arm] + rng.normal(0, NOISE))

    play()
    return Measured(each_timed(play, rounds), peak_megabytes())


def named(count: int, rounds: int) -> Measured:
    bandit = kb.Bandit({"name": kb.Choice([f"item {i}" for i in range(count)])}, rng=0)
    means = np.random.default_rng(0).random(count)
    rng = np.random.default_rng(1)

    def play() -> None:
        trial = bandit.ask()
        bandit.tell(trial, means[int(trial.params["name"].split()[1])] + rng.normal(0, NOISE))

    return Measured(each_timed(play, rounds), peak_megabytes())


def default_on_arms(rounds: int) -> Measured:
    """Of the second of two studies, so that imports are left out."""
    rng = np.random.default_rng(0)
    points = rng.random(100)
    means = np.sin(6 * points).tolist()

    def play(bandit: kb.Bandit) -> None:
        trial = bandit.ask()
        bandit.tell(trial, means[trial.arm] + rng.normal(0, NOISE))

    runs = [each_timed(partial(play, kb.Bandit(kb.Arms(points), rng=0)), count) for count in (100, rounds)]
    return Measured(runs[-1], peak_megabytes())


def curved(x: np.ndarray) -> np.ndarray:
    """Of four or more inputs, along the last axis."""
    return np.sin(4 * x[..., :3]).sum(axis=-1) * x[..., -1]


def on_a_box(inputs: int, rounds: int) -> Measured:
    rng = np.random.default_rng(0)
    bandit = kb.Bandit({f"x{i}": kb.Real(0, 1) for i in range(inputs)}, rng=0)

    def play() -> None:
        trial = bandit.ask()
        bandit.tell(trial, curved(np.array(list(trial.params.values()))) + rng.normal(0, NOISE))

    return Measured(each_timed(play, rounds), peak_megabytes())


def first_ask(inputs: int, results: int) -> Measured:
    """It makes a fit with no earlier one to start from, and builds the posterior."""
    rng = np.random.default_rng(0)
    names, points = [f"x{i}" for i in range(inputs)], rng.random((results, inputs))
    bandit = kb.Bandit(dict.fromkeys(names, kb.Real(0, 1)), rng=0)
    bandit.observe_table(dict(zip(names, points.T, strict=True), reward=curved(points) + rng.normal(0, NOISE, results)))
    return Measured(each_timed(bandit.ask, 1), peak_megabytes())


def import_and_ask(results: int, is_wide: int) -> Measured:
    rng = np.random.default_rng(0)
    inputs = INPUTS if is_wide else INPUTS[:1]
    space = kb.Arms({"dose": DOSES}) if is_wide else {"dose": kb.Real(0, 1)}
    bandit = kb.Bandit(space, context=dict.fromkeys(inputs, kb.Real(0, 1)), rng=0)
    table = {name: rng.random(results) for name in inputs}
    table["dose"] = rng.choice(DOSES, results) if is_wide else rng.random(results)
    table["reward"] = np.exp(-4 * (table["dose"] - 0.5 * table["c0"] - 0.3) ** 2) + rng.normal(0, NOISE, results)

    def work() -> None:
        bandit.observe_table(table)
        bandit.ask(context=dict.fromkeys(inputs, 0.5))

    return Measured(each_timed(work, 1), peak_megabytes())


def correction(results: int) -> Measured:
    """The median of five, each after an ask."""
    rng = np.random.default_rng(0)
    points = rng.random(100)
    bandit, played = kb.Bandit(kb.Arms({"x": points}), rng=0), rng.choice(points, results)
    bandit.observe_table({"x": played, "reward": np.sin(6 * played) + rng.normal(0, NOISE, results)})
    seconds = []
    for trial in bandit.trials[:5]:
        bandit.ask()
        seconds += each_timed(partial(bandit.amend, trial, trial.reward + NOISE), 1)
    return Measured([float(np.median(seconds))], peak_megabytes())


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    name, *sizes = sys.argv[1:]
    workload: Any = globals()[name]
    print(json.dumps(workload(*map(int, sizes))))
