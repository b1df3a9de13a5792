"""Ranges, choices, limits and the baseline.

A form sends what it showed along with what it holds now. Only the difference is applied, to the settings as they are in
the transaction. Where someone else has changed the same thing meanwhile, the user is asked.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kernelbandits._phrases import listed
from kernelbandits.io.sheets.conditions import only_active
from kernelbandits.io.sheets.design import describe
from kernelbandits.io.sheets.new_arms import Point, new_values
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables.units import PERCENT, Unit
from kernelbandits.server.fields import Body, Index
from kernelbandits.server.page.changing.candidates import as_meant, falls_back_on_baseline
from kernelbandits.server.page.changing.change import Change, Notation, Work, in_words, latest, limits_in_words
from kernelbandits.server.page.ranges import TypedLimit, TypedRange, exclusion
from kernelbandits.spaces import Arms, Choice, Integer, Real, Vector
from kernelbandits.spaces.columns import Categories
from kernelbandits.study.locating import point_at
from kernelbandits.study.transaction import Transaction

UNCHANGED = "The study already has this, so nothing was changed."
_MEANWHILE = "Someone else has changed this since your form was shown."


def ranges_of(study: Schema) -> dict[str, Real | Integer]:
    """Of the parameters and the contexts."""
    kinds = study.inputs.items()
    return {name: kind for name, kind in kinds if isinstance(kind, Real | Integer) and not kind.is_open}


def choices_of(study: Schema) -> dict[str, Choice]:
    """The same for lists of values, but for those that take any value."""
    return {name: kind for name, kind in study.inputs.items() if isinstance(kind, Choice) and not kind.is_open}


def baseline_of(study: Schema) -> Point | None:
    where = study.setup.baseline
    return None if where is None else study.space.params(point_at(study.space, where).codes)


def _declare(study: Schema, transaction: Transaction, kinds: dict[str, Any]) -> None:
    parts = {"space": study.parameters, "context": study.contexts}
    changes = {part: {name: kinds[name] for name in kinds if name in names} for part, names in parts.items()}
    transaction.update({part: own for part, own in changes.items() if own})


class _EditedRange(Body):
    seen: TypedRange
    typed: TypedRange


class Ranges(Change):
    """Each field that was not edited keeps the value that it has now."""

    ranges: list[_EditedRange]

    def prepare(self, study: Schema, notation: Notation) -> Work:
        return lambda transaction: self._apply(latest(study), transaction)

    def _apply(self, study: Schema, transaction: Transaction) -> list[str]:
        ranges, changed = ranges_of(study), {}
        for edit in self.ranges:
            if (name := edit.seen.name) not in ranges:
                raise ValueError(f"The study has no range of the name {name}.")
            if (new := self._merged(study, edit, ranges[name])) != ranges[name]:
                changed[name] = new
        if not changed:
            return [UNCHANGED]
        _declare(study, transaction, changed)
        lines = [f"{name} now takes {describe(kind, study.unit(name))}." for name, kind in changed.items()]
        return lines + _left_outside(study, latest(study))

    def _merged(self, study: Schema, edit: _EditedRange, now: Real | Integer) -> Real | Integer:
        name, unit = edit.seen.name, study.unit(edit.seen.name)
        seen, typed, theirs = (each.model_dump() for each in (edit.seen, edit.typed, TypedRange.of(name, now)))
        edits = {field: typed[field] for field in ("low", "high", "step", "log") if typed[field] != seen[field]}
        if not edits:
            return now
        new = TypedRange(**theirs | edits).parameter(unit).under(now.when)
        assert isinstance(new, Real | Integer)
        if any(theirs[field] != seen[field] and getattr(now, field) != getattr(new, field) for field in edits):
            lines = [_MEANWHILE, f"{name} now takes {describe(now, unit)}. Yours is {describe(new, unit)}."]
            return now if self.ask(lines, ["Use mine", "Keep theirs"]) else new
        return new


def _left_outside(before: Schema, after: Schema) -> list[str]:
    """What becomes of the baseline and the waiting trials that new ranges do not hold."""

    def is_outside(study: Schema, point: Point) -> bool:
        return not study.space.holds(study.space.codes(study.space.ordered(point, "the point")))

    lines = []
    if (baseline := baseline_of(before)) and is_outside(after, baseline) and not is_outside(before, baseline):
        if falls_back_on_baseline(after):
            raise ValueError(
                f"The study falls back on its baseline, {in_words(after, baseline)}, which these ranges leave out. "
                "Choose another baseline first."
            )
        lines.append("The baseline now lies outside the ranges. It is not offered, but its results still count.")
    if waiting := [trial.id for trial in after.bandit.overview().pending if is_outside(after, trial.params)]:
        lines.append(f"Outside the ranges, but still waiting for a result: trial {listed(waiting)}.")
    return lines


class NewValues(Change):
    """The text of one more value for some of the lists."""

    cells: dict[str, str]

    def prepare(self, study: Schema, notation: Notation) -> Work:
        if not (typed := notation.read(study, self.cells, choices_of(study), may_be_new=True)):
            raise ValueError("Type a new value.")
        values = as_meant(self, study, typed)

        def work(transaction: Transaction) -> list[str]:
            now = latest(study)
            choices = choices_of(now)
            new = {name: value for name, value in values.items() if new_values(choices[name], [value])}
            if new:
                _declare(now, transaction, {name: Choice([*choices[name].values, new[name]]) for name in new})
            return [f"{name} {'now' if name in new else 'already'} has the value “{values[name]}”." for name in values]

        return work


def limitable(study: Schema) -> dict[str, Unit | None]:
    """The results and the numeric inputs, by their names in a formula, each with its unit."""
    goal, units = study.setup.goal, {}
    for name, (metric, header) in zip(goal.named or [goal.label], study.rewards.items(), strict=True):
        units[name] = PERCENT if study.setup.models[metric].likelihood == "bernoulli" else study.unit(header)
    numeric = (name for name, kind in study.inputs.items() if not isinstance(kind, Categories | Vector))
    return units | {name: study.unit(name) for name in numeric}


def as_fields(study: Schema, constraint: str) -> TypedLimit | None:
    """None for a constraint that is shown as text."""
    limit = TypedLimit.of(constraint)
    return limit if limit and limit.name in limitable(study) else None


def exclusions(study: Schema) -> Iterator[tuple[str, str]]:
    """For each value that the lists of a box still offer, the constraint that rules it out and the value in words."""
    for name, choice in choices_of(study).items():
        for value in choice.values if name in study.parameters else ():
            with suppress(ValueError):  # a formula cannot hold every text
                if (text := exclusion(name, value)) not in study.setup.constraints:
                    yield text, f"{name} = {value}"


class Limits(Change):
    """The constraints that were `seen`, the rows of `limits` as they are now, and the others that are `removed`.

    `excluded` is one of the `exclusions`.
    """

    seen: list[str]
    limits: list[TypedLimit]
    removed: list[str] = []  # noqa: RUF012 (pydantic copies it)
    excluded: str = ""

    def prepare(self, study: Schema, notation: Notation) -> Work:
        shown = {text: limit for text in self.seen if (limit := as_fields(study, text))}
        removed = {*self.removed, *(text for text, limit in shown.items() if limit not in self.limits)}
        units = limitable(study)
        added = [limit.constraint(units.get(limit.name)) for limit in self.limits if limit not in shown.values()]
        added += [self.excluded] if self.excluded else []
        return lambda transaction: self._apply(latest(study), removed, added, transaction)

    def _apply(self, study: Schema, removed: set[str], added: list[str], transaction: Transaction) -> list[str]:
        def subject(text: str) -> object:
            return (limit.name, limit.side) if (limit := as_fields(study, text)) else text

        def words(texts: list[str]) -> str:
            return listed(limits_in_words(study, texts)) or "no limit"

        now = list(study.setup.constraints)
        for each in dict.fromkeys(map(subject, [*sorted(removed), *added])):
            seen, theirs, new = ([text for text in texts if subject(text) == each] for texts in (self.seen, now, added))
            mine = [text for text in seen if text not in removed] + new
            if set(theirs) not in (set(seen), set(mine)):
                lines = [_MEANWHILE, f"The study now has {words(theirs)}. Yours is {words(mine)}."]
                if self.ask(lines, ["Use mine", "Keep theirs"]):
                    continue
            place = now.index(theirs[0]) if theirs else len(now)
            now = [text for text in now if text not in theirs]
            now[place:place] = dict.fromkeys(mine)
        if set(now) == set(study.setup.constraints):
            return [UNCHANGED]
        changes: dict[str, Any] = {"constraints": now}
        goal = study.setup.goal.now(study.space, study.setup.context, changes)
        if study.setup.safe and not goal.outcome_constraints:
            self.ask(
                ["With no limit on a result, the study stops keeping to choices that are known to be safe."], ["Go on"]
            )
            changes["safe"] = False
        transaction.update(changes)
        return [f"The limits are now: {words(now)}." if now else "The study now has no limits."]


def baseline_as_seen(study: Schema) -> str:
    return json.dumps(study.setup.baseline)


class Baseline(Change):
    """A candidate of a list, or the `cells` that were edited; or else none. `seen` is from `baseline_as_seen`."""

    seen: str
    arm: Index | None = None
    cells: dict[str, str] | None = None

    def prepare(self, study: Schema, notation: Notation) -> Work:
        typed = notation.read(study, self.cells or {}, study.parameters, may_be_new=False)
        return lambda transaction: self._apply(latest(study), typed, transaction)

    def _apply(self, study: Schema, typed: Point, transaction: Transaction) -> list[str]:
        def words(point: Point | None) -> str:
            return in_words(study, point) if point else "none"

        old, new = baseline_of(study), self._wanted(study, typed, transaction)
        if new == old:
            return [UNCHANGED]
        if self.seen != baseline_as_seen(study):
            lines = [_MEANWHILE, f"The baseline is now {words(old)}. Yours is {words(new)}."]
            if self.ask(lines, ["Use mine", "Keep theirs"]):
                return [f"The baseline stays {words(old)}."]
        if new is None and falls_back_on_baseline(study):
            raise ValueError("The study falls back on its baseline, so it needs one. You can choose another.")
        transaction.update({"baseline": new})
        return [f"The baseline is now {words(new)}." if new else "The study now has no baseline."]

    def _wanted(self, study: Schema, typed: Point, transaction: Transaction) -> Point | None:
        where: Any = self.arm
        if self.cells is not None:
            kept = {name: value for name, value in (baseline_of(study) or {}).items() if name not in self.cells}
            point = only_active(study.space, kept | study.descriptors.implied(typed) | typed)
            if blank := [
                name for name in only_active(study.space, dict.fromkeys(study.parameters) | point) if name not in point
            ]:
                raise ValueError(f"Fill in the baseline’s {blank[0]}.")
            where = point
        if where is None:
            return None
        where = transaction.locate(where, "the baseline")
        point = study.space.params(point_at(study.space, where).codes)
        if isinstance(study.space, Arms) and not isinstance(where, int):
            raise ValueError(f"No candidate has {in_words(study, point)}. Add it first.")
        if where != study.setup.baseline and isinstance(where, int) and where in study.bandit.overview().retired:
            raise ValueError(f"The candidate {in_words(study, point)} is retired. Bring it back first.")
        return point
