"""Which trial each row without a trial id is. Rows are the same by identity, and never by likeness.

A row's identity is its key, if the user has named one; else, for counts, its point and its block or time; else its
position in a file that continues one told before, which is inferred from the file's name and from how its rows agree.
A row whose identity the study lacks is new. If such a row looks like a result that was told, it is in doubt, and the
whole table is refused unless an option settles it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from kernelbandits import Trial
from kernelbandits._phrases import counted
from kernelbandits._wording import advice, both, by_reader, offered, sentences, term, use
from kernelbandits.io.sheets.continuing import Alignment, File, pair_off
from kernelbandits.io.sheets.keys import KEY_TOPIC
from kernelbandits.io.sheets.likeness import Fields, Key, Likeness, Rows
from kernelbandits.io.sheets.logs import Log, logs_of
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.schema import point_of
from kernelbandits.study.transaction import Transaction

_UNCLEAR = (
    "there are several results at these settings, so it is unclear which this corrects. Give its id in a column "
    "'trial', or correct the table that export writes."
)
_RARE = 0.01  # the chance of an outcome with three digits, which two results seldom share
_SEVERAL = 3  # such outcomes, which do not all recur by chance


def key_in_force(transaction: Transaction, results: Results, named: Sequence[str], *, ignores_ids: bool) -> list[str]:
    """The key that the user has `named`, which is remembered; or else the last one, if the table has its columns.

    An empty name makes the study forget its key.
    """
    table = results.table
    remembered: list[str] = list(transaction.last_memo(KEY_TOPIC) or ())
    if not named:
        is_there = all(header in table and (ignores_ids or not results.is_id(header)) for header in remembered)
        return remembered if is_there and not results.is_export else []
    key = list(dict.fromkeys(table.find(header) for header in named if header))
    if key != remembered:
        transaction.remember(KEY_TOPIC, key)
    return key


def _name_a_key() -> str | None:
    key = offered("key", then="COLUMN")
    return (
        key
        and f"name a column that {by_reader(programmer='tells all rows apart', page='identifies each row')} with {key}"
    )


class Plan:
    """Raises a ValueError if any row is in doubt.

    Args:
        rows: Those that have results and name no trial.
        answered: The id of the trial that each other row names.
        timed: Whether the study has been given times.

    Attributes:
        trials: The trial of each row that the study has, whether the row is the same or corrected. The rest are new.
        relabelled: The rows whose dates or ids, in columns of notes, differ from those of their trials.
        log: The log that the table continues.
        is_certain: False if the table may as well be another set of results as a correction of that log.
        is_relabelled: Whether it differs from that log in blocks, times or ids alone.
        are_dated_counts: Whether the rows are counts, each with its block or time.
    """

    def __init__(
        self,
        transaction: Transaction,
        results: Results,
        rows: Rows,
        answered: Mapping[int, int],
        options: ImportOptions,
        *,
        timed: bool,
    ) -> None:
        self.trials: dict[int, Trial] = {}
        self.relabelled: set[int] = set()
        self.log: Log | None = None
        self.is_certain = True
        self.is_relabelled = False
        self._results, self._rows, self._options = results, rows, options
        named = set(answered.values())
        self._finished = [
            trial for trial in transaction.trials if trial.state not in ("pending", "expired") and trial.id not in named
        ]
        self._key = {results.role_of(header) for header in options.key}
        notes = [name for role, name in self._key if role == "note"]
        self.likeness = Likeness(results, rows, self._finished, notes, timed=timed)
        self._logs = logs_of(transaction)
        self._counts = self._are_counts()
        self.are_dated_counts = self._counts and (results.details.has("block") or results.has_times)
        self._shared: list[list[int]] = []  # rows of counts that have one point and period
        if options.force or not rows:
            return
        if self._key:
            self._by_key()
        elif self.are_dated_counts:
            self._by_period()
        if self._finished:
            self._by_place(answered)
            self._by_option()
        self._refuse_shared_periods()

    def _new(self) -> list[int]:
        return [row for row in self._rows if row not in self.trials]

    def _unclaimed(self) -> list[Trial]:
        claimed = {trial.id for trial in self.trials.values()}
        return [trial for trial in self._finished if trial.id not in claimed]

    def _where(self, row: int) -> str:
        return self._results.table.where(row)

    def shares_label(self, row: int, trial: Trial) -> bool:
        """Whether a row has a trial's day, block, time or id, and not just its values or its place in a file."""
        told = self.likeness.of_trial(trial)
        return any(key.is_label and told.get(key) == value for key, value in self.likeness.of_row(row).items())

    def repeated(self, rows: Iterable[int]) -> list[int]:
        """Those that have the point and the day or id of a result; and unless they are counts, its values."""
        likeness = self.likeness
        told = [each for each in self._finished if each.state == "told"]
        labelled = [trial for trial in told if any(key.is_label for key in likeness.of_trial(trial))]
        pairs = likeness.matches(rows, labelled, lambda key: not self._counts or key.role == "input" or key.is_label)
        return [row for row, trial in pairs.items() if self.shares_label(row, trial)]

    # Identity.

    def _by(self, identity: Callable[[Fields], Hashable]) -> list[list[int]]:
        """Pair the rows and the trials of each identity. Returns the groups of rows that share one."""
        rows: dict[Hashable, list[int]] = defaultdict(list)
        trials: dict[Hashable, list[Trial]] = defaultdict(list)
        for row in self._rows:
            rows[identity(self.likeness.of_row(row))].append(row)
        for trial in self._finished:
            trials[identity(self.likeness.of_trial(trial))].append(trial)
        rows.pop(None, None)
        for same, group in rows.items():
            told = trials.get(same, [])
            pairs = pair_off(self.likeness, group, told)
            if len(pairs) < len(told) and self._options.amend is not False:
                clear = self.likeness.with_same_notes(pairs, told)
                for row in (row for row in pairs if row not in clear and self.likeness.differing(row, pairs[row])):
                    remedy = advice("To add it as a new result, {}.", use("no-amend"))
                    raise ValueError(sentences(f"{self._where(row)}: {_UNCLEAR}", remedy))
            self.trials |= pairs
        places = self._results.places
        return [group for group in rows.values() if places[group[0]] != places[group[-1]]]

    def _by_key(self) -> None:
        def key_of(fields: Fields) -> Hashable:
            own = {key: value for key, value in fields.items() if (key.role, key.name) in self._key}
            return frozenset(own.items()) if len({(key.role, key.name) for key in own}) == len(self._key) else None

        table, names = self._results.table, " and ".join(map(repr, self._options.key))
        for row in self._rows:
            if key_of(self.likeness.of_row(row)) is None:
                raise ValueError(f"{self._where(row)}: the key, {names}, is blank. Fill it in.")
        for first, *_, last in self._by(key_of):
            identify = by_reader(programmer="tell the rows apart", page="identify a row")
            otherwise = advice(", or {} for each of the columns that together {}", use("key", verb="give"), identify)
            raise ValueError(
                f"{self._where(last)}: the key, {names}, is the same as in row {table.row_numbers[first]}. Delete one "
                f"of the rows{otherwise}."
            )
        self.relabelled = {
            row
            for row, trial in self.trials.items()
            if any(key.role == "note" and key.is_period for key in self.likeness.differing(row, trial))
        }

    def _are_counts(self) -> bool:
        counts = (column.details.count(row) for column in self._results.rewards.values() for row in self._rows)
        return any((count or 1) > 1 for count in counts)

    def _by_period(self) -> None:
        role = "block" if self._results.details.has("block") else "time"

        def period_of(fields: Fields) -> Hashable:
            own = {key: value for key, value in fields.items() if key.role in ("input", role)}
            return frozenset(own.items()) if any(key.role == role for key in own) else None

        self._shared = self._by(period_of)

    def _by_place(self, answered: Mapping[int, int]) -> None:
        results = self._results
        places: dict[int, list[int]] = defaultdict(list)
        for row in self._rows:
            places[results.places[row]].append(row)
        ids = {results.places[row]: id for row, id in answered.items()}
        trials = {trial.id: trial for trial in self._finished}
        has_column = {"block": "block" in results.details.columns, "time": bool(results.written_times)}
        from_options = {role for role, is_there in has_column.items() if not is_there}
        file = File(results.table.source, results.places[-1] + 1, places, ids, trials, from_options, self.likeness)
        free = {trial.id for trial in self._unclaimed()}
        if alignment := file.continued(self._logs, self._options.amend):
            pairs = {
                row: trial
                for row, trial in alignment.pairs.items()
                if row not in self.trials and trial.id in free and not self._has_own_identity(alignment, row)
            }
            if pairs or not alignment.differences:
                self.log, self.is_certain = alignment.log, alignment.is_certain
                self.is_relabelled = bool(alignment.differences) and alignment.differs_in_labels_alone
            self.trials |= pairs
            self.relabelled |= {
                row for row in pairs if any(key.role == "note" for key in alignment.differences.get(row, ()))
            }
        self._beside_their_trials(file)

    def _has_own_identity(self, alignment: Alignment, row: int) -> bool:
        """Whether a row has another key, point or period than the trial in its place, and not just by a typo."""
        differing = alignment.differences.get(row, set())
        if self._key:
            return any((key.role, key.name) in self._key for key in differing)
        if not self.are_dated_counts or not any(key.role in ("input", "block", "time") for key in differing):
            return False
        return not alignment.is_certain or any(key.role in ("outcome", "n") for key in differing)

    def _beside_their_trials(self, file: File) -> None:
        """The replicates in a row that names a trial are known by that id, wherever the row now stands."""
        beside = {id: ids for log in self._logs for ids in log.trials.values() if len(ids) > 1 for id in ids}
        free = {trial.id: trial for trial in self._unclaimed()}
        for place, id in file.answered.items():
            rows = [row for row in file.places.get(place, ()) if row not in self.trials]
            self.trials |= pair_off(
                self.likeness, rows, [free.pop(each) for each in beside.get(id, ()) if each in free]
            )

    # Doubt.

    def _by_option(self) -> None:
        """Refuse the new rows that look like told results, or do with them as the user has said."""
        options = self._options
        if options.matches == "add":
            return
        alike = self._lookalikes()
        if alike and not options.matches:
            raise ValueError(self._doubt(alike))
        is_all_new = not self.trials
        self.trials |= alike
        if options.amend is False:
            return
        if alike and self.log is None:
            self._correct_by_point(self._told_along_with(alike.values()), every_row=False)
        elif options.amend and is_all_new and not self._key:
            self._correct_by_point(self._unclaimed(), every_row=True)
        self._refuse_restated()

    def _lookalikes(self) -> dict[int, Trial]:
        """Rows that agree with told results; or most of the rows, if they do in many digits but for one label."""
        rows, trials = self._new(), self._unclaimed()
        if alike := self.likeness.matches(rows, trials):
            return alike
        if self.are_dated_counts:
            return {}
        rare = [trial for trial in trials if self.likeness.chance(trial) <= _RARE]
        alike = self.likeness.matches(rows, rare, lambda key: not key.is_label or (key.role, key.name) in self._key)
        columns = {key[:2] for row, trial in alike.items() for key in self.likeness.differing(row, trial)}
        return alike if len(columns) == 1 and len(alike) >= max(_SEVERAL, len(rows) / 2) else {}

    def _doubt(self, alike: Mapping[int, Trial]) -> str:
        row, trial = next(iter(alike.items()))
        more = f" So it is with {counted(len(alike) - 1, 'more row')}." if len(alike) > 1 else ""
        these = f"exactly these {len(alike):,} rows were" if len(alike) > 1 else "this row was"
        remedy = advice(
            "If {} {} before, {}. If none was, {}.", these, term("told"), use("matches", "skip"), self._as_new()
        )
        return (
            f"{self._where(row)}: it has the settings and the result of trial {trial.id}, and nothing shows "
            f"whether that is one result or two.{more} Nothing was recorded.\n"
            f"{sentences(remedy, self._key_advice())}"
        )

    def _as_new(self) -> str | None:
        """The option that adds the rows in doubt, and none that the study has."""
        return use("matches", "add") if self.trials else use("force")

    def _key_advice(self) -> str:
        if self._key:
            return f"Otherwise delete the rows that were {term('told')} before."
        return advice("Otherwise {}, or delete those that were {}.", _name_a_key(), term("told"))

    def _told_along_with(self, trials: Iterable[Trial]) -> list[Trial]:
        """The unclaimed trials that came from the same logs as these; or like some of these, from none."""
        sources: dict[int, set[int | None]] = defaultdict(set)
        for log in self._logs:
            for ids in log.trials.values():
                for id in ids:
                    sources[id].add(log.number)
        wanted = set().union(*(sources.get(trial.id, {None}) for trial in trials))
        return [trial for trial in self._unclaimed() if wanted & sources.get(trial.id, {None})]

    def _correct_by_point(self, trials: list[Trial], *, every_row: bool) -> None:
        """Take new rows for corrections of the results at their points, where labels do not set them apart."""

        def heeded(key: Key) -> bool:
            return key.role == "input" or key.is_label

        rows = self._new()
        pairs = self.likeness.matches(rows, trials, heeded)
        taken = {trial.id for trial in pairs.values()}
        unclear = [*self.likeness.matches(pairs, [trial for trial in trials if trial.id not in taken], heeded)]
        unclear += self.likeness.matches([row for row in rows if row not in pairs], pairs.values(), heeded)
        if unclear and self._options.amend:
            raise ValueError(f"{self._where(unclear[0])}: {_UNCLEAR}")
        if every_row and pairs and len(pairs) < len(rows):
            raise ValueError(
                f"{self._where(next(row for row in rows if row not in pairs))}: there is no result at these settings "
                f"to correct. {term('Tell')} corrections and new results as separate tables"
                f"{advice(', or {}', _name_a_key())}."
            )
        self.trials |= pairs

    def _refuse_restated(self) -> None:
        """Refuse a new row that has the point of a told result and its id or, for counts, its date."""
        rows, likeness = self._new(), self.likeness
        for key, header in () if self._key else self._candidate_keys(rows):
            trials = [trial for trial in self._unclaimed() if key in likeness.of_trial(trial)]
            pairs = likeness.matches(rows, trials, lambda each: each.role == "input" or each.is_label)
            for row, trial in pairs.items():
                headers = [header, *(self._input_headers() if key.is_period else ())]
                remedy = advice(
                    "\nIf such rows correct earlier ones, {}. If they are new results, {}.",
                    both(use("key", *headers), use("amend", verb="")),
                    self._as_new(),
                )
                raise ValueError(
                    f"{self._where(row)}: it has the settings and the {key.name} of trial {trial.id}, and another "
                    f"result. Nothing was recorded.{remedy}"
                )

    def _candidate_keys(self, rows: Sequence[int]) -> Iterator[tuple[Key, str]]:
        """The notes that could be a key, with their headers: ids, and for counts dates along with the point."""
        places = {self._results.places[row] for row in self._rows}
        for key in self.likeness.of_row(rows[0]) if rows else ():
            header = self._results.notes.header_of(key.name)
            if key.role == "note" and header and (self._counts or not key.is_period):
                distinct = {
                    (self.likeness.of_row(row).get(key), point_of(inputs) if key.is_period else None)
                    for row, inputs in self._rows.items()
                }
                if len(distinct) == len(places):
                    yield key, header

    def _input_headers(self) -> list[str]:
        return [field.header for field in self._results.fields.values()]

    def _refuse_shared_periods(self) -> None:
        """Refuse two counts of one point and period that nothing else tells apart, as when exports overlap."""
        results = self._results
        if self._options.matches == "add" or results.is_export or "n" not in results.detail_columns.values():
            return
        for group in self._shared:
            seen: dict[Hashable, int] = {}
            for row in group:
                first = seen.setdefault((results.time(row), *results.notes.of(row).items()), row)
                if results.places[first] != results.places[row] and not {first, row} <= self.trials.keys():
                    otherwise = advice(" If they count different {}, {}.", term("pulls"), self._as_new())
                    raise ValueError(
                        f"{self._where(row)}: row {results.table.row_numbers[first]} already has a count for these "
                        "settings and this period. Nothing was recorded.\nIf one row restates the other, delete the "
                        f"older.{otherwise}"
                    )
