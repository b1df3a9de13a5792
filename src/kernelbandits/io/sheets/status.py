"""Where a study stands, as JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from kernelbandits import ArmsExhausted, Bandit, Diagnosis, NoBest
from kernelbandits.io.sheets.schema import Schema, point_of
from kernelbandits.spaces import Value

_DIAGNOSIS = ("verdict", "trusted", "coverage", "explained", "noise", "suspects", "importance", "findings")


def status_of(
    schema: Schema, delta: float, context: dict[str, Value] | None, time: float | None, **question: Any
) -> dict[str, Any]:
    """The `question` holds any further arguments of `Bandit.advice`."""
    counts = Counter(trial.state for trial in schema.bandit.trials)
    data: dict[str, Any] = {state: counts[state] for state in ("told", "pending", "failed", "expired", "retracted")}
    data |= {"best": None, "gap": None, "guaranteed": False, "reason": "there are no results yet", "delta": delta}
    data |= {"reward": schema.aim, "direction": schema.setup.direction, "context": context}
    data |= {"best_was_run": None, "best_run": None, "lift": None, "advice": None}
    study = schema.bandit.overview()
    data |= {"pending_ids": [trial.id for trial in study.pending], "held": study.held}
    if study.held and not study.told:
        data["reason"] = "no result's window has closed yet"
    data |= {"constraints": list(schema.setup.constraints), "front": None, "latest_reason": _latest_reason(schema)}
    data |= {"cost": schema.setup.cost, "earlier": [each._asdict() for each in study.earlier]}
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
        data["advice"] = asdict(schema.bandit.advice(context=context, time=time, **question))
        run = _points_run(schema.bandit)
        data["best_was_run"] = best.params in run
        if run and not data["best_was_run"] and not schema.setup.constraints:
            data["best_run"] = _best_of(run, schema, delta, context, time)
        if schema.setup.baseline is not None:
            data["lift"] = asdict(schema.bandit.lift(delta=delta, context=context, time=time))
    return data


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
    distinct = {point_of(params): params for params in (trial.params for trial in told)}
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
