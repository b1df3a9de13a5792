"""An open study, with the names that its columns have in tables."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from kernelbandits.bandit import Bandit
from kernelbandits.cli.output import say, settings
from kernelbandits.cli.values import assignment
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import Column
from kernelbandits.spaces.descriptors import NO_DESCRIPTORS, Descriptors
from kernelbandits.storage import StorageError, redact
from kernelbandits.study.history import Event, History
from kernelbandits.study.study import Study
from kernelbandits.study.trial import Trial
from kernelbandits.tables.cells import fold
from kernelbandits.tables.units import Unit, unit_in_name

_LETTERS = "bcdfghjkmnpqrstvwxz"  # no spreadsheet reads these as a number, a date or a word


class Session:
    """`reward`, `id`, `check`, `state` and `time` name the study's own columns, none of which clashes with an input."""

    def __init__(self, location: str) -> None:
        self.study = Study.open(location)
        self.location = redact(location)
        self.bandit, self.setup = Bandit._of(self.study), self.study.history.setup
        self.contexts: dict[str, Column] = dict(self.setup.context.columns) if self.setup.context else {}
        self._taken = set(map(fold, self.inputs))
        self.reward = self.unused(str(self.study.labels.get("reward", "reward")))
        self.id = self.unused("trial_id" if "trial" in self._taken else "trial")
        self.check, self.state, self.time = map(self.unused, ("check", "state", "time"))

    def unused(self, name: str, prefix: str = "trial_") -> str:
        """Reserve a column's name, with a prefix if it is taken."""
        while fold(name) in self._taken:
            name = prefix + name
        self._taken.add(fold(name))
        return name

    @property
    def history(self) -> History:
        return self.study.history

    @property
    def parameters(self) -> dict[str, Column]:
        return dict(self.history.space.columns)

    @property
    def inputs(self) -> dict[str, Column]:
        return self.parameters | self.contexts

    @property
    def descriptors(self) -> Descriptors:
        space = self.history.space
        return space._descriptors if isinstance(space, Arms) else NO_DESCRIPTORS

    @cached_property
    def units(self) -> dict[str, Unit]:
        """The units that the table of arms gave, by column."""
        return {name: Unit(*around) for name, around in self.study.labels.get("units", {}).items()}

    @cached_property
    def predicted(self) -> dict[str, str]:
        """The column for each part of a prediction."""
        return {part: self.unused(part, "predicted_") for part in ("mean", "std", "lower", "upper")}

    def unit(self, name: str) -> Unit | None:
        return self.units.get(name) or unit_in_name(name)

    def assignments(self, pairs: Iterable[str] | None, columns: Mapping[str, Column], option: str) -> dict[str, Value]:
        """The values of a repeatable NAME=VALUE option."""
        values: dict[str, Value] = {}
        for name, value in (assignment(pair, columns, option, self.unit) for pair in pairs or ()):
            if name in values:
                raise ValueError(f"{option} gives {name} twice")
            values[name] = value
        return values

    @cached_property
    def _texts(self) -> dict[str, dict[Value, Value]]:
        return {name: dict(pairs) for name, pairs in self.study.labels.get("texts", {}).items()}

    def as_written(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """Inputs as a program is passed them: with their units, if the cells of the table of arms had those."""
        written = dict(inputs)
        for name, texts in self._texts.items():
            written[name] = texts.get(inputs[name]) or self.units[name].around(inputs[name])
        return written

    def check_of(self, trial: Trial) -> str:
        """Six letters that tie a sheet's row to this study's seed and to the trial as it was asked."""
        digest = hashlib.sha256(json.dumps([self.setup.seed, trial.id, trial.params, trial.context]).encode()).digest()
        return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:6])

    def context(self, given: Iterable[str] | None, *, or_latest: bool = False) -> dict[str, Value] | None:
        """The whole context from --context. With `or_latest`, what is left out is as in the latest trial."""
        values = self.assignments(given, self.contexts, "--context")
        missing = [name for name in self.contexts if name not in values]
        if missing and or_latest and self.history.trials:
            latest = self.history.trials[-1].context or {}
            say(f"Using the latest context, {settings({name: latest[name] for name in missing})}; see --context.")
            return latest | values
        if missing:
            raise ValueError(f"this study has a context; add {' '.join(f'--context {n}=VALUE' for n in missing)}")
        return values or None

    def record(self, decide: Callable[[History], list[Event]]) -> list[Event]:
        """Commit results, and test a stated model against them as `Bandit.tell` does."""
        return self.bandit._record(decide)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.bandit._guarantee.refuted and not self.history.refuted:
            with suppress(StorageError):  # a read-only study
                self.record(lambda history: [])  # stores the refutation, which the next command would not know of
        self.bandit.close()


def inputs_of(trial: Trial) -> dict[str, Value]:
    return trial.params | (trial.context or {})


def record_of(trial: Trial) -> dict[str, Any]:
    """A trial as --json shows it."""
    return {name: getattr(trial, name) for name in ("id", "params", "arm", "context", "state", "reward", "time")}
