"""Logs that are sent to a real server, and what it shows of open windows."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from serving import Server, ticket_in

import kernelbandits as kb
from kernelbandits.server.guard import MAX_BODY

HEADER = "key,item,probability,reward\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has keys of its own. No window closes."""
    path = tmp_path_factory.mktemp("logs") / "s.db"
    kb.Bandit(kb.Arms({"item": ["a", "b"]}), expire_after=1e6, default_reward=0, storage=path, rng=0).close()
    with Server(path) as server:
        server.path = path
        send(server, HEADER + "old,a,0.5,1\n")
        yield server


def send(server, body, code=200, media="text/csv", **query):
    response = server.client.post("/api/log", content=body, params=query, headers={"Content-Type": media})
    assert response.status_code == code, response.text
    return {name: value for name, value in response.json().items() if value}


def stored(server):
    with kb.Bandit.load(server.path) as bandit:
        return {trial.key: trial for trial in bandit.trials}


def test_each_format_is_on_disk_by_the_reply_and_a_retry_is_safe(server):
    packed = io.BytesIO()
    pq.write_table(pa.table({"key": ["f1", "f2"], "reward": [1.0, 2.0]}), packed)
    lines = json.dumps({"key": "f2", "arm": 1, "probability": 0.25, "version": "0012"}) + "\n"
    assert send(server, HEADER + "f1,a,0.5,\n") == {"awaited": 1}
    assert send(server, lines, media="application/json") == {"awaited": 1, "notes": ["version"]}
    assert [send(server, packed.getvalue()) for _ in "12"] == [{"told": 2}, {"duplicate": 2}]
    trial = stored(server)["f2"]
    assert (trial.arm, trial.probability, trial.reward, trial.notes) == (1, 0.25, 2, {"version": "0012"})


def test_the_query_names_the_columns(server):
    assert send(server, "id,item,p,click,at\nq,b,0.5,1,7\n", key="id", probability="p", reward="click", time="at") == {
        "told": 1
    }
    trial = stored(server)["q"]
    assert (trial.probability, trial.reward, trial.time, trial.notes) == (0.5, 1, 7, {})


def test_unknown_keys_may_be_skipped(server):
    reply = send(server, "key,reward\nold,1\nlost,1\n", skip_unknown=True)
    assert reply == {"duplicate": 1, "skipped": 1, "unknown": ["lost"]}


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (HEADER + "new,a,0.5,1\nold,b,0.5,1\n", 409, "row 3: the key 'old' is taken by trial 0"),
        (HEADER + "new,a,0.5,1\nold,a,0.5,0\n", 409, "row 3: the key 'old' counts once"),
        (HEADER + "new,a,0.5,1\nlost,,,1\n", 422, "add the parameter skip_unknown=true"),
        (HEADER + "new,a,85,1\n", 422, "row 2, column 'probability'"),
        (HEADER + "new,a,0.5,n.d.\n", 422, "'n.d.' is not a finite number"),
        (HEADER + "new,zzz,0.5,1\n", 422, "'zzz'"),
        ("item,reward\na,1\n", 422, "add the parameter key=HEADER"),
        ("key,click\nold,1\n", 422, "add the parameter reward=HEADER"),
        ('{"key": "new", "arm": 0}\n{"key"', 422, "line 2"),
        ("", 422, "empty"),
    ],
)
def test_a_fault_refuses_all_and_names_no_flag(server, body, code, cause):
    before = stored(server)
    detail = send(server, body, code)["detail"]
    assert cause in detail
    assert "--" not in detail
    assert stored(server) == before


def test_a_log_may_be_as_large_as_an_upload(server):
    line = '{"key": "old", "reward": 1}'
    assert send(server, line + " " * MAX_BODY) == {"duplicate": 1}


def test_observe_takes_a_probability(server):
    trial = server.post("observe", arm=0, reward=1, probability=0.25, key="o")["trial"]
    assert (trial["probability"], trial["key"]) == (0.25, "o")
    assert server.post("observe", 422, arm=0, reward=1, probability=0)["field"] == "probability"


def test_reads_show_an_open_window_as_pending_and_writes_as_it_is(server):
    id = server.ask()["id"]
    assert server.post("tell", id=id, reward=1)["trial"]["state"] == "told"
    assert server.get("trials", start=id, state="told")["trials"] == []
    for trial in (
        server.get("trials", start=id, state="pending")["trials"][0],
        server.get("export", format="json")[id],
    ):
        assert (trial["state"], trial["reward"], trial["notes"]) == ("pending", None, {"early_reward": 1})
    assert "early_reward" in server.client.get("/api/export").text.splitlines()[0]


def test_the_page_previews_and_records_a_log(server):
    def upload(**query):
        body = HEADER + "p1,a,0.5,\np1,a,0.5,\nlost,,,1\n"
        return server.client.post("/page/upload", content=body, params={"skip_unknown": True, **query}).json()

    preview = upload()["html"]
    assert "await their rewards: 1 row" in preview
    assert "p1" not in stored(server)
    server.ask()
    assert upload(**ticket_in(preview))["is_recorded"]
    assert stored(server)["p1"].state == "pending"
