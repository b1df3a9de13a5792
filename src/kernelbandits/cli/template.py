"""A command's arguments with {name} in them."""

import re
import shutil
from collections.abc import Mapping, Sequence

from kernelbandits._checks import hint
from kernelbandits.cli.output import say

_WORD = re.compile(r"(?<![{$])\{(\w+)(?::[^{}]*)?\}")
_ALONE = re.compile(r"(?:-[\w.-]+=?)?\{(\w+)\}")


class Template:
    """`{name}` is replaced and `{{name}}` gives `{name}`. Other braces, as in JSON or awk, are left alone."""

    def __init__(self, words: Sequence[str], parameters: Sequence[str], others: Sequence[str]) -> None:
        self.words, names = words, [*parameters, *others]
        known = "|".join(map(re.escape, names))
        self._pattern = re.compile(rf"\{{(\{{(?:{known}|\w+)\}})\}}|\{{({known})\}}")
        used = {match[2] for word in words for match in self._pattern.finditer(word)}
        unused = [name for name in parameters if name not in used]
        for word in words:
            for match in _WORD.finditer(word) if unused else filter(None, [_ALONE.fullmatch(word)]):
                if not self._pattern.search(match[0]):
                    advice = "it takes no format" if match[1] in names else hint(match[1], names)
                    raise ValueError(
                        f"the command's {match[0]} is no parameter (to keep braces, double them); {advice}"
                    )
        if not self._pattern.search(words[0]) and shutil.which(words[0]) is None:
            advice = " No shell is used, so give each argument as a word of its own." if " " in words[0] else ""
            raise ValueError(f"the program {words[0]!r} was not found, or is not executable.{advice}")
        if unused:
            say(f"Warning: the command lacks {', '.join(f'{{{name}}}' for name in unused)}.")

    def fill(self, values: Mapping[str, object]) -> list[str]:
        return [self._pattern.sub(lambda match: match[1] or str(values[match[2]]), word) for word in self.words]
