"""Several metrics, limits and fronts, through sheets, programs, `status` and the report."""

import sys
from pathlib import Path

import pytest
from test_cli import fill, put, rows, trials
from test_cli_sheets import refused

HEADER = "temperature,solvent,yield,cost\n"
LOG = HEADER + "".join(
    f"{t},{s},{t / 2 + 9 * i},{t / 20 + i}\n" for t in (40, 60, 80) for i, s in enumerate(["a", "b"])
)


@pytest.fixture
def new(cli):
    put("log.csv", LOG)
    return lambda *options, name="s.db": cli(
        f"new {name} --arms log.csv --metric yield --metric cost --seed 0", *options
    )


def metrics():
    return [trial.metrics for trial in trials()]


def test_a_sheet_has_a_column_for_each_and_may_be_filled_in_twice(cli, new):
    assert "yield - 0.1 * cost" in new("--objective", "yield - 0.1 * cost", "--constraint", "temperature < 80")
    cli("ask s.db -n 3 --out b.csv")
    assert list(rows("b.csv")[0]) == ["trial", "check", "temperature", "solvent", "yield", "cost"]
    fill("b.csv", {"yield": "30"}, {"yield": "failed", "cost": "2"}, {"yield": "failed"})
    cli("tell s.db b.csv")
    fill("b.csv", {"cost": "4"})
    assert "not been told" in refused(cli, "ask s.db --out b.csv")
    assert cli("tell s.db b.csv --json")["told"] == 1
    assert metrics() == [{"yield": 30, "cost": 4}, None, None]
    assert [(trial.state, trial.notes) for trial in trials()[1:]] == [("failed", {"cost": 2}), ("failed", {})]
    fill("b.csv", {"cost": "5"})
    assert "--amend" in refused(cli, "tell s.db b.csv")
    cli("tell s.db b.csv --amend")
    assert trials()[0].reward == 29.5


def test_a_log_that_gains_a_metric_or_a_correction_adds_no_trial(cli, new):
    new("--objective", "yield")
    put("half.csv", "\n".join(line.rpartition(",")[0] for line in LOG.splitlines()))
    cli("tell s.db half.csv")
    assert "no column for cost" in cli.err
    cli("tell s.db log.csv")
    assert cli("tell s.db log.csv --json")["duplicate"] == 6
    put("log.csv", LOG.replace("30.0,3.0", "30.0,3.5"))
    assert "row 4" in refused(cli, "tell s.db log.csv")
    cli("tell s.db log.csv --amend")
    assert len(metrics()) == 6 and metrics()[2] == {"yield": 30, "cost": 3.5}


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_each_metric_has_its_own_count_and_error_and_an_export_keeps_them(cli, new, name):
    new("--objective", "yield")
    put("day.csv", "temperature,solvent,yield,yield sd,n,cost,cost n\n40,a,30,2,4,7,1\n60,a,35,,4,,\n")
    assert "yield" in cli("tell s.db day.csv --dry-run")
    cli("tell s.db day.csv")
    assert [(trial.n, trial.sem) for trial in trials()] == [({"yield": 4, "cost": 1}, {"yield": 1}), (4, None)]
    cli("export s.db --out", name)
    new("--objective", "yield", name="t.db")
    cli("tell t.db", name)
    assert trials("t.db") == trials()
    put("day.csv", "temperature,solvent,yield,cost,sem\n40,a,30,2,1\n")
    assert "'yield sem'" in refused(cli, "tell s.db day.csv")


def test_one_result_takes_its_metrics_as_options(cli, new):
    new("--objective", "yield")
    cli("ask s.db")
    assert "--metric yield=3" in refused(cli, "tell s.db --trial 0 --reward 3")
    cli("tell s.db --trial 0 --metric yield=3 --metric cost=1")
    assert metrics() == [{"yield": 3, "cost": 1}]
    assert cli("predict s.db --metric cost --json")["points"][0]["mean"] == pytest.approx(1)


def test_status_and_the_report_say_what_is_within_the_limits(cli, new):
    new("--objective", "yield", "--constraint", "cost <= 0.1")
    for _ in range(3):
        cli("tell s.db log.csv --force")
    assert "no point is known to meet the constraints" in cli("status s.db")
    cli("report s.db")
    assert "no point is known" in Path("report.html").read_text(encoding="utf-8")
    cli("update s.db --constraint", "cost <= 3.5 and solvent != 'a'")
    status = cli("status s.db --json")
    assert status["best"]["params"] == {"temperature": 40, "solvent": "b"} and status["best"]["probability"] > 0.9
    assert "meets all constraints is over 99%" in cli("status s.db")
    cli("report s.db")
    assert "cost at most 3.5" in Path("report.html").read_text(encoding="utf-8")


def test_status_and_the_report_show_the_front(cli, new):
    new("--objective", "yield", "--objective=-cost")
    for _ in range(2):
        cli("tell s.db log.csv --force")
    front = cli("status s.db --json")["front"]
    assert [round(choice["metrics"]["yield"]) for choice in front] == [49, 40, 30, 20]
    assert "-cost: -5" in cli("status s.db")
    cli("report s.db")
    assert 'id="front"' in Path("report.html").read_text(encoding="utf-8")


def test_run_reads_a_line_of_json_and_keeps_to_a_space_file(cli):
    settings = 'objective = "rate"\nconstraints = ["p99 <= 60", "x >= 0.1"]\nbaseline = {x = 0.2}\nmax_step = 0.3\n'
    put(
        "space.toml",
        settings + "[metrics]\nrate = {}\np99 = {bounds = [0, inf]}\n[parameters]\nx = {low = 0, high = 1}\n",
    )
    put("p.py", "import json, sys; x = float(sys.argv[1]); print(json.dumps({'rate': x, 'p99': 100 * x, 'host': 'a'}))")
    cli("new s.db --space space.toml --seed 0")
    status = cli("run s.db --rounds 14 --json --", sys.executable, "-S", "p.py", "{x}")
    assert 0.5 < status["best"]["params"]["x"] <= 0.6 and status["failed"] == 0


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("3.5", "not a JSON object"),
        ('{"x": 1}', "none of the keys"),
        ('{"cost": NaN}', "not a finite"),
        ("{" * 9, "JSON"),
    ],
)
def test_a_line_that_holds_no_metrics_fails_its_trial(cli, new, line, problem):
    new("--objective", "yield")
    put("line.txt", line)
    cli("run s.db --rounds 1 -- sh -c", "cat line.txt", "{temperature}", "{solvent}", code=1)
    assert problem in cli.err and trials()[0].state == "failed"


def test_a_reward_is_named_in_a_constraint_as_in_its_column(cli):
    put("log.csv", LOG)
    options = "--reward yield --ignore cost --baseline temperature=40 --baseline solvent=a --safe --constraint"
    cli("new s.db --arms log.csv " + options, "yield >= 10")
    cli("ask s.db -n 2")
    assert "Why the latest trial was chosen: the baseline, as no other" in cli("status s.db")
