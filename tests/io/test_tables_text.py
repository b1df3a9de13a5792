"""Reading CSV and TSV in the forms in which people save them."""

import gzip
from pathlib import Path

import pytest

from kernelbandits.io.tables import MISSING, TableError, errors, read_table

MESSY = Path(__file__).resolve().parents[3] / "shared" / "data" / "messy"
PLAIN = "solvent,temp,yield\nCafé,80,1.5\nTHF,-5,\nMeOH,90,20.25\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


FORMS = {
    **{name: PLAIN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "gzip": gzip.compress(PLAIN.encode(), mtime=0),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons": GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "titles": "Run 4, May\nOperator:,Ann\n\n" + PLAIN,
    "padded titles": "Run 4;;\n;;\n" + GERMAN,
    "comment": "# a, b, c, d\n" + PLAIN,
    "empty rows and columns": ",,,,\n" + "".join(f",{line},\n,,,,\n" for line in PLAIN.splitlines()),
    "padding": PLAIN.replace(",", "\xa0, "),
    "padded quotes": PLAIN.replace("THF,", ' "THF" ,'),
    "minus": PLAIN.replace("-", "−"),
    "short row": PLAIN.replace("-5,", "-5"),
    "pandas index": ",solvent,temp,yield\n0,Café,80,1.5\n1,THF,-5,\n2,MeOH,90,20.25\n",
    "R index": "solvent,temp,yield\n1,Café,80,1.5\n2,THF,-5,\n3,MeOH,90,20.25\n",
    "units": PLAIN.replace("yield\n", "yield\n,°C,%\n"),
    "kinds": PLAIN.replace("yield\n", "yield\nDATA,DATA,DATA\n"),
    "kinds and units": PLAIN.replace("yield\n", "yield\ntext,int,float\n,°C,%\n"),
    "translated header": PLAIN.replace("yield\n", "yield\nLösemittel,Temperatur,Ausbeute\n"),
    "units in cells": PLAIN.replace(",80,", ",80 °C,").replace(",-5,", ",−5ºC,").replace(",90,", ",90,"),
    "currency": PLAIN.replace(",1.5", ",$1.50").replace(",20.25", ",$ 20.25"),
    "totals": PLAIN + "Total,165,21.75\n",
    "joined": PLAIN.replace("MeOH", "\ufeffsolvent,temp,yield\nMeOH"),
    "fenced": f"```csv\n{PLAIN}```\n",
}


@pytest.mark.parametrize("expect", [(), ("Yield",)])
@pytest.mark.parametrize("form", FORMS)
def test_forms_read_alike(read, form, expect):
    table = read(FORMS[form], expect=expect)
    assert {name: table.values(name) for name in table.names} == {
        "solvent": ["Café", "THF", "MeOH"],
        "temp": [80, -5, 90],
        "yield": [1.5, None, 20.25],
    }


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("y\n0,5\n1,234\n", {}, [0.5, 1.234]),
        ("x;y\n0,5;1,234\n", {}, [1.234]),
        ("x;y\n1;1.234\n2;2.345,5\n", {}, [1234, 2345.5]),
        ("x,y\n1,1.234\n", {}, [1.234]),
        ("x;y\n1;1,234\n", {"decimal": "point"}, [1234]),
        ("x;y\n1;1,234\n", {"decimal": ","}, [1.234]),
        ("x;y\n1;1\u202f234,5\n2;1'000\n3;1,5E-3\n4;12,34,567\n", {}, [1234.5, 1000, 0.0015, 1234567]),
        ("x,y\n1,45%\n2,0.7 %\n", {}, [0.45, 0.007]),
        ("x y\n1  2.5\n3  4\n", {}, [2.5, 4]),
    ],
)
def test_numbers(read, content, options, expected):
    assert read(content, **options).numbers("y") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n\n1,"1,234"\n', r"log.csv, row 3, column 'y'.*--decimal"),
        ("x;y\n1;1.234\n", "--decimal"),
        ("x;y\n1;1.234\n2;0,5\n", "--decimal"),
        *((f"x,y\n1,{cell}\n", "row 2.*not a finite") for cell in ("nan", "inf", "1e999", "1_0", "10²", "9" * 400)),
        ("x,y\n1,45%\n2,50\n", "row 3.*% sign"),
        ("x,y\n1,#DIV/0!\n", "row 2.*#DIV/0!"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3, column 3"),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3.*quote"),
        ('x,y\n"A" "B",1\n"C" ,2\n', "row 2.*quote"),
        ("y,y\n1,2\n", "2 columns are named"),
        ("x,yy\n1,2\n", "Did you mean 'yy'"),
        ("1,2\n3,4\n", "expected column names"),
        ("\n,,\n", "empty"),
        ("x,y\nвода,1\n".encode("cp1251"), "row 2.*--encoding"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"damaged.*\.xls"),
        ("x,y\n1,30 min\n2,1 h\n", "row 2.*mixes the units min and h"),
        ("x" + "," * 20_000, "limit"),
        pytest.param("y\n" + "1\n" * errors.MAX_ROWS, "limit", id="too many rows"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_errors_name_the_cause(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content).numbers("y")


def test_lookup_and_places(read):
    table = read("Title\n\n  Tempe\u0301rature  [µm] ,T,t\n1,2,3\n\n4,5,6\n")
    assert "température [μm]" in table
    assert (table.values("T"), table.values("t")) == ([2, 5], [3, 6])
    assert (table.header_row, table.row_numbers) == (3, (4, 6))
    assert table.where(1, "T").endswith("log.csv, row 6, column 'T'")


def test_inference(read):
    table = read("i,f,code,stray\n1,1,007,1\n2,2.5,8,NA\n3,3,9,3\n")
    assert (
        repr([table.values(name) for name in ("i", "f", "code")]) == "[[1, 2, 3], [1.0, 2.5, 3.0], ['007', '8', '9']]"
    )
    assert "row 3" in table.why_text("stray")
    assert table.why_text("f") is None
    assert table.numbers("stray", missing=MISSING) == [1, None, 3]


@pytest.mark.parametrize("first", ["DMSO,rt,overnight", "DMSO,auto,auto", "water,hot,long", "DMSO,reflux,n.d."])
def test_a_first_row_of_words_that_may_be_settings_is_data(read, first):
    table = read(f"solvent,temp,time\n{first}\nwater,40,1\nTHF,60,2\nTHF,80,3\n")
    assert len(table) == 4 and "row 2" in table.why_text("temp")


@pytest.mark.parametrize("cells", [["1a", "2a"], ["3A", "4A"], ["2D", "3D"], ["3 May", "4 May"], ["1st", "21st"]])
def test_labels_that_start_with_a_number_stay_text(read, cells):
    assert read("x,y\n" + "".join(f"{cell},0\n" for cell in cells)).values("x") == cells


def test_one_unit_may_be_spelt_in_several_ways(read):
    table = read("time (hr),heat (C),dose\n1 hour,40 °C,1 ml\n2 hours,60°C,2 mL\n3 h,80 degC,3mL\n")
    assert [table.values(name) for name in table.names] == [[1, 2, 3], [40, 60, 80], [1, 2, 3]]


def test_a_unit_that_differs_from_the_columns_name_is_not_dropped(read):
    table = read("time [h],y\n1,0\n2,0\n30 min,0\n")
    assert table.values("time [h]") == ["1", "2", "30 min"]
    assert "row 4" in table.why_text("time [h]") and "h and min" in table.why_text("time [h]")


def test_precision_tells_rounding_from_change(read):
    number = read("x,y\n1,0.0250\n").number(0, "y")
    assert number == (0.025, 3, 4)
    assert number.is_rounding_of(0.025049)
    assert not number.is_rounding_of(0.0251)


@pytest.mark.skipif(not MESSY.is_dir(), reason="the public tables in ../shared/data are absent")
def test_real_logs():
    rounds = read_table(MESSY / "electrosynthesis_rounds.csv")
    assert sum(value is not None for value in rounds.numbers("yield")) == 30
    assert len(read_table(MESSY / "electrosynthesis_reactions.csv").names) == 13
    for sheet in range(1, 15):
        table = read_table(MESSY / "perovskite_batches.xlsx", sheet=sheet)
        assert table.header_row == 1
        assert any(table.numbers("PCE [%]") if "device" in table.source else table.cells("success or fail"))
