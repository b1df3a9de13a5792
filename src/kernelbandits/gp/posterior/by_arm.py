"""The posterior of a `Basis` as a linear model for each arm, which is how a frozen policy holds it.

Its features are the smooth ones of the basis, the scaled numbers of the context, and a 1. The remainder is left out,
since no result could teach it.
"""

from collections.abc import Iterator

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.posterior.independent import ByArm
from kernelbandits.gp.posterior.on_basis import BasisPosterior

_ALL = slice(None)


def square_root(covariance: Floats) -> Floats:
    """The symmetric one, which exists even where rounding has left an eigenvalue below 0."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0.0)) @ vectors.T  # type: ignore[no-any-return]


class ArmWeights:
    """Of a posterior on a basis, with listed arms.

    Attributes:
        size: The number of features.
    """

    def __init__(self, posterior: Posterior) -> None:
        assert isinstance(posterior, BasisPosterior)
        self.basis = basis = posterior.weights.basis
        self._dense, self._independent = posterior.weights.dense, posterior.weights.independent
        self._arms = basis.every_arm
        self._sets = self._independent.of_features(self._arms)
        self.size = basis.to_smooth.shape[1] + len(basis.directions) + 1

    def mean(self) -> Floats:
        """Of shape (arms, features)."""
        dense, own = self._dense, self.basis.own_dense
        on_basis = np.array([dense.weights @ self._from_shared(arm) for arm in range(self.basis.arm_count)])
        on_basis[:, :own] += dense.arms[:, -1] if own else 0.0
        on_basis[:, 0] += self._arms.level
        return sum((self._mapped(each.mean, columns) for columns, each in self._sets), self._mapped(on_basis))

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws of the weights less their mean, of shape (arms, count, features)."""
        dense, own = self._dense, self.basis.own_dense
        shared = rng.standard_normal((count, len(dense.root))) @ dense.root
        on_basis = np.array([shared @ self._from_shared(arm) for arm in range(self.basis.arm_count)])
        for arm, block in enumerate(dense.arms if own else ()):
            on_basis[arm, :, :own] += rng.standard_normal((count, own)) @ square_root(block[:own])
        errors = (self._mapped(each.errors(count, rng), columns) for columns, each in self._sets)
        return sum(errors, self._mapped(on_basis))

    def covariance(self, arm: int) -> Floats:
        """Of one arm's weights."""
        own, factor = self.basis.own_dense, self._dense.root @ self._from_shared(arm)
        on_basis = factor.T @ factor
        on_basis[:own, :own] += self._dense.arms[arm, :own] if own else 0.0
        parts = [(_ALL, on_basis), *((columns, np.diag(each.variance(arm))) for columns, each in self._sets)]
        return sum(self._mapped(self._mapped(matrix, columns).T, columns) for columns, matrix in parts)  # type: ignore[return-value]

    def of_ids(self) -> Iterator[tuple[list[float], ByArm]]:
        """For each id of the context, the values that have results. The weights have one more column, for any other."""
        return self._independent.of_ids(self._arms)

    def _from_shared(self, arm: int) -> Floats:
        """What a unit of each shared weight adds to an arm's weights on the basis."""
        basis, own = self.basis, self.basis.own_dense
        matrix = np.zeros((len(basis.shared), len(basis.context_parts)))
        matrix[np.arange(len(matrix)), basis.shared] = self._arms.loadings[arm]
        matrix[:, :own] -= self._dense.arms[arm, own:-1] if own else 0.0
        return matrix

    def _mapped(self, weights: Floats, columns: Ints | slice | None = _ALL) -> Floats:
        """From weights on the context features of the basis, or on some `columns`; with None, on the residual."""
        directions, smooth = self.basis.directions, self.basis.to_smooth.shape[1]
        mapped = np.zeros((*weights.shape[:-1], self.size))
        if columns is None:
            mapped[..., smooth:-1] = weights - weights @ directions @ directions.T
            return mapped
        whole = np.zeros((*weights.shape[:-1], len(self.basis.context_parts)))
        whole[..., columns] = weights
        constant, linear, mapped[..., :smooth] = np.split(whole, [1, 1 + directions.shape[1]], axis=-1)
        mapped[..., smooth:] = np.concatenate([linear @ directions.T, constant], axis=-1)
        return mapped
