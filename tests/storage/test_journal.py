"""The journal's contract, on SQLite and on PostgreSQL."""

import errno
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

import pytest

from kernelbandits.storage import Journal, StorageError, redact
from kernelbandits.storage.log import Log

HEADER = {"arms": ["a", "é"], "seed": 0}
EVENTS = [["tell", i, i / 7] for i in range(300)]
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
NOBODY = 65534


@pytest.fixture
def journal(location):
    with closing(Journal.create(location, HEADER)) as journal:
        yield journal


@pytest.fixture
def path(tmp_path):
    return fill(tmp_path / "study.db")


def status(child):
    child.join(60)
    return child.exitcode


def append(journal, events):
    journal.write(0, lambda _: events)


def fill(location):
    with closing(Journal.create(location, HEADER)) as journal:
        append(journal, EVENTS)
    return location


def load(location):
    with closing(Journal.open(location)) as journal:
        assert journal.header == HEADER
        return journal.read(0)


def sql(location, *statements):
    """Run statements behind the journal's back, with {id} for the study's id."""
    if str(location).startswith("postgres"):
        import psycopg

        url, _, name = location.rpartition("study=")
        connection = psycopg.connect(url[:-1], autocommit=True)
    else:
        connection, name = sqlite3.connect(location, isolation_level=None), "default"
    with closing(connection):
        [(study,)] = connection.execute(f"SELECT id FROM kernelbandits_studies WHERE name = '{name}'")
        for statement in statements:
            connection.execute(statement.format(id=study))


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}


def test_values_survive_exactly(journal, location):
    events = [
        ["ask", 17, None, True, {"k": [1]}, 10**30],
        [0.1 + 0.2, -0.0, 1.0, 5e-324, sys.float_info.max],
        ["", "\0", "],[", "\\u0000\"'%s\n", "😀", "\udc80", chr(0xD83D) + chr(0xDE00)],
        [],
    ]
    append(journal, events)
    assert ascii(load(location)) == ascii(events)


def test_reads_and_writes_start_where_the_caller_says(journal):
    assert journal.read(0) == []
    append(journal, EVENTS)
    for start in (0, 1, 299, 300):
        seen = []
        journal.write(start, lambda events, seen=seen: seen.extend(events) or [])
        assert seen == journal.read(start) == EVENTS[start:]
    assert journal.read(301) == []
    with pytest.raises(StorageError, match="301 were read"):
        journal.write(301, lambda _: [[1]])
    with pytest.raises(ValueError, match="from 0"):
        journal.read(-1)


def test_a_large_write(journal, location):
    events = [[i] for i in range(50_010)]
    append(journal, events)
    assert load(location) == events
    assert journal.read(5) == events[5:]


@pytest.mark.parametrize("bad", [[float("nan")], [float("inf")], [object()], "text"])
def test_a_write_is_all_or_nothing(journal, bad, monkeypatch):
    monkeypatch.setattr("kernelbandits.storage.log._CHUNK", 100)
    with pytest.raises((ValueError, TypeError)):
        append(journal, [*EVENTS, bad])
    append(journal, [[1]])
    assert journal.read(0) == [[1]]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError("mine"), sqlite3.OperationalError("mine")])
def test_an_exception_from_decide_propagates_and_frees_the_lock(journal, location, error):
    def decide(_):
        raise error

    with pytest.raises(type(error)) as caught:
        journal.write(0, decide)
    assert caught.value is error
    with closing(Journal.open(location)) as other:
        append(other, [[1]])
    assert journal.read(0) == [[1]]


def test_missing_existing_and_closed_studies(location, tmp_path):
    with pytest.raises(FileNotFoundError, match="no study") as missing:
        Journal.open(location)
    assert not files(tmp_path)
    fill(location)
    with pytest.raises(FileExistsError) as existing:
        Journal.create(location, {})
    assert all(isinstance(c.value, kind) for c in (missing, existing) for kind in (StorageError, ValueError))
    assert load(location) == EVENTS
    journal = Journal.open(location)
    journal.close()
    journal.close()
    with pytest.raises(StorageError, match="closed"):
        journal.read(0)


def test_calls_from_other_threads(journal):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(append, journal, [[1]]).result()
    assert journal.read(0) == [[1]]


def test_one_of_several_creators_wins(location, fork):
    barrier = multiprocessing.Barrier(6)

    def create(number):
        barrier.wait()
        try:
            Journal.create(location, {"by": number}).close()
        except FileExistsError:
            sys.exit(3)

    codes = [status(child) for child in [fork(create, number) for number in range(6)]]
    assert sorted(codes) == [0, 3, 3, 3, 3, 3]
    with closing(Journal.open(location)) as journal:
        assert journal.header == {"by": codes.index(0)}


def test_many_writers_and_a_polling_reader(journal, location, fork):
    def work(number):
        def decide(events):
            time.sleep(1 if number == 0 and not seen else 0)
            seen.extend(events)
            return [[len(seen)]]

        seen = []
        with closing(Journal.open(location)) as own:
            for _ in range(20):
                own.write(len(seen), decide)

    workers = 6 if location.startswith("postgres") else 32
    children, polled = [fork(work, number) for number in range(workers)], []
    while any(child.is_alive() for child in children):
        polled += journal.read(len(polled))
        time.sleep(0.002)
    assert [status(child) for child in children] == [0] * workers
    assert polled + journal.read(len(polled)) == [[i] for i in range(20 * workers)]


def test_a_forked_child_keeps_writing_after_its_parent_closes(journal, location, fork):
    barrier = multiprocessing.Barrier(2, timeout=30)

    def work():
        append(journal, [[1]])
        barrier.wait()
        barrier.wait()
        append(journal, [[2]])

    append(journal, [[0]])
    child = fork(work)
    barrier.wait()
    journal.close()
    barrier.wait()
    assert status(child) == 0
    assert load(location) == [[0], [1], [2]]


def test_returned_writes_survive_kill(journal, location, fork):
    journal.close()
    rng, confirmed = random.Random(0), multiprocessing.RawValue("q", 0)

    def work():
        own = Journal.open(location)
        for length in itertools.count(len(own.read(0)), 5):
            own.write(length, lambda _, length=length: [[length + i] for i in range(5)])
            confirmed.value = length + 5

    for _ in range(8):
        before, child = confirmed.value, fork(work)
        while confirmed.value == before and child.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.02))
        child.kill()
        assert status(child) == -signal.SIGKILL
        events = load(location)
        assert len(events) - confirmed.value in (0, 5)
        assert events == [[i] for i in range(len(events))]


def test_a_killed_creator_leaves_a_whole_study_or_none(location, fork):
    rng, current = random.Random(0), multiprocessing.RawValue("q", 0)

    def work():
        while True:
            current.value += 1
            Journal.create(f"{location}{current.value}", HEADER).close()

    for _ in range(8):
        before, child = current.value, fork(work)
        while current.value < before + 2 and child.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.01))
        child.kill()
        assert status(child) == -signal.SIGKILL
        with suppress(FileExistsError):
            Journal.create(f"{location}{current.value}", HEADER).close()
        assert load(f"{location}{current.value}") == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE kernelbandits_studies SET format = 3 WHERE id = {id}", "newer"),
        ("UPDATE kernelbandits_studies SET header = substr(header, 2) WHERE id = {id}", "damaged"),
        ("DELETE FROM kernelbandits_heads WHERE study = {id}", "damaged"),
        ("UPDATE kernelbandits_heads SET length = 299 WHERE study = {id}", "damaged"),
        ("DELETE FROM kernelbandits_events WHERE study = {id} AND seq = 7", "damaged"),
        ("DELETE FROM kernelbandits_events WHERE study = {id} AND seq = 299", "damaged"),
        ("UPDATE kernelbandits_events SET seq = 300 WHERE study = {id} AND seq = 299", "damaged"),
        ("UPDATE kernelbandits_events SET crc = 1 WHERE study = {id} AND seq = 7", "damaged"),
        ("UPDATE kernelbandits_events SET body = '[1' WHERE study = {id} AND seq = 7", "damaged"),
        ("UPDATE kernelbandits_events SET body = '[1]' WHERE study = {id} AND seq = 7", "damaged"),
    ],
)
def test_newer_and_altered_studies_are_refused(location, tmp_path, statement, message):
    sql(fill(location), statement)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=f"(is|,) {message}"):
        Journal.open(location)
    assert files(tmp_path) == before


def test_bad_json_with_a_good_checksum_is_refused(journal, location):
    crc = zlib.crc32('{"arms":["a","é"],"seed":0}[NaN],'.encode())
    sql(
        location,
        f"INSERT INTO kernelbandits_events VALUES ({{id}}, 0, {crc}, '[NaN]')",
        f"UPDATE kernelbandits_heads SET length = 1, crc = {crc}, crc_sum = {crc} WHERE study = {{id}}",
    )
    with pytest.raises(StorageError, match="not a JSON array"):
        load(location)


def test_damaged_bytes_are_refused_or_harmless(path):
    rng, whole = random.Random(0), path.read_bytes()
    cut = [whole[:size] for size in (1, 50, 100, 4096, len(whole) - 4096, len(whole) - 1)]
    flipped = [whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :] for i in rng.sample(range(len(whole)), 100)]
    for data in cut + flipped:
        path.write_bytes(data)
        try:
            assert load(path) == EVENTS
            assert data not in cut
        except StorageError as error:
            assert isinstance(error, ValueError)
            assert files(path.parent) == {path.name: data}


def test_a_refused_file_keeps_its_leftover_log(path, fork):
    def crash():
        connection = sqlite3.connect(path, isolation_level=None)
        connection.execute("UPDATE kernelbandits_studies SET format = 3")
        os._exit(0)

    assert status(fork(crash)) == 0
    before = files(path.parent)
    with pytest.raises(StorageError, match="format 3"):
        Journal.open(path)
    assert files(path.parent) == before


def test_foreign_files_are_left_alone(tmp_path):
    (tmp_path / "byte").write_text("\n")
    (tmp_path / "table.csv").write_text("x,y\n1,2\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (x)")
    before = files(tmp_path)
    for target in [tmp_path, *tmp_path.iterdir()]:
        with pytest.raises(ValueError, match="not a kernelbandits study"):
            Journal.open(target)
        with pytest.raises(FileExistsError):
            Journal.create(target, HEADER)
    assert files(tmp_path) == before


def test_an_empty_file_can_become_a_study_that_is_one_file(tmp_path):
    path = tmp_path / "é #1 %20.db"
    path.touch()
    fill(f"sqlite:///{path}")
    assert list(tmp_path.iterdir()) == [path]
    assert load(shutil.copy(path, tmp_path / "copy")) == EVENTS


def test_a_deleted_file_is_not_written_to_and_its_log_is_not_inherited(path, fork):
    def crash():
        journal = Journal.open(path)
        append(journal, [[1]])
        path.unlink()
        with pytest.raises(StorageError, match="deleted"):
            append(journal, [[2]])
        os._exit(0)

    assert status(fork(crash)) == 0
    assert load(fill(path)) == EVENTS


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_file_can_be_read(fork, folder_mode):
    def read():
        if os.geteuid() == 0:
            os.setuid(NOBODY)
        with closing(Journal.open(path)) as journal:
            with pytest.raises(StorageError, match="readonly"):
                append(journal, [[1]])
            assert journal.read(0) == EVENTS

    with tempfile.TemporaryDirectory() as folder:
        path = fill(Path(folder, "study.db"))
        path.chmod(0o444)
        path.parent.chmod(folder_mode)
        assert status(fork(read)) == 0
        assert os.listdir(folder) == [path.name]


@pytest.fixture
def open_folder():
    """A folder that the user `nobody` can reach, and owns if the tests run as root."""
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def give_up_root():
    """Permissions do not stop root. What the journal needs is loaded first, in case that user cannot read it."""
    if os.geteuid() == 0:
        with tempfile.TemporaryDirectory() as folder:
            load(fill(Path(folder, "study.db")))
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


@pytest.mark.parametrize("part", ["study.db", "."])
def test_a_study_is_writable_exactly_while_its_permissions_allow(open_folder, fork, part):
    def work():
        give_up_root()
        path = fill(open_folder / "study.db")
        early = Journal.open(path)
        (open_folder / part).chmod(0o500)
        journals = early, Journal.open(path)
        for journal in journals:
            with pytest.raises(StorageError, match="readonly"):
                append(journal, [[0]])
            with pytest.raises(StorageError, match="read-only"):
                journal.check_writable()
        (open_folder / part).chmod(0o700)
        for journal in journals:
            journal.check_writable()
            append(journal, [[1]])
        assert load(path) == [*EVENTS, [1], [1]]

    assert status(fork(work)) == 0


def test_a_reader_without_write_access_takes_sqlites_lock(open_folder, fork):
    def work():
        give_up_root()
        path = fill(open_folder / "study.db")
        writer = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        path.chmod(0o400)
        writer.execute("BEGIN EXCLUSIVE")
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(load, path)
            has_waited = not wait([reading], 0.5).done
            writer.execute("COMMIT")
            assert (has_waited, reading.result()) == (True, EVENTS)

    assert status(fork(work)) == 0


@pytest.mark.parametrize(
    ("name", "folder_mode", "length"), [("elimination", 0o500, 121), ("elimination", 0o700, 121), ("killed", 0o500, 3)]
)
def test_a_read_only_study_in_wal_mode_is_read_and_left_alone(open_folder, fork, name, folder_mode, length):
    def read():
        give_up_root()
        with closing(Journal.open(open_folder / f"{name}.db")) as journal:
            assert len(journal.read(0)) == length

    for file in FORMAT_1.glob(f"{name}.db*"):
        Path(shutil.copy(file, open_folder)).chmod(0o444)
    open_folder.chmod(folder_mode)
    before = {file: file.read_bytes() for file in open_folder.iterdir()}
    assert status(fork(read)) == 0
    assert {file: file.read_bytes() for file in open_folder.iterdir()} == before


def test_a_read_without_locks_is_repeated_if_a_writer_came_provisional(open_folder, fork):
    def work():
        give_up_root()
        path.write_bytes(data)
        os.utime(path, (0, 0))
        writer = sqlite3.connect(path, isolation_level=None)
        path.chmod(0o400)
        head = Log.head

        def head_then_write(log):
            Log.head = head
            answer = head(log)
            writer.executescript("PRAGMA journal_mode=OFF; UPDATE kernelbandits_heads SET crc = 1")
            return answer

        with closing(Journal.open(path)) as journal:
            Log.head = head_then_write
            with pytest.raises(StorageError, match="replaced"):  # which only a second reading can know
                journal.read(0)

    path, data = open_folder / "study.db", (FORMAT_1 / "elimination.db").read_bytes()
    assert status(fork(work)) == 0


def test_a_copy_that_cannot_have_the_originals_group_gives_its_own_group_nothing(open_folder, fork):
    def work():
        give_up_root()
        Journal.open(path).copy(open_folder / "copy.db")

    if os.geteuid() != 0:
        pytest.skip("needs a file of a group that its owner is not in")
    path = fill(open_folder / "study.db")
    os.chown(path, NOBODY, 0)
    path.chmod(0o640)
    assert status(fork(work)) == 0
    assert (open_folder / "copy.db").stat().st_mode & 0o777 == 0o600


def test_after_an_abort_nothing_is_stored(journal, location):
    with closing(Journal.open(location)) as other:
        with pytest.raises(StorageError, match="nothing was stored"):
            other.write(0, lambda _: other.abort() or [[1]])
        if not location.startswith("postgres"):
            with pytest.raises(StorageError, match="nothing was stored"):
                journal.write(0, lambda _: append(other, [[2]]))
    assert load(location) == []


def test_a_full_disk(path, fork):
    def work():
        import resource

        journal, limits = Journal.open(path), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        with pytest.raises(StorageError, match="full"):
            append(journal, [["x" * 1000]] * 500)
        assert journal.read(0) == EVENTS
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        append(journal, [[1]])

    assert status(fork(work)) == 0
    assert load(path) == [*EVENTS, [1]]


def test_a_dropped_connection(postgres_location):
    name = postgres_location[-32:]

    def drop(_):
        query = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = '{name}'"
        sql(postgres_location, query)
        return [["lost"]]

    with closing(Journal.create(f"{postgres_location}&application_name={name}", HEADER)) as journal:
        with pytest.raises(StorageError):
            journal.write(0, drop)
        append(journal, [[1]])
        drop([])
        with pytest.raises(StorageError):
            journal.read(0)
        assert journal.read(0) == [[1]]


def test_studies_in_one_database_have_their_own_events_and_locks(postgres_location):
    other = postgres_location.replace("postgresql://", "postgres://") + "%20b"
    with closing(Journal.create(postgres_location, HEADER)) as journal:
        journal.write(0, lambda _: fill(other) and [[1]])
    assert (load(postgres_location), load(other)) == ([[1]], EVENTS)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:SECRET@{server}/db",
        "postgres://me:SECRET@SECRET@{server}/db",
        "postgresql://me:SECRET/SECRET?SECRET#SECRET@{server}/db",
        "postgresql://me:SECRET%zz@{server}/db",
        "postgresql://me:SECRET@[{server}/db",
        "postgresql://127.0.0.1:SECRET/db",
        "postgresql://{server}/db?password=SECRET&study=a",
        "postgresql://{server}/db?password=SECRET@SECRET&SECRET=SECRET",
        "postgresql://{server}/db?pass%77ord=SECRET&sslpassword=SECRET",
        "postgresql:/me:SECRET@{server}/db",
        "postgresql//me:SECRET@{server}/db",
        " postgresql://me:SECRET@{server}/db",
        "mysql://me:SECRET@{server}/db",
        "host=127.0.0.1 password = 'SECRET SECRET'",
    ],
)
def test_passwords_are_never_shown(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = template.format(server=f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(StorageError) as caught:
            Journal.create(url, HEADER)
    assert "SECRET" not in redact(url) + "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert not files(tmp_path)


def test_redaction_keeps_the_rest(journal, location):
    assert journal.location == redact(location)
    assert journal.location in repr(journal)
    assert redact("postgresql://me:pw@host:1/db?study=a") == "postgresql://me:***@host:1/db?study=a"
    assert redact("postgresql://host/db?password=pw&study=a") == "postgresql://host/db?password=***&study=a"
    for plain in ("a.db", r"C:\me@lab\a.db", "sqlite:///C:/a.db", "postgresql://[::1]:1,b:2/db", "postgres://me@a:1"):
        assert redact(plain) == plain


def test_a_missing_driver_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StorageError, match=r"extra 'postgres'.*pip install 'psycopg\[binary\]'"):
        Journal.open("postgresql://127.0.0.1/db")


def test_importing_loads_no_database_library():
    code = "import sys, kernelbandits.storage; assert 'psycopg' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="the locks are Linux's")
def test_a_file_that_cannot_be_locked_is_refused_and_a_held_lock_is_awaited(path, tmp_path, monkeypatch):
    import fcntl

    real, failures = fcntl.fcntl, []

    def failing(*arguments):
        if failures:
            code = failures.pop()
            raise OSError(code, os.strerror(code))
        return real(*arguments)

    monkeypatch.setattr(fcntl, "fcntl", failing)
    failures[:] = [errno.EACCES, errno.EAGAIN]
    assert load(path) == EVENTS
    journal = Journal.open(path)
    failures[:] = [errno.ENOLCK] * 100
    for attempt in (lambda: append(journal, [[1]]), lambda: fill(tmp_path / "new.db")):
        with pytest.raises(StorageError, match="cannot be locked"):
            attempt()
    journal.close()
    failures.clear()
    assert load(path) == EVENTS and load(fill(tmp_path / "new.db")) == EVENTS
