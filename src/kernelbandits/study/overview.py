"""Where a study stands, for the command line, plots and reports."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.fitting.units import tail_of
from kernelbandits.gp.likelihoods.tail import compressed
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.expressions.syntax import Name
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.setup import Setup


class Received(NamedTuple):
    """Results in the order received. `codes` are the parameters', then the context's.

    `compressed` holds the rewards as a learned kernel sees them, with any huge penalty on a logarithmic scale.
    `sides` has 1 for a reward that is known only to be at least that, −1 for at most, and otherwise 0.
    """

    codes: Floats
    rewards: Floats
    compressed: Floats
    times: Floats
    pulls: Floats
    sides: Ints
    trial_ids: Ints


class EarlierStudy(NamedTuple):
    """A study or a table from which the model of one `metric` learns, and the count of `pulls` in its results."""

    name: str
    metric: str
    pulls: int


@dataclass(frozen=True)
class Overview:
    """A study at one moment.

    Attributes:
        space: With any arms added.
        pending: In the order asked.
        held: The count of results that wait for their windows to close, and are not yet among those `told`.
        expired: Those whose results may still come.
        told: The count of results.
        imported: How many of those nobody asked for.
        failed: The count of failures.
        retracted: The count of results that were taken back.
        timed: Whether the user has given times.
        drifts: Whether the study has found a change over time, and follows it.
        refuted: Why the fixed model is wrong, if it has been found to be.
        earlier: What the study was told to learn from, in order.
        memos: What the readers of tables have stored, by topic and oldest first. Any other topic gives an empty list.
    """

    setup: Setup
    space: Arms | Box
    pending: list[Trial]
    held: int
    expired: list[Trial]
    retired: frozenset[int]
    told: int
    imported: int
    failed: int
    retracted: int
    timed: bool
    drifts: bool
    refuted: str | None
    earlier: list[EarlierStudy]
    memos: Mapping[str, list[Any]]
    _ledger: Ledger = field(repr=False)

    @classmethod
    def of(cls, setup: Setup, ledger: Ledger, refuted: str | None) -> "Overview":
        awaited = [trial_at(ledger.trials, id) for id in ledger.pending]
        pending = [trial for trial in awaited if trial.state == "pending"]
        return cls(
            setup=setup,
            space=ledger.goal.space,
            pending=pending,
            held=len(awaited) - len(pending),
            expired=[trial_at(ledger.trials, id) for id in sorted(ledger.expired)],
            retired=frozenset(ledger.retired),
            told=ledger.told,
            imported=ledger.observed,
            failed=ledger.failures.total,
            retracted=len(ledger.retracted),
            timed=ledger.timed,
            drifts=any(map(setup.watches_for_drift, ledger.drifts)),
            refuted=refuted or ledger.refuted,
            earlier=[EarlierStudy(each.name, each.metric, round(sum(each.weights))) for each in ledger.earlier],
            memos=defaultdict(list, ledger.memos),
            _ledger=ledger,
        )

    def received(self) -> Received:
        """The first objective, at the values told."""
        if not isinstance(self._ledger.goal.objectives[0].tree, Name):
            return self.received_of(0)
        told = self._ledger.dataset()
        results = told.series(told.size)
        seen = compressed(results, tail_of(self.setup.models[self._ledger.goal.primary_metric], results)).values
        codes = self._ledger.points.locate(results.point_ids).codes
        sign = self.setup.sign
        sides = np.zeros(len(codes), dtype=np.int64) if results.sides is None else int(sign) * results.sides
        ids = np.asarray(told.trial_ids[: len(codes)].toreadonly())
        return Received(codes, sign * results.values, sign * seen, results.times, results.weights, sides, ids)

    def received_of(self, *objectives: int) -> Received:
        """Of the trials that have all the metrics of these objectives; with a column for each, if they are several.

        As for `Trial.reward`, a bound on a metric gives a bound on an affine objective, and no value for any other.
        """
        ledger = self._ledger
        wanted = [ledger.goal.objectives[place] for place in objectives]
        data = ledger.dataset(wanted[0].metrics[0])
        results = data.series(data.size)
        codes = ledger.points.locate(results.point_ids).codes
        ids = np.asarray(data.trial_ids[: len(codes)])
        columns = zip(ledger.goal.metrics, ledger.trials.metrics, strict=True)
        told = {name: np.asarray(metric.values)[ids] for name, metric in columns}
        values = np.column_stack([each.value(ledger.goal.inputs(each, codes) | told) for each in wanted])
        sides = np.zeros(values.shape, dtype=np.int64)
        for place, each in enumerate(wanted):
            for name in () if each.is_known else each.metrics:
                own = np.asarray(ledger.trials.metrics[ledger.goal.metrics.index(name)].sides)[ids]
                if each.affine:
                    sides[:, place] = own if each.affine[1] > 0 else -own
                else:
                    values[own != 0, place] = np.nan
        kept = np.isfinite(values).all(axis=1)
        rewards, sides = (each[kept] if len(wanted) > 1 else each[kept, 0] for each in (values, sides))
        return Received(codes[kept], rewards, rewards, results.times[kept], results.weights[kept], sides, ids[kept])
