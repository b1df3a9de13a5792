"""What a release promised: programs written against it keep working, and its studies open whole and go on.

Each fixture was written by the release that it is named after, with what that read back from each study; format 1 is
commit b06ff88. Never make them again.
"""

import json
import math
import shutil
from pathlib import Path

import pytest
import surface
from serving import Server

import kernelbandits as kb

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(FIXTURES.glob("surface-*.json"))]
STUDIES = ["learned-box", "context-drift", "changed-arms", "elimination", "command-line"]


def breaks(old, new, path=""):
    """What is gone or changed, and new arguments that an old program would lack. Other additions are welcome."""
    if not isinstance(old, dict):
        return [] if old == new else [f"{path} was {old!r} and is {new!r}"]
    if old.get("required") is True:  # an old program passes it, so it may be given a default
        old = {key: value for key, value in old.items() if key not in ("required", "default")}
    found = [f"{path}/{key} is gone" for key in old if key not in new]
    if path.endswith("/arguments"):
        found += [f"{path}/{key} is newly required" for key in new if key not in old and new[key]["required"]]
    return found + [each for key in old if key in new for each in breaks(old[key], new[key], f"{path}/{key}")]


@pytest.mark.parametrize("part", surface.PARTS)
def test_the_released_surface_is_kept(part):
    now = surface.PARTS[part]()
    promised = [release[part] for release in RELEASES if part in release]
    assert promised
    assert [each for old in promised for each in breaks(old, now)] == []


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda x, y=1, w=0, *, z=2, more=None: None, False),
        (lambda x=0, y=1, *, z=2: None, False),
        (lambda y=1, x=0, *, z=2: None, True),
        (lambda x, y=2, *, z=2: None, True),
        (lambda x, y=1: None, True),
        (lambda x, y=1, *, z=2, more: None, True),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(changed, broken):
    assert bool(breaks(surface.describe(lambda x, y=1, *, z=2: None), surface.describe(changed))) == broken


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "format-1", tmp_path, dirs_exist_ok=True)


def recorded(name):
    return json.loads((FIXTURES / "format-1" / f"{name}.json").read_text(encoding="utf-8"))


def as_recorded(trials):
    return [[t.params, t.arm, t.context, t.time, t.state, t.reward] for t in trials]


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_of_format_1_opens_whole_and_reading_leaves_it_alone(folder, name):
    path, expected = folder / f"{name}.db", recorded(name)
    before = path.read_bytes()
    with kb.Bandit.load(path) as bandit:
        assert repr(as_recorded(bandit.trials)) == repr(expected["trials"])
        space = bandit.space.table() if isinstance(bandit.space, kb.Arms) else repr(bandit.space)
        assert repr(space) == repr(expected["space"])
        assert math.isfinite(bandit.best(context=bandit.trials[-1].context).mean)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_of_format_1_goes_on(folder, name):
    path, old = folder / f"{name}.db", recorded(name)["trials"]
    with kb.Bandit.load(path) as bandit:
        (waiting,) = [trial for trial in bandit.trials if trial.state == "pending"]
        bandit.tell(waiting, 0.5)
        bandit.run(lambda params: 0.25, 3, context=waiting.context)
    old[waiting.id][-2:] = "told", 0.5
    with kb.Bandit.load(path) as bandit:
        assert as_recorded(bandit.trials[:-3]) == old
        assert [trial.reward for trial in bandit.trials[-3:]] == [0.25] * 3


def test_a_stated_model_of_format_1_gives_the_same_answer_and_keeps_its_retired_arms(folder):
    expected = recorded("changed-arms")["best"]
    with kb.Bandit.load(folder / "changed-arms.db") as bandit:
        best = bandit.best()
        assert (best.params, best.guaranteed) == (expected["params"], True)
        assert best.mean == pytest.approx(expected["mean"])
        with pytest.raises(kb.ArmsExhausted):
            bandit.ask(available=[0, 5])


def test_a_sheet_that_the_release_wrote_can_still_be_told(folder, cli):
    counts = cli("tell command-line.db command-line.csv --json")
    assert (counts["told"], counts["duplicate"], counts["changed"]) == (2, 4, 0)
    assert cli("status command-line.db --json")["reward"] == "Yield [%]"


def test_a_study_whose_writer_was_killed_has_the_results_in_its_write_ahead_log(folder):
    with kb.Bandit.load(folder / "killed.db") as bandit:
        bandit.observe(0, 7.0)
    with kb.Bandit.load(shutil.copy(folder / "killed.db", folder / "alone.db")) as bandit:
        assert [trial.reward for trial in bandit.trials] == [0.0, 0.5, 1.0, 7.0]


def test_a_study_of_format_2_with_every_kind_of_event_opens_whole_knows_its_keys_and_goes_on(cli, tmp_path):
    path = shutil.copy(FIXTURES / "format-2" / "every-event.db", tmp_path / "s.db")
    expected = json.loads((FIXTURES / "format-2" / "every-event.json").read_text(encoding="utf-8"))
    for old, new in zip(expected, cli("export s.db --explain --json"), strict=True):
        assert new.items() >= old.items()
    with Server(path) as server:
        again = server.post("ask", n=2, context={"site": "north"}, key="job-1")
        assert [trial["id"] for trial in again["trials"]] == [8, 9]
        assert server.ask(context={"site": "north"})["id"] == 10
