"""What the default learns from contexts, and that a long study with them stays the same study."""

import numpy as np
import pytest
from scipy import special

import kernelbandits as kb
from kernelbandits.gp import surrogate
from kernelbandits.gp.fitting.evidence import Evidence
from kernelbandits.gp.posterior.chunks import Chunk


def items(count):
    return kb.Arms({"item": [f"item {number}" for number in range(count)]})


@pytest.mark.parametrize("width", [16, 200])
def test_linear_clicks_are_learned_about_as_well_as_by_logistic_regression(width):
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 1.5 / width**0.5, (width, 4))
    logged, new, arms = rng.normal(size=(3000, width)), rng.normal(size=(300, width)), rng.integers(4, size=3000)
    clicks = rng.random(3000) < special.expit(logged @ slopes - 2)[np.arange(3000), arms]
    bandit = kb.Bandit(items(4), context={"user": kb.Vector(width)}, rng=0)
    bandit.observe_table({"item": [f"item {arm}" for arm in arms], "user": logged, "reward": clicks})

    rates = special.expit(new @ slopes - 2)
    peers = [LogisticRegression(C=1.5**2 / width).fit(logged[arms == arm], clicks[arms == arm]) for arm in range(4)]
    theirs = np.argmax([peer.decision_function(new) for peer in peers], axis=0)
    ours = [bandit.preview({"user": user}).arm for user in new]
    gain, peers_gain = (rates[np.arange(300), chosen].mean() - rates.mean() for chosen in (ours, theirs))
    assert gain > 0.9 * peers_gain > 0.1


def test_a_boundary_that_is_not_linear_is_learned_while_playing():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(items(2), context={"x": kb.Real(), "y": kb.Real()}, rng=0)
    for x, y in rng.normal(size=(800, 2)):
        trial = bandit.ask(context={"x": 1e4 * x, "y": 7 + y / 1e4})
        bandit.tell(trial, trial.arm == (x * y > 0))
    assert np.mean([trial.reward for trial in bandit.trials[400:]]) > 0.9


def test_a_missing_value_is_learned_as_such():
    """Visitors of a middle age prefer the first item, so a gap that is filled with the mean would mislead."""
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(items(2), context={"age": kb.Real(), "land": kb.Choice(["DE", "FR"])}, rng=0)
    for age in rng.normal(40, 10, 400):
        context = {"land": "DE"} if rng.random() < 0.2 else {"age": age, "land": "DE"}
        trial = bandit.ask(context=context)
        bandit.tell(trial, rng.normal(trial.arm == ("age" not in context), 0.3))
    assert bandit.best(context={"age": 40, "land": "DE"}).arm == 0
    assert bandit.best(context={"age": None, "land": "DE"}).arm == 1
    seen, unseen = (bandit.predict(context={"age": 40, "land": land}).std[0] for land in ("DE", None))
    assert unseen > 2 * seen


@pytest.mark.parametrize("shop", [kb.Choice(range(2000)), kb.Choice([], other=True)], ids=["listed", "open"])
def test_each_of_thousands_of_shops_is_learned_by_itself(shop):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(2000, 3)) + 2 * rng.normal(size=(2000, 1))
    shops, arms = rng.integers(1999, size=20_000), rng.integers(3, size=20_000)
    bandit = kb.Bandit(items(3), context={"shop": shop}, rng=0)
    rewards = rng.normal(means[shops, arms], 0.5)
    bandit.observe_table({"item": [f"item {arm}" for arm in arms], "shop": shops, "reward": rewards})
    errors = []
    for number in range(200):  # beside the exact posterior under the true prior
        own = np.eye(3)[arms[shops == number]]
        exact = np.linalg.solve(np.linalg.inv(4 + np.eye(3)) + 4 * own.T @ own, 4 * own.T @ rewards[shops == number])
        errors.append([bandit.predict(context={"shop": number}).mean, exact] - means[number])
    ours, least = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < 1.3 * least < 0.6
    new = bandit.predict(context={"shop": 1999})
    assert (new.lower < -3).all() and (new.upper > 3).all()


def test_an_arm_is_known_by_its_vector_before_it_is_tried():
    rng = np.random.default_rng(0)
    tastes, users = rng.normal(size=(300, 6)), rng.normal(size=(1500, 6))
    bandit = kb.Bandit(kb.Arms({"item": list(map(str, range(300))), "taste": tastes}), context={"user": kb.Vector(6)})
    arms = rng.integers(200, size=1500)
    rewards = np.vecdot(users, tastes[arms]) + rng.normal(size=1500)
    bandit.observe_table({"item": list(map(str, arms)), "user": users, "reward": rewards})
    user = rng.normal(size=6)
    assert np.corrcoef(bandit.predict(context={"user": user}).mean[200:], tastes[200:] @ user)[0, 1] > 0.97


def test_arms_with_a_long_vector_need_no_context():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(1000, 40))
    means = vectors @ rng.normal(size=40)
    bandit = kb.Bandit(kb.Arms({"embedding": vectors}), rng=0)
    for _ in range(90):
        trial = bandit.ask()
        bandit.tell(trial, rng.normal(means[trial.arm], 1))
    assert means[bandit.best().arm] >= np.sort(means)[-3]


def test_what_all_items_share_is_learned_from_any():
    rng = np.random.default_rng(0)
    users, slopes, arms = rng.normal(size=(600, 8)), rng.normal(size=8), rng.integers(11, size=600)
    bandit = kb.Bandit(items(12), context={"user": kb.Vector(8)}, rng=0)
    rewards = users @ slopes + rng.normal(size=600)
    bandit.observe_table({"item": [f"item {arm}" for arm in arms], "user": users, "reward": rewards})
    assert bandit.predict([11], context={"user": slopes / 2}).mean.item() == pytest.approx(
        slopes @ slopes / 2, rel=0.15
    )


def test_a_days_effect_is_not_taken_for_that_of_the_item_played_most_on_it():
    rng = np.random.default_rng(0)
    days = np.arange(3000) // 300
    is_good_day = days % 2 == 1
    arms = 1 * (rng.random(3000) < np.where(is_good_day, 0.9, 0.1))
    users = rng.normal(size=(3000, 80))
    rewards = 3 * is_good_day - 0.5 * arms + users[:, 0] + rng.normal(size=3000)
    bandit = kb.Bandit(items(2), context={"user": kb.Vector(80)}, rng=0)
    table = {"item": [f"item {arm}" for arm in arms], "user": users, "day": days, "reward": rewards}
    bandit.observe_table(table, block="day")
    lift = bandit.lift(1, over=0, context={"user": np.zeros(80)})
    assert lift.lower < -0.5 < lift.upper and lift.mean == pytest.approx(-0.5, abs=0.25)


def test_pending_trials_make_an_arm_less_uncertain():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(items(4), context={"user": kb.Vector(3)}, rng=0)
    bandit.observe_table({"item": ["item 0"] * 400, "user": rng.normal(size=(400, 3)), "reward": rng.normal(size=400)})
    assert {trial.arm for trial in bandit.ask_batch(40, context={"user": [0, 0, 0]})} >= {1, 2, 3}


def test_an_arm_that_failed_elsewhere_is_tried_where_all_the_others_fail():
    """Each of eight items suits one cluster of visitors, and the last cluster comes only after 600 rounds."""
    rng = np.random.default_rng(0)
    centres, misses = rng.normal(size=(8, 12)), 0
    for seed in range(3):
        bandit = kb.Bandit(items(8), context={"user": kb.Vector(12)}, rng=seed)
        for t in range(1100):
            cluster = rng.integers(7 + (t >= 600))
            trial = bandit.ask(context={"user": rng.normal(centres[cluster], 0.7)})
            bandit.tell(trial, float(trial.arm == cluster))
            misses += cluster == 7 != trial.arm
    assert misses < 45  # 56 with the same β in every context


def visited(kind, rounds=2048, seed=0):
    """Clicks that are linear in eight numbers. Halfway, the tastes change, or who comes does, or nothing."""
    rng = np.random.default_rng(seed)
    bandit = kb.Bandit(items(3), context={"user": kb.Vector(8)}, rng=seed)
    slopes, regrets = rng.normal(0, 0.7, (3, 8)), []
    for t in range(rounds):
        is_later, user = t >= rounds // 2, rng.normal(size=8)
        user[0] -= 2 * (kind == "visitors" and is_later)
        rates = special.expit(np.roll(slopes, int(kind == "tastes" and is_later), axis=0) @ user + 1.5 * user[0] - 1)
        trial = bandit.ask(context={"user": user})
        bandit.tell(trial, float(rng.random() < rates[trial.arm]))
        regrets.append((rates.max() - rates[trial.arm], rates.max() - rates.mean()))
    own, uniform = np.sum(regrets[-300:], axis=0)
    return bandit._study.ledger.drifts.get("reward"), own / uniform


def test_a_change_of_tastes_is_noticed_in_a_wide_context_and_learned_anew():
    drift, regret = visited("tastes")
    assert 950 < drift.since < 1250 and regret < 0.25


@pytest.mark.parametrize("kind", ["nothing", "visitors"])
def test_a_change_in_who_comes_is_not_taken_for_drift(kind):
    assert visited(kind)[0] is None


def drift_in_log(rewards, users, **more):
    context = {"user": kb.Vector(8)} | dict.fromkeys(more, kb.Choice([], other=True))
    bandit = kb.Bandit(items(1), context=context, rng=0)
    table = {"item": ["item 0"] * len(users), "user": users, "t": np.arange(len(users)), "reward": rewards}
    bandit.observe_table(table | more, time="t")
    bandit.ask(context={})
    return bandit._study.ledger.drifts.get("reward")


def test_new_shops_that_pay_less_are_not_taken_for_drift():
    rng, is_later = np.random.default_rng(0), np.arange(4096) >= 2048
    shops = rng.integers(150, size=4096) + 150 * is_later
    assert drift_in_log(rng.normal(-1.0 * is_later), rng.normal(size=(4096, 8)), shop=shops) is None


def test_a_change_shows_in_rewards_of_one_and_minus_one():
    rng, is_later = np.random.default_rng(0), np.arange(4096) >= 2048
    rewards = np.where(rng.random(4096) < 0.6 - 0.2 * is_later, 1, -1)
    assert 1900 < drift_in_log(rewards, rng.normal(size=(4096, 8))).since < 2200


def serve(bandit, start, stop, delay=0):
    """Round t has the same visitor and the same luck in every call."""
    for t in range(start, stop):
        rng = np.random.default_rng(t)
        bandit.ask(context={"user": rng.normal(size=3), "shop": int(rng.integers(99))})
        if t >= delay:
            trial = bandit.trials[t - delay]
            bandit.tell(trial, rng.random() < special.expit(2 * trial.context["user"][trial.arm]))
    return [(trial.arm, trial.forecast) for trial in bandit.trials[start:stop]]


def new_shop_study(drift=None):
    context = {"user": kb.Vector(3), "shop": kb.Choice([], other=True)}
    return kb.Bandit(items(3), context=context, model=kb.Model(drift=drift), rng=0)


@pytest.mark.parametrize(("delay", "drift"), [(0, None), (40, None), (0, "auto"), (40, 1e-4), (40, 1e-3)])
def test_a_reopened_study_goes_on_bit_for_bit(tmp_path, delay, drift):
    """Before a fit is due, during its delay, as it comes into use, and past the end of a chunk."""
    bandit, done = new_shop_study(drift), 0
    for count in (250, 300, 315, 1010, 1130):
        serve(bandit, done, count + delay, delay)
        bandit.save(tmp_path / f"{count}.db")
        with kb.Bandit.load(tmp_path / f"{count}.db") as reopened:
            done = count + delay + 14
            assert serve(reopened, count + delay, done, delay) == serve(bandit, count + delay, done, delay)


def test_the_work_of_a_large_fit_is_spread_over_many_rounds(monkeypatch):
    bandit, work = new_shop_study(), []
    serve(bandit, 0, 2200)
    for kind, name in ((Evidence, "_evaluated"), (Chunk, "weights")):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *given, method=method: work.append(len(bandit.trials)) or method(*given))
    serve(bandit, 2200, 2300)
    assert bandit._study.ledger.dataset().fit.results == 2239
    assert len(work) > 10 and np.bincount(work).max() <= 5


def test_a_fit_is_the_same_however_much_of_it_was_done_beforehand(monkeypatch):
    spread = serve(new_shop_study(), 0, 340)
    monkeypatch.setattr(surrogate._Preparation, "step", lambda self: None)
    assert serve(new_shop_study(), 0, 340) == spread
