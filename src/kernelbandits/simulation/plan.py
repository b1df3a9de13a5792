"""A comparison's runs, listed and gathered."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from kernelbandits._checks import whole
from kernelbandits.gp.model import Model
from kernelbandits.simulation.aims import Aim
from kernelbandits.simulation.checkpoints import checked_checkpoints, halvings
from kernelbandits.simulation.jobs import Job, Player, Source, Tally, kept_rounds
from kernelbandits.simulation.regrets import Comparison
from kernelbandits.simulation.simulate import MAX_ROUNDS
from kernelbandits.simulation.workers import run_jobs

Progress: TypeAlias = Callable[[int, int], None]
MAX_RUNS = 200_000


class Store(Protocol):
    """Keeps finished runs."""

    def get(self, job: Job) -> Tally | None: ...

    def put(self, job: Job, tally: Tally) -> None: ...


@dataclass
class Plan:
    """Every source of environments against every player, for so many trials."""

    sources: dict[str, Source]
    players: dict[str, Player]
    model: Model | None
    rounds: int
    trials: int
    seed: int
    modules: dict[str, str] = field(default_factory=dict)
    checkpoints: Iterable[int] | None = None
    aim: Aim = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rounds, self.trials = whole("rounds", self.rounds, 1, MAX_ROUNDS), whole("trials", self.trials, 1)
        given = self.checkpoints
        self._checkpoints = halvings(self.rounds) if given is None else checked_checkpoints(given, self.rounds)
        self.size = len(self.sources) * len(self.players) * self.trials
        if self.size > MAX_RUNS:
            raise ValueError(f"environments × policies × trials is limited to {MAX_RUNS:,} runs, got {self.size:,}")

    def run(
        self, workers: int | None, executor: Executor | None, progress: Progress | None, store: Store | None = None
    ) -> Comparison:
        pairs = [(e, p) for e in self.sources for p in self.players]
        tallies: dict[tuple[str, str, int], Tally] = {}
        jobs = []
        shared = self.model, self.rounds, self.seed, self.modules, self._checkpoints, self.aim
        for trial in range(self.trials):
            for e, p in pairs:
                job = Job(e, p, trial, self.sources[e], self.players[p], *shared)
                if store and (tally := store.get(job)):
                    tallies[e, p, trial] = tally
                else:
                    jobs.append(job)

        def report() -> None:
            if progress:
                progress(len(tallies), self.size)

        def finish(job: Job, tally: Tally) -> None:
            tallies[job.environment, job.policy, job.trial] = tally
            if store:
                store.put(job, tally)
            report()

        def gathered(name: str) -> dict[tuple[str, str], Any]:
            found = {pair: [getattr(tallies[*pair, i], name) for i in range(self.trials)] for pair in pairs}
            return {pair: np.array(values) for pair, values in found.items() if values[0] is not None}

        run_jobs(jobs, workers, executor, report, finish)
        curves, simple_curves, named_best, violations, named_feasible = map(gathered, Tally._fields)
        return Comparison(
            rounds=kept_rounds(self.rounds),
            curves=curves,
            settings=self._settings(),
            simple_regret={pair: each[:, -1] for pair, each in simple_curves.items()},
            named_best=named_best,
            checkpoints=np.array(self._checkpoints),
            simple_curves=simple_curves,
            violations=violations,
            named_feasible=named_feasible,
        )

    def _settings(self) -> dict[str, Any]:
        policies = {
            name: {"policy": repr(policy), "model": model and repr(model), "batch": batch, "delay": delay}
            for name, (policy, model, batch, delay) in self.players.items()
        }
        environments = {name: getattr(source, "__qualname__", repr(source)) for name, source in self.sources.items()}
        sizes = {"rounds": self.rounds, "trials": self.trials, "seed": self.seed, **self.aim}
        return sizes | {"model": self.model and repr(self.model), "environments": environments, "policies": policies}
