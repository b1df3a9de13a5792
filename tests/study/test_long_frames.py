"""A long frame is recorded column by column. The study must be the one that its rows give, one by one."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from reference import state_of, stated

import kernelbandits as kb
from kernelbandits.gp import dataset
from kernelbandits.study import frames
from kernelbandits.study.ledger.events import ObserveAll

ROWS = 40
SPACES = {
    "arms": kb.Arms({"x": [0.0, 0.25, 0.5, 1.0], "c": list("abba")}),
    "listed box": {"x": kb.Real(0, 1, step=0.25), "c": kb.Choice(["a", "b"])},
    "box": {"x": kb.Real(0, 1), "c": kb.Choice(["a", "b"])},
}


def random_study(seed):
    """A study with some past, into which two frames are imported."""
    rng = np.random.default_rng(seed)
    kind = list(SPACES)[seed % 3]
    has_context, has_metrics, is_binary = rng.random(3) < 0.5
    bandit = kb.Bandit(
        SPACES[kind],
        context={"z": kb.Real(0, 1), "k": kb.Integer(0, 2)} if has_context else None,
        direction=rng.choice(["maximize", "minimize"]).item(),
        rng=seed,
        **{"metrics": ["y", "cost"], "objective": "y - cost * x"} if has_metrics else {},
    )

    def some(values):
        return rng.choice(values, ROWS)

    for _ in range(2):
        for trial in bandit.ask_batch(rng.choice([2, 14]), context={"z": 0.5, "k": 1} if has_context else None):
            if rng.random() < 0.15:
                bandit.fail(trial)
            elif rng.random() < 0.2:
                bandit.tell(trial, {"y": 1.0, "cost": 0.0} if has_metrics else 1.0)
        arms = some(4)
        table = {"x": SPACES["arms"].rows[arms, 0], "c": np.array(list("abba"))[arms].tolist()}
        if kind == "box":
            table["x"] = np.where(some(2), some([-0.0, 1 + 1e-15, 0.5]), rng.random(ROWS))
        table |= {"z": some([0.0, 0.5, -3.0]).astype(np.float32), "k": some(3)}
        table |= {name: some([0, 1]) if is_binary else rng.standard_cauchy(ROWS) for name in ("reward", "y", "cost")}
        table["cost"] = np.where(some([0, 0, 0, 1]) * rng.integers(2), math.nan, table["cost"])
        table |= {"n": some([1] * 9 + [4]), "sem": some([math.nan] * 9 + [0.0, 0.3]), "by": some(["A", "", "B"])}
        table |= {"time": some([None, 2, 2.0, 7.5, 9, 11, 12, "2031-05-17"]).tolist(), "block": some([None, 7, "7"])}
        roles = {role: role for role in ("n", "sem", "time", "block") if rng.random() < 0.3}
        roles |= {"sem": {"y": "sem"}} if has_metrics and "sem" in roles else {}
        bandit.observe_table(table, **roles, notes=["by"] if rng.random() < 0.3 else None)
    return bandit


@pytest.mark.parametrize("seed", range(60))
def test_by_columns_is_as_by_rows(monkeypatch, tmp_path, caplog, seed):
    for name, value in {"BULK": 8, "MAX_TIMES": 4, "FIRST_PART": 2}.items():  # so that short frames reach them
        monkeypatch.setattr(dataset, name, value)
    by_rows, notices = random_study(seed), caplog.messages
    caplog.clear()
    monkeypatch.setattr(frames, "LONG", ROWS)
    by_columns = random_study(seed)
    assert [type(event) for event in by_columns._study._events].count(ObserveAll) == 2
    assert caplog.messages == notices
    assert state_of(by_columns._study.ledger) == state_of(by_rows._study.ledger)
    by_columns.save(tmp_path / "study.db")
    with kb.Bandit.load(tmp_path / "study.db") as stored:
        assert state_of(stored._study.ledger) == state_of(by_rows._study.ledger)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("x", 1.5, "x must lie between 0.0 and 1.0"),
        ("x", math.nan, "x must be a finite number"),
        ("x", "0.5", "x must be a real number"),
        ("x", [0.5], "x must be a real number"),
        ("c", "d", "c has no value 'd'"),
        ("reward", math.inf, "reward must be a finite number"),
        ("reward", None, "reward must be a real number"),
    ],
)
def test_a_fault_in_a_long_frame_is_named_by_its_row_and_nothing_is_recorded(column, cell, message):
    bandit = kb.Bandit(SPACES["box"])
    table = {"x": [0.5] * 1000, "c": ["a"] * 1000, "reward": [1.0] * 1000}
    table[column][700] = cell
    with pytest.raises((TypeError, ValueError), match=f"row 700 of the table: {message}"):
        bandit.observe_table(table)
    assert not bandit.trials


def test_a_long_frame_may_hold_points_outside_the_space():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=stated())
    bandit.observe_table(pd.DataFrame({"x": np.linspace(0, 2, 301), "reward": 0.0}), outside=True)
    assert bandit.trials[-1].params == {"x": 2.0} and bandit.ask().params["x"] <= 1


def test_changing_a_frame_afterwards_changes_no_result(tmp_path):
    table = {"x": np.linspace(0, 1, 300), "reward": np.ones(300)}
    bandit = kb.Bandit({"x": kb.Real(0, 1)})
    bandit.observe_table(table)
    for column in table.values():
        column[:] = 0
    bandit.save(tmp_path / "study.db")
    with kb.Bandit.load(tmp_path / "study.db") as stored:
        assert (stored.trials[-1].params, stored.trials[-1].reward) == ({"x": 1.0}, 1.0)


def test_the_hour_that_comes_twice_is_two_times():
    first = datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    bandit = kb.Bandit({"x": kb.Real(0, 1)})
    bandit.observe_table({"x": [0.5] * 300, "reward": [1] * 300, "t": [first, first.replace(fold=1)] * 150}, time="t")
    assert bandit.trials[1].time - bandit.trials[0].time == pytest.approx(1 / 24)


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize("column", ["x", "reward"])
def test_a_masked_cell_is_missing(rows, column):
    table = {"x": np.full(rows, 0.5), "reward": np.ones(rows)}
    table[column] = np.ma.masked_array(table[column], np.arange(rows) == 2)
    with pytest.raises(TypeError, match=f"row 2 of the table: {column} must be a real number, got None"):
        kb.Bandit({"x": kb.Real(0, 1)}).observe_table(table)
