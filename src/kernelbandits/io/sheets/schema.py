"""The names, units and checks that a study's columns have in tables."""

import copy
import hashlib
import json
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, Self

from kernelbandits import Bandit, Trial
from kernelbandits._caching import cached_property
from kernelbandits._phrases import listed, notice, settings
from kernelbandits._wording import advice, named, offered, sentences
from kernelbandits.io.sheets.scales import TOPIC, Scale, scale_of
from kernelbandits.io.sheets.values import Kind, assignments, split
from kernelbandits.io.tables.cells import fold
from kernelbandits.io.tables.units import Unit
from kernelbandits.spaces import Arms, Value, Vector
from kernelbandits.spaces.columns import identity
from kernelbandits.spaces.descriptors import NO_DESCRIPTORS, Descriptors
from kernelbandits.spaces.parameters import takes_others, text_of_id
from kernelbandits.spaces.vectors import place_in
from kernelbandits.study.trials import EXPLANATION, bound_column

DETAILS = ("n", "sem", "sd", "block")
BY_METRIC = ("n", "sem", "sd")  # those that each metric may have a column of its own for
NOTE_PREFIX = "note_"
CHECK_LENGTH = 6  # letters, which give a wrong row one chance in 47 million
_LETTERS = "bcdfghjkmnpqrstvwxz"  # no spreadsheet reads these as a number, a date or a word


class Schema:
    """`reward`, `id`, `check`, `state` and `time` name the study's own columns, none of which clashes with an input.

    `rewards` names that of each metric, of which `reward` is the first in the objective, and `aim` says what that is.
    `details` names those of a result's n, sem, sd and block, and `explanation` those of an ask's forecast and reason.
    `inputs` are named as users name them, so each of the `vectors` is one, with its size there.
    `space` is the bandit's when the schema was made. `assumed` is what options have said of how columns are written.
    The columns that are `in_any_unit` are not held to the unit that the study knows.
    """

    def __init__(self, bandit: Bandit) -> None:
        overview = bandit.overview()
        self.bandit = bandit
        self.setup = overview.setup
        self.space = overview.space
        self.parameters: dict[str, Kind] = self.space.kinds
        self.contexts: dict[str, Kind] = self.setup.context.kinds if self.setup.context else {}
        self.inputs = self.parameters | self.contexts
        self.vectors = {name: kind.size for name, kind in self.inputs.items() if isinstance(kind, Vector)}
        self.assumed: dict[str, Scale] = {}
        self.in_any_unit: Collection[str] = ()
        self._taken = set(map(fold, self.inputs))
        goal = self.setup.goal
        headers = [self.unused(name) for name in goal.named or [goal.label]]
        self.rewards = dict(zip(goal.metrics, headers, strict=True))
        self.reward = self.rewards[goal.primary_metric]
        self.aim = " and ".join(goal.objective) or self.reward
        self.id = self.unused(self.setup.labels.get("id") or ("trial_id" if "trial" in self._taken else "trial"))
        self.check = self.unused("check")
        self.state = self.unused("state")
        self.time = self.unused("time")
        self.declared: dict[str, str] = self.setup.labels.get("columns", {})  # the details that `new` was told of
        self.details = {role: self.unused(self.declared.get(role, role)) for role in DETAILS}
        self.probability = self.unused("probability")
        self.key = self.unused("key")
        self.explanation = {part: self.unused(part) for part in EXPLANATION}
        self._own_details = {(role, name): self.unused(f"{name} {role}") for name in goal.named for role in BY_METRIC}
        signs = (fold(bound_column(name)) for name in (None, *headers))
        self._reserved = self._taken | {*DETAILS, *signs}
        self._left_out = set(map(fold, self.setup.labels.get("left_out", [])))
        self.share = self.unused("share", "traffic_")  # which is kept as a note

    def is_left_out(self, header: str) -> bool:
        """Whether a column was left out when the study was made, and so is read only if an option names it."""
        return fold(header) in self._left_out

    def detail_header(self, role: str, metric: str | None) -> str:
        """The column of a trial's n, probability and so on; or of those of one metric."""
        return self._own_details[role, metric] if metric else self.all_details[role]

    @property
    def all_details(self) -> dict[str, str]:
        """The columns of a result's `details`, and those of a decision's probability and key, by role."""
        return self.details | {"probability": self.probability, "key": self.key}

    def is_input(self, name: str) -> bool:
        return fold(name) in map(fold, self.inputs)

    def note_header(self, name: str) -> str:
        """The column for a note, which must not be read back as anything else."""
        return NOTE_PREFIX + name if self._is_reserved(name) else name

    def note_name(self, header: str) -> str:
        return header.removeprefix(NOTE_PREFIX) if self._is_reserved(header) else header

    def _is_reserved(self, name: str) -> bool:
        """With any number of prefixes."""
        bare = fold(re.sub(f"^({NOTE_PREFIX})+", "", name))
        return bare in self._reserved or any(place_in(fold(vector), bare) is not None for vector in self.vectors)

    def unused(self, name: str, prefix: str = "trial_") -> str:
        """Reserve a column's name, with a prefix if it is taken."""
        while fold(name) in self._taken:
            name = prefix + name
        self._taken.add(fold(name))
        return name

    @property
    def descriptors(self) -> Descriptors:
        return self.space.descriptors if isinstance(self.space, Arms) else NO_DESCRIPTORS

    @property
    def units(self) -> dict[str, Unit]:
        """The units that the study knows, by column."""
        return {name: unit for name in (*self.inputs, *self.rewards.values()) if (unit := self.unit(name))}

    @cached_property
    def predicted(self) -> dict[str, str]:
        """The column for each part of a prediction."""
        return {part: self.unused(part, "predicted_") for part in ("mean", "std", "lower", "upper")}

    def scale(self, name: str) -> Scale:
        """How a column is written, as far as the study remembers or an option has said."""
        known = scale_of(name, self.setup.labels, self.bandit.overview().memos[TOPIC])
        known = known._replace(unit=None) if name in self.in_any_unit else known
        return known.updated(self.assumed.get(name, Scale()))

    def unit(self, name: str) -> Unit | None:
        return self.scale(name).unit_or_percent

    def assuming(self, scales: Mapping[str, Scale]) -> Self:
        """A copy that also knows this of how some columns are written."""
        schema = copy.copy(self)
        schema.assumed = self.assumed | {name: self.scale(name).updated(scale) for name, scale in scales.items()}
        return schema

    def for_earlier_study(self) -> Self:
        """A copy for the table of another study, whose results may be in any unit and need not have these details."""
        schema = copy.copy(self)
        schema.in_any_unit, schema.declared = self.rewards.values(), {}
        return schema

    def with_units(self, option: str | None) -> Self:
        """A copy that knows what --unit says: the reward's UNIT, or NAME=UNIT for any columns, separated by commas."""
        if not option:
            return self
        if "=" not in option and len(self.rewards) > 1:
            example = named("unit", f"{self.reward}={option}", quote=str)
            raise ValueError(f"this study has several metrics; name one, as in {example}")
        names = [*self.inputs, *self.rewards.values()]
        pairs = (
            [split(pair, names, named("unit")) for pair in option.split(",")]
            if "=" in option
            else [(self.reward, option)]
        )
        units = {name: Unit(after=f" {text.strip()}") for name, text in pairs}
        for name, unit in units.items():
            if unit.name in ("", "%"):
                remedy = advice("For percentages, use {}.", offered("percent"))
                raise ValueError(sentences(f"{named('unit')} takes a unit such as mg, got {option!r}.", remedy))
            if (known := self.unit(name)) and known.name != unit.name:
                raise ValueError(
                    f"{named('unit')} gives {unit} for {name}, and the study counts in {known}. Convert to {known}."
                )
        return self.assuming({name: Scale(unit) for name, unit in units.items()})

    def assignments(self, pairs: Iterable[str] | None, columns: Mapping[str, Kind], option: str) -> dict[str, Any]:
        return assignments(pairs, columns, option, self.unit, are_contexts=columns is self.contexts)

    def context(
        self, pairs: Iterable[str] | None, option: str | None = None, *, or_latest: bool = False
    ) -> dict[str, Value] | None:
        """The context from NAME=VALUE. What is left out is missing, or with `or_latest` as in the latest trial."""
        option = option or named("context")
        values = self.assignments(pairs, self.contexts, option)
        missing = [name for name in self.contexts if name not in values]
        if missing and or_latest and (trials := self.bandit.trials):
            latest = trials[-1].context or {}
            notice(f"Using the latest context, {settings({name: latest[name] for name in missing})}; see {option}.")
            return latest | values
        if missing and not values:
            raise ValueError(f"this study has a context; add {' '.join(f'{option} {name}=VALUE' for name in missing)}")
        if missing:
            notice(f"Not given with {option}, and so taken as missing: {listed(missing)}.")
        return {name: values.get(name) for name in self.contexts} or None

    @cached_property
    def _texts(self) -> dict[str, dict[Value, Value]]:
        return {name: dict(pairs) for name, pairs in self.setup.labels.get("texts", {}).items()}

    def as_written(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Inputs as a program is passed them: with their units, if the cells of the table of arms had those."""
        written = dict(inputs)
        for name, texts in self._texts.items():
            if (value := inputs[name]) is not None:
                written[name] = texts.get(value) or Unit(*self.setup.labels["units"][name]).around(value)
        return written

    def context_of(self, trial: Trial) -> dict[str, Any] | None:
        """With its ids as text, since one process may have met a shop as 7 and another as "7"."""
        context = trial.context
        return context and {
            name: text_of_id(value) if takes_others(self.contexts[name]) else value for name, value in context.items()
        }

    def check_of(self, trial: Trial) -> str:
        """Letters that tie a sheet's row to this study's seed and to the trial as it was asked."""
        asked = [self.setup.seed, trial.id, trial.params, self.context_of(trial)]
        digest = hashlib.sha256(json.dumps(asked).encode()).digest()
        return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:CHECK_LENGTH])


def is_check(cell: object) -> bool:
    """Whether a cell looks like one of `check_of`. A lab may have a column of its own by that name."""
    return isinstance(cell, str) and len(cell) == CHECK_LENGTH and cell.islower() and not set(cell) & set("aeiou")


def inputs_of(trial: Trial) -> dict[str, Any]:
    return trial.params | (trial.context or {})


def point_of(inputs: Mapping[str, Any]) -> Hashable:
    return frozenset(
        (name, tuple(value) if isinstance(value, list | tuple) else identity(value)) for name, value in inputs.items()
    )
