"""The decision on a study's live page: its order, its downloads, its contexts, and what an update leaves alone."""

import asyncio
import csv
import datetime
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from known_studies import WINNERS, price_test, six_contexts
from playwright.sync_api import expect
from serving import Server, eventually

import kernelbandits as kb
from kernelbandits.io.tables import read_table
from kernelbandits.server.page import report
from kernelbandits.server.page.drawing import Checked, Drawn


@contextmanager
def served(study, folder):
    study.save(path := folder / "study.db")
    with Server(path) as server:
        server.path = path
        yield server


@pytest.fixture(scope="module")
def banners(tmp_path_factory):
    with served(six_contexts(), tmp_path_factory.mktemp("banners")) as server:
        yield server


def shares(server, **query):
    reply = server.client.get("/page/shares", params={"format": "csv", **query})
    assert reply.status_code == 200, reply.text
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


def test_a_price_test_opens_on_its_decision_and_its_sheet_goes_round(tmp_path, cli):
    with served(price_test(3), tmp_path) as server:
        html = eventually(lambda: 'id="findings"' in (text := server.client.get("/").text) and text)
        places = [html.index(f'id="{id}"') for id in ("headline", "shares", "desk", "choices", "trials")]
        assert places == sorted(places)

        rows, today = shares(server), datetime.date.today()
        expected = cli(f"allocate {server.path} --floor 0.01 --json")
        assert [float(row["share"]) for row in rows] == pytest.approx([arm["share"] for arm in expected], abs=0.03)
        assert {row["block"] for row in rows} == {str(today)}
        (workbook := tmp_path / "shares.xlsx").write_bytes(server.client.get("/page/shares?format=xlsx").content)
        assert list(read_table(workbook).cells("price")) == [int(row["price"]) for row in rows]

        filled = [",".join((row | {"n": "1000", "bought": "0.05"}).values()) for row in rows]
        (sheet := tmp_path / "day.csv").write_text("\n".join([",".join(rows[0]), *filled]))
        assert cli(f"tell {server.path} {sheet} --json")["told"] == len(rows)
        assert {row["block"] for row in shares(server)} == {str(today + datetime.timedelta(1))}


def test_the_sheet_has_every_context_or_the_one_picked(banners):
    rows = shares(banners)
    assert len(rows) == 18
    assert {(row["country"], row["device"]): row["banner"] for row in rows if float(row["share"]) > 0.9} == WINNERS
    rows = shares(banners, context=json.dumps({"country": "US", "device": "desktop"}))
    assert [(row["country"], float(row["share"]) > 0.9) for row in rows] == [("US", arm == "B") for arm in "ABC"]


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ('{"country": "XX"}', "no value 'XX'"),
        ('{"contry": "DE"}', "did you mean"),
        ("[1", "JSON"),
        ("x" * 8001, "8000"),
    ],
    ids=["value", "name", "syntax", "size"],
)
def test_a_bad_context_is_refused_with_its_cause(banners, context, cause):
    reply = banners.client.get("/page/decision", params={"context": context})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_context_is_picked_by_keyboard_on_a_phone_and_outlasts_an_update(banners, visit):
    with visit(banners, viewport={"width": 320, "height": 640}) as page:
        headline = page.locator("#headline")
        expect(headline).to_have_text("The best choice depends on country and device")
        page.get_by_role("button", name="country = FR, device = desktop").press("Enter")
        expect(headline).to_have_text("For country = FR, device = desktop, the best choice is banner = C")
        expect(headline).to_be_focused()
        expect(page.locator("#figures-context")).to_contain_text("country = FR, device = desktop")

        picker = page.locator("#picker")
        picker.get_by_label("device").select_option("phone")
        picker.get_by_role("button", name="Show this context").press("Enter")
        expect(headline).to_have_text("For country = FR, device = phone, the best choice is banner = B")
        expect(page.locator("#figures-context")).to_contain_text("country = FR, device = phone")
        expect(page.locator("#choices tbody tr").first).to_contain_text("banner = B")
        with page.expect_download() as download:
            page.locator("#shares-csv").press("Enter")
        assert download.value.path().read_text().count(",FR,phone,") == 3

        picker.get_by_label("country").select_option("US")
        page.locator("#why-so-summary").press("Enter")
        page.locator("#trials-box").evaluate("box => box.scrollTo(0, 200)")
        top = page.locator("#why-so-summary").bounding_box()["y"]
        with kb.Bandit.load(banners.path) as bandit:
            bandit.observe(1, 0.0875, n=4000, context={"country": "FR", "device": "phone"})
        newest = page.locator("#trials tbody tr").first.locator("td").nth(1)
        expect(newest).to_have_text("8.75%")
        expect(page.locator("#counts")).to_contain_text("55 with a result")
        expect(headline).to_contain_text("For country = FR, device = phone")
        expect(page.locator("#why-so")).to_have_attribute("open", "")
        expect(page.locator("#why-so-summary")).to_be_focused()
        expect(picker.get_by_label("country")).to_have_value('"US"')
        assert page.locator("#why-so-summary").bounding_box()["y"] == pytest.approx(top, abs=1)
        assert page.locator("#trials-box").evaluate("box => box.scrollTop") == 200
        box = newest.bounding_box()
        assert box["x"] + box["width"] <= page.evaluate("document.documentElement.scrollWidth") == 320

        picker.get_by_role("button", name="Show all contexts").press("Enter")
        expect(page.locator("#for-whom tbody tr")).to_have_count(6)
        expect(page.locator("#choices")).to_have_count(0)


def test_viewers_share_a_drawing_until_the_study_changes_and_few_are_kept():
    study, drawn = SimpleNamespace(version=1), []

    async def answer(question):
        await asyncio.sleep(0)
        return question(study)

    def part(context, checked, study):
        drawn.append((context, checked and checked.version))
        return Drawn((context,), Checked(study.version, None))

    async def look():
        live = report.LiveReport(SimpleNamespace(slow=SimpleNamespace(answer=answer)))
        for _ in range(2):
            await asyncio.gather(*(live.fresh(part) for _ in range(5)))
        assert drawn == [("", None)]
        study.version = 2
        assert (await live.fresh(part)).version == 2
        for context in range(report.MAX_KEPT):
            await live.fresh(part, str(context))
        assert drawn[2] == ("0", 2)  # which is given the diagnosis of that version
        assert live.latest(part) is None

    with ThreadPoolExecutor(1) as pool:  # as the browser has an event loop on this thread
        pool.submit(asyncio.run, look()).result()
