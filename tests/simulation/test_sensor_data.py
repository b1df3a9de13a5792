"""Loading sensor readings."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from kernelbandits.simulation.sensor_data import load_sensors

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
ROWS = ["122.5 -40 3", "120.5 -41 5", "121.5 -39 4", "125.5 -38 2"]
COMMAS = [row.replace(" ", ",") for row in ROWS]


@pytest.mark.parametrize(
    "lines",
    [
        ROWS,
        COMMAS,
        ["a b c", *ROWS],
        ["# a b c", *ROWS],
        ["0,1,2", *COMMAS],
        [row.replace(".", ",") for row in ROWS],
        [row.replace(" ", ";").replace(".", ",") for row in ROWS],
        [f"{30 * t} {row}" for t, row in enumerate(ROWS)],
        [f"2024-01-01 0{t}:00 {row}" for t, row in enumerate(ROWS)],
        [f"2024-01-01T0{t}:00:00Z,{row}" for t, row in enumerate(COMMAS)],
        ["when,a,b,c", *(f"2024-01-01 0{t}:00:00,{row}" for t, row in enumerate(COMMAS))],
        ["a,remark,b,c,date", *(row.replace(",", ",ok,", 1) + ",1 May 2024" for row in COMMAS)],
        ["Time [s],1,2,3", *(f"{t * t},{row}" for t, row in enumerate(COMMAS))],
        [",a,b,c", *(f"2024-01-0{t + 1},{row}" for t, row in enumerate(COMMAS))],
    ],
    ids=lambda lines: lines[0],
)
def test_users_tables_are_not_clipped(tmp_path, lines):
    (tmp_path / "mine.txt").write_text("\n".join(lines))
    data = load_sensors(tmp_path / "mine.txt", "temperature")
    np.testing.assert_array_equal(data.readings, np.loadtxt(ROWS))
    assert data.train_rows is None


def test_holes_are_mended_and_reported(tmp_path):
    (tmp_path / "mine.csv").write_text("a,b,dead\n1,5,\nNaN,6,\n3,4,1\n4,2,\n9,,\n")
    data = load_sensors(tmp_path / "mine.csv", "light")
    assert data.readings.tolist() == [[1, 5], [2, 6], [3, 4], [4, 2]]
    assert data.names == ("a", "b")
    assert all(part in " ".join(data.notes) for part in ("1 of 3 sensors", "1 of 5 times", "Filled 1"))


def test_the_labs_log(tmp_path):
    lines = [f"2004-03-01 0{h}:10:00.5 {h} {m} {18 + h + m}.0 40.1 45.0 2.69" for m in (1, 2) for h in range(4)]
    lines += ["2004-03-01 01:11:00 9 1 122.153 -3.9 11.0 2.03", "2004-03-01 01:12:00 9 2", "2004-03-01 01:12:00 9   "]
    lines += ["2004-03-01 01:13:00 9 65407 20.0 40.1 45.0 2.69"]
    packed = gzip.compress("\n".join(lines).encode())
    (tmp_path / "data.txt.gz").write_bytes(packed)
    data = load_sensors(tmp_path, "temperature")
    assert data.readings.tolist() == [[19, 20], [20, 21], [21, 22], [22, 23]]
    assert all(part in " ".join(data.notes) for part in ("2 lines", "1 readings over", "1 lines whose mote"))
    (tmp_path / "data.txt.gz").write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="damaged"):
        load_sensors(tmp_path, "temperature")


def test_no_data_is_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"db\.csail\.mit\.edu"):
        load_sensors(tmp_path, "temperature")
    (tmp_path / "iw_data_all.mat").write_text("junk")
    with pytest.raises(ValueError, match="MATLAB"):
        load_sensors(tmp_path, "light")
    (tmp_path / "one.csv").write_text("a\n1\n2\n3\n")
    with pytest.raises(ValueError, match="at least"):
        load_sensors(tmp_path / "one.csv", "light")


@pytest.mark.skipif(not DATA.is_dir(), reason="the public sensor data in ../shared/data is absent")
@pytest.mark.parametrize(
    ("path", "kind", "shape", "train_rows"),
    [
        ("intel_lab", "temperature", (5760, 52), None),
        ("intel_lab/intelTemperatureTest.csv", "temperature", (240, 50), 144),
        ("intel_lab/sampled_data.txt", "temperature", (343, 6), None),
        ("cmu_light", "light", (793, 41), 601),
    ],
)
def test_public_data(path, kind, shape, train_rows):
    data = load_sensors(DATA / path, kind)
    assert (data.readings.shape, data.train_rows) == (shape, train_rows)
    assert data.readings.min() > 13
