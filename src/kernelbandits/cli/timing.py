"""Whether one of a study's results is the program's duration, so that a timeout is a bound on it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kernelbandits import AtLeast, Trial
from kernelbandits._censored import Bound, Reading
from kernelbandits.cli.output import say
from kernelbandits.cli.program import DURATION, Ending
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import SECONDS, name_among
from kernelbandits.io.tables.cells import fold
from kernelbandits.spaces.expressions.syntax import Name

_UNITS = SECONDS | {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
}
_TIMES = {"time", "duration", "elapsed", "runtime", "walltime", "wallclock", "wall"}
_TIMES |= {"secs", "seconds", "ms", "milliseconds", "minutes", "hours"}
_QUALIFIERS = {"clock", "run", "running", "total", "real", "in"}
_TOLERANCE = 0.25  # of a duration, by which a program's own measure of it may differ
_START_UP = 2.0  # seconds that a program may spend before it starts its own clock
_ROUNDING = 0.5  # seconds, of a program that prints whole ones
_ENOUGH = 3  # trials
_IN_TIME = 0.99  # of the timeout


def words_in(name: str) -> list[str]:
    """Those of `wall_time`, `wallTime` or `time [ms]`."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def seconds_in(schema: Schema, name: str) -> float | None:
    """The length of a column's unit, by the study or its name: 1 if it has none, and None if that is no time."""
    if unit := schema.unit(name):
        return _UNITS.get(unit.name)
    words = words_in(name)
    units = [_UNITS[word] for word in words if word in _UNITS and (len(word) > 3 or word == words[-1])]
    return units[-1] if units else 1.0


def cost_name(schema: Schema) -> str | None:
    """That of the column which is the study's cost; None if it has none, or a longer expression."""
    cost = schema.setup.goal.cost
    if not (cost and isinstance(cost.tree, Name)):
        return None
    return schema.rewards[cost.metrics[0]] if cost.metrics else next(iter(cost.names))


class _Candidate(NamedTuple):
    """A result that may be the duration. It `is_presumed` to be until trials show otherwise, or else the reverse."""

    metric: str
    name: str
    unit: float
    is_presumed: bool


class Timing:
    """Follows the finished trials.

    `named` is the result that the user says is the duration. If it is empty, none is; if it is None, one is guessed.

    Attributes:
        timeout: In seconds; None if there is none.
    """

    def __init__(self, schema: Schema, named: str | None, timeout: float | None) -> None:
        self.timeout = timeout
        self._is_named, self._has_metrics = named is not None, bool(schema.setup.goal.named)
        self._keys = dict(zip(schema.rewards, schema.setup.goal.named or [schema.reward], strict=True))
        self._candidates = list(_guessed(schema)) if named is None else [_named(schema, named)] if named else []
        self._cost = cost_name(schema)
        self._pairs: dict[str, list[tuple[float, float]]] = {each.metric: [] for each in self._candidates}
        self._time: _Candidate | None = None
        self._said: str | None = None
        self._has_measured = False
        self.review(schema.bandit.trials if self._candidates and not self._is_named else ())

    @property
    def keys(self) -> list[str]:
        """The names under which a program prints the results."""
        return list(self._keys.values())

    def as_cost(self, seconds: float) -> float | None:
        """A duration in the units of the study's cost; None unless that cost is the duration."""
        return seconds / self._time.unit if self._time and self._time.name == self._cost else None

    @property
    def most_cost(self) -> float | None:
        """The most that a trial may be expected to cost, if it is to end in time.

        It lies below the timeout, since no trial is expected to cost more than the highest result or bound.
        """
        return self.as_cost(self.timeout * _IN_TIME) if self.timeout else None

    def review(self, trials: Iterable[Trial]) -> bool:
        """Take in more finished trials, and say whether that changes which result is the duration."""
        for trial in trials:
            if trial.state == "told" and isinstance(measured := trial.notes.get(DURATION), int | float):
                for each in self._candidates:
                    value = (trial.metrics or {}).get(each.metric) if self._has_metrics else trial.reward
                    if value is not None and not isinstance(value, Bound):
                        self._pairs[each.metric].append((measured, value * each.unit))
        before, self._time = self._time, next(filter(self._is_duration, self._candidates), None)
        if self.timeout and (sentence := self._in_words()) != self._said:
            say(sentence)
            self._said = sentence
        return self._time != before

    def _is_duration(self, candidate: _Candidate) -> bool:
        pairs = self._pairs[candidate.metric]
        return self._is_named or (not _contradict(pairs) if candidate.is_presumed else _confirm(pairs))

    def _in_words(self) -> str:
        if self._time:
            recorded = f"so a trial that times out is recorded as {self._bound(self._time):g}"
            otherwise = "" if self._is_named else " If it is something else, add --duration ''."
            return f"{self._time.name!r} is taken for the program's duration, {recorded}.{otherwise}"
        if refuted := [each.name for each in self._candidates if each.is_presumed]:
            return (
                f"The finished trials show that {refuted[0]!r} is not the program's duration, so a trial that times "
                "out fails. If it is, name it with --duration."
            )
        remedy = " If a result is the program's duration, name it with --duration." * bool(self._candidates)
        return f"A trial that times out fails.{remedy}"

    def _bound(self, time: _Candidate) -> AtLeast:
        assert self.timeout
        return AtLeast(_in_unit(self.timeout, time.unit))

    def settled(self, ending: Ending) -> Ending:
        """With its `reward`, if it has one. The duration stands in for a time that the program did not print."""
        time, printed = self._time, ending.printed
        values: dict[str, Reading] = dict(printed.values) if printed else {}
        wanted = printed.unmentioned if printed and (values or len(self._keys) == 1) else ()
        if time and ending.timed_out:
            values[self._keys[time.metric]] = self._bound(time)
        elif time and time.is_presumed and self._keys[time.metric] in wanted:
            values[self._keys[time.metric]] = _in_unit(ending.seconds, time.unit)
            if not self._has_measured:
                say(f"The program did not print {time.name!r}, so its measured duration is recorded.")
            self._has_measured = True
        if not values:
            return ending._replace(reward=None)
        return ending._replace(reward=values if len(self._keys) > 1 else next(iter(values.values())))


def _in_unit(seconds: float, unit: float) -> float:
    return float(f"{seconds / unit:.10g}")


def _named(schema: Schema, given: str) -> _Candidate:
    metrics = {name: metric for metric, name in schema.rewards.items()}
    name = name_among(given, metrics, "--duration")
    if has_link(model := schema.setup.models[metrics[name]]):
        raise ValueError(f"--duration: {name} has the {model.likelihood} likelihood, so it cannot be a duration")
    if (unit := seconds_in(schema, name)) is None:
        raise ValueError(f"--duration: the study counts {name} in {schema.unit(name)}, which is no unit of time")
    return _Candidate(metrics[name], name, unit, is_presumed=True)


def _guessed(schema: Schema) -> Iterable[_Candidate]:
    """A name such as `cpu_time` leaves doubt. So does a time that is maximised, where a timeout would be the best."""
    goal, found = schema.setup.goal, []
    for metric, name in schema.rewards.items():
        if has_link(schema.setup.models[metric]) or (unit := seconds_in(schema, name)) is None:
            continue
        words = set(words_in(metric if goal.named else goal.label))
        is_maximised = metric in goal.used and goal.signs[metric] > 0
        if words & _TIMES:
            is_plain = words <= _TIMES | _QUALIFIERS | _UNITS.keys()
            found.append(_Candidate(metric, name, unit, is_plain and not is_maximised))
        elif len(schema.rewards) == 1 and not is_maximised:
            found.append(_Candidate(metric, name, unit, is_presumed=False))
    return sorted(found, key=lambda each: not each.is_presumed)


def _contradict(pairs: list[tuple[float, float]]) -> bool:
    """Whether most of the longest trials, each a duration and a printed value in seconds, have the two far apart."""
    longest = sorted(pairs)[-_ENOUGH:]
    apart = sum(
        not (1 - _TOLERANCE) * measured - _START_UP <= value <= (1 + _TOLERANCE) * measured + _ROUNDING
        for measured, value in longest
    )
    return 2 * apart > len(longest)


def _confirm(pairs: list[tuple[float, float]]) -> bool:
    """Whether the values are near the durations and follow them, as a loss that happens to be near them would not."""
    if len(pairs) < _ENOUGH:
        return False
    durations = [measured for measured, _ in pairs]
    gaps = [measured - value for measured, value in pairs]
    are_near = max(map(abs, gaps)) <= _TOLERANCE * max(durations)
    return are_near and 2 * (max(gaps) - min(gaps)) < max(durations) - min(durations)
