"""Batches, late and failed results, and arms that change."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import Dense, Spy, assert_posterior, hill, line, matern52, play, quick, stated

import kernelbandits as kb
from kernelbandits.gp.posterior.inducing import InducingSet

BOX = {"x": kb.Real(0, 1)}
MODELS = pytest.mark.parametrize("model", [None, stated()], ids=["learned", "stated"])


@MODELS
@pytest.mark.parametrize("space", [line(50), line(3000), BOX], ids=["few", "many", "box"])
def test_eight_open_asks_spread_out_and_are_told_in_reverse(space, model):
    bandit, batched = (kb.Bandit(space, model=model, rng=0) for _ in range(2))
    trials = [bandit.ask() for _ in range(8)]
    x = np.array([trial.params["x"] for trial in trials])
    assert [trial.id for trial in trials] == list(range(8)) and trials == batched.ask_batch(8)
    assert len(set(x)) == 8 and np.ptp(x) > 0.7
    for trial in reversed(trials):
        bandit.tell(trial, hill(trial.params["x"]))
    assert [trial.reward for trial in bandit.trials] == pytest.approx(hill(x))


@MODELS
def test_eight_asked_of_three_arms_repeat_evenly(model):
    arms = [trial.arm for trial in kb.Bandit(line(3), model=model, rng=0).ask_batch(8)]
    assert sorted(np.bincount(arms)) == [2, 3, 3]


@pytest.mark.parametrize(("arms", "batch"), [(20, 6), (20, 140), (600, 70)])
def test_pending_trials_shrink_the_variance_and_leave_the_mean(arms, batch):
    spy, x = Spy(lambda belief: (belief.mean, belief.std, belief.gain)), np.linspace(0, 1, arms)
    bandit = kb.Bandit(line(arms), model=stated(), policy=spy)
    bandit.observe(4, 0.7)
    trials = bandit.ask_batch(batch)
    bandit.tell(trials[2], 0.1)
    bandit.expire(trials[1])
    bandit.ask()
    received = Dense(matern52(0.2), x[[4, trials[2].arm]], [0.7, 0.1], 0.01, x)
    counted = x[[4, *(trial.arm for trial in trials if trial.state != "expired")]]
    mean, std, gain = spy.seen[-1]
    np.testing.assert_allclose(mean, received.mean, atol=1e-7)
    np.testing.assert_allclose(std, Dense(matern52(0.2), counted, 0 * counted, 0.01, x).std, atol=1e-7)
    assert gain == pytest.approx(received.gain)
    assert_posterior(bandit.predict(), received)


@pytest.mark.parametrize("arms", [20, 410])
@settings(quick, max_examples=6)
@given(st.lists(st.sampled_from(["tell"] * 12 + ["twice", "expire", "retract", "observe", "move"]), min_size=30))
def test_the_variance_follows_many_trials_that_come_and_go(arms, endings):
    spy, x = Spy(lambda belief: (belief.mean, belief.std)), np.linspace(0, 1, arms)
    bandit, rng = kb.Bandit(line(arms), model=stated(), policy=spy), np.random.default_rng(0)
    waiting = bandit.ask_batch(12)
    for ending in endings:
        trial = waiting.pop(rng.integers(len(waiting)))
        reward = hill(x[trial.arm])
        if ending == "tell":
            bandit.tell(trial, reward)
        elif ending == "twice":
            bandit.tell(trial, reward, n=2)
        elif ending == "move":
            bandit.tell(trial, hill(0.0), params={"x": 0.0})
        elif ending == "observe":
            bandit.observe(3, hill(x[3]))
        else:
            getattr(bandit, ending)(trial)
        told = [each for each in bandit.trials if each.state == "told" for _ in range(each.n)]
        counted = x[[each.arm for each in told + [each for each in bandit.trials if each.state == "pending"]]]
        waiting.append(bandit.ask())
        received = Dense(matern52(0.2), x[[each.arm for each in told]], [each.reward for each in told], 0.01, x)
        np.testing.assert_allclose(spy.seen[-1][0], received.mean, atol=1e-7)
        np.testing.assert_allclose(spy.seen[-1][1], Dense(matern52(0.2), counted, 0 * counted, 0.01, x).std, atol=1e-7)


def test_a_round_takes_in_two_points_however_many_trials_are_under_way(monkeypatch):
    bandit, rng = kb.Bandit(line(10), context={"c": kb.Real(0, 1)}, model=stated(), rng=0), np.random.default_rng(0)
    waiting = [bandit.ask(context={"c": c}) for c in rng.random(100)]

    def rounds(count):
        for c in rng.random(count):
            bandit.tell(trial := waiting.pop(0), hill(trial.params["x"]))
            waiting.append(bandit.ask(context={"c": c}))

    rounds(1)
    updates, observe = [], InducingSet.observe
    monkeypatch.setattr(InducingSet, "observe", lambda *arguments: updates.append(1) or observe(*arguments))
    rounds(50)
    assert len(updates) == 100


@MODELS
@pytest.mark.parametrize("context", [None, {"c": kb.Real(0, 1)}], ids=["plain", "context"])
def test_a_study_with_many_trials_under_way_reopens_to_the_same_choices(model, context):
    bandit = kb.Bandit(line(30), context=context, model=model, rng=0)

    def rounds(bandit, start, stop):
        for t in range(start, stop):
            bandit.ask(context=context and {"c": t * 0.618 % 1})
            if t >= 80:
                trial = bandit.trials[t - 80]
                bandit.fail(trial) if t == 150 else bandit.tell(trial, hill(trial.params["x"]) + 0.1 * np.sin(t))
        return bandit.trials[start:stop]

    rounds(bandit, 0, 120)
    for start, stop in ((120, 200), (200, 380), (380, 400)):
        twin = copy.deepcopy(bandit)  # which has only the events, as a reopened study does
        assert rounds(twin, start, stop) == rounds(bandit, start, stop)


def box_with_results(rounds=30):
    bandit = kb.Bandit({name: kb.Real(0, 1) for name in "abc"}, rng=0)
    play(bandit, lambda a, b, c: hill(a) * hill(b), rounds, noise=0.05)
    return bandit


def test_a_long_batch_on_a_box_is_the_same_in_parts_and_after_reopening(tmp_path):
    whole, parts = box_with_results(), box_with_results()
    expected = whole.ask_batch(900)
    parts.ask_batch(200)
    parts.save(tmp_path / "study.db")
    for size in (500, 200):
        with kb.Bandit.load(tmp_path / "study.db") as reopened:
            reopened.ask_batch(size)
            trials = reopened.trials[30:]
    assert trials == expected


def test_a_long_batch_on_a_box_spreads_where_rewards_are_good_and_finds_the_best():
    bandit, rng = box_with_results(), np.random.default_rng(0)
    trials = bandit.ask_batch(600)
    means = np.array([hill(trial.params["a"]) * hill(trial.params["b"]) for trial in trials])
    assert len({tuple(trial.params.values()) for trial in trials[128:]}) > 50
    assert means[128:].mean() > 0.7  # against 0.24 at random
    for trial, mean in zip(trials, means, strict=True):
        bandit.tell(trial, mean + rng.normal(0, 0.05))
    best = bandit.best().params
    assert hill(best["a"]) * hill(best["b"]) > 0.98


@pytest.mark.parametrize("policy", [None, kb.Thompson(), kb.ExpectedImprovement()], ids=repr)
def test_a_long_batch_on_a_box_keeps_to_its_rules(policy):
    space = {"a": kb.Real(0, 1), "b": kb.Real(0, 1)}
    bandit = kb.Bandit(space, constraints=["a + b <= 1"], repeats=False, policy=policy, rng=0)
    play(bandit, lambda a, b: a + b, 5)
    points = {tuple(trial.params.values()) for trial in bandit.ask_batch(280)}
    assert len(points) == 280 and max(map(sum, points)) <= 1


def test_a_batch_that_breaks_half_way_opens_no_trial():
    bandit = kb.Bandit(line(9), model=stated(), policy=kb.UCB(lambda t: 3.0 - t))
    with pytest.raises(ValueError, match="width"):
        bandit.ask_batch(5)
    assert not bandit.trials


@MODELS
def test_without_repeats_the_arms_are_used_up(model):
    bandit = kb.Bandit(line(6), model=model, repeats=False, rng=0)
    bandit.observe(0, 0.0)
    bandit.fail(bandit.ask())
    bandit.ask()
    with pytest.raises(kb.ArmsExhausted, match="only 3"):
        bandit.ask_batch(4)
    assert len(bandit.trials) == 3 and bandit.run(hill, 10).rounds == 3
    assert sorted(trial.arm for trial in bandit.trials) == list(range(6))
    with pytest.raises(kb.ArmsExhausted, match="used up"):
        bandit.ask()


def test_without_repeats_a_box_never_offers_its_best_corner_twice():
    chosen = play(kb.Bandit(BOX, repeats=False, rng=0), lambda x: x, 25)
    assert len({params["x"] for params in chosen}) == 25


def test_without_repeats_a_point_measured_before_it_became_an_arm_is_not_offered():
    bandit = kb.Bandit(line(2), repeats=False, rng=0)
    bandit.observe({"x": 0.5}, 1.0)
    bandit.add_arms({"x": [0.5]})
    bandit.run(hill, 5)
    assert sorted(trial.params["x"] for trial in bandit.trials) == [0, 0.5, 1]


def run_with_failures(bandit, fails, rounds):
    """Each round's x, and whether it failed."""
    rng, played = np.random.default_rng(0), []
    for t in range(rounds):
        x = (trial := bandit.ask()).params["x"]
        played.append((x, fails(t, x)))
        bandit.fail(trial) if played[-1][1] else bandit.tell(trial, hill(x) + rng.normal(0, 0.1))
    return np.array(played).T


@MODELS
@pytest.mark.parametrize("space", [line(9), line(300), BOX], ids=["few", "many", "box"])
def test_the_most_promising_place_stops_being_offered_if_it_always_fails(space, model):
    bandit = kb.Bandit(space, model=model, rng=0)
    _, failed = run_with_failures(bandit, lambda t, x: abs(x - 0.62) < 0.06, 80)
    assert failed.any() and failed[50:].sum() <= 2
    assert abs(bandit.best().params["x"] - 0.62) >= 0.04


@pytest.mark.parametrize("space", [line(9), line(300), BOX], ids=["few", "many", "box"])
@pytest.mark.parametrize(("model", "start"), [(None, 10), (stated(), 0)], ids=["learned, later", "stated, at first"])
def test_an_outage_in_which_everything_fails_is_not_held_against_the_best_point(space, model, start):
    x, _ = run_with_failures(kb.Bandit(space, model=model, rng=0), lambda t, x: start <= t < start + 40, 120)
    assert np.median(hill(x[-30:])) > 0.9


@MODELS
def test_failures_by_chance_do_not_lose_the_best_arm(model):
    rng = np.random.default_rng(1)
    x, _ = run_with_failures(kb.Bandit(line(9), model=model, rng=0), lambda t, x: rng.random() < 0.2, 150)
    assert np.median(x[-50:]) == 0.625


def test_a_late_result_counts_once_and_a_conflict_is_an_error():
    bandit = kb.Bandit(line(5), model=stated(), expire_after=10)
    trial = bandit.ask(time=0)
    bandit.ask(time=10)
    assert trial.state == "pending"
    bandit.ask(time=11)
    assert trial.state == "expired"
    bandit.tell(trial, 0.8)
    bandit.tell(trial, 0.8)
    with pytest.raises(ValueError, match="already"):
        bandit.tell(trial, 0.9)
    assert (trial.state, trial.reward) == ("told", 0.8)
    assert_posterior(bandit.predict(), Dense(matern52(0.2), [trial.params["x"]], [0.8], 0.01, np.linspace(0, 1, 5)))


@MODELS
def test_retiring_a_pending_arm_and_adding_one_outside_the_range(model):
    bandit = kb.Bandit(line(3), model=model, rng=0)
    trial = bandit.ask(available=[1])
    bandit.retire_arms(1)
    assert bandit.add_arms({"x": 7.0}) == [3]
    bandit.tell(trial, 2.0)
    assert (trial.id, trial.arm, trial.reward) == (0, 1, 2.0)
    play(bandit, lambda x: x / 7, 12)
    assert {trial.arm for trial in bandit.trials[1:]} == {0, 2, 3} and bandit.best().arm == 3


@pytest.mark.parametrize("arms", [10, 600])
def test_added_arms_keep_all_that_was_learned(arms):
    bandit = kb.Bandit(line(arms), model=stated(), rng=0)
    x = [params["x"] for params in play(bandit, hill, 10)]
    bandit.add_arms(np.array([[0.611], [1.3]]))
    every = np.r_[np.linspace(0, 1, arms), 0.611, 1.3]
    assert_posterior(bandit.predict(), Dense(matern52(0.2), x, hill(np.array(x)), 0.01, every))


@pytest.mark.parametrize("how", ["add_arms", "tell"])
@pytest.mark.parametrize("model", [None, stated(), stated(kernel=kb.Matern(2.5, [0.2, 1.0]))])
def test_a_new_category_never_breaks_the_bandit(model, how):
    bandit = kb.Bandit(kb.Arms({"x": [0.0, 0.5, 1.0], "kind": ["a", "b", "a"]}), model=model, rng=0)
    play(bandit, lambda x, kind: hill(x), 6)
    if how == "tell":
        bandit.tell(bandit.ask(), 0.5, params={"kind": "c"})
    else:
        bandit.add_arms({"x": 0.5, "kind": "c"})
    assert len(play(bandit, lambda x, kind: hill(x), 3)) == 3


def test_a_lengthscale_per_category_is_refused_as_a_new_category_would_have_none():
    with pytest.raises(ValueError, match="one per input"):
        kb.Bandit(kb.Arms({"x": [0.0, 1.0], "kind": ["a", "b"]}), model=stated(kernel=kb.Matern(2.5, [0.2, 1, 1])))


@MODELS
@pytest.mark.parametrize("arms", [10, 600, 25_000])
def test_available_masks_arms_for_one_round(arms, model):
    bandit, rng = kb.Bandit(line(arms), model=model, rng=0), np.random.default_rng(0)
    for t in range(8):
        rows = rng.choice(arms, 2, replace=False)
        trial = bandit.ask(available=[rows, set(rows.tolist()), np.isin(np.arange(arms), rows)][t % 3])
        assert trial.arm in rows
        bandit.tell(trial, hill(trial.params["x"]))
    assert any(hill(params["x"]) > 0.9 for params in play(bandit, hill, 6))


def test_the_best_available_arm_is_chosen():
    bandit = kb.Bandit(line(9), model=stated(), policy=kb.UCB(0))
    bandit.observe(5, 1.0)
    assert bandit.ask(available=[8, 0, 3]).arm == 3


def test_a_long_outage_never_ends_a_run_on_a_box():
    bandit = kb.Bandit(BOX, model=stated(), rng=0)
    x, _ = run_with_failures(bandit, lambda t, x: 2 <= t < 152, 180)
    assert hill(x[-10:]).max() > 0.9


def test_no_trial_of_a_batch_is_born_expired():
    assert {trial.state for trial in kb.Bandit(line(20), expire_after=3).ask_batch(8)} == {"pending"}
