"""The default model's kernel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import quick
from sklearn.gaussian_process.kernels import Matern

from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.kernels.pairs import Pairs, Room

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


@pytest.mark.parametrize(("inputs", "room"), [(3, 10**6), (3, 0), (70, 10**6), (70, 0)])
def test_the_matrix_from_pairs_is_the_matrix_and_its_slopes_are_finite_differences(inputs, room):
    rng = np.random.default_rng(inputs)
    is_category = np.arange(inputs) % 3 == 1
    X = np.where(is_category, rng.integers(3, size=(9, inputs)), rng.uniform(-0.2, 1.2, (9, inputs)))
    X[8] = X[0]
    weights = rng.normal(size=(9, 9))

    def kernel(logs):
        values = np.exp(logs)
        return Mixed(is_category, inputs**0.5 * values[:inputs], values[inputs], values[inputs + 1 : -1], values[-1])

    logs = rng.normal(0, 0.3, 2 * inputs + 2)
    gram, pullback = kernel(logs).gram(Pairs(X, is_category, Room(room)))
    np.testing.assert_allclose(gram, kernel(logs).matrix(X, X), atol=1e-12)
    moved = [kernel(logs + step).matrix(X, X) - kernel(logs - step).matrix(X, X) for step in 1e-5 * np.eye(len(logs))]
    np.testing.assert_allclose(np.hstack(pullback(weights)), np.tensordot(moved, weights) / 2e-5, atol=1e-6)
