"""The form that serves any space: a basis of the points played, which may also keep every arm up to date."""

from functools import cached_property
from typing import Self

from kernelbandits._numeric import Floats
from kernelbandits.kernels import Linear
from kernelbandits.kernels.base import leaves
from kernelbandits.model import Model
from kernelbandits.posterior.admission import NEGLIGIBLE, Admission
from kernelbandits.posterior.base import Form, Locate, Posterior, Subset, View, last_multiple
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.capacity import capacity
from kernelbandits.posterior.cells import Cells
from kernelbandits.posterior.cholesky import TILT
from kernelbandits.posterior.encoding import Encoding
from kernelbandits.posterior.grid import Grid
from kernelbandits.posterior.laplace import Linearised
from kernelbandits.posterior.lazy import LAZY_ARMS, LazyTracked
from kernelbandits.posterior.pooling import NO_BLOCK, Series, pool_by_block
from kernelbandits.posterior.prior import Prior
from kernelbandits.posterior.sampler import PriorSampler
from kernelbandits.posterior.tracked import Tracked
from kernelbandits.posterior.views import TrackedView, track, track_cells, view_at
from kernelbandits.spaces.points import Point, Points

MAX_LEARNED_TRACKED = 20_000  # arms; tracking more again after each refit would take too long
REBUILD_STEP = 256  # results; a reopened study replays at most so many
TRACKED_REBUILD_STEP = 2048  # more, as a rebuild of tracked arms costs about m updates


class BasisPosterior(Posterior):
    """A `Basis` behind the common interface."""

    def __init__(self, basis: Basis, form: "BasisForm") -> None:
        self.basis = basis
        self.form = form
        self._levelled: BasisPosterior | None = None
        self._watched: tuple[Points, PriorSampler] | None = None

    @property
    def gain(self) -> float:  # type: ignore[override]
        return self.basis.gain

    @property
    def lists_arms(self) -> bool:  # type: ignore[override]
        return self.basis.tracked is not None

    @property
    def approximation(self) -> str | None:
        if self.basis.exact:
            return None
        return f"past {self.basis.admission.capacity:,} distinct points the posterior is approximate"

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        self._levelled = None
        x = self.form.encoding.one(point)
        if self.basis.observe(x, target, precision, block):
            track_cells(self.basis, x)

    def expect(self, points: Points, precisions: Floats, time: float) -> None:
        """One by one while points may join the basis, or if arms are tracked; the rest all at once."""
        basis = self.basis
        singly = 0
        while singly < len(points) and (basis.tracked or len(basis.points) < basis.admission.capacity):
            self.observe(points.point(singly), None, precisions.item(singly), time)
            singly += 1
        if singly < len(points):
            self._levelled = None
            basis.expect(self.form.encoding(points.take(slice(singly, None))), precisions[singly:])

    def watch(self, points: Points) -> None:
        if self._watched is None or self._watched[0] is not points:
            features = self.form.encoding(points)
            track(self.basis, features)
            self._watched = points, PriorSampler(self.basis.prior.kernel, features)

    def as_of(self, time: float) -> Posterior:
        if self.basis.blocks.means and self._levelled is None:
            self._levelled = self.copy()
            self._levelled.level_variance = self._levelled.basis.set_level_apart()
        return self._levelled or self

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        if points.among is not None:
            return Subset(self.at(points.among, context), points.arms)
        return self._tracked_view(points) or view_at(self.basis, self._features(points, context))

    def mean_at(self, points: Points, context: tuple[float, ...] = ()) -> Floats:
        if view := self._tracked_view(points):
            return view.mean
        X = self._features(points, context)
        return view_at(self.basis, X).mean if self.basis.cells.touch(X) else self.basis.mean_at(X)

    def moments(self, point: Point) -> tuple[float, float]:
        x = self.form.encoding.one(point)
        return super().moments(point) if self.basis.cells.touch(x) else self.basis.moments(x)

    def highest(self, points: Points, width: float) -> int:
        tracked = self.basis.tracked
        if isinstance(tracked, LazyTracked) and self.form.lists(points.among or points):
            return tracked.highest(width, None if points.among is None else points.arms)
        return super().highest(points, width)

    def _features(self, points: Points, context: tuple[float, ...]) -> Floats:
        return self.form.encoding(points.in_context(context))

    def _tracked_view(self, points: Points) -> TrackedView | None:
        tracked = self.basis.tracked
        if not tracked:
            return None
        if self._watched:
            return TrackedView(self.basis, tracked, self._watched[1]) if points is self._watched[0] else None
        return TrackedView(self.basis, tracked, self.form.sampler) if self.form.lists(points) else None

    def copy(self) -> Self:
        twin = type(self)(self.basis.copy(), self.form)
        twin.level_variance = self.level_variance
        twin._watched = self._watched
        return twin

    def fork(self) -> Self:
        twin = self.copy()
        if twin.basis.tracked:
            twin.basis.tracked.detach()
        return twin

    def frozen(self) -> Posterior:
        if self.basis.tracked:
            self.basis.tracked.catch_up()
            self.basis.tracked.pin()
        return self.copy()


class BasisForm(Form):
    """Builds a `BasisPosterior`. `seed` fixes the random features of draws on many arms. A `grid` stands for arms."""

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
        basis = Basis(self.prior, self.encoding.width, self.admission, self._no_cells_known())
        if len(series.values):
            groups = pool_by_block(series)
            basis.load(self.encoding(locate(groups.point_ids)), groups, link)
        return self._posterior_on(basis)

    def _no_cells_known(self) -> Cells:
        """The categories of an input are cells too, if the basis cannot hold a few points of each."""
        inputs = self.encoding.inputs
        if not inputs.unit or inputs.width == 1:
            return Cells.by_point_and([])
        counts = [column.categories for column in inputs.columns.values()]
        return Cells.by_point_and([i for i, count in enumerate(counts) if 2 * count > self.admission.capacity])

    def _posterior_on(self, basis: Basis) -> BasisPosterior:
        if self._tracks:
            track(basis, self._arms, LazyTracked if self.is_lazy else Tracked)
        return BasisPosterior(basis, self)

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        if self.is_refitted:
            return bulk
        return max(bulk, last_multiple(count, TRACKED_REBUILD_STEP if self._has_arms else REBUILD_STEP))


def _admission(model: Model, encoding: Encoding, is_listed: bool) -> Admission:
    is_linear = model.kernel is not None and all(isinstance(part, Linear) for part in leaves(model.kernel))
    return Admission(
        capacity(model, encoding, is_listed),
        # Under a stated kernel every point joins, which keeps the posterior exact; a linear one has a finite rank.
        tolerance=NEGLIGIBLE if is_linear or model.learned else 0.0,
        # A stated kernel has the same bits in every run, so its ties always fall the same way.
        tilt=TILT if model.learned else 0.0,
    )
