"""The watch for drift: which results are tested for a change over time, when, and what is recorded."""

import math

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Bools, Floats, Ints, firsts_and_inverse, row_keys, spaced
from kernelbandits.gp.adapting import times_are_blocks
from kernelbandits.gp.change_point import MAX_ROWS, NO_CHANGE, Change, change_point
from kernelbandits.gp.fitting.contextual import sampled_rows
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series
from kernelbandits.gp.posterior.standardising import Standardiser, has_id
from kernelbandits.gp.prognosis import prognostic_strata
from kernelbandits.gp.surrogate import SEEN_POINTS
from kernelbandits.spaces import Context, Real
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.space import Space
from kernelbandits.study.ledger.events import Drift
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.setup import Setup

# Bayes factors for a change.
TO_FOLLOW = 300.0  # from which the study follows the drift; a false alarm would throw its history away
TO_SUSPECT = 1.5  # from which answers allow for drift too; a false alarm only widens them for a while

FIRST_TEST = 16  # results; fewer could never be evidence enough
LEAST_SWITCHES = 3  # from one point to another, for each point on average, if results are not grouped by point
LEAST_UNSORTED = 0.05  # of the steps from one result to the next, that must go up, and as many down
CELLS = 8  # along each range of a box; the points of one cell are taken for one place
MAX_CONTEXT_CELLS = 1024  # with more, hardly any two results share one, and strata of a score stand in for them
LEAST_STRATA_STEP = 256  # results between two tests on strata, each of which costs as much as dozens of rounds


class DriftWatch:
    """Of one metric, in one revision of a study. `due` is the count of results at which it next has anything to do."""

    def __init__(self, setup: Setup, ledger: Ledger, metric: str, is_corrected: bool = False) -> None:
        """If the results have just been corrected, it looks at once, and withdraws or moves the recorded change.

        A long history that has shown no change waits for its next test, as it would after a few new results.
        """
        self._ledger = ledger
        self._metric = metric
        self._is_on = setup.watches_for_drift(metric)
        self._least_step = LEAST_STRATA_STEP if _needs_strata(ledger.goal.context) else 1
        self._latest = 0, 0.0
        may_wait = metric not in ledger.drifts and ledger.dataset(metric).size > MAX_ROWS
        self.due = 0.0 if is_corrected and self._is_on and not may_wait else self._next_due()

    def news(self) -> Drift | None:
        """The event to record, if a test is due and its outcome is not the recorded one. The test then stays due."""
        ledger, metric = self._ledger, self._metric
        count = ledger.dataset(metric).size
        if count < self.due:
            return None
        recorded = ledger.drifts.get(metric)
        if recorded:
            count = min(count, recorded.results)
        change = _change_in(ledger, metric, count)
        since = change.since if change.factor > TO_FOLLOW else None
        if since != (recorded.since if recorded else None):
            return Drift(since, count, metric)
        self.due = self._next_due()
        return None

    @property
    def suspects_drift(self) -> bool:
        """Whether the watch is on, and the results favour a change that the study is not following."""
        return self._is_on and self._metric not in self._ledger.drifts and self.factor() > TO_SUSPECT

    def factor(self) -> float:
        """The Bayes factor for a change, by all the results but the latest 0.4% or the least step between tests."""
        count = self._ledger.dataset(self._metric).size
        count -= count % max(2 ** count.bit_length() // 512, self._least_step)
        if self._latest[0] != count:
            self._latest = count, _change_in(self._ledger, self._metric, count).factor
        return self._latest[1]

    def _next_due(self) -> float:
        """After the results have grown by 3 to 6%, so that all the tests together cost a fixed amount per result."""
        count = self._ledger.dataset(self._metric).size
        step = max(2 ** count.bit_length() // 32, 2, self._least_step)
        is_watching = self._is_on and self._metric not in self._ledger.drifts
        return max(count - count % step + step, FIRST_TEST) if is_watching else math.inf


def about_drift(event: Drift, ledger: Ledger) -> str:
    """The notice of an event that has been applied."""
    results = f"results for {event.metric}" if ledger.goal.named else "results"
    if event.since is None:
        return f"As corrected, the {results} show no change over time, so all of them count again."
    data = ledger.dataset(event.metric)
    first = data.trial_ids[int((np.asarray(data.times[: data.size]) >= event.since).argmax())]
    return (
        f"The {results} at the same choices have changed over time. The study now follows that drift: it goes by the "
        f"results from trial {first} on, and gradually forgets old ones. Set drift to 0 to count all results alike."
    )


def _change_in(ledger: Ledger, metric: str, count: int) -> Change:
    """Among a metric's first `count` results."""
    data = ledger.dataset(metric)
    results = data.series(count, by_time=times_are_blocks(Model(), data))
    ids = np.asarray(data.trial_ids[:count])
    results = results.take(_has_known_time(ledger, results, ids)).uncensored()
    if len(results.values) < FIRST_TEST:
        return NO_CHANGE
    space, context = ledger.goal.space, ledger.goal.context
    if not (context and _needs_strata(context)):
        return change_point(results, _places(ledger, [space, context] if context else [space], results.point_ids))
    is_binary = bool(np.isin(results.values, (0, data.sign)).all())
    results = results.take(sampled_rows(results, len(context.columns), is_binary, drifts=True))
    with one_thread():
        return change_point(results, _strata(ledger, context, results))


def _needs_strata(context: Context | None) -> bool:
    """Whether a context has too many cells. Its ids do not count, since strata would not merge them."""
    columns = context.columns.values() if context else ()
    return math.prod(column.categories or CELLS for column in columns if not has_id(column)) > MAX_CONTEXT_CELLS


def _strata(ledger: Ledger, context: Context, results: Series) -> Ints:
    """A number for each result, which it shares with those of the same action, prognostic stratum and ids.

    The score cannot tell what an id pays, so new shops that pay less than the old would otherwise pass for a change.
    """
    space = ledger.goal.space
    codes = ledger.points.locate(results.point_ids).codes[:, len(space.columns) :]
    standardiser = Standardiser(context, codes[spaced(len(codes), SEEN_POINTS)], is_context=True)
    numbers, ids = np.hsplit(standardiser(codes), [standardiser.numbers])
    numbers = numbers * np.sqrt(standardiser.shares[: standardiser.numbers])
    strata = prognostic_strata(numbers, results.values, _places(ledger, [space], results.point_ids))
    return np.unique(row_keys(np.column_stack([strata, ids])), return_inverse=True)[1]


def _has_known_time(ledger: Ledger, results: Series, ids: Ints) -> Bools:
    """That of a trial which was asked, or told a time, is known. A table of others may have been sorted in any way."""
    is_known: Bools = np.asarray(ledger.trials.is_timed)[ids] | ~np.asarray(ledger.trials.is_observed)[ids]
    return is_known | _looks_chronological(ledger, results.take(~is_known), ids[~is_known])


def _looks_chronological(ledger: Ledger, results: Series, ids: Ints) -> bool:
    """Whether the blocks follow each other; or with none, whether the points take turns and no metric is sorted."""
    if results.blocks is not None:
        return bool((np.diff(results.blocks[results.blocks != NO_BLOCK]) >= 0).all())
    points = np.count_nonzero(np.bincount(results.point_ids))
    if np.count_nonzero(np.diff(results.point_ids)) <= LEAST_SWITCHES * points:
        return False
    told = (np.asarray(metric.values)[ids] for metric in ledger.trials.metrics)
    steps = [np.diff(values) for values in (each[~np.isnan(each)] for each in told) if len(values) > 1]
    return all(min((each > 0).mean(), (each < 0).mean()) >= LEAST_UNSORTED for each in steps)


def _places(ledger: Ledger, spaces: list[Space], point_ids: Ints) -> Ints:
    """By the parameters, and by the context if that is among the `spaces`. Each listed point is a place of its own."""
    if all(space.rows is not None for space in spaces):
        return point_ids if len(spaces) > 1 else ledger.points.action_indices(point_ids)
    firsts, which = firsts_and_inverse(point_ids)
    parts = np.hsplit(ledger.points.locate(point_ids[firsts]).codes, [len(spaces[0].columns)])
    cells = [_cells(space, codes) for space, codes in zip(spaces, parts, strict=False)]
    return np.unique(row_keys(np.hstack(cells) + 0.0), return_inverse=True)[1][which]


def _cells(space: Space, codes: Floats) -> Floats:
    """A number that has no range is cut at its quantiles. A value that is missing has a cell of its own."""
    cells = codes.copy()
    for column, own in zip(space.columns.values(), cells.T, strict=True) if space.rows is None else ():
        if not column.categories and len(numbers := own[own != MISSING]):
            is_open = isinstance(column, Real) and not column.has_range
            places = np.sort(numbers).searchsorted(numbers) / len(numbers) if is_open else column.unit(numbers)
            own[own != MISSING] = np.floor(CELLS * places)
    return cells
