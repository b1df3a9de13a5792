"""Running totals: counts of which each includes all the earlier ones at its point."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from kernelbandits import Trial
from kernelbandits._phrases import settings
from kernelbandits._wording import advice, both, by_reader, offered, sentences, term, use
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.dates import date_in
from kernelbandits.io.sheets.likeness import Rows
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.schema import inputs_of, point_of
from kernelbandits.io.tables import Cell
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import detail_of, last_reward

_TOPIC = "cumulative"
_FEWEST_PERIODS = 3  # traffic may well double from one day to the next
_MANY_RISES = 5  # in a row, which independent days show once in 720


class _Count(NamedTuple):
    """The pulls `n` and the `total` reward of one metric in one period, from either a `row` or a `trial`."""

    period: Cell
    n: int
    total: float
    row: int | None = None
    trial: Trial | None = None


def _too_small(where: str, count: _Count, total: float, n: int) -> ValueError:
    """Of a running total that is less than what the earlier periods add up to."""
    again = both(offered("cumulative"), offered("amend"))
    return ValueError(
        sentences(
            f"{where}: {count.total:,g} in {count.n:,} {term('pulls')} cannot be the total so far, "
            f"as the earlier periods have {total:,g} in {n:,}.",
            advice(
                "If those were {} as they stood, or have been restated, {} all the periods with {}.",
                term("told"),
                term("tell"),
                again,
            ),
            "Periods that are no dates or numbers must come oldest first.",
            advice("If these are no running totals, {}.", use("no-cumulative")),
        )
    )


def is_cumulative(transaction: Transaction, said: bool | None) -> bool:
    """Whether tables hold running totals, as the user has `said` now or last said before."""
    remembered = bool(transaction.last_memo(_TOPIC))
    if said is not None and said != remembered:
        transaction.remember(_TOPIC, said)
    return remembered if said is None else said


def refuse_running_totals(transaction: Transaction, results: Results, rows: Rows) -> None:
    """Refuse counts that rise at every point, in the table and in the study before it, as running totals do."""
    for metric in _counted(results):
        column = results.rewards[metric]
        has_totals = column.are_totals or has_link(transaction.setup.models[metric])
        series = [each for each in _series(transaction, results, rows, metric) if len(each) >= _FEWEST_PERIODS]
        orders = (
            [series] if all(_sort_key(results, each) for each in series) else [series, [each[::-1] for each in series]]
        )
        rising = next((each for each in orders if each and _only_rise(each, has_totals)), None)
        if rising and (has_totals or _has_periods(results)):
            longest = max(rising, key=len)
            row = next(count.row for count in reversed(longest) if count.row is not None)
            remedy = advice(
                "If each row holds the totals so far, {}. If each holds its own period alone, {}.",
                use("cumulative"),
                use("no-cumulative"),
            )
            raise ValueError(
                f"{results.table.where(row)}: these look like running totals. At {settings(rows[row])} the count rises "
                f"from {longest[0].n:,} to {longest[-1].n:,}, and no count ever falls. Nothing was recorded.\n"
                f"{remedy}".rstrip()
            )


def _only_rise(series: Sequence[Sequence[_Count]], has_totals: bool) -> bool:
    steps = [step for counts in series for step in pairwise(counts)]
    if any(later.n < earlier.n or (has_totals and later.total < earlier.total) for earlier, later in steps):
        return False
    rises = max(sum(later.n > earlier.n for earlier, later in pairwise(counts)) for counts in series)
    have_doubled = sum(counts[-1].n for counts in series) >= 2 * sum(counts[0].n for counts in series)
    return rises >= _MANY_RISES or (have_doubled and rises >= _FEWEST_PERIODS - 1)


def take_increments(transaction: Transaction, results: Results, rows: Rows) -> None:
    """Replace each row's running total by what its period added to the earlier rows and trials at its point."""
    source = results.table.source
    if not _has_periods(results) or not _counted(results):
        remedy = advice(
            "{} and {}; or {} if these are no running totals.",
            use("column", "n=", then="HEADER", verb="Add"),
            use("column", "block=", then="HEADER", verb=""),
            use("no-cumulative", verb=""),
        )
        raise ValueError(sentences(f"{source}: running totals need each row's count and period.", remedy))
    if {"sem", "sd"} & set(results.detail_columns.values()):
        remedy = advice("{}{}.", use("column", "sem=", verb="Add"), by_reader(programmer=" or sd=", page=", or “sd=”"))
        raise ValueError(sentences(f"{source}: the error of a running total is not that of its period.", remedy))
    increments: dict[tuple[int, str], tuple[int, float]] = {}
    for metric in _counted(results):
        results.rewards[metric].refuse_bounds("a running total")
        is_count = has_link(transaction.setup.models[metric])
        for counts in _series(transaction, results, rows, metric):
            n, total = 0, 0.0
            for count, following in zip_longest(counts, counts[1:]):
                if count.row is None:
                    n, total = n + count.n, total + count.total
                    continue
                added_n, added = count.n - n, _whole(count.total - total)
                if added_n < 0 or (is_count and added < 0) or (added_n == 0 and added != 0):
                    raise _too_small(results.table.where(count.row), count, total, n)
                if following and following.row is None and not _is_as_told(count.trial, metric, added_n, added):
                    raise ValueError(
                        f"{results.table.where(count.row)}: this total changes what the study's later period "
                        f"{following.period} added. {term('Tell')} the later periods along with it."
                    )
                increments[count.row, metric] = added_n, added
                n, total = count.n, count.total
    results.restate(increments)


def _is_as_told(trial: Trial | None, metric: str, n: int, total: float) -> bool:
    if trial is None:
        return n == 0
    told = _count_of(trial, metric, None)
    return told is not None and told.n == n and math.isclose(told.total, total)


def _whole(total: float) -> float:
    """A total that has been divided into a mean and multiplied again, less the rounding of floats."""
    return float(round(total)) if abs(total - round(total)) < 1e-6 else total


def _counted(results: Results) -> list[str]:
    return [metric for metric, column in results.rewards.items() if column.details.has("n")]


def _has_periods(results: Results) -> bool:
    return results.details.has("block") or results.has_times


def _count_of(trial: Trial, metric: str, period: Cell) -> _Count | None:
    reward = last_reward(trial)
    mean = reward.get(metric) if isinstance(reward, dict) else reward
    n = detail_of(trial, "n", metric)
    return None if not isinstance(mean, float) else _Count(period, n, _whole(mean * n), trial=trial)


def _series(transaction: Transaction, results: Results, rows: Rows, metric: str) -> list[list[_Count]]:
    """The counts at each of the table's points, earliest first if that is known, and otherwise in the order told.

    A row stands in for the trial of its period.
    """
    by_block, has_periods = results.details.has("block"), _has_periods(results)
    series: dict[Hashable, list[_Count]] = defaultdict(list)
    for row, inputs in rows.items():
        mean, n = results.rewards[metric].outcomes[row], results.rewards[metric].details.count(row)
        if isinstance(mean, float) and n:
            period = results.details.block(row) if by_block else results.time(row)
            series[point_of(inputs)].append(_Count(period, int(n), _whole(mean * n), row))
    told: dict[Hashable, dict[str, list[_Count]]] = {point: defaultdict(list) for point in series}
    for trial in transaction.trials if has_periods else ():
        period = trial.block if by_block else trial.time
        point = point_of(inputs_of(trial))
        if period is not None and point in told and (count := _count_of(trial, metric, period)):
            told[point][str(period)].append(count)
    merged = (_merged(told[point], counts) for point, counts in series.items())
    return [sorted(counts, key=key) if (key := _sort_key(results, counts)) else counts for counts in merged]


def _merged(told: dict[str, list[_Count]], own: Iterable[_Count]) -> list[_Count]:
    periods, replaced = dict(told), set()
    for count in own:
        period = str(count.period)
        if period in replaced:
            periods[period].append(count)
        else:
            periods[period] = [count._replace(trial=told[period][0].trial if period in told else None)]
            replaced.add(period)
    return [count for counts in periods.values() for count in counts]


def _sort_key(results: Results, counts: list[_Count]) -> Callable[[_Count], Any] | None:
    """The period, if all are numbers or all are dates with a year. Nothing shows which of other periods came first."""
    if all(isinstance(count.period, int | float) for count in counts):
        return lambda count: count.period
    dates = {count.period: date for count in counts if (date := date_in(count.period, results.date_order))}
    if all(count.period in dates and dates[count.period].has_year for count in counts):
        return lambda count: dates[count.period]
    return None
