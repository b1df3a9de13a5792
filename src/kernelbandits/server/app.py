"""The routes, put together behind their guard."""

from fastapi import FastAPI
from starlette.types import ASGIApp

import kernelbandits
from kernelbandits.server import api
from kernelbandits.server.guard import Guard
from kernelbandits.server.learning import add_learning
from kernelbandits.server.logs import add_logs
from kernelbandits.server.metrics import Timed
from kernelbandits.server.page.routes import add_page
from kernelbandits.server.policy import add_policy
from kernelbandits.server.responses import answer_errors
from kernelbandits.server.tokens import Token
from kernelbandits.server.workers import Workers

DESCRIPTION = (
    "One study, which chooses what to try next from the results that it is told. "
    "Send the server's token as `Authorization: Bearer TOKEN`; `kernelbandits token STUDY` prints it."
)


def app_for(workers: Workers, title: str, token: Token | None) -> ASGIApp:
    return Timed(Guard(routes_for(workers, title), token), workers.metrics)


def routes_for(workers: Workers, title: str) -> FastAPI:
    app = FastAPI(
        title="kernelbandits",
        version=kernelbandits.__version__,
        description=DESCRIPTION,
        responses=api.PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
    )
    api.add_writes(app, workers)
    add_logs(app, workers)
    add_learning(app, workers)
    add_policy(app, workers)
    api.add_reads(app, workers)
    api.add_checks(app, workers)
    add_page(app, workers, title)
    answer_errors(app)
    return app
