"""One column of rewards, or of a metric's values."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from kernelbandits._censored import Bound, Reading, limit_of, on_side, side_of, split_bound
from kernelbandits._wording import advice, named, offered, sentences, use
from kernelbandits.io.sheets.bounds import limits_in, sides_marked
from kernelbandits.io.sheets.details import Details, count_advice
from kernelbandits.io.sheets.scales import Scale, known_unit
from kernelbandits.io.sheets.totals import are_totals, check_total
from kernelbandits.io.sheets.values import number_from
from kernelbandits.io.tables import MISSING, Number, Table
from kernelbandits.io.tables.errors import NotANumberError
from kernelbandits.io.tables.numerals import parse

Entry: TypeAlias = Reading | Literal["failed"] | None

FAILED = frozenset({"failed", "fail", "failure"})
_WORDS: dict[str, Entry] = {
    **dict.fromkeys(MISSING - {"nan"} | {"pending"}),
    **dict.fromkeys(FAILED, "failed"),
    "true": 1.0,
    "false": 0.0,
}
_SHOWN_WORDS = 6  # in one message


def words_from(pairs: Iterable[str] | None, table: Table, header: str, percent: str | None) -> dict[str, Entry]:
    """What --map CELL=VALUE says that cells in the reward's column stand for. A VALUE is read as a cell would be."""
    words: dict[str, Entry] = {}
    for pair in pairs or ():
        cell, meaning = _sides_of(pair)
        if not cell or not meaning:
            raise ValueError(
                f"{named('map')} takes CELL=VALUE, where VALUE is a number, a bound, failed or blank; got {pair!r}"
            )
        outcome: Entry = None
        if meaning != "blank":
            outcome = "failed" if meaning in FAILED else _mapped_number(meaning, table, header, percent)
        if words.setdefault(cell, outcome) != outcome:
            raise ValueError(f"{named('map')} gives {cell!r} two meanings")
    codes = {number.value: outcome for cell, outcome in words.items() if (number := parse(cell, "."))}
    for cell in set(map(str, table.cells(header))) if codes else ():  # -999 is also written -999.0
        if (number := parse(cell, ".") or parse(cell, ",")) and number.value in codes:
            words.setdefault(cell.lower(), codes[number.value])
    return words


def _sides_of(pair: str) -> tuple[str, str]:
    """Either side of CELL=VALUE may be a bound such as <=0.1."""
    cell, _, meaning = (part.strip().lower() for part in pair.rpartition("="))
    if cell.endswith(("=<", "=>")):
        return cell[:-2].strip(), cell[-1] + meaning
    return cell, meaning


def _mapped_number(text: str, table: Table, header: str, percent: str | None) -> Reading:
    side, text = split_bound(text)
    signed = text.endswith("%")
    number = number_from(text.removesuffix("%"), f"a VALUE of {named('map')}, unless failed or blank,")
    if number and not signed and not percent and any(table.is_percentage(r, header) for r in range(len(table))):
        otherwise = advice(", or {}", use("percent"))
        raise ValueError(f"{table.where(None, header)} has % signs, so give {named('map')}'s value one too{otherwise}.")
    return on_side(side, number / 100 if percent == "implied" or (signed and percent != "number") else number)


class Rewards:
    """`outcomes` has each row's, and `numbers` those that are written as numbers, by row.

    An outcome may be a bound. `table` and `numbers` then have its limit, and `sides` has its side, by row.
    `percent` says how a % sign is read: as an option says, or else as the study has settled it.

    Args:
        mapped: What some cells stand for, as CELL=VALUE.
        scale: How the study's values were written, as far as that is known.
        states: Each row's, if the table is an export.
        signs: The header of a column that marks the bounds with > and <.
    """

    details: Details

    def __init__(
        self,
        table: Table,
        header: str,
        mapped: Iterable[str] | None,
        scale: Scale,
        states: list[str] | None,
        signs: str | None = None,
    ) -> None:
        table, self._written_sides = limits_in(table, header, {_sides_of(pair)[0] for pair in mapped or ()})
        self.table, self.signs = table, signs
        self.sides = self._written_sides | (self._marked_sides(signs) if signs else {})
        self.header = header
        self.is_export = "told" in (states or ())
        self.are_totals = False
        self._mapped, self._states = mapped, states
        known_unit(table, header, scale.unit)
        # An export has the values as the study holds them, so no % sign is implied there.
        self._read(table.percent_in(header) or (scale.percent if self.is_export else scale.reading))

    def _marked_sides(self, signs: str) -> dict[int, int]:
        marked = sides_marked(self.table, signs)
        for row, side in self._written_sides.items():
            if marked.get(row, side) != side:
                raise ValueError(f"{self.table.where(row, signs)}: the sign is the opposite of that in the result.")
        return marked

    def _read(self, percent: str | None) -> None:
        self.percent = percent
        self._words = _WORDS | words_from(self._mapped, self.table, self.header, percent)
        self.numbers: dict[int, float] = {}
        self.outcomes = self._outcomes(self._states)

    def read_as_counts(self) -> None:
        """A count of 13 is not 13%, though the study's rates may be written so."""
        if self.percent == "implied" and not self.table.percent_in(self.header):
            self._read("fraction")

    def error_on_scale(self, error: float, option: str) -> float:
        """An error that an option gives as a plain number, read as a plain reward would be."""
        if self.percent is None and any(self.table.is_percentage(row, self.header) for row in self.numbers):
            implied, fraction = use("percent", "implied", verb="Add"), use("percent", "fraction", verb="")
            remedy = advice("{} to read it as {:g}%, or {} to take it as it is.", implied, error, fraction)
            raise ValueError(sentences(f"{option} {error:g} is ambiguous beside a percentage.", remedy))
        return error / 100 if self.percent == "implied" else error

    def take(self, details: Details, likelihood: str, totals: bool | None, usual: bool | None) -> None:
        """Read the column along with its counts and errors. `totals` is as an option says, and `usual` as the study."""
        self.details = details
        self._likelihood = likelihood
        if likelihood != "gaussian":
            self.refuse_bounds(f"under the {likelihood} likelihood a result")
        if details.has("n") and (usual if totals is None else totals):
            self.refuse_bounds("a total")
            self.read_as_counts()
        self._drop_idle_rows()
        exact = [row for row in self.numbers if row not in self.sides]
        details.match_scale(self.header, exact, self.percent, self.error_on_scale)
        self.are_totals = self._divide_totals(totals, usual)

    def refuse_bounds(self, what: str) -> None:
        for row, outcome in enumerate(self.outcomes):
            if isinstance(outcome, Bound):
                raise ValueError(
                    f"{self.table.where(row, self.header)}: {outcome:g} is a bound, and {what} must be known exactly."
                )

    def shows(self, row: int, reward: Reading) -> bool:
        """Whether the row has this value, but for digits that a spreadsheet dropped on saving."""
        if self.outcomes[row] == reward:
            return True
        number = self._number(row)
        if number is None or self.are_totals or side_of(self.outcomes[row]) != side_of(reward):
            return False
        return math.isclose(number.value, limit_of(reward), rel_tol=1e-9) or (
            number.digits >= 6 and number.is_rounding_of(limit_of(reward))
        )

    def _outcomes(self, states: list[str] | None) -> list[Entry]:
        table, outcomes = self.table, list[Entry]()
        try:
            numbers = table.numbers(self.header, missing=self._words, percent=self.percent)
        except NotANumberError as error:
            raise ValueError(sentences(str(error), self._remedy())) from None
        repeats = table.merged_repeats(self.header)
        for row, (cell, number) in enumerate(zip(table.cells(self.header), numbers, strict=True)):
            if row in repeats:
                outcomes.append(None)
                continue
            if row in self._written_sides and (limit := self._number(row)):
                number = float(limit.value)
            outcome = self._words.get(str(cell).lower()) if number is None else number
            if number and self.percent == "implied" and (shown := self._number(row)):
                outcome = float(shown.value)
            if number is not None and isinstance(outcome, float):
                self.numbers[row] = outcome
                if row in self.sides:
                    outcome = on_side(self.sides[row], outcome)
            if states and states[row] == "retracted" and outcome is not None:
                raise ValueError(f"{table.where(row)}: marked as retracted, yet it has a result. Clear one of them.")
            if states and states[row] in FAILED:
                if isinstance(outcome, Reading):
                    raise ValueError(f"{table.where(row)}: marked as failed, yet it has a result. Clear one of them.")
                outcome = "failed"
            outcomes.append(outcome)
        return outcomes

    def _drop_idle_rows(self) -> None:
        """A row of "0 from 0 visitors" holds no result."""
        for row, outcome in enumerate(self.outcomes):
            if outcome == 0 and self.details.count(row) == 0:
                self.outcomes[row] = None
                self.numbers.pop(row, None)

    def _divide_totals(self, said: bool | None, usual: bool | None) -> bool:
        """Turn the rewards into means if they are totals, and say whether they were."""
        if said and not self.details.has("n"):
            raise ValueError(sentences(f"{self.table.source}: {named('totals')} needs each row's n.", count_advice()))
        if not self.details.has("n") or (usual is False and not said):
            return False
        rewards = {row: outcome for row, outcome in enumerate(self.outcomes) if isinstance(outcome, float)}
        counts = {row: self.details.of(row)["n"] for row in rewards}
        said = usual if said is None else said
        if said is None and not any(self.table.is_percentage(row, self.header) for row in rewards):
            pairs = [(reward, counts[row]) for row, reward in rewards.items()]
            said = are_totals(self._likelihood, pairs, self.table.where(None, self.header))
        if not said:
            return False
        for row, total in rewards.items():
            check_total(self._likelihood, total, counts[row], self.table.where(row, self.header))
            self.outcomes[row] = total / counts[row]
            if row in self.numbers:
                self.numbers[row] = total / counts[row]
        return True

    def _number(self, row: int) -> Number | None:
        words = () if row in self._written_sides else self._words  # if 0 is a code for a failure, <0 is not
        number = self.table.number(row, self.header, missing=words, percent=self.percent)
        implied = self.percent == "implied" and not self.table.is_percentage(row, self.header)
        return number.shifted(-2) if number and implied else number

    def _remedy(self) -> str:
        cells: dict[str, None] = {}
        for row, cell in enumerate(self.table.cells(self.header)):
            try:
                self._number(row)
            except NotANumberError:
                cells[str(cell)[:80]] = None
            if len(cells) == _SHOWN_WORDS:
                break
        return advice(
            "Say what such cells stand for with {}, "
            "where each VALUE is a number, a bound such as <0.1, failed or blank.",
            offered("map", *(f"{cell}=VALUE" for cell in cells)),
        )
