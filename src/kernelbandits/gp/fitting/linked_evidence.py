"""The evidence under a link: that of the targets at the mode, whose variances are known.

The mode moves with θ, so a search is made again from the targets of the θ that it found.
Overdispersion takes the place of the noise: it is a variance that each result has besides the known one.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.evidence import Evidence, Split
from kernelbandits.gp.fitting.families import Family
from kernelbandits.gp.fitting.marginal import JITTER, Lags
from kernelbandits.gp.fitting.pieces import Piece, pieces_of
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior.blocks import shared_covariance
from kernelbandits.gp.posterior.laplace import linearised
from kernelbandits.gp.posterior.pooling import Groups

SEARCHES = 2  # a third hardly moves θ
LEVEL_VARIANCE = 1.0  # of a free mean about the usual f, while the mode is sought; with no event it would have none
FAINT = 0.5  # of a typical group's precision: its target is then less certain than f ranges


class LinkedEvidence(Evidence):
    """The `groups` hold rewards, and the `noise` is the overdispersion. The rest is as for `Evidence`, but for these.

    Args:
        levels: The given mean of f at each group.
        pulls: For each group, Σn²/Σn over the counts of pulls of its results.
    """

    _noise_name = "dispersion"

    def __init__(
        self, family: Family, groups: Groups, X: Floats, link: Link, levels: Floats, pulls: Floats, **rest: Any
    ) -> None:
        self._link = link
        self._pulls = pulls
        self._fixed = groups._replace(mean=levels)
        self._targets: list[Groups] = []
        self._linearised_at: bytes | None = None
        super().__init__(family, groups, X, **rest)

    def _cut(self, X: Floats) -> list[Piece]:
        return pieces_of(X, are_faint=bool(len(X)) and self.groups.weight.mean() < FAINT * self._link.regularizer)

    def _part(self, index: int, groups: Groups) -> Groups:
        return self._targets[index]

    def maximise(self, start: Floats) -> Floats:
        is_warm_and_brief = self.family.most_pieces and (start != self.centre).any()
        for _ in range(1 if is_warm_and_brief else SEARCHES):
            self._linearise(start)
            start = super().maximise(start)
        return start

    def precompute(self, start: Floats) -> Iterator[None]:
        self._linearise(start)
        yield
        yield from super().precompute(start)

    def level(self, theta: Floats) -> float:
        self._linearise(theta)
        return super().level(theta)

    def _linearise(self, theta: Floats) -> None:
        if self._linearised_at == theta.tobytes():
            return
        self._linearised_at = theta.tobytes()
        split = self.split(theta)
        self._targets = [self._targets_of(*each, split) for each in zip(self._pieces, self._lags, strict=True)]
        self._evaluations.clear()

    def _targets_of(self, piece: Piece, lags: Lags | None, split: Split) -> Groups:
        """Less the given mean. The noise of a patch is what f does within it."""
        rewards = piece.of(self.groups, most_weight=np.inf)
        fixed = piece.of(self._fixed, most_weight=np.inf).mean
        sizes = np.full(len(fixed), np.inf) if piece.sizes is None else piece.sizes.astype(float)
        level = (self._link.usual if self.free_mean else fixed) + split.trend(piece)
        covariance = self.family.kernel(split.own).matrix(piece.X, piece.X)
        if lags:
            covariance *= lags.decay(split.rate)
        covariance += shared_covariance(rewards, split.block) + LEVEL_VARIANCE * self.free_mean
        covariance += np.diag(split.patch_noise / sizes + JITTER * covariance.max())

        def solve(targets: Groups) -> tuple[Floats, float]:
            factor = cho_factor(covariance + np.diag(1 / targets.weight), check_finite=False)
            return level + covariance @ cho_solve(factor, targets.mean - level, check_finite=False), 0.0

        targets = linearised(rewards, self._link, solve)
        ones = np.ones(len(sizes))
        known = targets._replace(mean=targets.mean - fixed, given=1 / targets.weight, weight=sizes)
        known = known._replace(size=ones, scatter=0 * ones)
        if piece.sizes is not None or not self.noise:
            return known
        return self._with_scatter(known, rewards, self._pulls[piece.rows])

    def _with_scatter(self, targets: Groups, rewards: Groups, pulls: Floats) -> Groups:
        """A group's mean averages the effects of its results, and its scatter shows their size.

        With v the variance of the target of one pull, Pearson's χ² in a group has the expectation 1 + n₀s²/v for each
        degree of freedom. s² is the overdispersion, and n₀ the size of a result as in a one-way analysis of variance.
        """
        assert targets.given is not None
        variance = targets.given * rewards.weight
        is_repeated = rewards.size > 1
        usual = np.where(is_repeated, np.minimum(pulls, (rewards.weight - pulls) / np.maximum(rewards.size - 1, 1)), 1)
        return targets._replace(
            weight=rewards.weight / pulls,
            size=rewards.size,
            scatter=rewards.scatter * (variance * self._link.size) ** 2 / usual,
            given_within=variance / usual,
        )
