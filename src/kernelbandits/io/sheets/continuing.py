"""Whether a file continues a log that was told before, so that a row's place in it says which trial it is.

Each row that agrees with the log in its place is evidence for that, by the likelihood ratio of "the same row" against
"another result that agrees by chance". Each row that differs is evidence against it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from kernelbandits import Trial
from kernelbandits.io.sheets.likeness import Key, Likeness, is_distinctive
from kernelbandits.io.sheets.logs import Log

_CORRECTED = 0.1  # the share of its rows that a log may have had corrected, at a generous guess
_TO_ASK = math.log(10)  # evidence enough to ask the user whether the rows that differ are corrections
_TO_ACCEPT = math.log(1000)  # enough to take a file under another name for the same log, without asking
_TO_OUTWEIGH_A_COLUMN = 2 * _TO_ACCEPT  # enough to ask, though one column differs in every row


@dataclass
class Alignment:
    """A file laid over a log.

    Attributes:
        pairs: The trial in the place of each row that has one.
        differences: The fields that differ, for those of the rows that differ from their trials.
        evidence: The logarithm of the likelihood ratio.
        is_named: Whether the file has the log's name, and all the rows that it had under that name.
    """

    log: Log
    is_named: bool
    pairs: dict[int, Trial] = field(default_factory=dict)
    differences: dict[int, set[Key]] = field(default_factory=dict)
    evidence: float = 0.0

    @property
    def is_certain(self) -> bool:
        """Whether the file is the log, and only its differing rows are in question."""
        return self.evidence >= _TO_ASK or not self.differences

    @property
    def differs_in_labels_alone(self) -> bool:
        return all(key.is_label for differing in self.differences.values() for key in differing)


@dataclass
class File:
    """The rows of a table that have results and no trial ids.

    Attributes:
        places: The rows in each place. There are several where replicates stand side by side.
        answered: The id of the trial that each other place names.
        trials: The finished trials that no row names, by id.
        from_options: Which of block and time an option gives, so that they are not the rows' own.
    """

    source: str
    length: int
    places: Mapping[int, list[int]]
    answered: Mapping[int, int]
    trials: Mapping[int, Trial]
    from_options: set[str]
    likeness: Likeness

    def continued(self, logs: Sequence[Log], amend: bool | None) -> Alignment | None:
        """The log that the file continues, if any. Of those with equal evidence, it is the latest."""
        alignments = map(self._align, [*self._unstored(logs), *logs])
        continued = [each for each in alignments if self._continues(each, amend)]
        return max(reversed(continued), key=lambda each: each.evidence + each.is_named * _TO_ACCEPT, default=None)

    def _align(self, log: Log) -> Alignment:
        length = log.length_as(self.source)
        alignment = Alignment(log, is_named=length is not None and length <= self.length)
        for place, ids in log.trials.items():
            if place >= self.length:
                continue
            if place in self.answered:
                if self.answered[place] not in ids:
                    return Alignment(log, is_named=False)
                alignment.evidence += _TO_ACCEPT  # an id does not agree by chance
            trials = [self.trials[id] for id in ids if id in self.trials]
            for row, trial in pair_off(self.likeness, self.places.get(place, []), trials).items():
                alignment.pairs[row] = trial
                if differing := self.likeness.differing(row, trial):
                    alignment.differences[row] = differing
                alignment.evidence += self._weight(trial, agrees=not differing)
        return alignment

    def _weight(self, trial: Trial, agrees: bool) -> float:
        chance = min(self.likeness.chance(trial), 1 - _CORRECTED)
        return math.log((1 - _CORRECTED) / chance if agrees else _CORRECTED / (1 - chance))

    def _continues(self, alignment: Alignment, amend: bool | None) -> bool:
        if not alignment.differences:
            return alignment.evidence >= _TO_ACCEPT or (alignment.is_named and bool(alignment.pairs))
        if alignment.evidence >= _TO_ASK:
            return not self._has_moved_rows(alignment)
        if amend is False:
            return False
        is_suspect = self._differs_in_one_column(alignment) or self._may_be_corrected(alignment, bool(amend))
        return is_suspect and not self._has_moved_rows(alignment)

    def _differs_in_one_column(self, alignment: Alignment) -> bool:
        """Whether one column, such as the time of an export, has changed beside outcomes that have not."""
        columns = {(key.role, key.name) for differing in alignment.differences.values() for key in differing}
        if len(columns) > 1 or columns.pop()[0] == "outcome":
            return False
        return sum(self._weight(trial, agrees=True) for trial in alignment.pairs.values()) >= _TO_OUTWEIGH_A_COLUMN

    def _may_be_corrected(self, alignment: Alignment, amend: bool) -> bool:
        """Whether a file of the log's name, of which too few rows agree to tell, differs only by typing errors."""
        some_agree = len(alignment.differences) < len(alignment.pairs)

        def is_typo(row: int, differing: set[Key]) -> bool:
            roles = {key.role for key in differing}
            if roles == {"input"}:
                return is_distinctive(alignment.pairs[row]) or (some_agree and len(alignment.differences) == 1)
            if all(key.is_label for key in differing):
                return some_agree or roles <= self.from_options or (amend and "note" not in roles)
            return roles == {"outcome"} or (some_agree and roles <= {"outcome", "n"})

        return alignment.is_named and all(is_typo(*each) for each in alignment.differences.items())

    def _has_moved_rows(self, alignment: Alignment) -> bool:
        """Whether a trial that differs from the row in its place is in another place, as after sorting or deleting."""
        displaced = [alignment.pairs[row] for row in alignment.differences]
        added = [row for rows in self.places.values() for row in rows if row not in alignment.pairs]
        telling = [trial for trial in displaced if is_distinctive(trial)]
        return bool(self.likeness.matches(alignment.differences, displaced) or self.likeness.matches(added, telling))

    def _unstored(self, logs: Sequence[Log]) -> list[Log]:
        """The log that an earlier release, or a program, may have told without storing it.

        Its rows became trials in order, so it is a stretch of the past results that belong to no stored log.
        """
        stored = {id for log in logs for ids in log.trials.values() for id in ids}
        loose = [trial for id, trial in self.trials.items() if id not in stored and trial.reason is None]
        rows = [(place, row) for place, own in self.places.items() for row in own]
        first = self.likeness.matches([rows[0][1]], loose)
        starts = {0, *map([trial.id for trial in loose].index, (trial.id for trial in first.values()))}
        return [self._stretch(rows, loose[start:]) for start in sorted(starts)]

    def _stretch(self, rows: Iterable[tuple[int, int]], trials: Iterable[Trial]) -> Log:
        """It ends at the first trial that has neither the inputs nor the outcome of its row."""
        log = Log()
        for (place, row), trial in zip(rows, trials, strict=False):
            if {"input", "outcome"} <= {key.role for key in self.likeness.differing(row, trial)}:
                break
            log.trials[place].append(trial.id)
        return log


def pair_off(likeness: Likeness, rows: Sequence[int], trials: Sequence[Trial]) -> dict[int, Trial]:
    """Pair rows with the trials of the same identity: by their values, then by their notes, and the rest in order."""
    if len(rows) < 2 and len(trials) < 2:
        return dict(zip(rows, trials, strict=False))
    pairs: dict[int, Trial] = {}
    for pair in (
        likeness.matches,
        partial(likeness.matches, heeded=lambda key: not key.is_label),
        likeness.with_same_notes,
        partial(likeness.matches, heeded=lambda key: key.is_label),
        lambda rows, trials: dict(zip(rows, trials, strict=False)),
    ):
        taken = {trial.id for trial in pairs.values()}
        if left := [row for row in rows if row not in pairs]:
            pairs |= pair(left, [trial for trial in trials if trial.id not in taken])
    return pairs
