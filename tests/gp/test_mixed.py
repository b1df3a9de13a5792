"""The default model's kernel."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference import quick
from sklearn.gaussian_process.kernels import Matern

from kernelbandits.gp.kernels.mixed import Mixed

KERNEL = Mixed(np.array([False, True, False]), np.array([0.3, 2.0, 1.0]), 0.7, np.array([0.2, 0.5, 0.1]), 0.15)


def rows(seed, count=25):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.random(count), rng.integers(4, size=count), rng.random(count)])


def test_it_equals_the_sum_of_its_parts_on_one_hot_rows():
    X = rows(0)
    one_hot = np.eye(4)[X[:, 1].astype(int)]
    joint = Matern([0.3, 1.0, *[2.0] * 4], nu=2.5)(np.hstack([X[:, [0, 2]], one_hot]))
    first, last = (1 - 2 * np.abs(X[:, i, None] - X[:, i]) for i in (0, 2))
    expected = 0.7 * joint + 0.2 * first + 0.5 * one_hot @ one_hot.T + 0.1 * last + 0.15 * np.eye(len(X))
    np.testing.assert_allclose(KERNEL.matrix(X, X), expected, atol=1e-12)
    np.testing.assert_allclose(KERNEL.diagonal(X), expected.diagonal())


@quick
@given(st.integers(0, 1000), st.floats(0.1, 10))
def test_it_is_positive_definite_outside_the_ranges_too(seed, stretch):
    X = rows(seed) * [stretch, 1, -stretch]
    assert np.linalg.eigvalsh(KERNEL.matrix(X, X)).min() > 0


def test_its_frequencies_reproduce_it():
    X = rows(1, 12)
    phases = X @ KERNEL.frequencies(np.random.default_rng(0), 100_000)
    correlations = (np.cos(phases) @ np.cos(phases).T + np.sin(phases) @ np.sin(phases).T) / phases.shape[1]
    np.testing.assert_allclose(KERNEL.diagonal(X)[0] * correlations, KERNEL.matrix(X, X), atol=0.02)
