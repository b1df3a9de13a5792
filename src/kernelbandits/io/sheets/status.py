"""Where a study stands, as JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from kernelbandits import ArmsExhausted, Bandit, Diagnosis, NoBest
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.spaces import Value
from kernelbandits.study.trials import reward_columns

_DIAGNOSIS = ("verdict", "trusted", "coverage", "explained", "noise", "suspects", "importance")
_BINARY = (
    "Every {} so far is 0 or 1. If they all will be, the bernoulli likelihood learns faster, above all from rare "
    "events: {}."
)


def status_of(schema: Schema, delta: float, context: dict[str, Value] | None, time: float | None) -> dict[str, Any]:
    counts = Counter(trial.state for trial in schema.bandit.trials)
    data: dict[str, Any] = {state: counts[state] for state in ("told", "pending", "failed", "expired", "retracted")}
    data |= {"best": None, "gap": None, "guaranteed": False, "reason": "there are no results yet", "delta": delta}
    data |= {"reward": schema.aim, "direction": schema.setup.direction, "context": context}
    data |= {"best_was_run": None, "best_run": None, "lift": None, "advice": _advice(schema)}
    study = schema.bandit.overview()
    data |= {"pending_ids": [trial.id for trial in study.pending], "held": study.held}
    if study.held and not study.told:
        data["reason"] = "no result's window has closed yet"
    data |= {"constraints": list(schema.setup.constraints), "front": None, "latest_reason": _latest_reason(schema)}
    data["diagnosis"] = _figures_of(schema.bandit.diagnose(delta=delta))
    if study.told and len(schema.setup.objective) > 1:
        front = schema.bandit.front(delta=delta, context=context, time=time)
        reason = front[0].reason if front else "no point is known to meet the constraints"
        return data | {"front": list(map(asdict, front)), "guaranteed": not reason, "reason": reason}
    if study.told:
        try:
            best = schema.bandit.best(delta=delta, context=context, time=time)
            proof = schema.bandit.certificate(delta, context=context, time=time)
        except ArmsExhausted:
            return data | {"reason": "every arm is retired"}
        except NoBest as error:
            return data | {"reason": str(error)}
        data |= {"best": asdict(best), "gap": proof.gap, "guaranteed": proof.guaranteed, "reason": proof.reason}
        run = _points_run(schema.bandit)
        data["best_was_run"] = best.params in run
        if run and not data["best_was_run"] and not schema.setup.constraints:
            data["best_run"] = _best_of(run, schema, delta, context, time)
        if schema.setup.baseline is not None:
            data["lift"] = asdict(schema.bandit.lift(delta=delta, context=context, time=time))
    return data


def _advice(schema: Schema) -> str | None:
    setup = schema.setup
    trials = [trial for trial in schema.bandit.trials if trial.state == "told"]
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


def _latest_reason(schema: Schema) -> str | None:
    return next((trial.reason for trial in schema.bandit.trials[-1:]), None)


def _figures_of(diagnosis: Diagnosis) -> dict[str, Any]:
    """Without the arrays, which are as long as the study."""
    figures = {name: getattr(diagnosis, name) for name in _DIAGNOSIS}
    if diagnosis.metrics:
        figures["metrics"] = {name: _figures_of(each) for name, each in diagnosis.metrics.items()}
    return figures


def _points_run(bandit: Bandit) -> list[dict[str, Value]]:
    """The distinct parameters that have a result and may be used again."""
    study = bandit.overview()
    told = (trial for trial in bandit.trials if trial.state == "told" and trial.arm not in study.retired)
    distinct = {tuple(trial.params.values()): trial.params for trial in told}
    return list(distinct.values())


def _best_of(
    run: list[dict[str, Value]],
    schema: Schema,
    delta: float,
    context: dict[str, Value] | None,
    time: float | None,
) -> dict[str, Any]:
    at = schema.bandit.predict(run, delta=delta, context=context, time=time)
    index = int((schema.setup.sign * at.mean).argmax())
    return {"params": run[index], **{key: getattr(at, key).item(index) for key in ("mean", "lower", "upper")}}
