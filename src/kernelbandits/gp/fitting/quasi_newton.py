"""Two local searches within bounds: L-BFGS-B for a cheap loss, and a trust region for a costly one."""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats

IMPOSSIBLE = 1e100  # the loss where it cannot be computed; L-BFGS-B needs it finite
MAX_EVALUATIONS = 60
MAX_STEPS = 40
LEAST_SLOPE = 0.4  # at which L-BFGS-B stops; it is well inside the parameters' own uncertainty

FIRST_RADIUS = 1.0  # in each parameter, which is a logarithm
FIRST_CURVATURE = 10.0  # from the second step on, in each direction that no step has taken; SciPy starts with 1
LEAST_CURVATURE = 1e-3  # rounding can leave the BFGS matrix with none

Loss = Callable[[Floats], tuple[float, Floats]]
"""Gives its value at some θ, and its gradient."""


def minimise(loss: Loss, start: Floats, bounds: Floats) -> Floats:
    """The θ at which L-BFGS-B ends. `bounds` has a row for each parameter."""
    return _by_l_bfgs_b(loss, start, bounds, MAX_EVALUATIONS, LEAST_SLOPE)


def minimise_briefly(loss: Loss, start: Floats, bounds: Floats, evaluations: int) -> Floats:
    """The same in about so many `evaluations`, of a loss that remembers them.

    Within bounds, the first step of L-BFGS-B is the whole gradient. That could leave it far out in the flat tail of a
    prior, with no time to come back. So the loss is scaled to make that step at most 1 in each parameter.
    """
    scale = max(float(np.abs(loss(start)[1]).max()), 1.0)

    def scaled(theta: Floats) -> tuple[float, Floats]:
        value, gradient = loss(theta)
        return value / scale, gradient / scale

    return _by_l_bfgs_b(scaled, start, bounds, evaluations, LEAST_SLOPE / scale)


def _by_l_bfgs_b(loss: Loss, start: Floats, bounds: Floats, evaluations: int, least_slope: float) -> Floats:
    from scipy.optimize import fmin_l_bfgs_b

    options = {"maxiter": MAX_STEPS, "maxfun": evaluations, "factr": 0.0, "pgtol": least_slope}
    return fmin_l_bfgs_b(loss, start, bounds=bounds, **options)[0]  # type: ignore[no-any-return]


class TrustRegion:
    """BFGS in a trust region that is a box.

    Many results fix some directions of θ to a hundredth and leave others as loose as their priors, so most steps of a
    search go into learning the curvature. That is kept from one call of `minimise` to the next. So after a search on a
    cheap estimate of a loss, a few steps on the loss itself are enough.
    """

    def __init__(self, bounds: Floats) -> None:
        from scipy.optimize import BFGS

        self._bounds = bounds
        self._hessian = BFGS("damp_update", init_scale=FIRST_CURVATURE)
        self._hessian.initialize(len(bounds), "hess")

    def minimise(self, loss: Loss, start: Floats, least_fall: float, evaluations: int = MAX_EVALUATIONS) -> Floats:
        """The best θ found. It stops after the `evaluations`, or if it expects a step to fall by under `least_fall`."""
        theta, radius = start, FIRST_RADIUS
        value, gradient = loss(theta)
        for _ in range(evaluations - 1):
            step, expected_fall = self._step(theta, gradient, radius)
            if expected_fall < least_fall:
                break
            new_value, new_gradient = loss(theta + step)
            share, length = (value - new_value) / expected_fall, np.abs(step).max()
            radius = max(radius, 2 * length) if share > 3 / 4 else radius if share > 1 / 4 else length / 2
            if new_value < IMPOSSIBLE:
                self._hessian.update(step, new_gradient - gradient)
            if new_value < value:
                theta, value, gradient = theta + step, new_value, new_gradient
        return theta

    def _step(self, theta: Floats, gradient: Floats, radius: float) -> tuple[Floats, float]:
        """The s that minimises gᵀs + ½ sᵀHs within the radius and the bounds, and how far that falls."""
        from scipy.optimize import lsq_linear

        values, vectors = np.linalg.eigh(self._hessian.get_matrix())
        scales = np.sqrt(np.maximum(values, LEAST_CURVATURE))
        target = -(gradient @ vectors) / scales
        reach = (self._bounds.T - theta).clip(-radius, radius)
        solved = lsq_linear((vectors * scales).T, target, tuple(reach), method="bvls")
        return solved.x, target @ target / 2 - solved.cost
