"""Tracked arms for a policy that plays the highest μ + βσ: only those that could still win are brought up to date.

Result j moves an arm's mean by zⱼvⱼ and lowers its variance by vⱼ², where zⱼ is that result's standardised surprise.
Let Z be the sum of the zⱼ² since the arm had μ and σ. By Cauchy and Schwarz, twice, its score is now at most
μ + σ √(β² + Z).

Catching up all the arms also gives their covariance with the point played last. For as long as that point is played
again, each result then costs O(N), and no arm falls behind.
"""

import math
from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats, Ints, column_norms
from kernelbandits._parts import in_parts
from kernelbandits.gp.posterior.base import deviation, first_best, least_tied
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.tracked import PART, Pull, Tracked

LAZY_ARMS = 4096  # on fewer, one pass over them all is quicker than finding the contenders
MAX_BEHIND = 512  # updates after which all the arms catch up, since each makes that slower for a contender
MAX_REPEATS = 4  # in a row after a point's first result; all the arms then catch up, since more repeats are likely
PATIENCE = 3  # times the cost of catching up all the arms, which may be spent on contenders before they do
READS_PER_KERNEL = 25  # values of the kernel that are read from memory in the time that one is computed
SAMPLE = 2048  # bounds, whose ranks stand for those of all
FIRST_RANK = 1  # in that sample, of the lowest bound in the first batch of contenders
GROWTH = 3  # of the rank from batch to batch; with less, the passes over the bounds cost more than they save
SPARE = 64  # rows and columns by which the log of updates grows


class LazyTracked(Tracked):
    """`mean`, `variance` and `cross` lag behind the inducing set until `catch_up`."""

    def __init__(self, prior: Prior, points: Floats, inducing_points: Floats, room: int) -> None:
        super().__init__(prior, points, inducing_points, room)
        self._scratch = np.empty(len(points))  # for the bounds; fresh memory would cost as much as they do
        self._clear()

    def _clear(self) -> None:
        self._joined = self.inducing_points
        # vⱼ as a sum of kernels on the inducing set, a row for each update; perhaps bordered.
        self._duals = np.zeros((0, 0))
        self._surprises: list[float] = []  # the zⱼ
        self._last_update = b"", 0.0  # its point, and the factor from its vⱼ to that point's covariance now
        self._repeats = 0  # of that point, in a row
        self._spent = 0  # values of the kernel, on contenders
        self._last_known: Floats | None = None  # of each arm: μ, σ, and the sum of the zⱼ² until then

    def copy(self) -> Tracked:
        self.catch_up()  # or each copy would do so again
        other = super().copy()
        assert isinstance(other, LazyTracked)
        other._clear()
        return other

    def put(self, arms: Ints | slice, mean: Floats, variance: Floats, left: Floats | None) -> None:
        self.catch_up()
        super().put(arms, mean, variance, left)
        self._last_known = None

    def grow(self, inducing_points: Floats) -> bool:
        self._joined = inducing_points
        return len(inducing_points) <= self.room

    def observe(self, key: bytes, duals: Callable[[], Floats], surprise: float, total: float, noise: float) -> None:
        if self._latest_at(key):
            super().observe(key, duals, surprise, total, noise)
            self._last_known = None
            return
        self._latest = None
        self._repeats = self._repeats + 1 if key == self._last_update[0] != b"" else 0
        self._last_update = key, noise / math.sqrt(total)
        count = len(self._surprises)
        row = duals() / math.sqrt(total)
        if count == len(self._duals) or len(row) > self._duals.shape[1]:
            self._duals = np.pad(self._duals[:count], ((0, SPARE), (0, len(row) + SPARE - self._duals.shape[1])))
        self._duals[count, : len(row)] = row
        self._surprises.append(surprise / math.sqrt(total))
        if count + 1 == MAX_BEHIND or self._repeats == MAX_REPEATS:
            self.catch_up()

    def catch_up(self) -> None:
        if not self._surprises:
            return
        super().grow(self._joined)
        last_move = np.empty(len(self.points))

        def update(part: slice) -> None:
            self.mean[part], self.variance[part], last_move[part] = self._now(part, self.cross[:, part])

        in_parts(update, len(self.points), PART // len(self._surprises), len(self.points))
        key, factor = self._last_update
        self._latest = Pull(key, last_move, factor)
        self._clear()

    def highest(self, width: float, arms: Ints | None) -> int:
        """The position among `arms`, or among all, of the highest μ + width · σ; the first among equals."""
        found = self._among_contenders(width, arms) if self._surprises and width > 0 else None
        if found is not None:
            return found
        self.catch_up()
        scores = self.mean + width * deviation(self.variance)
        return first_best(scores if arms is None else scores[arms])

    def _among_contenders(self, width: float, arms: Ints | None) -> int | None:
        """They are scored in batches, from the highest bound down. None if there are too many."""
        bounds = self._bounds(width) if arms is None else self._bounds(width)[arms]
        stride = -(-len(bounds) // SAMPLE)
        sample = np.sort(bounds[::stride])[::-1]
        places = np.empty(0, dtype=np.int64)
        scores = np.empty(0)
        rank = FIRST_RANK
        level, to_beat = np.inf, -np.inf
        while level > to_beat:
            level = max(sample[rank] if rank < len(sample) else -np.inf, to_beat)
            batch = np.flatnonzero(bounds >= level)
            if not self._can_afford(len(batch)):
                return None
            bounds[batch] = np.nan
            places = np.concatenate([places, batch])
            scores = np.concatenate([scores, self._scores(batch if arms is None else arms[batch], width)])
            to_beat = least_tied(scores)
            rank *= GROWTH
            if not self._can_afford(stride * int((sample >= to_beat).sum()) - len(places)):
                return None
        return int(places[scores >= to_beat].min())

    def _bounds(self, width: float) -> Floats:
        if self._last_known is None:
            self._last_known = np.array([self.mean, deviation(self.variance), np.zeros(len(self.mean))])
        mean, std, energy = self._last_known
        bounds: Floats = np.subtract(width**2 + self._energy, energy, out=self._scratch)
        np.sqrt(bounds, out=bounds)
        bounds *= std
        bounds += mean
        return bounds

    def _can_afford(self, contenders: int) -> bool:
        """Costs are in values of the kernel."""
        size = len(self._joined)
        catching_up = len(self.points) * (size - self.size + size / READS_PER_KERNEL)
        return self._spent + contenders * size <= PATIENCE * catching_up

    @property
    def _energy(self) -> float:
        return float(np.dot(self._surprises, self._surprises))

    def _scores(self, arms: Ints, width: float) -> Floats:
        """The exact ones, which are remembered for the next bounds."""
        known = self._last_known
        assert known is not None
        cross = self.prior.kernel._against(self._joined)
        energy = self._energy
        scores = np.empty(len(arms))
        self._spent += len(arms) * len(self._joined)

        def score(part: slice) -> None:
            some = arms[part]
            mean, variance, _ = self._now(some, cross(self.points.take(some, axis=0)))
            std = deviation(variance)
            known[0, some] = mean
            known[1, some] = std
            known[2, some] = energy
            scores[part] = mean + width * std

        in_parts(score, len(arms), PART // max(len(self._joined), 1), len(self.points))
        return scores

    def _now(self, arms: Ints | slice, cross: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, the variance and the last vⱼ of some arms, given the kernel between the inducing set and them."""
        moves = self._duals[: len(self._surprises), : len(cross)] @ cross
        return self.mean[arms] + self._surprises @ moves, self.variance[arms] - column_norms(moves), moves[-1]
