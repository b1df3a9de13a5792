"""What is written is read back."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from kernelbandits.io.tables import TableError, read_table, write_table

FORMATS = pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
TEXTS = ["None", "NA", "007", "a,b", "=1+1", "'x", "'=1", "1", " a ", "#N/A", "-O2", "a\r\nb", "_x000D_", "é", None]
WORDS = st.text(st.sampled_from("ab01.,;|'\"=-% \t\r\né\x01_"), min_size=1, max_size=6)


@FORMATS
def test_awkward_values(tmp_path, name):
    write_table(tmp_path / name, ["choice", "reward"], [[text, 0.1 + 0.2] for text in TEXTS])
    table = read_table(tmp_path / name)
    assert table.values("choice") == TEXTS
    assert table.numbers("reward") == [0.1 + 0.2] * len(TEXTS)


@FORMATS
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(st.tuples(WORDS, st.integers(), st.floats(allow_nan=False, allow_infinity=False)), max_size=4))
def test_round_trip(tmp_path_factory, name, rows):
    path = tmp_path_factory.getbasetemp() / name
    write_table(path, ["text", "int", "float"], rows)
    table = read_table(path)
    assert list(zip(*map(table.values, table.names), strict=True)) == rows


def test_text_is_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "t.xlsx", ["a", "b"], [["=1+1", "007"]])
    assert [(c.value, c.data_type) for c in load_workbook(tmp_path / "t.xlsx").active[2]] == [
        ("=1+1", "s"),
        ("007", "s"),
    ]
    stream = io.StringIO()
    write_table(stream, "abcde", [["=1+1", "007", np.float64(-1.5), np.int64(3), np.nan]])
    assert stream.getvalue() == "a,b,c,d,e\n'=1+1,'007,-1.5,3,\n"


@FORMATS
def test_failure_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(TableError, match="row 3"):
        write_table(tmp_path / name, ["a"], [[1], [1, 2]])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(TableError, match="cannot be written"):
        write_table(tmp_path / "absent" / name, ["a"], [])


@pytest.mark.parametrize("text", ["a\0b", "\0", "\udc80", "\ud83d\ude00"], ids=ascii)
def test_what_is_no_text_is_kept_by_a_workbook_and_refused_by_a_text_file(tmp_path, text):
    write_table(tmp_path / "t.xlsx", ["a", "b"], [[text, 1]])
    assert read_table(tmp_path / "t.xlsx").values("a") == [text]
    for target in (tmp_path / "t.csv", tmp_path / "t.tsv", io.StringIO()):
        with pytest.raises(TableError, match=r"row 2, column 'a'.*\.xlsx"):
            write_table(target, ["a", "b"], [[text, 1]])
    assert [path.name for path in tmp_path.iterdir()] == ["t.xlsx"]


def test_a_cell_too_long_to_read_back_is_refused(tmp_path):
    with pytest.raises(TableError, match="row 2"):
        write_table(tmp_path / "t.csv", ["a"], [["x" * 200_000]])
