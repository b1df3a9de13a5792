"""Objectives that are ratios, one metric in other units, or known from the inputs; and what `best` may name."""

import numpy as np
import pytest
from reference import assert_sane, hill, line, stated

import kernelbandits as kb

ORDERS = {"A": [5, 4, 6, 5, 7, 3, 5], "B": [10, 8, 13, 9, 11, 7, 12], "C": [0, 0, 1, 0, 0, 0, 0], "D": [0] * 7}
SPEND = {"A": 100, "B": 100, "C": 20, "D": 50}


@pytest.mark.parametrize("objective", ["spend / orders", "spend * orders ** -1", "1 + spend / orders"])
def test_a_cost_per_order_is_positive_and_the_cheapest_is_best(objective):
    rng = np.random.default_rng(0)
    settings = {"metrics": ["spend", "orders"], "objective": objective, "direction": "minimize"}
    bandit = kb.Bandit(kb.Arms({"ad": list(ORDERS)}), rng=0, **settings)
    for day in range(7):
        for ad, orders in ORDERS.items():
            bandit.observe({"ad": ad}, {"spend": SPEND[ad] * rng.normal(1, 0.05), "orders": orders[day]})
    best, at = bandit.best(), bandit.predict()
    assert best.params == {"ad": "B"} and best.mean == pytest.approx(10.5, abs=1)
    assert_sane(at)
    assert at.lower.min() > 0 and at.mean[2:].min() > 30
    assert bandit.lift(over={"ad": "C"}).probability < 0.05 and np.isfinite(bandit.certificate().gap)
    assert bandit.ask().params == {"ad": "B"}


@pytest.mark.parametrize("each", [3, 10])
def test_a_gain_per_cost_is_near_the_ratio_that_was_measured(each):
    costs, rng = {1: 0.1, 2: 1.0, 3: 3.0, 4: 8.0}, np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms({"x": list(costs)}), metrics=["gain", "cost"], objective="gain / cost", rng=0)
    for x in list(costs) * each:
        bandit.observe({"x": x}, {"gain": x * rng.lognormal(0, 0.15), "cost": costs[x] * rng.lognormal(0, 0.15)})
    assert bandit.best().params == {"x": 1}
    assert bandit.predict().mean == pytest.approx([10, 2, 1, 0.5], rel=0.25)


@pytest.mark.parametrize("model", [None, kb.Model(bounds=(0, 1)), stated()], ids=["learned", "bounded", "stated"])
@pytest.mark.parametrize("space", [line(8), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
@pytest.mark.parametrize(("objective", "offset", "slope"), [("y + 0", 0, 1), ("3 - 100 * y", 3, -100)])
def test_a_metric_in_other_units_gives_the_same_choices_and_answers(space, model, objective, offset, slope):
    def run(objective, direction):
        rng = np.random.default_rng(0)
        settings = {"objective": objective, "direction": direction, "baseline": {"x": 0}}
        bandit = kb.Bandit(space, metrics={"y": model}, rng=0, **settings)
        bandit.run(lambda x: rng.normal(hill(x), 0.1), 15)
        return bandit

    plain, scaled = run("y", "maximize"), run(objective, "maximize" if slope > 0 else "minimize")
    assert [trial.params for trial in scaled.trials] == [trial.params for trial in plain.trials]
    assert scaled.trials[-1].forecast.mean == pytest.approx(offset + slope * plain.trials[-1].forecast.mean)
    assert scaled.certificate().gap == pytest.approx(abs(slope) * plain.certificate().gap)
    for answer, shift in ((kb.Bandit.best, offset), (kb.Bandit.lift, 0)):
        ours, theirs = answer(scaled), answer(plain)
        assert ours.params == theirs.params
        ends = sorted(shift + slope * end for end in (theirs.lower, theirs.upper))
        assert [ours.lower, ours.upper] == pytest.approx(ends)


def test_the_gap_of_an_expression_keeps_to_the_bounds_of_its_metrics():
    bandit = kb.Bandit(line(9), metrics={"y": kb.Model(bounds=(0, 1))}, objective="y + x / 100", rng=0)
    bandit.observe_table({"x": [0, 0.125, 0.25], "y": [0.2, 0.9, 0.95]})
    assert 0 < bandit.certificate().gap <= 1.01


def test_exact_ties_leave_no_dominated_point_on_the_front():
    rows = [(10, 5), (10, 7), (10, 9), (8, 5), (6, 2), (6, 2), (10, 6), (3, 2)]
    bandit = kb.Bandit(line(8), metrics=["score", "ms"], objective=["score", "-ms"], rng=0)
    for arm, (score, ms) in enumerate(rows):
        bandit.observe(arm, {"score": score, "ms": ms}, sem={"score": 0, "ms": 0})
    assert sorted(point.arm for point in bandit.front()) == [0, 4, 5]


PRICED = kb.Arms({"x": np.linspace(0, 1, 6), "cost": [100, 500, 200, 900, 300, 800]})


@pytest.mark.parametrize("objective", [["yield", "-cost"], ["-cost", "yield"]])
def test_a_known_column_may_be_one_objective_of_a_front(objective):
    bandit = kb.Bandit(PRICED, metrics=["yield"], objective=objective, rng=0)
    bandit.run(lambda x, cost: x, 30)
    front = {point.arm: point.objectives["-cost"] for point in bandit.front()}
    assert front == {arm: (-PRICED[arm]["cost"],) * 3 for arm in (0, 2, 4, 5)}


def test_a_known_column_may_be_the_objective_under_a_limit():
    settings = {"objective": "cost", "direction": "minimize", "constraints": "yield >= 0.5"}
    bandit, rng = kb.Bandit(PRICED, metrics=["yield"], rng=0, **settings), np.random.default_rng(0)
    bandit.run(lambda x, cost: rng.normal(x, 0.02), 30)
    assert (bandit.best().arm, bandit.best().mean) == (4, 300) and bandit.trials[-1].arm == 4


@pytest.mark.parametrize("goal", [{}, {"constraints": "reward <= 5"}], ids=["plain", "limited"])
@pytest.mark.parametrize("model", [None, stated(noise=0.0), stated(noise=0.001, norm_bound=None)], ids=repr)
@pytest.mark.parametrize("space", [line(101), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_no_lower_bound_beats_the_best_point(space, model, goal):
    settings = goal | {"constraints": [*goal.values(), "x >= 0.8"]}
    bandit = kb.Bandit(space, model=model, rng=0, **settings)
    x = np.array([0.5, 0.6, 0.7, 0.78, 1.0])
    bandit.observe_table({"x": x, "reward": hill(x)})
    best = bandit.best()
    assert bandit.predict({"x": np.linspace(0.8, 1, 21)}).lower.max() <= best.mean and best.params["x"] < 0.85
