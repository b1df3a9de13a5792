"""Results in the order of time."""

from datetime import datetime, timedelta

import numpy as np

from kernelbandits._numeric import Floats, Ints, spaced
from kernelbandits.plot._chart import Axis, Chart, Line, Mark, Rug, with_margin
from kernelbandits.plot._limits import limits_of
from kernelbandits.plot._results import Results
from kernelbandits.plot._scene import Record
from kernelbandits.study.trial_arrays import date_of, is_date

MEAN_POINTS = 400  # along the moving mean


def time_chart(record: Record, results: Results) -> Chart:
    trials = record.trials
    chosen, label = results.thinned()
    x = _places(record, results.ids[chosen])
    marks: list[Mark] = [*results.dots(chosen, label, x), *_moving_mean(record, results)]
    failed = np.flatnonzero(trials.is_failed)
    failed = failed[spaced(len(failed), results.most)]
    if not np.isnan(failed_at := _places(record, failed)).all():
        marks.append(Rug("failed", failed_at, failed))
    shown = np.r_[x, failed_at]
    if trials.has_dates or trials.days is not None:
        across = Axis("date", kind="date", is_whole=not np.nansum(shown % 1), limits=with_margin(shown, 1.0))
    else:
        across = Axis("time" if record.timed else "trial", is_whole=not record.timed, limits=with_margin(shown, 1.0))
    marks += limits_of(trials.goal, results.metric, np.array(across.limits))
    up = Axis(results.name, " (lower is better)" if results.sign < 0 and not results.metric else "")
    return Chart(across, up, marks, is_empty=not len(chosen))


def _places(record: Record, ids: Ints) -> Floats:
    """Trials from before the first date are drawn at that date."""
    trials = record.trials
    if trials.days is not None:
        times = trials.days[ids]
    elif trials.has_dates:
        times = np.maximum(trials.times[ids], trials.times[is_date(trials.times)].min())
    else:
        return trials.times[ids]
    epoch, day = datetime(1970, 1, 1), timedelta(days=1)
    return np.array([np.nan if np.isnan(time) else (date_of(time) - epoch) / day for time in times.tolist()])


def _moving_mean(record: Record, results: Results) -> list[Line]:
    """Each result weighs as much as its pulls. Of several results at one time, the mean is drawn after the last."""
    averaged = np.flatnonzero(~results.is_extreme & (results.sides == 0))
    times = (record.trials.times if record.trials.days is None else record.trials.days)[results.ids[averaged]]
    averaged, times = averaged[np.argsort(times, kind="stable")], np.sort(times)
    window = max(len(averaged) // 20, 5)
    if len(averaged) <= window:
        return []
    values, weights = results.values[averaged], results.pulls[averaged] / results.pulls.sum()
    sums, totals = (np.r_[0.0, np.cumsum(terms)] for terms in ((values - values[0]) * weights, weights))
    ends = np.flatnonzero(np.r_[np.diff(times), 1]) + 1
    ends = ends[ends >= window]
    ends = ends[spaced(len(ends), MEAN_POINTS)]
    starts = np.searchsorted(times, times[ends - window])  # so that the results of one day count alike
    is_exact = (ends - starts == window).all()
    label = (
        f"mean of the last {window:,}"
        + ("" if is_exact else " or more")
        + (" exact results" if results.sides.any() else "")
    )
    label += " on the scale" if results.is_extreme.any() else ""
    means = values[0] + (sums[ends] - sums[starts]) / (totals[ends] - totals[starts])
    return [Line(label, _places(record, results.ids[averaged[ends - 1]]), means)] if len(ends) > 1 else []
