"""The two algorithms of Chowdhury and Gopalan (2017), and the one they improve on."""

from dataclasses import dataclass, field

from kernelbandits._numeric import Floats
from kernelbandits.policies.base import Needs
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.gain import GainPolicy, gamma
from kernelbandits.theory.widths import bayesian_width, gp_ucb_width, igp_width


@dataclass(frozen=True)
class IGPUCB(GainPolicy):
    """Play argmax μ(x) + width · σ(x), with width = B + (R/√λ) √(2(γ + 1 + ln(1/δ))).

    Args:
        delta: δ, the chance that f ever leaves the band.
        gain: γ: `None` for the realised gain, `"greedy"` for an upper bound, `"rate"` or a number (no guarantee).
        as_published: Use the paper's R in place of R/√λ. That is valid only for λ ≥ 1.
    """

    as_published: bool = field(default=False, kw_only=True)

    _is_upper_bound = True

    def score(self, belief: Belief) -> Floats:
        B, R = belief.norm_bound, belief.noise
        width = igp_width(B, R, belief.regularizer, gamma(belief), self.delta, self.as_published)
        return belief.mean + width * belief.std


@dataclass(frozen=True)
class GPTS(GainPolicy):
    """Play the argmax of one joint draw from GP(μ, width² kₜ), with IGP-UCB's width at δ/2. Arguments as `IGPUCB`."""

    as_published: bool = field(default=False, kw_only=True)

    def score(self, belief: Belief) -> Floats:
        B, R = belief.norm_bound, belief.noise
        width = igp_width(B, R, belief.regularizer, gamma(belief), self.delta / 2, self.as_published)
        return belief.mean + width * belief.draw()  # draw() is f − μ

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True, draws=True, grid=True)


@dataclass(frozen=True)
class GPUCB(GainPolicy):
    """Srinivas et al. (2010): argmax μ(x) + width · σ(x), with width = √(2B² + 300 γ ln³(t/δ)).

    Args:
        delta: δ.
        gain: γ, as for `IGPUCB`.
        bayesian: Use √(2 ln(N t²π²/(6δ))), which holds for f drawn from the prior and needs neither B nor γ.
    """

    bayesian: bool = field(default=False, kw_only=True)

    _is_upper_bound = True

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=not self.bayesian)

    def score(self, belief: Belief) -> Floats:
        if self.bayesian:
            width = bayesian_width(belief.arms, belief.round, self.delta)
        else:
            width = gp_ucb_width(belief.norm_bound, gamma(belief), belief.round, self.delta)
        return belief.mean + width * belief.std
