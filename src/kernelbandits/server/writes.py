"""The requests that change a study. Each is a work for a transaction, and its docstring is in the OpenAPI document."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated

from pydantic import Field

from kernelbandits import ArmsExhausted, Trial
from kernelbandits.io.sheets.records import Record, record_of
from kernelbandits.io.sheets.values import name_among
from kernelbandits.server.fields import (
    TIME,
    BatchSize,
    Body,
    BoundText,
    Error,
    Index,
    Key,
    Label,
    Pulls,
    Time,
    Values,
    moment,
)
from kernelbandits.server.refusal import Refusal, about
from kernelbandits.spaces.box import MAX_PARAMETERS
from kernelbandits.study.hosting import Host
from kernelbandits.study.measurement import with_notes
from kernelbandits.study.transaction import KeyReused, Transaction

DIGEST_BYTES = 8  # it tells a retry from a mistake, and keeps no secret
_ARMS = Field(fail_fast=True)  # or a million wrong items would make a million errors

Reward = float | bool | BoundText | dict[str, float | bool | BoundText | None]
_REWARD = "A number or a bound; with metrics, one by name."


class _OnTrial(Body):
    id: Index = Field(description="The trial's.")

    def trial(self, transaction: Transaction) -> Trial:
        with about("id", HTTPStatus.NOT_FOUND):
            return transaction.trial(self.id)


class _Keyed(Body):
    context: Values | None = Field(default=None, description="The values of the study's context, if it has one.")
    time: Time | None = Field(default=None, description=TIME)
    key: Key | None = Field(default=None, description="The same request with the same key makes no second trial.")

    def once(self, transaction: Transaction, make: Callable[[], range]) -> tuple[range, bool]:
        """The ids of the trials, and whether they are new."""
        with about("context"):
            transaction.setup.checked_context(self.context)
        before = len(transaction.trials)
        try:
            ids = make() if self.key is None else transaction.once(self.key, self._digest(), make)
        except KeyReused as error:
            raise Refusal(str(error), "key", HTTPStatus.CONFLICT) from None
        transaction.flush()
        return ids, ids.start >= before

    def _digest(self) -> str:
        request = json.dumps(self.model_dump(exclude={"key", "wait"}, exclude_defaults=True), sort_keys=True)
        return hashlib.blake2b(request.encode(), digest_size=DIGEST_BYTES).hexdigest()


class _Measured(Body):
    reward: Reward = Field(description=_REWARD)
    n: Pulls | dict[str, Pulls] = Field(default=1, description="The number of pulls of which the reward is the mean.")
    sem: Error | dict[str, Error | None] | None = Field(default=None, description="The reward's standard error.")
    block: Label | None = Field(default=None, description="A label, such as a day or a plate.")
    notes: dict[str, Label | None] | None = Field(default=None, description="Text and numbers to keep with the trial.")

    def check_details(self, transaction: Transaction) -> None:
        """One by one, so that each is blamed for its own fault."""
        metrics = transaction.setup.goal.named
        for field, value in (("n", self.n), ("sem", self.sem)):
            if isinstance(value, dict) and not (metrics and value.keys() <= set(metrics)):
                raise Refusal(f"this study's metrics are {list(metrics)}, got {list(value)}", field)
        if self.notes:
            with about("notes"):
                with_notes({}, self.notes)

    def check(self, transaction: Transaction) -> None:
        self.check_details(transaction)
        with about("reward"):
            transaction.setup.measured(self.reward, self.n, None)
        if self.sem is not None:
            with about("sem"):
                transaction.setup.measured(self.reward, self.n, self.sem)


class _Result(_Measured, _OnTrial):
    params: Values | None = Field(
        default=None, description="The values really used, where they differ from those asked."
    )

    def trial(self, transaction: Transaction) -> Trial:
        trial = super().trial(transaction)
        if self.params:
            with about("params"):
                transaction.locate(trial.params | self.params, "params", outside=True)
        return trial

    def note(self, transaction: Transaction) -> bool:
        with about("notes"):
            return transaction.note(self.id, self.notes)


class Ask(_Keyed):
    """What to try next."""

    n: BatchSize = Field(default=1, description="How many trials, to be run side by side.")
    available: Annotated[list[Index], _ARMS] | Annotated[list[bool], _ARMS] | None = Field(
        default=None, description="The arms on offer, as indices or a mask."
    )
    same: Annotated[list[str], Field(max_length=MAX_PARAMETERS)] | None = Field(
        default=None, description="The parameters that have one value in the whole batch."
    )
    wait: bool = Field(
        default=False, description="First wait for any fit that is due, as is worthwhile for costly trials."
    )

    def apply(self, transaction: Transaction, host: Host) -> Record:
        ids, are_new = self.once(transaction, partial(self._ask, transaction, host))
        return {"trials": [record_of(transaction.trials[id], explain=True) for id in ids], "recorded": are_new}

    def _ask(self, transaction: Transaction, host: Host) -> range:
        with about("available"):
            mask = None if self.available is None else transaction.arms(self.available, "available")
        with about("same"):
            same = [name_among(name, transaction.setup.space.inputs, "same") for name in self.same or ()]
        try:
            return host.ask_in(transaction, self.n, self.context, mask, moment(self.time), same or None)
        except ArmsExhausted as error:
            raise Refusal(str(error), "n" if mask is None else "available", HTTPStatus.CONFLICT) from None


class Tell(_Result):
    """A trial's result. Telling the same again changes nothing."""

    def apply(self, transaction: Transaction) -> Record:
        trial = self.trial(transaction)
        self.check(transaction)
        with about("id", HTTPStatus.CONFLICT):
            is_new = transaction.tell(trial, self.reward, self.params, self.n, self.sem, self.block)
        return _reply(transaction, trial, self.note(transaction) or is_new)


class Amend(_Result):
    """What should have been told. What is left out stays, and a null note or metric is taken away."""

    reward: Reward = Field(default_factory=dict, description=_REWARD)
    time: Time | None = Field(default=None, description=f"The time that the trial should have had. {TIME}")

    def apply(self, transaction: Transaction) -> Record:
        trial = self.trial(transaction)
        if self.model_fields_set == {"id"}:
            raise Refusal("give the reward, or another field to correct", "reward")
        self.check_details(transaction)
        time = moment(self.time)
        given = {name: getattr(self, name) for name in {"reward", "n", "sem", "block"} & self.model_fields_set}
        with about("id", HTTPStatus.CONFLICT) if trial.state in ("pending", "expired") else about("reward"):
            is_new = transaction.amend(trial, params=self.params, time=time, **given)
        return _reply(transaction, trial, self.note(transaction) or is_new)


class Observe(_Measured, _Keyed):
    """A result that nobody asked for, at some `params` or at an `arm`."""

    params: Values | None = None
    arm: Index | None = None
    outside: bool = Field(default=False, description="Whether the point may lie beyond the declared values.")
    probability: Annotated[float, Field(gt=0, le=1)] | None = Field(
        default=None, description="That with which the point was chosen."
    )

    def apply(self, transaction: Transaction) -> Record:
        ids, is_new = self.once(transaction, partial(self._observe, transaction))
        return _reply(transaction, transaction.trials[ids.start], is_new)

    def _observe(self, transaction: Transaction) -> range:
        if (self.params is None) == (self.arm is None):
            raise Refusal("give either params or arm", "params")
        self.check(transaction)
        point = self.arm if self.params is None else self.params
        details = self.n, self.sem, self.block, self.notes, self.probability
        with about("arm" if self.params is None else "params"):
            id = transaction.observe(point, self.reward, self.context, moment(self.time), self.outside, *details)
        return range(id, id + 1)


class Fail(_OnTrial):
    """A trial gave no result. Points that keep failing stop being offered."""

    def apply(self, transaction: Transaction) -> Record:
        trial = self.trial(transaction)
        with about("id", HTTPStatus.CONFLICT):
            return _reply(transaction, trial, transaction.fail(trial))


class Retract(_OnTrial):
    """A trial is taken back, as if it had never been."""

    def apply(self, transaction: Transaction) -> Record:
        trial = self.trial(transaction)
        return _reply(transaction, trial, transaction.retract(trial))


def _reply(transaction: Transaction, trial: Trial, is_new: bool) -> Record:
    transaction.flush()
    return {"trial": record_of(trial, explain=True), "recorded": is_new}
