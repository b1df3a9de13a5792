"""Sets of arms, in any of the forms in which users name them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from kernelbandits._checks import shown
from kernelbandits._numeric import Bools
from kernelbandits.spaces.arms import MAX_ARMS, Arms
from kernelbandits.spaces.box import Box

MAX_NAMED = 2 * MAX_ARMS  # indices in one list, which may repeat


def read_arms(space: Arms | Box, arms: Any, what: str) -> Bools:
    """A mask over the arms, from a mask, an index or a list of indices."""
    if not isinstance(space, Arms):
        raise ValueError(f"{what} needs a space of Arms, and this bandit's is a dict of parameters")
    space._check_positions(arms, what)
    count = len(space)
    is_iterable = isinstance(arms, Iterable) and not hasattr(arms, "shape")
    given = np.atleast_1d(list(islice(arms, MAX_NAMED + 1)) if is_iterable else arms)
    if len(given) > MAX_NAMED:
        raise ValueError(f"{what} is limited to {MAX_NAMED:,} indices, from 0 to {count - 1}; got {shown.repr(arms)}")
    if given.dtype == bool and given.shape == (count,):
        return given.copy()
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise ValueError(f"{what} must be arms' indices or a mask of {count:,} bools, got {shown.repr(arms)}")
    if given.size and not 0 <= given.min() <= given.max() < count:
        raise ValueError(f"{what} must hold indices from 0 to {count - 1}, got {shown.repr(arms)}")
    if len(given) == count > 2 and given.max() <= 1:
        raise ValueError(f"{what} has a 0 or a 1 for each arm, which are indices; for a mask, give True and False")
    mask = np.zeros(count, dtype=bool)
    mask[given.astype(np.intp)] = True
    return mask
