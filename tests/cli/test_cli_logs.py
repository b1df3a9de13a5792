"""Logs of decisions and of rewards, told as files; and exports of studies whose windows are open."""

import csv
import datetime
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kernelbandits as kb
from kernelbandits.plot.report import render
from kernelbandits.study.ledger.ledger import Ledger

DECISIONS = (
    "key,item,hour,probability,time,version\n007,a,9,0.5,1,c0ffee\n7,1.10,10,0.25,2,c0ffee\nx,b,,0.25,3,c0ffee\n"
)
LOGGED = [("007", "a", 0.5, 1), ("7", "1.10", 0.25, 2), ("x", "b", 0.25, 3)]


def new(path="s.db", space=None, context=True, **settings):
    seen = {"hour": kb.Real(0, 24)} if context else None
    kb.Bandit(space or kb.Arms({"item": ["a", "1.10", "b"]}), context=seen, storage=path, rng=0, **settings).close()


def held(*names, path="s.db"):
    with kb.Bandit.load(path) as bandit:
        values = [
            [trial.params[n] if n in trial.params else getattr(trial, n) for n in names] for trial in bandit.trials
        ]
    return [each[0] if len(names) == 1 else tuple(each) for each in values]


def as_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def tell(cli):
    """Gives the counts that are not 0, or with a `code` the error."""

    def run(text, options="", code=0, name="log.txt"):
        Path(name).write_text(text)
        answer = cli(f"tell s.db {name} {options}" + " --json" * (not code), code=code)
        return answer if code else {key: value for key, value in answer.items() if value and key != "pending"}

    return run


def test_decisions_wait_for_their_rewards_and_count_once(tell):
    new()
    assert [tell(DECISIONS) for _ in "12"] == [{"awaited": 3}, {"duplicate": 3}]
    assert held("key", "item", "probability", "time") == LOGGED
    assert held("state", "notes") == [("pending", {"version": "c0ffee"})] * 3
    assert tell("key,reward\n7,1\n007,0\n7,1\n") == {"told": 2, "duplicate": 1}
    assert tell(DECISIONS) == {"duplicate": 3}
    assert held("reward") == [0, 1, None]


def test_the_summary_counts_each_kind_of_row(tell, cli):
    new()
    tell(DECISIONS)
    Path("more.csv").write_text("key,item,hour,probability,reward\nx,b,,0.25,\ny,a,1,0.5,1\nz,a,1,0.5,\nq,,,,1\n")
    assert cli("tell s.db more.csv --skip-unknown").splitlines() == [
        "Recorded 1 result.",
        "New decisions that await their rewards: 1 row.",
        "Already in the study: 1 row.",
        "Skipped, because no decision has the key: 1 row.",
    ]


def test_json_lines_may_mix_decisions_and_rewards_in_any_order(tell):
    new()
    log = as_lines(
        {"key": "7", "reward": True},
        {"key": "007", "params": {"item": "a"}, "context": {"hour": 9}, "probability": 0.5, "time": 1},
        {"key": 7, "arm": 1, "context": {"hour": 10}, "probability": 0.25, "time": 2},
        {"key": "x", "item": "b", "context": None, "probability": 0.25, "time": 3, "reward": 0},
    )
    assert [tell(log) for _ in "12"] == [{"told": 2, "awaited": 1, "joined": 1}, {"duplicate": 4}]
    assert held("key", "item", "probability", "time") == LOGGED
    assert held("reward", "notes") == [(None, {}), (1, {}), (0, {})]


def test_parquet_with_long_keys_timestamps_and_vectors(cli):
    space, seen = kb.Arms({"x": [1 / 3, 2 / 3]}), {"user": kb.Vector(2)}
    kb.Bandit(space, context=seen, storage="s.db").close()
    moment = datetime.datetime(2031, 5, 17, tzinfo=datetime.UTC)
    columns = {
        "key": [2**62 + 1, 2**62 + 2],
        "x": pa.array([1 / 3, 2 / 3], pa.float32()),
        "user": [[0.5, 1.0], [0.25, None]],
        "probability": pa.array([0.1, 0.9], pa.float32()),
        "time": [moment] * 2,
    }
    pq.write_table(pa.table(columns), "log.parquet")
    assert cli("tell s.db log.parquet --json")["awaited"] == 2
    Path("paid.csv").write_text(f"key,reward\n{2**62 + 2},3\n")
    cli("tell s.db paid.csv")
    days = moment.timestamp() / 86_400
    assert held("arm", "probability", "time", "reward") == [(0, 0.1, days, None), (1, 0.9, days, 3)]
    assert held("context")[1] == {"user": [0.25, None]}


@pytest.mark.parametrize("option", ["--key request", "--column key=request"])
def test_columns_may_have_other_names(tell, option):
    new(context=False)
    assert tell("request,arm,p,at\nr,2,0.5,4\n", f"{option} --column probability=p --column time=at") == {"awaited": 1}
    remembered = option if "column" in option else ""
    assert tell("request,click\nr,1\n", f"{remembered} --column reward=click") == {"told": 1}
    assert held("key", "item", "probability", "time", "reward", "notes") == [("r", "b", 0.5, 4, 1, {})]


def test_a_table_that_has_the_keys_of_the_study_is_a_log(tell):
    new()
    tell(DECISIONS)
    assert tell("key,item,hour,reward\n007,a,9,1\nnew,a,9,1\n") == {"told": 2}
    assert held("key", "reward") == [("007", 1), ("7", None), ("x", None), ("new", 1)]


def test_metrics_may_come_one_by_one(tell):
    new(context=False, metrics=["click", "spend"], objective="click * spend")
    tell("key,item,probability\nk,a,0.5\n")
    assert [tell(text) for text in ("key,click\nk,1\n", "key,spend\nk,4\n")] == [{"told": 1}] * 2
    assert held("metrics") == [{"click": 1, "spend": 4}]


def test_rewards_close_the_windows_that_have_passed(tell):
    new(context=False, expire_after=10, default_reward=0)
    assert tell("key,item,probability,time\na,a,0.5,0\nb,b,0.5,1\nc,b,0.5,20\nd,b,0.5,21\n") == {"awaited": 4}
    assert held("state") == ["pending"] * 4
    assert tell("key,reward,time\nb,1,5\nd,1,22\n") == {"told": 2}
    assert held("reward", "is_early", "time") == [(0, False, 0), (1, False, 1), (None, False, 20), (1, True, 21)]
    assert tell("key,item,probability,time,reward\ne,a,0.5,2,\n") == {"expired": 1}
    assert tell("key,reward\na,1\n") == {"told": 1}
    assert held("reward") == [1, 1, None, 1, 0]


def test_late_rewards_that_repeat_cost_few_passes_over_the_study(tell, monkeypatch):
    new(context=False, expire_after=1, default_reward=0)
    tell("key,arm,probability,time,reward\n" + "".join(f"{key},0,0.5,{key},\n" for key in range(100)))
    passes, recount = [], Ledger.recount
    monkeypatch.setattr(Ledger, "recount", lambda ledger: passes.append(recount(ledger)))
    assert tell("key,reward\n" + "".join(f"{key},1\n" * 2 for key in range(50))) == {"told": 50, "duplicate": 50}
    assert len(passes) < 5


def test_a_dry_run_shows_the_rows_and_records_nothing(tell, cli):
    new(expire_after=1, default_reward=0)
    rows = tell(DECISIONS + "x,b,,0.25,3,c0ffee\n", "--dry-run")["rows"]
    assert [(row["key"], row["effect"]) for row in rows[2:]] == [("x", "awaited"), ("x", "duplicate")]
    assert "probability" in cli("tell s.db log.txt --dry-run")
    assert held("key") == []


def test_amend_corrects_a_reward_and_leaves_a_retraction(tell, cli):
    new()
    tell(DECISIONS)
    tell("key,reward\n007,1\n7,1\n")
    cli("retract s.db --trial 1")
    again = "key,reward\n007,5\n7,1\nx,2\n"
    assert "add --amend" in tell(again, code=2)
    assert "Row 2 has the same key" in tell(again + "007,6\n", "--amend", code=2)
    assert tell(again, "--amend") == {"amended": 1, "duplicate": 1, "told": 1}
    assert held("reward") == [5, None, 2]


def test_an_unknown_key_is_refused_or_skipped(tell):
    new()
    tell(DECISIONS)
    error = tell("key,reward\n7,1\n07,1\n", code=2)
    assert all(part in error for part in ("row 3", "'07'", "--skip-unknown"))
    assert held("reward") == [None] * 3
    assert tell("key,reward\n7,1\n07,1\n", "--skip-unknown") == {"told": 1, "skipped": 1, "unknown": ["07"]}


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("k,b,,0.5,1", "", "item = a. Give each decision its own key"),
        (",a,,0.5,1", "", "row 4, column 'key': the key is blank"),
        ("1.23457E+15,a,,0.5,1", "", "a spreadsheet has shortened"),
        ("m,a,,0,1", "", "row 4, column 'probability'"),
        ("m,a,,high,1", "", "row 4, column 'probability'"),
        ("m,,,0.5,1", "", "row 4, column 'item': the cell is blank"),
        ("m,,3,0.5,1", "", "row 4, column 'arm': an arm's index"),
        ("m,zzz,,0.5,1", "", "--outside"),
        ("m,a,,0.5,", "", "row 4, column 'time': the cell is blank"),
        ("m,a,,0.5,1", "--force", "each key counts once"),
    ],
)
def test_a_bad_row_refuses_the_log(tell, row, options, cause):
    new(context=False)
    assert cause in tell(f"key,item,arm,probability,time\nk,a,,0.5,1\nl,a,,0.5,1\n{row}\n", options, code=2)
    assert held("key") == []


def test_an_export_does_not_replace_a_log_that_was_not_told(cli):
    new(context=False)
    Path("log.csv").write_text("key,item,probability,reward\nk,a,0.5,\n")
    assert "has not been told" in cli("export s.db --out log.csv", code=2)


# Sheets that are no logs.


def test_probabilities_without_keys_are_kept(tell):
    new(context=False)
    assert [tell("arm,probability,reward\n0,0.5,1\n2,0.25,3\n") for _ in "12"] == [{"told": 2}, {"duplicate": 2}]
    assert held("item", "probability", "key", "notes") == [("a", 0.5, None, {}), ("b", 0.25, None, {})]


@pytest.mark.parametrize(
    ("cell", "note", "options"), [("85", 85, ""), ("85%", "85%", ""), ("0.5", 0.5, "--column probability=")]
)
def test_a_labs_own_key_and_probability_stay_notes(tell, cli, cell, note, options):
    new(context=False)
    assert tell(f"key,item,probability,reward\nC,a,{cell},1\nC,b,{cell},2\n", options) == {"told": 2}
    cli("export s.db --out all.csv")
    new("t.db", context=False)
    assert [cli(f"tell {study} all.csv --json")["told"] for study in ("s.db", "t.db")] == [0, 2]
    for path in ("s.db", "t.db"):
        assert held("key", "probability", "notes", path=path) == [(None, None, {"key": "C", "probability": note})] * 2


def test_a_sheet_that_was_told_by_its_key_does_not_count_again_as_a_log(tell):
    new(context=False)
    tell("visitor,item,reward\nu,a,1\n", "--key visitor")
    assert tell("visitor,item,probability,reward\nu,a,0.5,1\nv,a,0.5,1\n") == {"told": 1, "duplicate": 1}


# Exports.


@pytest.fixture(params=[0, 2], ids=["all open", "some closed"])
def closed(request, cli):
    """The number of trials whose windows have closed. Two more are open, and the first of those has paid."""
    new(context=False, expire_after=10, default_reward=0)
    times = [0, 1, 20, 21][2 - request.param :]
    rows = "".join(f"{time:03},{'ab'[time % 2]},0.5,{time},{'' if time % 2 else 1}\n" for time in times)
    Path("log.csv").write_text("key,item,probability,time,reward\n" + rows)
    cli("tell s.db log.csv")
    return request.param


def test_an_open_window_is_exported_as_pending(cli, closed):
    rows = list(csv.DictReader(cli("export s.db").splitlines()))[closed:]
    shown = [(row["state"], row["reward"], row["early_reward"]) for row in rows]
    assert shown == [("pending", "", "1.0"), ("pending", "", "")]
    early = cli("export s.db --json")[closed]
    assert (early["state"], early["reward"], early["notes"]) == ("pending", None, {"early_reward": 1})
    with kb.Bandit.load("s.db") as bandit:
        assert f"{closed} with a result, 2 pending" in render(bandit, title="", reward="click")


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_changes_nothing_in_its_own_study(cli, closed, name):
    before = held("state", "reward", "time", "notes", "key", "probability")
    cli(f"export s.db --out {name}")
    assert cli(f"tell s.db {name} --json")["told"] == 0
    assert held("state", "reward", "time", "notes", "key", "probability") == before
    cli(f"export s.db --out {name}")


@pytest.mark.parametrize("options", ["", "--past", "--column key=key"])
def test_another_study_takes_an_exports_keys_and_no_early_reward(cli, closed, options):
    cli("export s.db --out all.csv")
    new("t.db", context=False, expire_after=10, default_reward=0)
    assert [cli(f"tell t.db all.csv {options} --json")["told"] for _ in "12"] == [closed, 0]
    expected = [("000", 0.5, 1, {}), ("001", 0.5, 0, {})][:closed]
    assert held("key", "probability", "reward", "notes", path="t.db") == expected


def test_an_exported_key_of_another_decision_is_refused(tell, cli):
    new(context=False)
    tell("key,item,probability\nk,a,0.5\n")
    export = "trial,state,item,reward,key\n4,told,b,1,k\n"
    assert "another decision" in tell(export, code=2)
    assert tell(export, "--column key=") == {"told": 1}
    assert held("key", "reward", "notes") == [("k", None, {}), (None, 1, {"key": "k"})]
