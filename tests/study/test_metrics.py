"""Several metrics: telling them, objectives made of them, and fronts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference import POLICIES, Dense, OwnMatern, assert_posterior, hill, line, matern52, play, stated
from scipy import stats

import kernelbandits as kb

X = np.linspace(0, 1, 9)
A = Dense(matern52(0.2), X[[0, 3, 6]], [0.2, 0.9, 0.4], 0.01, X)
B = Dense(matern52(0.4), X[[3, 8]], [0.5, -0.3], 0.04, X)


def some_results(objective, norm_bound=None, **settings):
    metrics = {"a": stated(norm_bound=norm_bound), "b": kb.Model(kb.Matern(2.5, 0.4), noise=0.2, norm_bound=norm_bound)}
    bandit = kb.Bandit(line(9), metrics=metrics, objective=objective, rng=0, **settings)
    bandit.observe_table({"x": X[[0, 3, 6, 8]], "a": [0.2, 0.9, 0.4, None], "b": [np.nan, 0.5, None, -0.3]})
    return bandit


def play_all(bandit, measure, rounds, noise=0.0):
    rng = np.random.default_rng(0)
    bandit.run(lambda x: {name: rng.normal(value, noise) for name, value in measure(x).items()}, rounds)
    return np.array([trial.params["x"] for trial in bandit.trials])


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_each_metric_has_its_own_posterior_and_a_linear_objective_is_exact(direction):
    bandit = some_results("x * a - 2 * b + 1", direction=direction)
    assert_posterior(bandit.predict(metric="a"), A)
    assert_posterior(bandit.predict(metric="b"), B)
    mean = X * A.mean - 2 * B.mean + 1
    covariance = np.outer(X, X) * A.covariance + 4 * B.covariance
    at = bandit.predict(delta=0.1)
    expected = stats.norm(mean, np.sqrt(np.diagonal(covariance)))
    np.testing.assert_allclose([at.lower, at.mean, at.upper], expected.ppf([[0.05], [0.5], [0.95]]), atol=1e-7)

    lift, contrast = bandit.lift(6, over=3, delta=0.1), np.eye(9)[6] - np.eye(9)[3]
    difference = stats.norm(contrast @ mean, np.sqrt(contrast @ covariance @ contrast))
    assert [lift.lower, lift.mean, lift.upper] == pytest.approx(difference.ppf([0.05, 0.5, 0.95]))
    assert lift.probability == pytest.approx(difference.sf(0))


def test_any_other_objective_is_found_by_draws():
    at = some_results("abs(a - 0.5)").predict()
    folded = stats.foldnorm(np.abs(A.mean - 0.5) / A.std, scale=A.std)
    np.testing.assert_allclose([at.mean, at.std], [folded.mean(), folded.std()], rtol=0.02)
    np.testing.assert_allclose([at.lower, at.upper], folded.ppf([[0.025], [0.975]]), atol=0.02)


def test_a_policy_sees_a_linear_objective_as_it_is():
    bandit = some_results("x * a - 2 * b", policy=kb.UCB(1.5))
    scores = X * A.mean - 2 * B.mean + 1.5 * np.hypot(X * A.std, 2 * B.std)
    for count in range(9, 3, -1):
        assert bandit.ask(available=range(count)).arm == scores[:count].argmax()
        bandit.retract(bandit.trials[-1])


def test_draws_of_the_metrics_are_independent():
    bandit = kb.Bandit(line(2), metrics=["a", "b"], model=stated(), objective="a - b", policy=kb.Thompson(1.0), rng=0)
    arms = []
    for _ in range(40):
        arms.append(bandit.ask().arm)
        bandit.retract(len(arms) - 1)
    assert 10 < sum(arms) < 30


def test_under_stated_models_an_objective_has_guaranteed_bands_from_an_equal_share_of_delta():
    bandit = some_results("a * b", norm_bound=3.0)
    a, b = (bandit.predict(metric=name, delta=0.05) for name in "ab")
    corners = [u * v for u in (a.lower, a.upper) for v in (b.lower, b.upper)]
    at = bandit.predict(delta=0.1)
    np.testing.assert_allclose([at.lower, at.upper], [np.min(corners, axis=0), np.max(corners, axis=0)])
    assert at.guaranteed and bandit.certificate().guaranteed and bandit.lift(over=0).guaranteed


@pytest.mark.parametrize("space", [line(41), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_a_target_is_hit(space):
    bandit = kb.Bandit(space, metrics="ph", objective="abs(ph - 7)", direction="minimize", rng=0)
    played = play_all(bandit, lambda x: {"ph": 4 + 10 * x**2}, 40, noise=0.05)
    assert np.median(played[20:]) == pytest.approx(0.548, abs=0.02) == bandit.best().params["x"]
    assert bandit.best().metrics["ph"] == pytest.approx(7, abs=0.1) and bandit.certificate().gap < 0.5


def test_revenue_is_the_price_times_a_rate():
    prices, rng = np.arange(10, 60, 5), np.random.default_rng(0)
    model = kb.Model(likelihood="bernoulli")
    bandit = kb.Bandit(
        kb.Arms({"price": prices}), metrics={"bought": model}, objective="price * bought", baseline=0, rng=0
    )
    rates = 0.1 * np.exp(-((prices / 42) ** 2))
    for day in range(8):
        for arm, n in enumerate(rng.multinomial(20_000, bandit.allocation(floor=0.01))):
            bandit.observe(arm, {"bought": rng.binomial(n, rates[arm]) / n}, n=n, block=day)
    lift = bandit.lift()
    revenue = prices * rates
    named = revenue[bandit.best().arm]
    assert named > 0.96 * revenue.max() and 0 < lift.lower < named - revenue[0] < lift.upper
    assert bandit.trials[0].reward == 10 * bandit.trials[0].metrics["bought"]


def test_a_plain_reward_may_stand_in_an_expression():
    bandit = kb.Bandit(line(21), objective="reward - 4 * x", rng=0)
    play(bandit, lambda x: 4 * np.sqrt(x), 25)
    assert bandit.best().params["x"] == pytest.approx(0.25) and bandit.best().mean == pytest.approx(1, abs=0.02)


def test_one_named_metric_plays_as_a_plain_reward_does():
    plain, named = kb.Bandit({"x": kb.Real(0, 1)}, rng=0), kb.Bandit({"x": kb.Real(0, 1)}, metrics=["yield"], rng=0)
    assert play(plain, hill, 12) == play(named, hill, 12)
    assert plain.certificate() == named.certificate() and named.best().metrics == {"yield": plain.best().mean}


@pytest.mark.parametrize("policy", sorted(POLICIES.keys() - {"Elimination", "Phased"}))
def test_every_policy_takes_an_objective_and_a_limit(policy):
    settings = {"objective": "a - 0.5 * b", "constraints": "b <= 0.5", "model": stated(), "policy": POLICIES[policy]}
    for space in (line(9), {"x": kb.Real(0, 1)}):
        bandit = kb.Bandit(space, metrics=["a", "b"], rng=0, **settings)
        play_all(bandit, lambda x: {"a": hill(x), "b": x - 0.3}, 6)
        bandit.observe({"x": 0.5}, {"a": 0.8, "b": 0.2})
        assert len(bandit.ask_batch(2)) == 2 and bandit.best().probability >= 0.9


def test_metrics_may_be_told_one_after_another_and_amended_apart():
    bandit = kb.Bandit(line(3), metrics=["a", "b"], objective="a - b")
    trial = bandit.ask()
    bandit.tell(trial, {"a": 3.0, "b": None}, n=4)
    assert (trial.state, trial.metrics, trial.reward) == ("told", {"a": 3}, None)
    with pytest.raises(kb.NoBest, match="b has no result"):
        bandit.best()
    for _ in range(2):
        bandit.tell(trial, {"b": 1.0}, sem=0.1)
    assert (trial.reward, trial.n, trial.sem) == (2, {"a": 4, "b": 1}, {"b": 0.1})
    with pytest.raises(ValueError, match="amend"):
        bandit.tell(trial, {"a": 5.0}, n=4)
    bandit.amend(trial, {"a": 5.0})
    assert (trial.metrics, trial.n) == ({"a": 5, "b": 1}, {"a": 4, "b": 1})
    bandit.amend(trial, {"b": None})
    bandit.tell(trial, {"b": 2.0})
    assert bandit.best().mean == pytest.approx(3)
    assert list(bandit.trials.to_frame())[2:] == ["x", "a", "b", "reward", "arm", "time", "a n", "b n"]


def test_a_default_fills_in_the_metrics_that_were_not_told():
    bandit = kb.Bandit(
        line(3), metrics=["bought", "ms"], objective="bought", expire_after=1, default_reward={"bought": 0}
    )
    slow, silent = bandit.ask_batch(2, time=0)
    bandit.tell(slow, {"ms": 90})
    bandit.ask(time=2)
    assert (slow.metrics, silent.metrics) == ({"bought": 0, "ms": 90}, {"bought": 0})
    assert bandit.predict(metric="ms").mean == pytest.approx(90)


def test_a_table_may_call_the_metrics_otherwise():
    bandit = kb.Bandit(line(3), metrics=["a", "b"], objective="a")
    table = pd.DataFrame({"x": [0, 1], "a": [1, 2], "B (ms)": [3, np.nan], "e": [0.1, 0.2]})
    bandit.observe_table(table, reward={"b": "B (ms)"}, sem={"a": "e"})
    assert [(trial.metrics, trial.sem) for trial in bandit.trials] == [
        ({"a": 1, "b": 3}, {"a": 0.1}),
        ({"a": 2}, {"a": 0.2}),
    ]


@pytest.mark.parametrize(
    ("reward", "details", "message"),
    [
        (1.0, {}, "mapping of the metrics"),
        ({"a": 1, "c": 2}, {}, "unknown metric 'c'"),
        ({"a": None}, {}, "at least one"),
        ({"a": 1, "b": np.inf}, {}, "b: reward"),
        ({"a": 1, "b": 2}, {"sem": 0.1}, "sem by name"),
        ({"a": 1}, {"n": {"a": 0}}, "a: n"),
    ],
)
def test_a_bad_result_is_refused_whole(reward, details, message):
    bandit = kb.Bandit(line(3), metrics=["a", "b"], objective="a")
    with pytest.raises((TypeError, ValueError), match=message):
        bandit.observe(0, reward, **details)
    assert not bandit.trials


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": ["a", "b"]}, "what to aim at"),
        ({"metrics": ["a", "a"]}, "name of its own"),
        ({"metrics": ["x"]}, "both a metric and an input"),
        ({"metrics": {"a": "bernoulli"}}, "must be a Model"),
        ({"metrics": ["a"], "objective": "x"}, "none of the metrics"),
        ({"metrics": ["a"], "objective": "a > 1"}, "expected a number"),
        ({"metrics": ["a"], "objective": len}, "must be text"),
        ({"metrics": ["a", "b"], "objective": ["a", "b"], "policy": kb.ExpectedImprovement()}, "one objective"),
        ({"objective": "2 * reward", "model": stated(), "policy": kb.PhasedElimination()}, "one metric"),
    ],
)
def test_a_bad_goal_is_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kb.Bandit(line(3), **settings)


@pytest.mark.parametrize("space", [line(41), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
@pytest.mark.parametrize("policy", [kb.AutoUCB(), kb.Thompson(1.0)], ids=repr)
def test_a_front_is_explored_from_end_to_end(space, policy):
    bandit = kb.Bandit(space, metrics=["a", "b"], objective=["a", "b"], direction="minimize", policy=policy, rng=0)
    assert bandit.front() == []
    played = play_all(bandit, lambda x: {"a": abs(x - 0.3), "b": 1000 * abs(x - 0.7)}, 50)
    assert np.mean((played[20:] > 0.27) & (played[20:] < 0.73)) > 0.85
    front = bandit.front()
    along = np.array([point.params["x"] for point in front])
    assert np.diff([0.3, *along, 0.7]).max() < 0.08 and along.min() > 0.27 and along.max() < 0.73
    assert [point.metrics["b"] for point in front] == pytest.approx(1000 * abs(along - 0.7), abs=10)
    assert all(lower <= mean <= upper for point in front for mean, lower, upper in point.objectives.values())
    with pytest.raises(ValueError, match=r"front\(\)"):
        bandit.best()


GOALS = [
    {"objective": "a * b", "constraints": ["b <= 0.6", "x >= 0.1"], "max_step": 0.3},
    {"objective": ["a", "-b"], "model": kb.Model(drift="auto")},
    {"objective": "a", "constraints": ["b <= 0.6"], "safe": True, "conservative": 0.5, "model": stated()},
]


@pytest.mark.parametrize("goal", GOALS, ids=range(len(GOALS)))
def test_a_reopened_or_pickled_study_goes_on_as_a_straight_run(goal, location):
    def measure(x):
        return {"a": hill(x), "b": x - 0.2}

    settings = {"metrics": ["a", "b"], "baseline": {"x": 0.25}, "rng": 0, **goal}
    straight = kb.Bandit({"x": kb.Real(0, 1)}, **settings)
    kb.Bandit({"x": kb.Real(0, 1)}, storage=location, **settings).close()
    for _ in range(3):
        straight = pickle.loads(pickle.dumps(straight)) if len(straight.trials) > 9 else straight
        straight.run(measure, 8)
        with kb.Bandit.load(location) as stored:
            stored.run(measure, 8)
    assert stored.trials == straight.trials and stored.front() == straight.front()


def test_a_metrics_own_kernel_is_asked_for_on_opening(tmp_path):
    own = stated(kernel=OwnMatern())
    with kb.Bandit(line(3), metrics={"a": own, "b": stated()}, objective="a + b", storage=tmp_path / "s.db") as bandit:
        bandit.observe(0, {"a": 1, "b": 2})
    with pytest.raises(ValueError, match=r"OwnMatern.*metrics="):
        kb.Bandit.load(tmp_path / "s.db")
    with kb.Bandit.load(tmp_path / "s.db", metrics={"a": own}) as reopened:
        assert reopened.best() == bandit.best() and reopened.best().guaranteed


def test_revenue_in_a_continuous_context_does_not_keep_to_the_highest_price():
    prices, rng = np.linspace(10, 55, 10), np.random.default_rng(0)
    settings = {"metrics": {"bought": kb.Model(likelihood="bernoulli")}, "objective": "price * bought"}
    bandit = kb.Bandit(kb.Arms({"price": prices}), context=dict.fromkeys("abcd", kb.Real(0, 1)), rng=0, **settings)
    for seen in rng.random((900, 4)):
        trial = bandit.ask(context=dict(zip("abcd", seen, strict=True)))
        bandit.tell(trial, float(rng.random() < (0.6 + 0.4 * seen[0]) * np.exp(-trial.params["price"] / 15)))
    assert np.median([trial.params["price"] for trial in bandit.trials[600:]]) <= 25
