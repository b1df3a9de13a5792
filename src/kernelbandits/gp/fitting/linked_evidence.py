"""The evidence under a link: that of the targets at the mode, whose variances are known.

The mode moves with θ, so a search is made again from the targets of the θ that it found.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.evidence import Evidence, Split
from kernelbandits.gp.fitting.families import Family
from kernelbandits.gp.fitting.marginal import JITTER
from kernelbandits.gp.fitting.pieces import Piece, pieces_of
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior.blocks import shared_covariance
from kernelbandits.gp.posterior.laplace import at_mode
from kernelbandits.gp.posterior.pooling import Groups

SEARCHES = 2  # a third hardly moves θ
LEVEL_VARIANCE = 1.0  # of a free mean about the usual f, while the mode is sought; with no event it would have none
FAINT = 0.5  # of a typical group's precision: its target is then less certain than f ranges


class LinkedEvidence(Evidence):
    """The `groups` hold rewards. `levels` is the given mean of f at each; the rest is as for `Evidence`."""

    def __init__(self, family: Family, groups: Groups, X: Floats, link: Link, levels: Floats, **rest: Any) -> None:
        self._link = link
        self._fixed = groups._replace(mean=levels)
        self._targets: list[Groups] = []
        super().__init__(family, groups, X, noise=0.0, **rest)

    def _cut(self, X: Floats) -> list[Piece]:
        return pieces_of(X, are_faint=bool(len(X)) and self.groups.weight.mean() < FAINT * self._link.regularizer)

    def _parts(self, groups: Groups) -> list[Groups]:
        return self._targets

    def maximise(self, start: Floats) -> Floats:
        theta = start
        for _ in range(SEARCHES):
            self._linearise(theta)
            theta = super().maximise(theta)
        return theta

    def level(self, theta: Floats) -> float:
        self._linearise(theta)
        return super().level(theta)

    def _linearise(self, theta: Floats) -> None:
        split = self.split(theta)
        self._targets = [self._targets_of(piece, split) for piece in self._pieces]
        self._levels.clear()

    def _targets_of(self, piece: Piece, split: Split) -> Groups:
        """Less the given mean. Only a patch has noise besides, as f varies within it."""
        rewards = piece.of(self.groups, most_weight=np.inf)
        fixed = piece.of(self._fixed, most_weight=np.inf).mean
        sizes = np.full(len(fixed), np.inf) if piece.sizes is None else piece.sizes.astype(float)
        level = self._link.usual if self.free_mean else fixed
        covariance = self.family.kernel(split.own).matrix(piece.X, piece.X)
        if self.drift:
            covariance *= self.drift.decay(split.rate)
        covariance += shared_covariance(rewards, split.block) + LEVEL_VARIANCE * self.free_mean
        covariance += np.diag(split.patch_noise / sizes + JITTER * covariance.max())

        def solve(targets: Groups) -> Floats:
            factor = cho_factor(covariance + np.diag(1 / targets.weight), check_finite=False)
            return level + covariance @ cho_solve(factor, targets.mean - level, check_finite=False)  # type: ignore[no-any-return]

        targets = at_mode(rewards, self._link, solve)
        ones = np.ones(len(sizes))
        known = targets._replace(mean=targets.mean - fixed, given=1 / targets.weight, weight=sizes)
        return known._replace(size=ones, scatter=0 * ones)
