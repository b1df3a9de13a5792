"""Randomness as a function of a seed and a trial's id, so that a reopened study goes on as a straight run would."""

from enum import IntEnum
from typing import TypeAlias

import numpy as np

from kernelbandits._checks import shown
from kernelbandits._numeric import Floats

Seed: TypeAlias = int | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None

# A block of normals is large enough to make seeding cheap, and small enough to stay in the cache.
MAX_BLOCK_ROWS = 1024
MAX_BLOCK_CELLS = 2**16


class Stream(IntEnum):
    """What random numbers are for. Each use has its own, so that one never shifts another's."""

    SEARCH = 0
    DRAWS = 1
    NOISE = 2
    CONTEXTS = 3
    AGENT = 4
    LUCK = 5
    FROZEN = 6


def seed_from(rng: Seed) -> int:
    """One integer from an `rng` argument, as Scientific Python's SPEC 7 defines it."""
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, an integer of 0 or more or a Generator, got {shown.repr(rng)}") from None


def generator(seed: int, stream: Stream, index: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([int(stream), index, seed]))


class Normals:
    """Rows of standard normals, one row per trial, made in blocks because seeding costs as much as a round."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._key = (-1, -1)  # the index and the width of the block
        self._block = np.empty((0, 0))
        self._others: dict[int, Normals] = {}

    def beside(self, place: int) -> "Normals":
        """Those of one among several functions that are drawn in a round."""
        if place not in self._others:
            self._others[place] = Normals(self.seed + place)
        return self._others[place]

    def rows(self, trial: int, width: int) -> Floats:
        """The rows from this trial's to the end of its block."""
        height = max(1, min(MAX_BLOCK_ROWS, MAX_BLOCK_CELLS // max(width, 1)))
        index, offset = divmod(trial, height)
        if (index, width) != self._key:
            self._block = generator(self.seed, Stream.DRAWS, index).standard_normal((height, width))
            self._key = (index, width)
        return self._block[offset:]
