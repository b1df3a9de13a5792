"""The front of a set of points."""

import numpy as np

from kernelbandits._numeric import Floats, Ints


def undominated(values: Floats) -> Ints:
    """The rows that no other equals or beats in every column, the highest in the first column first."""
    left = np.lexsort(-values.T[::-1])
    front = []
    while len(left):
        front.append(left[0])
        left = left[1:][(values[left[1:]] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.int64)
