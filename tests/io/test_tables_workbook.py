"""Reading XLSX, XLS and ODS workbooks."""

import shutil
import zipfile
from pathlib import Path

import pytest
from openpyxl import Workbook

from kernelbandits.io.tables import TableError, read_table

SHEETS = Path(__file__).parents[1] / "fixtures" / "sheets"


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


FORMATS = pytest.mark.parametrize("name", ["cells.xlsx", "cells.xls", "cells.ods"])  # one workbook, from LibreOffice


@FORMATS
def test_every_kind_of_cell_reads_alike_in_every_format(name):
    table = read_table(SHEETS / name, sheet="Cells", percent="number")
    expected = {
        "share": [100.0, 45.5, 120.0],
        "day": ["2031-05-17", "2031-05-18 09:30:00", "2031-05-19"],
        "clock": ["09:30:00", "14:05:07", "00:01:00"],
        "span": ["1 day, 2:00:00", "1 day, 6:30:00", "2 days, 0:00:00"],
        "version": ["3.1", "3.10", "3.20"],
        "dose": [40, 60, 80],  # in the Text format, as the versions are
        "done": ["True", "False", "True"],
        "blank": [None, None, 0],  # formulas
        "price": [5.5, 7, 7],
        "label": ["a  b", "é", "x\ny"],  # the first has a comment
    }
    assert {column: table.values(column) for column in expected} == expected
    for row in range(3):
        with pytest.raises(TableError, match=f"row {row + 2}, column 'broken': the cell holds the error"):
            table.number(row, "broken")


@FORMATS
def test_merged_cells_are_filled_and_hidden_rows_are_named(name):
    table = read_table(SHEETS / name, sheet="Merged")
    assert {column: table.values(column) for column in table.names if "yield" not in column} == {
        "solvent": ["water", "water", "water", "ethanol"],
        "temperature": [40, 60, 80, 40],
        "block": ["mon", "mon", "tue", "tue"],
    }
    assert table.notes[-1] == "Hidden or filtered out, but read like the others: row 7."


@FORMATS
@pytest.mark.parametrize(("sheet", "rewards"), [("Merged", [31, 33, 45, 52, 50, 70, 72]), ("Shared", [31, 70])])
def test_a_merged_result_counts_once(cli, name, sheet, rewards):
    cli(f"new s.db --reward yield --sheet {sheet} --arms", SHEETS / name)
    cli(f"tell s.db --sheet {sheet}", SHEETS / name)
    assert [trial["reward"] for trial in cli("export s.db --json")] == rewards


def merged(folder, rows, *ranges):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(folder / "merged.xlsx")
    return folder / "merged.xlsx"


@pytest.mark.parametrize(("cells", "word"), [("B2:B3", "row"), ("A3:B3", "column")])
def test_a_result_merged_over_different_cells_is_refused(cli, tmp_path, cells, word):
    cli("new s.db --reward y --arms", merged(tmp_path, [["x", "y"], [1], [2]]))
    message = cli("tell s.db", merged(tmp_path, [["x", "y"], [1, 31], [2]], cells), code=2)
    assert f"row 3, column 'y': the cell is merged with that of a different {word}" in message


def test_a_merged_failure_holds_for_each_row(cli, tmp_path):
    path = merged(tmp_path, [["x", "y"], [1, "failed"], [2]], "B2:B3")
    cli("new s.db --reward y --arms", path)
    assert cli("tell s.db --json", path)["failed"] == 2


@pytest.mark.parametrize(
    ("rows", "ranges"),
    [
        ([["x", None, "y"], [1, None, 5], [2, None, 6]], ["A1:B1", "A2:B2", "A3:B3"]),
        ([["x", "y"], [None, "%"], [1, 5], [2, 6]], ["A1:A2"]),
        ([["x", "y"], [], [1, 5], [2, 6]], ["A1:A2", "B1:B2"]),
        ([["Plate 1", "x", "y"], [None, 1, 5], [None, 2, 6]], ["A1:A3"]),
        ([["Title"], [], ["x", "y"], [1, 5], [2, 6]], ["A1:B2"]),
    ],
    ids=["wide column", "unit below", "tall header", "label at the side", "tall title"],
)
def test_merges_that_only_decorate_change_nothing(tmp_path, rows, ranges):
    table = read_table(merged(tmp_path, rows, *ranges), expect=["x", "y"])
    assert (table.values("x"), table.values("y")) == ([1, 2], [5, 6])


@pytest.mark.parametrize(
    ("texts", "values"), [(["3.10", "3.1", "3.9"], ["3.10", "3.1", "3.9"]), (["0.50", "0.75"], [0.5, 0.75])]
)
def test_strings_with_no_format_are_numbers_unless_that_joins_two(tmp_path, texts, values):
    assert read_table(save(tmp_path, S=[["x"], *([text] for text in texts)])).values("x") == values


def test_strict_open_xml_is_read(tmp_path):
    path = Path(shutil.copy(SHEETS / "cells.xlsx", tmp_path))
    for part in (b"spreadsheetml", b"officeDocument"):
        edit(path, b"http://schemas.openxmlformats.org/%s/2006/" % part, b"http://purl.oclc.org/ooxml/%s/" % part)
    edit(path, b"<workbook ", b'<workbook conformance="strict" ')
    edit(path, b't="n"><v>47985</v>', b't="d"><v>2031-05-17</v>')
    assert read_table(path, sheet="Cells").values("day")[0] == "2031-05-17"
    assert read_table(path, sheet="Merged").values("solvent") == ["water", "water", "water", "ethanol"]


def test_an_xls_formula_that_a_library_saved_has_no_value():
    with pytest.raises(TableError, match=r"row 3, column 'yield'.*no saved value"):
        read_table(SHEETS / "uncalculated.xls").numbers("yield")


def ods(folder, rows, prologue=""):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    header = '<table:table-row><table:table-cell office:value-type="string"><text:p>y</text:p></table:table-cell>'
    with zipfile.ZipFile(folder / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml",
            f'{prologue}<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{header}</table:table-row>{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return folder / "a.ods"


def repeated(rows, columns, cell='office:value-type="float" office:value="7"'):
    return (
        f'<table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell table:number-columns-repeated="{columns}" {cell}/></table:table-row>'
    )


def test_repeats_in_ods_are_expanded_unless_they_are_empty(tmp_path):
    table = read_table(ods(tmp_path, repeated(2, 1) + repeated(10**6, 16384, "") + repeated(1, 1)))
    assert (table.numbers("y"), table.row_numbers) == ([7, 7, 7], (2, 3, 10**6 + 4))


@pytest.mark.parametrize(("rows", "columns"), [(10**12, 1), (1, 10**12), (10**4, 10**4)])
def test_repeats_in_ods_keep_to_the_limits(tmp_path, rows, columns):
    with pytest.raises(TableError, match="more than the limit"):
        read_table(ods(tmp_path, repeated(rows, columns)))


def test_an_ods_formula_without_a_value_and_an_entity_are_refused(tmp_path):
    with pytest.raises(TableError, match=r"row 3.*=1\+1 has no saved value"):
        read_table(ods(tmp_path, repeated(1, 1) + repeated(1, 1, 'table:formula="of:=1+1"'))).numbers("y")
    with pytest.raises(TableError, match="damaged"):
        read_table(ods(tmp_path, repeated(1, 1), '<!DOCTYPE a [<!ENTITY e "x">]>'))
