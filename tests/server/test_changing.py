"""The page's forms that change a study: each as a reader process answers it, and then all in a browser."""

import datetime
import html
import json
import re
import secrets
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from serving import Server

import kernelbandits as kb
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.follower import Follower
from kernelbandits.server.messages import ReplicaKey
from kernelbandits.server.page.changing import views
from kernelbandits.server.page.changing.candidates import Retirement, Search, SheetOfCandidates, TypedCandidates
from kernelbandits.server.page.changing.change import Notation
from kernelbandits.server.page.changing.counts import DayCounts
from kernelbandits.server.page.changing.settings import Baseline, Limits, NewValues, Ranges
from kernelbandits.server.refusal import Refusal
from kernelbandits.spaces import as_spaces
from kernelbandits.study.founding import new_setup
from kernelbandits.study.hosting import Replica

POLARITY = {"water": 10.2, "ethanol": 5.2, "toluene": 2.4}
BINARY = kb.Model(likelihood="bernoulli")
DAY = "2024-05-17"


def solvents(path, **settings):
    rows = [{"solvent": s, "polarity": POLARITY[s], "heat [°C]": t} for s, t in product(POLARITY, [20.0, 40.0, 60.0])]
    return kb.Bandit(kb.Arms(rows), storage=path, rng=0, **settings)


def reactor(path, **settings):
    space = {"heat": kb.Real(0.1 + 0.2, 80), "steps": kb.Integer(1, 9), "base": kb.Choice(["KOH", "NaOH"])}
    return kb.Bandit(space, metrics=["yield", "cost"], objective="yield", storage=path, rng=0, **settings)


def offers(path, **settings):
    labels = {"reward": "sales", "columns": {"n": "visitors"}, "totals": True, "start": "traffic"}
    setup = new_setup(**{"space": kb.Arms({"price": [10, 20, 30]}), "model": BINARY, "labels": labels} | settings)
    return kb.Bandit.from_setup(setup, path)


def text_in(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Desk:
    """A study, and a reader of it to which forms are sent."""

    def __init__(self, bandit, path):
        with Replica.load(path) as replica:
            key = ReplicaKey(str(path), replica.identity, number=0, is_slow=False)
        self.bandit, self.reader = bandit, Follower(key)

    def press(self, form, *buttons, attempt=None, notation=None, **fields):
        """Sends a form, and answers its questions with these buttons. Gives the text of all the replies."""
        fields |= {"attempt": attempt or secrets.token_hex()}
        texts = []
        for button in [*buttons, None]:
            reply = self.reader.answer(partial(form(**fields).answer, notation or Notation()))
            texts.append(text_in(reply.html))
            self.is_done = reply.is_done
            if button:
                tickets = {html.unescape(b): a for a, b in re.findall(r'data-ticket="(.*?)">(.*?)<', reply.html)}
                assert button in tickets, texts
                fields["answers"] = json.loads(html.unescape(tickets[button]))
        return " ".join(texts)

    def refusal(self, form, **fields):
        before = self.reader.answer(lambda study: study.version)
        with pytest.raises(Refusal) as caught:
            self.press(form, **fields)
        assert self.reader.answer(lambda study: study.version) == before
        assert "--" not in caught.value.detail
        return caught.value.detail

    def forms(self, known=""):
        return self.reader.answer(partial(views.forms, known))

    def upload(self, text, name="export.csv", **options):
        schema, options = Schema(self.bandit), ImportOptions(**options)
        job = Import(schema, Format().read(Path(name), options.expected(schema), text.encode()), options)
        job.run()
        return job.counts

    @property
    def overview(self):
        return self.bandit.overview()

    @property
    def arms(self):
        return [tuple(arm.values()) for arm in map(self.overview.space.__getitem__, range(len(self.overview.space)))]

    @property
    def results(self):
        told = (trial for trial in self.bandit.trials if trial.state == "told")
        return [(t.params, t.context, t.metrics or t.reward, t.n, t.block, t.time) for t in told]


@pytest.fixture
def desk_of(tmp_path):
    desks = []

    def made(make, **settings):
        path = tmp_path / f"{len(desks)}.db"
        desks.append(Desk(make(path, **settings), path))
        return desks[-1]

    yield made
    for desk in desks:
        desk.reader.close()
        desk.bandit.close()


# Candidates.


def test_a_new_solvent_is_combined_with_the_other_settings_on_offer(desk_of):
    desk = desk_of(solvents)
    desk.bandit.retire_arms([2, 5, 8])
    assert "so give its polarity too" in desk.refusal(TypedCandidates, cells={"solvent": "DMSO"})
    cells = {"solvent": "DMSO", "polarity": "7,2", "heat [°C]": ""}
    assert "This adds 2 candidates" in desk.press(TypedCandidates, cells=cells)
    assert len(desk.arms) == 9
    desk.press(TypedCandidates, "Add them", cells=cells)
    assert desk.arms[9:] == [("DMSO", 7.2, 20), ("DMSO", 7.2, 40)]
    assert "Nothing was added" in desk.press(TypedCandidates, cells=cells)


def test_a_new_number_keeps_each_name_with_its_descriptor(desk_of):
    desk = desk_of(solvents)
    desk.press(TypedCandidates, "Add them", cells={"heat [°C]": "80,5 °C"})
    assert desk.arms[9:] == [(name, polarity, 80.5) for name, polarity in POLARITY.items()]
    desk.press(TypedCandidates, cells={"solvent": "water", "heat [°C]": "5"})
    assert desk.arms[12:] == [("water", 10.2, 5)]
    assert "°C and K" in desk.refusal(TypedCandidates, cells={"heat [°C]": "300 K"})
    assert "give the solvent too" in desk.refusal(TypedCandidates, cells={"polarity": "3"})
    assert "is 10.2, not 3" in desk.refusal(TypedCandidates, cells={"solvent": "water", "polarity": "3"})
    assert "at least one" in desk.refusal(TypedCandidates, cells={"solvent": " "})
    assert "“The decimal mark”" in desk.refusal(TypedCandidates, cells={"heat [°C]": "1,500"})
    desk.press(TypedCandidates, "Add them", cells={"heat [°C]": "1,500"}, notation=Notation(decimal="comma"))
    assert desk.arms[-1] == ("toluene", 2.4, 1.5)


def test_a_new_percentage_needs_its_sign(desk_of):
    desk = desk_of(offers, space=kb.Arms({"discount": [0.05, 0.1]}), labels={"units": {"discount": ["", "%"]}})
    assert "write 20%" in desk.refusal(TypedCandidates, cells={"discount": "20"})
    desk.press(TypedCandidates, cells={"discount": "20%"})
    assert desk.arms == [(0.05,), (0.1,), (0.2,)]


@pytest.mark.parametrize("typed", ["Ethanol", "ethnol"])
def test_a_name_that_looks_misspelt_is_asked_about(desk_of, typed):
    desk = desk_of(solvents)
    desk.press(TypedCandidates, "No, I meant “ethanol”", cells={"solvent": typed, "heat [°C]": "70"})
    desk.press(TypedCandidates, f"Yes, “{typed}” is new", cells={"solvent": typed, "polarity": "1", "heat [°C]": "70"})
    assert desk.arms[9:] == [("ethanol", 5.2, 70), (typed, 1, 70)]


def test_a_sheet_of_candidates_is_previewed_and_then_added(desk_of):
    desk = desk_of(solvents)
    desk.bandit.retire_arms(0)
    sheet = {"name": "new.csv", "data": b"Solvent;polarity;supplier\nDMSO;7,2;A\ndmso;7,2;B\nwater;;A\n"}
    preview = desk.press(SheetOfCandidates, **sheet)
    for words in ("6 new candidates", "brings back 1", "“dmso” is like “DMSO”", "left out: supplier", "every heat"):
        assert words in preview
    assert len(desk.arms) == 9
    desk.press(SheetOfCandidates, "Add them", **sheet)
    assert sorted(desk.arms[9:]) == [(name, 7.2, heat) for name, heat in product(["DMSO", "dmso"], [20, 40, 60])]
    assert not desk.overview.retired
    blank = "solvent,heat [°C]\nwater,1\nwater,\n".encode()
    assert "new.csv, row 3" in desk.refusal(SheetOfCandidates, name="new.csv", data=blank)
    assert "no values under any" in desk.refusal(SheetOfCandidates, name="new.csv", data=b"a,b\n1,2\n")


def test_a_preview_that_no_longer_holds_is_shown_again(desk_of):
    desk = desk_of(solvents)
    form = TypedCandidates(attempt="a", cells={"heat [°C]": "80"})
    preview = desk.reader.answer(partial(form.answer, Notation())).html
    answers = json.loads(html.unescape(re.search(r'data-ticket="(.*?)"', preview)[1]))
    desk.bandit.add_arms({"solvent": "THF", "polarity": 4.0, "heat [°C]": 20.0})
    assert "This adds 4 candidates" in desk.press(TypedCandidates, cells=form.cells, answers=answers)
    assert len(desk.arms) == 10


def test_retiring_says_what_becomes_of_waiting_trials_and_the_baseline(desk_of):
    desk = desk_of(solvents, baseline=0)
    trial = desk.bandit.ask()
    water = {"action": "retire", "cells": {"solvent": "Water"}}
    question = desk.press(Retirement, **water)
    assert re.search("Retire 3 candidates.*baseline.*trial 0", question)
    assert not desk.overview.retired
    desk.press(Retirement, "Retire, and stop waiting", **water)
    assert desk.overview.retired == {0, 1, 2}
    assert desk.bandit.trials[trial.id].state == "expired"
    assert all(each.params["solvent"] != "water" for each in desk.bandit.ask_batch(6))
    assert "no candidate on offer" in desk.refusal(Retirement, action="retire")
    assert "ethanol" in desk.refusal(Retirement, action="retire", cells={"solvent": "ethnol"})
    desk.press(Retirement, action="restore", arm=1)
    assert desk.overview.retired == {0, 2}


def test_the_baseline_of_a_cautious_study_is_neither_retired_nor_cleared(desk_of):
    desk = desk_of(solvents, baseline=0, conservative=0.1)
    assert "choose another" in desk.refusal(Retirement, action="retire", arm=0)
    assert "needs one" in desk.refusal(Baseline, seen="0")


def test_a_press_that_is_repeated_does_not_undo_what_came_between(desk_of):
    desk = desk_of(solvents)
    desk.press(Retirement, attempt="lost", action="retire", arm=4)
    desk.press(Retirement, action="restore", arm=4)
    assert "first attempt" in desk.press(Retirement, attempt="lost", action="retire", arm=4)
    assert not desk.overview.retired


def test_a_hundred_thousand_candidates_give_short_forms_and_lists(desk_of):
    ligands, doses = np.divmod(np.arange(100_000), 100)
    arms = kb.Arms({"ligand": [f"L{each}" for each in ligands], "dose": doses})
    desk = desk_of(lambda path: kb.Bandit(arms, storage=path))
    assert len(desk.forms()["html"]) < 50_000
    found = desk.reader.answer(partial(Search(cells={"dose": "7"}).answer, Notation()))
    assert "1,000 of 100,000" in text_in(found)
    assert found.count("<li") == 20
    desk.press(Retirement, "Retire", action="retire", cells={"dose": "7"})
    assert desk.overview.retired == set(range(7, 100_000, 100))
    desk.press(Baseline, seen="null", cells={"ligand": "L999", "dose": "3"})
    assert desk.overview.setup.baseline == 99_903
    assert "Bring it back first" in desk.refusal(Baseline, seen="99903", cells={"dose": "7"})
    assert "Add it first" in desk.refusal(Baseline, seen="99903", cells={"dose": "700"})
    sheet = "\n".join(["ligand", *(f"new {each}" for each in range(100))]).encode()
    desk.press(SheetOfCandidates, "Add them", name="new.csv", data=sheet)
    assert len(desk.overview.space) == 100_000 + 100 * 99


# Ranges, choices, limits and the baseline.


def ranges_in(desk):
    shown = re.findall(r'data-range="(.*?)"', desk.forms()["html"])
    return {row["name"]: row for row in map(json.loads, map(html.unescape, shown))}


def edited(seen, **edits):
    return [{"seen": row, "typed": row | edits.get(name, {})} for name, row in seen.items()]


def test_two_people_change_ranges_and_neither_undoes_the_other(desk_of):
    desk = desk_of(reactor, context={"humidity": kb.Real(0, 100)})
    seen = ranges_in(desk)
    desk.press(Ranges, ranges=edited(seen, heat={"high": "90,5"}, steps={"low": "2"}))
    desk.press(Ranges, ranges=edited(seen, steps={"high": "12"}, humidity={"high": "60"}))
    assert desk.overview.space.columns["heat"] == kb.Real(0.1 + 0.2, 90.5)
    assert desk.overview.space.columns["steps"] == kb.Integer(2, 12)
    assert desk.overview.setup.context.columns["humidity"] == kb.Real(0, 60)
    late = edited(seen, heat={"high": "70"})
    assert "to 90.5" in desk.press(Ranges, "Keep theirs", ranges=late)
    assert desk.overview.space.columns["heat"].high == 90.5
    desk.press(Ranges, "Use mine", ranges=late)
    assert desk.overview.space.columns["heat"] == kb.Real(0.1 + 0.2, 70)
    assert "Swap them" in desk.refusal(Ranges, ranges=edited(ranges_in(desk), steps={"low": "1"}, heat={"low": "99"}))


def test_a_narrower_range_says_what_it_leaves_out(desk_of):
    baseline = {"heat": 75.0, "steps": 1, "base": "KOH"}
    desk = desk_of(reactor, baseline=baseline)
    desk.bandit.ask()
    said = desk.press(Ranges, ranges=edited(ranges_in(desk), heat={"high": "50"}))
    assert re.search("baseline now lies outside.*trial 0", said)
    safe = desk_of(reactor, baseline=baseline, constraints="cost <= 5", safe=True)
    assert "another baseline first" in safe.refusal(Ranges, ranges=edited(ranges_in(safe), heat={"high": "50"}))
    assert safe.overview.space.columns["heat"].high == 80


def test_lists_gain_values_of_their_own_type_and_conditions_stay(desk_of):
    space = {"batch": kb.Choice([16, 32]), "rate": kb.Real(0.1, 1, when="batch == 16")}
    desk = desk_of(lambda path: kb.Bandit(space, context={"site": kb.Choice(["Bern"])}, storage=path))
    desk.press(NewValues, cells={"batch": "64", "site": "Oslo"})
    assert "already has" in desk.press(NewValues, "No, I meant “Oslo”", cells={"site": "oslo"})
    desk.press(Ranges, ranges=edited(ranges_in(desk), rate={"log": True}))
    columns = desk.overview.space.columns
    assert columns == {"batch": kb.Choice([16, 32, 64]), "rate": kb.Real(0.1, 1, log=True, when="batch == 16")}
    assert desk.overview.setup.context.columns["site"].values == ("Bern", "Oslo")
    assert "baseline’s rate" in desk.refusal(Baseline, seen="null", cells={"batch": "16"})
    desk.press(Baseline, seen="null", cells={"batch": "64"})
    assert desk.bandit.ask(context={"site": "Oslo"}).params == {"batch": 64}


def limit(name, number, side="at most"):
    return {"name": name, "side": side, "number": number}


def test_limits_are_added_changed_and_removed_beside_a_formula(desk_of):
    formula = "heat + 10 * steps <= 120"
    desk = desk_of(reactor, constraints=[formula, "cost<=5.0"])
    seen = [formula, "cost<=5.0"]
    assert html.escape(formula) in desk.forms()["html"]
    desk.press(Limits, seen=seen, limits=[limit("cost", "5"), limit("heat", "10,5", "at least")])
    assert desk.overview.setup.constraints == (*seen, "heat >= 10.5")
    desk.press(Limits, seen=seen, limits=[limit("cost", "4")])
    assert desk.overview.setup.constraints == (formula, "cost <= 4", "heat >= 10.5")
    assert "now has cost at most 4" in desk.press(Limits, "Keep theirs", seen=seen, limits=[])
    assert "cost <= 4" in desk.overview.setup.constraints
    desk.press(Limits, "Use mine", seen=seen, limits=[limit("cost", "6")], removed=[formula])
    seen = list(desk.overview.setup.constraints)
    assert seen == ["cost <= 6", "heat >= 10.5"]
    assert "Nothing would be left" in desk.refusal(Limits, seen=seen, limits=[limit("heat", "500", "at least")])
    assert "no limits" in desk.press(Limits, seen=seen, limits=[])
    assert desk.overview.setup.constraints == ()


def test_a_value_of_a_box_is_no_longer_offered(desk_of):
    desk = desk_of(reactor)
    options = dict(map(reversed, re.findall(r'<option value="([^"]*!=[^"]*)">(.*?)<', desk.forms()["html"])))
    desk.press(Limits, seen=[], limits=[], excluded=html.unescape(options["base = KOH"]))
    assert {trial.params["base"] for trial in desk.bandit.ask_batch(6)} == {"NaOH"}
    assert "Remove the limit base is never KOH" in text_in(desk.forms()["html"])


def test_the_last_limit_of_a_safe_study_goes_only_with_consent(desk_of):
    desk = desk_of(reactor, baseline={"heat": 5.0, "steps": 1, "base": "KOH"}, constraints="cost <= 5", safe=True)
    desk.press(Limits, seen=["cost <= 5"], limits=[])
    assert desk.overview.setup.safe
    desk.press(Limits, "Go on", seen=["cost <= 5"], limits=[])
    assert (desk.overview.setup.safe, desk.overview.setup.constraints) == (False, ())


def test_the_baseline_is_set_changed_and_cleared(desk_of):
    desk = desk_of(reactor, baseline={"heat": 1 / 3, "steps": 1, "base": "KOH"})
    seen = json.dumps(desk.overview.setup.baseline)
    desk.press(Baseline, seen=seen, cells={"base": "naoh"})
    assert desk.overview.setup.baseline == [1 / 3, 1, "NaOH"]
    assert "Someone else" in desk.press(Baseline, seen=seen)
    assert "between" in desk.refusal(Baseline, seen=seen, cells={"heat": "500"})
    desk.press(Baseline, "Use mine", seen=seen)
    assert desk.overview.setup.baseline is None


def test_the_forms_are_drawn_again_only_when_they_would_differ(desk_of):
    desk = desk_of(solvents)
    version = desk.forms()["version"]
    assert "enter-day" not in desk.forms()["html"]
    desk.bandit.tell(desk.bandit.ask(), 1.5)
    assert desk.forms(version) is None
    for change in (lambda: desk.bandit.retire_arms(1), lambda: desk.bandit.update(baseline=2)):
        change()
        version = desk.forms(version)["version"]


# A day's counts.


def counts(*pairs, names=("visitors", "sales")):
    return [{"candidate": arm, "cells": dict(zip(names, pair, strict=True))} for arm, pair in enumerate(pairs)]


SHEET = f"price,block,visitors,sales\n10,{DAY},12000,13\n30,{DAY},405,0\n"
TYPED = counts(("12.000", "13"), ("", ""), ("405", "0"))


def test_a_day_that_is_typed_is_that_days_sheet(desk_of):
    typed, uploaded = desk_of(offers), desk_of(offers)
    typed.press(DayCounts, day=DAY, rows=TYPED)
    uploaded.upload(SHEET)
    assert typed.results == uploaded.results
    assert [result[2:5] for result in typed.results] == [(13 / 12_000, 12_000, DAY), (0, 405, DAY)]
    for desk in (typed, uploaded):
        assert "Already in" in desk.press(DayCounts, day=DAY, rows=TYPED)
        later = desk.upload(SHEET.replace(DAY, "17.05.2024") + "10,18.05.2024,12000,13\n", name="may.csv")
        assert (later["duplicate"], later["told"], len(desk.results)) == (2, 1, 3)


def test_other_figures_for_a_day_are_a_correction_that_must_be_confirmed(desk_of):
    desk = desk_of(offers)
    desk.upload(SHEET)
    before, rows = desk.results, counts(("12000", "15"), ("50", "1"), ("0", "0"))
    question = desk.press(DayCounts, day=DAY, rows=rows)
    assert "was visitors 12,000, sales 13; becomes visitors 12,000, sales 15" in question
    assert desk.results == before
    desk.press(DayCounts, "Correct the day", day=DAY, rows=rows)
    assert [(params["price"], rate, n) for params, _, rate, n, *_ in desk.results] == [
        (10, 15 / 12_000, 12_000),
        (20, 1 / 50, 50),
    ]


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("10", "11"), "price = 20: sales is 11, which is more than visitors (10)"),
        (("10", ""), "Type 0 if there were none"),
        (("", "3"), "visitors is blank"),
        (("0", "3"), "visitors is 0"),
        (("10,5", "3"), "whole number"),
        (("10", "-3"), "whole number"),
        (("10", "failed"), "must be a number"),
    ],
)
def test_one_wrong_row_keeps_the_whole_day_out(desk_of, pair, message):
    assert message in desk_of(offers).refusal(DayCounts, day=DAY, rows=counts(("100", "3"), pair))


def test_single_visitors_and_rising_traffic_are_days_like_any_other(desk_of):
    desk = desk_of(offers)
    for day, visitors in enumerate([1, 1, 10, 100, 1000, 2000, 3000, 4000], 1):
        for _ in range(2):
            desk.press(DayCounts, day=f"2024-05-0{day}", rows=counts((str(visitors), "1")))
    assert sum(n for _, _, _, n, _, _ in desk.results) == 10_112


@pytest.mark.parametrize("columns", [["time=day"], ["block=day"], []], ids=["time", "block", "note"])
def test_the_day_goes_where_the_studys_sheets_have_put_it(desk_of, columns):
    header, first, second = "price,day,visitors,sales\n", "10,2024-05-16,500,20\n", f"10,{DAY},412,13\n"
    typed, uploaded = desk_of(offers), desk_of(offers)
    typed.upload(header + first, columns=columns)
    typed.press(DayCounts, day=DAY, rows=counts(("412", "13")))
    uploaded.upload(header + first + second, columns=columns)
    assert typed.results == uploaded.results
    assert "Correct the day" in typed.press(DayCounts, day="2024-05-16", rows=counts(("500", "21")))
    matches = None if columns else "skip"  # a note tells no rows apart, so the importer asks
    assert typed.upload(header + first + second, columns=columns, matches=matches)["duplicate"] == 2


def test_a_study_of_running_totals_still_reads_its_sheets_so(desk_of):
    desk = desk_of(offers)
    sheet = "price,block,visitors,sales\n10,2024-05-16,500,20\n"
    desk.upload(sheet, cumulative=True)
    desk.press(DayCounts, day=DAY, rows=counts(("400", "10")))
    desk.upload(f"{sheet}10,{DAY},900,30\n10,2024-05-18,1000,35\n")
    assert [(round(rate * n), n) for _, _, rate, n, _, _ in desk.results] == [(20, 500), (10, 400), (5, 100)]


def test_counts_with_a_context_two_metrics_numbered_days_and_a_grid(desk_of):
    metrics = {"bought": BINARY, "wait": None}
    space, context = {"price": kb.Real(1, 2, step=0.5)}, {"site": kb.Choice(["DE", "FR"])}
    desk = desk_of(lambda path: kb.Bandit(space, context=context, metrics=metrics, objective="bought", storage=path))
    desk.bandit.observe({"price": 1.5}, {"bought": 0.1}, n=50, block=1, context={"site": "DE"})
    rows = [{"candidate": {"price": 1.5}, "cells": {"n": "50", "bought": "5", "wait": "2,5"}}]
    for site, day in [("DE", "1"), ("FR", "1"), ("FR", "2"), ("FR", "2")]:
        desk.press(DayCounts, day=day, context={"site": site}, rows=rows)
        assert desk.is_done
    told = {"bought": 0.1, "wait": 2.5}
    assert [result[1:5] for result in desk.results] == [
        ({"site": site}, told, 50, day) for site, day in [("DE", 1), ("FR", 1), ("FR", 2)]
    ]


def test_a_rate_that_was_never_declared_is_typed_as_a_count(desk_of):
    desk = desk_of(lambda path: kb.Bandit(kb.Arms({"page": ["A", "007"]}), storage=path))
    desk.bandit.observe(0, 3 / 100, n=100, block=datetime.date(2024, 5, 16))
    names = ("n", "reward")
    assert "more than" in desk.press(DayCounts, day=DAY, rows=counts(("10", "30"), names=names))
    desk.press(DayCounts, day=DAY, rows=counts(("", ""), ("200", "8"), names=names))
    assert [result[:4] for result in desk.results[1:]] == [({"page": "007"}, None, 0.04, 200)]


@pytest.mark.parametrize(("ahead", "is_done"), [(1, True), (2, False), (16_000, False)])
def test_a_day_after_tomorrow_is_asked_about(desk_of, ahead, is_done):
    desk, day = desk_of(offers), datetime.date.today() + datetime.timedelta(days=ahead)
    reply = desk.press(DayCounts, day=day.isoformat(), rows=TYPED)
    assert (desk.is_done, "has not come yet" not in reply, bool(desk.results)) == (is_done,) * 3


def test_the_days_form_sorts_numbers_and_presumes_no_context(desk_of):
    space, context = kb.Arms({"price": [19, 100, 34, 29]}), {"country": kb.Choice(["US", "DE"])}
    desk = desk_of(offers, space=space, context=as_spaces(space, context)[1])
    form = desk.forms()["html"]
    assert re.findall(r'<th scope="row">(\d+)', form) == ["19", "29", "34", "100"]
    assert re.search(r'<select data-name="country"[^>]* required><option value="">', form)
    assert "enter 0 visitors" in form
    assert "not said which country" in desk.press(DayCounts, day=DAY, context={"country": ""}, rows=TYPED)
    assert not desk.results
    assert "(country = DE)" in desk.press(DayCounts, day=DAY, context={"country": "DE"}, rows=TYPED)
    desk.press(DayCounts, day=DAY, context={"country": " "}, rows=TYPED)
    assert [result[1]["country"] for result in desk.results] == ["DE", "DE", None, None]


def test_a_limit_that_rules_out_too_much_names_the_form_that_settles_it(desk_of):
    desk = desk_of(reactor, baseline={"heat": 40, "steps": 2, "base": "KOH"})
    refusal = desk.refusal(Limits, seen=[], limits=[], excluded="base != 'KOH'")
    assert refusal.startswith("The limit “base is never KOH” would rule out the baseline, heat = 40,")
    assert "“Change the baseline”" in refusal
    refusal = desk.refusal(Limits, seen=[], limits=[{"name": "heat", "side": "at least", "number": "90"}])
    assert "“heat at least 90”" in refusal and "“Change limits”" in refusal


# In a browser.

PHONE = {"viewport": {"width": 320, "height": 640}}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """A server of three studies, and their folder."""
    folder = tmp_path_factory.mktemp("bench")
    solvents(folder / "solvents.db").close()
    reactor(folder / "reactor.db", constraints="cost <= 5", context={"site": kb.Choice(["Bern"])}).close()
    offers(folder / "offers.db").close()
    with Server(folder) as server:
        yield server, folder


def stored(folder, name):
    with closing(kb.Bandit.load(folder / f"{name}.db")) as bandit:
        return bandit.overview()


def key_to(page, target, keys="\n", direction="Tab"):
    """Reaches a control with the keyboard, and types there."""
    expect(target).to_be_visible()
    for _ in range(120):
        if target.evaluate("element => element === document.activeElement"):
            for key in keys:
                page.keyboard.press(key.replace("\t", "Tab").replace("\n", "Enter"))
            return
        page.keyboard.press(direction)
    pytest.fail(f"the keyboard does not reach {target}")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_solvent_is_added_and_another_retired_by_keyboard_on_a_phone(bench, visit):
    server, folder = bench
    with visit(server, "studies/solvents/", **PHONE) as page:
        form = page.locator("#add-candidates")
        key_to(page, page.get_by_text("Add candidates", exact=True))
        key_to(page, form.get_by_label("solvent"), "methanol\t5,1\n")
        key_to(page, form.get_by_role("button", name="is new"))
        expect(form).to_contain_text("This adds 3 candidates")
        assert fits(page)
        key_to(page, form.get_by_role("button", name="Add them"))
        expect(form).to_contain_text("Added 3 candidates")
        expect(form.get_by_label("solvent")).to_have_value("")

        sheet = {"name": "more.csv", "mimeType": "text/csv", "buffer": "solvent,heat [°C]\nwater,95\n".encode()}
        page.set_input_files("#add-sheet input", sheet)
        key_to(page, page.get_by_role("button", name="Add it"))
        expect(page.locator("#add-sheet")).to_contain_text("Added solvent = water")

        form = page.locator("#retire")
        key_to(page, page.get_by_text("Retire candidates"))
        expect(form).to_contain_text("13 of 13")
        key_to(page, form.get_by_label("solvent", exact=True), "toluene\n")
        key_to(page, form.get_by_role("button", name="Retire these 3"))
        key_to(page, form.get_by_role("button", name="Retire", exact=True))
        expect(form).to_contain_text("Retired 3 candidates")
        key_to(page, form.get_by_role("button", name="Bring back solvent = toluene, heat [°C] = 40"))
        expect(form).to_contain_text("2 retired")
        assert fits(page)

        key_to(page, page.get_by_text("Change the baseline"))
        key_to(page, page.locator("#change-baseline select"), "s")
        key_to(page, page.get_by_role("button", name="Save the baseline"))
        expect(page.locator("#change-baseline .outcome")).to_contain_text("now solvent = water")
    study = stored(folder, "solvents")
    assert (len(study.space), study.retired, study.setup.baseline) == (13, {6, 8}, 0)
    assert study.space[9] == {"solvent": "methanol", "polarity": 5.1, "heat [°C]": 20}


def test_a_day_is_entered_by_keyboard_and_a_lost_reply_counts_once(bench, visit):
    server, folder = bench
    with visit(server, "studies/offers/", **PHONE) as page:
        form, today = page.locator("#enter-day"), datetime.date.today().isoformat()
        first = form.get_by_label("visitors for price = 10")
        expect(form.get_by_label("Day", exact=True)).to_have_value(today)
        page.route("**/changing/counts*", lambda route: (route.fetch(), route.abort()), times=1)
        key_to(page, first, "412\t13\t\t\t405\t24\n")
        expect(form).to_contain_text("safe to try again")
        page.keyboard.press("Enter")
        expect(form).to_contain_text("first attempt")
        expect(first).to_have_value("")
        key_to(page, first, "412\t15\n", "Shift+Tab")
        expect(form).to_contain_text("sales 13; becomes visitors 412, sales 15")
        assert fits(page)
        key_to(page, form.get_by_role("button", name="Correct the day"))
        expect(form).to_contain_text("Corrected")
    assert stored(folder, "offers").received().rewards.tolist() == [15 / 412, 24 / 405]


def test_two_people_change_one_study(bench, visit):
    server, folder = bench
    with visit(server, "studies/reactor/") as ann, visit(server, "studies/reactor/") as bob:
        for page, words in product([ann, bob], ["Change ranges", "Change limits", "Add a value to a list"]):
            page.locator("summary", has_text=words).click()
        ann_high, bob_high = (page.locator("#change-ranges [data-field=high]") for page in (ann, bob))
        bob_high.nth(1).fill("12")
        bob.locator("#change-limits").get_by_label("Number").fill("6")

        ann_high.first.fill("95")
        ann.get_by_role("button", name="Save the ranges").click()
        ann.locator("#change-limits").get_by_label("Number").fill("4")
        ann.get_by_role("button", name="Save the limits").click()
        expect(ann.locator("#change-limits")).to_contain_text("now: cost at most 4")
        ann.get_by_label("A new value of site").fill("Oslo")
        ann.get_by_role("button", name="Add the value").click()

        expect(bob.locator("#add-values")).to_contain_text("Bern, Oslo")
        expect(bob.locator("#ask")).to_contain_text("Oslo")
        expect(bob_high.nth(1)).to_have_value("12")
        bob.get_by_role("button", name="Save the ranges").click()
        expect(bob_high.first).to_have_value("95")
        bob.get_by_role("button", name="Save the limits").click()
        bob.get_by_role("button", name="Keep theirs").click()
        expect(bob.locator("#change-limits").get_by_label("Number")).to_have_value("4")
        bob.get_by_role("button", name="Remove this limit").click()
        bob.get_by_role("button", name="Save the limits").click()
        expect(ann.locator("#change-limits .shown")).to_contain_text("no limits")
    study = stored(folder, "reactor")
    assert [study.space.columns[name] for name in ("heat", "steps")] == [kb.Real(0.1 + 0.2, 95), kb.Integer(1, 12)]
    assert study.setup.constraints == ()
