"""UCB that forgets."""

from dataclasses import dataclass

from kernelbandits._checks import probability, whole
from kernelbandits._numeric import Floats
from kernelbandits.gp.model import Model
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.theory.widths import mixture_width

MAX_WINDOW = 100_000  # results; each round builds its posterior afresh from all of them


@dataclass(frozen=True)
class SlidingWindowUCB(Policy):
    """UCB on the last `window` results, for f that changes by a limited total P = Σ‖fₜ₊₁ − fₜ‖ₖ.

    The width is the mixture's at δ/(t(t+1)), a union over where the window starts. `theory.window_length` gives the
    window with the best rate of regret. The bandit's predictions use the same window.
    """

    window: int
    delta: float = 0.05

    _scores_are_values = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", whole("window", self.window, 1, MAX_WINDOW))
        object.__setattr__(self, "delta", probability("delta", self.delta))

    def score(self, belief: Belief) -> Floats:
        delta = self.delta / (belief.round * (belief.round + 1))
        width = mixture_width(belief.norm_bound, belief.noise, belief.regularizer, belief.gain, delta)
        return belief.mean + width * belief.std

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True, window=self.window)

    def _check_suits(self, model: Model) -> None:
        super()._check_suits(model)
        self._refuse_drift(model)
