"""The forecast and the reason of each ask: in Python, in a stored study, in sheets and in `status`."""

import csv
from pathlib import Path

import numpy as np
import pytest
from reference import POLICIES, Dense, hill, line, matern52, play, stated

import kernelbandits as kb


class Plays(kb.Policy):
    """Always one arm."""

    def __init__(self, arm):
        self.arm = arm

    def score(self, belief):
        return 1.0 * (np.arange(len(belief.mean)) == self.arm)


def rows(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("space", [line(9), line(5000), {"x": kb.Real(0, 1)}])
def test_a_forecast_is_of_the_result_by_the_results_received(space, direction):
    x, y = np.array([0, 1.0]), np.array([0.3, -0.5])
    bandit = kb.Bandit(space, model=stated(), policy=kb.UCB(2.0), direction=direction, rng=0)
    bandit.observe_table({"x": x, "reward": y})
    for trial in bandit.ask_batch(4):
        dense = Dense(matern52(0.2), x, y, 0.01, [trial.params["x"]])
        assert trial.forecast == pytest.approx((dense.mean[0], np.hypot(dense.std[0], 0.1)), abs=1e-7)


def test_the_forecasts_of_a_learned_model_are_about_as_good_as_they_claim():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, direction="minimize", rng=0)
    play(bandit, lambda x: 500 - 40 * hill(x), 220, noise=4.0)
    errors = [(trial.reward - trial.forecast.mean) / trial.forecast.std for trial in bandit.trials[20:]]
    assert np.mean(errors) == pytest.approx(0, abs=0.25)
    assert np.std(errors) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("objective", ["sold", "-sold", "x * sold - cost"])
def test_with_metrics_a_forecast_is_of_the_objective(objective):
    bandit = kb.Bandit(line(9), metrics=["sold", "cost"], objective=objective, rng=0)
    bandit.run(lambda x: {"sold": 10 + hill(x), "cost": 3 * x}, 12)
    expected = bandit.predict().mean
    trial = bandit.ask()
    assert trial.forecast.mean == pytest.approx(expected[trial.arm], rel=1e-3)


def test_a_forecast_keeps_to_the_context_and_to_the_bounds():
    bandit = kb.Bandit(line(3), context={"age": kb.Real(0, 1)}, model=kb.Model(bounds=(0, 0.8)), rng=0)
    for age in np.linspace(0, 0.8, 12):
        bandit.observe(1, age, context={"age": age})
    middle, beyond = (bandit.ask(context={"age": age}, available=[1]).forecast.mean for age in (0.3, 0.9))
    assert (middle, beyond) == pytest.approx((0.3, 0.8), abs=0.01)


def test_what_was_not_asked_or_not_known_has_no_forecast():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, baseline={"x": 0.2}, rng=0)
    first, second = bandit.ask_batch(2)
    assert (first.forecast, first.reason, second.reason) == (None, "the baseline", "initial exploration")
    observed = bandit.observe({"x": 0.9}, 1.0)
    assert (observed.forecast, observed.reason) == (None, None)
    moved = bandit.ask()
    assert moved.forecast
    bandit.tell(moved, 2.0, params={"x": 0.123})
    assert moved.forecast is None


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        (20, "a replicate of the likely best"),
        (0, "a replicate, to reduce the uncertainty"),
        (18, "close to the likely best"),
        (1, "exploration, in case the model is wrong"),
        (90, "uncertain and promising"),
    ],
)
def test_the_reason_suits_the_choice(arm, reason):
    bandit = kb.Bandit(line(101), model=stated(), policy=Plays(arm))
    for told, reward in {0: -1.0, 15: 0.9, 20: 1.0, 25: 0.9, 40: -1.0}.items():
        bandit.observe(told, reward, n=50)
    assert bandit.ask().reason == reason


def test_an_untried_peak_between_results_is_the_likely_best():
    bandit = kb.Bandit(line(101), model=stated(), policy=kb.UCB(0.0))
    for arm, reward in {40: 0.5, 48: 1.0, 52: 1.0, 60: 0.5}.items():
        bandit.observe(arm, reward, n=50)
    trial = bandit.ask()
    assert (trial.arm, trial.reason) == (50, "the likely best")


def test_under_limits_the_best_is_the_best_within_them():
    bandit = kb.Bandit(line(5), metrics=["speed", "heat"], objective="speed", constraints="heat <= 0.6", rng=0)
    rng = np.random.default_rng(0)
    bandit.run(lambda x: {"speed": x + rng.normal(0, 0.02), "heat": x + rng.normal(0, 0.02)}, 40)
    assert {trial.arm for trial in bandit.trials[20:] if trial.reason == "a replicate of the likely best"} == {2}


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_explains_itself(name):
    bandit = kb.Bandit(line(15), model=stated(), policy=POLICIES[name], rng=0)
    play(bandit, hill, 12, 0.1)
    assert all(trial.reason and trial.forecast.std >= 0.1 for trial in bandit.trials)


def test_they_are_stored_and_a_frame_has_them_on_request(location):
    with kb.Bandit({"reason": kb.Real(0, 1)}, storage=location, rng=0) as bandit:
        play(bandit, lambda reason: hill(reason), 6, 0.1)
    with kb.Bandit.load(location) as again:
        frame = again.trials.to_frame(explain=True)
        assert "forecast" not in again.trials.to_frame()
    assert frame["trial_reason"].tolist() == [trial.reason for trial in bandit.trials]
    assert frame[["forecast", "forecast_std"]].values[1:].tolist() == [list(t.forecast) for t in bandit.trials[1:]]


@pytest.fixture
def lab(cli):
    rng = np.random.default_rng(0)
    with kb.Bandit({"x": kb.Real(0, 1), "idle": kb.Real(0, 1)}, storage="s.db", rng=0) as bandit:
        x, idle = rng.random((2, 30))
        bandit.observe_table({"x": x, "idle": idle, "reward": 80 * hill(x) + rng.normal(0, 2, 30)})
    return cli


@pytest.mark.parametrize("name", ["batch.csv", "batch.xlsx"])
def test_an_explained_sheet_can_be_written_again(lab, name):
    lab("ask s.db -n 2 --explain --out", name)
    lab("ask s.db --pending --out", name)
    assert [trial["id"] for trial in lab("ask s.db --pending --json")] == [30, 31]


def test_an_explained_sheet_is_told_as_any_other(lab):
    asked = lab("ask s.db -n 2 --explain --out batch.csv --json")
    sheet = rows("batch.csv")
    for row, trial in zip(sheet, asked, strict=True):
        assert row["reason"] == trial["reason"]
        assert float(row["forecast"]) == pytest.approx(trial["forecast"]["mean"], rel=1e-3)
        assert float(row["forecast_std"]) == pytest.approx(trial["forecast"]["std"], rel=1e-2)
    with open("batch.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([sheet[0], *((row | {"reward": 79}).values() for row in sheet)])
    lab("tell s.db batch.csv")
    told = lab("export s.db --json")[-1]
    assert told["reward"] == 79
    assert not {"notes", "sem", "forecast", "reason"} & set(told)
    lab("export s.db --explain --out all.csv")
    assert [row["reason"] for row in rows("all.csv")[-3:]] == ["", *(trial["reason"] for trial in asked)]


def test_a_column_of_the_labs_own_reasons_is_kept(lab):
    Path("log.csv").write_text("x,idle,reward,reason\n0.6,0.5,80,the customer asked\n")
    lab("tell s.db log.csv")
    assert lab("export s.db --json")[-1]["notes"] == {"reason": "the customer asked"}


def test_status_gives_the_verdict_and_the_latest_reason(lab):
    (trial,) = lab("ask s.db --explain --json")
    with kb.Bandit.load("s.db") as bandit:
        diagnosis = bandit.diagnose()
    words = lab("status s.db")
    assert diagnosis.verdict in words
    assert "What matters most for reward: x (100%)." in words
    assert f"Why the latest trial was chosen: {trial['reason']}." in words
    figures = lab("status s.db --json")["diagnosis"]
    assert (figures["trusted"], figures["noise"]) == (True, diagnosis.noise)
