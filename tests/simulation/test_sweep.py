"""`kernelbandits compare`: the file, what is written, resuming, and Dask."""

import csv
import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernelbandits as kb
from kernelbandits.cli import main
from kernelbandits.simulation.sweep import read_sweep

FILE = """
rounds = 20
trials = 2
[environments.smooth]
type = "rkhs"
arms = 8
[environments.lab]
type = "table"
path = "lab.csv"
reward = "cost"
ignore = ["id"]
minimize = true
model = { kernel = { type = "Matern", nu = 2.5, lengthscale = 1 }, noise = 3, norm_bound = 50 }
[policies.GP-TS]
delta = 0.1
[policies.mine]
import = "own_policy:Fixed"
arm = 1
"""
TABLE = "id,x,kind,cost\n1,0,a,1\n2,1,b,5\n3,0,a,3\n4,1,b,9\n5,2,a,\n6,2,b,4\n"
POLICY = """
import numpy as np, kernelbandits as kb
from own_helper import HEIGHT
class Fixed(kb.Policy):
    def __init__(self, arm):
        self.arm = arm
    def score(self, belief):
        return HEIGHT * (np.arange(len(belief.mean)) == self.arm)
"""
AGENT = """
import functools, itertools, kernelbandits as kb
class Cycle:
    def __init__(self, space, model, rounds, rng, length):
        self.ask = itertools.cycle(range(length)).__next__
    def tell(self, arm, reward):
        pass
def cycle(length):
    return kb.Agent(functools.partial(Cycle, length=length))
"""


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def add_agent():
    Path("own_agent.py").write_text(AGENT)
    Path("e.toml").write_text(Path("e.toml").read_text() + '[policies.agent]\nimport = "own_agent:cycle"\nlength = 2\n')


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with an experiment, and gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    files = {"e.toml": FILE, "lab.csv": TABLE, "own_policy.py": POLICY, "own_helper.py": "HEIGHT = 1.0\n"}
    for name, text in files.items():
        Path(name).write_text(text)

    def run(*options):
        forget_modules()
        with pytest.raises(SystemExit) as stopped:
            main(["compare", "e.toml", *options])
        return stopped.value.code, *capsys.readouterr()

    yield run
    forget_modules()


def sweep(executor=None, progress=None, out="out"):
    forget_modules()
    return read_sweep(Path("e.toml")).run(Path(out), None if executor else 1, executor, progress)


def test_the_command_writes_everything_and_keeps_text_as_text(command):
    edit("e.toml", "policies.mine", r"policies.'=$\bad{$ [/x]'")
    code, output, messages = command("--json")
    assert code == 0 and "3 arms from 5 rows" in messages and "Skipped 1 rows" in messages
    rows = json.loads(output)["Final regret"]
    figures = {"regret": 20 * (7 - 2), "standard_error": 0, "simple_regret": 7 - 2, "named_best": 0}
    assert rows[3] == {"environment": "lab", "policy": r"=$\bad{$ [/x]", **figures}
    out = Path("results/e")
    written = list(csv.DictReader((out / "summary.csv").open()))
    assert [float(row["regret"]) for row in written] == [row["regret"] for row in rows]
    assert not written[3]["policy"].startswith("=")
    assert json.loads((out / "settings.json").read_text())["written"]["policies"]["GP-TS"] == {"delta": 0.1}
    assert (out / "regret.png").read_bytes().startswith(b"\x89PNG") and (out / "regret.svg").stat().st_size
    assert len((out / "curves.csv").read_text().splitlines()) == 1 + 4 * 20


@pytest.mark.parametrize(
    ("name", "old", "new", "reused"),
    [
        ("e.toml", "rounds = 20", "# a remark\nrounds = 20\nbatch = 1\nbaseline = 'mine'", 8),
        ("e.toml", "trials = 2", "trials = 3", 8),
        ("e.toml", "delta = 0.1", "delta = 0.2", 4),
        ("e.toml", "delta = 0.1", "delta = 0.1\ndelay = 3", 4),
        ("e.toml", "arms = 8", "arms = 9", 4),
        ("e.toml", "norm_bound = 50", "norm_bound = 60", 4),
        ("e.toml", "rounds = 20", "rounds = 20\nseed = 1", 0),
        ("e.toml", "rounds = 20", "rounds = 21", 0),
        ("lab.csv", "b,9", "b,8", 4),
        ("lab.csv", "6,2,b", "7,2,b", 8),
        ("own_policy.py", "== self.arm", "!= self.arm", 4),
        ("own_helper.py", "1.0", "-1.", 4),
    ],
)
def test_a_change_reruns_only_what_it_affects(command, name, old, new, reused):
    sweep()
    edit(name, old, new)
    result, kept = sweep()
    assert kept == reused
    np.testing.assert_equal(result.curves, sweep(out="fresh")[0].curves)


def test_an_interrupted_sweep_resumes_past_a_torn_line(command):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(progress=interrupt)
    kept = Path("out/finished.jsonl")
    kept.write_bytes(kept.read_bytes()[:-9])
    result, reused = sweep()
    assert reused == 3 and sweep()[1] == 8
    fresh = sweep(out="fresh")[0]
    np.testing.assert_equal([result.curves, result.simple_curves], [fresh.curves, fresh.simple_curves])


def test_contexts_drift_and_imported_environments(command):
    Path("own_world.py").write_text("""
import kernelbandits as kb
def profit(size, day):
    return float(size == 2) * {"wet": 3, "dry": 3}[day]
def ladder(rng, step):
    return kb.Environment(kb.Arms([0.0, 1, 2]), [0, step, 4 * step], noise=0.1)
""")
    Path("e.toml").write_text("""
rounds = 6
trials = 1
batch = 2
delay = 1
[environments]
moving = { type = "gp-sample", arms = 5, drift = 0.1 }
own = { import = "own_world:ladder", step = 0.5 }
[environments.shop]
type = "function"
function = "own_world:profit"
parameters = { size = [1, 2] }
context = { day = ["wet", "dry"] }
noise = 0.1
[policies]
first = { import = "own_policy:Fixed", arm = 0 }
""")
    regrets = {row["environment"]: row["regret"] for row in sweep()[0].summary()}
    assert regrets["own"] == 6 * 2 and regrets["shop"] == 6 * 3 and regrets["moving"] >= 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials", "trails", "unknown key 'trails'. Did you mean 'trials'"),
        ("arms = 8", "arm = 8", "environments.smooth: unknown key 'arm'. Did you mean 'arms'"),
        ("delta", "detla", "policies.GP-TS: unknown key 'detla'. Did you mean 'delta'"),
        ("delta", "bacth", "Did you mean 'batch'"),
        ("arm = 1", "arn = 1", "policies.mine: unknown key 'arn'. Did you mean 'arm'"),
        ('"rkhs"', '"rkhss"', "Did you mean 'rkhs'"),
        ('"cost"', '"costs"', "environments.lab: .*Did you mean 'cost'"),
        ('reward = "cost"', "", "lacks the key 'reward'"),
        ("lab.csv", "absent.csv", "absent.csv: cannot be read"),
        (":Fixed", ":Fixd", "did you mean 'Fixed'"),
        ("own_policy:", "own_absent:", "No module named 'own_absent'"),
        ("trials = 2", "baseline = 'min'", "Did you mean 'mine'"),
        ("trials = 2", "trials = '2'", "trials must be a real number"),
        ("arms = 8", "arms = 1000000", "at most 5,000"),
        (", norm_bound = 50", "", "policy 'GP-TS' in environment 'lab'.*norm_bound"),
        ("[policies.GP-TS]\ndelta = 0.1", "[policies]\ndelta = 0.1", r"policies.delta must be a section"),
    ],
)
def test_a_mistake_exits_2_and_names_the_key(command, old, new, message):
    edit("e.toml", old, new)
    code, output, messages = command()
    assert code == 2 and not output
    assert re.search(message, messages.splitlines()[-1])


def test_the_example_is_valid():
    assert read_sweep(Path(__file__).parents[2] / "examples/experiment.toml").plan.size == 80


def test_an_agent_plays_beside_the_policies_and_its_runs_are_kept(command):
    add_agent()
    first, again = (json.loads(command("--json")[1])["Final regret"] for _ in range(2))
    (row,) = (row for row in first if (row["environment"], row["policy"]) == ("lab", "agent"))
    assert row["regret"] == 10 * (7 - 2) and again == first


def test_a_scheduler_that_is_not_there(command, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("kernelbandits.simulation.cluster.TIMEOUT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        code, _, messages = command("--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert code == 2 and "no Dask scheduler answers" in messages


def test_a_scheduler_with_an_unknown_scheme_is_refused_before_a_client_starts(command, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.delattr(distributed, "Client")
    code, _, messages = command("--scheduler", "tpc://127.0.0.1:8786")
    assert code == 2 and "unknown address scheme 'tpc'" in messages


def test_a_scheduler_behind_a_path_reaches_the_client(command, monkeypatch):
    def refuse(address, **options):
        raise OSError(f"the client was given {address}")

    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", refuse)
    assert "the client was given wss://127.0.0.1/dask" in command("--scheduler", "wss://127.0.0.1/dask")[2]


def test_dask_equals_a_local_run_also_when_a_worker_is_killed(command, tmp_path_factory, monkeypatch):
    """The workers start in another folder, so the policy has to travel by value. It kills its own worker, once."""
    distributed = pytest.importorskip("distributed")
    folder, fuse = Path.cwd(), Path("fuse").resolve()
    dying = f"""
        import os, signal
        if belief.round == 10:
            try:
                os.remove({str(fuse)!r})
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return"""
    edit("own_policy.py", "\n        return", dying)
    add_agent()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    loopback["scheduler_kwargs"]["dashboard"] = False
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        monkeypatch.chdir(folder)
        assert command("--scheduler", cluster.scheduler_address, "--out", "calm")[0] == 0
        fuse.touch()
        assert command("--scheduler", cluster.scheduler_address, "--out", "killed")[0] == 0
        assert not fuse.exists()
    assert command("--out", "local")[0] == 0
    assert len({Path(out, "curves.csv").read_bytes() for out in ("calm", "killed", "local")}) == 1


@pytest.mark.parametrize("changed", ["kernelbandits/policies/paper.py", "own_installed.py"])
def test_a_dask_worker_with_other_sources_is_refused(command, tmp_path_factory, monkeypatch, changed):
    """The client and the worker each have an installed copy of the policy's module, which therefore does not travel."""
    distributed = pytest.importorskip("distributed")
    here, there = tmp_path_factory.mktemp("client"), tmp_path_factory.mktemp("worker")
    shutil.copytree(Path(kb.__file__).parent, there / "kernelbandits", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in (here, there):
        (folder / "own_installed.py").write_text(POLICY.replace("from own_helper import HEIGHT", "HEIGHT = 1"))
    (there / changed).write_bytes((there / changed).read_bytes() + b"# another version\n")
    monkeypatch.syspath_prepend(here)
    Path("e.toml").write_text(
        'rounds = 3\n[environments.rkhs]\n[policies.mine]\nimport = "own_installed:Fixed"\narm = 1'
    )
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        words += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(words, cwd=there) as worker:
            try:
                code, _, messages = command("--scheduler", cluster.scheduler_address, "--out", "out")
            finally:
                worker.kill()
    assert code == 2 and f"other sources of {Path(changed).parts[0].removesuffix('.py')}" in messages
    assert not Path("out/finished.jsonl").read_text()
