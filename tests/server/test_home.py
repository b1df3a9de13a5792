"""The home page, in headless Chromium."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest
from manual import ROOT
from playwright.sync_api import expect
from reference import line
from serving import Server, eventually

import kernelbandits as kb

PHONE = {"width": 320, "height": 640}
ODD = "Ünï & 'co' #1 100% " + "x" * 40


@pytest.fixture
def studies(tmp_path):
    (folder := tmp_path / "studies").mkdir()
    with kb.Bandit(line(3), storage=folder / "done.db", rng=0) as bandit:
        for count in range(30):
            bandit.observe(count % 3, count % 3 + 0.01 * (count % 4))
    for name in (ODD, "<img src=x onerror=alert(1)>"):
        kb.Bandit(line(3), storage=folder / f"{name}.db", rng=0).close()
    return folder


def tab_to(page, label):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == label:
            return
    pytest.fail(f"the keyboard does not reach {label!r}")


def row(page, name, within="#current"):
    return page.locator(f"{within} li").filter(has=page.get_by_role("link", name=name, exact=True))


def test_two_people_copy_archive_and_open_studies_one_by_keyboard_on_a_phone(studies, visit):
    with Server(studies) as server, visit(server, viewport=PHONE) as ann, visit(server) as bob:
        expect(row(ann, "done")).to_contain_text(re.compile(r"30 results.*Last changed.*x = 1.*You can stop", re.S))
        expect(ann.locator("#current a")).to_have_text(["<img src=x onerror=alert(1)>", "done", ODD])
        assert ann.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

        tab_to(ann, "Copy done")
        ann.keyboard.press("Enter")
        ann.keyboard.type("A/B\n")
        expect(ann.locator("#copy .fails")).to_have_text(re.compile(r"^A study's name cannot hold"))
        ann.get_by_label("The copy's name").fill("again")
        ann.keyboard.press("Enter")
        expect(row(bob, "again")).to_contain_text("30 results")

        tab_to(ann, "Archive done")
        server.post("studies/again/observe", arm=0, reward=0.0)
        expect(row(ann, "again")).to_contain_text("31 results")
        ann.keyboard.press("Enter")  # on the button that had the focus before the list changed
        bob.get_by_text("Archived (1)").click()
        bob.get_by_label("Restore done").click()
        expect(ann.locator("#archived")).to_have_count(0)
        expect(row(bob, "done")).to_be_visible()

        ann.get_by_label("Find a study").fill("ÜN")
        expect(ann.locator("#current li:visible")).to_have_count(1)
        tab_to(ann, ODD)
        ann.keyboard.press("Enter")
        expect(ann.locator("h1")).to_have_text(ODD)
        ann.get_by_role("link", name="All studies").click()
        expect(ann.locator("h1")).to_have_text("studies")


@contextmanager
def nginx(server, folder):
    """With TLS, and the settings that the manual gives."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not (program and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl; install Debian's packages nginx-light and openssl")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out crt"
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/workbench.md").read_text(encoding="utf-8"), re.S)[1]
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} server {{ "
        f"listen 127.0.0.1:{port} ssl; ssl_certificate crt; ssl_certificate_key key; "
        f"{location.replace('8000', str(server.port))} }} }}"
    )
    proxy = SimpleNamespace(url=f"https://127.0.0.1:{port}/bandits")

    def answers():
        with suppress(httpx.ConnectError):
            return httpx.get(f"{proxy.url}/health", verify=False, trust_env=False).is_success

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "errors.log"]) as process:
        try:
            eventually(answers)
            yield proxy
        finally:
            process.kill()


def test_a_link_to_a_study_signs_in_through_a_proxy_with_a_prefix(studies, visit, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("KERNELBANDITS_TOKEN", raising=False)
    with (
        Server(studies, own_token=True) as server,
        nginx(server, tmp_path) as proxy,
        visit(proxy, "studies/done", ignore_https_errors=True) as page,
    ):
        for path in ("", "new", "api/studies", "api/studies/done/health", "studies/done/page/waiting?known=0"):
            assert server.client.get(f"/{path}").status_code == 401
        for token in ("wrong", cli("token", studies).strip()):
            page.get_by_label("Token").fill(token)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        assert page.url == f"{proxy.url}/studies/done/"
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["path"]) == (True, "/bandits")

        expect(page.locator("#decision")).to_contain_text("You can stop")
        page.locator(".plot").first.scroll_into_view_if_needed()
        expect(page.locator(".plot svg").first).to_be_visible()
        page.get_by_role("button", name="Ask", exact=True).click()
        page.locator(".card input").fill("2")
        page.keyboard.press("Enter")
        expect(page.locator("#type .outcome")).to_contain_text("Recorded 1 result.")
        with page.expect_download() as export:
            page.click("a[href*='export?format=csv']")
        assert len(export.value.path().read_text().splitlines()) == 1 + 31

        page.get_by_role("link", name="All studies").click()
        expect(row(page, "done")).to_contain_text("31 results")
        row(page, ODD).get_by_role("button", name="Archive").click()
        page.get_by_text("Archived (1)").click()
        page.get_by_role("link", name=ODD).click()
        expect(page.locator("h1")).to_have_text(ODD)
        page.goto(f"{proxy.url}/studies/done")
        assert page.url == f"{proxy.url}/studies/done/"
