"""Runs the site with three workers and simulated visitors, and kills the study's server half way.

It needs the extra `serve`. At the end it checks that no decision failed, and that every click counts once.
"""

import datetime
import json
import math
import os
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from ship import Shipper

import kernelbandits as kb

BANNERS = ["sport", "travel", "books"]
WORKERS, VISITORS = 3, 400  # the latter for each step


def new_study(path):
    return kb.Bandit(
        kb.Arms({"banner": BANNERS}),
        context={"age": kb.Real(), "country": kb.Choice(["DE", "FR"], other=True)},
        expire_after=datetime.timedelta(seconds=2),  # a real site would wait for half an hour
        default_reward=0,
        storage=path,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, ready_at, environment):
    """A Python module, from when it answers at an address."""
    process = subprocess.Popen([sys.executable, "-m", *map(str, command)], env=os.environ | environment)
    try:
        while not answers(ready_at):
            assert process.poll() is None, f"{command[0]} has ended"
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        process.wait()


def answers(url):
    with suppress(OSError), urlopen(url, timeout=10):
        return True
    return False


class Deployment:
    """The study's server and the site, on loopback."""

    def __init__(self, folder):
        self.folder, self.study = Path(folder), Path(folder, "study.db")
        self.ports = free_port(), free_port()
        self.url, self.site_url = (f"http://127.0.0.1:{port}" for port in self.ports)
        self.token = secrets.token_hex(24)
        self.environment = {"SITE_FOLDER": folder, "KERNELBANDITS_URL": self.url, "KERNELBANDITS_TOKEN": self.token}

    def server(self):
        command = ["kernelbandits", "serve", self.study, "--port", self.ports[0]]
        return running(command, f"{self.url}/health", self.environment)

    @contextmanager
    def site(self, workers):
        """From when each worker has a policy, which it shows by opening its log."""
        options = ["--app-dir", Path(__file__).parent, "--port", self.ports[1], "--log-level", "warning"]
        ready_at, logs = f"{self.site_url}/banner?age=30&country=DE", len(list(self.folder.glob("*.jsonl")))
        with running(["uvicorn", "app:app", "--workers", workers, *options], ready_at, self.environment) as process:
            while len(list(self.folder.glob("*.jsonl"))) < logs + workers:
                assert process.poll() is None
                time.sleep(0.1)
            yield


def visit(site_url):
    """One visitor. Any decision that fails raises an error."""
    age, country = random.uniform(18, 80), random.choice(["DE", "FR", "BR"])
    with urlopen(f"{site_url}/banner?age={age}&country={country}", timeout=30) as reply:
        decision = json.load(reply)
    appeal = {"sport": (35 - age) / 8, "travel": 3 * (country == "BR") - 1, "books": (age - 55) / 8}
    decision["clicked"] = random.random() < 1 / (1 + math.exp(1 - appeal[decision["params"]["banner"]]))
    if decision["clicked"]:
        urlopen(f"{site_url}/click/{decision['key']}", data=b"", timeout=30).close()
    return decision


def main(folder):
    deployment, decisions = Deployment(folder), []
    new_study(deployment.study).close()
    shipper = Shipper(folder, deployment.url, deployment.token)

    def step(title):
        with ThreadPoolExecutor(8) as visitors:
            new = list(visitors.map(visit, [deployment.site_url] * VISITORS))
        decisions.extend(new)
        shipper.ship()
        versions = ", ".join(sorted({each["version"][:6] for each in new}))
        print(f"{title}: {sum(each['clicked'] for each in new) / len(new):.0%} clicked, by the versions {versions}.")
        time.sleep(2)
        return {each["version"] for each in new}

    with ExitStack() as stack:
        server = stack.enter_context(deployment.server())
        stack.enter_context(deployment.site(WORKERS))
        for _ in range(3):
            step("Serving")
        server.kill()
        last = step("The server is killed")
        stack.enter_context(deployment.server())
        shipper = Shipper(folder, deployment.url, deployment.token)  # which has forgotten what it sent
        for _ in range(30):
            if step("The server is back").isdisjoint(last):
                break
        else:
            raise AssertionError("the workers never got a new policy")
        while not shipper.ship():
            time.sleep(0.1)

    with kb.Bandit.load(deployment.study) as bandit:
        trials = {trial.key: trial for trial in bandit.trials}
        assert len(trials) == len(bandit.trials)
        assert all(trials[each["key"]].probability == each["probability"] for each in decisions)
        clicks = {each["key"] for each in decisions if each["clicked"]}
        assert {key for key, trial in trials.items() if trial.reward} == clicks
        workers = len({each["worker"] for each in decisions})
        print(
            f"{workers} workers made {len(decisions):,} decisions, none failed, and {len(clicks):,} clicks count once."
        )
        uniform = bandit.evaluate(lambda context: [1 / 3] * 3)
        print(f"{uniform.logged:.0%} clicked. At random it would have been {uniform.lower:.0%} to {uniform.upper:.0%}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
