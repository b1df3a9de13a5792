"""L-BFGS-B: plain, or for a start near the minimum, preconditioned by an estimate of the loss's curvature.

Many results fix some directions of θ to a hundredth, and leave others as loose as their priors. L-BFGS-B starts from
equal curvature in all directions, and would spend most of its steps learning otherwise. But the curvature far from the
minimum says nothing of that near it, and a search that goes by it can stop much too soon.
"""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats

# A slope of 0.4, in the coordinates of the search, is well inside the parameters' own uncertainty.
OPTIONS = {"maxiter": 40, "maxfun": 60, "factr": 0.0, "pgtol": 0.4}

Loss = Callable[[Floats], tuple[float, Floats]]
"""Gives its value at some θ, and its gradient."""


class _FarFromMinimum(Exception):
    pass


def minimise(loss: Loss, start: Floats, bounds: Floats) -> Floats:
    """The θ at which a local search ends. `bounds` has a row for each parameter."""
    from scipy.optimize import fmin_l_bfgs_b

    return fmin_l_bfgs_b(loss, start, bounds=bounds, **OPTIONS)[0]  # type: ignore[no-any-return]


def refine(loss: Loss, start: Floats, bounds: Floats, curvature: Floats, give_up_below: float) -> Floats | None:
    """A preconditioned search. It gives None once the loss falls so low that the `start` was not near the minimum.

    The search is in u, where θ = start + curvature^(−½) u. Bounds on θ are bounds on u only for a parameter whose row
    of `curvature` is 0 off the diagonal. Any other is clipped, and the search may stop early if it reaches its bound.
    """
    values, vectors = np.linalg.eigh(curvature)
    steps = vectors / np.sqrt(values) @ vectors.T

    def theta_at(u: Floats) -> Floats:
        return (start + steps @ u).clip(*bounds.T)  # type: ignore[no-any-return]

    def loss_at(u: Floats) -> tuple[float, Floats]:
        value, gradient = loss(theta_at(u))
        if value < give_up_below:
            raise _FarFromMinimum
        return value, steps @ gradient

    reach = (bounds - start[:, None]) * np.sqrt(np.diagonal(curvature))[:, None]
    try:
        u = minimise(loss_at, np.zeros(len(start)), reach)
    except _FarFromMinimum:
        return None
    return theta_at(u)
