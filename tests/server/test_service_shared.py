"""Several servers, the command line and Python on one study."""

import math
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
from reference import line
from serving import Server, eventually

import kernelbandits as kb

CLIENTS = 8
ROUNDS = 150  # before the kill, and again after it


def test_two_servers_with_one_killed_under_load_lose_nothing_and_double_nothing(location, cli):
    kb.Bandit(line(20), storage=location, rng=0).close()
    told, retried, enough = {}, [], threading.Event()

    def reward_of(id, params):
        return math.sin(5 * params["x"]) + id % 7 / 20

    def work(server):
        def post(route, **fields):
            nonlocal server
            try:
                return server.post(route, **fields)
            except httpx.TransportError:
                retried.append(route)
                server = survivor
                return server.post(route, **fields)

        while not enough.is_set():
            [trial] = post("ask", key=uuid.uuid4().hex)["trials"]
            reward = reward_of(trial["id"], trial["params"])
            post("tell", id=trial["id"], reward=reward)
            assert trial["id"] not in told
            told[trial["id"]] = reward

    with Server(location) as victim, Server(location) as survivor, ThreadPoolExecutor(CLIENTS) as pool:
        workers = [pool.submit(work, server) for server in (victim, survivor) * (CLIENTS // 2)]
        try:
            eventually(lambda: len(told) > ROUNDS)
            with kb.Bandit.load(location) as bandit:
                trial = bandit.ask()
            told[trial.id] = reward_of(trial.id, trial.params)
            cli("tell", location, "--trial", trial.id, "--reward", told[trial.id])
            victim.stop(signal.SIGKILL)
            at_the_kill = len(told)
            eventually(lambda: len(told) > at_the_kill + ROUNDS)
        finally:
            enough.set()
        for worker in workers:
            worker.result()
        status = survivor.get("status")
        assert survivor.stop() == 0

    assert len(retried) == CLIENTS // 2
    with kb.Bandit.load(location) as bandit:
        assert {trial.id: trial.reward for trial in bandit.trials} == told
    assert (status["told"], status["pending"]) == (len(told), 0)
    assert abs(status["best"]["params"]["x"] - math.pi / 10) < 0.11


def test_a_server_follows_changes_that_others_make(tmp_path):
    with kb.Bandit(line(2), repeats=False, storage=tmp_path / "s.db") as bandit, Server(tmp_path / "s.db") as server:
        server.post("ask", n=2)
        assert server.post("ask", 409)["field"] == "n"
        bandit.add_arms({"x": [7.0]})
        assert server.ask()["params"] == {"x": 7.0}
        assert len(server.post("predict")["points"]) == 3
