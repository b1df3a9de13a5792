"""Rewards that change: the Markov model, learned rates and sliding windows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, assert_posterior, assert_sane, hill, line, matern52, quick, stated

import kernelbandits as kb

GRID = np.linspace(0, 1, 15)
SPACES = pytest.mark.parametrize("space", [line(15), {"x": kb.Real(0, 1)}], ids=["arms", "box"])


def dense(trials, drift, now, mean=0.0):
    told = [trial for trial in trials if trial.state == "told"]
    x, y, times = ([get(t) for t in told] for get in (lambda t: t.params["x"], lambda t: t.reward, lambda t: t.time))
    return Dense(matern52(0.2), x, y, 0.01, GRID, mean=mean, drift=drift, times=times, now=now)


@SPACES
@pytest.mark.parametrize("drift", [0.0, 0.001, 0.2, 1.0])
def test_without_times_the_clock_counts_trials(space, drift):
    bandit = kb.Bandit(space, model=stated(drift=drift, mean=0.4), rng=0)
    for t in range(30):
        trial = bandit.ask()
        bandit.tell(trial, hill(trial.params["x"], 0.5 + 0.1 * drift * t))
        assert trial.time == t
    assert_posterior(prediction := bandit.predict(GRID), dense(bandit.trials, drift, 30, 0.4))
    assert prediction.guaranteed == (not drift)


@SPACES
@pytest.mark.parametrize("origin", [-50.0, 1.7e9])
def test_a_late_result_counts_at_the_time_it_was_asked(space, origin):
    bandit, rng, waiting = kb.Bandit(space, model=stated(drift=0.01), rng=0), np.random.default_rng(0), []
    for step, time in enumerate(origin + rng.exponential(1.0, 110).cumsum()):
        waiting.append(bandit.ask(time=time))
        while waiting and rng.random() < 0.45:
            trial = waiting.pop(rng.integers(len(waiting)))
            bandit.tell(trial, hill(trial.params["x"]) + rng.normal(0, 0.1))
        if step % 20 == 19:
            every = None if isinstance(space, kb.Arms) else GRID
            assert_posterior(bandit.predict(every), dense(bandit.trials, 0.01, time), 1e-6)
    for trial in reversed(waiting):
        bandit.tell(trial, 0.3)
    assert_posterior(bandit.predict(GRID, time=time + 30), dense(bandit.trials, 0.01, time + 30), 1e-6)


@quick
@given(st.lists(st.tuples(st.integers(0, 14), st.floats(-3, 3), st.integers(0, 50)), max_size=45), st.floats(0, 0.9))
def test_results_in_any_order_of_time_equal_a_dense_solve(results, drift):
    bandit = kb.Bandit(line(15), model=stated(drift=drift, norm_bound=None))
    for arm, reward, time in results:
        bandit.observe(arm, reward, time=time)
    assert_posterior(bandit.predict(time=50), dense(bandit.trials, drift, 50), 1e-6)


@pytest.mark.parametrize(("overtaken", "tolerance"), [(500, 1e-7), (650, 0.05)])
def test_a_very_late_result_is_exact_up_to_the_limit_and_close_past_it(overtaken, tolerance):
    bandit, rng = kb.Bandit(line(15), model=stated(drift=1e-3)), np.random.default_rng(0)
    late = bandit.ask(available=[14])
    for arm in rng.integers(7, size=overtaken):
        bandit.observe(arm, rng.normal(0.5, 0.1))
    bandit.tell(late, 1.0)
    assert_posterior(bandit.predict(), dense(bandit.trials, 1e-3, overtaken + 1), tolerance)


def test_past_the_limit_on_distinct_points_drift_stays_close():
    bandit, rng = kb.Bandit({"x": kb.Real(0, 1)}, model=stated(drift=1e-3)), np.random.default_rng(0)
    x = rng.random(560)
    bandit.observe_table({"x": x, "reward": hill(x, np.linspace(0.3, 0.7, 560)) + rng.normal(0, 0.1, 560)})
    assert_posterior(bandit.predict(GRID), dense(bandit.trials, 1e-3, 560), 0.06)


def test_all_is_forgotten_in_the_end():
    bandit = kb.Bandit(line(15), model=stated(drift=0.1, mean=2.0), direction="minimize")
    bandit.observe(3, -5.0, time=0)
    far = bandit.predict(time=1e12)
    assert far.mean == pytest.approx(2.0) and far.std == pytest.approx(1.0)


@SPACES
def test_a_window_holds_the_last_results_only(space):
    bandit = kb.Bandit(space, model=stated(), policy=kb.SlidingWindowUCB(8), rng=0)
    for t in range(25):
        trial = bandit.ask()
        bandit.tell(trial, hill(trial.params["x"], t / 25))
        assert_posterior(bandit.predict(GRID), dense(bandit.trials[-8:], 0.0, 0))
    x, y = zip(*((trial.params["x"], trial.reward) for trial in bandit.trials[-8:]), strict=True)
    assert_posterior(bandit.predict(GRID + 0.01), Dense(matern52(0.2), x, y, 0.01, GRID + 0.01))
    assert not bandit.best().guaranteed


@pytest.mark.parametrize("delay", [0, 5])
def test_auto_recovers_from_a_jump(delay):
    means = np.repeat([hill(GRID, 0.2), hill(GRID, 0.8)], [250, 150], axis=0)
    world = kb.Environment(line(15), means, noise=0.1)
    run = kb.simulate(world, model=kb.Model(drift="auto"), rounds=400, delay=delay, rng=0)
    assert run.regret[150:250].mean() < 0.1 and run.regret[320:].mean() < 0.15


def test_auto_does_not_depend_on_the_unit_or_origin_of_time():
    def arms(unit, origin):
        bandit = kb.Bandit(line(15), model=kb.Model(drift="auto"), rng=0)
        rng = np.random.default_rng(0)
        for t in range(50):
            trial = bandit.ask(time=origin + unit * t)
            bandit.tell(trial, hill(trial.params["x"], 0.3 + t / 150) + rng.normal(0, 0.1))
        return [trial.arm for trial in bandit.trials]

    assert arms(1, 0) == arms(3600, 1.7e9) == arms(1e-3, -5)


@pytest.mark.parametrize("model", [kb.Model(drift="auto"), kb.Model(drift=0.01), stated(drift="auto")], ids=repr)
def test_learning_from_results_that_share_one_time(model):
    bandit = kb.Bandit(line(15), model=model, rng=0)
    for trial in bandit.ask_batch(12, time=5):
        bandit.tell(trial, hill(trial.params["x"]))
    assert_sane(bandit.predict(time=6))
    assert hill(bandit.best().params["x"]) > 0.8


def test_past_results_with_times_from_a_table():
    bandit = kb.Bandit(line(15), model=stated(drift=0.1))
    bandit.observe_table({"x": [0.5, 0.0, 0.5], "y": [1.0, 0.2, -1.0], "day": [9, 4, 1]}, reward="y", time="day")
    assert [trial.time for trial in bandit.trials] == [9, 4, 1]
    assert_posterior(bandit.predict(), dense(bandit.trials, 0.1, 9))
