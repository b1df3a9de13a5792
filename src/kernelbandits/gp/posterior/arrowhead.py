"""The joint posterior of dense weights: some that all arms share, and some of each arm's own.

A result at arm a measures hᵀw + φᵀvₐ. The precision matrix then has the shape of an arrowhead, with a block for each
arm and a border for w. So given w the arms are independent:

    w ~ N(θ, SᵀS),        vₐ | w ~ N(cₐ − Bₐw, Pₐ),

and a result measures h̃ᵀw + φᵀcₐ + noise of variance φᵀPₐφ, where h̃ = h − Bₐᵀφ. This is exact, and with K arms, p own
weights and m shared ones a round costs O(Kp(p + m) + Km²). The full covariance would take (Kp + m)².
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from kernelbandits._blas import axpy
from kernelbandits._numeric import Floats, Ints, stable_order
from kernelbandits.gp.posterior.update import information, potter
from kernelbandits.spaces.points import NO_ARM

ByArm = list[tuple[int, Ints]]


def rows_by_arm(arms: Ints) -> ByArm:
    """The positions of each listed arm among these."""
    order = stable_order(arms - NO_ARM)
    starts = np.flatnonzero(np.diff(arms[order], prepend=NO_ARM))
    return list(zip(arms[order[starts]].tolist(), np.split(order, starts)[1:], strict=True))


class Design(NamedTuple):
    """What some results measure: a row of h and of φ for each, and the rows of each arm that has weights of its own."""

    shared: Floats
    own: Floats
    by_arm: ByArm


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
        return np.vecdot(self.factor, self.factor) + self.own_variance  # type: ignore[no-any-return]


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
        mean = effective @ self.weights + products[:, -1]
        return Reading(mean, effective @ self.root.T, products, effective, np.vecdot(products[:, :p], own))

    def products_of_all(self, own: Floats) -> Floats:
        """For every arm, and one φ."""
        count, rows, p = self.arms.shape
        return (self.arms.reshape(count * rows, p) @ own).reshape(count, rows)

    def products_of(self, own: Floats, by_arm: ByArm, count: int) -> Floats:
        """For so many points. They are 0 where there is no arm."""
        products = np.zeros((count, self.arms.shape[1]))
        for arm, rows in by_arm:
            products[rows] = (own[rows] if len(own) == count else own) @ self.arms[arm].T
        return products

    def observe(self, reading: Reading, row: int, arm: int, surprise: float, noise: float) -> None:
        """Condition on one result, which lay `surprise` above the mean at its row of the present `reading`."""
        direction = reading.factor[row]
        given_shared = noise + reading.own_variance.item(row)
        of_shared = float(direction @ direction)
        if arm != NO_ARM:
            p, change = self.arms.shape[2], -reading.products[row]
            change[p:-1] = reading.effective[row]
            change[-1] += surprise + reading.mean.item(row)
            _add_outer(self.arms[arm], 1 / given_shared, change, reading.products[row, :p])
        total = given_shared + of_shared
        column = direction @ self.root
        axpy(column, self.weights, len(column), surprise / total)
        _add_outer(self.root, potter(of_shared, given_shared / total), direction, column)
        self.gain += information(total - noise, noise)

    def aged(self, correlation: float, own_variances: Floats) -> "Arrowhead":
        """The Kalman filter's prediction, where each weight follows a stationary AR(1) process with this coefficient.

        The arms are then no longer quite independent given w. They are taken to be, which leaves the joint posterior of
        w and any one arm exact.
        """
        p, kept, identity = self.arms.shape[2], correlation**2, np.eye(len(self.root))
        covariance = kept * self.root.T @ self.root + (1 - kept) * identity
        inverse = _inverse_root(covariance)
        regression = identity - (1 - kept) * inverse.T @ inverse  # of correlation · w on the new w
        borders = self.arms[:, p:-1]
        arms = np.empty_like(self.arms)
        arms[:, p:-1] = regression @ borders
        arms[:, :p] = kept * self.arms[:, :p] + (1 - kept) * borders.transpose(0, 2, 1) @ arms[:, p:-1]
        arms[:, np.arange(p), np.arange(p)] += (1 - kept) * own_variances
        arms[:, -1] = correlation * (self.arms[:, -1] + self.weights @ (arms[:, p:-1] - borders))
        return Arrowhead(correlation * self.weights, np.ascontiguousarray(inverse @ covariance), arms, self.gain)


class Information(NamedTuple):
    """The same posterior by its precision matrix, in which results simply add up.

    Each matrix has one more column, which holds the precision times the mean.

    Attributes:
        shared: The block of w, of shape (m, m + 1).
        arms: For each arm, its own block and then its border, of shape (K, p, p + m + 1).
        prior_half_log_det: Half the logarithm of the determinant of the prior's precision.
    """

    shared: Floats
    arms: Floats
    prior_half_log_det: float

    @classmethod
    def of_prior(cls, shared: int, own_variances: Floats) -> "Information":
        """w has the prior N(0, I), and each own weight has its variance."""
        count, p = own_variances.shape
        arms = np.zeros((count, p, p + shared + 1))
        arms[:, np.arange(p), np.arange(p)] = 1 / own_variances
        return cls(np.eye(shared, shared + 1), arms, -0.5 * float(np.log(own_variances).sum()))

    @classmethod
    def of(cls, posterior: Arrowhead) -> "Information":
        """The inverse of `solved`. Its `prior_half_log_det` is whatever keeps the posterior's `gain`."""
        count, width, p = posterior.arms.shape
        inverse = _inverse_root(posterior.root.T @ posterior.root)
        shared = inverse.T @ np.column_stack([inverse, inverse @ posterior.weights])
        half_log_det = float(np.log(np.diagonal(inverse)).sum())
        arms = np.empty((count, p, width))
        if p:
            inverses = np.array([_inverse_root(block) for block in posterior.arms[:, :p]])
            half_log_det += float(np.log(np.diagonal(inverses, axis1=1, axis2=2)).sum())
            whitened = inverses @ posterior.arms[:, p:].transpose(0, 2, 1)
            arms[:] = inverses.transpose(0, 2, 1) @ np.concatenate([inverses, whitened], axis=2)
            borders = whitened.reshape(count * p, -1)
            shared += (borders.T @ borders)[:-1]
        return cls(shared, arms, half_log_det - posterior.gain)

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
        schur, half_log_det = self.shared, 0.0
        if p:
            inverses = np.array([_inverse_root(block) for block in self.arms[:, :, :p]])
            half_log_det = -float(np.log(np.diagonal(inverses, axis1=1, axis2=2)).sum())
            whitened = inverses @ self.arms[:, :, p:]
            arms[:, :p] = inverses.transpose(0, 2, 1) @ inverses
            arms[:, p:] = whitened.transpose(0, 2, 1) @ inverses
            borders = whitened.reshape(count * p, -1)
            schur = schur - (borders.T @ borders)[:-1]
        root = _inverse_root(schur[:, :-1])
        half_log_det -= float(np.log(np.diagonal(root)).sum())
        return Arrowhead(
            (root @ schur[:, -1]) @ root, np.ascontiguousarray(root), arms, half_log_det - self.prior_half_log_det
        )


def _add_outer(matrix: Floats, factor: float, left: Floats, right: Floats) -> None:
    """As `add_outer`, which takes twice as long on matrices of this size. BLAS is held to one thread here."""
    blas.dger(factor, right, left, 1, 1, matrix.T, 1, 1, 1)


def _inverse_root(matrix: Floats) -> Floats:
    """The lower triangular S whose SᵀS is the inverse."""
    upper, failed = lapack.dpotrf(matrix.T, lower=False, clean=True)
    if failed:
        raise np.linalg.LinAlgError("the posterior's matrix is not positive definite")
    return lapack.dtrtri(upper, lower=False, overwrite_c=True)[0].T  # type: ignore[no-any-return]
