"""Write a comparison: its tables as CSV, its curves as PNG and SVG, and its settings as JSON."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kernelbandits.io.tables import write_table
from kernelbandits.simulation.figure import draw_curves, save_figure
from kernelbandits.simulation.regrets import COLUMNS, Comparison, rows_of
from kernelbandits.simulation.rows import Tables, jsonable


def write_settings(out: Path, settings: Mapping[str, Any]) -> None:
    """Write `settings.json`, with the versions on which the numbers depend."""
    versions = {name: version(name) for name in ("kernelbandits", "numpy", "scipy", "numba")}
    text = json.dumps(jsonable({**settings, "versions": versions}), indent=2, ensure_ascii=False)
    (out / "settings.json").write_text(text + "\n", encoding="utf-8")


def write_comparison(
    comparison: Comparison, out: Path, *, baseline: str | None = None, settings: Mapping[str, Any] | None = None
) -> Tables:
    """Write summary.csv, differences.csv, runs.csv, curves.csv, regret.png, regret.svg and settings.json into `out`.

    Gives the tables worth printing. `settings` are added to the comparison's own.
    """
    out.mkdir(parents=True, exist_ok=True)
    rows = {table: rows_of(comparison, table, baseline) for table in COLUMNS}
    for table, names in COLUMNS.items():
        write_table(out / f"{table}.csv", names, [list(row.values()) for row in rows[table]])
    write_settings(out, comparison.settings | dict(settings or {}))
    save_figure(draw_curves(comparison), out / "regret")
    return [("Final regret", rows["summary"]), ("Paired differences, with 95% intervals", rows["differences"])]
