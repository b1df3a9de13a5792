"""Conditional spaces, timeouts, costs and earlier studies, beside Optuna and BoTorch, in the peers' environment."""

import argparse
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import tuning_problems as problems
from report import figure, mean_and_error, table
from tuning_peers import SAMPLERS, BoTorch, Optuna
from tuning_problems import Params, Problem

import kernelbandits as kb

logging.getLogger("kernelbandits").setLevel(logging.ERROR)

Family = Callable[..., Problem]
REAL = (problems.classifiers, problems.epochs_to_fit, problems.forest, problems.svm)
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # of the budget
BUDGET = 800
MOST_TRIALS = 200  # whatever is left of the budget

# Parts of the default that are switched off, each by putting a value in the place of a name.
WITHOUT = {
    "ours, entering a branch anywhere": ("policies.auto.IN_BRANCH", 0.0),
    "ours, with a selector like any category": ("spaces.box.Box.selectors", frozenset()),
    "ours, sure of the weight": ("gp.fitting.unexplored.SLOPE_STD", 0.0),
    "ours, retrying untried values": ("gp.fitting.fit.left_by_earlier_studies", lambda *_: 1.0),
    "ours, with the usual pull to the centre": ("policies.auto.AFTER_EARLIER", 1.0),
}


class Ours:
    """With a `cost`, a result has that as a second metric."""

    def __init__(self, problem: Problem, seed: int, cost: str | None = None) -> None:
        self._problem = problem
        goal: dict[str, Any] = {"metrics": ["loss", "spent"], "objective": "loss", "cost": cost} if cost else {}
        self.bandit = kb.Bandit(problem.space, direction="minimize", rng=seed, **goal)

    def start_from(self, earlier: list[dict[str, Any]]) -> None:
        self.bandit.learn_from(earlier)

    def ask(self) -> Params:
        self._trial = self.bandit.ask()
        return self._trial.params

    def tell(self, result: float) -> None:
        has_cost = self.bandit.overview().setup.cost
        spent = self._problem.cost_at(self._trial.params)
        self.bandit.tell(self._trial, {"loss": result, "spent": spent} if has_cost else result)

    def best(self) -> Params:
        """The last trial, if all timed out."""
        try:
            return self.bandit.best().params
        except kb.NoBest:
            return self._trial.params


def player_for(method: str, problem: Problem, seed: int) -> Any:
    return Optuna(problem, method, seed) if method in SAMPLERS else Ours(problem, seed)


def play(
    player: Any, problem: Problem, seed: int, trials: int, at_limit: Callable[[float], float] = float
) -> list[Params]:
    rng, played = np.random.default_rng(seed), []
    for _ in range(trials):
        played.append(player.ask())
        result = problem.result(played[-1], rng)
        player.tell(at_limit(problem.limit) if result > problem.limit else result)
    return played


def regrets(problem: Problem, played: list[Params]) -> np.ndarray:
    return np.array(list(map(problem.loss, played))) - problem.least


def in_branches(family: Family, method: str, seed: int) -> list[float]:
    problem = family(seed)
    each = regrets(problem, play(player_for(method, problem, seed), problem, seed, 70))
    return [each.sum(), each.min() + problem.least < problem.runner_up, each.min()]


def with_timeouts(family: Family, method: str, seed: int) -> list[float]:
    problem = family(seed)
    player = player_for(method, problem, seed)
    played = play(player, problem, seed, 40, kb.AtLeast if method == "ours" else float)
    late = [params for params in played if (problem.stopped or problem.loss)(params) > problem.limit]
    at_first = next((trial for trial, params in enumerate(played) if params not in late), len(played))
    figures = [len(late), len(late) - at_first, regrets(problem, [player.best()]).item()]
    if not isinstance(player, Ours):
        return [*figures, 0, 0, 0, 0]
    box = player.bandit.overview().space
    anywhere = [box.params(codes) for codes in box.sample(25, np.random.default_rng(seed)).tolist()]
    for points in (late[:10], [params for params in anywhere if problem.loss(params) > problem.limit]):
        truth, at = regrets(problem, points) + problem.least, player.bandit.predict(points or anywhere)
        figures += [((at.lower <= truth) & (truth <= at.upper)).sum() if points else 0, len(points)]
    return figures


def on_a_budget(family: Family, method: str, seed: int) -> list[float]:
    """The regret of the answer at each share of the budget, and the count of trials."""
    problem, rng = family(seed), np.random.default_rng(seed)
    cost = {"ours, cost known": problem.cost, "ours, cost measured": "spent"}.get(method)
    player = (
        BoTorch(problem, seed, BUDGET, MOST_TRIALS) if method == "BoTorch, cost known" else Ours(problem, seed, cost)
    )
    answers, spent, trials = [], 0.0, 0
    while len(answers) < len(SHARES):
        params = player.ask()
        spent += problem.cost_at(params)
        passed = sum(spent > share * BUDGET or trials == MOST_TRIALS for share in SHARES)
        if passed > len(answers):
            answers += [player.best() if trials else params] * (passed - len(answers))
        player.tell(problem.result(params, rng))
        trials += 1
    return [*regrets(problem, answers), trials - 1]


@cache
def earlier_study(family: Family, kind: str, seed: int) -> list[dict[str, Any]]:
    """40 trials of the default, in other units. An opposite one sought the highest loss."""
    unrelated = problems.reaction if family is problems.svm else family
    source = {"related": family(seed, 7), "unrelated": unrelated(seed + 500), "opposite": family(seed)}[kind]
    space, sign, rng = family(seed).space, -1 if kind == "opposite" else 1, np.random.default_rng(seed + 1)

    def result(params: Params) -> float:
        if source.space != space:  # its first inputs stand for these, and the others stay in the middle
            places = [problems.place(each, params[name]) for name, each in space.items()]
            params = dict.fromkeys(source.space, 0.5) | dict(zip(source.space, places, strict=False))
        return 0.6 * sign * source.result(params, rng)

    earlier = kb.Bandit(space, direction="minimize", rng=seed + 50)
    earlier.run(result, 40)
    return [trial.params | {"reward": trial.reward} for trial in earlier.trials]


def after_earlier(kind: str, family: Family, method: str, seed: int) -> list[float]:
    problem = Problem(**vars(family(seed)) | {"limit": np.inf})
    player = player_for(method, problem, seed)
    if kind != "none":
        player.start_from(earlier_study(family, kind, seed))
    each = regrets(problem, play(player, problem, seed, 25))
    return [each[:5].sum(), each[5:10].sum(), each[10:].sum(), regrets(problem, [player.best()]).item()]


def switched(run: Callable[..., list[float]], family: Family, method: str, seed: int) -> list[float]:
    name, value = WITHOUT.get(method, (None, None))
    with patch(f"kernelbandits.{name}", value) if name else nullcontext():
        return run(family, method, seed)


class Tables:
    """A real problem has a third as many seeds as a synthetic one."""

    def __init__(self, pool: Executor, seeds: int) -> None:
        self._pool, self._seeds = pool, seeds

    def _runs(self, run: Callable[..., list[float]], family: Family, method: str, more: float = 1) -> np.ndarray:
        """A row for each figure, and a column for each seed."""
        seeds = range(max(int(self._seeds * more) // (3 if family in REAL else 1), 2))
        return np.array(list(self._pool.map(partial(switched, run, family, method), seeds))).T

    def conditions(self) -> None:
        def rows() -> Iterator[list[str]]:
            for family in (problems.optimisers, problems.model_families, problems.classifiers):
                methods = ["ours", "our sampler", "TPE", "TPE, by groups", *list(WITHOUT)[:2] * (family not in REAL)]
                for method in methods:
                    regret, is_tuned, least = self._runs(in_branches, family, method, more=2)
                    yield [
                        name_of(family),
                        method,
                        mean_and_error(regret),
                        f"{is_tuned.mean():.0%}",
                        figure(least.mean()),
                    ]

        table(["Problem", "Method", "Regret in 70 trials", "Best branch tuned", "Least regret of a trial"], rows())

    def timeouts(self) -> None:
        def rows() -> Iterator[list[str]]:
            for family in (problems.service, problems.reaction, problems.epochs_to_fit):
                for method in ("ours", "ours, told the limit", "TPE", "Optuna's GP"):
                    late, later, regret, *counts = self._runs(with_timeouts, family, method)
                    totals = np.sum(counts, axis=1).reshape(2, 2)
                    held = [f"{held / count:.0%}" if count else "" for held, count in totals]
                    yield [
                        name_of(family),
                        method,
                        *map(mean_and_error, (late, later)),
                        figure(np.median(regret)),
                        *held,
                    ]

        held = ["Intervals held: at trials that timed out", "Anywhere beyond the limit"]
        counts = ["Timeouts in 40 trials", "After the first that finished"]
        table(["Problem", "Method", *counts, "Median regret of the answer", *held], rows())

    def costs(self) -> None:
        def rows() -> Iterator[list[str]]:
            for family in (problems.padded, problems.priced, problems.training, problems.forest):
                for method in ("ours, no cost", "ours, cost known", "ours, cost measured", "BoTorch, cost known"):
                    *answers, trials = self._runs(on_a_budget, family, method)
                    yield [name_of(family), method, *map(figure, np.median(answers, axis=1)), figure(trials.mean())]

        budgets = [f"{share * BUDGET:g}" for share in SHARES]
        table(["Problem", "Method", f"Median regret of the answer after {budgets[0]}", *budgets[1:], "Trials"], rows())

    def earlier(self) -> None:
        kinds = ("related", "unrelated", "opposite")
        cases = [("none", "ours"), *((kind, method) for kind in kinds for method in ("ours", "Optuna's GP"))]
        ablated = list(zip(("opposite", "related", "unrelated"), list(WITHOUT)[2:], strict=True))

        def rows() -> Iterator[list[str]]:
            for family in (problems.service, problems.reaction, problems.svm):
                for kind, method in cases + ablated * (family not in REAL):
                    *parts, answer = self._runs(partial(after_earlier, kind), family, method)
                    if kind == "none":
                        cold = sum(parts)
                    ratio = f"{np.exp(np.log(sum(parts) / cold).mean()):.2f}"
                    yield [name_of(family), kind, method, ratio, *map(figure, np.median([*parts, answer], axis=1))]

        parts = ["Median regret in trials 1–5", "6–10", "11–25", "Of the answer"]
        table(["Problem", "Earlier study", "Method", "Regret over a cold start's", *parts], rows())


def name_of(family: Family) -> str:
    return f"`{family.__name__}`" + " (scikit-learn)" * (family in REAL)


def main() -> None:
    names = ["conditions", "timeouts", "costs", "earlier"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--only", nargs="+", default=names, choices=names)
    args = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        for name in args.only:
            getattr(Tables(pool, args.seeds), name)()


if __name__ == "__main__":
    main()
