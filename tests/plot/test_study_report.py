"""A study's page, as a parser and a browser see it."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from report_page import Page, page_of

import kernelbandits as kb
from kernelbandits.plot.report import render
from kernelbandits.plot.report.finding import Finding
from kernelbandits.plot.report.subject import Subject

NAMES = kb.Arms({"name": ["a", "b", "c"]})


def test_a_guaranteed_study_that_minimises():
    model = kb.Model(kb.Precomputed(np.eye(3)), noise=0.5, norm_bound=6.0)
    bandit = kb.Bandit(kb.Arms({"name": ["a", "b", "c"]}), model=model, direction="minimize")
    for arm, cost in enumerate([3.0, 1.0, 2.0] * 4):
        bandit.observe(arm % 3, cost)
    bandit.fail(bandit.ask())
    bandit.ask()
    page = page_of(bandit)
    assert "lowest cost. Trials: 12 with a result, 1 pending, 1 failed." in page.text
    assert "name = b" in page["headline"]
    assert "is about 0.9," in page["estimate"]  # the page rounds to the width of the interval
    assert Finding(Subject(bandit, "cost"), None).choice.objective.mean == pytest.approx(4 / (4 + 0.25))
    assert f"by more than {bandit.certificate().gap:.3g}. This gap is guaranteed" in page["why-so"]
    assert page.tables["trials"][0][:4] == ["Trial", "cost", "State", "name"]
    assert [row[2] for row in page.tables["trials"][1:]] == ["pending", "failed"] + [""] * 12


def test_a_learned_study_is_not_called_guaranteed_and_its_largest_effect_comes_first():
    bandit, X = kb.Bandit({"idle": kb.Real(0, 1), "busy": kb.Real(0, 1)}), np.random.default_rng(0).random((2, 30))
    bandit.observe_table({"idle": X[0], "busy": X[1], "reward": 1e9 + 5 * X[1]})
    page = page_of(bandit)
    reason = "the similarity between choices, noise and mean are learned from the results, not fixed in advance"
    assert f"not guaranteed: {reason}." in page.text
    assert float(re.search(r"is about (\S+),", page["estimate"])[1].replace(",", "")) == pytest.approx(1e9 + 5, abs=0.3)
    effects = re.findall(r"(\w+) moves the estimate by up to (\S+)", page.text)
    assert [(name, round(float(span))) for name, span in effects] == [("busy", 5), ("idle", 0)]
    assert len(page.images) == 5  # the results, two effects, their map and the check


def test_no_results_and_contexts():
    bandit = kb.Bandit({"dose": kb.Real(0, 1)}, context={"age": kb.Integer(0, 80)})
    page = page_of(bandit)
    assert "no results yet" in page.text
    assert "a typical one: age = 40." in page.text
    for age in (7, 9, 70):
        bandit.observe({"dose": 0.5}, age, context={"age": age})
    assert "a typical one: age = 9." in page_of(bandit).text
    assert "the one given: age = 70." in page_of(bandit, context={"age": 70}).text
    with pytest.raises(ValueError, match="did you mean 'age'"):
        page_of(bandit, context={"ages": 70})


def test_a_stored_study_with_every_arm_retired(tmp_path):
    with kb.Bandit(kb.Arms({"x": [1, 2]}), storage=tmp_path / "study.db") as bandit:
        bandit.observe(0, 1.0)
        bandit.retire_arms([0, 1])
    with kb.Bandit.load(tmp_path / "study.db") as bandit:
        assert page_of(bandit)["headline"] == "There is nothing to choose from"


def test_a_hundred_thousand_trials_make_a_small_page():
    bandit, rng = kb.Bandit(kb.Arms({"x": range(50)})), np.random.default_rng(0)
    for arm, noise in zip(rng.integers(50, size=100_000).tolist(), rng.normal(size=100_000).tolist(), strict=True):
        bandit.observe(arm, arm / 10 + noise)
    html = render(bandit, title="Long", reward="y")
    assert len(html.encode()) < 1_000_000
    assert "The latest 1,000 of 100,000" in html
    assert Page(html).tables["trials"][1][0] == "99999"


MARKUP = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "</td>&amp;{{ 7*7 }}",
    "$\\x$ 日本",
]


@pytest.fixture(scope="module")
def marked_up():
    script, image, entity, maths = MARKUP
    bandit = kb.Bandit({image: kb.Choice([*MARKUP, "\x00\x1b"])}, context={entity: kb.Choice([script])})
    for reward, value in enumerate(["\x00\x1b", *MARKUP]):
        bandit.observe({image: value}, reward, context={entity: script})
    return render(bandit, title=f"</title>{script}", reward=f"<i>{maths}")


def check_text_stays_text(page):
    assert not {"script", "i", "a", "link"} & set(page.tags)
    assert not {"onerror", "href"} & page.attributes
    assert page.pieces.count(f"</title>{MARKUP[0]}") == 2  # the title and the heading
    assert page.tables["trials"][0][1:] == [f"<i>{MARKUP[3]}", MARKUP[1], MARKUP[2]]
    assert [row[2] for row in page.tables["trials"][1:5]] == MARKUP[::-1]
    assert {*MARKUP[1:], f"<i>{MARKUP[3]}"} <= set(page.images[1].itertext())


def test_users_text_stays_text(marked_up):
    check_text_stays_text(Page(marked_up))


def test_users_text_stays_text_in_chromium(marked_up, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("no Chromium on PATH; install Debian's package chromium")
    # Without the page's content policy, which would hide a fault in the escaping by refusing to run the script.
    unguarded, found = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", marked_up)
    assert found == 1
    (path := tmp_path / "report.html").write_text(unguarded, encoding="utf-8")
    off = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = [
        "--headless",
        "--no-first-run",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(f"--disable-{x}" for x in off),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    shown = subprocess.run([browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=120, check=True)
    check_text_stays_text(Page(shown.stdout.decode()))


def test_the_page_gives_the_verdict_the_suspects_and_the_two_strongest_inputs():
    rng = np.random.default_rng(0)
    X = rng.random((3, 60))
    costs = 10 * X[2] + 5 * X[0] + rng.normal(0, 0.2, 60) + 12 * (np.arange(60) == 7)
    bandit = kb.Bandit(dict.fromkeys("abc", kb.Real(0, 1)), direction="minimize")
    bandit.observe_table({"a": X[0], "b": X[1], "c": X[2], "reward": costs})
    page = page_of(bandit)
    assert bandit.diagnose().verdict in page.text
    assert [row[0] for row in page.tables["suspects-1"]] == ["Trial", "7"]
    assert "each combination of c and a," in page.text
    assert "kernel" not in page.text


def test_the_next_trial_is_shown_and_not_recorded():
    bandit = kb.Bandit({"dose": kb.Real(0, 1)}, rng=0)
    bandit.run(lambda dose: -((dose - 0.3) ** 2), 5)
    bandit.ask()
    text = page_of(bandit).text
    assert len(bandit.trials) == 6
    trial = bandit.ask()
    assert f"tried next dose {trial.params['dose']:.6g} Why: {trial.reason}." in text


def test_a_conditional_space_keeps_its_columns_in_line():
    space = {"opt": kb.Choice(["sgd", "adam"]), "momentum": kb.Real(0, 1, when="opt == 'sgd'"), "rate": kb.Real(0, 1)}
    bandit = kb.Bandit(space, direction="minimize", rng=0)
    for rate in np.linspace(0, 1, 9).tolist():
        bandit.observe({"opt": "sgd", "momentum": 1 - rate, "rate": rate}, 2 + rate)
        bandit.observe({"opt": "adam", "rate": rate}, 1 + (rate - 0.5) ** 2)
    page = page_of(bandit)
    assert page.tables["trials"][1:3] == [["17", "1.25", "adam", "", "1"], ["16", "3", "sgd", "0", "1"]]
    assert "opt = adam, rate = 0.5" in page["headline"] and "momentum" not in page["headline"]
    assert "opt = sgd, momentum = 1, rate = 0" in [row[0] for row in page.tables["choices"]]


def test_bounds_are_printed_as_bounds():
    bandit = kb.Bandit(NAMES, direction="minimize", rng=0)
    for _ in range(2):
        bandit.observe(1, kb.AtLeast(60))
    page = page_of(bandit)
    assert page["headline"] == "There is no best choice yet" and "only a bound" in page["estimate"]
    assert "There are no results but bounds, so do not trust this yet." in page.text
    for arm, result in [(0, 10.0), (2, kb.AtMost(2))]:
        bandit.observe(arm, result)
    assert [row[1] for row in page_of(bandit).tables["trials"][1:]] == ["<2", "10", ">60", ">60"]


def test_the_report_says_what_has_been_spent():
    bandit = kb.Bandit(NAMES, metrics=["score", "seconds"], objective="score", cost="2 + seconds", rng=0)
    for arm, seconds in enumerate([10, 20, kb.AtLeast(60)]):
        bandit.observe(arm, {"score": arm, "seconds": seconds})
    bandit.fail(bandit.ask())
    bandit.ask()
    assert page_of(bandit)["cost"] == (
        "The cost of a trial is 2 + seconds. Spent so far: 96, on 3 trials. The cost of 1 of them is only a bound, and "
        "counts as its limit. That leaves out 1 more whose cost was not told."
    )
    known = kb.Bandit({"epochs": kb.Integer(5, 5), "x": kb.Real(0, 1)}, cost="epochs")
    known.fail(known.ask())
    assert page_of(known)["cost"].endswith("Spent so far: 5, on 1 trial.")
    assert "Spent" not in page_of(kb.Bandit(NAMES)).text


@pytest.mark.parametrize("metric", ["score", "size"])
def test_the_report_gives_the_weight_of_an_earlier_study(metric):
    """`size` is not in the goal, so the verdict does not speak of it."""
    arms, rng = kb.Arms({"x": np.linspace(0, 1, 9)}), np.random.default_rng(0)
    bandit = kb.Bandit(arms, metrics=["score", "size"], objective="score", rng=0)
    bandit.learn_from({"x": np.linspace(0, 1, 20), metric: np.linspace(0, 5, 20)})
    for arm in rng.integers(9, size=30).tolist():
        bandit.observe(arm, {"score": rng.normal(arm, 0.2), "size": rng.normal(arm, 0.2)})
    (finding,) = bandit.diagnose().metrics[metric].findings
    assert finding.startswith("Earlier study 1 has the weight") and page_of(bandit).text.count(finding) == 1


def test_long_labels_keep_what_tells_them_apart():
    names = [f"Palladium catalyst from the usual supplier, batch {letter} (air-stable, 98%)" for letter in "QRS"]
    bandit = kb.Bandit({"catalyst": kb.Choice(names)})
    for cost, name in enumerate(names):
        bandit.observe({"catalyst": name}, cost)
    labels = [text.strip("… ") for text in page_of(bandit).images[1].itertext()]
    assert {"Q", "R", "S"} <= set(labels)


@pytest.mark.parametrize("has_names", [True, False])
def test_vectors_ids_and_missing_values_take_little_room(has_names):
    rng = np.random.default_rng(0)
    table = ({"item": ["a", "b", "c"]} if has_names else {}) | {"emb": rng.normal(size=(3, 30))}
    context = {"user": kb.Vector(384), "age": kb.Real(), "shop": kb.Choice([], other=True), "income": kb.Real()}
    bandit = kb.Bandit(kb.Arms(table), context=context, rng=0)
    assert "age = 0" in Page(render(bandit, title="Shop", reward="y")).text
    for number in range(12):
        seen = {"user": rng.normal(size=384), "age": 5000 if number < 3 else None, "shop": f"{min(number, 7):03}"}
        bandit.observe(number % 3, number % 3 + rng.normal(0, 0.1), context=seen)
    html = render(bandit, title="Shop", reward="y")
    assert "384 numbers], age = 5000, shop = 007, income = missing." in Page(html).text
    assert html.count("<figcaption>") == has_names
    assert Page(html).tables["trials"][0].count("user") == 1
    assert not re.search(r">(user|emb)_\d", html)
    with pytest.raises(ValueError, match="emb is a vector"):
        kb.plot.slices(bandit, "emb" if has_names else None)
