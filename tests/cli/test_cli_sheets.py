"""Sheets as labs really fill them in: read rightly, or refused with the option that settles it, and never destroyed."""

import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from test_cli import fill, put, rows, save, trials

import kernelbandits as kb

SHEETS = Path(__file__).parents[1] / "fixtures" / "sheets"
HEADER = "temperature,solvent,yield\n"


@pytest.fixture(autouse=True)
def sheets(tmp_path):
    shutil.copytree(SHEETS, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def lab(cli):
    cli("new s.db --arms cand.csv --reward yield --seed 0")
    return cli


@pytest.fixture
def ligands(cli):
    cli("new s.db --arms ligands.csv --reward yield --seed 0")
    cli("ask s.db --only ligand=PPh3 --only temperature=40 --out b.csv")
    return cli


def rewards():
    return [trial.reward for trial in trials()]


def refused(cli, line, *words):
    """The message of a command that must record nothing."""
    before = trials()
    message = cli(line, *words, code=2)
    assert trials() == before
    return message


def add_row(cells):
    with open("b.csv", "a") as stream:
        stream.write(f"{cells}\n")


EDITS = {
    "the column 'notes'": lambda: fill("b.csv", {"notes": "cloudy"}),
    "row 5": lambda: add_row(",,80,water,"),
    "row 4": lambda: fill("b.csv", {}, {}, {"temperature": 45}),
    "row 3": lambda: fill("b.csv", {}, {"temperature": 45}),
    "row 2": lambda: fill("b.csv", {"check": "by Ann"}),
    "row 1": lambda: put("b.csv", "Fume hood B\n" + Path("b.csv").read_text()),
}


def test_a_sheet_that_was_told_with_an_option_and_an_export_with_times_may_be_replaced(lab):
    lab("ask s.db -n 2 --time 2031-05-17 --out b.csv")
    for _ in "12":
        lab("export s.db --out all.csv")
    fill("b.csv", {"yield": "85%"}, {"yield": "45%"})
    lab("tell s.db b.csv --percent number")
    lab("ask s.db --out b.csv")
    lab("predict s.db --out guess.csv")
    assert "not a sheet" in refused(lab, "export s.db --out guess.csv")


@pytest.mark.parametrize("command", ["ask", "export", "predict"])
@pytest.mark.parametrize("lost", EDITS)
def test_cells_that_the_study_does_not_hold_are_not_overwritten(lab, lost, command):
    lab("ask s.db -n 3 --out b.csv")
    fill("b.csv", {"yield": 58}, {"yield": "failed"})
    lab("tell s.db b.csv")
    EDITS[lost]()
    before = Path("b.csv").read_bytes()
    assert lost in refused(lab, f"{command} s.db --out b.csv")
    assert Path("b.csv").read_bytes() == before
    lab(f"{command} s.db --out b.csv --overwrite")


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        (lambda book: book.create_sheet("Costs").append(["acid", 3]), "the sheet 'Costs'"),
        (lambda book: setattr(book.active["C2"], "comment", openpyxl.comments.Comment("new bottle", "")), "comments"),
        (lambda book: book.active.cell(2, 7, "=1+1"), "the column 'column 7'"),
    ],
)
def test_the_rest_of_a_workbook_is_not_overwritten(lab, edit, lost):
    lab("ask s.db -n 2 --out b.xlsx")
    lab("ask s.db --pending --out b.xlsx")
    edit(book := openpyxl.load_workbook("b.xlsx"))
    book.save("b.xlsx")
    assert lost in refused(lab, "ask s.db --out b.xlsx")


def test_what_a_command_wrote_it_may_write_again_but_no_other_file(lab):
    for step in range(3):
        lab("export s.db --out all.csv")
        lab("predict s.db --out guess.csv")
        lab("ask s.db --out b.csv")
        lab("export s.db --out all.csv")
        save("b.csv", [row | {"yield": 10 + step, "temperature": 45, "notes": ""} for row in rows("b.csv")])
        lab("tell s.db b.csv")
    put("notes.txt", 'a "quote')
    for target in ("cand.csv", "notes_sheet.csv", "notes.txt"):
        for command in ("export", "predict"):
            assert "--overwrite" in refused(lab, f"{command} s.db --out {target}")
    for target in ("book.ods", "notes.txt"):
        assert "HTML page" in refused(lab, f"report s.db --out {target}")


@pytest.mark.parametrize(
    ("sheet", "place", "read"),
    [("week2_percent.csv", "row 2", [85, 92]), ("one_percent_cell.xlsx", "row 3", [31, 85, 52])],
)
def test_a_percentage_beside_plain_numbers_is_ambiguous(lab, sheet, place, read):
    lab("tell s.db week1.csv")
    message = refused(lab, "tell s.db", sheet)
    assert all(part in message for part in (sheet, f"{place}, column 'yield'", "--percent number"))
    lab("tell s.db --percent number", sheet)
    assert rewards() == [31, 45, *read]
    assert lab("tell s.db --percent number --json", sheet)["told"] == 0


def test_percentages_alone_are_fractions_and_plain_numbers_after_them_are_ambiguous(lab):
    lab("tell s.db week2_percent.csv")
    put("more.csv", HEADER + "40,ethanol,104%\n80,water,7%\n")
    lab("tell s.db more.csv")
    put("low.csv", HEADER + "40,water,0.5\n60,water,45\n80,water,78\n")
    for sheet in ("week1.csv", "low.csv"):
        assert "--percent implied" in refused(lab, "tell s.db", sheet)
    lab("tell s.db week1.csv --percent implied")
    assert rewards() == [0.85, 0.92, 1.04, 0.07, 0.31, 0.45]


def test_a_log_that_starts_with_small_results_may_grow(lab):
    first = HEADER + "40,water,0.5\n60,water,0.8\n"
    for log in (first, first + "80,water,31\n40,ethanol,45\n60,ethanol,60\n"):
        put("log.csv", log)
        lab("tell s.db log.csv")
    assert rewards() == [0.5, 0.8, 31, 45, 60]


def test_small_percentages_are_ambiguous_too(lab):
    put("a.csv", HEADER + "40,water,0.8\n60,water,1.2\n")
    put("b.csv", HEADER + "80,water,1.1%\n")
    lab("tell s.db a.csv")
    assert "1.1% is ambiguous" in refused(lab, "tell s.db b.csv")


@pytest.mark.parametrize("book", ["book.xls", "book.ods"])
def test_a_percentage_in_another_format_is_seen(lab, book):
    line = f"tell s.db {book} --outside --column yield=share"
    assert "only some of the column has a % sign" in refused(lab, line)
    lab(f"{line} --percent number")
    assert rewards() == [85, 52]


@pytest.mark.parametrize("book", ["book.xls", "book.ods"])
def test_plain_numbers_in_another_format_stay_as_they_are(lab, book):
    lab(f"tell s.db {book} --outside")
    assert rewards() == [31, 45.5]


@pytest.mark.parametrize(
    ("levels", "cell", "expected"),
    [
        ("5%,10%", "5%", 0.05),
        ("5%,10%", "5", 0.05),
        ("5%,100%", "1%", 0.01),
        ("0.05,0.1", "7%", 0.07),
        ("5,10", "5%", 5),
        ("0,10", "7%", None),
        ("0.5,1", "0.5%", None),
    ],
)
def test_a_percentage_as_a_setting_is_read_on_the_arms_scale(cli, levels, cell, expected):
    put("arms.csv", "salt,y\n" + "".join(f"{level},\n" for level in levels.split(",")))
    put("log.csv", f"salt,y\n{cell},1\n")
    cli("new s.db --arms arms.csv --reward y")
    if expected is None:
        assert "row 2, column 'salt'" in refused(cli, "tell s.db log.csv")
        cli("tell s.db log.csv --percent number")
    else:
        cli("tell s.db log.csv")
    assert trials()[0].params["salt"] == (expected or float(cell[:-1]))


def test_formulas_that_were_never_calculated_are_refused(lab):
    assert "no saved value" in refused(lab, "tell s.db uncalculated.xlsx")


def test_censored_cells_need_a_meaning(lab):
    message = refused(lab, "tell s.db censored.csv")
    assert "row 2, column 'yield'" in message and "--map n.d.=VALUE --map trace=VALUE," in message
    assert "two meanings" in refused(lab, "tell s.db censored.csv --map trace=0 --map Trace=1")
    lab("tell s.db censored.csv --map N.D.=0 --map <0.1=0.05 --map trace=failed --map >99=blank --map 55=5.5")
    assert rewards() == [0, 0.05, None, 5.5] and trials()[2].state == "failed"


def test_mapped_values_are_read_as_cells_are(lab):
    put("log.csv", HEADER + "40,water,85%\n60,water,<5%\n80,water,-999\n40,ethanol,-999.0\n")
    assert "% signs" in refused(lab, "tell s.db log.csv --map <5%=2.5 --map=-999=failed")
    lab("tell s.db log.csv --map <5%=2.5% --map=-999=failed")
    assert rewards() == [0.85, 0.025, None, None]


def test_a_dry_run_shows_the_values_as_read(lab):
    asked = lab("ask s.db --only temperature=60 --only solvent=water --json")[0]["params"]
    put("log.csv", "Week 3\ntrial;Temperature;Solvent;Yield\n0;;;1,5\n;40 °C;ETHANOL;failed\n;80;water;\n")
    assert lab("tell s.db log.csv --dry-run").splitlines()[-4:] == [
        "row,effect,trial,temperature,solvent,yield",
        "3,told,0,60,water,1.5",
        "4,failed,,40,ethanol,",
        "5,blank,,,,",
    ]
    first = lab("tell s.db log.csv --dry-run --json")["rows"][0]
    assert first == {"row": 3, "effect": "told", "trial": 0, "inputs": asked, "reward": 1.5, "time": None}
    assert rewards() == [None]


@pytest.mark.parametrize(
    "line",
    [
        "new n.db --arms two.csv --reward yield --reward cost",
        "new n.db --arms two.csv --arms=cand.csv --reward yield",
        "tell s.db --set temperature=40 --set solvent=water --reward 1 --reward 2",
        "tell s.db two.csv --column temperature=temperature --column temperature=cost",
        "ask s.db -n 1 -n 2",
    ],
)
def test_a_repeated_option_never_drops_a_value(lab, line):
    assert " and " in refused(lab, line) and not Path("n.db").exists()


def test_an_option_may_be_repeated_with_the_same_value(lab):
    assert len(lab("ask s.db -n 2 -n 2 --json --json")) == 2


def test_replicates_side_by_side_can_be_told_one_column_at_a_time(lab):
    for number in "123":
        lab("tell s.db wide.csv --force --column", f"yield=yield {number}")
    assert rewards() == [30, 50, 33, 41, 29, 62]


def test_new_leaves_out_an_outcome_that_is_pending_with_the_reward(cli):
    assert cli("new s.db --reward yield --json --arms second_outcome.csv")["ignored"] == ["ee"]
    assert "row 4, column 'ee'" in cli.err


def test_a_second_header_is_left_out(cli):
    cli("new s.db --arms second_header.csv --reward yield")
    assert "Skipped row 2" in cli.err
    assert [arm["params"]["time"] for arm in cli("arms s.db --json")] == [60, 120, 600, 300]
    assert cli("tell s.db second_header.csv --json")["told"] == 4


def test_a_study_remembers_its_units(cli):
    cli("new s.db --arms units.csv --reward yield --input time")
    assert cli("ask s.db --json --only", "temperature=100 °C")[0]["params"]["temperature"] == 100
    put("log.csv", "temperature,time,yield\n60°C,1 h,1\n80,2 h,2\n70 ℃,2 h,3\n")
    cli("tell s.db log.csv")
    assert [(trial.arm, trial.params["temperature"]) for trial in trials()[1:]] == [(1, 60), (2, 80), (None, 70)]
    put("log.csv", "temperature,time,yield\n60,1 h,1\n80 °F,2 h,2\n")
    assert "row 3, column 'temperature': this is in °F" in refused(cli, "tell s.db log.csv")


def test_a_unit_that_the_study_does_not_know_must_fit_its_values(lab):
    put("log.csv", HEADER + "40 °C,water,31 mg\n")
    lab("tell s.db log.csv")
    put("log.csv", HEADER + "313 K,water,31\n")
    assert "row 2, column 'temperature'" in refused(lab, "tell s.db log.csv")
    put("log.csv", HEADER + "40,water,31 mg\n60,water,45 mg\n")
    lab("tell s.db log.csv")
    for rest, place in [("80,water,3 g", "row 2"), ("40,water,31\n60,water,45\n80,water,24 h", "row 4")]:
        put("log.csv", f"{HEADER}{rest}\n")
        message = refused(lab, "tell s.db log.csv")
        assert f"{place}, column 'yield'" in message and "the study counts in mg" in message
        assert "the study counts in mg" in refused(lab, "tell s.db log.csv --unit mg")
    put("log.csv", HEADER + "80,water,52 mg\n")
    lab("tell s.db log.csv --unit mg")
    assert rewards() == [31, 45, 52]


def test_a_row_of_units_counts_as_units_in_the_cells_do(cli):
    put("arms.csv", "heat,time\n°C,[h]\n40,1\n60,2\n80,1\n")
    cli("new s.db --arms arms.csv --reward y")
    for log in ("heat,time,y\n°F,h,%\n104,1,5\n", "heat,time,y\n40,2 min,5\n"):
        put("log.csv", log)
        assert "the study counts in" in refused(cli, "tell s.db log.csv")
    put("log.csv", "heat,time,y\n°C,h,%\n60,2,5\n")
    cli("tell s.db log.csv")
    assert trials()[0].arm == 1


def test_a_misspelt_column_is_not_filled_in_from_the_arms(cli):
    cli("new s.db --arms case.csv --reward yield --input solvent")
    put("log.csv", "solvent,temp,yield\nwater,30,1\n")
    for line in ("tell s.db log.csv", "predict s.db log.csv"):
        assert "no column 'temperature'" in refused(cli, line)


@pytest.mark.parametrize("cone_angle", ["145", "", "170"])
def test_a_changed_name_takes_its_descriptors_along(ligands, cone_angle):
    fill("b.csv", {"ligand": "PCy3", "cone_angle": cone_angle, "yield": 20})
    ligands("tell s.db b.csv")
    assert "cone_angle = 170" in ligands.err and trials()[0].arm == 2
    assert ligands("tell s.db b.csv --json")["duplicate"] == 1


def test_a_descriptor_that_was_really_used_is_kept(ligands):
    fill("b.csv", {"ligand": "dppf", "yield": 20})
    assert "give its cone_angle too" in refused(ligands, "tell s.db b.csv")
    fill("b.csv", {"ligand": "PCy3"})
    ligands("tell s.db b.csv --outside")
    assert trials()[0].params == {"ligand": "PCy3", "cone_angle": 145, "temperature": 40}


def test_a_told_row_whose_descriptor_is_changed_does_not_agree(ligands):
    fill("b.csv", {"yield": 20})
    ligands("tell s.db b.csv")
    fill("b.csv", {"cone_angle": 150})
    assert "already told" in refused(ligands, "tell s.db b.csv")


def test_descriptors_need_not_be_given(ligands):
    ligands("tell s.db lig_log.csv --past")
    assert "Taken from the arms of the same name: cone_angle" in ligands.err
    ligands("tell s.db --trial 0 --reward 1 --set ligand=PtBu3")
    ligands("tell s.db --set ligand=PCy3 --set temperature=80 --reward 2")
    assert [trial.arm for trial in trials()] == [4, 0, 3]
    assert ligands("predict s.db lig_log.csv --json")["points"][0]["params"]["cone_angle"] == 145
    put("copied.csv", "ligand,cone_angle,temperature,yield\nPCy3,145,40,5\n")
    assert "row 2, column 'cone_angle'" in refused(ligands, "tell s.db copied.csv")


def test_a_log_of_float32_values_matches_the_arms_and_counts_once(cli):
    put("arms.csv", "x,y\n0.1,\n0.3,\n")
    put("log.csv", "x,y\n0.10000000149011612,1\n")
    cli("new s.db --arms arms.csv --reward y --no-repeats")
    assert [cli("tell s.db log.csv --json")["told"] for _ in "12"] == [1, 0]
    assert cli("ask s.db --json")[0]["arm"] == 1


@pytest.mark.parametrize("line", ["export s.db", "arms s.db", "predict s.db", "status s.db"])
def test_a_terminal_gets_no_escape_codes_from_a_study(cli, monkeypatch, line):
    with kb.Bandit(kb.Arms({"\x1b]0;name\x07": [f"\x1b[2J\x9b{i}" for i in range(201)]}), storage="s.db") as bandit:
        bandit.observe(0, 1.0)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli(line)
    assert r"\x1b[2J" in shown and not set(shown) & set("\x1b\x07\x9b")


def test_a_failure_given_as_the_reward_is_checked_as_a_result_is(cli):
    Path("space.toml").write_text("[parameters]\nx = { low = 0, high = 1 }\n")
    cli("new r.db --space space.toml --reward y")
    assert "99" in cli("tell r.db --set x=99 --reward failed", code=2)
    cli("tell r.db --set x=0.5 --reward failed")
    assert cli("status r.db --json")["failed"] == 1


def test_a_logs_own_numbering_can_be_the_key_of_rows_that_answer_pending_trials(cli):
    Path("space.toml").write_text("[parameters]\nx = [1, 2]\n")
    cli("new r.db --space space.toml --reward y --no-repeats")
    cli("ask r.db -n 2")
    Path("log.csv").write_text("trial,x,y\n41,1,0.25\n42,2,0.75\n")
    told = cli("tell r.db log.csv --key trial --pending --json")
    assert (told["told"], told["pending"]) == (2, 0)
