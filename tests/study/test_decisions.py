"""Decisions that were made outside the study count once, and their rewards are joined on the key."""

import datetime
import uuid

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelbandits as kb
from kernelbandits.study import checkpoint
from kernelbandits.study.frames import LONG
from kernelbandits.study.transaction import KeyReused

LOGGED = {"key": "key", "probability": "probability", "time": "time"}
WINDOW = {"expire_after": 10, "default_reward": 0}
short_and_long = pytest.mark.parametrize("size", [6, LONG + 4])


def new(space=None, **options):
    return kb.Bandit(space or kb.Arms({"item": ["a", "b", "c"]}), rng=0, **options)


def log(numbers, **more):
    numbers = list(numbers)
    columns = {"key": [f"k{n}" for n in numbers], "arm": [n % 3 for n in numbers], "time": numbers}
    return columns | {"probability": [1 / (2 + n % 3) for n in numbers], **more}


def rewards(numbers, reward=1.0):
    return {"key": [f"k{n}" for n in numbers], "reward": [reward] * len(numbers)}


def held(bandit):
    return {t.key: (t.params, t.context, t.probability, t.time, t.state, t.reward, t.is_early) for t in bandit.trials}


def test_a_key_counts_once_and_names_its_trial():
    bandit = new()
    first = bandit.observe(1, None, key=7, probability=0.25)
    assert (first.state, first.key, first.probability) == ("pending", "7", 0.25)
    bandit.tell("7", 2.0)
    assert bandit.observe({"item": "b"}, 2.0, key="7", probability=0.25).id == first.id
    assert bandit.observe(1, 2.0, key="007").id == 1
    assert bandit.observe(1, 2.0, key=(key := uuid.uuid4())).key == str(key)
    assert [trial.reward for trial in bandit.trials] == [2.0] * 3
    with pytest.raises(ValueError, match="no trial has the key '8'"):
        bandit.tell("8", 1.0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"point": 2}, "chose item = b"),
        ({"probability": 0.3}, "probability 0.25"),
        ({"context": {"hour": 4}}, "another context"),
        ({"reward": 0.0}, "counts once"),
    ],
)
def test_a_key_stands_for_one_decision_and_one_reward(change, cause):
    bandit = new(context={"hour": kb.Real(0, 24)})
    row = {"point": 1, "reward": 1.0, "context": {"hour": 3}, "probability": 0.25, "key": "k"}
    bandit.observe(**row)
    before = held(bandit)
    with pytest.raises(KeyReused, match=cause):
        bandit.observe(**row | change)
    assert held(bandit) == before


@pytest.mark.parametrize(
    "bad", [{"key": ""}, {"key": "k" * 201}, {"key": 1.5}, {"key": True}, {"probability": 0}, {"probability": 85}]
)
def test_bad_keys_and_probabilities_are_refused(bad):
    bandit = new()
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        bandit.observe(0, 1.0, **bad)
    assert not bandit.trials


@short_and_long
def test_a_table_is_as_its_rows_and_counts_once(size):
    table = log(range(size), reward=[float(n % 2) for n in range(size)])
    whole, by_row = new(), new()
    for key, arm, time, probability, reward in zip(*table.values(), strict=True):
        by_row.observe(arm, reward, key=key, time=time, probability=probability)
    for _ in "12":
        assert whole.observe_table(table, **LOGGED) == []
        assert list(whole.trials) == list(by_row.trials)


@short_and_long
def test_rows_may_repeat_within_and_across_tables(size):
    bandit = new()
    bandit.observe_table(log([*range(size), 0, 1], reward=[1.0] * (size + 2)), **LOGGED)
    bandit.observe_table(log(range(2, size + 2), reward=[1.0] * size), **LOGGED)
    assert [trial.key for trial in bandit.trials] == [f"k{n}" for n in range(size + 2)]


@short_and_long
def test_a_conflict_names_its_row_and_refuses_the_table(size):
    bandit = new()
    with pytest.raises(KeyReused, match=f"row {size} of the table: the key 'k0'"):
        bandit.observe_table(log([*range(size), 0], reward=[1.0] * size + [0.0]), **LOGGED)
    assert not bandit.trials
    bandit.observe(2, 1.0, key="k0")
    assert len(bandit.trials) == 1


@short_and_long
def test_unknown_keys_are_refused_or_skipped(size):
    bandit = new()
    bandit.observe_table(log(range(size)), **LOGGED)
    paid = rewards(range(1, size + 1))
    with pytest.raises(ValueError, match=f"no decision has the key 'k{size}'.*skip_unknown=True"):
        bandit.observe_table(paid, key="key")
    assert {trial.state for trial in bandit.trials} == {"pending"}
    assert bandit.observe_table(paid, key="key", skip_unknown=True) == [f"k{size}"]
    assert [trial.reward for trial in bandit.trials] == [None] + [1.0] * (size - 1)


@pytest.mark.parametrize("is_dated", [False, True])
def test_the_default_fills_the_windows_that_have_closed(is_dated):
    def at(hours):
        return (
            datetime.datetime(2031, 5, 17, tzinfo=datetime.UTC) + datetime.timedelta(hours=hours) if is_dated else hours
        )

    bandit = new(expire_after=datetime.timedelta(hours=10) if is_dated else 10, default_reward=0)
    bandit.observe_table(log(range(4), time=list(map(at, [0, 1, 20, 21]))), **LOGGED)
    assert {trial.state for trial in bandit.trials} == {"pending"}
    bandit.observe_table(rewards([1, 3]) | {"time": [at(2), at(22)]}, key="key", time="time")
    assert [(t.reward, t.is_early) for t in bandit.trials] == [(0, False), (1, False), (None, False), (1, True)]
    frame = bandit.trials.to_frame()
    assert list(frame.state) == ["told", "told", "pending", "pending"]
    np.testing.assert_array_equal(frame[["reward", "early_reward"]].T, [[0, 1, np.nan, np.nan], [np.nan] * 3 + [1]])
    bandit.observe_table(rewards([3]) | {"time": [at(40)]}, key="key", time="time")
    assert [(t.reward, t.is_early) for t in bandit.trials] == [(0, False), (1, False), (0, False), (1, False)]


def test_a_late_reward_replaces_the_default_in_the_model_too():
    model = kb.Model(kb.Matern(lengthscale=1.0), noise=0.5)
    late, prompt = (new(kb.Arms({"x": [0.0, 0.5, 1.0]}), model=model, **WINDOW) for _ in "12")
    table = log([0, 1, 2, 30])
    late.observe_table(table | {"reward": [None] * 4}, **LOGGED)
    assert late.trials[1].reward == 0
    late.predict()
    late.observe_table(rewards([1]), key="key")
    prompt.observe_table(table | {"reward": [None, 1.0, None, None]}, **LOGGED)
    assert held(late) == held(prompt)
    np.testing.assert_allclose(late.predict().mean, prompt.predict().mean)


def test_metrics_may_come_in_tables_of_their_own():
    bandit = new(metrics=["click", "spend"], objective="click * spend")
    bandit.observe_table(log(range(2)), **LOGGED)
    for table in [{"key": ["k0", "k1"], "click": [1, 0]}, {"key": ["k0"], "spend": [4.0]}] * 2:
        bandit.observe_table(table, key="key")
    assert [trial.metrics for trial in bandit.trials] == [{"click": 1, "spend": 4}, {"click": 0}]


@short_and_long
def test_an_arm_stands_for_a_point_of_a_listed_box(size):
    bandit = new({"size": kb.Integer(1, 3), "tone": kb.Choice(["x", "y"])})
    table = log(range(size), reward=[1.0] * size)
    bandit.observe_table(table, **LOGGED)
    points = bandit.predict().params
    assert [trial.params for trial in bandit.trials] == [points[arm] for arm in table["arm"]]
    bandit.observe(points[1], 1.0, key="k1")
    assert len(bandit.trials) == size


@short_and_long
@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_reopened_study_knows_its_keys(tmp_path, monkeypatch, size, has_checkpoint):
    monkeypatch.setattr(checkpoint, "LEAST_EVENTS", 1 if has_checkpoint else 10**9)
    complete = log(range(size), reward=[1.0] * size)
    with new(storage=tmp_path / "s.db", **WINDOW) as bandit:
        bandit.observe_table(complete, **LOGGED)
        bandit.observe_table(log([1000, 1020, 1021], reward=[None, None, 1.0]), **LOGGED)
        before = held(bandit)
    decoded, start = [], checkpoint.Decoded.__init__
    monkeypatch.setattr(checkpoint.Decoded, "__init__", lambda *given: decoded.append(start(*given)))
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bool(decoded) == has_checkpoint
        bandit.observe_table(complete, **LOGGED)
        assert held(bandit) == before
        bandit.observe_table(rewards([1000, 1020]), key="key")
        assert [(t.reward, t.is_early) for t in bandit.trials[size:]] == [(1, False), (1, True), (1, True)]


def tables_of(numbers):
    """Each number at least once, in any order, in any number of tables."""
    repeated = st.lists(st.sampled_from(numbers), max_size=4).flatmap(lambda more: st.permutations([*numbers, *more]))
    return st.tuples(repeated, st.integers(1, 8)).map(
        lambda pair: [pair[0][start : start + pair[1]] for start in range(0, len(pair[0]), pair[1])]
    )


DECIDED, PAID = list(range(0, 28, 4)), [4, 8, 20]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(tables_of(DECIDED), tables_of(PAID), st.randoms(use_true_random=False), st.booleans())
def test_any_order_splitting_and_repetition_gives_the_same_results(decided, paid, random, has_window):
    """Rewards that come before their decisions are skipped, and are sent again at the end."""
    options = WINDOW if has_window else {}
    expected, bandit = new(**options), new(**options)
    expected.observe_table(log(DECIDED, reward=[1.0 if n in PAID else None for n in DECIDED]), **LOGGED)
    steps = [(log(each), LOGGED) for each in decided] + [(rewards(each), {"key": "key"}) for each in paid]
    random.shuffle(steps)
    skipped = [key for table, roles in steps for key in bandit.observe_table(table, **roles, skip_unknown=True)]
    bandit.observe_table(rewards([PAID[0], *(int(key[1:]) for key in skipped)]), key="key")
    assert held(bandit) == held(expected)
    assert bandit.overview().told == expected.overview().told


def test_decisions_from_several_workers_wait_for_their_rewards():
    bandit = new(expire_after=10, default_reward=0)
    for keys in (range(4), range(4, 8)):
        bandit.observe_table(log(keys, time=[0, 1, 20, 21]), **LOGGED)
    assert {trial.state for trial in bandit.trials} == {"pending"}
    bandit.observe_table(rewards([0]), key="key")
    bandit.observe_table(log([8, 9], time=[22, 50]), **LOGGED)
    assert [trial.reward for trial in bandit.trials] == [1] + [0] * 7 + [None, None]
    bandit.observe_table([], key="key")
    assert [trial.reward for trial in bandit.trials[8:]] == [0, None]


def test_a_decision_keeps_its_block_until_its_reward_comes():
    bandit = kb.Bandit(kb.Arms({"x": [1, 2]}))
    trial = bandit.observe(0, None, key="a", block="Monday")
    for _ in range(2):
        bandit.tell("a", 1.0)
    assert (trial.block, trial.reward) == ("Monday", 1.0)
    with pytest.raises(ValueError, match="was given no probability"):
        bandit.observe(0, None, key="a", probability=0.5)
