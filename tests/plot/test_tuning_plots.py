"""Plots of studies with conditional parameters or bounds."""

import numpy as np
import pytest
from report_page import page_of
from test_plot import line, new

import kernelbandits as kb
from kernelbandits import plot
from kernelbandits.plot.report import render

SPACE = {
    "opt": kb.Choice(["sgd", "adam"]),
    "rate": kb.Real(0, 1),
    "momentum": kb.Real(0, 1, when="opt == 'sgd'"),
    "nesterov": kb.Choice([False, True], when="momentum > 0.3"),
    "eps": kb.Real(1e-9, 1e-3, log=True, when="opt == 'adam'"),
}
NAMES = kb.Arms({"name": ["a", "b", "c"]})


def loss(opt, rate, momentum=None, nesterov=None, eps=None):
    own = 1 + 4 * (momentum - 0.8) ** 2 - 0.3 * bool(nesterov) if opt == "sgd" else (np.log10(eps) + 7) ** 2 / 8
    return own + (rate - 0.5) ** 2


def observed(bandit, count, result=loss):
    space = bandit.overview().space
    for codes in space.sample(count, np.random.default_rng(0)).tolist():
        bandit.observe(space.params(codes), result(**space.params(codes)))
    return bandit


@pytest.fixture(scope="module")
def branching():
    """Its best point lacks `momentum`."""
    return observed(kb.Bandit(SPACE, direction="minimize", rng=0), 60)


def labels(ax):
    return [each.get_label() for each in ax.lines]


def test_a_parameter_that_the_best_point_lacks_is_drawn_in_its_branch(branching):
    ax = plot.posterior(branching, "momentum", ax=new())
    x, mean = line(ax, "mean")
    assert x[mean.argmin()] == pytest.approx(0.8, abs=0.12) and np.ptp(mean) > 1.5
    own = [(trial.params["momentum"], trial.reward) for trial in branching.trials if "momentum" in trial.params]
    np.testing.assert_allclose(np.transpose(line(ax, "results")), own)
    assert "best" not in labels(ax) and ax.get_title().startswith("opt = sgd") and "eps" not in ax.get_title()
    assert ax.get_xlabel() == "momentum\nwhen opt == 'sgd'"


def test_a_slice_compares_branches_with_their_own_parameters_tuned(branching):
    panels = dict(zip(SPACE, plot.slices(branching, axes=[new() for _ in SPACE]), strict=True))
    assert line(panels["opt"], "mean")[1] == pytest.approx([0.7, 0], abs=0.15)  # 1.06 and 0.125 in the middles
    assert [name for name, ax in panels.items() if "best" in labels(ax)] == ["opt", "rate", "eps"]
    assert [name for name, ax in panels.items() if ax.get_title()] == ["momentum", "nesterov"]
    assert len(line(panels["nesterov"], "results")[0]) == sum("nesterov" in t.params for t in branching.trials)


def test_a_map_is_blank_where_a_parameter_is_inactive(branching):
    mesh = plot.posterior(branching, ["opt", "eps"], ax=new()).collections[0].get_array()
    assert mesh.mask[:, 0].all() and not mesh.mask[:, 1].any()
    with pytest.raises(ValueError, match="no point was found at which momentum and eps are both active"):
        plot.posterior(branching, ["momentum", "eps"], ax=new())


@pytest.mark.parametrize("results", [0, 1])
def test_a_branch_without_results_is_drawn_and_one_that_is_never_active_is_not(results):
    bandit = observed(kb.Bandit(SPACE | {"never": kb.Real(0, 1, when="rate > 2")}), results)
    panels = plot.slices(bandit, axes=[new() for _ in SPACE])
    assert all(np.isfinite(line(ax, "mean")[1]).all() for ax in panels)
    assert render(bandit, title="", reward="loss").count("<figcaption>") == results * len(SPACE)
    with pytest.raises(ValueError, match="no point was found at which never is active"):
        plot.posterior(bandit, "never", ax=new())


def test_the_report_says_where_it_draws_what_the_best_choice_lacks():
    bandit = observed(kb.Bandit(SPACE, direction="minimize", rng=0), 60)
    for _ in range(2):
        bandit.observe({"opt": "adam", "rate": 0.5, "eps": 1e-7}, 0.0)
    assert page_of(bandit).text.count("The best choice lacks it, so it is drawn at opt = sgd") == 2


def test_the_front_of_a_conditional_space_names_each_choice_by_its_active_parameters():
    bandit = kb.Bandit(SPACE, metrics=["a", "b"], objective=["a", "b"], direction="minimize", rng=0)
    observed(bandit, 30, lambda **params: {"a": loss(**params), "b": params["rate"] + (params["opt"] == "adam")})
    head, *rows = page_of(bandit).tables["front"]
    assert head == ["Choice", "a", "b"] and {len(row) for row in rows} == {3}
    named = [[pair.partition(" = ")[0] for pair in row[0].split(", ")] for row in rows]
    assert named == [list(choice.params) for choice in bandit.front()]


def with_bounds(**settings):
    bandit = kb.Bandit(NAMES, rng=0, **settings)
    results = [(0, 10.0), (1, kb.AtLeast(60)), (1, 50.0), (2, kb.AtMost(2)), (2, kb.AtLeast(3))] + [(0, 10.0)] * 8
    for arm, result in results:
        bandit.observe(arm, {"seconds": result} if "metrics" in settings else result)
    return bandit


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_bounds_are_triangles_and_are_not_averaged(direction):
    bandit = with_bounds(direction=direction)
    for ax in (plot.posterior(bandit, ax=new()), plot.rewards(bandit, ax=new())):
        drawn = {each.get_label(): (each.get_marker(), list(each.get_ydata())) for each in ax.lines}
        assert (drawn["at least this"], drawn["at most this"]) == (("^", [60, 3]), ("v", [2]))
        assert sorted(drawn["results"][1]) == [10] * 9 + [50]
        assert {"at least this", "at most this"} <= {text.get_text() for text in ax.get_legend().get_texts()}
    assert drawn["mean of the last 5 exact results"][1] == pytest.approx([18, 18, 10, 10, 10, 10])


def test_a_bound_on_a_metric_follows_the_objective():
    ax = plot.rewards(with_bounds(metrics=["seconds"], objective="-2 * seconds"), ax=new())
    assert line(ax, "at most this")[1].tolist() == [-120, -6]
    ax = plot.rewards(with_bounds(metrics=["seconds"], objective="abs(seconds - 5)"), ax=new())
    assert len(line(ax, "results")[0]) == 10 and "at least this" not in labels(ax)


def test_a_bound_on_a_front_points_along_its_own_axis():
    bandit = kb.Bandit(NAMES, metrics=["a", "b"], objective=["a", "b"], rng=0)
    for arm, (a, b) in enumerate([(kb.AtLeast(3), 1), (2, 2), (1, kb.AtMost(3))]):
        bandit.observe(arm, {"a": a, "b": b})
    drawn = {each.get_marker(): each.get_xydata().tolist() for each in plot.front(bandit, ax=new()).lines[:3]}
    assert drawn == {"o": [[2, 2]], ">": [[3, 1]], "v": [[1, 3]]}
