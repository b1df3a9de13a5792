"""A baseline and the lift over it, shares of traffic, and windows for results that may never come."""

import numpy as np
import pytest
from reference import Dense, assert_posterior, hill, line, matern52, play, stated
from scipy import stats

import kernelbandits as kb

X = np.linspace(0, 1, 9)
PLAYED = [0, 2, 2, 4, 5, 8]
REWARDS = [0.1, 0.5, 0.6, 0.62, 0.55, 0.2]
DENSE = Dense(matern52(0.2), X[PLAYED], REWARDS, 0.01, X)


def some_results(model=None, **settings):
    bandit = kb.Bandit(line(9), model=model or stated(norm_bound=None), rng=0, **settings)
    bandit.observe_table({"x": X[PLAYED], "reward": REWARDS})
    return bandit


@pytest.mark.parametrize("space", [line(9), {"x": kb.Real(0, 1)}, {"x": kb.Real(0, 1, step=0.125)}], ids=repr)
def test_the_baseline_is_played_first_and_once(space):
    batch = kb.Bandit(space, baseline={"x": 0.875}, rng=0).ask_batch(3)
    assert [trial.params["x"] == 0.875 for trial in batch] == [True, False, False]


def test_the_baseline_waits_until_it_is_on_offer():
    bandit = kb.Bandit(line(9), baseline=7, rng=0)
    assert bandit.ask(available=[0, 1]).arm in (0, 1) and bandit.ask().arm == 7


@pytest.mark.parametrize("baseline", [9, {"x": 0.3}, {"y": 0.5}, "x"], ids=str)
def test_a_baseline_that_is_no_arm_is_refused(baseline):
    with pytest.raises((TypeError, ValueError), match="baseline"):
        kb.Bandit(line(9), baseline=baseline)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_lift_is_that_of_the_joint_posterior(direction):
    lift = some_results(baseline=5, direction=direction).lift(4, delta=0.1)
    contrast = np.eye(9)[4] - np.eye(9)[5]
    difference = stats.norm(contrast @ DENSE.mean, np.sqrt(contrast @ DENSE.covariance @ contrast))
    assert [lift.lower, lift.mean, lift.upper] == pytest.approx(difference.ppf([0.05, 0.5, 0.95]), abs=1e-4)
    assert lift.probability == pytest.approx(difference.sf(0)) and not lift.guaranteed


def test_the_lift_is_by_default_that_of_the_best_over_the_baseline():
    bandit = some_results(baseline=0)
    assert bandit.lift() == bandit.lift(bandit.best().params, over={"x": 0.0})
    assert (bandit.lift(0).lower, bandit.lift(0).upper) == (0, 0)
    with pytest.raises(ValueError, match="no baseline"):
        some_results().lift()


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_under_a_stated_model_the_lift_holds_however_often_one_looks(direction):
    truth = matern52(0.2)(X, [0.6])[:, 0] * (1 if direction == "maximize" else -1)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        bandit = kb.Bandit(line(9), model=stated(norm_bound=1.0), baseline=3, direction=direction, rng=seed)
        for _ in range(40):
            trial = bandit.ask()
            bandit.tell(trial, rng.normal(truth[trial.arm], 0.1))
            lift = bandit.lift(5, delta=0.01)
            assert lift.guaranteed and lift.lower <= truth[5] - truth[3] <= lift.upper
        assert lift.upper - lift.lower < 1.5


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_share_is_the_chance_to_be_the_best(direction):
    draws = np.random.default_rng(0).multivariate_normal(DENSE.mean, DENSE.covariance, 100_000)
    winners = draws.argmax(axis=1) if direction == "maximize" else draws.argmin(axis=1)
    shares = some_results(direction=direction).allocation()
    np.testing.assert_allclose(shares, np.bincount(winners, minlength=9) / len(draws), atol=0.025)


def test_shares_start_even_keep_to_the_floor_and_skip_retired_arms():
    assert kb.Bandit(line(4)).allocation().tolist() == [0.25] * 4
    bandit = some_results()
    bandit.retire_arms(3)
    shares = bandit.allocation(floor=0.05)
    assert shares[3] == 0 and np.delete(shares, 3).min() == pytest.approx(0.05) and shares.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match=r"at most 0\.125"):
        bandit.allocation(floor=0.2)


def test_floors_that_add_up_to_more_than_all_are_refused_at_once():
    with pytest.raises(ValueError, match="among 9 arms"):
        kb.Bandit(line(9), policy=kb.Proportional(floor=0.2))


def test_shares_need_a_list():
    box = {"x": kb.Real(0, 1)}
    for attempt in (kb.Bandit(box).allocation, lambda: kb.Bandit(box, policy=kb.Proportional())):
        with pytest.raises(ValueError, match="listed points"):
            attempt()


def test_shares_and_the_lift_follow_the_context():
    bandit = kb.Bandit(
        line(2), context={"device": kb.Choice(["phone", "desk"])}, model=kb.Model(likelihood="bernoulli")
    )
    table = {"x": [0, 1, 0, 1], "device": ["phone", "phone", "desk", "desk"], "reward": [0.05, 0.02, 0.02, 0.05]}
    bandit.observe_table(table | {"n": [5000] * 4}, n="n")
    for device, better in [("phone", 0), ("desk", 1)]:
        assert bandit.allocation(context={"device": device})[better] > 0.99
        assert bandit.lift(over=1 - better, context={"device": device}).mean == pytest.approx(0.03, abs=0.005)


def test_proportional_draws_by_the_published_shares_and_logs_them():
    bandit = some_results(policy=kb.Proportional(floor=0.02))
    shares = bandit.allocation(floor=0.02)
    batch = bandit.ask_batch(1000)
    assert [trial.probability for trial in batch] == pytest.approx([shares[trial.arm] for trial in batch])
    assert stats.chisquare(np.bincount([trial.arm for trial in batch], minlength=9), 1000 * shares).pvalue > 0.01
    assert bandit.trials.to_frame()["probability"].count() == 1000
    assert bandit.ask(available=[8]).probability == 1


def test_a_policy_that_draws_no_probability_logs_none():
    assert some_results().ask().probability is None


def test_with_only_successes_told_the_choices_are_as_if_every_result_had_waited():
    window, luck = 20, np.random.default_rng(0).random(200)
    quick = kb.Bandit(line(9), expire_after=window, default_reward=0, rng=0)
    patient = kb.Bandit(line(9), rng=0)
    paid = []
    for id, draw in enumerate(luck):
        if id > window:
            patient.tell(id - window - 1, paid[id - window - 1])
        trial = quick.ask()
        assert trial.arm == patient.ask().arm
        paid.append(float(draw < 0.4 * hill(X[trial.arm])))
        if paid[-1]:
            quick.tell(trial, 1.0)
    assert sum(paid) > 20
    assert_posterior(quick.predict(), patient.predict())


def test_a_result_counts_when_its_window_closes_and_a_late_one_replaces_the_default(tmp_path):
    settings = {"model": stated(noise=0.5), "expire_after": 2, "default_reward": 0, "storage": tmp_path / "s.db"}
    with kb.Bandit(line(9), rng=0, **settings) as bandit:
        bought, silent = bandit.ask_batch(2, time=0)
        bandit.tell(bought, 1.0)
        assert bought.state == "told" and not bandit.predict().mean.any()
        bandit.ask(time=2.5)
        assert (silent.state, silent.reward) == ("told", 0) and bandit.best().guaranteed
        bandit.tell(silent, 1.0)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert_posterior(bandit.predict(), Dense(matern52(0.2), X[[bought.arm, silent.arm]], [1, 1], 0.25, X))
        assert "after its window" in bandit.best().reason


def test_run_plays_on_while_windows_are_open():
    bandit = kb.Bandit(line(9), expire_after=5, default_reward=0, rng=0)
    assert bandit.run(hill, 3).rounds == 3
    play(bandit, hill, 30)
    assert bandit.best().arm == 5


@pytest.mark.parametrize(
    "settings",
    [
        {"default_reward": 0},
        {"default_reward": float("nan"), "expire_after": 5},
        {"default_reward": 2, "expire_after": 5, "model": kb.Model(likelihood="bernoulli")},
    ],
)
def test_a_bad_default_reward_is_refused(settings):
    with pytest.raises(ValueError, match="default_reward"):
        kb.Bandit(line(3), **settings)


def test_a_baseline_can_be_taken_away_unless_the_study_falls_back_on_it(tmp_path):
    with some_results(baseline=1, storage=tmp_path / "s.db") as bandit:
        bandit.record(lambda transaction: transaction.update({"baseline": None}))
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.ask().arm == some_results().ask().arm != 1
        with pytest.raises(ValueError, match="no baseline"):
            bandit.lift()
    with pytest.raises(ValueError, match="needs a baseline"):
        some_results(stated(bounds=(0, 1)), baseline=1, conservative=0.1).record(
            lambda transaction: transaction.update({"baseline": None})
        )


def test_a_retired_arm_can_be_put_back_on_offer(tmp_path):
    best = some_results().best().arm
    with some_results(storage=tmp_path / "s.db") as bandit:
        bandit.retire_arms([0, best])
        assert bandit.best().arm != best and bandit.allocation()[best] == 0
        assert bandit.record(lambda transaction: transaction.restore_arms([best, 8])) == [best]
        assert bandit.best().arm == best and bandit.allocation()[best] > 0
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.overview().retired == {0}
