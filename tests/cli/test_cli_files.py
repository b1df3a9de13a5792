"""Which files the commands replace, and who may read what they write."""

import os
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import kernelbandits as kb

resource = pytest.importorskip("resource", reason="tests POSIX modes and limits")

EXPERIMENT = "rounds = 3\ntrials = 2\n[environments.rkhs]\narms = 4\n[policies.EI]\n"
EARLIER_REPORT = Path(__file__).parents[1] / "fixtures" / "report-3c4be55.html"
WRITERS = ["ask s.db --out o.csv", "export s.db --out o.xlsx", "predict s.db --out o.tsv", "allocate s.db --out o.csv"]


@pytest.fixture(autouse=True)
def study(cli):
    before = os.umask(0o022)
    with kb.Bandit(kb.Arms({"x": [1, 2, 3]}), storage="s.db", rng=0) as bandit:
        bandit.observe({"x": 1}, 0.5)
    Path("e.toml").write_text(EXPERIMENT)
    yield
    os.umask(before)


@contextmanager
def no_room_beyond(size):
    """Writing more to a file then fails as it does on a full disk, but with EFBIG."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "index.html",
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>kernelbandits</title>',
        ),
        ("data.xml", "<data>mine</data>"),
        ("quoting.htm", '<p>Ours start with <meta name="generator" content="kernelbandits">'),
    ],
)
def test_a_report_replaces_another_file_only_when_told_to(cli, name, text):
    Path(name).write_text(text)
    assert "--overwrite" in cli(f"report s.db --out {name}", code=2)
    assert Path(name).read_text() == text
    cli(f"report s.db --out {name} --overwrite")
    cli(f"report s.db --out {name} --title Again")
    assert "<h1>Again</h1>" in Path(name).read_text()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_earlier_releases_report_is_replaced_through_a_link_and_keeps_its_mode(cli, line_end):
    Path("old.html").write_bytes(EARLIER_REPORT.read_bytes().replace(b"\n", line_end))
    os.chmod("old.html", 0o664)
    os.symlink("old.html", "report.html")
    cli("report s.db --title New")
    assert "<h1>New</h1>" in Path("old.html").read_text() and mode_of("old.html") == 0o664


def test_nothing_is_written_over_a_study(cli):
    os.link("s.db", "report.html")
    os.link("s.db", "regret.png")
    before = contents()
    for line in ("report s.db", "report s.db --out s.db", "compare e.toml --out ."):
        assert "is a study" in cli(f"{line} --overwrite", code=2)
    assert contents() == before


def test_a_full_disk_leaves_the_last_report_whole(cli):
    cli("report s.db")
    before = contents()
    with no_room_beyond(len(before["report.html"]) // 2):
        assert "report.html: File too large" in cli("report s.db --title New", code=2)
    assert contents() == before


@pytest.mark.parametrize("line", [*WRITERS, "report s.db --out o.html"])
def test_what_is_made_from_a_study_is_as_private_as_the_study(cli, line):
    out = line.split()[-1]
    for study, expected in [(0o644, 0o644), (0o660, 0o640), (0o600, 0o600)]:  # the later ones replace the file
        os.chmod("s.db", study)
        cli(line)
        assert mode_of(out) == expected
    os.remove(out)
    cli(line)
    assert mode_of(out) == 0o600
    os.chmod("s.db", 0o644)
    cli(line)
    assert mode_of(out) == 0o600


def test_only_the_studys_own_group_may_read_an_export(cli, monkeypatch):
    if os.geteuid():
        pytest.skip("only root may give a file to any group")
    os.chown("s.db", -1, 4321)
    os.chmod("s.db", 0o640)
    cli("export s.db --out member.csv")
    assert (os.stat("member.csv").st_gid, mode_of("member.csv")) == (4321, 0o640)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    cli("export s.db --out stranger.csv")
    assert mode_of("stranger.csv") == 0o600


def test_a_runs_list_of_trials_is_as_private_as_the_study(cli):
    os.chmod("s.db", 0o600)
    script = "import glob, os; (name,) = glob.glob('s.db-run-????????'); print(os.stat(name).st_mode & 0o777)"
    cli("run s.db --rounds 1 --", sys.executable, "-Sc", script, "{x}")
    with kb.Bandit.load("s.db") as bandit:
        assert bandit.trials[-1].reward == 0o600


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("compare e.toml --out .", "settings.json"),
        ("compare e.toml --out .", "regret.svg"),
        ("reproduce rosenbrock concentration --out .", "concentration/concentration.png"),
        ("reproduce rosenbrock --out .", "rosenbrock/summary.csv"),
    ],
)
def test_an_experiment_that_would_replace_a_users_file_is_not_run(cli, line, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text('{"mine": 1}')
    before = set(Path().rglob("*"))
    assert "--overwrite" in cli(line, *(["--rounds=3", "--trials=2"] if "reproduce" in line else []), code=2)
    assert Path(name).read_text() == '{"mine": 1}' and set(Path().rglob("*")) == before


def test_an_experiments_results_are_replaced_together_or_not_at_all(cli):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    Path("out/notes.txt").write_text("mine")
    cli("compare e.toml --out out --overwrite")
    os.chmod("out/regret.png", 0o600)
    before = contents("out")
    Path("e.toml").write_text(EXPERIMENT.replace("trials = 2", "trials = 1"))  # whose run is kept already
    with no_room_beyond(len(before["regret.png"]) // 2):
        cli("compare e.toml --out out", code=2)
    assert contents("out") == before
    cli("compare e.toml --out out")
    assert contents("out")["regret.png"] != before["regret.png"] and mode_of("out/regret.png") == 0o600
    assert contents("out")["notes.txt"] == b"mine"
