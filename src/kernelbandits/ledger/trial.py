"""One choice and what came of it."""

from typing import Any, Literal

from kernelbandits.ledger.events import Label
from kernelbandits.spaces import Value

State = Literal["pending", "told", "failed", "expired", "retracted"]

DETAILS = {"n": 1, "sem": None, "block": None, "probability": None}  # with the values that say nothing
_SAID = ("id", "arm", "_params", "_context", "time", "state", "reward", "_notes", *DETAILS)


class Trial:
    """One choice and what came of it. The bandit keeps it up to date; treat it as read-only.

    Attributes:
        id: 0, 1, 2, … in the order asked or observed.
        arm: The row of `Arms`; None on a box, or off the list.
        state: `"pending"`, `"told"`, `"failed"`, `"expired"` or `"retracted"`.
        reward: As told or last amended; None until then, and once retracted.
        n: The number of pulls of which the reward is the mean.
        sem: The reward's standard error, or None.
        block: The label of its day, plate or the like, or None.
        probability: That with which the policy drew this point; None if it does not say.
        time: When it was asked.
    """

    __slots__ = (*_SAID, "_point_id", "_has_counted", "_withdrawn")

    def __init__(
        self, id: int, arm: int | None, params: dict[str, Value], context: dict[str, Value] | None, time: float
    ) -> None:
        self.id = id
        self.arm = arm
        self._params = params
        self._context = context
        self.time = time
        self.state: State = "pending"
        self.reward: float | None = None
        self.n = 1
        self.sem: float | None = None
        self.block: Label | None = None
        self.probability: float | None = None
        self._notes: dict[str, Label] | None = None
        self._point_id = 0
        self._has_counted = False  # whether it has a place among the results, which it keeps for good
        self._withdrawn: float | None = None  # the reward that was retracted, to know it again in a table

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, in the order declared."""
        return dict(self._params)

    @property
    def context(self) -> dict[str, Any] | None:
        """The context, if the bandit has one."""
        return None if self._context is None else dict(self._context)

    @property
    def notes(self) -> dict[str, Any]:
        """What was noted with it, by name."""
        return dict(self._notes or ())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and all(getattr(self, name) == getattr(other, name) for name in _SAID)

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        names = ["id", "params", "arm", "context", "state", "reward"]
        names += [name for name, plain in DETAILS.items() if getattr(self, name) != plain]
        names += ["notes"] if self._notes else []
        return f"Trial({', '.join(f'{n}={getattr(self, n)!r}' for n in names if getattr(self, n) is not None)})"
