"""A command's arguments with {name} in them."""

import json
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from kernelbandits._checks import hint

_WORD = re.compile(r"(?<![{$])\{(\w+)(?::[^{}]*)?\}")
_OPTION = re.compile(r"--?[^\W\d][\w.-]*")
_ASSIGNMENT = re.compile(r"[+~]*[^\W\d][\w.-]*=")
_ALONE = re.compile(r"(?:-[\w.-]+=?)?\{(\w+)\}")


class _Positional(float):
    """A number that is written without an exponent, since argparse and others take -3e-05 for an option."""

    def __str__(self) -> str:
        return np.format_float_positional(self, trim="0")


def positional(values: Mapping[str, Any]) -> dict[str, Any]:
    """The same values, of which the numbers are written in positional digits wherever they are turned into text.

    A vector becomes a list in JSON.
    """
    return {
        name: _Positional(value)
        if isinstance(value, float)
        else json.dumps(value)
        if isinstance(value, list)
        else value
        for name, value in values.items()
    }


class Template:
    """`{name}` is replaced and `{{name}}` gives `{name}`. Other braces, as in JSON or awk, are left alone.

    An inactive parameter is left out with its argument, and with the option whose value that is. A positional one
    becomes an empty argument, so that the others keep their places.

    Args:
        conditions: The `when` of each conditional parameter.

    Attributes:
        used: The names that the command holds.
    """

    def __init__(
        self,
        words: Sequence[str],
        parameters: Sequence[str],
        others: Sequence[str],
        conditions: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self._conditions = conditions
        self.words, self._names = words, [*parameters, *others]
        known = "|".join(map(re.escape, self._names))
        self._pattern = re.compile(rf"\{{(\{{(?:{known}|\w+)\}})\}}|\{{({known})\}}")
        self.used = {match[2] for word in words for match in self._pattern.finditer(word) if match[2]}

    def check(self, needed: Sequence[str]) -> None:
        """Refuse a command that has a misspelt name, lacks one of the `needed` names, or names no program.

        Refuse too one from which a conditional parameter could not be left out safely.
        """
        for place in range(len(self.words)):
            self._left_out_with(place)
        lacking = [name for name in needed if name not in self.used]
        for word in self.words:
            for match in _WORD.finditer(word) if lacking else filter(None, [_ALONE.fullmatch(word)]):
                if not self._pattern.search(match[0]):
                    advice = "it takes no format" if match[1] in self._names else hint(match[1], self._names)
                    raise ValueError(
                        f"the command's {match[0]} is no parameter (to keep braces, double them); {advice}"
                    )
        program = self.words[0]
        if not self._pattern.search(program) and shutil.which(program) is None:
            advice = " No shell is used, so give each argument as a word of its own." if " " in program else ""
            raise ValueError(f"the program {program!r} was not found, or is not executable.{advice}")
        if lacking:
            options = shlex.join(word for name in lacking for word in ("--omit", name))
            raise ValueError(
                f"the command lacks {', '.join(f'{{{name}}}' for name in lacking)}, so the program would not run the "
                f"trial that is recorded. If it has no need of that, add {options} before the --."
            )

    def fill(self, values: Mapping[str, object]) -> list[str]:
        """The `values` lack the inactive parameters."""
        inactive = [place for place in range(len(self.words)) if not self._names_in(place) <= values.keys()]
        dropped = {each for place in inactive for each in self._left_out_with(place)}
        return [
            self._pattern.sub(lambda match: match[1] or str(values.get(match[2], "")), word)
            for place, word in enumerate(self.words)
            if place not in dropped
        ]

    def _names_in(self, place: int) -> set[str]:
        return {match[2] for match in self._pattern.finditer(self.words[place]) if match[2]}

    def _is_value(self, place: int) -> bool:
        """Whether there is an argument here that holds a name, and is not itself an option."""
        return 0 < place < len(self.words) and bool(self._names_in(place)) and not self.words[place].startswith("-")

    def _left_out_with(self, place: int) -> range:
        """The places of the arguments that go when the one here is inactive. None do if it is positional."""
        word, names = self.words[place], self._names_in(place)
        if not (conditional := sorted(names & self._conditions.keys())):
            return range(0)
        name, when = conditional[0], self._conditions[conditional[0]]

        def refusal(reason: str, remedy: str) -> ValueError:
            return ValueError(
                f"the command cannot leave out {name}, which applies only when {when}: {reason}. {remedy}"
            )

        def go_together(places: Iterable[int]) -> bool:
            return all(self._conditions.get(each) == when for own in places for each in self._names_in(own))

        joined = f"Give it an argument of its own, such as {shlex.quote(f'--{name}={{{name}}}')}."
        text = self._pattern.sub("", word)
        if not place or not go_together([place]) or re.search(r"\s", text):
            script = "A script can take that from its own arguments, as in sh -c 'train \"$@\"' sh ARGUMENT..."
            raise refusal(f"{word!r} holds other things too", f"{joined} {script}")
        if word.startswith("-"):
            return range(place, place + 1)
        first, last = place, place
        while self._is_value(first - 1):
            first -= 1
        while self._is_value(last + 1):
            last += 1
        is_assignment = _ASSIGNMENT.match(word)
        if first > 1 and _OPTION.fullmatch(option := self.words[first - 1]):
            if not is_assignment and go_together(range(first, last + 1)):
                return range(first - 1, last + 1)
            if place == first:
                raise refusal(f"it is not clear whether {option} should go with {word!r}", joined)
        if is_assignment:
            return range(place, place + 1)
        if text:
            raise refusal(f"{word!r} holds other things too", joined)
        return range(0)
