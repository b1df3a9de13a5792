"""The command line. Modules that define commands import NumPy and Rich inside them, so that --help is quick."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from kernelbandits.cli import experiments
from kernelbandits.storage.errors import StorageError

app = typer.Typer(
    name="kernelbandits",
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


for _command in (experiments.reproduce, experiments.compare):
    app.command()(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 2 after a user's mistake, and 1 if the disk or the database failed.

    Set KERNELBANDITS_TRACEBACK=1 to see where an error came from.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="kernelbandits")
    except (ValueError, TypeError, ImportError, OSError, StorageError) as error:
        if os.environ.get("KERNELBANDITS_TRACEBACK"):
            raise
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"Error: {named or error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, StorageError) and not isinstance(error, ValueError) else 2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
