"""`learn`, from a study or a sheet."""

import pytest
from test_cli import put, trials

import kernelbandits as kb

SPACE = '[parameters]\nx = { low = 0, high = 10 }\nsolvent = ["water", "ethanol"]\nhours = { low = 1, high = 5 }\n'


@pytest.fixture
def lab(cli):
    put("space.toml", SPACE)
    cli("new s.db --space space.toml --seed 0 --reward", "yield")
    return cli


def earlier(lab):
    return [(each["name"], each["pulls"]) for each in lab("status s.db --json")["earlier"]]


def test_a_sheet_is_read_as_tell_reads_one_though_its_space_only_overlaps(lab):
    lab("tell s.db --set x=1 --set solvent=water --set hours=2 --reward", "3 g")
    put(
        "old.csv",
        "X;Solvent;out;n;who\n1,5;Water;30 mg;2;A\n12;toluene;<0,1 mg;1;B\n3;water;n.d.;1;A\n4;water;failed;;A\n",
    )
    assert "--map n.d.=VALUE" in lab("learn s.db old.csv --column yield=out", code=2)
    assert "from 4 earlier results" in lab("learn s.db old.csv --column yield=out --map n.d.=<0.1")
    assert "does not give hours" in lab.err and "Not read: who" in lab.err
    with kb.Bandit.load("s.db") as bandit:
        [event] = bandit._study.ledger.earlier
    read = set(zip(event.inputs["x"], event.inputs["solvent"], event.rewards, strict=True))
    assert read == {(1.5, "water", 30), (12, "toluene", "<0.1"), (3, "water", "<0.1")}
    assert "already" in lab("learn s.db old.csv --column yield=out --map n.d.=<0.1")
    assert earlier(lab) == [("old.csv", 4)] and len(trials()) == 1
    assert "old.csv" in lab("status s.db")


def test_a_study_is_matched_by_its_metrics_names(lab):
    with kb.Bandit({"x": kb.Real(0, 20)}, metrics=["purity", "yield"], objective="purity", storage="old.db") as old:
        old.observe({"x": 3}, {"purity": 0.9, "yield": 40})
        old.observe({"x": 15}, {"purity": 0.7})
    assert lab("learn s.db old.db --json")["inputs"] == ["x"]
    lab("learn s.db old.db --column yield=purity")
    assert earlier(lab) == [("old.db", 1), ("old.db", 2)]
    assert "unknown name 'mass'" in lab("learn s.db old.db --column yield=mass", code=2)
    assert "only --column" in lab("learn s.db old.db --decimal comma", code=2)


@pytest.mark.parametrize(
    ("source", "text", "cause"),
    [
        ("s.db", "", "itself"),
        ("absent.db", "", "absent.db"),
        ("old.csv", "z,yield\n1,2\n", "none of this study's parameters"),
        ("old.csv", "x,yield\n1,\n", "no results"),
        ("old.csv", "x,score\n1,2\n", "--column 'yield=HEADER'"),
        ("old.csv", "hours,yield\n30 min,2\n", "the units hours and min"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused(lab, source, text, cause):
    put("old.csv", text)
    assert cause in lab(f"learn s.db {source}", code=2)
    assert earlier(lab) == []
