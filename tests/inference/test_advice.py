"""`advice`, and the lift under a learned model."""

import math

import numpy as np
import pytest
from reference import hill, line, play
from scipy import stats

import kernelbandits as kb

APART = kb.Model(kb.Matern(2.5, 1e-3), noise=0.5)  # under which arms are independent standard normals


def tuned(rounds, scale=1.0, **settings):
    bandit, rng = kb.Bandit(line(20), rng=0, **settings), np.random.default_rng(0)
    bandit.run(lambda x: scale * (hill(x) + rng.normal(0, 0.05)), rounds)
    return bandit


@pytest.mark.parametrize("trials", [1, 7, 1000])
def test_the_gain_and_the_probability_are_those_of_the_closed_form(trials):
    """One arm is known to be 0.3 and the other is untried, so each further trial goes to the second at first."""
    bandit = kb.Bandit(line(2), model=APART, repeats=False, rng=0)
    bandit.observe(0, 0.3, n=10**8)
    advice = bandit.advice(trials=trials, tolerance=0.2)
    moved = 1 / math.sqrt(1 + 0.25 / trials)  # the standard deviation of the second arm's new mean
    z = -0.3 / moved
    assert advice.gain == pytest.approx(moved * (z * stats.norm.cdf(z) + stats.norm.pdf(z)), rel=0.03)
    assert advice.probability == pytest.approx(stats.norm.sf(0.5), abs=0.05)
    assert not advice.stop and advice.text.startswith("Go on") and "0.2" in advice.text


def test_it_says_to_go_on_while_nothing_is_known():
    bandit = kb.Bandit(line(9))
    assert "no results" in bandit.advice(tolerance=1e9).text
    play(bandit, hill, 3)
    assert "too few" in bandit.advice(tolerance=1e9).text
    flat = kb.Bandit(line(9))
    play(flat, lambda x: 0.0, 30)
    advice = flat.advice(tolerance=1e9)
    assert not advice.stop and advice.gain == math.inf and "equal" in advice.text


def test_it_stops_once_the_best_is_found_and_states_its_own_tolerance():
    advice = tuned(80).advice()
    assert advice.stop and 0.02 < advice.tolerance < 0.05 and f"{advice.tolerance:g}" in advice.text
    assert 0 <= advice.gain < advice.tolerance


def test_it_is_in_the_units_of_the_objective_in_either_direction():
    plain, scaled = tuned(12).advice(tolerance=0.01), tuned(12, -1024.0, direction="minimize").advice(tolerance=10.24)
    assert plain.gain > 0 and not plain.stop
    assert scaled.gain == pytest.approx(1024 * plain.gain, rel=1e-6) and scaled.probability == plain.probability


def test_the_gain_keeps_to_the_bounds():
    x, y = np.random.default_rng(0).random((2, 10))
    free, bounded = (
        kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, model=kb.Model(bounds=each), rng=0)
        for each in (None, (0, 100))
    )
    for bandit in (free, bounded):
        bandit.observe_table({"x": x, "y": y, "reward": 100 * (x + y) / (x + y).max()})
    assert bounded.best().mean + bounded.advice().gain <= 100 < free.best().mean + free.advice().gain


def test_it_says_when_nothing_is_left_to_try():
    bandit = kb.Bandit(line(12), repeats=False, rng=0)
    play(bandit, hill, 12, noise=0.3)
    advice = bandit.advice(tolerance=0.0)
    assert advice.stop and advice.gain == 0 and "nothing is left" in advice.text


def test_running_out_of_arms_is_not_meeting_the_tolerance_and_pending_trials_are_still_to_come():
    rng = np.random.default_rng(0)
    few, noisy, batch = (kb.Bandit(line(count), repeats=False, rng=0) for count in (5, 12, 20))
    assert noisy.run(lambda x: rng.normal(), 50, tolerance=0.01).stopped == "exhausted"
    few.run(lambda x: x, 5)
    assert few.advice().stop
    for trial in batch.ask_batch(20)[:10]:
        batch.tell(trial, rng.normal())
    assert not batch.advice().stop and batch.advice().gain > 0


def test_penalties_do_not_set_the_default_tolerance():
    rng, means = np.random.default_rng(0), np.array([-1e9, -1e9, -1e9, 10, 12] * 4)
    bandit = kb.Bandit(kb.Arms({"v": list("abcde")}), rng=0)
    bandit.observe_table({"v": list("abcde") * 4, "reward": means + (means > 0) * rng.normal(0, 3, 20)})
    assert bandit.advice().tolerance < 3


def test_a_log_from_one_corner_is_no_reason_to_stop():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=0)
    x = rng.uniform(0, 0.2, 200)
    bandit.observe_table({"x": x, "reward": hill(x * 3) + rng.normal(0, 0.05, 200)})
    assert not bandit.advice(tolerance=0.2).stop


def test_a_run_under_a_learned_model_stops_when_the_advice_does():
    bandit, rng = kb.Bandit(line(20), rng=0), np.random.default_rng(0)
    outcome = bandit.run(lambda x: hill(x) + rng.normal(0, 0.05), 100, tolerance=0.1)
    assert outcome.stopped == "tolerance" and "not guaranteed" in outcome.reason and bandit.advice(tolerance=0.1).stop
    assert hill(outcome.certificate.params["x"]) > 0.9


def test_it_takes_expressions_constraints_and_contexts():
    rng = np.random.default_rng(0)
    settings = {"metrics": ["sold", "cost"], "objective": "x * sold", "constraints": "cost <= 0.6"}
    bandit = kb.Bandit(line(9), context={"shop": kb.Choice(["a", "b"])}, rng=0, **settings)
    gains = []
    for rounds in (12, 150):
        bandit.run(
            lambda x, shop: {"sold": rng.normal(1.5 - x, 0.1), "cost": rng.normal(x, 0.02)},
            rounds,
            context={"shop": "a"},
        )
        gains.append(bandit.advice(context={"shop": "a"}).gain)
    assert 0 <= gains[1] <= gains[0] < math.inf and bandit.advice(tolerance=0.05, context={"shop": "a"}).stop


@pytest.mark.parametrize("bad", [{"trials": 0}, {"trials": 1.5}, {"tolerance": -1}, {"tolerance": math.nan}], ids=str)
def test_a_bad_question_is_refused(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        tuned(1).advice(**bad)


def ab_test(rates, days, **settings):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms({"v": ["A", "B"]}), baseline=0, rng=0, **settings)
    for day in range(days):
        for arm, rate in enumerate(rates):
            bandit.observe(arm, rng.binomial(20_000, rate) / 20_000, n=20_000, time=day)
    return bandit


def test_no_conversions_yet_give_a_lift_on_the_scale_of_a_rate():
    bandit = ab_test([0.0, 0.0], 3)
    assert -0.001 < bandit.lift(1).lower < 0 < bandit.lift(1).upper < 0.001 and not bandit.advice().stop


def test_a_few_rows_of_many_pulls_show_a_relative_lift_and_are_trusted():
    bandit = ab_test([0.05, 0.06], 4)
    lift = bandit.lift()
    assert 0 < lift.relative_lower < 0.2 < lift.relative_upper < 0.45
    assert lift.relative == pytest.approx(lift.mean / bandit.predict([0]).mean.item())
    assert lift.probability > 0.975 and bandit.diagnose().trusted and bandit.advice().stop


@pytest.mark.parametrize("model", [None, kb.Model(kb.Matern(2.5, 0.2), noise=0.1, norm_bound=5)], ids=repr)
def test_there_is_a_relative_lift_only_where_the_baseline_cannot_be_zero(model):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(line(3), model=model)
    bandit.observe_table({"x": [0, 0.5, 1] * 40, "reward": rng.normal([0, -2, -1] * 40, 0.1)})
    assert bandit.lift(2, over=0).relative is None
    lift = bandit.lift(2, over=1)
    assert 0.35 < lift.relative_lower < 0.5 < lift.relative_upper < 0.65
