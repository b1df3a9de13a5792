"""The controls under "How to read results", which stand for the options of the command `tell`."""

from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.wording import Control

FOR_CELLS = [
    Control("decimal", "The decimal mark", "choice", choices={"point": "A point: 1.5", "comma": "A comma: 1,5"}),
    Control(
        "percent",
        "A % sign",
        "choice",
        choices={"number": "85% is 85", "fraction": "85% is 0.85", "implied": "85% and 85 are 0.85"},
    ),
    Control("percents", "A % sign, by column", "lines", "yield=number", options={"percent": None}),
    Control(
        "totals",
        "A result with an n",
        "choice",
        choices={"totals": "Is the total", "means": "Is the mean"},
        options={"totals": "totals", "means": "means"},
    ),
    Control("unit", "The study’s unit", "text", "mg, or NAME=mg"),
    Control("map", "What words stand for", "lines", "n.d.=0"),
]


def _either(name: str, label: str, yes: str, no: str) -> Control:
    """For an option that has an opposite."""
    options = {name: "true", f"no-{name}": "false"}
    return Control(name, label, "choice", choices={"true": yes, "false": no}, options=options)


FOR_FILES = [
    _either("amend", "A row that differs from its result", "Corrects it", "Is a new result"),
    Control(
        "alike",
        "A row that looks like a recorded result",
        "choice",
        choices={"skip": "Is that result", "add": "Is a new result"},
        options={"matches": None},
    ),
    _either("pending", "A row at a waiting trial’s settings", "Is its result", "Is another run"),
    _either("cumulative", "The counts in the rows", "Are totals so far", "Are of each period"),
    Control("dates", "The date 3/4/2031", "choice", choices={"dmy": "Is 3 April", "mdy": "Is March 4"}),
    Control("key", "Columns that identify a row", "lines", "run id"),
    Control("sheet", "The workbook’s sheet", "text", "Name or number"),
    Control("encoding", "The text’s encoding", "text", "cp1251"),
    Control("time", "The time of all rows", "text", "2031-05-17"),
    Control("n", "The n of all rows", "text", "100"),
    Control("block", "The day or batch of all rows", "text", "plate 3"),
    Control("column", "Columns of other names", "lines", "yield=Yield (g)"),
    Control("set", "Settings that have no column or are blank", "lines", "temperature=60"),
    Control("context", "A context that has no column", "lines", "country=DE"),
    Control("fill_down", "A blank day, batch or time is the one above it", "tick"),
    Control("past", "Every row is a past result", "tick"),
    Control("force", "Every row without an id is a new result", "tick"),
    Control("skip_unknown", "Skip a log’s rewards whose keys no decision has", "tick"),
    Control("outside", "Accept values outside the declared ones", "tick"),
]
CONTROLS = {control.name: control for control in (*FOR_CELLS, *FOR_FILES)}


def for_files(study: Schema) -> list[Control]:
    """Those that apply to this study."""
    return [control for control in FOR_FILES if control.name != "context" or study.contexts]
