"""Making a study: from the page's fields, over HTTP, and in a browser."""

import io
import json
import re
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect
from serving import Server

from kernelbandits import Bandit, Choice, Integer, Real
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables import read_table
from kernelbandits.io.tables.units import PERCENT
from kernelbandits.server.making.body import Study
from kernelbandits.server.making.form import Form
from kernelbandits.server.making.proposal import Upload
from kernelbandits.server.page.ranges import TypedLimit, TypedRange
from kernelbandits.server.refusal import Refusal

RUNS = "trial;T (°C);solvent;yield;operator\n1;40;water;31,5%;AB\n2;60;ethanol;58,2%;CD\n3;80;water;failed;AB\n"
RUN_ROLES = "note, setting, setting, result/number, note"
DAYS = "date,price,visitors,sales\n2031-05-17,10,400,40\n2031-05-17,20,500,25\n"
DAY_ROLES = "day, setting, count, result/successes"


def made(text=None, roles="", reading=None, **fields):
    """`roles` has each column's, with a result's measure after a slash."""
    fields = {"name": "a", "start": "lab", "aim": "yield"} | fields
    if text:
        names = re.split("[,;]", text.splitlines()[0])
        parts = [each.partition("/") for each in roles.split(", ")]
        columns = [{"name": name, "role": p[0], "measure": p[2]} for name, p in zip(names, parts, strict=True)]
        fields |= {"columns": columns, "reading": reading or {}}
    return Form.model_validate_json(json.dumps(fields)).make((text or "").encode())


def tell(bandit, text):
    """As an upload with no options."""
    Import(Schema(bandit), read_table("later.csv", data=text.encode()), ImportOptions()).run()


def test_past_runs_do_not_trap_a_study_in_their_rows():
    assert len(made(RUNS, RUN_ROLES, candidates="rows").space) == 3
    assert len(made(RUNS, RUN_ROLES, candidates="combinations").space) == 6
    ranges = [
        {"name": "T (°C)", "low": "50", "high": "120 °C", "step": "2,5"},
        {"name": "solvent", "kind": "list", "values": "ethanol\n1,4-dioxane"},
    ]
    limits = [{"name": "T (°C)", "number": "100"}, {"name": "yield", "side": "at least", "number": "20%"}]
    bandit = made(RUNS, RUN_ROLES, candidates="ranges", ranges=ranges, limits=limits, batch=4)
    assert bandit.space["T (°C)"] == Real(50, 120, step=2.5)
    assert bandit.overview().setup.constraints == ("`T (°C)` <= 100", "yield >= 20", "solvent != 'water'")
    past, batch = bandit.trials[:3], bandit.trials[3:]
    assert [(t.params["T (°C)"], t.reward, t.state) for t in past] == [
        (40, 31.5, "told"),
        (60, 58.2, "told"),
        (80, None, "failed"),
    ]
    assert [trial.state for trial in batch] == ["pending"] * 4
    assert all(50 <= t.params["T (°C)"] <= 100 and t.params["solvent"] != "water" for t in batch)


def test_the_grown_log_adds_only_its_new_rows_and_its_numbers_name_no_trial():
    bandit = made(RUNS, RUN_ROLES.removesuffix("note") + "left out", candidates="ranges", batch=2)
    tell(bandit, RUNS + "4;41;ethanol;70;CD\n")
    assert [trial.state for trial in bandit.trials[3:]] == ["pending", "pending", "told"]
    assert (bandit.trials[5].reward, bandit.trials[5].notes) == (70, {"trial": 4})


def test_a_price_test_aims_at_revenue_and_reads_the_next_days_counts():
    fields = {"start": "traffic", "aim": "sales", "times": "price", "baseline": {"price": "20,00"}, "batch": 3}
    bandit = made(DAYS, DAY_ROLES, **fields)
    tell(bandit, 'date,price,visitors,sales\n2031-05-17,20,500,25\n2031-05-18,10,"1,000",1\n')
    assert [(t.reward, t.n, t.block) for t in bandit.trials] == [
        (pytest.approx(10 * 40 / 400), 400, "2031-05-17"),
        (pytest.approx(20 * 25 / 500), 500, "2031-05-17"),
        (pytest.approx(10 / 1000), 1000, "2031-05-18"),
    ]
    setup = bandit.overview().setup
    assert (setup.models["sales"].likelihood, setup.baseline) == ("bernoulli", 1)


def test_a_typed_test_expects_dates_and_visitors():
    ranges = [{"name": "variant", "kind": "list", "values": "A, B"}, {"name": ""}]
    bandit = made(start="traffic", ranges=ranges, results=[{"name": "signups", "measure": "successes"}], aim="signups")
    tell(bandit, "date,variant,visitors,signups\n2031-05-17,B,200,1\n")
    assert [(t.params, t.reward, t.n, t.block) for t in bandit.trials] == [({"variant": "B"}, 0.005, 200, "2031-05-17")]


@pytest.mark.parametrize(
    ("cell", "header", "measure", "reward"),
    [
        ("30", "y", "number", 30),
        ("30", "y", "total", 0.15),
        ("300", "y", "events", 1.5),
        ("2.5%", "y", "rate", 0.025),
        ("2.5", "y (%)", "rate", 0.025),
        ("0.5", "y (%)", "rate", 0.005),
        ("2.5%", "y", "number", 2.5),
    ],
)
def test_a_result_is_read_as_the_user_said_now_and_later(cell, header, measure, reward):
    bandit = made(f"x,users,{header}\nA,200,{cell}\nB,,\n", f"setting, count, result/{measure}", aim=header)
    tell(bandit, f"x,users,{header}\nB,200,{cell}\n")
    assert [(trial.reward, trial.n) for trial in bandit.trials] == [(pytest.approx(reward), 200)] * 2


def test_replicates_several_results_and_a_context():
    text = "x,site,yield 1,yield 2,cost\n1,north,5,6,2\n2,south,7,,3\n"
    roles = "setting, context, replicate/number, replicate/number, result/number"
    bandit = made(text, roles, limits=[{"name": "cost", "number": "2.5"}], context={"site": "South"}, batch=1)
    assert [t.metrics for t in bandit.trials[:3]] == [{"yield": 5, "cost": 2}, {"yield": 6}, {"yield": 7, "cost": 3}]
    assert (bandit.trials[3].state, bandit.trials[3].context) == ("pending", {"site": "south"})


_ONE = "setting, result/number"
_TRAFFIC = {"start": "traffic", "aim": "sales"}


@pytest.mark.parametrize(
    ("text", "roles", "fields", "control", "answer", "rewards"),
    [
        ('x,yield\nA,"1,234"\n', _ONE, {}, "The decimal mark", {"decimal": "comma"}, [1.234]),
        ("x,yield\nA,85%\nB,0.5\n", _ONE, {}, "A % sign", {"percent": "fraction"}, [0.85, 0.5]),
        ("x,yield\nA,n.d.\nB,5\n", _ONE, {}, "What words stand for", {"map": "n.d.=0"}, [0, 5]),
        ("x,yield\nPd,1\npd,2\n", _ONE, {}, "Take the settings as they are written", {"as_written": "true"}, [1, 2]),
        (
            DAYS.replace("2031-05-17", "3/4/2031"),
            DAY_ROLES,
            _TRAFFIC,
            "The date 3/4/2031",
            {"dates": "dmy"},
            [0.1, 0.05],
        ),
        (DAYS.replace("2031-05-17,20", ",20"), DAY_ROLES, _TRAFFIC, "A blank", {"fill_down": "true"}, [0.1, 0.05]),
    ],
)
def test_what_is_ambiguous_is_asked_with_a_control(text, roles, fields, control, answer, rewards):
    with pytest.raises(Refusal, match=f"“{control}") as refusal:
        made(text, roles, **fields)
    assert "--" not in refusal.value.detail
    assert [trial.reward for trial in made(text, roles, answer, **fields).trials] == pytest.approx(rewards)


_TYPED = {"results": [{"name": "yield", "measure": "number"}]}
_X = {"name": "x", "low": "0", "high": "1"}


@pytest.mark.parametrize(
    ("text", "roles", "fields", "message"),
    [
        ("x,n,yield\nA,3,5\n", "setting, count, result", {}, "average or a sum"),
        ("x,yield\nA,5\n", "setting, result/successes", {}, "out of a count"),
        ("x,yield\nA,5\n", "note, result/number", {}, "No column is “A setting”"),
        ("x,yield\nA,5\n", "setting, note", {}, "needs a result"),
        ("x,z,yield\n1,,5\n2,3,4\n", "setting, setting, result/number", {}, "row 2, column 'z': the cell is blank"),
        ("x,yield,n\nA,5,7\n", "setting, result/number, note", {}, "By its name, n is “A count”"),
        (DAYS, "count, setting, count, result/successes", _TRAFFIC, "Only one column"),
        (DAYS.replace("400,40", "400,401"), DAY_ROLES, _TRAFFIC, "row 2.* 401 successes"),
        (DAYS, DAY_ROLES, _TRAFFIC | {"baseline": {"price": "15"}}, "must be a candidate"),
        (DAYS, DAY_ROLES, _TRAFFIC | {"limits": [{"name": "sales", "number": "5"}]}, "type 5% or 0.05"),
        (RUNS, RUN_ROLES, {"baseline": {"solvent": "water"}}, r"fill in T \(°C\) too"),
        (None, "", _TYPED, "needs a setting"),
        (None, "", _TYPED | {"ranges": [_X, _X]}, "Two settings are called x"),
        (None, "", _TYPED | {"ranges": [_X | {"name": "Yield"}]}, "both a setting and a result"),
        (None, "", _TYPED | {"ranges": [_X | {"high": "1,500"}]}, "may mean 1500 or 1.5"),
        (None, "", _TYPED | {"ranges": [_X | {"log": True}]}, "must be above 0"),
        (None, "", _TYPED | {"ranges": [_X], "start": "traffic"}, "Fill in “Step, if any”"),
        (None, "", _TYPED | {"ranges": [_X], "baseline": {"x": "2"}}, "between 0"),
        (None, "", _TYPED | {"ranges": [_X], "limits": [{"name": "x", "number": "-1"}]}, "nothing to try.*“Limits”"),
        (
            None,
            "",
            _TYPED | {"ranges": [_X], "baseline": {"x": "1"}, "limits": [{"name": "x", "number": "0.5"}]},
            "rule out x = 1.*“The choice in use today”",
        ),
    ],
)
def test_a_mistake_is_named_in_the_pages_words(text, roles, fields, message):
    with pytest.raises(Refusal, match=message) as refusal:
        made(text, roles, **fields)
    assert "--" not in refusal.value.detail


def test_ranges_and_limits_come_back_from_their_fields():
    for parameter in (Real(1e-5, 1.234, log=True), Real(-1, 1, step=0.25), Integer(1, 9), Choice(["1,4-x", "007"])):
        assert TypedRange.of("x", parameter).parameter() == parameter
    for constraint in ("cost <= 5", "`time (h)` >= -2.5", "`and` <= 1e-06"):
        assert TypedLimit.of(constraint).constraint() == constraint
    assert TypedLimit.of("a + b <= 1") is None
    assert TypedLimit(name="rate", number="2,5 %").constraint(PERCENT) == "rate <= 0.025"


def test_a_file_that_is_no_table_is_a_problem_and_no_crash():
    for data in (b"", b"x,y\n", b"PK\x03\x04", bytes(range(256)), b",".join(b"c%d" % i for i in range(501)) + b"\n1"):
        assert Upload.model_validate({"start": "lab", "reading": {}}).propose(data).problem


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder) as server:
        yield server


def test_the_manuals_price_test_reads_its_sheets():
    manual = (Path(__file__).parents[2] / "docs" / "making.md").read_text()
    bandit = Study.model_validate_json(re.findall(r"```json\n(.*?)```", manual, re.S)[-1]).make()
    tell(bandit, "date,price,visitors,bought\n2031-05-17,24,200,1\n")
    assert [(t.reward, t.n, t.block) for t in bandit.trials] == [(pytest.approx(24 / 200), 200, "2031-05-17")]


def test_running_totals_are_asked_about():
    rows = [f"2031-05-{10 + day},{price},{400 * day},{30 * day}" for day in range(1, 7) for price in (10, 20)]
    text = "\n".join(["date,price,visitors,sales", *rows])
    with pytest.raises(Refusal, match="“Are totals so far”"):
        made(text, DAY_ROLES, **_TRAFFIC)
    assert {trial.n for trial in made(text, DAY_ROLES, {"cumulative": "true"}, **_TRAFFIC).trials} == {400}


def test_a_program_makes_studies(server):
    body = {"name": "a", "parameters": {"x": {"low": 0, "high": 1}}}
    assert server.post("studies", 201, **body)["name"] == "a"
    assert 0 <= server.post("studies/a/ask")["trials"][0]["params"]["x"] <= 1
    assert server.post("studies", 409, **body)["field"] == "name"
    server.post(
        "studies",
        201,
        name="b",
        arms=[{"price": 10}, {"price": 20}],
        context={"country": ["DE", "US"]},
        metrics={"bought": {"likelihood": "bernoulli"}, "delay": {}},
        objective="price * bought",
        constraints=["price >= 15"],
        baseline={"price": 20},
        seed=1,
    )
    assert server.post("studies/b/ask", context={"country": "DE"})["trials"][0]["params"] == {"price": 20}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"parameters": None}, "parameters"),
        ({"parameters": {"x": {"low": 1, "high": 0}}}, "parameters"),
        ({"parameters": None, "arms": "conditions.csv"}, "arms"),
        ({"parameters": None, "arms": [{"x": 1}, {"y": 2}]}, "arms"),
        ({"model": {"kernal": "Matern"}}, "model"),
        ({"policy": "best"}, "policy"),
        ({"reward": "y", "metrics": ["z"]}, "reward"),
        ({"constraints": "y <= 1"}, None),
        ({"directon": "minimize"}, "directon"),
        ({"name": ""}, "name"),
    ],
)
def test_a_bad_request_makes_nothing(server, folder, fields, field):
    before = set(folder.glob("*.db"))
    assert server.post("studies", 422, **{"name": "bad", "parameters": {"x": [1, 2]}} | fields)["field"] == field
    assert set(folder.glob("*.db")) == before


def tab_to(page, field):
    for _ in range(80):
        if field.evaluate("field => field === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"{field} cannot be reached")


def type_in(page, field, text):
    tab_to(page, field)
    page.keyboard.type(text)


def test_a_workbook_becomes_a_price_test_by_keyboard_on_a_phone(server, folder, visit):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [["old", "data"], [1, 2]]:
        book.active.append(row)
    days = book.create_sheet("May")
    for row in [
        ["date", "price", "visitors", "sales", "<b>x"],
        ["3/4/2031", 10, 400, 40, "<i>"],
        ["3/4/2031", 20, 500, 25],
    ]:
        days.append(row)
    book.save(stream)
    with visit(server, "new", viewport={"width": 320, "height": 640}) as page:
        tab_to(page, page.locator("[type=file]"))
        with page.expect_file_chooser() as choosing:
            page.keyboard.press("Space")
        choosing.value.set_files({"name": "shop.xlsx", "mimeType": "text/plain", "buffer": stream.getvalue()})
        expect(page.locator("#source .outcome")).to_contain_text("several sheets")
        type_in(page, page.locator("[name=sheet]"), "May")
        expect(page.locator("#source .outcome")).to_contain_text("either the day or the month")
        expect(page.get_by_role("radio", name="An A/B or price test")).to_be_checked()
        expect(page.locator("#source")).to_have_attribute("aria-busy", "false")
        type_in(page, page.get_by_role("group", name="<b>x").get_by_label("It is"), "Left")
        type_in(page, page.locator("[name=dates]"), "Is M")
        expect(page.locator("#source .outcome")).to_contain_text("has been read")
        expect(page.get_by_label("Multiplied by")).to_have_value("price")
        type_in(page, page.locator("#baseline input"), "15")
        tab_to(page, page.get_by_role("button", name="Make the study"))
        page.keyboard.press("Enter")
        expect(page.locator("#study .outcome")).to_contain_text("must be a candidate")
        expect(page.locator("#study .outcome")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        type_in(page, page.locator("#baseline input"), "10")
        tab_to(page, page.get_by_role("button", name="Make the study"))
        page.keyboard.press("Enter")
        page.wait_for_url("**/studies/shop/", wait_until="commit")
    with Bandit.load(folder / "shop.db") as bandit:
        assert [(t.reward, t.n, t.block, t.notes) for t in bandit.trials] == [
            (1, 400, "2031-03-04", {}),
            (1, 500, "2031-03-04", {}),
        ]


def test_typed_ranges_give_a_first_batch(server, folder, visit):
    with visit(server, "new") as page:
        page.get_by_role("radio", name="System tuning").check()
        page.get_by_role("radio", name="Type the settings").check()
        page.get_by_role("button", name="Add a setting").click()
        threads, codec = page.get_by_role("group", name="Setting", exact=True).all()
        threads.get_by_label("It takes").select_option("whole")
        for label, text in {"Name": "threads", "From": "1", "To": "64"}.items():
            threads.get_by_label(label, exact=True).fill(text)
        threads.get_by_label("Log scale").check()
        codec.get_by_label("Name").fill("codec")
        codec.get_by_label("It takes").select_option("list")
        codec.get_by_label("Values, one").fill("lz4, zstd")
        page.get_by_role("button", name="Add a limit").click()
        page.get_by_role("textbox", name="Number").fill("8")
        page.get_by_label("The study’s name").fill("zip 2")
        page.get_by_label("Trials in the first batch").fill("3")
        page.get_by_role("button", name="Make the study").click()
        page.wait_for_url("**/studies/zip%202/", wait_until="commit")
    with Bandit.load(folder / "zip 2.db") as bandit:
        assert bandit.space == {"threads": Integer(1, 64, log=True), "codec": Choice(["lz4", "zstd"])}
        assert bandit.overview().setup.direction == "minimize"
        assert [(trial.state, trial.params["threads"] <= 8) for trial in bandit.trials] == [("pending", True)] * 3
