"""What became of a table that was told, or what would."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

from kernelbandits._censored import Bound, to_json
from kernelbandits._phrases import counted, listed, settings
from kernelbandits._wording import advice, by_reader, is_for_page, sentences, term, use
from kernelbandits.io.sheets.details import role_in_words
from kernelbandits.io.sheets.figures import is_total, recent_results
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.joining import LogEffect
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.writing import Rows
from kernelbandits.io.tables.cells import fold
from kernelbandits.study.trials import details_in

_CHANGES_SHOWN = 20  # a screenful; the summary counts them all


def notices_of(job: Import) -> list[str]:
    """What the user may not expect of how the table was read."""
    results = job.results
    absent = [name for name in job.schema.inputs if name not in results.fields and name not in results.fixed]
    notices = job.changes[:_CHANGES_SHOWN]
    absent = [name for name in absent if name not in job.schema.space.conditional]
    if absent and any(taken.trial is None and taken.inputs for taken in job.effects.values()):
        notices.append(f"Taken from the {term('arms')} of the same name: {listed(absent)}.")
    past = (row for row, taken in job.effects.items() if taken.trial is None and taken.inputs)
    if missing := Counter(name for row in past for name in results.missing_in(row)):
        counts = [f"{name} in {counted(count, 'row')}" for name, count in missing.items()]
        notices.append(f"Blank, and so taken as missing: {listed(counts)}.")
    if job.unknown:
        notices.append(f"No decision has the key of these rewards: {listed(list(map(repr, job.unknown)), 10)}.")
    if results.replicates:
        notices.append(f"Read as replicates, each a result of its own: {listed(results.replicates)}.")
    usual = _usual_columns(job) if is_for_page() else set()
    if details := [(name, role) for name, role in results.detail_columns.items() if name not in usual]:
        notices.append(f"Read {listed([f'{name!r} as {role_in_words(role)}' for name, role in details])}.")
    for metric, column in results.rewards.items():
        if bounds := sum(isinstance(outcome, Bound) for outcome in column.outcomes):
            notices.append(f"Known only as a bound: {job.schema.rewards[metric]!r} in {counted(bounds, 'row')}.")
        if column.are_totals and column.header not in usual:
            total = by_reader(programmer="a total over its n pulls", page="a total, and not as an average")
            notices.append(f"Each {job.schema.rewards[metric]!r} was read as {total}.")
    if job.are_increments:
        notices.append("The counts were read as running totals, so each row holds what its period added.")
    if not results.has_rewards:
        otherwise = advice("If another holds the rewards, {}.", use("column", f"{job.schema.reward}=", then="HEADER"))
        notices.append(sentences(f"There is no column {job.schema.reward!r}.", otherwise * bool(results.unread)))
    elif lacking := [name for metric, name in job.schema.rewards.items() if metric not in results.rewards]:
        notices.append(f"There is no column for {listed(lacking)}.")
    if notes := [name for name in results.unread if name not in usual]:
        kept = by_reader(programmer="Not read by the model, but kept as notes", page="Kept only as notes")
        notices.append(f"{kept}: {listed(notes)}.")
    return notices


def _usual_columns(job: Import) -> set[str]:
    """The headers of the details, totals and notes that were read as the study has always had them."""
    study, results = job.schema, job.results
    recent = list(recent_results(study))
    roles = {*study.declared, *details_in(recent)}
    notes = {fold(name) for name in (study.share, *(study.note_header(name) for each in recent for name in each.notes))}
    usual = {name for name in results.unread if fold(name) in notes}
    for name, role in results.detail_columns.items():
        usual |= {name} if role in roles and fold(name) == fold(study.details[role]) else set()
    if "n" in roles:
        usual |= {column.header for metric, column in results.rewards.items() if is_total(study, metric)}
    return usual


def may_all_be_new(job: Import) -> bool:
    """Whether the rows that the study has may be other results after all: no day, id or correction ties them to it."""
    known = (row for row, taken in job.effects.items() if taken.effect == "duplicate")
    return not job.counts["amended"] and job.nameless.issuperset(known)


def rows_as_read(job: Import, most: int | None = None) -> list[dict[str, Any]]:
    results = job.results
    logged: dict[str, Sequence[Any]] = {"probability": results.probabilities, "key": results.keys}
    return [
        {
            "row": results.table.row_numbers[row],
            **job.effects[row]._asdict(),
            "reward": None if outcome == "failed" else to_json(outcome),
            "time": results.time(row),
            **results.details_of(row),
            **{role: cells[row] for role, cells in logged.items() if cells[row] is not None},
        }
        for row, outcome in enumerate(results.outcomes[:most])
    ]


def table_of(schema: Schema, rows: list[dict[str, Any]]) -> Rows:
    """Of `rows_as_read`."""
    inputs = list(schema.inputs)
    last = {"time": schema.time} if any(row["time"] is not None for row in rows) else {}
    last |= {role: name for role, name in schema.all_details.items() if any(role in row for row in rows)}
    first = [schema.unused("row", "table_"), schema.unused("effect", "table_"), schema.id]
    names = [*first, *inputs, *schema.rewards.values(), *last.values()]

    def cells_of(row: dict[str, Any]) -> list[Any]:
        told = row["reward"]
        rewards = [told.get(metric) if isinstance(told, dict) else told for metric in schema.rewards]
        others = [settings(cell) if isinstance(cell, dict) else cell for cell in map(row.get, last)]
        return [row["row"], row["effect"], row["trial"], *map(row["inputs"].get, inputs), *rewards, *others]

    return names, list(map(cells_of, rows))


def counts_of_log(job: Import) -> dict[str, Any]:
    """The number of rows with each effect, and the keys that were skipped."""
    return {effect: job.counts[effect] for effect in get_args(LogEffect)} | {"unknown": job.unknown}


def summary_of(
    counts: Counter[str], dry_run: bool, from_table: bool, is_log: bool = False, *, may_be_new: bool = True
) -> list[str]:
    failures = f" and {counted(counts['failed'], 'failure')}" if counts["failed"] else ""
    recorded = f"{'Would record' if dry_run else 'Recorded'} {counted(counts['told'], 'result')}{failures}."
    corrected = f"{'Would correct' if dry_run else 'Corrected'} {counted(counts['amended'], 'result')}."
    if not from_table:
        others = {"duplicate": "The study already has this.", "noted": "The notes are new.", "amended": corrected}
        return [others.get(next(iter(counts)), recorded)]
    as_new = "" if is_log or not may_be_new else advice("If the whole table is new results, {}.", use("force"))
    to_add = advice("To add those, {}.", use("amend"))
    notes = {
        "changed": "At other settings than asked: {}.",
        "off_list": by_reader(
            programmer="At points that are not among the arms, which inform the model but are never offered: {}.",
            page="At settings that no candidate has, which count but are never offered: {}.",
        ),
        "blank": "Without a result: {}.",
        "awaited": "New decisions that await their rewards: {}.",
        "joined": "New decisions whose rewards are in other rows: {}.",
        "expired": "New decisions whose windows have closed without a reward: {}.",
        "duplicate": sentences("Already in the study: {}.", as_new),
        "skipped": "Skipped, because no decision has the key: {}.",
        "fuller": sentences(f"With an n, an error or a {term('block')} that the study lacks: {{}}.", to_add),
        "noted": "With new notes on an earlier trial: {}.",
    }
    lines = [recorded, corrected] if counts["amended"] else [recorded]
    return lines + [note.format(counted(counts[name], "row")) for name, note in notes.items() if counts[name]]
