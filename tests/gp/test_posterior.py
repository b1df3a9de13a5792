"""Every form of the posterior against a dense solve."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import (
    Dense,
    OwnMatern,
    assert_posterior,
    assert_sane,
    hill,
    line,
    matern52,
    play,
    quick,
    squared_exponential,
    stated,
)

import kernelbandits as kb

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "Matérn": (kb.Matern(2.5, [0.2, 0.5]), matern52([0.2, 0.5])),
    "smooth": (4.0 * kb.SquaredExponential(0.6), lambda X, Y: 4 * squared_exponential(0.6)(X, Y)),
    "linear": (kb.Linear(), lambda X, Y: X @ Y.T),
    "own": (OwnMatern(), matern52(0.2)),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", ["few arms", "many arms", "off the list", "box"])
@pytest.mark.parametrize("policy", [kb.UCB(2.0), kb.Thompson(1.0)], ids=["UCB", "Thompson"])
def test_the_posterior_equals_a_dense_solve(kernel, form, policy):
    rng, (ours, reference) = np.random.default_rng(0), KERNELS[kernel]
    points, elsewhere = rng.random((2100 if form == "many arms" else 40, 2)), rng.random((9, 2))
    space = {"x0": kb.Real(0, 1), "x1": kb.Real(0, 1)} if form == "box" else kb.Arms(points)
    bandit = kb.Bandit(space, model=stated(kernel=ours, mean=0.3, norm_bound=None), policy=policy, rng=0)
    for _ in range(3):
        play(bandit, lambda x0, x1: hill(x0) * x1, 8, noise=0.1)
        if form == "off the list":
            bandit.tell(bandit.ask(), 0.2, params={"x0": rng.random()})
        X, y = np.array([list(t.params.values()) for t in bandit.trials]), [t.reward for t in bandit.trials]
        for where in (points[:40], elsewhere, X):
            assert_posterior(bandit.predict(where), Dense(reference, X, y, 0.01, where, mean=0.3))
        if form != "box":
            every, dense = bandit.predict(), Dense(reference, X, y, 0.01, points[:40], mean=0.3)
            np.testing.assert_allclose([every.mean[:40], every.std[:40]], [dense.mean, dense.std], rtol=0, atol=1e-7)


@pytest.mark.parametrize("space", [line(30), line(2901), {"x": kb.Real(0, 1)}], ids=["few", "many", "box"])
def test_results_told_singly_in_bulk_and_shuffled_agree(space):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 30)
    x = rng.choice(np.linspace(0, 1, len(space))[:: len(space) // 29] if isinstance(space, kb.Arms) else grid, 1000)
    y, order = hill(x) + rng.normal(0, 0.1, 1000), rng.permutation(1000)
    singly, bulk, shuffled = (kb.Bandit(space, model=stated(norm_bound=None), policy=kb.UCB()) for _ in range(3))
    for i in range(1000):
        singly.observe({"x": x[i]}, y[i])
        if i % 10 == 0:
            singly.expire(singly.ask())
    bulk.observe_table({"x": x, "reward": y})
    shuffled.observe_table({"x": x[order], "reward": y[order]})
    dense = Dense(matern52(0.2), x, y, 0.01, grid)
    for bandit in (singly, bulk, shuffled):
        assert_posterior(bandit.predict(grid), dense, 1e-8)


@quick
@given(st.lists(st.tuples(st.integers(0, 7), st.floats(-5, 5)), max_size=25), st.floats(0.01, 3), st.booleans())
def test_any_sequence_of_pulls_equals_a_dense_solve(pulls, noise, off_list):
    x = np.linspace(0, 1, 8)
    bandit = kb.Bandit(line(8), model=stated(noise=noise, norm_bound=None))
    X, y = [x[arm] + 0.01 * off_list for arm, _ in pulls], [reward for _, reward in pulls]
    for point, reward in zip(X, y, strict=True):
        bandit.observe({"x": point}, reward)
        bandit.predict()
    assert_posterior(bandit.predict(), Dense(matern52(0.2), X, y, noise**2, x))


@pytest.mark.parametrize("space", [line(3), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_every_repeat_counts(space):
    rewards = [1.0, 1.2, 0.8, *np.random.default_rng(0).normal(1, 0.2, 500)]
    bandit, learned = kb.Bandit(space, model=stated(noise=0.2)), kb.Bandit(space)
    for reward in rewards:
        bandit.observe({"x": 0.5}, reward)
        learned.observe({"x": 0.5}, reward)
    at, total = bandit.predict({"x": 0.5}), len(rewards) + 0.04
    assert [at.mean[0], at.std[0]] == pytest.approx([sum(rewards) / total, (0.04 / total) ** 0.5], rel=1e-9)
    at = learned.predict({"x": 0.5})
    assert at.mean[0] == pytest.approx(np.mean(rewards), abs=0.01) and 0.007 < at.std[0] < 0.011
    assert learned.run(lambda x: 1.0, 3).rounds == 3


NEAR = [0.5, 0.5 + 1e-12, 0.5 + 1e-9]


@pytest.mark.parametrize("policy", [kb.IGPUCB(), kb.GPTS()], ids=["UCB", "Thompson"])
@pytest.mark.parametrize(
    ("space", "kernel"),
    [
        (kb.Arms({"x": [*NEAR, 0.5, 0.1, 0.9]}), kb.SquaredExponential(0.2)),
        (kb.Arms({"x": [*NEAR, *np.linspace(0, 1, 2100)]}), kb.Matern(2.5, 0.2)),
        ({"x": kb.Real(0, 1)}, kb.SquaredExponential(0.2)),
        (kb.Arms({"x": NEAR}), kb.Precomputed(np.ones((3, 3)))),
    ],
    ids=["duplicates", "many", "box", "singular"],
)
def test_nearly_equal_points_with_tiny_noise(space, kernel, policy):
    bandit, rng = kb.Bandit(space, model=stated(kernel=kernel, noise=1e-6), policy=policy), np.random.default_rng(0)
    for i in range(2000):
        bandit.observe({"x": NEAR[i % 3]}, 1 + rng.normal(0, 1e-6))
        if i % 60 == 0:
            bandit.expire(bandit.ask())
    chosen = play(bandit, lambda x: hill(x, 0.5), 10, noise=1e-6)
    assert_sane(bandit.predict(chosen))
    at = bandit.predict(NEAR)
    assert np.abs(at.mean - 1).max() < 1e-6 and at.std.max() < 1e-5


@pytest.mark.parametrize("rounding", [lambda K: K, np.float32, lambda K: K.round(7)], ids=["exact", "single", "typed"])
@pytest.mark.parametrize("kind", ["low rank", "smooth"])
def test_a_singular_precomputed_kernel_with_a_mean_per_arm(kind, rounding):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 50)
    factors = rng.normal(size=(50, 4)) * np.geomspace(0.02, 1, 50)[:, None]
    K = factors @ factors.T if kind == "low rank" else squared_exponential(0.2)(x, x)
    level, arms, y = rng.normal(size=50), rng.integers(50, size=30), rng.normal(0, 0.1, 30)
    bandit = kb.Bandit(line(50), model=kb.Model(kb.Precomputed(rounding(K)), noise=0.1, mean=level))
    for arm, reward in zip(arms, level[arms] + y, strict=True):
        bandit.observe(arm, reward)
    dense = Dense(lambda a, b: K[np.ix_(a, b)], arms, y, 0.01, np.arange(50))
    dense.mean += level
    assert_posterior(bandit.predict(), dense, 1e-3)


@pytest.mark.parametrize("policy", [kb.UCB(), kb.Thompson(), kb.ExpectedImprovement(), kb.ShrinkGap()])
@pytest.mark.parametrize("kernel", [kb.Linear(), kb.Precomputed(np.zeros((3, 3))), kb.Precomputed(np.diag([0, 1, 1]))])
def test_arms_with_no_variance(kernel, policy):
    bandit = kb.Bandit(line(3), model=stated(kernel=kernel), policy=policy, rng=0)
    bandit.observe(0, 0.1)
    play(bandit, lambda x: 0.0, 6, noise=0.05)
    assert_sane(bandit.predict())
    assert bandit.predict().std[0] == 0 == bandit.predict().mean[0]


@pytest.mark.parametrize("space", [line(40), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_no_noise_interpolates(space):
    bandit = kb.Bandit(space, model=stated(noise=0.0), policy=kb.IGPUCB(), rng=0)
    x = np.array([params["x"] for params in play(bandit, hill, 40)])
    np.testing.assert_allclose(bandit.predict(x).mean, hill(x), atol=1e-4)
    assert abs(bandit.best().params["x"] - 0.62) < 0.02 and bandit.best().guaranteed


def test_thompson_sampling_on_50_000_arms_needs_no_matrix_of_them():
    arms = kb.Arms(np.random.default_rng(0).random((50_000, 3)))
    tracemalloc.start()
    try:
        bandit = kb.Bandit(arms, model=stated(), policy=kb.GPTS(), rng=0)
        chosen = play(bandit, lambda x0, x1, x2: hill(x0), 3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50_000**2 * 8 / 10 and len({params["x0"] for params in chosen}) == 3
