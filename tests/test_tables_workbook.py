"""Reading XLSX workbooks."""

import zipfile

import pytest
from openpyxl import Workbook

from kernelbandits.tables import TableError, read_table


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


def test_opendocument_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", "<a/>")
    with pytest.raises(TableError, match="OpenDocument"):
        read_table(tmp_path / "a.ods")
