"""What the forms that change a study have in common: questions to the user, and one commit that is never repeated."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from kernelbandits._phrases import listed
from kernelbandits._templates import fill
from kernelbandits._wording import worded
from kernelbandits.io.sheets.new_arms import Point, settings_in
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import Kind, name_among
from kernelbandits.io.tables.cells import from_field
from kernelbandits.io.tables.form import FormTable
from kernelbandits.io.tables.units import unit_in_name
from kernelbandits.server.fields import Body, Key
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.controls import CONTROLS
from kernelbandits.server.page.versions import as_percentage, text_of
from kernelbandits.server.reads import Query
from kernelbandits.server.refusal import about
from kernelbandits.server.wording import Controls
from kernelbandits.spaces.errors import RuledOutError
from kernelbandits.study.transaction import Transaction

_MOST_NAMED = 12  # settings of a point that is put into words

Work = Callable[[Transaction], list[str]]
"""Fills a transaction, and says in sentences what that does."""


class Notation(Query):
    """Those of the page's options that say how a setting is written, and where a file has its table."""

    decimal: str | None = None
    percent: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def read(self, study: Schema, cells: Mapping[str, str], kinds: Mapping[str, Kind], *, may_be_new: bool) -> Point:
        """The values of the fields that are filled in."""
        filled = {
            name_among(name, kinds, "The form"): [from_field(text)] for name, text in cells.items() if text.strip()
        }
        table = FormTable("The form", filled, decimal=self.decimal, percent=self.percent)
        return settings_in(study, table, {name: kinds[name] for name in filled}, may_be_new=may_be_new)[0]


class Reply(NamedTuple):
    """`html` says what was done, or else asks a question."""

    html: str
    is_done: bool


class _Unanswered(Exception):
    def __init__(self, html: str) -> None:
        self.html = html


class Change(Body):
    """A press of a form's button.

    Attributes:
        attempt: The same when the button is pressed again after a lost reply, so that the change is made once.
        answers: To the questions that earlier replies asked, each under a digest of its question.
    """

    has_results: ClassVar[bool] = False  # which are then checked against the model's forecasts

    attempt: Key
    answers: dict[str, int] = Field(default_factory=dict)

    def prepare(self, study: Schema, notation: Notation) -> Work:
        """Read the form. Whatever rests on a setting that someone else may change belongs in the work."""
        raise NotImplementedError

    def answer(self, notation: Notation, study: HeldStudy) -> Reply:
        with for_the_page():
            try:
                summary = self._record(study, notation)
            except _Unanswered as question:
                return Reply(question.html, is_done=False)
            except RuledOutError as error:
                raise ValueError(_ruled_out(study, error)) from None
        return Reply(render("outcome.html", lines=summary, items=study.notices, buttons=[]), is_done=True)

    def ask(self, lines: Sequence[str], buttons: Sequence[str], items: Sequence[str] = (), on: object = None) -> int:
        """The place of the button that the user has pressed. Until there is one, nothing is recorded.

        An answer holds only for the same words, and the same facts that they are `on`.
        """
        question = digest((lines, buttons, items, on))
        if self.answers.get(question) in range(len(buttons)):
            return self.answers[question]
        answers = [(words, self.answers | {question: place}) for place, words in enumerate(buttons)]
        raise _Unanswered(render("outcome.html", lines=lines, items=items, buttons=answers))

    def _record(self, study: HeldStudy, notation: Notation) -> list[str]:
        key = digest(self)

        def once(work: Work, transaction: Transaction) -> list[str] | None:
            summaries = []

            def make() -> range:
                summaries.append(work(transaction))
                return range(0)

            transaction.once(key, key, make)
            return summaries[0] if summaries else None

        summary = None
        if study.bandit.record(partial(once, lambda _: []), dry_run=True) is not None:
            work = self.prepare(study, notation)
            summary = study.bandit.record(partial(once, work), notices="thorough" if self.has_results else "usual")
        return ["This was done at the first attempt."] if summary is None else summary


@contextmanager
def for_the_page() -> Iterator[None]:
    """What is found wrong meanwhile is refused, in words that name the page's controls."""
    with about(None), worded(Controls(CONTROLS[name] for name in Notation.model_fields)):
        yield


def render(template: str, /, **values: Any) -> str:
    """One of this package's templates, which may use the page's."""
    return fill("kernelbandits.server.page", f"changing/{template}", **values)


def latest(study: Schema) -> Schema:
    """In a transaction, the study with what others have written since it was held."""
    return Schema(study.bandit)


def value_in_words(study: Schema, name: str, value: Any) -> str:
    """As it could be typed."""
    unit = study.scale(name).unit
    text = as_percentage(study, name, value) or text_of(value)
    is_unsaid = unit and type(value) in (int, float) and not unit_in_name(name)
    return unit.around(text) if unit and is_unsaid else text


def in_words(study: Schema, point: Mapping[str, Any], *, in_full: bool = False) -> str:
    """Such as "solvent = water, heat = 60". Descriptors go without saying, unless it is given `in_full`."""
    inactive = [name for name in study.space.conditional if point.get(name) is None]
    names = study.inputs if in_full else [*own_settings(study), *study.contexts]
    shown = [name for name in names if name in point and name not in inactive]
    return listed([f"{name} = {value_in_words(study, name, point[name])}" for name in shown], _MOST_NAMED)


def limits_in_words(study: Schema, constraints: Iterable[str]) -> list[str]:
    """As the report has them."""
    from kernelbandits.plot.report import notation  # so that only the readers import the report

    return list(map(notation.Notation(study, study.aim).limit, constraints))


def _ruled_out(study: Schema, error: RuledOutError) -> str:
    limits = listed([f"“{words}”" for words in limits_in_words(study, error.constraints)])
    if error.params is None:
        cause = f"Nothing would be left to try with the limit{'s' * (len(error.constraints) > 1)} {limits}."
        return f"{cause} Ease or remove a limit under “Change limits”."
    return (
        f"The limit {limits} would rule out the baseline, {in_words(study, error.params)}. "
        "Choose another under “Change the baseline”, or do without that limit under “Change limits”."
    )


def own_settings(study: Schema) -> list[str]:
    """Those that do not follow from a name. Of two names that determine each other, it is the first."""
    following: set[str] = set()
    for name in study.parameters:
        if name not in following:
            following.update(study.descriptors.evident(name))
    return [name for name in study.parameters if name not in following]


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
