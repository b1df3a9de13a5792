"""A comparison's runs, listed and gathered."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from kernelbandits._checks import whole
from kernelbandits._numeric import Floats
from kernelbandits.model import Model
from kernelbandits.simulation.jobs import Job, Player, Source, kept_rounds
from kernelbandits.simulation.regrets import Comparison
from kernelbandits.simulation.simulate import MAX_ROUNDS
from kernelbandits.simulation.workers import run_jobs

Progress: TypeAlias = Callable[[int, int], None]
MAX_RUNS = 200_000


class Store(Protocol):
    """Keeps finished runs."""

    def get(self, job: Job) -> Floats | None: ...

    def put(self, job: Job, curve: Floats) -> None: ...


@dataclass
class Plan:
    """Every source of environments against every player, for so many trials."""

    sources: dict[str, Source]
    players: dict[str, Player]
    model: Model | None
    rounds: int
    trials: int
    seed: int

    def __post_init__(self) -> None:
        self.rounds, self.trials = whole("rounds", self.rounds, 1, MAX_ROUNDS), whole("trials", self.trials, 1)
        self.size = len(self.sources) * len(self.players) * self.trials
        if self.size > MAX_RUNS:
            raise ValueError(f"environments × policies × trials is limited to {MAX_RUNS:,} runs, got {self.size:,}")

    def run(
        self, workers: int | None, executor: Executor | None, progress: Progress | None, store: Store | None = None
    ) -> Comparison:
        kept, done = kept_rounds(self.rounds), 0
        curves = {(e, p): np.empty((self.trials, len(kept))) for e in self.sources for p in self.players}
        jobs = []
        for trial in range(self.trials):
            for e, p in curves:
                job = Job(e, p, trial, self.sources[e], self.players[p], self.model, self.rounds, self.seed)
                if store and (curve := store.get(job)) is not None:
                    curves[e, p][trial], done = curve, done + 1
                else:
                    jobs.append(job)

        def report() -> None:
            if progress:
                progress(done, self.size)

        def finish(job: Job, curve: Floats) -> None:
            nonlocal done
            curves[job.environment, job.policy][job.trial], done = curve, done + 1
            if store:
                store.put(job, curve)
            report()

        run_jobs(jobs, workers, executor, report, finish)
        return Comparison(kept, curves, self._settings())

    def _settings(self) -> dict[str, Any]:
        policies = {
            name: {"policy": repr(policy), "model": model and repr(model), "batch": batch, "delay": delay}
            for name, (policy, model, batch, delay) in self.players.items()
        }
        environments = {name: getattr(source, "__qualname__", repr(source)) for name, source in self.sources.items()}
        sizes = {"rounds": self.rounds, "trials": self.trials, "seed": self.seed}
        return sizes | {"model": self.model and repr(self.model), "environments": environments, "policies": policies}
