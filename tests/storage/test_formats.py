"""Storage format 2, and the upgrade of a study from format 1."""

import io
import itertools
import os
import signal
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from reference import hill, line, play, stated

import kernelbandits as kb
from kernelbandits.gp.fitting.evidence import Evidence
from kernelbandits.storage import Journal
from kernelbandits.study.format2 import UPGRADE

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASE = "b06ff88"
KEEPS_IT_OPEN = """
import sys, kernelbandits as kb
bandit = kb.Bandit.load(sys.argv[1])
print(kb.__file__, flush=True)
input()
for attempt in (lambda: bandit.observe(0, 9.0), bandit.ask, bandit.best, lambda: kb.Bandit.load(sys.argv[1])):
    try:
        attempt()
    except ValueError as error:
        print(error)
"""


def stored(location):
    with closing(Journal.open(location)) as journal:
        return journal.format, journal.header, journal.read(0)


def rewritten(source, target, header=lambda header: header, events=lambda events: events):
    _, old_header, old_events = stored(source)
    Journal.create(target, header(old_header), events(old_events)).close()
    return target


@pytest.fixture
def format_1(tmp_path):
    """Copies a study that the release wrote, by default to a file."""

    def copy(name, location=None):
        original, location = tmp_path / "original.db", location or tmp_path / "old.db"
        original.write_bytes((FIXTURES / "format-1" / f"{name}.db").read_bytes())
        with closing(Journal.open(original)) as journal:
            journal.copy(location)
        assert stored(location)[0] == 1
        return location

    return copy


@pytest.fixture
def searches(monkeypatch):
    """The starts of each search for a model's parameters."""
    starts, maximise = [], Evidence.maximise
    monkeypatch.setattr(
        Evidence, "maximise", lambda self, given, **k: starts.append(given) or maximise(self, given, **k)
    )
    return starts


OF_THE_PRIOR = pytest.approx([0.0, (1 + 0.1**2) ** 0.5])


def test_the_events_of_format_2_are_as_the_manual_lists_them(tmp_path):
    with kb.Bandit(line(3), model=stated(), policy=kb.UCB(0.0), storage=tmp_path / "s.db") as bandit:
        first, second, third = bandit.ask_batch(3, time=2.0)
        bandit.tell(first, 0.5, params={"x": 1.0})
        bandit.fail(second)
        bandit.expire(third)
        bandit.observe(1, 0.0)
        bandit.add_arms({"x": [0.25]})
        bandit.retire_arms(0)
    version, _, events = stored(tmp_path / "s.db")
    assert version == 2
    assert events == [
        ["ask", {"point": 0, "time": 2.0, "reason": "initial exploration", "expected": OF_THE_PRIOR}],
        *[
            [
                "ask",
                {"point": 0, "time": 2.0, "reason": "a replicate, to reduce the uncertainty", "expected": OF_THE_PRIOR},
            ]
        ]
        * 2,
        ["tell", {"trial": 0, "reward": 0.5, "point": 2}],
        ["fail", {"trial": 1}],
        ["expire", {"trial": 2}],
        ["observe", {"point": 1, "reward": 0.0}],
        ["add_arms", {"table": {"x": [0.25]}}],
        ["retire_arms", {"arms": [0]}],
    ]


def test_so_are_those_of_details_corrections_and_updates(tmp_path):
    with kb.Bandit(line(1), model=stated(), policy=kb.Proportional(), storage=tmp_path / "s.db") as bandit:
        bandit.tell(bandit.ask(), 5.0, n=3, sem=0.1, block="a", notes={"lot": 7})
        bandit.amend(0, 0.5, sem=None)
        bandit.retract(0)
        bandit.update(baseline=0, model=stated(noise=0.2))
    *events, (kind, update) = stored(tmp_path / "s.db")[2]
    assert events == [
        ["ask", {"point": 0, "probability": 1.0, "reason": "initial exploration", "expected": OF_THE_PRIOR}],
        ["tell", {"trial": 0, "reward": 5.0, "n": 3, "sem": 0.1, "block": "a"}],
        ["note", {"trial": 0, "notes": {"lot": 7}}],
        ["amend", {"trial": 0, "reward": 0.5, "n": 3, "block": "a"}],
        ["retract", {"trial": 0}],
    ]
    assert (kind, update["settings"]["baseline"], update["settings"]["model"]["noise"]) == ("update", 0, 0.2)


@pytest.mark.parametrize("name", ["changed-arms", "command-line", "context-drift", "learned-box"])
def test_a_study_of_format_1_takes_details_corrections_and_updates(format_1, name):
    location = format_1(name)
    with kb.Bandit.load(location) as bandit:
        first, *_, last = (trial for trial in bandit.trials if trial.state == "told")
        bandit.amend(first, first.reward + 0.01, n=4, block="a", notes={"lot": 7})
        bandit.retract(last)
        bandit.update(baseline=bandit.best(context=first.context).params, policy=kb.AutoUCB())
        lift = bandit.lift(first.params, context=first.context)
    with kb.Bandit.load(location) as reopened:
        assert reopened.trials == bandit.trials and reopened.lift(first.params, context=first.context) == lift


def test_only_a_write_that_records_something_upgrades_and_it_says_so_once(format_1, location, caplog):
    _, header, events = before = stored(format_1("changed-arms", location))
    with kb.Bandit.load(location) as bandit:
        told = next(trial for trial in bandit.trials if trial.state == "told")
        bandit.certificate()
        bandit.tell(told, told.reward)
        with pytest.raises(kb.ArmsExhausted):
            bandit.ask(available=[0])
        assert (stored(location), caplog.messages) == (before, [])
        bandit.observe(1, 0.5)
        bandit.observe(1, 0.25)
    added = [["observe", {"point": 1, "reward": reward}] for reward in (0.5, 0.25)]
    assert stored(location) == (2, header, [*events, UPGRADE, *added])
    assert len(caplog.messages) == 1 and "upgraded to format 2" in caplog.text


def test_two_workers_upgrade_a_study_once(format_1, location, caplog):
    format_1("changed-arms", location)
    with kb.Bandit.load(location) as first, kb.Bandit.load(location) as second:
        first.observe(1, 0.5)
        second.observe(1, 0.25)
        assert first.trials == second.trials
    assert stored(location)[2].count(UPGRADE) == len(caplog.messages) == 1


def test_a_copy_has_the_format_that_the_study_has_reached(format_1, postgres_location, tmp_path):
    with kb.Bandit.load(format_1("changed-arms", postgres_location)) as bandit:
        with kb.Bandit.load(postgres_location) as other:
            other.observe(1, 0.5)
        bandit.save(tmp_path / "copy.db")
    assert stored(tmp_path / "copy.db") == stored(postgres_location)


def test_the_command_line_announces_the_upgrade(format_1, cli):
    format_1("command-line")
    cli("status old.db")
    assert "upgraded" not in cli.err
    cli("ask old.db")
    assert cli.err.count("upgraded to format 2") == 1


@pytest.mark.filterwarnings("ignore::kernelbandits.AssumptionWarning")
def test_a_refutation_that_reading_finds_is_stored_unless_that_would_upgrade(format_1, tmp_path):
    from kernelbandits.storage.log import Log

    old = format_1("changed-arms")
    with closing(Journal.open(old)) as journal, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Log, "upgrade", lambda log: None)
        journal.write(0, lambda events: [["observe", 1, None, None, reward] for reward in (-99.0, 99.0)])
    new, before = rewritten(old, tmp_path / "new.db"), stored(old)
    for path in (old, new):
        with kb.Bandit.load(path) as bandit:
            assert "refute" in bandit.best().reason
    assert stored(old) == before and before[0] == 1
    assert stored(new)[2][-1][0] == "refute"


def test_a_kill_at_any_line_leaves_the_study_as_it_was_or_upgraded_with_the_result(format_1, location, fork):
    _, header, events = before = stored(format_1("changed-arms", location))

    def write(lines):
        def trace(frame, event, _):
            if Path(frame.f_code.co_filename).parent.name != "storage":
                return None
            if event == "line" and next(countdown) == lines:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        bandit, countdown = kb.Bandit.load(location), itertools.count()
        sys.settrace(trace)
        bandit.observe(1, 0.5)

    for lines in itertools.count(0, 3):
        child = fork(write, lines)
        child.join()
        if stored(location) != before:
            break
        assert child.exitcode == -signal.SIGKILL
    assert lines > 30 and child.exitcode == -signal.SIGKILL
    assert stored(location) == (2, header, [*events, UPGRADE, ["observe", {"point": 1, "reward": 0.5}]])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The environment in which Python imports the release of format 1."""
    try:
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=FIXTURES.parents[1])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs git, and commit {RELEASE} in the history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return os.environ | {"PYTHONPATH": str(folder / "src")}


def test_the_release_refuses_an_upgraded_study_even_if_it_has_it_open(format_1, location, release):
    command = [sys.executable, "-c", KEEPS_IT_OPEN, format_1("changed-arms", location)]
    with subprocess.Popen(command, env=release, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as old:
        assert old.stdout.readline().startswith(release["PYTHONPATH"])
        with kb.Bandit.load(location) as bandit:
            bandit.observe(1, 0.5)
        upgraded = stored(location)
        refusals = old.communicate("\n", timeout=60)[0].splitlines()
    assert len(refusals) == 4 and all("upgrade kernelbandits" in each.lower() for each in refusals)
    assert stored(location) == upgraded


@pytest.mark.parametrize("name", ["learned-box", "context-drift", "command-line"])
def test_the_default_model_of_format_1_is_named_and_fitted_afresh(format_1, name):
    with kb.Bandit.load(format_1(name)) as bandit:
        old = bandit._study.ledger.dataset().fit
        context = bandit.trials[-1].context
        bandit.run(lambda params: 1.0, 12, context=context)
        new = bandit._study.ledger.dataset().fit
    assert new.results == 61 if context else new.results > old.results  # with a context, the next fit is due at 92
    assert (old.family, new.family) == ("default 1", "contextual 1" if context else "default 2")
    assert {"amplitude", "noise"} < old.values.keys() and "amplitude" not in new.values


@pytest.mark.parametrize(
    ("change", "is_refitted"),
    [
        (lambda fit: fit, False),
        (lambda fit: fit | {"parameters": dict(reversed(fit["parameters"].items()))}, False),
        (lambda fit: fit | {"family": "default 0", "parameters": dict.fromkeys(fit["parameters"], 50.0)}, True),
        (lambda fit: fit | {"parameters": {"unheard of": 50.0}}, True),
    ],
    ids=["the same", "another order", "another family", "other names"],
)
def test_stored_parameters_are_read_by_name_or_not_at_all(tmp_path, searches, change, is_refitted):
    with kb.Bandit(line(15), rng=0, storage=tmp_path / "s.db") as bandit:
        play(bandit, lambda x: hill(x), 20, noise=0.1)
        bandit.ask()
        expected = bandit.predict().mean

    def with_changed_fits(events):
        return [[kind, change(fields) if kind == "fit" else fields] for kind, fields in events]

    searches.clear()
    with kb.Bandit.load(rewritten(tmp_path / "s.db", tmp_path / "changed.db", events=with_changed_fits)) as bandit:
        bandit.ask()
        assert len(searches) == is_refitted
        assert bandit.predict().mean == pytest.approx(expected, abs=0.05 if is_refitted else 1e-12)
    assert [kind for kind, _ in stored(tmp_path / "changed.db")[2][-2:]] == ["fit" if is_refitted else "ask", "ask"]


def test_a_header_needs_only_its_space(tmp_path):
    kb.Bandit(line(3), storage=tmp_path / "s.db").close()
    with kb.Bandit.load(rewritten(tmp_path / "s.db", tmp_path / "bare.db", lambda h: {"space": h["space"]})) as bandit:
        assert "model=Model(), policy=AutoUCB()" in repr(bandit)
        assert bandit.ask().id == 0


@pytest.mark.parametrize(
    "change",
    [
        {"header": lambda header: header | {"limit": 1}},
        {"events": lambda events: [["observe", {"point": 0, "reward": 1.0, "limit": 1}]]},
        {"events": lambda events: [["limit", {"point": 0}]]},
    ],
    ids=["a setting", "a field", "a kind of event"],
)
def test_what_a_later_release_adds_is_refused_and_never_ignored(tmp_path, change):
    kb.Bandit(line(3), storage=tmp_path / "s.db").close()
    with pytest.raises(ValueError, match=r"newer kernelbandits.*limit"):
        kb.Bandit.load(rewritten(tmp_path / "s.db", tmp_path / "newer.db", **change))
