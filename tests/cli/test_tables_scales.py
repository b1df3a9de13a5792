"""A study remembers how its columns are written, and holds later tables and options to that."""

import shlex

import pytest
from test_cli import put, trials

import kernelbandits as kb


@pytest.fixture
def study(cli):
    put("arms.csv", "x,y\n" + "".join(f"{x},\n" for x in range(1, 10)))
    cli("new s.db --arms arms.csv --reward y")
    return cli


@pytest.fixture(params=["table", "option"])
def tell(study, request):
    """Tells one result at a new arm, in a table or as --reward."""

    def run(cell, *options, code=0):
        x = len(trials()) + 1
        put("t.csv", f"x,y\n{x},{cell}\n")
        words = ["t.csv"] if request.param == "table" else ["--set", f"x={x}", "--reward", cell]
        return study("tell s.db", *words, *options, code=code)

    return run


def rewards():
    return [trial.reward for trial in trials()]


def box(cli, parameters):
    put("space.toml", f"[parameters]\n{parameters}\n")
    cli("new s.db --space space.toml --reward y")


def log(cli, text, *options, code=0):
    put("log.csv", text)
    return cli("tell s.db log.csv", *options, code=code)


@pytest.mark.parametrize(
    ("first", "second", "reading", "third", "expected"),
    [
        ("85%", "40", "implied", "52", [0.85, 0.4, 0.52]),
        ("100%", "40", "implied", "7%", [1, 0.4, 0.07]),
        ("3%", "0.5", "implied", "0.9", [0.03, 0.005, 0.009]),
        ("85%", "0.4", "fraction", "0.5", [0.85, 0.4, 0.5]),
        ("31", "85%", "number", "0.5%", [31, 85, 0.5]),
        ("0.9", "80%", "fraction", "70%", [0.9, 0.8, 0.7]),
        ("0.85", "45", "implied", "50", [0.85, 0.45, 0.5]),
        ("0.85", "45", "fraction", "90", [0.85, 45, 90]),
    ],
)
def test_a_change_is_refused_until_it_is_settled_once(tell, first, second, reading, third, expected):
    tell(first)
    assert f"--percent {reading}" in tell(second, code=2)
    tell(second, "--percent", reading)
    tell(third)
    assert rewards() == expected


def test_a_settled_choice_does_not_let_the_other_scale_in(tell):
    tell("85%")
    assert "holds 85% as 0.85" in tell("40", "--percent", "number", code=2)
    tell("40", "--percent", "implied")
    assert "0.86 may be a fraction" in tell("0.86", code=2)
    tell("0.86", "--percent", "fraction")
    assert "45 may be a percentage" in tell("45", code=2)


def test_one_percentage_among_fractions_is_refused(study):
    log(study, "x,y\n1,85%\n2,0.4\n", "--percent", "fraction")
    assert "row 4, column 'y': 45 may be a percentage" in log(study, "x,y\n3,0.5\n4,0.6\n5,45\n", code=2)


def test_ordinary_numbers_need_no_option(tell):
    for cell in ("0.5", "3", "120", "0.01", "-7", "0"):
        tell(cell)
    assert rewards() == [0.5, 3, 120, 0.01, -7, 0]


def test_results_that_came_with_no_record_are_compared_by_size(tell):
    with kb.Bandit.load("s.db") as bandit:
        bandit.observe({"x": 1}, 31)
    assert "--percent number" in tell("85%", code=2)


def test_a_dry_run_and_a_refusal_leave_no_record(study):
    log(study, "x,y\n1,85%\n", "--dry-run")
    log(study, "x,y\n1,85%\ntwo,5%\n", code=2)
    log(study, "x,y\n1,40\n")
    assert rewards() == [40]


def test_a_unit_is_remembered_from_whatever_shows_it_first(tell):
    tell("0.5 mg")
    tell("45 mg")
    tell("52")
    assert "the study counts in mg" in tell("3 g", code=2)
    assert "the study counts in mg" in tell("3 g", "--unit", "g", code=2)


def test_a_unit_after_plain_numbers_is_settled_once(tell):
    tell("31")
    assert "--unit mg" in tell("45 mg", code=2)
    tell("45 mg", "--unit", "mg")
    tell("52 mg")
    assert rewards() == [31, 45, 52]


@pytest.mark.parametrize(("cell", "options", "told"), [("85%", "", None), ("", "--percent number", 40)])
def test_new_remembers_how_its_table_writes_the_reward(cli, cell, options, told):
    put("arms.csv", f"x,y\n1,{cell}\n2,\n")
    cli(f"new s.db --arms arms.csv --reward y {options}")
    cli("tell s.db --set x=2 --reward", "40%" if told else "40", code=0 if told else 2)
    assert rewards() == ([told] if told else [])


@pytest.mark.parametrize("header", ["x", "x,y"])
def test_percent_number_for_the_arms_holds_for_results_that_are_yet_to_come(cli, header):
    put("arms.csv", f"{header}\n5%\n10%\n")
    cli("new s.db --arms arms.csv --reward y --percent number")
    cli("tell s.db --set x=5% --reward 85%")
    assert (trials()[0].params, rewards()) == ({"x": 5}, [85])


def test_an_export_is_read_as_the_study_holds_it(study):
    log(study, "x,y\n1,85%\n2,40\n", "--percent", "implied")
    study("ask s.db")
    export = study("export s.db")
    assert "may be a percentage" in log(study, export.rstrip() + "52\n", code=2)
    log(study, export.rstrip() + "52%\n")
    assert rewards() == [0.85, 0.4, 0.52]


def test_errors_follow_the_remembered_reading_and_counts_do_not(study):
    assert "--sem 2 is ambiguous" in study("tell s.db --set x=1 --reward 85% --sem 2", code=2)
    study("tell s.db --set x=1 --reward 85% --sem 2 --percent implied")
    log(study, "x,y,sem\n2,40,3\n")
    log(study, "x,y,n\n3,12,24\n", "--totals")
    assert [(trial.reward, trial.sem) for trial in trials()] == [(0.85, 0.02), (0.4, 0.03), (0.5, None)]


def test_each_metric_has_a_scale_of_its_own(cli):
    put("arms.csv", "x\n1\n2\n3\n")
    cli("new s.db --arms arms.csv --metric y --metric cost --objective y")
    log(cli, "x,y,cost\n1,85%,12\n")
    assert "--percent y=implied" in cli("tell s.db --set x=2 --metric y=40 --metric cost=15", code=2)
    assert "every metric" in log(cli, "x,y,cost\n2,40,15\n", "--percent", "implied", code=2)
    log(cli, "x,y,cost\n2,40,15\n", "--percent", "y=implied")
    cli("tell s.db --set x=3 --metric y=52 --metric cost=9")
    assert [trial.metrics for trial in trials()[1:]] == [{"y": 0.4, "cost": 15}, {"y": 0.52, "cost": 9}]


@pytest.mark.parametrize("first", ["tell s.db log.csv", "tell s.db --set 't=30 min' --reward 5"])
def test_an_inputs_unit_is_remembered(cli, first):
    box(cli, "t = {low = 1, high = 180}")
    put("log.csv", "t,y\n30 min,5\n")
    cli("", *shlex.split(first))
    assert "the study counts in min" in log(cli, "t,y\n2 h,9\n", code=2)
    for line in ("tell s.db --reward 9 --set", "predict s.db --set"):
        assert "the study counts in min" in cli(line, "t=2 h", code=2)
    cli("tell s.db --reward 9 --set", "t=120 minutes")
    assert [trial.params["t"] for trial in trials()] == [30, 120]


def test_an_inputs_unit_after_plain_numbers_is_settled_once(cli):
    box(cli, "t = {low = 1, high = 180}")
    log(cli, "t,y\n30,5\n")
    assert "--unit t=h" in log(cli, "t,y\n2 h,9\n", code=2)
    log(cli, "t,y\n45 min,9\n", "--unit", "t=min")
    log(cli, "t,y\n50 min,8\n")
    assert len(trials()) == 3


def test_a_name_may_give_the_unit(cli):
    box(cli, "minutes = {low = 1, high = 180}")
    assert "row 2, column 'minutes'" in log(cli, "minutes,y\n2 h,9\n", code=2)


@pytest.mark.parametrize(("reading", "values"), [("number", [7, 8, 9]), ("fraction", [0.07, 0.08, 0.09])])
def test_an_inputs_percent_sign_is_settled_once(cli, reading, values):
    box(cli, "salt = {low = 0, high = 10}")
    log(cli, "salt,y\n7%,1\n", "--percent", reading)
    log(cli, "salt,y\n8%,2\n")
    cli("tell s.db --set salt=9% --reward 3")
    assert [trial.params["salt"] for trial in trials()] == values
    log(cli, "salt,y\n6,4\n", code=2 if reading == "fraction" else 0)
