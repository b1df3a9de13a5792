"""Time and memory against rounds, arms and parameters, and the long runs. Each case runs in a fresh process."""

import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from problems import branin
from report import figure, peak_megabytes, span, table

import kernelbandits as kb

MODEL = kb.Model(kb.Matern(2.5, 0.2), noise=0.1, norm_bound=3.0)
LOOKS = 1000, 10_000, 19_500  # in a long run; each is the middle of 1,000 rounds


def timed_rounds(bandit: kb.Bandit, reward: Callable[..., float], rounds: int, context: bool = False) -> np.ndarray:
    rng, stamps = np.random.default_rng(0), [time.perf_counter()]
    for _ in range(rounds):
        trial = bandit.ask(context={"c": rng.random()} if context else None)
        bandit.tell(trial, reward(np.array([*trial.params.values(), *(trial.context or {}).values()]), rng))
        stamps.append(time.perf_counter())
    return np.diff(stamps)


def hill(x: np.ndarray, rng: np.random.Generator) -> float:
    return np.exp(-4 * ((x - 0.3) ** 2).mean()) + rng.normal(0, 0.1)


def by_rounds(rounds: int) -> tuple[float, float]:
    points = np.random.default_rng(0).random(100)
    environment = kb.Environment(kb.Arms(points), np.sin(6 * points), noise=0.1)
    kb.simulate(environment, kb.IGPUCB(), rounds=2000, model=MODEL, rng=0)
    start = time.perf_counter()
    kb.simulate(environment, kb.IGPUCB(), rounds=rounds, model=MODEL, rng=0)
    return (time.perf_counter() - start) / rounds, peak_megabytes()


def by_arms(count: int) -> tuple[float, float]:
    bandit = kb.Bandit(kb.Arms(np.random.default_rng(0).random((count, 4))), model=MODEL, policy=kb.IGPUCB(), rng=0)
    return timed_rounds(bandit, hill, 101)[1:].mean(), peak_megabytes()


def by_parameters(count: int) -> tuple[float, float]:
    bandit = kb.Bandit({f"x{i}": kb.Real(0, 1) for i in range(count)}, rng=0)
    return timed_rounds(bandit, hill, 200)[10:].mean(), peak_megabytes()


def long_run(context: bool) -> list[str]:
    if context:
        bandit = kb.Bandit({"dose": kb.Real(0, 1)}, context={"c": kb.Real(0, 1)}, rng=0)
        times = timed_rounds(bandit, lambda x, rng: hill(x[:1] - 0.5 * x[1], rng), 20_000, context=True)
    else:
        bandit = kb.Bandit({"a": kb.Real(0, 1), "b": kb.Real(0, 1)}, rng=0)
        times = timed_rounds(bandit, lambda x, rng: branin(x) + rng.normal(), 20_000)
    parts = (times[round - 500 : round + 500] for round in LOOKS)
    looks = [f"{1e3 * part.mean():.1f} ms (median {1e3 * np.median(part):.1f})" for part in parts]
    name = "A dose, with a continuous context" if context else "Noisy Branin"
    return [name, f"{times.sum():.0f} s", *looks, span(times.max()), f"{peak_megabytes():.0f} MB"]


SWEEPS = {
    "rounds (simulate, 100 arms)": (by_rounds, [10**4, 10**5, 10**6, 10**7]),
    "arms (IGP-UCB in 4-D, 100 rounds)": (by_arms, [10**2, 10**3, 10**4, 10**5, 10**6]),
    "parameters (default, 200 rounds)": (by_parameters, [1, 2, 5, 10, 20]),
}


def main() -> None:
    from matplotlib.figure import Figure

    canvas, rows = Figure(figsize=(10, 5), layout="constrained"), []
    panels = canvas.subplots(2, 3, sharex="col")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.apply(by_rounds, (2000,))  # fills Numba's cache
        for (top, bottom), (label, (case, sizes)) in zip(panels.T, SWEEPS.items(), strict=True):
            spent, memory = np.array([pool.apply(case, (size,)) for size in sizes]).T
            top.loglog(sizes, 1e6 * spent, "o-")
            top.set(ylabel="µs a round", ylim=(2e5 * spent.min(), 5e6 * spent.max()))
            bottom.semilogx(sizes, memory, "o-")
            bottom.set(xlabel=label, ylabel="peak MB", ylim=(0, 1.1 * memory.max()))
            for i in {0, len(sizes) - 2, len(sizes) - 1}:
                rows.append([f"{sizes[i]:,} {label}", f"{figure(1e6 * spent[i])} µs", f"{memory[i]:,.0f} MB"])
        canvas.savefig(Path(__file__).parent.parent / "docs" / "figures" / "growth.png", dpi=90)
        table(["Size", "A round", "Peak memory"], rows)
        looks = [f"Around round {round:,}" for round in LOOKS]
        header = ["20,000 rounds of the default", "Total", *looks, "Worst", "Peak memory"]
        table(header, (pool.apply(long_run, (context,)) for context in (False, True)))


if __name__ == "__main__":
    main()
