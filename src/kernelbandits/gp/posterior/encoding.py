"""From points to the features that one model's kernel sees."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, spaced
from kernelbandits.gp.kernels.binding import needs_arm_numbers
from kernelbandits.gp.kernels.contextual import NO_ID
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.standardising import NO_CONTEXT, Standardiser
from kernelbandits.spaces import Arms, Box, Context, Inputs
from kernelbandits.spaces.points import NO_ARM, Point, Points, single

TYPICAL_POINTS = 256  # enough to judge the size of a kernel and the extent of the inputs
FEW_CONTEXTS = 32  # combinations of categories, which the usual kernel takes as more inputs


class Trend(Protocol):
    """A function of rows of codes. See `gp/earlier.py`."""

    name: str
    is_flat: bool

    def __call__(self, codes: Floats) -> Floats: ...


def indexed_by_arm(model: Model) -> bool:
    """Whether the model knows the listed arms only, and by their numbers."""
    return needs_arm_numbers(model.kernel) or isinstance(model.mean, tuple)


def is_contextual(model: Model, space: Arms | Box, context: Context | None) -> bool:
    """Whether the model learns a `Contextual` kernel. That is so for vectors, and for all but a few named contexts."""
    if model.kernel is not None or context is None:
        return model.kernel is None and bool(space.vectors)
    return bool(space.vectors) or context.size > FEW_CONTEXTS or not context.is_category.all()


def seldom_repeats(model: Model, space: Arms | Box, context: Context | None) -> bool:
    """Whether it `is_contextual` and has a context, so that hardly any two results share a point."""
    return context is not None and is_contextual(model, space, context)


class Encoding:
    """The features of points under one model. The last column is the arm's number if the model is indexed by it.

    The last columns may instead be the `earlier` studies' means, which the prior mean uses and no kernel sees.

    Attributes:
        sizes: The number of features of each input, by name; one for each, unless the kernel is given.
        seen: Some distinct points that have results, with their contexts.
        is_contextual: As the function of that name says. Only then are points `seen`.
        seldom_repeats: Likewise.
        standardisers: If the model `is_contextual`, that of the parameters and that of the context. The features of
            listed parameters are followed by the arm's number as one more id.
    """

    def __init__(
        self,
        model: Model,
        space: Arms | Box,
        context: Context | None,
        seen: Points | None = None,
        earlier: Sequence[Trend] = (),
    ) -> None:
        self.earlier = earlier
        self.space = space
        self.context = context
        self.inputs = Inputs(space, context, unit=model.kernel is None)
        self.sizes = dict(zip(self.inputs.columns, self.inputs.sizes, strict=True))
        self.seen = seen
        self.is_contextual = seen is not None
        self.seldom_repeats = self.is_contextual and context is not None
        self.standardisers = self._standardisers() if self.is_contextual else None
        width = self.inputs.width
        if self.standardisers:
            width = sum(len(each.shares) for each in self.standardisers) + (space.rows is not None)
        self.arm_column = width if indexed_by_arm(model) else None
        self._spare = (self.arm_column is not None) + len(earlier)
        self.width = width + self._spare

    def _standardisers(self) -> tuple[Standardiser, Standardiser]:
        assert self.seen is not None
        contexts = self.seen.codes[:, len(self.space.columns) :]
        actions = self._typical_actions(TYPICAL_POINTS, np.random.default_rng(0)).codes
        return Standardiser(self.space, actions, False), Standardiser(self.context or NO_CONTEXT, contexts, True)

    @property
    def has_arms(self) -> bool:
        """Whether the model's points are just the arms of a list, with no context."""
        return self.space.rows is not None and self.context is None

    @property
    def is_on_unit_scale(self) -> bool:
        """Whether each input is one feature, as the `Mixed` kernel takes them."""
        return self.inputs.unit and not self.is_contextual

    @property
    def has_continuous_context(self) -> bool:
        """Or one of very many values. If so, no point is likely to be played twice."""
        return self.seldom_repeats or (self.context is not None and self.context.rows is None)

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
        spare = self._spare
        if self.is_contextual:
            contexts = self.of_contexts(points.codes[:, len(self.space.columns) :])
            features = np.hstack([self.of_actions(points), contexts, np.empty((len(points), spare))])
        else:
            features = self.inputs.features(points.codes, spare)
        if self.arm_column is not None:
            features[:, self.arm_column] = points.arms
        if self.earlier:
            features[:, -len(self.earlier) :] = self.of_earlier(points)
        return features

    def of_earlier(self, points: Points) -> Floats:
        """A column for each earlier study."""
        return np.column_stack([mean(points.codes) for mean in self.earlier])

    def of_actions(self, points: Points) -> Floats:
        """The first of the `standardisers`' features."""
        assert self.standardisers
        features = self.standardisers[0](points.codes[:, : len(self.space.columns)])
        if self.space.rows is None:
            return features
        return np.column_stack([features, np.where(points.arms == NO_ARM, NO_ID, points.arms)])

    def of_contexts(self, codes: Floats) -> Floats:
        """The second one's."""
        assert self.standardisers
        return self.standardisers[1](codes)

    def typical_actions(self, most: int) -> Floats:
        """The features of every arm, if there are no more than `most`; or else mostly of actions that have results."""
        assert self.seen is not None
        rng = np.random.default_rng(0)
        if self.space.rows is not None and len(self.space.rows) <= most:
            return self.of_actions(Points.every_arm(self.space))
        played = self.seen.without_context(self.space).take(spaced(len(self.seen), most - most // 4))
        return np.unique(self.of_actions(Points.join(played, self._typical_actions(most // 4, rng))), axis=0)

    def typical_contexts(self, most: int) -> Floats:
        """The features of some that were `seen`."""
        assert self.seen is not None
        return self.of_contexts(self.seen.codes[spaced(len(self.seen), most), len(self.space.columns) :])

    def sample(self, most: int = TYPICAL_POINTS) -> Floats:
        """The features of the `typical_points`."""
        return self.arms if self.has_arms and len(self.arms) <= most else self._encode(self.typical_points(most))

    def typical_points(self, most: int) -> Points:
        """A fixed sample of the domain, with contexts: every arm, if there are no more than `most`."""
        rng = np.random.default_rng(0)
        points = self._typical_actions(most, rng)
        if self.context is None:
            return points
        if not self.seen:
            return Points(np.hstack([points.codes, self.context.sample(len(points), rng)]), points.arms)
        points = points.take(np.arange(most) % len(points))
        contexts = rng.choice(self.seen.codes[:, len(self.space.columns) :], most)
        return Points(np.hstack([points.codes, contexts]), points.arms)

    def _typical_actions(self, most: int, rng: np.random.Generator) -> Points:
        rows = self.space.rows
        if rows is None:
            assert isinstance(self.space, Box)
            return Points.unlisted(self.space.sample(most, rng))
        arms = np.arange(len(rows)) if len(rows) <= most else rng.choice(len(rows), most, replace=False)
        return Points(rows[arms], arms)
