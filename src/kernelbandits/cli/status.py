"""`status`."""

import math
from typing import Annotated, Any

from typer import Option

from kernelbandits._phrases import as_chance, as_changes, listed, open_ended, settings, to_precision
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer


def status(
    study: o.Location,
    delta: o.Delta = 0.05,
    trials: Annotated[int, Option(min=1, help="Say what so many more trials are expected to gain.")] = 10,
    tolerance: Annotated[float | None, Option(min=0, help="A difference too small to matter, for that advice.")] = None,
    context: o.Context = None,
    time: o.Time = None,
    as_json: o.Json = False,
) -> None:
    """Show the counts, the best choice so far, how sure that is, whether to go on, and whether to trust the model."""
    from kernelbandits._checks import probability
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.status import status_of
    from kernelbandits.io.sheets.values import time_from

    with Session(study) as session:
        seen = session.context(context, or_latest=True) if context or session.bandit.overview().told else None
        data = status_of(
            session, probability("--delta", delta), seen, time_from(time), trials=trials, tolerance=tolerance
        )
    answer(in_words(data), data, as_json)


def in_words(data: dict[str, Any]) -> list[str]:
    states = ["told", "pending", "failed", *(state for state in ("expired", "retracted") if data[state])]
    lines = [f"Trials: {', '.join(f'{data[state]:,} {state}' for state in states)}."]
    lines += [f"Told, but not counted until their windows close: {data['held']:,}."] if data["held"] else []
    lines += [f"Waiting for: {listed(data['pending_ids'], 12)}."] if data["pending_ids"] else []
    lines += [f"The cost of a trial is {data['cost']}."] if data["cost"] else []
    if earlier := list(dict.fromkeys(each["name"] for each in data["earlier"])):
        lines.append(f"Earlier studies that it learns from, whose results are not counted here: {listed(earlier)}.")
    if data["front"]:
        lines += _trade_offs(data)
    else:
        lines += _findings(data) if data["best"] else [f"There is no best choice, as {data['reason']}."]
    lines += _checks(data["diagnosis"], data["reward"]) if data["told"] > data["held"] else []
    lines += [f"Why the latest trial was chosen: {data['latest_reason']}."] if data["latest_reason"] else []
    return lines


def _checks(diagnosis: dict[str, Any], reward: str) -> list[str]:
    """The figures of a model that is not to be trusted would only mislead."""
    lines = [diagnosis["verdict"]]
    for name, own in diagnosis.get("metrics", {reward: diagnosis}).items():
        if not own["trusted"]:
            continue
        lines.append(f"Noise: one result's {name} typically lies within {own['noise']:.2g} of its average.")
        shares = [f"{each} ({share:.0%})" for each, share in own["importance"].items() if share >= _LEAST_SHARE]
        if len(own["importance"]) > 1 and shares:
            lines.append(f"What matters most for {name}: {listed(shares, 5)}.")
    return lines


def _trade_offs(data: dict[str, Any]) -> list[str]:
    level = _level(data)
    lines = [
        f"The front{_where(data)}, where each choice is better in one way and worse in another ({level} intervals):"
    ]
    front = data["front"]
    shown = dict.fromkeys(round(i * (len(front) - 1) / (_FRONT_SHOWN - 1)) for i in range(_FRONT_SHOWN))
    for choice in map(front.__getitem__, shown):
        lines.append(f"  {settings(choice['params'])}")
        for text, band in choice["objectives"].items():
            lines.append("    {}: {} ({} to {})".format(text, *(to_precision(end, band[2] - band[1]) for end in band)))
        lines += (
            [f"    chance to meet the constraints: {as_chance(choice['probability'])}"] if choice["probability"] else []
        )
    lines += (
        [f"  And {more:,} more between these; see --json."] if (more := len(data["front"]) - _FRONT_SHOWN) > 0 else []
    )
    return [*lines, _GUARANTEED.format(level) if data["guaranteed"] else _ESTIMATED.format(data["reason"])]


def _level(data: dict[str, Any]) -> str:
    return f"{100 * (1 - data['delta']):.10g}%"


def _where(data: dict[str, Any]) -> str:
    return f" where {settings(data['context'])}" if data["context"] else ""


def _findings(data: dict[str, Any]) -> list[str]:
    best = data["best"]
    level = _level(data)
    lines = [
        f"Best so far{_where(data)} ({'highest' if data['direction'] == 'maximize' else 'lowest'} {data['reward']}):",
        *_described(best, data, level),
    ]
    if len(best["metrics"] or ()) > 1:
        lines.append(f"Its metrics: {', '.join(f'{name} = {mean:.4g}' for name, mean in best['metrics'].items())}.")
    if best["probability"] is not None:
        lines.append(f"The chance that it meets all constraints is {as_chance(best['probability'])}.")
    if not data["best_was_run"]:
        lines.append("This choice has never been run: the estimate comes from others like it.")
    if data["best_run"]:
        lines += ["The best one that has been run:", *_described(data["best_run"], data, level)]
    lines += _compared(data["lift"], data, level) if data["lift"] else []
    if not data["guaranteed"]:
        return [*lines, data["advice"]["text"], _ESTIMATED.format(data["reason"])]
    gap = f"Gap: no choice is better by more than {to_precision(data['gap'], data['gap'])}."
    return [*lines, gap, _GUARANTEED.format(level), f"{data['advice']['text']} That is an estimate."]


def _compared(lift: dict[str, Any], data: dict[str, Any], level: str) -> list[str]:
    if lift["params"] == lift["over"]:
        return ["This is the baseline: no choice looks better so far."]
    width = lift["upper"] - lift["lower"]
    mean, lower, upper = (to_precision(lift[key], width) for key in ("mean", "lower", "upper"))
    better = lift["probability"] if data["direction"] == "maximize" else 1 - lift["probability"]
    size = f"{mean} ({level} interval: {lower} to {upper})"
    if limited := open_ended(lift["lower"], lift["upper"]):
        size = f"{limited} (a {level} interval, which is open beyond a limit)"
    return [
        f"Lift over the baseline ({settings(lift['over'])}): {size}.",
        *(
            [f"Relative to the baseline: {as_changes(*(lift[f'relative{end}'] for end in ('', '_lower', '_upper')))}."]
            if lift["relative"] is not None
            else []
        ),
        f"The chance that the best choice beats the baseline is {as_chance(better)}.",
    ]


def _described(choice: dict[str, Any], data: dict[str, Any], level: str) -> list[str]:
    width = choice["upper"] - choice["lower"]
    mean, lower, upper = (to_precision(choice[key], width) for key in ("mean", "lower", "upper"))
    size = f"estimated at {mean} ({level} interval: {lower} to {upper})"
    if math.isinf(choice["upper" if data["direction"] == "maximize" else "lower"]):
        size = f"{open_ended(choice['lower'], choice['upper'])} (a {level} interval, which is open beyond a limit)"
    return [
        *(f"  {settings({name: value})}" for name, value in choice["params"].items()),
        f"Its average {data['reward']} is {size}.",
    ]


_LEAST_SHARE = 0.02  # of an input that is named; smaller ones are lost in the error of the estimate
_FRONT_SHOWN = 12  # a screenful
_GUARANTEED = "This is guaranteed with probability {}, provided that the model you specified is true."
_ESTIMATED = "This is an estimate and is not guaranteed: {}."
