"""Keeps the cost of a fit in proportion to the points: many are split into pieces, which count as independent.

A piece of neighbours shows the noise and how f varies nearby. One more piece, of the means of *patches* of neighbours,
shows how it varies from afar, however faint that is beside the noise.
"""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.posterior.pooling import Groups

MAX_WHOLE = 256  # points that are fitted as one piece, each step of which costs their cube
MAX_PIECE = 128  # among more points; from here down, Python's time outweighs the arithmetic
MAX_BRIEF_WHOLE = 160  # as `MAX_WHOLE`, for a fit that must be brief
FIRST_POINTS = 48  # on which each of its pieces is conditioned
LARGE_COST = 5  # of such a piece of `MAX_WHOLE` points, in pieces of `MAX_PIECE`
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Piece(NamedTuple):
    """Some groups, by their `rows`, at the features X. With `sizes`, each run of so many rows is one patch."""

    rows: Ints
    X: Floats
    sizes: Ints | None = None

    def of(self, groups: Groups, most_weight: float = 1.0) -> Groups:
        """The piece's share of the groups. A patch counts as one result, to which no point adds over `most_weight`."""
        if self.sizes is None:
            return groups if len(self.rows) == len(groups.mean) else groups.take(self.rows)
        own = groups.take(self.rows)
        starts = np.cumsum(self.sizes) - self.sizes
        weights = np.minimum(own.weight, most_weight)
        total = np.add.reduceat(weights, starts)
        ones = np.ones(len(starts))
        means = np.add.reduceat(weights * own.mean, starts) / total
        patches = Groups(own.point_ids[starts], ones, total, means, 0 * ones, own.time[starts], 0 * ones)
        if own.given is not None:
            patches = patches._replace(given=np.add.reduceat(weights**2 * own.given, starts) / total**2)
        if own.shares is not None:
            from scipy import sparse

            parts = weights / np.repeat(total, self.sizes)
            averaging = sparse.csr_array((parts, np.arange(len(parts)), np.r_[starts, len(parts)]))
            patches = patches._replace(shares=averaging @ own.shares)
        return patches


class Selection(NamedTuple):
    """Some pieces that stand for all, and how many times each counts.

    Attributes:
        weights: By the index of the piece.
        of_groups: For the warp's Jacobian, the weight of each group's piece of neighbours; 0 if that is left out.
            It is one number if all are the same.
    """

    weights: dict[int, float]
    of_groups: Floats | float


def every_piece(pieces: list[Piece]) -> Selection:
    return Selection(dict.fromkeys(range(len(pieces)), 1.0), 1.0)


def subsample(pieces: list[Piece], count: int) -> Selection:
    """One piece of neighbours from each of `count` parts of the space, and the piece of patches."""
    *of_neighbours, patches = pieces
    indices = _one_from_each(len(of_neighbours), count)
    weight = len(of_neighbours) / count
    of_groups = np.zeros(len(patches.rows))
    for index in indices:
        of_groups[pieces[index].rows] = weight
    return Selection(dict.fromkeys(indices, weight) | {len(of_neighbours): 1.0}, of_groups)


def pieces_of(X: Floats, are_faint: bool = False) -> list[Piece]:
    """Points that `are_faint` say too little by themselves for neighbours to be worth comparing."""
    every_row = np.arange(len(X))
    if len(X) <= MAX_WHOLE:
        return [Piece(every_row, X)]
    if are_faint:
        return [_in_patches(X, MAX_WHOLE)]
    return [*(Piece(rows, X[rows]) for rows in halved(X, every_row, MAX_PIECE)), _in_patches(X, MAX_PIECE)]


def conditional_pieces(X: Floats, most: int) -> tuple[list[Piece], Selection]:
    """A conditional composite likelihood, as Vecchia's: p(first) Π p(neighbours | first), for at `most` so many sets.

    Each set makes a piece together with the first points, and the last piece is those alone. Its weight is negative, as
    it divides all the others. A bandit chose its later points by what the first ones paid, so without them a set in
    which every choice pays well would seem to show that f hardly varies.

    Where the points are few for so many sets, as those of a rare event are, the sets are larger. More pairs are then
    compared, so fainter effects show.

    Ids and the numbers of arms vary far more than other features, so the sets are split by those first. That brings the
    results of one id together. There is no piece of patches, so the mean must be fixed beforehand.
    """
    if len(X) <= MAX_BRIEF_WHOLE:
        pieces = [Piece(np.arange(len(X)), X)]
        return pieces, every_piece(pieces)
    is_affordable = (len(X) - FIRST_POINTS) / (MAX_WHOLE - FIRST_POINTS) * LARGE_COST <= most
    first, size = np.arange(FIRST_POINTS), (MAX_WHOLE if is_affordable else MAX_PIECE) - FIRST_POINTS
    in_order = np.concatenate(halved(X, np.arange(FIRST_POINTS, len(X)), size))
    later = np.array_split(in_order, -(-len(in_order) // size))
    chosen = [np.r_[first, later[index]] for index in _one_from_each(len(later), min(most, len(later)))]
    weights = dict.fromkeys(range(len(chosen)), 1.0) | {len(chosen): 1.0 - len(chosen)}
    return [Piece(rows, X[rows]) for rows in [*chosen, first]], Selection(weights, 1.0)


def _one_from_each(total: int, count: int) -> list[int]:
    """Of `count` runs of the numbers up to `total`.

    An even stride would take the same corner of each part. Multiples of the golden ratio vary the place within it.
    """
    parts = np.array_split(np.arange(total), count)
    return [part.item(int(i * GOLDEN_RATIO % 1 * len(part))) for i, part in enumerate(parts)]


def _in_patches(X: Floats, most: int) -> Piece:
    patches = halved(X, np.arange(len(X)), -(-len(X) // most))
    centres = np.array([np.sort(X[rows], axis=0)[len(rows) // 2] for rows in patches])  # a median suits categories too
    return Piece(np.concatenate(patches), centres, np.array([len(rows) for rows in patches]))


def halved(X: Floats, rows: Ints, most: int) -> list[Ints]:
    """The rows in sets of at most so many neighbours."""
    if len(rows) <= most:
        return [rows]
    widest = X[rows].var(axis=0).argmax()
    halves = np.array_split(rows[np.argsort(X[rows, widest], kind="stable")], 2)
    return [part for half in halves for part in halved(X, half, most)]
