"""`serve` and `token`."""

import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from kernelbandits.cli import options as o
from kernelbandits.cli.output import say

_NEEDED = ("fastapi", "uvicorn", "prometheus_client")
_VARIABLE = "KERNELBANDITS_TOKEN"
_LOOPBACK_OF = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # a browser cannot open a wildcard address


def serve(
    study: o.Location,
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
) -> None:
    """Serve a study to programs as JSON, and to people as a page."""
    if not all(map(find_spec, _NEEDED)):
        raise ImportError(
            "serve needs the extra 'serve'. In a clone of kernelbandits, install it with: pip install '.[serve]'; "
            "elsewhere, with: pip install fastapi uvicorn prometheus-client"
        )
    from kernelbandits.cli.session import name_of
    from kernelbandits.server import server, tokens

    warning = None
    if no_token:
        if token and token != os.environ.get(_VARIABLE):
            raise ValueError("give either --token or --no-token.")
        secret = None
    elif token is None:
        try:
            secret = tokens.Token(tokens.kept_token(tokens.token_path(study)), is_given=False)
        except tokens.TokenFileError as error:
            secret = tokens.Token(tokens.new_token(), is_given=False)
            warning = f"Warning: {error} This token lasts only until the server stops; {_VARIABLE} sets one that stays."
    elif token.strip():
        secret = tokens.Token(token.strip(), is_given=True)
    else:
        raise ValueError("the server needs a token, and the one given is empty. Leave it out to have one made.")

    def announce(port: int) -> None:
        lines = [f"Serving {name_of(study)} at {_url(host, port)} until Ctrl-C."]
        if secret and not secret.is_given:
            lines.append(f"To sign in, open {_url(_LOOPBACK_OF.get(host, host), port)}/?token={secret.text}")
            lines.append(warning or "For a program, `kernelbandits token STUDY` prints the token.")
        say("\n".join(lines))

    server.serve(study, title or name_of(study), host, port, secret, announce)


def token(
    study: o.Location,
    new: Annotated[
        bool, Option("--new", help="Replace it. A running server keeps the old one until it is restarted.")
    ] = False,
) -> None:
    """Print the token that `serve` uses for a study when it is given none."""
    from kernelbandits.server.tokens import kept_token, token_path

    path = token_path(study)
    if new:
        path.unlink(missing_ok=True)
    print(kept_token(path))


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
