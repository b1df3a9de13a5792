"""Templates, and how they show values. All text that goes into one is escaped."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import jinja2

from kernelbandits._censored import Reading, limit_of
from kernelbandits._phrases import abridged, as_chance, open_ended

MAX_TEXT = 200  # characters of one value


def fill(package: str, name: str, /, **values: Any) -> str:
    """A package's template, which may build on the report's."""
    page = _environment(package).get_template(name).render(**values)
    return page.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


@cache
def _environment(package: str) -> jinja2.Environment:
    of_the_report = jinja2.PackageLoader(__package__, "plot/report")  # as a folder, since importing it loads Matplotlib
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package, ""), of_the_report]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cell=as_cell, chance=as_chance, estimate=as_estimate, plain=_plain)
    environment.filters.update(grouped="{:,}".format, percent="{:.0%}".format, share=_share, only=_only)
    environment.globals.update(give_or_take=give_or_take, open_ended=open_ended)
    return environment


def as_cell(value: object) -> str:
    """A value as it was given, short of a float's last digits and a long text's end."""
    if isinstance(value, Reading):
        return f"{value:.{15 if abs(limit_of(value)) >= 1e5 else 6}g}"
    text = str(abridged(value))
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"


def give_or_take(mean: float, std: float) -> str:
    """To two digits of `std`, and not to be broken across lines."""
    if not 0 < std < math.inf:
        return as_estimate(mean)
    places = 1 - math.floor(math.log10(std))
    return f"{round(mean, places) + 0.0:,.12g}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{round(std, places):,.12g}"


def _share(share: float) -> str:
    """In percent. One that is small is not rounded to nothing."""
    return f"{100 * share:.2g}%" if 1e-4 <= share < 0.095 else f"{share:.0%}"


def _only(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: values[name] for name in names}


def _plain(reason: str) -> str:
    """For a reader who has never heard of a kernel."""
    return reason.replace("the kernel", "the similarity between choices").replace("this kernel", "this model")


def as_estimate(value: float, spread: float | None = None) -> str:
    """A number to three digits, or to as many as show two of `spread`."""
    extra = math.log10(abs(value)) - math.log10(spread) if value and spread and math.isfinite(value + spread) else 0.0
    return f"{float(f'{value:.{min(max(math.ceil(extra) + 2, 3), 12)}g}'):,.12g}"
