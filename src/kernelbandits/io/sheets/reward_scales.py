"""Whether new results are written as the study's earlier ones were."""

from collections.abc import Mapping, Sequence
from statistics import median

from kernelbandits import Trial
from kernelbandits._censored import Bound, Reading, limit_of
from kernelbandits._wording import advice, named, offered, use
from kernelbandits.io.sheets.fields import AnyField
from kernelbandits.io.sheets.input_scales import check_input
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.rewards import Rewards
from kernelbandits.io.sheets.scales import MOST_A_FRACTION, Scale, remember, remembered, rows_with_unit, scale_shown
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import reward_columns

LEAP = 10  # nearer, as a ratio, to the hundredfold than to the same
FAR_LEAP = 25  # more than results that are all on one scale tend to differ
_DIGITS = 9  # to which a hundredfold is compared


def check_scales(transaction: Transaction, results: Results) -> None:
    """Refuse a table whose columns are written otherwise than the study's, and remember what it is first to show."""
    check_columns(transaction, results.schema, results.fields, results.rewards, transaction.trials)


def check_columns(
    transaction: Transaction,
    schema: Schema,
    fields: Mapping[str, AnyField],
    rewards: Mapping[str, Rewards],
    trials: Sequence[Trial],
) -> None:
    """The same for columns of inputs and of metrics, each by its name. `trials` are those to compare them with."""
    shown = dict(schema.assumed)

    def known(name: str) -> Scale:
        return remembered(transaction, name).updated(schema.assumed.get(name, Scale()))

    for name, field in fields.items():
        shown[name] = known(name).updated(
            check_input(field.table, field.header, name, field.column, known(name), trials)
        )
    for metric, told in reward_columns(trials, list(rewards)).items():
        name = schema.rewards[metric]
        check = _RewardCheck(rewards[metric], name, known(name), told, is_alone=len(rewards) == 1)
        shown[name] = known(name).updated(check.run())
    for name, scale in shown.items():
        remember(transaction, name, scale)


class _RewardCheck:
    """One column of results, held against the study's `known` scale for it and the values that were `told`."""

    def __init__(self, column: Rewards, name: str, known: Scale, told: list[Reading | None], is_alone: bool) -> None:
        self.column, self.table, self.header = column, column.table, column.header
        self.name, self.known, self.is_alone = name, known, is_alone
        self.old = {limit_of(value) for value in told if value} - {0.0}  # zero is the same on every scale
        self.exact = {value for value in told if value and not isinstance(value, Bound)}
        self.new = {row: value for row, value in column.numbers.items() if value}
        self.option = self.table.percent_in(self.header)
        self.repeats_all = bool(self.old) and self.old <= set(self.new.values())  # as a log that has grown does

    def run(self) -> Scale:
        """Gives what the column shows of its scale."""
        if not self.new:
            return Scale()
        self._check_unit()
        shown = scale_shown(self.table, self.header, self.new, self.column.percent)
        if self.column.are_totals:  # counts, which are neither fractions nor percentages
            return Scale(shown.unit)
        if self.column.is_export and self.known.percent:  # it has the study's values as they are held
            shown = shown._replace(plain=None)
        self._check_reading(shown)
        if self.option is None:
            self._check_signs(shown)
            self._check_sizes(shown)
        return shown

    def _check_unit(self) -> None:
        unit = self.table.unit(self.header)
        if unit is None or self.known.unit:
            return
        marked = [row for row in rows_with_unit(self.table, self.header) if row in self.new]
        if marked and (len(marked) < len(self.new) or (self.old and not self.repeats_all)):
            option = use("unit", str(unit) if self.is_alone else f"{self.name}={unit}")
            remedy = advice("If they are in {} too, {}. If not, convert it.", unit, option) or "Convert it."
            raise ValueError(
                f"{self.table.where(marked[0], self.header)}: this is in {unit}, and the study's other results have "
                f"no unit. {remedy}"
            )

    def _check_reading(self, shown: Scale) -> None:
        """Refuse a --percent that would put these results on another scale than the earlier ones."""
        held = self.known.percent
        if self.option == "implied" and self.table.percent and not self.is_alone and not held:
            example = offered("percent", self._for_column("implied"))
            remedy = advice("Name those that are percentages, as in {}.", example)
            raise self._refusal(f"{named('percent', 'implied')} would divide every metric by 100. {remedy}")
        now = "number" if self.option == "number" else shown.percent
        if held is None or now in (None, held):
            return
        factor = 100 if now == "number" else 0.01
        if {round(factor * old, _DIGITS) for old in self.old} <= {round(new, _DIGITS) for new in self.new.values()}:
            return  # every earlier result is being corrected
        way = "number" if held == "number" else "fraction" if shown.percent else "implied"
        raise self._refusal(
            f"the study holds 85% as {85 if held == 'number' else 0.85}, and this would be read on another scale. "
            + advice("{} for this column.", use("percent", self._for_column(way), verb="Use"))
        )

    def _check_signs(self, shown: Scale) -> None:
        """Refuse a % sign where the study remembers none, and the reverse."""
        known = self.known
        if self.repeats_all or known.reading:
            return
        if shown.percent and known.plain:
            raise self._refusal(
                f"{self._first_percentage} is ambiguous, as the study's other results have no % sign. {self._for_signs}"
            )
        if shown.plain and known.percent:
            raise self._refusal(
                f"{next(iter(self.new.values())):g} has no % sign, and the study's other results had one. "
                f"{self._for_plain}"
            )

    def _check_sizes(self, shown: Scale) -> None:
        """Go by size where nothing remembered can tell.

        A study has no record of results that Python, `run` or an earlier release told it. And 0.85 and 45 are both
        plain numbers, so only their sizes show that one is a fraction and the other a percentage. A bound lies
        beyond the usual results by its nature, so its size shows nothing.
        """
        known, old = self.known, [abs(value) for value in self.exact]
        if not old or known.unit or shown.unit or known.percent == "number":
            return
        beside = f"beside the study's results of {min(self.exact):g} to {max(self.exact):g}"
        new = {row: value for row, value in self.new.items() if not (self.column.is_export and value in self.old)}
        plain = {row: value for row, value in new.items() if not self.table.is_percentage(row, self.header)}
        if len(plain) < len(new) and not known.percent:
            largest = max(map(abs, new.values()))
            if max(old) > MOST_A_FRACTION * max(1, largest) or min(old) > FAR_LEAP * largest:
                raise self._refusal(f"{self._first_percentage} is ambiguous {beside}. {self._for_signs}")
        plain = {row: value for row, value in plain.items() if row not in self.column.sides}
        if not plain:
            return
        row, values = max(plain, key=plain.__getitem__), list(plain.values())
        if self.column.percent == "implied":
            if 100 * plain[row] <= MOST_A_FRACTION and LEAP * plain[row] < median(old) and not self.repeats_all:
                raise self._refusal(f"{100 * plain[row]:g} may be a fraction {beside}. {self._for_plain}", row)
        elif self._are_hundredfold(values) and (known.percent or self.column.is_export or not self.repeats_all):
            raise self._refusal(f"{plain[row]:g} may be a percentage {beside}. {self._for_plain}", row)
        elif self._are_hundredths(values):
            remedy = advice("To take it as it is, {}.", self._option("fraction", "add"))
            raise self._refusal(
                f"{plain[row]:g} may be a fraction {beside}. If so, multiply the column by 100. {remedy}", row
            )

    def _are_hundredths(self, new: list[float]) -> bool:
        """Whether the earlier results may be percentages, and all of several new ones are like a hundredth of them."""
        low, high = min(self.exact), max(self.exact)
        are_shares = len(new) > 1 and min(new) > 0 and max(new) < 1
        return are_shares and LEAP * max(new) < low < 100 * LEAP * min(new) and high <= 100 * MOST_A_FRACTION

    def _are_hundredfold(self, new: list[float]) -> bool:
        """Whether the earlier results are all shares, and most of the new ones fit their hundredfold better."""
        low, high = min(self.exact), max(self.exact)
        are_shares = low > 0 and high <= MOST_A_FRACTION and (low < 1 or self.known.percent is not None)
        leap = LEAP if len(self.exact) > 1 else FAR_LEAP  # one result says less of the scale than several
        typical = max(new) if self.known.percent else median(new)  # where they are known to be shares, one is enough
        return are_shares and typical > max(leap * high, MOST_A_FRACTION) and max(new) <= 100 * MOST_A_FRACTION

    @property
    def _first_percentage(self) -> str:
        return f"{100 * next(iter(self.new.values())):g}%"

    @property
    def _for_signs(self) -> str:
        options = self._option("number", "Add"), self._option("fraction", "")
        return advice("{} to read 85% as 85, or {} to read it as 0.85.", *options)

    @property
    def _for_plain(self) -> str:
        options = self._option("implied", "Add"), self._option("fraction", "")
        return advice("{} to read 85 as 0.85, or {} to take the numbers as they are.", *options)

    def _option(self, reading: str, verb: str) -> str | None:
        return use("percent", reading if self.is_alone else self._for_column(reading), verb=verb)

    def _for_column(self, reading: str) -> str:
        return f"{self.table.parts_of(self.header)[0]}={reading}"

    def _refusal(self, message: str, row: int | None = None) -> ValueError:
        return ValueError(f"{self.table.where(next(iter(self.new)) if row is None else row, self.header)}: {message}")
