"""Conditional parameters, bounds, plates and earlier studies, over HTTP."""

import pytest
from serving import Server

import kernelbandits as kb

SPACE = {"opt": kb.Choice(["sgd", "adam"]), "momentum": kb.Real(0, 1, when="opt == 'sgd'"), "x": kb.Real(0, 9)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuning") / "s.db"
    kb.Bandit(SPACE, metrics=["loss", "seconds"], objective="-seconds", cost="seconds", storage=path, rng=0).close()
    with Server(path) as server:
        yield server


def test_a_bound_is_text_and_an_inactive_parameter_is_absent(server):
    point = {"opt": "adam", "momentum": None, "x": 1}
    trial = server.post("observe", params=point, reward={"seconds": "≥ 60", "loss": 2})["trial"]
    assert trial["params"] == {"opt": "adam", "x": 1}
    assert (trial["reward"], trial["metrics"]) == ("<-60.0", {"loss": 2, "seconds": ">60.0"})
    assert not server.post("tell", id=trial["id"], reward=trial["metrics"])["recorded"]
    assert server.post("tell", 409, id=trial["id"], reward={"seconds": 60})["field"] == "id"
    assert ">60.0" in server.client.get("/api/export").text
    assert server.post("amend", id=trial["id"], reward={"seconds": 60})["trial"]["reward"] == -60
    for text in ("60", ">soon", ">1e999"):
        assert server.post("amend", 422, id=trial["id"], reward={"seconds": text})["field"] == "reward"
    assert "momentum" in server.post("observe", 422, params={"opt": "sgd", "x": 1}, reward={"loss": 1})["detail"]
    assert server.post("predict", points=[point])["points"][0]["params"] == trial["params"]


def test_a_batch_shares_what_same_names(server):
    assert len({trial["params"]["x"] for trial in server.post("ask", n=4, same=["x"])["trials"]}) == 1
    assert server.post("ask", 422, n=4, same=["y"])["field"] == "same"


def test_a_table_is_learned_from_once(server):
    def send(body, code=200, **query):
        response = server.client.post("/api/learn", content=body, params=query)
        assert response.status_code == code, response.text
        return response.json()

    told, table = server.get("status")["told"], "x;time;who\n1,5;>60;A\n20;3,5;B\n"
    assert "add the parameter column" in send(table, 422)["detail"]
    learned = [{"name": "november", "metric": "seconds", "pulls": 2}]
    assert send(table, name="november", column="seconds=time") == {
        "learned": learned,
        "inputs": ["x"],
        "ignored": ["who"],
    }
    assert send(table, column="seconds=time")["learned"] == []
    status = server.get("status")
    assert (status["earlier"], status["told"], status["cost"]) == (learned, told, "seconds")
    assert server.ask()["state"] == "pending"
