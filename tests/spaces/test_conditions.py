"""Parameters that are active only under a condition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelbandits as kb
from kernelbandits.spaces import Box

SPACE = {
    "nesterov": kb.Choice([False, True], when="momentum > 0.5"),
    "opt": kb.Choice(["sgd", "adam"]),
    "momentum": kb.Real(0, 0.99, when="opt == 'sgd'"),
    "rate": kb.Real(1e-4, 1, log=True),
    "steps": kb.Integer(1, 100, log=True, when="opt != 'sgd' or nesterov"),
}


def active(params):
    names = {"opt", "rate"} | ({"momentum"} if params["opt"] == "sgd" else {"steps"})
    names |= {"nesterov"} if params.get("momentum", 0) > 0.5 else set()
    return names | ({"steps"} if params.get("nesterov") else set())


def loss(opt, rate, momentum=None, nesterov=None, steps=None):
    return (np.log10(rate) + 2) ** 2 + (0.5 if opt == "adam" else 4 * (momentum - 0.8) ** 2 + 0.1 * bool(nesterov))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_a_point_has_just_its_active_parameters_and_survives_coding(seed):
    box = Box(SPACE)
    for codes in map(tuple, box.sample(20, np.random.default_rng(seed)).tolist()):
        params = box.params(codes)
        assert params.keys() == active(params) and box.codes(box.meant(params, "point")) == codes


def test_the_best_branch_is_found_and_every_branch_is_tried():
    bandit = kb.Bandit(SPACE, direction="minimize", rng=0)
    bandit.run(loss, 50)
    assert all(trial.params.keys() == active(trial.params) for trial in bandit.trials)
    assert len({tuple(trial.params) for trial in bandit.trials}) == 4
    assert loss(**bandit.best().params) < 0.1
    assert len(bandit.predict([trial.params for trial in bandit.trials]).mean) == 50


@pytest.mark.parametrize("model", [kb.Model(), kb.Model(kb.Matern(2.5, 1.0), noise=0.1)])
def test_a_value_for_an_inactive_parameter_has_no_effect(model):
    bandit = kb.Bandit(SPACE, model=model, rng=0)
    bandit.run(loss, 12)
    point = {"opt": "adam", "rate": 0.1, "steps": 3}
    assert bandit.observe(point | {"momentum": 0.9, "nesterov": "rubbish"}, 1.0).params == point
    assert np.ptp(bandit.predict([point, point | {"momentum": 0.1}, point | {"momentum": np.nan}]).mean) < 1e-12


def test_branches_share_what_they_have_in_common():
    bandit = kb.Bandit(SPACE, rng=0)
    for rate in np.geomspace(1e-4, 1, 12):
        bandit.observe({"opt": "adam", "rate": rate, "steps": 5}, -((np.log10(rate) + 3) ** 2))
    good, poor = bandit.predict([{"opt": "sgd", "momentum": 0.2, "rate": rate} for rate in (1e-3, 1)]).mean
    assert good > poor + 1


def test_a_finite_space_lists_each_point_once():
    space = {
        "a": kb.Choice(["x", "y"]),
        "n": kb.Integer(1, 3, when="a == 'x'"),
        "c": kb.Choice([None, 1], when="n > 2"),
    }
    bandit = kb.Bandit(space, repeats=False)
    assert bandit.run(lambda **params: len(params), 10).stopped == "exhausted"
    expected = [{"a": "x", "n": 1}, {"a": "x", "n": 2}, {"a": "x", "n": 3, "c": 1}, {"a": "x", "n": 3, "c": None}]
    assert sorted(map(str, (trial.params for trial in bandit.trials))) == sorted(map(str, [*expected, {"a": "y"}]))


def test_a_comparison_that_names_an_inactive_parameter_does_not_apply():
    constraints = ["momentum + rate <= 0.6", "opt == 'sgd' or steps >= 50"]
    trials = [trial.params for trial in kb.Bandit(SPACE, constraints=constraints, rng=0).ask_batch(40)]
    assert all(p["momentum"] + p["rate"] <= 0.6 if p["opt"] == "sgd" else p["steps"] >= 50 for p in trials)
    point = {"opt": "adam", "rate": 1.0, "steps": 50}
    assert kb.Bandit(SPACE, constraints=constraints, baseline=point).ask().params == point
    with pytest.raises(ValueError, match="breaks the constraint momentum"):
        kb.Bandit(SPACE, constraints=constraints, baseline={"opt": "sgd", "momentum": 0.1, "rate": 1.0})


@pytest.mark.parametrize("copies", [1, 30])
def test_a_frame_has_blanks_and_reads_back(copies):
    bandit, copy = kb.Bandit(SPACE, rng=0), kb.Bandit(SPACE)
    bandit.run(loss, 10)
    frame = bandit.trials.to_frame()
    assert frame["momentum"].isna().tolist() == [trial.params["opt"] == "adam" for trial in bandit.trials]
    copy.observe_table(frame.loc[np.tile(frame.index, copies)])
    assert [trial.params for trial in copy.trials] == [trial.params for trial in bandit.trials] * copies


def test_telling_another_branch_drops_and_needs_its_parameters():
    bandit = kb.Bandit(SPACE, baseline={"opt": "sgd", "momentum": 0.1, "rate": 0.1})
    trial = bandit.ask()
    with pytest.raises(ValueError, match="lacks a value for 'steps', which it needs when opt != 'sgd'"):
        bandit.tell(trial, 1.0, params={"opt": "adam"})
    bandit.tell(trial, 1.0, params={"opt": "adam", "steps": 2})
    assert trial.params == {"opt": "adam", "rate": 0.1, "steps": 2}


def test_an_update_keeps_the_conditions(tmp_path):
    with kb.Bandit(SPACE, storage=tmp_path / "s.db") as bandit:
        bandit.run(loss, 6)
        bandit.update(space={"momentum": kb.Real(0, 0.4), "opt": kb.Choice(["sgd", "adam", "lion"])})
        with pytest.raises(ValueError, match="condition of rate cannot change"):
            bandit.update(space={"rate": kb.Real(0.1, 1, when="opt == 'sgd'")})
        before = [trial.params for trial in bandit.trials]
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.space["momentum"] == kb.Real(0, 0.4, when="opt == 'sgd'")
        assert [trial.params for trial in bandit.trials] == before


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("b > 0", "circle: [ab] depends on [ab], which depends on [ab]"),
        ("a > 0", "circle: a depends on a"),
        ("cc == 'x'", "condition of a.*no name 'cc'"),
        ("c == 'z'", "c has no value 'z'"),
        ("b + 1", "expected a comparison"),
    ],
)
def test_a_wrong_condition_is_refused_at_once(when, cause):
    with pytest.raises(ValueError, match=f"(?s){cause}"):
        kb.Bandit({"a": kb.Real(0, 1, when=when), "b": kb.Real(0, 1, when="a > 0.5"), "c": kb.Choice(["x", "y"])})


def test_other_refusals():
    with pytest.raises(ValueError, match="is a context, and takes no when"):
        kb.Bandit(SPACE, context={"load": kb.Real(0, 1, when="opt == 'sgd'")})
    with pytest.raises(TypeError, match="needs a default: momentum=None"):
        kb.Bandit(SPACE).run(lambda momentum, **rest: 0.0, 1)
    with pytest.raises(TypeError, match="when must be text"):
        kb.Real(0, 1, when=True)
