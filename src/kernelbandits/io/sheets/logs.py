"""The files that a study was told, and which trial each of their rows became."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kernelbandits.study.transaction import Transaction

_TOPIC = "logs"
_SUFFIXES = "csv|tsv|tab|txt|xls[xm]?|ods|jsonl|ndjson|parquet"
_SOURCE = re.compile(
    rf"(?P<stem>.*?)(?i:\.({_SUFFIXES}))?(\.gz)?(, sheet (?P<sheet>.*))?",
    re.DOTALL,
)


@dataclass
class Log:
    """A file through all its versions. A row's place is its position among the file's rows, from 0.

    Attributes:
        number: Its position among the study's logs; None for one that is not stored.
        trials: The ids of each place's trials. There are several where replicates stand side by side.
        lengths: For each name under which it was last told, the number of places that it had filled by then.
    """

    number: int | None = None
    trials: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    lengths: dict[str, int] = field(default_factory=dict)

    def length_as(self, source: str) -> int | None:
        """The length that it had under this name, in any format. None if the name is not its own."""
        return next((length for name, length in reversed(self.lengths.items()) if _is_same_file(name, source)), None)


def _is_same_file(first: str, second: str) -> bool:
    one, other = _SOURCE.fullmatch(first), _SOURCE.fullmatch(second)
    assert one and other
    sheets = {one["sheet"], other["sheet"]} - {None}
    return one["stem"] == other["stem"] and len(sheets) < 2


def logs_of(transaction: Transaction) -> list[Log]:
    """Oldest first. A name that was used again for other rows belongs to the later log."""
    logs: list[Log] = []
    owners: dict[str, Log] = {}
    for memo in transaction.memos(_TOPIC):
        if memo["log"] == len(logs):
            logs.append(Log(len(logs)))
        log, name = logs[memo["log"]], memo["file"]
        if name in owners:
            del owners[name].lengths[name]
        owners[name] = log
        log.lengths[name] = memo["length"]
        for place, trial, count in memo["runs"]:
            for step in range(count):
                log.trials[place + step].append(trial + step)
    return logs


def remember_log(transaction: Transaction, log: Log | None, source: str, places: Sequence[tuple[int, int]]) -> None:
    """Store what is new about a file, which continues `log` if there is one. `places` are pairs of place and trial."""
    if log is None or log.number is None:
        log = Log(1 + max((memo["log"] for memo in transaction.memos(_TOPIC)), default=-1))
    runs = _runs((place, trial) for place, trial in places if trial not in log.trials.get(place, ()))
    length = 1 + max(place for place, _ in places)
    if runs or source not in log.lengths:
        transaction.remember(_TOPIC, {"log": log.number, "file": source, "length": length, "runs": runs})


def _runs(places: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Consecutive places that hold consecutive trials, each as its first place, its first trial and a count."""
    runs: list[list[int]] = []
    for place, trial in places:
        if runs and (place, trial) == (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]):
            runs[-1][2] += 1
        else:
            runs.append([place, trial, 1])
    return runs
