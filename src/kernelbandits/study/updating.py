"""A change to the settings of a study that is under way, checked against what it already holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelbandits._checks import hint, shown
from kernelbandits._phrases import listed, notice
from kernelbandits.spaces import Arms, Box, Choice, Integer, Parameter, Real, Vector, check_searchable
from kernelbandits.spaces.box import Declared, boxes_with
from kernelbandits.spaces.columns import identity
from kernelbandits.study.founding import check_playable
from kernelbandits.study.ledger.events import Update
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.locating import locate_baseline
from kernelbandits.study.measurement import check_results_suit
from kernelbandits.study.metrics import with_models
from kernelbandits.study.setup import Setup
from kernelbandits.study.trials import Trials


def update_of(setup: Setup, ledger: Ledger, changes: Mapping[str, Any]) -> tuple[Update, dict[str, Any]]:
    """The event for the settings given, by their names in `Setup`, and the new value of each one that it changes.

    A space or a context may be given in part. A baseline of None takes it away.
    """
    settings = {name: value for name, value in changes.items() if name not in ("space", "context", "baseline")}
    parameters = _changed_parameters(setup, ledger, changes)
    boxes = boxes_with(parameters, space=setup.space, context=setup.context) if parameters else {}
    settings |= boxes
    space = ledger.goal.space if isinstance(ledger.goal.space, Arms) else settings.get("space", setup.space)
    if "baseline" in changes:
        baseline = changes["baseline"]
        settings["baseline"] = None if baseline is None else locate_baseline(setup, space, baseline)
    if "metrics" in settings:
        settings["metrics"] = with_models(setup.metrics, settings["metrics"])
    new = replace(setup, **settings)
    new.check_width(space)
    check_searchable(space)
    if ledger.points.in_contexts:
        new.require_context(ledger.points.in_contexts.matrix[:, 1:])
    if settings.keys() & {"model", "metrics"}:
        check_results_suit(new.models, ledger.trials)
    for earlier in ledger.earlier:
        new.check_may_learn(earlier.metric)
    if settings.keys() & {"constraints", "space", "context", "baseline", "cost"}:
        check_playable(new, space)
    settings = {name: getattr(new, name) for name in settings}  # as checked
    settings = {name: value for name, value in settings.items() if not _is_as_before(setup, name, value)}
    hindsight = ledger.told > 0 and _assumptions(new) != _assumptions(setup)
    others = {name: value for name, value in settings.items() if name not in boxes}
    return Update(others, hindsight, parameters), settings


def arms_to_change(ledger: Ledger, wanted: Arms) -> tuple[dict[str, list[Any]] | None, list[int]]:
    """The table of arms to add, if any, and the arms to retire, so that those `wanted` are on offer."""
    space = ledger.goal.space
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
    return name not in ("model", "metrics", "policy") and value == getattr(setup, name)


def _changed_parameters(setup: Setup, ledger: Ledger, changes: Mapping[str, Any]) -> Box | None:
    """Those of the space and the context that change, as `Update` holds them."""
    known = {
        name: parameter
        for box in (setup.space, setup.context)
        if isinstance(box, Box)
        for name, parameter in box.declared.items()
    }
    changed = {}
    for kind in ("space", "context"):
        for name, new in _without_conditions(changes[kind], known, kind).declared.items() if kind in changes else ():
            if name in setup.space.inputs and name not in known:
                raise ValueError(f"{name!r} is a column of the arms; pass the new table as Arms(...), or use add_arms")
            if name not in known:
                raise ValueError(
                    f"the study has no input {name!r}, and one cannot be added, as the results have no value for it; "
                    f"{hint(name, [*known, *setup.space.columns])}"
                )
            if change := _change_of(ledger, name, known[name], new):
                changed[name] = change
    return Box(changed) if changed else None


def _without_conditions(given: Any, known: Mapping[str, Declared], kind: str) -> Box:
    """A condition may be repeated or left out. It cannot change, since the results so far were recorded under it."""
    if isinstance(given, Mapping):
        given = dict(given)
        for name, new in given.items():
            if isinstance(new, Parameter) and new.when is not None:
                if name in known and new.when != getattr(known[name], "when", None):
                    raise ValueError(
                        f"the condition of {name} cannot change; make a new study, and let it learn_from this one"
                    )
                given[name] = new.under(None)
    return Box(given, kind)


def _change_of(ledger: Ledger, name: str, old: Declared, new: Declared) -> Declared | None:
    """The new range, or a `Choice` of the new values; None if nothing changes. Every value so far keeps its code."""
    if type(new) is not type(old):
        raise ValueError(f"{name} is declared as {type(old).__name__}, and cannot become {type(new).__name__}")
    if isinstance(old, Vector) and new != old:
        raise ValueError(f"{name} has {old.size:,} numbers, and that cannot change")
    if isinstance(old, Choice) and isinstance(new, Choice):
        if old.other and not new.other:
            raise ValueError(f"{name} takes other values, and must go on doing so; pass other=True")
        if dropped := [value for value in old.values if identity(value) not in new.positions]:
            raise ValueError(f"{name} can gain values but not lose them; list {shown.repr(dropped)} too")
        gained = [value for value in new.values if identity(value) not in old.positions]
        return Choice(gained, new.other) if not old.other and (gained or new.other) else None
    if _is_log(new) and not _is_log(old):
        for trial in Trials(ledger.trials):
            if (value := (trial.params | (trial.context or {})).get(name)) is not None and value <= 0:
                raise ValueError(f"{name} cannot take log=True, as trial {trial.id} has it at {value!r}")
    return None if new == (old.under(None) if isinstance(old, Parameter) else old) else new


def _is_log(column: object) -> bool:
    return isinstance(column, Real | Integer) and column.log


def _assumptions(setup: Setup) -> tuple[object, ...]:
    """What a guarantee rests on: the models, and the scale on which their kernels see each input."""
    columns = [*setup.space.columns.values(), *(setup.context.columns.values() if setup.context else ())]
    return (
        setup.models,
        setup.policy._other_models(setup.models[setup.goal.primary_metric]),
        list(map(_is_log, columns)),
    )
