"""`new` makes the study that a table means, or refuses it and names the option that settles the doubt."""

import random
from itertools import product
from pathlib import Path

import pytest
from test_cli import put


def table(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def noise(seed):
    return round(random.Random(seed).uniform(1, 99), 3)


GRID = list(enumerate(product((40, 60, 80, 100), (1, 2, 3), ("water", "THF"))))
NO_INPUTS = {
    "after the reward": ("mass", "temp,y,mass\n40,31,91.5\n60,58,88.1\n80,45,70.2\n40,33,92.5\n"),
    "named like an outcome": ("purity", "temp,purity,y\n40,91.5,31\n60,88.1,58\n"),
    "after unique names": ("mass", "ligand,y,mass\nA,31,91.5\nB,58,88.1\nC,45,70.2\n"),
    "left over by a grid": ("mass", table("mass,temp,time,solvent,y", ((noise(i), *x, i) for i, x in GRID))),
    "named id": ("run", "run,temp,y\n1,40,\n2,40,\n3,60,\n"),
    "serial number": ("Versuch", table("Versuch,temp,time,solvent,y", ((i + 1, *x, "") for i, x in GRID))),
    "numbered label": ("well", table("well,temp,time,solvent,y", ((f"A{i}", *x, "") for i, x in GRID))),
}
MISWRITTEN = {
    "case": ("solvent", "solvent,y\nwater,\nWater,\nethanol,\n", "'water', 'Water' differ only in case"),
    "spacing": ("base", "base,y\nK2CO3,\nK2 CO3,\n", "differ only in case or spacing"),
    "units": ("time", "time,y\n30 min,\n1 h,\n2 h,\n", "mixes the units min and h"),
    "typo": ("temp", "temp,y\n20,\n4O,\n60,\n", "'4O' is not a number"),
    "missing": ("temp", "temp,y\n20,\nn/a,\n60,\n", "'n/a' is not a number"),
}
LEGITIMATE = {
    "descriptors": table("ligand,angle,index,y", ((f"L{i}", noise(i), noise(-i - 1), i) for i in range(24))),
    "refractive index": "solvent,refractive index,y\nwater,1.33,\nTHF,1.41,\nDMSO,1.48,\n",
    "descriptor after the reward": "ligand,temp,y,angle\nA,40,1,145\nA,80,2,145\nB,40,3,170\nB,80,4,170\n",
    "setting after the reward": "solvent,y,temp\nwater,1,40\nwater,2,80\nTHF,3,40\nTHF,4,80\n",
    "nothing measured yet": "temp,y,cost\n40,,1.5\n60,,2.5\n80,,4\n",
    "threads": table("threads,memory,y", ((i, 2 * i, "") for i in range(1, 13))),
    "names with classes": table("solvent,protic,y", ((name, i % 2, "") for i, name in enumerate("ABCDEFGHIJ"))),
    "a word among numbers": "depth,y\n3,\n5,\n8,\nNone,\n",
    "random design": table(
        "solvent,base,temp,y", (("ab"[noise(i) > 30], "cd"[noise(i + 50) > 60], noise(i + 99), i) for i in range(40))
    ),
}


def inputs(cli, options=""):
    return list(cli(f"new s.db --arms t.csv --reward y --json {options}")["parameters"])


def all_but(text, *names):
    return [name for name in text.partition("\n")[0].split(",") if name not in names]


@pytest.mark.parametrize("option", ["--ignore", "--input"])
@pytest.mark.parametrize("case", NO_INPUTS)
def test_an_id_or_a_second_outcome_is_refused_until_an_option_says_what_it_is(cli, case, option):
    name, text = NO_INPUTS[case]
    put("t.csv", text)
    assert f"{option} {name}" in cli("new s.db --arms t.csv --reward y", code=2)
    assert not Path("s.db").exists()
    assert inputs(cli, f"{option} {name}") == all_but(text, "y", name if option == "--ignore" else "")


@pytest.mark.parametrize("case", MISWRITTEN)
def test_a_column_that_is_written_unevenly_is_refused_unless_it_is_meant(cli, case):
    name, text, problem = MISWRITTEN[case]
    put("t.csv", text)
    message = cli("new s.db --arms t.csv --reward y", code=2)
    assert problem in message and f"--input {name}" in message
    assert inputs(cli, f"--input {name}") == [name]


@pytest.mark.parametrize("case", LEGITIMATE)
def test_legitimate_tables_need_no_option(cli, case):
    put("t.csv", LEGITIMATE[case])
    assert inputs(cli) == all_but(LEGITIMATE[case], "y")


def test_cobalt_is_not_carbon_monoxide(cli):
    put("t.csv", "additive,y\nCo,1\nCO,2\n")
    inputs(cli, "--input additive")
    cli("tell s.db t.csv")
    assert [trial["arm"] for trial in cli("export s.db --json")] == [0, 1]


def test_two_unicode_forms_of_a_name_are_one_arm(cli):
    put("t.csv", "solvent,y\n\u00e9ther,1\ne\u0301ther,2\nwater,3\n")
    inputs(cli)
    cli("tell s.db t.csv")
    assert [trial["arm"] for trial in cli("export s.db --json")] == [0, 0, 1]


def test_notes_are_left_out_and_a_cost_in_a_constraint_is_known(cli):
    put("t.csv", "temp,y,cost,Notes\n40,31,1.5,cloudy\n60,58,2.5,\n80,45,4,\n")
    assert inputs(cli, "--constraint cost<=3") == ["temp", "cost"]
