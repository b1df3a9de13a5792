"""Constraints, dates and weights in the figures, as Matplotlib's axes and the live page's JSON have them."""

import datetime
import json
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from test_plot import ODD, STATED, UNIT, line, new

import kernelbandits as kb
from kernelbandits import plot
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report.figures import check_figure, figure_sections
from kernelbandits.study.trial_arrays import TrialArrays

DAY = datetime.date(2026, 12, 14)


def sections(bandit, is_live=True, context=None):
    return str(figure_sections(Scene(bandit, context, 0.05), bandit.diagnose(), is_live))


def figures(html):
    """For each, its traces by name."""
    found = map(json.loads, re.findall(r"data-figure='(.*?)'", html))
    return [{trace.get("name"): trace for trace in figure["data"]} for figure in found]


def arrays(bandit):
    return TrialArrays.of(bandit.overview())


@pytest.fixture(scope="module")
def limited():
    """The gain rises with x, which the load limits to 0.6, and a rule limits y to 0.75."""
    rules = ["load <= 6", "y <= 0.75"]
    bandit = kb.Bandit({"x": UNIT, "y": UNIT}, metrics=["gain", "load"], objective="gain", constraints=rules, rng=0)
    x, y = np.random.default_rng(0).random((2, 40))
    bandit.observe_table({"x": x, "y": y, "gain": 3 * x - (y - 0.4) ** 2, "load": 10 * x})
    return bandit, x, y


def test_a_trial_breaks_only_what_it_is_known_to_break():
    rules = ["s <= 60", "x < 0.9 and y > 0", "s < 100 or y > 5"]
    bandit = kb.Bandit({"x": UNIT}, metrics=["y", "s"], objective="y", constraints=rules)
    cases = [
        (0.1, 1, 60, []),
        (0.1, 0, 60, [1]),
        (0.2, 1, kb.AtLeast(60), [0]),
        (0.2, 1, kb.AtLeast(59), []),
        (0.2, 1, kb.AtMost(70), []),
        (0.9, 1, None, [1]),
        (0.2, None, 100, [0]),
        (0.2, kb.AtMost(0), 100, [0, 1, 2]),
    ]
    for x, y, s, _ in cases:
        bandit.observe({"x": x}, {"y": y, "s": s})
    assert [arrays(bandit).broken_by(id) for id in range(len(cases))] == [[rules[i] for i in c[3]] for c in cases]
    bandit.retract(7)
    bandit.amend(2, {"s": 10})
    bandit.update(constraints=["s <= 50"])
    assert arrays(bandit).breaks_any.tolist() == [True, True, False, True, False, False, True, False]


def test_crosses_and_hatching_mark_what_breaks_a_constraint(limited):
    bandit, x, y = limited
    breaks = (x > 0.6) | (y > 0.75)
    for name, values, limit in (("x", x, 0.6), ("y", y, 0.75)):
        ax = plot.posterior(bandit, name, ax=new())
        np.testing.assert_allclose(line(ax, "breaks a constraint")[0], values[breaks])
        np.testing.assert_allclose(line(ax, "results")[0], values[~breaks])
        assert ax.patches[0].get_path().get_extents().intervalx == pytest.approx([limit, 1], abs=0.01)
    (hatching,) = plot.posterior(bandit, ax=new()).patches
    points = [(0.3, 0.3), (0.55, 0.7), (0.65, 0.3), (0.3, 0.8)]
    assert hatching.get_path().contains_points(points).tolist() == [False, False, True, True]
    assert line(plot.rewards(bandit, ax=new()), "breaks a constraint")[0].tolist() == np.flatnonzero(breaks).tolist()


def test_a_limited_metric_is_drawn_with_its_limit_and_its_interval(limited):
    bandit, x, y = limited
    against_x = figures(html := sections(bandit))[1]
    assert set(against_x["limit"]["y"]) == {6}
    np.testing.assert_allclose(against_x["mean"]["y"], 10 * np.array(against_x["mean"]["x"]), atol=0.1)
    assert against_x["95% credible band"]["fill"] == "toself"
    check = check_figure(Scene(bandit, None, 0.05), "load", bandit.diagnose().metrics["load"], True)
    for figure in figures(html + str(check)):
        assert sorted(figure["breaks a constraint"]["customdata"]) == np.flatnonzero((x > 0.6) | (y > 0.75)).tolist()


def test_the_static_report_has_the_same_figures(limited):
    live, static = (sections(limited[0], is_live) for is_live in (True, False))
    assert re.findall(r'role="img" aria-label="(.*?)"', live) == re.findall(r'alt="(.*?)"', static) != []
    assert re.findall(r"<li>.*", live) == re.findall(r"<li>.*", static)


def test_a_limit_that_depends_on_a_setting_is_a_curve_also_with_two_objectives():
    bandit = kb.Bandit({"x": UNIT}, metrics=["a", "b"], objective=["a", "b"], constraints="2 * b >= x + 1", rng=0)
    for x in np.linspace(0, 1, 6):
        bandit.observe({"x": x}, {"a": x, "b": 1 - x})
    limit = figures(sections(bandit))[0]["limit"]
    np.testing.assert_allclose(limit["y"], (np.array(limit["x"]) + 1) / 2, atol=1e-4)
    assert len(line(plot.front(bandit, ax=new()), "breaks a constraint")[0]) == 4


def test_a_model_indexed_by_arm_shows_the_best_arm_that_is_allowed():
    model = kb.Model(kb.Precomputed(np.eye(3)), noise=1.0, norm_bound=20.0)
    bandit = kb.Bandit(kb.Arms({"a": ["p", "p", "q"], "b": [0, 1, 1]}), model=model, constraints="b < 1")
    for arm, reward in enumerate([2, 8, 6]):
        bandit.observe(arm, reward)
    np.testing.assert_allclose(line(plot.posterior(bandit, "a", ax=new()), "mean")[1], [1, 3])
    assert line(plot.posterior(bandit, ax=new()), "ruled out")[1].tolist() == [1, 1]


@pytest.fixture(params=["Pacific/Auckland", "America/Los_Angeles"])
def far_from_greenwich(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("far_from_greenwich")
def test_dates_are_shown_as_they_were_given():
    bandit = kb.Bandit({"x": UNIT}, model=STATED)
    for given in (None, DAY, "2026-12-15 09:30", "2027-07-01"):
        bandit.observe({"x": 0.5}, 1, time=given)
    shown = [arrays(bandit).shown_time(trial.time) for trial in bandit.trials]
    assert shown == ["", "2026-12-14", "2026-12-15 09:30", "2027-07-01"]
    assert figures(sections(bandit))[0]["results"]["x"] == [shown[1], shown[1], "2026-12-15T09:30:00", shown[3]]
    ax = plot.rewards(bandit, ax=new())
    assert {"2027", "Mar"} <= {label.get_text() for label in ax.get_xticklabels()}


@pytest.mark.parametrize("times", [(1, 2, 3), (0, 20801), (46370, 46371), (1.8e9,)])
def test_other_times_stay_numbers(times):
    bandit = kb.Bandit({"x": UNIT}, model=STATED)
    for each in times:
        bandit.observe({"x": 0.5}, 1, time=each)
    assert tuple(map(arrays(bandit).shown_time, times)) == times
    assert tuple(figures(sections(bandit))[0]["results"]["x"]) == times


def test_a_traffic_test_is_drawn_by_day_and_three_visitors_weigh_little():
    bandit = kb.Bandit(kb.Arms({"page": ["A", "B"]}), model=kb.Model(likelihood="bernoulli"))
    rows = [(0, 0.04, 3000), (1, 0.06, 750), (0, 0.05, 3000), (1, 0.06, 3000), (1, 0.0, 3), (0, 2 / 3, 3)]
    for place, (arm, rate, visitors) in enumerate(rows):
        bandit.observe(arm, rate, n=visitors, block=DAY + datetime.timedelta(place // 2))
    over_time = figures(html := sections(bandit))[0]
    assert over_time["results"]["x"] == ["2026-12-14"] * 2 + ["2026-12-15"] * 2
    large, small, *_ = over_time["results"]["marker"]["size"]
    assert (large / small) ** 2 == pytest.approx(4, rel=0.05)
    assert over_time["off the scale"]["y"][0] < 0.1
    assert "66.67% (the average of 3)" in html


def test_results_of_other_contexts_are_set_apart():
    bandit = kb.Bandit(kb.Arms({"page": ["A", "B"]}), context={"site": kb.Choice(["a", "b"])})
    for id in range(8):
        bandit.observe(id // 4, id, context={"site": "ab"[id % 2]})
    effect = figures(sections(bandit, context={"site": "b"}))[1]
    assert (effect["results"]["customdata"], effect["in another context"]["customdata"]) == ([1, 3, 5, 7], [0, 2, 4, 6])


def test_thinning_keeps_the_newest_the_best_and_the_suspects():
    rng = np.random.default_rng(0)
    x = rng.integers(20, size=6000)
    x[[1234, 2345]] = 19, 0
    rewards = x + rng.normal(0, 0.3, len(x))
    rewards[[1234, 2345]] = 21, 10  # the best, and one that is neither high nor low
    bandit = kb.Bandit(kb.Arms({"x": range(20)}), rng=0)
    bandit.observe_table({"x": x, "reward": rewards})
    assert 2345 in bandit.diagnose().suspects
    for figure in figures(html := sections(bandit)):
        assert {1234, 2345, *range(5950, 6000)} <= set(figure["1,000 of 6,000 results"]["customdata"])
    assert len(html) < 100_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD)
def test_odd_bandits_have_live_figures(name):
    bandit = ODD[name]()
    assert not sections(bandit)
    bandit.tell(bandit.ask(), 7.0)
    assert len(figures(sections(bandit))) == 4


def test_the_live_figures_load_no_plotting_library():
    program = """
import sys, kernelbandits as kb
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report.figures import figure_sections
bandit = kb.Bandit({"x": kb.Real(0, 1)})
bandit.observe({"x": 0.5}, 1)
assert figure_sections(Scene(bandit, None, 0.05), bandit.diagnose(), True)
assert not {"matplotlib", "plotly", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
