"""How far apart points are, whatever the units of their inputs."""

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._numeric import CATEGORY_SQUARE, Floats
from kernelbandits.spaces.space import Space


def distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """Between each row of `codes` and each of `others`, with every number running from 0 to 1."""
    is_category = space.is_category
    squares = cdist(space.unit(codes)[:, ~is_category], space.unit(others)[:, ~is_category], "sqeuclidean")
    for i in np.flatnonzero(is_category):
        squares += CATEGORY_SQUARE * (codes[:, i, None] != others[:, i])
    return np.sqrt(squares)  # type: ignore[no-any-return]
