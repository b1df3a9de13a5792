"""How far apart points are, whatever the units of their inputs."""

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._numeric import CATEGORY_SQUARE, Floats
from kernelbandits.spaces.space import Space


def distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """Between each row of `codes` and each of `others`, with every number running from 0 to 1."""
    is_category = space.is_category
    left, right = space.unit_or_code(codes), space.unit_or_code(others)
    squares = cdist(left[:, ~is_category], right[:, ~is_category], "sqeuclidean")
    for i in is_category.nonzero()[0]:
        squares += CATEGORY_SQUARE * (left[:, i, None] != right[:, i])
    return np.sqrt(squares)  # type: ignore[no-any-return]
