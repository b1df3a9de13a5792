"""The form that serves any space: an inducing set of the points played, which may also keep every arm up to date."""

from typing import Self

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, unique_ids
from kernelbandits.gp.kernels import Linear
from kernelbandits.gp.kernels.base import leaves
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.admission import NEGLIGIBLE, Admission
from kernelbandits.gp.posterior.base import Form, Locate, Posterior, Subset, View, last_multiple
from kernelbandits.gp.posterior.binning import LEAST_POINTS, binned
from kernelbandits.gp.posterior.capacity import capacity
from kernelbandits.gp.posterior.cells import Cells
from kernelbandits.gp.posterior.cholesky import TILT
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.grid import Grid
from kernelbandits.gp.posterior.inducing import InducingSet
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.lazy import LAZY_ARMS, LazyTracked
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups, Series, pool_by_block
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.sampler import PriorSampler
from kernelbandits.gp.posterior.tracked import Tracked
from kernelbandits.gp.posterior.views import TrackedView, track, track_cells, view_at
from kernelbandits.spaces.points import Point, Points

MAX_LEARNED_TRACKED = 20_000  # arms; tracking more again after each refit would take too long
REBUILD_STEP = 256  # results; a reopened study replays at most so many
TRACKED_REBUILD_STEP = 2048  # more, as a rebuild of tracked arms costs about m updates


class InducingPosterior(Posterior):
    """An `InducingSet` behind the common interface."""

    def __init__(self, inducing: InducingSet, form: "InducingForm") -> None:
        self.inducing = inducing
        self.form = form
        self._levelled: InducingPosterior | None = None
        self._watched: tuple[Points, PriorSampler] | None = None

    @property
    def gain(self) -> float:  # type: ignore[override]
        return self.inducing.gain

    @property
    def lists_arms(self) -> bool:  # type: ignore[override]
        return self.inducing.tracked is not None

    @property
    def approximation(self) -> str | None:
        if self.inducing.exact:
            return None
        return f"past {self.inducing.admission.capacity:,} distinct points the posterior is approximate"

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        self._levelled = None
        x = self.form.encoding.one(point)
        if self.inducing.observe(x, target, precision, block):
            track_cells(self.inducing, x)

    def expect(self, points: Points, precisions: Floats, time: float) -> None:
        """One by one while points may join the inducing set, or if arms are tracked; the rest all at once."""
        inducing = self.inducing
        singly = 0
        while singly < len(points) and (inducing.tracked or len(inducing.points) < inducing.admission.capacity):
            self.observe(points.point(singly), None, precisions.item(singly), time)
            singly += 1
        if singly < len(points):
            self._levelled = None
            inducing.expect(self.form.encoding(points.take(slice(singly, None))), precisions[singly:])

    def watch(self, points: Points) -> None:
        if self._watched is None or self._watched[0] is not points:
            features = self.form.encoding(points)
            track(self.inducing, features)
            self._watched = points, PriorSampler(self.inducing.prior.kernel, features)

    def as_of(self, time: float) -> Posterior:
        if self.inducing.blocks.means and self._levelled is None:
            self._levelled = self.copy()
            self._levelled.level_variance = self._levelled.inducing.set_level_apart()
        return self._levelled or self

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        if points.among is not None:
            return Subset(self.at(points.among, context), points.arms)
        return self._tracked_view(points) or view_at(self.inducing, self._features(points, context))

    def mean_at(self, points: Points, context: tuple[float, ...] = ()) -> Floats:
        if view := self._tracked_view(points):
            return view.mean
        X = self._features(points, context)
        return view_at(self.inducing, X).mean if self.inducing.cells.touch(X) else self.inducing.mean_at(X)

    def moments(self, point: Point) -> tuple[float, float]:
        x = self.form.encoding.one(point)
        return super().moments(point) if self.inducing.cells.touch(x) else self.inducing.moments(x)

    def highest(self, points: Points, width: float) -> int:
        tracked = self.inducing.tracked
        if isinstance(tracked, LazyTracked) and self.form.lists(points.among or points):
            return tracked.highest(width, None if points.among is None else points.arms)
        return super().highest(points, width)

    def _features(self, points: Points, context: tuple[float, ...]) -> Floats:
        return self.form.encoding(points.in_context(context))

    def _tracked_view(self, points: Points) -> TrackedView | None:
        tracked = self.inducing.tracked
        if not tracked:
            return None
        if self._watched:
            return TrackedView(self.inducing, tracked, self._watched[1]) if points is self._watched[0] else None
        return TrackedView(self.inducing, tracked, self.form.sampler) if self.form.lists(points) else None

    def copy(self) -> Self:
        other = type(self)(self.inducing.copy(), self.form)
        other.level_variance = self.level_variance
        other._watched = self._watched
        return other

    def fork(self) -> Self:
        other = self.copy()
        if other.inducing.tracked:
            other.inducing.tracked.detach()
        return other

    def frozen(self) -> Posterior:
        if self.inducing.tracked:
            self.inducing.tracked.catch_up()
            self.inducing.tracked.pin()
        return self.copy()


class InducingForm(Form):
    """Builds an `InducingPosterior`. `seed` fixes the random features of draws. A `grid` stands for arms."""

    step = REBUILD_STEP

    def __init__(
        self,
        model: Model,
        prior: Prior,
        encoding: Encoding,
        seed: int,
        tracks: bool = True,
        grid: Grid | None = None,
        for_bounds: bool = False,
    ) -> None:
        self.prior = prior
        self.encoding = encoding
        self.grid = grid
        self.admission = _admission(model, encoding, is_listed=encoding.space.rows is not None or grid is not None)
        self.is_refitted = bool(model.learned)  # and so rebuilt often enough
        self._seed = seed
        self._has_arms = encoding.has_arms or grid is not None
        self._tracks = tracks and self._has_arms
        if self._tracks and self.is_refitted:
            self._tracks = len(Points.every_arm(encoding.space)) <= MAX_LEARNED_TRACKED
        self.is_lazy = for_bounds and self._tracks and len(self._arms) >= LAZY_ARMS

    @property
    def _arms(self) -> Floats:
        return self.grid.features if self.grid else self.encoding.arms

    def lists(self, points: Points) -> bool:
        """Whether these are all its arms, or all of its grid."""
        return points is self.grid.points if self.grid else points.codes is self.encoding.space.rows

    @cached_property
    def sampler(self) -> PriorSampler:
        return PriorSampler(self.prior.kernel, self._arms, self._seed)

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        inducing = InducingSet(self.prior, self.encoding.width, self.admission, self._no_cells_known())
        if len(series.values):
            inducing.load(*self._groups(series, locate), link)
        return self._posterior_on(inducing)

    def _groups(self, series: Series, locate: Locate) -> tuple[Floats, Groups]:
        """With the features of each."""
        encoding = self.encoding
        may_bin = encoding.is_on_unit_scale and encoding.width == encoding.inputs.width and not encoding.has_arms
        if may_bin and len(unique_ids(series.point_ids)) > LEAST_POINTS:
            series, X = binned(series, encoding(locate(series.point_ids)), encoding.inputs.is_category)
            groups = pool_by_block(series)
            return X[groups.point_ids], groups
        groups = pool_by_block(series)
        return encoding(locate(groups.point_ids)), groups

    def _no_cells_known(self) -> Cells:
        """The categories of an input are cells too, if the inducing set cannot hold a few points of each."""
        inputs = self.encoding.inputs
        if not self.encoding.is_on_unit_scale or inputs.width == 1:
            return Cells.by_point_and([])
        counts = [column.categories for column in inputs.columns.values()]
        return Cells.by_point_and([i for i, count in enumerate(counts) if 2 * count > self.admission.capacity])

    def _posterior_on(self, inducing: InducingSet) -> InducingPosterior:
        if self._tracks:
            track(inducing, self._arms, LazyTracked if self.is_lazy else Tracked)
        return InducingPosterior(inducing, self)

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        if self.is_refitted:
            return bulk
        return max(bulk, last_multiple(count, TRACKED_REBUILD_STEP if self._has_arms else REBUILD_STEP))


def _admission(model: Model, encoding: Encoding, is_listed: bool) -> Admission:
    is_linear = model.kernel is not None and all(isinstance(part, Linear) for part in leaves(model.kernel))
    return Admission(
        capacity(model, encoding, is_listed),
        # Under a given kernel every point joins, which keeps the posterior exact; a linear one has a finite rank.
        tolerance=NEGLIGIBLE if is_linear or model.learned else 0.0,
        # A given kernel has the same bits in every run, so its ties always fall the same way.
        tilt=TILT if model.learned else 0.0,
    )
