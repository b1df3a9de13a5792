"""What a policy is, and what it is shown."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol

from kernelbandits._numeric import Floats, Ints


class Belief(Protocol):
    """The posterior at some candidate points. Larger rewards are always better here, and pending trials count in `std`.

    With a stated model the numbers are in the user's units. With a learned kernel they are standardised.
    """

    mean: Floats
    """μ at each candidate. Do not write to it."""
    std: Floats
    """σ at each candidate."""
    round: int
    """t, from 1."""
    gain: float
    """The information gain of the results received."""
    noise: float
    """R."""
    norm_bound: float
    """B; NaN if the model has none."""
    regularizer: float
    """λ."""
    arms: int
    """The number of arms, or a nominal 10,000 on a box."""
    planned: float
    """What a built-in policy worked out ahead for this round: γ or a width. NaN otherwise."""

    @property
    def incumbent(self) -> float:
        """The highest posterior mean among the points played."""

    def draw(self) -> Floats:
        """One joint draw of f − μ over the candidates."""

    def covariance(self, index: int) -> Floats:
        """The covariance of every candidate with one of them."""


class FullBelief(Belief, Protocol):
    """What the built-in policies that are never compiled may also ask."""

    rivals: Sequence["Belief"]
    drifting: bool
    learning: bool
    listed: bool
    starting: bool

    def remoteness(self) -> Floats: ...

    def overlooked(self) -> Floats | None: ...

    def lottery(self) -> Floats: ...


class Outlook(Protocol):
    """What is known ahead of any reward. `t` counts the results received."""

    def gain_by_rate(self, t: Ints) -> Floats: ...

    def gain_by_greedy(self, t: Ints) -> Floats: ...


class Policy(ABC):
    """A rule that scores candidates; the highest score is played. To add one, subclass this and write `score`.

    A policy holds settings only. It may be asked to score several sets of candidates in one round.
    """

    _compiles: ClassVar[bool] = False
    _samples: ClassVar[bool] = False

    @abstractmethod
    def score(self, belief: Belief) -> Floats:
        """One number per candidate."""

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(__package__ or __name__):
            cls._compiles = False  # a user's subclass of a built-in policy is plain Python too

    @property
    def _needs_norm_bound(self) -> bool:
        return False

    def _plan(self, outlook: Outlook, rounds: Ints) -> Floats | None:
        """`belief.planned` for these rounds."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
