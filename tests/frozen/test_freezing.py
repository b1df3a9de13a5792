"""A frozen policy stands for its study's posterior, its objective and its constraints."""

import numpy as np
import pytest
from sites import ITEMS, clicks, mixed_site, rates, site, value_of, visitors

import kernelbandits as kb
from kernelbandits.spaces.points import Points
from kernelbandits.study.freezing.metrics import in_users_units, linear_model

PRICES = [1, 2, 3, 4]
CONTEXTS = {"none": None, "few": {"group": kb.Choice(["x", "y"])}, "numbers": {"load": kb.Real(0, 1)}}


def seen(kind, rng):
    return {"none": None, "few": {"group": "xy"[rng.integers(2)]}, "numbers": {"load": rng.random()}}[kind]


def shop(kind, **settings):
    """Revenue is highest at the price 3, and so is the time taken from there on."""
    bandit = kb.Bandit(kb.Arms({"price": PRICES}), context=CONTEXTS[kind], metrics=["sold", "ms"], rng=0, **settings)
    rng = np.random.default_rng(0)
    for arm in list(range(4)) * 60:
        means = {"sold": [10, 8, 7, 3][arm], "ms": [100, 120, 400, 500][arm]}
        bandit.observe(
            arm, {name: rng.normal(mean, 0.05 * mean) for name, mean in means.items()}, context=seen(kind, rng)
        )
    return bandit, seen(kind, rng)


def test_with_no_context_the_probabilities_are_the_allocation():
    bandit = kb.Bandit({"price": kb.Real(1, 3, step=0.5), "layout": kb.Choice(["grid", None])}, rng=0)
    rng = np.random.default_rng(0)
    for _ in range(30):
        trial = bandit.ask()
        bandit.tell(trial, rng.normal(-((trial.params["price"] - 2) ** 2), 0.5))
    policy = bandit.freeze(floor=0.01)
    assert policy.probabilities() == pytest.approx(bandit.allocation(floor=0.01), abs=0.05)
    assert [policy.arms[arm] for arm in range(10)] == bandit.predict().params


@pytest.mark.parametrize("arms", [4, 100])
@pytest.mark.parametrize("width", [3, 80])
def test_the_linear_model_has_the_posteriors_mean_and_variance(arms, width):
    rng = np.random.default_rng(0)
    space = kb.Arms({"item": list(map(str, range(arms))), "size": rng.random(arms)})
    bandit = kb.Bandit(space, context={"user": kb.Vector(width), "shop": kb.Choice([], other=True)}, rng=0)
    users, chosen, shops = rng.normal(size=(800, width)), rng.integers(arms, size=800), rng.integers(60, size=800)
    rewards = rng.normal(users[:, 0] * space.rows[chosen, 1] + (shops % 2) * (chosen % 2), 0.5)
    bandit.observe_table({"arm": chosen, "user": users, "shop": shops, "reward": rewards})
    estimate = bandit._cache.chooser().surrogates["reward"].sync()
    model, basis = linear_model(estimate, 0.0, 1000, rng), estimate.posterior.weights.basis
    for shop in (3, "new", None):
        codes = bandit._study.setup.context.row({"user": rng.normal(size=width), "shop": shop})
        view = estimate.posterior.at(Points.every_arm(space), tuple(codes))
        variance = view.variance - basis.remainder(basis.every_arm, basis.context(tuple(codes)))
        assert model.only_mean().draws(1.0, 1.0)(codes)[0] == pytest.approx(view.mean, abs=1e-3)
        if shop is None:
            features = model.features(codes)
            assert [features @ model.covariance(arm) @ features for arm in range(4)] == pytest.approx(
                variance[:4], rel=1e-2
            )
        assert model.draws(1.0, 1.0)(codes).var(axis=0) == pytest.approx(variance, rel=0.2)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize(
    ("model", "pay"),
    [
        (kb.Model(), lambda mean, rng: rng.normal(1e9 + 50 * mean, 5)),
        (kb.Model(), lambda mean, rng: float(rng.random() < mean)),
        (kb.Model(likelihood="poisson"), lambda mean, rng: rng.poisson(5 * mean)),
        (kb.Model(kb.Matern(2.5, 0.7), noise=0.1, mean=1e9), lambda mean, rng: rng.normal(1e9 + mean, 0.1)),
        (kb.Model(kb.SquaredExponential()), lambda mean, rng: rng.normal(mean, 0.1)),
        (kb.Model(drift="auto"), lambda mean, rng: rng.normal(mean, 0.1)),
    ],
)
def test_the_mean_is_the_studys_prediction_under_any_model(model, pay, direction):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(
        kb.Arms({"dose": [0, 0.5, 1]}), context={"x": kb.Real(0, 1)}, model=model, direction=direction, rng=0
    )
    for arm, x in zip([0, 1, 2] * 100, rng.random(300), strict=True):
        bandit.observe(arm, pay(0.9 - 0.8 * abs(arm / 2 - x), rng), context={"x": x})
    estimate = bandit._cache.chooser().surrogates["reward"].sync()
    metric = in_users_units(linear_model(estimate, 300, 1, rng).only_mean(), estimate, 0.0)
    policy = bandit.freeze(floor=0.0)
    for x, high, low in [(0.05, 0, 2), (0.95, 2, 0)]:
        predicted = bandit.predict(context={"x": x})
        assert (abs(metric(np.array([x]))[0] - predicted.mean) < 0.1 * predicted.std).all()
        assert policy.probabilities({"x": x}).argmax() == (high if direction == "maximize" else low)


@pytest.mark.parametrize("rows", [1, 2, 10, 100, 2000])
def test_a_study_of_any_size_freezes_and_more_results_pay_more(rows):
    value = value_of(site(clicks(rows, 0)).freeze())
    means = rates(np.random.default_rng(99).normal(size=(4000, 3)))
    share = (value - means.mean()) / (means.max(axis=1).mean() - means.mean())
    assert share > {100: 0.5, 2000: 0.95}.get(rows, -1)


def test_an_id_that_has_results_gets_its_own_arm():
    policy = mixed_site(3000).freeze(floor=0.0)
    assert [policy.probabilities({"shop": shop, "user": [0, 0, 0]}).argmax() for shop in (0, "1", 2.0, 3)] == [
        0,
        1,
        2,
        3,
    ]
    assert all(np.isfinite(policy.probabilities(each)).all() for each in [*visitors(50, 3), {"spend": 1e300}])


@pytest.mark.parametrize("kind", CONTEXTS)
@pytest.mark.parametrize(
    ("settings", "best", "never"),
    [
        ({"objective": "price * sold"}, 2, []),
        ({"objective": "-sold", "direction": "minimize"}, 0, []),
        ({"objective": "price * sold / ms"}, 1, []),
        ({"objective": "price * sold", "constraints": "price != 3"}, 1, [2]),
        ({"objective": "price * sold", "constraints": "ms <= 200"}, 1, [2, 3]),
        ({"objective": "price * sold", "constraints": "ms <= 10"}, 0, [1, 2, 3]),
    ],
)
def test_it_keeps_to_the_objective_and_the_constraints(kind, settings, best, never):
    bandit, context = shop(kind, **settings)
    chances = bandit.freeze(floor=0.02).probabilities(context)
    assert chances[best] > 0.85 and np.flatnonzero(chances == 0).tolist() == never


def test_with_only_arms_that_break_a_limit_available_it_takes_the_nearest():
    bandit, _ = shop("none", objective="-price * sold", constraints="ms <= 200")
    assert bandit.freeze().choose(available=[2, 3])[:3] == (2, {"price": 3}, pytest.approx(1))


def test_a_constraint_may_name_the_context():
    context = {"budget": kb.Real(0, 5), "country": kb.Choice(["DE", "US"], other=True)}
    bandit = kb.Bandit(
        kb.Arms({"price": PRICES}), context=context, constraints=["price <= budget", "price > 1 or country != 'US'"]
    )
    for _ in range(2):
        policy = bandit.freeze()
        assert (policy.probabilities({"budget": 2.5, "country": "BR"}) > 0).tolist() == [True, True, False, False]
        assert (policy.probabilities({"budget": 3, "country": "US"}) > 0).tolist() == [False, True, True, False]
        with pytest.raises(kb.ArmsExhausted, match="ruled out"):
            policy.choose({"budget": 0.5, "country": "DE"})
        with pytest.raises(ValueError, match="lacks a value for 'budget'"):
            policy.choose({"country": "DE"})
        for arm in list(range(4)) * 5:
            bandit.observe(arm, arm, context={"budget": 4 + arm / 9, "country": "DE"})


def test_a_penalty_far_below_the_other_rewards_breaks_its_limit():
    bandit = kb.Bandit(
        ITEMS, context=CONTEXTS["numbers"], metrics=["gain", "ms"], objective="gain", constraints="ms < 1e4", rng=0
    )
    rng = np.random.default_rng(0)
    for arm in list(range(4)) * 50:
        bandit.observe(
            arm, {"gain": rng.normal(arm), "ms": 1e9 if arm == 3 else rng.normal(100, 5)}, context=seen("numbers", rng)
        )
    chances = bandit.freeze().probabilities({"load": 0.5})
    assert chances[3] == 0 and chances.argmax() == 2


@pytest.mark.parametrize("kind", ["none", "few"])
def test_under_safe_play_only_what_an_ask_may_choose_is_chosen(kind):
    settings = {"objective": "price * sold", "constraints": "ms <= 200", "safe": True, "baseline": 0}
    bandit, context = shop(kind, **settings)
    assert (bandit.freeze().probabilities(context) > 0).tolist() == [True, True, False, False]
    fresh = kb.Bandit(kb.Arms({"price": PRICES}), context=CONTEXTS[kind], metrics=["sold", "ms"], **settings)
    assert fresh.freeze().probabilities(context).tolist() == [1, 0, 0, 0]


def test_retired_arms_are_never_chosen_and_failing_ones_only_for_want_of_others():
    bandit = kb.Bandit(ITEMS, rng=0)
    for _ in range(4):
        bandit.observe(0, 1.0)
        bandit.fail(bandit.ask(available=[1]))
        bandit.tell(bandit.ask(available=[2]), 0.5)
    bandit.retire_arms(0)
    policy = bandit.freeze(floor=0.3)
    assert (policy.probabilities() > 0).tolist() == [False, False, True, True]
    assert policy.choose(available=[0, 1]).arm == 1


@pytest.mark.parametrize(
    ("settings", "floor", "cause"),
    [
        ({"space": {"x": kb.Real(0, 1)}}, None, "listed points"),
        ({}, 0.3, "at most 0.25"),
        ({}, -1, "zero or more"),
        ({"repeats": False}, None, "repeats=False"),
        ({"conservative": 0.1, "baseline": 0}, None, "conservative"),
        ({"metrics": ["a", "b"], "objective": ["a", "b"]}, None, "one objective"),
        ({"context": CONTEXTS["numbers"], "constraints": "reward > 0", "safe": True, "baseline": 0}, None, "safe=True"),
        (
            {"space": kb.Arms({"x": np.arange(9000)}), "context": {"user": kb.Vector(1000)}},
            None,
            "limited to 3,883 arms",
        ),
    ],
)
def test_what_cannot_be_frozen_is_refused(settings, floor, cause):
    with pytest.raises(ValueError, match=cause):
        kb.Bandit(**{"space": ITEMS} | settings).freeze(floor=floor)


def test_among_very_many_arms_the_draws_still_gather_at_the_peak():
    bandit, rng = kb.Bandit({"x": kb.Integer(0, 9999)}, rng=0), np.random.default_rng(0)
    x = rng.integers(10_000, size=60)
    bandit.observe_table({"x": x, "reward": rng.normal(-(((x - 7000) / 3000) ** 2), 0.02)})
    policy = bandit.freeze(floor=0)
    assert policy.probabilities()[6000:8000].sum() > 0.95
    assert policy.choose(available=[10, 2000]).params == {"x": 2000}


def test_a_constraint_may_name_a_number_without_a_range_and_a_mask_must_be_of_bools():
    policy = kb.Bandit(kb.Arms({"price": PRICES}), context={"age": kb.Real()}, constraints="10 * price <= age").freeze()
    assert policy.probabilities({"age": 25}).tolist() == [0.5, 0.5, 0, 0]
    with pytest.raises(ValueError, match="True and False"):
        policy.choose({"age": 25}, available=[1, 0, 1, 1])
