"""Counts, errors, blocks, notes, corrections and shares, through sheets and options."""

from pathlib import Path

import pytest
import test_cli_sheets
from test_cli import fill, put, rows, trials
from test_cli_sheets import refused, rewards

import kernelbandits as kb

HEADER = "temperature,solvent,yield"

lab = test_cli_sheets.lab
sheets = test_cli_sheets.sheets


@pytest.fixture
def shop(cli):
    put("prices.csv", "price\n10\n20\n30\n")
    cli(
        "new s.db --arms prices.csv --reward bought --seed 0",
        *("--likelihood", "bernoulli", "--baseline", "price=10", "--column", "n=visitors", "--totals"),
    )
    return cli


@pytest.mark.parametrize("options", ["", " --column n=visitors"])
def test_a_thin_row_does_not_win(cli, options):
    cli("new s.db --arms day.csv --reward revenue --ignore visitors")
    cli("tell s.db day.csv" + options)
    status = cli("status s.db --json")
    assert status["best"]["params"] == {"price": 20} and status["gap"] > 0


def test_a_deviation_with_a_count_is_a_standard_error(lab):
    lab("tell s.db sd.csv")
    assert [(trial.n, trial.sem) for trial in trials()] == [(3, 1 / 3**0.5), (3, 12 / 3**0.5)]


@pytest.mark.parametrize("count", ["n", "visitors"])
def test_none_of_55_is_no_duplicate_of_none_of_30(lab, count):
    for visitors in (30, 55, 55):
        put("day.csv", f"{HEADER},{count}\n40,water,0,{visitors}\n")
        lab("tell s.db day.csv")
    assert rewards() == [0, 0]


@pytest.mark.parametrize("options", [[], ["--column", "yield=yield 1", "--column", "yield=yield 2"]], ids=len)
def test_replicates_side_by_side_are_each_a_result(lab, options):
    for _ in range(2):
        lab("tell s.db wide.csv", *options)
    assert rewards() == ([30, 33, 50, 41] if options else [30, 33, 29, 50, 41, 62])


def test_replicates_beside_a_trial_answer_it(lab):
    lab("ask s.db --out b.csv")
    fill("b.csv", {"yield": "", "yield 1": "30", "yield 2": "33"})
    put("b.csv", Path("b.csv").read_text().replace("yield,", "").replace(",,", ","))
    lab("tell s.db b.csv")
    first, second = trials()
    assert (first.reward, second.reward) == (30, 33) and first.params == second.params


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("n", "0", "number of pulls"),
        ("n", "2.5", "number of pulls"),
        ("n", "", "blank"),
        ("n", "many", "many"),
        ("sem", "-1", "negative"),
    ],
)
def test_a_bad_count_or_error_names_its_cell(lab, columns, cells, message):
    put("log.csv", f"{HEADER},{columns}\n40,water,30,3\n60,water,50,{cells}\n")
    said = refused(lab, "tell s.db log.csv")
    assert message in said and f"row 3, column '{columns}'" in said


def test_a_typo_is_flagged_and_the_corrected_log_amends_it(lab, caplog):
    lab("tell s.db log_typo.csv")
    assert "450 lies far outside" in lab.err + caplog.text
    said = refused(lab, "tell s.db log_fixed.csv")
    assert "row 3" in said and "450" in said and "--amend" in said
    assert lab("tell s.db log_fixed.csv --amend --dry-run --json")["amended"] == 1 and 450 in rewards()
    lab("tell s.db log_fixed.csv --amend")
    assert rewards() == [31, 45, 52, 70]
    assert lab("tell s.db log_fixed.csv --json")["duplicate"] == 4


def test_a_row_that_differs_may_be_a_new_result(lab):
    lab("tell s.db log_typo.csv")
    lab("tell s.db log_fixed.csv --no-amend")
    assert rewards() == [31, 450, 52, 70, 45]


def test_a_corrected_sheet_or_export_amends_its_trials(lab):
    lab("ask s.db -n 2 --out b.csv")
    fill("b.csv", {"yield": "30"}, {"yield": "40"})
    lab("tell s.db b.csv")
    fill("b.csv", {"yield": "35"})
    assert "trial 0" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --amend")
    lab("export s.db --out e.csv")
    fill("e.csv", {}, {"yield": "45"})
    lab("tell s.db e.csv --amend")
    assert rewards() == [35, 45]


def test_a_retracted_row_does_not_come_back_with_its_log(lab):
    lab("tell s.db log_typo.csv")
    lab("retract s.db --trial 1")
    lab("tell s.db log_typo.csv")
    assert rewards() == [31, None, 52, 70] and lab("status s.db --json")["retracted"] == 1


def test_one_result_takes_its_details_as_options(lab):
    lab("ask s.db")
    lab("tell s.db --trial 0 --reward 30 --n 3 --sem 0.5 --block plate-1 --note who=A")
    assert "--amend" in refused(lab, "tell s.db --trial 0 --reward 31")
    lab("tell s.db --trial 0 --reward 31 --amend")
    (trial,) = trials()
    assert (trial.reward, trial.n, trial.sem, trial.block, trial.notes) == (31, 3, 0.5, "plate-1", {"who": "A"})


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_an_export_carries_details_and_notes_to_another_study(lab, name):
    put("log.csv", f"{HEADER},n,sem,block,lot,state\n40,water,30,3,0.5,007,=1+1,wet\n60,water,50,2,,8,12,\n")
    lab("tell s.db log.csv")
    assert [trial.notes for trial in trials()] == [{"lot": "=1+1", "state": "wet"}, {"lot": 12}]
    lab("export s.db --out", name)
    lab("new t.db --arms cand.csv --reward yield")
    lab("tell t.db", name)
    assert trials("t.db") == trials()


def test_notes_are_shown_as_text(lab):
    lab("tell s.db --set temperature=40 --set solvent=water --reward 3 --note", "<i>who=<script>x</script>")
    lab("report s.db --out r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page and "&lt;i&gt;who" in page and "<script>" not in page


@pytest.mark.parametrize("name", ["day.csv", "day.tsv"])
def test_an_allocation_comes_back_with_counts(shop, name):
    Path(name).unlink(missing_ok=True)
    separator = "\t" if name.endswith("tsv") else ","
    for day, counts in [("mon", [(400, 8), (400, 30), (0, 0)]), ("tue", [(400, 8), (900, 66), (50, 0)])]:
        shop(f"allocate s.db --floor 0.05 --block {day} --out", name)
        header, *lines = Path(name).read_text(encoding="utf-8-sig").splitlines()
        filled = [
            separator.join([line.rstrip(separator), *map(str, pair)]) for line, pair in zip(lines, counts, strict=True)
        ]
        put(name, "\n".join([header, *filled]))
        assert "not been told" in refused(shop, "allocate s.db --out " + name)
        shop("tell s.db", name)
    assert [(trial.block, trial.n, trial.reward) for trial in trials()][1:3] == [
        ("mon", 400, 0.075),
        ("tue", 400, 0.02),
    ]
    lift = shop("status s.db --json")["lift"]
    assert lift["params"] == {"price": 20} and 0 < lift["lower"] < 0.055 < lift["upper"]
    assert "Lift over the baseline (price = 10)" in shop("status s.db")
    shares = [arm["share"] for arm in shop("allocate s.db --floor 0.05 --json")]
    assert shares == pytest.approx([0.05, 0.9, 0.05], abs=0.02)


def test_more_successes_than_pulls_are_refused(shop):
    put("day.csv", "price,visitors,bought\n10,400,8\n20,30,400\n")
    assert "400 successes in 30" in refused(shop, "tell s.db day.csv")
    assert "--n" in refused(shop, "tell s.db --set price=10 --reward 8")


def test_a_count_that_may_be_a_total_or_a_mean_is_asked_about(cli):
    cli("new s.db --arms cand.csv --reward faults --likelihood poisson")
    put("log.csv", "temperature,solvent,faults,n\n40,water,6,3\n")
    assert "--totals" in refused(cli, "tell s.db log.csv")
    cli("tell s.db log.csv --totals")
    assert rewards() == [2]


def test_status_advises_in_place_of_a_gap_that_is_not_guaranteed(lab):
    put("log.csv", HEADER + "".join(f"\n{heat},water,{heat + error}" for heat in (40, 60) for error in range(5)))
    lab("tell s.db log.csv")
    advice = lab("status s.db --json --trials 12 --tolerance 0.25")["advice"]
    assert (advice["trials"], advice["tolerance"], advice["stop"]) == (12, 0.25, False)
    shown = lab("status s.db --trials 12 --tolerance 0.25")
    assert advice["text"] in shown and "Gap" not in shown
    assert "You can stop" in lab("status s.db --tolerance 1e6")


def test_status_says_that_it_has_recognised_zeros_and_ones_and_update_may_name_the_likelihood(lab):
    put("log.csv", HEADER + "\n40,water,0\n60,water,1" * 5 + "\n")
    lab("tell s.db log.csv")
    assert "modelled as successes and failures" in lab("status s.db")
    lab("update s.db --likelihood bernoulli --policy Proportional")
    assert lab("status s.db --json")["diagnosis"]["findings"] == []
    lab("ask s.db")
    lab("export s.db --out e.csv")
    assert 0 < float(rows("e.csv")[-1]["probability"]) < 1


def test_a_space_file_sets_and_updates_everything(cli):
    settings = "baseline = {x = 0.25}\nexpire_after = 1\ndefault_reward = 0\n[model]\nbounds = [0, inf]\n"
    put("space.toml", settings + "[parameters]\nx = {low = 0, high = 1}\n[context]\ncountry = ['DE']\n")
    cli("new s.db --space space.toml --reward y")
    assert cli("ask s.db --context country=DE --json")[0]["params"] == {"x": 0.25}
    assert "update" in refused(cli, "ask s.db --context country=AT")
    put("more.toml", "[parameters]\nx = {low = 2, high = 3}\n[context]\ncountry = ['DE', 'AT']\n")
    assert cli("update s.db --space more.toml --json")["changed"].keys() == {"x", "country"}
    assert cli("update s.db --space more.toml --json")["changed"] == {}
    for _ in range(2):
        assert cli("ask s.db --context country=AT --json")[0]["params"]["x"] >= 2
    status = cli("status s.db --json")
    assert rewards() == [0, None, None] and status["best"]["lower"] == 0 and status["lift"]["over"] == {"x": 0.25}
    with kb.Bandit.load("s.db") as bandit:
        assert bandit.space == {"x": kb.Real(2, 3)}
