"""Regret and time of samplers inside Optuna, as a Markdown table. GPSampler needs PyTorch."""

import argparse
import time
import warnings

import numpy as np
import optuna
from problems import Box, problems
from threadpoolctl import threadpool_limits

from kernelbandits.optuna import Sampler

SAMPLERS = {"kernelbandits": Sampler, "GPSampler": optuna.samplers.GPSampler, "TPESampler": optuna.samplers.TPESampler}
BOXES = {name: problem for name, make in problems(None).items() if isinstance(problem := make(0), Box)}


def run(sampler: str, problem: Box, trials: int, seed: int) -> tuple[float, float]:
    """Cumulative regret, start-up included, and CPU seconds."""
    rng, played = np.random.default_rng(seed), []

    def objective(trial: optuna.Trial) -> float:
        played.append(np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(problem.dimension)]))
        return problem.pull(played[-1], rng)

    start = time.process_time()
    optuna.create_study(sampler=SAMPLERS[sampler](seed=seed), direction="maximize").optimize(objective, trials)
    seconds = time.process_time() - start
    return trials * problem.best - sum(map(problem.mean, played)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--problems", nargs="+", default=["branin", "hartmann6"], choices=list(BOXES))
    parser.add_argument("--samplers", nargs="+", default=list(SAMPLERS), choices=list(SAMPLERS))
    args = parser.parse_args()
    if min(args.seeds, args.trials) < 1:
        parser.error("--seeds and --trials must be at least 1")
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for sampler in args.samplers:  # so that no timed run pays for imports, and the limit below reaches PyTorch
        run(sampler, BOXES["branin"], 12, 0)
    print(f"Optuna {optuna.__version__}, {args.trials} trials, {args.seeds} seeds; mean ± standard error.\n")
    print(f"| Problem | Sampler | Cumulative regret | CPU seconds | Time ÷ {args.samplers[0]} |\n|---|---|--:|--:|--:|")
    with threadpool_limits(1):
        for name in args.problems:
            runs = np.array(
                [[run(each, BOXES[name], args.trials, seed) for each in args.samplers] for seed in range(args.seeds)]
            )
            for sampler, (regret, seconds) in zip(args.samplers, runs.transpose(1, 2, 0), strict=True):
                error = f" ± {regret.std(ddof=1) / np.sqrt(args.seeds):,.1f}" if args.seeds > 1 else ""
                times = f"{seconds.mean():.2f} | {seconds.mean() / runs[:, 0, 1].mean():.1f}"
                print(f"| {name} | {sampler} | {regret.mean():,.1f}{error} | {times} |", flush=True)


if __name__ == "__main__":
    main()
