"""The live page, in headless Chromium."""

import csv
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect
from reference import line
from serving import Server, ticket_in

import kernelbandits as kb
from kernelbandits.io.tables import read_table
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.options import CellOptions, FileOptions
from kernelbandits.server.page.typed import Typed, record_typed
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.page.versions import version_of
from kernelbandits.study.hosting import Replica

PHONE = {"width": 320, "height": 640}
CONDITIONS = "solvent,temperature\n" + "".join(f"{s},{t}\n" for s in ("water", "ethanol") for t in (40, 60, 80))
MARKUP = ["<script>document.title='ran'</script>", '"><img src=x onerror="document.title=`ran`">', "<!-- report -->"]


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


def trial_of(server, id):
    [trial] = server.get("trials", start=id, limit=1)["trials"]
    return trial


def show(page, id, **edits):
    """Opens a trial under "Correct a result", and types over some of its fields."""
    page.fill("[name=trial]", str(id))
    with page.expect_response("**/page/correction*"):
        page.click("text=Show it")
    expect(page.locator("#find")).to_have_attribute("aria-busy", "false")
    for column, text in edits.items():
        page.fill(f"#correction [data-column={column}]", text)


def press(page, form, label):
    """Presses a button, and gives the form once the server has answered."""
    page.locator(form).get_by_role("button", name=label).click()
    expect(page.locator(form)).to_have_attribute("aria-busy", "false")
    return page.locator(form)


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
        expect(page.locator("#as-read td:nth-child(3)")).to_have_text(["20.5", "30.5", "40.5"])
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
        expect(page.locator("#type .question")).to_contain_text("Keep 5, or use your 4?")
        assert rewards(lab) == [7, 5, None, None]


def test_a_mistake_records_nothing_and_leads_to_the_option_that_settles_it(lab, visit):
    lab.post("ask", n=2)
    with visit(lab) as page:
        for field, text in zip(page.locator(".card input").all(), ("12", "n.d."), strict=True):
            field.fill(text)
        page.click("text=Record results")
        expect(page.locator("#type .fails")).to_contain_text("Trial 1, yield: 'n.d.' is not a finite number")
        assert rewards(lab) == [None, None]
        expect(page.locator("#type .fails")).to_contain_text("with “n.d.=VALUE” in “What words stand for”")
        page.fill(".wanted textarea", "n.d.=0")
        page.click("text=Record results")
        expect(page.locator("#type .outcome")).to_have_text("Recorded 2 results.")

        choose(page, "fixed.csv", "trial,yield\n0,21\n")
        expect(page.locator("#upload .fails")).to_contain_text("fixed.csv, row 2: trial 0 (solvent = ethanol")
        expect(page.locator("#upload .fails")).to_contain_text("already has yield 12, and the row has yield 21")
        expect(page.locator("#upload [data-ticket]")).to_have_count(0)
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
        page.route("**/page/ask", lambda route: (route.fetch(), route.abort()), times=1)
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
        page.click("#single summary")  # counts over a few arms make a traffic test
        page.fill("#ask [name=n]", "3")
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
        assert (
            page.locator("script:not([src^='page/static/'])").count(),
            page.locator("img:not([src^='data:'])").count(),
        ) == (0, 0)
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
        expect(page.locator("#findings")).to_have_attribute(
            "data-version", page.get_attribute("#decided", "data-version")
        )
        expect(table).to_be_focused()
        expect(table).to_have_js_property("scrollTop", 500)


def test_a_first_visit_without_scripts_gets_the_report_and_no_other_site_may_frame_it(lab):
    lab.post("observe", arm=0, reward=1.0)
    with ThreadPoolExecutor(3) as pool:
        responses = list(pool.map(lab.client.get, ["/"] * 3))
    assert all("1 with a result" in response.text for response in responses)
    assert "frame-ancestors 'none'" in responses[0].headers["Content-Security-Policy"]


@pytest.fixture(scope="module")
def busy_lab(tmp_path_factory):
    """One server for the tests of writes, each of which adds trials of its own."""
    path = tmp_path_factory.mktemp("writes") / "lab.db"
    arms = {"solvent": ["water"] * 3 + ["ethanol"] * 3, "temperature": [40, 60, 80] * 2}
    kb.Bandit(kb.Arms(arms), metrics=["yield"], model=kb.Model(noise=10.0), storage=path, rng=0).close()
    with Server(path) as server:
        yield server


def observed(server, reward, **details):
    params = {"solvent": "water", "temperature": 60}
    return server.post("observe", params=params, reward=reward, **details)["trial"]["id"]


def asked(server, n):
    return [trial["id"] for trial in server.post("ask", n=n)["trials"]]


def yields(server, ids):
    return [trial_of(server, id)["reward"] for id in ids]


def test_a_correction_writes_only_what_was_edited_and_asks_before_it_replaces_anothers(busy_lab, visit):
    id = observed(busy_lab, 20.0)
    with visit(busy_lab) as a, visit(busy_lab) as b:
        show(a, id, **{"yield": "12.125"})
        show(b, id, temperature="62")
        press(a, "#correct", "Save")
        expect(press(b, "#correct", "Save")).to_contain_text("yield 12.125, solvent water, temperature 62")

        show(b, id, temperature="62,5")
        b.click("#how summary")
        b.select_option("[name=decimal]", "comma")
        press(b, "#correct", "Save")
        assert (trial_of(busy_lab, id)["reward"], trial_of(busy_lab, id)["params"]["temperature"]) == (12.125, 62.5)

        show(a, id, **{"yield": "30"})
        show(b, id, **{"yield": "35", "temperature": "70"})
        press(a, "#correct", "Save")
        expect(press(b, "#correct", "Save")).to_contain_text("Keep 30, or use your 35?")
        assert trial_of(busy_lab, id)["params"]["temperature"] == 62.5
        press(b, "#correct", "Keep 30")
        assert (trial_of(busy_lab, id)["reward"], trial_of(busy_lab, id)["params"]["temperature"]) == (30, 70)

        show(b, id)
        busy_lab.post("amend", id=id, reward=31.0)
        expect(press(b, "#correct", "Take the trial back")).to_contain_text("Keep 31, or take it back?")
        show(b, id, temperature="50")
        busy_lab.post("retract", id=id)
        expect(press(b, "#correct", "Save")).to_contain_text("It is now taken back. Keep it so, or use your 50?")
        assert trial_of(busy_lab, id)["state"] == "retracted"


def test_a_result_for_a_trial_that_was_just_told_is_questioned_and_blocks_no_other(busy_lab, visit):
    ids = used, kept, same, free = asked(busy_lab, 4)
    with visit(busy_lab) as a, visit(busy_lab) as b:
        for id, text in zip(ids, ("35", "failed", "7", "8"), strict=True):
            b.fill(f".card[data-id='{id}'] input", text)
        for id, text in zip(ids, ("30", "6", "7"), strict=False):
            a.fill(f".card[data-id='{id}'] input", text)
        press(a, "#type", "Record results")
        expect(press(b, "#type", "Record results").locator(".question")).to_contain_text(
            ["Keep 30, or use your 35?", "Keep 6, or mark it as failed?"]
        )
        assert yields(busy_lab, ids) == [30, 6, 7, 8]

        busy_lab.post("amend", id=used, reward=31.0)  # an answer carries a version too
        expect(press(b, "#type", "Use my 35")).to_contain_text("Keep 31, or use your 35?")
        press(b, "#type", "Use my 35")
        press(b, "#type", "Keep 6")
        assert yields(busy_lab, [used, kept, same, free]) == [35, 6, 7, 8]
        expect(b.locator(".question")).to_have_count(0)


def test_a_trial_that_was_taken_back_is_restored_to_the_state_that_it_had(busy_lab, visit):
    ids = [observed(busy_lab, 12.125, n=3, sem=0.5, block="b"), *asked(busy_lab, 2)]
    busy_lab.post("fail", id=ids[1])
    with visit(busy_lab) as page:
        for id in ids:
            before = trial_of(busy_lab, id)
            show(page, id)
            expect(press(page, "#correct", "Take the trial back")).to_contain_text("show it and save it")
            assert trial_of(busy_lab, id)["state"] == "retracted"
            show(page, id)
            expect(press(page, "#correct", "Save")).to_contain_text(f"Trial {id} is restored")
            assert trial_of(busy_lab, id) == before


def test_an_unlikely_setting_is_questioned_and_failed_is_a_failure(busy_lab, visit):
    id = observed(busy_lab, 20.0)
    before = trial_of(busy_lab, id)
    with visit(busy_lab) as page:
        show(page, id, solvent="ethnol")
        expect(press(page, "#correct", "Save")).to_contain_text("Did you mean ethanol?")
        assert trial_of(busy_lab, id) == before
        press(page, "#correct", "Use ethanol")
        show(page, id, temperature="600")
        expect(press(page, "#correct", "Save")).to_contain_text("run from 40 to 80")
        assert trial_of(busy_lab, id)["params"] == {"solvent": "ethanol", "temperature": 60}
        page.fill("#correction [data-column=temperature]", "90")
        expect(page.locator(".question")).to_have_count(0)
        press(page, "#correct", "Save")
        press(page, "#correct", "Save it as typed")
        assert trial_of(busy_lab, id)["params"] == {"solvent": "ethanol", "temperature": 90}

        show(page, id, **{"yield": ""})
        expect(press(page, "#correct", "Save").locator(".fails")).to_contain_text("it would have no result")
        show(page, id, **{"yield": "failed"})
        press(page, "#correct", "Save")
        assert trial_of(busy_lab, id)["state"] == "failed"
        show(page, id, **{"yield": "21"})
        press(page, "#correct", "Save")  # without a question about the 90, which was not edited
        assert yields(busy_lab, [id]) == [21]

        choose(page, "batch.csv", f"trial,solvent,yield\n{asked(busy_lab, 1)[0]},watre,5\n")
        expect(page.locator("#upload .fails")).to_contain_text("did you mean 'water'?")
        choose(page, "batch.csv", f"trial,solvent,yield\n{asked(busy_lab, 1)[0]},DMSO,5\n")
        expect(page.locator("#upload .question")).to_contain_text("The study has no solvent “DMSO”")


def test_what_is_typed_survives_a_reload_with_the_version_that_it_was_typed_over(busy_lab, visit):
    waiting, taken = asked(busy_lab, 2)
    corrected = observed(busy_lab, 20.0)
    with visit(busy_lab) as page:
        warnings = []
        page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
        page.fill(f".card[data-id='{waiting}'] input", "11")
        page.fill(f".card[data-id='{taken}'] input", "35")
        show(page, corrected, **{"yield": "22"})
        busy_lab.post("tell", id=taken, reward=30.0)
        busy_lab.post("amend", id=corrected, reward=21.0)
        page.reload()
        expect(page.locator("#correction .reward")).to_have_value("22")
        expect(press(page, "#type", "Record results")).to_contain_text("Keep 30, or use your 35?")
        expect(press(page, "#correct", "Save")).to_contain_text("Keep 21, or use your 22?")
        assert yields(busy_lab, [waiting, taken, corrected]) == [11, 30, 21]

        press(page, "#type", "Keep 30")
        press(page, "#correct", "Keep 21")
        page.reload()
        expect(page.locator(f"#correction fieldset, .card[data-id='{taken}']")).to_have_count(0)
        assert warnings == ["beforeunload"]


def test_an_upload_does_what_its_preview_showed_or_asks_again(busy_lab, visit):
    first, second, third = asked(busy_lab, 3)
    with visit(busy_lab) as page:
        page.click("#how summary")
        page.select_option("[name=amend]", "true")
        choose(page, "batch.csv", f"trial,yield\n{first},35\n{second},36\n{third},37\n")
        expect(page.locator("#upload")).to_contain_text("Would record 3 results")
        busy_lab.post("tell", id=first, reward=30.0)
        busy_lab.post("tell", id=second, reward=31.0)
        expect(press(page, "#upload", "Record this sheet")).to_contain_text("Keep 30, or use your 35?")
        assert yields(busy_lab, [first, second, third]) == [30, 31, None]
        page.get_by_label("Keep 30").check()
        page.get_by_label("Use my 36").check()
        press(page, "#upload", "Preview the sheet")
        press(page, "#upload", "Record this sheet")
        assert yields(busy_lab, [first, second, third]) == [30, 36, 37]

        # A result that came before the preview does not block the other rows either.
        [fourth] = asked(busy_lab, 1)
        choose(page, "next.csv", f"trial,yield\n{first},35\n{fourth},38\n")
        page.get_by_label("Keep 30").check()
        press(page, "#upload", "Preview the sheet")
        busy_lab.post("tell", id=fourth, reward=38.0)
        expect(press(page, "#upload", "Record this sheet")).to_contain_text("This is what the sheet would do now")
        assert yields(busy_lab, [first, fourth]) == [30, 38]


def test_other_traffic_does_not_hold_an_upload_back_and_a_lost_reply_does_not_double_it(busy_lab, visit):
    with visit(busy_lab) as page:
        page.click("#how summary")
        page.check("[name=force]")
        page.fill("[name=time]", "now")
        page.locator("[name=time]").blur()
        choose(page, "log.csv", "solvent,temperature,yield,operator\nwater,40,51,Ada\nwater,80,failed,Ada\n")
        expect(page.locator("#upload")).to_contain_text("Would record 1 result and 1 failure")
        busy_lab.post("tell", id=asked(busy_lab, 2)[0], reward=9.0)
        last = observed(busy_lab, 10.0)
        page.route("**/page/upload*", lambda route: (route.fetch(), route.abort()), times=1)
        expect(press(page, "#upload", "Record this sheet")).to_contain_text("safe to try again")
        expect(press(page, "#upload", "Record this sheet")).to_contain_text("recorded at the first attempt")
    assert [trial["reward"] for trial in busy_lab.get("trials", start=last + 1)["trials"]] == [51, None]


@pytest.fixture
def two_metrics(tmp_path):
    """A study as a reader holds it, and another connection to it. One trial has a result, and one is waiting."""
    space = {"x": kb.Real(0, 1), "kind": kb.Choice(["grid", "list"])}
    with kb.Bandit(space, metrics=["a", "b"], objective="a - b", storage=tmp_path / "s.db", rng=0) as other:
        other.observe({"x": 0.4713, "kind": "grid"}, {"a": 1.125, "b": 2.0}, n={"a": 2, "b": 3}, sem={"a": 0.1})
        other.ask()
        with Replica.load(tmp_path / "s.db") as replica, replica.held() as version:
            yield HeldStudy(replica, version, []), other


def typed(study, id, **texts):
    seen = json.dumps(version_of(study, study.bandit.trials[id]))
    body = Typed(ids=[id], seen=[seen], cells={name: [text] for name, text in texts.items()})
    return record_typed(body, CellOptions(), study)


def test_the_version_is_compared_under_the_lock_and_not_with_what_the_reader_holds(two_metrics):
    study, other = two_metrics
    other.amend(0, {"a": 30.0})
    assert "Keep 30, or use your 35?" in typed(study, 0, a="35").questions["0"]

    sheet = b"trial,a,b\n1,35,1\n"
    ticket = ticket_in(Upload(amend=True).answer(sheet, study).html)
    other.tell(1, {"a": 30.0, "b": 1.0})
    assert not Upload(amend=True, **ticket).answer(sheet, study).is_recorded
    assert [trial.metrics["a"] for trial in other.trials] == [30, 30]


def test_each_metric_and_setting_is_edited_alone(two_metrics):
    study, other = two_metrics
    other.tell(1, {"a": 30.0}, n=5)
    assert "Recorded 1 result" in typed(study, 1, a="", b="7").html
    assert (other.trials[1].metrics, other.trials[1].n) == ({"a": 30, "b": 7}, {"a": 5, "b": 1})

    typed(study, 0, x="0.47")  # which in a sheet would pass for rounding
    typed(study, 0, b="")
    trial = other.trials[0]
    assert (trial.params["x"], trial.metrics, trial.n, trial.sem) == (0.47, {"a": 1.125}, 2, {"a": 0.1})

    assert "must lie between 0" in typed(study, 0, x="47").questions["0"]
    question = typed(study, 0, kind="gird").questions["0"]
    assert "Use grid" in question
    assert "as typed" not in question  # a Choice cannot take it
    typed(study, 0, a="failed", b="3")
    assert other.trials[0].state == "failed"


def test_the_options_are_on_the_page_and_a_percentage_is_corrected_as_one(lab, visit):
    with visit(lab) as page:
        names = page.locator("#reading [name]").evaluate_all("fields => fields.map(field => field.name)")
        assert set(names) == FileOptions.model_fields.keys() - {"context"}

        page.click("#how summary")
        page.fill("[name=key]", "run")
        page.fill("[name=percents]", "yield=implied")
        page.locator("[name=percents]").blur()
        choose(page, "monday.csv", "run,solvent,temperature,yield\nr1,water,40,85\nr2,water,40,85\n")
        press(page, "#upload", "Record this sheet")
        choose(page, "tuesday.csv", "run,solvent,temperature,yield\nr2,water,40,85\nr3,water,40,85\n")
        expect(page.locator("#upload")).to_contain_text("tuesday.csv. Would record 1 result.")

        show(page, 0)  # in this study, a plain 0.87 would mean 0.87%
        expect(page.locator("#correction .reward")).to_have_value("85%")
        page.fill("#correction .reward", "87%")
        expect(press(page, "#correct", "Save")).to_contain_text("yield 87%")
        assert rewards(lab) == [0.87, 0.85]


def test_every_kind_of_context_is_served_and_has_one_field(visit, tmp_path):
    rng = np.random.default_rng(0)
    arms = kb.Arms({"item": ["a", "b", "c"], "emb": rng.normal(size=(3, 8))})
    context = {"user": kb.Vector(384), "age": kb.Real(), "shop": kb.Choice([], other=True), "tier": kb.Choice(["new"])}
    kb.Bandit(arms, context=context, storage=tmp_path / "s.db", rng=0).close()
    user = rng.normal(size=384).tolist()
    with Server(tmp_path / "s.db") as server, visit(server) as page:
        seen = {"user": [None, *user[1:]], "age": None, "shop": 7}
        trial = server.post("observe", params={"item": "b"}, reward=1, context=seen)["trial"]
        assert (trial["params"], trial["context"]) == (arms[1], seen | {"tier": None})
        assert "384 numbers, got 2" in server.post("ask", 422, context={"user": [1, 2]})["detail"]
        assert "'user', at index 1" in server.post("ask", 422, context={"user": [1, "x"]})["detail"]
        assert server.get("status", context=["shop=007", "age="])["context"]["shop"] == "007"
        assert len(server.post("predict", points=[{"item": "c"}], context=seen)["points"]) == 1

        expect(page.locator("[data-context]")).to_have_count(4)
        page.fill("[data-context=user]", json.dumps(user))
        page.fill("[data-context=shop]", "007")
        page.select_option("[data-context=tier]", "null")
        page.click("#ask button")
        card = page.locator(".card")
        expect(card).to_contain_text("384 numbers] age missing shop 007 tier missing")
        assert len(card.evaluate("card => card.outerHTML")) < 2000
        card.locator(".reward").fill("2.5")
        page.click("#type button.main")
        expect(page.locator("#type .outcome")).to_contain_text("Recorded 1 result")
        trial = server.get("trials")["trials"][1]
        assert trial["context"] == {"user": user, "age": None, "shop": "007", "tier": None}

        other = (trial["arm"] + 1) % 3
        page.fill("#find [name=trial]", "1")
        page.click("#find button")
        page.fill("#correction [data-column=item]", arms[other]["item"])
        page.click("#correction button.main")
        expect(page.locator("#correct .outcome")).to_contain_text("Corrected 1 result")
        assert server.get("trials")["trials"][1]["arm"] == other
        assert "user_383" in server.client.get("/api/export").text


def test_plates_bounds_and_branches(tmp_path, visit):
    space = {"opt": kb.Choice(["sgd", "adam"]), "momentum": kb.Real(0, 1, when="opt == 'sgd'"), "x": kb.Real(0, 9)}
    with kb.Bandit(space, storage=tmp_path / "s.db", rng=0) as bandit:
        bandit.observe({"opt": "adam", "x": 1}, kb.AtLeast(60))
    with Server(tmp_path / "s.db") as server, visit(server) as page:
        page.fill("#ask [name=n]", "3")
        page.click("#same summary")
        page.check("[data-same=x]")
        press(page, "#ask", "Ask")
        assert len({trial["params"]["x"] for trial in server.get("trials", state="pending")["trials"]}) == 1
        page.locator(".card .reward").first.fill("< 0,1")
        expect(press(page, "#type", "Record results")).to_contain_text("Recorded 1 result.")
        assert rewards(server)[:2] == [">60.0", "<0.1"]

        show(page, 0, momentum="0.5")
        expect(page.locator("#correction .reward")).to_have_value(">60.0")
        expect(press(page, "#correct", "Save")).to_contain_text("momentum applies only when opt == 'sgd'")
        page.fill("#correction [data-column=opt]", "sgd")
        expect(press(page, "#correct", "Save")).to_contain_text("reward >60, opt sgd, momentum 0.5")
        assert rewards(server)[0] == ">60.0"
        show(page, 0, opt="adam", momentum="", reward="60")
        expect(press(page, "#correct", "Save")).to_contain_text("reward 60, opt adam, x 1")
        assert (trial_of(server, 0)["params"], rewards(server)[0]) == ({"opt": "adam", "x": 1}, 60)
