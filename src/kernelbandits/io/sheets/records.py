"""Trials, predictions and shares as JSON."""

from typing import Any

from kernelbandits import Bandit, Prediction, Trial
from kernelbandits._censored import to_json
from kernelbandits._numeric import Floats
from kernelbandits.study.trials import details_in

Record = dict[str, Any]

SHARE_DIGITS = 12  # which spares a sheet the rounding of floats


def record_of(trial: Trial, explain: bool = False) -> Record:
    """With whichever details and notes it has. A bound is text, such as `>60.0`."""
    names = ["id", "params", "arm", "context", "state", "reward", "time", *details_in([trial])]
    names += ["metrics"] if trial.metrics else []
    names += ["notes"] if trial.notes else []
    record = {name: getattr(trial, name) for name in names}
    record |= {name: to_json(record[name]) for name in ("reward", "metrics") if name in record}
    if explain:
        forecast = trial.forecast
        record |= {"forecast": forecast and forecast._asdict(), "reason": trial.reason}
    return record


def record_of_prediction(band: Prediction) -> Record:
    columns = {part: getattr(band, part).tolist() for part in ("mean", "std", "lower", "upper")}
    points = [
        {"params": params, **{part: cells[row] for part, cells in columns.items()}}
        for row, params in enumerate(band.params)
    ]
    return {"guaranteed": band.guaranteed, "reason": band.reason, "points": points}


def records_of_shares(bandit: Bandit, allocation: Floats) -> list[Record]:
    """Of the arms that are not retired."""
    overview = bandit.overview()
    space = overview.space
    assert space.rows is not None
    return [
        {"arm": arm, "params": space.params(space.rows[arm].tolist()), "share": share}
        for arm, share in enumerate(allocation.round(SHARE_DIGITS).tolist())
        if arm not in overview.retired
    ]
