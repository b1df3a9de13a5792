"""The point that `Bandit.best` would name, found without disturbing a run."""

import threading
import warnings

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.model import Model
from kernelbandits.inference.advice import DELTA
from kernelbandits.inference.recommendation import UNDER_FIXED_MEAN, Penalty, recommend, require_results
from kernelbandits.spaces.points import Point
from kernelbandits.study.cache import Cache
from kernelbandits.study.guarantee import AssumptionWarning
from kernelbandits.study.ledger.events import Observe
from kernelbandits.study.setup import Setup
from kernelbandits.study.study import Study

_FILTERS = threading.Lock()  # the filters of warnings are shared by all threads


def recommended(study: Study, context: tuple[float, ...]) -> Point:
    """It has a cache of its own, so its tests of a fixed model change no later choice. It may raise `NoBest`."""
    with one_thread():
        with _FILTERS, warnings.catch_warnings(action="ignore", category=AssumptionWarning):
            snapshot = Cache(study).snapshot(context, study.ledger.now, study.ledger.goal.used)
        require_results(snapshot)
        return recommend(snapshot, DELTA)


def recommended_after(setup: Setup, arms: Ints, rewards: Floats) -> int:
    """The arm, for a run that has kept no ledger."""
    study = Study(setup)
    for arm, reward in zip(arms.tolist(), rewards.tolist(), strict=True):
        study.ledger.apply([Observe(arm, setup.measured(reward))])
    return recommended(study, ()).arm


def may_be_overruled(model: Model) -> bool:
    """Whether `best` may pass over the point of highest penalised mean, for one whose lower bound is above its mean.

    Under a learned mean the penalty is less than any interval's half-width, so it does not. Otherwise it does so only
    if some μ − σ is above that mean. That is rare and quick to check, where the bounds themselves are slow.
    """
    return Penalty.under(model) == UNDER_FIXED_MEAN
