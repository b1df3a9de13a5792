"""The examples run, and do what they say."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_tuning_finds_an_accurate_classifier(capsys):
    pytest.importorskip("sklearn")
    runpy.run_path(str(EXAMPLES / "tune_sklearn.py"), run_name="__main__")
    accuracy = re.search(r"held-out accuracy: (\S+)", capsys.readouterr().out)[1]
    assert float(accuracy) > 0.93  # a bad setting always names the commoner class, and gets 0.63


def test_the_drifting_price_beats_any_fixed_one(capsys):
    runpy.run_path(str(EXAMPLES / "drifting_price.py"), run_name="__main__")
    bandit, fixed = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert fixed < bandit <= 100


def test_the_compressor_is_tuned_within_its_limits(capsys):
    bandit = runpy.run_path(str(EXAMPLES / "tune_within_limits.py"), run_name="__main__")["bandit"]
    taken, allowed = map(float, re.search(r"in ([\d.]+) ms, of ([\d.]+)", capsys.readouterr().out).groups())
    assert taken <= allowed and {trial.state for trial in bandit.trials} == {"told"}


def test_the_site_outlasts_its_server_and_counts_each_click_once():
    done = subprocess.run([sys.executable, EXAMPLES / "web_app" / "run.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.search(r"[23] workers made [\d,]+ decisions, none failed, and [\d,]+ clicks count once", done.stdout)
