"""PostgreSQL as it really behaves: connections drop, servers restart, and a pooler stands in between."""

import os
import select
import shlex
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from reference import hill, line, play, stated
from serving import Server, eventually

import kernelbandits as kb
from kernelbandits.storage import Journal, schema

COMMIT = b"COMMIT\0"  # the whole statement, as BEGIN has the word too
SERVERS = pytest.mark.parametrize("server", ["UNSTEADY", "PGBOUNCER"])


class Relay(threading.Thread):
    """Stands between a client and the test server, and hangs up once where it is told to."""

    def __init__(self, location):
        super().__init__(daemon=True)
        url = urlsplit(location)
        self.server = url.hostname, url.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.location = location.replace(f":{url.port}/", f":{self.listener.getsockname()[1]}/") + "&sslmode=disable"
        self.word = None
        self.start()

    def cut_at(self, word, *, delivered, meanwhile=lambda: None):
        self.word, self.delivered, self.meanwhile = word, delivered, meanwhile

    def run(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as client:
                    with socket.create_connection(self.server) as server:
                        cut = self.pass_on(client, server)
                    if cut:
                        self.meanwhile()

    def pass_on(self, client, server):
        while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
            if source is client and self.word and self.word in data:
                self.word = None
                if self.delivered:
                    server.sendall(data)
                    server.recv(65536)
                return True
            (server if source is client else client).sendall(data)
        return False


@pytest.fixture
def relay(postgres_location):
    relay = Relay(postgres_location)
    with relay.listener:
        yield relay


@pytest.fixture
def pg_ctl(new_study_on):
    """The command that stops and starts the second server, which is left running."""
    new_study_on("UNSTEADY")
    command = os.environ["KERNELBANDITS_TEST_PG_CTL"]
    yield command
    subprocess.run([*shlex.split(command), "start"], capture_output=True)


def trials(location):
    with kb.Bandit.load(location) as bandit:
        return list(bandit.trials)


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.parametrize("word", [b"BEGIN", b"INSERT", COMMIT])
def test_a_write_that_is_cut_off_counts_once(relay, postgres_location, word, delivered):
    straight = kb.Bandit(line(5), rng=0)
    with kb.Bandit(line(5), storage=relay.location, rng=0) as bandit:
        for call in (lambda b: b.observe(0, 1.0), lambda b: b.ask(), lambda b: b.ask_batch(3), lambda b: b.tell(1, 2)):
            relay.cut_at(word, delivered=delivered)
            assert call(bandit) == call(straight)
            assert relay.word is None
        relay.cut_at(b"SELECT", delivered=delivered)
        assert bandit.trials == straight.trials == trials(postgres_location)


def test_another_workers_equal_result_is_not_taken_for_ones_own(relay, postgres_location):
    with kb.Bandit(line(5), storage=relay.location) as bandit, kb.Bandit.load(postgres_location) as other:
        relay.cut_at(COMMIT, delivered=False, meanwhile=lambda: other.observe(0, 1.0))
        assert bandit.observe(0, 1.0).id == 1
    assert len(trials(postgres_location)) == 2


def test_retrying_ends_and_says_when_the_outcome_is_unknown(relay, postgres_location, monkeypatch):
    monkeypatch.setattr("kernelbandits.storage.database.RECONNECT_SECONDS", 0.3)
    with kb.Bandit(line(5), storage=relay.location) as bandit:
        relay.cut_at(COMMIT, delivered=True, meanwhile=relay.listener.close)
        with pytest.raises(kb.StorageError, match=r"Gave up after 0\.3 s.*may have been stored"):
            bandit.observe(0, 1.0)
        with pytest.raises(kb.StorageError, match=r"Gave up after 0\.3 s\.$"):
            bandit.observe(0, 2.0)
    assert [trial.reward for trial in trials(postgres_location)] == [1.0]


@SERVERS
@pytest.mark.parametrize("manner", ["fast", "immediate"])
def test_run_outlasts_a_restart(new_study_on, pg_ctl, cli, server, manner):
    location = new_study_on(server)
    kb.Bandit({"x": kb.Real(0, 1)}, storage=location, rng=0).close()
    outage = f"{pg_ctl} stop -m {manner}; setsid sh -c 'sleep 1; {pg_ctl} start' >/dev/null 2>&1 & sleep 0.2"
    script = f"echo $0 >> started; case $0 in 2) {outage};; 3) sleep 2;; esac; echo $1"
    cli("run --rounds 6 --workers 2", location, "--", "sh", "-c", script, "{trial}", "{x}")
    assert [trial.reward for trial in trials(location)] == [trial.params["x"] for trial in trials(location)]
    assert sorted(Path("started").read_text().split()) == list("012345")


def test_run_keeps_its_programs_and_their_results_through_a_longer_outage(new_study_on, pg_ctl, cli, monkeypatch):
    monkeypatch.setattr("kernelbandits.storage.database.RECONNECT_SECONDS", 0.3)
    location = new_study_on("UNSTEADY")
    kb.Bandit({"x": kb.Real(0, 1)}, storage=location, rng=0).close()
    first = f"until [ -e second ]; do sleep 0.05; done; {pg_ctl} stop; touch stopped"
    second = "touch second; until [ -e stopped ]; do sleep 0.05; done; sleep 1.5"
    script = f"case $0 in 0) {first};; 1) {second};; esac; echo 1$0"
    messages = cli("run --rounds 6 --workers 2", location, "--", "sh", "-c", script, "{trial}", "{x}", code=1)
    subprocess.run([*shlex.split(pg_ctl), "start"], check=True, capture_output=True)
    assert [trial.state for trial in trials(location)] == ["pending"] * 2
    assert "--trial 0 --reward 10" in messages and "--trial 1 --reward 11" in messages


class Role:
    """A role of the test's own, with a study. `sql` acts as the administrator, with {} for the role's name."""

    def __init__(self, location):
        self.name = f"role_{uuid.uuid4().hex}"
        self.admin = psycopg.connect(location.partition("?")[0], autocommit=True)
        self.location = f"postgresql://{self.name}:first@{location.partition('@')[2]}"
        kb.Bandit(line(5), storage=location).close()
        self.sql("CREATE ROLE {} LOGIN PASSWORD 'first'")
        self.sql("GRANT ALL ON ALL TABLES IN SCHEMA public TO {}")

    def sql(self, statement):
        self.admin.execute(statement.format(self.name))

    def alter(self, change):
        """Its connections are ended, so that the change takes effect."""
        self.sql(f"ALTER ROLE {{}} {change}")
        self.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{}'")


@pytest.fixture
def role(new_study_on):
    role = Role(new_study_on("UNSTEADY"))
    with role.admin:
        yield role
        role.sql("DROP OWNED BY {0}; DROP ROLE {0}")


@pytest.mark.parametrize("setting", ["statement_timeout", "idle_in_transaction_session_timeout", "lock_timeout"])
def test_a_roles_timeouts_end_neither_a_slow_write_nor_the_wait_for_it(role, setting):
    def decide_slowly(_):
        has_lock.set()
        time.sleep(0.6)
        return [["first"]]

    role.alter(f"SET {setting} = '200ms'")
    has_lock = threading.Event()
    with closing(Journal.open(role.location)) as slow, closing(Journal.open(role.location)) as waiting:
        with ThreadPoolExecutor(1) as pool:
            first = pool.submit(slow.write, 0, decide_slowly)
            has_lock.wait()
            waiting.write(0, lambda _: [["second"]])
            first.result()
        assert waiting.read(0) == [["first"], ["second"]]


@pytest.mark.parametrize(("change", "words"), [("PASSWORD 'second'", "password"), ("NOLOGIN", "not permitted")])
def test_a_refused_login_is_not_tried_again(role, monkeypatch, change, words):
    monkeypatch.setattr("kernelbandits.storage.database.RECONNECT_SECONDS", 2)
    with kb.Bandit.load(role.location) as bandit:
        role.alter(change)
        with pytest.raises(kb.StorageError, match=words) as caught:
            bandit.observe(0, 1.0)
    assert "Gave up" not in str(caught.value)


def test_a_write_waits_for_a_read_only_server_to_take_writes(role, caplog):
    role.alter("SET default_transaction_read_only = on")
    with kb.Bandit.load(role.location) as bandit, ThreadPoolExecutor(1) as pool:
        write = pool.submit(bandit.observe, 0, 1.0)
        eventually(lambda: write.done() or "read-only" in caplog.text)
        role.sql("ALTER ROLE {} RESET default_transaction_read_only")
        assert write.result().id == 0
    assert len(trials(role.location)) == 1


def test_health_fails_for_as_long_as_events_cannot_be_inserted(role):
    with Server(role.location) as server:
        role.sql("REVOKE INSERT ON kernelbandits_events FROM {}")
        assert server.client.get("/health").status_code == 503
        role.sql("GRANT INSERT ON kernelbandits_events TO {}")
        assert server.client.get("/health").status_code == 200
    assert role.admin.execute("SELECT * FROM kernelbandits_events WHERE study < 0").fetchall() == []


def test_workers_share_a_pooler_and_leave_nothing_behind(new_study_on):
    location = new_study_on("PGBOUNCER")
    code = "import sys, kernelbandits as kb; kb.Bandit.load(sys.argv[1]).run(lambda x: x, 20)"
    with kb.Bandit(line(5), model=stated(norm_bound=None), storage=location) as bandit:
        workers = [subprocess.Popen([sys.executable, "-c", code, location]) for _ in range(3)]
        play(bandit, hill, 20)
        assert [worker.wait() for worker in workers] == [0] * 3
        assert [trial.state for trial in bandit.trials] == ["told"] * 80
    url = location.partition("?")[0]
    with psycopg.connect(url) as first, psycopg.connect(url) as second:  # each holds one of the pool's two
        for connection in (first, second):
            assert connection.execute("SHOW lock_timeout").fetchall() == [("0",)]
            assert connection.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


def test_a_role_that_may_not_use_checkpoints_goes_on_without_them(role, monkeypatch):
    monkeypatch.setattr("kernelbandits.study.checkpoint.LEAST_EVENTS", 2)
    role.sql(schema.create_checkpoints("BYTEA"))
    role.sql("REVOKE ALL ON kernelbandits_checkpoints FROM {}")
    for _ in range(2):
        with kb.Bandit.load(role.location) as bandit:
            for _ in range(3):
                bandit.observe(0, 1.0)
    assert len(trials(role.location)) == 6
    assert not role.admin.execute("SELECT 1 FROM kernelbandits_checkpoints").fetchall()
