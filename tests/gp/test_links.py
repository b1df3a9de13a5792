"""The Bernoulli and Poisson likelihoods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_sane, hill, line, matern52, quick
from scipy import optimize, special, stats

import kernelbandits as kb

MEANS = {"bernoulli": special.expit, "poisson": np.exp}
BERNOULLI = kb.Model(likelihood="bernoulli")


def log_likelihood(likelihood, f, events, pulls):
    mean = MEANS[likelihood](f)
    return (
        stats.binom.logpmf(events, pulls, mean)
        if likelihood == "bernoulli"
        else stats.poisson.logpmf(events, pulls * mean)
    )


def told(likelihood, arms, events, pulls, **settings):
    bandit = kb.Bandit(kb.Arms(arms), model=kb.Model(kb.Matern(2.5, 0.2), mean=-3.0, likelihood=likelihood), **settings)
    for arm, (count, n) in enumerate(zip(events, pulls, strict=True)):
        bandit.observe(arm, count / n, n=n)
    return bandit


@pytest.mark.parametrize("likelihood", MEANS)
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_intervals_and_the_lift_agree_with_quadrature(likelihood, direction):
    arms, events, pulls = np.array([0.0, 0.2]), [13, 24], [412, 398]
    grid = np.linspace(-5, -1.5, 701)
    first, second = np.meshgrid(grid, grid, indexing="ij")
    density = stats.multivariate_normal([-3, -3], matern52(0.2)(arms, arms)).logpdf(np.dstack([first, second]))
    density += log_likelihood(likelihood, first, events[0], pulls[0])
    density += log_likelihood(likelihood, second, events[1], pulls[1])
    weights = np.exp(density - special.logsumexp(density)).ravel()

    def quantiles(values):
        order = np.argsort(values.ravel())
        return np.interp([0.025, 0.5, 0.975], weights[order].cumsum(), values.ravel()[order])

    bandit = told(likelihood, arms, events, pulls, direction=direction)
    prediction, lift, rate = bandit.predict(), bandit.lift(1, over=0), MEANS[likelihood]
    for arm, f in enumerate((first, second)):
        ours = [prediction.lower[arm], prediction.mean[arm], prediction.upper[arm]]
        np.testing.assert_allclose(ours, quantiles(rate(f)), rtol=0.04)  # 13 events are still skewed
    exact = quantiles(rate(second) - rate(first))
    np.testing.assert_allclose([lift.lower, lift.mean, lift.upper], exact, atol=0.05 * np.ptp(exact))
    assert lift.probability == pytest.approx(weights[(second > first).ravel()].sum(), abs=0.005)
    assert not prediction.guaranteed and "Laplace" in prediction.reason


@quick
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 500)), min_size=2, max_size=5))
def test_for_counts_the_posterior_is_the_variational_one(rows):
    """Its mean m and its variances v are where the gradient of the evidence lower bound is 0."""
    shares, pulls = map(np.array, zip(*rows, strict=True))
    events, arms = np.round(shares * pulls), np.linspace(0, 1, len(rows))
    precision = np.linalg.inv(matern52(0.2)(arms, arms))
    prediction = told("poisson", arms, events, pulls).predict()
    m, v = np.log(prediction.mean), (np.log(prediction.upper / prediction.mean) / stats.norm.ppf(0.975)) ** 2
    expected = pulls * np.exp(m + v / 2)
    np.testing.assert_allclose(expected, events - precision @ (m + 3), rtol=1e-3)
    np.testing.assert_allclose(v, np.diagonal(np.linalg.inv(precision + np.diag(expected))), rtol=1e-3)


@quick
@given(st.sampled_from(list(MEANS)), st.lists(st.tuples(st.floats(0, 1), st.integers(1, 500)), min_size=2, max_size=5))
def test_the_mean_is_where_the_expected_events_balance_the_prior(likelihood, rows):
    """The expected rate is that at f, which lies above the mean by half the variance times the link's curvature."""
    shares, pulls = map(np.array, zip(*rows, strict=True))
    events, arms = np.round(shares * pulls), np.linspace(0, 1, len(rows))
    precision = np.linalg.inv(matern52(0.2)(arms, arms))

    def mean(f):
        rate = MEANS[likelihood](f)
        slope, curvature = (rate * (1 - rate), 1 - 2 * rate) if likelihood == "bernoulli" else (rate, 1.0)
        return f - curvature * np.diagonal(np.linalg.inv(precision + np.diag(pulls * slope))) / 2

    root = optimize.root(
        lambda f: events - pulls * MEANS[likelihood](f) - precision @ (mean(f) + 3), np.full(len(rows), -1.0)
    )
    prediction = told(likelihood, arms, events, pulls).predict()
    np.testing.assert_allclose(prediction.mean, MEANS[likelihood](mean(root.x)), rtol=1e-4)


@pytest.mark.parametrize("likelihood", MEANS)
def test_with_few_events_the_upper_end_rises_with_each_and_is_near_the_exact_one(likelihood):
    grid, uppers = np.linspace(-30, -3, 20_001), []
    model = kb.Model(9.0 * kb.Matern(2.5, 0.2), mean=-7.0, likelihood=likelihood)
    for events in range(4):
        bandit = kb.Bandit(line(2), model=model)
        bandit.observe(0, events / 10_000, n=10_000)
        uppers.append(bandit.predict().upper[0])
        density = special.softmax(stats.norm(-7, 3).logpdf(grid) + log_likelihood(likelihood, grid, events, 10_000))
        assert uppers[-1] == pytest.approx(MEANS[likelihood](np.interp(0.975, density.cumsum(), grid)), rel=0.25)
    assert uppers == sorted(uppers)


@pytest.mark.parametrize("model", [BERNOULLI, kb.Model(kb.Matern(2.5, 0.2), likelihood="bernoulli")], ids=repr)
def test_counts_say_what_their_pulls_say_singly(model):
    pulls = np.random.default_rng(0).random((4, 100)) < np.array([[0.1], [0.3], [0.5], [0.2]])
    pooled, singly = (kb.Bandit(line(4), model=model) for _ in range(2))
    x = np.linspace(0, 1, 4)
    pooled.observe_table({"x": x, "reward": pulls.mean(axis=1), "n": [100] * 4}, n="n")
    singly.observe_table({"x": np.tile(x, 100), "reward": pulls.T.ravel() * 1.0})
    for end in ("lower", "mean", "upper"):
        np.testing.assert_allclose(getattr(pooled.predict(), end), getattr(singly.predict(), end), atol=0.01)


def test_rare_events_with_a_context_are_learned():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 8)
    bandit = kb.Bandit(line(8), context={"income": kb.Real(0, 1)}, model=BERNOULLI, rng=0)
    regret = uniform = 0.0
    for income in rng.random(3000):
        rates = 0.01 + 0.07 * hill(x, 0.2 + 0.6 * income)
        trial = bandit.ask(context={"income": income})
        bandit.tell(trial, float(rng.random() < rates[trial.arm]))
        regret += rates.max() - rates[trial.arm]
        uniform += rates.max() - rates.mean()
    assert regret < 0.65 * uniform


def test_intervals_hold_where_rates_differ_far_more_than_expected():
    held = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        points = rng.random((40, 2))
        rates = special.expit(1.5 * rng.multivariate_normal(np.zeros(40), matern52(0.3)(points, points)))
        bandit = kb.Bandit(kb.Arms(points), model=BERNOULLI, rng=seed)
        for draw in rng.random(200):
            trial = bandit.ask()
            bandit.tell(trial, float(draw < rates[trial.arm]))
        band = bandit.predict()
        held.append((band.lower <= rates) & (rates <= band.upper))
    assert np.mean(held) > 0.88


def test_counts_are_minimised_on_a_box():
    rng = np.random.default_rng(0)
    model = kb.Model(likelihood="poisson")
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=model, direction="minimize", rng=0)
    bandit.run(lambda x: rng.poisson(30 - 28 * hill(x)), 80)
    best = bandit.best()
    assert abs(best.params["x"] - 0.62) < 0.06 and 0 < best.lower < 3 and best.upper < 6


def test_a_drifting_rate_is_followed():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(line(5), model=kb.Model(likelihood="bernoulli", drift="auto"), rng=0)
    x = np.linspace(0, 1, 5)
    for day, centre in enumerate(np.linspace(0, 1, 30)):
        rewards = rng.binomial(2000, 0.01 + 0.05 * hill(x, centre)) / 2000
        table = {"x": x, "reward": rewards, "n": [2000] * 5, "day": [day] * 5}
        bandit.observe_table(table, n="n", time="day", block="day")
    assert bandit.best().arm == 4


@pytest.mark.parametrize(
    ("likelihood", "reward", "details", "message"),
    [
        ("bernoulli", 13, {"n": 412}, "13 / 412"),
        ("bernoulli", -0.1, {"n": 10}, "negative"),
        ("bernoulli", 0.3, {}, "whole number"),
        ("bernoulli", 0.5, {"n": 10, "sem": 0.1}, "leave sem out"),
        ("poisson", -1, {}, "negative"),
        ("poisson", 2.5, {}, "whole number"),
    ],
)
def test_a_bad_count_is_refused(likelihood, reward, details, message):
    bandit = kb.Bandit(line(3), model=kb.Model(likelihood=likelihood))
    with pytest.raises(ValueError, match=message):
        bandit.observe(0, reward, **details)
    assert not bandit.trials


@pytest.mark.parametrize("settings", [{"likelihood": "binomial"}, {"likelihood": "poisson", "noise": 1.0}], ids=str)
def test_a_bad_likelihood_is_refused(settings):
    with pytest.raises(ValueError, match="likelihood"):
        kb.Model(**settings)


@quick
@given(
    st.lists(
        st.tuples(
            st.integers(0, 4), st.sampled_from([0, 1]), st.sampled_from([1, 10**12]), st.sampled_from([None, 1, 2])
        ),
        max_size=8,
    ),
    st.sampled_from(list(MEANS)),
    st.sampled_from([{}, {"drift": "auto"}, {"kernel": kb.Matern(2.5, 0.2)}, {"kernel": kb.Linear()}]),
    st.sampled_from([kb.AutoUCB(), kb.Thompson(1.0), kb.ExpectedImprovement(), kb.Proportional()]),
)
def test_extreme_counts_give_sane_answers(rows, likelihood, settings, policy):
    bandit = kb.Bandit(line(5), model=kb.Model(likelihood=likelihood, **settings), policy=policy, rng=0)
    for arm, reward, n, block in rows:
        bandit.observe(arm, reward, n=n, block=block)
    assert len(bandit.ask_batch(2)) == 2
    prediction = bandit.predict()
    assert_sane(prediction)
    assert prediction.lower.min() >= 0 and (likelihood == "poisson" or prediction.upper.max() <= 1)
