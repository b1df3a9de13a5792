"""What a release promised: programs that follow its manual keep working, and its studies open whole and go on.

Each stored study was written by the release that it is named after, with what that read back from it; format 1 is
commit b06ff88. Never make them again. `manual-3c4be55` holds the examples of that release's manual, without the prose.
"""

import json
import math
import re
import shutil
from pathlib import Path

import manual
import pytest
from serving import Server

import kernelbandits as kb

FIXTURES = Path(__file__).parent / "fixtures"
STUDIES = ["learned-box", "context-drift", "changed-arms", "elimination", "command-line"]
RELEASED_MANUAL = FIXTURES / "manual-3c4be55"


def upgraded(page):
    """The page after the steps of CHANGELOG.md: send the token, and say that a log does not answer pending trials."""
    page = page.replace("tell study.db log.csv", "tell study.db log.csv --no-pending")
    page = re.sub(r"^\$ kernelbandits serve (\S+).*", r"\g<0>\n$ TOKEN=$(kernelbandits token \1)", page, flags=re.M)
    return page.replace("$ curl ", "$ curl --oauth2-bearer $TOKEN ")


def released_pages():
    """Those whose examples differ from today's, which test_docs.py runs."""
    todays = [list(manual.steps(page)) for page in manual.PAGES.values()]
    pages = {name: upgraded(page) for name, page in manual.pages(RELEASED_MANUAL).items()}
    return [pytest.param(page, id=name) for name, page in pages.items() if list(manual.steps(page)) not in todays]


@pytest.mark.parametrize("page", released_pages())
def test_the_examples_of_the_released_manual_run(page, tmp_path):
    done = manual.run(page, tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_names_in_the_released_reference_can_be_imported():
    names = {name for module in (kb, kb.theory, kb.plot, kb.optuna) for name in module.__all__}
    released = manual.names_in_reference(RELEASED_MANUAL / "api.md")
    assert released - names == {"Trials"}  # which is only ever returned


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
