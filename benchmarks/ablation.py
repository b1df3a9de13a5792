"""What each part of the default buys: it is switched off, and the same problems are played with the same seeds."""

import argparse
import logging
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from ablation_cases import Case, cases
from report import table

from kernelbandits.gp.fitting.contextual import SIZES
from kernelbandits.gp.fitting.families import OF_REWARDS, LogNormal
from kernelbandits.gp.likelihoods.tail import NO_TAIL
from kernelbandits.policies.space_filling import MAX_GAP

RESAMPLES = 500  # of the seeds, for a standard error
ABSENT = LogNormal(-30.0, 0.01)  # the prior of a variance that is to play no part


class Part(NamedTuple):
    """It is switched off by putting `off` in the place of `target`, a name below `kernelbandits`."""

    title: str
    target: str
    off: Any
    cases: str


def _by_size(column: Any, codes: np.ndarray) -> np.ndarray:
    low, high = column.ends
    return (codes - low) / (high - low or 1.0)


def _without(kind: str) -> dict[str, LogNormal]:
    return {name: ABSENT if kind in name else prior for name, prior in SIZES.items()}


PARTS = {
    "The policy": [
        Part("A growing width, and not 2", "policies.auto.width", lambda t: 2.0, "suite"),
        Part(
            "Counting only the reducible σ", "policies.auto.reducible_std", lambda belief: belief.std, "suite few noisy"
        ),
        Part("The boundary penalty", "policies.auto.BOUNDARY_PENALTY", 0.0, "suite BBOB"),
        Part("The weight on the lower bound", "policies.auto.RISK", 0.0, "suite steep"),
        Part("The exploration bonus", "policies.auto._may_explore", lambda *_: False, "peak suite"),
        Part("… only in every fourth round", "policies.space_filling.PERIOD", 1, "suite time"),
        Part(
            "… entering gaps from the edge", "policies.space_filling.discounted", partial(np.minimum, MAX_GAP), "steep"
        ),
        Part("… for arms already tried", "policies.space_filling.after_trials", lambda p, n: p * (n == 0), "noisy"),
        Part("… larger without noise", "policies.space_filling.NOISELESS", 0.0, "noiseless"),
        Part("Repeating an outlier", "policies.auto.with_retests", lambda belief, scores: scores, "spike"),
        Part("Spreading out while rewards are equal", "policies.auto._has_no_signal", lambda round: False, "plateau"),
        Part("Thompson sampling", "policies.auto._suits_thompson", lambda round: False, "drift revenue"),
        Part("Optimism about constraints", "policies.feasibility.OPTIMISM", 0.0, "limit"),
        Part("Cubing the chance of feasibility", "policies.feasibility.POWER", 1.0, "limit"),
    ],
    "The model": [
        Part(
            "Main effects of numbers", "gp.fitting.fit.OF_REWARDS", OF_REWARDS._replace(number_effect=ABSENT), "suite"
        ),
        Part("Main effects of categories", "gp.fitting.families.CATEGORY_EFFECT", ABSENT, "suite"),
        Part("An effect for each arm", "gp.fitting.families.OWN_EFFECT", ABSENT, "gap suite"),
        Part("Doubt about values seldom tried", "gp.fitting.fit.for_untried_values", lambda *_: None, "forty suite"),
        Part("Doubt beyond a plateau", "gp.fitting.fit.for_plateau", lambda *_: None, "ledge suite"),
        Part("Correlated categories", "gp.fitting.families.CATEGORY_LENGTH", 1.0, "suite"),
        Part("Scaling columns by rank", "spaces.columns.Numbers.unit", _by_size, "lists"),
        Part("Heavy-tailed priors", "gp.fitting.evidence.PRIOR_FREEDOM", 1e6, "suite constant doses"),
        Part("The warp", "gp.fitting.fit._may_warp", lambda *_: False, "suite BBOB"),
        Part("… penalised within the noise", "gp.fitting.evidence.BIAS_LOSS", 0.0, "skewed"),
        Part("… limited unless rewards are costs", "gp.fitting.fit.MAX_BEND", np.inf, "narrowed"),
        Part("… left out on few arms", "gp.fitting.fit.FEW_ARMS", 0, "noisy"),
        Part("Compressing extreme results", "gp.fitting.units.find_tail", lambda results: NO_TAIL, "penalty"),
        Part("A noise level for a noisy point", "gp.fitting.fit.noisier_points", lambda *_: {}, "noisy"),
        Part("Preferring a constant f", "gp.fitting.evidence.Evidence._flat", lambda _: None, "constant"),
        Part("A refit after three outliers", "gp.changes.RUN_LENGTH", -1, "late"),
        Part("Adding to the learned drift", "gp.fitting.fit.ADDED_DRIFT", 0.0, "steady"),
    ],
    "With a context": [
        Part("A narrower bound", "policies.auto.CONTEXT_WIDTH", 1.0, "doses clicks"),
        Part("… wider where every arm is likely to fail", "policies.auto.LEAST_SLOPE", 1.0, "cluster clicks"),
        Part("The linear part", "gp.fitting.contextual.SIZES", _without("linear"), "doses clicks"),
        Part("The smooth part", "gp.fitting.contextual.SIZES", _without("smooth"), "doses clicks"),
        Part("A relevance for each input", "gp.fitting.contextual.RELEVANCE", LogNormal(0.0, 1e-3), "doses clicks"),
        Part("Conditioning on the first points", "gp.fitting.pieces.FIRST_POINTS", 1, "doses"),
        Part("The logarithm of a skewed input", "gp.posterior.scaling.LEAST_VALUES", np.inf, "tail"),
        Part("Partial whitening", "gp.posterior.scaling.MAX_WHITENED", 0, "copies clicks"),
        Part("Strata in the test for drift", "study.drift.MAX_CONTEXT_CELLS", np.inf, "tastes"),
    ],
    "The search": [
        Part("Local steps", "study.asking.searching.MAX_LOCAL_STEPS", 0, "BBOB BBOB10"),
        Part("… that move only some inputs", "spaces.proposals.ALL_MOVE", 1e9, "BBOB BBOB10"),
        Part("Candidates around the best points", "spaces.search.AROUND_SHARE", 0.0, "BBOB BBOB10"),
        Part("More candidates on a long list", "study.asking.searching.LIST_BREADTH", 1, "long"),
    ],
}
BY_TITLE = {part.title: part for parts in PARTS.values() for part in parts}

cases_in = cache(cases)


def _run(tables: Path | None, case: str, part: str | None, job: tuple[str, int]) -> float:
    logging.getLogger("kernelbandits").setLevel(logging.ERROR)
    run = cases_in(tables)[case].run
    if part is None:
        return run(*job)
    with patch(f"kernelbandits.{BY_TITLE[part].target}", BY_TITLE[part].off):
        return run(*job)


@cache
def figures(pool: Executor, tables: Path | None, case: str, without: str | None) -> np.ndarray:
    """A row for each problem, and a column for each seed."""
    chosen = cases_in(tables)[case]
    names, seeds = chosen.names, range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    values = pool.map(partial(_run, tables, case, without), [(name, seed) for name in names for seed in seeds])
    return np.array(list(values), dtype=float).reshape(len(names), -1)


def compared(case: Case, with_part: np.ndarray, without: np.ndarray) -> str:
    """Shares of successes; or the geometric mean over the problems of the ratio of losses, with its standard error."""
    if case.is_success:
        return f"{without.mean():.0%}, against {with_part.mean():.0%} of {with_part.size} runs"
    seeds = np.random.default_rng(0).integers(case.seeds, size=(RESAMPLES, *with_part.shape))
    problems = np.arange(len(with_part))[:, None]

    def ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
        if case.is_geometric:
            return np.exp(np.log(numerators / denominators).mean(axis=(-2, -1)))
        return np.exp(np.log(numerators.mean(axis=-1) / denominators.mean(axis=-1)).mean(axis=-1))

    error = ratio(without[problems, seeds], with_part[problems, seeds]).std()
    return f"× {ratio(without, with_part):.2f} ± {error:.2f}"


def rows(pool: Executor, tables: Path | None, only: list[str]) -> Iterator[list[str]]:
    for group, parts in PARTS.items():
        yield [f"**{group}**", "", ""]
        for part in parts:
            for place, name in enumerate(name for name in part.cases.split() if not only or name in only):
                case = cases_in(tables)[name]
                with_part, without = (figures(pool, tables, name, off) for off in (None, part.title))
                yield ["" if place else part.title, case.title, compared(case, with_part, without)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--only", nargs="+", default=[], help="the cases to run, by their keys in ablation_cases.py")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.workers) as pool:
        table(["Part", "Measure", "Without the part"], rows(pool, args.tables, args.only))


if __name__ == "__main__":
    main()
