"""The commands, the server's routes, and the client."""

import os
import signal
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from serving import Server, eventually
from sites import ITEMS, clicks, site

import kernelbandits as kb

USER = {"user": [0.5, 0, 0]}


@pytest.fixture
def study(tmp_path):
    site(clicks(300, 0), storage=tmp_path / "study.db").close()
    return tmp_path / "study.db"


def test_the_commands_give_what_python_does(cli, study):
    study.chmod(0o600)
    made = cli("freeze study.db --out policy.kb --floor 0.05 --json")
    policy, later = kb.FrozenPolicy.load("policy.kb"), clicks(500, 1)
    assert policy == site(clicks(300, 0)).freeze(floor=0.05) and made["version"] == policy.version
    assert stat.S_IMODE(os.stat("policy.kb").st_mode) == 0o600
    assert "fitted on all" in cli("evaluate study.db --policy policy.kb", code=2)
    assert "no frozen policy" in cli("freeze study.db --out study.db", code=2)
    pd.DataFrame({**later, "user": list(later["user"])}).rename(columns={"probability": "p", "reward": "y"}).to_parquet(
        "log.parquet"
    )
    found = cli(
        "evaluate study.db --policy policy.kb --log log.parquet --column probability=p --column reward=y --json"
    )
    assert found == pytest.approx(vars(site().evaluate(policy, log=later)))
    assert "This rests on 300 decisions" in cli("evaluate study.db --set item=b --method ips")
    assert (
        cli("freeze study.db --out policy.kb --log log.parquet --column reward=y --json")["version"] != policy.version
    )
    assert "either --policy" in cli("evaluate study.db", code=2)


def test_the_policy_has_an_etag_and_follows_the_results(study):
    with Server(study) as server:
        reply = server.client.get("/api/policy", params={"floor": 0.25})
        policy, tag = kb.FrozenPolicy(reply.content), reply.headers["ETag"]
        assert tag == f'"{policy.version}"' and policy.floor == 0.25
        for sent in (tag, f'"old", W/{tag}'):
            assert server.client.get("/api/policy?floor=0.25", headers={"If-None-Match": sent}).status_code == 304
        later = clicks(200, 1)
        lines = pd.DataFrame({**later, "user": list(later["user"])}).to_json(orient="records", lines=True)
        assert server.client.post("/api/log", content=lines).json()["told"] == 200
        newer = server.client.get("/api/policy?floor=0.25", headers={"If-None-Match": tag})
        assert newer.status_code == 200 and newer.headers["ETag"] != tag
        found = server.client.post("/api/evaluate?method=ips", content=bytes(policy)).json()
        assert (found["rows"], found["mean"]) == (200, pytest.approx(later["reward"].mean()))
        assert server.client.post("/api/evaluate?arm=1").json()["rows"] == 500
        assert server.client.post("/api/evaluate", content=newer.content).status_code == 409
        assert server.client.post("/api/evaluate", content=b"junk").status_code == 422
        assert "at most 0.25" in server.get("policy", 409, floor=0.5)["detail"]


def test_the_client_keeps_fresh_and_outlasts_the_server(study, tmp_path, fork):
    options = {"token": "secret-enough", "interval": 0.05, "cache": tmp_path / "policy.kb"}
    with Server(study, "--token", "secret-enough") as server, kb.PolicyClient(server.url, **options) as client:
        with pytest.raises(ConnectionError, match="status 401"):
            kb.PolicyClient(server.url, token="wrong")
        first = client.policy

        def wait_for_news():
            eventually(lambda: client.policy != first)

        child = fork(wait_for_news)
        with kb.Bandit.load(study) as bandit:
            bandit.observe(0, 1, context=USER)
        wait_for_news()
        child.join()
        assert child.exitcode == 0
        second = client.policy
        server.stop(signal.SIGKILL)
        eventually(lambda: client.error)
        assert client.choose(USER, key=1) == second.choose(USER, key=1)
        with kb.PolicyClient(server.url, **options) as late:
            assert late.policy == second and late.age == float("inf")
        assert stat.S_IMODE(options["cache"].stat().st_mode) == 0o600
        with Server(study, "--token", "secret-enough", port=server.port):
            eventually(lambda: client.error is None)
            assert client.policy == second


def test_the_client_keeps_its_policy_through_bad_replies_and_sends_its_token_nowhere_else():
    policy, tokens = kb.Bandit(ITEMS).freeze(), []
    replies = [(200, bytes(policy)), (200, bytes(policy)[:-1]), (200, b"<html>"), (503, b""), (302, b""), (500, b"")]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            status, body = replies.pop(0)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with kb.PolicyClient(f"http://127.0.0.1:{server.server_port}", token="t", interval=1000) as client:
            assert not any(client.refresh() for _ in range(4)) and client.policy == policy
        server.shutdown()
    assert tokens == ["Bearer t"] * 5 + [None]
    with pytest.raises(ValueError, match="server's address"):
        kb.PolicyClient("localhost:8000")
