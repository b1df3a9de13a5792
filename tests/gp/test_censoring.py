"""Results that are known only as a bound."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kernelbandits as kb
from kernelbandits import AtLeast, AtMost
from kernelbandits.gp.fitting.fit import _problem

LINE = {"x": kb.Real(0, 1)}


def exact_posterior(gram, noise, results):
    """Draws from the prior, and their importance weights. `results` holds an arm and a reward for each."""
    f = np.random.default_rng(0).multivariate_normal(np.zeros(len(gram)), gram, 400_000)
    logs = sum(
        stats.norm.logcdf(y.side * (f[:, arm] - y.limit) / noise)
        if isinstance(y, AtLeast | AtMost)
        else stats.norm.logpdf(y, f[:, arm], noise)
        for arm, y in results
    )
    return f, np.exp(logs - logs.max())


def exact_moments(gram, noise, results):
    f, weights = exact_posterior(gram, noise, results)
    mean = np.average(f, axis=0, weights=weights)
    return mean, np.sqrt(np.average((f - mean) ** 2, axis=0, weights=weights))


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize(
    ("noise", "results"),
    [
        (0.02, [(0, AtLeast(0.5))]),
        (0.3, [(0, AtLeast(0.5)), (1, 0.2), (2, AtMost(-0.3)), (3, AtLeast(-5.0))]),
        (0.5, [(1, AtLeast(1.0))] * 6 + [(1, 0.7), (3, AtMost(0.0)), (3, AtLeast(-1.0))]),
    ],
)
def test_the_posterior_is_that_of_the_tobit_model(direction, noise, results):
    x, kernel = np.linspace(0, 1, 4), kb.Matern(2.5, 0.4)
    bandit = kb.Bandit(kb.Arms({"x": x}), model=kb.Model(kernel, noise=noise), direction=direction)
    for arm, reward in results:
        bandit.observe(arm, reward)
    mean, std = exact_moments(kernel(x), noise, results)
    predicted = bandit.predict()
    assert predicted.mean == pytest.approx(mean, abs=0.02) and predicted.std == pytest.approx(std, abs=0.02)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("others", [[], [(1, -0.5)], [(0, 0.4), (0, 0.35)], [(0, AtLeast(-1.0))]])
def test_an_interval_at_a_bound_ends_near_it_and_holds_the_exact_posterior(sign, others):
    x, kernel, results = np.linspace(0, 1, 4), kb.Matern(2.5, 0.4), [(0, AtLeast(0.5)), *others]
    direction = "maximize" if sign > 0 else "minimize"
    bandit = kb.Bandit(kb.Arms({"x": x}), model=kb.Model(kernel, noise=0.05), direction=direction)
    for arm, reward in results:
        bandit.observe(arm, reward)
    at, (f, weights) = bandit.predict(), exact_posterior(kernel(x), 0.05, results)
    assert at.lower[0] > 0.3
    assert np.average(f[:, 0] < at.lower[0], weights=weights) < 0.03


def test_the_slopes_of_the_evidence_are_those_of_its_loss():
    rng, bandit = np.random.default_rng(0), kb.Bandit(LINE | {"y": kb.Real(0, 1)}, direction="minimize")
    bandit.learn_from({"x": np.linspace(0, 1, 9), "reward": np.linspace(1, 3, 9) ** 2})
    for x, y in np.repeat(rng.random((15, 2)), 2, axis=0):
        seconds = np.exp(2 * x + y) * rng.lognormal(0, 0.1)
        bandit.observe({"x": x, "y": y}, AtLeast(6) if seconds > 6 else seconds)
    surrogate = bandit._cache.chooser().surrogates["reward"]
    job = surrogate.job(surrogate.schedule.plan())
    evidence = _problem(job.model, job.encoding, job.sign, job.sample, False).evidence
    assert {"bend", "noise", "earlier study 0"} <= set(evidence.names)
    theta, steps = evidence.centre + 0.2, 1e-3 * np.eye(len(evidence.names))
    slopes = [(evidence.evaluate(theta + step).loss - evidence.evaluate(theta - step).loss) / 2e-3 for step in steps]
    assert evidence.evaluate(theta).gradient == pytest.approx(slopes, abs=0.02)


def test_means_and_noise_are_learned_through_a_detection_limit():
    truth, rng = np.array([0.7, 1.0, 1.3, 2.0]), np.random.default_rng(0)
    arms = np.tile(np.arange(4), 250)
    values = truth[arms] + 0.5 * rng.standard_normal(len(arms))
    bandit = kb.Bandit(kb.Arms({"name": list("abcd")}), rng=0)
    bandit.observe_table({"arm": arms, "reward": [AtMost(1.0) if value < 1 else value for value in values]})
    assert bandit.predict().mean == pytest.approx(truth, abs=0.08)
    assert np.maximum(values, 1)[arms == 0].mean() > 1.05  # which is what the limit as the result would give
    assert bandit.diagnose().noise == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(("points", "results", "noise"), [(20, 100_000, 0.3), (3000, 3000, 0.1)])
def test_both_fits_find_the_noise_where_most_of_many_results_are_censored(points, results, noise):
    rng = np.random.default_rng(0)
    X = np.resize(rng.random((points, 3)), (results, 3))
    values = 1 + 4 * np.square(X - 0.4).sum(axis=1) + noise * rng.standard_normal(results)
    bandit = kb.Bandit(dict.fromkeys("abc", kb.Real(0, 1)), direction="minimize", rng=0)
    rewards = [AtLeast(1.5) if value > 1.5 else value for value in values.tolist()]
    bandit.observe_table(dict(zip("abc", X.T, strict=True)) | {"reward": rewards})
    fitted = bandit._cache.chooser().surrogates["reward"].sync().fitted
    for likelihood in (fitted.likelihood, fitted.conservative.likelihood):
        assert likelihood.noise * likelihood.scale == pytest.approx(noise, rel=0.15)
    some = X[np.square(X - 0.4).sum(axis=1) < 0.15][:20]
    assert bandit.predict(some).mean == pytest.approx(1 + 4 * np.square(some - 0.4).sum(axis=1), abs=0.1)


def seconds(x, y):
    return 20 * np.exp(12 * (x - 0.3) ** 2 + 8 * (y - 0.6) ** 2)


def tuned(seed, at_limit):
    bandit = kb.Bandit(LINE | {"y": kb.Real(0, 1)}, direction="minimize", rng=seed, baseline={"x": 1, "y": 0})
    bandit.run(lambda x, y: at_limit if seconds(x, y) > 60 else seconds(x, y), 25)
    return bandit


def test_intervals_hold_beyond_a_timeout():
    bandit, far = tuned(0, AtLeast(60)), {"x": 1, "y": 0}
    beyond, best, lift = bandit.predict(far), bandit.best(), bandit.lift()
    assert beyond.mean > 60 and beyond.lower <= 60 and beyond.upper == np.inf
    assert best.lower <= seconds(**best.params) <= best.upper < 25
    assert lift.lower <= seconds(**best.params) - seconds(**far) <= lift.upper < 0
    assert tuned(0, 60.0).predict(far).upper < seconds(**far)


def test_an_idle_bound_changes_little():
    bandit = tuned(1, AtLeast(60))
    before = bandit.best()
    bandit.observe(before.params, AtMost(1e12))
    assert bandit.best().mean == pytest.approx(before.mean, rel=0.02)


def test_a_bound_is_kept_corrected_and_exported(tmp_path):
    with kb.Bandit(LINE, storage=tmp_path / "s.db") as bandit:
        trial = bandit.ask()
        bandit.tell(trial, AtLeast(60))
        bandit.tell(trial, ">60")
        with pytest.raises(ValueError, match="already told"):
            bandit.tell(trial, 60)
        bandit.amend(bandit.observe({"x": 0.1}, 3.0), AtMost(3))
        bandit.amend(bandit.observe({"x": 0.2}, AtMost(4)), 4)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        rewards = [AtLeast(60), AtMost(3), 4.0]
        assert [trial.reward for trial in bandit.trials] == rewards == pickle.loads(pickle.dumps(rewards))
        for library in ("pandas", "polars"):
            copy = kb.Bandit(LINE)
            copy.observe_table(bandit.trials.to_frame(library))
            assert [trial.reward for trial in copy.trials] == rewards
    assert AtLeast(60) != 60 and AtLeast(60) != AtMost(60) and json.dumps(str(AtMost(0.1))) == '"<0.1"'


def test_a_long_table_keeps_its_bounds():
    bandit = kb.Bandit(LINE)
    bandit.observe_table(pd.DataFrame({"x": np.linspace(0, 1, 600), "reward": [*np.linspace(0, 1, 599), ">1"]}))
    assert bandit.trials[-1].reward == AtLeast(1)


def test_a_bound_on_a_metric_bounds_an_objective_only_if_that_is_affine():
    for objective, expected in (("-2 * a", AtMost(-6)), ("b", 1.0), ("a * b", None)):
        bandit = kb.Bandit(LINE, metrics=["a", "b"], objective=objective)
        trial = bandit.observe({"x": 0.5}, {"a": AtLeast(3), "b": 1})
        assert (trial.reward, trial.metrics) == (expected, {"a": AtLeast(3), "b": 1})


def test_a_trial_that_was_stopped_before_its_loss_is_not_asked_again():
    bandit = kb.Bandit(LINE, metrics=["loss", "seconds"], objective="loss", direction="minimize", rng=0)
    bandit.run(lambda x: {"seconds": AtLeast(1)} if x > 0.4 else {"loss": (x - 0.3) ** 2, "seconds": 0.5}, 25)
    assert sum(trial.reward is None for trial in bandit.trials) <= 8
    assert bandit.best().params["x"] == pytest.approx(0.3, abs=0.05)


def test_a_bound_withdraws_the_guarantee():
    bandit = kb.Bandit(kb.Arms({"x": [0, 1]}), model=kb.Model(kb.Matern(2.5, 0.2), noise=0.1, norm_bound=2))
    trial = bandit.observe(0, AtLeast(0.5))
    assert "only as a bound" in bandit.best().reason
    bandit.amend(trial, 0.7)
    assert bandit.best().guaranteed


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: AtLeast(np.inf), "limit of AtLeast"),
        (lambda: kb.Bandit(LINE).observe({"x": 0}, AtLeast(1), sem=0.1), "takes no sem"),
        (lambda: kb.Bandit(LINE, model=kb.Model(likelihood="poisson")).observe({"x": 0}, AtLeast(1)), "known exactly"),
        (lambda: kb.Bandit(LINE, expire_after=3, default_reward=AtLeast(1)), "cannot be a bound"),
    ],
)
def test_refusals(act, cause):
    with pytest.raises(ValueError, match=cause):
        act()


@pytest.mark.parametrize("library", ["pandas", "numpy", "dict"])
def test_a_bound_keeps_its_side_in_a_table_that_the_user_builds(library):
    told = [kb.AtLeast(60), 30.0, kb.AtMost(1)]
    table = {"x": [0.1, 0.5, 0.9], "reward": np.array(told) if library == "numpy" else told}
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=0)
    bandit.observe_table(pytest.importorskip("pandas").DataFrame(table) if library == "pandas" else table)
    assert [trial.reward for trial in bandit.trials] == told


def test_a_bound_sorts_by_its_limit_but_takes_no_part_in_arithmetic():
    assert sorted([kb.AtLeast(60), 70.0, 30.0]) == [30.0, kb.AtLeast(60), 70.0]
    assert kb.AtMost(60) < 60 < kb.AtLeast(60)
    assert kb.AtLeast(60).limit == 60
    with pytest.raises(TypeError):
        kb.AtLeast(60) / 1000


@pytest.mark.parametrize(
    "results",
    [
        {"reward": ["10", ">60", "20"]},
        {"reward": [10.0, 60.0, 20.0], "bound": [None, ">=", "="]},
        {"reward": [10.0, AtLeast(60), 20.0], "bound": [None, ">", None]},
        {"reward": pd.Series(["10", "> 60", "20"])},
    ],
)
def test_each_way_to_put_a_bound_in_a_frame(results):
    bandit = kb.Bandit(LINE)
    bandit.observe_table({"x": [0.1, 0.5, 0.9]} | results)
    assert [trial.reward for trial in bandit.trials] == [10, AtLeast(60), 20]
    with pytest.raises(ValueError, match="must hold >, < or nothing, got 'gt'"):
        bandit.observe_table({"x": [0.1, 0.5], "reward": [1.0, 2.0], "bound": [">", "gt"]})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_marks_of_a_frame_follow_its_column_under_another_name(library):
    source = kb.Bandit(LINE, metrics=["s", "q"], objective="s")
    source.observe({"x": 0.1}, {"s": 10, "q": AtMost(1)})
    source.observe({"x": 0.5}, {"s": AtLeast(60), "q": 2})
    frame = source.trials.to_frame(library)
    plain, renamed = kb.Bandit(LINE), kb.Bandit(LINE, metrics=["t"], objective="t")
    plain.observe_table(frame, reward="q")
    renamed.observe_table(frame, reward={"t": "s"})
    assert [trial.reward for trial in plain.trials] == [AtMost(1), 2]
    assert [trial.reward for trial in renamed.trials] == [10, AtLeast(60)]
