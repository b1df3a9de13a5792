"""Random points of a space: anywhere, or near given ones."""

from typing import Any, Protocol

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces.arms import Arms
from kernelbandits.spaces.box import Box
from kernelbandits.spaces.points import Points

ALL_MOVE = 1.5  # a step's share of moving coordinates is uniform up to this, so a third of the steps move them all
CATEGORY_CHANGES = 0.5  # in a step, on average: half the steps should refine the numbers under the same categories
NEAREST_SLACK = 0.25  # per input; an arm nearly the nearest will do, and is found much sooner in many dimensions


class Proposer(Protocol):
    """`Proposals`, or some that are steered into a part of the space."""

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points: ...

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points: ...


class Proposals:
    """Draws points of one space. *Places* are codes scaled so that each input runs from 0 to 1."""

    def __init__(self, space: Arms | Box) -> None:
        self.space = space
        self._is_category = space.is_category

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points:
        """Uniform points. On a list they are distinct, and there may be fewer."""
        space = self.space
        if space.rows is None:
            assert isinstance(space, Box)
            return Points.unlisted(space.sample(count, rng))
        if open_arms is None:
            arms = rng.choice(len(space.rows), min(count, len(space.rows)), replace=False)
        else:
            arms = rng.choice(np.flatnonzero(open_arms), min(count, open_arms.sum()), replace=False)
        return Points(space.rows[arms], arms)

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points:
        """Steps of many sizes around `radius`, from each centre in turn. On a list, the arms nearest to them."""
        space = self.space
        origins = np.arange(count) % len(centres)
        places, moved = self._step(space.unit(centres.codes)[origins], radius, rng)
        if space.rows is None:
            assert isinstance(space, Box)
            return Points.unlisted(space.conditioned(np.where(moved, space.from_unit(places), centres.codes[origins])))
        _, nearest = self._tree.query(places, eps=NEAREST_SLACK * places.shape[1])
        arms = np.unique(nearest)
        return Points(space.rows[arms], arms)

    def _step(self, places: Floats, radius: float, rng: np.random.Generator) -> tuple[Floats, Bools]:
        """The new places, and which of their coordinates moved."""
        count, width = shape = places.shape
        moved = rng.random(shape) < np.maximum(rng.random((count, 1)) * ALL_MOVE, 1 / width)
        directions = rng.standard_normal(shape)
        sizes = radius * np.exp(rng.standard_normal((count, 1)))
        places = np.clip(places + directions * sizes * moved, 0.0, 1.0)
        if self._is_category.any():
            redrawn = rng.random(shape) < CATEGORY_CHANGES / self._is_category.sum()
            moved = np.where(self._is_category, redrawn, moved)
            places = np.where(self._is_category & moved, rng.random(shape), places)
        return places, moved

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        assert self.space.rows is not None
        return KDTree(self.space.unit(self.space.rows), balanced_tree=False)
