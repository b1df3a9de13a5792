"""Random features: functions φ with E φ(x)φ(x′) = k(x, x′), from which approximate prior draws are summed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel, Pair, Scaled, Selected
from kernelbandits.gp.kernels.explicit import Linear
from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.kernels.modulated import Modulated
from kernelbandits.gp.kernels.stationary import Stationary

Features = Callable[[Floats, Any], NDArray[Any]]
LANDMARKS = 512


def random_features(kernel: Kernel, points: Floats, count: int, rng: np.random.Generator) -> Features:
    """A function from (n, d) points and a float type to (n, count) features, for a bound kernel used on `points`."""
    if isinstance(kernel, Pair):
        left, right = (random_features(part, points, count, rng) for part in (kernel.left, kernel.right))
        return lambda X, dtype: kernel.combine(left(X, dtype), right(X, dtype))
    if isinstance(kernel, Scaled):
        inner = random_features(kernel.kernel, points, count, rng)
        return lambda X, dtype: inner(X, dtype) * kernel.factor**0.5
    if isinstance(kernel, Selected):
        inner = random_features(kernel.kernel, points[:, kernel.positions], count, rng)
        return lambda X, dtype: inner(X[:, kernel.positions], dtype)
    if isinstance(kernel, Stationary):
        frequencies = kernel._frequencies(rng, (points.shape[1], count))
        return _cosines(frequencies, lambda X: (X - points[0]) / kernel._lengths, 1.0, rng)
    if isinstance(kernel, Mixed):
        return _cosines(kernel.frequencies(rng, count), kernel.inputs_of, kernel.diagonal(points[:1]).item(), rng)
    if isinstance(kernel, Modulated):
        inner = random_features(kernel.kernel, points, count, rng)
        return lambda X, dtype: inner(X, dtype) * kernel.amplitude(X).astype(dtype)[:, None]
    if isinstance(kernel, Linear):
        slopes = rng.standard_normal((points.shape[1], count))
        return lambda X, dtype: (X @ slopes).astype(dtype)
    landmarks = points[rng.choice(len(points), min(LANDMARKS, len(points)), replace=False)]  # Nyström, for the rest
    values, vectors = np.linalg.eigh(kernel.matrix(landmarks, landmarks))
    kept = values > 1e-10 * values[-1]
    weights = (vectors[:, kept] / np.sqrt(values[kept])) @ rng.standard_normal((int(kept.sum()), count))
    return lambda X, dtype: (kernel.matrix(X, landmarks) @ weights).astype(dtype)


def _cosines(
    frequencies: Floats, scaled: Callable[[Floats], Floats], variance: float, rng: np.random.Generator
) -> Features:
    """The features of a stationary kernel, given frequencies for the `scaled` points."""
    waves = np.vstack([frequencies, rng.uniform(0, 2 * np.pi, frequencies.shape[1])])

    def cosines(X: Floats, dtype: Any) -> NDArray[Any]:
        with_phase = np.column_stack([scaled(X), np.ones(len(X))])
        return np.cos(with_phase.astype(dtype) @ waves.astype(dtype)) * (2 * variance) ** 0.5  # type: ignore[no-any-return]

    return cosines
