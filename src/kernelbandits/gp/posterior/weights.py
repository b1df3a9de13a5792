"""The posterior of all the weights of a `Basis`: the dense ones, the independent ones, and the effects of blocks."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.arrowhead import Arrowhead, Information, Reading, rows_by_arm
from kernelbandits.gp.posterior.basis import Actions, Basis, Contexts
from kernelbandits.gp.posterior.independent import Contribution, Independent
from kernelbandits.gp.posterior.pooling import NO_BLOCK
from kernelbandits.spaces.points import NO_ARM


class Marginals(NamedTuple):
    """The posterior of f at some actions, which are in one context or each in its own.

    Attributes:
        dense: That of the dense weights' part.
        independent: The contribution of the independent weights; None if there is none.
        noise: The variance of all but the dense weights' part, which those weights take for noise.
    """

    actions: Actions
    contexts: Contexts
    dense: Reading
    independent: Contribution | None
    noise: Floats
    mean: Floats
    variance: Floats


class Joint(NamedTuple):
    """How f varies together at the points of some `marginals`.

    In one context that is as the model has it. Across contexts it is so only for the dense weights. The rest is taken
    to be perfectly correlated there, so that the variance of a sum is never too small.

    Attributes:
        factor: Rows whose products are the covariances that are due to shared weights.
        own: The standard deviation that is each point's own, but for its arm's dense weights.
        own_dense: The count of those.
    """

    marginals: Marginals
    factor: Floats
    own: Floats
    own_dense: int

    def covariance(self, other: "Joint", row: int) -> Floats:
        """Of each point with a different one, at some row of `other`."""
        features, arm = self.marginals.contexts.features, other.marginals.actions.arms.item(row)
        of_arm = features[:, : self.own_dense] @ other.marginals.dense.products[row, : self.own_dense]
        has_arm = (self.marginals.actions.arms == arm) & (arm != NO_ARM)
        return self.factor @ other.factor[row] + has_arm * (of_arm + self.own * other.own[row])  # type: ignore[no-any-return]

    def draw(self, shared: Floats, rng: np.random.Generator) -> Floats:
        """Of f − μ at different arms, given a standard normal for each column of the `factor`."""
        own = np.sqrt(np.abs(self.marginals.dense.own_variance) + self.own**2)
        return self.factor @ shared + own * rng.standard_normal(len(own))


@dataclass(eq=False)
class Weights:
    """The three kinds are taken to be independent of each other. A result moves each by its share of the variance.

    Attributes:
        information: The dense weights as of the last build; None if they have aged since.
        blocks: The mean and the variance of each block's effect.
    """

    basis: Basis
    information: Information | None
    dense: Arrowhead
    independent: Independent
    blocks: dict[int, tuple[float, float]]

    @classmethod
    def of_prior(cls, basis: Basis) -> "Weights":
        information = Information.of_prior(len(basis.shared), basis.own_variances)
        return cls(basis, information, information.at_prior(), Independent(basis), {})

    def copy(self) -> "Weights":
        return replace(self, dense=self.dense.copy(), independent=self.independent.copy(), blocks=self.blocks.copy())

    def aged(self, decay: float) -> "Weights":
        """After f has drifted so far that its correlation with what it was is exp(−decay)."""
        dense = self.dense.aged(math.exp(-decay), self.basis.own_variances)
        return Weights(self.basis, None, dense, self.independent.aged(decay), self.blocks.copy())

    def effect_of(self, block: int) -> tuple[float, float]:
        return self.blocks.get(block, (0.0, self.basis.prior.block_variance))

    def marginals(self, actions: Actions, contexts: Contexts) -> Marginals:
        basis = self.basis
        own = contexts.features[:, : basis.own_dense]
        if actions is basis.kept_arms and len(own) == 1 and basis.own_dense:
            products = self.dense.products_of_all(own[0])
        else:
            products = self.dense.products_of(
                own, rows_by_arm(actions.arms) if basis.own_dense else [], len(actions.arms)
            )
        dense = self.dense.read(actions.loadings * contexts.features.take(basis.shared, axis=1), own, products)
        mean, noise = dense.mean + actions.level, basis.remainder(actions, contexts)
        if independent := self.independent.contribution(actions, contexts):
            mean += independent.mean
            noise = noise + independent.variance(actions)
        return Marginals(actions, contexts, dense, independent, noise, mean, dense.variance + noise)

    def observe(self, marginals: Marginals, row: int, target: float | None, precision: float, block: int) -> None:
        """Condition on a result at one row of the present `marginals`. With no target, the means stay."""
        surprise = 0.0 if target is None else target - marginals.mean.item(row)
        noise, variance = 1 / precision + self.basis.least_noise, marginals.variance.item(row)
        if block != NO_BLOCK and target is not None:
            effect, of_effect = self.effect_of(block)
            surprise -= effect
            noise += of_effect
            gain = of_effect / (noise + variance)
            self.blocks[block] = effect + gain * surprise, of_effect * (1 - gain)
        if marginals.independent:
            for touched in self.independent.touched(marginals.actions, marginals.contexts, row):
                touched.observe(surprise, noise + variance)
        arm = marginals.actions.arms.item(row) if self.basis.own_dense else NO_ARM
        self.dense.observe(marginals.dense, row, arm, surprise, noise + marginals.noise.item(row))

    def joint(self, marginals: Marginals) -> Joint:
        variances = self.basis.shared_remainder(marginals.contexts)
        if marginals.independent:
            variances = variances + marginals.independent.shared
        loadings = marginals.actions.features * np.sqrt(np.abs(variances))
        own = np.sqrt(np.abs(marginals.noise - np.vecdot(loadings, loadings)))
        return Joint(marginals, np.hstack([marginals.dense.factor, loadings]), own, self.basis.own_dense)
