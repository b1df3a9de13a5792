"""The forms that change a study, as HTML."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from kernelbandits._phrases import listed
from kernelbandits.io.sheets.figures import totals_of
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import Kind
from kernelbandits.io.tables.units import unit_in_name
from kernelbandits.server.page.changing import settings
from kernelbandits.server.page.changing.change import (
    digest,
    in_words,
    limits_in_words,
    own_settings,
    render,
    value_in_words,
)
from kernelbandits.server.page.changing.counts import MAX_COUNTED, Calendar, label_of
from kernelbandits.server.page.ranges import TypedRange
from kernelbandits.spaces import Arms
from kernelbandits.spaces.columns import Categories, Numbers
from kernelbandits.spaces.parameters import takes_others

MAX_OPTIONS = 200  # in a list to pick from; other values are typed
MAX_FIELDS = 30  # of a candidate that is typed; more are a job for a sheet


class _Field(NamedTuple):
    """That of an input, with some of its `known` values. It `is_closed` if it takes no others."""

    place: int
    name: str
    label: str
    known: list[str]
    is_closed: bool


def forms(known: str, study: Schema) -> dict[str, str] | None:
    """None if they are still those of the `known` version, which is a digest of what they show, and no number."""
    from kernelbandits.plot.report.shares import is_traffic_test  # so that only the readers import the report

    overview, setup = study.bandit.overview(), study.setup
    counted = (Calendar.of(study), totals_of(study)) if is_traffic_test(overview) else None
    declared = {
        name: kind for name, kind in study.inputs.items() if name not in study.parameters or not _is_list(study)
    }
    arms = (len(study.space.rows), hash(overview.retired)) if study.space.rows is not None else None
    version = "#" + digest((counted, declared, arms, study.units, setup.constraints, setup.baseline))
    if version == known:
        return None
    fields, own = _fields(study, study.parameters), own_settings(study)
    html = render(
        "forms.html",
        day=counted and _day(study, *counted),
        is_list=_is_list(study),
        settings=fields,
        own=own,
        searched=[field for field in fields if field.name in own and field.name not in study.vectors][:MAX_FIELDS],
        most_fields=MAX_FIELDS,
        ranges=[TypedRange.of(name, kind) for name, kind in settings.ranges_of(study).items()],
        choices={name: listed(kind.values, 12) for name, kind in settings.choices_of(study).items()},
        limits={text: settings.as_fields(study, text) for text in setup.constraints},
        formulas=dict(zip(setup.constraints, limits_in_words(study, setup.constraints), strict=True)),
        limitable=list(settings.limitable(study)),
        exclusions=dict(islice(settings.exclusions(study), MAX_OPTIONS)),
        baseline=_baseline(study),
    )
    return {"version": version, "html": html}


def _is_list(study: Schema) -> bool:
    return isinstance(study.space, Arms)


def _fields(study: Schema, kinds: dict[str, Kind]) -> list[_Field]:
    fields = []
    for place, (name, kind) in enumerate(kinds.items()):
        values: list[Any] = []
        if isinstance(kind, Categories):
            values = [str(value) for value in kind.values[:MAX_OPTIONS] if value is not None]
        elif isinstance(kind, Numbers) and len(kind.levels) <= MAX_OPTIONS:
            values = [value_in_words(study, name, kind.value(level)) for level in kind.levels.tolist()]
        unit = study.scale(name).unit
        label = f"{name} ({unit})" if unit and not unit_in_name(name) else name
        is_closed = isinstance(kind, Categories) and not takes_others(kind) and len(kind.values) <= MAX_OPTIONS
        fields.append(_Field(place, name, label, values, is_closed))
    return fields


def _in_order(study: Schema, arms: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Their settings, sorted by each in turn: numbers by size, and other values as they first come."""
    space, own = study.space, own_settings(study)
    assert space.rows is not None
    points = {arm: space.params(space.rows[arm].tolist()) for arm in arms}
    ranks: dict[tuple[str, str], int] = {}

    def rank(name: str, value: Any) -> tuple[bool, float]:
        return (
            (False, value) if type(value) in (int, float) else (True, ranks.setdefault((name, str(value)), len(ranks)))
        )

    return dict(sorted(points.items(), key=lambda item: [rank(name, item[1].get(name)) for name in own]))


def _day(study: Schema, calendar: Calendar, totals: list[str]) -> dict[str, object]:
    """The candidates on offer, and then the retired ones if there is room, since they may have counts of past days."""
    space, retired = study.space, study.bandit.overview().retired
    assert space.rows is not None
    candidates = None
    if len(space.rows) - len(retired) <= MAX_COUNTED:
        points = _in_order(study, (arm for arm in range(len(space.rows)) if arm not in retired))
        points |= _in_order(study, sorted(retired) if len(space.rows) <= MAX_COUNTED else [])
        # A box numbers its points anew when a range changes, so those go by their settings.
        candidates = [
            (arm if _is_list(study) else at, in_words(study, at), arm in retired) for arm, at in points.items()
        ]
    columns = {study.details["n"]: label_of(study, study.details["n"])}
    columns |= {name: f"{name} ({'total' if each in totals else 'average'})" for each, name in study.rewards.items()}
    return {
        "calendar": calendar,
        "contexts": _fields(study, study.contexts),
        "columns": columns,
        "candidates": candidates,
    }


def _baseline(study: Schema) -> dict[str, object]:
    """One of a few candidates is picked from a list. Otherwise its settings are typed."""
    space, where, point = study.space, study.setup.baseline, settings.baseline_of(study) or {}
    candidates = None
    if isinstance(space, Arms) and len(space) <= MAX_OPTIONS:
        retired = study.bandit.overview().retired
        points = _in_order(study, (arm for arm in range(len(space)) if arm not in retired or arm == where))
        candidates = [(arm, in_words(study, at)) for arm, at in points.items()]
    texts = {
        name: json.dumps(value) if isinstance(value, list) else value_in_words(study, name, value)
        for name, value in point.items()
        if value is not None
    }
    seen = settings.baseline_as_seen(study)
    return {"seen": seen, "where": where, "words": in_words(study, point), "texts": texts, "candidates": candidates}
