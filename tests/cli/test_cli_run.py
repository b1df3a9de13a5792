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
from kernelbandits.cli import main, program
from kernelbandits.cli.template import Template

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses sh and signals")
HANG = ["sh", "-c", "if [ $0 -lt 2 ]; then echo $1; else sleep 100 & echo $! > $0.tmp; mv $0.tmp $0.pid; wait; fi"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(program, "_SIGNAL_LAG", 0, raising=False)  # so that failures are quick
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
    assert run("--rounds 1", "sh", "-c", script, "{x}") == (1 if reward is None else 0)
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
    assert run("--rounds 1 --timeout 1", *HANG, "2", "{x}") == 1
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


def test_numbers_are_passed_in_positional_digits(cli):
    kb.Bandit({"small": kb.Real(-1e-5, -1e-6), "large": kb.Choice([-2.5e17, -1e22])}, storage="n.db", rng=0).close()
    script = (
        "import argparse as a; p = a.ArgumentParser(); p.add_argument('-x', type=float, nargs=2); x = p.parse_args().x"
    )
    assert (
        run(
            "--rounds 2",
            sys.executable,
            "-Sc",
            f"{script}; print(x[0] * x[1])",
            "-x",
            "{small}",
            "{large}",
            study="n.db",
        )
        == 0
    )
    assert [t.reward for t in trials("n.db")] == [t.params["small"] * t.params["large"] for t in trials("n.db")]
    Path("arms.csv").write_text("step\n1s\n2s\n")
    cli("new unit.db --arms arms.csv --reward y --no-repeats")
    with kb.Bandit.load("unit.db") as bandit:
        bandit.add_arms({"step": [3e-5]})
    run("--rounds 3", "sh", "-c", "echo $0 >> got; echo 1", "{step}", study="unit.db")
    assert sorted(Path("got").read_text().split()) == ["0.00003s", "1s", "2s"]


@pytest.mark.parametrize(
    ("options", "passed", "problem"),
    [
        ("", "{ligand} {heat}", None),  # the angle follows the ligand, there is one solvent, and the context is given
        ("", "{angle} {heat}", "lacks {ligand}"),
        ("", "{ligand} {site} {trial}", "add --omit heat"),
        ("", "{ligand} {{heat}}", "lacks {heat}"),
        ("--omit heat", "{ligand}", None),
        ("--omit heat", "{trial}", "lacks {ligand}, {angle}"),
        ("--omit haet", "{ligand}", "did you mean 'heat'"),
    ],
)
def test_a_command_must_pass_every_parameter_that_tells_trials_apart(capsys, options, passed, problem):
    arms = {"ligand": list("AABB"), "angle": [120, 120, 145, 145], "heat": [40, 60] * 2, "solvent": ["water"] * 4}
    kb.Bandit(kb.Arms(arms), context={"site": kb.Choice(["a", "b"])}, storage="a.db").close()
    code = run(f"--rounds 1 --context site=a {options}", "sh", "-c", "echo 1", *passed.split(), study="a.db")
    assert (code, len(trials("a.db"))) == ((2, 0) if problem else (0, 1))
    assert (problem or "Trial 0") in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["kill -TERM $$", "kill -HUP $$", "exit 130"])
def test_a_trial_whose_program_is_signalled_is_run_again(ending):
    assert run("--rounds 1", "sh", "-c", f"[ -e once ] || {{ touch once; {ending}; }}; echo $0", "{x}") == 0
    assert [t.reward for t in trials()] == [trials()[0].params["x"]]


def test_a_program_that_is_always_signalled_ends_the_run_and_fails_no_trial():
    assert run("--rounds 9 --max-failures 0", "sh", "-c", "kill -TERM $$", "{x}") == 1
    assert [t.state for t in trials()] == ["expired"]


def test_a_trial_fails_if_only_its_program_is_always_signalled():
    assert run("--rounds 3", "sh", "-c", "[ $0 = 1 ] && kill -TERM $$; echo 1", "{trial}", "{x}") == 0
    assert [t.state for t in trials()] == ["told", "failed", "told"]


@pytest.mark.parametrize("response", ["-", "exit 1", "exit 0"])
def test_a_signal_to_all_processes_expires_the_trial_though_the_program_gets_it_first(monkeypatch, response):
    """The run is signalled as soon as it has seen the program end."""
    end = program._end

    def end_and_signal(child):
        end(child)
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(program, "_end", end_and_signal)
    monkeypatch.setattr(program, "_SIGNAL_LAG", 60, raising=False)  # however slow the machine
    assert run("--rounds 1", "sh", "-c", f"trap '{response}' TERM; kill -TERM $$", "{x}") == 143
    assert [t.state for t in trials()] == ["expired"]


def test_the_example():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    example = Path(__file__).parents[2] / "examples" / "tune_program"
    subprocess.run(["sh", example / "tune.sh", "8"], env=os.environ | {"PATH": path}, check=True)
    stored = trials("xz.db")
    assert [t.state for t in stored] == ["failed" if t.params["lc"] + t.params["lp"] > 4 else "told" for t in stored]
    assert len(stored) == 8 and len({t.reward for t in stored}) > 2
