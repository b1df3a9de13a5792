"""Kernels against mpmath and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, OwnMatern, assert_posterior, line, matern, matern52, quick, squared_exponential, stated
from sklearn.gaussian_process import kernels as sk

import kernelbandits as kb
from kernelbandits.gp.kernels.binding import bind_arrays
from kernelbandits.gp.kernels.features import random_features

X, Y = np.random.default_rng(0).random((7, 3)), np.random.default_rng(1).random((5, 3))
LENGTHS = [0.3, 1.0, 2.5]


@pytest.mark.parametrize("nu", [0.01, 0.3, 0.5, 1, 1.5, 2, 2.5, 3.7, 19.99, 20, 20.01, 35.5, 171.7, 1000])
def test_matern_equals_its_definition(nu):
    r = np.array([0, 1e-100, 1e-14, 1e-8, 1e-3, 0.1, 0.7, 2, 5, 12])
    expected = [matern(nu, each) for each in r]
    np.testing.assert_allclose(kb.Matern(nu, 1.0)([0.0], r)[0], expected, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("nu", [1e9, 1e15, 1e100])
def test_matern_tends_to_the_squared_exponential(nu):
    np.testing.assert_allclose(kb.Matern(nu, 0.4)(X, Y), squared_exponential(0.4)(X, Y), atol=1e-8)


@pytest.mark.parametrize("nu", [0.3, 0.5, 2.5, 7, 50])
def test_matern_is_one_at_no_distance_and_vanishes_far_away(nu):
    assert kb.Matern(nu, 1.0)([0.0], [0.0, 1e6, 1e200]).tolist() == [[1.0, 0.0, 0.0]]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (kb.SquaredExponential(0.4), sk.RBF(0.4)),
        (kb.SquaredExponential(LENGTHS), sk.RBF(LENGTHS)),
        *[(kb.Matern(nu, LENGTHS), sk.Matern(LENGTHS, nu=nu)) for nu in (0.5, 1.5, 2.5, 0.8, 4.2)],
        (kb.Linear(), sk.DotProduct(0)),
        (2.0 * kb.Matern(1.5, 0.3) + kb.Linear(), 2.0 * sk.Matern(0.3, nu=1.5) + sk.DotProduct(0)),
        (np.float64(3) * (kb.Linear() * kb.SquaredExponential(1)) * 2, 6.0 * sk.DotProduct(0) * sk.RBF(1)),
    ],
)
def test_kernels_equal_scikit_learn(ours, theirs):
    np.testing.assert_allclose(ours(X, Y), theirs(X, Y), rtol=1e-12)
    np.testing.assert_allclose(ours.diagonal(X), theirs.diag(X), rtol=1e-12)


def test_columns_restrict_a_kernel():
    kernel = kb.Matern(2.5, [0.2, 0.7], columns=["x2", "x0"]) * kb.Linear(columns="x1")
    expected = matern52([0.2, 0.7])(X[:, [2, 0]], Y[:, [2, 0]]) * np.outer(X[:, 1], Y[:, 1])
    np.testing.assert_allclose(kernel(X, Y), expected)


def test_a_large_offset_costs_no_digits():
    steps = np.arange(5.0)
    np.testing.assert_allclose(kb.Matern(2.5, 3.0)(steps + 1.7e12), matern52(3.0)(steps, steps), rtol=1e-13)


@quick
@given(st.floats(0.05, 300), st.floats(0.01, 100), st.integers(0, 99))
def test_matern_is_positive_semi_definite(nu, lengthscale, seed):
    gram = kb.Matern(nu, lengthscale)(np.random.default_rng(seed).random((20, 2)))
    assert np.allclose(gram, gram.T) and (np.diagonal(gram) == 1).all() and np.linalg.eigvalsh(gram)[0] > -1e-11


def test_precomputed_is_indexed_by_arm_and_keeps_its_own_copy():
    matrix = X @ X.T
    kernel, expected = kb.Precomputed(matrix), matrix[np.ix_([4, 0], [1, 1, 6])]
    matrix[:] = 0
    np.testing.assert_allclose(kernel([4, 0], [1, 1, 6]), expected)


def test_a_stated_kernel_sees_logarithms_and_one_hot_text():
    space = {"rate": kb.Real(1e-3, 10, log=True), "kind": kb.Choice(["a", "b", "c"]), "n": kb.Integer(0, 9)}
    bandit = kb.Bandit(space, model=stated(kernel=kb.Matern(2.5, [2.0, 1.5, 4.0])))
    points = [{"rate": r, "kind": k, "n": n} for r, k, n in [(0.01, "a", 1), (1, "c", 5), (0.1, "b", 2), (5, "a", 9)]]
    features = np.array([[np.log(p["rate"]), *(p["kind"] == k for k in "abc"), p["n"]] for p in points])
    bandit.observe(points[0], 1.0)
    bandit.observe(points[1], -0.5)
    dense = Dense(matern52([2.0, 1.5, 1.5, 1.5, 4.0]), features[:2], [1.0, -0.5], 0.01, features)
    assert_posterior(bandit.predict(points), dense)


@pytest.mark.parametrize(
    "kernel",
    [
        kb.SquaredExponential(LENGTHS),
        kb.Matern(0.5, 0.5),
        kb.Matern(2.5, 0.5, columns=["x1"]),
        0.5 * kb.Matern(1.5, 0.5) + 0.2 * kb.Linear(),
        kb.Matern(2.5, 0.5) * kb.SquaredExponential(1.0),
        OwnMatern(),
    ],
)
def test_random_features_average_to_the_kernel(kernel):
    features = random_features(bind_arrays(kernel, 3), X, 40_000, np.random.default_rng(0))(X, np.float64)
    np.testing.assert_allclose(features @ features.T / 40_000, kernel(X), atol=0.04)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Matern(0, 1.0), "nu"),
        (lambda: kb.Matern(np.inf, 1.0), "nu"),
        (lambda: kb.Matern(2.5, 0.0), "lengthscale"),
        (lambda: kb.SquaredExponential([1, np.nan]), "lengthscale"),
        (lambda: kb.SquaredExponential("wide"), "lengthscale"),
        (lambda: kb.SquaredExponential()(X), "lengthscale"),
        (lambda: kb.SquaredExponential([1, 2])(X), "lengthscale"),
        (lambda: kb.Linear()(X, Y[:, :2]), "columns"),
        (lambda: kb.Linear()([np.nan]), "finite"),
        (lambda: -1 * kb.Linear(), "positive"),
        (lambda: kb.Precomputed([[1, 2], [2, 1]]), "positive semi-definite"),
        (lambda: kb.Precomputed([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: kb.Precomputed(np.ones((2, 3))), "square"),
        (lambda: kb.Precomputed(np.eye(2))([2]), "arms"),
        (lambda: kb.Bandit(line(3), model=stated(kernel=kb.Precomputed(np.eye(2)))), "per arm"),
        (lambda: kb.Bandit({"x": kb.Real(0, 1)}, model=stated(kernel=kb.Precomputed(np.eye(2)))), "Arms"),
        (lambda: kb.Bandit(line(3), model=stated(kernel=kb.Linear(columns=["z"]))), "'z'"),
    ],
)
def test_bad_kernels_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (lambda X, Y: np.ones(len(X)), "Faulty.*shape"),
        (lambda X, Y: np.full((len(X), len(Y)), np.nan), "Faulty.*NaN"),
        (lambda X, Y: 1 + np.abs(X - Y.T), "positive semi-definite"),
    ],
)
def test_mistakes_in_an_own_kernel_are_named(matrix, cause):
    faulty = type("Faulty", (kb.Kernel,), {"matrix": staticmethod(matrix)})
    with pytest.raises(ValueError, match=cause):
        kb.Bandit(line(5), model=stated(kernel=faulty())).ask()
