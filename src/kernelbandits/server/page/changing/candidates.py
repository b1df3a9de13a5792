"""Adding candidates to a list, retiring them and bringing them back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from kernelbandits._phrases import counted, listed
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.new_arms import (
    Point,
    add_new,
    combined,
    lookalikes,
    new_values,
    settings_in,
    split_known,
    with_descriptors,
)
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables import Table
from kernelbandits.server.fields import Body, Index
from kernelbandits.server.page.changing.change import (
    Change,
    Notation,
    Work,
    for_the_page,
    in_words,
    latest,
    own_settings,
    render,
)
from kernelbandits.spaces import Arms
from kernelbandits.spaces.columns import Categories
from kernelbandits.study.transaction import Transaction

MAX_LISTED = 20  # candidates in a list that the user narrows down
MAX_EXAMPLES = 8  # in a question


def arms_of(study: Schema) -> Arms:
    if not isinstance(study.space, Arms):
        raise ValueError("This study has ranges, and no list of candidates.")
    return study.space


def falls_back_on_baseline(study: Schema) -> bool:
    return study.setup.safe or study.setup.conservative is not None


def as_meant(change: Change, study: Schema, typed: Point) -> Point:
    """Some typed values, once the user has said of each that looks misspelt whether it is."""
    meant = dict(typed)
    for name, value in typed.items():
        column = study.inputs[name]
        for new, known in lookalikes(column, [value]) if isinstance(column, Categories) else ():
            question = f"The study has the {name} “{known}”. Is “{new}” another one?"
            if change.ask([question], [f"Yes, “{new}” is new", f"No, I meant “{known}”"]):
                meant[name] = known
    return meant


class _Addition(Change):
    def _adding(self, study: Schema, rows: list[Point], remarks: Sequence[str], *, is_previewed: bool) -> Work:
        """Of rows that may lack some settings. One candidate that was typed in full needs no preview."""
        arms, retired = arms_of(study), study.bandit.overview().retired
        points = combined(arms, retired, rows)
        new, known = study.bandit.record(lambda transaction: split_known(study, transaction, points), dry_run=True)
        back = [arm for arm in known if arm in retired]
        had = [f"The study already has {counted(len(known) - len(back), 'candidate')} of these."] * (known != back)
        if not new and not back:
            return lambda _: [f"Nothing was added, as the study already has {'these' if known[1:] else 'it'}."]
        lacking = [name for name in arms.inputs if any(name not in row for row in rows)]
        if is_previewed or lacking or back:
            lines = [_summary("This adds", len(new), "brings back", len(back))]
            lines += [f"They take every {_together(study, lacking)} that is on offer now."] if lacking else []
            examples = _examples(
                study, new[:MAX_EXAMPLES] + [arms[arm] for arm in back[:MAX_EXAMPLES]], len(new + back)
            )
            self.ask([*lines, *had, *remarks], ["Add them" if len(points) > 1 else "Add it"], examples, (new, back))

        def work(transaction: Transaction) -> list[str]:
            restored = transaction.restore_arms(back) if back else []
            added = add_new(study, transaction, new)
            if len(added) == len(points) == 1:
                return [f"Added {in_words(study, new[0], in_full=True)}."]
            return [_summary("Added", len(added), "brought back", len(restored))]

        return work


def _summary(adds: str, new: int, brings_back: str, retired: int) -> str:
    also = f", and {brings_back} {counted(retired, 'retired one')}" if retired else ""
    return f"{adds} {counted(new, 'new candidate' if retired else 'candidate')}{also}."


def _together(study: Schema, names: list[str]) -> str:
    own = [name for name in own_settings(study) if name in names] or names
    return own[0] if len(own) == 1 else f"combination of {listed(own[:-1])} and {own[-1]}"


def _examples(study: Schema, points: Sequence[Point], count: int) -> list[str]:
    shown = [in_words(study, point, in_full=True) for point in points[:MAX_EXAMPLES]]
    return shown + [f"and {count - len(shown):,} more"] * (count > len(shown))


class TypedCandidates(_Addition):
    """The text of each setting's field. A blank one stands for all the values that it has."""

    cells: dict[str, str]

    def prepare(self, study: Schema, notation: Notation) -> Work:
        typed = notation.read(study, self.cells, study.parameters, may_be_new=True)
        if not any(text.strip() for text in self.cells.values()):
            raise ValueError("Fill in at least one setting.")
        row = with_descriptors(arms_of(study), as_meant(self, study, typed))
        return self._adding(study, [row], [], is_previewed=False)


class SheetOfCandidates(_Addition):
    """A file's name and bytes. A setting that has no column stands for all the values that it has."""

    name: str
    data: bytes = Field(repr=False)  # so it is no part of the attempt's key; the page names a new attempt for each file

    def prepare(self, study: Schema, notation: Notation) -> Work:
        arms = arms_of(study)
        form = Format(notation.sheet, notation.decimal, notation.encoding, notation.percent)
        table = form.read(Path(self.name), study.parameters, self.data)
        rows = settings_in(study, table, study.parameters, may_be_new=True)
        if not (present := {name for row in rows for name in row}):
            raise ValueError(f"{table.source} has no values under any of the names {listed(list(study.parameters))}.")
        points = [_completed(arms, table, place, row, present) for place, row in enumerate(rows) if row]
        remarks = list(table.notes)
        for name, column in study.parameters.items():
            if isinstance(column, Categories):
                values = [row[name] for row in rows if name in row]
                remarks += [f"New as {name}: {listed(new)}."] if (new := new_values(column, values)) else []
                if doubts := [f"“{value}” is like “{meant}”" for value, meant in lookalikes(column, values)]:
                    remarks.append(f"Check the spelling: {listed(doubts)}. If they are the same, correct the sheet.")
        vectors = tuple(study.vectors)
        own = {table.find(name) for name in study.parameters if name in table}
        if unread := [name for name in table.names if name not in own and not name.startswith(vectors)]:
            remarks.append(f"These columns are no settings, and are left out: {listed(unread)}.")
        return self._adding(study, points, remarks, is_previewed=True)


def _completed(arms: Arms, table: Table, place: int, row: Point, present: set[str]) -> Point:
    try:
        point = with_descriptors(arms, row)
    except ValueError as error:
        raise ValueError(f"{table.where(place)}: {error}") from None
    for name in sorted(present - point.keys()):
        raise ValueError(f"{table.where(place, name)}: the cell is blank. Fill it in, or delete the row.")
    return point


class _Listed(NamedTuple):
    arm: int
    words: str
    is_retired: bool
    is_baseline: bool


def _matching(study: Schema, cells: dict[str, str], notation: Notation) -> list[int]:
    """The candidates that have every value that was typed."""
    arms = arms_of(study)
    typed = notation.read(study, cells, study.parameters, may_be_new=False)
    is_match = np.ones(len(arms), dtype=bool)
    for name, value in arms.unfolded(typed).items():
        is_match &= arms.rows[:, list(arms.columns).index(name)] == arms.columns[name].code(name, value, True)
    return np.flatnonzero(is_match).tolist()


class Search(Body):
    """The text of each setting's field, where a blank stands for any value."""

    cells: dict[str, str]
    only_retired: bool = False

    def answer(self, notation: Notation, study: Schema) -> str:
        with for_the_page():
            found = _matching(study, self.cells, notation)
        arms, retired = arms_of(study), study.bandit.overview().retired
        found = [arm for arm in found if arm in retired] if self.only_retired else found
        shown = [
            _Listed(arm, in_words(study, arms[arm]), arm in retired, arm == study.setup.baseline)
            for arm in found[:MAX_LISTED]
        ]
        counts = {
            "found": len(found),
            "retired": len(retired.intersection(found)),
            "total": len(arms),
            "all_retired": len(retired),
        }
        return render("candidates.html", shown=shown, cells=self.cells, **counts)


class Retirement(Change):
    """Of one `arm`, or else of all that match the `cells` of a `Search`."""

    action: Literal["retire", "restore"]
    arm: Index | None = None
    cells: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)

    def prepare(self, study: Schema, notation: Notation) -> Work:
        if self.arm is not None and self.arm >= len(arms_of(study)):
            raise ValueError(f"There is no candidate {self.arm}.")
        named = _matching(study, self.cells, notation) if self.arm is None else [self.arm]
        apply = self._retire if self.action == "retire" else self._restore
        return lambda transaction: apply(latest(study), named, transaction)

    def _restore(self, study: Schema, named: list[int], transaction: Transaction) -> list[str]:
        restored = transaction.restore_arms(named)
        return [f"Brought back {_these(study, restored)}." if restored else "Nothing of this is retired."]

    def _retire(self, study: Schema, named: list[int], transaction: Transaction) -> list[str]:
        arms, overview = arms_of(study), study.bandit.overview()
        leaving = set(named) - overview.retired
        if not leaving:
            return ["Nothing of this is still on offer."]
        if len(leaving) + len(overview.retired) == len(arms):
            raise ValueError("That would leave no candidate on offer. Add the new ones first.")
        remarks = []
        if study.setup.baseline in list(leaving):
            if falls_back_on_baseline(study):
                raise ValueError("The study falls back on its baseline, so choose another before you retire this one.")
            remarks.append("That includes the baseline. The others are still compared with its results.")
        waiting = [trial.id for trial in overview.pending if trial.arm in leaving]
        order, ends_waiting = sorted(leaving), False
        if waiting or remarks or len(leaving) > 1:
            lines, buttons = [f"Retire {_these(study, order)}?", *remarks], ["Retire"]
            if waiting:
                lines.append(f"Still waiting for a result there: trial {listed(waiting)}.")
                buttons = ["Retire, and keep waiting", "Retire, and stop waiting"]
            examples = _examples(study, [arms[arm] for arm in order[:MAX_EXAMPLES]], len(order)) if order[1:] else []
            ends_waiting = self.ask(lines, buttons, examples, order) == 1
        transaction.retire_arms(order)
        for id in waiting if ends_waiting else ():
            transaction.expire(id)
        fate = "No longer waiting, though a late result still counts" if ends_waiting else "Still waiting"
        trials = [f"{fate}: trial {listed(waiting)}."] if waiting else []
        return [f"Retired {_these(study, order)}. The results so far still count.", *remarks, *trials]


def _these(study: Schema, arms: Sequence[int]) -> str:
    return in_words(study, arms_of(study)[arms[0]]) if len(arms) == 1 else counted(len(arms), "candidate")
