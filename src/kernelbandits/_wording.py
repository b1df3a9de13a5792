"""How a message names an option: as a flag of the command, a parameter of a route, or a control of a page.

A message is put into its reader's words where it is made, so users' own text in it is never searched or rewritten:

    sentences(f"{where}: the cell is blank.", advice("If each row is one pull, {}.", use("n", "1")))
"""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Use(NamedTuple):
    """An option with its values.

    Attributes:
        option: The command's flag, without its dashes.
        values: One for each time that the option is given.
        then: A placeholder, such as HEADER, for what the reader adds to each value.
        verb: What goes before the flag. It is empty where the sentence has said it already.
        quote: How a value is written for a shell.
    """

    option: str
    values: tuple[str, ...]
    then: str
    verb: str
    quote: Callable[[str], str]

    @property
    def texts(self) -> list[str]:
        return [value + self.then for value in self.values or [""] * bool(self.then)]


class Wording:
    """That of the command and the library. A subclass gives None for an option that its reader does not have."""

    is_for_programmers = True
    conjunction = " "  # between two instructions that go together

    def name(self, option: str) -> str | None:
        return f"--{option}"

    def setting(self, use: Use) -> str | None:
        """The option with its values, as a noun."""
        name = self.name(use.option)
        return name and (" ".join(f"{name} {use.quote(text)}" for text in use.texts) or name)

    def instruction(self, use: Use) -> str | None:
        setting = self.setting(use)
        return setting and f"{use.verb} {setting}".lstrip()


_WORDING = ContextVar("wording", default=Wording())  # noqa: B039 (it has no state)


@contextmanager
def worded(wording: Wording) -> Iterator[None]:
    """The messages that this thread makes meanwhile are for that reader."""
    token = _WORDING.set(wording)
    try:
        yield
    finally:
        _WORDING.reset(token)


def offered(option: str, *values: str, then: str = "", quote: Callable[[str], str] = shlex.quote) -> str | None:
    """A noun for `advice`, such as "--decimal comma"."""
    return _WORDING.get().setting(Use(option, values, then, "", quote))


def named(option: str, *values: str, quote: Callable[[str], str] = shlex.quote) -> str:
    """The same, of an option that the reader has given, and so has."""
    return offered(option, *values, quote=quote) or " ".join(["the option", option, *values])


def use(
    option: str, *values: str, then: str = "", verb: str = "add", quote: Callable[[str], str] = shlex.quote
) -> str | None:
    """An instruction for `advice`, such as "add --decimal comma". It starts with a capital if `verb` does."""
    text = _WORDING.get().instruction(Use(option, values, then, verb, quote))
    return text[0].upper() + text[1:] if text and verb[:1].isupper() else text


def both(first: str | None, second: str | None) -> str | None:
    """Two instructions as one."""
    return first and second and first + _WORDING.get().conjunction + second


def advice(template: str, *parts: object) -> str:
    """The template with its parts, or nothing if one is None. Users' text goes among the parts."""
    return "" if any(part is None for part in parts) else template.format(*parts)


def sentences(*parts: str) -> str:
    """Those that are there."""
    return " ".join(filter(None, parts))


def is_for_page() -> bool:
    return not _WORDING.get().is_for_programmers


def by_reader(*, programmer: str, page: str) -> str:
    """For text that names a command or a Python argument, and so means nothing on a page."""
    return page if is_for_page() else programmer


_ON_A_PAGE = {
    "told": "recorded",
    "tell": "upload",
    "Tell": "Upload",
    "pull": "visitor or measurement",
    "pulls": "visitors or measurements",
    "arm": "candidate",
    "an arm": "a candidate",
    "arms": "candidates",
    "block": "day or batch",
    "blocks": "days or batches",
    "pending": "waiting",
    "Retract": "Take back",
}


def term(word: str) -> str:
    """One of the library's words, or what a page says for it."""
    return by_reader(programmer=word, page=_ON_A_PAGE[word])
