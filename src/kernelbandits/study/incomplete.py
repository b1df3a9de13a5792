"""Trials that were asked for, and have been told only some of their metrics."""

import numpy as np

from kernelbandits.study.ledger.table import TOLD
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.overview import Overview

LEFT_BLANK = "left blank"  # the topic of the memos that list trials whose other metrics will not come


def incomplete(study: Overview, latest: int) -> list[Trial]:
    """Those among the `latest` trials that were asked for, in that order, but for any that were left blank.

    A result that nobody asked for is taken to be all that was measured.
    """
    table = study._ledger.trials
    if len(table.metrics) < 2:
        return []
    ids = np.flatnonzero(~np.asarray(table.is_observed[: table.size]))[-latest:]
    lacks_any = np.isnan([np.take(metric.values, ids) for metric in table.metrics]).any(axis=0)
    closed = {id for memo in study.memos[LEFT_BLANK] for id in memo}
    found = ids[lacks_any & (np.take(table.states, ids) == TOLD)].tolist()
    return [trial_at(table, id) for id in found if id not in closed]
