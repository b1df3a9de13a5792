"""The JSON interface of a real server."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from reference import line
from serving import PATIENCE, Server, children, eventually, locked, readers_of, ticket_in

import kernelbandits as kb
from kernelbandits.io.tables import read_table
from kernelbandits.server.guard import MAX_BODY
from kernelbandits.server.replies import as_json

JSON = {"Content-Type": "application/json"}


def new(path, space=None, **settings):
    kb.Bandit(space or line(20), storage=path, rng=0, **settings).close()
    return path


def stored(path):
    with kb.Bandit.load(path) as bandit:
        return list(bandit.trials)


def figures(server):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A study with a context and two metrics: trial 0 is told, 1 pending, 2 failed. No test may change it."""
    path = tmp_path_factory.mktemp("rich") / "s.db"
    settings = {"metrics": {"bought": kb.Model(likelihood="bernoulli"), "cost": None}, "objective": "price * bought"}
    with kb.Bandit(
        kb.Arms({"price": [10, 20, 30]}),
        context={"day": kb.Choice(["a", "b"]), "heat": kb.Real(0, 1)},
        storage=path,
        rng=0,
        **settings,
    ) as bandit:
        told, _, failed = bandit.ask_batch(3, context=SEEN)
        bandit.tell(told, {"bought": 1, "cost": 2.0})
        bandit.fail(failed)
    with Server(path) as server:
        server.path = path
        yield server


SEEN = {"day": "a", "heat": 0.5}
GOOD = {"bought": 1, "cost": 1.0}


def test_a_campaign_does_what_python_would_and_reads_as_the_command_line_does(cli, tmp_path):
    own = kb.Bandit(line(20), rng=0, baseline=3)
    with Server(new(tmp_path / "s.db", baseline=3)) as server:
        for step in range(12):
            trial = server.ask(wait=True)
            mine = own.ask()
            assert (trial["params"], trial["reason"]) == (mine.params, mine.reason)
            reward = trial["params"]["x"] + step % 2 / 10
            assert server.post("tell", id=trial["id"], reward=reward)["trial"]["state"] == "told"
            own.tell(mine, reward)
        batch = server.post("ask", n=3.0, available=[4, 5])["trials"]
        assert {trial["arm"] for trial in batch} <= {4, 5}
        told = server.post("tell", id=12, reward=0.5, n=4, sem=0.1, block="mon", notes={"by": "=A1"}, params={"x": 1})
        assert told["trial"].items() >= {"n": 4, "sem": 0.1, "block": "mon", "arm": 19}.items()
        amended = server.post("amend", id=12, reward=0.9, block=None)["trial"]
        assert (amended["reward"], amended["n"], amended["notes"], "block" in amended) == (0.9, 4, {"by": "=A1"}, False)
        assert server.post("fail", id=13)["trial"]["state"] == "failed"
        assert server.post("retract", id=0)["trial"]["state"] == "retracted"
        assert server.post("observe", arm=2, reward=True)["trial"]["reward"] == 1
        assert server.post("observe", params={"x": 1.5}, reward=1, outside=True)["trial"]["arm"] is None
        server.ask(wait=True)

        assert server.get("status", delta=0.1) == cli("status s.db --delta 0.1 --json")
        advised = server.get("status", trials=3, tolerance=0.5)
        assert advised == cli("status s.db --trials 3 --tolerance 0.5 --json")
        assert (advised["advice"]["trials"], advised["advice"]["tolerance"]) == (3, 0.5)
        assert server.post("predict") == cli("predict s.db --json")
        assert server.post("predict", points=[{"x": 0.5}]) == cli("predict s.db --set x=0.5 --json")
        assert server.get("allocation", floor=0.01)["arms"] == cli("allocate s.db --floor 0.01 --json")
        assert server.get("export", format="json", explain=True) == cli("export s.db --explain --json")
        assert server.client.get("/api/export").text == cli("export s.db")
        assert "'=A1" in server.client.get("/api/export").text
        workbook = read_table("t.xlsx", data=server.client.get("/api/export?format=xlsx").content)
        assert workbook.cells("by")[12] == "=A1"


def test_a_mistyped_time_can_be_amended_alone_or_with_the_result(tmp_path):
    with Server(new(tmp_path / "s.db")) as server:
        server.post("observe", arm=0, reward=1.5, n=3, time=2100)
        server.ask(time=2200)
        amended = server.post("amend", id=0, time=21)["trial"]
        assert (amended["time"], amended["reward"], amended["n"]) == (21, 1.5, 3)
        assert not server.post("amend", id=0, time=21)["recorded"]
        assert server.post("amend", id=1, time=22)["trial"]["state"] == "pending"
        server.post("amend", id=0, reward=2.5, time=20)
    assert [(trial.time, trial.reward) for trial in stored(tmp_path / "s.db")] == [(20, 2.5), (22, None)]


def test_trials_come_in_pages(rich):
    first = rich.get("trials", limit=2)
    last = rich.get("trials", start=first["next"], limit=2)
    assert [trial["id"] for trial in first["trials"] + last["trials"]] == [0, 1, 2]
    assert (last["next"], last["total"]) == (None, 3)
    assert [trial["id"] for trial in rich.get("trials", state="pending")["trials"]] == [1]
    assert rich.get("trials", start=10**30)["trials"] == []


def test_a_context_in_a_query(rich):
    assert rich.get("status")["context"] == SEEN
    assert rich.get("status", context=["day=b"])["context"] == {"day": "b", "heat": 0.5}
    assert sum(arm["share"] for arm in rich.get("allocation", context=["day=b", "heat=1"])["arms"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("route", "fields", "code", "field"),
    [
        ("ask", {}, 422, "context"),
        ("ask", {"context": {"day": "c", "heat": 0}}, 422, "context"),
        ("ask", {"context": SEEN, "n": 0}, 422, "n"),
        ("ask", {"context": SEEN, "n": 10_001}, 422, "n"),
        ("ask", {"context": SEEN, "n": "2"}, 422, "n"),
        ("ask", {"context": SEEN, "available": [3]}, 422, "available"),
        ("ask", {"context": SEEN, "available": [10**30]}, 422, "available"),
        ("ask", {"context": SEEN, "available": []}, 409, "available"),
        ("ask", {"context": SEEN, "time": "soon"}, 422, "time"),
        ("ask", {"context": SEEN, "key": "k" * 201}, 422, "key"),
        ("tell", {"reward": GOOD}, 422, "id"),
        ("tell", {"id": 3, "reward": GOOD}, 404, "id"),
        ("tell", {"id": 0, "reward": GOOD}, 409, "id"),
        ("tell", {"id": 2, "reward": GOOD}, 409, "id"),
        ("tell", {"id": 1, "rewards": GOOD}, 422, "rewards"),
        ("tell", {"id": 1, "reward": 1}, 422, "reward"),
        ("tell", {"id": 1, "reward": {"bought": 13}, "n": 400}, 422, "reward"),
        ("tell", {"id": 1, "reward": {"cost": "1"}}, 422, "reward"),
        ("tell", {"id": 1, "reward": GOOD, "n": {"other": 2}}, 422, "n"),
        ("tell", {"id": 1, "reward": GOOD, "sem": {"bought": 0.1}}, 422, "sem"),
        ("tell", {"id": 1, "reward": GOOD, "params": {"prize": 1}}, 422, "params"),
        ("tell", {"id": 1, "reward": GOOD, "notes": {" ": 1}}, 422, "notes"),
        ("tell", {"id": 1, "reward": GOOD, "block": [1]}, 422, "block"),
        ("amend", {"id": 1, "reward": GOOD}, 409, "id"),
        ("amend", {"id": 0, "reward": {"bought": -1}}, 422, "reward"),
        ("amend", {"id": 0}, 422, "reward"),
        ("amend", {"id": 0, "reward": None}, 422, "reward"),
        ("amend", {"id": 0, "reward": GOOD, "time": "soon"}, 422, "time"),
        ("amend", {"id": 2, "n": 3}, 422, "reward"),
        ("fail", {"id": 0}, 409, "id"),
        ("retract", {"id": -1}, 422, "id"),
        ("observe", {"context": SEEN, "reward": GOOD}, 422, "params"),
        ("observe", {"context": SEEN, "reward": GOOD, "arm": 3}, 422, "arm"),
        ("observe", {"context": SEEN, "reward": GOOD, "params": {"price": "low"}}, 422, "params"),
        ("observe", {"reward": GOOD, "arm": 0}, 422, "context"),
        ("predict", {"context": SEEN, "metric": "other"}, 422, "metric"),
        ("predict", {"context": SEEN, "points": [{"prize": 1}]}, 422, "points"),
        ("predict", {"context": SEEN, "delta": 1}, 422, "delta"),
        ("predict", {"context": SEEN, "points": [{"price": 10**400}]}, 422, "points"),
    ],
)
def test_a_bad_request_names_its_field_and_changes_nothing(rich, route, fields, code, field):
    before = rich.path.read_bytes()
    problem = rich.post(route, code, **fields)
    assert problem["field"] == field
    assert problem["detail"].startswith(field)
    assert rich.path.read_bytes() == before


@pytest.mark.parametrize(
    ("route", "query", "field"),
    [
        ("status", {"delta": 0}, "delta"),
        ("status", {"context": "day=c"}, "context"),
        ("status", {"time": "nan"}, "time"),
        ("allocation", {}, "context"),
        ("allocation", {"context": ["day=a", "heat=0"], "floor": 0.5}, "floor"),
        ("trials", {"offset": 1}, "offset"),
        ("trials", {"limit": 10_001}, "limit"),
        ("export", {"format": "pdf"}, "format"),
    ],
)
def test_so_does_a_bad_query(rich, route, query, field):
    assert rich.get(route, 422, **query)["field"] == field


@pytest.mark.parametrize(
    ("content", "headers", "code", "words"),
    [
        (b'{"id": 1,', JSON, 400, "not JSON"),
        (b"[" * 100_000, JSON, 400, "body"),
        (b'{"id": "\xff"}', JSON, 400, "body"),
        (b"[1]", JSON, 422, "JSON object"),
        (b'{"id": 1, "reward": {"cost": NaN}}', JSON, 422, "reward"),
        (b'{"id": 1, "reward": {"cost": 1e999}}', JSON, 422, "reward"),
        (b'{"id": 1, "reward": {"cost": 1}}', {"Content-Type": "text/plain"}, 415, "application/json"),
        (b" " * (MAX_BODY + 1), JSON, 413, "8 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_body_that_cannot_be_read(rich, content, headers, code, words):
    response = rich.client.post("/api/tell", content=content, headers=headers)
    assert (response.status_code, words in response.json()["detail"]) == (code, True)
    assert stored(rich.path)[1].state == "pending"


def test_a_body_in_chunks_has_the_same_limit(rich):
    chunks = (b" " * 2**20 for _ in range(9))
    assert rich.client.post("/api/tell", content=chunks, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Origin", "https://elsewhere.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Host", "elsewhere.example"),
        ("Host", "localhost.elsewhere.example"),
        ("Host", "127.0.0.1.elsewhere.example:8000"),
    ],
)
def test_another_site_can_neither_write_nor_read(rich, header, value):
    headers = {header: value}
    for response in (
        rich.client.post("/api/retract", json={"id": 0}, headers=headers),
        rich.client.post("/page/upload", content=b"trial,cost\n1,1\n", headers=headers),
        rich.client.get("/api/trials", headers=headers),
    ):
        assert (response.status_code, response.json()["field"]) == (403, header)
    assert [trial.state for trial in stored(rich.path)] == ["told", "pending", "failed"]


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.2"])
def test_any_name_of_loopback_will_do(rich, host):
    assert rich.client.get("/api/trials", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_token_guards_all_but_health(tmp_path):
    with Server(new(tmp_path / "s.db"), KERNELBANDITS_TOKEN="sésame") as server:
        client = server.client
        for path in ("/", "/api/status", "/metrics", "/openapi.json", "/page/sheet?format=csv"):
            assert client.get(path).status_code == 401
        for wrong in ("Bearer sesame", "Bearer", "Basic !", "sésame"):
            assert client.post("/api/ask", headers={"Authorization": wrong.encode()}).status_code == 401
        assert client.get("/health").json() == {"status": "ok"}
        bearer = {"Authorization": "Bearer sésame".encode(), "Host": "lab.example"}
        assert client.post("/api/ask", headers=bearer).status_code == 200
        assert client.post("/api/ask", headers=bearer | {"Origin": "http://elsewhere.example"}).status_code == 403
        assert client.post("/api/ask", auth=("anyone", "sésame")).status_code == 200
        assert len(stored(tmp_path / "s.db")) == 2
        assert "sésame" not in server.log


def test_it_does_not_start_without_what_it_needs(cli, monkeypatch):
    monkeypatch.delenv("KERNELBANDITS_TOKEN", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))
    new("s.db")
    for host in ("0.0.0.0", "::", "lab.example", ""):
        assert "needs a token" in cli("serve s.db --no-token --host", host, code=2)
    assert "is empty" in cli("serve s.db --token=", code=2)
    assert "either --token or --no-token" in cli("serve s.db --token a --no-token", code=2)
    assert "no study at other.db" in cli("serve other.db --port 0", code=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in cli("serve s.db --port", taken.getsockname()[1], code=2)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install '.[serve]'" in cli("serve s.db", code=2)


def test_a_retry_makes_no_second_trial_even_after_a_kill(tmp_path):
    path = new(tmp_path / "s.db")
    observation = {"arm": 1, "reward": 2.0, "time": "now", "key": "o"}
    with Server(path) as server, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: server.post("ask", n=2, key="a"), range(8)))
        assert sorted(reply["recorded"] for reply in replies) == [False] * 7 + [True]
        assert server.post("observe", **observation)["recorded"]
        assert server.post("tell", id=0, reward=1.0)["recorded"]
        server.stop(signal.SIGKILL)
    with Server(path) as server:
        again = server.client.post("/api/ask", json={"n": 2}, headers={"Idempotency-Key": "a"}).json()
        assert [(trial["id"], trial["reward"]) for trial in again["trials"]] == [(0, 1.0), (1, None)]
        assert not server.post("observe", **observation)["recorded"]
        assert not server.post("tell", id=0, reward=1.0)["recorded"]
        assert server.post("observe", 409, **observation | {"reward": 3.0})["field"] == "key"
    assert len(stored(path)) == 3


def test_writes_that_wait_share_a_commit_and_none_is_answered_before_it_while_reads_go_on(tmp_path):
    path = new(tmp_path / "s.db")
    with Server(path) as server, closing(sqlite3.connect(path)) as other, ThreadPoolExecutor(20) as pool:
        server.post("ask", n=20)
        other.execute("BEGIN IMMEDIATE")
        tells = [pool.submit(server.post, "tell", id=id, reward=1.0) for id in range(20)]
        assert server.client.get("/health").status_code == 503  # once its patience has run out
        assert server.get("status")["pending"] == 20
        assert not any(tell.done() for tell in tells)
        other.rollback()
        assert all(tell.result()["recorded"] for tell in tells)
        found = figures(server)
    assert found["kernelbandits_commit_requests_count",] <= 4  # the ask, the first tells, the rest, and the scrape
    assert found["kernelbandits_request_seconds_count", "/api/tell", "200"] == 20
    assert found["kernelbandits_trials", "told"] == 20


def test_fits_are_recorded_without_any_ask(tmp_path):
    with Server(path := new(tmp_path / "s.db")) as server, closing(sqlite3.connect(path)) as database:
        for arm in range(5):
            server.post("observe", arm=arm, reward=arm**2)
        bodies = "SELECT body FROM kernelbandits_events"
        eventually(lambda: any(body.startswith(b'["fit",{"results":5,') for (body,) in database.execute(bodies)))


def test_a_study_that_is_away_gives_503_until_it_is_back(tmp_path):
    path = new(tmp_path / "s.db")
    with Server(path) as server:
        trial = server.ask()
        server.get("trials")
        path.rename(tmp_path / "away.db")
        assert "moved or deleted" in server.post("tell", 503, id=trial["id"], reward=1)["detail"]
        assert "moved or deleted" in server.get("status", 503)["detail"]
        health = server.client.get("/health")
        assert (health.status_code, "s.db" in health.text) == (503, False)
        assert figures(server)["kernelbandits_request_seconds_count", "/api/tell", "503"] == 1
        (tmp_path / "away.db").rename(path)
        assert server.post("tell", id=trial["id"], reward=1)["recorded"]


def test_a_client_that_offers_http_2_is_answered_in_http_1(tmp_path):
    """These are the headers of Java's default client, and of `curl --http2`."""
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA"}
    with Server(new(tmp_path / "s.db")) as server:
        server.client.headers.update(offer)
        assert len(server.post("ask", n=3)["trials"]) == 3
        assert server.post("tell", id=2, reward=1.5)["trial"]["reward"] == 1.5
        assert server.get("trials")["total"] == 3
        assert len(server.log.splitlines()) == 1


def health(server):
    got, head = server.client.get("/health"), server.client.head("/health")
    assert (head.status_code, head.content) == (got.status_code, b"")
    return got.status_code


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_health_fails_for_as_long_as_the_disk_is_full(tmp_path):
    import resource

    with Server(path := new(tmp_path / "s.db")) as server:
        before = path.read_bytes()
        assert health(server) == 200
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (len(before), limits[1]))
        assert health(server) == 503
        server.post("ask", 503, n=200)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert health(server) == 200
        assert (os.listdir(tmp_path), path.read_bytes()) == (["s.db"], before)


def test_at_shutdown_a_write_that_waits_for_the_lock_is_refused_and_never_stored(location):
    def send(path, body):
        """The reply is read later, so that the request is known to be under way."""
        connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
        connection.request("POST", path, body, JSON)
        return closing(connection)

    brief = "import kernelbandits.server.server as server; server.GRACE_SECONDS = 0.5"
    with Server(new(location), setup=brief) as server:
        server.post("ask", n=2)
        server.get("trials")
        sheet = "trial,reward\n1,1\n"
        ticket = ticket_in(server.client.post("/page/upload", content=sheet, headers=JSON).json()["html"])
        with (
            locked(location),
            send("/api/tell", '{"id": 0, "reward": 1}') as first,
            send("/api/ask", "{}") as queued,
            send(f"/page/upload?{urlencode(ticket)}", sheet) as from_the_page,
        ):
            server.get("trials")
            assert server.stop() == 0
            for connection in (first, queued, from_the_page):
                reply = connection.getresponse()
                assert (reply.status, "Try again" in json.load(reply)["detail"]) == (503, True)
        assert "Traceback" not in server.log
    assert [trial.state for trial in stored(location)] == ["pending"] * 2


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_reader_that_dies_is_replaced_and_none_outlives_its_server(tmp_path):
    with Server(new(tmp_path / "s.db")) as server:
        server.get("trials")
        for reader in readers_of(server):
            os.kill(reader, signal.SIGKILL)
        eventually(lambda: server.client.get("/api/trials").status_code == 200)
        helpers = children(server)
        server.stop(signal.SIGKILL)
        eventually(lambda: not any(map(is_running, helpers)))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_under_load_stops_it_cleanly_and_every_reply_is_on_disk(tmp_path, ending):
    answered = []

    def work():
        with pytest.raises(httpx.TransportError):
            while True:
                answered.append(server.post("observe", arm=0, reward=len(answered) % 5)["trial"]["id"])

    with Server(path := new(tmp_path / "s.db")) as server, ThreadPoolExecutor(4) as pool:
        server.get("trials")
        workers = [pool.submit(work) for _ in range(4)]
        eventually(lambda: len(answered) > 50)
        os.killpg(server.process.pid, ending)  # as a terminal or a service manager does
        assert [worker.result() for worker in workers] == [None] * 4
        assert server.process.wait() == 0
        assert len(server.log.splitlines()) == 1
    assert sorted(answered) == list(range(len(stored(path))))
    assert os.listdir(tmp_path) == ["s.db"]


def test_only_a_report_loads_matplotlib():
    program = """
import sys
from kernelbandits._templates import fill
from kernelbandits.server import server
fill("kernelbandits.server", "problem.html", title="", problem="", may_pass=True, home=None)
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_json_cannot_hold_becomes_null_or_an_escape():
    assert json.loads(as_json({"gap": float("inf"), "note": "\udc80"})) == {"gap": None, "note": "\udc80"}
