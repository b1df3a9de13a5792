"""Vectors, numbers with no range, ids, missing values and durations, in space files, options and sheets."""

import datetime
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from test_cli import fill, put, rows, save, trials

import kernelbandits as kb

SPACE = """
[context]
user = { size = 3 }
age = { type = "real" }
shop = { other = true }
tier = ["gold", "new"]
"""
ITEMS = 'item,emb\na,"[0.123456789, 1]"\nb,"[0.987654321, 1]"\nc,"[0.5, 1]"\n'
HEADER = "item,user,age,shop,tier,y\n"
NOTHING = dict.fromkeys(["user", "age", "shop", "tier"])


@pytest.fixture
def shop(cli):
    put("space.toml", SPACE)
    put("items.csv", ITEMS)
    cli.created = cli("new s.db --arms items.csv --space space.toml --reward y --seed 0")
    return cli


def contexts(name="s.db"):
    return [trial.context for trial in trials(name)]


def test_new_describes_each_input_once(shop):
    assert [" ".join(line.split()) for line in shop.created.splitlines()[2:]] == [
        "emb a vector of 2 numbers",
        "user context; a vector of 3 numbers",
        "age context; numbers with no range",
        "shop context; any value",
        "tier context; 2 choices: 'gold', 'new'",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = { size = 3 }", "cannot be searched"),
        ("x = {}", "give it a range"),
        ("x = { low = 1 }", "lacks the key 'high'"),
        ("x = { other = true }", "leave out other"),
        ("x = [1, 2]\n[context]\nu = { type = 'vector' }", "lacks the key 'size'"),
        ("x = [1, 2]\n[context]\nu = { size = 5000 }", "4,?096"),
    ],
)
def test_a_bad_space_file_is_refused(cli, text, message):
    put("space.toml", f"[parameters]\n{text}\n")
    assert re.search(message, cli("new s.db --space space.toml --reward y", code=2))


def test_options_give_every_kind(shop):
    shop("ask s.db --context user=[1,2,null] --context age=1e6 --context shop=007 --context tier=gold")
    shop("ask s.db --context user=1,2,3 --context age= --context shop=7")
    assert "taken as missing: tier" in shop.err
    shop("tell s.db --set item=b --reward 1 --context user= --context age=NA --context shop= --context tier=")
    assert contexts() == [
        {"user": [1, 2, None], "age": 1e6, "shop": "007", "tier": "gold"},
        NOTHING | {"user": [1, 2, 3], "shop": 7},
        NOTHING,
    ]
    assert "must have 3 numbers, got 2" in shop("ask s.db --context user=1,2", code=2)
    assert "holds 'inf'" in shop("ask s.db --context user=1,2,inf", code=2)
    assert "did you mean 'user'" in shop("ask s.db --context usr=1,2,3", code=2)
    assert "add --context user=VALUE" in shop("ask s.db", code=2)


@pytest.mark.parametrize(
    "cell",
    [
        "[0.5, -1, 2e-3]",
        "[ 0.5 -1.\n 0.002]",
        "{0.5,-1,0.002}",
        "0,5; -1; 0,002",
        "[np.float64(0.5), np.int64(-1), 0.002]",
    ],
)
def test_a_list_cell_is_read_as_programs_write_it(shop, cell):
    put("log.csv", f'{HEADER}a,"{cell}",1,1,new,1\n')
    shop("tell s.db log.csv")
    assert contexts()[0]["user"] == [0.5, -1, 0.002]


def test_a_log_needs_no_vector_of_an_arm_and_may_have_gaps(shop):
    put(
        "log.csv",
        "item,user,User 1,User 2,User 3,age,shop,tier,y\n"
        "a,ann,1,2,3,30,007,gold,1\nb,bo,,,,,,,2\nc,cy,1,NA,3,NA,7.0,NA,3\n"
        "c,di,1,2,3,4,7,new,4\nc,ed,1,2,3,4,NA,new,5\n",
    )
    shop("tell s.db log.csv")
    assert "taken as missing: user in 1 row, age in 2 rows, shop in 1 row, tier in 2 rows" in shop.err
    assert [trial.arm for trial in trials()] == [0, 1, 2, 2, 2]
    assert contexts()[1:3] == [NOTHING, NOTHING | {"user": [1, None, 3], "shop": 7}]
    assert [context["shop"] for context in contexts()] == ["007", None, 7, 7, "NA"]
    assert shop("tell s.db log.csv --json")["duplicate"] == 5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HEADER + 'a,"[1, 2]",1,1,new,1', "row 2, column 'user': the vector must have 3 numbers, got 2"),
        (HEADER + "a,[1 ... 2],1,1,new,1", "cut short"),
        (HEADER + "a,[1 2 inf],1,1,new,1", "holds 'inf'"),
        (HEADER + "a,[1 2 3],inf,1,new,1", "column 'age': 'inf' is not a finite number"),
        (HEADER + "a,[1 2 3],5%,1,new,1", "this input has no range"),
        (HEADER + "a,[1 2 3],1,1.23457E+15,new,1", "a spreadsheet has shortened"),
        (HEADER + "a,[1 2 3],1,1,gol,1", "did you mean 'gold'"),
        ("item,user_0,user_1,age,shop,tier,y\na,1,2,1,1,new,1", "got 2 columns"),
        ("item,age,shop,tier,y\na,1,1,new,1", "there is no column 'user'"),
        ("item,user,shop,tier,y\na,[1 2 3],1,new,1", "there is no column 'age'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(shop, table, message):
    put("log.csv", table)
    assert message in shop("tell s.db log.csv", code=2)
    assert not trials()


def test_a_blank_context_is_ambiguous_where_blocks_are_filled_down(shop):
    put("log.csv", "block,item,user,age,shop,tier,y\nMon,a,[1 2 3],30,1,new,1\n,b,[1 2 3],,1,new,2\n")
    assert "missing or the same as above" in shop("tell s.db log.csv --fill-down", code=2)
    shop("tell s.db log.csv --fill-down --context age=")
    assert [context["age"] for context in contexts()] == [30, None]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_export_reads_back_whole(shop, suffix):
    given = [{"user": [1 / 3, None, 1e-9], "shop": "007", "age": -1e9}, {"shop": 7}, {"shop": "=1+1"}, {"shop": ""}, {}]
    with kb.Bandit.load("s.db") as bandit:
        for number, context in enumerate(given):
            bandit.observe(number % 3, number + 0.25, context=context, notes={"user_3": "x"})
    shop(f"export s.db --out all.{suffix}")
    shop(f"export s.db --out all.{suffix}")
    assert shop(f"tell s.db all.{suffix} --json")["duplicate"] == len(given)
    shop("new t.db --arms items.csv --space space.toml --reward y")
    shop(f"tell t.db all.{suffix}")
    assert trials("t.db") == trials()


def test_a_row_with_an_id_keeps_its_context(shop):
    shop(
        "ask s.db -n 3 --only item=a --out b.csv --context age=3 --context shop=7 "
        "--context user=0.123456,0.00004,-7.654321"
    )
    assert list(rows("b.csv")[0])[2:-1] == [
        "item",
        "emb_0",
        "emb_1",
        "user_0",
        "user_1",
        "user_2",
        "age",
        "shop",
        "tier",
    ]
    asked = contexts()
    fill("b.csv", {"y": 1, "user_1": 0.5})
    assert "its user cannot be changed" in shop("tell s.db b.csv", code=2)
    rounded = {"user_0": 0.1235, "user_1": 0, "user_2": -7.6543, "emb_0": 0.1235, "y": 1}
    blank = dict.fromkeys(["user_0", "user_1", "user_2", "age", "shop"], "") | {"y": 2}
    fill("b.csv", rounded, rounded | blank, rounded | {"item": "b", "user_0": "", "shop": "'7", "y": 3})
    assert shop("tell s.db b.csv --json")["changed"] == 1
    assert contexts() == asked
    assert [trial.arm for trial in trials()] == [0, 0, 1]


def test_a_log_that_was_saved_with_fewer_digits_is_not_told_twice(cli):
    put("space.toml", "[parameters]\nx = [1, 2]\n[context]\nu = { size = 40 }")
    cli("new s.db --space space.toml --reward y")
    users = np.random.default_rng(0).normal(size=(21, 40)) / 20
    for count, form in ((20, "{!r}"), (21, "{:.4f}")):
        numbers = [{f"u_{i}": form.format(number) for i, number in enumerate(user)} for user in users[:count].tolist()]
        save("log.csv", [{"x": 1, "y": row % 2, **user} for row, user in enumerate(numbers)])
        counts = cli("tell s.db log.csv --json")
    assert (counts["told"], counts["duplicate"]) == (1, 20)


def test_new_finds_contexts_in_a_log(cli):
    put("log.csv", "item,u_0,u_1,v,age,y\na,1,2,[1 2 3],NA,1\nb,3,4,,20,2\na,5,6,[4 5 6],,3\nb,7,8,[7 8 9],40,4\n")
    made = cli("new s.db --arms log.csv --reward y --context u --context v --context age --json")
    assert made["arms"] == 2
    assert made["context"] == {
        "age": "numbers from 20 to 40",
        "u": "a vector of 2 numbers",
        "v": "a vector of 3 numbers",
    }
    cli("tell s.db log.csv")
    assert contexts()[1] == {"age": 20, "u": [3, 4], "v": None}
    put("space.toml", "[context]\nu = { size = 2 }\nv = { size = 3 }\nage = {}")
    assert list(cli("new t.db --arms log.csv --reward y --space space.toml --json")["parameters"]) == ["item"]


def test_arms_with_vectors_are_listed_added_and_chosen(shop):
    put("more.csv", "item,emb\nd,[2 2]\na,[0.1235 1]\n")
    assert shop("arms s.db --add more.csv --json")["added"] == 1
    assert shop("arms s.db").splitlines()[::4] == ["arm,item,emb_0,emb_1,retired", "3,d,2.0,2.0,False"]
    put("some.csv", "emb\n[2 2]\n")
    for choice in ("--available some.csv", "--only emb=2,2"):
        assert shop(f"ask s.db {choice} --context age=1 --json")[0]["params"] == {"item": "d", "emb": [2, 2]}
    shop("allocate s.db --context user=1,2,3 --out shares.csv")
    assert rows("shares.csv")[0]["user_2"] == "3.0"


def test_predictions_give_the_vectors_of_arms(shop):
    put("points.csv", "item,remark\nc,new\n")
    for _ in range(2):  # the second replaces the first
        shop("predict s.db points.csv --context age=1 --out p.csv")
    assert rows("p.csv")[0]["emb_0"] == "0.5"


def test_run_passes_a_vector_as_json(shop):
    put("f.py", "import json, sys\nprint(sum(json.loads(sys.argv[2])))")
    shop("run s.db --rounds 1 --context user=1,2,4 --", sys.executable, "f.py", "{item}", "{user}")
    assert trials()[0].reward == 7


def test_a_screen_gets_a_long_vector_abridged(cli, monkeypatch):
    put("space.toml", "[parameters]\nx = [1, 2]\n[context]\nu = { size = 384 }")
    cli("new s.db --space space.toml --reward y")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("ask s.db --context", f"u={json.dumps(list(range(384)))}")
    cli("tell s.db --trial 0 --reward 1")
    for text in (shown, cli("status s.db")):
        assert "[0, 1, 2, … 384 numbers]" in text
        assert len(text) < 1500
    cli("report s.db")
    assert "u = [0, 1, 2, … 384 numbers]" in Path("report.html").read_text(encoding="utf-8")


def test_expire_after_takes_a_duration(cli):
    def window():
        with kb.Bandit.load("s.db") as bandit:
            return bandit.overview().setup.expire_after

    put("space.toml", 'expire_after = "2h"\n[parameters]\nx = [1, 2]')
    cli("new s.db --space space.toml --reward y")
    assert window() == datetime.timedelta(hours=2)
    cli("ask s.db --time 2020-01-01")
    cli("ask s.db")
    assert [trial.state for trial in trials()] == ["expired", "pending"]
    for text, wanted in {
        "30min": datetime.timedelta(minutes=30),
        "1.5 Days": datetime.timedelta(1.5),
        "5e1": 50,
    }.items():
        cli("update s.db --expire-after", text)
        assert window() == wanted
    for text in ("3m", "h", "1e99d", "inf"):
        assert "such as 90s" in cli("update s.db --expire-after", text, code=2)
    assert "positive" in cli("update s.db --expire-after=-2h", code=2)
