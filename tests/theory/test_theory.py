"""`kernelbandits.theory` against dense formulas and brute force, and the linear kernel against linear bandits."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import kernelbandits as kb
from kernelbandits import theory
from kernelbandits.theory.widths import noise_energy_bound

KERNELS = [kb.SquaredExponential(0.3), kb.Matern(2.5, 0.3), kb.Linear(), 4.0 * kb.Matern(0.5, 0.5)]


def dense_gain(kernel, points, regularizer):
    return np.linalg.slogdet(np.eye(len(points)) + kernel(points, points) / regularizer)[1] / 2


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("regularizer", [1e-3, 1.0])
def test_gain_is_half_the_log_determinant(kernel, regularizer):
    rng = np.random.default_rng(0)
    played = rng.random((15, 2))[rng.integers(15, size=60)]
    assert theory.information_gain(kernel, played, regularizer) == pytest.approx(
        dense_gain(kernel, played, regularizer)
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_greedy_brackets_the_best_of_all_multisets(kernel):
    points = np.random.default_rng(1).random((6, 2))
    lower, upper = theory.greedy_gain(kernel, points, 5, 0.1)
    for t in range(1, 6):
        choices = itertools.combinations_with_replacement(range(6), t)
        best = max(dense_gain(kernel, points[list(choice)], 0.1) for choice in choices)
        assert lower[t - 1] - 1e-9 <= best <= upper[t - 1]
    assert upper == pytest.approx(lower / (1 - 1 / math.e))


def test_greedy_pulls_the_largest_variance():
    kernel, points, played = 2.0 * kb.Linear() + kb.Matern(2.5, 0.3), np.random.default_rng(2).random((12, 2)), []
    for _ in range(25):
        played.append(max(range(12), key=lambda arm: dense_gain(kernel, points[[*played, arm]], 0.2)))
    assert theory.greedy_gain(kernel, points, 25, 0.2).lower[-1] == pytest.approx(
        dense_gain(kernel, points[played], 0.2)
    )


def test_rates():
    T = math.exp(4)
    assert theory.gain_rate(kb.Linear(), T, 3) == pytest.approx(12)
    assert theory.gain_rate(2.0 * kb.SquaredExponential(1.0), T, 2) == pytest.approx(64)
    assert theory.gain_rate(kb.Matern(1.5, 1.0), T, 1) == pytest.approx(4 * math.exp(1.6))
    assert theory.gain_rate(kb.Matern(1.5, 1.0), T, 1, improved=True) == pytest.approx(math.e)
    assert theory.regret_rate("linear-lower", 100, dimension=3) == pytest.approx(30)
    assert theory.regret_rate("igp-ucb", 100, gain=4, norm_bound=3) == pytest.approx(100)
    assert theory.regret_rate("gp-ucb", T, gain=4, norm_bound=3) == pytest.approx(38 * math.exp(2))
    assert theory.regret_rate("gp-ts", T, gain=4) == pytest.approx(12 * math.exp(2))
    assert theory.window_length(10_000, 3.0, gain=16.0) == 100


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_norm_of_a_sum_of_kernels(kernel):
    rng = np.random.default_rng(3)
    points, weights = rng.random((40, 2)), rng.normal(size=40)
    values = kernel(points, points) @ weights
    assert theory.rkhs_norm(kernel, points, values) == pytest.approx(math.sqrt(weights @ values), rel=1e-5)


def test_norm_is_infinite_outside_the_space():
    assert theory.rkhs_norm(kb.Linear(), [1.0, 2.0, 3.0], [2.0, 4.0, 6.0]) == pytest.approx(2)
    assert theory.rkhs_norm(kb.Linear(), [1.0, 2.0, 3.0], [2.0, 4.0, 7.0]) == math.inf


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("eta", [0.0, 0.4])
def test_self_normalized_statistic_at_every_round(kernel, eta):
    rng = np.random.default_rng(4)
    played, errors = rng.random((8, 2))[rng.integers(8, size=30)], rng.normal(0, 0.5, 30)
    statistic, bound = theory.self_normalized(kernel, played, errors, noise=0.5, delta=0.1, eta=eta)
    for t in range(1, 31):
        K, eye = kernel(played[:t], played[:t]) + eta * np.eye(t), np.eye(t)
        assert statistic[t - 1] == pytest.approx(errors[:t] @ K @ np.linalg.solve(K + eye, errors[:t]))
        assert bound[t - 1] == pytest.approx(0.5 * math.log(math.sqrt(np.linalg.det(eye + K)) / 0.1))


def test_self_normalized_statistic_in_feature_space():
    rng = np.random.default_rng(5)
    X, errors = rng.normal(size=(50, 3)), rng.normal(size=50)
    expected = errors @ X @ np.linalg.solve(np.eye(3) + X.T @ X, X.T @ errors)
    assert theory.self_normalized(kb.Linear(), X, errors, noise=1.0).statistic[-1] == pytest.approx(expected)


def test_noise_energy_bound_holds_at_all_times_and_is_not_slack():
    bound = np.array([noise_energy_bound(2.0, t, 0.1) for t in range(1, 501)])
    energy = (np.random.default_rng(6).normal(0, 2.0, (2000, 500)) ** 2).cumsum(axis=1)
    assert 0.005 < (energy > bound).any(axis=1).mean() <= 0.1


@pytest.mark.parametrize("scale", [1.0, 9.0])
def test_regret_bound_covers_the_sum_of_bands(scale):
    """Regret ≤ 2 Σ width·σ ≤ the bound, and the bound is within a small factor of that sum for a flat function."""
    kernel, points = scale * kb.Matern(0.5, 0.05), np.linspace(0, 1, 40)[:, None]
    model, total = kb.Model(kernel, noise=1.0, norm_bound=1.0), 0.0
    arms = kb.simulate(
        kb.Environment(kb.Arms(points), np.zeros(40), noise=1.0), kb.IGPUCB(), model=model, rounds=40, rng=0
    ).arms
    gains = [dense_gain(kernel, points[arms[:t]], 1.0) for t in range(41)]
    for before, after in itertools.pairwise(gains):
        total += 2 * (1 + math.sqrt(2 * (before + 1 + math.log(20)))) * math.sqrt(math.expm1(2 * (after - before)))
    assert total <= theory.regret_bound(40, gains[-1], norm_bound=1.0, noise=1.0, kernel_bound=scale) <= 1.6 * total


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.information_gain(kb.Linear(), [[1.0]], 0.0), "regularizer"),
        (lambda: theory.information_gain(kb.Linear(), [[math.nan]]), "points"),
        (lambda: theory.greedy_gain(kb.Matern(2.5), [0.0, 1.0], 3), "lengthscale"),
        (lambda: theory.gain_rate(kb.Linear() + kb.Linear(), 10, 1), "rate"),
        (lambda: theory.rkhs_norm(kb.Linear(), [1.0, 2.0], [1.0]), "values"),
        (lambda: theory.self_normalized(kb.Linear(), [1.0, 2.0], [1.0], noise=1.0), "errors"),
        (lambda: theory.regret_bound(10, -1.0, norm_bound=1.0, noise=1.0), "gain"),
        (lambda: theory.regret_rate("igp_ucb", 10), "igp-ucb"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def ridge_regression(X, y, regularizer, delta):
    """θ̂, V⁻¹ and the radius for B = 1 and R = 0.3, in feature space."""
    V = regularizer * np.eye(X.shape[1]) + X.T @ X
    log_ratio = np.linalg.slogdet(V / regularizer)[1] / 2
    radius = math.sqrt(regularizer) + 0.3 * math.sqrt(2 * (log_ratio + 1 + math.log(1 / delta)))
    return np.linalg.solve(V, X.T @ y), np.linalg.inv(V), radius


@pytest.mark.parametrize(("count", "regularizer"), [(30, 1.0), (30, 0.09), (3000, 0.5)])
def test_igp_ucb_is_oful(count, regularizer):
    rng = np.random.default_rng(7)
    X, model = rng.normal(size=(count, 4)), kb.Model(kb.Linear(), noise=0.3, norm_bound=1.0, regularizer=regularizer)
    environment = kb.Environment(kb.Arms(X), X @ [0.3, -0.2, 0.1, 0.2], noise=0.3)
    run = kb.simulate(environment, kb.IGPUCB(0.1), model=model, rounds=150, rng=0)
    for t, arm in enumerate(run.arms):
        theta, inverse, radius = ridge_regression(X[run.arms[:t]], run.rewards[:t], regularizer, 0.1)
        assert arm == (X @ theta + radius * np.sqrt(((X @ inverse) * X).sum(axis=1))).argmax()
    assert len(set(run.arms)) > 4


def test_gp_ts_is_linear_thompson_sampling():
    rng = np.random.default_rng(8)
    X, played = rng.normal(size=(8, 3)), rng.integers(8, size=40)
    rewards = X[played] @ [0.6, -0.5, 0.3] + rng.normal(0, 0.3, 40)
    model = kb.Model(kb.Linear(), noise=0.3, norm_bound=1.0, regularizer=0.5)
    bandit = kb.Bandit(kb.Arms(X), model=model, policy=kb.GPTS(0.1), rng=0)
    for arm, reward in zip(played.tolist(), rewards, strict=True):
        bandit.observe(arm, reward)
    counts = np.zeros(8)
    for _ in range(4000):
        counts[(trial := bandit.ask()).arm] += 1
        bandit.expire(trial)
    theta, inverse, radius = ridge_regression(X[played], rewards, 0.5, 0.05)

    def fit(radius):
        draws = rng.multivariate_normal(theta, radius**2 * inverse, 200_000)
        table = np.array([counts, np.bincount((draws @ X.T).argmax(axis=1), minlength=8)])
        return stats.chi2_contingency(table[:, table[1] > 250]).pvalue

    assert fit(radius) > 0.01
    assert max(fit(0.8 * radius), fit(1.25 * radius)) < 1e-4
