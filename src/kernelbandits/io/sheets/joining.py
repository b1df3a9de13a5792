"""The rows of a log, handed to `Decisions`, which joins decisions and rewards on their keys."""

from collections.abc import Mapping
from typing import Literal

from kernelbandits._wording import advice, sentences, use
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.values import no_column
from kernelbandits.study.decisions import Decisions, UnknownKey, in_turn
from kernelbandits.study.rows import Row
from kernelbandits.study.transaction import KeyReused, Transaction
from kernelbandits.study.trials import last_reward

LogEffect = Literal["told", "failed", "amended", "awaited", "joined", "expired", "duplicate", "skipped"]
"""A new decision without a reward is "joined" if another row has that, and "expired" if its window has closed."""


def if_not_keys() -> str:
    return advice("If the column does not hold the keys of decisions, {}", no_column("key"))


class Joining:
    """One log, held against a study.

    Attributes:
        unknown: The keys of the rewards that were skipped, in order.
        noted: The rows whose only news was a note.
    """

    def __init__(self, transaction: Transaction, results: Results, *, amend: bool, skip_unknown: bool) -> None:
        self._transaction, self._results = transaction, results
        self._amend, self._skip_unknown = amend, skip_unknown
        self._rewarded: dict[str, int] = {}  # the first row that has a reward for each key
        self.unknown: dict[str, None] = {}
        self.noted: list[int] = []

    def join(self, rows: Mapping[int, Row]) -> dict[int, tuple[int | None, LogEffect]]:
        """The id of each row's trial, and what the row does."""
        transaction = self._transaction
        is_complete = all(new.reward is not None for new in rows.values())
        decisions = Decisions(transaction, is_complete=is_complete, outside=True)
        taken = {row: self._add(decisions, row, rows[row]) for row in in_turn(rows)}
        decisions.close_windows(self._results.has_rewards, (new.time for new in rows.values()))
        if may_expire := bool(transaction.setup.expire_after):
            transaction.flush()
        for row, (id, effect) in taken.items():
            if effect == "awaited" and rows[row].key in self._rewarded:
                taken[row] = id, "joined"
            elif effect == "awaited" and may_expire and transaction.trial(id).state != "pending":
                taken[row] = id, "expired"
        return taken

    def _add(self, decisions: Decisions, row: int, new: Row) -> tuple[int | None, LogEffect]:
        table = self._results.table
        if new.key is None:
            where = table.where(row, self._results.key_header)
            raise ValueError(sentences(f"{where}: the key is blank. Fill it in.", if_not_keys()))
        is_first = new.reward is None or self._rewarded.setdefault(new.key, row) == row
        try:
            corrects = self._amend and is_first and not self._was_retracted(row, new.key)
            id, effect = decisions.add(new._replace(corrects=True) if corrects else new)
        except UnknownKey as error:
            if not self._skip_unknown:
                remedy = advice("To leave out such rewards, {}.", use("skip-unknown"))
                raise ValueError(
                    sentences(f"{table.where(row)}: {error}. Record the decisions first.", remedy)
                ) from None
            self.unknown[new.key] = None
            return None, "skipped"
        except KeyReused as error:
            raise KeyReused(sentences(f"{table.where(row)}: {error}.", self._remedy(row, new))) from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{table.where(row)}: {str(error).rstrip('.')}.") from None
        if effect == "noted":
            self.noted.append(row)
            return id, "duplicate"
        return id, effect

    def _was_retracted(self, row: int, key: str) -> bool:
        """Whether the row holds a result that was taken back, which a log does not bring back."""
        trial = self._transaction.trial_with_key(key)
        return bool(trial and trial.state == "retracted" and self._results.shows_reward(row, last_reward(trial)))

    def _remedy(self, row: int, new: Row) -> str:
        trial = self._transaction.trial(new.key)
        is_settled = new.reward is not None and not self._transaction.is_open(trial)
        if not is_settled or self._results.shows_reward(row, last_reward(trial)):
            return sentences("Give each decision its own key.", if_not_keys())
        if (first := self._rewarded.get(new.key, row)) != row:
            return f"Row {self._results.table.row_numbers[first]} has the same key. Keep one of the two."
        return advice("To correct the reward, {}.", use("amend"))
