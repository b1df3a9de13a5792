"""Which rows without ids a study already has. Each trial accounts for one row, so replicates are kept."""

import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from kernelbandits import Trial
from kernelbandits.sheets.results import Outcome, Results, Values
from kernelbandits.sheets.schema import inputs_of
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.study.trials import last_reward

Rows = Mapping[int, dict[str, Value]]
"""Some rows' inputs."""

COMMON = (0.0, 1.0)  # rewards that two results often share by chance
_NEIGHBOURS = 64  # trials of the same reward that are searched for a rounded copy


def inputs_key(inputs: Mapping[str, Value]) -> object:
    return frozenset((name, identity(value)) for name, value in inputs.items())


def same_time(time: float | None, trial: Trial) -> bool:
    return time is None or math.isclose(time, trial.time, rel_tol=1e-9)


def outcome_of(trial: Trial) -> Outcome:
    reward = last_reward(trial)
    return "failed" if reward is None else Values(reward) if isinstance(reward, dict) else reward


def is_bare(trial: Trial) -> bool:
    """Whether it was told with no count, error or block, perhaps from a table whose columns for those were not read."""
    return trial.n == 1 and trial.sem is None and trial.block is None


def known_rows(results: Results, rows: Rows, trials: Iterable[Trial]) -> dict[int, Trial]:
    """The trial that each known row repeats. Times, counts and blocks tell rows apart only where the table has them."""
    timed = any(results.time(row) is not None for row in rows)
    stock: dict[object, dict[float | None, deque[Trial]]] = defaultdict(lambda: defaultdict(deque))
    for trial in trials:
        if trial.state not in ("pending", "expired"):
            key = inputs_key(inputs_of(trial)), outcome_of(trial), _marks_of(results, trial)
            stock[key][trial.time if timed else None].append(trial)
    known = {}
    for row, inputs in rows.items():
        time = results.time(row)
        for marks in _marks_to_seek(results, row):
            times = stock.get((inputs_key(inputs), results.outcomes[row], marks), {})
            if same := (next(filter(None, times.values()), None) if time is None else times.get(time)):
                known[row] = same.popleft()
                break
    left = [trial for times in stock.values() for same in times.values() for trial in same]
    return known | _rounded_copies(results, {row: inputs for row, inputs in rows.items() if row not in known}, left)


def _marks(results: Results, reward: object, n: Any = 1, block: Any = None, notes: Any = None, **_: Any) -> object:
    """What sets apart results of the same inputs and reward. "0 of 55" is not "0 of 30", even if 55 is a mere note."""
    if reward in (None, "failed"):
        return None
    if isinstance(n, dict):
        n = max(n.values())
    has = results.details.has
    numbers = [notes.get(name) for name in results.notes.numeric] if notes and _is_common(reward) else []
    return (
        n if has("n") else 1,
        str(block) if has("block") and block is not None else None,
        tuple(numbers) if any(number is not None for number in numbers) else (),
    )


def _is_common(outcome: object) -> bool:
    return all(value in COMMON for value in (outcome.values() if isinstance(outcome, Values) else [outcome]))


def _marks_of(results: Results, trial: Trial) -> object:
    return _marks(results, outcome_of(trial), trial.n, trial.block, trial.notes)


def _marks_to_seek(results: Results, row: int) -> Iterator[object]:
    """The row's own, and then those of a trial that was told from the same row with fewer of its columns read."""
    outcome = results.outcomes[row]
    details = results.details_of(row)
    yield _marks(results, outcome, **details, notes=results.notes.of(row))
    yield _marks(results, outcome, **details)
    if not _is_common(outcome):
        yield _marks(results, outcome)


def _first_number(outcome: Outcome) -> float:
    if isinstance(outcome, Values):
        return next(iter(outcome.values()))
    return outcome if isinstance(outcome, float) else -math.inf


def _rounded_copies(results: Results, rows: Rows, trials: list[Trial]) -> dict[int, Trial]:
    def rank(trial: Trial) -> float:
        return _first_number(outcome_of(trial))

    trials.sort(key=rank)
    known = {}
    for row, inputs in rows.items():
        low, high = sorted(_first_number(results.outcomes[row]) * share for share in (1 - 1e-5, 1 + 1e-5))
        start = bisect_left(trials, low, key=rank)
        near = takewhile(lambda trial, high=high: rank(trial) <= high, trials[start : start + _NEIGHBOURS])  # type: ignore[misc]
        for at, trial in enumerate(near, start):
            if (
                results.shows_inputs(row, inputs, inputs_of(trial))
                and results.shows_reward(row, last_reward(trial))
                and same_time(results.time(row), trial)
                and _marks_of(results, trial) in _marks_to_seek(results, row)
            ):
                known[row] = trials.pop(at)
                break
    return known
