"""Kernelized bandits: choose well, round after round, when rewards are noisy and similar choices pay alike."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelbandits.bandit import Bandit
    from kernelbandits.experiments.comparison import Comparison, compare
    from kernelbandits.experiments.environment import Environment
    from kernelbandits.experiments.simulation import Run, simulate
    from kernelbandits.inference.answers import Best, Certificate, Outcome, Prediction
    from kernelbandits.inference.guarantee import AssumptionWarning
    from kernelbandits.inference.offers import ArmsExhausted
    from kernelbandits.kernels import Kernel, Linear, Matern, Precomputed, SquaredExponential
    from kernelbandits.model import Model
    from kernelbandits.policies import (
        GPTS,
        GPUCB,
        IGPUCB,
        UCB,
        AutoUCB,
        Belief,
        EliminationUCB,
        ExpectedImprovement,
        MixtureUCB,
        Policy,
        ProbabilityOfImprovement,
        ShrinkGap,
        SlidingWindowUCB,
        Thompson,
    )
    from kernelbandits.spaces import Arms, Choice, Integer, Real
    from kernelbandits.storage import StorageError
    from kernelbandits.study.trial import Trial

# Names are imported on first use, so that the command line can answer --help without NumPy.
_HOMES = {
    "bandit": "Bandit",
    "experiments.comparison": "Comparison compare",
    "experiments.environment": "Environment",
    "experiments.simulation": "Run simulate",
    "inference.answers": "Best Certificate Outcome Prediction",
    "inference.guarantee": "AssumptionWarning",
    "inference.offers": "ArmsExhausted",
    "kernels": "Kernel Linear Matern Precomputed SquaredExponential",
    "model": "Model",
    "policies": "GPTS GPUCB IGPUCB UCB AutoUCB Belief EliminationUCB ExpectedImprovement "
    "MixtureUCB Policy ProbabilityOfImprovement ShrinkGap SlidingWindowUCB Thompson",
    "spaces": "Arms Choice Integer Real",
    "storage": "StorageError",
    "study.trial": "Trial",
}
_SUBMODULES = ("optuna", "plot", "theory")

__all__ = [
    "GPTS",
    "GPUCB",
    "IGPUCB",
    "UCB",
    "Arms",
    "ArmsExhausted",
    "AssumptionWarning",
    "AutoUCB",
    "Bandit",
    "Belief",
    "Best",
    "Certificate",
    "Choice",
    "Comparison",
    "EliminationUCB",
    "Environment",
    "ExpectedImprovement",
    "Integer",
    "Kernel",
    "Linear",
    "Matern",
    "MixtureUCB",
    "Model",
    "Outcome",
    "Policy",
    "Precomputed",
    "Prediction",
    "ProbabilityOfImprovement",
    "Real",
    "Run",
    "ShrinkGap",
    "SlidingWindowUCB",
    "SquaredExponential",
    "StorageError",
    "Thompson",
    "Trial",
    "compare",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "theory"]
