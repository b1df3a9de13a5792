"""Fixtures shared by the test files."""

import json
import multiprocessing
import os
import uuid
from pathlib import Path

import pytest

from kernelbandits.cli import main


@pytest.fixture
def new_study_on():
    """Gives the URL of a study that does not exist yet, on one of the test servers."""

    def location(server):
        url = os.environ.get(f"KERNELBANDITS_TEST_{server}")
        if not url:
            pytest.skip(f"KERNELBANDITS_TEST_{server} is not set; `source .ci/postgres.sh` starts the servers")
        return f"{url}{'&' if '?' in url else '?'}study={uuid.uuid4().hex}"

    return location


@pytest.fixture
def postgres_location(new_study_on) -> str:
    return new_study_on("POSTGRES")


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


@pytest.fixture
def fork():
    """Run a function in a child process, which does not outlive the test."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    children = []

    def start(function, *args):
        children.append(multiprocessing.get_context("fork").Process(target=function, args=args))
        children[-1].start()
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.join()
