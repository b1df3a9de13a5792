"""`status`."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from kernelbandits._phrases import as_chance, listed, settings, to_precision
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer

if TYPE_CHECKING:
    from kernelbandits import Bandit, Diagnosis
    from kernelbandits.cli.session import Session
    from kernelbandits.spaces import Value


def status(
    study: o.Location, delta: o.Delta = 0.05, context: o.Context = None, time: o.Time = None, as_json: o.Json = False
) -> None:
    """Show the counts, the best choice so far, how sure that is, and whether to trust the model."""
    from kernelbandits.cli.session import Session
    from kernelbandits.sheets.values import time_from

    with Session(study) as session:
        seen = session.context(context, or_latest=True) if context or session.bandit.overview().told else None
        data = summarise(session, delta, seen, time_from(time))
    answer(in_words(data), data, as_json)


def summarise(
    session: "Session", delta: float, context: "dict[str, Value] | None", time: float | None
) -> dict[str, Any]:
    from kernelbandits import ArmsExhausted, NoBest
    from kernelbandits._checks import probability

    probability("--delta", delta)
    counts = Counter(trial.state for trial in session.bandit.trials)
    data: dict[str, Any] = {state: counts[state] for state in ("told", "pending", "failed", "expired", "retracted")}
    data |= {"best": None, "gap": None, "guaranteed": False, "reason": "there are no results yet", "delta": delta}
    data |= {"reward": session.aim, "direction": session.setup.direction, "context": context}
    data |= {"best_was_run": None, "best_run": None, "lift": None, "advice": _advice(session)}
    study = session.bandit.overview()
    data |= {"pending_ids": [trial.id for trial in study.pending], "held": study.held}
    if study.held and not study.told:
        data["reason"] = "no result's window has closed yet"
    data |= {"constraints": list(session.setup.constraints), "front": None, "latest_reason": _latest_reason(session)}
    data["diagnosis"] = _figures_of(session.bandit.diagnose(delta=delta))
    if study.told and len(session.setup.objective) > 1:
        front = session.bandit.front(delta=delta, context=context, time=time)
        reason = front[0].reason if front else "no point is known to be within the limits"
        return data | {"front": list(map(asdict, front)), "guaranteed": not reason, "reason": reason}
    if study.told:
        try:
            best = session.bandit.best(delta=delta, context=context, time=time)
            proof = session.bandit.certificate(delta, context=context, time=time)
        except ArmsExhausted:
            return data | {"reason": "every arm is retired"}
        except NoBest as error:
            return data | {"reason": str(error)}
        data |= {"best": asdict(best), "gap": proof.gap, "guaranteed": proof.guaranteed, "reason": proof.reason}
        run = _points_run(session.bandit)
        data["best_was_run"] = best.params in run
        if run and not data["best_was_run"] and not session.setup.constraints:
            data["best_run"] = _best_of(run, session, delta, context, time)
        if session.setup.baseline is not None:
            data["lift"] = asdict(session.bandit.lift(delta=delta, context=context, time=time))
    return data


def _advice(session: "Session") -> str | None:
    from kernelbandits.study.trials import reward_columns

    setup = session.setup
    trials = [trial for trial in session.bandit.trials if trial.state == "told"]
    for metric, values in reward_columns(trials, list(setup.models)).items():
        is_binary = set(values) - {None} in ({0}, {1}, {0, 1}) and all(trial.sem is None for trial in trials)
        if is_binary and setup.models[metric].likelihood == "gaussian":
            how = (
                f"give [metrics.{metric}] that likelihood, with update --space"
                if setup.metrics
                else "use update --likelihood bernoulli"
            )
            return _BINARY.format(metric if setup.metrics else "result", how)
    return None


def _latest_reason(session: "Session") -> str | None:
    return next((trial.reason for trial in session.bandit.trials[-1:]), None)


def _figures_of(diagnosis: "Diagnosis") -> dict[str, Any]:
    """Without the arrays, which are as long as the study."""
    figures = {name: getattr(diagnosis, name) for name in _DIAGNOSIS}
    if diagnosis.metrics:
        figures["metrics"] = {name: _figures_of(each) for name, each in diagnosis.metrics.items()}
    return figures


def _points_run(bandit: "Bandit") -> "list[dict[str, Value]]":
    """The distinct parameters that have a result and may be used again."""
    study = bandit.overview()
    told = (trial for trial in bandit.trials if trial.state == "told" and trial.arm not in study.retired)
    distinct = {tuple(trial.params.values()): trial.params for trial in told}
    return list(distinct.values())


def _best_of(
    run: "list[dict[str, Value]]",
    session: "Session",
    delta: float,
    context: "dict[str, Value] | None",
    time: float | None,
) -> dict[str, Any]:
    at = session.bandit.predict(run, delta=delta, context=context, time=time)
    index = int((session.setup.sign * at.mean).argmax())
    return {"params": run[index], **{key: getattr(at, key).item(index) for key in ("mean", "lower", "upper")}}


def in_words(data: dict[str, Any]) -> list[str]:
    states = ["told", "pending", "failed", *(state for state in ("expired", "retracted") if data[state])]
    lines = [f"Trials: {', '.join(f'{data[state]:,} {state}' for state in states)}."]
    lines += [f"Told, but not counted until their windows close: {data['held']:,}."] if data["held"] else []
    lines += [f"Waiting for: {listed(data['pending_ids'], 12)}."] if data["pending_ids"] else []
    if data["front"]:
        lines += _trade_offs(data)
    else:
        lines += _findings(data) if data["best"] else [f"There is no best choice, as {data['reason']}."]
    lines += _checks(data["diagnosis"], data["reward"]) if data["told"] > data["held"] else []
    lines += [f"Why the latest trial was chosen: {data['latest_reason']}."] if data["latest_reason"] else []
    return [*lines, data["advice"]] if data["advice"] else lines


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
        lines += [f"    within the limits: {as_chance(choice['probability'])}"] if choice["probability"] else []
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
        *_described(best, data["reward"], level),
    ]
    if len(best["metrics"] or ()) > 1:
        lines.append(f"Its metrics: {', '.join(f'{name} = {mean:.4g}' for name, mean in best['metrics'].items())}.")
    if best["probability"] is not None:
        lines.append(f"The chance that it is within all limits is {as_chance(best['probability'])}.")
    if not data["best_was_run"]:
        lines.append("This choice has never been run: the estimate comes from others like it.")
    if data["best_run"]:
        lines += ["The best one that has been run:", *_described(data["best_run"], data["reward"], level)]
    lines += _compared(data["lift"], data, level) if data["lift"] else []
    gap = to_precision(data["gap"], data["gap"])
    if data["guaranteed"]:
        return [*lines, f"Gap: no choice is better by more than {gap}.", _GUARANTEED.format(level)]
    return [*lines, f"Gap: another choice may be better by up to {gap}.", _ESTIMATED.format(data["reason"])]


def _compared(lift: dict[str, Any], data: dict[str, Any], level: str) -> list[str]:
    if lift["params"] == lift["over"]:
        return ["This is the baseline: no choice looks better so far."]
    width = lift["upper"] - lift["lower"]
    mean, lower, upper = (to_precision(lift[key], width) for key in ("mean", "lower", "upper"))
    better = lift["probability"] if data["direction"] == "maximize" else 1 - lift["probability"]
    return [
        f"Lift over the baseline ({settings(lift['over'])}): {mean} ({level} interval: {lower} to {upper}).",
        f"The chance that the best choice beats the baseline is {as_chance(better)}.",
    ]


def _described(choice: dict[str, Any], reward: str, level: str) -> list[str]:
    width = choice["upper"] - choice["lower"]
    mean, lower, upper = (to_precision(choice[key], width) for key in ("mean", "lower", "upper"))
    return [
        *(f"  {settings({name: value})}" for name, value in choice["params"].items()),
        f"Its average {reward} is estimated at {mean} ({level} interval: {lower} to {upper}).",
    ]


_DIAGNOSIS = ("verdict", "trusted", "coverage", "explained", "noise", "suspects", "importance")
_LEAST_SHARE = 0.02  # of an input that is named; smaller ones are lost in the error of the estimate
_FRONT_SHOWN = 12  # a screenful
_GUARANTEED = "This is guaranteed with probability {}, provided that the model you stated is true."
_BINARY = (
    "Every {} so far is 0 or 1. If they all will be, the bernoulli likelihood learns faster, above all from rare "
    "events: {}."
)
_ESTIMATED = "This is an estimate and is not guaranteed: {}."
