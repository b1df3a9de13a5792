"""A tell that returns is stored, whatever is done to the study's files; and `save` makes a whole copy."""

import copy
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from reference import hill, line, play, stated

import kernelbandits as kb
from kernelbandits.storage.database import Database

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def rewards(location):
    with kb.Bandit.load(location) as bandit:
        return [trial.reward for trial in bandit.trials]


def copy_all(path):
    for file in path.parent.glob("s.db*"):
        with suppress(FileNotFoundError):
            shutil.copy(file, path.with_name(f"copy of {file.name}"))


def delete_the_others(path):
    for file in path.parent.glob("s.db-*"):
        file.unlink()


def replace_by_a_copy(path):
    os.replace(shutil.copy(path, path.with_name("new")), path)


@pytest.mark.parametrize("meddle", [copy_all, Path.read_bytes, delete_the_others, replace_by_a_copy])
@pytest.mark.parametrize("origin", ["new", "format 1", "format 1, open elsewhere"])
def test_results_survive_meddling_another_reader_and_a_kill(tmp_path, fork, meddle, origin):
    if origin == "format 1, open elsewhere" and meddle in (delete_the_others, replace_by_a_copy):
        pytest.skip("while another program keeps a write-ahead log open, that log is part of the study")
    path, turns = tmp_path / "s.db", multiprocessing.Barrier(2, timeout=60)
    if origin == "new":
        kb.Bandit(line(3), storage=path).close()
    else:
        shutil.copy(FORMAT_1 / "elimination.db", path)
    before = rewards(path)

    def write():
        turns.wait()
        bandit = kb.Bandit.load(path)
        for reward in range(20):
            bandit.observe(0, reward / 1000)
            if reward == 9:
                meddle(path)
                turns.wait()
                turns.wait()
        os.kill(os.getpid(), 9)

    child = fork(write)
    with closing(sqlite3.connect(path)) as elsewhere:
        if origin == "format 1, open elsewhere":
            elsewhere.execute("SELECT * FROM kernelbandits_heads").fetchall()
        turns.wait()
        turns.wait()
    rewards(path)
    turns.wait()
    child.join(60)
    assert rewards(path) == before + [reward / 1000 for reward in range(20)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has locks that belong to a descriptor")
def test_a_thread_that_copies_the_file_during_writes_harms_nothing(tmp_path, fork):
    def keep_copying():
        while True:
            path.read_bytes()

    def write(arm):
        sys.setswitchinterval(1e-4)
        with kb.Bandit.load(path) as bandit:
            threading.Thread(target=keep_copying, daemon=True).start()
            for count in range(60):
                bandit.observe(arm, 100 * arm + count)

    path = tmp_path / "s.db"
    kb.Bandit(line(3), storage=path).close()
    writers = [fork(write, arm) for arm in range(2)]
    while any(writer.is_alive() for writer in writers):
        rewards(path)
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert sorted(rewards(path)) == [*range(60), *range(100, 160)]


def test_between_calls_the_file_alone_is_the_whole_study(tmp_path):
    with kb.Bandit(line(3), storage=tmp_path / "s.db") as bandit:
        bandit.observe(0, 1.0)
        assert rewards(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")) == [1.0]


@pytest.mark.parametrize("results_in_the_copy", [0, 2, 5])
def test_a_study_that_was_put_back_to_another_state_is_not_written_to(tmp_path, results_in_the_copy):
    with kb.Bandit(line(3), storage=tmp_path / "s.db") as bandit:
        trial = bandit.ask()
        with kb.Bandit.load(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")) as other:
            other.observe_table({"x": [0] * results_in_the_copy, "reward": [7] * results_in_the_copy})
        bandit.ask_batch(2)
        os.replace(tmp_path / "copy.db", tmp_path / "s.db")
        for _ in range(2):
            with pytest.raises(kb.StorageError, match="replaced"):
                bandit.tell(trial, 1.0)
    assert rewards(tmp_path / "s.db") == [None] + [7] * results_in_the_copy


def test_a_reader_does_not_wait_for_a_writer_that_is_choosing(location):
    class Slow(kb.Policy):
        def score(self, belief):
            seen.append(len(reader.trials))
            return belief.mean

    seen = []
    with (
        kb.Bandit(line(3), policy=Slow(), storage=location) as bandit,
        kb.Bandit.load(location, policy=Slow()) as reader,
    ):
        bandit.ask_batch(2)
        assert seen == [0, 0] and len(reader.trials) == 2


def busy_bandit(storage):
    """One with every kind of event, and more of them than memory keeps unpacked."""
    bandit = kb.Bandit(kb.Arms({"x": [0.1, 0.5, 0.9], "c": ["\ud83d\ude00", None, "é"]}), storage=storage, rng=0)
    bandit.observe_table({"x": [0.1] * 1100, "c": ["\ud83d\ude00"] * 1100, "reward": [i / 7000 for i in range(1100)]})
    bandit.add_arms({"x": 0.7, "c": "new"})
    bandit.retire_arms(1)
    play(bandit, lambda x, c: hill(x), 5)
    failed, expired, changed, _ = bandit.ask_batch(4)
    bandit.fail(failed)
    bandit.expire(expired)
    bandit.tell(changed, 0.3, params={"x": 0.2})
    return bandit


@pytest.mark.parametrize("source", ["memory", "sqlite", "postgres"])
def test_a_saved_copy_is_whole_and_goes_on_as_the_original(tmp_path, request, source):
    storage = request.getfixturevalue("postgres_location") if source == "postgres" else tmp_path / "s.db"
    with busy_bandit(None if source == "memory" else storage) as bandit:
        bandit.save(tmp_path / "copy.db")
        with kb.Bandit.load(tmp_path / "copy.db") as saved:
            assert saved.trials == bandit.trials
            assert saved.ask_batch(3) == bandit.ask_batch(3)
            saved.observe(0, 1.0)
            assert len(saved.trials) == len(bandit.trials) + 1


@pytest.mark.parametrize("stored", [False, True])
def test_save_overwrites_nothing(tmp_path, stored):
    (tmp_path / "notes.txt").write_text("mine")
    kb.Bandit(line(2), storage=tmp_path / "other.db").close()
    with kb.Bandit(line(3), storage=tmp_path / "s.db" if stored else None) as bandit:
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        for path in before:
            with pytest.raises(FileExistsError):
                bandit.save(path)
        with pytest.raises(FileNotFoundError, match="folder"):
            bandit.save(tmp_path / "absent" / "copy.db")
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        bandit.observe(0, 1.0)


def test_backups_of_a_study_that_is_being_written_hold_whole_writes(location, fork, cli):
    def write():
        with kb.Bandit.load(location) as bandit:
            while True:
                bandit.observe_table({"x": [0] * 5, "reward": range(5)})

    Path("arms.csv").write_text("x\n0\n1\n")
    cli("new --arms arms.csv --reward yield", location)
    fork(write)
    sizes = []
    while len(set(sizes)) < 4:
        answer = cli("backup --json", location, name := f"copy-{len(sizes)}.db")
        assert rewards(name) == [0, 1, 2, 3, 4] * (answer["trials"] // 5)
        sizes.append(answer["trials"])
    assert cli("status copy-0.db --json")["reward"] == "yield"
    assert "already exists" in cli("backup", location, "copy-0.db", code=2)


@pytest.fixture
def modes(tmp_path, monkeypatch):
    """The modes that each file in the folder has had, looked at after every statement and under the usual umask."""
    seen, execute = {}, Database.execute

    def execute_and_look(*arguments):
        rows = execute(*arguments)
        for file in tmp_path.iterdir():
            seen.setdefault(file.name, set()).add(mode_of(file))
        return rows

    monkeypatch.setattr(Database, "execute", execute_and_look)
    umask = os.umask(0o022)
    yield seen
    os.umask(umask)


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400], ids=oct)
def test_a_copy_has_the_mode_of_its_original_and_never_a_wider_one(tmp_path, cli, modes, mode):
    kb.Bandit(line(3), storage=tmp_path / "s.db").close()
    (tmp_path / "s.db").chmod(mode)
    if os.geteuid() == 0:
        os.chown(tmp_path / "s.db", -1, 65534)
    cli("backup s.db a.db")
    with kb.Bandit.load("s.db") as bandit:
        bandit.save("b.db")
    for name in ("a.db", "b.db"):
        assert (mode_of(tmp_path / name), os.stat(name).st_gid) == (mode, os.stat("s.db").st_gid)
        assert modes[name] | modes[f"{name}-journal"] <= {0o600, mode}


@pytest.mark.parametrize("name", ["elimination", "killed"])
def test_the_files_beside_a_private_study_are_private(tmp_path, modes, name):
    for file in FORMAT_1.glob(f"{name}.db*"):
        Path(shutil.copy(file, tmp_path)).chmod(0o600)
    with kb.Bandit.load(tmp_path / f"{name}.db") as bandit:
        bandit.save(tmp_path / "copy.db")
        bandit.observe(0, 0.5)
    assert {f"{name}.db-{suffix}" for suffix in ("wal", "shm", "journal")} <= modes.keys()
    assert set().union(*modes.values()) == {0o600}


def test_a_copy_of_a_postgres_study_is_private(postgres_location, tmp_path, cli, modes):
    kb.Bandit(line(3), storage=postgres_location).close()
    cli("backup", postgres_location, "copy.db")
    assert modes == {"copy.db": {0o600}, "copy.db-journal": {0o600}}
    (tmp_path / "empty.db").touch()
    cli("backup", postgres_location, "empty.db")
    assert mode_of(tmp_path / "empty.db") == 0o600


def test_a_copy_is_not_written_into_another_users_empty_file(tmp_path, cli):
    if os.geteuid() != 0:
        pytest.skip("needs a file of another user")
    kb.Bandit(line(3), storage="s.db").close()
    (tmp_path / "copy.db").touch()
    os.chown("copy.db", 65534, 65534)
    assert "already exists" in cli("backup s.db copy.db", code=2)
    assert (tmp_path / "copy.db").read_bytes() == b""


def test_a_copy_or_pickle_can_be_saved(tmp_path):
    bandit = busy_bandit(None)
    for name, twin in {"a.db": copy.copy(bandit), "b.db": pickle.loads(pickle.dumps(bandit))}.items():
        twin.save(tmp_path / name)
        assert rewards(tmp_path / name) == [trial.reward for trial in bandit.trials]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\lab\share\a b.db"), "file:////lab/share/a%20b.db"),
        (PureWindowsPath(r"C:\lab\a.db"), "file:///C:/lab/a.db"),
        (PurePosixPath("/lab/a?.db"), "file:///lab/a%3F.db"),
    ],
)
def test_a_uri_for_sqlite_names_no_host(path, uri):
    from kernelbandits.storage.sqlite import file_uri

    assert file_uri(path) == uri


def test_a_storage_error_fails_no_trial_and_names_the_result(tmp_path):
    def objective(x):
        (tmp_path / "s.db").rename(tmp_path / "away.db")
        return 0.25

    with kb.Bandit(line(3), model=stated(), storage=tmp_path / "s.db") as bandit:
        with pytest.raises(kb.StorageError, match=r"tell\(0, 0.25\)"):
            bandit.run(objective, 1)
        (tmp_path / "away.db").rename(tmp_path / "s.db")
        bandit.tell(0, 0.25)
    assert rewards(tmp_path / "s.db") == [0.25]
