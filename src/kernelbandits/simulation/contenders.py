"""What the simulator asks of whoever plays, and a policy in that part."""

import hashlib
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.recommendation import of_highest_penalised_mean
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.points import Point
from kernelbandits.study.asking.chooser import Chooser
from kernelbandits.study.drift import DriftWatch
from kernelbandits.study.ledger.events import Tell
from kernelbandits.study.ledger.trial import Trial, trial_at
from kernelbandits.study.setup import Setup

Context = Mapping[str, Any]  # empty if the environment has none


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
    """One player in one run."""

    def ask(self, context: Context) -> Pull | Trial: ...

    def tell(self, index: int, reward: float) -> None:
        """The reward of the ask at this index."""

    def best(self, context: Context) -> Pull: ...


class PolicyContender:
    """As a `Bandit`, less what a simulation has no use for: a lock, a journal and tests of a fixed model."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.ledger = setup.new_ledger()
        self._start()

    def _start(self) -> None:
        self.chooser = Chooser(self._setup, self.ledger)
        self._watch = DriftWatch(self._setup, self.ledger, self.ledger.goal.primary_metric)

    def ask(self, context: Context) -> Trial:
        with nullcontext() if self.chooser.is_small else one_thread():
            self.ledger.apply(self.chooser.ask(self._setup.checked_context(context) if context else None, None, None))
        return trial_at(self.ledger.trials, self.ledger.trials.size - 1)

    def tell(self, index: int, reward: float) -> None:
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
        return Pull.at(best, ledger.goal.space)
