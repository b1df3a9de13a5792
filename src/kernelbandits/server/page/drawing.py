"""The questions that a reader answers for the page's report. Only the reader imports what draws it."""

import json
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelbandits import ArmsExhausted, Diagnosis
from kernelbandits.io.sheets.records import records_of_shares
from kernelbandits.io.sheets.shares import new_period, sheet_of_shares
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.reads import TableFormat, file_of
from kernelbandits.server.refusal import Refusal, about

if TYPE_CHECKING:
    from kernelbandits.plot.report.subject import Subject


class Checked(NamedTuple):
    """The `diagnosis` of one `version` of the study. It is slow, and all parts need it, in whatever context."""

    version: int
    diagnosis: Diagnosis


class Drawn(NamedTuple):
    """Some blocks of HTML, as of the version that was `checked`."""

    blocks: tuple[str, ...]
    checked: Checked

    @property
    def version(self) -> int:
        return self.checked.version


def decision(picked: str, checked: Checked | None, study: HeldStudy) -> Drawn:
    """The decision, and the table of choices. The context that is `picked` is JSON, or empty for all contexts."""
    from kernelbandits.plot.report.page import render_answer

    subject = _subject(study, checked)
    blocks = render_answer(subject, _context(subject, picked), is_live=True)
    return Drawn(tuple(blocks), Checked(study.version, subject.diagnosis))


def evidence(picked: str, checked: Checked | None, study: HeldStudy) -> Drawn:
    from kernelbandits.plot.report.page import render_evidence

    subject = _subject(study, checked)
    html = render_evidence(subject, _context(subject, picked), is_live=True)
    return Drawn((html,), Checked(study.version, subject.diagnosis))


def shares(picked: str, format: TableFormat, study: HeldStudy) -> bytes:
    """Those that the page shows, as a file."""
    from kernelbandits.plot.report.contexts import representative
    from kernelbandits.plot.report.shares import floor_of, is_traffic_test

    subject = _subject(study, None)
    if not is_traffic_test(subject.overview):
        raise Refusal("This study does not share out traffic.", status=HTTPStatus.CONFLICT)
    context, typical = _context(subject, picked), subject.typical_context
    contexts = representative(subject, typical).each if typical and not context else [context]
    bandit, floor = study.bandit, floor_of(subject.overview)
    records = []
    for each in contexts:
        with suppress(ArmsExhausted):
            records.append((each, records_of_shares(bandit, bandit.allocation(floor=floor, context=each))))
    return file_of(study, sheet_of_shares(study, records, new_period(study, days_ahead=1)), format)


def _subject(study: HeldStudy, checked: Checked | None) -> "Subject":
    from kernelbandits.plot.report.subject import Subject

    return Subject(study.bandit, study.aim, checked.diagnosis if checked and checked.version == study.version else None)


def _context(subject: "Subject", picked: str) -> dict[str, Any] | None:
    """What was not picked is as in a typical context."""
    if not picked:
        return None
    with about("context"):
        try:
            given = json.loads(picked)
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise ValueError("it must be a JSON object with a value for each of some inputs")
        context = (subject.typical_context or {}) | given
        subject.setup.checked_context(context)
    return context
