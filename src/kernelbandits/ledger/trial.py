"""One choice and what came of it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

from kernelbandits.spaces import Value
from kernelbandits.spaces.frames import to_frame

State = Literal["pending", "told", "failed", "expired"]


class Trial:
    """One choice and what came of it. The bandit keeps it up to date; treat it as read-only.

    Attributes:
        id: 0, 1, 2, … in the order asked or observed.
        arm: The row of `Arms`; None on a box, or off the list.
        state: `"pending"`, `"told"`, `"failed"` or `"expired"`.
        reward: As told; None until then.
        time: When it was asked.
    """

    __slots__ = ("_context", "_params", "arm", "id", "reward", "state", "time")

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

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, in the order declared."""
        return dict(self._params)

    @property
    def context(self) -> dict[str, Any] | None:
        """The context, if the bandit has one."""
        return None if self._context is None else dict(self._context)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and all(getattr(self, n) == getattr(other, n) for n in self.__slots__)

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        names = ("id", "params", "arm", "context", "state", "reward")
        return f"Trial({', '.join(f'{n}={getattr(self, n)!r}' for n in names if getattr(self, n) is not None)})"


class Trials(Sequence[Trial]):
    """A bandit's trials, in order of id."""

    def __init__(self, trials: list[Trial], parameters: list[str], context: list[str]) -> None:
        self._trials = trials
        self._count = len(trials)  # the list may grow
        self._parameters = parameters
        self._context = context

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Trial: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trial]: ...
    def __getitem__(self, index: int | slice) -> Trial | list[Trial]:
        ids = range(self._count)[index]
        return self._trials[ids] if isinstance(ids, int) else [self._trials[i] for i in ids]

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials[: self._count])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def to_frame(self, library: str = "pandas") -> Any:
        """A `"pandas"` or `"polars"` frame of id, state, the parameters, the context, reward, arm and time.

        Where an input has one of those names, the trial's own column gets the prefix `trial_`.
        """
        inputs = {name: [trial._params[name] for trial in self] for name in self._parameters}
        inputs |= {name: [(trial._context or {})[name] for trial in self] for name in self._context}

        def own(*names: str) -> dict[str, Any]:
            return {f"trial_{n}" if n in inputs else n: [getattr(trial, n) for trial in self] for n in names}

        return to_frame(own("id", "state") | inputs | own("reward", "arm", "time"), library, inputs)

    def __repr__(self) -> str:
        shown = [*map(repr, self[:3]), "...", *map(repr, self[-3:])] if len(self) > 8 else map(repr, self)
        return "[" + ",\n ".join(shown) + "]"
