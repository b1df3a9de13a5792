"""Open the page of a study of 20,000 trials under `kernelbandits serve`, and follow it through one more result.

It reads /proc, so it needs Linux. With another release's `src` in PYTHONPATH, it measures that release.
"""

import argparse
import json
import os
import re
import shutil
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import numpy as np
from report import span, table
from service import TOKEN, get, running

import kernelbandits as kb
from kernelbandits.study.hosting import Host

HEADLINE = re.compile(rb'id="best"')  # the element that names the best choice; it comes whole with the decision
IDLE_SECONDS = 0.5  # in which a server that has started uses next to no time

Study = tuple[dict[str, Any], dict[str, Any]]
"""The settings, and the table of results."""


def box(inputs: int, trials: int) -> Study:
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.random(trials) for i in range(inputs)}
    space = dict.fromkeys(columns, kb.Real(0, 1))
    rewards = np.sin(3 * columns["x0"]) + 2 * columns["x1"] * (1 - columns["x1"]) + rng.normal(0, 0.1, trials)
    return {"space": space, "baseline": dict.fromkeys(space, 0.2)}, columns | {"reward": rewards}


def arms(count: int, trials: int) -> Study:
    rng = np.random.default_rng(0)
    _, listed = box(3, count)
    played = rng.integers(count, size=trials)
    rewards = listed.pop("reward")[played] + rng.normal(0, 0.3, trials)
    return {"space": kb.Arms(listed), "baseline": 0}, {"arm": played, "reward": rewards}


def contexts(trials: int) -> Study:
    rng = np.random.default_rng(0)
    played, segments, ages = rng.integers(20, size=trials), rng.integers(6, size=trials), rng.random(trials)
    rewards = -(((played - 3 * segments - 2 * ages) / 10) ** 2) + rng.normal(0, 0.3, trials)
    context = {"segment": kb.Choice(list("abcdef")), "age": kb.Real(0, 1)}
    results = {"arm": played, "segment": ["abcdef"[each] for each in segments], "age": ages, "reward": rewards}
    return {"space": kb.Arms({"price": range(10, 30)}), "context": context, "baseline": 0}, results


def constrained(trials: int) -> Study:
    settings, results = box(3, trials)
    results["gain"] = results.pop("reward")
    results["waste"] = results["x0"] + 2 * results["x1"] ** 2 + np.random.default_rng(1).normal(0, 0.05, trials)
    return settings | {"metrics": ["gain", "waste"], "objective": "gain", "constraints": "waste <= 0.8"}, results


STUDIES: dict[str, Callable[[int], Study]] = {
    "100 arms": partial(arms, 100),
    "1,000 arms": partial(arms, 1000),
    "20 arms in contexts": contexts,
    "A box of 3 inputs": partial(box, 3),
    "A box of 6 inputs": partial(box, 6),
    "A box of 3 inputs, with a constraint on a second metric": constrained,
}


def store(study: Study, path: Path) -> dict[str, Any]:
    """With its fit, as a server leaves it. Gives a request for one more result."""
    settings, results = study
    with kb.Bandit(**settings, storage=path, rng=0) as bandit:
        bandit.observe_table(results)
        first = bandit.trials[0]
    with Host.load(path) as host:
        host.refit()
    return {"params": first.params, "context": first.context, "reward": first.metrics or first.reward}


def descendants(process: int) -> Iterator[int]:
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def computing() -> float:
    """The seconds of processor time that the server and its readers have used."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in descendants(os.getpid()))
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def computing_when_idle() -> float:
    while True:
        before = computing()
        time.sleep(IDLE_SECONDS)
        if computing() - before < IDLE_SECONDS / 20:
            return computing()


def opened(port: int, path: str, body: Any = None) -> Any:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    data = body and json.dumps(body).encode()
    return urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers))


def follow(port: int) -> tuple[float, float]:
    """Fetch the latest report as the page's script does. Gives when the headline had come, and when all had."""
    try:
        decision = json.loads(get(port, "/page/decision"))
    except HTTPError as error:
        if error.code != 404:
            raise
        get(port, "/page/report?known=-1")  # of a release whose report is one part
        return (time.perf_counter(),) * 2
    headline = time.perf_counter()
    get(port, f"/page/evidence?decided={decision['version']}")
    return headline, time.perf_counter()


def first_view(port: int) -> tuple[float, float]:
    """The same for the page itself. What it was sent without, for want of time, is fetched afterwards."""
    received, streamed = b"", None
    with opened(port, "/") as reply:
        while chunk := reply.read1():
            received += chunk
            streamed = streamed or (HEADLINE.search(received) and time.perf_counter())
    headline, whole = follow(port)
    return streamed or headline, whole


def next_view(result: dict[str, Any], port: int) -> tuple[float, float]:
    opened(port, "/api/observe", result).close()
    return follow(port)


def measure(path: Path, result: dict[str, Any]) -> list[float]:
    with running("-m", "kernelbandits", "serve", str(path), "--port", "0") as port:
        used = computing_when_idle()
        figures = [used]
        for view in (first_view, partial(next_view, result)):
            start = time.perf_counter()
            headline, whole = view(port)
            before, used = used, computing_when_idle()
            figures += [headline - start, whole - start, used - before]
    return figures


def row_of(name: str, trials: int, repeats: int) -> list[str]:
    """Each figure is the median of some runs, each on a new server."""
    with tempfile.TemporaryDirectory() as folder:
        result = store(STUDIES[name](trials), stored := Path(folder, "study.db"))
        runs = [measure(shutil.copy(stored, Path(folder, f"{run}.db")), result) for run in range(repeats)]
    return [name, *map(span, np.median(runs, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(STUDIES), default=list(STUDIES), metavar="STUDY")
    args = parser.parse_args()
    first = ["First view: headline", "Whole page", "Computing"]
    later = ["One more result: headline", "Whole page", "Computing"]
    rows = (row_of(name, args.trials, args.repeats) for name in args.only)
    table([f"{args.trials:,} trials", "Computing to start the server", *first, *later], rows)


if __name__ == "__main__":
    main()
