"""The joint posterior of dense weights: some that all arms share, and some of each arm's own.

A result at arm a measures hᵀw + φᵀvₐ. The precision matrix then has the shape of an arrowhead, with a block for each
arm and a border for w. So given w the arms are independent:

    w ~ N(θ, SᵀS),        vₐ | w ~ N(cₐ − Bₐw, Pₐ),

and a result measures h̃ᵀw + φᵀcₐ + noise of variance φᵀPₐφ, where h̃ = h − Bₐᵀφ. This is exact, and with K arms, p own
weights and m shared ones a round costs O(Kp(p + m) + Km²). The full covariance would take (Kp + m)².
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Floats, Ints, add_outer
from kernelbandits.gp.posterior.update import information, potter


class Design(NamedTuple):
    """What some results measure: a row of h and of φ for each, and the rows of each arm that has weights of its own."""

    shared: Floats
    own: Floats
    by_arm: list[tuple[int, Ints]]


class Reading(NamedTuple):
    """The posterior of hᵀw + φᵀvₐ at some points.

    Attributes:
        factor: The rows Sh̃, whose products are the covariances that are due to w.
        products: For each point, Pₐφ, Bₐᵀφ and cₐᵀφ in one row.
        effective: The rows h̃.
        own_variance: φᵀPₐφ.
    """

    mean: Floats
    factor: Floats
    products: Floats
    effective: Floats
    own_variance: Floats

    @property
    def variance(self) -> Floats:
        return np.einsum("ij,ij->i", self.factor, self.factor) + self.own_variance  # type: ignore[no-any-return]


class Arrowhead:
    """The form above. `arms` stacks Pₐ, Bₐᵀ and cₐᵀ for each arm, so that one product with φ gives all three."""

    def __init__(self, weights: Floats, root: Floats, arms: Floats, gain: float) -> None:
        self.weights = weights
        self.root = root
        self.arms = arms
        self.gain = gain

    def copy(self) -> "Arrowhead":
        return Arrowhead(self.weights.copy(), self.root.copy(), self.arms.copy(), self.gain)

    def read(self, shared: Floats, own: Floats, products: Floats) -> Reading:
        """Given the `products` of each point. `own` may have one row for all."""
        p = own.shape[1]
        effective = shared - products[:, p:-1]
        own_variance = products[:, :p] @ own[0] if len(own) == 1 else np.einsum("ij,ij->i", products[:, :p], own)
        mean = effective @ self.weights + products[:, -1]
        return Reading(mean, effective @ self.root.T, products, effective, own_variance)

    def products_in(self, own: Floats, arms: Ints | slice) -> Floats:
        """For some arms, and one φ."""
        stacked = self.arms[arms]
        count, rows, p = stacked.shape
        return (stacked.reshape(count * rows, p) @ own).reshape(count, rows)

    def products_of(self, design: Design) -> Floats:
        products = np.zeros((len(design.own), self.arms.shape[1]))
        for arm, rows in design.by_arm:
            products[rows] = design.own[rows] @ self.arms[arm].T
        return products

    def observe(self, reading: Reading, arm: int | None, surprise: float, noise: float) -> None:
        """Condition on one result, which lay `surprise` above the mean of its `reading`."""
        direction, effective = reading.factor[0], reading.effective[0]
        given_shared = noise + reading.own_variance.item()
        of_shared = float(direction @ direction)
        if arm is not None:
            spread = reading.products[0, : self.arms.shape[2]]
            change = np.concatenate([-spread, effective, [surprise + float(effective @ self.weights)]])
            add_outer(self.arms[arm], 1 / given_shared, change, spread)
        total = given_shared + of_shared
        column = direction @ self.root
        self.weights += column * (surprise / total)
        add_outer(self.root, potter(of_shared, given_shared / total), direction, column)
        self.gain += information(total - noise, noise)


class Information(NamedTuple):
    """The same posterior by its precision matrix, in which results simply add up.

    Each matrix has one more column, which holds the precision times the mean.

    Attributes:
        shared: The block of w, of shape (m, m + 1).
        arms: For each arm, its own block and then its border, of shape (K, p, p + m + 1).
        prior_volume: Half the logarithm of the determinant of the prior's precision.
    """

    shared: Floats
    arms: Floats
    prior_volume: float

    @classmethod
    def of_prior(cls, shared: int, own_variances: Floats) -> "Information":
        """w has the prior N(0, I), and each own weight has its variance."""
        count, p = own_variances.shape
        arms = np.zeros((count, p, p + shared + 1))
        arms[:, np.arange(p), np.arange(p)] = 1 / own_variances
        return cls(np.eye(shared, shared + 1), arms, -0.5 * float(np.log(own_variances).sum()))

    def at_prior(self) -> Arrowhead:
        """What `solved` gives while there is no result."""
        count, p, width = self.arms.shape
        arms = np.zeros((count, width, p))
        arms[:, np.arange(p), np.arange(p)] = 1 / self.arms[:, np.arange(p), np.arange(p)]
        return Arrowhead(np.zeros(len(self.shared)), np.eye(len(self.shared)), arms, 0.0)

    def widened(self, variances: Floats) -> "Information":
        """With more shared weights after the others, whose priors have these variances and a mean of 0."""
        m, more = len(self.shared), len(variances)
        shared = np.insert(self.shared, [m] * more, 0.0, axis=1)
        added = np.hstack([np.zeros((more, m)), np.diag(1 / variances), np.zeros((more, 1))])
        arms = np.insert(self.arms, [self.arms.shape[2] - 1] * more, 0.0, axis=2)
        return self._replace(shared=np.vstack([shared, added]), arms=arms)

    def plus(self, design: Design, targets: Floats, precisions: Floats) -> "Information":
        p = design.own.shape[1]
        scaled = np.column_stack([design.own, design.shared, targets]) * np.sqrt(precisions)[:, None]
        arms = self.arms.copy()
        for arm, rows in design.by_arm:
            own = scaled[rows]
            arms[arm] += own[:, :p].T @ own
        border = np.ascontiguousarray(scaled[:, p:])
        return self._replace(shared=self.shared + (border.T @ border)[:-1], arms=arms)

    def solved(self) -> Arrowhead:
        count, p, width = self.arms.shape
        arms = np.empty((count, width, p))
        schur, volume = self.shared, 0.0
        if p:
            inverses = np.array([_inverse_root(block) for block in self.arms[:, :, :p]])
            volume = -float(np.log(np.diagonal(inverses, axis1=1, axis2=2)).sum())
            whitened = inverses @ self.arms[:, :, p:]
            arms[:, :p] = inverses.transpose(0, 2, 1) @ inverses
            arms[:, p:] = whitened.transpose(0, 2, 1) @ inverses
            borders = whitened.reshape(count * p, -1)
            schur = schur - (borders.T @ borders)[:-1]
        root = _inverse_root(schur[:, :-1])
        volume -= float(np.log(np.diagonal(root)).sum())
        return Arrowhead((root @ schur[:, -1]) @ root, root, arms, volume - self.prior_volume)


def _inverse_root(precision: Floats) -> Floats:
    """The lower triangular S whose SᵀS is the inverse."""
    upper, failed = lapack.dpotrf(precision.T, lower=False, clean=True)
    if failed:
        raise np.linalg.LinAlgError("the posterior's precision matrix is not positive definite")
    return lapack.dtrtri(upper, lower=False, overwrite_c=True)[0].T  # type: ignore[no-any-return]
