"""Schemathesis holds a real server to its OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest
from reference import line
from serving import Server

import kernelbandits as kb

STUDIES = {
    "arms": {"space": line(5), "baseline": 0},
    "metrics": {
        "space": {"x": kb.Real(0, 1), "kind": kb.Choice(["a", None])},
        "metrics": ["gain", "cost"],
        "objective": ["gain", "-cost"],
    },
}
# A request that suits the document need not suit the study, as with an unknown parameter.
SETTINGS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "404", "409", "422"]
"""


def fuzz(server, folder, *options):
    options = ("--seed", "1", "--max-examples", "25", "--phases", "coverage,fuzzing", "--checks", "all", *options)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + server.log[-3000:]
    assert "Traceback" not in server.log


@pytest.mark.parametrize("name", STUDIES)
def test_no_request_breaks_the_server_and_every_reply_is_as_documented(tmp_path, name):
    with kb.Bandit(**STUDIES[name], storage=tmp_path / "s.db", rng=0) as bandit:
        for trial in bandit.ask_batch(20)[10:]:
            x = trial.params["x"]
            bandit.tell(trial, x if name == "arms" else {"gain": x, "cost": x * x})
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    with Server(tmp_path / "s.db") as server:
        # It would ask for the largest batch, which takes minutes on a front.
        fuzz(server, tmp_path, *(["--exclude-path", "/api/ask"] if name == "metrics" else []))
        assert server.get("trials")["total"] >= 20


def test_nor_does_any_about_the_list_of_studies(tmp_path):
    (tmp_path / "studies").mkdir()
    kb.Bandit(line(5), storage=tmp_path / "studies" / "a.db").close()
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.name" = "a"\n"query.wait" = 0\n{SETTINGS}')
    with Server(tmp_path / "studies") as server:
        fuzz(server, tmp_path, "--include-path-regex", r"^/api/studies(/\{name\}(/(copy|archive|restore|tell))?)?$")
        assert all(entry["problem"] is None for entry in server.get("studies", wait=50)["studies"])
