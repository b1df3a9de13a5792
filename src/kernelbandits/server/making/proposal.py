"""What the page proposes for a sheet that was just uploaded."""

from contextlib import suppress
from typing import NamedTuple

from kernelbandits._templates import fill
from kernelbandits.io.sheets.counts import with_counts_ungrouped
from kernelbandits.io.sheets.input_checks import has_value
from kernelbandits.io.sheets.roles import (
    MEASURED,
    Guess,
    Purpose,
    direction_of,
    guess_roles,
    is_about_visitors,
    is_price,
    result_name,
)
from kernelbandits.io.sheets.widening import range_around
from kernelbandits.io.tables import Table
from kernelbandits.io.tables.cells import filled_cells, one_unicode_form
from kernelbandits.io.tables.errors import NotANumberError
from kernelbandits.io.tables.workbook import sheet_titles
from kernelbandits.server.fields import Body
from kernelbandits.server.making.reading import MEASURES, ROLES, Reading, for_the_page
from kernelbandits.server.page.ranges import TypedRange
from kernelbandits.spaces import Arms, Choice

MAX_LISTED = 200  # values of one column that are put in a field; a longer list is taken as the sheet has it


class Column(NamedTuple):
    """`values` are some of its `distinct` cells. `result` is what it could be a replicate of."""

    guess: Guess
    values: list[str]
    distinct: int
    result: str
    range: TypedRange | None


class Reply(NamedTuple):
    """`sheets` are a workbook's. A `problem` is for the user to settle, and may leave no `html` to show."""

    html: str
    sheets: list[str]
    problem: str | None


class Upload(Body):
    """What the page says of the file that it sends."""

    start: Purpose
    reading: Reading

    def propose(self, data: bytes) -> Reply:
        html, sheets = "", []
        with for_the_page():
            try:
                sheets = sheet_titles(data, self.reading.file)
                table = self.reading.table(data)
                guesses = guess_roles(table, self.start)
                measures = {guess.name: guess.measure for guess in guesses if guess.role in MEASURED}
                table = self.reading.with_percentages(table, data, measures)
                html = self._html(table, guesses)
                self._check(table, guesses)
            except ValueError as error:
                return Reply(html, sheets, str(error))
        return Reply(html, sheets, None)

    def _html(self, table: Table, guesses: list[Guess]) -> str:
        columns = [_column(table, guess) for guess in guesses]
        return fill(
            "kernelbandits.server",
            "making/columns.html",
            table=table,
            columns=columns,
            candidates="rows" if self.start == "traffic" else _candidates(table, columns),
            roles=ROLES,
            measures=MEASURES,
            direction_of=direction_of,
            is_about_visitors=is_about_visitors(guesses),
            is_price=is_price,
        )

    def _check(self, table: Table, guesses: list[Guess]) -> None:
        """Ask now what would otherwise be asked when the study is made."""
        counts = [each.name for each in guesses if each.role == "count" or each.measure == "successes"]
        table = with_counts_ungrouped(table, counts)
        self.reading.check_inputs(table, [guess.name for guess in guesses if guess.role == "setting"])
        for guess in guesses:
            if guess.role == "day":
                self.reading.check_days(table, guess.name)
            elif guess.role in (*MEASURED, "count"):
                with suppress(NotANumberError):  # the importer knows words such as "failed"
                    table.numbers(guess.name)


def _column(table: Table, guess: Guess) -> Column:
    name, typed = guess.name, None
    cells = list(dict.fromkeys(filled_cells(table.as_saved(name)[0])))
    with suppress(ValueError):
        values = one_unicode_form(table.values(name))
        if any(table.is_percentage(row, name) for row in range(len(table))) and not isinstance(cells[0], str):
            cells = [f"{100 * cell:.6g}%" if isinstance(cell, float) else cell for cell in cells]
        if guess.role == "setting" and (remark := table.why_text(name)):
            guess.reason = f"{remark.removeprefix(table.source).replace(', ', 'In ', 1)} Its values have no order."
        around = range_around(values)
        if not isinstance(around, Choice) or (len(around.values) <= MAX_LISTED and _can_be_typed(around)):
            typed = TypedRange.of(name, around)
            if not isinstance(around, Choice) and len(cells) <= MAX_LISTED:  # in case the user would rather list them
                typed.values = "\n".join(map(str, sorted({each for each in values if isinstance(each, int | float)})))
    texts = [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells[:MAX_LISTED]]
    return Column(guess, texts, len(cells), result_name(table, name), typed)


def _can_be_typed(choice: Choice) -> bool:
    """Whether the values come back as they are from a field. A blank one does not, nor does the label '1."""
    return TypedRange.of("x", choice).parameter() == choice


def _candidates(table: Table, columns: list[Column]) -> str:
    """A sheet with rows that are still to be run lists the candidates. One of finished runs is only a beginning."""
    settings = [column for column in columns if column.guess.role == "setting"]
    with suppress(ValueError):
        filled = [has_value(table, column.guess.name) for column in columns if column.guess.role in MEASURED]
        done = list(map(any, zip(*filled, strict=True)))
        if not settings or 2 * sum(done) <= len(table):
            return "rows"
        rows = dict.fromkeys(zip(*(table.values(column.guess.name) for column in settings), strict=True))
        arms = Arms({column.guess.name: [row[place] for row in rows] for place, column in enumerate(settings)})
        has_descriptors = any(map(arms.descriptors.evident, arms.inputs))
        has_numbers = any(column.range and column.range.kind != "list" for column in settings)
        return "ranges" if has_numbers and not has_descriptors else "combinations"
    return "rows"
