"""pandas and Polars frames in and out, and reprs."""

import datetime
import sys
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import hill, line, play, stated

import kernelbandits as kb
from kernelbandits.io.sheets.values import time_from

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


@pytest.mark.parametrize(
    ("levels", "told"),
    [
        ([0.1, 0.3], np.float32(0.3)),
        ([0.1, 0.3], float(np.float32(0.3))),
        ([0.1, 0.3], 0.1 + 0.2),
        ([-1.0, 0.0], 0.1 + 0.2 - 0.3),
        (np.float32([0.1, 0.3]), 0.3),
        ([1, 3], 0.1 * 3 * 10),
        ([0.1, 0.3], Decimal("0.3")),
    ],
)
def test_a_result_matches_its_arm_through_rounding(levels, told):
    bandit = kb.Bandit(kb.Arms({"x": levels}), repeats=False)
    assert bandit.observe({"x": told}, 1.0).arm == 1
    bandit.observe_table(pd.DataFrame({"x": [told], "reward": [1.0]}))
    bandit.tell(trial := bandit.ask(), 1.0, params={"x": told})
    assert [trial.arm for trial in bandit.trials] == [1, 1, 1] and trial.params == bandit.space[1]


@pytest.mark.parametrize(
    ("levels", "told"), [([0.1, 0.3], 0.3001), ([0, 1e6], 0.01), ([1.7e9, 1.8e9], 1.7e9 + 1), ([1, 1 + 1e-7], 1 + 5e-8)]
)
def test_a_value_that_really_differs_does_not_match(levels, told):
    trial = kb.Bandit(kb.Arms({"x": levels})).observe({"x": told}, 1.0)
    assert (trial.arm, trial.params["x"]) == (None, told)


@pytest.mark.parametrize(
    ("parameter", "told", "meant"),
    [
        (kb.Real(0, 0.1), np.float32(0.1), 0.1),
        (kb.Real(0.7, 1, log=True), np.float32(0.7), 0.7),
        (kb.Real(0, 0.3), 0.1 + 0.2, 0.3),
        (kb.Real(1000, 1001, step=0.1), np.float32(1000.1), 1000.1),
        (kb.Integer(0, 3), 0.1 * 3 * 10, 3),
        (kb.Choice([0.1, "auto"]), np.float32(0.1), 0.1),
    ],
)
def test_a_box_takes_its_own_values_through_rounding(parameter, told, meant):
    bandit = kb.Bandit({"x": parameter}, context={"z": parameter})
    trial = bandit.observe({"x": told}, 1.0, context={"z": told})
    assert repr((trial.params["x"], trial.context["z"])) == repr((meant, meant))


def test_a_categorical_of_numbers_is_categories_also_once_stored(tmp_path):
    arms = kb.Arms(pd.DataFrame({"lot": pd.Categorical([101, 205, 307])}))
    kb.Bandit(arms, storage=tmp_path / "s.db").close()
    with kb.Bandit.load(tmp_path / "s.db") as stored:
        for bandit in (kb.Bandit(arms), kb.Bandit(kb.Arms(arms.table())), stored):
            bandit.observe({"lot": 101}, 1.0)
            assert bandit.space[1] == {"lot": 205}
            assert bandit.predict().std[1] == pytest.approx(bandit.predict().std[2])  # neither is nearer
            with pytest.raises(ValueError, match="no value 150"):
                bandit.observe({"lot": 150}, 1.0)


@pytest.mark.parametrize("kind", [None, object, "string", "category"])
def test_a_missing_text_is_a_category_as_in_polars(kind):
    frame = pd.DataFrame({"additive": pd.Series(["salt", None], dtype=kind), "reward": [1.0, 2.0]})
    bandit = kb.Bandit(kb.Arms(frame[["additive"]]))
    assert bandit.space.table() == kb.Arms(pl.DataFrame({"additive": ["salt", None]})).table()
    bandit.observe_table(frame)
    bandit.add_arms(frame[["additive"]])
    assert [trial.arm for trial in bandit.trials] == [0, 1] and bandit.space[3] == {"additive": None}


@LIBRARIES
def test_decimals_are_numbers(library):
    frame = library.DataFrame({"price": [Decimal("4.99"), Decimal("9.50")], "reward": [Decimal("0.5"), Decimal("1.5")]})
    bandit = kb.Bandit(kb.Arms(frame[["price"]]))
    bandit.observe_table(frame)
    assert [(trial.params["price"], trial.arm, trial.reward) for trial in bandit.trials] == [
        (4.99, 0, 0.5),
        (9.5, 1, 1.5),
    ]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="cannot set the time zone")
@pytest.mark.parametrize(("zone", "hours"), [(None, 9 - 3), (datetime.UTC, 9)])
def test_dates_count_in_days_as_on_the_command_line(zone, hours, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-3")
        time.tzset()
        moment, bandit = datetime.datetime(1970, 1, 11, 9, tzinfo=zone), kb.Bandit(line(3))
        for library in (pd, pl):
            bandit.observe_table(library.DataFrame({"x": [0.0], "reward": [1.0], "day": [moment]}), time="day")
        for form in (
            moment,
            pd.Timestamp(moment),
            moment.isoformat(),
            *([] if zone else [np.datetime64(moment, "ns")]),
        ):
            bandit.ask(time=form)
        assert {trial.time for trial in bandit.trials} == {time_from(moment.isoformat())} == {10 + hours / 24}
    with pytest.raises(ValueError, match=r"row 0.*NaT"):
        bandit.observe_table(pd.DataFrame({"x": [0.0], "reward": [1.0], "day": [pd.NaT]}), time="day")


def test_labels_of_a_sorted_frame_are_never_taken_for_positions(tmp_path):
    unsorted = pd.DataFrame({"price": [30, 10, 20]})
    frame = unsorted.sort_values("price")
    kb.Bandit(kb.Arms(frame), storage=tmp_path / "s.db").close()
    with kb.Bandit.load(tmp_path / "s.db") as stored:
        for bandit in (kb.Bandit(kb.Arms(frame)), kb.Bandit(kb.Arms({"price": frame.price})), stored):
            for wrong in (frame[frame.price < 15].index, unsorted.price < 15):
                for call in (lambda rows, b=bandit: b.ask(available=rows), bandit.retire_arms, bandit.predict):
                    with pytest.raises(ValueError, match="frame"):
                        call(wrong)
            assert bandit.ask(available=frame.price < 15).params == {"price": 10}
    bandit = kb.Bandit(kb.Arms(unsorted))
    assert bandit.ask(available=frame[frame.price < 15].index).params == {"price": 10}
    with pytest.raises(ValueError, match="frame"):
        bandit.ask(available=frame.price < 15)


LIGANDS = {"ligand": ["PPh3", "PPh3", "PCy3", "PCy3"], "cone": [145, 145, 170, 170], "heat": [40, 80, 40, 80]}


def test_descriptors_follow_their_name():
    bandit = kb.Bandit(kb.Arms(LIGANDS))
    bandit.tell(bandit.ask(available=0), 1.0, params={"ligand": "PCy3"})
    bandit.tell(0, 1.0, params={"ligand": "PCy3"})
    bandit.observe({"ligand": "PCy3", "heat": 80}, 1.0)
    bandit.observe_table({"ligand": ["PPh3"], "heat": [80], "reward": [1.0]})
    bandit.tell(bandit.ask(available=0), 1.0, params={"ligand": "PCy3", "cone": 145})
    assert [trial.arm for trial in bandit.trials] == [2, 3, 1, None]
    (added,) = bandit.add_arms({"ligand": "PCy3", "heat": 60})
    assert bandit.space[added]["cone"] == 170
    assert bandit.predict([{"ligand": "PCy3", "heat": 80}]).mean == pytest.approx(bandit.predict([3]).mean)
    with pytest.raises(ValueError, match="give its cone too"):
        bandit.tell(bandit.ask(), 1.0, params={"ligand": "dppf"})


def test_a_name_that_never_repeats_changes_nothing_else_unasked():
    bandit = kb.Bandit(kb.Arms({"solvent": ["water", "oil"], "heat": [40, 60]}))
    with pytest.raises(ValueError, match="heat was asked at 40"):
        bandit.tell(trial := bandit.ask(available=0), 1.0, params={"solvent": "oil"})
    bandit.tell(trial, 1.0, params={"solvent": "oil", "heat": 40})
    assert trial.params == {"solvent": "oil", "heat": 40}
    with pytest.raises(ValueError, match="no column 'heat'"):
        bandit.observe_table({"solvent": ["water"], "Heat": [30], "reward": [1.0]})
