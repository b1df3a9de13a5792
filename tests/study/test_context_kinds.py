"""Vectors, numbers with no range, unlisted categories, missing values and durations, in Python and in storage."""

import copy
import datetime
import pickle
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kernelbandits as kb
from kernelbandits.study import checkpoint
from kernelbandits.study.frames import LONG

ITEMS = {"item": ["a", "b", "c"], "emb": [[1.0, 0.0, 0.5], [0.0, 1.0, 0.5], [0.25, 0.25, 0.5]]}
GIVEN = [
    {"user": np.array([1, 2, 3], dtype=np.float32), "age": 1e6, "shop": 7, "tier": "gold"},
    {"user": (0.5, None, np.nan), "age": np.nan, "shop": "007", "tier": None},
    {"shop": "7", "age": pd.NA},
    {"user_0": 1, "user_1": 2, "user_2": 3, "age": -2, "shop": ""},
    {"user": [np.nan] * 3, "shop": 7.0, "tier": np.nan},
]
HELD = [
    {"user": [1.0, 2.0, 3.0], "age": 1e6, "shop": 7, "tier": "gold"},
    {"user": [0.5, None, None], "age": None, "shop": "007", "tier": None},
    {"user": None, "age": None, "shop": 7, "tier": None},
    {"user": [1.0, 2.0, 3.0], "age": -2.0, "shop": None, "tier": None},
    {"user": None, "age": None, "shop": 7, "tier": None},
]


def declared():
    return {
        "user": kb.Vector(3),
        "age": kb.Real(),
        "shop": kb.Choice([], other=True),
        "tier": kb.Choice(["gold", "new"]),
    }


def made(**settings):
    return kb.Bandit(kb.Arms(ITEMS), context=declared(), rng=0, **settings)


def played(**settings):
    bandit = made(**settings)
    for number, context in enumerate(GIVEN):
        bandit.tell(bandit.ask(context=context), float(number))
    return bandit


def contexts(bandit):
    return [trial.context for trial in bandit.trials]


def test_every_spelling_of_a_context_is_held_in_one_way():
    assert contexts(played()) == HELD


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"user": [1, 2]}, "user must have 3 numbers, got 2"),
        ({"user": [1, np.inf, 2]}, "user must hold finite numbers .* at index 1"),
        ({"user": [[1, 2, 3]]}, "user must be a flat list"),
        ({"user": ["1", "2", "3"]}, "user must be a flat list"),
        ({"user": 1.0}, "user must be a flat list"),
        ({"user": [1, 2, 3], "user_0": 1}, "twice"),
        ({"user_0": 1}, "user must have 3 numbers, got 1"),
        ({"age": -np.inf}, "age .*finite"),
        ({"age": "old"}, "age"),
        ({"shop": np.inf}, "shop .*finite"),
        ({"shop": [1]}, "shop must be text"),
        ({"tier": "gol"}, "did you mean 'gold'"),
        ({"usr": [1, 2, 3]}, "did you mean 'user'"),
    ],
)
def test_a_bad_context_is_refused_with_its_cause(context, message):
    bandit = made()
    with pytest.raises((TypeError, ValueError), match=message):
        bandit.ask(context=context)
    assert not bandit.trials


@pytest.mark.parametrize("kind", [kb.Vector(2), kb.Real(), kb.Choice(["a"], other=True)])
def test_what_cannot_be_searched_is_no_parameter(kind):
    with pytest.raises(ValueError, match="x is"):
        kb.Bandit({"x": kind})


def test_a_stored_study_reopens_and_makes_the_same_choice(tmp_path):
    with played(storage=tmp_path / "s.db") as bandit:
        twin = pickle.loads(pickle.dumps(played()))
        assert list(twin.trials) == list(bandit.trials)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert contexts(bandit) == HELD
        assert bandit.ask(context=GIVEN[0]) == twin.ask(context=GIVEN[0])


def test_a_saved_or_copied_study_keeps_its_contexts(tmp_path):
    bandit = played()
    bandit.save(tmp_path / "s.db")
    with kb.Bandit.load(tmp_path / "s.db") as loaded:
        assert contexts(loaded) == contexts(copy.deepcopy(bandit)) == HELD
    assert [trial.context for trial in pickle.loads(pickle.dumps(bandit.trials))] == HELD


def test_a_checkpoint_keeps_the_unlisted_values(tmp_path, monkeypatch):
    count = 6000
    shops = [f"{number:05}" if number % 2 else number for number in range(count)]
    table = {"item": ["a"] * count, "user": np.ones((count, 3)), "age": np.full(count, np.nan), "shop": shops}
    with made(storage=tmp_path / "s.db") as bandit:
        bandit.observe_table(table | {"tier": [None] * count, "reward": np.arange(count) % 3})
        bandit.update(context={"tier": kb.Choice(["gold", "new", "old"]), "shop": kb.Choice(["x"], other=True)})
        bandit.add_arms({"item": "d", "emb": [2, 2, 2]})
        before = contexts(bandit)
    decoded = []
    start = checkpoint.Decoded.__init__
    monkeypatch.setattr(checkpoint.Decoded, "__init__", lambda *given: decoded.append(start(*given)))
    kb.Bandit.load(tmp_path / "s.db").close()
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert decoded
        assert contexts(bandit) == before
        assert [context["shop"] for context in before] == shops
        assert bandit.overview().space[3] == {"item": "d", "emb": [2.0, 2.0, 2.0]}


def test_two_studies_do_not_share_what_a_choice_has_met():
    context = declared()
    first, second = (kb.Bandit(kb.Arms(ITEMS), context=context) for _ in range(2))
    assert first.ask(context={"shop": 7}).context["shop"] == 7
    assert second.ask(context={"shop": "7"}).context["shop"] == "7"


def test_an_update_keeps_every_context(tmp_path):
    with played(storage=tmp_path / "s.db") as bandit:
        bandit.update(context=declared() | {"age": kb.Real(0, 100), "tier": kb.Choice(["gold", "new"], other=True)})
        bandit.tell(bandit.ask(context={"tier": "odd"}), 1.0)
        bandit.update(context={"age": kb.Real()})
        for change, message in [({"user": kb.Vector(4)}, "3 numbers"), ({"shop": kb.Choice(["7"])}, "other=True")]:
            with pytest.raises(ValueError, match=message):
                bandit.update(context=change)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert contexts(bandit) == [*HELD, {"user": None, "age": None, "shop": None, "tier": "odd"}]
        assert bandit.best(context={"tier": "odder"}).params["item"] in ITEMS["item"]


def test_a_parameter_cannot_lose_its_range():
    bandit = kb.Bandit({"x": kb.Real(0, 1)})
    with pytest.raises(ValueError, match="give it a range"):
        bandit.update(space={"x": kb.Real()})


@pytest.mark.parametrize("repeats", [1, LONG])
@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("spelling", [None, "user_{}", "user[{}]", "user {}"])
def test_a_frame_gives_a_vector_as_lists_or_as_numbered_columns(spelling, library, repeats):
    users = [[1.0, 2.0, 3.0], None, [0.5, None, 1.0]]
    table = {"item": ["a", "b", "c"], "age": [1.5, None, 3.0], "shop": [7, None, 8], "tier": [None, "new", "gold"]}
    wanted = [{"user": users[i], **{name: table[name][i] for name in ("age", "shop", "tier")}} for i in range(3)]
    table |= {"reward": [1.0, 2.0, 3.0], "remark": ["x", "y", "z"]}
    if spelling:
        table |= {spelling.format(i + 1): [user and user[i] for user in users] for i in range(3)}
        table["user"] = ["ann", "bo", "cy"]
    else:
        table["user"] = users
    bandit = made()
    bandit.observe_table(library.DataFrame({name: column * repeats for name, column in table.items()}))
    assert contexts(bandit) == wanted * repeats
    assert [trial.arm for trial in bandit.trials] == [0, 1, 2] * repeats


@pytest.mark.parametrize("repeats", [1, LONG])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "no column 'user';"),
        ({"user": [[1, 2]]}, "row 0 of user must have 3 numbers, got 2"),
        ({"user": [[1, 2, np.inf]]}, "row 0.*user must hold finite"),
        ({"user_0": [1], "user_1": [1]}, "user has 3 numbers.*got 2 columns"),
    ],
)
def test_a_bad_frame_records_nothing(columns, message, repeats):
    table = {"item": ["a"], "age": [1], "shop": [1], "tier": ["new"], "reward": [1]} | columns
    bandit = made()
    with pytest.raises(ValueError, match=message):
        bandit.observe_table({name: column * repeats for name, column in table.items()})
    assert not bandit.trials


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_trials_reads_back(library):
    bandit, other = played(), made()
    other.observe_table(bandit.trials.to_frame(library))
    assert contexts(other) == HELD
    assert [trial.arm for trial in other.trials] == [trial.arm for trial in bandit.trials]


def test_run_passes_a_vector_by_its_name():
    bandit, seen = made(), []
    bandit.run(lambda item, emb, user, age, shop, tier: seen.append((emb, user)) or 1.0, 3, context=lambda: GIVEN[0])
    assert seen == [(trial.params["emb"], [1.0, 2.0, 3.0]) for trial in bandit.trials]


def test_a_missing_value_that_an_expression_needs_is_refused():
    bandit = made(metrics=["y"], objective="y - age")
    with pytest.raises(ValueError, match="lacks a value for 'age'"):
        bandit.ask(context={"shop": 1})


def test_an_arm_is_named_by_its_vector_or_by_what_determines_it():
    bandit = kb.Bandit(kb.Arms(ITEMS), rng=0)
    assert list(bandit.add_arms({"item": "d", "emb": np.array([2, 2, 2])})) == [3]
    assert list(bandit.add_arms(pd.DataFrame({"item": ["e"], "emb1": [3], "emb2": [3], "emb3": [3]}))) == [4]
    bandit.observe({"item": "b"}, 1.0)
    bandit.observe({"item": "d", "emb": (2, 2, 2)}, 2.0)
    assert [trial.arm for trial in bandit.trials] == [1, 3]
    every = bandit.predict()
    for points in ({"item": "d"}, [{"item": "d", "emb": [2, 2, 2]}], pl.DataFrame({"item": ["d"], "remark": ["x"]})):
        assert bandit.predict(points).mean == pytest.approx(every.mean[[3]])
    with pytest.raises(ValueError, match=r"lacks a value for 'emb'$"):
        bandit.add_arms({"item": "f"})
    with pytest.raises(ValueError, match="emb must have 3 numbers, got 2"):
        bandit.add_arms({"item": "f", "emb": [1, 2]})


def test_a_prediction_folds_the_vectors_of_its_points():
    prediction = kb.Bandit(kb.Arms(ITEMS)).predict()
    assert prediction.params[1] == {"item": "b", "emb": [0.0, 1.0, 0.5]}
    assert prediction.to_frame()["emb"].tolist() == ITEMS["emb"]


@pytest.mark.parametrize("names", [["a", "b", "c"], [10, 20, 30]])
def test_another_name_takes_its_vector_along(names):
    bandit = kb.Bandit(kb.Arms(ITEMS | {"item": names}), rng=0)
    trial = bandit.ask(available=[0])
    with pytest.raises(ValueError, match="so give its emb too"):
        bandit.tell(trial, 1.0, params={"item": names[0] * 9})
    bandit.tell(trial, 1.0, params={"item": names[1]})
    assert trial.arm == 1
    trial = bandit.ask(available=[0])
    bandit.tell(trial, 1.0, params={"emb": np.array([9, 9, 9])})
    assert (trial.arm, trial.params) == (None, {"item": names[0], "emb": [9.0, 9.0, 9.0]})


def test_a_long_vector_is_abridged_for_people():
    trial = kb.Bandit(kb.Arms(ITEMS), context={"user": kb.Vector(384)}).ask(context={"user": np.arange(384)})
    assert "context={'user': [0, 1, 2, … 384 numbers]}" in repr(trial)


def test_under_a_duration_asks_take_the_present(tmp_path):
    hours = datetime.timedelta(hours=2)
    with made(expire_after=hours, storage=tmp_path / "s.db") as bandit:
        old = bandit.ask(context={}, time=datetime.datetime.now() - 1.5 * hours)
        recent = bandit.ask(context={}, time=datetime.datetime.now() - hours * 0.9)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.overview().setup.expire_after == hours
        assert bandit.ask(context={}).time * 86_400 == pytest.approx(time.time(), abs=60)
        assert [bandit.trials[trial.id].state for trial in (old, recent)] == ["expired", "pending"]
        with pytest.raises(ValueError, match="counts in days"):
            bandit.ask(context={}, time=time.time())
        bandit.update(expire_after=hours / 2)
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        bandit.ask(context={})
        assert bandit.trials[recent.id].state == "expired"
    with pytest.raises(ValueError, match="positive"):
        made(expire_after=-hours)


def test_an_environment_draws_every_kind():
    seen = []

    def mean(item, emb, user, age, shop, tier):
        seen.append((user, shop))
        return float(np.dot(emb, user or [0, 0, 0]))

    with pytest.raises(ValueError, match="shop lists no values"):
        kb.Environment(kb.Arms(ITEMS), mean, noise=0.1, context=declared())
    listed = declared() | {"shop": kb.Choice(["x", "y"], other=True)}
    kb.simulate(kb.Environment(kb.Arms(ITEMS), mean, noise=0.1, context=listed), rounds=12, rng=0)
    assert {shop for _, shop in seen} == {"x", "y"}
    assert len({tuple(user) for user, _ in seen}) == 12

    def draw(rng):
        return {"user": rng.normal(size=3) if rng.random() < 0.5 else None, "shop": rng.integers(5000)}

    class First:
        def __init__(self, *_): ...
        def ask(self, context):
            return 0

        def tell(self, point, reward): ...

    world = kb.Environment(kb.Arms(ITEMS), mean, noise=0.1, context=declared(), draw_context=draw)
    assert len(kb.simulate(world, rounds=12, rng=0).regret) == 12
    seen.clear()
    run = kb.simulate(world, kb.Agent(First), rounds=12, rng=0)
    users = {shop: user or [0, 0, 0] for user, shop in seen}
    assert run.regret == pytest.approx(
        [np.dot(ITEMS["emb"], user).max() - np.dot(ITEMS["emb"][0], user) for user in users.values()]
    )


def test_a_missing_value_among_few_categories_is_one_more_category():
    bandit = kb.Bandit(kb.Arms({"item": ["a", "b"]}), context={"group": kb.Choice(["x", "y"])}, rng=0)
    rng = np.random.default_rng(0)
    for turn, group in enumerate(["x", "y", None] * 30):
        trial = bandit.ask(context={"group": group}, available=[turn % 2])
        bandit.tell(trial, rng.normal(trial.arm == (group is None), 0.1))
    assert [bandit.best(context={"group": group}).arm for group in ("x", "y", None)] == [0, 0, 1]
    assert bandit.best(context={}).mean == pytest.approx(1, abs=0.1)


def three_groups(seed):
    """Item b pays only in group z, and item a only in the others."""
    bandit = kb.Bandit(kb.Arms({"item": ["a", "b"]}), context={"group": kb.Choice(["x", "y", "z"])}, rng=seed)
    rng = np.random.default_rng(seed)
    return bandit, lambda arm, group: rng.normal(arm == (group == "z"), 0.1)


@pytest.mark.parametrize("seed", range(5))
def test_what_was_poor_in_two_groups_is_tried_in_a_third(seed):
    bandit, pay = three_groups(seed)
    for group in "xyz" * 80:
        trial = bandit.ask(context={"group": group})
        bandit.tell(trial, pay(trial.arm, group))
    assert [bandit.best(context={"group": group}).arm for group in "xyz"] == [0, 0, 1]


def test_two_groups_that_agree_do_not_vouch_for_what_a_third_has_not_had():
    bandit, pay = three_groups(0)
    for arm, group in [(0, "x"), (1, "x"), (0, "y"), (1, "y"), (0, "z")] * 20:
        bandit.observe(arm, pay(arm, group), context={"group": group})
    untried, tried = (bandit.predict(1, context={"group": group}) for group in "zx")
    assert untried.lower < 1 < untried.upper
    assert tried.lower < 0 < tried.upper < 0.2
