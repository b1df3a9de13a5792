"""The blocks and times of a table, read as the study's own, however their dates are spelled."""

import datetime
from collections.abc import Iterable, Mapping

from kernelbandits._wording import sentences, term
from kernelbandits.io.sheets.dates import ORDERS, Date, Order, date_in, order_advice, order_in, readings
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.tables import Cell
from kernelbandits.study.transaction import Transaction

_TOPIC = "date order"
_SERIAL_ZERO = datetime.date(1899, 12, 30)  # the day from which spreadsheets count


def settle_dates(transaction: Transaction, results: Results, said: Order | None) -> None:
    """Give a table's dates their meaning, which for a date such as 3/4/2031 depends on the order of day and month.

    The order is that which the user has `said`; else that which the table shows; else that of the study's earlier
    tables. While it is unknown, a block such as 3/4/2031 is a mere label, and is refused only if it may be a day that
    the study spells otherwise.
    """
    labels = dict.fromkeys(map(results.details.written_block, range(len(results.table))))
    told: dict[Cell, None] = {}
    if results.details.has("block"):
        told = dict.fromkeys(trial.block for trial in transaction.trials)
    remembered = transaction.last_memo(_TOPIC)
    usual = remembered or order_in(told)
    order = said or order_in([*labels, *results.written_times]) or usual or _order_that_fits(labels, told)
    if order and order != remembered:
        transaction.remember(_TOPIC, order)

    study = _Blocks(told, usual or order)
    results.details.spellings = {label: study.spelling(label, order, results.table.source) for label in labels}
    results.date_order = order


def _order_that_fits(labels: Mapping[Cell, None], told: Mapping[Cell, None]) -> Order | None:
    """The order in which several ambiguous labels are days of the study, if in the other order none is."""
    days = set(map(date_in, told))
    ambiguous = [label for label in labels if len(readings(label)) > 1]
    fits = {order: sum(date_in(label, order) in days for label in ambiguous) for order in ORDERS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > 1 and min(fits.values()) == 0 else None


class _Blocks:
    """The labels of a study's blocks, by the dates that they stand for."""

    def __init__(self, labels: Iterable[Cell], order: Order | None) -> None:
        self._by_date: dict[Date | int, Cell] = {}
        self._by_short_form: dict[Date | int, Cell] = {}  # of those that are written in full
        for label in labels:
            if isinstance(label, int):
                self._by_date[label] = label
            for date in readings(label, order):
                self._by_date.setdefault(date, label)
            self._by_short_form |= dict.fromkeys(_short_forms(date_in(label, order)), label)

    def spelling(self, label: Cell, order: Order | None, source: str) -> Cell:
        """The study's label for the same day. A new date is written as in 2031-03-14, and anything else as it is."""
        if isinstance(label, int):
            return self._by_short_form.get(label, label)
        if date := date_in(label, order):
            known = [self._by_date[form] for form in (date, *_short_forms(date)) if form in self._by_date]
            new = self._by_short_form.get(date, str(date) if date.has_year else label)
            return known[0] if known else self._by_date.setdefault(date, new)
        known = [self._by_date[date] for date in sorted(readings(label)) if date in self._by_date]
        if any(len(readings(other)) == 1 for other in known):
            raise ValueError(
                sentences(f"{source}: the {term('block')} {label!r} may be the study's {known[0]!r}.", order_advice())
            )
        return next((other for other in known if readings(other, "dmy") == readings(label, "dmy")), label)


def _short_forms(date: Date | None) -> list[Date | int]:
    """What a spreadsheet may make of a date: the day without its year, and its serial number."""
    if date is None or date.clock or not date.has_year:
        return []
    return [Date(date.day[5:], ""), (datetime.date.fromisoformat(date.day) - _SERIAL_ZERO).days]
