"""Which rows without ids a study already has. Each trial accounts for one row, so replicates are kept."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile

from kernelbandits import Trial
from kernelbandits.sheets.results import Results
from kernelbandits.sheets.schema import inputs_of
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity

_NEIGHBOURS = 64  # trials of the same reward that are searched for a rounded copy


def _key(inputs: Mapping[str, Value], outcome: object) -> object:
    return frozenset((name, identity(value)) for name, value in inputs.items()), outcome


def _same_time(time: float | None, trial: Trial) -> bool:
    return time is None or math.isclose(time, trial.time, rel_tol=1e-9)


def known_rows(results: Results, rows: Mapping[int, dict[str, Value]], trials: Iterable[Trial]) -> set[int]:
    """`rows` holds each row's inputs. Times count only where the table or --time gives them."""
    timed = any(results.time(row) is not None for row in rows)
    stock: dict[object, dict[float | None, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.state in ("told", "failed"):
            outcome = "failed" if trial.reward is None else trial.reward
            stock[_key(inputs_of(trial), outcome)][trial.time if timed else None].append(trial)
    known = set()
    for row, inputs in rows.items():
        times, time = stock.get(_key(inputs, results.outcomes[row]), {}), results.time(row)
        if same := (next(filter(None, times.values()), None) if time is None else times.get(time)):
            same.pop()
            known.add(row)
    left = [trial for times in stock.values() for same in times.values() for trial in same]
    return known | _rounded_copies(results, {row: inputs for row, inputs in rows.items() if row not in known}, left)


def _rounded_copies(results: Results, rows: Mapping[int, dict[str, Value]], trials: list[Trial]) -> set[int]:
    def rank(trial: Trial) -> float:
        return -math.inf if trial.reward is None else trial.reward

    trials.sort(key=rank)
    known = set()
    for row, inputs in rows.items():
        outcome = results.outcomes[row]
        low, high = sorted(outcome * f for f in (1 - 1e-5, 1 + 1e-5)) if isinstance(outcome, float) else [-math.inf] * 2
        start = bisect_left(trials, low, key=rank)
        near = takewhile(lambda trial, high=high: rank(trial) <= high, trials[start : start + _NEIGHBOURS])  # type: ignore[misc]
        for at, trial in enumerate(near, start):
            own = inputs_of(trial)
            if (
                all(field.shows(row, own[name], asked=False) for name, field in results.fields.items())
                and all(inputs[name] == own[name] for name in results.fixed)
                and results.shows_reward(row, trial.reward)
                and _same_time(results.time(row), trial)
            ):
                known.add(row)
                del trials[at]
                break
    return known
