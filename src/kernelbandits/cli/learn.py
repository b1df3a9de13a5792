"""`learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kernelbandits._phrases import counted, listed
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, say

if TYPE_CHECKING:
    from kernelbandits.cli.session import Session


def learn(
    study: o.Location,
    source: Annotated[str, Argument(metavar="SOURCE", help="An earlier study, or a table of its results.")],
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=HEADER", help="The source's name for a result; in a table, also for an input or n."),
    ] = None,
    used: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter's value where the table has none. Repeatable."),
    ] = None,
    mapped: o.Mapped = None,
    totals: o.Totals = None,
    unit: Annotated[
        str | None, Option("--unit", metavar="NAME=UNIT", help="The unit of the study's input NAME.")
    ] = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Let an earlier study guide this one.

    How far it applies is learned, and its results never count as this study's. The two need share only one parameter.
    For past results of this very experiment, use tell.
    """
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.details import Given
    from kernelbandits.io.sheets.earlier import learn_from_table
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.options import ImportOptions
    from kernelbandits.io.sheets.overwriting import is_database

    form = Format(sheet, decimal, encoding, percent)
    with Session(study) as session:
        if "://" in source or is_database(Path(source)):
            if used or mapped or unit or totals is not None or form != Format():
                raise ValueError("the source is a study, so of the options for tables it takes only --column")
            data = _learn_from_study(session, source, column or [])
        else:
            options = ImportOptions(column or (), mapped or (), used or (), unit=unit, given=Given(totals=totals))
            table = form.read(Path(source), options.expected(session))
            data = learn_from_table(session, table, options, Path(source).name)
            if lacking := [name for name in session.parameters if name not in data["inputs"]]:
                say(f"The table does not give {listed(lacking)}. If it has another name there, add --column.")
            if data["ignored"]:
                say(f"Not read: {listed(data['ignored'])}.")
    lines = [
        f"Learning {session.rewards[each['metric']]} from {counted(each['pulls'], 'earlier result')}."
        for each in data["learned"]
    ]
    answer(lines or ["The study already learns from these results."], data, as_json)


def _learn_from_study(session: "Session", source: str, pairs: list[str]) -> dict[str, Any]:
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.values import name_among, split

    with Session(source) as earlier:
        ours, theirs = ({name: metric for metric, name in each.rewards.items()} for each in (session, earlier))
        named = dict(split(pair, ours, "--column") for pair in pairs)
        if not named and session.setup.goal.named != earlier.setup.goal.named:  # a reward goes by its column's name
            named = {name: name for name in ours if name in theirs}
        rewards = {ours[name]: theirs[name_among(header, theirs, "--column")] for name, header in named.items()}
    known = len(session.bandit.overview().earlier)
    try:
        session.bandit.learn_from(source, reward=rewards or None)
    except ValueError as error:
        raise ValueError(str(error).replace("use reward= to", "add --column NAME=METRIC to")) from None
    return {
        "learned": [each._asdict() for each in session.bandit.overview().earlier[known:]],
        "inputs": [name for name in session.inputs if name in earlier.inputs],
        "ignored": [name for name in earlier.inputs if name not in session.inputs],
    }
