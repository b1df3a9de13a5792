"""A command's arguments with {name} in them."""

import json
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelbandits._checks import hint

_WORD = re.compile(r"(?<![{$])\{(\w+)(?::[^{}]*)?\}")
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

    Attributes:
        used: The names that the command holds.
    """

    def __init__(self, words: Sequence[str], parameters: Sequence[str], others: Sequence[str]) -> None:
        self.words, self._names = words, [*parameters, *others]
        known = "|".join(map(re.escape, self._names))
        self._pattern = re.compile(rf"\{{(\{{(?:{known}|\w+)\}})\}}|\{{({known})\}}")
        self.used = {match[2] for word in words for match in self._pattern.finditer(word) if match[2]}

    def check(self, needed: Sequence[str]) -> None:
        """Refuse a command that has a misspelt name, lacks one of the `needed` names, or names no program."""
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
        return [self._pattern.sub(lambda match: match[1] or str(values[match[2]]), word) for word in self.words]
