"""The addresses of pages. All are relative, so that they also hold behind a proxy that adds a prefix."""

import re
from urllib.parse import quote

_PAGE = re.compile(r"/studies/([^/]+)/?")


def page_of(name: str) -> str:
    """A study's page, from the home page."""
    return f"studies/{quote(name, safe='', errors='replace')}/"


def study_in(path: str) -> str | None:
    """The name of the study whose page has this path."""
    return found[1] if (found := _PAGE.fullmatch(path)) else None


def root_from(path: str) -> str:
    """The server's first page, from the page with this path."""
    return "../" * (path.count("/") - 1) or "./"
