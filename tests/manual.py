"""Runs the examples on a page of the manual, as a reader would type them."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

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
    """The text of a page as one Python program."""
    for language, title, text in BLOCK.findall(re.sub(r"(--port |localhost:)8000", rf"\g<1>{port}", page)):
        if title:
            yield f"__import__('pathlib').Path({title!r}).write_text({text!r}, encoding='utf-8')"
        elif language == "python":
            yield text
        elif language == "console":
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("$ kernelbandits serve"):
                    yield SERVE.format(line[2:])
                elif assignment := re.fullmatch(r"\$ (\w+)=\$\((.*)\)", line):
                    yield ASSIGN.format(*assignment.groups())
                elif line.startswith("$ "):
                    yield f"__import__('subprocess').run(['bash', '-o', 'pipefail', '-c', {line[2:]!r}], check=True)"


def pages(folder):
    """The text of each page that has examples, by its file's name."""
    texts = {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.md"))}
    return {name: text for name, text in texts.items() if any(steps(text))}


PAGES = pages(ROOT) | pages(ROOT / "docs")


def run(page, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    (folder / "page_.py").write_text("\n".join(steps(page, free_port)), encoding="utf-8")
    (folder / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\n')  # so that a refusal fails the test
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg", "CURL_HOME": str(folder)}
    environment["XDG_STATE_HOME"] = str(folder / "state")
    return subprocess.run([sys.executable, "page_.py"], cwd=folder, env=environment, capture_output=True, text=True)


def names_in_reference(page):
    return set(re.findall(r"^::: .*\.(\w+)$", page.read_text(encoding="utf-8"), re.MULTILINE))
