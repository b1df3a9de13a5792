"""The token that a server makes for itself, where it is kept, and how a browser signs in with it."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from reference import line
from serving import PATIENCE, Server

import kernelbandits as kb

BROWSER = {"Accept": "text/html,application/xhtml+xml"}


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """The folder of the tokens."""
    monkeypatch.delenv("KERNELBANDITS_TOKEN", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "kernelbandits" / "tokens"


def new(location):
    kb.Bandit(line(3), storage=location).close()
    return location


def link_of(server):
    return re.search(r"http\S+/\?token=\w+", server.log)[0]


def test_by_default_only_the_owner_gets_in_and_stays_in_after_a_restart(location, cli, kept):
    with Server(new(location), own_token=True) as server:
        for path in ("/", "/api/status", "/metrics", "/page/sheet?format=csv", "/?token=", "/?token=%FF"):
            assert server.client.get(path).status_code == 401
        assert "kernelbandits token STUDY" in server.post("ask", 401)["detail"]
        assert server.client.get("/health").status_code == 200

        token = cli("token", location).strip()
        assert server.url in server.log.splitlines()[0] and token not in server.log.splitlines()[0]
        assert link_of(server) == f"{server.url}/?token={token}"
        assert server.client.post("/api/ask", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        assert server.client.post("/api/ask", auth=("", token)).status_code == 200
        assert server.client.get(f"/api/trials?token={token}").status_code == 401

        signed_in = server.client.get(link_of(server))
        assert signed_in.next_request.url == f"{server.url}/"
        cookie = signed_in.headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie and token not in cookie
        assert server.client.post("/api/ask", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        cookies = server.client.cookies
    with Server(location, own_token=True, port=server.port) as again:
        again.client.cookies = cookies
        assert again.get("trials")["total"] == 2
    assert [each.stat().st_mode & 0o777 for each in (kept, *kept.iterdir())] == [0o700, 0o600]


def test_each_study_has_its_own_token_however_it_is_named(cli, tmp_path):
    first = cli("token", new("s.db"))
    assert cli("token", f"sqlite:///{tmp_path}/s.db") == first
    cli("backup s.db copy.db")
    renewed = cli("token s.db --new")
    assert cli("token s.db") == renewed
    os.remove("s.db")
    assert "no study" in cli("token s.db", code=2)
    assert len({first, renewed, cli("token copy.db"), cli("token", new("s.db"))}) == 4


def test_servers_that_start_together_agree_on_the_token(kept):
    from kernelbandits.server.tokens import kept_token

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(kept_token, [kept / "one"] * 8))) == 1
    assert os.listdir(kept) == ["one"]


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("needs a file of another user")
    os.chown(path, 65534, -1)


SPOILERS = {
    "readable": lambda path: path.chmod(0o644),
    "another's": give_away,
    "a link": lambda path: path.symlink_to(path.rename(path.with_name("other"))),
    "empty": lambda path: path.write_text(""),
    "in an open folder": lambda path: path.parent.chmod(0o777),
    "in another's folder": lambda path: give_away(path.parent),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_token_that_others_could_have_read_or_planted_is_not_used(cli, kept, spoil):
    cli("token", new("s.db"))
    spoil(*kept.iterdir())
    assert "Delete it" in cli("token s.db", code=2)


def test_with_nowhere_to_keep_a_token_the_server_still_has_one(tmp_path):
    (tmp_path / "state").touch()
    with Server(new(tmp_path / "s.db"), own_token=True) as server:
        assert "lasts only until the server stops" in server.log
        server.get("trials", 401)
        server.client.get(link_of(server))
        assert server.get("trials")["total"] == 0


def test_a_given_token_signs_in_too_and_is_neither_printed_nor_kept(tmp_path, kept):
    with Server(new(tmp_path / "s.db"), "--token", "sé+same") as server:
        refusal = server.client.get("/", headers=BROWSER)
        assert refusal.headers["WWW-Authenticate"].startswith("Basic") and "KERNELBANDITS_TOKEN" in refusal.text
        assert server.client.get("/", params={"token": "sé+same"}).status_code == httpx.codes.SEE_OTHER
        assert server.get("trials")["total"] == 0
        assert "same" not in server.log and not kept.exists()


def test_a_browser_is_told_how_to_sign_in_and_stays_signed_in_to_two_servers(tmp_path, cli):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no Chromium on PATH; install Debian's package chromium")
    with (
        Server(new(tmp_path / "a.db"), own_token=True) as first,
        Server(new(tmp_path / "b.db"), own_token=True) as second,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(link_of(first))
        assert (page.url, page.evaluate("document.cookie")) == (f"{first.url}/", "")

        assert page.goto(f"{second.url}/api/export").status == 401
        expect(page.locator("body")).to_contain_text("Open the link that kernelbandits serve printed")
        for study in ("a.db", "b.db"):
            page.get_by_label("Token").fill(cli("token", study).strip())
            with page.expect_navigation():
                page.keyboard.press("Enter")
            assert ("not this server's token" in page.content()) == (study == "a.db")
        assert page.url == f"{second.url}/"

        for server in (first, second):
            assert page.goto(server.url).status == 200
            assert page.evaluate("fetch('api/ask', {method: 'POST'}).then(reply => reply.status)") == 200
