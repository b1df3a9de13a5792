"""The last stage of every import: one row of results, already read, is added to a transaction.

Files, typed results, command-line options and data frames are each read in their own way, and all end here. The
transaction's events are then the plan of the import, which a dry run shows and a commit applies.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from kernelbandits.study.ledger.trial import Trial
from kernelbandits.study.transaction import Transaction

Effect = Literal["told", "failed", "amended", "noted", "duplicate"]


class Row(NamedTuple):
    """Fields are as the arguments of `Bandit.observe`.

    Attributes:
        trial: The trial that the row belongs to, or None for a result that nobody asked for. With a trial, a field
            that is None leaves the trial as it is.
        corrects: Whether the row replaces the outcome that the trial already has.
        failed: Whether there was no result. The reward and the details are then ignored.
        details: Any of `n`, `sem` and `block`.
        key: It is read only by `Decisions`, which finds the row's trial by it.
    """

    trial: Trial | None = None
    corrects: bool = False
    failed: bool = False
    reward: Any = None
    params: Any = None
    context: Any = None
    time: Any = None
    details: Mapping[str, Any] = MappingProxyType({})
    notes: Any = None
    probability: Any = None
    key: Any = None


def record_row(transaction: Transaction, row: Row, *, outside: bool = False) -> tuple[int, Effect]:
    """The id of the row's trial, and what the row does to it. With `outside`, a new result may lie beyond the space."""
    if row.trial is None:
        if row.failed:
            transaction.locate(row.params, outside=outside)
            id = transaction.observe_failure(row.params, row.context, row.time, row.probability)
        else:
            details = {**row.details, "probability": row.probability}
            id = transaction.observe(row.params, row.reward, row.context, row.time, outside, **details)
        if row.notes is not None:
            transaction.note(id, row.notes)
        return id, "failed" if row.failed else "told"
    if row.failed:
        is_new = (transaction.amend_as_failure if row.corrects else transaction.fail)(row.trial)
    elif row.reward is None:
        is_new = False
    else:
        give = transaction.amend if row.corrects else transaction.tell
        is_new = give(row.trial, row.reward, row.params, **row.details)
    is_retimed = transaction.amend(row.trial, time=row.time)
    is_noted = transaction.note(row.trial.id, row.notes)
    if is_new and not row.corrects:
        return row.trial.id, "failed" if row.failed else "told"
    return row.trial.id, "amended" if is_new or is_retimed else "noted" if is_noted else "duplicate"
