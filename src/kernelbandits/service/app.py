"""The routes, put together behind their guard."""

from fastapi import FastAPI
from starlette.types import ASGIApp

import kernelbandits
from kernelbandits.service import api
from kernelbandits.service.crew import Crew
from kernelbandits.service.guard import Guard
from kernelbandits.service.metrics import Timed
from kernelbandits.service.page.routes import add_page
from kernelbandits.service.responses import answer_errors
from kernelbandits.service.tokens import Token

DESCRIPTION = (
    "One study, which chooses what to try next from the results that it is told. "
    "Send the server's token as `Authorization: Bearer TOKEN`; `kernelbandits token STUDY` prints it."
)


def app_for(crew: Crew, title: str, token: Token | None) -> ASGIApp:
    return Timed(Guard(routes_for(crew, title), token), crew.metrics)


def routes_for(crew: Crew, title: str) -> FastAPI:
    app = FastAPI(
        title="kernelbandits",
        version=kernelbandits.__version__,
        description=DESCRIPTION,
        responses=api.PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
    )
    api.add_writes(app, crew)
    api.add_reads(app, crew)
    api.add_checks(app, crew)
    add_page(app, crew, title)
    answer_errors(app)
    return app
