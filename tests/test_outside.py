"""What outside things really do: Numba's cache, BLAS's threads, worker processes, and Windows by its docs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelbandits as kb
from kernelbandits import cli as commands
from kernelbandits.cli import program

DOUBLING = """
import os, resource
from numba.core.event import install_recorder
from kernelbandits._compiler import compiled
from kernelbandits.policies import extra

if "FULL_DISK" in os.environ:  # there is room for the index, and not for the code
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

def make():
    def outer(x):
        return extra.scaled(x)
    return outer

function = compiled("outer", make)
with install_recorder("numba:compile") as compilations:
    print(function(1.0), int(not compilations.buffer))
"""
THREADS = """
import threading
from concurrent.futures import ThreadPoolExecutor
import threadpoolctl, kernelbandits as kb

def play(seed):
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=seed)
    bandit.run(lambda x: x * (1 - x), 8 + seed)
    return list(bandit.trials)

def threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}

alone = [play(seed) for seed in range(2)]
assert threads() == {2}, threads()
with ThreadPoolExecutor(2) as pool:
    for _ in range(6):
        assert list(pool.map(play, range(2))) == alone
        assert threads() == {2}, "the setting was lost"
        with threadpoolctl.threadpool_limits(1):
            assert threads() == {1}, "the user's own limit has no effect"
        with threadpoolctl.threadpool_limits(3):
            list(pool.map(play, range(2)))
            play(0)
            assert threads() == {3}, "the user's own limit was lost"
"""


@pytest.fixture
def compile_in_a_copy(tmp_path):
    """Runs a compiled function whose callee is in a file of the package that does not mention compiling."""
    package = shutil.copytree(Path(kb.__file__).parent, tmp_path / "kernelbandits", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "job.py").write_text(DOUBLING)

    def run(factor, **variables):
        source = f"from numba import njit\n@njit\ndef scaled(x):\n    return {factor} * x\n"
        (package / "policies" / "extra.py").write_text(source)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-B", tmp_path / "job.py"], env=environment | variables, text=True
        ).split()

    return run


def test_an_edit_to_any_source_is_compiled_anew(compile_in_a_copy):
    assert [compile_in_a_copy(factor) for factor in (2, 2, 3)] == [["2.0", "0"], ["2.0", "1"], ["3.0", "0"]]


def test_a_failed_write_does_not_bring_back_an_earlier_versions_code(compile_in_a_copy, tmp_path):
    compile_in_a_copy(2)
    (tmp_path / "job.py").write_text(DOUBLING + "# An upgrade changes this file too, so Numba starts a new index.")
    assert compile_in_a_copy(3, FULL_DISK="1") == ["3.0", "0"]
    assert compile_in_a_copy(3) == ["3.0", "0"]


def test_a_failed_write_does_not_bring_back_code_for_other_types(compile_in_a_copy, tmp_path):
    compile_in_a_copy(2)
    (tmp_path / "job.py").write_text(DOUBLING.replace("function(1.0)", "function(1)"))
    assert [compile_in_a_copy(2, FULL_DISK="1"), compile_in_a_copy(2)] == [["2", "0"]] * 2


def test_a_cache_is_only_a_cache(compile_in_a_copy, tmp_path):
    compile_in_a_copy(2)
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert compile_in_a_copy(2) == ["2.0", "0"]
    assert compile_in_a_copy(2) == ["2.0", "1"]
    for file in list((tmp_path / "cache").rglob("*.nb?")):  # permissions do not stop root; a folder in the way does
        file.unlink()
        file.mkdir()
    assert compile_in_a_copy(2) == ["2.0", "0"]


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="BLAS starts no threads on one core")
def test_the_users_thread_settings_survive_bandits_in_a_pool():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", THREADS], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_killed_worker_gives_a_message(cli):
    Path("doomed_policy.py").write_text(
        "import os, kernelbandits as kb\nclass Doomed(kb.Policy):\n    def score(self, belief):\n        os._exit(9)\n"
    )
    policy = '[policies.doomed]\nimport = "doomed_policy:Doomed"\n'
    Path("e.toml").write_text(f'rounds = 5\ntrials = 2\n[environments.valley]\ntype = "rosenbrock"\n{policy}')
    assert "Error: a worker process was killed" in cli("compare e.toml --workers 2", code=1)


@pytest.fixture
def started_on_windows(monkeypatch):
    """What Popen would be given there."""
    monkeypatch.setattr(program, "sys", type("Windows", (), {"platform": "win32"}))
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: rf"C:\tools\{name}.CMD")
    monkeypatch.setattr(subprocess, "Popen", lambda words, **options: (words, options))
    return program._start


def test_windows_gets_the_programs_full_name_and_a_group_that_ctrl_c_does_not_reach(started_on_windows):
    words, options = started_on_windows(["npm", "run", "a b"])
    assert words == [r"C:\tools\npm.CMD", "run", "a b"] and options["creationflags"] == 0x200
    with pytest.raises(ValueError, match="shell"):
        started_on_windows(["npm", "a&calc"])


def test_windows_does_not_expand_a_programs_arguments(monkeypatch):
    given = {}
    monkeypatch.setattr(commands, "app", lambda arguments, **options: given.update(options))
    commands.main([])
    assert given["windows_expand_args"] is False
