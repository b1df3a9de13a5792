"""What `run` makes of time: timeouts as bounds, budgets, and the notes that it keeps."""

import json
import os
import sys

import pytest
from test_cli import put, trials

from kernelbandits import AtLeast, AtMost
from kernelbandits.cli import program

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses sh")
SLOW = "exec sleep 100"
PRINTS = r'BEGIN { s = (ARGV[1] - 1) * 0.6; if (s > 0.3) exit 1; printf "{\"y\": %f, \"seconds\": %f}", s, s + 0.001 }'


@pytest.fixture
def new(cli, monkeypatch):
    monkeypatch.setattr(program, "_SIGNAL_LAG", 0)
    put("space.toml", "[parameters]\nx = { low = 1, high = 2 }\n")
    return lambda options, *more: cli(f"new s.db --space space.toml --seed 0 {options}", *more)


@pytest.fixture
def run(cli):
    """Trial i runs the i-th script, and any later ones the last."""

    def run(options, *scripts, code=0, more=()):
        cases = " ".join(f"{id}) {script};;" for id, script in enumerate(scripts))
        script = f"case $0 in {cases} *) {scripts[-1]};; esac"
        return cli(f"run s.db {options}", *more, "--", "sh", "-c", script, "{trial}", "{x}", code=code)

    return run


def outcomes():
    return [trial.metrics or trial.reward or trial.state for trial in trials()]


@pytest.mark.parametrize(
    ("name", "limit"),
    [("seconds", 0.3), ("wallTime", 0.3), ("time [ms]", 300), ("runtime_ms", 300), ("minutes", 0.005)],
)
def test_a_timeout_is_a_bound_on_a_time_and_no_failure(cli, new, run, name, limit):
    new("--minimize --reward", name)
    run("--rounds 2 --timeout 0.3 --max-failures 1", SLOW)
    assert outcomes() == [AtLeast(limit)] * 2
    assert cli.err.count("is taken for the program's duration") == 1


@pytest.mark.parametrize(
    ("options", "more", "outcome"),
    [
        ("--reward loss --minimize", [], "failed"),
        ("--reward cpu_time --minimize", [], "failed"),
        ("--reward time", [], "failed"),
        ("--reward seconds --minimize", ["--duration", ""], "failed"),
        ("--reward y --minimize", ["--duration", "y"], AtLeast(0.1)),
        ("--metric y --metric seconds --objective y", [], {"seconds": AtLeast(0.1)}),
        ("--metric y --metric seconds --objective y --cost seconds", [], {"seconds": AtLeast(0.1)}),
        ("--metric y --metric seconds --objective y --constraint seconds<0.05", [], {"seconds": AtLeast(0.1)}),
    ],
)
def test_which_result_is_the_duration(new, run, options, more, outcome):
    new(options)
    run("--rounds 1 --timeout 0.1", SLOW, more=more, code=int(outcome == "failed"))
    assert outcomes() == [outcome]


def test_a_time_that_is_something_else_takes_back_its_bounds(cli, new, run):
    new("--reward time --minimize")
    run("--rounds 3 --timeout 1", SLOW, "echo 500", SLOW)
    assert outcomes() == ["failed", 500, "failed"] and "is not the program's duration" in cli.err


@pytest.mark.parametrize(("printed", "outcome"), [((0.1, 0.6, 1.2), AtLeast(2)), ((0.9, 1.0, 0.95), "failed")])
def test_any_reward_is_the_duration_once_the_trials_show_it(new, run, printed, outcome):
    new("--reward y --minimize")
    scripts = [f"sleep {seconds}; echo {value}" for seconds, value in zip((0.1, 0.6, 1.2), printed, strict=True)]
    run("--rounds 4 --timeout 2", SLOW, *scripts)
    assert outcomes() == [outcome, *printed]


def test_a_time_that_is_not_printed_is_measured(new, run):
    new("--metric y --metric time_ms --objective y")
    run(
        "--rounds 4",
        """sleep 0.2; echo '{"y": "<3"}'""",
        """echo '{"y": 1, "time_ms": null}'""",
        "echo done",
        "echo {}",
    )
    first = trials()[0]
    assert first.metrics == {"y": AtMost(3), "time_ms": pytest.approx(1000 * first.notes["duration"])}
    assert first.notes["duration"] >= 0.2 and outcomes()[1:] == [{"y": 1}, "failed", "failed"]


def test_a_program_that_is_only_timed_need_print_nothing(cli, new, run):
    new("--reward seconds --minimize")
    run("--rounds 4", "echo done", "echo 'seconds: >60'", "echo nan", "exit 3")
    assert outcomes() == [trials()[0].notes["duration"], AtLeast(60), "failed", "failed"]
    assert "its measured duration is recorded" in cli.err


def test_asks_keep_within_the_timeout_where_the_cost_is_the_time(new, run):
    new("--metric y --metric seconds --objective y --cost seconds")
    run("--rounds 16 --timeout 0.3", f"""awk '{PRINTS}' $1 || {SLOW}""")
    assert sum("y" not in trial.metrics for trial in trials()) <= 6


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_notes_are_kept_and_survive_an_export(cli, new, name):
    new("--reward y")
    record = {
        "y": 2,
        "loss": 1e-120,
        "ok": True,
        "trial": "=1",
        " a\nb ": [1, None],
        "duration": "\ud800",
        "": 1,
        "n": 3,
    }
    put(
        "p.py",
        f"import sys\nprint('x' * 5000, 'a\\0\\t\"b\",c\\rd', sep='\\n')\nprint({json.dumps(record)!r})\n"
        "sys.exit(None if sys.argv[1] == '0' else 'out of memory')",
    )
    cli("run s.db --rounds 2 --", sys.executable, "p.py", "{trial}", "{x}")
    told, failed = trials()
    others = {"loss": 1e-120, "ok": "true", "trial": "=1", "a b": "[1, null]", "printed duration": "\\ud800", "n": 3}
    assert told.notes == others | {"duration": told.notes["duration"], "stdout": told.notes["stdout"]}
    assert len(told.notes["stdout"]) == 1000 and told.notes["stdout"].endswith(json.dumps(record))
    assert (failed.state, failed.notes["stderr"]) == ("failed", "out of memory") and failed.notes["duration"] > 0
    cli(f"export s.db --out {name}")
    assert cli(f"tell s.db {name} --json")["duplicate"] == 2 and trials() == [told, failed]


def test_a_budget_is_in_the_units_of_the_cost_and_counts_earlier_runs(cli, new, run):
    new("--metric y --metric minutes --objective y --cost minutes")
    cli("tell s.db --set x=1 --metric y=1 --metric minutes=10")
    script = """echo '{"y": 1, "minutes": 10}'"""
    for options, played, spent in [("35", 3, 30), ("35", 0, 30), ("1h --workers 4", 3, 60), ("20 --more", 2, 20)]:
        done = run(f"--json --budget {options}", script)
        assert (done["played"], done["spent"], done["stopped"]) == (played, spent, "budget")
    assert run("--json --budget 9h --rounds 1 --more", script)["stopped"] == "rounds"


def test_failed_trials_are_paid_for(new, run):
    new("--reward y --cost 2")
    assert run("--json --budget 7", "exit 1", "echo 1")["spent"] == 6
    assert outcomes() == ["failed", 1, 1]


def test_with_no_cost_the_budget_is_of_the_programs_durations(new, run):
    new("--reward y")
    spent = run("--json --budget 0.5s", "sleep 0.2; exit 1", "sleep 0.2; echo 1")["spent"]
    durations = [trial.notes["duration"] for trial in trials()]
    assert sum(durations[:-1]) < 0.5 <= sum(durations) == pytest.approx(spent)
    assert run("--json --budget 0.5", "echo 1")["played"] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--rounds N or --budget"),
        ("--budget soon", "such as 90s"),
        ("--budget 0", "--budget must be"),
        ("--budget 2h", "no clear unit of time"),
        ("--rounds 1 --duration z", "--duration: unknown name 'z'"),
        ("--budget 5", "have cost nothing"),
    ],
)
def test_a_run_that_could_not_end_as_meant_is_refused(new, run, options, cause):
    new("--metric y --metric gpu_hours --objective y --cost 2*gpu_hours")
    assert cause in run(options, """echo '{"y": 1}'""", code=2)


def test_a_program_is_not_passed_what_is_inactive(cli):
    put("space.toml", '[parameters]\nopt = ["a", "b"]\nm = { values = [1, 2], when = "opt == \'a\'" }\n')
    cli("new s.db --space space.toml --reward y --no-repeats")
    assert "cannot leave out m" in cli("run s.db --rounds 3 -- sh -c", "echo {opt} {m}", code=2) and not trials()
    cli("run s.db --rounds 3 -- sh -c", "echo $#", "sh", "{opt}", "--m", "{m}")
    assert sorted((trial.params["opt"], trial.reward) for trial in trials()) == [("a", 3), ("a", 3), ("b", 1)]
