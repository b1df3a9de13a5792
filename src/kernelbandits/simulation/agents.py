"""Algorithms that keep their own state, in the simulator."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._checks import flag, shown, whole
from kernelbandits.gp.model import Model
from kernelbandits.simulation.contenders import Context, Pull, Reward, key_of
from kernelbandits.spaces import Arms, Box, SpaceLike
from kernelbandits.spaces.points import NO_ARM, Point


@dataclass(frozen=True)
class Agent:
    """Any algorithm, for `simulate` and `compare`. It meets the same functions and noise as the policies.

    Args:
        factory: Called for each run as `factory(space, model, rounds, rng)`. It gives an object with `ask()`, which
            returns an arm's index or a mapping of parameters, and `tell(point, reward)`, which is handed that back.
            Its `best()`, if it has one, names its answer at the end; otherwise that is the point it played most.
            Where there is a context, `ask` and `best` are called with `context=`. With metrics, a reward is a dict.
        anytime: Whether `best()` may also be called during a run, for the curve of simple regret. It must then work
            from the first result on, and change nothing.
    """

    factory: Callable[[SpaceLike, Model, int, np.random.Generator], Any]
    anytime: bool = False

    def __post_init__(self) -> None:
        flag("anytime", self.anytime)
        if not callable(self.factory):
            raise TypeError(
                f"factory must be a class or function of (space, model, rounds, rng), got {shown.repr(self.factory)}"
            )

    def __repr__(self) -> str:
        named = getattr(self.factory, "func", self.factory)  # of a partial
        settings = (f"{key}={shown.repr(value)}" for key, value in getattr(self.factory, "keywords", {}).items())
        return f"Agent({', '.join([getattr(named, '__name__', type(named).__name__), *settings])})"


class AgentContender:
    """Checks what the object from an agent's factory says, and hands its own points back to it."""

    def __init__(self, player: Any, space: Arms | Box, anytime: bool) -> None:
        if lacking := [name for name in ("ask", "tell") if not callable(getattr(player, name, None))]:
            raise TypeError(f"the agent's factory gave {shown.repr(player)}, which has no method {lacking[0]!r}")
        self.is_anytime = anytime or not callable(getattr(player, "best", None))
        self._player = player
        self._space = space
        self._asked = 0
        self._waiting: dict[int, Any] = {}
        self._plays: Counter[tuple[tuple[Any, ...], Point]] = Counter()  # by the context's values

    def ask(self, context: Context) -> Pull:
        said = _call(self._player.ask, context)
        point = self._point(said, "the agent's ask()")
        self._waiting[self._asked] = said
        self._asked += 1
        self._plays[key_of(context), point] += 1
        return Pull.at(point, self._space)

    def tell(self, index: int, reward: Reward) -> None:
        self._player.tell(self._waiting.pop(index), reward)

    def best(self, context: Context) -> Pull:
        """Among points played equally often, the latest to be tried."""
        if callable(best := getattr(self._player, "best", None)):
            return Pull.at(self._point(_call(best, context), "the agent's best()"), self._space)
        key = key_of(context)
        plays = {point: count for (seen, point), count in self._plays.items() if seen == key}
        return Pull.at(max(reversed(plays), key=plays.__getitem__), self._space)

    def _point(self, said: Any, what: str) -> Point:
        space = self._space
        if isinstance(space, Arms) and not isinstance(said, Mapping):
            arm = whole(f"{what}, an arm's index,", said, 0, len(space) - 1)
            return Point(tuple(space.rows[arm].tolist()), arm)
        codes = space.codes(space.meant(said, what), strict=True)
        arm = space.find(codes)
        if isinstance(space, Arms) and arm == NO_ARM:
            raise ValueError(f"{what} gave {shown.repr(said)}, which is none of the arms")
        return Point(codes, arm)


def _call(method: Callable[..., Any], context: Context) -> Any:
    return method(context=dict(context)) if context else method()
