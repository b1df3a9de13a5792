"""`learn_from`: the results of another study or of a table, as events of this study."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._censored import Reading, limit_of, on_side, side_of, to_json
from kernelbandits._checks import hint, shown
from kernelbandits._numeric import Floats, row_keys
from kernelbandits._phrases import listed, notice
from kernelbandits.gp.earlier import Shared
from kernelbandits.gp.fitting.pieces import halved
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.pooling import Series, pool
from kernelbandits.spaces.box import MAX_PARAMETERS
from kernelbandits.spaces.columns import MISSING, Categories, Column, Value, identity, is_absent, plain_cell
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.study.bound_columns import with_bounds
from kernelbandits.study.ledger.events import Earlier
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.measurement import checked_measure
from kernelbandits.study.setup import Setup

MAX_STUDIES = 8  # for each metric; each has a weight to be learned, from the first few results
MAX_POINTS = 1024  # that are kept of each, after pooling neighbours; every ask evaluates a kernel at all of them
TABLE_FILES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")

Rewards = str | Mapping[str, str] | None


class Results(NamedTuple):
    """The earlier results for one metric, by column: each input by its name, the rewards, and the counts of pulls."""

    inputs: Mapping[str, Sequence[Any]]
    rewards: Sequence[Reading]
    pulls: Sequence[float]


def is_table_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and PurePath(source).suffix.lower() in TABLE_FILES


def name_of(source: Any, known: int) -> str:
    """A file's name without its folder; otherwise a number, since a URL may hold a password."""
    is_file = isinstance(source, str | os.PathLike) and "://" not in str(source)
    return PurePath(source).name if is_file else str(known + 1)


def from_study(earlier: Ledger, goal: Goal, reward: Rewards) -> dict[str, Results]:
    """By this study's metrics.

    A metric of one name is one quantity in both studies, and is taken as it was told. Any other pair is turned so that
    what was better there is better here.
    """
    found = {}
    for metric, theirs in _pairs(goal, earlier.goal.metrics, reward, earlier.goal).items():
        data = earlier.dataset(theirs)
        results = data.series(data.size)
        sign = data.sign if goal.named and earlier.goal.named and metric == theirs else goal.signs[metric]
        sides = np.zeros(data.size, dtype=int) if results.sides is None else int(sign) * results.sides
        codes = earlier.points.locate(results.point_ids).codes
        inputs = {
            name: _values(column, codes[:, i])
            for i, (name, column) in enumerate(earlier.goal.columns.items())
            if name in goal.columns
        }
        found[metric] = Results(
            inputs, list(map(on_side, sides.tolist(), (sign * results.values).tolist())), results.weights.tolist()
        )
    return found


def _values(column: Column, codes: Any) -> list[Value]:
    return [None if code == MISSING else column.value(code) for code in codes.tolist()]


def from_table(table: Any, goal: Goal, reward: Rewards, n: str | None) -> dict[str, Results]:
    """By this study's metrics. A row whose reward is blank or `failed` is left out."""
    columns = named_columns(table, "source", goal.space.conditional)
    if columns is None:
        raise TypeError(f"source must be a Bandit, the path of a study, or a table, got {shown.repr(table)}")
    if n is not None and n not in columns:
        raise ValueError(f"the table has no column {n!r}; {hint(n, columns)}")
    found = {}
    for metric, name in (pairs := _pairs(goal, list(columns), reward)).items():
        cells = with_bounds(columns, name, len(pairs) == 1)
        rows = [row for row, cell in enumerate(cells) if not is_absent(cell) and str(cell).lower() != "failed"]
        measures = []
        for row in rows:
            try:
                measures.append(checked_measure(Model(), cells[row], columns[n][row] if n else 1, None))
            except (TypeError, ValueError) as error:
                raise type(error)(f"row {row} of the table: {error}") from None
        inputs = {name: [columns[name][row] for row in rows] for name in goal.columns if name in columns}
        found[metric] = Results(inputs, [each[0] for each in measures], [each[1] for each in measures])
    return found


def _pairs(goal: Goal, theirs: Sequence[str], reward: Rewards, other: Goal | None = None) -> dict[str, str]:
    """For some of this study's metrics, the earlier metric or the column that stands for it."""
    if isinstance(reward, str):
        reward = {goal.primary_metric: reward}
    elif reward is None:
        reward = {name: name for name in goal.metrics if name in theirs}
        if not reward and goal.label in theirs and not goal.named:
            reward = {REWARD: goal.label}
        if (
            not reward
            and goal.is_single_metric
            and other
            and other.is_single_metric
            and not (goal.named and other.named)
        ):
            reward = {goal.primary_metric: other.primary_metric}
    elif not isinstance(reward, Mapping):
        raise TypeError(f"reward must be a name, or a mapping of names by metric, got {shown.repr(reward)}")
    if not reward:
        present = listed(list(map(repr, theirs)))
        raise ValueError(f"the source has none of {list(goal.metrics)}; use reward= to name one of {present}")
    for metric, name in reward.items():
        if metric not in goal.metrics:
            raise ValueError(f"this study has no metric {metric!r}; {hint(metric, goal.metrics)}")
        if name not in theirs:
            raise ValueError(f"the source has no {shown.repr(name)}; {hint(name, theirs)}")
    return dict(reward)


def events_for(setup: Setup, ledger: Ledger, name: str, found: Mapping[str, Results]) -> Iterator[Earlier]:
    """One for each metric that has results, unless the study has learned just those already."""
    if not any(results.rewards for results in found.values()):
        raise ValueError("the source has no results to learn from")
    for metric, results in found.items():
        setup.check_may_learn(metric)
        if not results.rewards:
            continue
        event = Earlier(name, *_pooled(ledger.goal, results), metric)
        known = [each for each in ledger.earlier if each.metric == metric]
        if any(
            (each.inputs, each.rewards, each.weights) == (event.inputs, event.rewards, event.weights) for each in known
        ):
            continue
        if len(known) == MAX_STUDIES:
            raise ValueError(f"a study can learn from at most {MAX_STUDIES} others; put their results into one table")
        yield event


def _pooled(goal: Goal, results: Results) -> tuple[dict[str, list[Value]], list[Any], list[float]]:
    """The inputs, the rewards and the weights of at most `MAX_POINTS` pools. Vectors and ids are left out."""
    scalars = {*goal.space.inputs, *(goal.context.inputs if goal.context else ())}
    inputs = {
        name: _checked(name, column, results.inputs[name])
        for name, column in goal.columns.items()
        if name in results.inputs and name in scalars and not getattr(column, "is_open", False)
    }
    if inputs.keys().isdisjoint(goal.space.columns):
        raise ValueError(
            f"the source has none of this study's parameters, {listed(list(map(repr, goal.space.inputs)))}"
        )
    if len(inputs) > MAX_PARAMETERS:
        raise ValueError(f"at most {MAX_PARAMETERS} inputs can be shared, got {len(inputs):,}; pass a table of fewer")
    places = np.column_stack([Shared(goal.columns[name], values).places for name, values in inputs.items()])
    places = np.nan_to_num(places, nan=-1.0, neginf=-1.0)
    rewards, pulls = np.array(list(map(limit_of, results.rewards))), np.array(results.pulls, dtype=float)
    sides = np.array(list(map(side_of, results.rewards)))
    keys = np.column_stack([places, sides, sides * rewards]) + 0.0
    _, firsts, pools = np.unique(row_keys(keys), return_index=True, return_inverse=True)
    sides = sides[firsts]
    if len(firsts) > MAX_POINTS:
        patches = halved(keys[firsts, :-1], np.arange(len(firsts)), -(-len(firsts) // MAX_POINTS))
        patch_of = np.empty(len(firsts), dtype=np.int64)
        for patch, members in enumerate(patches):
            patch_of[members] = patch
        sides = np.array([sides[members[0]] * (np.ptp(sides[members]) == 0) for members in patches])
        middles = [members[_most_central(places[firsts[members]])] for members in patches]
        firsts, pools = firsts[middles], patch_of[pools]
    groups = pool(Series(pools, rewards, pulls, pulls))
    means = map(on_side, sides.tolist(), groups.mean.tolist())
    kept = {name: [values[row] for row in firsts.tolist()] for name, values in inputs.items()}
    return kept, list(map(to_json, means)), groups.weight.tolist()


def _most_central(places: Floats) -> int:
    return int(np.square(places - np.median(places, axis=0)).sum(axis=1).argmin())


def _checked(name: str, column: Column, cells: Sequence[Any]) -> list[Value]:
    """A category may be one that this study lacks, and a number may lie outside its range."""
    try:
        if isinstance(column, Categories):
            values = [column.meant(name, cell) for cell in cells]
            _remark_on_spelling(name, column, values)
            return values
        return [None if is_absent(cell) else plain_cell(name, float(column.meant(name, cell))) for cell in cells]
    except (TypeError, ValueError) as error:
        raise type(error)(f"in the source, {error}") from None


def _remark_on_spelling(name: str, column: Categories, values: Sequence[Value]) -> None:
    own = {value.casefold().strip(): value for value in column.values if isinstance(value, str)}
    for value in dict.fromkeys(value for value in values if isinstance(value, str)):
        if identity(value) not in column.positions and (like := own.get(value.casefold().strip())):
            notice(f"The source's {name} {value!r} is taken for another value than this study's {like!r}.")
