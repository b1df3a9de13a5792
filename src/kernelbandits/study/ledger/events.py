"""All that can happen to a study. Events hold the user's values and signs. `study/format2.py` stores them.

A field that is added later needs a default, which is what the events already stored then mean.
An event is never changed; the classes are not frozen only because that would double the cost of making one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, TypeAlias

from kernelbandits._numeric import Floats, Ints, or_none
from kernelbandits.spaces import Arms, Box, Context, Value
from kernelbandits.spaces.goal import REWARD
from kernelbandits.spaces.used import Where
from kernelbandits.study.ledger.measurement import Label, Measures


@dataclass(slots=True)
class Ask:
    """A trial begins.

    `probability` is that with which its point was drawn, and `reason` says why it was chosen. `expected` is the mean
    and the standard deviation of its result. `forecasts` holds the same for each metric that is watched for jumps,
    signed so that more is better, and None for any other. A decision that was made outside the study has a `key`,
    and may have the `block` of its result already.
    """

    point: Where
    context: list[Value] | None = None
    time: float | None = None
    forecasts: Sequence[tuple[float, float] | None] | None = None
    probability: float | None = None
    reason: str | None = None
    expected: Sequence[float] | None = None
    key: str | None = None
    block: Label | None = None


@dataclass(slots=True)
class Tell:
    """A trial's result comes in. `point` is the one really used, if not the one asked.

    A later one for the same trial brings more metrics, and repeats the earlier ones.
    """

    trial: int
    measures: Measures
    point: Where | None = None
    block: Label | None = None


@dataclass(slots=True)
class Observe:
    """A result that nobody asked for comes in, as a new trial. `probability` and `key` are as in `Ask`."""

    point: Where
    measures: Measures
    context: list[Value] | None = None
    time: float | None = None
    block: Label | None = None
    probability: float | None = None
    key: str | None = None


@dataclass(slots=True, eq=False)
class ObserveAll:
    """Many such results come in, at points in the space. It does what its `each` would do, and is stored as those.

    Attributes:
        points: The arms; or on a box, a row of codes for each.
        contexts: A row of codes for each, which is empty if there is no context.
        measures: Of shape (results, metrics, 3). A value or a standard error that is missing is NaN.
        times: NaN for a result that has none.
        probabilities: Likewise.
    """

    points: Ints | Floats
    contexts: Floats
    measures: Floats
    times: Floats | None = None
    blocks: list[Label | None] | None = None
    probabilities: Floats | None = None
    keys: list[str] | None = None

    def each(self, space: Arms | Box, context: Context | None) -> Iterator[Observe]:
        for row, point in enumerate(self.points):
            measures = self.measures[row].tolist()
            yield Observe(
                space.values(point.tolist()) if isinstance(space, Box) else int(point),
                tuple(None if isnan(value) else (value, int(n), or_none(sem)) for value, n, sem in measures),
                context.values(self.contexts[row].tolist()) if context else None,
                None if self.times is None else or_none(self.times.item(row)),
                None if self.blocks is None else self.blocks[row],
                None if self.probabilities is None else or_none(self.probabilities.item(row)),
                None if self.keys is None else self.keys[row],
            )


@dataclass(slots=True)
class Amend(Tell):
    """This is the result that should have been told. It takes the place of another, a failure or a retraction."""


@dataclass(slots=True)
class Retract:
    """A trial no longer counts."""

    trial: int


@dataclass(slots=True)
class Restore:
    """A retracted trial is again as it was before."""

    trial: int


@dataclass(slots=True)
class Retime:
    """This is the time that a trial should have been given."""

    trial: int
    time: float


@dataclass(slots=True)
class Note:
    """A trial's notes are now these."""

    trial: int
    notes: dict[str, Label]


@dataclass(slots=True)
class Key:
    """The request that carried this `key` made `count` trials, from `trial` on. `request` is a digest of it.

    The ledger also keeps one, with no digest, for each trial whose own event has a key.
    """

    key: str
    request: str
    trial: int
    count: int = 1


@dataclass(slots=True)
class Memo:
    """Something that the readers of tables must remember, such as a column's unit. The model does not see it."""

    topic: str
    value: Any


@dataclass(slots=True)
class Fail:
    """A trial gave no result."""

    trial: int


@dataclass(slots=True)
class AmendToFail(Fail):
    """A trial that was told a result, or retracted, had in fact failed."""


@dataclass(slots=True)
class Expire:
    """Nobody waits for a trial any longer. Under a default reward, this closes its window."""

    trial: int


@dataclass(slots=True)
class Fit:
    """A metric's model was fitted to its first `results`. The `parameters` mean something only in their `family`."""

    results: int
    family: str
    parameters: dict[str, float]
    metric: str = REWARD


@dataclass(slots=True)
class Earlier:
    """A metric's model is to learn from the results of another study, which are no trials of this one.

    They are pooled. `inputs` holds those that the studies share, by column. A reward that is a bound is text.
    """

    name: str
    inputs: dict[str, list[Value]]
    rewards: list[float | str]
    weights: list[float]
    metric: str = REWARD


@dataclass(slots=True)
class AddArms:
    """Rows join the list of arms; `table` holds them by column."""

    table: dict[str, list[Value]]


@dataclass(slots=True)
class RetireArms:
    """These arms are no longer offered."""

    arms: list[int]


@dataclass(slots=True)
class RestoreArms:
    """These retired arms are on offer again."""

    arms: list[int]


@dataclass(slots=True)
class Refute:
    """The results were found to refute the given model, so its guarantees are withdrawn until one is corrected."""

    reason: str


@dataclass(slots=True)
class Drift:
    """A metric's first `results` show that its mean changed, and those `since` this time are from after the change.

    With no time, this withdraws such a finding, as corrected results no longer show it.
    """

    since: float | None
    results: int
    metric: str = REWARD


@dataclass(slots=True)
class Update:
    """Some `settings` change, by their names in `Setup`. `hindsight` says that results had been seen under others.

    `parameters` holds the parameters of the space or the context that change. A `Choice` lists only its new values.
    """

    settings: dict[str, Any]
    hindsight: bool = False
    parameters: Box | None = None


OfTrial: TypeAlias = Ask | Tell | Observe | Amend | Retract | Restore | Retime | Note | Fail | Expire
OfArms: TypeAlias = AddArms | RetireArms | RestoreArms
Event: TypeAlias = OfTrial | OfArms | ObserveAll | Key | Memo | Fit | Earlier | Refute | Drift | Update
