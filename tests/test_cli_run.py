"""`run`, on real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kernelbandits as kb
from kernelbandits.cli import main
from kernelbandits.cli.template import Template

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses sh and signals")
HANG = ["sh", "-c", "if [ $0 -lt 2 ]; then echo $1; else sleep 100 & echo $! > $0.tmp; mv $0.tmp $0.pid; wait; fi"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    kb.Bandit({"x": kb.Real(0, 1)}, storage="s.db", rng=0).close()


def run(options, *command, study="s.db"):
    with pytest.raises(SystemExit) as ending:
        main(["run", study, *options.split(), "--", *command])
    return ending.value.code


def trials(study="s.db"):
    with kb.Bandit.load(study) as bandit:
        return list(bandit.trials)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ended(pid_file):
    """A zombie has ended too: in a container, nothing may reap it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", Path(pid_file).read_text().strip()], capture_output=True)
    return state.stdout.strip()[:1] in (b"", b"Z")


def test_rounds_are_a_total_without_past_results():
    with kb.Bandit.load("s.db") as bandit:
        bandit.observe({"x": 0.5}, 0.5)
        bandit.ask()
    for options, told in [("4 --workers 3", 5), ("4", 5), ("5", 6), ("1 --more", 7)]:
        assert run(f"--rounds {options}", "echo", "{x}") == 0
        assert sum(t.reward == t.params["x"] for t in trials()) == told
    assert trials()[1].state == "pending"
    run("--rounds 1 --more --pending", "echo", "{x}")
    assert [t.state for t in trials()] == ["told"] * 8
    assert os.listdir() == ["s.db"]


@pytest.mark.parametrize(
    ("script", "reward"),
    [
        (r"head -c 20000000 /dev/zero; head -c 999999 /dev/zero >&2; printf '\377\376\n2.5\r\n\n'", 2.5),
        (r"printf '10%%\r\033[1mreward: -1e-3\033[0m'", -0.001),
        ("sleep 100 & echo 1", 1),
        ("echo 1; exit 3", None),
        ("echo 1; kill -9 $$", None),
        ("echo nan", None),
        ("echo 1; echo error 42", None),
        ("cat", None),
    ],
)
def test_output(script, reward):
    assert run("--rounds 1", "sh", "-c", script, "{x}") == 0
    assert [(t.state, t.reward) for t in trials()] == [("failed" if reward is None else "told", reward)]


def test_values_are_arguments_and_nothing_else():
    nasty = "$(touch no); {c} 'x'"
    kb.Bandit({"c": kb.Choice([nasty])}, storage="c.db").close()
    run("--rounds 1", "sh", "-c", 'printf %s "$0" > got; echo 1', "{c}", study="c.db")
    assert Path("got").read_text() == nasty and not Path("no").exists()


def test_braces():
    words = ["echo", '{"a":{"b":{x}}}', "{{x}}", "{ print $1 }", "{}", "-T={T [°C]}", "${HOME}"]
    filled = ["echo", '{"a":{"b":0.5}}', "{x}", "{ print $1 }", "{}", "-T=3", "${HOME}"]
    assert Template(words, ["x", "T [°C]"], []).fill({"x": 0.5, "T [°C]": 3}) == filled


@pytest.mark.parametrize("command", [["no-such-program", "{x}"], ["echo", "{xx}"], ["echo", "{x:.2f}"], ["echo {y}"]])
def test_a_bad_command_asks_nothing(command):
    assert run("--rounds 1", *command) == 2
    assert not trials()


@pytest.mark.parametrize("start", ["", "#!/no/such/shell\n", "#!/bin/sh\r\n", "#!/usr/bin/env no-such-shell\n"])
def test_a_program_that_cannot_be_started_fails_no_trial(start, capsys):
    Path("script").write_text(f"{start}echo $1\n")
    Path("script").chmod(0o755)
    assert run("--rounds 20 --workers 2", "./script", "{x}") == 2
    assert "No trial was failed" in capsys.readouterr().err
    assert [t.state for t in trials()] == ["expired"] * 2
    Path("script").write_text("#!/bin/sh\necho $1\n")
    assert run("--rounds 3", "./script", "{x}") == 0
    assert [t.state for t in trials()] == ["told"] * 3


def test_a_reward_that_the_model_refuses_fails_only_its_trial():
    kb.Bandit({"x": kb.Real(0, 1)}, model=kb.Model(kb.Matern(2.5, 0.2), noise=0), storage="exact.db").close()
    assert run("--rounds 2", "sh", "-c", "echo 1e$((300 - 300 * $0))", "{trial}", "{x}", study="exact.db") == 0
    assert [t.state for t in trials("exact.db")] == ["failed", "told"]


def test_a_program_is_given_the_units_of_the_table(cli):
    Path("arms.csv").write_text("heap\n0.50g\n2.0g\n")
    cli("new heap.db --arms arms.csv --reward y --no-repeats")
    run("--rounds 2", "sh", "-c", "echo $0 >> got; echo 1", "Xmx{heap}", study="heap.db")
    assert sorted(Path("got").read_text().split()) == ["Xmx0.50g", "Xmx2.0g"]


def test_other_reasons_to_stop(capsys):
    assert run("--rounds 9 --max-failures 2", "false", "{x}") == 1
    assert len(trials()) == 2
    arms, model = kb.Arms({"x": [0, 1]}), kb.Model(kb.Matern(2.5, 0.1), noise=0.05, norm_bound=2)
    kb.Bandit(arms, repeats=False, storage="exhausted").close()
    kb.Bandit(arms, model=model, storage="tolerance").close()
    for name in ("exhausted", "tolerance"):
        capsys.readouterr()
        assert run("--rounds 99 --tolerance 0.1 --json", "echo", "{x}", study=name) == 0
        assert json.loads(capsys.readouterr().out)["stopped"] == name


def test_a_time_out_ends_the_programs_children():
    assert run("--rounds 1 --timeout 1", *HANG, "2", "{x}") == 0
    assert trials()[0].state == "failed"
    until(lambda: ended("2.pid"))


@pytest.mark.parametrize("number", [signal.SIGINT, 9])
def test_an_ended_run_resumes(location, number):
    kb.Bandit({"x": kb.Real(0, 1)}, storage=location, rng=0).close()
    words = [sys.executable, "-m", "kernelbandits", "run", location, "--rounds", "5", "--workers", "2", "--"]
    with subprocess.Popen([*words, *HANG, "{trial}", "{x}"]) as first:
        try:
            until(lambda: Path("2.pid").exists() and Path("3.pid").exists())
            run("--rounds 4", "echo", "{x}", study=location)
            assert [t.state for t in trials(location)] == ["told", "told", "pending", "pending"]  # left to a live run
        finally:
            first.send_signal(number)
    assert first.returncode == (-9 if number == 9 else 130)
    for name in ("2.pid", "3.pid"):
        if number == 9:
            os.kill(int(Path(name).read_text()), 9)
        until(lambda name=name: ended(name))
    run("--rounds 5", "echo", "{x}", study=location)
    assert [t.reward for t in trials(location)] == [t.params["x"] for t in trials(location)]
    assert len(trials(location)) == 5 and not list(Path().rglob("*-run-*"))


def test_the_example():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    example = Path(__file__).parents[1] / "examples" / "tune_program"
    subprocess.run(["sh", example / "tune.sh", "8"], env=os.environ | {"PATH": path}, check=True)
    stored = trials("xz.db")
    assert [t.state for t in stored] == ["failed" if t.params["lc"] + t.params["lp"] > 4 else "told" for t in stored]
    assert len(stored) == 8 and len({t.reward for t in stored}) > 2
