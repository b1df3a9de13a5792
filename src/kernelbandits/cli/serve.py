"""`serve` and `token`."""

import os
from importlib.util import find_spec
from typing import Annotated

from typer import Argument, Option

from kernelbandits.cli import options as o
from kernelbandits.cli.output import say

_NEEDED = ("fastapi", "uvicorn", "prometheus_client", "plotly")
_VARIABLE = "KERNELBANDITS_TOKEN"
_LOOPBACK_OF = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # a browser cannot open a wildcard address

Studies = Annotated[
    str, Argument(metavar="STUDY|FOLDER|URL", help="One study, or a folder or a PostgreSQL database of studies.")
]
All = Annotated[bool, Option("--all", help='All the studies of a database, even if it has one called "default".')]


def serve(
    location: Studies,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="TEXT", envvar=_VARIABLE, help="The secret that clients must send. By default one is made."),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Let every user of this machine read and change the study. Loopback only.")
    ] = False,
    title: o.Title = None,
    all_studies: All = False,
) -> None:
    """Serve one study or many, to programs as JSON and to people as pages."""
    if not all(map(find_spec, _NEEDED)):
        raise ImportError(
            "serve needs the extra 'serve'. In a clone of kernelbandits, install it with: pip install '.[serve]'; "
            "elsewhere, with: pip install fastapi uvicorn prometheus-client plotly"
        )
    from kernelbandits.cli.session import name_of
    from kernelbandits.server import server, tokens
    from kernelbandits.storage.catalog import catalog_at

    catalog = catalog_at(location, insist=all_studies)
    studies, name = catalog or location, name_of(os.path.abspath(location) if os.path.isdir(location) else location)
    warning = None
    if no_token:
        if token and token != os.environ.get(_VARIABLE):
            raise ValueError("give either --token or --no-token.")
        secret = None
    elif token is None:
        try:
            secret = tokens.Token(tokens.kept_token(tokens.token_path(studies)), is_given=False)
        except tokens.TokenFileError as error:
            secret = tokens.Token(tokens.new_token(), is_given=False)
            warning = f"Warning: {error} This token lasts only until the server stops; {_VARIABLE} sets one that stays."
    elif token.strip():
        secret = tokens.Token(token.strip(), is_given=True)
    else:
        raise ValueError("the server needs a token, and the one given is empty. Leave it out to have one made.")

    def announce(port: int) -> None:
        lines = [f"Serving {'the studies in ' if catalog else ''}{name} at {_url(host, port)} until Ctrl-C."]
        if secret and not secret.is_given:
            lines.append(f"To sign in, open {_url(_LOOPBACK_OF.get(host, host), port)}/?token={secret.text}")
            argument = "STUDY" if catalog is None else "FOLDER" if os.path.isdir(location) else "URL --all"
            lines.append(warning or f"For a program, `kernelbandits token {argument}` prints the token.")
        say("\n".join(lines))

    server.serve(studies, title or name, host, port, secret, announce)


def token(
    location: Studies,
    new: Annotated[
        bool, Option("--new", help="Replace it. A running server keeps the old one until it is restarted.")
    ] = False,
    all_studies: All = False,
) -> None:
    """Print the token that `serve` uses when it is given none."""
    from kernelbandits.server.tokens import kept_token, token_path
    from kernelbandits.storage.catalog import catalog_at

    path = token_path(catalog_at(location, insist=all_studies) or location)
    if new:
        path.unlink(missing_ok=True)
    print(kept_token(path))


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
