"""Results that are known only as a bound, in sheets and options."""

import pytest
from test_cli import fill, put, rows, trials
from test_cli_sheets import refused

import kernelbandits as kb
from kernelbandits import AtLeast, AtMost
from kernelbandits.io.tables import write_table

SPACE = "[parameters]\nx = { low = 0, high = 10 }\n"


@pytest.fixture
def lab(cli):
    put("space.toml", SPACE)
    cli("new s.db --space space.toml --reward y --seed 0")
    return cli


def rewards(name="s.db"):
    return [trial.reward for trial in trials(name)]


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        ([">60", "> 60", "≥60", ">=60", "＞60", "60"], [*[AtLeast(60)] * 5, 60]),
        (["<0,1", "≤ -2,5", "3,5"], [AtMost(0.1), AtMost(-2.5), 3.5]),
        (["<0,1", "1,234"], [AtMost(0.1), 1.234]),
        ([">60 s", "12 s"], [AtLeast(60), 12]),
        (["<5%", "40%"], [AtMost(0.05), 0.4]),
        (["<1e-3", "<0"], [AtMost(0.001), AtMost(0)]),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_bounds_are_read_and_survive_an_export(lab, cells, read, suffix):
    write_table(
        f"log.{suffix}",
        ["x", "y"],
        [[row, cell if cell[0] in "<>≤≥＞" else _typed(cell)] for row, cell in enumerate(cells)],
    )
    if suffix == "csv":
        put("log.csv", "x;y\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    lab(f"tell s.db log.{suffix}")
    assert rewards() == read
    assert lab(f"tell s.db log.{suffix} --json")["duplicate"] == len(cells)
    assert lab(f"export s.db --out e.{suffix} --json")[0]["reward"] == str(read[0])
    assert lab(f"tell s.db e.{suffix} --json")["duplicate"] == len(cells)
    lab("new t.db --space space.toml --reward y")
    lab(f"tell t.db e.{suffix}")
    assert rewards("t.db") == read


def _typed(cell):
    return cell if cell[-1] in "s%" else float(cell.replace(",", "."))


@pytest.mark.parametrize(("before", "after"), [(">60", "60"), ("60", ">60"), (">60", "<60"), (">60", ">70")])
@pytest.mark.parametrize("has_ids", [True, False])
def test_another_side_or_limit_is_a_correction(lab, before, after, has_ids):
    put("b.csv", "x,y\n1,\n2,\n3,\n4,\n")
    if has_ids:
        lab("ask s.db -n 4 --out b.csv --overwrite")
    fill("b.csv", {"y": "31.7"}, {"y": "42.9"}, {"y": "17.3"}, {"y": before})
    lab("tell s.db b.csv")
    fill("b.csv", {}, {}, {}, {"y": after})
    assert "trial 3 was already told" in refused(lab, "tell s.db b.csv")
    assert lab("tell s.db b.csv --amend --json")["amended"] == 1
    assert str(rewards()[3]) == f"{after}.0"


def test_options_take_bounds_and_their_sizes_raise_no_doubt(lab):
    for reward in ("0.5", "0.7", ">60"):
        lab("tell s.db --set x=1 --reward", reward)
    put("log.csv", "x,y\n2,n.d.\n3,<0\n4,0\n5,late\n")
    maps = "--map n.d.=<=0.1 --map 0=failed --map late=>60"
    assert lab(f"tell s.db log.csv {maps} --dry-run --json")["rows"][0]["reward"] == "<0.1"
    lab(f"tell s.db log.csv {maps}")
    assert rewards()[2:] == [AtLeast(60), AtMost(0.1), AtMost(0), None, AtLeast(60)]
    put("log.csv", "x,y\n2,<5%\n")
    assert "--percent" in refused(lab, "tell s.db log.csv")


def test_a_metric_may_be_a_bound_even_in_a_failed_row(cli):
    put("space.toml", SPACE)
    cli("new s.db --space space.toml --metric y --metric seconds --objective y")
    cli("tell s.db --set x=1 --metric y=3 --metric seconds=>60")
    put("log.csv", "x,y,seconds\n2,failed,>60\n")
    cli("tell s.db log.csv")
    assert [trials()[0].metrics, trials()[1].notes] == [{"y": 3, "seconds": AtLeast(60)}, {"seconds": ">60.0"}]
    assert cli("export s.db --out e.csv --json")[0]["metrics"] == {"y": 3, "seconds": ">60.0"}
    assert rows("e.csv")[0]["seconds"] == ">60.0"
    counts = cli("tell s.db e.csv --json")
    assert counts["duplicate"] == 2
    assert "this is in min" in refused(cli, "tell s.db --set x=1 --metric", "seconds=>2 min")


@pytest.mark.parametrize("metrics", [None, ["y", "z"]])
def test_a_frame_that_was_saved_keeps_its_bounds(lab, metrics):
    goal = {"metrics": metrics, "objective": "-z"} if metrics else {}
    bandit = kb.Bandit({"x": kb.Real(0, 10)}, **goal)
    for x, reward in enumerate([AtLeast(60), 3.5, AtMost(0.1)]):
        bandit.observe({"x": x}, {"y": reward, "z": AtLeast(x)} if metrics else reward)
    bandit.trials.to_frame().to_csv("frame.csv")
    lab("tell s.db frame.csv" + ("" if metrics else " --column y=reward"))
    assert rewards() == [AtLeast(60), 3.5, AtMost(0.1)]
    lab("export s.db --out e.csv")
    assert lab("tell s.db e.csv --json")["duplicate"] == 3


def test_a_column_called_bound_may_be_the_labs_own(lab):
    put("log.csv", "x,y,bound\n1,5,>\n2,6,yes\n")
    assert "row 3, column 'bound'" in refused(lab, "tell s.db log.csv")
    put("log.csv", "x,y,bound\n1,5,no\n2,6,yes\n")
    lab("tell s.db log.csv")
    assert (rewards(), trials()[1].notes) == ([5, 6], {"bound": "yes"})


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x,y\n>1,5\n", "", "column 'x': '>1' is a bound, which only a result may be"),
        ("x,y,n\n1,5,>3\n", "", "column 'n': '>3' is a bound"),
        ("x,y,n\n1,>5,3\n", "--totals", ">5 is a bound, and a total must be known exactly"),
        ("x,y,n,block\n1,>5,3,1\n", "--cumulative", "a running total must be"),
        ("x,y,sem\n1,>5,0.3\n", "", "takes no sem"),
        ("x,y\n1,>LOD\n", "", "--map '>LOD=VALUE'"),
        ("x,y,bound\n1,>5,<\n", "", "opposite"),
    ],
)
def test_a_bound_is_refused_where_it_cannot_be_meant(lab, text, options, cause):
    put("log.csv", text)
    assert cause in refused(lab, f"tell s.db log.csv {options}")


def test_a_count_is_no_bound(lab):
    assert "a total must be" in refused(lab, "tell s.db --set x=1 --reward >5 --n 3 --totals")
    lab("update s.db --likelihood poisson")
    put("log.csv", "x,y,n\n1,>5,3\n")
    for line in ("tell s.db log.csv", "tell s.db --set x=1 --reward >5"):
        assert "under the poisson likelihood a result must be known exactly" in refused(lab, line)


def test_classes_stay_text_and_bounds_do_not_hide_a_row_of_units(cli):
    put("arms.csv", "dose,y,age\nmg,s,\n1,>60,<50\n2,12,≥50\n3,>60,≥50\n")
    cli("new s.db --arms arms.csv --reward y")
    cli("tell s.db arms.csv")
    assert [(trial.params["age"], trial.reward) for trial in trials()[:2]] == [("<50", AtLeast(60)), ("≥50", 12)]


def test_no_figure_beyond_a_limit_is_quoted(cli):
    with kb.Bandit({"x": kb.Real(0, 10)}, direction="minimize", baseline={"x": 9}, storage="s.db", rng=0) as bandit:
        bandit.tell(bandit.ask(), AtLeast(60))
        assert "no best choice, as every result so far is only a bound" in cli("status s.db")
        bandit.run(lambda x: AtLeast(60) if x > 7 else 20 + 2 * (x - 2.5) ** 2, 20)
    assert "Lift over the baseline (x = 9): at most -40 " in cli("status s.db")
