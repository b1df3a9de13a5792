"""Many results, taken into the `Weights` of a basis at once."""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.arrowhead import Design, Information, Reading, rows_by_arm
from kernelbandits.gp.posterior.basis import Actions, Contexts
from kernelbandits.gp.posterior.independent import Contribution
from kernelbandits.gp.posterior.laplace import Linearised, Moments, linearised_from
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups, Series, pool
from kernelbandits.gp.posterior.weights import Weights
from kernelbandits.spaces.points import Points

# The independent weights take in results together if the ratios of their variance to the rest add up to less than this.
# Below 1, the step cannot overshoot.
SLIGHT_SHARE = 0.5
RESULTS_TOGETHER = 64  # where a whole chunk is too many


class Chunk:
    """Some results and their points. The `earlier` weights are the prior's or another chunk's, aged or not.

    The dense weights take them in together, as if the independent weights were noise. Then those take them in, one by
    one unless they have little to learn. The effects of blocks are found with the dense weights, and then held fixed.
    """

    def __init__(self, earlier: Weights, series: Series, points: Points) -> None:
        basis = earlier.basis
        self._earlier = earlier
        self._results = pool(series._replace(blocks=None), np.arange(len(points)))
        actions, contexts = basis.actions(points), basis.contexts(points.codes[:, basis.parameters :])
        self._before = before = earlier.marginals(actions, contexts)
        self._noise = before.noise + basis.least_noise

        blocks = np.full(len(points), NO_BLOCK) if series.blocks is None else series.blocks
        self._blocks = np.unique(blocks[blocks != NO_BLOCK]).tolist()
        self._in_block = 1.0 * (blocks[:, None] == self._blocks)
        self._effects, self._effect_variances = np.reshape(list(map(earlier.effect_of, self._blocks)), (-1, 2)).T
        self._offsets = before.mean - before.dense.mean + self._in_block @ self._effects

        # The change in each block's effect is one more shared weight.
        self._design = Design(
            np.hstack([actions.loadings * contexts.features[:, basis.shared], self._in_block]),
            contexts.features[:, : basis.own_dense],
            rows_by_arm(points.arms) if basis.own_dense else [],
        )
        self._known = earlier.information or Information.of(earlier.dense)
        self._information = self._known.widened(self._effect_variances) if self._blocks else self._known

    def weights(self, link: Linearised | None) -> Weights:
        """After these results. With a `link` they are rewards, and otherwise targets."""
        earlier, before = self._earlier, self._before
        prior = before.dense.mean + self._offsets, before.variance
        targets = linearised_from(prior, self._results, link, self._solve)
        later = Weights(earlier.basis, self._solved, self._dense, earlier.independent.copy(), earlier.blocks.copy())
        if before.independent:
            self._teach_independent(later, targets, before.independent)
        if self._blocks:
            self._fix_blocks(later, targets)
        return later

    def _solve(self, targets: Groups) -> Callable[[], Moments]:
        residuals = targets.mean - self._offsets
        self._solved = self._information.plus(self._design, residuals, self._precisions(targets))
        self._dense = self._solved.solved()

        def moments() -> Moments:
            reading, kept = self._reading(), 1 / (1 + targets.weight * self._noise)
            return targets.mean - kept * (residuals - reading.mean), kept * self._noise + kept**2 * reading.variance

        return moments

    def _precisions(self, targets: Groups) -> Floats:
        return 1 / (1 / targets.weight + self._noise)

    def _reading(self) -> Reading:
        shared, own, by_arm = self._design
        return self._dense.read(shared, own, self._dense.products_of(own, by_arm, len(own)))

    def _teach_independent(self, later: Weights, targets: Groups, before: Contribution) -> None:
        actions, contexts, basis = self._before.actions, self._before.contexts, later.basis
        dense = self._reading()
        sums = targets.mean - self._offsets + before.mean - dense.mean
        noises = 1 / targets.weight + basis.least_noise + basis.remainder(actions, contexts) + dense.variance
        shares = before.variance(actions) / noises
        at_once = len(sums) if shares.sum() < SLIGHT_SHARE else RESULTS_TOGETHER
        for start in range(0, len(sums), at_once):
            rows = slice(start, start + at_once)
            if shares[rows].sum() < SLIGHT_SHARE:
                some_actions = Actions._make(field[rows] for field in actions)
                some_contexts = Contexts._make(None if field is None else field[rows] for field in contexts)
                later.independent.observe_together(some_actions, some_contexts, sums[rows], noises[rows])
                continue
            for row in range(len(sums))[rows]:
                weights = later.independent.touched(actions, contexts, row)
                surprise = sums.item(row) - sum(touched.mean for touched in weights)
                total = noises.item(row) + sum(touched.variance for touched in weights)
                for touched in weights:
                    touched.observe(surprise, total)

    def _fix_blocks(self, later: Weights, targets: Groups) -> None:
        """Note their effects, and solve again without weights for them."""
        shared = len(later.basis.shared)
        changes, variances = self._dense.weights[shared:], (self._dense.root[:, shared:] ** 2).sum(axis=0)
        moments = zip((self._effects + changes).tolist(), variances.tolist(), strict=True)
        later.blocks.update(zip(self._blocks, moments, strict=True))
        design = self._design._replace(shared=self._design.shared[:, :shared])
        residuals = targets.mean - self._offsets - self._in_block @ changes
        later.information = self._known.plus(design, residuals, self._precisions(targets))
        later.dense = later.information.solved()
