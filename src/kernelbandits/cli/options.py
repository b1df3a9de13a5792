"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Location = Annotated[str, Argument(metavar="STUDY", help="A SQLite file's path, or a database URL.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Out = Annotated[Path | None, Option(metavar="TABLE", help="Write a .csv, .tsv or .xlsx file, not standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out even if it holds what the study does not.")]
Explain = Annotated[bool, Option("--explain", help="Add each trial's forecast, and why it was chosen.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="The page's heading; by default the study's name.")]
Context = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="A value of the context, blank if missing. Repeat for each.")
]
Time = Annotated[
    str | None, Option(metavar="WHEN", help="For drift and expiry: a number, or in days: 2031-05-17 or 'now'.")
]
Delta = Annotated[float, Option(metavar="P", help="The chance allowed for an interval or the gap to be wrong.")]
Available = Annotated[Path | None, Option(metavar="TABLE", help="Offer only arms that match a row of this table.")]
Only = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Offer only arms with this value. Repeatable.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or by position from 1.")]
Decimal = Annotated[str | None, Option(metavar="point|comma", help="The table's decimal mark, to settle 1,234.")]
Percent = Annotated[
    str | None,
    Option(
        metavar="[COLUMN=]HOW", help="fraction: 85% is 0.85. number: 85% is 85. implied: a reward of 85 is 0.85 too."
    ),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The table's encoding, such as cp1251.")]
Baseline = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="The choice in use now, to compare with. Repeat for each.")
]
Likelihood = Annotated[
    str | None, Option(metavar="KIND", help="bernoulli if each pull pays 0 or 1, poisson for counts, or gaussian.")
]
Drift = Annotated[str | None, Option(metavar="RATE|auto", help="The rewards change as time passes.")]
ExpireAfter = Annotated[
    str | None, Option(metavar="TIME", help="Stop waiting for a trial after this time, such as 2h, or so many trials.")
]
DefaultReward = Annotated[
    float | None, Option(metavar="Y", help="A trial counts only when it expires, and with this if it was told nothing.")
]
Totals = Annotated[
    bool | None,
    Option("--totals/--means", help="Whether a reward is the sum of its n pulls, or their mean.", show_default=False),
]
Constraints = Annotated[
    list[str] | None, Option("--constraint", metavar="TEXT", help="Such as 'p99 <= 200' or 'a + b == 1'. Repeatable.")
]
Cost = Annotated[
    str | None, Option(metavar="TEXT", help="What a trial costs: a metric, or such as '2 + 0.1 * epochs'.")
]
Mapped = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="CELL=VALUE",
        help="Read a reward such as n.d. as a number, a bound, failed or blank. Repeatable.",
    ),
]
Safe = Annotated[
    bool | None,
    Option("--safe/--no-safe", help="Play only what is shown to meet the constraints.", show_default=False),
]
Conservative = Annotated[
    float | None, Option(metavar="SHARE", help="How far the sum of rewards may fall below the baseline's, such as 0.1.")
]
MaxStep = Annotated[
    float | None, Option(metavar="SHARE", help="Of each range: how far a trial may lie from one that has a result.")
]
