"""Optuna's distributions as a bandit's parameters, and their values there and back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from kernelbandits.spaces import Choice, Integer, Parameter, Real


def parameter_of(distribution: BaseDistribution) -> Parameter:
    """A category is held by its position, as Optuna allows any object for one."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        raise TypeError(f"distribution must be one of Optuna's float, int and categorical ones, got {distribution!r}")
    low, high, log, step = distribution.low, distribution.high, distribution.log, distribution.step
    if isinstance(distribution, IntDistribution) and step == 1 and max(-low, high) <= 2**53:
        return Integer(int(low), int(high), log)
    return Real(low, high, log, step if step and (high - low) / step <= 2**52 else None)


def _external(distribution: BaseDistribution, code: float) -> Any:
    if isinstance(distribution, IntDistribution):  # in whole numbers, as a float may be too coarse to hit a step
        low, step = distribution.low, distribution.step
        return min(max(low + step * ((round(code) - low + step // 2) // step), low), distribution.high)
    return distribution.to_external_repr(code)


def value_at(distribution: BaseDistribution, place: float) -> Any:
    """The value at a place from 0 to 1."""
    return _external(distribution, parameter_of(distribution).from_unit(np.array([place])).item())


@dataclass(frozen=True)
class Dimension:
    """One input of a bandit. Without a `distribution` its range keeps moving, and it is a place within that range.

    If a parameter has a dimension for each of its ranges, `branch` numbers those from 1.
    """

    name: str
    distribution: BaseDistribution | None
    branch: int = 0

    @property
    def key(self) -> str:
        """Its name in the bandit."""
        return f"{self.name} (range {self.branch})" if self.branch else self.name

    @property
    def parameter(self) -> Parameter:
        return Real(0, 1) if self.distribution is None else parameter_of(self.distribution)

    def stands_for(self, name: str, distribution: BaseDistribution) -> bool:
        return name == self.name and (distribution == self.distribution if self.branch else not distribution.single())

    def is_in(self, trial: FrozenTrial) -> bool:
        return self.name in trial.params and self.stands_for(self.name, trial.distributions[self.name])

    def code_in(self, trial: FrozenTrial) -> float:
        """That of the value which a trial took. NaN if it took none, or one that has no code in today's range."""
        if not self.is_in(trial):
            return math.nan
        value, drawn_from = trial.params[self.name], trial.distributions[self.name]
        try:
            if self.distribution is None:
                code = np.array([drawn_from.to_internal_repr(value)], dtype=float)
                return float(parameter_of(drawn_from).unit(code)[0])
            return self.distribution.to_internal_repr(value)
        except (TypeError, ValueError):
            return math.nan

    def decode(self, code: float, wanted: BaseDistribution) -> Any:
        """A value of `wanted`, which may have changed since the last result."""
        if self.distribution is None:
            return value_at(wanted, code)
        if wanted == self.distribution:
            return _external(wanted, code)
        return value_at(wanted, self.parameter.unit(np.array([code], dtype=float)).item())
