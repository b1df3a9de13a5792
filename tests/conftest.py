"""Fixtures shared by the test files."""

import json
import os
import uuid
from pathlib import Path

import pytest

from kernelbandits.cli import main


@pytest.fixture
def postgres_location() -> str:
    """The URL of a study that does not exist yet, on the test server."""
    url = os.environ.get("KERNELBANDITS_TEST_POSTGRES")
    if not url:
        pytest.skip("KERNELBANDITS_TEST_POSTGRES is not set; `source .ci/postgres.sh` starts a server")
    return f"{url}{'&' if '?' in url else '?'}study={uuid.uuid4().hex}"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """The location of a study that does not exist yet, once for each database."""
    if request.param == "sqlite":
        return str(tmp_path / "study.db")
    return str(request.getfixturevalue("postgres_location"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line, checks its exit code and gives its output; `cli.err` has its messages."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *map(str, more)])
        out, run.err = capsys.readouterr()
        assert ending.value.code == code, run.err
        return json.loads(out) if "--json" in line else run.err if code else out

    return run
