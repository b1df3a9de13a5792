"""The examples of the README and of the manual run, and the reference is complete."""

import manual
import pytest

import kernelbandits as kb


@pytest.mark.parametrize("name", manual.PAGES)
def test_examples_run(name, tmp_path):
    done = manual.run(manual.PAGES[name], tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]


def test_every_public_name_is_in_the_reference():
    assert {*kb.__all__, *kb.theory.__all__} <= manual.names_in_reference(manual.ROOT / "docs" / "api.md")
