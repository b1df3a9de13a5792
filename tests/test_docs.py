"""Runs the examples of the README and of every page of the manual, as a reader would type them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def steps(page):
    """The page as one Python program."""
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            yield f"__import__('pathlib').Path({title!r}).write_text({text!r}, encoding='utf-8')"
        elif language == "python":
            yield text
        elif language == "console":
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("$ "):
                    yield f"__import__('subprocess').run(['bash', '-o', 'pipefail', '-c', {line[2:]!r}], check=True)"


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if any(steps(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "page_.py").write_text("\n".join(steps(page)), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    done = subprocess.run([sys.executable, "page_.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_every_public_name_is_in_the_reference():
    import kernelbandits as kb

    listed = set(re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE))
    assert {*kb.__all__, *kb.theory.__all__} <= listed
