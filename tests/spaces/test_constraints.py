"""Constraints on the inputs, and `max_step`."""

import numpy as np
import pytest
from reference import POLICIES, hill, line, play, stated

import kernelbandits as kb

UNIT = kb.Real(0, 1)
MIXTURE = {"a": UNIT, "b": UNIT, "c": UNIT}

# A space, its constraints, and the same in Python.
CASES = {
    "listed": (
        {"r": kb.Integer(1, 8), "w": kb.Integer(1, 8)},
        ["r + w <= 8", "r != w"],
        lambda r, w: r + w <= 8 and r != w,
    ),
    "a thin corner": (
        {f"x{i}": UNIT for i in range(10)},
        [" + ".join(f"x{i}" for i in range(10)) + " <= 0.5"],
        lambda **x: sum(x.values()) <= 0.5,
    ),
    "two equalities": (
        {**MIXTURE, "d": kb.Real(1e-3, 1, log=True)},
        ["a + b + c + d == 1", "a == 2 * b", "c >= 0.1"],
        lambda a, b, c, d: abs(a + b + c + d - 1) < 1e-9 and abs(a - 2 * b) < 1e-9 and c >= 0.1,
    ),
    "whole numbers": (
        {name: kb.Integer(0, 1000) for name in "abc"},
        ["a + b + c == 1000"],
        lambda a, b, c: a + b + c == 1000,
    ),
    "steps": (
        {name: kb.Real(0, 1, step=0.01) for name in "abcd"},
        ["a + b + c + d == 1"],
        lambda **x: abs(sum(x.values()) - 1) < 1e-9,
    ),
    "a forbidden combination": (
        {"t": kb.Real(20, 100), "solvent": kb.Choice(["water", "ether"]), "x": UNIT},
        ["not (solvent == 'ether' and t > 35)", "t * x ** 2 <= 30"],
        lambda t, solvent, x: not (solvent == "ether" and t > 35) and t * x**2 <= 30,
    ),
}


def more_of_all(**params):
    return sum((1 + i) * value for i, value in enumerate(params.values()) if not isinstance(value, str))


@pytest.mark.parametrize("case", CASES)
def test_no_ask_and_no_answer_breaks_a_constraint(case):
    space, constraints, holds = CASES[case]
    bandit = kb.Bandit(space, constraints=constraints, rng=0)
    asked = play(bandit, more_of_all, 12) + [trial.params for trial in bandit.ask_batch(3)]
    assert all(holds(**params) for params in [*asked, bandit.best().params, bandit.certificate().params])
    assert len({tuple(params.values()) for params in asked}) > 3


@pytest.mark.parametrize("policy", POLICIES)
def test_so_it_is_under_every_policy(policy):
    bandit = kb.Bandit(MIXTURE, model=stated(), policy=POLICIES[policy], constraints="a + b + c == 1", rng=0)
    assert [sum(params.values()) for params in play(bandit, more_of_all, 4)] == pytest.approx([1] * 4)


def test_the_search_moves_within_a_mixture():
    bandit = kb.Bandit(MIXTURE, constraints="a + b + c == 1", rng=0)
    play(bandit, lambda a, b, c: -((a - 0.6) ** 2) - (b - 0.1) ** 2 - (c - 0.3) ** 2, 40)
    assert bandit.best().params == pytest.approx({"a": 0.6, "b": 0.1, "c": 0.3}, abs=0.04)


@pytest.mark.parametrize("space", [line(21), {"x": UNIT}], ids=["arms", "box"])
def test_a_result_that_breaks_a_constraint_counts_but_is_not_named(space):
    bandit = kb.Bandit(space, constraints="x <= 0.4", rng=0)
    bandit.observe({"x": 0.6}, hill(0.6))
    play(bandit, hill, 25)
    assert bandit.best().params["x"] == pytest.approx(0.4, abs=0.01) and bandit.certificate().gap < 0.2


@pytest.mark.parametrize("space", [line(21), {"x": UNIT}], ids=["arms", "box"])
def test_a_constraint_may_name_a_context(space):
    bandit = kb.Bandit(space, context={"cap": kb.Real(-1, 1)}, constraints="x <= cap", rng=0)
    for cap in (0.9, 0.1, 0.5, 0.05):
        trial = bandit.ask(context={"cap": cap})
        bandit.tell(trial, trial.params["x"])
        assert max(trial.params["x"], bandit.best(context={"cap": cap}).params["x"]) <= cap
    with pytest.raises(kb.ArmsExhausted, match="constraints"):
        bandit.ask(context={"cap": -0.5})


@pytest.mark.parametrize(
    ("space", "constraints"),
    [(line(5), ["x > 0.3", "x < 0.4"]), (MIXTURE, ["a + b == 1", "a + b <= 0.9"]), (MIXTURE, ["a + b + c == 4"])],
)
def test_constraints_that_leave_nothing_are_refused(space, constraints, tmp_path):
    with pytest.raises(ValueError, match="leave no point"):
        kb.Bandit(space, constraints=constraints, storage=tmp_path / "s.db")
    assert not (tmp_path / "s.db").exists()


def test_constraints_are_updated_and_stored_and_hold_for_new_arms(tmp_path):
    with kb.Bandit(line(5), baseline=0, storage=tmp_path / "s.db", repeats=False) as bandit:
        with pytest.raises(ValueError, match="the baseline, x = 0, breaks"):
            bandit.update(constraints=["x > 0.1"])
        bandit.update(constraints=["x <= 0.3"])
        bandit.add_arms({"x": [0.1, 0.9]})
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert sorted(trial.params["x"] for trial in bandit.ask_batch(3)) == [0, 0.1, 0.25]
        with pytest.raises(kb.ArmsExhausted, match="constraints"):
            bandit.ask()


@pytest.mark.parametrize(
    ("space", "width"), [(line(41), 1), ({"x": UNIT}, 1), ({"x": kb.Integer(0, 40)}, 40)], ids=["arms", "box", "whole"]
)
def test_each_ask_stays_near_a_result_or_the_baseline(space, width):
    bandit = kb.Bandit(space, baseline={"x": 0}, max_step=0.1, rng=0)
    known = [0.0]
    for _ in range(15):
        batch = bandit.ask_batch(2)
        assert all(np.abs(np.array(known) - trial.params["x"] / width).min() <= 0.1 + 1e-9 for trial in batch)
        for trial in batch:
            known.append(trial.params["x"] / width)
            bandit.tell(trial, hill(known[-1]))
    assert bandit.best().params["x"] / width == pytest.approx(0.62, abs=0.03)


def test_small_steps_keep_to_a_mixture():
    start = {"a": 0.2, "b": 0.3, "c": 0.5}
    bandit = kb.Bandit(MIXTURE, constraints="a + b + c == 1", baseline=start, max_step=0.02, rng=0)
    points = np.array([list(params.values()) for params in play(bandit, more_of_all, 12)])
    steps = [np.abs(points[:i] - points[i]).max(axis=1).min() for i in range(1, 12)]
    assert max(steps) <= 0.02 + 1e-9 and points.sum(axis=1) == pytest.approx(1) and points[-1, 2] > 0.55


@pytest.mark.parametrize(
    "constraints",
    [
        ["kind == 'x' or a == 0", "kind == 'y' or b == 0.5"],
        ["(kind == 'x' and b == 0.5) or (kind == 'y' and a == 0)"],
        ["not (kind == 'y' and a != 0)", "kind != 'x' or b in [0.5, 7]"],
    ],
)
def test_each_branch_of_an_either_or_is_asked(constraints):
    space = {"kind": kb.Choice(["x", "y"]), "a": kb.Real(-1, 1), "b": kb.Real(0, 1)}
    asked = [trial.params for trial in kb.Bandit(space, constraints=constraints, rng=0).ask_batch(20)]
    assert all(each["b"] == pytest.approx(0.5) if each["kind"] == "x" else each["a"] == 0 for each in asked)
    assert 5 <= sum(each["kind"] == "x" for each in asked) <= 15


@pytest.mark.parametrize(("parts", "step"), [("abcde", None), ("abc", None), ("abc", 0.05)])
def test_a_first_batch_spreads_through_the_feasible_set(parts, step):
    space = {name: kb.Real(0, 1, step=step) for name in parts}
    batch = kb.Bandit(space, constraints=" + ".join(parts) + " <= 1", rng=0).ask_batch(24)
    rest = np.array([1 - sum(trial.params.values()) for trial in batch])
    assert (rest < 1e-6).sum() <= 6 and rest.mean() == pytest.approx(1 / (len(parts) + 1), rel=0.35)
