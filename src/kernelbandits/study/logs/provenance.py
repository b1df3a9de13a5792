"""How a frozen policy knows the rows that it was fitted on, in a few kilobytes however many they are.

In its own study they are the first so many trials. Elsewhere they are known by their keys, or else by contexts that
never repeat. Of those, the policy keeps the smallest hashes, which are a uniform sample that any log can be checked
against (a bottom-k sketch).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.logs.rows import NO_KEY, Hashes, Rows, StudyRows, Summed, is_among, mixed

KEPT = 2048  # hashes of each kind
FIRST_TRIALS = 4096  # by which a study is recognised, …
PARTS = 16  # … in so many interleaved parts. Half must be the same, so that a few corrections do no harm.
OUTCOME_BITS = np.uint64(16)  # the lowest of a row's hash, which are of its arm and its reward; the rest, its context
LEAST_CONTEXTS = 30  # fewer may all differ by chance
DISTINCT = 0.9  # the share of the contexts that must differ, for them to tell rows apart
SAME_OUTCOME = 0.95  # of the rows in a known context; with less, those are other visits of the same people
LEAST_MATCHES = 3


@dataclass(frozen=True, eq=False)
class Sketch:
    """The `smallest` of `count` hashes in ascending order, with any that repeat."""

    smallest: Hashes
    count: int

    @classmethod
    def of(cls, hashes: Hashes) -> "Sketch":
        return cls(np.sort(hashes)[:KEPT].copy(), len(hashes))

    def __add__(self, other: "Sketch") -> "Sketch":
        return Sketch(Sketch.of(np.concatenate([self.smallest, other.smallest])).smallest, self.count + other.count)


@dataclass
class Marks(Summed):
    """Of some rows: the sketches of their keys and of their contents, and the sum of the latter's hashes."""

    keys: Sketch
    contents: Sketch
    digest: int

    @classmethod
    def of(cls, rows: Rows) -> "Marks":
        contents = _contents(rows)
        return cls(Sketch.of(rows.keys[rows.keys != NO_KEY]), Sketch.of(contents), int(contents.sum()))

    @property
    def whole(self) -> str:
        """It is the same for the same rows in any order."""
        return f"{self.contents.count}:{self.digest % 2**64:x}"

    def refuse_repeated_keys(self) -> None:
        smallest = self.keys.smallest
        if repeats := np.count_nonzero(smallest[1:] == smallest[:-1]):
            count = round(repeats * self.keys.count / len(smallest))
            raise ValueError(
                f"{'' if self.keys.count <= KEPT else 'about '}{count:,} of the log's rows repeat the key of another. "
                "A key counts once, and a log outside the study is never held whole, so drop the repeats first"
            )


@dataclass
class Matches(Summed):
    """For each hash that a policy keeps, how many rows have that key, that context, and that context and outcome."""

    keys: Any
    contexts: Any
    contents: Any


class Provenance(NamedTuple):
    """The rows that a policy was fitted on.

    Attributes:
        trials: The count of its study's trials, up to the last one that had a result.
        start: The digests by which that study is recognised.
        wholes: `Marks.whole` of the study's results, and then of any log.
    """

    trials: int
    start: list[str]
    wholes: list[str]
    keys: Sketch
    contents: Sketch

    @classmethod
    def of(cls, ledger: Ledger) -> "Provenance":
        study = StudyRows(ledger)
        trials = int(study.ids.max(initial=-1)) + 1
        marks = study.total(Marks.of) or Marks.of(study.at(study.ids))
        return cls(trials, _start(study, trials), [marks.whole], marks.keys, marks.contents)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Provenance":
        return cls(**stored)._replace(keys=Sketch(**stored["keys"]), contents=Sketch(**stored["contents"]))

    def stored(self) -> dict[str, Any]:
        contents = (
            self.contents if self._knows_contexts else replace(self.contents, smallest=self.contents.smallest[:0])
        )
        return self._asdict() | {"keys": vars(self.keys), "contents": vars(contents)}

    def with_log(self, log: Marks) -> "Provenance":
        wholes = [*self.wholes, log.whole]
        return self._replace(wholes=wholes, keys=self.keys + log.keys, contents=self.contents + log.contents)

    def trials_in(self, study: StudyRows) -> int:
        """How many of a study's first trials it was fitted on: none, unless that is its own or has the same start."""
        if len(study.probabilities) < self.trials:
            return 0
        is_same = [ours == theirs for ours, theirs in zip(self.start, _start(study, self.trials), strict=True)]
        return self.trials if 2 * sum(is_same) >= len(is_same) else 0

    def matches(self, rows: Rows) -> Matches:
        contents = np.sort(_contents(rows)[self._may_match(rows)])
        return Matches(
            1 * is_among(self.keys.smallest, np.sort(rows.keys)),
            1 * is_among(self.contents.smallest >> OUTCOME_BITS, contents >> OUTCOME_BITS),
            1 * is_among(self.contents.smallest, contents),
        )

    def among(self, matches: Matches, log: Marks) -> "Provenance":
        """With only the hashes that tell its rows in a log, given the log's `matches` and marks.

        Raises:
            ValueError: If the log has rows that it was fitted on, and they cannot all be told from the others.
        """
        keys, contexts, contents = (
            np.count_nonzero(each) for each in (matches.keys, matches.contexts, matches.contents)
        )
        has_contexts = contexts >= LEAST_MATCHES and contents >= SAME_OUTCOME * contexts
        if log.whole in self.wholes:
            raise ValueError(f"the policy was fitted on these very rows. {ON_LATER_ROWS}")
        for found, sketch in ((keys, self.keys), (contents * has_contexts, self.contents)):
            if found and sketch.count > KEPT:
                count = min(round(found * sketch.count / KEPT), log.contents.count)
                raise ValueError(f"the policy was fitted on about {count:,} of these rows. {ON_LATER_ROWS}")
        return self if has_contexts else self._replace(contents=replace(self.contents, smallest=self.keys.smallest[:0]))

    def was_fitted_on(self, rows: Rows) -> Bools:
        """A context counts whatever its outcome, or leaving out rows would depend on their rewards."""
        is_known = is_among(rows.keys, self.keys.smallest)
        if len(contents := self.contents.smallest):
            is_known |= self._may_match(rows) & is_among(_contents(rows) >> OUTCOME_BITS, contents >> OUTCOME_BITS)
        return is_known

    @property
    def _knows_contexts(self) -> bool:
        contexts = self.contents.smallest >> OUTCOME_BITS
        return len(np.unique(contexts)) >= max(LEAST_CONTEXTS, DISTINCT * len(contexts))

    def _may_match(self, rows: Rows) -> Bools:
        """Where both sides have keys, those decide."""
        return (rows.keys == NO_KEY) | (self.keys.count < self.contents.count)  # type: ignore[no-any-return]


ON_LATER_ROWS = "It would look better there than it is; evaluate it on decisions that came later"


def _hashed(numbers: Any) -> Hashes:
    """Of each row. Single precision is hashed, since a file may have kept no more."""
    with np.errstate(over="ignore"):
        bits = (np.nan_to_num(numbers, posinf=np.inf, neginf=-np.inf) + 0.0).astype(np.float32).view(np.uint32)
    return mixed(bits @ (mixed(np.arange(numbers.shape[1])) | np.uint64(1)))


def _contents(rows: Rows) -> Hashes:
    outcomes = _hashed(np.column_stack([rows.arms, np.nansum(rows.rewards, axis=1)]))
    return _hashed(rows.contexts) << OUTCOME_BITS | outcomes >> (np.uint64(64) - OUTCOME_BITS)


def _start(study: StudyRows, trials: int) -> list[str]:
    """Rewards are left out, as they may come late."""
    rows = study.at(np.arange(min(trials, FIRST_TRIALS)))
    hashes = _hashed(np.column_stack([rows.positions, rows.arms, rows.contexts])) ^ rows.keys
    return [f"{int(hashes[part::PARTS].sum()):x}" for part in range(min(PARTS, len(rows)))]
