"""From the filled-in page to a study, with its past results and its first batch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from kernelbandits import Bandit
from kernelbandits._phrases import listed, settings
from kernelbandits.io.new_study import NewStudy
from kernelbandits.io.sheets.design import Design
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.roles import Measure, Purpose
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import Kind, assignment
from kernelbandits.io.sheets.widening import all_of, combinations, range_around
from kernelbandits.io.tables.cells import fold
from kernelbandits.io.tables.units import PERCENT, Unit, unit_in_name
from kernelbandits.server.fields import Body
from kernelbandits.server.making.columns import Column, Sheet
from kernelbandits.server.making.reading import MEASURES, ROLES, Reading, for_the_page
from kernelbandits.server.page.ranges import Text, TypedLimit, TypedRange, exclusion, number_typed, quoted
from kernelbandits.spaces import Arms, Box, Choice, Parameter, SpaceLike, Vector, as_spaces
from kernelbandits.spaces.box import MAX_LISTED
from kernelbandits.spaces.columns import Categories
from kernelbandits.spaces.errors import RuledOutError
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.bandit import MAX_BATCH

_LIKELIHOODS: dict[Measure, str] = {"successes": "bernoulli", "rate": "bernoulli", "events": "poisson"}
_BASELINE = "“The choice in use today”"
_NEED_A_COUNT = ("successes", "total")
_OF_TRAFFIC = {"n": "visitors", "block": "date"}  # the headers of a test whose first sheet does not show its own


class Result(Body):
    """One that is typed, as no sheet has a column for it."""

    name: Text
    measure: Measure


class Form(Body):
    """All that is on the page.

    Attributes:
        reading: How to read the sheet; None if the settings were typed.
        candidates: Whether they are a sheet's rows, every combination of its values, or anything in the `ranges`.
        times: A setting by which the aim is multiplied, as purchases are by the price.
        context: That of the first batch.
    """

    name: str
    start: Purpose
    reading: Reading | None = None
    columns: list[Column] = []  # noqa: RUF012 (pydantic copies it)
    candidates: Literal["rows", "combinations", "ranges"] = "rows"
    ranges: list[TypedRange] = []  # noqa: RUF012
    results: list[Result] = []  # noqa: RUF012
    aim: Text = ""
    times: Text = ""
    direction: Literal["maximize", "minimize"] = "maximize"
    limits: list[TypedLimit] = []  # noqa: RUF012
    baseline: dict[str, Text] = {}  # noqa: RUF012
    context: dict[str, Text] = {}  # noqa: RUF012
    batch: Annotated[int, Field(ge=0, le=MAX_BATCH)] = 0

    def make(self, data: bytes) -> Bandit:
        with for_the_page():
            sheet = Sheet(self.reading, data, self.columns) if self.reading else None
            measures = self._measures(sheet)
            design = sheet.design(list(measures)) if sheet else None
            units = _units(design, measures)
            choices = self._choices(design, units)
            self._check_names(choices, design, measures)
            limits = [limit.constraint(units.get(limit.name)) for limit in self.limits]
            if design and not isinstance(choices, Arms):
                choices, ruled_out = _with_past_values(choices, design.arms)
                limits += ruled_out
            try:
                bandit = Bandit.from_setup(self._study(sheet, measures, choices, limits, units).setup(design))
            except RuledOutError as error:
                raise ValueError(_ruled_out(error)) from None
            if sheet and sheet.has_results:
                job = Import(Schema(bandit), sheet.table, replace(sheet.reading.for_import(), past=True, outside=True))
                sheet.check_read_as_said(job.results)
                job.run()
            if self.batch and self.start != "traffic":
                seen = _values(self.context, design.contexts, units, "“The first batch is for”") if design else {}
                bandit.ask_batch(self.batch, context=seen if design and design.contexts else None)
            return bandit

    def _measures(self, sheet: Sheet | None) -> dict[str, Measure]:
        """Of each result, by its name."""
        measures = dict(sheet.measures) if sheet else {}
        for result in self.results:
            name = result.name.strip()
            if fold(name) in map(fold, measures):
                raise ValueError(f"Two results are called {name}. Rename or remove one.")
            if sheet and name in sheet.table:
                raise ValueError(f"The sheet has a column {name}. Make it “{ROLES['result']}”, and remove the other.")
            measures |= {name: result.measure} if name else {}
        if not measures:
            raise ValueError("The study needs a result to aim at. Press “Add a result”, and give it a name.")
        if self.aim not in measures:
            raise ValueError("Choose one of the results under “The result that matters”.")
        return measures

    def _choices(self, design: Design | None, units: Mapping[str, Unit]) -> SpaceLike:
        if design and self.candidates != "ranges":
            return design.arms if self.candidates == "rows" else combinations(design.arms)
        ranges = [each for each in self.ranges if not each.is_blank]
        names = [each.name.strip() for each in ranges]
        if twice := [name for name in names if list(map(fold, names)).count(fold(name)) > 1]:
            raise ValueError(f"Two settings are called {twice[0]}. Rename or remove one.")
        typed = {name: each.parameter(units.get(name)) for name, each in zip(names, ranges, strict=True)}
        if design:
            if design.arms.vectors:
                raise ValueError(f"{listed(list(design.arms.vectors))} holds lists of numbers, which have no range.")
            typed = {name: typed.get(name) or range_around(cells) for name, cells in design.arms.table().items()}
        if not typed:
            raise ValueError("The study needs a setting to choose. Fill in its “Name” and its values.")
        lists = {name: each.values for name, each in typed.items() if isinstance(each, Choice)}
        has_numbers = any(all(isinstance(value, int | float) for value in values) for values in lists.values())
        # As rows, numbers keep their order, and a variant can be retired.
        return all_of(lists) if len(lists) == len(typed) and (has_numbers or self.start == "traffic") else typed

    def _check_names(self, choices: SpaceLike, design: Design | None, measures: Mapping[str, Measure]) -> None:
        inputs = [*(choices.inputs if isinstance(choices, Arms) else choices), *(design.contexts if design else ())]
        if both := [name for name in measures if fold(name) in map(fold, inputs)]:
            raise ValueError(f"{both[0]} is the name of both a setting and a result. Rename one.")

    def _baseline(self, space: Arms | Box, units: Mapping[str, Unit]) -> dict[str, Any] | None:
        if not (baseline := _values(self.baseline, space.kinds, units, _BASELINE)):
            return None
        if isinstance(space, Arms):
            baseline = space.descriptors.implied(baseline) | baseline
        if lacking := [name for name in space.kinds if name not in baseline]:
            raise ValueError(f"Under {_BASELINE}, fill in {listed(lacking)} too, or leave all blank.")
        try:
            arm = space.find(space.codes(space.meant(baseline, "it"), strict=not isinstance(space, Arms)))
        except ValueError as error:
            raise ValueError(f"Under {_BASELINE}: {error}.") from None
        if isinstance(space, Arms) and arm == NO_ARM:
            raise ValueError(f"{_BASELINE} must be a candidate, and {settings(baseline)} is not.")
        return baseline

    def _study(
        self,
        sheet: Sheet | None,
        measures: Mapping[str, Measure],
        choices: SpaceLike,
        limits: list[str],
        units: Mapping[str, Unit],
    ) -> NewStudy:
        space = as_spaces(choices, None)[0]
        if self.start == "traffic" and space.rows is None:
            raise ValueError(
                f"Visitors can be shared among at most {MAX_LISTED:,} choices. "
                "Fill in “Step, if any” for each range, or list the values."
            )
        if self.times and isinstance(space.kinds.get(self.times, Vector(1)), Categories | Vector):
            raise ValueError(f"{self.times} is not a setting with numbers, so change “Multiplied by”.")
        models = {name: {"likelihood": _LIKELIHOODS[m]} if m in _LIKELIHOODS else {} for name, m in measures.items()}
        keys: dict[str, Any] = {
            "parameters": choices,
            "direction": self.direction,
            "constraints": limits,
            "baseline": self._baseline(space, units),
        }
        if is_plain := len(measures) == 1 and not self.times:
            keys["model"] = models[self.aim]
        else:
            keys |= {"metrics": models, "objective": " * ".join(map(quoted, filter(None, [self.times, self.aim])))}
        details = self._details(sheet, measures, [*space.kinds, *measures])
        labels = {"start": self.start} | (sheet.labels if sheet else {})
        return NewStudy(keys, self.aim if is_plain else None, details, _are_totals(measures, "n" in details), labels)

    def _details(self, sheet: Sheet | None, measures: Mapping[str, Measure], taken: list[str]) -> dict[str, str]:
        """The headers of counts, days and errors: the sheet's, and the usual ones where no results have shown any."""
        details = dict(sheet.details) if sheet else {}
        counted = [name for name, measure in measures.items() if measure in _NEED_A_COUNT]
        if not (sheet and sheet.has_results):
            usual = _OF_TRAFFIC if self.start == "traffic" else {"n": "n"} if counted else {}
            taken = list(map(fold, [*taken, *(sheet.table.names if sheet else ())]))
            details = {role: header for role, header in usual.items() if header not in taken} | details
        if counted and "n" not in details:
            raise ValueError(
                f"{counted[0]} is given out of a count, and there is none. "
                f"Make a column “{ROLES['count']}”, or change “It holds”."
            )
        return details


def _ruled_out(error: RuledOutError) -> str:
    if error.params is None:
        return "The limits leave nothing to try. Ease or remove one under “Limits”."
    return (
        f"The limits or the lists of values rule out {settings(error.params)}. "
        f"Change it under {_BASELINE}, or allow it under “Limits” or in its list."
    )


def _with_past_values(typed: Mapping[str, Parameter], rows: Arms) -> tuple[dict[str, Parameter], list[str]]:
    """A value that was struck from a list stays in it, for its results, and a constraint rules it out."""
    parameters, constraints = dict(typed), []
    for name, cells in rows.table().items():
        if isinstance(choice := typed[name], Choice) and (
            gone := [c for c in dict.fromkeys(cells) if c not in choice.values]
        ):
            parameters[name] = choice.extended(Choice(gone))
            constraints += [exclusion(name, value) for value in gone]
    return parameters, constraints


def _are_totals(measures: Mapping[str, Measure], has_count: bool) -> bool | None:
    """A study has one answer for all its counted results. Among several results, any other is a mean."""
    sums = [name for name, measure in measures.items() if measure in (*_NEED_A_COUNT, "events")]
    if len(measures) > 1 and (totals := [name for name, measure in measures.items() if measure == "total"]):
        raise ValueError(
            f"“{MEASURES['total']}” can only be a study's one result. Make {totals[0]} or the others “{ROLES['note']}”."
        )
    if has_count and sums and (rates := [name for name, measure in measures.items() if measure == "rate"]):
        raise ValueError(f"{rates[0]} is a rate, and {sums[0]} is counted. Give both in one way, or leave one out.")
    return bool(sums) if has_count else None


def _units(design: Design | None, measures: Mapping[str, Measure]) -> dict[str, Unit]:
    """Those in which limits, ranges and values may be typed."""
    units = dict(design.units) if design else {}
    for name, scale in design.scales.items() if design else ():
        units |= {name: scale.unit_or_percent} if scale.unit_or_percent else {}
    return units | {name: PERCENT for name, measure in measures.items() if _LIKELIHOODS.get(measure) == "bernoulli"}


def _values(
    typed: Mapping[str, str], kinds: Mapping[str, Kind], units: Mapping[str, Unit], where: str
) -> dict[str, Any]:
    """Of the fields that are filled in."""
    values = {}
    for name, kind in kinds.items():
        if text := typed.get(name, "").strip():
            if not isinstance(kind, Categories | Vector):
                text = repr(number_typed(text, f"{name} under {where}", units.get(name) or unit_in_name(name)))
            try:
                values[name] = assignment(f"{name}={text}", {name: kind}, name, lambda name: None)[1]
                if isinstance(kind, Categories):
                    kind.code(name, values[name], True)
            except ValueError as error:
                raise ValueError(f"Under {where}: {error}") from None
    return values
