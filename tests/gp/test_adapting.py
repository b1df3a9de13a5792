"""What the default model takes from the results by itself: 0/1 rewards, overdispersion, shared times and doubt."""

import numpy as np
import pytest
from reference import line

import kernelbandits as kb
from kernelbandits.gp.kernels.features import random_features
from kernelbandits.simulation.simulate import COMPILE_FROM

ABCD = kb.Arms({"v": list("ABCD")})
BERNOULLI = kb.Model(likelihood="bernoulli")


def fitted(bandit):
    return bandit._cache.chooser().surrogates["reward"].sync().fitted


def assert_same(first, second):
    for part in ("mean", "lower", "upper"):
        np.testing.assert_allclose(getattr(first.predict(), part), getattr(second.predict(), part), rtol=1e-9)


def told(table, model=None, **roles):
    bandit = kb.Bandit(ABCD, model=model, baseline=0, rng=0)
    bandit.observe_table(table, **roles)
    return bandit


@pytest.mark.parametrize("n", [1, 20_000])
def test_zeros_and_ones_are_modelled_as_if_the_likelihood_had_been_named(n):
    table = {"v": list("ABCD") * 10, "reward": np.random.default_rng(0).binomial(n, 0.2, 40) / n, "n": [n] * 40}
    assert_same(told(table, n="n"), told(table, BERNOULLI, n="n"))


@pytest.mark.parametrize("other", [{"reward": 0.5}, {"reward": 7}, {"reward": 1, "sem": 0.1}], ids=str)
def test_any_other_reward_is_accepted_and_ends_that_until_it_is_retracted(other):
    bandit = told({"v": list("ABCD") * 5, "reward": [0, 1, 1, 0, 1] * 4})
    assert fitted(bandit).model.likelihood == "bernoulli"
    trial = bandit.observe(0, **other)
    assert fitted(bandit).model.likelihood == "gaussian"
    bandit.retract(trial)
    assert fitted(bandit).model.likelihood == "bernoulli"


@pytest.mark.parametrize("model", [kb.Model(noise=0.5), kb.Model(mean=0.5), kb.Model(kb.Matern(2.5))], ids=repr)
def test_a_model_that_gives_a_scale_stays_gaussian(model):
    assert fitted(told({"v": list("ABCD") * 5, "reward": [0, 1, 1, 0, 1] * 4}, model)).model.likelihood == "gaussian"


def test_a_simulation_on_zeros_and_ones_makes_the_choices_of_a_bandit():
    means = np.array([0.0, 1.0, 0.0, 1.0, 0.0])
    run = kb.simulate(kb.Environment(line(5), means, noise=0.0), rounds=COMPILE_FROM, rng=0)
    bandit = kb.Bandit(line(5), rng=0)
    bandit.run(lambda x: means[round(4 * x)], 100)
    assert run.arms[:100].tolist() == [trial.arm for trial in bandit.trials] and not run.simple_regret


@pytest.mark.parametrize("likelihood", ["bernoulli", "poisson"])
@pytest.mark.parametrize("scatter", [0.0, 0.3])
@pytest.mark.parametrize("roles", [{}, {"block": "day"}], ids=str)
def test_the_interval_of_counts_is_as_wide_as_their_scatter_calls_for(likelihood, scatter, roles):
    rng = np.random.default_rng(0)
    n = rng.integers(2000, 8000, 240)
    shares = rng.binomial(n, 0.02 * rng.lognormal(0, scatter, 240)) / n
    table = {"v": list("ABCD") * 60, "reward": shares, "n": n, "day": np.arange(240) // 4}
    bandit = told(table, kb.Model(likelihood=likelihood), n="n", **roles)
    link = fitted(bandit).likelihood
    assert np.sqrt(link.dispersion) * link.size == pytest.approx(scatter, abs=0.04)
    assert ("overdispersed" in bandit.diagnose().verdict) == bool(scatter)
    at = bandit.predict()
    standard_error = shares.std() / np.sqrt(60)
    assert 0.5 < (at.upper - at.lower).mean() / (4 * standard_error) < 1.3  # under 1, as equal arms are pooled


def test_single_counts_may_be_overdispersed_too():
    rng = np.random.default_rng(0)
    counts = rng.poisson(5 * rng.gamma(4, 1 / 4, 2000))
    link = fitted(told({"v": list("ABCD") * 500, "reward": counts}, kb.Model(likelihood="poisson"))).likelihood
    assert link.dispersion * link.size**2 == pytest.approx(1 / 4, rel=0.2)


def test_results_that_share_a_time_are_modelled_as_a_block():
    rng = np.random.default_rng(0)
    days = np.arange(40) // 4
    table = {"v": list("ABCD") * 10, "reward": rng.normal(size=10)[days] + rng.normal(0, 0.1, 40), "day": days}
    by_time = told(table, time="day")
    assert_same(by_time, told(table, block="day"))
    assert "share a time" in by_time.diagnose().verdict


def test_neither_stamps_nor_the_clock_nor_a_given_kernel_make_blocks():
    table = {"v": list("ABCD") * 5, "reward": np.random.default_rng(0).normal(size=20), "stamp": range(20)}
    stamped = told(table, time="stamp")
    stamped.run(lambda v: 0.3, 40)  # which all take the last time from the clock
    assert not fitted(stamped).prior.block_variance
    fixed = told(table | {"stamp": [0, 1] * 10}, kb.Model(kb.Matern(2.5, 1.0), noise=1, norm_bound=3), time="stamp")
    assert fixed.best().guaranteed


def test_an_arm_of_zeros_may_hide_a_large_reward_and_a_sale_is_no_mistake(caplog):
    sales = [2.0, 0, 0, 2.5] * 15 + [0, 3.0, 0, 0, 0] * 8 + [0] * 20
    bandit = told({"v": ["A"] * 60 + ["B"] * 20 + ["C"] * 20 + ["D"] * 20, "reward": sales})
    assert bandit.predict().upper[3] > 2 and not bandit.advice(tolerance=0.3).stop
    bandit.observe(3, 40.0)
    assert not caplog.messages and not bandit.diagnose().suspects


@pytest.mark.parametrize("policy", [None, kb.UCB(2.0), kb.ExpectedImprovement()], ids=repr)
def test_every_policy_explores_a_category_whose_first_result_was_poor(policy):
    bandit = kb.Bandit({"kind": kb.Choice(["a", "b"]), "x": kb.Real(0, 1), "y": kb.Real(0, 1)}, policy=policy, rng=0)

    def reward(kind, x, y):
        return -((x - 0.4) ** 2) - (y - 0.5) ** 2 if kind == "a" else 0.3 - 8 * (x - 0.9) ** 2 - (y - 0.5) ** 2

    for kind, x, y in [("b", 0.4, 0.5), *(("a", *row) for row in np.random.default_rng(0).uniform(0.2, 0.7, (20, 2)))]:
        bandit.observe({"kind": kind, "x": x, "y": y}, reward(kind, x, y))
    assert bandit.certificate().gap > 0.3
    bandit.run(reward, 25)
    assert bandit.best().params["kind"] == "b"


def test_the_widened_kernel_is_a_covariance_and_has_random_features():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit({"kind": kb.Choice(["a", "b"]), "x": kb.Real(0, 1)})
    bandit.observe_table({"kind": ["a"] * 60 + ["b"], "x": rng.uniform(0, 0.2, 61), "reward": rng.normal(size=61)})
    kernel, X = fitted(bandit).prior.kernel, fitted(bandit).encoding.sample(30)
    gram = kernel.matrix(X, X)
    assert len(kernel.right.variances) == 2 and np.linalg.eigvalsh(gram).min() > 0
    np.testing.assert_allclose(kernel.diagonal(X), gram.diagonal())
    features = random_features(kernel, X, 40_000, rng)(X, np.float64)
    np.testing.assert_allclose(features @ features.T / 40_000, gram, atol=0.04 * gram.max())
