"""The command `report`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from kernelbandits._files import replacing
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer
from kernelbandits.cli.targets import check_replaceable

_OTHER_FORMATS = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods", ".toml")
# Reports of earlier releases name no generator, and are recognised by the start of their style sheet.
_START_OF_A_REPORT = re.compile(
    r'<!DOCTYPE html>\n<html lang="en">\n<head>\n(<meta [^<]*)*'
    r'(<meta name="generator" content="kernelbandits">'
    r"|<title>[^<]*</title>\n<style>\nbody \{ font: 16px/1\.5 system-ui, sans-serif; color: #1c2329; background: #fff;)"
)


def report(
    study: o.Location,
    out: Annotated[Path, Option(metavar="PAGE.html", help="The file to write.")] = Path("report.html"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out even if it is not a report.")] = False,
    title: o.Title = None,
    context: o.Context = None,
    as_json: o.Json = False,
) -> None:
    """Write one self-contained HTML page about the study."""
    from kernelbandits.cli.session import Session, name_of
    from kernelbandits.plot.report import render

    if out.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"--out {out}: a report is an HTML page, so name it .html. For a table, use export.")
    check_replaceable(out, overwrite or _is_report(out), "an HTML page that report wrote")
    with Session(study) as session:
        seen = session.context(context, or_latest=True) if context else None
        page = render(session.bandit, title=title or name_of(study), reward=session.aim, context=seen)
    with replacing(out, session.file) as file:
        file.write_text(page, encoding="utf-8", errors="backslashreplace")
    answer([f"Wrote {out}."], {"out": str(out)}, as_json)


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as stream:
        return bool(_START_OF_A_REPORT.match(stream.read(2**16)))  # far more than any title needs
