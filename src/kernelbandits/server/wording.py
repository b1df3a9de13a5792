"""Options as the server's readers have them: parameters of a query, and controls of a page."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kernelbandits._wording import Use, Wording

_PLACEHOLDERS = {"HEADER": "the column’s name", "VALUE": "the value", "LABEL": "its name"}


class Parameters(Wording):
    """For a route's query.

    Args:
        names: The options that are parameters of the same name.
        switches: What stands for an option without a value, as `totals=false` does for `--means`.
        columns: The parameter that gives the header of each of these columns of the study.
    """

    conjunction = " and "

    def __init__(
        self,
        names: Iterable[str] = (),
        switches: Mapping[str, str] | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        self._parameters = {name: name for name in names} | dict(switches or {})
        self._columns = columns or {}

    def name(self, option: str) -> str | None:
        return f"the parameter {self._parameters[option]}" if option in self._parameters else None

    def setting(self, use: Use) -> str | None:
        parameter, texts = self._parameters.get(use.option), use.texts
        if use.option == "column" and texts and not parameter:
            column, _, header = texts[0].rpartition("=")
            parameter, texts = self._columns.get(column), [header]
        if not parameter:
            return None
        query = "&".join(f"{parameter}={text}" for text in texts) or parameter
        return f"the parameter {query}"

    def instruction(self, use: Use) -> str | None:
        return super().instruction(use._replace(verb=use.verb and "add"))


@dataclass(frozen=True)
class Control:
    """A field of a form.

    Attributes:
        name: That of the request's field.
        label: What the reader sees beside it.
        example: The placeholder of a field for text.
        choices: The words for each value of a list.
        options: The command's options that it stands for, each with the choice that it amounts to if it takes no
            value. By default, the one of its own name.
    """

    name: str
    label: str
    kind: Literal["text", "lines", "choice", "tick"] = "text"
    example: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def stands_for(self) -> Mapping[str, str | None]:
        return self.options or {self.name.replace("_", "-"): None}

    def can_say(self, use: Use) -> bool:
        if use.option not in self.stands_for:
            return False
        if self.kind == "choice":
            return all(value in self.choices for value in use.values)
        return all(use.values)  # an empty field is not sent

    def setting(self, use: Use) -> str:
        if choice := self._choice(use):
            return f"“{self.label}” set to {choice}"
        return f"{_typed(use)} in “{self.label}”" if use.values else f"“{self.label}”"

    def instruction(self, use: Use) -> str:
        if choice := self._choice(use):
            return f"set “{self.label}” to {choice}"
        verb = "type" if use.values else {"tick": "tick", "choice": "set"}.get(self.kind, "fill in")
        return f"{verb} {self.setting(use)}"

    def _choice(self, use: Use) -> str | None:
        value = self.stands_for[use.option] or next(iter(use.values), "")
        return f"“{self.choices[value]}”" if value in self.choices else None


def _typed(use: Use) -> str:
    values = " and ".join(f"“{value}”" for value in use.values)
    rest = f" followed by {_PLACEHOLDERS[use.then]}" if use.then else ""
    return values + rest + " on separate lines" * (len(use.values) > 1)


class Controls(Wording):
    """For a page. Its script opens and marks each control whose label a message quotes."""

    is_for_programmers = False
    conjunction = " and "

    def __init__(self, controls: Iterable[Control] = ()) -> None:
        self._controls = list(controls)

    def name(self, option: str) -> str | None:
        return next((f"“{control.label}”" for control in self._controls if option in control.stands_for), None)

    def setting(self, use: Use) -> str | None:
        return next((control.setting(use) for control in self._controls if control.can_say(use)), None)

    def instruction(self, use: Use) -> str | None:
        return next((control.instruction(use) for control in self._controls if control.can_say(use)), None)
