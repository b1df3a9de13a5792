"""What a policy is."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.model import Model
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.gain_schedule import GainSchedule
from kernelbandits.policies.objective import Tracker
from kernelbandits.spaces.goal import Goal


class Needs(NamedTuple):
    """What a policy asks of the rest.

    Attributes:
        norm_bound: That the model has B.
        draws: A joint draw in every round.
        window: That only so many of the latest results count.
        grid: That under a fixed model, a box is played on a grid.
        listed: That every point can be scored.
        weighs_constraints: That it is shown every point, and not only those that may meet the constraints.
        lookahead: For how many rounds at once `_plan` is asked. More save Python's time.
    """

    norm_bound: bool = False
    draws: bool = False
    window: int | None = None
    grid: bool = False
    listed: bool = False
    weighs_constraints: bool = False
    lookahead: int = 256


def per_cost(scores: Floats, incumbent: float, costs: Floats) -> Floats:
    """Each score's excess over that of the incumbent, over the square root of its cost. A shortfall stays as it is.

    It is the analogue of expected improvement per second (Snoek et al. 2012) for an upper bound or a draw. The excess
    goes with a standard deviation, and it is its square that adds up over trials, as costs do. With equal costs the
    order is that of the scores.
    """
    gains = scores - incumbent
    return np.where(gains > 0, gains / np.sqrt(costs), gains)


class Policy(ABC):
    """A rule that scores candidates; the highest score is played. To add one, subclass this and write `score`.

    A policy holds settings only. It may be asked to score several sets of candidates in one round.
    """

    _is_built_in: ClassVar[bool] = True
    _compiles: ClassVar[bool] = False  # whether `score` is in Numba's subset, and the simulator can give it its inputs
    _is_upper_bound: ClassVar[bool] = False  # whether `score` is μ + width · σ, with one width for all candidates
    _scores_are_values: ClassVar[bool] = False  # whether a score is a value that f may have, and so can be traded off

    _inputs: ClassVar[Any] = None
    """A method `(round, belief, points, is_nearby)` that gives `belief.inputs`, if `score` needs any."""

    @abstractmethod
    def score(self, belief: Belief) -> Floats:
        """One number per candidate."""

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(f"{__package__}."):  # a user's subclass of a built-in policy is theirs too
            cls._is_built_in = cls._compiles = cls._is_upper_bound = False

    def _search_from(self, belief: Belief, scores: Floats) -> Floats | None:
        """The scores from which a local search sets out; None if the best candidate is to be played as it is."""
        return scores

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
        if type(self)._tracker is not Policy._tracker and goal.objectives[0].affine not in ((0, 1), (0, -1)):
            raise ValueError(f"{name} keeps posteriors of its own, so its objective must be one metric")

    def _per_cost(self, belief: Belief, scores: Floats, costs: Floats) -> Floats:
        """Scores that rank the candidates by what they may gain for each unit of their `costs`."""
        return per_cost(scores, belief.incumbent, costs) if self._scores_are_values else scores

    def _score_as_reward(self, belief: Belief, likelihood: Likelihood) -> Floats:
        """The score as a standardised reward."""
        return likelihood.standardised_reward(self.score(belief))

    def _refuse_drift(self, model: Model) -> None:
        if model.drift:
            raise ValueError(
                f"{type(self).__name__} does not combine with drift={model.drift!r}; leave drift out or change policy"
            )

    def _other_models(self, model: Model) -> list[Model]:
        """The models that it consults besides the bandit's."""
        return []

    def _tracker(self, surrogate: Surrogate) -> Tracker:
        """What keeps its posterior up to date, given the surrogate of the bandit's model."""
        return surrogate

    def _plan(self, gains: GainSchedule, rounds: Ints) -> Floats:
        """`belief.planned` for these rounds."""
        return np.full(len(rounds), np.nan)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
