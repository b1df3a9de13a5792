"""`serve`."""

from importlib.util import find_spec
from typing import Annotated

from typer import Option

from kernelbandits.cli import options as o
from kernelbandits.cli.output import say

_NEEDED = ("fastapi", "uvicorn", "prometheus_client")


def serve(
    study: o.Location,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")] = 8000,
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="KERNELBANDITS_TOKEN", help="A secret that clients must send.")
    ] = None,
    title: o.Title = None,
) -> None:
    """Serve a study to programs as JSON, and to people as a page."""
    if not all(map(find_spec, _NEEDED)):
        raise ImportError(
            "serve needs the extra 'serve'. In a clone of kernelbandits, install it with: pip install '.[serve]'; "
            "elsewhere, with: pip install fastapi 'uvicorn[standard]' prometheus-client"
        )
    from kernelbandits.cli.session import name_of
    from kernelbandits.service import server

    def announce(url: str) -> None:
        say(f"Serving {name_of(study)} at {url} until Ctrl-C.")

    server.serve(study, title or name_of(study), host, port, token, announce)
