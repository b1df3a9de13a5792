"""`Comparison.plot` and `Comparison.save`."""

import csv
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from reference import hill, line, stated
from scipy import stats

import kernelbandits as kb

POLICIES = {"ucb": kb.UCB(2.0), "ts": kb.Thompson(1.0)}
TABLES = ("summary", "differences", "runs", "curves", "simple_curves")


@pytest.fixture(scope="module")
def result():
    worlds = {name: kb.Environment(line(20), hill, noise=noise) for name, noise in (("calm", 0.1), ("noisy", 1.0))}
    return kb.compare(worlds, POLICIES, model=stated(), rounds=40, trials=4, rng=0)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_plot_has_each_mean_with_a_band_of_one_standard_error(result):
    figure = result.plot()
    assert plt.gcf() is figure and [text.get_text() for text in figure.legends[0].get_texts()] == list(POLICIES)
    measures = {
        "Cumulative regret": (result.rounds, result.curves),
        "Simple regret": (result.checkpoints, result.simple_curves),
    }
    panels = [(axes.get_title(), axes.get_ylabel()) for axes in figure.axes]
    assert panels == [(name, label) for name in ("calm", "noisy") for label in measures]
    for axes, (name, label) in zip(figure.axes, panels, strict=True):
        rounds, curves = measures[label]
        for policy, drawn, band in zip(POLICIES, axes.lines, axes.collections, strict=True):
            mean, error = curves[name, policy].mean(axis=0), stats.sem(curves[name, policy])
            np.testing.assert_allclose(drawn.get_xydata(), np.column_stack([rounds, mean]))
            x, y = band.get_paths()[0].vertices.T
            assert [np.ptp(y[x == t]) for t in rounds] == pytest.approx(2 * error, abs=1e-12)


def test_panels_can_be_chosen_and_a_wrong_name_opens_no_figure(result):
    for wrong in ("violations", [], 3):
        with pytest.raises(ValueError, match="no curves of"):
            result.plot(wrong)
    assert not plt.get_fignums()
    assert [axes.get_ylabel() for axes in result.plot("simple_regret").axes] == ["Simple regret"] * 2


def test_violations_are_drawn_and_saved_under_constraints(tmp_path):
    world = kb.Environment(line(20), {"gain": hill, "cost": lambda x: x}, noise=0.1)
    aim = {"objective": "gain", "constraints": "cost <= 0.4", "metrics": {"gain": stated(), "cost": stated()}}
    result = kb.compare({"w": world}, POLICIES, rounds=12, trials=2, rng=0, **aim)
    drawn = result.plot().axes[2].lines[0].get_ydata()
    assert drawn.tolist() == result.violations["w", "ucb"].mean(axis=0).tolist() and drawn[-1] > 0
    result.save(tmp_path)
    assert float(next(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))["violations"]) == drawn[-1]
    assert json.loads((tmp_path / "settings.json").read_text())["constraints"] == "cost <= 0.4"


def test_save_writes_the_tables_the_figure_and_the_settings(result, tmp_path):
    out = tmp_path / "new" / "folder"
    result.save(str(out), baseline="ts")
    files = contents(out)
    assert set(files) == {*(f"{table}.csv" for table in TABLES), "regret.png", "regret.svg", "settings.json"}
    assert files["regret.png"].startswith(b"\x89PNG") and b"Simple regret" in files["regret.svg"]
    assert not plt.get_fignums()
    rows = {table: list(csv.DictReader(files[f"{table}.csv"].decode("utf-8-sig").splitlines())) for table in TABLES}
    assert {row["baseline"] for row in rows["differences"]} == {"ts"}
    means = np.concatenate([curves.mean(axis=0) for curves in result.simple_curves.values()])
    assert [float(row["simple_regret"]) for row in rows["simple_curves"]] == pytest.approx(means)


def test_save_replaces_nothing_unless_told_to_and_leaves_other_files(result, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.csv exists.*overwrite=True"):
        result.save(tmp_path)
    with pytest.raises(ValueError, match="baseline 'nobody'"):
        result.save(tmp_path, baseline="nobody", overwrite=True)
    with pytest.raises(NotADirectoryError, match="give a folder"):
        result.save(tmp_path / "notes.txt", overwrite=True)
    assert contents(tmp_path) == {"runs.csv": b"mine", "notes.txt": b"mine"}
    result.save(tmp_path, overwrite=True)
    assert b"named_best" in contents(tmp_path)["runs.csv"] and contents(tmp_path)["notes.txt"] == b"mine"
