"""Learning from earlier studies."""

import numpy as np
import pytest

import kernelbandits as kb

SPACE = {name: kb.Real(0, 1) for name in "abc"}


def loss(a, b, c):
    return 10 + 30 * ((a - 0.8) ** 2 + (b - 0.15) ** 2 + (c - 0.75) ** 2)


def table_of(function, rows=60):
    codes = np.random.default_rng(0).random((3, rows))
    return dict(zip("abc", codes, strict=True)) | {"reward": function(*codes)}


def played(source, seeds=range(4), rounds=20):
    """The mean regret, and the last bandit."""
    regrets = []
    for seed in seeds:
        bandit = kb.Bandit(SPACE, direction="minimize", rng=seed)
        if source is not None:
            bandit.learn_from(source)
        bandit.run(loss, rounds)
        assert loss(**bandit.best().params) < 10.5
        regrets.append(sum(trial.reward - 10 for trial in bandit.trials))
    return np.mean(regrets), bandit


def test_a_related_study_saves_regret_whatever_its_units():
    warm, bandit = played(table_of(lambda a, b, c: 0.001 * loss(a + 0.05, b, c) - 7))
    assert warm < 0.7 * played(None)[0]
    assert "expected to do well here" in bandit.diagnose().verdict


def test_an_opposite_study_is_found_out():
    _, bandit = played(table_of(lambda a, b, c: -loss(a, b, c)))
    assert "expected to do badly here" in bandit.diagnose().verdict


def test_an_unrelated_study_gives_the_same_answer():
    _, bandit = played(table_of(lambda a, b, c: np.sin(7 * a + 1) * np.cos(5 * b) + np.sin(9 * c)), rounds=25)
    assert "hardly applies" in bandit.diagnose().verdict


def test_its_results_never_count_as_this_studys():
    bandit = kb.Bandit(SPACE, direction="minimize", rng=0)
    bandit.learn_from(table_of(lambda a, b, c: loss(a, b, c) / 4))
    assert not bandit.trials and "Earlier study 1" in bandit.diagnose().findings[0]
    with pytest.raises(kb.NoBest):
        bandit.best()
    for _ in range(8):
        bandit.run(loss, 1)
        best = bandit.best()
        assert best.lower <= loss(**best.params) <= best.upper
    assert not bandit.advice().stop


def test_spaces_need_only_overlap():
    old = kb.Bandit({"a": kb.Real(-1, 0.9), "gone": kb.Real(0, 1), "kind": kb.Choice(["x", "old", "y"])}, rng=0)
    old.run(lambda a, gone, kind: -((a - 0.7) ** 2) - 0.01 * gone - (kind != "y"), 40)
    new = kb.Bandit(
        {"kind": kb.Choice(["new", "x", "y"]), "more": kb.Real(0, 1), "a": kb.Real(0, 2)}, direction="minimize"
    )
    new.learn_from(old)
    first = new.ask().params
    assert first["kind"] == "y" and first["a"] == pytest.approx(0.7, abs=0.3)


def test_a_stored_study_is_copied_and_not_changed(tmp_path):
    with kb.Bandit(SPACE, direction="minimize", storage=tmp_path / "november.db", rng=0) as old:
        old.run(lambda **params: kb.AtLeast(25) if loss(**params) > 25 else loss(**params), 25)
    before = (tmp_path / "november.db").read_bytes()
    with kb.Bandit(SPACE, direction="minimize", storage=tmp_path / "new.db", rng=1) as new:
        new.learn_from(tmp_path / "november.db")
        new.learn_from(old)  # the same results again
        expected = new.preview().params
    assert (tmp_path / "november.db").read_bytes() == before and loss(**expected) < 13
    (tmp_path / "november.db").unlink()
    with kb.Bandit.load(tmp_path / "new.db") as new:
        assert new.ask().params == expected and [each.name for each in new.overview().earlier] == ["november.db"]


def test_a_long_table_is_pooled():
    bandit = kb.Bandit(SPACE, direction="minimize", rng=0)
    bandit.learn_from(table_of(lambda *codes: loss(*codes) + np.random.default_rng(1).normal(0, 5, 30_000), 30_000))
    (kept,) = bandit._study.ledger.earlier
    assert len(kept.rewards) <= 1024 and sum(kept.weights) == 30_000 and loss(**bandit.ask().params) < 13


@pytest.mark.parametrize("context", [{"shop": kb.Choice(["p", "q"])}, {"load": kb.Real(0, 1)}])
def test_rates_in_a_context_start_from_the_earlier_best(context):
    x, rng = np.linspace(0, 1, 21), np.random.default_rng(0)
    rate = 0.05 + 0.5 * np.exp(-(((x - 0.9) / 0.1) ** 2))

    def clicks(learns):
        bandit = kb.Bandit(kb.Arms({"x": x}), context=context, model=kb.Model(likelihood="bernoulli"), rng=0)
        if learns:
            bandit.learn_from({"x": x, "reward": rate / 2})
        for _ in range(200):
            trial = bandit.ask(
                context={"shop": rng.choice(["p", "q"])} if "shop" in context else {"load": rng.random()}
            )
            bandit.tell(trial, float(rng.random() < rate[trial.arm]))
        return rate[[trial.arm for trial in bandit.trials]].mean()

    assert clicks(True) > max(0.4, clicks(False))


def test_metrics_are_matched_by_name_or_as_told():
    bandit = kb.Bandit(SPACE, metrics=["loss", "p99"], objective="loss", constraints="p99 <= 3")
    table = table_of(loss)
    bandit.learn_from(table | {"p99": table["a"]})
    bandit.learn_from(table, reward={"loss": "reward"})
    assert [each.metric for each in bandit.overview().earlier] == ["p99", "loss"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"z": [1.0], "reward": [1.0]}, "none of this study's parameters"),
        ({"a": [0.5], "score": [1.0]}, "use reward= to name one of"),
        ({"a": [0.5], "reward": [None]}, "no results"),
        ({"a": [0.5, 0.6], "reward": [1.0, "high"]}, "row 1 of the table"),
        ({"a": ["left"], "reward": [1.0]}, "in the source, a must be"),
        (kb.Bandit(SPACE), "no results"),
        (3, "source must be a Bandit"),
    ],
)
def test_a_wrong_source_is_refused(source, cause):
    bandit = kb.Bandit(SPACE)
    with pytest.raises((TypeError, ValueError), match=cause):
        bandit.learn_from(source)
    assert not bandit.overview().earlier


def test_a_given_kernel_is_refused_before_and_after():
    model, bandit = kb.Model(kb.Matern(2.5, 0.2)), kb.Bandit(SPACE)
    with pytest.raises(ValueError, match="leave its kernel"):
        kb.Bandit(SPACE, model=model).learn_from(table_of(loss))
    bandit.learn_from(table_of(loss))
    with pytest.raises(ValueError, match="leave its kernel"):
        bandit.update(model=model)


@pytest.mark.parametrize(
    "source",
    [
        {"a": [0.2], "reward": [1.0]},
        {"a": [0.2, 0.5, 0.7], "reward": [1.0, 1.0, 1.0]},
        {"a": [50.0, 60.0, 70.0], "reward": [1.0, 3.0, 2.0]},
        {"a": [0.2, 0.9], "reward": [1.0, "failed"]},
    ],
)
def test_a_source_that_tells_no_choices_apart_is_not_said_to_apply(source):
    bandit = kb.Bandit(SPACE, direction="minimize", rng=0)
    bandit.learn_from(source)
    assert bandit.ask().params == kb.Bandit(SPACE, direction="minimize", rng=0).ask().params
    bandit.run(loss, 8)
    assert "has no effect" in bandit.diagnose().findings[-1]


def test_metrics_of_other_names_are_paired_by_which_way_is_better():
    earlier = kb.Bandit(SPACE, metrics=["accuracy"], objective="accuracy", rng=0)
    earlier.run(lambda **params: {"accuracy": -loss(**params)}, 30)
    bandit = kb.Bandit(SPACE, metrics=["loss"], objective="loss", direction="minimize", rng=0)
    bandit.learn_from(earlier, reward="accuracy")
    assert loss(**bandit.ask().params) < 12


def test_a_study_does_not_learn_from_its_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with kb.Bandit(SPACE, storage="own.db") as bandit:
        bandit.run(loss, 3)
        with pytest.raises(ValueError, match="from itself"):
            bandit.learn_from(tmp_path / "own.db")
