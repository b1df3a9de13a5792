"""Draws from the prior, of which an inducing set makes draws from the posterior."""

import math
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.features import random_features

KEPT_FEATURES = 1024  # used for every draw, so there must be enough to stand for the kernel
FRESH_FEATURES = 256  # drawn anew each time, so their errors average out over the rounds
MAX_KEPT_POINTS = 2**16  # whose kept features take 256 MB
CHUNK = 2**20  # cells of features at a time, which stay in the processor's cache
KEPT_INDEX = 2**41  # in the stream of draws, beyond any trial's


class PriorSampler:
    """The prior on fixed points. Given a seed, it keeps its random features from draw to draw, if they fit."""

    def __init__(self, kernel: Kernel, points: Floats, seed: int | None = None) -> None:
        self.kernel = kernel
        self.points = points
        self._seed = seed
        self._inducing = points[:0]
        self._on_inducing = np.empty((0, KEPT_FEATURES))

    @cached_property
    def gram(self) -> Floats:
        """The prior's matrix, for exact draws on few points."""
        return self.kernel.matrix(self.points, self.points)

    def draw(self, inducing: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """One approximate draw, on the points and on the inducing set.

        The inducing set needs double precision, as L⁻¹ magnifies errors.
        """
        if self._seed is None or len(self.points) > MAX_KEPT_POINTS:
            return self._draw_afresh(inducing, rng)
        weights = rng.standard_normal(KEPT_FEATURES) / math.sqrt(KEPT_FEATURES)
        return self._on_points @ weights.astype(np.float32), self._features_of(inducing) @ weights

    def _draw_afresh(self, inducing: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        features = random_features(self.kernel, self.points, FRESH_FEATURES, rng)
        weights = rng.standard_normal(FRESH_FEATURES) / math.sqrt(FRESH_FEATURES)
        parts = np.array_split(self.points, len(self.points) * FRESH_FEATURES // CHUNK + 1)
        on_points = np.concatenate([features(part, np.float32) @ weights.astype(np.float32) for part in parts])
        return on_points, features(inducing, np.float64) @ weights

    @cached_property
    def _features(self) -> Any:
        assert self._seed is not None
        return random_features(self.kernel, self.points, KEPT_FEATURES, generator(self._seed, Stream.DRAWS, KEPT_INDEX))

    @cached_property
    def _on_points(self) -> Any:
        return self._features(self.points, np.float32)

    def _features_of(self, inducing: Floats) -> Floats:
        """The kept features on an inducing set, which mostly begins with that of the last draw."""
        if inducing is not self._inducing:
            shared = len(self._inducing) if np.array_equal(self._inducing, inducing[: len(self._inducing)]) else 0
            # One row at a time, so that the bits are the same however the set grew.
            new = [self._features(row[None], np.float64) for row in inducing[shared:]]
            self._on_inducing = np.vstack([self._on_inducing[:shared], *new])
            self._inducing = inducing
        return self._on_inducing
