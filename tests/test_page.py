"""The live page, in headless Chromium."""

import csv
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from reference import line
from serving import PATIENCE, Server

import kernelbandits as kb
from kernelbandits.tables import read_table

PHONE = {"width": 320, "height": 640}
CONDITIONS = "solvent,temperature\n" + "".join(f"{s},{t}\n" for s in ("water", "ethanol") for t in (40, 60, 80))
MARKUP = ["<script>document.title='ran'</script>", '"><img src=x onerror="document.title=`ran`">', "<!-- report -->"]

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
    def opened(server, **options):
        errors, urls = [], []
        with browser.new_context(**options) as context:
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: urls.append(request.url))
            page.goto(server.url)
            yield page
        assert errors == []
        assert all(url.startswith((server.url, "data:")) for url in urls)

    return opened


@pytest.fixture
def lab(cli, tmp_path):
    (tmp_path / "conditions.csv").write_text(CONDITIONS)
    cli("new lab.db --arms conditions.csv --reward yield --seed 0")
    with Server(tmp_path / "lab.db") as server:
        yield server


def rewards(server):
    return [trial["reward"] for trial in server.get("trials")["trials"]]


def tab_to(page, selector):
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {selector}")


def downloaded(page, link):
    tab_to(page, f"a[href*='{link}']")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    return download.value


def choose(page, name, text):
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def test_a_whole_campaign_by_keyboard(lab, visit, tmp_path):
    with visit(lab) as page:
        keys = page.keyboard
        expect(page.locator("#best")).to_contain_text("no results yet")
        tab_to(page, "[name=n]")
        keys.type("5\n")
        expect(page.locator(".card")).to_have_count(5)

        tab_to(page, ".card input")
        for text in ("31,5", "failed"):
            keys.type(text)
            keys.press("Tab")
        keys.press("Enter")
        expect(page.locator("#type .outcome")).to_have_text("Recorded 1 result and 1 failure.")
        expect(page.locator(".card")).to_have_count(3)

        with open(downloaded(page, "sheet?format=csv").path(), newline="") as file:
            rows = list(csv.DictReader(file))
        assert [row["trial"] for row in rows] == ["2", "3", "4"]
        with open(tmp_path / "filled.csv", "w", newline="") as file:
            sheet = csv.DictWriter(file, rows[0], delimiter=";")
            sheet.writeheader()
            sheet.writerows(row | {"yield": f"{row['trial']}0,5"} for row in rows)
        tab_to(page, "[type=file]")
        with page.expect_file_chooser() as chooser:
            keys.press("Space")
        chooser.value.set_files(tmp_path / "filled.csv")
        expect(page.locator("#upload .outcome")).to_contain_text("filled.csv. Would record 3 results.")
        expect(page.locator("#as-read td:last-child")).to_have_text(["20.5", "30.5", "40.5"])
        assert rewards(lab) == [31.5, None, None, None, None]
        tab_to(page, "#upload button")
        keys.press("Enter")
        expect(page.locator("#upload .outcome")).to_have_text("Recorded 3 results.")
        expect(page.locator(".card")).to_have_count(0)

        tab_to(page, "[name=trial]")
        keys.type("0\n")
        expect(page.locator("#correction .reward")).to_be_focused()
        keys.type("13.5\n")
        expect(page.locator("#correct .outcome")).to_contain_text("Corrected 1 result.")
        tab_to(page, "[name=trial]")
        keys.type("4\n")
        expect(page.locator("#correction .reward")).to_have_value("40.5")
        tab_to(page, "[value=retract]")
        keys.press("Enter")
        expect(page.locator("#counts")).to_contain_text("3 with a result, 0 pending, 1 failed, 1 retracted")

        export = downloaded(page, "export?format=xlsx")
        assert export.suggested_filename == "trials.xlsx"
        assert read_table(export.path()).numbers("yield") == [13.5, None, 20.5, 30.5, None]


def test_it_follows_what_others_record_and_keeps_what_is_being_typed(lab, visit):
    lab.post("ask", n=3)
    with visit(lab) as page:
        typing = page.locator(".card[data-id='1'] input")
        typing.fill("4")
        lab.post("tell", id=0, reward=7)
        lab.post("ask")
        expect(page.locator(".card legend")).to_have_text(["Trial 1", "Trial 2", "Trial 3"])
        expect(page.locator("#counts")).to_contain_text("1 with a result, 3 pending")
        expect(page.locator("#verdict")).to_contain_text("do not trust this yet")
        expect(typing).to_be_focused()

        lab.post("tell", id=1, reward=5)
        expect(page.locator("#waiting-count")).to_contain_text("2 trials are waiting")
        typing.press("Enter")
        expect(page.locator("#type .fails")).to_contain_text("trial 1 was already told 5")
        assert rewards(lab) == [7, 5, None, None]


def test_a_mistake_records_nothing_and_leads_to_the_option_that_settles_it(lab, visit):
    lab.post("ask", n=2)
    with visit(lab) as page:
        for field, text in zip(page.locator(".card input").all(), ("12", "n.d."), strict=True):
            field.fill(text)
        page.click("text=Record results")
        expect(page.locator("#type .fails")).to_contain_text("Trial 1, yield: 'n.d.' is not a finite number")
        assert rewards(lab) == [None, None]
        page.fill(".wanted textarea", "n.d.=0")
        page.click("text=Record results")
        expect(page.locator("#type .outcome")).to_have_text("Recorded 2 results.")

        choose(page, "fixed.csv", "trial,yield\n0,21\n")
        expect(page.locator("#upload .fails")).to_contain_text("fixed.csv, row 2: trial 0 was already told 12")
        expect(page.locator("#upload button")).to_have_count(0)
        page.select_option(".wanted select", "true")
        page.click("text=Record this sheet")
        expect(page.locator("#upload .outcome")).to_contain_text("Corrected 1 result.")
        assert rewards(lab) == [21, 0]
        expect(page.locator("[name=amend]")).to_have_value("")  # or the next sheet would correct results unasked

        page.fill("[name=trial]", "9")
        page.click("text=Show it")
        expect(page.locator("#find .fails")).to_contain_text("there is no trial 9")


def test_it_says_when_the_server_or_the_study_is_away_and_recovers(lab, visit, tmp_path):
    lab.post("ask")
    with visit(lab) as page:
        page.fill(".card input", "3")
        lab.stop(signal.SIGKILL)
        expect(page.locator("#trouble")).to_contain_text("The server cannot be reached")
        page.click("text=Record results")
        expect(page.locator("#type .fails")).to_contain_text("safe to try again")
        with Server(tmp_path / "lab.db", port=lab.port) as again:
            expect(page.locator("#trouble")).to_be_hidden()
            page.click("text=Record results")
            expect(page.locator("#counts")).to_contain_text("1 with a result")

            (tmp_path / "lab.db").rename(tmp_path / "away.db")
            expect(page.locator("#trouble")).to_contain_text("moved or deleted")
            assert page.reload().status == 503
            expect(page.get_by_role("alert")).to_contain_text("moved or deleted")
            assert "Traceback" not in again.log


def test_an_ask_whose_reply_is_lost_is_not_made_twice(lab, visit):
    with visit(lab) as page:
        page.route("**/api/ask", lambda route: (route.fetch(), route.abort()), times=1)
        page.click("#ask button")
        expect(page.locator("#ask .fails")).to_be_visible()
        for id in (0, 1):
            page.click("#ask button")
            expect(page.locator("#ask .outcome")).to_have_text(f"Asked for trial {id}.")


def test_counts_and_a_context_behind_a_token(visit, tmp_path):
    context = {"site": kb.Choice([1, "1", None]), "heat": kb.Real(0, 1)}
    kb.Bandit(line(3), model=kb.Model(likelihood="bernoulli"), context=context, storage=tmp_path / "s.db").close()
    credentials = {"username": "", "password": "secret"}
    with Server(tmp_path / "s.db", "--token", "secret") as server, visit(server, http_credentials=credentials) as page:
        page.fill("[name=n]", "3")
        page.select_option("[data-context=site]", index=1)
        page.fill("[data-context=heat]", "0.25")
        page.click("#ask button")
        for id in range(3):
            page.fill(f".card[data-id='{id}'] .reward", "100%")
            page.fill(f".card[data-id='{id}'] [data-column=n]", str(id + 1))
        page.click("text=Record results")
        expect(page.locator("#type .outcome")).to_contain_text("Recorded 3 results.")
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert [(trial.reward, trial.n) for trial in bandit.trials] == [(1, 1), (1, 2), (1, 3)]
        assert bandit.trials[0].context == {"site": "1", "heat": 0.25}


def test_long_names_and_markup_stay_text_within_a_phones_width(visit, tmp_path):
    name, metric, seen = (f"{text}{'W' * 150}" for text in MARKUP)
    choices = [*MARKUP, "two\nlines " * 20]
    settings = {"metrics": [metric.replace("`", "")], "context": {seen: kb.Choice(MARKUP)}}
    with kb.Bandit({name: kb.Choice(choices)}, **settings, storage=tmp_path / "s.db", rng=0) as bandit:
        for step in range(12):
            bandit.observe({name: choices[3 - step % 4]}, step % 4, context={seen: MARKUP[0]}, notes={MARKUP[1]: name})
        bandit.ask_batch(2, context={seen: MARKUP[1]})
    # Without the content policy, which would hide a fault in the escaping by refusing to run the script.
    with Server(tmp_path / "s.db", "--title", name) as server, visit(server, viewport=PHONE, bypass_csp=True) as page:
        page.fill(".card[data-id='12'] input", MARKUP[1])
        page.click("text=Record results")
        expect(page.locator("#type .fails")).to_contain_text("<img src=x")
        quoted = '"{}"'.format(MARKUP[1].replace('"', '""'))
        choose(page, MARKUP[1], f"trial,{quoted},result\n13,x,1\n")
        expect(page.locator("#upload .fails")).to_contain_text(MARKUP[1])
        page.fill("[name=column]", f"{settings['metrics'][0]}=result")
        page.locator("[name=column]").blur()
        expect(page.locator("#as-read")).to_contain_text(MARKUP[0])
        page.fill("[name=trial]", "0")
        page.click("text=Show it")
        page.fill("#correction .reward", "0.5")

        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.click("text=Save")
        expect(page.locator("#correct .outcome")).to_contain_text("Corrected 1 result.")
        expect(page.locator("#trials")).to_contain_text("0.5")
        assert page.title() == name
        assert (page.locator("script").count(), page.locator("img:not([src^='data:'])").count()) == (1, 0)
        assert server.get("trials", limit=1)["trials"][0]["params"] == {name: choices[3]}
        labels = "fields => fields.every(field => field.labels.length === 1)"
        assert page.locator("input, select, textarea").evaluate_all(labels)


def test_a_hundred_thousand_trials_make_a_small_page_that_keeps_its_place(visit, tmp_path):
    bandit, rng = kb.Bandit(kb.Arms({"x": range(50)}), rng=0), np.random.default_rng(0)
    arms = rng.integers(50, size=100_000)
    bandit.observe_table({"x": arms, "reward": arms / 10 + rng.normal(size=len(arms))})
    bandit.ask_batch(500)
    bandit.save(tmp_path / "s.db")
    with Server(tmp_path / "s.db") as server, visit(server) as page:
        expect(page.locator(".card")).to_have_count(100)
        assert page.locator("*").count() < 12_000
        table = page.locator(".scroll:has(#trials)")
        table.focus()
        table.evaluate("box => box.scrollTop = 500")
        server.post("tell", id=100_499, reward=5.0)
        expect(page.locator("#counts")).to_contain_text("100,001 with a result")
        expect(table).to_be_focused()
        assert table.evaluate("box => box.scrollTop") == 500


def test_a_first_visit_without_scripts_gets_the_report_and_no_other_site_may_frame_it(lab):
    lab.post("observe", arm=0, reward=1.0)
    with ThreadPoolExecutor(3) as pool:
        responses = list(pool.map(lab.client.get, ["/"] * 3))
    assert all("1 with a result" in response.text for response in responses)
    assert "frame-ancestors 'none'" in responses[0].headers["Content-Security-Policy"]
