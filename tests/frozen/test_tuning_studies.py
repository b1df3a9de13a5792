"""Freezing and evaluating studies that have conditional parameters, bounds, a cost or an earlier study."""

import numpy as np
import pandas as pd
import polars as pl
import port
import pytest

import kernelbandits as kb

SPACE = {
    "layout": kb.Choice(["list", "grid", "plain"]),
    "columns": kb.Integer(2, 4, when="layout == 'grid'"),
    "border": kb.Choice([None, "thin"], when="columns >= 3"),
    "gap": kb.Real(0.5, 1.5, step=0.5, when="layout == 'list'"),
}
POINTS = kb.Bandit(SPACE).predict().params
WINNER = {"layout": "grid", "columns": 3, "border": None}
NAMES = kb.Arms({"name": ["a", "b", "c"]})
CONTEXTS = {
    "none": (None, lambda rng: None),
    "table": ({"device": kb.Choice(["phone", "desk"])}, lambda rng: {"device": str(rng.choice(["phone", "desk"]))}),
    "number": ({"age": kb.Real()}, lambda rng: {"age": rng.normal(40, 10)}),
}
in_each_context = pytest.mark.parametrize(("declared", "drawn"), CONTEXTS.values(), ids=CONTEXTS)


def decisions(count, drawn=lambda rng: None, seed=0):
    """Of a policy that chooses evenly. A row lacks its inactive parameters."""
    rng = np.random.default_rng(seed)
    points = [POINTS[arm] for arm in rng.integers(len(POINTS), size=count)]
    results = ({"reward": (point == WINNER) + rng.normal(0, 0.1), "probability": 1 / len(POINTS)} for point in points)
    return [point | (drawn(rng) or {}) | result for point, result in zip(points, results, strict=True)]


def favourite(policy, context=None):
    return int(policy.probabilities(context).argmax())


@in_each_context
def test_a_conditional_space_is_frozen_and_ported(declared, drawn, tmp_path):
    bandit, rng = kb.Bandit(SPACE, context=declared, rng=0), np.random.default_rng(1)
    bandit.observe_table(decisions(200, drawn))
    bandit.freeze(floor=0.08).save(tmp_path / "policy.kb")
    policy = kb.FrozenPolicy.load(tmp_path / "policy.kb")
    assert POINTS[favourite(policy, drawn(rng))] == WINNER
    assert policy.arms[POINTS.index({"layout": "plain"})] == dict.fromkeys(SPACE) | {"layout": "plain"}
    theirs, chosen = port.load(bytes(policy)), set()
    for key in range(150):
        ours = policy.choose(context := drawn(rng), key=key)
        assert port.choose(theirs, context, str(key)) == (ours.arm, pytest.approx(ours.probability))
        assert repr(ours.params) == repr(POINTS[ours.arm]) == repr(port.params_of(theirs, ours.arm))
        chosen.add(ours.arm)
    assert len(chosen) == len(POINTS)


def test_only_a_conditional_space_needs_format_2():
    assert [bytes(kb.Bandit(space).freeze())[8] for space in (NAMES, {"n": kb.Integer(1, 3)}, SPACE)] == [1, 1, 2]


@pytest.mark.parametrize("name", ["3", "least"])
def test_a_constraint_on_an_inactive_parameter_does_not_apply(name):
    constraints = [f"columns >= {name}", f"not (gap < 1 or border == 'thin' and columns > {name})"]
    bandit = kb.Bandit(SPACE, context={"least": kb.Integer(2, 4)}, constraints=constraints, rng=0)
    policy = bandit.freeze()
    barred = [
        {"layout": "grid", "columns": 2},
        {"layout": "list", "gap": 0.5},
        WINNER | {"columns": 4, "border": "thin"},
    ]
    offered = policy.probabilities({"least": 3}) > 0
    assert offered.tolist() == [point not in barred for point in POINTS]
    bandit.observe_table(decisions(200, lambda rng: {"least": 3}), probability="probability")
    assert bandit.evaluate(policy).mean == pytest.approx(1 / offered.sum(), abs=0.04)


def test_an_inactive_parameter_is_0_in_an_objective():
    bandit = kb.Bandit(SPACE, objective="reward - columns - 4 * gap", rng=0)
    bandit.observe_table(decisions(200))
    assert POINTS[favourite(bandit.freeze())] == bandit.best().params == {"layout": "plain"}


@pytest.mark.parametrize("form", ["rows", "pandas", "polars", "parquet"])
def test_a_log_has_blank_cells_for_inactive_parameters(form, tmp_path):
    rows = decisions(400)
    pd.DataFrame(rows).to_parquet(path := tmp_path / "log.parquet")
    log = {"rows": rows, "pandas": pd.DataFrame(rows), "polars": pl.DataFrame(rows), "parquet": path}[form]
    empty, told = kb.Bandit(SPACE, rng=0), kb.Bandit(SPACE, rng=0)
    told.observe_table(log, probability="probability")
    assert [trial.params for trial in told.trials] == [{n: row[n] for n in SPACE if n in row} for row in rows]
    policy = empty.freeze(log=log)
    assert POINTS[favourite(policy)] == WINNER
    assert empty.evaluate(WINNER, log=log).mean == pytest.approx(told.evaluate(WINNER).mean)
    assert empty.evaluate(policy, log=decisions(400, seed=1)).mean == pytest.approx(1, abs=0.06)


def test_a_blank_cell_of_an_active_parameter_is_refused():
    rows = [*decisions(50), {"layout": "grid", "reward": 1.0, "probability": 0.1}]
    with pytest.raises(ValueError, match=r"row 50 of the log.*lacks a value for 'columns'"):
        kb.Bandit(SPACE).freeze(log=rows)


def test_a_file_of_text_has_blanks_and_bounds(tmp_path):
    (path := tmp_path / "log.csv").write_text("layout,columns,border,gap,reward\nplain,,,,>60\ngrid,2,,,12.5\n")
    bandit = kb.Bandit(SPACE)
    bandit.observe_table(path)
    assert [(trial.params, trial.reward) for trial in bandit.trials] == [
        ({"layout": "plain"}, kb.AtLeast(60)),
        ({"layout": "grid", "columns": 2}, 12.5),
    ]


@in_each_context
@pytest.mark.parametrize("with_log", [False, True])
def test_a_frozen_policy_does_not_take_a_bound_for_its_limit(declared, drawn, with_log):
    """By its limits, "a" would be the quickest."""
    bandit, rng = kb.Bandit(NAMES, context=declared, direction="minimize", rng=0), np.random.default_rng(0)
    for turn in range(180):
        name, seconds = "abc"[turn % 3], [80, 40, 60][turn % 3] + rng.normal(0, 3)
        bandit.observe({"name": name}, kb.AtLeast(5) if name == "a" and turn > 20 else seconds, context=drawn(rng))
    log = [{"name": "c", "reward": rng.normal(60, 3), **(drawn(rng) or {})} for _ in range(300)]
    assert bandit.freeze(log=log if with_log else None).probabilities(drawn(rng))[1] > 0.9


def test_evaluate_refuses_a_bound_among_the_decisions_that_it_scores():
    bandit = kb.Bandit(NAMES, metrics=["score", "seconds"], objective="score", rng=0)
    bandit.observe(0, {"score": kb.AtMost(1e6), "seconds": 1})  # which is no decision
    for turn in range(90):
        seconds = kb.AtLeast(60) if turn in (7, 8) else 30
        bandit.observe(turn % 3, {"score": turn % 3 + turn % 2 / 10, "seconds": seconds}, probability=1 / 3)
    found = bandit.evaluate(0)
    assert found.mean == pytest.approx(0.05, abs=0.02) and found.upper - found.lower < 1
    with pytest.raises(ValueError, match="only a bound in 2 decisions, first in trial 8"):
        bandit.evaluate(0, metric="seconds")


@pytest.mark.parametrize("metrics", [None, ["seconds"]])
@pytest.mark.parametrize("form", ["objects", "mixed", "frame", "text", "pandas", "polars", "parquet"])
def test_a_bound_in_a_log_is_refused(form, metrics, tmp_path):
    study, name = kb.Bandit(NAMES, metrics=metrics), metrics[0] if metrics else "reward"
    cells = [kb.AtLeast(60) if row == 5 else float(row) for row in range(60)]
    for row, cell in enumerate(cells):
        study.observe(row % 3, {name: cell} if metrics else cell, probability=1 / 3)
    study.trials.to_frame().to_parquet(tmp_path / "log.parquet")
    rest = {"name": ["a", "b", "c"] * 20, "probability": [1 / 3] * 60}
    log = {
        "objects": rest | {name: cells},
        "mixed": rest | {name: [*cells[:5], ">60", *cells[6:]]},
        "frame": pd.DataFrame(rest | {name: pd.Series(cells, dtype=object)}),
        "text": pl.DataFrame(rest | {name: list(map(str, cells))}),
        "pandas": study.trials.to_frame(),
        "polars": study.trials.to_frame("polars"),
        "parquet": tmp_path / "log.parquet",
    }[form]
    empty = kb.Bandit(NAMES, metrics=metrics)
    for use in (lambda: empty.freeze(log=log), lambda: empty.evaluate(0, log=log)):
        with pytest.raises(ValueError, match=f"row 5 of .*{name} is only a bound"):
            use()


@in_each_context
def test_a_frozen_policy_ignores_the_cost(declared, drawn):
    chances = []
    for cost in (None, "seconds"):
        rng = np.random.default_rng(0)
        bandit = kb.Bandit(NAMES, context=declared, metrics=["score", "seconds"], objective="score", cost=cost, rng=0)
        for turn in range(60):
            bandit.observe(turn % 3, {"score": rng.normal(turn % 3), "seconds": 10 ** (turn % 3)}, context=drawn(rng))
        log = [{"name": "a", "score": 0.0, **(drawn(rng) or {})}]
        chances.append([bandit.freeze(log=each).probabilities(drawn(rng)) for each in (None, log)])
    np.testing.assert_array_equal(*chances)
    assert np.argmax(chances[0][0]) == 2


@in_each_context
@pytest.mark.parametrize("own", [0, 4, 200])
def test_an_earlier_study_guides_a_frozen_policy_until_its_own_results_differ(declared, drawn, own):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit({"x": kb.Real(0, 1, step=0.1)}, context=declared, direction="minimize", rng=0)
    places = rng.integers(11, size=60) / 10
    bandit.learn_from({"x": places, "reward": 100 * (places - 0.8) ** 2 + rng.normal(0, 1, 60)})
    best = 0.2 if own > 100 else 0.8
    for x in rng.integers(11, size=own) / 10:
        bandit.observe({"x": x}, (x - best) ** 2 + rng.normal(0, 0.02), context=drawn(rng))
    policy = bandit.freeze()
    chances = np.mean([policy.probabilities(drawn(rng)) for _ in range(20)], axis=0)
    assert chances[abs(np.arange(11) / 10 - best) < 0.25].sum() > 0.55  # 0.45 if it chose evenly
