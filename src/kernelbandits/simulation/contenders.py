"""What the simulator asks of whoever plays, and a policy in that part."""

import hashlib
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Floats
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.recommendation import of_highest_penalised_mean
from kernelbandits.inference.records import NoBest
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.simulation.recommending import may_be_overruled, recommended
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.study.asking.chooser import Chooser
from kernelbandits.study.cache import Cache
from kernelbandits.study.drift import DriftWatch
from kernelbandits.study.ledger.events import Tell
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.setup import Setup
from kernelbandits.study.study import Study
from kernelbandits.study.transaction import Transaction

Context = Mapping[str, Any]  # empty if the environment has none
Reward = float | dict[str, float]  # by name, if it has metrics


def key_of(context: Context) -> tuple[Any, ...]:
    """Equal for equal contexts. A vector is held as a digest, since a run keeps a key for each round."""
    return tuple(
        hashlib.blake2b(np.array(value, dtype=float).tobytes()).digest() if isinstance(value, list) else value
        for value in context.values()
    )


class Pull(NamedTuple):
    """A point, named as a `Trial` names it."""

    arm: int | None
    params: dict[str, Any]

    @classmethod
    def at(cls, point: Point, space: Arms | Box) -> "Pull":
        return cls(point.arm if isinstance(space, Arms) else None, space.params(point.codes))


class Contender(Protocol):
    """One player in one run. If it `is_anytime`, it may be asked for its `best` before the end."""

    is_anytime: bool

    def ask(self, context: Context) -> Pull | Trial: ...

    def tell(self, index: int, reward: Reward) -> None:
        """The reward of the ask at this index."""

    def best(self, context: Context) -> Pull | None:
        """None if no point is known to meet the constraints."""


class PolicyContender:
    """As a `Bandit`, less what a simulation has no use for: a lock, a journal and tests of a fixed model."""

    is_anytime = True

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._study = Study(setup)
        self.ledger = self._study.ledger
        self._start()

    def _start(self) -> None:
        self.chooser = Chooser(self._setup, self.ledger)
        self._watch = DriftWatch(self._setup, self.ledger, self.ledger.goal.primary_metric)

    def ask(self, context: Context) -> Trial:
        with nullcontext() if self.chooser.is_small else one_thread():
            self.ledger.apply(self.chooser.ask(self._setup.checked_context(context) if context else None, None, None))
        return trial_at(self.ledger.trials, self.ledger.trials.size - 1)

    def tell(self, index: int, reward: Reward) -> None:
        self.ledger.apply([Tell(index, self._setup.measured(reward))])
        if drift := self._watch.news():
            self.ledger.apply([drift])
            self._start()

    def best(self, context: Context) -> Pull:
        ledger = self.ledger
        codes = ledger.context_codes(self._setup.checked_context(context or None))
        with one_thread():
            estimate = self.chooser.surrogates[ledger.goal.primary_metric].sync(as_for_ask=False)
            snapshot = self.chooser.snapshot(
                {ledger.goal.primary_metric: MetricPosterior.of(estimate, codes, ledger.now)}, codes
            )
            best = of_highest_penalised_mean(snapshot, lambda points: np.ones(len(points), dtype=bool))
            assert best is not None
            if may_be_overruled(self._setup.model) and _has_rival(snapshot, best):
                best = recommended(self._study, codes)
        return Pull.at(best, ledger.goal.space)


def _has_rival(snapshot: Snapshot, point: Point) -> bool:
    """Whether μ − σ lies anywhere above the point's mean."""

    def lower(points: Points) -> Floats:
        at = snapshot.at(points)
        return at.mean - at.std

    return snapshot.maximise(lower)[1] > snapshot.at(single(point)).mean.item()


class GoalContender:
    """A policy with metrics or constraints. It tests a fixed model as a `Bandit` does, since safe play heeds that."""

    is_anytime = True

    def __init__(self, setup: Setup) -> None:
        self._study = Study(setup)
        self._cache = Cache(self._study)

    def ask(self, context: Context) -> Trial:
        self._study.commit(self._cache.ask, context or None, None, None)
        trials = self._study.ledger.trials
        return trial_at(trials, trials.size - 1)

    def tell(self, index: int, reward: Reward) -> None:
        self._study.commit(Transaction.tell, index, reward, None, 1, None, None, None)
        self._cache.review(quiet=True)

    def best(self, context: Context) -> Pull | None:
        study = self._study
        codes = study.ledger.context_codes(study.setup.checked_context(context or None))
        with suppress(NoBest):
            return Pull.at(recommended(study, codes), study.setup.space)
        return None
