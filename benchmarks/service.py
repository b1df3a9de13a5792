"""Load `kernelbandits serve` with clients that ask and tell without pause, beside an empty FastAPI route.

python benchmarks/service.py [--postgres URL]    # without a URL, as `source .ci/postgres.sh` sets it, SQLite alone
"""

import argparse
import asyncio
import json
import math
import os
import random
import re
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import uvloop
from report import figure, mean_and_error, span, table

import kernelbandits as kb

CLIENTS = (1, 8, 32, 128, 512)
USUAL_CLIENTS = 32
NOISE = 0.3
REGRET_ROUNDS = 200
ARMS = kb.Arms({"x": np.linspace(0, 1, 20)})
BOX = {name: kb.Real(0, 1) for name in "xyz"}
PAGE_REST = 2.0  # seconds, as in the page's script
TOKEN = secrets.token_hex(24)  # so that the cost of checking one is included

EMPTY = """
import sys
from fastapi import FastAPI
from kernelbandits.server.server import listening, server_for

app = FastAPI()

@app.post("/")
async def empty():
    return {}

listener = listening("127.0.0.1", 0)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
server_for(app).run([listener])
"""

Script = Callable[[Any], tuple[str, Any]]
"""Gives the path and the body of a client's next request, from the reply to its last."""


class Load(NamedTuple):
    seconds: float
    latencies: list[float]

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


class Client(asyncio.Protocol):
    """One request at a time on one connection. A library's client would take more time than the server does."""

    def __init__(self, script: Script, until: float, latencies: list[float]) -> None:
        self.done = asyncio.get_running_loop().create_future()
        self._script = script
        self._until = until
        self._latencies = latencies

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._send(None)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.done.done():
            self.done.set_exception(error or RuntimeError(self._received.decode()))

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, _, body = self._received.partition(b"\r\n\r\n")
        if not body.endswith(b"}"):
            return
        now = time.perf_counter()
        self._latencies.append(now - self._sent)
        if not head.startswith(b"HTTP/1.1 200"):
            self._transport.close()
        elif now < self._until:
            self._send(json.loads(body))
        else:
            self.done.set_result(None)
            self._transport.close()

    def _send(self, reply: Any) -> None:
        path, fields = self._script(reply)
        body = json.dumps(fields)
        head = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}"
        )
        self._received = b""
        self._sent = time.perf_counter()
        self._transport.write(f"{head}\r\n\r\n{body}".encode())


def mean_at(params: dict[str, float]) -> float:
    return sum(math.sin(5 * value) for value in params.values())


def reward_at(params: dict[str, float]) -> float:
    return mean_at(params) + random.gauss(0, NOISE)


def ask_and_tell(reply: Any) -> tuple[str, Any]:
    if reply is None or "trials" not in reply:
        return "/api/ask", {}
    [trial] = reply["trials"]
    return "/api/tell", {"id": trial["id"], "reward": reward_at(trial["params"])}


def load(ports: Sequence[int], script: Script, clients: int, seconds: float, has_viewer: bool = False) -> Load:
    async def view() -> None:
        while True:
            await asyncio.to_thread(get_report, ports[0])
            await asyncio.sleep(PAGE_REST)

    async def run() -> Load:
        loop = asyncio.get_running_loop()
        latencies: list[float] = []
        start = time.perf_counter()
        viewer = asyncio.create_task(view()) if has_viewer else None
        connections = [
            loop.create_connection(
                lambda: Client(script, start + seconds, latencies), "127.0.0.1", ports[i % len(ports)]
            )
            for i in range(clients)
        ]
        await asyncio.gather(*[client.done for _, client in await asyncio.gather(*connections)])
        if viewer:
            viewer.cancel()
        return Load(time.perf_counter() - start, latencies)

    return uvloop.run(run())


def get(port: int, path: str) -> str:
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.urlopen(request) as response:
        return str(response.read().decode())


def get_report(port: int) -> None:
    """As the page's script does."""
    get(port, f"/page/evidence?decided={json.loads(get(port, '/page/decision'))['version']}")


@contextmanager
def running(*arguments: str) -> Iterator[int]:
    """Gives the port."""
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a") as errors:
        environment = os.environ | {"KERNELBANDITS_TOKEN": TOKEN}
        server = subprocess.Popen([sys.executable, *arguments], stderr=errors, env=environment)
        try:
            while not (url := re.search(r"http://127.0.0.1:(\d+)", Path(log.name).read_text())):
                assert server.poll() is None, log.read()
                time.sleep(0.05)
            yield int(url[1])
        finally:
            server.terminate()
            server.wait()


@contextmanager
def serving(location: str) -> Iterator[int]:
    with running("-m", "kernelbandits", "serve", location, "--port", "0") as port:
        get(port, "/api/trials")  # so that its reader has started
        yield port


def total(ports: Sequence[int], name: str) -> float:
    lines = (re.search(rf"^kernelbandits_{name} (.*)$", get(port, "/metrics"), re.MULTILINE) for port in ports)
    return sum(float(line[1]) for line in lines if line)


class Case(NamedTuple):
    name: str
    clients: int = USUAL_CLIENTS
    space: Any = ARMS
    postgres: str | None = None
    servers: int = 1
    has_viewer: bool = False

    def measure(self, folder: Path, seconds: float) -> tuple[Load, float, float]:
        """On a new study. Also gives the requests in a commit, and the count of fits."""
        name = uuid.uuid4().hex
        location = f"{self.postgres}?study={name}" if self.postgres else str(folder / f"{name}.db")
        kb.Bandit(self.space, storage=location, rng=0).close()
        with ExitStack() as stack:
            ports = [stack.enter_context(serving(location)) for _ in range(self.servers)]
            if self.has_viewer:
                get(ports[0], "/")
            done = load(ports, ask_and_tell, self.clients, seconds, self.has_viewer)
            shared = total(ports, "commit_requests_sum") / total(ports, "commit_requests_count")
            return done, shared, total(ports, "fit_seconds_count")


def row_of(case: Case, folder: Path, seconds: float, repeats: int) -> list[str]:
    """Runs of the two alternate, and the one of median rate is shown."""
    empty, runs = [], []
    for _ in range(repeats):
        with running("-c", EMPTY) as port:
            empty.append(load([port], lambda _: ("/", {}), case.clients, seconds / 3).rate)
        runs.append(case.measure(folder, seconds))
    done, shared, fits = sorted(runs, key=lambda run: run[0].rate)[repeats // 2]
    median, late, worst = np.percentile(done.latencies, [50, 99, 100])
    rates = [figure(done.rate), f"{done.rate / np.median(empty):.2f} of {figure(np.median(empty))}"]
    times = [span(median), f"{span(late)} ({late / median:.1f}×)", span(worst)]
    return [case.name, str(case.clients), *rates, *times, f"{shared:.1f}", f"{fits:.0f}"]


def across_a_fit(folder: Path, results: int, rounds: int) -> Iterator[list[str]]:
    """One client plays on while a fit to thousands of points falls due."""
    points = np.random.default_rng(0).random((results, len(BOX)))
    rows = [dict(zip(BOX, point, strict=True)) for point in points.tolist()]
    bandit = kb.Bandit(BOX, rng=0)
    bandit.observe_table([row | {"reward": reward_at(row)} for row in rows])
    bandit.ask()
    for name in ("served.db", "own.db"):
        bandit.save(folder / name)

    latencies = []
    start = time.perf_counter()
    with kb.Bandit.load(folder / "own.db") as stored:
        stored.ask()
        for _ in range(rounds):
            before = time.perf_counter()
            trial = stored.ask()
            latencies.append(time.perf_counter() - before)
            stored.tell(trial, reward_at(trial.params))
    yield ["In Python", span(max(latencies)), ""]

    with serving(str(folder / "served.db")) as port:
        done = load([port], ask_and_tell, 1, 3 * (time.perf_counter() - start))
        yield ["Served", span(max(done.latencies)), span(total([port], "fit_seconds_sum"))]


def regrets(folder: Path, seeds: int) -> Iterator[list[str]]:
    """What it costs not to wait for fits, when results come as fast as one client can tell them."""
    for name, space, best in (("20 arms", ARMS, max(mean_at({"x": x}) for x in ARMS.rows[:, 0])), ("The box", BOX, 3)):
        own, served = [], []
        for seed in range(seeds):
            bandit = kb.Bandit(space, rng=seed)
            bandit.save(path := folder / f"{uuid.uuid4().hex}.db")
            bandit.run(lambda **params: reward_at(params), REGRET_ROUNDS)
            own.append(sum(best - mean_at(trial.params) for trial in bandit.trials))
            with serving(str(path)) as port:
                while (
                    len(trials := json.loads(get(port, f"/api/trials?limit={REGRET_ROUNDS}"))["trials"]) < REGRET_ROUNDS
                ):
                    load([port], ask_and_tell, 1, 3.0)
            served.append(sum(best - mean_at(trial["params"]) for trial in trials))
        yield [name, mean_and_error(own), mean_and_error(served)]


def reading_times(folder: Path, trials: int) -> Iterator[list[str]]:
    bandit = kb.Bandit(ARMS, rng=0)
    bandit.run(lambda x: reward_at({"x": x}), trials)
    bandit.save(folder / "long.db")

    def timed(path: str | None) -> str:
        load([port], ask_and_tell, 1, 0.05)  # so that nothing is at hand from before
        start = time.perf_counter()
        get(port, path) if path else get_report(port)
        return span(time.perf_counter() - start)

    with serving(str(folder / "long.db")) as port:
        yield ["The page's forms", timed("/page/waiting?known=-1")]
        yield ["Its report, the first time", timed(None)]
        yield ["Its report, after a change", timed(None)]
        for path in ("status", "allocation", "trials?start=50000", "export"):
            get(port, f"/api/{path}")
            yield [f"`/api/{path}`", timed(f"/api/{path}")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", metavar="URL", default=os.environ.get("KERNELBANDITS_TEST_POSTGRES"))
    parser.add_argument("--seconds", type=float, default=10, help="of each run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", help="where the studies go; its disk decides the cost of a flush")
    args = parser.parse_args()
    random.seed(0)

    cases = [Case("20 arms", clients) for clients in CLIENTS]
    cases.append(Case("20 arms, with the page open", has_viewer=True))
    if args.postgres:
        cases.append(Case("20 arms, PostgreSQL", postgres=args.postgres))
        cases.append(Case("The same, two servers", postgres=args.postgres, servers=2))
    cases.append(Case("A box of 3 parameters", space=BOX))
    header = ["Study", "Clients", "Requests a second", "Of an empty route's", "Median", "99th percentile", "Worst"]
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        rows = (row_of(case, folder, args.seconds, args.repeats) for case in cases)
        table([*header, "Requests in a commit", "Fits"], rows)
        table(["Across a fit to 6,000 points", "Slowest ask", "The fit"], across_a_fit(folder, 5_900, 300))
        table([f"Regret at round {REGRET_ROUNDS}", "In Python", "Served, without `wait`"], regrets(folder, 12))
        table(["At 100,000 trials", "Time"], reading_times(folder, 100_000))


if __name__ == "__main__":
    main()
