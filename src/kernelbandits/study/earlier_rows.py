"""`learn_from` for a file that an edge has read, and which the study is to know by the file's name."""

from collections.abc import Mapping
from typing import Any

from kernelbandits.study.earlier import events_for, from_table
from kernelbandits.study.transaction import Transaction


def learn_from_rows(
    transaction: Transaction, name: str, rows: list[dict[str, Any]], rewards: Mapping[str, str], n: str
) -> None:
    """The last three arguments are the `source`, the `reward` and the `n` of `Bandit.learn_from`."""
    ledger = transaction._study.ledger
    transaction.events += events_for(transaction.setup, ledger, name, from_table(rows, ledger.goal, rewards, n))
