"""What the columns of a sheet are proposed to be, and the candidates that can be made from its rows."""

import pytest

from kernelbandits import Arms, Choice, Integer, Real
from kernelbandits.io.sheets.roles import guess_roles
from kernelbandits.io.sheets.widening import combinations, range_around
from kernelbandits.io.tables import read_table


@pytest.mark.parametrize(
    ("purpose", "text", "expected"),
    [
        ("lab", "temperature,solvent,yield\n40,water,\n60,water,", "setting setting result/number"),
        ("lab", "temperature,solvent\n40,water\n60,water\n40,ethanol", "setting setting"),
        ("lab", "x1,x2\n0.1,5\n0.5,7\n0.9,6\n0.3,9", "setting setting"),
        ("lab", "trial,x1,x2,y\n1,.1,5,3.21\n2,.5,7,4.47\n3,.9,6,1.13", "note setting setting result/number"),
        ("lab", "catalyst,cost,yield\nA,2,\nB,4,\nC,8,", "setting setting result/number"),
        ("lab", "yield,n,theta\n1.5,6,0\n2.5,8,0\n3.1,6,9", "result/number setting setting"),
        ("lab", "T,spare,conc,yield\n40,,.5,31\n60,,.2,58\n80,,.9,44", "setting note setting result/number"),
        ("lab", "compound,IC50\nC1,1.2\nC2,3.4\nC3,0.7", "setting result/number"),
        ("lab", "days,expected yield,yield\n1,5,4.2\n2,6,6.1", "setting note result/number"),
        (
            "lab",
            "Kampagne 7\n\nVersuch;Datum;Temperatur [°C];Ausbeute;Bearbeiter;Bemerkung\n"
            "1;03.05.2031;40;31,5%;AB;\n2;03.05.2031;60;58,2%;CD;trüb\n3;04.05.2031;80;failed;AB;",
            "note note setting result/number note note",
        ),
        ("lab", "T,yield 1,yield 2\n40,1,2\n60,3,4", "setting replicate/number replicate/number"),
        ("lab", "T,yield SM,yield 1,yield 2\n40,9,1,2\n60,8,3,4", "setting result/number result/number result/number"),
        ("lab", "catalyst,yield,sd,n\nA,31,2.1,3\nB,45,1.2,3\nC,<5,,3", "setting result/number sd count"),
        ("lab", "catalyst,yield,n\nA,31,3\nB,45,3\nC,5,4", "setting result/None count"),
        ("lab", "date,price,visitors,sales\n2031-05-17,10,412,13", "day setting count result/successes"),
        ("traffic", "variant,a,b\nA,412,13\nB,398,22", "setting count result/successes"),
        ("traffic", "variant,visitors,revenue\nA,412,300\nB,398,220", "setting count result/None"),
        ("traffic", "variant,visitors,CR (%)\nA,412,2.5\nB,398,3.1", "setting count result/rate"),
        ("traffic", "price,visitors,orders\n10,,\n20,,", "setting count result/successes"),
        (
            "traffic",
            'day,variant,country,users,conversions,conversion rate\n1,A,DE,"1,412",13,0.9%\n2,B,US,398,22,5.5%',
            "day setting context count result/successes note",
        ),
        (
            "traffic",
            "user_id,at,variant,converted\n1,2031-05-17 09:30,A,0\n2,2031-05-17 09:31,B,1\n3,2031-05-17 09:35,A,1",
            "note note setting result/rate",
        ),
        (
            "tuning",
            "users,timeout_ms,p50,p99\n10,100,3.1,9.5\n20,200,2.2,7",
            "setting setting result/number result/number",
        ),
        ("tuning", "learning_rate,loss,val_accuracy\n0.001,mse,0.91\n0.1,mae,0.85", "setting setting result/number"),
        ("lab", "a,a,T,yield\n1,2,40,#DIV/0!\n3,4,60,5", "note setting result/number"),
    ],
)
def test_each_column_is_proposed_as_what_it_is(purpose, text, expected):
    guesses = guess_roles(read_table("sheet.csv", data=text.encode()), purpose)
    measured = ("result", "replicate")
    assert " ".join(each.role + f"/{each.measure}" * (each.role in measured) for each in guesses) == expected


def test_combinations_keep_a_name_with_its_descriptor():
    arms = Arms({"ligand": ["a", "a", "b", "b"], "T": [40, 60, 40, 80], "angle": [145, 145, 170, 170]})
    assert sorted(tuple(arm.values()) for arm in map(combinations(arms).__getitem__, range(6))) == [
        (ligand, t, angle) for ligand, angle in [("a", 145), ("b", 170)] for t in (40, 60, 80)
    ]
    assert len(combinations(arms)) == 6


def test_too_many_combinations_are_refused_before_they_are_listed():
    with pytest.raises(ValueError, match="1,000,000,000,000 combinations"):
        combinations(Arms({name: list(range(100)) for name in "abcdef"}))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([40, 80, 60], Integer(40, 80)),
        ([0.5, 1.25], Real(0.5, 1.25, step=0.01)),
        ([0.001, 0.1], Real(0.001, 0.1, log=True)),
        ([0.123456, 0.7], Real(0.123456, 0.7)),
        (["b", "a", "b"], Choice(["b", "a"])),
    ],
)
def test_a_range_holds_a_columns_values(values, expected):
    assert range_around(values) == expected
