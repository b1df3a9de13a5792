"""How a frozen policy knows the rows that it was fitted on, in a few kilobytes however many they are.

In its own study they are the first so many trials. Elsewhere a row is known by its key, or by its context if hardly
any context repeats. The policy keeps the smallest hashes of each, which are a uniform sample that any log can be
checked against (a bottom-k sketch). Their lowest bits are of the arm: if the arms differ, the rows only look alike, as
when two logs number their keys from 0, or when the same people come again.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.logs.rows import NO_KEY, Hashes, Rows, StudyRows, Summed, is_among, mixed

KEPT = 2048  # hashes in a sketch
FIRST_TRIALS = 4096  # by which a study is recognised, …
PARTS = 16  # … in so many interleaved parts. Half must be the same, so that a few corrections do no harm.
ARM_BITS = np.uint64(8)
LEAST_CONTEXTS = 30  # fewer may all differ by chance
DISTINCT = 0.9  # the share of the contexts that must differ, for them to tell rows apart
SAME_ARM = 0.95  # the share of the known keys or contexts that must come with their arms, to be the same rows

ON_LATER_ROWS = "It would look better there than it is; evaluate it on decisions that came later"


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

    @property
    def repeats(self) -> int:
        """How many of the smallest are of the same key or context as another."""
        return len(self.smallest) - len(np.unique(self.smallest >> ARM_BITS))

    def emptied(self) -> "Sketch":
        return replace(self, smallest=self.smallest[:0])

    def matches(self, hashes: Hashes) -> Any:
        """For each of the smallest, 1 if it is among these with any arm; and below that, 1 if with its own."""
        hashes = np.sort(hashes)
        return 1 * np.array([is_among(self.smallest >> ARM_BITS, hashes >> ARM_BITS), is_among(self.smallest, hashes)])

    def has(self, hashes: Hashes) -> Bools:
        """With any arm, since the rows that are left out must not depend on what was chosen."""
        return is_among(hashes >> ARM_BITS, self.smallest >> ARM_BITS)


@dataclass
class Fingerprint(Summed):
    """Of some rows: the sketches of their keys and of their contexts, and a sum of hashes that include the rewards."""

    keys: Sketch
    contexts: Sketch
    total: int

    @classmethod
    def of(cls, rows: Rows) -> "Fingerprint":
        contexts = _of_contexts(rows)
        total = int(mixed(contexts ^ _hashed(np.nansum(rows.rewards, axis=1, keepdims=True))).sum())
        return cls(Sketch.of(_of_keys(rows)[rows.keys != NO_KEY]), Sketch.of(contexts), total)

    @property
    def rows(self) -> int:
        return self.contexts.count

    @property
    def digest(self) -> str:
        """It is the same for the same rows in any order."""
        return f"{self.rows}:{self.total % 2**64:x}"

    def refuse_repeated_keys(self) -> None:
        if repeats := self.keys.repeats:
            count = round(repeats * self.keys.count / len(self.keys.smallest))
            raise ValueError(
                f"{'' if self.keys.count <= KEPT else 'about '}{count:,} of the log's rows repeat the key of another. "
                "A key counts once, and a log outside the study is never held whole, so drop the repeats first"
            )


@dataclass
class Matches(Summed):
    """`Sketch.matches` of a policy's two sketches in some rows."""

    keys: Any
    contexts: Any


class Provenance(NamedTuple):
    """The rows that a policy was fitted on. Those that it is shown must have the codes and the arms of its own study.

    Attributes:
        trials: The count of its study's trials, up to the last one that had a result.
        first_trials: The digests of those, by which that study is recognised.
        study: The `Fingerprint.digest` of that study's results.
        log: That of the log, if it was frozen with one.
    """

    trials: int
    first_trials: list[str]
    study: str
    log: str | None
    keys: Sketch
    contexts: Sketch

    @classmethod
    def of(cls, ledger: Ledger) -> "Provenance":
        study = StudyRows(ledger)
        trials = int(study.ids.max(initial=-1)) + 1
        results = study.total(Fingerprint.of) or Fingerprint.of(study.at(study.ids))
        return cls(trials, _first_trials(study, trials), results.digest, None, results.keys, results.contexts)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Provenance":
        return cls(**stored)._replace(keys=Sketch(**stored["keys"]), contexts=Sketch(**stored["contexts"]))

    def stored(self) -> dict[str, Any]:
        """Without the contexts, unless they tell rows apart."""
        size = len(self.contexts.smallest)
        are_distinct = size - self.contexts.repeats >= max(LEAST_CONTEXTS, DISTINCT * size)
        contexts = self.contexts if are_distinct else self.contexts.emptied()
        return self._asdict() | {"keys": vars(self.keys), "contexts": vars(contexts)}

    def with_log(self, log: Fingerprint) -> "Provenance":
        return self._replace(log=log.digest, keys=self.keys + log.keys, contexts=self.contexts + log.contexts)

    @property
    def needs_keys(self) -> bool:
        """Whether its rows had keys, and can be known by nothing else."""
        return self.keys.count > 0 and not len(self.contexts.smallest)

    def trials_in(self, study: StudyRows) -> int:
        """How many of a study's first trials it was fitted on: none, unless that is its own or has the same start."""
        if len(study.probabilities) < self.trials:
            return 0
        pairs = zip(self.first_trials, _first_trials(study, self.trials), strict=True)
        return self.trials if 2 * sum(ours == theirs for ours, theirs in pairs) >= len(self.first_trials) else 0

    def matches(self, rows: Rows) -> Matches:
        keys, contexts = _of_keys(rows)[rows.keys != NO_KEY], _of_contexts(rows)[self._go_by_context(rows)]
        return Matches(self.keys.matches(keys), self.contexts.matches(contexts))

    def for_log(self, matches: Matches, log: Fingerprint) -> "Provenance":
        """With only the sketches that have found their own rows in a log, so that `was_fitted_on` tells those.

        Raises:
            ValueError: If the log has rows that it was fitted on, and they cannot all be told from the others.
        """
        if log.digest in (self.study, self.log):
            raise ValueError(f"the policy was fitted on these very rows. {ON_LATER_ROWS}")

        def confirmed(sketch: Sketch, found: Any) -> Sketch:
            with_any_arm, with_its_arm = np.count_nonzero(found, axis=1).tolist()
            if with_its_arm < max(SAME_ARM * with_any_arm, 1):
                return sketch.emptied()
            if sketch.count > KEPT:
                count = min(round(with_its_arm * sketch.count / KEPT), log.rows)
                raise ValueError(f"the policy was fitted on about {count:,} of these rows. {ON_LATER_ROWS}")
            return sketch

        return self._replace(
            keys=confirmed(self.keys, matches.keys), contexts=confirmed(self.contexts, matches.contexts)
        )

    def was_fitted_on(self, rows: Rows) -> Bools:
        is_known = self.keys.has(rows.keys)
        if len(self.contexts.smallest):
            is_known |= self._go_by_context(rows) & self.contexts.has(_of_contexts(rows))
        return is_known

    def _go_by_context(self, rows: Rows) -> Bools:
        """Where both sides have keys, those decide."""
        return (rows.keys == NO_KEY) | (self.keys.count < self.contexts.count)  # type: ignore[no-any-return]


def _hashed(numbers: Any) -> Hashes:
    """Of each row. Single precision is hashed, since a file may have kept no more."""
    with np.errstate(over="ignore"):
        bits = (numbers + 0.0).astype(np.float32).view(np.uint32)
    return mixed(bits @ (mixed(np.arange(numbers.shape[1])) | np.uint64(1)))


def _with_arms(hashes: Hashes, rows: Rows) -> Hashes:
    marked: Hashes = np.bitwise_or(hashes >> ARM_BITS << ARM_BITS, rows.arms.astype(np.uint8))
    return marked


def _of_keys(rows: Rows) -> Hashes:
    return _with_arms(rows.keys, rows)


def _of_contexts(rows: Rows) -> Hashes:
    return _with_arms(_hashed(rows.contexts), rows)


def _first_trials(study: StudyRows, trials: int) -> list[str]:
    """Rewards are left out, as they may come late."""
    rows = study.at(np.arange(min(trials, FIRST_TRIALS)))
    hashes = _hashed(np.column_stack([rows.positions, rows.arms, rows.contexts])) ^ rows.keys
    return [f"{int(hashes[part::PARTS].sum()):x}" for part in range(min(PARTS, len(rows)))]
