"""`new`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kernelbandits._phrases import counted, listed
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, say


def new(
    study: o.Location,
    reward: Annotated[str | None, Option(metavar="COLUMN", help="The name of the measured result.")] = None,
    arms: Annotated[Path | None, Option(metavar="TABLE", help="A table whose distinct rows are the choices.")] = None,
    space: Annotated[
        Path | None, Option(metavar="SPACE.toml", help="Parameters, context, model and policy; with --arms, the rest.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column that is no input. Repeatable.")] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="A column that is an input, whatever it looks like. Repeatable."),
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that is seen but not chosen. Repeatable.")
    ] = None,
    minimize: Annotated[bool, Option("--minimize", help="Lower rewards are better.")] = False,
    no_repeats: Annotated[bool, Option("--no-repeats", help="Never offer a point twice.")] = False,
    metric: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="One of several results, in place of --reward. Repeatable.")
    ] = None,
    objective: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Such as 'yield - 0.1 * cost'. Repeat it for a trade-off.")
    ] = None,
    constraints: o.Constraints = None,
    safe: o.Safe = None,
    conservative: o.Conservative = None,
    max_step: o.MaxStep = None,
    cost: o.Cost = None,
    baseline: o.Baseline = None,
    likelihood: o.Likelihood = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=HEADER", help="Your tables' name for n, sem, sd or block. Repeatable.")
    ] = None,
    totals: o.Totals = None,
    drift: o.Drift = None,
    expire_after: o.ExpireAfter = None,
    default_reward: o.DefaultReward = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Makes the suggestions repeatable.")] = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Create a study from a table of arms or a space file."""
    from kernelbandits import Bandit
    from kernelbandits.io.config.settings import chosen, read_file
    from kernelbandits.io.new_study import NewStudy
    from kernelbandits.io.sheets.design import describe, design_of
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.values import window_from
    from kernelbandits.storage import redact

    file = read_file(space)
    _check_sources(file, space, arms, bool(ignore or inputs or context or sheet or decimal or encoding or percent))
    if metric and "metrics" in file:
        raise ValueError(f"--metric and {space} both give the metrics. Keep one.")
    options = {
        "metrics": [name.strip() for name in metric or ()] or None,
        "direction": "minimize" if minimize else None,
        "repeats": False if no_repeats else None,
        "seed": seed,
        "expire_after": window_from(expire_after, "--expire-after"),
        "default_reward": default_reward,
        "objective": objective or None,
        "constraints": constraints or None,
        "safe": safe,
        "conservative": conservative,
        "max_step": max_step,
        "cost": cost,
    }
    settings, details = file | chosen(options, file), _details(column or [])
    wanted = NewStudy(
        settings, reward, details, totals, path=space, drift=drift, likelihood=likelihood, reward_option="--reward"
    )
    if (reward is None) == (not wanted.metrics):
        raise ValueError(
            "name what is measured, with --reward COLUMN, or else with --metric COLUMN for each of several"
        )
    rewards, seen, design = wanted.rewards, file.get("context", {}), None
    if arms is not None:
        ignore, inputs, context = ignore or [], inputs or [], context or []
        table = Format(sheet, decimal, encoding, percent).read(arms, [*rewards, *ignore, *inputs, *context])
        formulas = str([settings.get(key) for key in ("objective", "constraints", "cost")])
        design = design_of(table, rewards, ignore, inputs, context, seen, details, formulas)
        seen = seen | design.contexts
    setup = wanted.setup(design, baseline)
    Bandit.from_setup(setup, study).close()

    units, left_out, count = (design.units, design.left_out, len(design.arms)) if design else ({}, [], None)
    parameters = {name: describe(column, units.get(name)) for name, column in setup.space.kinds.items()}
    contexts = {name: describe(column, units.get(name)) for name, column in seen.items()}
    aim, name = " and ".join(setup.objective) or rewards[0], redact(study)
    lines = [f"Created {name} to {setup.direction} {aim}" + (f" over {counted(count, 'arm')}." if count else ".")]
    rows = parameters | {key: f"context; {text}" for key, text in contexts.items()}
    lines += [f"  {key:<{max(map(len, rows))}}  {text}" for key, text in rows.items()]
    lines += [f"Subject to {text}" for text in setup.constraints]
    lines += [f"The cost of a trial is {setup.cost}."] if setup.cost else []
    lines += [f"Left out: {listed(left_out, 30)}."] if left_out else []
    data = {"study": name, "reward": aim, "direction": setup.direction, "arms": count, "cost": setup.cost}
    answer(lines, data | {"parameters": parameters, "context": contexts, "ignored": left_out}, as_json)
    if design and design.has_results:
        given = {"--sheet": sheet, "--decimal": decimal, "--encoding": encoding, "--percent": percent}
        words = [name, str(arms), *(word for key, value in given.items() if value for word in (key, value))]
        say(f"No results were imported. To import the table's: kernelbandits tell {shlex.join(words)}")


def _details(pairs: list[str]) -> dict[str, str]:
    """The headers that --column gives."""
    from kernelbandits.io.sheets.schema import DETAILS
    from kernelbandits.io.sheets.values import split

    details = {role: header.strip() for role, header in (split(pair, DETAILS, "--column") for pair in pairs)}
    if len(set(details.values()) - {""}) < len(pairs):
        raise ValueError(f"--column must give each of {', '.join(DETAILS)} at most once, and a header of its own")
    return details


def _check_sources(file: dict[str, Any], space: Path | None, arms: Path | None, table_options: bool) -> None:
    if arms is None and space is None:
        raise ValueError("give the choices, with --arms TABLE or --space SPACE.toml")
    if arms is None and "parameters" not in file:
        raise ValueError(f"{space} has no [parameters]. Add them, or give --arms TABLE too.")
    if arms is not None and "parameters" in file:
        raise ValueError(f"--arms and the [parameters] of {space} both give the choices. Keep one.")
    if arms is None and table_options:
        raise ValueError(
            "--ignore, --input, --context, --sheet, --decimal, --encoding and --percent apply only to --arms TABLE"
        )
