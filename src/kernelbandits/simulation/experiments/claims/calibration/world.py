"""A world: a study's settings, its true mean rewards, and the way in which its results come in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces import Arms, Real
from kernelbandits.study.bandit import Bandit


class Choice(Protocol):
    """A trial, or a recommended point."""

    @property
    def params(self) -> dict[str, Any]: ...

    @property
    def arm(self) -> int | None: ...


Mean = Callable[[Choice, int], Any]
"""The true mean reward of a choice, after so many rounds or days."""

Pull = Callable[[Choice, int], Any]
"""A noisy result, likewise."""

Play = Callable[[Bandit, int], None]
"""Gives a bandit the results of the round or the day with this number, from 1."""


@dataclass(frozen=True)
class World:
    """It is made afresh for each run, from that run's random numbers.

    Attributes:
        settings: The arguments of `Bandit`. They always include a baseline.
        optimum: The best mean reward among the feasible choices, at a time.
        looks: The rounds or days after which the answers are read.
        tolerance: A shortfall from the optimum that does not matter.
        blind: The looks at which no method could know the truth.
        is_feasible: Whether a choice really meets the outcome constraints, if there are any.
        context: That in which the answers are read, and to which `mean` and `optimum` refer.
    """

    settings: Mapping[str, Any]
    mean: Mean
    optimum: Callable[[int], float]
    play: Play
    _: KW_ONLY
    looks: Sequence[int]
    tolerance: float
    blind: Sequence[int] = ()
    is_feasible: Callable[[Choice], Any] | None = None
    context: Mapping[str, Any] | None = None

    def studies(self, seed: np.random.Generator, rounds: int | None = None) -> Iterator[tuple[int, Bandit]]:
        """The time and the study at each look; or at the first, and at those within so many `rounds`."""
        bandit = Bandit(**self.settings, rng=seed)
        last = max(t for t in self.looks if t <= max(rounds or t, self.looks[0]))
        for t in range(1, last + 1):
            self.play(bandit, t)
            if t in self.looks:
                yield t, bandit


def on_arms(
    table: Mapping[str, Any],
    means: Floats | Callable[[int], Floats],
    play: Play,
    settings: Mapping[str, Any] | None = None,
    **rest: Any,
) -> World:
    """The first arm is the baseline, unless the settings name another."""
    at = means if callable(means) else lambda _: means
    settings = {"space": Arms(table), "baseline": 0, **(settings or {})}
    highest = np.min if settings.get("direction") == "minimize" else np.max
    return World(settings, lambda choice, t: at(t)[choice.arm], lambda t: highest(at(t)), play, **rest)


def on_cube(inputs: int, mean: Callable[[Floats, int], Any], optimum: float, play: Play, **rest: Any) -> World:
    """The baseline is the centre of the unit cube."""
    space = {f"x{i}": Real(0, 1) for i in range(inputs)}
    settings = {"space": space, "baseline": dict.fromkeys(space, 0.5)}
    return World(settings, lambda choice, t: mean(coordinates(choice), t), lambda _: optimum, play, **rest)


def coordinates(choice: Choice) -> Floats:
    return np.array(list(choice.params.values()))


def asking(pull: Pull) -> Play:
    """One ask and one tell in each round."""

    def play(bandit: Bandit, t: int) -> None:
        trial = bandit.ask()
        bandit.tell(trial, pull(trial, t))

    return play


def daily(
    results: Callable[[Any, int], Any], visitors: int, label: str, rng: np.random.Generator | None = None
) -> Play:
    """Each day gives one row for each arm. `results` gives their mean rewards, from their counts of visitors.

    The day is told as the `label`, which is "block" or "time". Given an `rng`, the visitors are shared by `allocation`,
    and otherwise evenly.
    """

    def play(bandit: Bandit, day: int) -> None:
        arms = len(bandit.space)
        counts = rng.multinomial(visitors, bandit.allocation(floor=0.01)) if rng else np.full(arms, visitors // arms)
        when: dict[str, Any] = {label: day}
        for arm, reward in enumerate(results(counts, day)):
            bandit.observe(arm, reward, n=counts[arm], **when)

    return play


def named(count: int) -> dict[str, list[str]]:
    """A table of arms that have nothing in common."""
    return {"name": [f"arm {arm}" for arm in range(count)]}


def bump(x: Any, centre: Any, width: Any) -> Any:
    return np.exp(-(((x - centre) / width) ** 2))


def geometric(first: int, last: int, count: int) -> list[int]:
    """Looks that are evenly spaced on a logarithmic axis."""
    return np.geomspace(first, last, count).round().astype(int).tolist()  # type: ignore[no-any-return]
