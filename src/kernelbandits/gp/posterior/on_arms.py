"""The form for few arms, or for a kernel of low rank: a square root over every arm. It knows no other point."""

from typing import Self

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior import root
from kernelbandits.gp.posterior.base import Form, Locate, Posterior, Subset, View, last_multiple
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.root import GAIN, Root
from kernelbandits.spaces.points import NO_ARM, Point, Points

FEW_ARMS = 400  # on so few, a root of full rank costs little, and BLAS starts no threads
FEW_LEARNED_ARMS = 256  # fewer, as each refit needs a new root, which should cost no more than the fit
FEW_ARMS_FOR_DRAWS = 2048  # a root makes an exact draw one product, which is worth 32 MB
LOW_RANK = 64  # on more arms, a root is tried up to this rank, or the number of features
LOW_RANK_CELLS = 2**25  # 256 MB, which lowers that rank on very many arms
REBUILD_STEP = 8192  # results; updates are so quick that a reopened study replays this many in a moment


class ArmPosterior(Posterior):
    """A `Root` behind the common interface. It is also its own view of every arm."""

    def __init__(self, state: Root, every_arm: Floats | None) -> None:
        self.state = state
        self.mean = state.mean
        self.variance = state.variance
        self.gain = state.scalars[GAIN]
        self.lists_arms = True
        self._every_arm = every_arm

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        root.observe(self.state, point.arm, self.mean.item(point.arm) if target is None else target, precision)
        self.gain = self.state.scalars[GAIN]

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        return self if points.codes is self._every_arm else Subset(self, points.arms)

    def moments(self, point: Point) -> tuple[float, float]:
        return self.mean.item(point.arm), self.variance.item(point.arm)

    def covers(self, points: Points) -> bool:
        return NO_ARM not in points.arms

    def copy(self) -> Self:
        return type(self)(self.state.copy(), self._every_arm)

    def covariance(self, index: int) -> Floats:
        return root.covariance(self.state, index)

    def draw(self, normals: Normals, trial: int) -> Floats:
        return root.combine(self.state, normals.rows(trial, len(self.state.root))[0])


class ArmForm(Form):
    """Builds an `ArmPosterior` from `factor`, a square root of the prior on the arms."""

    step = REBUILD_STEP

    def __init__(self, prior: Prior, encoding: Encoding, factor: Floats) -> None:
        self.prior = prior
        self.encoding = encoding
        self.factor = factor
        self.is_small = len(encoding.arms) <= FEW_ARMS

    @classmethod
    def if_it_suits(cls, model: Model, prior: Prior, encoding: Encoding, for_draws: bool) -> "ArmForm | None":
        """None unless results are plain, and the prior has a small root on a list."""
        is_plain = not has_link(model) and not model.drift and not prior.block_variance
        if not encoding.has_arms or not is_plain:
            return None
        count, width = encoding.arms.shape
        if model.learned:
            factor = root.factorise_whole(prior.kernel, encoding.arms) if count <= FEW_LEARNED_ARMS else None
        else:
            is_few = count <= (FEW_ARMS_FOR_DRAWS if for_draws else FEW_ARMS)
            most = count if is_few else max(width, min(LOW_RANK, LOW_RANK_CELLS // count))
            factor = root.factorise(prior.kernel, encoding.arms, most)
        return None if factor is None else cls(prior, encoding, factor)

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> ArmPosterior:
        arms = locate(series.point_ids).arms
        return ArmPosterior(self.root_of(series._replace(point_ids=arms)), self.encoding.space.rows)

    def root_of(self, series: Series) -> Root:
        """The posterior's arrays, from results whose points are given by arm."""
        return root.build(self.prior, self.encoding.arms, self.factor, pool(series))

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        return max(bulk, last_multiple(count, REBUILD_STEP))
