"""Keeps the cost of a fit in proportion to the points: many are split into blocks, which count as independent.

A block of neighbours shows the noise and how f varies nearby. One more block, of the means of *patches* of neighbours,
shows how it varies from afar, however faint that is beside the noise.
"""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.posterior.pooling import Groups

MAX_WHOLE = 256  # points that are fitted as one block, each step of which costs their cube
MAX_BLOCK = 128  # among more points; from here down, Python's time outweighs the arithmetic


class Block(NamedTuple):
    """Some groups, by their `rows`, at the features X. With `sizes`, each run of so many rows is one patch."""

    rows: Ints
    X: Floats
    sizes: Ints | None = None

    def of(self, groups: Groups) -> Groups:
        """The block's share of the groups. A patch counts as one result, with a weight for each of its points."""
        own = groups.take(self.rows)
        if self.sizes is None:
            return own
        starts = np.cumsum(self.sizes) - self.sizes
        means = np.add.reduceat(own.mean, starts) / self.sizes
        ones = np.ones(len(starts))
        return own.take(starts)._replace(size=ones, weight=self.sizes * ones, mean=means, scatter=0 * ones)


def blocks_of(X: Floats) -> list[Block]:
    every_row = np.arange(len(X))
    if len(X) <= MAX_WHOLE:
        return [Block(every_row, X)]
    near = [Block(rows, X[rows]) for rows in _halved(X, every_row, MAX_BLOCK)]
    patches = _halved(X, every_row, -(-len(X) // MAX_BLOCK))
    centres = np.array([np.sort(X[rows], axis=0)[len(rows) // 2] for rows in patches])  # a median suits categories too
    return [*near, Block(np.concatenate(patches), centres, np.array([len(rows) for rows in patches]))]


def _halved(X: Floats, rows: Ints, most: int) -> list[Ints]:
    """The rows in sets of at most so many neighbours."""
    if len(rows) <= most:
        return [rows]
    widest = X[rows].var(axis=0).argmax()
    halves = np.array_split(rows[np.argsort(X[rows, widest], kind="stable")], 2)
    return [part for half in halves for part in _halved(X, half, most)]
