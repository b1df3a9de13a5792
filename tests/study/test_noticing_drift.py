"""A study with no `drift` set notices a change, records it and says so; and what must not pass for one."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import hill, line, quick

import kernelbandits as kb
from kernelbandits.gp.change_point import change_point
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.study.transaction import Transaction

X = np.linspace(0, 1, 9)
AB = kb.Arms({"v": ["A", "B"]})


def play_until(bandit, end, jump=100):
    for t in range(len(bandit.trials), end):
        trial = bandit.ask()
        noise = np.random.default_rng(t).normal(0, 0.1)
        bandit.tell(trial, hill(trial.params["x"], 0.25 if t < jump else 0.75) + noise)
    return bandit


@pytest.mark.parametrize("space", [line(9), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_a_jump_is_announced_once_and_followed(space, caplog):
    bandit = play_until(kb.Bandit(space, rng=0), 170)
    assert sum("changed over time" in message for message in caplog.messages) == 1
    assert bandit.best().params["x"] == pytest.approx(0.75, abs=0.1) and "drift" in bandit.diagnose().verdict


def test_with_drift_0_it_is_not_followed_and_the_verdict_names_it():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(AB, model=kb.Model(drift=0))
    means = [1, 0] * 60 + [0, 1] * 20
    bandit.observe_table({"v": ["A", "B"] * 80, "reward": rng.normal(means, 0.2), "t": range(160)}, time="t")
    assert bandit.best().arm == 0 and not bandit.diagnose().trusted and "changed over" in bandit.diagnose().verdict
    assert not bandit.advice(tolerance=100).stop
    bandit.update(model=kb.Model())
    bandit.observe(0, 0.0, time=160)
    assert bandit.best().arm == 1
    bandit.update(model=kb.Model(drift=0))
    assert bandit.best().arm == 0


def test_a_reopened_study_knows_of_it_and_makes_the_same_choices(tmp_path):
    straight = play_until(kb.Bandit(line(9), rng=0), 150)
    with kb.Bandit(line(9), rng=0, storage=tmp_path / "s.db") as stored:
        play_until(stored, 95)
    for end in (103, 130, 150):
        with kb.Bandit.load(tmp_path / "s.db") as stored:
            assert stored.overview().drifts == (end == 150)
            arms = [trial.arm for trial in play_until(stored, end).trials]
    assert arms == [trial.arm for trial in straight.trials]


def test_a_change_that_was_a_mistake_is_withdrawn_when_that_is_corrected(caplog):
    rewards = np.random.default_rng(0).normal([50, 52] * 50, 1)
    typed = np.where(np.arange(100) >= 70, rewards + 6, rewards)
    mistaken, clean = kb.Bandit(AB, rng=0), kb.Bandit(AB, rng=0)
    for bandit, values in ((mistaken, typed), (clean, rewards)):
        bandit.observe_table({"v": ["A", "B"] * 50, "reward": values, "t": range(100)}, time="t")
    mistaken.amend(70, rewards[70])
    assert mistaken.overview().drifts
    for id in range(71, 100):
        mistaken.amend(id, rewards[id])
    assert "no change over time" in " ".join(caplog.messages)
    np.testing.assert_allclose(mistaken.predict().upper, clean.predict().upper)


def test_a_withdrawal_that_could_not_be_written_is_tried_again(monkeypatch):
    rewards = np.random.default_rng(0).normal([50, 52] * 50, 1)
    bandit = kb.Bandit(AB, rng=0)
    typed = rewards + 6 * (np.arange(100) >= 70)
    bandit.observe_table({"v": ["A", "B"] * 50, "reward": typed, "t": range(100)}, time="t")
    with monkeypatch.context() as patched:
        patched.setattr(Transaction, "record_drifts", Mock(side_effect=kb.StorageError("the disk is full")))
        for id in range(70, 100):
            bandit.amend(id, rewards[id])
    assert bandit.overview().drifts
    bandit.observe(0, 50.0, time=100)
    assert not bandit.overview().drifts


@pytest.mark.parametrize(
    ("low_days", "is_drift"), [(range(7, 13), True), (range(30, 36), True), (range(33, 36), False)]
)
def test_a_daily_test_of_two_arms_notices_a_large_change_within_a_week_but_not_a_blip(low_days, is_drift):
    rng, bandit = np.random.default_rng(0), kb.Bandit(AB, rng=0)
    for day in range(low_days.stop + 10 * (not is_drift)):
        for arm, rate in enumerate([0.02 if day in low_days else 0.08, 0.05]):
            bandit.observe(arm, rng.binomial(10_000, rate) / 10_000, n=10_000, time=day)
    assert bandit.overview().drifts == is_drift and bandit.best().arm == is_drift


def test_results_that_are_observed_in_turn_need_no_times():
    bandit = kb.Bandit(AB, rng=0)
    for t, reward in enumerate(np.random.default_rng(0).normal([5, 3] * 30 + [2, 3] * 20, 0.3)):
        bandit.observe(t % 2, reward)
    assert bandit.best().arm == 1


def test_a_rise_of_all_arms_does_not_leave_play_on_the_worse():
    rng, bandit = np.random.default_rng(0), kb.Bandit(AB, rng=0)
    for t in range(160):
        trial = bandit.ask()
        bandit.tell(trial, rng.normal([5, 3][trial.arm] * (3 if t >= 45 else 1), 0.3))
    assert bandit.best().arm == 0


@pytest.mark.parametrize(
    "table",
    [
        {"v": ["A", "B"] * 200, "reward": np.sort(np.random.default_rng(0).normal(size=400))},
        {"v": ["A"] * 200 + ["B"] * 200, "reward": [1] * 50 + [0] * 150 + [1] * 80 + [0] * 120},
    ],
    ids=["by reward", "by arm"],
)
def test_a_sorted_table_is_no_drift(table):
    bandit = kb.Bandit(AB, rng=0)
    bandit.observe_table(table)
    assert not bandit.overview().drifts and "over time" not in bandit.diagnose().verdict


@pytest.mark.parametrize("season", [lambda rates, day: rates * (1 + day / 20), lambda rates, day: rates + day / 400])
def test_a_season_that_all_arms_share_is_no_drift(season):
    rng, bandit = np.random.default_rng(0), kb.Bandit(AB, rng=0)
    for day in range(60):
        for arm, rate in enumerate(season(np.array([0.03, 0.06]), day)):
            bandit.observe(arm, rng.binomial(50_000, rate) / 50_000, n=50_000, time=day)
    assert not bandit.overview().drifts


@pytest.mark.parametrize("time", [np.arange(60_000), np.arange(60_000) // 2000], ids=["stamps", "days"])
def test_a_change_among_many_single_visitors_is_noticed(time):
    rates = np.array([0.10, 0.06] * 20_000 + [0.06, 0.10] * 10_000)
    bandit = kb.Bandit(AB, rng=0)
    clicks = 1.0 * (np.random.default_rng(0).random(60_000) < rates)
    bandit.observe_table({"v": ["A", "B"] * 30_000, "reward": clicks, "t": time}, time="t")
    assert bandit.overview().drifts and bandit.best().arm == 1


def test_a_simulation_notices_too():
    means = np.array([hill(X, 0.25)] * 100 + [hill(X, 0.75)] * 200)
    run = kb.simulate(kb.Environment(line(9), means, noise=0.1), rounds=300, rng=0)
    assert run.regret[-100:].mean() < 0.1


def factor(places, values):
    return change_point(Series(places, values, np.ones(len(values)), 1.0 * np.arange(len(values))), places).factor


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "rare"])
def test_without_a_change_large_factors_are_as_rare_as_markovs_inequality_says(draw):
    rng = np.random.default_rng(0)
    sample = (lambda count: 1.0 * (rng.random(count) < 0.03)) if draw == "rare" else getattr(rng, draw)
    factors = np.array([factor(rng.integers(3, size=150), sample(150)) for _ in range(400)])
    assert (factors > 10).mean() < 0.1 / 4 and factors.max() < 300


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-1e300, 1e300)), min_size=1, max_size=40))
def test_any_results_give_a_factor(rows):
    assert factor(*map(np.array, zip(*rows, strict=True))) >= 0


def test_a_steady_trend_is_suspected_before_any_one_day_stands_out():
    days, arms = np.divmod(np.arange(63), 3)
    factors = []
    for seed in range(40):
        rates = np.random.default_rng(seed).normal(0.05 - 0.0007 * days * (arms == 0), 0.0031)
        factors.append(change_point(Series(arms, rates, np.full(63, 5000.0), 1.0 * days, None, days), arms).factor)
    assert np.mean(np.array(factors) > 10) > 0.75


def test_a_suspicion_of_drift_never_narrows_an_answer():
    """A fit with drift has no allowance for a rare large reward, which B may hide."""
    rng, is_b = np.random.default_rng(0), np.arange(200) % 20 == 0
    rewards = rng.uniform(5, 15, 200) * (rng.random(200) < np.repeat([0.3, 0.6], 100) * ~is_b)
    table = {"v": np.where(is_b, "B", "A"), "reward": rewards, "t": range(200)}
    watching, steady = kb.Bandit(AB, rng=0), kb.Bandit(AB, model=kb.Model(drift=0), rng=0)
    for bandit in (watching, steady):
        bandit.observe_table(table, time="t")
    wide, narrow = watching.predict(), steady.predict()
    assert not watching.overview().drifts and (wide.upper - wide.lower > narrow.upper - narrow.lower).any()
    assert (wide.lower <= narrow.lower).all() and (wide.upper >= narrow.upper).all()
    assert watching.certificate().gap >= steady.certificate().gap
    assert watching.advice(tolerance=0.5).probability >= steady.advice(tolerance=0.5).probability


def test_a_correction_may_move_the_time_of_a_change(caplog):
    rewards = np.random.default_rng(0).normal([50, 52] * 50, 1) + 6 * (np.arange(100) >= 70)
    bandit = kb.Bandit(AB, rng=0)
    typed = rewards + 6 * (np.arange(100) // 10 == 6)
    bandit.observe_table({"v": ["A", "B"] * 50, "reward": typed, "t": range(100)}, time="t")
    assert "from trial 60 on" in caplog.messages[-1]
    for id in range(60, 70):
        bandit.amend(id, rewards[id])
    assert "from trial 70 on" in caplog.messages[-1]
    clean = kb.Bandit(AB, rng=0)
    clean.observe_table({"v": ["A", "B"] * 50, "reward": rewards, "t": range(100)}, time="t")
    np.testing.assert_allclose(bandit.predict().mean, clean.predict().mean)
