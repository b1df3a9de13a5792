"""A change to the settings of a study that is under way, checked against what it already holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelbandits._checks import hint, shown
from kernelbandits._phrases import listed, notice
from kernelbandits.ledger.events import Update
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.spaces import Arms, Box, Choice, Integer, Parameter, Real
from kernelbandits.spaces.columns import identity
from kernelbandits.study.founding import check_playable
from kernelbandits.study.locating import locate_baseline
from kernelbandits.study.measurement import check_results_suit
from kernelbandits.study.metrics import with_models
from kernelbandits.study.setup import Setup


def update_of(setup: Setup, ledger: Ledger, changes: Mapping[str, Any]) -> Update:
    """The event for the settings given, by their names in `Setup`. A space or a context may be given in part."""
    settings = {name: value for name, value in changes.items() if name not in ("space", "context", "baseline")}
    for name in ("space", "context"):
        if name in changes:
            settings |= _boxes_with(replace(setup, **_boxes_in(settings)), ledger, Box(changes[name], name))
    space = ledger.space if isinstance(ledger.space, Arms) else settings.get("space", setup.space)
    if "baseline" in changes:
        settings["baseline"] = locate_baseline(setup, space, changes["baseline"])
    if "metrics" in settings:
        settings["metrics"] = with_models(setup.metrics, settings["metrics"])
    new = replace(setup, **settings)
    new.check_width(space)
    if settings.keys() & {"model", "metrics"}:
        check_results_suit(new.models, ledger.trials)
    if settings.keys() & {"constraints", "space", "context", "baseline"}:
        check_playable(new, space)
    settings = {name: getattr(new, name) for name in settings}  # as checked
    settings = {name: value for name, value in settings.items() if not _is_as_before(setup, name, value)}
    return Update(settings, hindsight=ledger.told > 0 and _assumptions(new) != _assumptions(setup))


def arms_to_change(ledger: Ledger, wanted: Arms) -> tuple[dict[str, list[Any]] | None, list[int]]:
    """The table of arms to add, if any, and the arms to retire, so that those `wanted` are on offer."""
    space = ledger.space
    if not isinstance(space, Arms):
        raise ValueError("this bandit's space is a dict of parameters, and cannot become Arms")
    table = space._all_meant(wanted, "the new arms")
    wider = space._with_categories(table)
    rows = {wider.codes(values): values for values in zip(*table.values(), strict=True)}
    known = [tuple(codes) for codes in space.rows.tolist()]
    if stay_retired := [arm for arm in sorted(ledger.retired) if known[arm] in rows]:
        notice(f"Arms that were retired stay so: {listed(stay_retired)}.")
    unwanted = [arm for arm, codes in enumerate(known) if codes not in rows]
    for codes in known:
        rows.pop(codes, None)
    new = dict(zip(table, map(list, zip(*rows.values(), strict=True)), strict=True)) if rows else None
    return new, unwanted


def _is_as_before(setup: Setup, name: str, value: Any) -> bool:
    """A model or a policy never is, as the setup's may be one that was given on opening and is not stored."""
    before = getattr(setup, name)
    if isinstance(value, Box):
        return bool(value.columns == before.columns)
    return name not in ("model", "metrics", "policy") and value == before


def _boxes_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in ("space", "context") if name in settings}


def _boxes_with(setup: Setup, ledger: Ledger, changed: Box) -> dict[str, Box]:
    """The space and the context, where any of their parameters are among those `changed`."""
    boxes = {name: box for name in ("space", "context") if isinstance(box := getattr(setup, name), Box)}
    known = [name for box in boxes.values() for name in box.columns]
    for name in changed.columns:
        if name in setup.space.columns and name not in known:
            raise ValueError(f"{name!r} is a column of the arms; pass the new table as Arms(...), or use add_arms")
        if name not in known:
            raise ValueError(
                f"the study has no input {name!r}, and one cannot be added, as the results have no value for it; "
                f"{hint(name, [*known, *setup.space.columns])}"
            )
    return {
        kind: Box(
            {name: _successor(ledger, name, old, changed.columns.get(name, old)) for name, old in box.columns.items()}
        )
        for kind, box in boxes.items()
        if changed.columns.keys() & box.columns.keys()
    }


def _successor(ledger: Ledger, name: str, old: Parameter, new: Parameter) -> Parameter:
    """A parameter in which every value so far keeps its code."""
    if type(new) is not type(old):
        raise ValueError(f"{name} is declared as {type(old).__name__}, and cannot become {type(new).__name__}")
    if isinstance(old, Choice) and isinstance(new, Choice):
        if dropped := [value for value in old.values if identity(value) not in new.positions]:
            raise ValueError(f"{name} can gain values but not lose them; list {shown.repr(dropped)} too")
        return Choice([*old.values, *(value for value in new.values if identity(value) not in old.positions)])
    if _is_log(new) and not _is_log(old):
        for trial in ledger.trials:
            if (value := (trial.params | (trial.context or {}))[name]) <= 0:
                raise ValueError(f"{name} cannot take log=True, as trial {trial.id} has it at {value!r}")
    return new


def _is_log(column: object) -> bool:
    return isinstance(column, Real | Integer) and column.log


def _assumptions(setup: Setup) -> tuple[object, ...]:
    """What a guarantee rests on: the models, and the scale on which their kernels see each input."""
    columns = [*setup.space.columns.values(), *(setup.context.columns.values() if setup.context else ())]
    return setup.models, setup.policy._other_models(setup.models[setup.goal.lead]), list(map(_is_log, columns))
