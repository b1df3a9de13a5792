"""Users' requests, checked against the history and turned into events. Nothing here changes any state."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kernelbandits._checks import finite, shown, warn, whole
from kernelbandits._numeric import Bools
from kernelbandits.fitting.regime import Encoding
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.rounding import is_rounding
from kernelbandits.study.clock import time_of
from kernelbandits.study.history import Event, History, Point
from kernelbandits.study.trial import Trial

# A posterior divides rewards by λ, which is the noise's variance. Below the first, the second keeps that finite.
SMALL_NOISE = 1e-3
MAX_EXACT_REWARD = 1e250


def point_of(history: History, point: Any, what: str, strict: bool) -> Point:
    """An arm's number or a mapping of parameters, as events hold it."""
    space = history.space
    if isinstance(space, Arms) and not isinstance(point, Mapping):
        if np.ndim(point) or isinstance(point, str):
            raise TypeError(f"{what} must be an arm's index or a mapping of parameters, got {shown.repr(point)}")
        return whole(f"{what}, an arm's index,", point, 0, len(space) - 1)
    values = space.meant(space._completed(point) if isinstance(space, Arms) else point, what)
    if isinstance(space, Arms) and not strict:
        space = space._with_categories({name: [value] for name, value in zip(space.columns, values, strict=True)})
        if space is not history.space:
            Encoding(history.setup.model, space, history.setup.context)  # refuses too many categories
    codes = space.codes(values, strict)
    if isinstance(space, Arms):
        if (arm := space.find(codes)) >= 0:
            return arm
        if history.setup.indexed_by_arm:
            raise ValueError(f"{what} {dict(point)} is none of the arms, and this model is indexed by arm")
    return space.values(codes)


def context_of(history: History, context: Any) -> list[Value] | None:
    """A context's values. They are seen, not chosen, so a number may lie outside its declared range."""
    declared = history.setup.context
    if declared is None:
        if context is not None:
            raise ValueError(f"context={shown.repr(context)} was given, but the bandit was built without context=")
        return None
    if context is None:
        raise ValueError(f"this bandit has a context: pass context= with the keys {list(declared.columns)}")
    return declared.values(declared.codes(declared.meant(context, "context")))


def reward_of(history: History, reward: Any) -> float:
    number = float(reward) if isinstance(reward, float) else finite("reward", reward)
    if abs(number) <= MAX_EXACT_REWARD:
        return number
    finite("reward", number)
    model = history.setup.model
    noise = model.noise if model.regularizer is None else math.sqrt(model.regularizer)
    if noise is not None and noise < SMALL_NOISE:
        raise ValueError(
            f"reward must lie within ±{MAX_EXACT_REWARD:g} under a model with so little noise, got {number!r}; "
            "rescale the rewards, and report a bad setting as failed"
        )
    return number


def trial_of(history: History, trial: Any) -> Trial:
    id = trial.id if isinstance(trial, Trial) else whole("trial", trial)
    if not 0 <= id < len(history.trials):
        known = f"ids run from 0 to {len(history.trials) - 1}" if history.trials else "none has been asked"
        raise ValueError(f"there is no trial {id}; {known}")
    own = history.trials[id]
    if own is not trial and isinstance(trial, Trial) and own.state != "told" and own._params != trial._params:
        raise ValueError(f"{trial!r} belongs to another bandit; here trial {id} has the parameters {own.params}")
    return own


def arms_of(history: History, arms: Any, what: str) -> Bools:
    """A mask over the arms, from a mask, an index or a list of indices."""
    if not isinstance(history.space, Arms):
        raise ValueError(f"{what} needs a space of Arms, and this bandit's is a dict of parameters")
    history.space._check_positions(arms, what)
    count = len(history.space)
    given = np.atleast_1d(list(arms) if isinstance(arms, Iterable) and not hasattr(arms, "shape") else arms)
    if given.dtype == bool and given.shape == (count,):
        return given.copy()
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise ValueError(f"{what} must be arms' indices or a mask of {count:,} bools, got {shown.repr(arms)}")
    if given.size and not 0 <= given.min() <= given.max() < count:
        raise ValueError(f"{what} must hold indices from 0 to {count - 1}, got {shown.repr(arms)}")
    mask = np.zeros(count, dtype=bool)
    mask[given.astype(np.intp)] = True
    return mask


def observe(history: History, point: Any, reward: Any, context: Any, time: Any, strict: bool = True) -> list[Event]:
    where = point_of(history, point, "point", strict)
    return [["observe", where, context_of(history, context), time_of(time), reward_of(history, reward)]]


def observe_table(history: History, table: Any, reward: str, time: str | None) -> list[Event]:
    columns = named_columns(table, "table")
    if columns is None:
        raise TypeError(f"table must be a frame, a mapping of columns or a list of mappings, got {shown.repr(table)}")
    chosen, seen = list(history.space.columns), list(history.setup.context.columns if history.setup.context else ())
    if isinstance(history.space, Arms):
        others = bool(columns.keys() - {*chosen, *seen, reward, time})
        lacking = history.space._descriptors.lacking(chosen, columns, others=others)
        chosen = [name for name in chosen if name in columns or name in lacking]
    if missing := [name for name in [*chosen, *seen, reward, *([time] if time else [])] if name not in columns]:
        raise ValueError(f"table has no column {missing[0]!r}; its columns are {list(columns)}")
    events = []
    for row in range(len(columns[reward])):
        point, context = ({name: columns[name][row] for name in names} for names in (chosen, seen))
        try:
            events += observe(history, point, columns[reward][row], context or None, time and columns[time][row])
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {row} of the table: {error}") from None
    return events


def tell(history: History, trial: Any, reward: Any, params: Any = None) -> list[Event]:
    """No event if the trial already has this result. `params` may name only the parameters that changed."""
    if params is None and type(trial) is Trial and trial.id in history.pending and history.trials[trial.id] is trial:
        return [["tell", trial.id, reward_of(history, reward)]]
    own, reward = trial_of(history, trial), reward_of(history, reward)
    used: list[Point] = []
    if params is not None:
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a mapping of parameters, got {shown.repr(params)}")
        point = point_of(history, _changed(history, own, params), "params", strict=False)
        if point != point_of(history, own._params, "params", strict=False):
            used = [point]
    if own.state == "told":
        if own.reward == reward and not used:
            return []
        raise ValueError(
            f"trial {own.id} was already told {own.reward!r} at {own.params}, so it cannot be told {reward!r}"
            f"{' at other parameters' if used else ''}; record another measurement as a new result (observe)"
        )
    if own.state == "failed":
        raise ValueError(f"trial {own.id} was marked as failed; record a later measurement as a new result (observe)")
    return [["tell", own.id, reward, *used]]


def _changed(history: History, trial: Trial, params: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's parameters with some changed. A name takes its descriptors along, and rounding is no change."""
    changes = {name: value for name, value in params.items() if not _is_same(value, trial._params.get(name, ()))}
    if isinstance(history.space, Arms):
        descriptors = history.space._descriptors
        evident = {name: value for name, value in changes.items() if descriptors.are_evident(name)}
        changes |= descriptors.following(evident, params)
        for name, value in descriptors.implied(changes).items():
            if name not in changes and name not in params and value != trial._params[name]:
                warn(
                    f"{name} stays at {trial._params[name]!r} as asked, though the arm of that name has {value!r}; "
                    "give it too, to say which was used"
                )
    return trial._params | changes


def _is_same(value: Any, asked: Any) -> bool:
    if isinstance(value, np.float32) and isinstance(asked, float):
        return is_rounding(float(value), asked, abs(asked))
    return type(value) is type(asked) and bool(value == asked)


def fail(history: History, trial: Any) -> list[Event]:
    own = trial_of(history, trial)
    if own.state == "told":
        raise ValueError(f"trial {own.id} was already told {own.reward!r}, so it cannot fail")
    return [] if own.state == "failed" else [["fail", own.id]]


def expire(history: History, trial: Any) -> list[Event]:
    own = trial_of(history, trial)
    return [["expire", own.id]] if own.state == "pending" else []


def overdue(history: History, time: float) -> list[Event]:
    limit = history.setup.expire_after
    return [["expire", id] for id in history.pending if time - history.trials[id].time > limit] if limit else []


def add_arms(history: History, table: Any) -> list[Event]:
    space, setup = history.space, history.setup
    if not isinstance(space, Arms):
        raise ValueError("adding arms needs a space of Arms, and this bandit's is a dict of parameters")
    if setup.indexed_by_arm:
        raise ValueError("arms cannot be added, as the model is indexed by arm (Precomputed, or a mean per arm)")
    if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
        table = [table]
    grown = space._extended(space._all_meant(table, "the table of new arms"))
    Encoding(setup.model, grown, setup.context)
    rows = [grown.values(row) for row in grown.rows[len(space) :].tolist()]
    return [["add", {name: [row[i] for row in rows] for i, name in enumerate(space.columns)}]]


def retire_arms(history: History, arms: Any) -> list[Event]:
    new = [arm for arm in np.flatnonzero(arms_of(history, arms, "retire_arms")).tolist() if arm not in history.retired]
    return [["retire", new]] if new else []
