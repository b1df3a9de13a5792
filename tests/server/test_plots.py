"""The live page's plots, in a real browser."""

import datetime
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from serving import Server, eventually

import kernelbandits as kb

NAME = "<i>catalyst</i> %{x} as the supplier delivered it, with its lot number"
CATEGORIES = [
    "007",
    "2026-01-02",
    "<a href='/x'>$x^2$</a>",
    "%{y} &amp;",
    "Tetrakis(triphenylphosphine)palladium(0), fresh",
]
FIRST_DAY = datetime.date(2026, 12, 1)
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Trial i is of day i, and yields 10 + i. Those above 80 degrees are too impure."""
    path = tmp_path_factory.mktemp("plots") / "study.db"
    space = {"heat": kb.Real(0, 100), NAME: kb.Choice(CATEGORIES)}
    goal = {"metrics": ["yield", "impurity"], "objective": "yield", "constraints": "impurity <= 8"}
    with kb.Bandit(space, storage=path, rng=0, **goal) as bandit:
        for i in range(20):
            told = {"yield": 10 + i, "impurity": i / 2}
            bandit.observe({"heat": 5 * i, NAME: CATEGORIES[i % 5]}, told, time=FIRST_DAY + datetime.timedelta(i))
    with Server(path) as server:
        yield server


def drawn(page, place=0):
    """A plot, once it has come into view. The first is that of the results over time."""
    canvas = page.locator(".plot .canvas").nth(place)
    expect(canvas).to_be_attached()
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    expect(canvas).to_contain_class("drawn")
    return canvas


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def dot(canvas, name, place):
    """Where on the screen one of the dots with this name in the legend is."""
    trace = canvas.evaluate("(canvas, name) => canvas.data.findIndex((trace) => trace.name === name)", name)
    return middle(canvas.locator(".scatterlayer .trace").nth(trace).locator(".point").nth(place))


def days_shown(canvas):
    first, last = map(np.datetime64, canvas.evaluate("canvas => canvas.layout.xaxis.range"))
    return tuple(float((end - np.datetime64(FIRST_DAY)) / np.timedelta64(1, "D")) for end in (first, last))


def test_hovering_names_the_trial_with_its_date_and_what_it_breaks(server, visit):
    with visit(server, timezone_id="America/Los_Angeles") as page:
        canvas = drawn(page)
        expect(canvas.locator(".xtick text").first).to_contain_text("2026")
        expect(canvas.locator(".xaxislayer-above")).to_contain_text("Dec")
        page.mouse.move(*dot(canvas, "results", 2))
        lines = ["Trial 2", "Date: 2026-12-03", "heat: 10", f"{NAME}: {CATEGORIES[2]}", "yield: 12", "impurity: 1"]
        expect(page.get_by_role("tooltip")).to_have_js_property("textContent", "\n".join(lines))
        page.mouse.move(*dot(canvas, "breaks a constraint", 0))
        expect(page.get_by_role("tooltip")).to_contain_text("Trial 17")
        expect(page.get_by_role("tooltip")).to_contain_text("Breaks: impurity at most 8")
        page.mouse.move(0, 0)
        expect(page.get_by_role("tooltip")).to_have_count(0)


def test_a_phone_shows_every_label_as_text_and_zooms_by_touch(server, visit):
    with visit(server, **PHONE) as page:
        drawn(page)
        for place in range(page.locator(".plot .canvas").count()):
            assert drawn(page, place).evaluate("""canvas => {
                const box = canvas.getBoundingClientRect();
                return box.right <= 320 && [...canvas.querySelectorAll("text")].every((text) => {
                    const { left, right, bottom } = text.getBoundingClientRect();
                    return left >= box.left - 1 && right <= box.right + 1 && bottom <= box.bottom + 1;
                });
            }""")
        figure = page.locator(".plot", has=page.locator("figcaption", has_text=NAME))
        expect(figure.locator(".axis-name.across")).to_have_text(NAME)
        assert figure.locator(".xtick text").all_text_contents()[:4] == CATEGORIES[:4]
        assert page.locator(".figures :is(a, i, .modebar)").count() == 0

        canvas, touch = drawn(page), page.context.new_cdp_session(page)
        page.touchscreen.tap(*dot(canvas, "results", 2))
        expect(page.get_by_role("tooltip")).to_contain_text("Trial 2")

        def swipe(*steps):
            for kind, fingers in zip(["touchStart"] + ["touchMove"] * len(steps), steps, strict=False):
                points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(fingers)]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        (x, y), whole = middle(canvas), np.ptp(days_shown(canvas))
        swipe(*([(x - apart, y), (x + apart, y)] for apart in (30, 45, 60)))
        zoomed, top = days_shown(canvas), page.evaluate("scrollY")
        assert np.ptp(zoomed) == pytest.approx(whole / 2, rel=0.02)
        swipe(*([(x, y - up)] for up in range(0, 100, 20)))
        assert page.evaluate("scrollY") > top + 30 and days_shown(canvas) == zoomed


def test_a_zoom_by_mouse_or_keyboard_outlasts_a_new_result(server, visit):
    with visit(server, timezone_id="Asia/Tokyo") as page:
        canvas = drawn(page)
        start, end = dot(canvas, "results", 4), dot(canvas, "results", 12)
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()
        eventually(lambda: days_shown(canvas) == pytest.approx((4, 12), abs=0.1))
        page.get_by_role("button", name="Zoom in").first.press("Enter")
        assert days_shown(canvas) == pytest.approx((6, 10), abs=0.1)
        page.keyboard.press("ArrowRight")
        assert (zoomed := days_shown(canvas)) == pytest.approx((6.8, 10.8), abs=0.1)

        old = canvas.element_handle()
        told = {"params": {"heat": 50, NAME: "007"}, "reward": {"yield": 20, "impurity": 5}, "time": "2027-01-10"}
        server.post("observe", **told)
        expect(canvas).to_have_accessible_name(re.compile("Trials shown: 21, of which 3 "))
        assert days_shown(drawn(page)) == zoomed
        assert old.evaluate("canvas => canvas.data === undefined")  # it has been purged
        expect(page.get_by_role("button", name="Zoom in").first).to_be_focused()
        page.get_by_role("button", name="Reset the zoom").first.press("Enter")
        assert days_shown(canvas) == pytest.approx((-2, 42))
        page.get_by_role("button", name="Zoom in").first.click()
        canvas.dblclick()
        eventually(lambda: days_shown(canvas) == pytest.approx((-2, 42)))
