"""Parameters and tables of arms, as a user meets them."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import assert_sane, hill, line, play, quick, stated

import kernelbandits as kb
from kernelbandits.spaces.distances import Gaps
from kernelbandits.spaces.used import UsedPoints

ARMS = np.random.default_rng(0).random(40)


def offered(parameter):
    """Every value of a finite parameter."""
    bandit = kb.Bandit({"p": parameter}, model=stated(), repeats=False, rng=0)
    assert bandit.run(lambda p: 0.0, 1000).stopped == "exhausted"
    return [trial.params["p"] for trial in bandit.trials]


def typed(values):
    return sorted((type(value).__name__, repr(value)) for value in values)


@pytest.mark.parametrize("log", [False, True])
def test_integers_are_python_ints_and_five_points(log):
    assert typed(offered(kb.Integer(1, 5, log=log))) == typed([1, 2, 3, 4, 5])
    assert len(kb.Bandit({"n": kb.Integer(1, 5, log=log)}).predict().mean) == 5


@pytest.mark.parametrize("sign", [1, -1])
def test_both_ends_of_an_integer_are_reached_on_a_box(sign):
    chosen = play(kb.Bandit({"n": kb.Integer(1, 5), "x": kb.Real(0, 1)}, rng=0), lambda n, x: sign * n + x, 20)
    assert {type(params["n"]) for params in chosen} == {int} and 3 + 2 * sign in {params["n"] for params in chosen}


@pytest.mark.parametrize("values", [["auto", 0.5, None], [True, False], [1, "1"], [0, False, "", None], [1, True]])
def test_choices_keep_value_and_type(values, tmp_path):
    with kb.Bandit({"p": kb.Choice(values)}, repeats=False, storage=tmp_path / "s.db", rng=0) as bandit:
        assert typed(params["p"] for params in play(bandit, lambda p: 1.0, len(values))) == typed(values)
    with kb.Bandit.load(tmp_path / "s.db") as loaded:
        assert typed(trial.params["p"] for trial in loaded.trials) == typed(values)


@pytest.mark.parametrize("parameter", [kb.Real(1e-4, 0.2, log=True), kb.Real(-3.07596, 0.32121)])
def test_an_optimum_at_the_top_is_offered_inside_the_bounds(parameter):
    bandit = kb.Bandit({"x": parameter}, rng=0)
    chosen = [params["x"] for params in play(bandit, lambda x: x, 25)]
    assert parameter.low <= min(chosen) and max(chosen) == parameter.high >= bandit.best().params["x"]


def test_steps_are_the_numbers_a_person_would_type():
    assert sorted(offered(kb.Real(8, 9.8, step=0.1))) == [n / 10 for n in range(80, 99)]
    bandit = kb.Bandit({"x": kb.Real(8, 9.8, step=0.1)})
    assert bandit.observe({"x": 8.3}, 1.0).params == bandit.observe({"x": 8 + 0.1 * 3}, 1.0).params == {"x": 8.3}
    with pytest.raises(ValueError, match="steps"):
        bandit.observe({"x": 8.35}, 1.0)


@quick
@given(st.integers(-(10**9), 10**9), st.integers(1, 99), st.integers(0, 6), st.integers(0, 12))
@example(100_000_001, 1, 2, 1)
@example(100_000_007, 1, 1, 1)
def test_a_typed_range_has_all_its_steps(low, step, decimals, steps):
    values = [float(Decimal(low + i * step).scaleb(-decimals)) for i in range(steps + 1)]
    assert sorted(offered(kb.Real(values[0], values[-1], step=step / 10**decimals))) == values


@settings(quick, max_examples=15)
@given(st.floats(1e-30, 1e30), st.floats(1, 1e9), st.booleans(), st.booleans())
def test_suggestions_lie_inside_any_bounds(low, ratio, log, up):
    bandit = kb.Bandit({"x": kb.Real(low, low * ratio, log=log)}, rng=0)
    assert all(low <= params["x"] <= low * ratio for params in play(bandit, lambda x: x if up else -x, 7))


@pytest.mark.parametrize("space", [lambda top: {"x": kb.Real(0, top)}, lambda top: kb.Arms({"x": top * ARMS})])
def test_the_search_does_not_depend_on_the_units_of_an_input(space):
    def search(top):
        return [p["x"] / top for p in play(kb.Bandit(space(top), rng=0), lambda x: hill(x / top), 20, noise=0.05)]

    np.testing.assert_allclose([search(1e-9), search(1e9)], [search(1.0)] * 2, atol=1e-6)


def test_the_order_declared_is_kept_and_tables_match_by_name():
    names = ["z", "a", "x10", "x2"]
    bandit = kb.Bandit({name: kb.Real(0, 9) for name in names}, rng=0)
    bandit.observe_table({"x2": [4], "reward": [1.0], "a": [2], "x10": [3], "z": [1]})
    assert list(bandit.trials[0].params.items()) == [("z", 1), ("a", 2), ("x10", 3), ("x2", 4)]
    assert list(bandit.ask().params) == list(bandit.best().params) == names


def test_numpy_scalars_and_whole_floats_are_accepted():
    bandit = kb.Bandit({"n": kb.Integer(np.int64(1), 5.0)})
    for value in (np.int64(3), 3.0):
        trial = bandit.observe({"n": value}, np.float32(0.5))
        assert typed([trial.params["n"], trial.reward]) == typed([3, 0.5])
    with pytest.raises(ValueError, match=r"3\.5"):
        bandit.observe({"n": 3.5}, 1.0)


@pytest.mark.parametrize(
    ("table", "second"),
    [
        (np.array([[1.0, 2], [3, 4]]), {"x0": 3.0, "x1": 4.0}),
        (np.arange(3), {"x0": 1}),
        ([[1, "a"], [2, "b"]], {"x0": 2, "x1": "b"}),
        (["a", "b"], {"x0": "b"}),
        ({"t": (20, 30), "on": np.array([True, False]), "s": np.array(["a", "b"])}, {"t": 30, "on": False, "s": "b"}),
        ([{"b": 0.5, "a": "x"}, {"a": None, "b": 1.5}], {"b": 1.5, "a": None}),
    ],
)
def test_arms_come_from_any_kind_of_table(table, second):
    for arms in (kb.Arms(table), pickle.loads(pickle.dumps(kb.Arms(table)))):
        trial = kb.Bandit(arms).ask(available=[1])
        assert repr(trial.params) == repr(second) and kb.Bandit(arms).observe(second, 1.0).arm == trial.arm == 1


def test_arms_keep_their_own_copy():
    table = np.array([[1.0], [2.0]])
    arms = kb.Arms(table)
    table[:] = 0
    assert arms[1] == {"x0": 2.0}


@pytest.mark.parametrize(
    "space",
    [
        kb.Arms([[0.0]]),
        kb.Arms({"x": [1.0, 1.0, 1.0]}),
        kb.Arms({"x": [1e-300, 1.0, 1e300]}),
        {"x": kb.Real(2, 2), "k": kb.Choice(["only"])},
        {"x": kb.Real(0, 1), "fixed": kb.Real(2, 2), "n": kb.Integer(3, 3)},
        {"x": kb.Integer(1, 10**15, log=True)},
        {"x": kb.Real(1, 100, log=True, step=0.001)},
        {f"p{i}": [kb.Real(0, 1), kb.Integer(0, 9), kb.Choice([1, 2, 3])][i % 3] for i in range(20)},
    ],
)
def test_odd_spaces_work_with_no_settings(space):
    bandit = kb.Bandit(space, rng=0)
    chosen = play(bandit, lambda **params: 0.0, 9, noise=1.0)
    assert_sane(bandit.predict(chosen))
    bandit.observe(bandit.best().params, 0.0)


def test_points_to_predict_come_in_any_form():
    bandit = kb.Bandit({"x": kb.Real(0, 1), "kind": kb.Choice(["a", "b"])}, model=stated())
    bandit.observe({"x": 0.4, "kind": "a"}, 1.0)
    expected = bandit.predict([{"x": 0.5, "kind": "a"}, {"kind": "b", "x": 0.1}]).mean.tolist()
    assert bandit.predict({"kind": ["a", "b"], "x": [0.5, 0.1]}).mean.tolist() == expected
    assert bandit.predict([[0.5, "a"], [0.1, "b"]]).mean.tolist() == expected


@pytest.mark.parametrize("space", [line(5), {"x": kb.Real(0, 1)}])
@pytest.mark.parametrize("model", [None, stated()])
def test_no_points_give_an_empty_prediction(space, model):
    bandit = kb.Bandit(space, model=model)
    bandit.observe({"x": 0.5}, 1.0)
    assert bandit.predict([]).mean.shape == (0,)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Real(2, 1), "low"),
        (lambda: kb.Real(0, 1, log=True), "log"),
        (lambda: kb.Real(0, np.inf), "high"),
        (lambda: kb.Real(0, 1, step=0), "step"),
        (lambda: kb.Integer(0, 5, log=True), "log"),
        (lambda: kb.Integer(0.5, 5), "low"),
        (lambda: kb.Choice([]), "values"),
        (lambda: kb.Choice("abc"), "list"),
        (lambda: kb.Choice([1, 1.0]), "twice"),
        (lambda: kb.Choice([np.nan]), "finite"),
        (lambda: kb.Choice([(1, 2)]), "text"),
        (lambda: kb.Arms([]), "at least one"),
        (lambda: kb.Arms([[0.0], [np.nan]]), "finite"),
        (lambda: kb.Arms(np.array([0.0, np.inf])), "finite"),
        (lambda: kb.Arms(np.zeros((2, 2, 2))), "shape"),
        (lambda: kb.Arms({"a": [1, 2], "b": [1]}), "length"),
        (lambda: kb.Arms({"a": [1, None]}), "row 1"),
        (lambda: kb.Bandit({}), "parameters"),
        (lambda: kb.Bandit({"x": (0, 1)}), "Real"),
        (lambda: kb.Bandit(np.zeros((3, 2))), "Arms"),
    ],
)
def test_bad_spaces_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_a_mask_is_not_mistaken_for_points():
    bandit = kb.Bandit(line(3), model=stated())
    bandit.observe(1, 1.0)
    assert bandit.predict([False, True, False]).mean.tolist() == bandit.predict([1]).mean.tolist()


@quick
@given(st.lists(st.lists(st.integers(0, 11), max_size=6), min_size=1, max_size=5), st.booleans())
def test_the_gaps_kept_for_arms_are_those_measured_afresh(histories, is_growing):
    x, kinds = np.tile(np.linspace(0, 1, 6), 2), np.repeat(["a", "b"], 6)
    arms = kb.Arms({"x": x, "kind": kinds})
    gaps, tried = Gaps(UsedPoints(arms, None)), []
    for history in histories:
        tried = tried + history if is_growing else history
        apart = np.sqrt((x[:, None] - x[tried]) ** 2 + 2 * (kinds[:, None] != kinds[tried]))
        assert gaps.of_arms(arms.rows[tried]) == pytest.approx(apart.min(axis=1, initial=np.inf), abs=1e-8)
