"""Amending and retracting results, notices of suspect ones, notes, and changing a study that is under way."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import OwnUCB, assert_posterior, hill, line, play, quick, stated

import kernelbandits as kb

X = np.linspace(0, 1, 9)
MODELS = [kb.Model(), stated(), stated(drift=0.05), kb.Model(drift="auto")]


def with_results(rows, **settings):
    bandit = kb.Bandit(line(9), rng=0, **settings)
    for time, (arm, reward) in rows.items():
        bandit.observe(arm, reward, time=time)
    return bandit


@quick
@given(st.sampled_from(MODELS), st.dictionaries(st.integers(0, 12), st.booleans(), min_size=1, max_size=4))
def test_after_corrections_the_answers_are_those_of_the_right_results(model, is_amended):
    arms = np.arange(14) * 4 % 9
    right = dict(enumerate(zip(arms, hill(X[arms]) + 0.03 * np.sin(np.arange(14)), strict=True)))
    mistyped = right | {id: (right[id][0], right[id][1] + 0.2) for id in is_amended}
    bandit = with_results(mistyped, model=model)
    bandit.predict()
    for id, amends in is_amended.items():
        if amends:
            bandit.amend(id, right[id][1])
        else:
            bandit.retract(id)
            del right[id]
    clean = with_results(right, model=model)
    assert_posterior(bandit.predict(), clean.predict(), 1e-9)
    assert bandit.certificate().gap == pytest.approx(clean.certificate().gap)


def test_a_reward_of_a_thousand_is_flagged_and_leaves_no_trace_once_amended(caplog):
    bandit = kb.Bandit(line(20), rng=0)
    play(bandit, hill, 40, noise=0.1)
    assert not caplog.text
    trial = bandit.ask()
    bandit.tell(trial, 1000.0)
    assert f"Trial {trial.id} " in caplog.text and "amend" in caplog.text and trial.reward == 1000
    play(bandit, hill, 5, noise=0.1)
    bandit.amend(trial, hill(trial.params["x"]))
    assert bandit.predict().upper.max() < 2
    assert np.mean([hill(**params) for params in play(bandit, hill, 50, noise=0.1)]) > 0.9


def test_a_result_within_the_range_of_the_others_but_far_from_its_forecast_is_flagged(caplog):
    bandit = kb.Bandit(line(20), rng=0)
    play(bandit, hill, 60, noise=0.02)
    bandit.tell(bandit.ask(), 0.1)
    assert "far outside its forecast" in caplog.text


@pytest.mark.parametrize("noise", ["normal", "none", "binary"])
def test_ordinary_results_get_no_notice(noise, caplog):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rewards = {
            "normal": lambda x, rng=rng: rng.normal(hill(x), 0.3),
            "none": hill,
            "binary": lambda x, rng=rng: float(rng.random() < 0.1 * hill(x)),
        }
        kb.Bandit(line(20), rng=seed).run(rewards[noise], 200)
    assert not caplog.text


def test_amending_keeps_a_guarantee_and_lifts_a_refutation_that_the_typo_caused():
    bandit = with_results({0: (4, 0.5), 1: (4, 0.55), 2: (4, 50.0)}, model=stated())
    with pytest.warns(kb.AssumptionWarning):
        assert not bandit.predict().guaranteed
    bandit.amend(2, 0.5)
    assert bandit.predict().guaranteed


def test_retracting_a_result_withdraws_the_guarantee_until_it_is_put_back():
    bandit = with_results({0: (4, 0.5), 1: (2, 0.1)}, model=stated())
    bandit.retract(bandit.ask())
    assert bandit.certificate().guaranteed
    bandit.retract(1)
    assert (bandit.trials[1].state, bandit.trials[1].reward) == ("retracted", None)
    for answer in (bandit.predict(), bandit.best(), bandit.certificate(), bandit.lift(over=0)):
        assert not answer.guaranteed and "retracted" in answer.reason
    bandit.amend(1, 0.1)
    assert bandit.certificate().guaranteed


def test_amend_changes_only_what_it_is_given():
    bandit = kb.Bandit(line(3))
    trial = bandit.observe(0, 1.0, n=5, sem=0.1, block="a", notes={"who": "A", "lot": 7})
    bandit.amend(trial, 2.0, params={"x": 1.0}, sem=None, notes={"lot": None})
    assert (trial.arm, trial.reward, trial.n, trial.sem, trial.block, trial.notes) == (2, 2, 5, None, "a", {"who": "A"})


def test_what_cannot_be_told_or_amended_says_what_to_do():
    bandit = kb.Bandit(line(3), repeats=False)
    told, pending, failed = bandit.ask_batch(3)
    bandit.tell(told, 1.0, n=2)
    bandit.tell(told, 1.0, n=2)
    bandit.fail(failed)
    for attempt, message in [
        (lambda: bandit.tell(told, 1.0, n=3), "amend"),
        (lambda: bandit.amend(pending, 1.0), "tell it one"),
        (lambda: bandit.amend(told, float("nan")), "reward"),
        (lambda: bandit.retract(9), "no trial 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
    bandit.amend(failed, 3.0)
    bandit.retract(pending)
    assert bandit.best().arm == failed.arm and bandit.ask().arm == pending.arm


def test_notes_and_details_are_in_the_frame():
    bandit = kb.Bandit(line(3))
    table = {"x": [0, 1], "reward": [1, 2], "day": [datetime.date(2031, 5, 17)] * 2, "state": ["wet", None]}
    bandit.observe_table(table, block="day", notes=["state"])
    frame = bandit.trials.to_frame("polars")
    assert frame["block"].to_list() == ["2031-05-17"] * 2 and frame["note_state"].to_list() == ["wet", None]


def test_a_log_from_a_wider_range_loads_with_outside():
    bandit = kb.Bandit({"t": kb.Real(50, 65)}, rng=0)
    log = {"t": np.linspace(0, 100, 21), "reward": np.linspace(0, 1, 21)}
    with pytest.raises(ValueError, match="outside"):
        bandit.observe_table(log)
    bandit.observe_table(log, outside=True)
    assert bandit.best().params["t"] == pytest.approx(65, abs=0.5) and 50 <= bandit.ask().params["t"] <= 65


def test_an_unlisted_country_is_added_as_the_error_says():
    bandit = kb.Bandit(line(3), context={"country": kb.Choice(["DE", "FR"])}, rng=0)
    bandit.observe(1, 1.0, context={"country": "FR"})
    with pytest.raises(ValueError, match="update"):
        bandit.ask(context={"country": "AT"})
    bandit.update(context={"country": kb.Choice(["AT", "DE", "FR"])})
    assert bandit.ask(context={"country": "AT"}).context == {"country": "AT"}
    assert bandit.trials[0].context == {"country": "FR"}


def test_a_range_widens_and_narrows_and_keeps_its_results():
    bandit = kb.Bandit({"x": kb.Real(0, 0.4), "salt": kb.Choice(["a"])}, rng=0)

    def reward(x, salt):
        return hill(x) + 0.5 * (salt == "b")

    play(bandit, reward, 15)
    bandit.update(space={"x": kb.Real(0, 1), "salt": kb.Choice(["b", "a"])})
    play(bandit, reward, 40)
    assert bandit.best().params == {"x": pytest.approx(0.62, abs=0.05), "salt": "b"}
    bandit.update(space={"x": kb.Real(0.8, 1)})
    assert bandit.best().params["x"] == pytest.approx(0.82, abs=0.021)
    assert all(params["x"] >= 0.8 for params in play(bandit, reward, 5)) and len(bandit.trials) == 60


def test_new_arms_are_added_and_missing_ones_retired():
    bandit = kb.Bandit(kb.Arms({"price": [10, 20, 30]}), rng=0)
    bandit.observe(0, 5.0)
    bandit.update(space=kb.Arms({"price": [30, 40, 20]}), repeats=False, baseline={"price": 40})
    assert [trial.arm for trial in bandit.ask_batch(3)] in ([3, 1, 2], [3, 2, 1])


def test_a_policy_may_change_under_a_guarantee_but_the_model_may_not():
    bandit = with_results({0: (4, 0.5)}, model=stated())
    bandit.update(policy=kb.MaxVariance())
    assert bandit.ask().arm in (0, 8) and bandit.predict().guaranteed
    bandit.update(model=stated(noise=0.05))
    assert "chosen to suit" in bandit.predict().reason


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": {"y": kb.Real(0, 1)}}, "no input 'y'"),
        ({"space": {"x": kb.Integer(0, 1)}}, "cannot become"),
        ({"space": {"salt": kb.Choice(["a"])}}, "not lose"),
        ({"space": {"x": kb.Real(0.1, 1, log=True)}}, "trial 0"),
        ({"policy": kb.IGPUCB()}, "norm_bound"),
        ({"model": kb.Model(likelihood="bernoulli")}, "trial 0"),
        ({"baseline": {"x": 3, "salt": "a"}}, "baseline"),
        ({"default_reward": 0}, "expire_after"),
    ],
)
def test_a_bad_update_changes_nothing(changes, message):
    bandit = kb.Bandit({"x": kb.Real(0, 1), "salt": kb.Choice(["a", "b"])}, rng=0)
    bandit.observe({"x": 0, "salt": "b"}, 7.5)
    before = repr(bandit), bandit.overview().setup.repeats
    with pytest.raises(ValueError, match=message):
        bandit.update(repeats=False, **changes)
    assert (repr(bandit), bandit.overview().setup.repeats) == before


def test_other_workers_and_a_reopened_study_follow_corrections_and_updates(location):
    settings = {"baseline": {"x": 0.1}, "model": kb.Model(bounds=(0, None)), "rng": 0}
    with kb.Bandit({"x": kb.Real(0, 0.5)}, storage=location, **settings) as first, kb.Bandit.load(location) as second:
        play(first, hill, 8)
        second.predict([0.3])
        first.amend(2, 0.4, n=3, block=7, notes={"who": "=A"})
        first.retract(3)
        first.update(space={"x": kb.Real(0, 1)}, policy=kb.UCB(2.0))
        first.observe({"x": 0.9}, 0.3, sem=0.05)
        with kb.Bandit.load(location) as third:
            assert second.trials == first.trials == third.trials
            assert second.lift() == first.lift() == third.lift()
            assert second.space == third.space == {"x": kb.Real(0, 1)}


def test_a_policy_of_ones_own_that_came_by_an_update_is_asked_for(tmp_path):
    with kb.Bandit(line(3), storage=tmp_path / "s.db") as bandit:
        bandit.update(policy=OwnUCB())
    with pytest.raises(ValueError, match="OwnUCB"):
        kb.Bandit.load(tmp_path / "s.db")
    with kb.Bandit.load(tmp_path / "s.db", policy=OwnUCB()) as bandit:
        bandit.update(policy=kb.AutoUCB())
    kb.Bandit.load(tmp_path / "s.db").close()
