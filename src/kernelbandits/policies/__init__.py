"""Rules that turn a posterior into a choice."""

from kernelbandits.policies.auto import AutoUCB
from kernelbandits.policies.base import Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.elimination import EliminationUCB
from kernelbandits.policies.fixed import UCB, Thompson
from kernelbandits.policies.improvement import ExpectedImprovement, ProbabilityOfImprovement
from kernelbandits.policies.mixture import MixtureUCB, ShrinkGap
from kernelbandits.policies.paper import GPTS, GPUCB, IGPUCB
from kernelbandits.policies.proportional import Proportional
from kernelbandits.policies.variance import MaxVariance, PhasedElimination
from kernelbandits.policies.window import SlidingWindowUCB

__all__ = [
    "GPTS",
    "GPUCB",
    "IGPUCB",
    "UCB",
    "AutoUCB",
    "Belief",
    "EliminationUCB",
    "ExpectedImprovement",
    "MaxVariance",
    "MixtureUCB",
    "PhasedElimination",
    "Policy",
    "ProbabilityOfImprovement",
    "Proportional",
    "ShrinkGap",
    "SlidingWindowUCB",
    "Thompson",
]
