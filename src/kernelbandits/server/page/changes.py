"""Changes to single trials, and the questions that must be answered before some of them are made."""

from typing import Any, Literal, NamedTuple, Self

from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.fields import Body, Index, Values
from kernelbandits.server.page.versions import (
    STATES,
    Version,
    columns_of,
    differing,
    in_words,
    text_of,
    version_of,
)
from kernelbandits.spaces import Arms, Value, Vector
from kernelbandits.spaces.columns import Categories, Numbers, identity
from kernelbandits.study.rows import Row, record_row
from kernelbandits.study.transaction import Transaction

Action = Literal["edit", "fail", "retract", "restore"]
Effect = Literal["told", "failed", "amended", "retracted", "restored", "unchanged"]

_ACTIONS_IN_WORDS = {"fail": "mark it as failed", "retract": "take it back", "restore": "restore it"}


class Question(NamedTuple):
    """Each of the `answers` is a button's label, with the change that the button sends."""

    text: str
    answers: list[tuple[str, "Change"]]


class Change(Body):
    """What a user wants done to a trial.

    Attributes:
        seen: The trial's version as the user saw it.
        edits: The values that the user changed. Every other field keeps the value that it has when this is applied.
        outside: Whether the user has confirmed settings outside the declared values.
    """

    id: Index
    seen: Values
    action: Action = "edit"
    edits: Values = {}  # noqa: RUF012 (pydantic copies it)
    outside: bool = False

    def apply(self, study: Schema, transaction: Transaction) -> Effect | Question:
        """Make the change, or give the question that holds it back. The transaction keeps the study locked."""
        now = version_of(study, transaction.trial(self.id))
        if not self.seen.keys() >= study.inputs.keys():
            raise ValueError("the study’s settings have changed since this page showed it. Reload the page.")
        if self._is_done(study, now):
            return "unchanged"
        if question := self._conflict(study, now) or self._doubt(study, now):
            return question
        match self.action:
            case "fail":
                transaction.amend_as_failure(self.id)
                return "failed" if now[study.state] == "pending" else "amended"
            case "retract":
                transaction.retract(self.id)
                return "retracted"
            case "restore":
                transaction.restore(self.id)
                return "restored"
        return self._edit(study, transaction, now)

    def _but(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def _is_done(self, study: Schema, now: Version) -> bool:
        """Whether the trial is already as the user wants it, as when the reply to a first attempt was lost."""
        state = str(now[study.state])
        return {
            "edit": not self.edits or (state == "told" and not differing(self.edits, now)),
            "fail": state == "failed",
            "retract": state == "retracted",
            "restore": state != "retracted",
        }[self.action]

    def _conflict(self, study: Schema, now: Version) -> Question | None:
        """An edit is merged with others' edits of other fields. Any other action conflicts with every change."""
        news = differing(dict.fromkeys(self.seen) | now, self.seen)
        if not news:
            return None
        has_lost_its_result = study.state in news and now[study.state] != "told"
        # A first result was measured at the settings that its form showed.
        has_moved = self.seen.get(study.state) == "pending" and news.keys() & study.inputs.keys()
        if self.action != "edit" or has_lost_its_result or has_moved:
            return self._keep_or_replace(study, now, news, theirs=news, mine=self.edits, undisputed={})
        edits = differing(self.edits, now)
        disputed = news.keys() & edits.keys()
        if not disputed:
            return None
        for metric in study.rewards:  # a value, its n and its sem are kept or replaced together
            if disputed & (columns := set(columns_of(study, metric))):
                disputed |= columns
        mine = {name: value for name, value in self.edits.items() if name in disputed}
        undisputed = {name: value for name, value in edits.items() if name not in disputed}
        if not undisputed.keys() & {*study.rewards.values(), *study.parameters}:
            undisputed = {}  # such as the block of a result that is not used
        theirs = {name: now.get(name) for name in mine}
        return self._keep_or_replace(study, now, news, theirs=theirs, mine=mine, undisputed=undisputed)

    def _keep_or_replace(
        self, study: Schema, now: Version, news: Version, *, theirs: Version, mine: Version, undisputed: Version
    ) -> Question:
        """The `undisputed` edits are saved with either answer."""
        if now[study.state] == "told" and (kept := in_words(study, theirs, brief=True, of=now)):
            fact, keep = f"It now has {in_words(study, news, of=now)}.", f"Keep {kept}"
        else:
            fact, keep = f"It is now {standing(study, now)}.", "Keep it so"
        if self.action == "edit":
            values = in_words(study, mine, brief=True)
            replace, label = f"use your {values}", f"Use my {values}"
        else:
            replace = _ACTIONS_IN_WORDS[self.action]
            label = replace.capitalize()
        return Question(
            f"Trial {self.id} has changed since this page showed it. {fact} {keep}, or {replace}?",
            [(keep, self._but(seen=now, action="edit", edits=undisputed)), (label, self._but(seen=now))],
        )

    def _doubt(self, study: Schema, now: Version) -> Question | None:
        """Settings outside the declared values are more often mistyped than meant."""
        if self.outside:
            return None
        faults, likely, may_be_saved = [], Version(), True
        for name, value in differing(self.edits, now).items():
            if (column := study.parameters.get(name)) and (fault := fault_of(study, name, value)):
                faults.append(fault)
                if isinstance(column, Categories):
                    likely |= {} if (category := column.mistyped(value)) is None else {name: category}
                    may_be_saved &= isinstance(study.space, Arms)
        if not faults:
            return None
        answers = []
        if likely:
            meant = in_words(study, likely, brief=True)
            faults.append(f"Did you mean {meant}?")
            answers.append((f"Use {meant}", self._but(edits=self.edits | likely)))
        if may_be_saved:
            answers.append(("Save it as typed", self._but(outside=True)))
        advice = "Correct it above, or confirm that it was really used." if may_be_saved else "Correct it above."
        return Question(" ".join(["Not saved yet.", *faults, *([] if likely else [advice])]), answers)

    def _edit(self, study: Schema, transaction: Transaction, now: Version) -> Effect:
        trial, wanted, edits = transaction.trial(self.id), now | self.edits, differing(self.edits, now)
        columns = {metric: columns_of(study, metric) for metric in study.rewards}
        told = {metric: names for metric, names in columns.items() if wanted.get(names[0]) is not None}
        if not told:
            raise ValueError("it would have no result. Type one, or type failed, or take the trial back.")
        reward: Any = {metric: wanted.get(name) for metric, (name, _, _) in columns.items()}
        n: Any = {metric: wanted.get(name, 1) for metric, (_, name, _) in told.items()}
        sem: Any = {metric: wanted.get(name) for metric, (_, _, name) in told.items()}
        if not study.setup.metrics:
            [reward], [n], [sem] = reward.values(), n.values(), sem.values()
        settings = {name: value for name, value in edits.items() if name in study.parameters}
        params = trial.params | settings | study.descriptors.following(settings, settings) if settings else None
        only_adds = trial.state == "told" and not edits.keys() & now.keys()
        is_new = (
            only_adds or (transaction.is_open(trial) and None not in edits.values()) or now[study.state] == "pending"
        )
        details = {"n": n, "sem": sem, "block": wanted[study.details["block"]]}
        record_row(transaction, Row(trial, corrects=not is_new, reward=reward, params=params, details=details))
        return "told" if is_new else "amended"


def standing(study: Schema, version: Version) -> str:
    """A trial's state and values, in words that complete the sentence "The trial is"."""
    state = str(version[study.state])
    if state == "pending":
        return f"{STATES[state]}, at {in_words(study, {name: version[name] for name in study.inputs})}"
    return STATES.get(state) or f"recorded with {in_words(study, version)}"


def fault_of(study: Schema, name: str, value: Value) -> str | None:
    """Why a setting is none of the declared values, as a sentence."""
    column = study.parameters[name]
    if isinstance(column, Vector):
        return None
    if isinstance(column, Categories):
        is_known = identity(value) in column.positions
        return None if is_known else f"The study has no {name} “{text_of(value)}”."
    if isinstance(column, Numbers):
        (low, high), number = column.ends, column.code(name, value, strict=False)
        if low <= number <= high:
            return None
        span = f"from {text_of(low)} to {text_of(high)}"
        return f"The study’s values of {name} run {span}, and this is {text_of(value)}."
    column.code(name, value, strict=False)  # which raises for what could not be saved even if it were confirmed
    try:
        column.code(name, value, strict=True)
    except ValueError as error:
        return f"In this study, {error}."
    return None
