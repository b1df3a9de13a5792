"""A real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import PATIENCE

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no Chromium on PATH; install Debian's package chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a server's page, which must throw no error and fetch nothing from elsewhere."""

    @contextmanager
    def opened(server, path="", **options):
        errors, urls = [], []
        with browser.new_context(**options) as context:
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: urls.append(request.url))
            # Playwright intercepts file dialogs only some time after a listener is added, and a key can be quicker.
            page.on("filechooser", lambda chooser: None)
            page.goto(f"{server.url}/{path}")
            yield page
        assert errors == []
        assert all(url.startswith((server.url, "data:")) for url in urls)

    return opened
