"""Write what an experiment found: CSV tables and curves, a figure as PNG and SVG, and the settings as JSON."""

from pathlib import Path

from kernelbandits.io.tables import write_table
from kernelbandits.simulation.experiments.claims.figure import draw_findings
from kernelbandits.simulation.experiments.claims.findings import Findings
from kernelbandits.simulation.figure import save_figure
from kernelbandits.simulation.folders import write_settings
from kernelbandits.simulation.rows import Tables


def write_findings(found: Findings, out: Path, name: str) -> Tables:
    """The tables are summary.csv, summary-2.csv and so on; settings.json gives their titles."""
    titles = {}
    for number, (title, rows) in enumerate(found.tables.items(), 1):
        titles[file := "summary.csv" if number == 1 else f"summary-{number}.csv"] = title
        write_table(out / file, list(rows[0]), [list(row.values()) for row in rows])
    points = [
        [panel.title, curve.name, *point]
        for panel, curves in found.panels.items()
        for curve in curves
        for point in zip(curve.x.tolist(), curve.y.tolist(), curve.error.tolist(), strict=True)
    ]
    write_table(out / "curves.csv", ["panel", "curve", "x", "y", "standard_error"], points)
    write_settings(out, {"experiment": name, **found.settings, "tables": titles})
    save_figure(draw_findings(found), out / name)
    notes = [{"note": note} for note in found.settings.get("notes", ())]
    return [*([("Data", notes)] if notes else []), *found.tables.items()]
