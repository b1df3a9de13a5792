"""Serve a folder of 40 studies: the memory when all are in use, and the replies while one chooses a large batch.

python benchmarks/workbench.py    # on Linux, whose /proc gives the memory
"""

import argparse
import json
import random
import re
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from report import span, table
from service import TOKEN, get, running

import kernelbandits as kb

STUDIES = 40
PEOPLE = 8  # who work at the same time
BATCH = 1000
SOLVENTS = ["water", "ethanol", "toluene", "DMF", "THF"]
KINDS: dict[str, tuple[dict[str, Any], int]] = {  # the settings, and the count of results at the start
    "lab": ({"space": kb.Arms({"solvent": SOLVENTS * 40, "degrees": np.repeat(np.arange(40.0), 5)})}, 60),
    "tuning": ({"space": {name: kb.Real(0, 1) for name in "abcde"}}, 300),
    "price": ({"space": kb.Arms({"price": np.arange(10.0, 40, 3)})}, 1000),
    "contexts": ({"space": kb.Arms({"offer": list("ABCDEF")}), "context": {"segment": kb.Choice(SOLVENTS)}}, 500),
}


def reward_at(values: dict[str, Any]) -> float:
    numbers = [value if isinstance(value, float) else sum(map(ord, value)) for value in values.values()]
    return float(np.sin(3 * np.array(numbers)).sum() + random.gauss(0, 0.3))


def context_for(name: str) -> dict[str, str] | None:
    return {"segment": random.choice(SOLVENTS)} if name.startswith("contexts") else None


def make_studies(folder: Path) -> list[str]:
    names = [f"{kind}-{number}" for number in range(STUDIES // len(KINDS)) for kind in KINDS]
    for seed, name in enumerate(names):
        settings, results = KINDS[name.partition("-")[0]]
        bandit, space = kb.Bandit(**settings, rng=seed), settings["space"]
        for _ in range(results):
            if isinstance(space, dict):
                params = {each: random.random() for each in space}
            else:
                params = space.params(space.rows[random.randrange(len(space))].tolist())
            context = context_for(name)
            bandit.observe(params, reward_at(params | (context or {})), context=context)
        bandit.save(folder / f"{name}.db")
    return names


def post(port: int, path: str, **fields: Any) -> Any:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", json.dumps(fields).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def play(port: int, name: str) -> None:
    context = context_for(name)
    [trial] = post(port, f"/api/studies/{name}/ask", context=context)["trials"]
    post(port, f"/api/studies/{name}/tell", id=trial["id"], reward=reward_at(trial["params"] | (context or {})))


def use(port: int, name: str) -> None:
    for _ in range(3):
        play(port, name)
    for path in (f"/api/studies/{name}/status", f"/studies/{name}/", f"/api/studies/{name}/export"):
        get(port, path)


def processes_serving(folder: Path) -> list[Path]:
    """The server's folder in /proc, and its children's."""
    everyone = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            everyone[process] = (process / "cmdline").read_text(), (process / "stat").read_text().rpartition(")")[2]
        except OSError:
            continue
    [server] = [process for process, (command, _) in everyone.items() if f"serve\0{folder}\0" in command]
    return [server, *(process for process, (_, stat) in everyone.items() if stat.split()[1] == server.name)]


def memory(folder: Path) -> list[str]:
    def megabytes(file: str, key: str) -> str:
        texts = [(process / file).read_text() for process in processes_serving(folder)]
        return f"{sum(int(re.findall(rf'(?m)^{key}:[^0-9]*([0-9]+)', text)[0]) for text in texts) * 1024 / 1e6:.0f} MB"

    return [megabytes("status", "VmRSS"), megabytes("status", "VmHWM"), megabytes("smaps_rollup", "Pss")]


def memories(port: int, folder: Path, names: list[str], rounds: int) -> Iterator[list[str]]:
    yield ["At the start", *memory(folder)]
    with ThreadPoolExecutor(PEOPLE) as people:
        for _ in range(rounds):
            list(people.map(partial(use, port), names))
            get(port, "/api/studies?wait=600")
    yield [f"All {len(names)} in use", *memory(folder)]


def latencies(port: int) -> Iterator[list[str]]:
    jobs: dict[str, Callable[[], object]] = {
        "`/health`": lambda: get(port, "/health"),
        "Another study's ask and tell": lambda: play(port, "lab-0"),
        "Its status": lambda: get(port, "/api/studies/lab-0/status"),
        "Its whole page": lambda: get(port, "/studies/lab-0/"),
    }

    def timed(goes_on: Callable[[], bool]) -> dict[str, list[float]]:
        seconds = defaultdict(list)
        while goes_on():
            for title, job in jobs.items():
                start = time.perf_counter()
                job()
                seconds[title].append(time.perf_counter() - start)
        return seconds

    until = time.monotonic() + 10
    usual = timed(lambda: time.monotonic() < until)
    with ThreadPoolExecutor(1) as pool:
        start = time.perf_counter()
        batch = pool.submit(post, port, "/api/studies/tuning-0/ask", n=BATCH)
        meanwhile = timed(lambda: not batch.done())
        assert len(batch.result()["trials"]) == BATCH
    for title in jobs:
        yield [title, *(span(of(seconds[title])) for seconds in (usual, meanwhile) for of in (np.median, max))]
    yield ["The batch itself", "", "", span(time.perf_counter() - start), ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="in each of which every study is used")
    args = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = make_studies(folder)
        with running("-m", "kernelbandits", "serve", name, "--port", "0") as port:
            header = ["All the server's processes", "Resident", "Sum of their peaks", "With shared pages counted once"]
            table(header, memories(port, folder, names, args.rounds))
            table(["Reply", "Usual median", "Worst", f"During a batch of {BATCH:,}", "Worst"], latencies(port))


if __name__ == "__main__":
    main()
