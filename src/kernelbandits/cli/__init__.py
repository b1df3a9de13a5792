"""The command line. Modules that define commands import NumPy and Rich inside them, so that --help is quick."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from typing import Annotated, Any

import typer

from kernelbandits._phrases import LOGGER
from kernelbandits.cli import (
    allocate,
    arms,
    ask,
    backup,
    experiments,
    freeze,
    learn,
    new,
    reading,
    report,
    run,
    serve,
    status,
    tell,
    update,
)
from kernelbandits.cli.output import say
from kernelbandits.cli.usage import Command, Commands, without_secrets
from kernelbandits.storage import StorageError

FIRST_COLLECTION = 50_000  # new objects; at Python's usual 700, collecting takes a twentieth of the imports' time

app = typer.Typer(
    name="kernelbandits",
    cls=Commands,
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
    learn.learn,
    status.status,
    allocate.allocate,
    freeze.freeze,
    freeze.evaluate,
    update.retract,
    update.update,
    reading.export,
    report.report,
    serve.serve,
    serve.token,
    backup.backup,
    run.run,
    reading.predict,
    tell.expire,
    arms.arms,
    experiments.reproduce,
    experiments.compare,
):
    app.command(cls=Command)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 2 after a user's mistake, and 1 if the disk, the database or a worker failed.

    Set KERNELBANDITS_TRACEBACK=1 to see where an error came from.
    """
    gc.set_threshold(FIRST_COLLECTION)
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
        say(f"Error: {without_secrets(str(named or error), arguments or sys.argv[1:])}")
        sys.exit(1 if isinstance(error, StorageError | BrokenExecutor) and not isinstance(error, ValueError) else 2)
    finally:
        LOGGER.removeHandler(notices)


class _Notices(logging.Handler):
    """Shows the library's notices as the command's own messages."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")
