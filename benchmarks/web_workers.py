"""The site of examples/web_app under load as workers are added, and what its logs and its policy cost the server."""

import asyncio
import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import uvloop
from report import figure, span, table

import kernelbandits as kb

sys.path.append(str(Path(__file__).parents[1] / "examples" / "web_app"))
from run import Deployment, new_study, visit
from ship import Shipper

SECONDS = 4.0
CONNECTIONS = 16  # for each worker


def served(port: int, connections: int) -> float:
    """Decisions a second."""

    async def visitor(until: float) -> int:
        (reader, writer), count = await asyncio.open_connection("127.0.0.1", port), 0
        while time.perf_counter() < until:
            writer.write(f"GET /banner?age={random.uniform(18, 80)}&country=DE HTTP/1.1\r\nHost: x\r\n\r\n".encode())
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
            await reader.readuntil(b'"worker"')
            await reader.readuntil(b"}")
            count += 1
        writer.close()
        return count

    async def run() -> float:
        until = time.perf_counter() + SECONDS
        return sum(await asyncio.gather(*(visitor(until) for _ in range(connections)))) / SECONDS

    return uvloop.run(run())


def chosen(path: Path) -> float:
    """Choices a second."""
    policy, count, until = kb.FrozenPolicy.load(path), 0, time.perf_counter() + SECONDS
    while time.perf_counter() < until:
        policy.choose({"age": random.uniform(18, 80), "country": "DE"}, key=count)
        count += 1
    return count / SECONDS


def by_workers(deployment: Deployment) -> Iterator[list[str]]:
    for workers in (1, 2, 4):
        with deployment.site(workers):
            rate = served(deployment.ports[1], CONNECTIONS * workers)
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            alone = sum(pool.map(chosen, [deployment.folder / "policy.kb"] * workers, chunksize=1))
        yield [str(workers), figure(rate), figure(alone)]


def for_the_server(deployment: Deployment, shipper: Shipper) -> Iterator[list[str]]:
    def fetched(version: str) -> tuple[float, str, int]:
        headers = {"Authorization": f"Bearer {deployment.token}", "If-None-Match": version}
        start = time.perf_counter()
        try:
            with urlopen(Request(f"{deployment.url}/api/policy?floor=0.03", headers=headers)) as reply:
                size, version = len(reply.read()), reply.headers["ETag"]
        except HTTPError as error:
            assert error.code == 304
            size = 0
        return time.perf_counter() - start, version, size

    def lines() -> int:
        return sum(path.read_bytes()[:length].count(b"\n") for path, length in shipper.sent.items())

    before, start = lines(), time.perf_counter()
    while not shipper.ship():
        pass
    seconds = time.perf_counter() - start
    yield ["Logged decisions stored a second", figure((lines() - before) / seconds)]
    seconds, version, size = fetched("")
    yield [f"A new policy, with a fit to {lines():,} of them", span(seconds)]
    yield ["Its size", f"{size / 1000:,.0f} kB"]
    yield ["A reply that nothing is new", span(sorted(fetched(version)[0] for _ in range(101))[50])]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        deployment = Deployment(folder)
        new_study(deployment.study).close()
        shipper = Shipper(folder, deployment.url, deployment.token)
        with deployment.server():
            with deployment.site(1):  # so that the policy has something to go by
                for _ in range(2):
                    for _ in range(1000):
                        visit(deployment.site_url)
                    time.sleep(2)
                    shipper.ship()
            table(["Workers", "Decisions a second, over HTTP", "Choices a second, alone"], by_workers(deployment))
            table(["The server", "Figure"], for_the_server(deployment, shipper))
