"""One point, from the way a user names it to the way an event holds it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._checks import shown, whole
from kernelbandits._phrases import abridged, settings
from kernelbandits._wording import term
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.points import NO_ARM, Point
from kernelbandits.spaces.rounding import is_rounding
from kernelbandits.spaces.used import Where
from kernelbandits.spaces.vectors import read_vector
from kernelbandits.study.setup import Setup


def locate(setup: Setup, space: Arms | Box, point: Any, what: str = "point", outside: bool = False) -> Where:
    """The number of the arm at an index or at some parameters; otherwise the parameters' values.

    With `outside`, these may lie beyond the declared ranges and, on `Arms`, categories.
    """
    if not isinstance(space, Arms):
        return space.values(space.codes(space.meant(point, what), not outside))
    if not isinstance(point, Mapping):
        if np.ndim(point) or isinstance(point, str):
            raise TypeError(f"{what} must be an arm's index or a mapping of parameters, got {shown.repr(point)}")
        return whole(f"{what}, an arm's index,", point, 0, len(space) - 1)
    values = space.meant(space._completed(point), what)
    if outside:
        wider = space._with_categories({name: [value] for name, value in zip(space.columns, values, strict=True)})
        if wider is not space:
            setup.check_width(wider)
        space = wider
    codes = space.codes(values, not outside)
    if (arm := space.find(codes)) != NO_ARM:
        return arm
    if setup.indexed_by_arm:
        raise ValueError(f"{what} {abridged(dict(point))} is none of the arms, and this model is indexed by arm")
    return space.values(codes)


def locate_baseline(setup: Setup, space: Arms | Box, baseline: Any) -> Where:
    """It is played, so it must be on offer."""
    try:
        where = locate(setup, space, baseline, "baseline")
    except ValueError as error:
        raise ValueError(str(error) if "baseline" in str(error) else f"baseline: {error}") from None
    if isinstance(space, Arms) and not isinstance(where, int):
        raise ValueError(f"the baseline {dict(baseline)} is none of the arms; add it to them")
    return where


def arm_at(space: Arms | Box, point: Mapping[str, Any], what: str) -> int:
    """The one that has these parameters."""
    values = space.meant(space._completed(point) if isinstance(space, Arms) else point, what)
    if (arm := space.find(space.codes(values, strict=True))) == NO_ARM:
        raise ValueError(f"{settings(point)} is none of the {term('arms')}")
    return arm


def point_at(space: Arms | Box, where: Where) -> Point:
    if isinstance(where, int):
        assert space.rows is not None
        return Point(tuple(space.rows[where].tolist()), where)
    codes = space.codes(where)
    return Point(codes, space.find(codes))


def read_point(setup: Setup, space: Arms | Box, point: Any, what: str) -> Point:
    """A point to read the posterior at, which may lie beyond a box's ranges. None stands for the baseline."""
    where = setup.baseline if point is None else locate(setup, space, point, what, outside=not isinstance(space, Arms))
    assert where is not None
    return point_at(space, where)


def used_instead(setup: Setup, space: Arms | Box, asked: dict[str, Value], params: Any) -> Where | None:
    """The point really used, if it is not the one asked. `params` may name only the parameters that changed."""
    if not isinstance(params, Mapping):
        raise TypeError(f"params must be a mapping of parameters, got {shown.repr(params)}")
    used = locate(setup, space, _changed(space, asked, params), "params", outside=True)
    return None if used == locate(setup, space, asked, "params", outside=True) else used


def _changed(space: Arms | Box, asked: dict[str, Value], params: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters with some changed. A name takes its descriptors along, and rounding is no change."""
    sizes = space.vector_sizes
    params = {n: read_vector(n, value, sizes[n]).tolist() if n in sizes else value for n, value in params.items()}
    changes = {name: value for name, value in params.items() if not _is_same(value, asked.get(name, ()))}
    if isinstance(space, Arms):
        descriptors = space.descriptors
        evident = {each for name in changes for each in descriptors.evident(name)}
        changes |= descriptors.following(changes, [*map(space.input_of, params), *(space.inputs.keys() - evident)])
        for name, value in descriptors.implied(changes).items():
            if name not in changes and name not in map(space.input_of, params) and value != asked[name]:
                raise ValueError(
                    f"{name} was asked at {asked[name]!r}, and the {term('arm')} of the new name has {value!r}; "
                    "give it too, to say which was used"
                )
    return asked | changes


def _is_same(value: Any, asked: Any) -> bool:
    if isinstance(value, np.float32) and isinstance(asked, float):
        return is_rounding(float(value), asked, abs(asked))
    return type(value) is type(asked) and bool(value == asked)
