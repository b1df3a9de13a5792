"""Conditional parameters, costs and plates, through space files, sheets and options."""

import pytest
from test_cli import fill, put, rows, trials
from test_cli_sheets import refused

from kernelbandits.cli.template import Template

SPACE = """
[parameters]
nesterov = { values = [true, false], when = "momentum > 0.5" }
opt = ["sgd", "adam"]
momentum = { low = 0, high = 0.99, when = "opt == 'sgd'" }
epochs = { type = "integer", low = 1, high = 9 }
"""
HEADER = "opt,momentum,nesterov,epochs,y\n"
ADAM, SGD = {"opt": "adam", "epochs": 2}, {"nesterov": True, "opt": "sgd", "momentum": 0.9, "epochs": 3}


@pytest.fixture
def lab(cli):
    put("space.toml", SPACE)
    assert "when opt == 'sgd'" in cli("new s.db --space space.toml --reward y --seed 0")
    return cli


def params():
    return [trial.params for trial in trials()]


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_inactive_cells_are_blank_and_come_back_so(lab, name):
    lab("ask s.db -n 8 --out b.csv")
    asked = params()
    assert {row["opt"] for row in rows("b.csv")} == {"sgd", "adam"}
    assert all((row["momentum"] == "") == (row["opt"] == "adam") for row in rows("b.csv"))
    fill("b.csv", *({"y": str(11.5 + row)} for row in range(8)))
    assert lab("tell s.db b.csv --json")["told"] == 8 and params() == asked
    assert [trial["params"] for trial in lab(f"export s.db --out {name} --json")] == asked
    assert lab(f"tell s.db {name} --json")["duplicate"] == 8
    lab("new t.db --space space.toml --reward y")
    lab(f"tell t.db {name}")
    assert [trial.params for trial in trials("t.db")] == asked
    assert "Best so far" in lab("status s.db")


@pytest.mark.parametrize("cell", ["", "-", "n/a", "0.7", "unused", "5 min", "90%", "1e9", ">3"])
def test_whatever_an_inactive_cell_holds_is_ignored(lab, cell):
    put("log.csv", HEADER + f"adam,{cell},{cell},2,31.5\nsgd,0.9,true,3,42.5\n")
    lab("tell s.db log.csv")
    assert params() == [ADAM, SGD]
    put("log.csv", HEADER + "adam,0.2,false,2,31.5\nsgd,0.9,true,3,42.5\n")
    assert lab("tell s.db log.csv --json")["duplicate"] == 2


def test_an_active_parameter_needs_its_value(lab):
    put("log.csv", HEADER + "sgd,-,,3,42.5\n")
    assert "column 'momentum': the cell is blank, and it needs a value when" in refused(lab, "tell s.db log.csv")
    put("log.csv", HEADER + ",0.3,,3,42.5\n")
    assert "column 'opt': the cell is blank" in refused(lab, "tell s.db log.csv")
    put("log.csv", HEADER + "adma,,,3,42.5\n")
    assert "'adma'" in refused(lab, "tell s.db log.csv")
    put("log.csv", "opt,epochs,y\nadam,2,31.5\nsgd,3,42.5\n")
    assert "no column 'nesterov'" in refused(lab, "tell s.db log.csv --set momentum=0.9")
    lab("tell s.db log.csv --set momentum=0.9 --set nesterov=true")
    assert params() == [ADAM, SGD]


def test_a_row_may_move_to_another_branch(lab):
    lab("ask s.db -n 8 --out b.csv")
    adam, sgd = (next(row for row, each in enumerate(params()) if each["opt"] == opt) for opt in ("adam", "sgd"))
    edits = [{}] * 8
    edits[sgd], edits[adam] = {"opt": "adam", "epochs": "2", "y": "1"}, {"opt": "sgd", "epochs": "3", "y": "2"}
    fill("b.csv", *edits)
    assert "lacks a value for 'momentum'" in refused(lab, "tell s.db b.csv")
    edits[adam] = {"momentum": "0.9", "nesterov": "TRUE"}
    fill("b.csv", *edits)
    assert lab("tell s.db b.csv --json")["changed"] == 2
    assert (params()[sgd], params()[adam]) == (ADAM, SGD)
    assert lab("tell s.db b.csv --json")["duplicate"] == 2


def test_a_keyed_row_is_corrected_to_another_branch(lab):
    for cells, options, wanted in [
        ("adam,,,2", "", ADAM),
        ("sgd,0.9,true,3", "--amend", SGD),
        ("adam,0.9,,2", "--amend", ADAM),
    ]:
        put("log.csv", f"run,{HEADER}r1,{cells},31.5\n")
        lab(f"tell s.db log.csv --key run {options}")
        assert params() == [wanted]


def test_options_and_predictions_may_leave_them_out(lab):
    lab("tell s.db --set opt=adam --set epochs=2 --set momentum= --reward 3")
    lab("update s.db --baseline opt=adam --baseline epochs=2")
    assert params() == [ADAM] and lab("status s.db --json")["lift"]["over"] == ADAM
    assert "lacks a value for 'momentum'" in refused(lab, "tell s.db --set opt=sgd --set epochs=2 --reward 3")
    assert lab("predict s.db --set opt=adam --set epochs=2").splitlines()[1].startswith(",adam,,2,")
    for text in ("opt,epochs\nadam,2\n", "opt,epochs,momentum\nadam,2,n/a\n"):
        put("points.csv", text)
        assert lab("predict s.db points.csv --json")["points"][0]["params"] == ADAM


def test_the_cost_is_set_shown_and_changed(cli):
    put("space.toml", f'cost = "2 + epochs"\n{SPACE}')
    assert "cost of a trial is 2 + epochs" in cli("new s.db --space space.toml --reward y")
    assert cli("new t.db --space space.toml --reward y --cost epochs --json")["cost"] == "epochs"
    assert cli("update s.db --cost 3*epochs --json")["changed"] == {"cost": "'3*epochs'"}
    assert "above 0" in cli("update s.db --cost epochs-5", code=2)
    assert cli("status s.db --json")["cost"] == "3*epochs"
    assert cli("update s.db --space space.toml --json")["changed"] == {"cost": "'2 + epochs'"}


def test_a_batch_shares_what_same_names(lab):
    batch = lab("ask s.db -n 5 --same Epochs --same opt --json")
    assert len({(trial["params"]["epochs"], trial["params"]["opt"]) for trial in batch}) == 1
    assert "did you mean 'epochs'" in refused(lab, "ask s.db -n 2 --same epoch")


def template(*words):
    made = Template(["echo", *words], ["m", "k", "x"], ["trial"], {"m": "x > 1", "k": "x > 1"})
    made.check([])
    return made


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("--m={m} --x={x}", ["--x=0"]),
        ("-m{m} {x}", ["0"]),
        ("--m {m} data -x {x}", ["data", "-x", "0"]),
        ("--pair {m} {k} --x {x}", ["--x", "0"]),
        ("--pair={m},{k}", []),
        ("x={x} opt.m={m}", ["x=0"]),
        ("{m} {x}", ["", "0"]),
        ("--x {x} {m} end", ["--x", "0", "", "end"]),
        ("-- {m}", ["--", ""]),
    ],
)
def test_a_command_leaves_out_what_is_inactive(command, left):
    assert template(*command.split()).fill({"x": 0}) == ["echo", *left]
    values = {"x": 2, "m": 3, "k": 4}
    assert template(*command.split()).fill(values) == ["echo", *command.format(**values).split()]


@pytest.mark.parametrize(
    "words", [["-c", "train --m {m}"], ["--both={m},{x}"], ["--m", "{m}", "{x}"], ["-D", "m={m}"], ["out/{m}.txt"]]
)
def test_a_command_is_refused_where_that_would_change_the_rest(words):
    with pytest.raises(ValueError, match="cannot leave out m, which applies only when x > 1"):
        template(*words)
