"""The experiments behind the evidence page, and the replay on which their checks at every round rest."""

import csv
import json
import math
import subprocess
import sys

import numpy as np
import pytest

import kernelbandits as kb
from kernelbandits.simulation.experiments.claims import certificates, coverage, files, refinement, unknown_kernel
from kernelbandits.simulation.experiments.claims.named import EXPERIMENTS
from kernelbandits.simulation.experiments.claims.problems import NOISES, linear_problem, rkhs_problem
from kernelbandits.simulation.experiments.claims.replay import replay
from kernelbandits.theory import rkhs_norm

SMOOTH, ROUGH = kb.SquaredExponential(0.2), kb.Matern(2.5, 0.2)


def quiet(done, total):
    pass


def reproduce(name, out, rounds=12, trials=2, data=None, progress=quiet):
    return EXPERIMENTS[name](out, rounds=rounds, trials=trials, data=data, seed=0, progress=progress)


@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (rkhs_problem(SMOOTH, [0]), kb.MixtureUCB()),
        (rkhs_problem(ROUGH, [1]), kb.ShrinkGap()),
        (linear_problem(3, [2]), kb.GPTS()),
    ],
    ids=["smooth", "rough", "linear"],
)
def test_replay_answers_as_a_bandit_does_after_every_round(problem, policy):
    run, f = problem.play(policy, 120, [0]), problem.means
    bandit, answers = kb.Bandit(kb.Arms(problem.points), model=problem.model), []
    for arm, reward in zip(run.arms.tolist(), run.rewards, strict=True):
        bandit.observe(arm, reward)
        band, certificate = bandit.predict(delta=0.1), bandit.certificate(0.1)
        assert band.guaranteed and certificate.guaranteed
        stretch, margin = (np.abs(f - band.mean) / band.std).max(), np.minimum(band.upper - f, f - band.lower).min()
        kept = certificate.arm
        answers.append([stretch, margin, certificate.gap, f.max() - f[kept], band.upper.max() - band.lower[kept]])
    seen = replay(problem, run, 0.1)
    assert np.transpose(seen[1:]) == pytest.approx(np.array(answers), abs=1e-6)
    assert seen.gain[-1] == pytest.approx(
        kb.theory.information_gain(problem.kernel, problem.points[run.arms], problem.noise**2)
    )


def test_the_rounds_to_a_gap_are_those_of_run():
    problem = rkhs_problem(SMOOTH, [0, 0])
    found = certificates.measure(quiet, 0, rounds=1500, trials=1)
    run = problem.play(kb.ShrinkGap(0.1), 1500, [0, 0, 1])
    rewards = iter(run.rewards)
    bandit = kb.Bandit(kb.Arms(problem.points), model=problem.model, policy=kb.ShrinkGap(0.1))
    outcome = bandit.run(lambda x0: next(rewards), 1500, tolerance=0.05, delta=0.1)
    assert outcome.stopped == "tolerance"
    assert found.tables["Median rounds to a gap of 0.05"][0]["certificate with ShrinkGap"] == outcome.rounds


def test_guaranteed_bounds_hold_where_the_published_width_fails():
    (rows,) = coverage.measure(quiet, 0, rounds=300, trials=40).tables.values()
    for row in rows:
        assert max(row[bound] for bound in ("IGP-UCB", "mixture", "predict", "certificate")) <= 0.1
        assert row["problem"] == "RKHS" or row["published, γ by rate"] > 0.5


def test_the_replay_notices_bounds_that_fail():
    problem = rkhs_problem(SMOOTH, [0])
    seen = replay(problem._replace(means=-problem.means), problem.play(kb.ShrinkGap(), 100, [0]), 0.1)
    assert seen.margin[-1] < 0 and seen.shortfall[-1] > seen.gap[-1]


@pytest.mark.parametrize("name", NOISES)
def test_noises_have_unit_variance_and_are_sub_gaussian(name):
    noise = NOISES[name](np.random.default_rng(0), 200_000)
    assert noise.var() == pytest.approx(1, abs=0.01)
    assert all(np.exp(s * noise).mean() <= 1.02 * math.exp(s * s / 2) for s in (-1.5, -0.5, 0.5, 1.5))


def test_every_problem_is_within_its_norm_bound():
    problems = [rkhs_problem(ROUGH, [0]), linear_problem(8, [0]), refinement.on_grid(ROUGH, 1, 65, 0)]
    problems += [unknown_kernel.landscape(name, [0, i]) for name in unknown_kernel.PROBLEMS for i in range(10)]
    for problem in problems:
        assert rkhs_norm(problem.kernel, problem.points, problem.means) <= problem.norm_bound * (1 + 1e-6)


def test_a_finer_grid_holds_the_same_function():
    coarse, fine = (refinement.on_grid(SMOOTH, 1, side, 3) for side in (9, 33))
    assert fine.means[::4] == pytest.approx(coarse.means)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_writes_its_files(name, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(files, "save_figure", lambda figure, stem: figures.append(figure))  # rendering is slow
    monkeypatch.setattr(
        "kernelbandits.inference.branch_and_bound.MAX_CORNERS", 2**12
    )  # so is a tight gap in six dimensions
    steps, out = [], tmp_path / "new"
    tables = reproduce(name, out, trials=1, progress=lambda *step: steps.append(step))
    settings = json.loads((out / "settings.json").read_text(encoding="utf-8"))
    assert (settings["rounds"], settings["trials"]) == (12, 1) and steps[-1][0] == steps[-1][1]
    for (file, title), table in zip(settings["tables"].items(), tables, strict=True):
        written = list(csv.DictReader((out / file).read_text(encoding="utf-8-sig").splitlines()))
        assert title == table[0] and [list(row) for row in written] == [list(row) for row in table[1]]
    json.dumps(tables, allow_nan=False)
    assert figures[0].axes and all(axes.lines for axes in figures[0].axes)


def test_drift_on_sensors_plays_the_last_third_in_order(tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(80)[:, None]
    readings = 20 + np.sin(hours / 8 + np.arange(4)) + rng.normal(0, 0.02, (80, 4))
    np.savetxt(tmp_path / "room.csv", readings, delimiter=",", header="a,b,c,d", comments="")
    row = reproduce("drift", tmp_path, rounds=None, data=tmp_path / "room.csv")[-1][1][0]
    later = readings[53:]
    assert row["best fixed arm in hindsight"] == pytest.approx(later.max(axis=1).sum() - later.sum(axis=0).max())
    assert (tmp_path / "drift.png").read_bytes().startswith(b"\x89PNG") and (tmp_path / "drift.svg").stat().st_size


@pytest.mark.parametrize(
    ("settings", "cause"), [({"rounds": 0}, "rounds"), ({"rounds": 10**9}, "rounds"), ({"trials": -1}, "trials")]
)
def test_bad_sizes_are_refused_before_anything_is_written(settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        reproduce("coverage", tmp_path / "new", **settings)
    assert not (tmp_path / "new").exists()


def test_listing_the_experiments_loads_neither_numba_nor_matplotlib():
    module = "kernelbandits.simulation.experiments.claims.named"
    code = f"import sys, {module}; assert not {{'numba', 'matplotlib'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
