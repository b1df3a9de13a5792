"""`freeze` and `evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kernelbandits._phrases import counted, to_precision
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer

if TYPE_CHECKING:
    from kernelbandits.cli.session import Session

Log = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="A Parquet file, a folder or a pattern, which stays outside the study. Repeatable."),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="NAME=HEADER", help="The log's name for the reward, a metric, key, probability or time."
    ),
]


def freeze(
    study: o.Location,
    out: Annotated[Path, Option(metavar="FILE", help="The policy's file. Only an earlier policy is replaced.")],
    floor: Annotated[
        float | None, Option(metavar="F", help="The least probability of each arm; by default 1% among them all.")
    ] = None,
    log: Log = None,
    column: Columns = None,
    as_json: o.Json = False,
) -> None:
    """Write a policy that web workers load, to choose without the study."""
    from kernelbandits.cli.session import Session

    with Session(study) as session:
        policy = session.bandit.freeze(floor=floor, **_of_log(session, log, column, ["key", "time"]))
        policy.save(out, private_as=session.file)
    data = {"version": policy.version, "arms": len(policy.arms), "floor": policy.floor, "bytes": len(bytes(policy))}
    arms = f"{counted(len(policy.arms), 'arm')} with a floor of {policy.floor:.3g}"
    answer([f"Wrote version {policy.version} to {out}: {arms}."], data, as_json)


def evaluate(
    study: o.Location,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A frozen policy.")] = None,
    at: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="One arm, in place of a policy. Repeat for each.")
    ] = None,
    method: Annotated[
        str, Option(metavar="dr|snips|ips", help="Doubly robust, self-normalised or inverse propensity scoring.")
    ] = "dr",
    metric: Annotated[str | None, Option(metavar="NAME", help="One metric, in place of the objective.")] = None,
    delta: o.Delta = 0.05,
    log: Log = None,
    column: Columns = None,
    as_json: o.Json = False,
) -> None:
    """Estimate what another policy would have earned, from decisions that were logged with their probabilities."""
    from kernelbandits import FrozenPolicy
    from kernelbandits.cli.session import Session

    if bool(policy) == bool(at):
        raise ValueError("give either --policy FILE, or one arm with --set NAME=VALUE")
    with Session(study) as session:
        judged = FrozenPolicy.load(policy) if policy else session.assignments(at, session.parameters, "--set")
        options = {"method": method, **_of_log(session, log, column, ["key", "probability", "time"])}
        found = session.bandit.evaluate(judged, delta=delta, metric=metric, **options)
    mean, lower, upper, logged = (
        to_precision(value, found.upper - found.lower) for value in (found.mean, found.lower, found.upper, found.logged)
    )
    lines = [
        f"The policy's mean {metric or session.aim} would have been {mean} ({100 * (1 - delta):g}% interval: {lower} "
        f"to {upper}). That of the logged decisions was {logged}.",
        f"This rests on {counted(found.rows, 'decision')}, with an effective size of {found.effective_size:,.0f}.",
    ]
    answer(lines, asdict(found), as_json)


def _of_log(session: "Session", log: list[str] | None, columns: list[str] | None, roles: list[str]) -> dict[str, Any]:
    """The arguments that say where a log is, and what its columns are called."""
    from kernelbandits.io.sheets.values import split

    if columns and not log:
        raise ValueError("--column names a column of the log, so it needs --log")
    metrics = {header: metric for metric, header in session.rewards.items()} | {name: name for name in session.rewards}
    headers = dict(split(pair, [*metrics, *roles], "--column") for pair in columns or ())
    rewards = {metrics[name]: header for name, header in headers.items() if name not in roles}
    return {"log": log or None, "reward": rewards} | {role: headers[role] or None for role in roles if role in headers}
