"""pandas and Polars frames in and out, and reprs."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import hill, line, play, stated

import kernelbandits as kb

TABLE = {"heat": [20, 40, 60], "dose": [0.1, 0.2, 0.4], "solvent": ["water", "oil", "007"], "stir": [True, False, True]}
LIBRARIES = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


@LIBRARIES
def test_arms_from_a_frame_keep_names_and_types(library):
    assert repr(kb.Arms(library.DataFrame(TABLE)).table()) == repr(TABLE)


def test_categorical_and_nullable_columns_and_any_index():
    frame = pd.DataFrame(TABLE, index=[9, 3, 3]).convert_dtypes().astype({"solvent": "category"})
    assert repr(kb.Arms(frame).table()) == repr(TABLE)
    assert repr(kb.Arms(pl.DataFrame(TABLE).cast({"solvent": pl.Categorical})).table()) == repr(TABLE)


@LIBRARIES
def test_a_missing_number_is_named(library):
    with pytest.raises(ValueError, match="dose"):
        kb.Arms(library.DataFrame(TABLE | {"dose": [0.1, None, 0.4]}))


@LIBRARIES
def test_results_new_arms_and_queries_are_matched_by_name(library):
    bandit = kb.Bandit(kb.Arms(TABLE), model=stated())
    shuffled = {name: TABLE[name][::-1] for name in reversed(TABLE)}
    bandit.observe_table(library.DataFrame(shuffled | {"note": list("abc"), "yield": [0.3, 0.2, 0.1]}), reward="yield")
    assert [(trial.arm, trial.reward) for trial in bandit.trials] == [(2, 0.3), (1, 0.2), (0, 0.1)]
    assert bandit.predict(library.DataFrame(shuffled)).mean.tolist() == bandit.predict().mean[::-1].tolist()
    assert bandit.add_arms(library.DataFrame(shuffled | {"heat": [1, 2, 3]})) == [3, 4, 5]
    assert bandit.space[3] == {"heat": 1, "dose": 0.4, "solvent": "007", "stir": True}


@LIBRARIES
def test_trials_and_predictions_come_out_as_frames(library):
    bandit = kb.Bandit(kb.Arms(TABLE), context={"id": kb.Integer(0, 9)})
    assert len(bandit.trials.to_frame(library.__name__)) == 0
    bandit.observe(1, 0.5, context={"id": 7})
    bandit.ask(context={"id": 8})
    trials = bandit.trials.to_frame(library.__name__)
    assert isinstance(trials, library.DataFrame)
    assert [list(trials[name]) for name in ("trial_id", "id", "state")] == [[0, 1], [7, 8], ["told", "pending"]]
    assert (trials["reward"][0], trials["solvent"][0]) == (0.5, "oil")
    prediction = bandit.predict(context={"id": 7})
    frame = prediction.to_frame(library.__name__)
    assert list(frame.columns) == [*TABLE, "mean", "std", "lower", "upper"]
    assert list(frame["upper"]) == prediction.upper.tolist() and list(frame["solvent"]) == TABLE["solvent"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("values", [["auto", 0.5, None], ["l2", None], [3, 5, None], [True, None], [1, "1"], [1, True]])
def test_the_frame_of_trials_can_be_observed_again(library, values):
    first, second = (kb.Bandit({"p": kb.Choice(values), "x": kb.Real(0, 1)}) for _ in range(2))
    for value in values:
        first.observe({"p": value, "x": 0.1 + 0.2}, 1 / 3)
    second.observe_table(first.trials.to_frame(library))
    assert repr(second.trials) == repr(first.trials)


def test_a_missing_library_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match="pip install polars"):
        kb.Bandit(line(3)).trials.to_frame("polars")


def test_reprs_are_short_and_say_what_matters():
    bandit = kb.Bandit(line(3000), model=stated(mean=np.zeros(3000)), policy=kb.IGPUCB(0.1))
    play(bandit, hill, 30)
    world = kb.Environment(line(3), [0, 1, 2], noise=0.25)
    expected = [
        (bandit, ["3,000", "Matern", "IGPUCB", "30 told"]),
        (bandit.trials, ["id=29"]),
        (bandit.best(), ["params", "lower"]),
        (bandit.predict(), ["mean", "guaranteed"]),
        (kb.Bandit({"k": kb.Choice(["a"]), "x": kb.Real(0, 1)}), ["Choice(['a'])", "Real("]),
        (world, ["0.25"]),
        (kb.simulate(world, rounds=3), ["3 rounds"]),
    ]
    for thing, words in expected:
        assert all(word in repr(thing) for word in words) and len(repr(thing)) < 1000 and " at 0x" not in repr(thing)
