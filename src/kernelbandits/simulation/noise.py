"""How a mean becomes a reward. Each round has one *error*, whichever point is pulled, so players meet the same luck."""

from typing import Any

import numpy as np

from kernelbandits._checks import finite_array, positive, shown
from kernelbandits._numeric import Floats, compilable

BERNOULLI = "bernoulli"


class Noise:
    """An environment's `noise`, checked. `arms` is their number, or None on a box.

    Attributes:
        scales: What multiplies the error: one number, or one for each arm.
        is_binary: Whether a reward is 0 or 1.
    """

    def __init__(self, given: Any, arms: int | None) -> None:
        self.scales = np.ones(1)
        self.is_binary = isinstance(given, str) and given == BERNOULLI
        if isinstance(given, str) and not self.is_binary:
            raise ValueError(f"noise must be a number, one for each arm, or {BERNOULLI!r}, got {shown.repr(given)}")
        if self.is_binary or callable(given) or hasattr(given, "rvs"):
            self.given = given
        elif np.ndim(given):
            self.given = self.scales = _for_each_arm(given, arms)
        else:
            self.given = positive("noise", given, or_zero=True)
            self.scales *= self.given

    def errors(self, rng: np.random.Generator, rounds: int) -> Floats:
        given = self.given
        if self.is_binary:
            return rng.random(rounds)
        if isinstance(given, float | np.ndarray):
            return rng.standard_normal(rounds)
        drawn = given.rvs(size=rounds, random_state=rng) if hasattr(given, "rvs") else given(rng, rounds)
        errors = finite_array("the noise drawn", drawn, 1)
        if errors.shape != (rounds,):
            raise ValueError(f"noise must draw as many values as asked for ({rounds}), got shape {errors.shape}")
        return errors

    def check(self, means: Any) -> None:
        if self.is_binary and not 0 <= np.min(means) <= np.max(means) <= 1:
            worst = np.min(means) if np.min(means) < 0 else np.max(means)
            raise ValueError(f"with noise={BERNOULLI!r} the means are chances, from 0 to 1, but one is {worst:g}")


@compilable
def noisy(mean: float, arm: int, error: float, scales: Floats, is_binary: bool) -> float:
    """The reward, by the attributes of a `Noise`."""
    if is_binary:
        return 1.0 if error < mean else 0.0
    return mean + scales[arm % len(scales)] * error  # type: ignore[no-any-return]


def _for_each_arm(given: Any, arms: int | None) -> Floats:
    if arms is None:
        raise ValueError("noise for each arm needs a space of Arms, and this one is a dict of parameters")
    scales = finite_array("noise", given, 1)
    if len(scales) != arms:
        raise ValueError(f"noise must have one value per arm ({arms:,}), got {len(scales):,}")
    if scales.min() < 0:
        raise ValueError(f"noise must be 0 or more, got {scales.min():g} for arm {scales.argmin()}")
    return scales
