"""An experiment file: environments × policies × trials."""

import inspect
from concurrent.futures import Executor
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kernelbandits._checks import shown, whole
from kernelbandits.io.config import check_keys, model_from, policy_from, read_toml
from kernelbandits.io.config.files import choices
from kernelbandits.policies import Policy
from kernelbandits.simulation.agents import Agent
from kernelbandits.simulation.jobs import Player
from kernelbandits.simulation.kept import KeptRuns, digest
from kernelbandits.simulation.plan import Plan, Progress
from kernelbandits.simulation.regrets import Comparison
from kernelbandits.simulation.simulate import MAX_ROUNDS
from kernelbandits.simulation.sweep_environments import Origin, check_arguments, environment_from
from kernelbandits.study.bandit import MAX_BATCH

_KEYS = ("rounds", "trials", "seed", "batch", "delay", "baseline", "environments", "policies")
_PLAY = ("model", "batch", "delay")


@dataclass
class Sweep:
    """`digests` has, for each environment and each policy, a digest of its settings, data and code."""

    plan: Plan
    baseline: str | None
    digests: dict[str, dict[str, str]]
    settings: dict[str, Any]
    notes: list[str]

    def run(
        self, out: Path, workers: int | None, executor: Executor | None, progress: Progress | None
    ) -> tuple[Comparison, int]:
        """The comparison, and how many of its runs were found finished in `out`."""
        kept = KeptRuns(out / "finished.jsonl", **self.digests)
        return self.plan.run(workers, executor, progress, kept), kept.reused


def read_sweep(path: Path) -> Sweep:
    """Read and check the file, with the tables and the code that it names. Its paths start at its own folder."""
    file, notes, modules = read_toml(path), list[str](), dict[str, str]()
    if "model" in file:
        raise ValueError(f"{path}: a model goes under [environments.NAME.model] or [policies.NAME.model].")
    check_keys(file, _KEYS, str(path))
    if "rounds" not in file:
        raise ValueError(f"{path} lacks the key 'rounds', which goes above the first [section].")
    rounds = whole(f"{path}: rounds", file["rounds"], 1, MAX_ROUNDS)
    trials, seed = whole(f"{path}: trials", file.get("trials", 10), 1), whole(f"{path}: seed", file.get("seed", 0), 0)
    pace = _pace(file, {"batch": 1, "delay": 0}, f"{path}: ")
    sources, players, environments, policies = {}, {}, {}, {}
    for name, table in _entries(file, "environments", path).items():
        origin = Origin(path.parent, rounds, notes, modules)
        sources[name] = environment_from(name, table, origin, f"{path}: environments.{name}")
        given = sorted((key, value) for key, value in table.items() if key != "path" or "import" in table)
        environments[name] = digest(given, *origin.contents)
    for name, table in _entries(file, "policies", path).items():
        origin, where = Origin(path.parent, rounds, notes, modules), f"{path}: policies.{name}"
        settings = {key: value for key, value in table.items() if key not in _PLAY}
        model = model_from(table["model"], f"{where}.model") if "model" in table else None
        own_pace = _pace(table, pace, f"{where}.")
        if "import" in settings:
            policy = _own_policy(settings, origin, where)
        else:
            settings = {"type": name} | settings
            policy = _built_in(settings, where)
        players[name] = Player(policy, model, **own_pace)
        policies[name] = digest(sorted(settings.items()), table.get("model"), own_pace, *origin.contents)
    if (baseline := file.get("baseline")) is not None and baseline not in list(players):
        raise ValueError(f"{path}: baseline {baseline!r} is not among the policies. {choices(baseline, players)}")
    digests = {"environments": environments, "policies": policies}
    described = {"file": str(path), "environments": file["environments"], "written": file, "digests": digests}
    plan = Plan(sources, players, None, rounds, trials, seed, modules)
    return Sweep(plan, baseline, digests, described | {"data": notes}, notes)


def _entries(file: dict[str, Any], key: str, path: Path) -> dict[str, dict[str, Any]]:
    entries = file.get(key)
    if not isinstance(entries, dict) or not entries:
        raise ValueError(f"{path} needs one or more sections of the form [{key}.NAME], in single brackets.")
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            raise ValueError(f"{path}: {key}.{name} must be a section [{key}.NAME], got {shown.repr(entry)}.")
    return entries


def _pace(table: dict[str, Any], defaults: dict[str, int], where: str) -> dict[str, int]:
    return {
        "batch": whole(f"{where}batch", table.get("batch", defaults["batch"]), 1, MAX_BATCH),
        "delay": whole(f"{where}delay", table.get("delay", defaults["delay"]), 0),
    }


def _built_in(settings: dict[str, Any], where: str) -> Policy:
    own = [*_PLAY, "import"]  # which `policy_from` does not know, and so cannot suggest
    for key in settings:
        if (near := get_close_matches(key, [*own, "delta"], n=1, cutoff=0.75)) and near[0] in own:  # delta ≈ delay
            raise ValueError(f"{where}: unknown key {key!r}. Did you mean {near[0]!r}?")
    return policy_from(settings, where)


def _own_policy(settings: dict[str, Any], origin: Origin, where: str) -> Policy | Agent:
    """A policy or an agent, or a class or function that makes one from the entry's other keys."""
    policy = origin.code(f"{where}.import", settings["import"])
    arguments = {key: value for key, value in settings.items() if key != "import"}
    if inspect.isclass(policy) or inspect.isfunction(policy):
        check_arguments(policy, arguments, where, 0, ("import", *_PLAY))
        try:
            policy = policy(**arguments)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{where}: {error}") from error
    else:
        check_keys(arguments, ["import", *_PLAY], where)
    if not isinstance(policy, Policy | Agent):
        raise ValueError(f"{where}.import must give a kernelbandits.Policy or Agent, got {shown.repr(policy)}.")
    return policy
