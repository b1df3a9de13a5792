"""What a policy may work out before any reward: γ by rate or by greedy, and schedules."""

import math

import numpy as np

from kernelbandits._numeric import Floats, Ints, one_thread
from kernelbandits.inference.engine import Engine
from kernelbandits.kernels import Matern
from kernelbandits.policies import Policy
from kernelbandits.posterior import root
from kernelbandits.theory.gain import GREEDY_FACTOR, gain_rate, greedy_steps

GREEDY_POINTS = 2048  # on more arms, and on boxes, greedy runs on a sample and bounds nothing


class Outlook:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.steps = engine, greedy_steps
        self._state: root.Root | None = None
        self._gains = np.zeros(1)
        self._first = 0
        self._planned: list[float] = []

    def gain_by_rate(self, t: Ints) -> Floats:
        kernel, inputs = self.engine.model.kernel or Matern(2.5), self.engine.regime.encoding.sizes
        seen = getattr(kernel, "columns", None) or inputs
        return gain_rate(kernel, t, sum(inputs[name] for name in seen))  # type: ignore[no-any-return]

    def gain_by_greedy(self, t: Ints) -> Floats:
        with one_thread():
            if self._state is None:
                engine = self.engine
                fixed = engine.arms is not None and not engine.model.learned and not engine.model.drift
                exact = fixed and len(engine.arms) <= GREEDY_POINTS  # type: ignore[arg-type]
                prior, points = engine.regime.prior, engine.regime.encoding.sample(GREEDY_POINTS if exact else 256)
                factor = root.factorise(prior.kernel, points, len(points))
                assert factor is not None
                self._state = root.build(prior, points, factor)
            if (missing := int(t.max()) + 1 - len(self._gains)) > 0:
                self._gains = np.concatenate(
                    [self._gains, self.steps(self._state, max(missing, len(self._gains) // 8))]
                )
        return GREEDY_FACTOR * self._gains[t]

    def planned(self, policy: Policy, t: int) -> float:
        """A user's schedule is called for this round only; the rest is worked out some rounds ahead."""
        if not 0 <= t - self._first < len(self._planned):
            ahead = 1 if callable(getattr(policy, "width", None)) else 64
            plan = policy._plan(self, np.arange(t, t + ahead))
            self._first, self._planned = t, [math.nan] * 1024 if plan is None else plan.tolist()
        return self._planned[t - self._first]
