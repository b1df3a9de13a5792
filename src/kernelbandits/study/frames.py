"""A data frame of past results. Its cells are values already, and every row without a key is a new result.

A long frame is read column by column into one event, with the same checks as for one row. Any other is read row by row,
and so is one that has a fault, since that finds the row to name.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np

from kernelbandits._censored import Bound
from kernelbandits._checks import checked_key, shown, whole
from kernelbandits._numeric import Floats, Ints
from kernelbandits._phrases import listed, notice
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.columns import is_absent
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.study.bound_columns import with_bounds
from kernelbandits.study.clock import time_of, time_of_ask
from kernelbandits.study.decisions import Decisions, UnknownKey, checked_time, in_turn, is_blank
from kernelbandits.study.ledger.events import ObserveAll
from kernelbandits.study.measurement import checked_label, checked_probability
from kernelbandits.study.rows import Row, record_row
from kernelbandits.study.transaction import Transaction

# The one event costs a pass over the study, so a frame is long if it has …
LONG = 256  # … so many rows …
LONG_SHARE = 1 / 64  # … and this share of the study's trials

ARM = "arm"  # a column of arms' indices, which may stand for the parameters' columns
PROBABILITY = "probability"
MOST_NAMED = 40  # columns, in a message
CELLS_AT_ONCE = 2**16  # that are held as Python's numbers, or remembered with what they were read as


class Frame:
    """`roles` names the column, if any, of the reward, the time and so on; or one for each of some metrics."""

    def __init__(self, table: Any, goal: Goal, roles: Mapping[str, Any], notes: Sequence[str] | None) -> None:
        space, context = goal.space, goal.context
        if roles["key"] and hasattr(table, "__len__") and not len(table):  # as when no reward came
            table, roles = dict.fromkeys([roles["key"], *goal.metrics], ()), {"key": roles["key"], "reward": REWARD}
            notes = None
        columns = named_columns(table, "table", space.conditional)
        if columns is None:
            kinds = "a frame, a mapping of columns or a list of mappings"
            raise TypeError(f"table must be {kinds}, got {shown.repr(table)}")
        named = {role: name for role, name in roles.items() if name is not None}
        is_keyed = "key" in named
        if is_keyed and PROBABILITY in columns and PROBABILITY not in (*goal.columns, *goal.named, *named.values()):
            named.setdefault("probability", PROBABILITY)
        if is_keyed and named.get("reward", REWARD) == REWARD and columns.keys().isdisjoint(goal.metrics):
            named.pop("reward", None)  # the rewards are yet to come
        elif "reward" not in named:
            raise TypeError("reward must be the name of a column, got None")
        elif goal.named and (named["reward"] == REWARD or isinstance(named["reward"], Mapping)):
            renamed = named["reward"] if isinstance(named["reward"], Mapping) else {}
            by_metric = {name: name for name in goal.named if name in columns} | dict(renamed)
            named["reward"] = by_metric or {goal.primary_metric: goal.primary_metric}
        noted = [notes] if isinstance(notes, str) else [] if notes is None else list(notes)
        used = [
            (role, each)
            for role, name in named.items()
            for each in (name.values() if isinstance(name, Mapping) else [name])
        ]
        for role, name in [*used, *(("each of notes", name) for name in noted)]:
            if not isinstance(name, str):
                raise TypeError(f"{role} must be the name of a column, got {shown.repr(name)}")
        apart = [*space.inputs, *(context.inputs if context else ()), *(name for _, name in used), *noted]
        columns = space.unfolded_table(context.unfolded_table(columns, apart) if context else columns, apart)
        chosen = list(space.columns)
        seen = list(context.columns) if context else []
        lacks_parameters = columns.keys().isdisjoint(chosen)
        self._is_by_arm = lacks_parameters and ARM in columns and ARM not in apart and space.rows is not None
        if self._is_by_arm:
            chosen = [ARM]
        elif lacks_parameters and is_keyed and "reward" in named and not roles.get("probability"):
            chosen, seen = [], []  # a table of rewards
            named.pop("probability", None)
        chosen = [name for name in chosen if name in columns or name == ARM or not space.columns[name].when]
        others = [*seen, *(name for _, name in used), *noted]
        if isinstance(space, Arms) and chosen and not self._is_by_arm:
            lacking = space._lacking(columns, others=bool(columns.keys() - {*chosen, *others}))
            chosen = [name for name in chosen if name in columns or space.input_of(name) in lacking]
        if missing := [name for name in [*chosen, *others] if name not in columns]:
            present = listed(list(map(repr, columns)), MOST_NAMED)
            name = space.input_of(context.input_of(missing[0]) if context else missing[0])
            raise ValueError(f"table has no column {name!r}; its columns are [{present}]")
        if "reward" not in named and roles["reward"] is not None:
            _remark_on_unread_numbers(
                {name: cells for name, cells in columns.items() if name not in {*chosen, *others, ARM}}
            )
        rewards = named.get("reward", {})
        results = list(rewards.values()) if isinstance(rewards, Mapping) else [rewards]
        columns = columns | {name: with_bounds(columns, name, len(results) == 1) for name in results}
        self._goal, self._columns, self._named = goal, columns, named
        self._chosen, self._seen, self._noted = chosen, seen, noted
        # Unless None is a value of every parameter, a row that has only that is a reward.
        self._may_choose_nothing = bool(chosen) and all(
            None in getattr(space.columns.get(name), "values", ()) for name in chosen
        )
        self._length = len(next(iter(columns.values())))

    def record(self, transaction: Transaction, outside: bool, skip_unknown: bool = False) -> list[str]:
        """Gives the keys of the rewards that were skipped, because no decision has them."""
        has_rewards = "reward" in self._named
        is_complete = has_rewards and not ("key" in self._named and any(map(is_blank, self._argument("reward"))))
        decisions = Decisions(transaction, is_complete=is_complete, outside=outside) if "key" in self._named else None
        unknown: list[str] = []
        if not (is_complete and self._chosen and self._try_columns(transaction)):
            add = decisions.add if decisions else partial(record_row, transaction, outside=outside)
            for number, row in self._in_turn() if decisions else enumerate(self._rows()):
                try:
                    add(row)
                except UnknownKey as error:
                    if not skip_unknown:
                        remedy = "record the decisions first, or pass skip_unknown=True"
                        raise ValueError(f"row {number} of the table: {error}; {remedy}") from None
                    unknown.append(checked_key(row.key))
                except (TypeError, ValueError) as error:
                    raise type(error)(f"row {number} of the table: {error}") from None
        if decisions:
            decisions.close_windows(has_rewards, self._argument("time") if "time" in self._named else ())
        return unknown

    def _in_turn(self) -> list[tuple[int, Row]]:
        rows = dict(enumerate(self._rows()))
        return [(number, rows[number]) for number in in_turn(rows)]

    def _try_columns(self, transaction: Transaction) -> bool:
        if self._length >= max(LONG, LONG_SHARE * len(transaction.trials)):
            with suppress(TypeError, ValueError):
                self._record_columns(transaction)
                return True
            transaction.discard()
        return False

    def _point(self, *cells: Any) -> Any:
        """As `observe` takes it; None if a row has only a reward."""
        if "key" in self._named and all(map(is_absent, cells)) and not self._may_choose_nothing:
            return None
        if self._is_by_arm:
            rows = self._goal.space.rows
            assert rows is not None
            arm = whole(ARM, cells[0], 0, len(rows) - 1)
            return arm if isinstance(self._goal.space, Arms) else self._goal.space.params(rows[arm].tolist())
        return dict(zip(self._chosen, cells, strict=True))

    def _rows(self) -> Iterator[Row]:
        def cells(names: Sequence[str], row: int) -> dict[str, Any]:
            return {name: self._columns[name][row] for name in names}

        def argument(name: str | Mapping[str, str], row: int) -> Any:
            if isinstance(name, str):
                return self._columns[name][row]
            return {metric: self._columns[each][row] for metric, each in name.items()}

        for row in range(self._length):
            details = {role: argument(name, row) for role, name in self._named.items()}
            yield Row(
                reward=details.pop("reward", None),
                params=self._point(*cells(self._chosen, row).values()),
                context=cells(self._seen, row) or None,
                time=details.pop("time", None),
                probability=details.pop("probability", None),
                key=details.pop("key", None),
                details=details,
                notes=cells(self._noted, row) or None,
            )

    def _record_columns(self, transaction: Transaction) -> None:
        """Raises an error at any fault, and at a point that lies outside the space."""
        context = self._goal.context
        event = ObserveAll(
            points=self._points(transaction),
            contexts=self._codes(context, context.code_at) if context else np.empty((self._length, 0)),
            measures=self._measures(transaction.setup.measured),
        )
        transaction.setup.require_context(event.contexts)
        if "time" in self._named:
            event.times = np.fromiter(map(time_of, self._argument("time")), float)  # equal dates may be an hour apart
        if "block" in self._named:
            event.blocks = list(map(partial(checked_label, "block"), self._argument("block")))
        if "probability" in self._named:
            event.probabilities = np.array(list(map(checked_probability, self._argument("probability"))), dtype=float)
        if "key" in self._named:
            event.keys = list(map(checked_key, self._argument("key")))
            if len(set(event.keys)) < self._length or any(map(transaction.trial_with_key, event.keys)):
                raise ValueError("some key is not new")
            window = transaction.setup.expire_after
            if event.times is not None:
                checked_time(np.abs(np.nan_to_num(event.times)).max(), window)
            elif (present := time_of_ask(None, window)) is not None:
                event.times = np.full(self._length, present)
        first = transaction.observe_all(event)
        if self._noted:
            for id, notes in enumerate(self._by_name({name: name for name in self._noted}), first):
                transaction.note(id, notes)

    def _points(self, transaction: Transaction) -> Ints | Floats:
        space = self._goal.space
        if isinstance(space, Arms):
            return self._arms(transaction)
        if self._is_by_arm and space.rows is not None:
            arms = self._numbers(lambda cell: whole(ARM, cell, 0, int(space.size) - 1), _cells(self._columns[ARM]))
            return space.rows[arms.astype(np.int64)]
        if space.conditions:
            rows = zip(*(_cells(self._columns[name]) for name in self._chosen), strict=True)
            return np.array([space.codes(space.meant(self._point(*row), "point"), strict=True) for row in rows])
        return self._codes(space, partial(_code_in, space))

    def _arms(self, transaction: Transaction) -> Ints:
        def arm_at(*cells: Any) -> int:
            where = transaction.locate(self._point(*cells))
            if not isinstance(where, int):
                raise ValueError("it is none of the arms")
            return where

        return self._numbers(arm_at, *(_cells(self._columns[name]) for name in self._chosen)).astype(np.int64)

    def _codes(self, box: Box, code_of: Callable[[str, Any], float]) -> Floats:
        codes = np.empty((self._length, len(box.columns)))
        for column, (name, parameter) in zip(codes.T, box.columns.items(), strict=True):
            cells = self._columns[name]
            column[:] = parameter.evident_codes(cells)
            others = np.flatnonzero(np.isnan(column))
            some = _cells(cells[others]) if isinstance(cells, np.ndarray) else (cells[row] for row in others.tolist())
            column[others] = self._numbers(partial(code_of, name), some)
        return codes

    def _measures(self, measured: Callable[..., Any]) -> Floats:
        """As `ObserveAll` holds them. NumPy takes None for NaN."""
        measures = map(measured, self._argument("reward"), self._argument("n", 1), self._argument("sem"))
        numbers = chain.from_iterable(map(_as_numbers, chain.from_iterable(measures)))
        return np.fromiter(numbers, float).reshape(self._length, -1, 3)

    def _numbers(self, read: Callable[..., float], *columns: Iterator[Any]) -> Floats:
        """What each row of cells is read as. Cells that repeat are read once."""
        return np.fromiter(map(lru_cache(CELLS_AT_ONCE, typed=True)(read), *columns), float)

    def _argument(self, role: str, default: Any = None) -> Iterator[Any]:
        name = self._named.get(role)
        if name is None:
            return repeat(default)
        return _cells(self._columns[name]) if isinstance(name, str) else self._by_name(name)

    def _by_name(self, columns: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        rows = zip(*(_cells(self._columns[each]) for each in columns.values()), strict=True)
        return (dict(zip(columns, row, strict=True)) for row in rows)


def _remark_on_unread_numbers(unread: Mapping[str, Any]) -> None:
    if names := [name for name, cells in unread.items() if len(cells) and isinstance(cells[0], Real | np.bool_)]:
        notice(
            f"The table has no column {REWARD!r}, so its decisions wait for their rewards. "
            f"If {names[0]!r} holds those, record it again with reward={names[0]!r}; if not, pass reward=None."
        )


def _as_numbers(measure: Any) -> Any:
    if measure and isinstance(measure[0], Bound):
        raise ValueError("a bound is recorded row by row")
    return measure or (None, 1, None)


def _code_in(box: Box, name: str, value: Any) -> float:
    return box.columns[name].code_meant(name, value, strict=True)


def _cells(column: Any) -> Iterator[Any]:
    """Python's own numbers are checked much faster than NumPy's."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
        return chain(column)
    parts = (column[start : start + CELLS_AT_ONCE].tolist() for start in range(0, len(column), CELLS_AT_ONCE))
    return chain.from_iterable(parts)
