"""The command line. Modules that define commands import NumPy and Rich inside them, so that --help is quick."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from kernelbandits._phrases import LOGGER
from kernelbandits.cli import allocate, arms, ask, backup, experiments, new, reading, run, serve, status, tell, update
from kernelbandits.cli.output import say
from kernelbandits.storage import StorageError, redact


def _without_passwords(message: str, arguments: Sequence[str]) -> str:
    """A study's URL that was given in the wrong place is quoted back, perhaps as a path."""
    for argument in arguments:
        if "://" in argument:
            for form in (argument, os.path.normpath(argument)):
                message = message.replace(form, redact(argument))
    return message


class _Commands(TyperGroup):
    """Keeps the arguments as given, so that no message about them shows a password."""

    def main(self, args: Any = None, *others: Any, **options: Any) -> Any:
        self.given = sys.argv[1:] if args is None else list(args)
        return super().main(args, *others, **options)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):  # a usage error, which Typer prints itself
                vars(error)["message"] = _without_passwords(message, self.given)
            raise


class _Command(TyperCommand):
    """Refuses an option that is given two values but takes one, where Typer would keep the last without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        gathering = copy(self)
        gathering.params = [copy(each) for each in self.params]
        single = [each for each in gathering.params if each.param_type_name == "option" and not each.multiple]
        for option in single:
            option.multiple = True
        given = gathering.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            if len(values := list(dict.fromkeys(given.get(option.name or "", ())))) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, but was given {' and '.join(map(repr, values))}.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    name="kernelbandits",
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        import kernelbandits

        print(f"kernelbandits {kernelbandits.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Choose well, round after round, when rewards are noisy and similar choices pay alike."""


for _command in (
    new.new,
    ask.ask,
    tell.tell,
    status.status,
    allocate.allocate,
    update.retract,
    update.update,
    reading.export,
    reading.report,
    serve.serve,
    backup.backup,
    run.run,
    reading.predict,
    tell.expire,
    arms.arms,
    experiments.reproduce,
    experiments.compare,
):
    app.command(cls=_Command)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 2 after a user's mistake, and 1 if the disk, the database or a worker failed.

    Set KERNELBANDITS_TRACEBACK=1 to see where an error came from.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    notices = _Notices()
    LOGGER.addHandler(notices)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="kernelbandits", windows_expand_args=False)  # a program's * is its own
    except (ValueError, TypeError, ImportError, OSError, StorageError, BrokenExecutor) as error:
        if os.environ.get("KERNELBANDITS_TRACEBACK"):
            raise
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        say(f"Error: {_without_passwords(str(named or error), arguments or sys.argv[1:])}")
        sys.exit(1 if isinstance(error, StorageError | BrokenExecutor) and not isinstance(error, ValueError) else 2)
    finally:
        LOGGER.removeHandler(notices)


class _Notices(logging.Handler):
    """Shows the library's notices as the command's own messages."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")
