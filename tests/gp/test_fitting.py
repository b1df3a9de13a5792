"""Learning what a model leaves out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, assert_sane, hill, line, matern52, play, quick
from scipy.stats import multivariate_normal, t

import kernelbandits as kb
from kernelbandits.gp.fitting.evidence import NOISE, Evidence
from kernelbandits.gp.fitting.families import DefaultFamily, UserKernelFamily
from kernelbandits.gp.fitting.marginal import Drift
from kernelbandits.gp.fitting.pieces import pieces_of
from kernelbandits.gp.likelihoods.warp import Warp
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series, pool
from kernelbandits.spaces.points import Points

ARMS = kb.Arms({"x": np.random.default_rng(0).random(12), "kind": ["a", "b", "c"] * 4, "n": np.arange(12) % 5})
KERNELS = [None, kb.Matern(1.5), kb.SquaredExponential(columns=["x"]) + 0.3 * kb.Linear(), kb.Matern(2.5, 1.0)]


def problem(kernel, noise=None, free_mean=True, drifting=False, pooled=True, **options):
    """An evidence, a θ near its prior's centre, and the results with their features."""
    rng = np.random.default_rng(1)
    sites, rewards, times = rng.integers(12, size=30), rng.normal(0.5, 1, 30), np.arange(30.0)
    encoding = Encoding(kb.Model(kernel), ARMS, None)
    results = Series(sites, rewards, rng.uniform(0.5, 3.0, 30), times)
    groups = pool(results, sites if pooled else np.arange(30))
    X = encoding(Points.every_arm(ARMS).take(groups.point_ids))
    family = DefaultFamily(encoding) if kernel is None else UserKernelFamily(kernel, encoding, 1.0)
    drift = Drift(None, 29.0, np.zeros(len(X), dtype=int)) if drifting else None
    evidence = Evidence(family, groups, X, noise=noise or NOISE, free_mean=free_mean, drift=drift, **options)
    theta = evidence.centre + rng.normal(0.3, 0.4, len(evidence.centre))
    return evidence, theta, encoding(Points.every_arm(ARMS).take(sites)), results


def assert_gradient(evidence, theta):
    steps = 1e-5 * np.eye(len(theta))
    slopes = [(evidence.evaluate(theta + step).loss - evidence.evaluate(theta - step).loss) / 2e-5 for step in steps]
    np.testing.assert_allclose(evidence.evaluate(theta).gradient, slopes, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("noise", [None, 0.3])
@pytest.mark.parametrize("free_mean", [False, True])
@pytest.mark.parametrize("drifting", [False, True])
def test_the_gradient_equals_finite_differences(kernel, noise, free_mean, drifting):
    assert_gradient(*problem(kernel, noise, free_mean, drifting)[:2])


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("warps", [False, True])
@pytest.mark.parametrize("is_conservative", [False, True])
def test_so_it_does_in_pieces_under_a_warp_and_when_conservative(in_pieces, warps, is_conservative, monkeypatch):
    if in_pieces:
        monkeypatch.setattr("kernelbandits.gp.fitting.pieces.MAX_WHOLE", 4)
        monkeypatch.setattr("kernelbandits.gp.fitting.pieces.MAX_PIECE", 4)
    evidence, theta, *_ = problem(None, max_bend=5.0 * warps, is_conservative=is_conservative)
    assert ("patch noise" in evidence.names, "bend" in evidence.names) == (in_pieces, warps)
    assert_gradient(evidence, theta)


@pytest.mark.parametrize("count", [1, 256, 257, 3000])
def test_every_point_is_in_one_piece_of_neighbours(count):
    pieces = pieces_of(np.random.default_rng(0).random((count, 3)))
    near = [piece.rows for piece in pieces if piece.sizes is None]
    assert sorted(np.concatenate(near)) == list(range(count))
    assert max(len(piece.X) for piece in pieces) <= 256


@quick
@given(st.floats(-5, 5), st.floats(1e-3, 1e3), st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_a_warp_keeps_the_order_of_means_and_can_be_undone(top, bend, means):
    warp = Warp(top, bend)
    means = np.sort(means)
    assert (np.diff(warp.forward(means)) >= -1e-12).all()
    np.testing.assert_allclose(warp.backward(warp.forward(means)), means, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("drifting", [False, True])
def test_the_value_is_the_density_of_every_result_up_to_a_constant(kernel, drifting):
    evidence, theta, X, (_, y, weights, times, *_) = problem(kernel, drifting=drifting, pooled=not drifting)
    differences = []
    for each in (theta, theta + 0.7, theta - 0.4):
        own, noise, rate, *_ = evidence.split(each)
        gram = evidence.family.kernel(own).matrix(X, X) * np.exp(-rate * np.abs(times[:, None] - times))
        covariance = gram + np.diag(noise / weights)
        mean = np.linalg.solve(covariance, y).sum() / np.linalg.solve(covariance, np.ones(30)).sum()
        density = multivariate_normal(np.full(30, mean), covariance).logpdf(y)
        density -= 0.5 * np.log(np.linalg.solve(covariance, np.ones(30)).sum())  # the mean is integrated out
        prior = t(4, evidence.centre, evidence.spread).logpdf(each).sum()
        assert evidence.level(each) == pytest.approx(mean, abs=1e-6)
        differences.append(evidence.evaluate(each).loss + density + prior)
    assert np.ptp(differences) < 1e-3


@pytest.mark.parametrize(
    "model",
    [
        kb.Model(),
        kb.Model(noise=5.0),
        kb.Model(mean=1000.0),
        kb.Model(kb.Matern(2.5), mean="auto"),
        kb.Model(kb.Matern(2.5), noise=5.0, mean=1000.0),
        kb.Model(2500 * kb.Matern(2.5, 40.0), mean=1000.0),
        kb.Model(2500 * kb.Matern(2.5, 40.0), noise=5.0, mean="auto"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_learned_posterior_is_close_to_that_of_the_true_model(model, direction):
    rng, x = np.random.default_rng(0), np.linspace(0, 200, 60)

    def kernel(X, Y):
        """The truth is of the model's own family, which for the default has a random walk in it."""
        walk = 1 - 2 * np.abs(np.subtract.outer(np.ravel(X), np.ravel(Y))) / 200
        return 2500 * matern52(40.0)(X, Y) + (250 * walk if model.kernel is None else 0)

    f, arms = rng.multivariate_normal(np.full(60, 1000.0), kernel(x, x)), rng.integers(60, size=300)
    y = f[arms] + rng.normal(0, 5, 300)
    bandit = kb.Bandit(kb.Arms({"x": x}), model=model, direction=direction)
    bandit.observe_table({"x": x[arms], "reward": y})
    learned, true = bandit.predict(), Dense(kernel, x[arms], y, 25.0, x, mean=1000.0)
    assert np.abs((learned.mean - true.mean) / true.std).max() < 1
    assert 0.7 < np.median(learned.std / true.std) < 1.4
    assert not learned.guaranteed and "learned" in learned.reason


@pytest.mark.parametrize("model", [kb.Model(), kb.Model(kb.SquaredExponential())], ids=repr)
def test_an_input_that_does_not_matter_is_learned_to_be_ignored(model):
    rng, bandit = np.random.default_rng(0), kb.Bandit({"x": kb.Real(0, 1), "idle": kb.Real(0, 1)}, model=model)
    x, grid = rng.random(60), np.linspace(0.1, 0.9, 9)
    bandit.observe_table({"x": x, "idle": rng.random(60), "reward": np.sin(12 * x) + rng.normal(0, 0.02, 60)})
    for idle in (0.0, 1.0):
        np.testing.assert_allclose(bandit.predict({"x": grid, "idle": [idle] * 9}).mean, np.sin(12 * grid), atol=0.15)


def test_pulling_the_best_arm_often_does_not_raise_the_learned_mean():
    bandit, rng = kb.Bandit(kb.Arms(list("abcdefgh"))), np.random.default_rng(0)
    pulled = ["a"] * 500 + list("bcdefg") * 2
    bandit.observe_table({"x0": pulled, "reward": [(arm == "a") + rng.normal(0, 0.05) for arm in pulled]})
    assert bandit.predict([7]).mean[0] < 0.35


@pytest.mark.parametrize("kernel", [None, kb.Matern(2.5), kb.Precomputed(np.eye(5))], ids=repr)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_mean_per_arm_is_kept_under_a_learned_model(kernel, sign):
    means, direction = [10.0, 30.0, 20.0, 50.0, 40.0], "maximize" if sign > 0 else "minimize"
    bandit = kb.Bandit(line(5), model=kb.Model(kernel, mean=means), direction=direction)
    assert bandit.predict().mean == pytest.approx(means)
    for arm in (0, 1, 0, 1, 2, 2):
        bandit.observe(arm, means[arm] + 0.01 * len(bandit.trials))
    assert bandit.predict().mean == pytest.approx(means, abs=0.2)


@pytest.mark.parametrize("model", [kb.Model(noise=0.0), kb.Model(kb.Matern(2.5), noise=0), kb.Model(regularizer=1e-3)])
def test_partly_stated_models_find_the_top(model):
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=model, rng=0)
    assert_sane(bandit.predict(play(bandit, hill, 30)))
    assert abs(bandit.best().params["x"] - 0.62) < 0.05


def test_refits_follow_a_geometric_schedule(monkeypatch):
    counts, maximise = [], Evidence.maximise
    monkeypatch.setattr(Evidence, "maximise", lambda *a, **k: counts.append(len(bandit.trials)) or maximise(*a, **k))
    bandit = kb.Bandit(line(10), rng=0)
    play(bandit, hill, 800, noise=0.1)
    assert 1 <= sum(count >= 400 for count in counts) <= 12


def test_a_first_fit_to_few_points_in_many_blocks_finds_the_top():
    x, rng = np.tile(np.linspace(0, 1, 900), 3), np.random.default_rng(0)
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=kb.Model(drift=0), rng=0)
    table = {"x": x, "reward": x + rng.normal(0, 0.1, len(x)), "day": np.repeat([1, 2, 3], 900)}
    bandit.observe_table(table, block="day")
    assert bandit.best().params["x"] > 0.9
