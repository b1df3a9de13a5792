"""What a policy is."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.domain.base import Domain
from kernelbandits.goal import Goal
from kernelbandits.model import Model
from kernelbandits.policies.beliefs import STANDARD, Adviser, Belief, BeliefAt, Beliefs
from kernelbandits.policies.outlook import Outlook
from kernelbandits.spaces.points import Point
from kernelbandits.surrogate.surrogate import Surrogate


class Needs(NamedTuple):
    """What a policy asks of the rest.

    Attributes:
        norm_bound: That the model states B.
        draws: A joint draw in every round.
        window: That only so many of the latest results count.
        grid: That under a stated model, a box is played on a grid.
        listed: That every point can be scored.
        weighs_limits: That it is shown every point, and not only those that may be within the limits.
        foresight: For how many rounds at once `_plan` is asked. More save Python's time.
    """

    norm_bound: bool = False
    draws: bool = False
    window: int | None = None
    grid: bool = False
    listed: bool = False
    weighs_limits: bool = False
    foresight: int = 64


class Policy(ABC):
    """A rule that scores candidates; the highest score is played. To add one, subclass this and write `score`.

    A policy holds settings only. It may be asked to score several sets of candidates in one round.
    """

    _compiles: ClassVar[bool] = False  # whether `score` or a `_compiled_score` is in Numba's subset, and the whole rule
    _is_upper_bound: ClassVar[bool] = False  # whether `score` is μ + width · σ, with one width for all candidates
    _scores_are_values: ClassVar[bool] = False  # whether a score is a value that f may have, and so can be traded off

    @abstractmethod
    def score(self, belief: Belief) -> Floats:
        """One number per candidate."""

    def choose(self, beliefs: Beliefs, domain: Domain) -> Point:
        """The point to play: by default the maximum of `score`. Only built-in policies override this."""
        points = domain.shortlist
        if beliefs.estimate.form.is_lazy and beliefs.posterior.lists_arms:
            width = self.score(BeliefAt(beliefs, points.take(slice(1)), STANDARD)).item()
            return points.point(beliefs.posterior.highest(points, width))
        scores = self.score(BeliefAt(beliefs, points))
        return domain.climb(scores, lambda points: self.score(BeliefAt(beliefs, points)))

    def __init_subclass__(cls) -> None:
        if not is_built_in(cls):
            cls._compiles = cls._is_upper_bound = False  # a user's subclass of a built-in policy is plain Python too

    @property
    def _needs(self) -> Needs:
        return Needs()

    def _check_suits(self, model: Model) -> None:
        """Raise a ValueError if this policy cannot work under the model."""
        if self._needs.norm_bound and model.norm_bound is None:
            raise ValueError(
                f"{type(self).__name__} needs a norm_bound: pass Model(..., norm_bound=B), or use the default policy"
            )

    def _check_suits_goal(self, goal: Goal) -> None:
        name = type(self).__name__
        if len(goal.objectives) > 1 and not self._scores_are_values:
            raise ValueError(
                f"{name} takes one objective; for several, use the default, a UCB rule or Thompson sampling"
            )
        if type(self)._consult is not Policy._consult and goal.objectives[0].affine not in ((0, 1), (0, -1)):
            raise ValueError(f"{name} keeps posteriors of its own, so its objective must be one metric")

    def _score_as_reward(self, belief: BeliefAt) -> Floats:
        """The score as a standardised reward."""
        return belief.beliefs.estimate.fitted.likelihood.standardised_reward(self.score(belief))

    def _refuse_drift(self, model: Model) -> None:
        if model.drift:
            raise ValueError(
                f"{type(self).__name__} does not combine with drift={model.drift!r}; leave drift out or change policy"
            )

    def _other_models(self, model: Model) -> list[Model]:
        """The models that it consults besides the bandit's."""
        return []

    def _consult(self, surrogate: Surrogate) -> Adviser:
        """What keeps its posterior up to date, given the surrogate of the bandit's model."""
        return surrogate

    def _plan(self, outlook: Outlook, rounds: Ints) -> Floats:
        """`belief.planned` for these rounds."""
        return np.full(len(rounds), np.nan)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def is_built_in(policy: type[Policy]) -> bool:
    return policy.__module__.startswith(f"{__package__}.")
