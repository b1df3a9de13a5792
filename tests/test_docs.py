"""Runs the examples of the README and of every page of the manual, as a reader would type them."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


# A server would have a terminal of its own. It stays until the page ends.
SERVE = """
import atexit, shlex, subprocess
server_ = subprocess.Popen(shlex.split({!r}), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
atexit.register(lambda: (server_.terminate(), server_.wait()))
assert (line_ := server_.stderr.readline()).startswith("Serving"), line_
"""
# Each command has a shell of its own, so a variable is passed on through the environment.
ASSIGN = """
import os, subprocess
os.environ[{!r}] = subprocess.check_output(["bash", "-c", {!r}], text=True).strip()
"""


def steps(page, port=8000):
    """The page as one Python program."""
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            yield f"__import__('pathlib').Path({title!r}).write_text({text!r}, encoding='utf-8')"
        elif language == "python":
            yield text
        elif language == "console":
            for line in text.replace("\\\n", "").splitlines():
                line = re.sub(r"(--port |localhost:)8000", rf"\g<1>{port}", line)
                if line.startswith("$ kernelbandits serve"):
                    yield SERVE.format(line[2:])
                elif assignment := re.fullmatch(r"\$ (\w+)=\$\((.*)\)", line):
                    yield ASSIGN.format(*assignment.groups())
                elif line.startswith("$ "):
                    yield f"__import__('subprocess').run(['bash', '-o', 'pipefail', '-c', {line[2:]!r}], check=True)"


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if any(steps(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    (tmp_path / "page_.py").write_text("\n".join(steps(page, free_port)), encoding="utf-8")
    (tmp_path / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\n')  # so that a refusal fails the test
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg", "CURL_HOME": str(tmp_path)}
    environment["XDG_STATE_HOME"] = str(tmp_path / "state")
    done = subprocess.run([sys.executable, "page_.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_every_public_name_is_in_the_reference():
    import kernelbandits as kb

    listed = set(re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE))
    assert {*kb.__all__, *kb.theory.__all__} <= listed
