"""The quicker ways for large matrices, against the plain ones."""

import numpy as np
import pytest
from scipy import linalg

from kernelbandits.gp.kernels.contextual import Contextual, Side
from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.posterior.update import MANY_ROWS, solve

SIDE = Side(np.array([1.5]), np.array([0.3]), 0.7)
KERNELS = [
    Mixed(np.array([False, True, False, True]), np.array([0.3, 2.0, 0.5, 1.0]), 0.7, np.full(4, 0.2), 0.1),
    Contextual(SIDE, SIDE, np.arange(1, 6) / 10, 0.4),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=["mixed", "contextual"])
def test_a_large_kernel_matrix_is_its_rows(kernel):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(601), rng.integers(3, size=601), rng.random(601), rng.integers(4, size=601)])
    rows = np.vstack([kernel.matrix(x[None], X[:500]) for x in X])
    np.testing.assert_allclose(kernel.matrix(X, X[:500]), rows, rtol=1e-12)


@pytest.mark.parametrize("noises", [(1.0, 1.0, 1.0), (1e-13, 1.0, 1.0), (1.0, 1e-13, 1.0)], ids=repr)
def test_many_results_give_the_least_squares_solution_however_small_the_noise(noises):
    """Each part sees only some directions, so where the noise is tiny the normal equations would lose the others."""
    rng, size = np.random.default_rng(0), 12
    truth, parts = rng.standard_normal(size), []
    for count, noise in zip((MANY_ROWS, MANY_ROWS, 50), noises, strict=True):
        features = rng.standard_normal((size, 3)) @ rng.standard_normal((3, count))
        parts.append((features, truth @ features + rng.normal(0, noise**0.5, count), np.full(count, noise)))
    design = np.vstack([np.eye(size), *((features / np.sqrt(noise)).T for features, _, noise in parts)])
    targets = np.concatenate([np.zeros(size), *(residuals / np.sqrt(noise) for _, residuals, noise in parts)])
    left, values, right = linalg.svd(design, full_matrices=False)

    weights, root, gain = solve(size, parts)
    np.testing.assert_allclose(weights, (targets @ left / values) @ right, atol=1e-5)
    np.testing.assert_allclose(root.T @ root, right.T / values**2 @ right, atol=1e-5)
    assert gain == pytest.approx(np.log(values).sum(), abs=1e-5)
