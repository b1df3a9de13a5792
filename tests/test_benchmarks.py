"""The soak reads a bandit's insides, so a change there can break it unseen."""

import subprocess
import sys
from pathlib import Path

SOAK = Path(__file__).parent.parent / "benchmarks" / "soak.py"


def test_a_short_soak_agrees_with_its_dense_solve():
    output = subprocess.check_output([sys.executable, SOAK, "--rounds", "1000"], text=True)
    differences = [float(row.split("|")[-2]) for row in output.strip().splitlines()[2:]]
    assert len(differences) == 5
    assert max(differences) < 1e-8
