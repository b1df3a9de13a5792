"""What another policy would have earned."""

import numpy as np
import pytest
from sites import ITEMS, clicks, rates, site, value_of

import kernelbandits as kb
from kernelbandits.study.evaluating import question
from kernelbandits.study.logs import provenance

MEANS = np.array([0.2, 0.3, 0.3, 0.1])


def by_sign(context):
    return [0.7, 0.1, 0.1, 0.1] if context["user"][0] > 0 else {"item": "c"}


def adaptive(seed, rounds=5, floor=0.03):
    bandit, rng = kb.Bandit(ITEMS, rng=seed), np.random.default_rng(seed)
    for round in range(rounds):
        policy = bandit.freeze(floor=floor)
        arms, _, chances, keys, _ = zip(*(policy.choose(key=f"{round}-{row}") for row in range(300)), strict=True)
        log = {"arm": arms, "p": chances, "id": keys, "reward": rng.random(300) < MEANS[list(arms)]}
        bandit.observe_table(log, probability="p", key="id")
    return bandit


def test_the_three_estimates_are_their_formulas(monkeypatch):
    log, fits = clicks(1000, 0), []
    fit = question.Question._reward_model
    monkeypatch.setattr(question.Question, "_reward_model", lambda *given: fits.append(fit(*given)) or fits[-1])
    found = {method: site(log).evaluate(by_sign, method=method) for method in ("ips", "snips", "dr")}
    chances = np.where(log["user"][:, :1] > 0, [0.7, 0.1, 0.1, 0.1], [0, 0, 1, 0])
    chosen, y = (np.arange(1000), np.searchsorted(list("abcd"), log["item"])), log["reward"]
    w = chances[chosen] / 0.25
    folds = question.mixed(np.arange(1000)) % 2
    predicted = np.where(folds[:, None], *(each(log["user"])[:, 0] for each in fits[::-1]))
    assert found["ips"].mean == pytest.approx(np.mean(w * y))
    assert found["snips"].mean == pytest.approx(w @ y / w.sum())
    assert found["dr"].mean == pytest.approx(np.mean((chances * predicted).sum(axis=1) + w * (y - predicted[chosen])))
    assert (found["dr"].effective_size, found["dr"].logged) == pytest.approx((w.sum() ** 2 / (w @ w), y.mean()))
    assert found["dr"].upper - found["dr"].lower < found["ips"].upper - found["ips"].lower
    assert found["dr"].lower < np.vecdot(chances, rates(log["user"])).mean() < found["dr"].upper


def test_no_row_teaches_the_model_that_predicts_it():
    """Where the logged arm is never the policy's, a row's score is its prediction alone, whatever it paid."""
    log, fits = clicks(600, 0), []
    for reward in (0.0, 1.0):
        log["reward"][17] = reward
        asked = question.Question(site()._study.setup, (ledger := site(log)._study.ledger), 0, "dr", 0.05, None, False)
        rows = question.StudyRows(ledger).at(np.arange(600))
        fits.append([asked._reward_model(rows, fold)(log["user"][17]) for fold in range(2)])
    own = int(question._folds(rows)[17])
    assert (fits[0][own] == fits[1][own]).all() and (fits[0][1 - own] != fits[1][1 - own]).any()


def test_the_intervals_hold_on_adaptive_logs_and_are_of_use():
    found = [
        (MEANS[arm], bandit.evaluate(arm, method=method))
        for bandit in map(adaptive, range(40))
        for arm in (1, 3)
        for method in ("dr", "snips", "ips")
    ]
    assert np.mean([each.lower <= truth <= each.upper for truth, each in found]) >= 0.95
    assert np.median([each.upper - each.lower for truth, each in found if truth == 0.3]) < 0.2


def test_a_policy_is_scored_only_on_the_decisions_after_its_freeze():
    bandit = site(clicks(3000, 0, keyed=False))
    policy = bandit.freeze()
    with pytest.raises(ValueError, match="fitted on all of the study's decisions"):
        bandit.evaluate(policy)
    bandit.observe_table(clicks(2000, 1, keyed=False), probability="probability")
    bandit.amend(5, 1 - bandit.trials[5].reward, params={"item": "a"})
    found = bandit.evaluate(policy)
    assert found.rows == 2000 and found.lower < value_of(policy) < found.upper
    assert site(clicks(500, 2, keyed=False)).evaluate(policy).rows == 500  # another study, with the same seed


@pytest.mark.parametrize(("fitted_keyed", "scored_keyed"), [(True, True), (True, False), (False, True), (False, False)])
def test_its_rows_are_known_in_another_study_and_in_a_log(monkeypatch, fitted_keyed, scored_keyed):
    def shuffled():
        parts, order = [clicks(300, seed, scored_keyed) for seed in (0, 1)], np.random.default_rng(0).permutation(600)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    fitted = clicks(300, 0, fitted_keyed)
    for policy in (site(fitted).freeze(), site().freeze(log=fitted)):
        assert site(shuffled()).evaluate(policy, method="ips").rows == 300
        assert site().evaluate(policy, log=shuffled(), method="ips").rows == 300
    monkeypatch.setattr(provenance, "KEPT", 64)
    with pytest.raises(ValueError, match="fitted on about 300 of these rows"):
        site().evaluate(site(fitted).freeze(), log=shuffled())


def test_people_who_come_again_are_not_taken_for_the_rows_that_it_was_fitted_on():
    again = clicks(400, 1, keyed=False) | {"user": clicks(400, 0)["user"][::-1]}
    assert site(again).evaluate(site(clicks(400, 0, keyed=False)).freeze(), method="ips").rows == 400


def test_a_whole_log_is_known_without_keys_or_contexts():
    log = {"arm": np.arange(400) % 4, "reward": np.arange(400) % 3, "probability": np.full(400, 0.25)}
    bandit = kb.Bandit(ITEMS, rng=0)
    with pytest.raises(ValueError, match="these very rows"):
        bandit.evaluate(bandit.freeze(log=log), log=log)


def test_a_policy_from_a_study_with_other_codes_is_matched_by_values():
    other = kb.Bandit(kb.Arms({"item": list("dcb")}), context={"device": kb.Choice(["desk", "phone"])}, rng=0)
    bandit = kb.Bandit(ITEMS, context={"hour": kb.Real(), "device": kb.Choice(["phone", "desk"])}, rng=0)
    rng = np.random.default_rng(0)
    items, devices = rng.choice(list("abcd"), 800), rng.choice(["phone", "desk"], 800)
    log = {"item": items, "device": devices, "hour": rng.random(800), "p": np.full(800, 0.25)}
    log["reward"] = items == np.where(devices == "phone", "b", "d")
    other.observe_table({name: cells[:400][items[:400] != "a"] for name, cells in log.items()})
    bandit.observe_table({name: cells[400:] for name, cells in log.items()}, probability="p")
    assert bandit.evaluate(other.freeze(floor=0), method="snips").mean > 0.99
    with pytest.raises(ValueError, match="input 'hour'"):
        other.evaluate(bandit.freeze())


def test_the_objective_or_one_metric_is_estimated():
    bandit = kb.Bandit(
        kb.Arms({"price": [2, 5]}), metrics=["sold", "ms"], objective="price * sold", direction="minimize"
    )
    bandit.observe_table(
        {"price": [2, 5] * 50, "sold": [1, 0, 1, 1] * 25, "ms": [3, 7] * 50, "p": [0.5] * 100}, probability="p"
    )
    assert bandit.evaluate({"price": 5}, method="snips").mean == pytest.approx(2.5)
    assert bandit.evaluate(1, metric="ms").mean == pytest.approx(7, abs=0.01)
    with pytest.raises(ValueError, match="not linear"):
        kb.Bandit(ITEMS, metrics=["a", "b"], objective="a / b").evaluate(0)


def test_clicks_in_open_windows_do_not_count():
    bandit = kb.Bandit(ITEMS, policy=kb.Proportional(0.25), expire_after=200, default_reward=0, rng=0)
    for time in range(500):
        trial = bandit.ask(time=time)
        if time % 10 == 0:
            bandit.tell(trial, 1)
    found = bandit.evaluate(lambda _: [0.25] * 4, method="ips")
    assert (found.rows, found.mean) == (299, pytest.approx(30 / 299))
    frame = bandit.trials.to_frame()
    assert frame.reward.mean() == frame[frame.state == "told"].reward.mean() == pytest.approx(30 / 299)


def logged(arms, probability, reward=None):
    bandit = kb.Bandit(ITEMS, context={"x": kb.Real()})
    rng = np.random.default_rng(0)
    log = {"arm": arms, "x": rng.random(len(arms)), "p": np.full(len(arms), probability), "key": range(len(arms))}
    bandit.observe_table(
        log | {"reward": rng.random(len(arms)) if reward is None else reward}, probability="p", key="key"
    )
    return bandit


@pytest.mark.parametrize(
    ("make", "policy", "cause"),
    [
        (lambda: logged([0, 1] * 200, 0.5), 3, r"too little support.*item = d"),
        (lambda: logged([0, 1] * 200, 0.5), lambda context: 3 * (context["x"] > 0.6), r"% of the policy's.*item = d"),
        (lambda: logged([0] * 395 + [1] * 5, 0.01), 1, r"worth 5\.0"),
        (lambda: logged([0, 1] * 200, 0.1), 0, "5 times as often"),
        (lambda: logged([0, 1] * 200, np.nan), 0, "no trial has a probability"),
        (lambda: logged([0, 1] * 200, 0.5, [None, None, 1, 1] * 100), 0, "200 of 400 decisions have no reward"),
        (lambda: logged([0, 1] * 200, 0.5, [None] * 400), 0, "no decision has a reward"),
        (lambda: logged([0, 1] * 200, 0.5), lambda _: [0.5, 0.6, 0, 0], "add up to 1"),
        (lambda: logged([0, 1] * 200, 0.5), "policy.kb", "FrozenPolicy.load"),
        (lambda: logged([0, 1] * 200, 0.5), 4, "at most 3"),
    ],
)
def test_it_refuses_with_the_cause(make, policy, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make().evaluate(policy)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_answer_is_in_the_rewards_units(unit):
    rewards = np.random.default_rng(1).normal(size=400)
    plain, scaled = (logged([0, 1] * 200, 0.5, each * rewards).evaluate(0) for each in (1, unit))
    assert (scaled.lower / unit, scaled.upper / unit) == pytest.approx((plain.lower, plain.upper), abs=1e-3)


def test_its_rows_are_known_after_late_clicks_and_in_a_study_with_other_codes():
    fitted, later = clicks(300, 0, keyed=False), clicks(200, 1, keyed=False)
    log = {name: np.concatenate([later[name], fitted[name]]) for name in fitted}
    log |= {"hour": np.arange(500), "reward": np.maximum(log["reward"], np.arange(500) % 4 == 0)}
    judge = kb.Bandit(kb.Arms({"item": list("dcba")}), context={"hour": kb.Real(), "user": kb.Vector(3)})
    assert judge.evaluate(site(fitted).freeze(), log=log, method="ips").rows == 200


def test_two_logs_may_number_their_keys_alike():
    fitted, other = (clicks(400, seed) | {"key": np.arange(400)} for seed in (0, 1))
    assert site().evaluate(site(fitted).freeze(), log=other, method="ips").rows == 400


def test_a_log_needs_keys_if_the_policy_knows_its_rows_by_nothing_else():
    log = {"arm": np.arange(400) % 4, "reward": np.arange(400) % 3, "probability": np.full(400, 0.25), "id": range(400)}
    bandit = kb.Bandit(ITEMS, rng=0)
    policy = bandit.freeze(floor=0.25, log={name: cells[:300] for name, cells in log.items()}, key="id")
    with pytest.raises(ValueError, match="by their keys"):
        bandit.evaluate(policy, log=log)
    assert [bandit.evaluate(policy, log=log, key=key).rows for key in ("id", None)] == [100, 400]


def test_a_default_for_another_metric_does_not_excuse_missing_rewards():
    bandit = kb.Bandit(
        ITEMS, metrics=["click", "spend"], objective="spend", expire_after=1, default_reward={"click": 0}
    )
    paid = {"click": [1, 1, None, None] * 50, "spend": [10, 10, None, None] * 50}
    bandit.observe_table({"arm": [0, 1] * 100, "probability": [0.5] * 200, "key": range(200), **paid}, key="key")
    assert bandit.evaluate(0, metric="click").mean == pytest.approx(0.5, abs=0.03)
    with pytest.raises(ValueError, match="have no reward"):
        bandit.evaluate(0)
