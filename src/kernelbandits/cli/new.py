"""`new`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kernelbandits._phrases import counted, listed
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, say

_KEYS = ("parameters", "context", "model", "policy", "direction", "repeats", "expire_after", "seed")


def new(
    study: o.Location,
    reward: Annotated[str, Option(metavar="COLUMN", help="The name of the measured result.")],
    arms: Annotated[Path | None, Option(metavar="TABLE", help="A table whose distinct rows are the choices.")] = None,
    space: Annotated[
        Path | None, Option(metavar="SPACE.toml", help="Parameters, context, model and policy; with --arms, the rest.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column that is no input. Repeatable.")] = None,
    context: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that is seen but not chosen. Repeatable.")
    ] = None,
    minimize: Annotated[bool, Option("--minimize", help="Lower rewards are better.")] = False,
    no_repeats: Annotated[bool, Option("--no-repeats", help="Never offer a point twice.")] = False,
    drift: Annotated[str | None, Option(metavar="RATE|auto", help="The rewards change as time passes.")] = None,
    expire_after: Annotated[
        float | None, Option(metavar="TIME", help="Stop waiting for a trial after this time, or so many trials.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Makes the suggestions repeatable.")] = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Create a study from a table of arms or a space file."""
    from kernelbandits import Bandit, config
    from kernelbandits._randomness import seed_from
    from kernelbandits.sheets.design import describe, read_design
    from kernelbandits.sheets.fields import Format
    from kernelbandits.sheets.values import number_from
    from kernelbandits.spaces import Arms, SpaceLike, as_spaces
    from kernelbandits.storage import redact
    from kernelbandits.study.setup import Setup
    from kernelbandits.tables.cells import fold
    from kernelbandits.tables.units import Unit

    file = config.read_toml(space) if space else {}
    _check_sources(file, space, arms, bool(ignore or context or sheet or decimal or encoding or percent))
    seen = config.parameters_from(file["context"], f"{space}: context") if "context" in file else {}
    model = config.model_from(file.get("model", {}), f"{space}: model")
    policy = config.policy_from(file.get("policy", "AutoUCB"), f"{space}: policy")
    if drift is not None:
        model = replace(model, drift="auto" if drift == "auto" else number_from(drift, "--drift"))
    chosen: SpaceLike
    units: dict[str, Unit] = {}
    texts: dict[str, Any] = {}
    left_out: list[str] = []
    filled = False
    if arms is None:
        chosen = config.parameters_from(file["parameters"], f"{space}: parameters")
    else:
        form = Format(sheet, decimal, encoding, percent)
        design = read_design(arms, form, reward, ignore or [], context or [], list(seen))
        chosen, columns, units, texts, left_out, filled = design
        seen |= columns
    try:
        setup = Setup(
            *as_spaces(chosen, seen or None),
            model,
            policy,
            "minimize" if minimize else file.get("direction", "maximize"),
            False if no_repeats else file.get("repeats", True),
            file.get("expire_after") if expire_after is None else expire_after,
            seed_from(file.get("seed") if seed is None else seed),
            labels={"reward": reward.strip(), "units": units, "texts": texts},
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{space}: {error}" if space else str(error)) from None
    inputs = {name: describe(column, units.get(name)) for name, column in setup.space.columns.items()}
    contexts = {name: describe(column, units.get(name)) for name, column in seen.items()}
    if not fold(reward) or fold(reward) in map(fold, inputs | contexts):
        raise ValueError(f"--reward must be a name that no input has, got {reward!r}")
    Bandit.from_setup(setup, study).close()

    count, name = len(chosen) if isinstance(chosen, Arms) else None, redact(study)
    lines = [f"Created {name} to {setup.direction} {reward}" + (f" over {counted(count, 'arm')}." if count else ".")]
    rows = inputs | {key: f"context; {text}" for key, text in contexts.items()}
    lines += [f"  {key:<{max(map(len, rows))}}  {text}" for key, text in rows.items()]
    lines += [f"Left out: {listed(left_out, 30)}."] if left_out else []
    data = {"study": name, "reward": reward, "direction": setup.direction, "arms": count}
    answer(lines, data | {"parameters": inputs, "context": contexts, "ignored": left_out}, as_json)
    if filled:
        given = {"--sheet": sheet, "--decimal": decimal, "--encoding": encoding, "--percent": percent}
        words = [name, str(arms), *(word for key, value in given.items() if value for word in (key, value))]
        say(f"No results were imported. To import the table's: kernelbandits tell {shlex.join(words)}")


def _check_sources(file: dict[str, Any], space: Path | None, arms: Path | None, table_options: bool) -> None:
    from kernelbandits._checks import whole
    from kernelbandits.config import check_keys

    if arms is None and space is None:
        raise ValueError("give the choices, with --arms TABLE or --space SPACE.toml")
    try:
        check_keys(file, _KEYS, str(space))
    except ValueError as error:
        raise ValueError(f"{error} Parameters go under [parameters], and drift under [model].") from None
    if arms is None and "parameters" not in file:
        raise ValueError(f"{space} has no [parameters]. Add them, or give --arms TABLE too.")
    if arms is not None and "parameters" in file:
        raise ValueError(f"--arms and the [parameters] of {space} both give the choices. Keep one.")
    if arms is None and table_options:
        raise ValueError("--ignore, --context, --sheet, --decimal, --encoding and --percent apply only to --arms TABLE")
    whole(f"{space}: seed", file.get("seed", 0), 0)
