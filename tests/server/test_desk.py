"""The page's frame: how it follows a study, its cards for missing metrics, and its layout."""

import csv
import html
import json
import os
import re
import signal
import time
from datetime import datetime

import pytest
from playwright.sync_api import expect
from serving import Server, ticket_in

import kernelbandits as kb
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page import views
from kernelbandits.server.page.cards import MAX_WAITING, open_trials
from kernelbandits.server.page.options import CellOptions
from kernelbandits.server.page.typed import Blank, Typed, leave_blank, record_typed
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.page.versions import version_of
from kernelbandits.server.refusal import Refusal
from kernelbandits.study.hosting import Replica

PHONE = {"width": 320, "height": 640}
DESKTOP = {"width": 1280, "height": 720}
SETTINGS = ["the temperature of the oil bath", "the concentration of the ligand", "the time under reflux"]


def make(path, **settings):
    space = {name: kb.Real(0, 100) for name in SETTINGS}
    return kb.Bandit(space, metrics=["yield", "purity"], objective="yield", storage=path, rng=0, **settings)


@pytest.fixture
def bandit(tmp_path):
    with make(tmp_path / "s.db") as bandit:
        yield bandit


@pytest.fixture
def answer(bandit, tmp_path):
    """Puts a question to the study, as a reader does."""
    with Replica.load(tmp_path / "s.db") as replica:

        def answered(question, *arguments):
            with replica.held() as version:
                return question(*arguments, HeldStudy(replica, version, []))

        yield answered


def incomplete(study):
    return [trial.id for trial in open_trials(study)[1]]


def on_cards(ids, cells, study):
    seen = [json.dumps(version_of(study, study.bandit.trials[id])) for id in ids]
    return record_typed(Typed(ids=ids, seen=seen, cells=cells, are_cards=True), CellOptions(), study)


def upload(sheet, study):
    ticket = ticket_in(Upload().answer(sheet, study).html)
    return Upload(**ticket).answer(sheet, study).html


def test_only_recent_trials_that_were_asked_for_wait_for_a_missing_metric(bandit, answer):
    for trial in bandit.ask_batch(4):
        bandit.tell(trial, {"yield": 50.0})
    bandit.observe_table({name: range(1, 100) for name in (*SETTINGS, "yield")})
    bandit.observe_table({name: range(1, 100) for name in (*SETTINGS, "yield")})
    bandit.retract(1)
    assert answer(incomplete) == [0, 2, 3]
    answer(leave_blank, Blank(ids=[2]))
    assert answer(incomplete) == [0, 3]
    assert bandit.trials[2].metrics == {"yield": 50}
    bandit.ask_batch(MAX_WAITING - 1)
    assert answer(incomplete) == [3]


def test_a_missing_metric_is_typed_beside_new_results_and_changes_no_other(bandit, answer):
    first, _ = bandit.ask_batch(2)
    bandit.tell(first, {"yield": 50.0}, n=3, block="Monday")
    with pytest.raises(Refusal, match="press “Leave blank”"):
        answer(on_cards, [0], {"purity": ["failed"]})
    reply = answer(on_cards, [1, 0], {"yield": ["60", None], "purity": ["", "99"], "n": ["1", "2"]})
    assert "Recorded 2 results" in reply.html
    assert [trial.metrics for trial in bandit.trials] == [{"yield": 50, "purity": 99}, {"yield": 60}]
    assert (bandit.trials[0].n, bandit.trials[0].block) == ({"yield": 3, "purity": 2}, "Monday")
    assert answer(incomplete) == [1]


@pytest.mark.parametrize(("typed", "held"), [("51.23456789", 51.23456789), ("85%", 0.85), (">60", kb.AtLeast(60))])
def test_the_sheet_has_a_row_to_complete_for_each_card(bandit, answer, typed, held):
    bandit.ask_batch(3)
    answer(on_cards, [0, 1], {"yield": [typed] * 2, "purity": [""] * 2, "block": ["Monday"] * 2})
    header, *rows = csv.reader(answer(views.sheet, "csv").decode("utf-8-sig").splitlines())
    assert [row[0] for row in rows] == ["2", "0", "1"]
    assert rows[1][header.index("reason")] == f"Recorded: yield {typed}"
    rows[1][header.index("purity")] = "99"
    sheet = [[*header, "n"], [*rows[0], ""], [*rows[1], "2"], [*rows[2], ""]]
    assert "Recorded 1 result" in answer(upload, "\n".join(map("\t".join, sheet)).encode())
    trial = bandit.trials[0]
    assert (trial.metrics, trial.n, trial.block) == ({"yield": held, "purity": 99}, {"yield": 1, "purity": 2}, "Monday")
    assert answer(incomplete) == [1]


def test_cards_and_previews_show_dates(bandit, answer):
    bandit.ask(time=datetime(2031, 5, 17, 9, 30))
    assert "Trial 0, 2031-05-17 09:30" in answer(views.waiting, -1).html
    sheet = ",".join([*SETTINGS, "yield\n1,2,3,4"]).encode()
    assert "<td>2031-05-18</td>" in answer(Upload(time="2031-05-18").answer, sheet).html


def test_a_traffic_test_leads_with_a_days_counts(tmp_path):
    kb.Bandit(kb.Arms({"price": [20, 24]}), policy=kb.policies.Proportional(), storage=tmp_path / "t.db").close()
    served = {"title": "t", "identity": "i", "api": "api/", "home": "../../"}
    with Replica.load(tmp_path / "t.db") as replica, replica.held() as version:
        page = html.unescape(views.frame(served, HeldStudy(replica, version, [])))
    order = ["decision", "day", "upload", "single", "ask"]
    assert [id for id in re.findall(r' id="(\w+)"', page) if id in order] == order
    assert re.search(r'<a href="\.\./\.\./"[^>]*>← All studies', page)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    path = tmp_path_factory.mktemp("desk") / "lab.db"
    make(path, context={"site": kb.Choice(["north"])}).close()
    with Server(path) as server:
        server.path = path
        yield server


def ask(server):
    return server.ask(context={"site": "north"})["id"]


def confirmed(page):
    return datetime.fromisoformat(page.get_attribute("#updated", "datetime")).timestamp()


def test_a_card_stays_for_everyone_until_its_other_metric_is_typed_or_left_blank(lab, visit):
    filled, left = (f".card[data-id='{ask(lab)}']" for _ in range(2))
    with visit(lab) as page:
        for card in (filled, left):
            page.fill(f"{card} [data-column=yield]", "50")
        page.click("text=Record results")
        expect(page.locator(filled)).to_contain_text("Recorded: yield 50")
        page.fill(f"{filled} [data-column=purity]", "99")
        page.on("dialog", lambda dialog: dialog.accept())
        page.reload()
        expect(page.locator(f"{filled} input")).to_have_value("99")
        assert lab.client.get("/").text.count("Recorded: yield 50") == 2
        page.click(f"{left} button")
        expect(page.locator("#type .outcome")).to_contain_text("Left blank")
        page.click("text=Record results")
        expect(page.locator("#type .outcome")).to_have_text("Recorded 1 result.")
        assert "Recorded: yield 50" not in lab.client.get("/").text
    assert [trial["metrics"] for trial in lab.get("trials")["trials"][-2:]] == [
        {"yield": 50, "purity": 99},
        {"yield": 50},
    ]


def test_the_ask_form_follows_the_study_and_is_refused_in_plain_words(lab, visit):
    with visit(lab) as page:
        page.fill("#ask [name=n]", "2")
        with kb.Bandit.load(lab.path) as other:
            other.update(context={"site": kb.Choice(["north", "south"])})
        page.select_option("[data-context=site]", label="south")
        expect(page.locator("#ask [name=n]")).to_have_value("2")
        page.evaluate("document.querySelector('[data-context=site]').add(new Option('east', '\"east\"', true, true))")
        page.click("#ask button")
        expect(page.locator("#ask .fails")).to_have_text(
            re.compile(r"^No trial was asked for: [^:=]*east[^=]*first\)\.$")
        )


def test_the_decision_and_a_previews_results_are_in_view_at_any_width(lab, visit):
    sheet = ",".join([*SETTINGS, "site,yield,purity\n1.2345,2.3456,3.4567,north,41.5,99.5"])
    with visit(lab, viewport=PHONE) as page:
        for viewport in (PHONE, DESKTOP):
            page.set_viewport_size(viewport)
            expect(page.locator("#decision h2").first).to_be_in_viewport(ratio=1)
        expect(page.locator("#ask button")).to_be_in_viewport()
        page.set_input_files("#upload [type=file]", {"name": "s.csv", "mimeType": "text/csv", "buffer": sheet.encode()})
        for viewport in (DESKTOP, PHONE):
            page.set_viewport_size(viewport)
            page.click("nav >> text=Upload")
            for text in ("New result", "41.5"):
                expect(page.locator("#as-read td", has_text=text)).to_be_in_viewport(ratio=0.99)
            assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_a_slow_part_is_being_updated_and_a_hung_server_is_not_answering(lab, visit):
    with visit(lab, timezone_id="Asia/Tokyo", locale="en-GB") as page:
        page.route("**/page/decision*", lambda route: None, times=1)  # which is never answered
        expect(page.locator("#updated")).to_contain_text("Being updated")
        expect(page.locator("#trouble")).to_be_hidden()
        oldest = confirmed(page)
        with page.expect_response("**/page/waiting*"):
            pass
        assert confirmed(page) == oldest
        expect(page.locator("#updated")).to_contain_text(time.strftime("%H:%M:%S", time.gmtime(oldest + 9 * 3600)))

        os.kill(lab.process.pid, signal.SIGSTOP)
        try:
            expect(page.locator("#trouble")).to_contain_text("The server is not answering")
            expect(page.locator("#decision")).to_have_css("filter", "grayscale(1)")
        finally:
            os.kill(lab.process.pid, signal.SIGCONT)
        expect(page.locator("#trouble")).to_be_hidden()
        assert confirmed(page) > oldest
        page.uncheck("#follow")
        expect(page.locator("#updated")).to_contain_text("Last up to date at")


def test_a_new_token_and_then_a_twin_study_at_the_same_address(visit, tmp_path):
    for name in ("first.db", "twin.db"):
        with make(tmp_path / name) as bandit:
            bandit.ask()
    with Server(tmp_path / "first.db") as first, visit(first) as page:
        page.fill(".card [data-column=yield]", "50")
        first.stop(signal.SIGKILL)
        with Server(tmp_path / "twin.db", port=first.port, own_token=True) as twin:
            expect(page.locator("#trouble")).to_contain_text("Reload the page to sign in again")
            page.context.request.get(twin.url, params={"token": re.search(r"token=(\S+)", twin.log)[1]})
            expect(page.locator("#trouble")).to_contain_text("Another study is now served at this address")
            for form in ("#ask", "#type"):
                page.click(f"{form} button.main")
                expect(page.locator(f"{form} .fails")).to_contain_text("Another study")
            expect(page.locator("a[download][href]")).to_have_count(0)
            page.on("dialog", lambda dialog: dialog.accept())
            page.reload()
            expect(page.locator("#updated")).to_contain_text("Last up to date")
            expect(page.locator(".card [data-column=yield]")).to_have_value("")
    with kb.Bandit.load(tmp_path / "twin.db") as bandit:
        assert [trial.state for trial in bandit.trials] == ["pending"]
