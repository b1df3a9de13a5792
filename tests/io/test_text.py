"""Bytes become text in one place, for every reader."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbandits.io.config import read_toml
from kernelbandits.io.tables import read_table
from kernelbandits.simulation import intel_lab

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["BMI", "MZ ratio", "x", "Température", "Größe [µm]", "T [°C]", "prix (€)", "café"]
OTHERS = ["温度", "вода", "Δt", "🙂"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(data=st.data(), numbers=st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=40))
def test_short_tables_read_alike_in_every_promised_encoding(tmp_path_factory, data, numbers):
    encoding = data.draw(st.sampled_from([*UNICODE, "cp1252"]))
    name = data.draw(st.sampled_from(WESTERN if encoding == "cp1252" else WESTERN + OTHERS))
    end = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    path = tmp_path_factory.getbasetemp() / "text.csv"
    path.write_bytes(end.join([f"{name},y", *(f"{number},0" for number in numbers)]).encode(encoding))
    table = read_table(path)
    assert table.names == (name, "y") and table.values(name) == numbers
    assert bool(table.notes) == (encoding == "cp1252" and not name.isascii())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ending", ["", "\n", "\n\x1a"])
def test_one_accent_at_the_end_of_a_long_file_counts(tmp_path, encoding, ending):
    (tmp_path / "t.csv").write_bytes(("x,y\n" + "1,water\n" * 50_000 + "2,café" + ending).encode(encoding))
    assert read_table(tmp_path / "t.csv").cells("y")[-1] == "café"


@pytest.mark.parametrize("encoding", UNICODE)
def test_settings_and_logs_take_the_same_encodings(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes("x = [10, 20, 40, 80]\n".encode(encoding))
    assert read_toml(tmp_path / "a.toml") == {"x": [10, 20, 40, 80]}
    log = "2004-03-01 10:00:00.5 1 4 19.5 38.2 45.0 2.68\n".encode(encoding)
    for data in (log, gzip.compress(log)):
        (tmp_path / "data.txt").write_bytes(data)
        assert intel_lab.is_log(tmp_path / "data.txt")
        assert intel_lab.read_log(tmp_path / "data.txt", "temperature", [])[0].tolist() == [[19.5]]
