"""From points to the features that one model's kernel sees."""

from functools import cached_property

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.binding import needs_arm_numbers
from kernelbandits.gp.model import Model
from kernelbandits.spaces import Arms, Box, Inputs
from kernelbandits.spaces.points import NO_ARM, Point, Points, single

TYPICAL_POINTS = 256  # enough to judge the size of a kernel and the extent of the inputs


def indexed_by_arm(model: Model) -> bool:
    """Whether the model knows the listed arms only, and by their numbers."""
    return needs_arm_numbers(model.kernel) or isinstance(model.mean, tuple)


class Encoding:
    """The features of points under one model. The last column is the arm's number if the model is indexed by it.

    Attributes:
        sizes: The number of features of each input, by name.
    """

    def __init__(self, model: Model, space: Arms | Box, context: Box | None) -> None:
        self.space = space
        self.context = context
        self.inputs = Inputs(space, context, unit=model.kernel is None)
        self.sizes = dict(zip(self.inputs.columns, self.inputs.sizes, strict=True))
        self.arm_column = self.inputs.width if indexed_by_arm(model) else None
        self.width = self.inputs.width + (self.arm_column is not None)

    @property
    def has_arms(self) -> bool:
        """Whether the model's points are just the arms of a list, with no context."""
        return self.space.rows is not None and self.context is None

    @property
    def has_continuous_context(self) -> bool:
        """If so, no point is likely to be played twice."""
        return self.context is not None and self.context.rows is None

    @cached_property
    def arms(self) -> Floats:
        """The features of every arm, if it `has_arms`."""
        return self._encode(Points.every_arm(self.space))

    def __call__(self, points: Points) -> Floats:
        return self.arms if points.codes is self.space.rows else self._encode(points)

    def one(self, point: Point) -> Floats:
        if self.has_arms and point.arm != NO_ARM:
            return self.arms[point.arm : point.arm + 1]
        return self._encode(single(point))

    def _encode(self, points: Points) -> Floats:
        features = self.inputs.features(points.codes, self.width - self.inputs.width)
        if self.arm_column is not None:
            features[:, self.arm_column] = points.arms
        return features

    def sample(self, most: int = TYPICAL_POINTS) -> Floats:
        """The features of the `typical_points`."""
        return self.arms if self.has_arms and len(self.arms) <= most else self._encode(self.typical_points(most))

    def typical_points(self, most: int) -> Points:
        """A fixed sample of the domain, with contexts: every arm, if there are no more than `most`."""
        rng = np.random.default_rng(0)
        rows = self.space.rows
        if rows is None:
            assert isinstance(self.space, Box)
            points = Points.unlisted(self.space.sample(most, rng))
        else:
            arms = np.arange(len(rows)) if len(rows) <= most else rng.choice(len(rows), most, replace=False)
            points = Points(rows[arms], arms)
        if self.context is not None:
            points = Points(np.hstack([points.codes, self.context.sample(len(points), rng)]), points.arms)
        return points
