"""A traffic test's daily sheet on the page: in its own columns and counts, and never counted twice unawares."""

import html
import json
import re

import pytest
from playwright.sync_api import expect
from serving import Server, ticket_in

import kernelbandits as kb
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page import views
from kernelbandits.server.page.options import CellOptions
from kernelbandits.server.page.typed import Typed, record_typed
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.page.versions import version_of
from kernelbandits.server.refusal import Refusal
from kernelbandits.study.founding import new_setup
from kernelbandits.study.hosting import Replica

BINARY = kb.Model(likelihood="bernoulli")
LABELS = {"columns": {"n": "visitors", "block": "date"}, "totals": True, "start": "traffic"}
DAY = "price,share,date,visitors,purchases\n19,0.9,2024-05-17,4185,176\n24,0.1,2024-05-17,300,14\n"
CORRECTED = DAY.replace("176", "183")
JARGON = re.compile(r"\b(told|tell|pulls?|arms?|blocks?)\b|[{}]", re.IGNORECASE)
AS_NEW = "Every row without an id is a new result"


def prices(path, **metrics):
    metrics = {"purchases": BINARY} | metrics
    setup = new_setup(space=kb.Arms({"price": [19, 24]}), metrics=metrics, objective="price * purchases", labels=LABELS)
    return kb.Bandit.from_setup(setup, path)


def text_in(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def table_in(markup):
    return [list(map(text_in, re.findall(r"<t[hd]>(.*?)</t[hd]>", row))) for row in re.findall("<tr>.*</tr>", markup)]


class Page:
    def __init__(self, path):
        self.path = path

    def answer(self, question, *arguments):
        with Replica.load(self.path) as replica, replica.held() as version:
            return question(*arguments, HeldStudy(replica, version, []))

    def preview(self, sheet, **options):
        return self.answer(Upload(**options).answer, sheet.encode()).html

    def record(self, sheet, **options):
        return self.preview(sheet, **options, **ticket_in(self.preview(sheet, **options)))


@pytest.fixture
def page(tmp_path):
    prices(tmp_path / "s.db").close()
    return Page(tmp_path / "s.db")


def test_a_preview_shows_counts_and_says_nothing_of_the_usual_columns(page):
    preview = page.preview(DAY)
    assert table_in(preview) == [
        ["row", "effect", "purchases", "price", "date"],
        ["2", "New result", "176 of 4,185", "19", "2024-05-17"],
        ["3", "New result", "14 of 300", "24", "2024-05-17"],
    ]
    assert "<li>" not in preview
    assert text_in(page.record(DAY)) == "Recorded 2 results."
    assert "Kept only as notes: weather." in page.preview(DAY.replace("share", "weather"))


def test_an_n_that_the_metrics_share_is_shown_once(tmp_path):
    prices(tmp_path / "s.db", clicks=BINARY, wait=None).close()
    page = Page(tmp_path / "s.db")
    counts = page.preview("price,date,visitors,purchases,clicks,wait\n19,2024-05-17,4185,176,900,2.5")
    assert table_in(counts)[1][2:] == ["176 of 4,185", "900", "2.5", "19", "2024-05-17"]
    means = page.preview("price,date,visitors,wait\n19,2024-05-17,4185,2.5")
    assert table_in(means)[1][2:] == ["2.5", "19", "4185", "2024-05-17"]


def test_a_day_that_comes_again_is_not_offered_as_new_and_is_warned_of_if_forced(page):
    page.record(DAY)
    again = page.preview(DAY)
    assert "Already in the study: 2 rows." in again and AS_NEW not in again and "twice" not in again
    assert "Rows 2, 3 would count twice" in page.preview(DAY, force=True)
    assert "Row 2 would count twice" in page.preview(CORRECTED, amend=False)
    assert "twice" not in page.preview(DAY.replace("05-17", "05-18"), force=True)


def test_rows_that_only_their_place_ties_to_results_may_still_be_new(tmp_path):
    kb.Bandit({"heat": kb.Real(0, 9)}, storage=tmp_path / "s.db").close()
    page, sheet = Page(tmp_path / "s.db"), "heat,reward\n1,50.5\n2,61.2\n3,47.9\n4,30.1\n"
    page.record(sheet)
    assert AS_NEW in page.preview(sheet)
    corrected = page.preview(sheet.replace("61.2", "62.1"), amend=True)
    assert "Would correct 1 result" in corrected and AS_NEW not in corrected


def test_a_corrected_sheet_is_compared_in_the_studys_columns_and_counts(page):
    page.record(DAY)
    with pytest.raises(Refusal) as refusal:
        page.preview(CORRECTED)
    which, was, now = "0 (price = 19, date = 2024-05-17)", *(f"visitors 4,185, purchases {n}" for n in (176, 183))
    assert f"trial {which} already has {was}, and the row has {now}." in refusal.value.detail
    assert "new result" not in refusal.value.detail
    outcome = text_in(page.record(CORRECTED, amend=True))
    assert f"Trial {which}: was {was}; becomes {now}." in outcome and AS_NEW not in outcome


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("176", "183"),
        ("176", "5000"),
        ("176", "failed"),
        ("4185", ""),
        ("visitors", "users"),
        ("date", "day"),
        ("0.1,2024-05-17", "0.1,"),
        ("24,0.1", "19,0.1"),
        ("24,0.1", "22,0.1"),
    ],
)
def test_what_goes_wrong_with_a_days_sheet_is_said_without_jargon(page, old, new):
    page.record(DAY)
    try:
        text = text_in(page.preview(DAY.replace(old, new), name="other.csv"))
    except Refusal as refusal:
        text = refusal.detail
    assert not JARGON.search(text)


def test_the_advice_on_a_renamed_column_can_be_followed(page):
    sheet = DAY.replace("date", "day")
    with pytest.raises(Refusal, match="type “date=” followed by"):
        page.preview(sheet)
    assert table_in(page.preview(sheet, column="date=day")) == table_in(page.preview(DAY))
    assert "date" not in table_in(page.preview(sheet, column="date="))[0]


def test_a_rate_that_no_count_gives_is_corrected_as_a_rate(page):
    with kb.Bandit.load(page.path) as bandit:
        bandit.observe(0, {"purchases": 0.0421}, n=4185)
        bandit.ask()
    form = page.answer(views.correction, 0)
    assert "purchases (rate, from 0 to 1)" in form and 'value="0.0421"' in form
    assert not JARGON.search(text_in(form))


def test_a_corrected_count_keeps_its_own_visitors_when_someone_else_changed_them(page):
    page.record(DAY)
    seen = page.answer(lambda study: json.dumps(version_of(study, study.bandit.trials[0])))
    page.record(DAY.replace("4185", "5000"), amend=True)
    typed = Typed(ids=[0], seen=[seen], cells={"purchases": ["180"], "visitors": ["4185"]})
    question = text_in(page.answer(record_typed, typed, CellOptions(totals="totals")).questions["0"])
    assert "Keep purchases 176, visitors 5000, or use your purchases 180, visitors 4185?" in question


def test_a_card_names_the_objective_without_backticks(tmp_path):
    with kb.Bandit({"x": kb.Real(0, 9)}, metrics=["Yield %"], objective="`Yield %`", storage=tmp_path / "s.db") as lab:
        lab.observe_table({"x": range(9), "Yield %": range(9)})
        lab.ask()
    assert "Forecast of Yield %:" in Page(tmp_path / "s.db").answer(views.waiting, -1).html


def test_a_counted_result_is_corrected_as_a_count(page, visit):
    page.record(DAY)
    with Server(page.path) as server, visit(server) as tab:
        form = tab.locator("#correct")
        tab.get_by_label("The trial’s number").fill("0")
        for label, was, typed, now in [
            ("purchases (total)", "176", "180", "purchases 180, visitors 4185"),
            ("visitors", "4185", "4200", "purchases 180, visitors 4200"),
        ]:
            tab.click("text=Show it")
            expect(form.get_by_label(label)).to_have_value(was)
            form.get_by_label(label).fill(typed)
            form.get_by_role("button", name="Save").click()
            expect(form).to_contain_text(now)
    with kb.Bandit.load(page.path) as bandit:
        assert (bandit.trials[0].metrics, bandit.trials[0].n) == ({"purchases": 180 / 4200}, 4200)
