"""JSON lines and Parquet files, as tables."""

import datetime
import decimal
import gzip
import io
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kernelbandits.io.sheets.vectors import vectors_in
from kernelbandits.io.tables import TableError, errors, parquet, read_table


def lines(*texts):
    return read_table("log", data="\n".join(texts).encode())


def packed(table=None, **columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns) if table is None else table, stream, row_group_size=2)
    return stream.getvalue()


def columns_of(table):
    return {name: table.cells(name) for name in table.names}


def test_lines_may_differ_in_their_keys_and_keep_their_numbers():
    table = lines('{"key": "a", "x": 1}', "", '{"key": "b", "paid": true, "x": null}', '{"x": NaN, "key": ""}', "")
    assert columns_of(table) == {"key": ["a", "b", None], "x": [1, None, None], "paid": [None, True, None]}
    assert table.where(1, "x") == "log, row 3, column 'x'"


def test_text_stays_text():
    table = lines('{"key": "007", "v": "1.10", "n": 9007199254740993}', '{"key": "7", "v": "1.1", "n": 2}')
    assert [table.values(name) for name in table.names] == [["007", "7"], ["1.10", "1.1"], [2**53 + 1, 2]]


@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-8-sig"))])
def test_only_a_line_end_ends_a_line(encode):
    table = read_table("log.csv", data=encode('{"a": "é\u2028b"}\r\n{"a": "#N/A"}\r\n'))
    assert table.values("a") == ["é\u2028b", "#N/A"]


def test_a_list_is_a_vector():
    table = lines('{"v": [0.5, 1e-07]}', '{"v": [null, 2]}', '{"v": null}')
    assert vectors_in(table, ["v"], 2) == [[0.5, 1e-7], [None, 2], None]


def test_nested_values_have_their_inner_names():
    table = lines('{"params": {"x": 1}, "context": {"user": {"age": 30}}}', '{"x": 2, "context": null}')
    assert columns_of(table) == {"x": [1, 2], "age": [30, None]}


def test_values_that_share_a_name_have_their_paths():
    table = lines('{"id": 0, "params": {"id": 1}, "context": {"id": 2, "age": 3}}')
    assert columns_of(table) == {"id": [0], "params.id": [1], "context.id": [2], "age": [3]}
    assert "params.id" in table.notes[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": 1, "b', "this is not JSON"),
        ("{'a': 1}", "this is not JSON"),
        ('{"a": 1}{"a": 2}', "this is not JSON"),
        ("[1]", "this is an array"),
        ("7", "this is a single value"),
        pytest.param('{"a":' * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_line_is_named(line, cause):
    with pytest.raises(TableError, match=f"log, line 3: .*{cause}"):
        lines('{"a": 1}', "", line)


@pytest.mark.parametrize(("first", "cause"), [("[", "an array"), ("# log", "not JSON"), ("```json", "not JSON")])
def test_what_stands_before_the_objects_is_named(first, cause):
    with pytest.raises(TableError, match=f"line 1: this is {cause}"):
        lines(first, '{"a": 1}')


def test_lines_are_held_to_the_limits(monkeypatch):
    monkeypatch.setattr(errors, "MAX_CELLS", 50)
    with pytest.raises(TableError, match="limit of 50 cells"):
        lines(*(f'{{"name {number}": 1}}' for number in range(10)))


def test_the_types_of_parquet():
    moment = 1_936_776_600 * 10**9 + 123_456_789
    data = packed(
        key=pa.array([2**64 - 1, 2**53 + 1, None], pa.uint64()),
        item=pa.array(["1.10", None, "007"]).dictionary_encode(),
        share=pa.array([0.1, float("nan"), None], pa.float32()),
        paid=[True, False, None],
        zoned=pa.array([moment, 0, None], pa.timestamp("ns", "Asia/Tokyo")),
        local=pa.array([moment, None, None], pa.timestamp("ns")),
        day=[datetime.date(2031, 5, 17), None, None],
        price=[decimal.Decimal("1.50"), decimal.Decimal("2.00"), None],
        context=[{"shop": "a"}, None, {"shop": "b"}],
        v=[[0.5, 1.0], None, [None, 2.0]],
        __index_level_0__=[5, 6, 7],
    )
    table = read_table("log.csv", data=data)
    assert columns_of(table) == {
        "key": [2**64 - 1, 2**53 + 1, None],
        "item": ["1.10", None, "007"],
        "share": [0.1, None, None],
        "paid": [True, False, None],
        "zoned": ["2031-05-17 09:30:00.123456+00:00", "1970-01-01 00:00:00+00:00", None],
        "local": ["2031-05-17 09:30:00.123456", None, None],
        "day": ["2031-05-17", None, None],
        "price": [1.5, 2, None],
        "shop": ["a", None, "b"],
        "v": ["[0.5, 1.0]", None, "[null, 2.0]"],
    }
    assert table.values("item") == ["1.10", None, "007"]


def test_a_float32_is_a_rounding_of_the_number_that_it_was_made_from():
    exact = [1 / 3, 0.1, 12345.678, 2e-9 / 3]
    table = read_table("log", data=packed(x=pa.array(exact, pa.float32())))
    assert all(table.number(row, "x").is_rounding_of(each) for row, each in enumerate(exact))
    assert not table.number(1, "x").is_rounding_of(0.10001)


@pytest.mark.parametrize(
    ("module", "limit", "unit"),
    [(errors, "MAX_ROWS", "rows"), (parquet, "MAX_CELLS", "cells"), (parquet, "MAX_UNPACKED_BYTES", "MiB")],
)
def test_parquet_is_refused_for_its_size_before_it_is_read(monkeypatch, module, limit, unit):
    data = packed(v=[[1.0, 2.0]] * 3)
    monkeypatch.setattr(module, limit, 5 if unit == "cells" else 2)
    monkeypatch.delattr(pq.ParquetFile, "read")
    with pytest.raises(TableError, match=f"limit of . {unit}"):
        read_table("log", data=data)


def test_faults_of_parquet_are_named(monkeypatch):
    data = packed(x=[1, 2, 3])
    with pytest.raises(TableError, match="log: the Parquet file is damaged"):
        read_table("log", data=data[:-20])
    with pytest.raises(TableError, match="two columns are named 'x'"):
        read_table("log", data=packed(pa.table([[1], [2]], names=["x", "x"])))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(TableError, match="extra 'parquet': pip install pyarrow"):
        read_table("log", data=data)


def test_a_text_file_may_start_like_either():
    assert columns_of(lines("PAR1,b", "1,2")) == {"PAR1": ["1"], "b": ["2"]}
    assert columns_of(lines("{a},b", "1,2")) == {"{a}": ["1"], "b": ["2"]}
