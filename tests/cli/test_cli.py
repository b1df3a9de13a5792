"""The study commands, as a lab uses them."""

import csv
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import kernelbandits as kb

SHARED = Path(__file__).parents[3] / "shared" / "data"
ARMS = "temp,solvent,yield\n" + "".join(f"{t},{s},\n" for t in (20, 40, 60, 80) for s in ("water", "MeOH"))
CELL_MEASUREMENTS = ["Isc [mA]", "Jsc [mA/cm2]", "Voc [V]", "FF [-]"]
BOX = "[parameters]\nx = {low = 0, high = 1}\nz = {low = 10, high = 100}\n"


@pytest.fixture
def lab(cli):
    put("arms.csv", ARMS)
    cli("new s.db --arms arms.csv --reward yield --seed 0")
    cli("ask s.db -n 4 --out batch.csv")
    return cli


def put(name, text):
    Path(name).write_text(text, encoding="utf-8")


def rows(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def save(name, table):
    with open(name, "w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, table[0])
        writer.writeheader()
        writer.writerows(table)


def fill(name, *changes):
    save(name, [row | change for row, change in zip(rows(name), [*changes, *[{}] * 99], strict=False)])


def trials(name="s.db"):
    with kb.Bandit.load(name) as bandit:
        return list(bandit.trials)


def box(cli, name="s.db", text=BOX):
    put("space.toml", text)
    cli(f"new {name} --space space.toml --reward y --seed 1")


def test_help_loads_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "kernelbandits", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "tell" in done.stdout
    assert not {"numpy", "rich"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_round_trip(cli, location):
    put("arms.csv", ARMS + "20,water,5\n")
    assert "8 arms" in cli("new --arms arms.csv --reward yield --minimize", location)
    assert "kernelbandits tell" in cli.err
    assert cli("status --json", location)["best"] is None
    cli("ask -n 4 --out batch.csv", location)
    fill("batch.csv", {"yield": 7}, {"yield": "Failed"}, {}, {"yield": -3.5, "temp": 45})
    for told in (2, 0):
        assert cli("tell --json", location, "batch.csv")["told"] == told
    stored = trials(location)
    assert [(t.state, t.reward) for t in stored] == [("told", 7), ("failed", None), ("pending", None), ("told", -3.5)]
    assert (stored[3].params["temp"], stored[3].arm) == (45, None)
    status = cli("status --json", location)
    assert (status["told"], status["pending"], status["failed"], status["guaranteed"]) == (2, 1, 1, False)
    assert status["best"]["lower"] < status["best"]["mean"] < status["best"]["upper"]
    assert "not guaranteed" in cli("status", location)
    cli("report --out page.html", location)
    assert "yield" in Path("page.html").read_text(encoding="utf-8")


def test_a_workbook(lab):
    lab("ask s.db --pending --out batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    assert [cell.value for cell in book.active[1]] == ["trial", "check", "temp", "solvent", "yield"]
    book.active["E3"] = 12.5
    book.save("batch.xlsx")
    lab("tell s.db batch.xlsx")
    assert [t.reward for t in trials()] == [None, 12.5, None, None]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"yield": "abc"}, "row 3, column 'yield'"),
        ({"yield": "nan"}, "not a finite number"),
        ({"yield": "1,234"}, "--decimal"),
        ({"yield": 1, "trial": 99}, "no trial 99"),
        ({"yield": 1, "trial": 0, "check": ""}, "also in row 2"),
        ({"yield": 1, "trial": 2}, "check"),
        ({"yield": 1, "solvent": "02-Jan"}, "date"),
        ({"yield": 1, "trial": "", "solvent": "watr"}, "did you mean 'water'"),
        ({"yield": 1, "trial": "", "temp": ""}, "blank"),
    ],
)
def test_an_import_is_all_or_nothing(lab, second, message):
    fill("batch.csv", {"yield": 1}, second)
    assert message in lab("tell s.db batch.csv", code=2)
    assert [t.state for t in trials()] == ["pending"] * 4


def test_another_studys_sheet(lab):
    lab("new other.db --arms arms.csv --reward yield --seed 1")
    lab("ask other.db -n 4")
    fill("batch.csv", {"yield": 1})
    assert "another study" in lab("tell other.db batch.csv", code=2)
    lab("tell other.db batch.csv --past")
    assert [t.state for t in trials("other.db")] == ["pending"] * 4 + ["told"]


def test_a_conflict_and_a_replicate(lab):
    fill("batch.csv", {"yield": 1})
    lab("tell s.db batch.csv")
    first = rows("batch.csv")[0]
    save("batch.csv", [first | {"yield": 2}])
    assert "already told" in lab("tell s.db batch.csv", code=2)
    save("batch.csv", [first, first | {"trial": ""}])
    assert [lab("tell s.db batch.csv --json")["told"] for _ in "12"] == [1, 0]


def test_ask_loses_nothing(lab):
    fill("batch.csv", {"yield": 1})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for target in ("batch.csv", "arms.csv", "s.db --overwrite", "no/folder.csv", "old.xls", "."):
        lab(f"ask s.db --out {target}", code=2)
    assert "not been told" in lab("export s.db --out batch.csv", code=2)
    lab("report s.db --out s.db", code=2)
    lab("new s.db --arms arms.csv --reward yield", code=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    lab("tell s.db batch.csv")
    lab("ask s.db --out batch.csv")
    assert [row["trial"] for row in rows("batch.csv")] == ["4"]


@pytest.mark.parametrize("form", [".2f", ".3g", ".9g"])
def test_rounding_is_no_change(cli, form):
    box(cli)
    cli("ask s.db -n 5 --out b.csv")
    asked = [t.params for t in trials()]
    fill("b.csv", *({name: format(value, form) for name, value in p.items()} | {"y": 1} for p in asked))
    fill("b.csv", {"z": 55.55})
    assert cli("tell s.db b.csv --json")["changed"] == 1
    assert [t.params for t in trials()] == [asked[0] | {"z": 55.55}, *asked[1:]]
    assert cli("tell s.db b.csv --json")["duplicate"] == 5


def test_a_typed_round_number_is_a_change(cli):
    put("arms.csv", "x,y\n0.4713,\n0.2345,\n")
    cli("new s.db --arms arms.csv --reward y --no-repeats")
    cli("ask s.db -n 2 --out b.csv")
    save("b.csv", [row | {"y": 1, "x": row["x"].replace("0.4713", "0.5")} for row in rows("b.csv")])
    cli("tell s.db b.csv")
    assert {t.params["x"] for t in trials()} == {0.5, 0.2345}


def test_a_growing_log(cli):
    box(cli)
    log = "Z ; X;Y;note\n20;0,123456789012;0,30000000000000004;a\n20;0,5;1;b\n20;0,5;1;c\n30;0,5;failed;\n30;1;NA;\n"
    put("log.csv", log)
    assert cli("tell s.db log.csv --dry-run --json")["told"] == 3
    assert not trials()
    assert cli("tell s.db log.csv --json")["told"] == 3
    put("log.csv", log.replace("789012", "789").replace("0000000000000004", "") + "20;0,5;1;d\n")
    counts = cli("tell s.db log.csv --json")
    assert (counts["told"], counts["failed"], counts["duplicate"]) == (1, 0, 4)
    assert cli("tell s.db log.csv --force --json")["told"] == 4
    put("far.csv", "x,height,y\n0.5,500,1\n")
    assert "--column" in cli("tell s.db far.csv", code=2)
    assert "--outside" in cli("tell s.db far.csv --column z=height", code=2)
    cli("tell s.db far.csv --column z=height --outside")
    assert trials()[-1].params == {"x": 0.5, "z": 500}


def test_two_people_import_one_log(cli, location):
    put("log.csv", "x,y\n" + "".join(f"{i},{i}\n" for i in range(50)))
    cli("new --arms log.csv --reward y", location)
    words = [sys.executable, "-m", "kernelbandits", "tell", location, "log.csv", "--json"]
    with ThreadPoolExecutor() as pool:
        told = pool.map(lambda _: json.loads(subprocess.check_output(words))["told"], "12")
    assert sorted(told) == [0, 50]


@pytest.mark.parametrize("file", ["e.csv", "e.tsv", "e.xlsx"])
def test_export_keeps_values_and_types(cli, file):
    values = [None, "None", "NA", "007", "7", 7, 0.5, "a,b", "=1+1", True, "True", " pad", "é\nx", "1,234"]
    space = {"c": kb.Choice(values), "trial": kb.Integer(1, 3), "State": kb.Real(0, 1), "reward": kb.Real(0, 1)}
    with kb.Bandit(space, storage="a.db", rng=0) as bandit:
        bandit.ask()
        bandit.fail(bandit.ask())
        for day, value in enumerate(values):
            bandit.observe({"c": value, "trial": 2, "State": 1 / 3, "reward": 1e-7}, 0.1 + 0.2, time=day / 7)
    kb.Bandit(space, storage="b.db").close()
    cli("export a.db --out", file)
    for study in ("a.db", "b.db", "b.db"):
        cli("tell", study, file)
    old, new = ([repr((t.params, t.state, t.reward, float(t.time))) for t in trials(name)] for name in ("a.db", "b.db"))
    assert new == old[1:]
    text = cli("export a.db")
    assert text.startswith("trial_id,trial_state,c,trial,State,reward,trial_reward,time\n") and ",'=1+1," in text


def test_single_results_and_expiry(lab):
    lab("tell s.db --trial 0 --reward -1.5 --set solvent=METHANOL")
    lab("tell s.db --trial 1 --failed")
    assert lab("expire s.db --all --json") == {"expired": [2, 3]}
    lab("tell s.db --trial 2 --reward 4")
    lab("tell s.db --set temp=20 --set solvent=meoh --reward 2")
    for mistake in ("--trial 0 --reward 9", "--trial 3 --reward inf", "--trial 3", "--trial 9 --failed", ""):
        lab(f"tell s.db {mistake}", code=2)
    stored = trials()
    assert [t.state for t in stored] == ["told", "failed", "told", "expired", "told"]
    assert (stored[0].params["solvent"], stored[4].arm) == ("METHANOL", 1)


def test_arms_come_and_go(lab):
    put("more.csv", "solvent,temp\nDMSO,100\nDMSO,100\nwater,20\n")
    assert lab("arms s.db --add more.csv --retire-where solvent=MeOH --json") == {"added": 1, "retired": 4}
    assert [arm["arm"] for arm in lab("arms s.db --json") if arm["retired"]] == [1, 3, 5, 7]
    assert {t["arm"] for t in lab("ask s.db -n 3 --available more.csv --json")} <= {0, 8}
    assert {t["arm"] for t in lab("ask s.db -n 3 --only temp=40 --json")} == {2}
    lab("ask s.db --only temp=41", code=2)


@pytest.mark.parametrize("names", [["CO"], ["Zn", "ZN"], ["N i"], ["5.0"], ["10", "10.0"]], ids=str)
def test_a_new_arm_is_not_taken_for_one_that_is_spelt_almost_alike(cli, names):
    put("arms.csv", "additive,temp\nCo,20\nNi,40\n5,40\n")
    cli("new s.db --arms arms.csv --reward yield")
    put("more.csv", "additive,temp\n" + "".join(f"{name},60\n" for name in names))
    assert "--input additive" in cli("arms s.db --add more.csv", code=2)
    cli("arms s.db --add more.csv --input additive")
    assert [arm["params"]["additive"] for arm in cli("arms s.db --json")] == ["Co", "Ni", "5", *names]
    assert cli("arms s.db --add more.csv --json")["added"] == 0


def test_a_new_arm_may_hold_a_known_value_as_another_program_saves_it(cli):
    put("arms.csv", "base,temp,dry\nH\u00fcnig,20,true\nKOH,40,false\n")
    cli("new s.db --arms arms.csv --reward yield")
    put("more.csv", "base,temp,dry\n Hu\u0308nig ,60,TRUE\n")
    cli("arms s.db --add more.csv")
    first, _, added = (arm["params"] for arm in cli("arms s.db --json"))
    assert added == first | {"temp": 60}


def test_a_new_name_in_two_unicode_forms_is_one_arm(lab):
    put("more.csv", "solvent,temp\n\u00e9ther,20\ne\u0301ther,20\n")
    assert lab("arms s.db --add more.csv --json")["added"] == 1


def test_a_space_file_sets_everything_and_answers_are_the_librarys(cli):
    put("arms.csv", "x\n0\n0.5\n1\n")
    model = 'kernel = {type = "Matern", lengthscale = 0.5}\nnoise = 0.1\nnorm_bound = 3\n'
    put("m.toml", f'policy = "IGPUCB"\nseed = 3\n[context]\nday = ["wet", "dry"]\n[model]\n{model}')
    cli("new s.db --arms arms.csv --space m.toml --reward y")
    twin = kb.Bandit(
        kb.Arms({"x": [0, 0.5, 1]}),
        model=kb.Model(kb.Matern(2.5, 0.5), noise=0.1, norm_bound=3),
        policy=kb.IGPUCB(),
        context={"day": kb.Choice(["wet", "dry"])},
        rng=3,
    )
    assert "--context day=" in cli("ask s.db", code=2)
    for time in range(4):
        (asked,) = cli(f"ask s.db --context day=wet --time {2 * time} --json")
        cli(f"tell s.db --trial {asked['id']} --reward {asked['params']['x']}")
        twin.tell(trial := twin.ask(context={"day": "wet"}, time=2 * time), trial.params["x"])
    assert trials() == list(twin.trials)
    status = cli("status s.db --delta 0.1 --json")
    assert status["guaranteed"] and status["gap"] == pytest.approx(twin.certificate(0.1, context={"day": "wet"}).gap)
    upper = [point["upper"] for point in cli("predict s.db --context day=dry --json")["points"]]
    assert upper == pytest.approx(twin.predict(context={"day": "dry"}).upper)
    assert len(cli("predict s.db --set x=0.25").splitlines()) == 2


def test_dates_are_days(cli):
    put("log.csv", "x,site,date,y\n1,a,2031-01-01,1\n1,a,2031-01-03 12:00,1\n2,b,2031-01-04,2\n")
    cli("new s.db --arms log.csv --reward y --ignore date --context site --drift auto")
    assert [cli("tell s.db log.csv --column time=date --json")["told"] for _ in "12"] == [3, 0]
    assert [(t.time - trials()[0].time, t.context["site"]) for t in trials()] == [(0, "a"), (2.5, "a"), (3, "b")]


def test_new_says_how_it_read_the_table(cli):
    put("t.csv", ",entry,dose,yield\n" + "".join(f"{i},{i + 1},{i % 3 / 2},{i}\n" for i in range(9)))
    assert "Did you mean 'yield'" in cli("new s.db --arms t.csv --reward yeild", code=2)
    assert "'entry': this looks like an id" in cli("new s.db --arms t.csv --reward yield", code=2)
    assert cli("new s.db --arms t.csv --reward yield --ignore entry --json")["parameters"].keys() == {"dose"}
    assert "an index with no name" in cli.err
    assert not trials()


@pytest.mark.parametrize("line", ["status s.db", "tell s.db", "status", "ask s.db --out", "new n.db --reward y --arms"])
def test_passwords_stay_hidden(lab, line):
    assert "hunter2" not in lab(line, "nosuch://me:hunter2@127.0.0.1/db", code=2)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data are not in ../shared")
@pytest.mark.parametrize(
    ("name", "reward", "options", "no_inputs", "count"),
    [
        ("messy/electrosynthesis_rounds.csv", "Yield", "", ["Round", "Expected yield"], 30),
        ("messy/electrosynthesis_reactions.csv", "yield 1", "", ["yield SM", "yield 2"], 94),
        ("messy/perovskite_batches.xlsx", "PCE [%]", "--sheet 1", ["Sample", *CELL_MEASUREMENTS], 46),
        ("tables/crossed_barrel.csv", "toughness", "", [], 1800),
        ("tables/direct_arylation.csv", "yield", "", ["entry"], 1728),
        ("tables/storm_wordcount.csv", "throughput", "", ["latency"], 1343),
    ],
)
def test_public_tables(cli, name, reward, options, no_inputs, count):
    if no_inputs:
        message = cli(f"new s.db {options} --arms", SHARED / name, "--reward", reward, code=2)
        assert re.findall(r"column '(.*?)':", message) == [column for column in no_inputs if column != "Round"]
    ignored = [f"--ignore={column}" for column in no_inputs]
    cli(f"new s.db {options} --arms", SHARED / name, "--reward", reward, *ignored)
    assert [cli(f"tell s.db --json {options}", SHARED / name)["told"] for _ in "12"] == [count, 0]


def test_a_refuted_model_stays_refuted(cli):
    model = '[model]\nkernel = {type = "SquaredExponential", lengthscale = 1}\nnoise = 0.1\nnorm_bound = 1\n'
    box(cli, text="[parameters]\nx = [0, 1]\n" + model)
    put("a.csv", "x,y\n0,0.6\n0,-0.6\n")
    put("b.csv", "x,y\n" + "0,0\n" * 300)
    cli("tell s.db a.csv")
    cli("status s.db")
    cli("tell s.db b.csv")
    assert "refute" in cli("status s.db --json")["reason"]
