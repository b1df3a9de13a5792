"""Batches that share some parameters, and how that composes with conditions, bounds, costs and earlier studies."""

import itertools

import numpy as np
import pytest

import kernelbandits as kb

BOX = {"heat": kb.Real(20, 120), "base": kb.Real(0, 1), "solvent": kb.Choice(["a", "b", "c"])}


def crop(heat, base, solvent):
    return 90 - ((heat - 95) / 10) ** 2 - 80 * (base - 0.3) ** 2 - 8 * (solvent != "b")


def values(trials, name):
    return {trial.params[name] for trial in trials if name in trial.params}


def test_plates_find_the_best_shared_value():
    bandit = kb.Bandit(BOX, rng=0)
    for _ in range(6):
        plate = bandit.ask_batch(8, same=["heat"])
        assert len(values(plate, "heat")) == 1 < len(values(plate, "base"))
        for trial in plate:
            bandit.tell(trial, crop(**trial.params))
    assert crop(**bandit.best().params) > 89


def test_the_shared_value_suits_the_whole_batch_and_not_its_best_arm():
    heats, wells = np.array(list(itertools.product([1, 2], range(4)))).T
    model = kb.Model(kb.Precomputed(1e-4 * np.eye(8)), noise=0.1, mean=[10, 0, 0, 0, 8, 8, 8, 8])
    bandit = kb.Bandit(kb.Arms({"heat": heats, "well": wells}), model=model, policy=kb.UCB(2.0), repeats=False)
    assert bandit.preview().params["heat"] == 1
    assert values(bandit.ask_batch(4, same="heat"), "heat") == {2}


def test_a_plate_needs_enough_arms_left():
    arms = kb.Arms({"heat": [1, 1, 2, 2, 2], "well": range(5)})
    bandit = kb.Bandit(arms, repeats=False)
    assert values(bandit.ask_batch(3, same=["heat"]), "heat") == {2}
    with pytest.raises(kb.ArmsExhausted, match="at most 3 of the arms that are left have the same heat"):
        kb.Bandit(arms, repeats=False).ask_batch(4, same=["heat"])


def test_a_mixture_keeps_its_sum_around_the_shared_part():
    bandit = kb.Bandit({name: kb.Real(0, 1) for name in "abc"}, constraints="a + b + c == 1", rng=0)
    plate = bandit.ask_batch(6, same=["a"])
    assert len(values(plate, "a")) == 1 and len(values(plate, "b")) > 3
    assert [sum(trial.params.values()) for trial in plate] == pytest.approx([1] * 6)


def test_refusals():
    bandit = kb.Bandit(BOX)
    with pytest.raises(ValueError, match="'haet', which is no parameter; did you mean 'heat'"):
        bandit.ask_batch(3, same=["haet"])
    with pytest.raises(TypeError, match="same must be a list"):
        bandit.ask_batch(3, same=3)
    assert not bandit.trials


BASELINE = {"heat": 60, "base": 0.5, "solvent": "a"}
VARIANTS = {
    "plain": {},
    "thompson": {"policy": kb.Thompson()},
    "constraint": {"constraints": ["hours <= 5", "base + dose <= 1.2"]},
    "safe": {"constraints": "hours <= 9", "safe": True, "baseline": BASELINE},
    "steps": {"max_step": 0.2, "baseline": BASELINE},
    "front": {"objective": ["crop", "-hours"]},
    "ratio": {"objective": "crop / hours"},
    "few contexts": {"context": {"lab": kb.Choice(["p", "q"])}},
    "numeric context": {"context": {"lab": kb.Real()}},
    "drift": {"model": kb.Model(drift="auto")},
    "window": {"expire_after": 30, "default_reward": {"crop": 0, "hours": 1}},
}


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_everything_composes_and_a_reopened_study_chooses_alike(variant, is_listed, tmp_path):
    step = {"step": 0.25} if is_listed else {}
    space = BOX | {"heat": kb.Real(20, 120, step=20 if is_listed else None), "base": kb.Real(0, 1, **step)}
    space["dose"] = kb.Real(0, 1, when="solvent != 'a'", **step)
    settings = {"metrics": ["crop", "hours"], "objective": "crop", "cost": "hours"} | VARIANTS[variant]
    bandit, rng = kb.Bandit(space, rng=0, storage=tmp_path / "s.db", **settings), np.random.default_rng(0)
    bandit.learn_from({"heat": [30, 60, 90, 115], "crop": [1, 2, kb.AtLeast(4), 3]})
    context = {"few contexts": {"lab": "p"}, "numeric context": {"lab": 0.5}}.get(variant)
    for day in range(4):
        plate = bandit.ask_batch(5, same=["heat", "dose"], context=context)
        assert len(values(plate, "heat")) == 1 >= len(values(plate, "dose"))
        for trial in plate:
            value = crop(*map(trial.params.get, BOX)) + rng.normal()
            result = {"crop": kb.AtMost(60) if value < 60 else value, "hours": 200 / trial.params["heat"]}
            bandit.tell(trial, result, block=day if variant == "plain" else None)
    bandit.save(tmp_path / "copy.db")
    with bandit, kb.Bandit.load(tmp_path / "copy.db") as copy:
        plates = [each.ask_batch(3, same=["heat"], context=context) for each in (bandit, copy)]
        assert [trial.params for trial in plates[0]] == [trial.params for trial in plates[1]]
        assert bandit.diagnose().verdict
        if variant == "front":
            assert bandit.front()
        elif variant != "window":
            best = bandit.best(context=context)
            assert best.lower <= best.mean <= best.upper and bandit.advice(context=context).text
