"""What a pull was really worth."""

from typing import Any, cast

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.simulation.contenders import Context, Pull, key_of
from kernelbandits.simulation.environment import Environment
from kernelbandits.study.ledger.trial import Trial


class Truth:
    """An environment's means and their maxima, for one run."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._optima: dict[tuple[Any, ...], float] = {}  # of a function, by the context's values
        if not callable(environment.means):
            self._rows = np.atleast_2d(environment.means)  # one, or one for each round
            self._maxima = self._rows.max(axis=1)

    def mean_and_regret(self, pull: Pull | Trial, t: int, context: Context) -> tuple[float, float]:
        environment = self._environment
        if not callable(environment.means):
            row = t % len(self._rows)
            mean = self._rows.item(row, cast(int, pull.arm))
            return mean, self._maxima.item(row) - mean
        mean = environment._mean_of({**pull.params, **context})
        key = key_of(context)
        if key not in self._optima:
            self._optima[key] = environment._best(context)
        return mean, max(self._optima[key] - mean, 0.0)

    def regret_of_arms(self, arms: Ints, rounds: Ints | None = None) -> Floats:
        """For many rounds at once: those with these indices, or else the first. The means must be a table."""
        if len(self._rows) == 1:
            return (self._maxima - self._rows[0])[arms]  # type: ignore[no-any-return]
        rows = np.arange(len(arms)) if rounds is None else rounds
        return self._maxima[rows] - self._rows[rows, arms]  # type: ignore[no-any-return]
