"""What `ablation.py` measures. Each case plays the default on some problems, and gives one number for each run."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import further_problems
import ioh
import numpy as np
import outcomes
import problems
import two_outcomes
from live import bump
from playing import point_of, space_of
from problems import Box, Problem, Table, added, placed
from scipy import special
from workloads import contextual_bandit, visitors

import kernelbandits as kb

BBOB_FLOOR = 1e-3  # a smaller distance from the optimum counts as this


class Case(NamedTuple):
    """`run(name, seed)` gives one run's figure. It is a loss, or else 1 for a success and 0 for a failure.

    A problem's losses are averaged over the seeds; geometrically if they span decades.
    """

    title: str
    run: Callable[[str, int], float]
    names: Sequence[str]
    seeds: int
    is_success: bool = False
    is_geometric: bool = False
    first_seed: int = 0


def play(problem: Problem, seed: int, rounds: int, bandit: kb.Bandit | None = None) -> tuple[kb.Bandit, float]:
    """The bandit, and its regret in rounds of uniform play."""
    rng = np.random.default_rng(seed)
    bandit = bandit or kb.Bandit(space_of(problem), rng=seed)
    regret = 0.0
    for _ in range(rounds):
        trial = bandit.ask()
        point = point_of(problem, trial)
        bandit.tell(trial, problem.pull(point, rng))
        regret += problem.best - problem.mean(point)
    return bandit, regret / problem.uniform_regret


def regret(problem: Problem, seed: int, rounds: int) -> float:
    return play(problem, seed, rounds)[1]


def finds_best(problem: Problem, seed: int, rounds: int) -> float:
    """Whether `best()` is within a fifth of a round of uniform play of the optimum."""
    best = play(problem, seed, rounds)[0].best()
    return problem.best - problem.mean(point_of(problem, best)) < 0.2 * problem.uniform_regret


def interval_holds(problem: Problem, seed: int, rounds: int) -> float:
    best = play(problem, seed, rounds)[0].best()
    return best.lower <= problem.mean(point_of(problem, best)) <= best.upper


def gap_holds(problem: Problem, seed: int, rounds: int) -> float:
    certificate = play(problem, seed, rounds)[0].certificate()
    return problem.best - problem.mean(point_of(problem, certificate)) <= certificate.gap


def _judged(judge: Callable[..., float], makers: dict, rounds: int, name: str, seed: int) -> float:
    return judge(makers[name](seed), seed, rounds)


def _line(means: np.ndarray, noise: problems.Noise) -> Table:
    return Table({"x": np.linspace(0, 1, len(means)).tolist()}, means[:, None].tolist(), noise)


# Problems that a part of the default is meant for.


def narrow_peak(seed: int) -> Table:
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 200)
    hill, peak = rng.uniform(0.2, 0.35), rng.uniform(0.7, 0.95)
    return _line(np.maximum(0.6 * bump(x, hill, 0.15), bump(x, peak, 0.01)), added(0.1))


def steep_costs(seed: int) -> Table:
    return _line(-np.exp(9 * np.abs(np.linspace(0, 1, 100) - 0.2)), problems.multiplied)


def forty_categories(seed: int) -> Box:
    effects = np.random.default_rng(seed).normal(size=40)
    return Box(
        lambda x: effects[(x[..., 0] * 40).astype(int)] - (x[..., 1] - 0.3) ** 2, 2, added(0.1), max(effects), 40
    )


def noisy_best_arm(seed: int) -> Table:
    def noise(mean: float, rng: np.random.Generator) -> float:
        return rng.normal(mean, 2.0 if mean > 1 else 0.1)

    return Table({"arm": list("abcdef")}, [[0.5], [0.6], [0.7], [0.8], [0.9], [1.5]], noise)


def few_noisy_arms(seed: int) -> Table:
    return Table({"arm": list("abcdef")}, np.random.default_rng(seed).normal(size=(6, 1)).tolist(), added(1.0))


def noiseless_hills(seed: int) -> Table:
    grid = np.indices((15, 15)).reshape(2, -1).T / 14
    broad, narrow = np.random.default_rng(seed).integers(2, 13, (2, 2)) / 14
    heights = np.maximum(bump(grid, broad, 0.25).prod(axis=1), 1.5 * bump(grid, narrow, 0.08).prod(axis=1))
    return Table({"x": grid[:, 0].tolist(), "y": grid[:, 1].tolist()}, heights[:, None].tolist(), added(0.0))


def plateau(seed: int) -> Box:
    return placed(lambda z: np.maximum(1 - (z**2).sum(-1) / 0.12, 0.0), 4, added(0.0), seed)


def ledge(seed: int) -> Box:
    """A small cone, which rises far above a flat ledge in the opposite corner."""
    peak = np.random.default_rng(seed).uniform(0.6, 0.85, 2)

    def mean(x: np.ndarray) -> float:
        return np.maximum(0.4 * (x.sum(-1) < 0.8), 1 - np.linalg.norm(x - peak, axis=-1) / 0.15)

    return Box(mean, 2, added(0.02), 1.0)


def long_list(seed: int) -> Table:
    """Too many arms to score them all."""
    points = np.random.default_rng(seed).random((50_000, 6))
    columns = {f"x{i}": column for i, column in enumerate(points.T.tolist())}
    return Table(columns, problems.hartmann6(points)[:, None].tolist(), added(0.1))


def skewed_noise(seed: int) -> Box:
    return placed(problems.bump, 2, lambda mean, rng: mean + 0.4 * (1 - rng.exponential()), seed)


# Cases that are more than a problem played from the start.


def bbob(name: str, seed: int) -> float:
    """The distance of the best value from the optimum, after 20 trials for each input."""
    number, dimension = map(int, name.split())
    function = ioh.get_problem(number, 1 + seed % 2, dimension)
    bandit = kb.Bandit({f"x{i}": kb.Real(-5, 5) for i in range(dimension)}, direction="minimize", rng=seed)
    bandit.run(lambda **x: function(list(x.values())), 20 * dimension)
    return max(min(trial.reward for trial in bandit.trials) - function.optimum.y, BBOB_FLOOR)


def seconds(_: str, seed: int) -> float:
    start = time.process_time()
    play(narrow_peak(seed), seed, 5000)
    return time.process_time() - start


def spike_seen_once(_: str, seed: int) -> float:
    """One arm, far from a hill that has 600 results, is the best and has been pulled once."""
    rng = np.random.default_rng(seed)
    means = 0.6 * bump(np.linspace(0, 1, 200), 0.3, 0.15)
    means[170] = 1.0
    problem = _line(means, added(0.1))
    bandit = kb.Bandit(space_of(problem), rng=seed)
    for arm in [*range(0, 200, 3), *rng.integers(55, 66, 600), 170]:
        bandit.observe(arm, problem.pull(arm, rng))
    return play(problem, seed, 200, bandit)[0].best().arm == 170


def high_results_after_noise(_: str, seed: int) -> float:
    """The error of the prediction at a point with five results near 5, after 1,500 of pure noise elsewhere."""
    rng = np.random.default_rng(seed)
    bandit = kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, rng=seed)
    bandit.observe_table({"x": rng.random(1500) / 2, "y": rng.random(1500) / 2, "reward": rng.normal(size=1500)})
    bandit.tell(bandit.ask(), 0.0)
    for reward in rng.normal(5, 1, 5):
        bandit.observe({"x": 0.85, "y": 0.85}, reward)
    return abs(bandit.predict({"x": 0.85, "y": 0.85}).mean.item() - 5)


def constant_rate(_: str, seed: int) -> float:
    """The width of the interval, after 10,000 visits of which 4% buy, whatever the five settings.

    A purchase pays 5, since rewards of 0 and 1 would get the Bernoulli likelihood.
    """
    rng = np.random.default_rng(seed)
    space = {f"z{i}": kb.Real(0, 1) for i in range(5)}
    bandit = kb.Bandit(space, rng=seed)
    bandit.observe_table({name: rng.random(10_000) for name in space} | {"reward": 5.0 * (rng.random(10_000) < 0.04)})
    rates = bandit.predict(dict.fromkeys(space, 0.5))
    return (rates.upper - rates.lower).item()


def served(bandit: kb.Bandit, visits: Iterable[tuple[dict, np.ndarray]], pull: Callable[[float], float]) -> float:
    """The regret over some visits, each of which is a context and the arms' means in it."""
    regret = 0.0
    for context, means in visits:
        trial = bandit.ask(context=context)
        bandit.tell(trial, pull(means[trial.arm]))
        regret += means.max() - means[trial.arm]
    return regret


def for_users(users: np.ndarray, means: np.ndarray, pull: Callable[[float], float], seed: int) -> float:
    """The same for items with only names, given a row of numbers and a row of means for each visit."""
    items = kb.Arms({"item": list(ascii_lowercase[: means.shape[1]])})
    bandit = kb.Bandit(items, context={"user": kb.Vector(users.shape[1])}, rng=seed)
    return served(bandit, (({"user": user}, own) for user, own in zip(users, means, strict=True)), pull)


def doses(_: str, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return served(contextual_bandit(seed), islice(visitors(seed + 1), 2500), partial(rng.normal, scale=0.1))


def clicks(_: str, seed: int) -> float:
    """Six items, whose logits are linear in 16 numbers."""
    rng = np.random.default_rng(seed)
    slopes, users = rng.normal(0, 1.5 / 4, (16, 6)), rng.normal(size=(2000, 16))
    return for_users(users, special.expit(users @ slopes - 2), lambda rate: rng.random() < rate, seed)


def late_cluster(_: str, seed: int) -> float:
    """Each of eight items suits one cluster of visitors, and the last cluster comes only after 600 of 1,500 rounds."""
    rng = np.random.default_rng(seed)
    clusters = rng.integers(7 + (np.arange(1500) >= 600))
    return for_users(rng.normal(rng.normal(size=(8, 12))[clusters], 0.7), np.eye(8)[clusters], float, seed)


def long_tail(_: str, seed: int) -> float:
    """Four items, which are linear in the logarithms of three numbers."""
    rng = np.random.default_rng(seed)
    logarithms = rng.normal(0, 1.5, (1000, 3))
    means = logarithms @ rng.normal(0, 0.3, (3, 4))
    return for_users(np.exp(logarithms), means, partial(rng.normal, scale=0.4), seed)


def near_copies(_: str, seed: int) -> float:
    """Four items, which are linear in the small differences among eight numbers."""
    rng = np.random.default_rng(seed)
    common, own = rng.normal(size=(1000, 1)), rng.normal(size=(1000, 8))
    means = (own - own.mean(axis=1, keepdims=True)) @ rng.normal(0, 0.2, (8, 4))
    return for_users(common + 0.1 * own, means, partial(rng.normal, scale=0.4), seed)


def new_tastes(_: str, seed: int) -> float:
    """Three items, whose logits are linear in eight numbers. The slopes are drawn again after 2,000 of 4,000 rounds."""
    rng = np.random.default_rng(seed)
    slopes, users = rng.normal(0, 0.7, (2, 8, 3)), rng.normal(size=(2, 2000, 8))
    rates = special.expit(users @ slopes - 1)
    return for_users(np.vstack(users), np.vstack(rates), lambda rate: rng.random() < rate, seed)


def narrowed(_: str, seed: int) -> float:
    """Whether the best end is named of a range that is narrowed to the flank of a noiseless hill."""
    bandit = kb.Bandit({"x": kb.Real(0, 1), "salt": kb.Choice(["a", "b"])}, rng=seed)
    bandit.run(lambda x, salt: bump(x, 0.62, 0.2) + 0.5 * (salt == "b"), 55)
    bandit.update(space={"x": kb.Real(0.8, 1)})
    return bandit.best().params["x"] < 0.84


def beside_penalties(_: str, seed: int) -> float:
    """Whether the peak of a hill is found, where the upper fifth of the range pays −10⁹."""
    rng = np.random.default_rng(seed)
    centre = rng.uniform(0.1, 0.7)
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=seed)
    bandit.observe({"x": 0.9}, -1e9)
    bandit.run(lambda x: -1e9 if x > 0.8 else bump(x, centre, 0.15) + rng.normal(0, 0.05), 40)
    return abs(bandit.best().params["x"] - centre) < 0.05


def drifting(name: str, seed: int, rounds: int = 3000) -> float:
    prices, share = np.linspace(0, 1, 50), np.linspace(0, 1, rounds)
    centres = {
        "steadily": 0.3 + 0.4 * share,
        "in a cycle": 0.5 + 0.3 * np.sin(9 * share),
        "once": 0.3 + 0.4 * (share > 0.5),
    }
    environment = kb.Environment(kb.Arms(prices), bump(prices, centres[name][:, None], 0.15), noise=0.1)
    return kb.simulate(environment, rounds=rounds, model=kb.Model(drift="auto"), rng=seed).regret.sum()


def cases(tables: Path | None) -> dict[str, Case]:
    """The regret suite here is all the problems that are not set aside."""
    suite = problems.problems(tables) | further_problems.further_problems(tables)
    lists = {name: make for name, make in suite.items() if isinstance(make(0), Table)}
    limited = outcomes.problems(tables)

    def on(
        title: str, judge: Callable[..., float], chosen: dict | Callable, rounds: int, seeds: int, first_seed: int = 0
    ) -> Case:
        chosen = chosen if isinstance(chosen, dict) else {"": chosen}
        run = partial(_judged, judge, chosen, rounds)
        return Case(title, run, list(chosen), seeds, is_success=judge is not regret, first_seed=first_seed)

    def under_limit(name: str, seed: int) -> float:
        return two_outcomes.play("limit", limited[name](seed), seed)

    def revenue(_: str, seed: int) -> float:
        return two_outcomes.revenue(seed, 4000)

    def on_bbob(title: str, dimensions: tuple[int, ...], seeds: int) -> Case:
        functions = [f"{number} {dimension}" for number in range(1, 25, 2) for dimension in dimensions]
        return Case(title, bbob, functions, seeds, is_geometric=True, first_seed=200)

    return {
        "suite": on("Regret on the suite", regret, suite, 100, 8, first_seed=100),
        "lists": on("Regret on the suite's lists", regret, lists, 100, 8),
        "BBOB": on_bbob("Distance from the optimum on BBOB", (2, 5), 24),
        "BBOB10": on_bbob("The same in 10 inputs", (10,), 6),
        "long": on("Regret on 50,000 arms", regret, long_list, 150, 96, first_seed=200),
        "time": Case("Time of 5,000 rounds on 200 arms", seconds, [""], 16),
        "gap": on("The gap holds on the suite's lists", gap_holds, lists, 300, 6),
        "peak": on("A narrow peak is found", finds_best, narrow_peak, 5000, 16),
        "steep": on("Regret where costs rise a thousandfold", regret, steep_costs, 400, 16),
        "forty": on("The best of forty categories is found", finds_best, forty_categories, 120, 60),
        "ledge": on("A cone beside a ledge is found", finds_best, ledge, 150, 40),
        "noisy": on("The best arm is found, though much the noisiest", finds_best, noisy_best_arm, 400, 240),
        "few": on("Regret on six noisy arms", regret, few_noisy_arms, 200, 600, first_seed=200),
        "noiseless": on("The higher of two hills is found, without noise", finds_best, noiseless_hills, 100, 40),
        "plateau": on("Regret where most rewards are 0", regret, plateau, 100, 900, first_seed=200),
        "skewed": on("`best()`'s interval holds under skewed noise", interval_holds, skewed_noise, 200, 200),
        "spike": Case("A spike that was seen once is found", spike_seen_once, [""], 20, is_success=True),
        "penalty": Case("The peak is found beside penalties of −10⁹", beside_penalties, [""], 20, is_success=True),
        "narrowed": Case("The best point of a narrowed range is named", narrowed, [""], 200, is_success=True),
        "late": Case("Error at five high results after 1,500 of noise", high_results_after_noise, [""], 10),
        "constant": Case("Width of the intervals for a constant revenue", constant_rate, [""], 3),
        "drift": Case("Regret under a moving best price", drifting, ["steadily", "in a cycle", "once"], 4),
        "steady": Case("Regret under a steadily moving best price", drifting, ["steadily"], 6),
        "limit": Case("Regret under a constraint", under_limit, list(limited), 10),
        "doses": Case("Regret on ten doses with five context inputs", doses, [""], 8, first_seed=200),
        "clicks": Case("Regret on clicks that are linear in a context", clicks, [""], 8, first_seed=200),
        "cluster": Case("Regret where a new kind of visitor comes late", late_cluster, [""], 8, first_seed=200),
        "tail": Case("Regret where contexts have long tails", long_tail, [""], 8, first_seed=200),
        "copies": Case("Regret where contexts are highly correlated", near_copies, [""], 8, first_seed=200),
        "tastes": Case("Regret where tastes change halfway", new_tastes, [""], 8, first_seed=200),
        "revenue": Case("Regret in revenue from rare purchases", revenue, [""], 4),
    }
