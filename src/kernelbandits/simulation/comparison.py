"""Several policies in several environments, many times over."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Literal, TypeAlias

import numpy as np

from kernelbandits._checks import shown, whole
from kernelbandits._randomness import Seed, seed_from
from kernelbandits.gp.model import Model
from kernelbandits.policies import Policy
from kernelbandits.simulation.agents import Agent
from kernelbandits.simulation.aims import aim_of
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.jobs import Player, Source
from kernelbandits.simulation.plan import Plan, Progress
from kernelbandits.simulation.regrets import Comparison
from kernelbandits.study.bandit import MAX_BATCH, Metrics, Values

__all__ = ["Comparison", "compare"]

Entry: TypeAlias = Policy | Agent | tuple[Policy | Agent, Model]


def compare(
    environments: Source | Sequence[Source] | Mapping[str, Source],
    policies: Entry | Sequence[Entry] | Mapping[str, Entry],
    *,
    rounds: int,
    trials: int = 10,
    model: Model | None = None,
    batch: int = 1,
    delay: int = 0,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    checkpoints: Iterable[int] | None = None,
    metrics: Metrics | None = None,
    objective: str | None = None,
    constraints: str | Sequence[str] | None = None,
    direction: Literal["maximize", "minimize"] = "maximize",
    baseline: int | Values | None = None,
    safe: bool = False,
    conservative: float | None = None,
    max_step: float | None = None,
) -> Comparison:
    """Simulate every policy in every environment, `trials` times. In a trial, all meet the same function and noise.

    A run depends on `rng`, its environment's name and its trial's number, never on the workers or the other entries.

    Args:
        environments: One, a list or a dict by name. Each is an `Environment`, a pair `(Environment, Model)`, or a
            function that draws either from a NumPy generator, which gives each trial a new one.
        policies: One, a list or a dict by name. Each is a `Policy` or an `Agent`, alone or in a pair with a `Model`.
        rounds: The length of each run.
        trials: The number of runs of each policy in each environment.
        model: The model, where neither the policy (which comes first) nor the environment brings one.
        batch: As in `simulate`.
        delay: As in `simulate`.
        rng: A seed or a NumPy generator.
        workers: How many cores to use; by default all. Compiled runs use threads, and others use processes.
        executor: Run on this `concurrent.futures.Executor` instead. It is left open.
        progress: Called with the number of runs done and their total.
        checkpoints: The rounds after which simple regret is measured. By default they are eight at most: the last
            round, half of it, a quarter and so on.
        metrics: As in `simulate`.
        objective: As in `simulate`.
        constraints: As in `simulate`.
        direction: As in `simulate`.
        baseline: As in `simulate`.
        safe: As in `simulate`.
        conservative: As in `simulate`.
        max_step: As in `simulate`.
    """
    if model is not None and not isinstance(model, Model):
        raise TypeError(f"model must be a Model, such as Model(Matern(2.5, 0.2)), got {shown.repr(model)}")
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (done, total), got {shown.repr(progress)}")
    batch, delay = whole("batch", batch, 1, MAX_BATCH), whole("delay", delay, 0)
    sources = _by_name("environments", environments, _environment_name)
    entries = _by_name("policies", policies, _policy_name)
    pairs: dict[str, tuple[Any, Any]] = {name: e if _is_pair(e) else (e, None) for name, e in entries.items()}
    players = {name: Player(*pair, batch, delay) for name, pair in pairs.items()}
    seed = whole("rng", rng, 0) if isinstance(rng, int | np.integer) else seed_from(rng)
    aim = aim_of(
        metrics=metrics,
        objective=objective,
        constraints=constraints,
        direction=direction,
        baseline=baseline,
        safe=safe,
        conservative=conservative,
        max_step=max_step,
    )
    plan = Plan(sources, players, model, rounds, trials, seed, checkpoints=checkpoints, aim=aim)
    return plan.run(workers, executor, progress)


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Model)


def _environment_name(entry: Any, position: int) -> str:
    if not isinstance(entry[0] if _is_pair(entry) else entry, Environment) and not callable(entry):
        raise TypeError(f"environments must hold Environments or functions that draw one, got {shown.repr(entry)}")
    name = getattr(entry, "__name__", "")
    return name if name.isidentifier() else f"environment {position}"


def _policy_name(entry: Any, position: int) -> str:
    if not isinstance(entry[0] if _is_pair(entry) else entry, Policy | Agent):
        raise TypeError(
            f"policies must hold policies, such as IGPUCB(), Agent(factory) or (policy, model), got {shown.repr(entry)}"
        )
    return f"{entry[0]!r} with {entry[1]!r}" if _is_pair(entry) else repr(entry)


def _by_name(what: str, given: Any, name_of: Callable[[Any, int], str]) -> dict[str, Any]:
    listed = isinstance(given, list | tuple) and not _is_pair(given)
    entries = list(given.values() if isinstance(given, Mapping) else given if listed else [given])
    names = [name_of(entry, position) for position, entry in enumerate(entries, 1)]
    names = list(map(str, given)) if isinstance(given, Mapping) else names
    if not names:
        raise ValueError(f"{what} is empty; give at least one")
    if len(set(names)) < len(names):
        raise ValueError(f"two {what} are both called {max(names, key=names.count)!r}; name them in a dict")
    return dict(zip(names, entries, strict=True))
