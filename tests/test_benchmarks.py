"""The soak and the ablation reach into the library, so a change there can break them unseen."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parent.parent / "benchmarks" / "soak.py"


def test_a_short_soak_agrees_with_its_dense_solve():
    output = subprocess.check_output([sys.executable, SOAK, "--rounds", "1000"], text=True)
    differences = [float(row.split("|")[-2]) for row in output.strip().splitlines()[2:]]
    assert len(differences) == 5
    assert max(differences) < 1e-8


def test_every_part_that_the_ablation_switches_off_exists(monkeypatch):
    pytest.importorskip("ioh")
    monkeypatch.syspath_prepend(SOAK.parent)
    ablation = importlib.import_module("ablation")
    for part in ablation.BY_TITLE.values():
        assert pkgutil.resolve_name(f"kernelbandits.{part.target}") != part.off
        assert set(part.cases.split()) <= ablation.cases(None).keys()
