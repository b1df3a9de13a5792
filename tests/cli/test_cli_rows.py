"""Rows are the same by identity, never by likeness: none is dropped or doubled, and a doubt names its option."""

import random

import pytest
from test_cli import fill, put, rows, save, trials
from test_cli_sheets import refused, rewards

import kernelbandits as kb

LOG = [(1, 70), (2, 91), (3, 72), (4, 71), (2, 61), (3, 69)]
COUNTS = "date,variant,visitors,orders\n"
TWO_DAYS = "{0},A,1200,40\n{0},B,1180,52\n{1},A,990,31\n{1},B,1010,44\n"


@pytest.fixture
def lab(cli):
    put("arms.csv", "x\n1\n2\n3\n4\n")
    cli("new s.db --arms arms.csv --reward y --seed 0")
    return cli


@pytest.fixture
def shop(cli):
    put("arms.csv", "variant\nA\nB\n")
    options = "--likelihood bernoulli --column n=visitors --column block=date --totals"
    cli(f"new s.db --arms arms.csv --reward orders {options}")
    return cli


def write(name, table, header="x,y"):
    put(name, "".join(f"{','.join(map(str, row))}\n" for row in [header.split(","), *table]))


def held():
    return [(trial.params["x"], trial.reward) for trial in trials()]


def counts():
    return [(trial.block, trial.n, round(trial.reward * trial.n)) for trial in trials()]


# Separate files.


@pytest.mark.parametrize("names", [("f.csv", "f.csv"), ("mon.csv", "tue.csv")])
@pytest.mark.parametrize("header", ["date,x,y", "visitor,x,y", "date,visitor,x,y"])
def test_a_second_day_with_its_own_dates_or_ids_is_new(lab, names, header):
    rng = random.Random(0)
    for name, day in zip(names, ("2031-05-17", "2031-05-18"), strict=True):
        table = [
            {"date": day, "visitor": f"{rng.getrandbits(24):x}", "x": rng.choice("12"), "y": int(rng.random() < 0.1)}
            for _ in range(200)
        ]
        write(name, [[row[column] for column in header.split(",")] for row in table], header)
        before = trials()
        assert [lab(f"tell s.db {name} --json")["told"] for _ in "12"] == [200, 0]
        assert trials()[: len(before)] == before


def test_ratings_of_another_weekday_are_new(lab):
    write("mon.csv", [("mon", 1, 7), ("mon", 2, 8), ("mon", 3, 6)], "shift,x,y")
    write("tue.csv", [("tue", 2, 8), ("tue", 4, 3)], "shift,x,y")
    lab("tell s.db mon.csv")
    lab("tell s.db tue.csv")
    assert rewards() == [7, 8, 6, 8, 3]


@pytest.mark.parametrize(("option", "total"), [("--force", 6), ("--matches skip", 3)])
def test_a_short_file_that_agrees_under_another_name_is_in_doubt(lab, option, total):
    for name in ("a.csv", "b.csv"):
        write(name, [(1, 0), (2, 1), (1, 0)])
    lab("tell s.db a.csv")
    message = refused(lab, "tell s.db b.csv")
    assert option in message and "--key" in message and "b.csv, row 2" in message
    lab(f"tell s.db b.csv {option}")
    for name in ("a.csv", "b.csv"):
        assert lab(f"tell s.db {name} --json")["duplicate"] == 3
    assert len(trials()) == total


@pytest.mark.parametrize("table", [LOG[::-1], LOG[:2] + LOG[3:], [(4, 55), *LOG]], ids=["sorted", "deleted", "on top"])
def test_rows_that_have_moved_are_in_doubt(lab, table):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    write("log.csv", [*table, (1, 33)])
    for options in ("", " --amend", " --no-amend"):
        assert "--matches skip" in refused(lab, "tell s.db log.csv" + options)
    lab("tell s.db log.csv --matches skip")
    write("log.csv", [*table, (1, 33), (1, 70)])
    lab("tell s.db log.csv")
    assert sorted(held()) == sorted([*{*LOG, *table}, (1, 33), (1, 70)])


def test_a_sorted_log_with_a_correction_does_not_gain_a_row(lab):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    write("log.csv", sorted((x, 19 if y == 91 else y) for x, y in LOG))
    assert "--amend" in refused(lab, "tell s.db log.csv --matches skip")
    lab("tell s.db log.csv --matches skip --amend")
    assert rewards() == [70, 19, 72, 71, 61, 69]


def test_numbering_the_rows_again_does_not_make_them_new(lab):
    write("log.csv", [(number, *row) for number, row in enumerate(LOG, 1)], "no,x,y")
    lab("tell s.db log.csv")
    write("log.csv", [(number, *row) for number, row in enumerate(LOG[::-1], 1)], "no,x,y")
    assert "--matches skip" in refused(lab, "tell s.db log.csv")


@pytest.mark.parametrize("order", [1, -1])
def test_the_date_of_an_export_does_not_make_its_rows_new(lab, order):
    table = [(x, y + 0.25) for x, y in LOG]
    write("a.csv", [("2031-05-17", *row) for row in table], "exported,x,y")
    write("b.csv", [("2031-05-18", *row) for row in table[::order]], "exported,x,y")
    lab("tell s.db a.csv")
    assert "--matches skip" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --matches skip")
    assert held() == table


def test_an_option_that_dates_a_grown_log_does_not_double_it(lab):
    write("log.csv", [(1, 0), (2, 1)])
    lab("tell s.db log.csv --time 1")
    write("log.csv", [(1, 0), (2, 1), (1, 0)])
    assert "--matches skip" in refused(lab, "tell s.db log.csv --time 2")
    lab("tell s.db log.csv --time 2 --matches skip")
    assert "--matches skip" in refused(lab, "tell s.db log.csv --time 2")
    assert [trial.time for trial in trials()] == [1, 1, 2]


def test_a_failure_in_another_block_is_another_failure(lab):
    for plate in (1, 2):
        write("plate.csv", [(1, "failed", plate), (2, 50 + plate, plate)], "x,y,block")
        for _ in "12":
            lab("tell s.db plate.csv")
    assert rewards() == [None, 51, None, 52]


# A log that goes on.


@pytest.mark.parametrize("name", ["log.csv", "fixed.csv"])
def test_a_row_corrected_to_the_value_of_another_is_a_correction(lab, name):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    write(name, [(2, 61) if row == (2, 91) else row for row in LOG])
    message = refused(lab, "tell s.db", name)
    assert "row 3: trial 1" in message and "--amend" in message
    lab("tell s.db --amend", name)
    assert rewards() == [70, 61, 72, 71, 61, 69]


@pytest.mark.parametrize("corrected", [[(1, 45)], [(2, 450)]])
def test_a_log_of_one_row_can_be_corrected(lab, corrected):
    write("log.csv", [(1, 450)])
    lab("tell s.db log.csv")
    write("log.csv", corrected)
    message = refused(lab, "tell s.db log.csv")
    assert "--amend" in message and "--force" in message
    lab("tell s.db log.csv --amend")
    assert held() == corrected


def test_a_table_of_corrections_alone_is_matched_by_its_settings(lab):
    write("log.csv", LOG[:4] + LOG[5:])
    lab("tell s.db log.csv")
    write("fix.csv", [(3, 5)])
    assert "several results" in refused(lab, "tell s.db fix.csv --amend")
    write("fix.csv", [(2, 19)])
    for _ in "12":
        lab("tell s.db fix.csv --amend")
    assert rewards() == [70, 19, 72, 71, 69]


def test_blank_rows_and_replicates_may_be_filled_in_later(lab):
    for table in ([(1, "", 7), (2, "", ""), (3, 5, "")], [(1, 7, 7), (2, 5, ""), (3, 5, 5), (3, 5, "")]):
        write("log.csv", table, "x,y 1,y 2")
        lab("tell s.db log.csv")
    assert sorted(held()) == [(1, 7), (1, 7), (2, 5), (3, 5), (3, 5), (3, 5)]


def test_replicates_beside_ids_are_known_in_any_order(lab):
    lab("ask s.db -n 2 --out b.csv")
    fill("b.csv", {"y 1": 1, "y 2": 0}, {"y 1": 0, "y 2": 0})
    lab("tell s.db b.csv")
    save("b.csv", rows("b.csv")[::-1])
    assert lab("tell s.db b.csv --json")["duplicate"] == 4
    fill("b.csv", {"y 2": 1})
    assert "--amend" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --amend")
    assert rewards() == [1, 0, 0, 1]


def test_a_log_saved_with_fewer_digits_is_the_same_and_one_rounded_number_is_a_correction(lab):
    table = [(1, 31.4159), (2, 27.1828), (3, 14.1421)]
    write("log.csv", table)
    lab("tell s.db log.csv")
    write("copy.csv", [(round(y, 1), x) for x, y in [*table, (4, 17.32)]], "Y,X")
    lab("tell s.db copy.csv")
    assert held() == [*table, (4, 17.3)]
    write("log.csv", [(1, 31.4), *table[1:]])
    assert "--amend" in refused(lab, "tell s.db log.csv")


def test_two_logs_grow_in_turn_and_are_not_doubled_when_joined(lab):
    logs = {"a.csv": LOG[:3], "b.csv": LOG[3:]}
    for length in (1, 2, 3):
        for name, table in logs.items():
            write(name, table[:length])
            lab("tell s.db", name)
    write("a.csv", [*LOG, (1, 33)])
    message = refused(lab, "tell s.db a.csv")
    assert "--matches add" in message and "--force" not in message
    lab("tell s.db a.csv --matches skip")
    assert sorted(held()) == sorted([*LOG, (1, 33)])


@pytest.mark.parametrize(("option", "total"), [("skip", 7), ("add", 8)])
def test_a_result_told_alone_may_turn_up_in_the_log(lab, option, total):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    lab("tell s.db --set x=1 --reward 33")
    write("log.csv", [*LOG, (1, 33)])
    assert f"--matches {option}" in refused(lab, "tell s.db log.csv")
    lab("tell s.db log.csv --matches", option)
    lab("tell s.db log.csv")
    assert len(trials()) == total


def test_a_log_does_not_undo_a_correction_that_was_made_elsewhere(lab):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    lab("tell s.db --trial 1 --reward 19 --amend")
    assert "change the rows to agree" in refused(lab, "tell s.db log.csv")


@pytest.mark.parametrize("log", [LOG, [(1, 0), (2, 1), (1, 0)]], ids=["distinct", "binary"])
def test_a_log_that_the_study_does_not_remember_goes_on(lab, log):
    with kb.Bandit.load("s.db") as bandit:  # as a program or an earlier release leaves it
        bandit.observe({"x": 4}, 5)
        for x, y in log:
            bandit.observe({"x": x}, y)
    write("log.csv", [*log, (1, 0)])
    if log is not LOG:
        assert "--matches skip" in refused(lab, "tell s.db log.csv")
    lab("tell s.db log.csv" + " --matches skip" * (log is not LOG))
    write("log.csv", [*log, (1, 0), (1, 0)])
    lab("tell s.db log.csv")
    assert held() == [(4, 5), *log, (1, 0), (1, 0)]


def test_a_log_that_the_study_does_not_remember_can_be_corrected(lab):
    with kb.Bandit.load("s.db") as bandit:
        for x, y in LOG:
            bandit.observe({"x": x}, y)
    write("log.csv", [*LOG[:-1], (3, 96)])
    assert "--amend" in refused(lab, "tell s.db log.csv")
    lab("tell s.db log.csv --amend")
    assert rewards() == [70, 91, 72, 71, 61, 96]


def test_what_is_remembered_of_a_log_grows_with_its_new_rows_alone(lab):
    for length in (100, 200, 200):
        write("log.csv", [(1 + row % 4, row) for row in range(length)])
        lab("tell s.db log.csv")
    with kb.Bandit.load("s.db") as bandit:
        assert [memo["runs"] for memo in bandit.overview().memos["logs"]] == [[[0, 0, 100]], [[100, 100, 100]]]


def test_an_export_with_a_corrected_setting_is_still_the_studys_own(lab):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    lab("export s.db --out e.csv")
    fill("e.csv", {"x": 4})
    assert "--amend" in refused(lab, "tell s.db e.csv")
    lab("tell s.db e.csv --amend")
    assert held() == [(4, 70), *LOG[1:]]


# Corrections to failures and times.


def test_a_result_is_corrected_to_a_failure(lab):
    write("log.csv", LOG)
    lab("tell s.db log.csv")
    write("log.csv", [(1, "failed"), *LOG[1:]])
    assert "--amend" in refused(lab, "tell s.db log.csv")
    lab("tell s.db log.csv --amend")
    assert lab("tell s.db log.csv --json")["duplicate"] == 6
    assert lab("tell s.db --trial 1 --failed --amend --json")["amended"] == 1
    assert [trial.state for trial in trials()[:3]] == ["failed", "failed", "told"]


def test_a_time_is_corrected(lab):
    write("log.csv", [(20, 1, 0), (2100, 2, 1)], "day,x,y")
    lab("tell s.db log.csv --column time=day")
    write("log.csv", [(20, 1, 0), (21, 2, 1)], "day,x,y")
    assert "time = 21" in refused(lab, "tell s.db log.csv --column time=day")
    lab("tell s.db log.csv --column time=day --amend")
    assert lab("tell s.db --trial 0 --time 19 --amend --json")["amended"] == 1
    assert [(trial.time, trial.reward) for trial in trials()] == [(19, 0), (21, 1)]


def test_a_sheet_with_times_counts_once(lab):
    lab("ask s.db --time 1 --out b.csv")
    fill("b.csv", {"y": 5, "day": 3})
    assert [lab("tell s.db b.csv --column time=day --json")["told"] for _ in "12"] == [1, 0]
    assert trials()[0].time == 3


# Keys.


def test_a_key_is_remembered_and_knows_rows_in_any_order(lab):
    write("a.csv", [("ann", 1, 0), ("bob", 1, 0)], "user,x,y")
    lab("tell s.db a.csv")
    write("b.csv", [("cy", 1, 0), ("ann", 1, 0)], "user,x,y")
    assert "--key" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --key user")
    write("c.csv", [("dee", 1, 0), ("bob", 1, 1)], "User,x,y")
    assert "trial 1" in refused(lab, "tell s.db c.csv")
    lab("tell s.db c.csv --amend")
    assert rewards() == [0, 1, 0, 0]


@pytest.mark.parametrize(("second", "problem"), [("r1", "the same as in row 2"), ("", "blank")])
def test_a_key_must_tell_every_row_apart(lab, second, problem):
    write("a.csv", [("r1", 1, 0), (second, 1, 0)], "run,x,y")
    assert problem in refused(lab, "tell s.db a.csv --key run")


def test_a_logs_own_numbering_may_be_its_key(lab):
    for numbers in ([1, 2], [3, 2]):
        write("a.csv", [(number, 1, 0) for number in numbers], "trial,x,y")
        lab("tell s.db a.csv --key trial")
    assert len(trials()) == 3


def test_a_row_with_the_id_and_the_settings_of_another_is_in_doubt(lab):
    write("a.csv", [("r1", 1, 31), ("r2", 2, 450)], "run,x,y")
    write("b.csv", [("r2", 2, 45), ("r3", 3, 52)], "run,x,y")
    lab("tell s.db a.csv")
    assert "--key run --amend" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --key run --amend")
    assert rewards() == [31, 45, 52]


# Pending trials.


@pytest.mark.parametrize(("option", "pending"), [("--pending", 1), ("--past", 3)])
def test_rows_at_the_settings_of_pending_trials_are_in_doubt(cli, option, pending):
    put("space.toml", "[parameters]\nx = {low = 1, high = 9}\n")
    cli("new s.db --space space.toml --reward y --seed 0")
    asked = [trial["params"]["x"] for trial in cli("ask s.db -n 3 --json")]
    write("log.csv", [(f"{asked[2]:.2f}", 31), (f"{asked[0]:.2f}", 45)])
    assert option in refused(cli, "tell s.db log.csv")
    assert cli("tell s.db log.csv --json", option)["pending"] == pending
    assert cli("tell s.db log.csv --json")["duplicate"] == 2
    assert rewards() == ([45, None, 31] if option == "--pending" else [None] * 3 + [31, 45])


def test_a_row_that_lost_its_id_is_in_doubt_beside_rows_that_have_theirs(lab):
    lab("ask s.db -n 2 --out b.csv")
    fill("b.csv", {"y": 31}, {"y": 45, "trial": "", "check": ""})
    assert "--no-pending" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --no-pending")
    assert rewards() == [31, None, 45]


# Counts.


@pytest.mark.parametrize(
    "spelling",
    ["3/{}/2031", "{}/03/2031", "{}.03.2031", "{}-Mar-31", "2031/3/{}", "2031-03-{} 00:00:00", "Mar {} 2031"],
)
def test_a_day_is_the_same_in_any_spelling(shop, spelling):
    put("a.csv", COUNTS + TWO_DAYS.format("2031-03-14", "2031-03-15"))
    shop("tell s.db a.csv")
    put("b.csv", COUNTS + f"{spelling.format(15)},A,990,31\n{spelling.format(16)},B,900,30\n")
    shop("tell s.db b.csv")
    assert counts()[4:] == [("2031-03-16", 900, 30)]


@pytest.mark.parametrize("days", [("2031-03-14", "14-Mar"), ("14 March", "3/14/2031"), ("2031-03-14", "47921")])
def test_a_restated_day_is_known_without_its_year_or_by_its_serial_number(shop, days):
    put("a.csv", f"{COUNTS}{days[0]},A,1200,40\n")
    put("b.csv", f"{COUNTS}{days[1]},A,1210,42\n")
    shop("tell s.db a.csv")
    assert "--amend" in refused(shop, "tell s.db b.csv")


def test_an_ambiguous_day_is_refused_only_where_it_matters(shop):
    put("a.csv", COUNTS + "3/4/2031,A,1200,40\n")
    for _ in "12":
        shop("tell s.db a.csv")
    put("b.csv", COUNTS + "2031-05-06,A,990,31\n")
    shop("tell s.db b.csv")
    put("c.csv", COUNTS + "5/6/2031,A,990,31\n")
    assert "--dates mdy" in refused(shop, "tell s.db c.csv")
    assert shop("tell s.db c.csv --dates mdy --json")["duplicate"] == 1
    put("d.csv", COUNTS + "6/5/2031,A,990,31\n2031-03-04,A,1200,40\n")
    shop("tell s.db d.csv")
    assert [block for block, *_ in counts()] == ["3/4/2031", "2031-05-06", "2031-06-05"]


def test_a_restated_day_is_a_correction(shop):
    put("mon.csv", COUNTS + TWO_DAYS.format("2031-03-14", "2031-03-15"))
    shop("tell s.db mon.csv")
    put("tue.csv", COUNTS + "2031-03-15,A,990,33\n2031-03-15,B,1012,47\n2031-03-16,A,990,31\n")
    message = refused(shop, "tell s.db tue.csv")
    assert "31 in 990" in message and "33 in 990" in message and "--amend" in message
    shop("tell s.db tue.csv --amend")
    assert counts()[2:] == [("2031-03-15", 990, 33), ("2031-03-15", 1012, 47), ("2031-03-16", 990, 31)]


def test_a_restated_day_whose_date_is_a_mere_note_is_in_doubt(lab):
    write("mon.csv", [("2031-03-14", 1, 0.5, 900), ("2031-03-15", 1, 0.6, 800)], "date,x,y,n")
    write("tue.csv", [("2031-03-15", 1, 0.7, 810), ("2031-03-16", 1, 0.4, 700)], "date,x,y,n")
    lab("tell s.db mon.csv")
    assert "--key date --key x --amend" in refused(lab, "tell s.db tue.csv")
    lab("tell s.db tue.csv --key date --key x --amend")
    assert rewards() == [0.5, 0.7, 0.4]


def test_a_mistyped_day_is_a_correction_and_the_same_counts_on_another_day_are_new(shop):
    put("log.csv", COUNTS + TWO_DAYS.format("2031-03-14", "2031-03-25"))
    shop("tell s.db log.csv")
    put("log.csv", COUNTS + TWO_DAYS.format("2031-03-14", "2031-03-15"))
    assert "--amend" in refused(shop, "tell s.db log.csv")
    shop("tell s.db log.csv --amend")
    put("log.csv", COUNTS + TWO_DAYS.format("2031-03-16", "2031-03-17"))
    shop("tell s.db log.csv --amend")
    assert [block[-2:] for block, *_ in counts()[::2]] == ["14", "15", "16", "17"]


def test_two_counts_of_one_day_need_something_to_tell_them_apart(shop):
    put("log.csv", COUNTS + "2031-03-14,A,1200,40\n" * 2)
    assert "--force" in refused(shop, "tell s.db log.csv")
    put("log.csv", "device," + COUNTS + "phone,2031-03-14,A,1200,40\ndesk,2031-03-14,A,300,9\n")
    assert [shop("tell s.db log.csv --json")["told"] for _ in "12"] == [2, 0]
    put("log.csv", "device," + COUNTS + "desk,2031-03-14,A,300,10\n")
    shop("tell s.db log.csv --amend")
    assert [total for *_, total in counts()] == [40, 10]


def running_totals(days):
    return COUNTS + "".join(f"2031-03-0{day},{arm},{1000 * day},{day * (30 + day)}\n" for day in days for arm in "AB")


@pytest.mark.parametrize("order", [1, -1])
def test_running_totals_are_refused_or_read_as_such(shop, order):
    put("log.csv", running_totals([1, 2, 3][::order]))
    assert "--cumulative" in refused(shop, "tell s.db log.csv")
    shop("tell s.db log.csv --cumulative")
    assert shop("tell s.db log.csv --json")["duplicate"] == 6
    put("today.csv", running_totals([4]))
    shop("tell s.db today.csv")
    assert sorted(set(counts())) == [(f"2031-03-0{day}", 1000, 29 + 2 * day) for day in (1, 2, 3, 4)]
    put("today.csv", COUNTS + "2031-03-05,A,1000,39\n")
    assert "--no-cumulative" in refused(shop, "tell s.db today.csv")
    shop("tell s.db today.csv --no-cumulative")
    assert counts()[-1] == ("2031-03-05", 1000, 39)


def test_running_totals_that_come_a_day_at_a_time_can_be_put_right(shop):
    for day in (1, 2):
        put("today.csv", running_totals([day]))
        shop("tell s.db today.csv")
    put("today.csv", running_totals([3]))
    assert "running totals" in refused(shop, "tell s.db today.csv")
    assert "--cumulative --amend" in refused(shop, "tell s.db today.csv --cumulative")
    put("all.csv", running_totals([1, 2, 3]))
    shop("tell s.db all.csv --cumulative --amend")
    assert [(n, total) for _, n, total in counts()[::2]] == [(1000, 31), (1000, 33), (1000, 35)]


@pytest.mark.parametrize(
    ("header", "option"),
    [("date,variant,users,orders", "--column n=users"), ("day,variant,visitors,orders", "--column block=day")],
)
def test_a_column_that_the_study_reads_must_be_there(shop, header, option):
    put("log.csv", f"{header}\n2031-03-14,A,1200,1\n")
    assert option.partition("=")[0] in refused(shop, "tell s.db log.csv")
    shop(f"tell s.db log.csv {option}")
    assert counts() == [("2031-03-14", 1200, 1)]


def test_counts_that_were_named_once_are_not_forgotten(lab):
    write("a.csv", [(1, 0.5, 900)], "x,y,users")
    write("b.csv", [(2, 0.7, 12)], "x,y,users")
    lab("tell s.db a.csv --column n=users")
    assert "--column n=users" in refused(lab, "tell s.db b.csv")


@pytest.mark.parametrize(
    "lines", ['A,"12,450","1,204"\n,B,980,41', "A,12.450,1.204\n,B,980,41", 'A,"12,450",1204\n,B,980,41']
)
def test_counts_may_group_their_thousands(shop, lines):
    put("log.csv", f"{COUNTS}2031-03-14,{lines}\n")
    shop("tell s.db log.csv --fill-down")
    assert counts() == [("2031-03-14", 12450, 1204), ("2031-03-14", 980, 41)]


# Blanks.


@pytest.mark.parametrize(
    ("options", "second"), [(["--fill-down"], "2031-03-14"), (["--block", "extra"], "extra"), (["--block", ""], None)]
)
def test_a_blank_among_blocks_is_refused_until_it_is_given_a_meaning(shop, options, second):
    put("log.csv", COUNTS + "2031-03-14,A,1200,40\n,B,1180,52\n2031-03-15,A,990,31\n")
    message = refused(shop, "tell s.db log.csv")
    assert "row 3, column 'date'" in message and options[0] in message
    for _ in "12":
        shop("tell s.db log.csv", *options)
    assert [block for block, *_ in counts()] == ["2031-03-14", second, "2031-03-15"]


def test_a_blank_among_times_is_refused_or_filled_down(lab):
    write("log.csv", [("3/14/2031", 1, 5), ("", 2, 6), ("3/16/2031", 1, 7)], "date,x,y")
    assert "--fill-down" in refused(lab, "tell s.db log.csv --column time=date")
    lab("tell s.db log.csv --column time=date --fill-down")
    assert [round(trial.time - trials()[0].time) for trial in trials()] == [0, 0, 2]


def test_an_option_fills_the_blanks_of_an_ingredient(cli):
    put("space.toml", "[parameters]\ncement = {low = 0, high = 500}\nclay = {low = 0, high = 200}\n")
    cli("new s.db --space space.toml --reward y")
    write("log.csv", [(500, "", 51), (400, 100, 47)], "cement,clay,y")
    assert "--set clay=VALUE" in refused(cli, "tell s.db log.csv")
    for _ in "12":
        cli("tell s.db log.csv --set clay=0")
    assert [trial.params["clay"] for trial in trials()] == [0, 100]


@pytest.mark.parametrize("column", ["sd", "sem"])
def test_the_scatter_of_one_pull_is_not_an_error_of_zero(lab, column):
    write("log.csv", [(1, 6.4, 1.8, 4), (2, 7.2, 1.2, 4), (3, 9.0, 0, 1)], f"x,y,{column},n")
    lab("tell s.db log.csv")
    point = lab("predict s.db --set x=3 --json")["points"][0]
    assert trials()[2].sem is None and point["upper"] - point["lower"] > 1


def test_an_exact_result_stays_exact_in_an_export(lab):
    with kb.Bandit.load("s.db") as bandit:
        bandit.observe({"x": 1}, 5, sem=0)
        bandit.observe({"x": 2}, 6, n=3)
    lab("export s.db --out e.csv")
    lab("new t.db --arms arms.csv --reward y")
    lab("tell t.db e.csv")
    assert trials("t.db") == trials()


# Several metrics, and descriptors.


@pytest.mark.parametrize(
    ("header", "cells", "options", "expected"),
    [
        ("y 1,y 2,cost", "31,33,80", "", [{"y": 31, "cost": 80}, {"y": 33}]),
        ("y 1,y 2,cost 1,cost 2", "31,33,80,82", "", [{"y": 31, "cost": 80}, {"y": 33, "cost": 82}]),
        ("y,a,b", "31,80,82", "--column cost=a --column cost=b", [{"y": 31, "cost": 80}, {"cost": 82}]),
    ],
)
def test_a_metric_may_have_replicates(cli, header, cells, options, expected):
    put("arms.csv", "x\n1\n2\n")
    cli("new s.db --arms arms.csv --metric y --metric cost --objective y")
    put("log.csv", f"x,{header}\n1,{cells}\n")
    for _ in "12":
        cli(f"tell s.db log.csv {options}")
    assert [trial.metrics for trial in trials()] == expected


@pytest.mark.parametrize("arms", ["A,120,1\nB,145,1\nC,170,1", "A,120,1\nB,145,1\nA,120,2\nB,145,2"])
def test_a_changed_name_never_keeps_the_old_descriptor(cli, arms):
    put("arms.csv", f"ligand,angle,x\n{arms}\n")
    cli("new s.db --arms arms.csv --reward y")
    cli("ask s.db --only ligand=A --only x=1 --out b.csv")
    fill("b.csv", {"y": 31})
    cli("tell s.db b.csv")
    fill("b.csv", {"ligand": "B"})
    cli("tell s.db b.csv --amend")
    assert trials()[0].params == {"ligand": "B", "angle": 145, "x": 1}
    assert cli("tell s.db b.csv --json")["duplicate"] == 1
    write("log.csv", [("B", 120, 1, 45)], "ligand,angle,x,y")
    assert "column 'angle'" in refused(cli, "tell s.db log.csv")


def test_a_mistyped_category_of_an_asked_trial_is_refused_until_it_is_confirmed(cli):
    put("arms.csv", "solvent,t\nwater,1\nethanol,1\nwater,2\nethanol,2\n")
    cli("new s.db --arms arms.csv --reward y --seed 0")
    cli("ask s.db")
    put("sheet.csv", "trial,solvent,y\n0,ethnol,5\n")
    assert "'ethanol'? If that value was really used, add --outside" in refused(cli, "tell s.db sheet.csv")
    for _ in range(2):
        cli("tell s.db sheet.csv --outside")
    assert [trial.params["solvent"] for trial in trials()] == ["ethnol"]


@pytest.mark.parametrize("names", [("monday.csv", "tuesday.csv"), ("log.001", "log.002")])
def test_a_day_that_begins_with_the_zeros_of_another_is_in_doubt(cli, names):
    zeros = [(x, 0) for x in range(12)]
    write("arms.csv", [(x,) for x in range(12)], "x")
    cli("new s.db --arms arms.csv --reward y --seed 0")
    write(names[0], zeros)
    write(names[1], [*zeros, (0, 1)])
    cli(f"tell s.db {names[0]}")
    assert "--force" in refused(cli, f"tell s.db {names[1]}")


def test_running_totals_by_named_periods_are_refused_newest_first(shop):
    put("log.csv", COUNTS + "".join(f"week {week},A,{1000 * week},{30 * week}\n" for week in range(8, 0, -1)))
    assert "running totals" in refused(shop, "tell s.db log.csv")
    assert "oldest first" in refused(shop, "tell s.db log.csv --cumulative")


def test_fractions_after_plain_percentages_are_refused(lab):
    write("a.csv", [(1, 45), (2, 62), (3, 48)])
    write("b.csv", [(1, 0.47), (2, 0.64)])
    lab("tell s.db a.csv")
    assert "may be a fraction" in refused(lab, "tell s.db b.csv")
    lab("tell s.db b.csv --percent fraction")
    assert held()[3:] == [(1, 0.47), (2, 0.64)]
