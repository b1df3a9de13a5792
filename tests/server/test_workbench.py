"""A server of all the studies in a folder or a database."""

import os
import random
import re
import signal
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import httpx
import psycopg
import pytest
from reference import line
from serving import Server, eventually, locked, readers_of

import kernelbandits as kb
from kernelbandits.storage import Journal
from kernelbandits.storage.catalog import catalog_at
from kernelbandits.storage.locks import FileLocks
from kernelbandits.storage.sqlite import SQLite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and kills process groups")

SPACE = {"parameters": {"x": {"low": 0, "high": 1}}}


class Place:
    """A folder, or a schema of its own in the test database."""

    def __init__(self, location):
        self.location = str(location)
        self.is_folder = os.path.isdir(location)

    def of(self, name):
        return f"{self.location}/{name}.db" if self.is_folder else f"{self.location}&study={quote(name, safe='')}"

    def add(self, name, results=0):
        """The higher x, the higher the reward."""
        with kb.Bandit(line(5), storage=self.of(name), rng=0) as bandit:
            for count in range(results):
                bandit.observe(count % 5, count % 5 + 0.01 * (count % 3))

    def trials(self, name):
        with kb.Bandit.load(self.of(name)) as bandit:
            return list(bandit.trials)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "studies").mkdir()
    return Place(tmp_path / "studies")


@pytest.fixture
def database(postgres_location):
    url, schema = postgres_location.partition("?")[0], f"s{uuid.uuid4().hex}"
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return Place(f"{url}?application_name={schema}&options=-csearch_path%3D{schema}")


@pytest.fixture(params=["folder", "database"])
def place(request):
    return request.getfixturevalue(request.param)


def listed(server, **query):
    return {entry["name"]: entry for entry in server.get("studies", wait=60, **query)["studies"]}


def test_studies_are_listed_made_copied_and_archived(place):
    place.add("older", results=40)
    name = "Suzuki 50 °C #2 & 10%"
    path = f"studies/{quote(name, safe='')}"
    with Server(place.location) as server:
        older = listed(server)["older"]["summary"]
        assert (older["told"], older["stop"]) == (40, True) and "x = 1" in older["best"]

        start = time.time()
        assert server.post("studies", 201, name=name, **SPACE)["name"] == name
        [trial] = server.post(f"{path}/ask")["trials"]
        server.post(f"{path}/tell", id=trial["id"], reward=2.0)
        entry = listed(server)[name]
        assert entry["summary"]["told"] == 1 and entry["current"]
        assert start - 1 <= datetime.fromisoformat(entry["changed"]).timestamp() <= time.time()

        server.post(f"{path}/copy", 201, name="twin")
        server.post("studies/twin/observe", params={"x": 0.5}, reward=3.0)
        assert [[each.reward for each in place.trials(it)] for it in (name, "twin")] == [[2.0], [2.0, 3.0]]
        for taken in ("twin", "TWIN"):
            assert server.post("studies", 409, name=taken, **SPACE)["field"] == "name"
            server.post("studies/older/copy", 409, name=taken)

        assert server.post("studies/twin/archive")["archived"]
        assert "archived" in server.post("studies", 409, name="twin", **SPACE)["detail"]
        assert server.client.get("/health").status_code == 200
        assert kb.PolicyClient(f"{server.url}/studies/older/").choose().arm in range(5)
        assert server.stop() == 0 and "Traceback" not in server.log
    before = catalog_at(place.location).studies()
    with Server(place.location) as server:
        assert (set(listed(server)), set(listed(server, archived=True))) == ({"older", name}, {"twin"})
        assert "The best choice" in server.client.get("/studies/older/").text
        assert server.get("studies/twin/trials")["total"] == 2
        assert catalog_at(place.location).studies() == before  # looking changes nothing
        server.post("studies/twin/restore")
        place.add("from the shell")
        assert set(listed(server)) == {"older", name, "twin", "from the shell"}


def test_a_name_is_never_a_path(folder, tmp_path):
    kb.Bandit(line(3), storage=tmp_path / "secret.db").close()
    folder.add("a")
    studies = tmp_path / "studies"
    (studies / "link.db").symlink_to(tmp_path / "secret.db")
    (studies / "dangling.db").symlink_to(tmp_path / "planted.db")
    (studies / "notes.db").write_text("not a study")
    before = sorted(tmp_path.rglob("*"))
    names = ["../b", "..", ".", "/tmp/b", "a/b", "a\\b", "C:b", "sqlite:///b", ".b", "b.", " b", "b\0", "b\n", "NUL"]
    with Server(folder.location) as server:
        for name in [*names, "", "b" * 61, "dangling", "link", "notes"]:
            for path, body in (("studies", SPACE), ("studies/a/copy", {})):
                reply = server.client.post(f"/api/{path}", json={"name": name, **body})
                assert (reply.status_code in (409, 422), reply.json()["field"]) == (True, "name"), name
        for name in ("..%2Fsecret", "..%252Fsecret", "%2E%2E", "link", "a.db", quote(str(tmp_path / "secret"), "")):
            assert server.client.get(f"/api/studies/{name}/trials").status_code == 404
            assert server.client.post(f"/api/studies/{name}/copy", json={"name": "b"}).status_code == 404
        found = listed(server)
        assert set(found) == {"a", "notes"} and "not a kernelbandits study" in found["notes"]["problem"]
        missing = server.client.get("/studies/b/")
        assert missing.status_code == 404 and '<a href="../../">All studies' in missing.text
    assert sorted(tmp_path.rglob("*")) == before


def test_a_url_without_a_name_is_still_that_of_the_default_study(database, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert catalog_at(database.location).studies() == {}
    with pytest.raises(ValueError, match="only study"):
        catalog_at(database.location).location_for_new("default")
    database.add("other")
    of_all = cli("token", database.location)
    kb.Bandit(line(3), storage=database.location).close()
    assert catalog_at(database.location) is catalog_at(database.of("other")) is None
    assert set(catalog_at(database.location, insist=True).studies()) == {"default", "other"}
    assert cli("token --all", database.location) == of_all != cli("token", database.location)


def test_a_study_that_waits_holds_up_no_other(place):
    place.add("slow")
    place.add("quick", results=5)
    with Server(place.location) as server, ThreadPoolExecutor(2) as pool:
        with locked(place.of("slow")):
            asked = pool.submit(server.post, "studies/slow/ask")
            logged = pool.submit(server.client.post, "/api/studies/slow/log", content="key,x,reward\nk,0,1\n")
            for _ in range(3):
                server.post("studies/quick/observe", arm=0, reward=0.0)
                assert server.client.get("/api/studies/quick/export").status_code == 200
                assert server.client.get("/health").status_code == 200
            assert server.get("studies/quick/status")["told"] == listed(server)["quick"]["summary"]["told"] == 8
            assert not asked.done() and not logged.done(), server.log
        assert asked.result()["recorded"] and logged.result().json()["told"] == 1


def test_health_does_not_wait_for_a_large_batch(folder, tmp_path):
    folder.add("a")
    until_released = f"""
import os, time
from kernelbandits.study.hosting import Host
ask_in = Host.ask_in
def slowly(*arguments):
    open({str(tmp_path / "begun")!r}, "w").close()
    while not os.path.exists({str(tmp_path / "released")!r}):
        time.sleep(0.01)
    return ask_in(*arguments)
Host.ask_in = slowly
"""
    with Server(folder.of("a"), setup=until_released) as server, ThreadPoolExecutor(1) as pool:
        batch = pool.submit(server.post, "ask", n=3)
        eventually((tmp_path / "begun").exists)
        status = server.client.get("/health").status_code
        (tmp_path / "released").touch()
        assert (status, len(batch.result()["trials"])) == (200, 3)


def test_idle_studies_leave_memory_and_a_replaced_one_is_opened_anew(folder):
    def open_files():
        paths = []
        for pid in (server.process.pid, *readers_of(server)):
            with suppress(OSError):
                paths += [os.readlink(f"/proc/{pid}/fd/{each}") for each in os.listdir(f"/proc/{pid}/fd")]
        return {os.path.basename(path) for path in paths if path.startswith(folder.location)}

    folder.add("idle")
    folder.add("busy")
    brief = "import kernelbandits.server.workbench.open_studies as studies; studies.IDLE_SECONDS = 1.5"
    with Server(folder.location, setup=brief) as server:
        assert open_files() == set()
        server.post("studies/idle/observe", arm=0, reward=1.0)
        assert "idle.db" in open_files()
        eventually(lambda: server.get("studies/busy/trials") and open_files() == {"busy.db"})
        assert "kernelbandits_open_studies 1.0" in server.client.get("/metrics").text

        os.remove(folder.of("busy"))
        folder.add("busy", results=3)
        server.client.get("/api/studies/busy/trials")  # which may find that it was replaced
        assert server.get("studies/busy/trials")["total"] == 3
        eventually(lambda: not open_files() and not readers_of(server))
        assert server.get("studies/idle/trials")["total"] == 1


def test_a_study_that_is_remade_is_listed_anew_and_takes_nothing_from_the_old_page(folder):
    folder.add("a")
    with Server(folder.location) as server:
        identity = re.search(r'data-identity="(\w+)"', server.client.get("/studies/a/").text)[1]
        for reader in readers_of(server):  # so that the next one loads whatever is there then
            os.kill(reader, signal.SIGKILL)
        os.remove(folder.of("a"))
        folder.add("a", results=3)
        log = "key,x,reward\nk,0,1\n"
        statuses = [server.client.post("/api/studies/a/log", content=log, headers={"Study": identity}) for _ in "123"]
        assert {reply.status_code for reply in statuses} == {503, 409} and len(folder.trials("a")) == 3

        assert server.get("studies/a/trials")["total"] == 3
        os.remove(folder.of("a"))
        folder.add("a", results=4)
        assert listed(server)["a"]["summary"]["told"] == server.get("studies/a/trials")["total"] == 4


def test_odd_names_spoil_no_list_and_two_spellings_make_one_study(folder):
    folder.add(os.fsdecode(b"caf\xe9"))
    with Server(folder.location) as server, ThreadPoolExecutor(2) as pool:
        replies = pool.map(lambda name: server.client.post("/api/studies", json={"name": name, **SPACE}), ["B", "b"])
        assert sorted(reply.status_code for reply in replies) == [201, 409]
        assert [bool(entry["problem"]) for entry in listed(server).values()] == [False, True]
        assert server.client.get("/").status_code == 200


def test_checks_of_a_locked_study_pile_nothing_up_and_do_not_keep_the_server_from_stopping(place):
    place.add("a")
    brief = "import kernelbandits.server.writer as writer; writer.PATIENCE_SECONDS = 0.2"
    with Server(place.location, setup=brief) as server, locked(place.of("a")):
        threads = []
        for _ in range(4):
            assert server.client.get("/api/studies/a/health").status_code == 503
            threads.append(len(os.listdir(f"/proc/{server.process.pid}/task")))
        assert threads[-1] <= threads[0]
        assert server.stop() == 0


def test_a_study_that_is_being_made_stays_locked_when_its_process_looks_at_the_file(folder, fork):
    def meanwhile():
        open(folder.of("a")).close()  # which costs this process its POSIX locks on the file
        (other := fork(expect_to_be_kept_out)).join()
        assert other.exitcode == 0

    def expect_to_be_kept_out():
        with pytest.raises(BlockingIOError):
            FileLocks(Path(folder.of("a")), "a").read()

    with closing(SQLite(Path(folder.of("a")), "a")) as database:
        database.create(meanwhile)


def test_many_studies_share_a_few_connections_which_may_be_cut(database):
    def connections(action="count(*)"):
        with psycopg.connect(database.location, application_name="test") as connection:
            query = f"SELECT {action} FROM pg_stat_activity WHERE application_name = current_schema()"
            return connection.execute(query).fetchone()[0]

    for number in range(12):
        database.add(f"s{number}")
    with Server(database.location) as server:
        for _ in range(2):
            for number in range(12):
                server.post(f"studies/s{number}/observe", arm=0, reward=1.0)
                server.get(f"studies/s{number}/trials")
            assert 1 <= connections("count(pg_terminate_backend(pid))") <= 8
        assert [entry["summary"]["told"] for entry in listed(server).values()] == [2] * 12


@pytest.mark.parametrize("size", [0, 4096, 8192, 20_000])
@pytest.mark.parametrize("is_copy", [False, True])
def test_a_file_whose_creator_was_killed_is_no_study_and_leaves_its_name_free(folder, fork, is_copy, size):
    def die_on_writing_more():
        import resource

        bandit = kb.Bandit.load(folder.of("original")) if is_copy else kb.Bandit(line(5000))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        bandit.save(folder.of("a"))

    kb.Bandit(line(5000), storage=folder.of("original")).close()
    (creator := fork(die_on_writing_more)).join()
    assert (creator.exitcode, os.path.getsize(folder.of("a"))) == (-signal.SIGXFSZ, size)
    catalog = catalog_at(folder.location)
    assert set(catalog.studies()) == {"original"}
    Journal.create(catalog.location_for_new("a"), {}).close()
    assert set(catalog.studies()) == {"original", "a"}


def test_kill_9_while_studies_are_made_and_told_loses_nothing_and_leaves_none_half_made(place):
    told = {}

    def work(prefix):
        with pytest.raises(httpx.TransportError):
            for number in range(10**6):
                name = f"{prefix}-{number}"
                if number % 2:
                    server.post("studies/original/copy", 201, name=name)
                else:
                    server.post("studies", 201, name=name, **SPACE)
                told[name] = []
                for reward in range(3):
                    server.post(f"studies/{name}/observe", params={"x": 0.5}, reward=100 + reward)
                    told[name].append(100 + reward)

    place.add("original", results=20)
    rng = random.Random(0)
    for run in range(2):
        with Server(place.location) as server, ThreadPoolExecutor(4) as pool:
            enough = len(told) + 8
            workers = [pool.submit(work, f"{run}-{worker}") for worker in range(4)]
            eventually(lambda: len(told) >= enough or any(worker.done() for worker in workers))  # noqa: B023
            time.sleep(rng.uniform(0, 0.2))
            os.killpg(server.process.pid, signal.SIGKILL)
            assert [worker.result() for worker in workers] == [None] * 4
    found = catalog_at(place.location).studies()
    assert found.keys() >= told.keys()
    for name in found.keys() - {"original"}:
        rewards, copied = [trial.reward for trial in place.trials(name)], 20 * (int(name.rpartition("-")[2]) % 2)
        assert len(rewards) >= copied and rewards[copied:][: len(told.get(name, []))] == told.get(name, [])
