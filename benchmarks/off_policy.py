"""`evaluate` on adaptive logs whose truth is known, beside `vw-estimators`. Runs in the peers' environment."""

import argparse
import logging
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contexts import TABLES, shuffled, study_of
from estimators.bandits import ips, snips
from report import figure, table
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import kernelbandits as kb

METHODS = ("dr", "snips", "ips")
ROUNDS, PERIOD, TRAINING = 2000, 200, 500
FLOORS = {"20%": 0.2, "1%": 0.01}  # of all the arms together


class Candidate(NamedTuple):
    """A `policy` as `evaluate` takes it, its `chances` in each context, and its true `value`."""

    policy: Any
    chances: np.ndarray
    value: float


class Outcome(NamedTuple):
    """For each method, whether the interval `holds`, its `widths` and the `errors` of the estimate."""

    holds: list[bool]
    widths: list[float]
    errors: list[float]
    disagreement: float


def outcomes(
    bandit: kb.Bandit, floors: float, contexts: list, pay: Callable, candidates: list[Candidate], seed: int
) -> Iterator[Outcome | None]:
    """From one log, whose policy is frozen again from time to time. None stands for a refusal."""
    rng, keys, logged = np.random.default_rng(seed), count(), []
    for rows in rng.integers(len(contexts), size=(ROUNDS // PERIOD, PERIOD)).tolist():
        policy = bandit.freeze(floor=floors / len(bandit.space))
        decisions = [policy.choose(contexts[row], key=f"{seed}-{next(keys)}") for row in rows]
        for row, (arm, _, probability, key, _) in zip(rows, decisions, strict=True):
            logged.append((row, arm, probability, reward := pay(row, arm, rng)))
            bandit.observe(arm, reward, context=contexts[row], probability=probability, key=key)
    for policy, chances, value in candidates:
        try:
            found = [bandit.evaluate(policy, method=method) for method in METHODS]
        except ValueError:
            yield None
            continue
        peers = [snips.Estimator(), ips.Estimator()]
        has_all_rows = found[0].rows == ROUNDS  # a table may repeat a row that the policy was fitted on
        for row, arm, probability, reward in logged:
            for peer in peers:
                peer.add_example(probability, reward, chances[row, arm])
        yield Outcome(
            [each.lower <= value <= each.upper for each in found],
            [each.upper - each.lower for each in found],
            [each.mean - value for each in found],
            max(abs(peer.get() - each.mean) for peer, each in zip(peers, found[1:], strict=True)) * has_all_rows,
        )


def on_table(folder: Path, name: str, floors: float, logs: int) -> Iterator[Outcome | None]:
    """The candidates learn from the first rows. A log's contexts are drawn from the rest."""
    data = shuffled(folder, name, 0, 4000)
    (trainer, contexts), classes = study_of(data, 0), data.classes
    for row in range(TRAINING):
        trial = trainer.ask(context=contexts[row])
        trainer.tell(trial, float(trial.arm == classes[row]))
    regression = LogisticRegression(max_iter=1000).fit(data.features[:TRAINING], classes[:TRAINING])
    frozen, contexts, classes = trainer.freeze(), contexts[TRAINING:], classes[TRAINING:]
    predicted = regression.predict(data.features[TRAINING:])
    by_context = {tuple(context.values()): int(arm) for context, arm in zip(contexts, predicted, strict=True)}
    policies = [
        (frozen, np.array(list(map(frozen.probabilities, contexts)))),
        (lambda context: by_context[tuple(context.values())], np.eye(data.arms)[predicted]),
        (0, np.eye(data.arms)[0 * predicted]),
    ]
    candidates = [
        Candidate(each, chances, chances[np.arange(len(classes)), classes].mean()) for each, chances in policies
    ]
    for seed in range(1, logs + 1):
        bandit, _ = study_of(data, seed)
        yield from outcomes(bandit, floors, contexts, lambda row, arm, _: float(arm == classes[row]), candidates, seed)


def on_arms(means: list[float], draw: Callable, floors: float, logs: int) -> Iterator[Outcome | None]:
    """With no context. The candidates are the first arm, the last, and all alike."""
    arms = len(means)
    chances = [np.eye(arms)[0], np.eye(arms)[-1], np.full(arms, 1 / arms)]
    candidates = [Candidate(lambda _, each=each: each, each[None], each @ means) for each in chances]
    for seed in range(logs):
        bandit = kb.Bandit(kb.Arms({"item": list("abcde")[:arms]}), rng=seed)
        yield from outcomes(bandit, floors, [None], lambda _, arm, rng: draw(means[arm], rng), candidates, seed)


def row_of(name: str, floors: str, runs: list[Outcome | None]) -> list[str]:
    holds, widths, errors, disagreements = map(np.array, zip(*filter(None, runs), strict=True))
    return [
        name,
        floors,
        f"{len(holds):,} of {len(runs):,}",
        ", ".join(f"{share:.1%}" for share in holds.mean(axis=0)),
        figure(np.median(widths[:, 0])),
        f"{np.median(widths[:, 0] / widths[:, 2]):.2f}",
        f"{np.mean(widths[:, 0] < widths[:, 2]):.0%}",
        f"{np.sqrt(np.mean(errors[:, 0] ** 2) / np.mean(errors[:, 2] ** 2)):.2f}",
        f"{disagreements.max():.0e}",
    ]


def click(mean: float, rng: np.random.Generator) -> float:
    return float(rng.random() < mean)


def spend(mean: float, rng: np.random.Generator) -> float:
    return (rng.random() < 0.1) * 10 * mean * rng.lognormal(-0.5, 1.0)


def rows(folder: Path | None, logs: int) -> Iterator[list[str]]:
    worlds = {
        "Five equal arms": ([0.3] * 5, click),
        "Rare clicks": ([0.01, 0.015, 0.02], click),
        "Skewed spend": ([1.0, 1.2, 1.5], spend),
    }
    for shown, floors in FLOORS.items():
        for name in TABLES["The five"] if folder else ():
            yield row_of(f"`{name}`", shown, list(on_table(folder, name, floors, logs)))
        for name, world in worlds.items():
            yield row_of(name, shown, list(on_arms(*world, floors, 4 * logs)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--logs", type=int, default=30, help="for each table")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    header = ["World", "Floors", "Answered", "Holds: DR, SNIPS, IPS", "DR's width", "Over IPS's", "Narrower in"]
    with threadpool_limits(1):
        table([*header, "DR's error over IPS's", "From the peer"], rows(args.tables, args.logs))
