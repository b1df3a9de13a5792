"""Asking, telling and reading; copies, threads and bad input."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import Dense, assert_posterior, hill, line, matern52, play, quick, stated

import kernelbandits as kb

BOX = {"x": kb.Real(0, 1)}


def test_a_trial_through_its_life():
    bandit = kb.Bandit(line(5), model=stated())
    trial = bandit.ask()
    assert (trial.id, trial.state, trial.reward, trial.context) == (0, "pending", None, None)
    assert type(trial.arm) is int and trial.params == {"x": trial.arm / 4}
    trial.params["x"] = 99
    bandit.tell(0, True)
    assert (trial.state, trial.reward, trial.params["x"]) == ("told", 1.0, trial.arm / 4)
    assert bandit.observe(2, 0.5).id == 1 and [t.id for t in bandit.trials] == [0, 1]
    assert kb.Bandit({"n": kb.Integer(1, 3)}).ask().arm is None


def test_the_seed_decides_and_global_state_is_untouched():
    def choices(rng):
        return play(kb.Bandit(BOX, rng=rng), hill, 7)

    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert choices(3) == choices(np.random.default_rng(3)) == choices(np.random.SeedSequence(3)) != choices(4)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_playing_loads_neither_numba_nor_matplotlib_nor_frames():
    code = (
        "import sys, kernelbandits as kb; kb.Bandit({'x': kb.Real(0, 1)}).run(lambda x: x, 7);"
        "assert not {'numba', 'matplotlib', 'pandas', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_run_takes_keywords_or_one_dict():
    by_name, by_dict = (kb.Bandit(line(9), model=stated(), rng=0) for _ in range(2))
    assert by_name.run(lambda x: hill(x), 6).rounds == by_dict.run(lambda p: hill(p["x"]), 6).rounds == 6
    assert by_name.trials == by_dict.trials


@pytest.mark.parametrize(("objective", "error"), [(lambda x: 1 / 0, ZeroDivisionError), (lambda x: None, TypeError)])
def test_run_leaves_no_trial_open_when_the_objective_breaks(objective, error):
    bandit = kb.Bandit(line(9))
    with pytest.raises(error):
        bandit.run(objective, 3)
    assert [trial.state for trial in bandit.trials] == ["failed"]


def test_run_stops_at_the_tolerance():
    rng, bandit = np.random.default_rng(0), kb.Bandit(line(9), model=stated(), policy=kb.MixtureUCB())
    outcome = bandit.run(lambda x: hill(x) + rng.normal(0, 0.1), 2000, tolerance=0.3)
    assert outcome.stopped == "tolerance" and outcome.rounds == len(bandit.trials) and bandit.certificate().gap <= 0.3


def test_values_really_used_inform_the_model_and_are_never_offered():
    bandit = kb.Bandit(line(5), model=stated(), rng=0)
    bandit.tell(trial := bandit.ask(), 1.0, params={"x": 0.62})
    assert (trial.arm, trial.params) == (None, {"x": 0.62})
    assert_posterior(bandit.predict(), Dense(matern52(0.2), [0.62], [1.0], 0.01, np.linspace(0, 1, 5)))
    assert {"x": 0.62} not in [*play(bandit, hill, 20), bandit.best().params]


def test_a_value_used_outside_a_box_is_never_offered():
    bandit = kb.Bandit(BOX, rng=0)
    bandit.tell(bandit.ask(), 5.0, params={"x": 1.2})
    assert all(params["x"] <= 1 for params in [*play(bandit, lambda x: x, 15), bandit.best().params])


def test_predictions_are_copies():
    bandit = kb.Bandit(line(5), model=stated())
    bandit.predict().mean[:] = 7
    earlier = bandit.predict()
    bandit.observe(0, 1.0)
    bandit.predict()
    assert not earlier.mean.any() and (earlier.std == 1).all()


SETUPS = {
    "stated": lambda: {"space": line(20), "model": stated(norm_bound=None), "policy": kb.Thompson()},
    "many arms": lambda: {"space": line(900), "model": stated(norm_bound=None), "policy": kb.UCB(2)},
    "learned": lambda: {"space": line(20), "expire_after": 6},
    "box": lambda: {"space": BOX | {"k": kb.Choice(["a", "b"])}, "direction": "minimize"},
    "drift": lambda: {"space": line(20), "model": stated(drift=0.05), "policy": kb.Thompson()},
    "auto drift": lambda: {"space": line(20), "model": kb.Model(drift="auto")},
    "window": lambda: {"space": line(20), "model": kb.Model(norm_bound=2), "policy": kb.SlidingWindowUCB(6)},
    "context": lambda: {"space": BOX, "context": {"c": kb.Real(0, 1)}, "policy": kb.ExpectedImprovement()},
}
STEPS = ["ask", "ask", "batch", "tell", "tell", "tell", "moved", "fail", "expire", "observe", "bulk", "add", "penalty"]


def take_step(bandit, step, rng, context):
    waiting = [trial for trial in bandit.trials if trial.state in ("pending", "expired")]
    trial, x = waiting[rng.integers(len(waiting))] if waiting else None, rng.random()
    point = {"x": round(x * 19) / 19} | ({"k": "a"} if isinstance(bandit.space, dict) and "k" in bandit.space else {})
    if step in ("observe", "penalty"):
        bandit.observe(point, hill(x) if step == "observe" else -1e6, context=context)
    elif step == "bulk":
        bandit.observe_table([point | (context or {}) | {"reward": y} for y in rng.normal(hill(x), 0.1, 40)])
    elif step == "add" and isinstance(bandit.space, kb.Arms):
        bandit.retire_arms(int(x * 20))
        bandit.add_arms({"x": [1 + x]})
    elif trial and step in ("tell", "moved"):
        bandit.tell(trial.id, hill(trial.params["x"]) + 0.1 * x, params={"x": x} if step == "moved" else None)
    elif trial and step in ("fail", "expire"):
        getattr(bandit, step)(trial.id)
    else:
        bandit.ask_batch(3 if step == "batch" else 1, context=context)


@pytest.mark.parametrize("setup", SETUPS)
@settings(quick, max_examples=2)
@given(seed=st.integers(0, 10**6))
def test_reading_copying_and_pickling_never_change_later_choices(setup, seed):
    plain, read, moved = (kb.Bandit(**SETUPS[setup](), rng=seed) for _ in range(3))
    for i, step in enumerate([*np.random.default_rng(seed).choice(STEPS, 24), "ask"]):
        context = {"c": i / 25} if setup == "context" else None
        for bandit in (plain, read, moved):
            take_step(bandit, step, np.random.default_rng([seed, i]), context)
        read.predict([trial.params for trial in read.trials[-2:]], context=context, time=i + 50)
        if i % 4 == 0 and any(trial.state == "told" for trial in read.trials):
            read.best(context=context)
            read.certificate(context=context)
        moved = pickle.loads(pickle.dumps(moved)) if i % 2 else copy.copy(moved)
    assert plain.trials == read.trials == moved.trials


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda bandit: pickle.loads(pickle.dumps(bandit))])
def test_a_copy_is_independent(duplicate):
    bandit = kb.Bandit(line(9), model=stated())
    trial, twin = bandit.ask(), duplicate(bandit)
    twin.tell(trial, 1.0)
    assert trial.state == "pending" and not bandit.predict().mean.any() and twin.predict().mean.any()


@pytest.mark.parametrize("space", [line(30), BOX], ids=["arms", "box"])
def test_threads_lose_nothing(space):
    bandit, x = kb.Bandit(space, model=stated(), policy=kb.Thompson(), rng=0), np.linspace(0, 1, 30)

    def work(_):
        trial = bandit.ask()
        bandit.predict(x)
        bandit.tell(trial, hill(trial.params["x"]))
        return trial.id

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert sorted(pool.map(work, range(60))) == list(range(60))
    finally:
        sys.setswitchinterval(interval)
    played = np.array([trial.params["x"] for trial in bandit.trials])
    assert_posterior(bandit.predict(x), Dense(matern52(0.2), played, hill(played), 0.01, x), 1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda b: b.tell(99, 1.0), "99"),
        (lambda b: b.tell(-1, 1.0), "-1"),
        (lambda b: b.tell(0, 123.0), "already"),
        (lambda b: b.tell(6, [1.0]), "reward"),
        (lambda b: b.tell(6, 1.0, params={"y": 1}), "'y'"),
        (lambda b: b.tell(6, 1.0, params={"x": np.nan, "kind": "new"}), "finite"),
        (lambda b: b.fail(0), "already"),
        (lambda b: b.observe(8, 1.0), "index"),
        (lambda b: b.observe(-1, 1.0), "index"),
        (lambda b: b.observe(0.5, 1.0), "index"),
        (lambda b: b.observe({"x": 0.5}, 1.0), "'kind'"),
        (lambda b: b.observe({"x": 0.5, "kind": "z"}, 1.0), "'z'"),
        (lambda b: b.observe(0, 1.0, time=np.inf), "time"),
        (lambda b: b.observe_table({"x": [0, 1], "kind": ["a", "b"], "reward": [1, np.nan]}), "row 1"),
        (lambda b: b.observe_table({"x": [0], "kind": ["a"]}), "'reward'"),
        (lambda b: b.ask(context={"c": 1}), "context"),
        (lambda b: b.ask(available=[8]), "available"),
        (lambda b: b.ask(available=[True, False]), "available"),
        (lambda b: b.ask(available=[]), "available"),
        (lambda b: b.ask(time="noon"), "time"),
        (lambda b: b.ask_batch(0), "n must"),
        (lambda b: b.add_arms({"x": [2.0, np.nan], "kind": ["new", "a"]}), "finite"),
        (lambda b: b.add_arms({"x": [2.0]}), "'kind'"),
        (lambda b: b.retire_arms([0, 8]), "indices"),
        (lambda b: b.predict(delta=1), "delta"),
        (lambda b: b.predict([8]), "indices"),
        (lambda b: b.predict(np.zeros((2, 3))), "shape"),
        (lambda b: b.run(lambda a, b: 0, 3), "objective"),
        (lambda b: b.run(lambda x, kind: 0, -1), "rounds"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, cause):
    bandit = kb.Bandit(kb.Arms({"x": np.linspace(0, 1, 8), "kind": ["a", "b"] * 4}), model=stated(), rng=0)
    play(bandit, lambda x, kind: hill(x), 6)
    bandit.ask()
    twin = copy.deepcopy(bandit)
    with pytest.raises((TypeError, ValueError), match=cause):
        call(bandit)
    assert bandit.ask_batch(2) == twin.ask_batch(2) and bandit.trials == twin.trials
    assert bandit.predict().mean.tolist() == twin.predict().mean.tolist()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Model("matern"), "kernel"),
        (lambda: kb.Model(noise=-1), "noise"),
        (lambda: kb.Model(regularizer=0), "regularizer"),
        (lambda: kb.Model(norm_bound=np.nan), "norm_bound"),
        (lambda: kb.Model(mean="zero"), "mean"),
        (lambda: kb.Model(drift=1.5), "drift"),
        (lambda: kb.Bandit(line(3), model=stated(mean=[1, 2])), "mean"),
        (lambda: kb.Bandit(line(3), model=stated(noise=1e200)), "noise"),
        (lambda: kb.Bandit(line(3), model=kb.Linear()), "model"),
        (lambda: kb.Bandit(line(3), direction="up"), "direction"),
        (lambda: kb.Bandit(line(3), repeats="no"), "repeats"),
        (lambda: kb.Bandit(line(3), rng="seed"), "rng"),
        (lambda: kb.Bandit(line(3)).best(), "first result"),
        (lambda: kb.Bandit(BOX).predict(), "points"),
        (lambda: kb.Bandit(BOX).ask(available=[0]), "Arms"),
    ],
)
def test_bad_settings_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_a_trial_of_another_bandit_is_refused():
    one, other = kb.Bandit(BOX, rng=0), kb.Bandit(BOX, rng=1)
    one.ask()
    with pytest.raises(ValueError, match="another bandit"):
        one.tell(other.ask(), 1.0)


def test_a_closed_bandit_can_only_be_read():
    with kb.Bandit(line(3)) as bandit:
        bandit.observe(1, 1.0)
    assert bandit.best().arm == 1
    with pytest.raises(ValueError, match="closed"):
        bandit.ask()
