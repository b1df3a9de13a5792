"""Sizes that are refused at once, and limits past which a run goes on."""

import itertools

import numpy as np
import pytest
from reference import Dense, assert_posterior, assert_sane, hill, line, matern52, play, stated

import kernelbandits as kb


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: kb.Arms(np.broadcast_to(0.0, (10**9, 2))), "1,000,000"),
        (lambda: kb.Arms(np.broadcast_to(0.0, (10**6, 1000))), "50,000,000"),
        (lambda: kb.Arms({"x": np.broadcast_to(0.0, 10**9)}), "1,000,000"),
        (lambda: kb.Arms({"x": range(2**62)}), "1,000,000"),
        (lambda: kb.Arms(range(2**62)), "1,000,000"),
        (lambda: kb.Arms({"id": [2**53 + 1, 2**53 + 2]}), r"2\*\*53"),
        (lambda: kb.Bandit(kb.Arms({"id": [f"item {i}" for i in range(10_001)]}), model=stated()), "10,000.*'id'"),
        (lambda: kb.Bandit({f"p{i}": kb.Real(0, 1) for i in range(101)}), "100"),
        (lambda: kb.Choice(range(10**12)), "10,000"),
        (lambda: kb.Choice(itertools.count()), "10,000"),
        (lambda: kb.Bandit(kb.Arms([0, 1.79e308])), "1e\\+300"),
        (lambda: kb.Integer(0, 2**60), "at most"),
        (lambda: kb.Real(-1e308, 1e308), "finite"),
        (lambda: kb.Real(0, 1, step=1e-300), "too fine"),
        (lambda: kb.Precomputed(np.broadcast_to(1.0, (10**5, 10**5))), "10,000"),
        (lambda: kb.SlidingWindowUCB(10**9), "100,000"),
        (lambda: kb.Bandit(line(3)).ask_batch(10**9), "10,000"),
        (lambda: kb.simulate(kb.Environment(line(2), [0, 1], noise=0), rounds=10**12), "100,000,000"),
    ],
)
def test_too_large_is_refused_with_its_limit(make, limit):
    with pytest.raises(ValueError, match=limit):
        make()


@pytest.mark.parametrize(
    ("count", "model", "policy"),
    [(10**6, stated(), kb.IGPUCB()), (70_000, stated(), kb.GPTS()), (70_000, None, None)],
    ids=["UCB", "TS", "default"],
)
def test_up_to_a_million_arms(count, model, policy):
    points = np.random.default_rng(0).random((count, 2))
    bandit = kb.Bandit(kb.Arms(points), model=model, policy=policy, rng=0)
    play(bandit, lambda x0, x1: hill(x0), 2 if model else 8)
    arms, y = [trial.arm for trial in bandit.trials], [trial.reward for trial in bandit.trials]
    assert len(set(arms)) > 1 and bandit.best().mean >= np.median(y)
    if model:
        assert_posterior(bandit.predict(range(50)), Dense(matern52(0.2), points[arms], y, 0.01, points[:50]))
    with pytest.raises(ValueError, match="1,000,000"):
        bandit.add_arms(np.zeros((10**6 + 1 - count, 2)))


@pytest.mark.parametrize("policy", [kb.UCB(2), kb.Thompson(), kb.ExpectedImprovement()], ids=repr)
@pytest.mark.parametrize("drift", [0.0, 0.01])
def test_a_run_goes_on_when_the_arms_no_longer_fit_in_memory(policy, drift, monkeypatch):
    monkeypatch.setattr("kernelbandits.gp.posterior.views.MAX_CELLS", 2100 * 5)
    bandit, x = kb.Bandit(line(2100), model=stated(drift=drift), policy=policy, rng=0), np.linspace(0, 1, 2100)
    for _ in range(6):
        for trial in bandit.ask_batch(3, available=range(0, 2100, 2))[::-1]:
            bandit.tell(trial, hill(trial.params["x"]))
    arms = np.array([trial.arm for trial in bandit.trials])
    dense = Dense(matern52(0.2), x[arms], hill(x[arms]), 0.01, x[::50], drift=drift, times=range(18), now=18)
    np.testing.assert_allclose(bandit.predict().mean[::50], dense.mean, atol=1e-7)
    assert not (arms % 2).any() and hill(bandit.best().params["x"]) > 0.9


@pytest.mark.parametrize("model", [stated(), None], ids=["stated", "learned"])
def test_past_the_limit_on_distinct_points_a_box_goes_on(model):
    rng, bandit = np.random.default_rng(0), kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, model=model, rng=0)
    X, where = rng.random((900, 2)), rng.random((30, 2))
    rewards = hill(X[:, 0]) * hill(X[:, 1]) + rng.normal(0, 0.1, 900)
    bandit.observe_table({"x": X[:, 0], "y": X[:, 1], "reward": rewards})
    if model:
        assert_posterior(prediction := bandit.predict(where), Dense(matern52(0.2), X, rewards, 0.01, where), 0.02)
        assert not prediction.guaranteed and "distinct points" in prediction.reason
    assert_sane(bandit.predict(play(bandit, lambda x, y: hill(x) * hill(y), 5, noise=0.1)))
    assert bandit.best().params == pytest.approx({"x": 0.62, "y": 0.62}, abs=0.08)


def test_a_long_run_on_a_box_replays_known_points():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=stated(), policy=kb.UCB(2), rng=0)
    x = [params["x"] for params in play(bandit, hill, 400, noise=0.1)]
    assert len(set(x[300:]) - set(x[:300])) < 20 and abs(np.median(x[300:]) - 0.62) < 0.05


FAR = {
    "context": lambda bandit, far: bandit.ask(context={"z": far}),
    "context of a result": lambda bandit, far: bandit.observe(0, 1.0, context={"z": far}),
    "params": lambda bandit, far: bandit.tell(0, 1.0, params={"x": far}),
    "new arm": lambda bandit, far: bandit.add_arms({"x": [far]}),
    "query": lambda bandit, far: bandit.predict({"x": far}, context={"z": 0.5}),
    "time": lambda bandit, far: bandit.observe(0, 1.0, context={"z": 0.5}, time=far),
}


@pytest.mark.parametrize(
    "model", [None, stated(norm_bound=None), kb.Model(kb.Linear(), noise=0.1), kb.Model(drift="auto")], ids=repr
)
@pytest.mark.parametrize("give", FAR)
def test_a_number_too_far_to_model_is_refused_and_one_within_the_limit_works(give, model):
    bandit = kb.Bandit(line(5), model=model, context={"z": kb.Real(0, 1)}, rng=0)
    bandit.ask(context={"z": 0.5})
    for far in (1.79e308, -1e160):
        with pytest.raises(ValueError, match=r"too far|within ±"):
            FAR[give](bandit, far)
    assert len(bandit.trials) == 1 and len(bandit.space) == 5
    FAR[give](bandit, 1e49)
    bandit.run(lambda x, z: np.sin(x), 6, context={"z": 0.5})
    assert_sane(bandit.predict(context={"z": 0.5}))


@pytest.mark.parametrize("model", [stated(noise=0), stated(noise=1e-6), stated(regularizer=1e-12)], ids=repr)
def test_a_reward_that_a_noise_free_model_cannot_hold_is_refused(model):
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=kb.Model(**vars(model) | {"norm_bound": None}), rng=0)
    with pytest.raises(ValueError, match=r"1e\+250"):
        bandit.tell(trial := bandit.ask(), 1e300)
    bandit.tell(trial, 1e250)
    bandit.observe({"x": 0.5}, 1e250)
    bandit.observe({"x": 0.5 + 1e-7}, -1e250)
    play(bandit, hill, 3)
    assert np.isfinite(bandit.predict(np.linspace(0, 1, 5)).mean).all()
