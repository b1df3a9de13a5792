"""A long run of ask and tell with a learned model, batches, late results and failures."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from report import peak_megabytes, table

import kernelbandits as kb


def distance_from_dense_solve(bandit: kb.Bandit, told: np.ndarray) -> float:
    """The largest difference in mean or σ from a fresh solve under the model that the bandit has learned."""
    snapshot = bandit._snapshot(None, None)
    view = snapshot.metrics["reward"].at(snapshot.every_arm).view
    fitted = snapshot.metrics["reward"].fitted
    counts, sums = told
    seen = counts > 0
    gram = fitted.prior.kernel.matrix(fitted.encoding.arms, fitted.encoding.arms)
    actions = bandit._study.refresh().points.actions
    ids = {arm: id for id, arm in enumerate(actions.arms[: actions.size])}
    targets, precisions = np.array(
        [
            fitted.likelihood.pseudo(sums[arm] / counts[arm], counts[arm] / fitted.likelihood.noisier.get(ids[arm], 1))
            for arm in np.flatnonzero(seen)
        ]
    ).T
    weights = np.linalg.solve(gram[seen][:, seen] + np.diag(1 / precisions), gram[seen])
    mean = fitted.prior.level + (targets - fitted.prior.level) @ weights
    std = np.sqrt(gram.diagonal() - (gram[seen] * weights).sum(axis=0))
    return max(np.abs(mean - view.mean).max(), np.abs(std - np.sqrt(view.variance)).max())


def soak(rounds: int) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    points = rng.random((100, 2))
    means, bandit = np.sin(5 * points).sum(axis=1), kb.Bandit(kb.Arms(points), rng=0)
    waiting, told, asked = [], np.zeros((2, len(points))), 0
    for stop in np.arange(1, 6) * rounds // 5:
        start, first = time.perf_counter(), asked
        while asked < stop:
            waiting += bandit.ask_batch(8)
            asked += 8
            while len(waiting) > 4:
                trial = waiting.pop(rng.integers(len(waiting)))
                if rng.random() < 0.02:
                    bandit.fail(trial)
                else:
                    bandit.tell(trial, reward := means[trial.arm] + rng.normal(0, 0.2))
                    told[:, trial.arm] += 1, reward
        cost = f"{1e6 * (time.perf_counter() - start) / (asked - first):.0f} µs"
        yield [f"{asked:,}", cost, f"{peak_megabytes():.0f} MB", f"{distance_from_dense_solve(bandit, told):.0e}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1_000_000)
    table(
        ["Rounds so far", "A round", "Peak memory", "Largest difference from a fresh solve"],
        soak(parser.parse_args().rounds),
    )
