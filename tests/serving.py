"""A real `kernelbandits serve` on loopback, and a client of it."""

import contextlib
import html
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from kernelbandits.storage import Journal

PATIENCE = 60  # seconds, for what should take one or two


def eventually(check):
    """Gives the first answer that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (answer := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


def ticket_in(preview):
    """What the button of a sheet's preview sends, to have the sheet recorded."""
    return json.loads(html.unescape(re.search(r'data-ticket="(.*?)"', preview)[1]))


@contextlib.contextmanager
def locked(location):
    """Holds the study's lock, as another worker does while it chooses."""

    def decide(_):
        taken.set()
        done.wait()
        return []

    taken, done = threading.Event(), threading.Event()
    with contextlib.closing(Journal.open(location)) as journal, ThreadPoolExecutor(1) as pool:
        pool.submit(journal.write, 0, decide)
        taken.wait()
        try:
            yield
        finally:
            done.set()


def children(server):
    found = []
    for each in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # the thread has ended
            found += map(int, each.read_text().split())
    return found


def readers_of(server):
    """The ids of its reader processes."""
    found = []
    for pid in children(server):
        with contextlib.suppress(OSError):
            found += [pid] if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes() else []
    return found


class Server(contextlib.AbstractContextManager):
    """It has no token unless one is given, or `own_token` lets it make one. `setup` is Python that it runs first."""

    def __init__(self, study, *options, port=0, own_token=False, setup="", **environment):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        if not (own_token or "--token" in options or "KERNELBANDITS_TOKEN" in environment):
            options = (*options, "--no-token")
        program = ["-c", f"{setup}\nfrom kernelbandits.cli import main; main()"] if setup else ["-m", "kernelbandits"]
        command = [sys.executable, *program, "serve", str(study), "--port", str(port), *options]
        self.process = subprocess.Popen(command, stderr=self._log, env=os.environ | environment, start_new_session=True)
        eventually(lambda: "Serving" in self.log or self.process.poll() is not None)
        found = re.search(r"Serving .* at (\S+) ", self.log)
        assert found, self.log
        self.url = found[1]
        self.port = httpx.URL(self.url).port
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def post(self, route, code=200, **fields):
        return _checked(self.client.post(f"/api/{route}", json=fields), code)

    def get(self, route, code=200, **query):
        return _checked(self.client.get(f"/api/{route}", params=query), code)

    def ask(self, **fields):
        [trial] = self.post("ask", **fields)["trials"]
        return trial

    def stop(self, ending=signal.SIGTERM):
        self.process.send_signal(ending)
        return self.process.wait(PATIENCE)

    def __exit__(self, *exception):
        self.client.close()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._log.close()


def _checked(response, code):
    assert response.status_code == code, response.text
    return response.json()
