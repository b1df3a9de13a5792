"""A study opened by one command, and the options that name its inputs."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from kernelbandits import Bandit, Trial
from kernelbandits._phrases import listed, settings
from kernelbandits.cli.output import say
from kernelbandits.sheets.schema import Schema
from kernelbandits.sheets.values import assignments
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import Column
from kernelbandits.storage import redact
from kernelbandits.study.trials import details_in


class Session(Schema):
    """Closes its bandit on leaving a `with` block."""

    def __init__(self, location: str) -> None:
        super().__init__(Bandit.load(location))
        self.location = redact(location)

    @property
    def to_fill_in(self) -> str:
        return listed(list(map(repr, self.rewards.values())))

    def assignments(self, pairs: Iterable[str] | None, columns: Mapping[str, Column], option: str) -> dict[str, Value]:
        return assignments(pairs, columns, option, self.unit)

    def context(self, given: Iterable[str] | None, *, or_latest: bool = False) -> dict[str, Value] | None:
        """The whole context from --context. With `or_latest`, what is left out is as in the latest trial."""
        values = self.assignments(given, self.contexts, "--context")
        missing = [name for name in self.contexts if name not in values]
        if missing and or_latest and (trials := self.bandit.trials):
            latest = trials[-1].context or {}
            say(f"Using the latest context, {settings({name: latest[name] for name in missing})}; see --context.")
            return latest | values
        if missing:
            raise ValueError(f"this study has a context; add {' '.join(f'--context {n}=VALUE' for n in missing)}")
        return values or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.bandit.close()


def record_of(trial: Trial, explain: bool = False) -> dict[str, Any]:
    """A trial as --json shows it, with whichever details and notes it has."""
    names = ["id", "params", "arm", "context", "state", "reward", "time", *details_in([trial])]
    names += ["metrics"] if trial.metrics else []
    names += ["notes"] if trial.notes else []
    record = {name: getattr(trial, name) for name in names}
    if explain:
        record |= {"forecast": trial.forecast and trial.forecast._asdict(), "reason": trial.reason}
    return record
