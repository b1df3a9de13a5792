"""What the plots draw, read back from their axes."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import kernelbandits as kb
from kernelbandits import plot
from kernelbandits.plot.report import render

UNIT = kb.Real(0, 1)
STATED = kb.Model(kb.SquaredExponential(0.3), noise=0.1)


def new():
    return Figure().add_subplot()


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def dense(X, y, points):
    """The mean and σ under STATED, by a plain solve."""

    def k(A, B):
        return np.exp(-((A[:, None] - B[None]) ** 2).sum(-1) / (2 * 0.3**2))

    weights = np.linalg.solve(k(X, X) + 0.01 * np.eye(len(X)), k(X, points))
    return y @ weights, np.sqrt(1 - (weights * k(X, points)).sum(0))


def filled(names, **arguments):
    X = np.random.default_rng(0).random((12, len(names)))
    y = np.sin(4 * X[:, 0]) + X[:, -1]
    bandit = kb.Bandit(dict.fromkeys(names, UNIT), model=STATED, rng=0, **arguments)
    bandit.observe_table(dict(zip(names, X.T, strict=True)) | {"reward": y})
    return bandit, X, y


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_curve_is_the_posterior_with_its_band_and_pulls(direction):
    (bandit, X, y), ax = filled("x", direction=direction), new()
    assert plot.posterior(bandit, ax=ax) is ax
    x, drawn = line(ax, "mean")
    mean, std = dense(X, y, x[:, None])
    assert (x[0], x[-1]) == (0, 1)
    np.testing.assert_allclose(drawn, mean, atol=1e-6)
    np.testing.assert_allclose(line(ax, "results"), [X[:, 0], y])
    (band,) = ax.collections
    outline = band.get_paths()[0].vertices
    mean, std = dense(X, y, outline[:, :1])
    np.testing.assert_allclose(np.abs(outline[:, 1] - mean), 1.959964 * std, atol=1e-5)
    assert band.get_label() == "95% credible band"
    assert line(ax, "best")[1] == bandit.best().mean


@pytest.mark.parametrize("show", ["mean", "lower", "upper", "width"])
def test_a_map_has_its_parameters_the_way_they_were_named(show):
    bandit, X, y = filled("ab")
    ax = plot.posterior(bandit, ["b", "a"], show=show, ax=new())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    colours, (mean, std) = ax.collections[0].get_array(), dense(X, y, np.array([[0.0, 1.0], [1.0, 0.0]]))
    radius = 1.959964 * std
    expected = {"mean": mean, "lower": mean - radius, "upper": mean + radius, "width": 2 * radius}[show]
    np.testing.assert_allclose([colours[0, -1], colours[-1, 0]], expected, atol=1e-5)
    np.testing.assert_allclose(line(ax, "results"), X.T[::-1])


def test_slices_pass_through_the_best_point_on_one_scale():
    (bandit, X, y), grid = filled("abc"), Figure().subplots(2, 2)
    axes = plot.slices(bandit, axes=grid)
    assert axes == list(grid.flat)[:3]
    assert len({ax.get_ylim() for ax in axes}) == 1
    for i, ax in enumerate(axes):
        x, drawn = line(ax, "mean")
        points = np.tile(list(bandit.best().params.values()), (len(x), 1))
        points[:, i] = x
        np.testing.assert_allclose(drawn, dense(X, y, points)[0], atol=1e-6)


def test_a_model_indexed_by_arm_shows_each_values_best_arm():
    model = kb.Model(kb.Precomputed(np.eye(4)), noise=1.0, norm_bound=20.0)
    bandit = kb.Bandit(kb.Arms({"a": ["p", "p", "q", "q"], "b": [0, 1, 1, 2]}), model=model, direction="minimize")
    for arm, reward in enumerate([4, 2, 6, 8]):
        bandit.observe(arm, reward)
    ax = plot.posterior(bandit, "a", ax=new())
    np.testing.assert_allclose(line(ax, "mean"), [[0, 1], [1, 3]])
    assert ax.collections[0].get_label() == "95% guaranteed band"
    np.testing.assert_allclose(plot.posterior(bandit, ax=new()).collections[0].get_array(), [2, 1, 3, 4])


def test_log_scales():
    box = kb.Bandit({"rate": kb.Real(1e-5, 1, log=True), "n": kb.Integer(1, 1000)})
    arms = kb.Bandit(kb.Arms({"dose": [0.01, 0.1, 1, 10], "heat": [1, 100, 200, 300]}))
    for bandit in (box, arms):
        assert [ax.get_xscale() for ax in plot.slices(bandit, axes=[new(), new()])] == ["log", "linear"]


def test_the_context_is_typical_or_given_and_is_stated():
    bandit = kb.Bandit({"x": UNIT}, context={"age": kb.Real(0, 99), "site": kb.Choice(["a", "b"])})
    for age, site in [(20, "a"), (30, "b"), (90, "b")]:
        bandit.observe({"x": 0.5}, age, context={"age": age, "site": site})
    assert plot.posterior(bandit, ax=new()).get_title() == "age = 30, site = b"
    ax = plot.posterior(bandit, context=(given := {"age": 90, "site": "a"}), ax=new())
    assert ax.get_title() == "age = 90, site = a"
    assert line(ax, "mean")[1][0] == pytest.approx(bandit.predict({"x": 0}, context=given).mean[0])


def test_rewards_follow_the_time_asked_with_failures_and_a_moving_mean():
    bandit = kb.Bandit({"x": UNIT}, model=STATED, direction="minimize")
    trials = [bandit.ask(time=10 * i) for i in range(8)]
    bandit.fail(trials.pop())
    for trial in reversed(trials):
        bandit.tell(trial, trial.id)
    ax = plot.rewards(bandit, ax=new())
    np.testing.assert_allclose(line(ax, "results"), [range(0, 70, 10), range(7)])
    np.testing.assert_allclose(line(ax, "mean of the last 5"), [[40, 50, 60], [2, 3, 4]])
    assert line(ax, "failed")[0] == [70]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("time", "reward (lower is better)")


def test_a_huge_penalty_is_marked_and_does_not_flatten_the_rest():
    bandit = kb.Bandit({"x": UNIT})
    bandit.observe_table({"x": np.linspace(0, 1, 11), "reward": [*np.linspace(0, 1, 10), -1e12]})
    ax = plot.rewards(bandit, ax=new())
    assert line(ax, "off the scale")[0] == [10]
    assert ax.get_ylim()[0] > -5


def test_users_text_is_not_read_as_mathematics():
    texts = [r"$\nonsense$", "$5 or $6", r"a\$b"]
    bandit = kb.Bandit({"$x^$": kb.Choice(texts), "$_$": kb.Choice(["$^$"])})
    bandit.tell(bandit.ask(), 1)
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.posterior(bandit, "$x^$", ax=new()).figure.savefig(file, format="svg")
    for text in [*texts, "$x^$", "$_$ = $^$"]:
        assert f">{text}</text>" in file.getvalue()


def test_many_results_and_categories_are_thinned_and_say_so():
    bandit = kb.Bandit(kb.Arms({"name": [f"n{i}" for i in range(60)]}), model=STATED)
    for i in range(6000):
        bandit.observe(i % 60, i % 60 == 59)
    ax = plot.posterior(bandit, ax=new())
    assert len(line(ax, "2,000 of 2,400 results")[0]) == 2000  # of the categories that are shown
    assert ax.get_xlabel() == "name (24 most tried of 60)"
    assert ax.get_xticklabels()[-1].get_text() == "n59"


ODD = {
    "one point": lambda: kb.Bandit({"a": kb.Real(2, 2), "b": kb.Integer(1, 1, log=True)}),
    "one arm": lambda: kb.Bandit(kb.Arms({"a": [0.0], "b": ["x"]})),
    "mixed types": lambda: kb.Bandit({"a": kb.Choice([1, "1", None, True]), "b": kb.Real(8, 9.8, step=0.1)}),
    "drift": lambda: kb.Bandit(kb.Arms(np.eye(3)[:, :2]), model=kb.Model(drift="auto")),
    "mean per arm": lambda: kb.Bandit(kb.Arms(np.eye(2)), model=kb.Model(kb.Linear(), noise=1, mean=[1, 2])),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD)
def test_odd_bandits_are_drawn_before_and_after_a_result(name):
    bandit = ODD[name]()
    for empty in (True, False):
        figure = Figure()
        first, second, *others = figure.subplots(1, 4)
        for ax in [
            plot.posterior(bandit, ax=first),
            plot.rewards(bandit, ax=second),
            *plot.slices(bandit, axes=others),
        ]:
            assert ("no results yet" in [text.get_text() for text in ax.texts]) == empty
        figure.draw_without_rendering()
        bandit.tell(bandit.ask(), 7.0)


def test_looking_changes_no_later_choice():
    watched, alone = (kb.Bandit({"x": UNIT, "y": UNIT}, rng=0) for _ in range(2))
    for bandit in (watched, alone):
        bandit.run(lambda x, y: x * y, 8)
    render(watched, title="t", reward="r")
    assert watched.ask() == alone.ask()


def test_new_figures_come_from_pyplot_and_a_refusal_leaves_none():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    bandit, before = filled("abcd")[0], plt.get_fignums()
    for arguments, message in [
        ({}, "one or two"),
        ({"parameters": "e"}, "unknown name 'e'"),
        ({"parameters": ["a", "a"]}, "twice"),
        ({"parameters": "a", "show": "width"}, "show"),
        ({"parameters": "a", "delta": 2}, "delta"),
        ({"parameters": "a", "context": {"z": 1}}, "without context"),
        ({"parameters": "a", "ax": Figure()}, "ax must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            plot.posterior(bandit, **arguments)
    with pytest.raises(ValueError, match="hold 4"):
        plot.slices(bandit, axes=new())
    with pytest.raises(TypeError, match="must be a Bandit"):
        plot.rewards([1, 2])
    assert plt.get_fignums() == before
    assert plot.slices(bandit)[0].figure is plt.gcf()
    plt.close()
