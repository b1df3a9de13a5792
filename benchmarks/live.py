"""The default policy, with no settings, on a narrow peak, with a context or a category, and in batches."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import optuna
from distributions import distribution_of
from problems import problems
from report import mean_and_error, table

import kernelbandits as kb
from kernelbandits.simulation.experiments.claims.calibration.trials import dropped_category
from kernelbandits.simulation.experiments.claims.calibration.world import World


def bump(x: np.ndarray, centre: np.ndarray | float, width: float) -> np.ndarray:
    return np.exp(-((x - centre) ** 2) / (2 * width**2))


def narrow_peak(seeds: int) -> Iterator[list[str]]:
    x, found, regrets = np.linspace(0, 1, 200), 0, []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        hill, peak = rng.uniform(0.2, 0.35), rng.uniform(0.7, 0.95)
        means = np.maximum(0.6 * bump(x, hill, 0.15), bump(x, peak, 0.01))
        bandit = kb.Bandit(kb.Arms(x), rng=seed)
        for _ in range(5000):
            trial = bandit.ask()
            bandit.tell(trial, means[trial.arm] + rng.normal(0, 0.1))
        found += means[bandit.best().arm] > 0.7
        regrets.append(sum(means.max() - means[trial.arm] for trial in bandit.trials))
    name = "Narrow peak beside a broad hill, 200 arms, 5,000 rounds"
    yield [name, f"`best()` on the peak in {found} of {seeds} runs; regret {mean_and_error(regrets)}"]


def context(seeds: int) -> Iterator[list[str]]:
    errors, weights = [], np.linspace(0.05, 0.95, 10)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        bandit = kb.Bandit({"dose": kb.Real(0, 1)}, context={"weight": kb.Real(0, 1)}, rng=seed)
        for _ in range(400):
            trial = bandit.ask(context={"weight": rng.random()})
            bandit.tell(
                trial, bump(trial.params["dose"], 0.2 + 0.6 * trial.context["weight"], 0.2) + rng.normal(0, 0.1)
            )
        errors.append([abs(bandit.best(context={"weight": w}).params["dose"] - 0.2 - 0.6 * w) for w in weights])
    result = f"`best()` is off by {np.mean(errors):.3f} on average and {np.max(errors):.3f} at worst"
    yield ["Best dose linear in a context, noise 0.1, 400 rounds", result]


def better_category(seeds: int) -> Iterator[list[str]]:
    rounds = 100
    for player, play in {"The default": _with_default, "Optuna's TPE": _with_tpe}.items():
        worlds = [dropped_category(np.random.default_rng([seed, rounds])) for seed in range(seeds)]
        runs = (play(world, seed, rounds) for seed, world in enumerate(worlds))
        losses = np.array([[worlds[0].mean(choice, 0) for choice in run] for run in runs]) - worlds[0].optimum(0)
        tuned = (losses[:, -1] <= worlds[0].tolerance).sum()
        result = f"it is tuned in {tuned} of {seeds} runs; regret {mean_and_error(losses[:, :-1].sum(axis=1))}"
        yield [f"{player}, where the better of two optimisers starts poorly, {rounds} rounds", result]


def _with_default(world: World, seed: int, rounds: int) -> list:
    """The trials, and then the point that is recommended."""
    bandit = kb.Bandit(world.settings["space"], direction="minimize", rng=seed)
    for t in range(1, rounds + 1):
        world.play(bandit, t)
    return [*bandit.trials, bandit.best()]


def _with_tpe(world: World, seed: int, rounds: int) -> list:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    distributions = {name: distribution_of(parameter) for name, parameter in world.settings["space"].items()}
    as_bandit = SimpleNamespace(ask=partial(study.ask, distributions), tell=study.tell)
    for t in range(1, rounds + 1):
        world.play(as_bandit, t)
    return [*study.trials, study.best_trial]


def batches(seeds: int, tables: Path | None) -> Iterator[list[str]]:
    if tables is not None:
        barrel = problems(tables)["crossed_barrel"](0)
        environment = kb.Environment.from_measurements(kb.Arms(barrel.columns), barrel.measurements)
        for size in (1, 8, 32):
            regrets = [kb.simulate(environment, rounds=128, batch=size, rng=s).regret.sum() for s in range(seeds)]
            yield [f"Crossed barrel, 128 pulls in batches of {size}", f"regret {mean_and_error(regrets)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parts = {
        "peak": lambda: narrow_peak(10),
        "context": lambda: context(10),
        "category": lambda: better_category(100),
        "batches": lambda: batches(30, args.tables),
    }
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    table(["Problem", "Result"], (row for name in args.only for row in parts[name]()))


if __name__ == "__main__":
    main()
