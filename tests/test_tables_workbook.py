"""Reading XLSX workbooks."""

import shutil
import zipfile
from pathlib import Path

import pytest
from openpyxl import Workbook

from kernelbandits.tables import TableError, read_table

SHEETS = Path(__file__).parent / "fixtures" / "sheets"


def save(folder, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def edit(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in data for data in members.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data.replace(old, new))


def test_choosing_a_sheet(tmp_path):
    path = save(tmp_path, Notes=[["Read me"]], May=[["x", "y"], [1, 2]], June=[["Title"], [], ["x", "z"], [0, "1,5"]])
    with pytest.raises(TableError, match="--sheet: 'May', 'June'"):
        read_table(path)
    with pytest.raises(TableError, match="no sheet 'July'"):
        read_table(path, sheet="July")
    for options in ({"sheet": "june"}, {"sheet": "3"}, {"expect": ["x", "z"]}):
        table = read_table(path, **options)
        assert (table.values("x"), table.values("z")) == ([0], [1.5])
        assert table.where(0, "z").endswith("sheet 'June', row 4, column 'z'")


def test_formulas_and_errors_matter_only_in_columns_that_are_used(tmp_path):
    path = save(tmp_path, S=[["x", "y", "z"], [1, "=A2*2", "#REF!"]])
    table = read_table(path)
    assert table.numbers("x") == [1]
    with pytest.raises(TableError, match=r"row 2, column 'y'.*no saved value"):
        table.numbers("y")
    with pytest.raises(TableError, match="#REF!"):
        table.values("z")
    edit(path, b"</f><v />", b"</f><v>2</v>")
    assert read_table(path).numbers("y") == [2]


def test_declared_size_is_ignored(tmp_path):
    path = save(tmp_path, S=[["x", "y"], [1, 2]])
    edit(path, b'ref="A1:B2"', b'ref="A1:XFD1048576"')
    assert read_table(path).numbers("y") == [2]


def test_sparse_sheet_is_refused(tmp_path):
    with pytest.raises(TableError, match="limit"):
        read_table(save(tmp_path, S=[{"XFD": 1}] + [[1]] * 2000))


@pytest.mark.parametrize(
    ("new", "message"), [(b" " * 40_000_000 + b"<sheetData>", "unpacks"), (b"<", "damaged")], ids=["bomb", "damaged"]
)
def test_bad_archives(tmp_path, new, message):
    path = save(tmp_path, S=[["x"], [1]])
    edit(path, b"<sheetData>", new)
    with pytest.raises(TableError, match=message):
        read_table(path)


@pytest.mark.parametrize("name", ["book.xls", "book.ods"])
def test_other_formats_read_as_xlsx_does(name):
    """LibreOffice wrote both, with a sheet of notes, a title, formulas and a hidden sheet."""
    table = read_table(SHEETS / name)
    assert table.where(1, "yield").endswith("sheet 'Runs', row 5, column 'yield'")
    assert repr([table.values(name) for name in ("temperature", "solvent", "yield", "twice", "day", "code")]) == repr(
        [[40, 60], ["water", "éthanol"], [31.0, 45.5], [62, 91], ["2031-05-17", "2031-05-18 09:30:00"], ["007", "8"]]
    )
    assert read_table(SHEETS / name, sheet="old").values("yield") == [2]


@pytest.mark.parametrize("name", ["book.xls", "book.ods"])
def test_other_formats_cut_short_are_refused(tmp_path, name):
    (tmp_path / name).write_bytes((SHEETS / name).read_bytes()[:3000])
    with pytest.raises(TableError, match="damaged"):
        read_table(tmp_path / name)


def test_another_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.odt", "w") as archive:
        archive.writestr("content.xml", "<a/>")
    with pytest.raises(TableError, match="no Excel or OpenDocument workbook"):
        read_table(tmp_path / "a.odt")


def test_the_zeros_that_pandas_saves_for_formulas_are_no_values(tmp_path):
    path = Path(shutil.copy(SHEETS / "uncalculated.xlsx", tmp_path))
    with pytest.raises(TableError, match=r"row 2, column 'yield'.*no saved value"):
        read_table(path).numbers("yield")
    edit(path, b' fullCalcOnLoad="1"', b"")  # as a spreadsheet leaves it, whose zeros are real
    assert read_table(path).numbers("yield") == [0, 0]


def test_a_real_zero_among_calculated_values_is_kept(tmp_path):
    path = Path(shutil.copy(SHEETS / "uncalculated.xlsx", tmp_path))
    edit(path, b"C3/5</f><v>0", b"C3/5</f><v>0.88")
    assert read_table(path).numbers("yield") == [0, 0.88]


@pytest.mark.parametrize(("form", "expected"), [("0%", 85), ("0.0%;[Red]-0.0%", 85), ('0.00"%"', 0.85), (r"0\%", 0.85)])
def test_a_percent_format_counts_as_a_sign_where_it_scales_the_cell(tmp_path, form, expected):
    book = Workbook()
    book.active["A1"], book.active["A2"] = "y", 0.85
    book.active["A2"].number_format = form
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").numbers("y") == [0.85]
    assert read_table(tmp_path / "a.xlsx", percent="number").numbers("y") == [expected]
