"""The paper's experiments: their functions, and the command."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import rosen

import kernelbandits as kb
from kernelbandits.cli import main
from kernelbandits.simulation import paper
from kernelbandits.simulation.sensor_data import SensorData
from kernelbandits.simulation.sensors import Snapshots

DATA = Path(__file__).parents[3] / "shared/data"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(["reproduce", "--rounds", "12", "--trials", "2", *map(str, arguments)])
        return stopped.value.code, *capsys.readouterr()

    return run


def test_an_rkhs_function_has_the_stated_norm_and_noise():
    kernel = kb.Matern(0.5, 0.2)
    environment, model = paper.RandomFunction(kernel, arms=20)(np.random.default_rng(0))
    f = environment.means
    assert model.norm_bound**2 == pytest.approx(f @ np.linalg.solve(kernel(environment.space.rows), f))
    assert model.noise**2 == pytest.approx(0.01 * np.ptp(f)) and environment.noise == model.noise


def test_drifting_samples_keep_the_prior_and_forget_at_the_rate():
    kernel = kb.SquaredExponential(0.3)
    environment, _ = paper.RandomFunction(kernel, False, 4, drift=0.51, rounds=20_000)(np.random.default_rng(0))
    f, matrix = environment.means, kernel(environment.space.rows)
    np.testing.assert_allclose(f.T @ f / len(f), matrix, atol=0.06)
    np.testing.assert_allclose(f[1:].T @ f[:-1] / len(f), 0.7 * matrix, atol=0.06)


def test_known_functions():
    assert paper.hartmann3(np.array([[0.114614, 0.555649, 0.852547]])) == pytest.approx(3.86278, abs=1e-4)
    points = np.random.default_rng(0).random((5, 2))
    np.testing.assert_allclose(paper.rosenbrock(points), -rosen((4.096 * points - 2.048).T))


def test_the_sensors_prior_sees_only_the_earlier_snapshots():
    readings = 20 + np.random.default_rng(0).normal(size=(30, 4)) * [1, 2, 3, 4]
    environment, model = Snapshots(SensorData(readings, tuple("abcd"), None, Path(), ()))(np.random.default_rng(0))
    covariance = np.cov(readings[:20].T)
    unit = np.sqrt(covariance.diagonal().max())
    np.testing.assert_allclose(model.kernel.values * unit**2, covariance)
    assert np.isclose(readings[20:], environment.means * unit).all(axis=1).any()
    centred = environment.means * unit - readings[:20].mean(axis=0)
    assert model.norm_bound**2 == pytest.approx(centred @ np.linalg.solve(covariance, centred))
    assert (model.noise * unit) ** 2 == pytest.approx(0.05 * covariance.diagonal().mean())


def test_with_no_name_it_runs_four_environments_and_five_policies(command):
    code, output, _ = command()
    assert code == 0 and "standard error" in output
    assert len(Path("results/synthetic/summary.csv").read_bytes().splitlines()) == 1 + 4 * 5
    settings = json.loads(Path("results/synthetic/settings.json").read_text(encoding="utf-8"))
    assert "margin=0.01" in settings["policies"]["PI"]["policy"]


def test_a_users_own_sensor_table_with_a_singular_kernel(command):
    np.savetxt("own.csv", np.random.default_rng(0).normal(size=(6, 5)), delimiter=",", fmt="%.3f")
    code, output, _ = command("temperature", "hartmann3", "--data", "own.csv", "--json")
    tables = json.loads(output)["temperature"]
    assert code == 0 and "rank 3" in tables["Data"][-1]["note"]
    by_bound = tables["Final regret by B"]
    assert all(by_bound[-1][row["policy"]] == row["regret"] for row in tables["Final regret"])
    assert by_bound[0]["GP-TS"] != by_bound[3]["GP-TS"]


@pytest.mark.skipif(not DATA.is_dir(), reason="the public sensor data are not in ../shared")
@pytest.mark.parametrize(
    ("name", "folder", "size"), [("temperature", "intel_lab", "52 sensors"), ("light", "cmu_light", "601 earlier")]
)
def test_the_public_sensor_data(command, name, folder, size):
    code, output, _ = command(name, "--data", DATA / folder)
    assert code == 0 and size in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["synthetic", "temperature"], "db.csail.mit.edu"),
        (["light", "--data", "absent"], "finds nothing at absent"),
        (["rosenbrok"], "Did you mean 'rosenbrock'"),
        (["--data", "."], "reads no --data"),
    ],
)
def test_mistakes_are_refused_before_any_run(command, arguments, message):
    code, output, messages = command(*arguments)
    assert code == 2 and message in messages and not output and not Path("results").exists()
