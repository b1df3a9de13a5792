"""`update` and `retract`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kernelbandits._phrases import counted, settings
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer

if TYPE_CHECKING:
    from kernelbandits.io.sheets.schema import Schema
    from kernelbandits.study.transaction import Transaction

_SHOWN = (
    "model",
    "metrics",
    "policy",
    "repeats",
    "expire_after",
    "default_reward",
    "constraints",
    "safe",
    "conservative",
    "max_step",
    "cost",
)


def update(
    study: o.Location,
    space: Annotated[
        Path | None, Option(metavar="SPACE.toml", help="As for new. It need hold only what changes.")
    ] = None,
    policy: Annotated[str | None, Option(metavar="NAME", help="Such as AutoUCB or Proportional.")] = None,
    repeats: Annotated[
        bool | None, Option("--repeats/--no-repeats", help="Whether a point may be offered twice.", show_default=False)
    ] = None,
    baseline: o.Baseline = None,
    likelihood: o.Likelihood = None,
    drift: o.Drift = None,
    expire_after: o.ExpireAfter = None,
    default_reward: o.DefaultReward = None,
    constraints: o.Constraints = None,
    safe: o.Safe = None,
    conservative: o.Conservative = None,
    max_step: o.MaxStep = None,
    cost: o.Cost = None,
    as_json: o.Json = False,
) -> None:
    """Change a study's ranges, choices or settings, and keep its results."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io import config
    from kernelbandits.io.config.settings import baseline_of, chosen, metrics_of, model_of, read_file
    from kernelbandits.io.sheets.schema import Schema
    from kernelbandits.io.sheets.values import window_from

    window = window_from(expire_after, "--expire-after")
    given: dict[str, Any] = {"repeats": repeats, "expire_after": window, "default_reward": default_reward, "cost": cost}
    given |= {"constraints": constraints or None, "safe": safe, "conservative": conservative, "max_step": max_step}
    if not (space or policy or baseline or likelihood or drift) and not chosen(given, {}):
        raise ValueError("say what to change, with --space SPACE.toml or an option; see update --help")
    file = read_file(space)
    with Session(study) as session:
        setup = session.setup
        fixed = {"direction": setup.direction, "seed": setup.seed, "objective": list(setup.objective)}
        for key, value in fixed.items():
            if value not in (said := file.get(key, value), [said]):
                raise ValueError(f"{space}: the study's {key} is {value!r}, and cannot change")
        parts: dict[str, Any] = {
            "model": model_of(setup.model, file, space, drift, likelihood),
            "policy": config.policy_from(policy, "--policy") if policy else file.get("policy", setup.policy),
        }
        columns = session.parameters | file.get("parameters", {})
        changes: dict[str, Any] = {name: part for name, part in parts.items() if part != getattr(setup, name)}
        changes |= chosen(given, file)
        if isinstance(metrics := metrics_of(file, space, setup.models, parts["model"]), dict):
            changes["metrics"] = {name: model for name, model in metrics.items() if model} or None
        changes |= {"space": file.get("parameters"), "context": file.get("context")}
        session.bandit.update(**changes, baseline=baseline_of(baseline, file, columns, session.unit))
        before, after = _described(session), _described(Schema(session.bandit))
    changed = {name: text for (kind, name), text in after.items() if text != before[kind, name]}
    lines = ["Updated the study.", *(f"  {name}: {text}" for name, text in changed.items())]
    answer(lines if changed else ["The study already has these settings."], {"changed": changed}, as_json)


def _described(schema: "Schema") -> dict[tuple[str, str], str]:
    """Each input and each setting, in words."""
    from kernelbandits.io.sheets.design import describe
    from kernelbandits.study.locating import point_at

    setup, space = schema.setup, schema.space
    words = {name: repr(getattr(setup, name)) for name in _SHOWN}
    words["expire_after"] = str(setup.expire_after)
    words["baseline"] = "" if setup.baseline is None else settings(space.params(point_at(space, setup.baseline).codes))
    inputs = {("input", name): describe(column, schema.unit(name)) for name, column in schema.inputs.items()}
    return inputs | {("setting", name): text for name, text in words.items()}


def retract(
    study: o.Location,
    trial: Annotated[list[int], Option(metavar="ID", help="The trial. Repeatable.")],
    as_json: o.Json = False,
) -> None:
    """Take trials back, as if they had never been. To correct a result, use tell --amend."""
    from kernelbandits.cli.session import Session

    def fill(transaction: "Transaction") -> list[int]:
        return [id for id in dict.fromkeys(trial) if transaction.retract(id)]

    with Session(study) as session:
        retracted = session.bandit.record(fill)
    answer([f"Retracted {counted(len(retracted), 'trial')}."], {"retracted": retracted}, as_json)
