"""Reads the events of format 1, which are arrays of fields by position. That format is closed, and so is this file."""

from typing import Any

from kernelbandits.gp.kernels.binding import unlearned
from kernelbandits.study.ledger.events import AddArms, Ask, Event, Expire, Fail, Fit, Observe, Refute, RetireArms, Tell
from kernelbandits.study.setup import Setup


def decode(stored: list[Any], setup: Setup) -> Event:
    match stored:
        case ["ask", point, context, time]:
            return Ask(point, context, time)
        case ["tell", trial, reward]:
            return Tell(trial, ((reward, 1, None),))
        case ["observe", point, context, time, reward]:
            return Observe(point, ((reward, 1, None),), context, time)
        case ["ask", point, context, time, forecast]:
            return Ask(point, context, time, forecast and [forecast])
        case ["tell", trial, reward, point]:
            return Tell(trial, ((reward, 1, None),), point)
        case ["fail", trial]:
            return Fail(trial)
        case ["expire", trial]:
            return Expire(trial)
        case ["fit", results, theta]:
            return _fit(results, theta, setup)
        case ["add", table]:
            return AddArms(table)
        case ["retire", arms]:
            return RetireArms(arms)
        case ["refute", reason]:
            return Refute(reason)
    raise KeyError(stored[0])


def _fit(results: int, theta: list[float], setup: Setup) -> Fit:
    """θ had no names. Its order followed from the setup, as spelled out here."""
    model = setup.model
    inputs = {**setup.space.columns, **(setup.context.columns if setup.context else {})}
    if model.kernel is None:
        family = "default 1"
        names = [*(f"lengthscale {name}" for name in inputs), "amplitude"]
        if any(column.categories for column in inputs.values()):
            names.append("category effect")
        if setup.space.rows is not None and setup.context is None:
            names.append("own effect")
    else:
        family = "stated 1"
        parts = enumerate(unlearned(model.kernel))
        names = [f"lengthscale {position} {name}" for position, part in parts for name in part.columns or inputs]
        if names:
            names.append("amplitude")
    if model.noise is None:
        names.append("noise")
    if model.drift == "auto":
        names.append("drift")
    fits_this_model = len(names) == len(theta)  # a study may be opened with another
    return Fit(results, family, dict(zip(names, theta, strict=True)) if fits_this_model else {})
