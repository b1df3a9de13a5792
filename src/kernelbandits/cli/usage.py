"""Mistakes in a command's arguments, reported without the passwords and tokens that those may hold."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup

from kernelbandits._phrases import counted, printable
from kernelbandits.storage import redact

_URL = re.compile(r"\w+://\S*[^\s'\".,;:)]")
_TOKEN_OPTION = re.compile(r"(-+token).+", re.IGNORECASE | re.DOTALL)  # with a value attached in any way


def without_secrets(message: str, arguments: Sequence[str]) -> str:
    """Hide the secrets of any argument that the message quotes.

    It may quote the whole argument or either side of an equals sign, and show that as it is, as a path or in Python's
    quotes. A long URL may also be shortened.
    """
    hidden: dict[str, str] = {}
    for argument in arguments:
        cuts = [match.start() for match in re.finditer("=", argument)][:2]  # as in --set=NAME=VALUE
        starts, stops = [0, *(cut + 1 for cut in cuts)], [*cuts, len(argument)]
        for part in (argument[start:stop] for start in starts for stop in stops):
            if (shown := _TOKEN_OPTION.sub(r"\1=***", redact(part))) != part:
                for form in (part, str(Path(part))):
                    hidden |= dict.fromkeys((form, repr(form)[1:-1]), shown)
    for form in sorted(hidden, key=len, reverse=True):
        message = message.replace(form, hidden[form])
    return _URL.sub(lambda url: redact(url[0]), message) if hidden else message


class Commands(TyperGroup):
    """Cleans the usage errors, which Typer prints itself."""

    def main(self, args: Any = None, *others: Any, **options: Any) -> Any:
        self._arguments = sys.argv[1:] if args is None else list(args)
        return super().main(args, *others, **options)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with self._cleaning_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with self._cleaning_errors():
            return super().invoke(ctx)

    @contextmanager
    def _cleaning_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Typer does not export the class of its usage errors
            details = vars(error)
            if unknown := details.get("option_name") if "possibilities" in details else None:
                details["message"] = f"No such option: {re.sub(r'(?s)[^-A-Za-z0-9_].*', '…', unknown)}"
            if isinstance(details.get("message"), str):
                details["message"] = printable(without_secrets(details["message"], self._arguments))
            raise


class Command(TyperCommand):
    """Refuses extra arguments, two values for an option that takes one, and a URL in place of a path.

    Extra arguments are not quoted, since a token looks like any other word.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        gathering = copy(self)
        gathering.params = [copy(each) for each in self.params]
        single = [each for each in gathering.params if each.param_type_name == "option" and not each.multiple]
        for option in single:
            option.multiple = True  # or Typer keeps the last value without a word
        given, extra, _ = gathering.make_parser(ctx).parse_args(list(args))
        types = get_type_hints(self.callback)
        for parameter in gathering.params:
            key = parameter.name or ""
            values = dict.fromkeys(found if isinstance(found := given.get(key), list | tuple) else [found])
            name = parameter.opts[0] if parameter.param_type_name == "option" else key.upper()
            if parameter in single and len(values) > 1:
                shown = "several" if name == "--token" else " and ".join(map(repr, values))
                ctx.fail(f"{name} takes one value, but was given {shown}.")
            if types[key] in (Path, Path | None) and any("://" in str(value) for value in values):
                ctx.fail(f"{name} takes a path, but was given a URL.")
        if extra and "help" not in given:
            ctx.fail(f"Got {counted(len(extra), 'unexpected extra argument')}. A value with spaces needs quotes.")
        return super().parse_args(ctx, args)
