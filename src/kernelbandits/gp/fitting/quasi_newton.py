"""L-BFGS-B, preconditioned by an estimate of the loss's curvature.

Many results fix some directions of θ to a hundredth, and leave others as loose as their priors. L-BFGS-B starts from
equal curvature in all directions, and would spend most of its steps learning otherwise.
"""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats

# A slope of 0.4 is far inside the parameters' own uncertainty, and the next fit goes on from here.
OPTIONS = {"maxiter": 40, "maxfun": 60, "factr": 0.0, "pgtol": 0.4}

Loss = Callable[[Floats], tuple[float, Floats]]
"""Gives its value at some θ, and its gradient."""


def minimise(loss: Loss, start: Floats, bounds: Floats, curvature: Floats) -> tuple[Floats, float]:
    """The θ at which a local search ends, and its loss. `bounds` has a row for each parameter, and holds the `start`.

    The search is in u, where θ = start + curvature^(−½) u. It knows the exact bounds of a parameter whose row of
    `curvature` is 0 off the diagonal. The others are clipped to theirs, which should therefore be far away.
    """
    from scipy.optimize import fmin_l_bfgs_b

    values, vectors = np.linalg.eigh(curvature)
    steps = vectors / np.sqrt(values) @ vectors.T
    lowest, highest = bounds.T

    def theta_at(u: Floats) -> Floats:
        return np.minimum(np.maximum(start + steps @ u, lowest), highest)  # type: ignore[no-any-return]

    def loss_at(u: Floats) -> tuple[float, Floats]:
        value, gradient = loss(theta_at(u))
        return value, steps @ gradient

    reach = (bounds - start[:, None]) / np.diagonal(steps)[:, None]
    u, value, _ = fmin_l_bfgs_b(loss_at, np.zeros(len(start)), bounds=reach, **OPTIONS)
    return theta_at(u), value
