"""Checks of what a user says of one result: its reward, count, standard error, block and notes."""

import datetime
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from kernelbandits._censored import Bound, Reading, from_json, limit_of
from kernelbandits._checks import finite, positive, shown, whole
from kernelbandits._wording import by_reader, term
from kernelbandits.gp.model import Model, has_link
from kernelbandits.spaces.columns import is_absent, is_missing, plain
from kernelbandits.study.ledger.measurement import Label, Measure
from kernelbandits.study.ledger.table import TOLD, TrialTable

MAX_PULLS = 10**12  # in one result; more than any site has visitors
MAX_ERROR = 1e100  # its square, times any number of pulls, stays finite
MAX_EVENTS = 1e15  # that a pull pays under the Poisson likelihood; floats count exactly to 9e15

# A posterior multiplies a reward by its precision. Where that may be large, the second limit keeps the product finite.
SMALL_NOISE = 1e-3
MAX_EXACT_REWARD = 1e250

FEW_PULLS = 100  # from here on, a mean that was rounded for print can stand for almost any count
FLOAT_SLACK = 1e-6  # of a count, for a mean that has been through single precision

# Notes are held in memory with the trial, and shown in sheets and reports.
MAX_NOTES = 1000
MAX_TEXT = 32_767  # characters, as in a spreadsheet's cell


def checked_measure(model: Model, reward: Any, n: Any, sem: Any) -> Measure:
    """The arguments of `tell` for one metric. A missing `sem`, as a frame spells it, is none."""
    if type(reward) is not float or not -math.inf < reward < math.inf:
        reward = from_json(reward)
        if not isinstance(reward, Bound):
            reward = finite("reward", reward)
        elif not is_absent(sem):
            raise ValueError(f"{reward!r} is only a bound, so it takes no sem")
    if type(n) is not int or n != 1:
        n = whole(f"n, the number of {term('pulls')},", n, 1, MAX_PULLS)
    if sem is not None:
        sem = None if is_missing(sem) else positive("sem", sem, or_zero=True)
        if sem and sem > MAX_ERROR:
            raise ValueError(f"sem must be at most {MAX_ERROR:g}, got {sem!r}; rescale the rewards")
    if model.likelihood != "gaussian":
        _check_events(model.likelihood, reward, n, sem)
    elif abs(limit_of(reward)) > MAX_EXACT_REWARD:
        _check_size(model, reward, is_weighted=n > 1 or sem is not None)
    return reward, n, sem


def checked_probability(value: Any) -> float | None:
    """That with which a decision was made; None if it is blank."""
    if value is None or is_missing(value):
        return None
    if not 0 < (number := finite("probability", value)) <= 1:
        raise ValueError(f"the probability of a decision must be above 0 and at most 1, got {value!r}")
    return number


def check_results_suit(models: Mapping[str, Model], trials: TrialTable) -> None:
    """Refuse a likelihood under which some result that is already there could not have been told."""
    for place, model in enumerate(models.values()):
        for id in range(trials.size) if has_link(model) else ():
            try:
                if trials.states[id] == TOLD and (measure := trials.metrics[place].measure(id)):
                    _check_events(model.likelihood, *measure)
            except ValueError as error:
                raise ValueError(f"trial {id} does not suit this model: {error}") from None


def with_notes(earlier: Mapping[str, Label], notes: Any) -> dict[str, Label]:
    """A trial's notes with some more. One that is None or blank is taken away."""
    if not isinstance(notes, Mapping):
        raise TypeError(f"notes must be a mapping, such as {{'operator': 'A'}}, got {shown.repr(notes)}")
    merged: dict[str, Label | None] = dict(earlier)
    for name, value in notes.items():
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_TEXT:
            raise ValueError(f"a note's name must be some text, got {shown.repr(name)}")
        merged[str(name)] = checked_label(f"the note {name!r}", value)
    kept = {name: value for name, value in merged.items() if value is not None}
    if len(kept) > MAX_NOTES:
        raise ValueError(f"a trial is limited to {MAX_NOTES:,} notes, got {len(kept):,}")
    return kept


def checked_label(name: str, value: Any) -> Label | None:
    """Text or a number. A date becomes text, and 7.0, which a frame makes of 7 beside a blank, becomes 7."""
    if value is None or is_missing(value):
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    try:
        label = plain(name, value)
    except TypeError:
        raise TypeError(f"{name} must be text, a number or a date, got {shown.repr(value)}") from None
    if isinstance(label, str):
        if len(label) > MAX_TEXT:
            raise ValueError(f"{name} is limited to {MAX_TEXT:,} characters, got {len(label):,}")
        return label if label.strip() else None
    return int(label) if isinstance(label, float) and label.is_integer() and abs(label) < 2**53 else label


def _check_size(model: Model, reward: Reading, is_weighted: bool) -> None:
    noise = model.noise if model.regularizer is None else math.sqrt(model.regularizer)
    if is_weighted or (noise is not None and noise < SMALL_NOISE):
        where = "with n or sem" if is_weighted else "under a model with so little noise"
        raise ValueError(
            f"reward must lie within ±{MAX_EXACT_REWARD:g} {where}, got {reward!r}; "
            "rescale the rewards, and report a bad setting as failed"
        )


def _check_events(likelihood: str, reward: Reading, n: int, sem: float | None) -> None:
    under = by_reader(programmer=f"under the {likelihood} likelihood", page="in a study of counts")
    if isinstance(reward, Bound):
        raise ValueError(f"{under} a reward must be known exactly, got {reward!r}; use the gaussian likelihood")
    if sem is not None:
        raise ValueError(f"{under} the error follows from n, so leave sem out")
    if reward < 0:
        raise ValueError(f"{under} a reward cannot be negative, got {reward!r}")
    if likelihood == "bernoulli" and reward > 1:
        meant = f"for {reward:g} in {n:,}, give {reward:g} / {n}" if reward <= n else "give the successes over n"
        raise ValueError(
            by_reader(
                programmer=f"{under} a reward is the share of the n pulls that paid, "
                f"from 0 to 1, got {reward!r}; {meant}",
                page=f"this result is a rate, from 0 to 1, but it is {reward:g}",
            )
        )
    if reward > MAX_EVENTS:
        raise ValueError(f"{under} a reward is at most {MAX_EVENTS:g}, got {reward!r}")
    if n < FEW_PULLS and not _is_mean_of_counts(reward, n):
        raise ValueError(
            by_reader(
                programmer=f"{under} each pull pays a whole number, so {reward!r} cannot be the mean of n={n}; "
                "give the number of pulls that it is the mean of as n",
                page=f"this result is counted in whole numbers, so {reward:g} cannot be the average of {n:,}",
            )
        )


def _is_mean_of_counts(reward: float, n: int) -> bool:
    """Allowing for its having been rounded to the digits that it has."""
    total = reward * n
    miss = abs(total - round(total))
    if miss <= FLOAT_SLACK * max(total, 1.0):
        return True
    last_digit = 10.0 ** int(Decimal(repr(reward)).as_tuple().exponent)
    return miss <= n * last_digit * (0.5 + FLOAT_SLACK)
