"""The routes, put together behind their guard."""

from fastapi import FastAPI
from starlette.types import ASGIApp

import kernelbandits
from kernelbandits.server import api, learning, logs, policy
from kernelbandits.server.guard import Guard
from kernelbandits.server.metrics import Timed
from kernelbandits.server.page import routes as page
from kernelbandits.server.responses import answer_errors
from kernelbandits.server.tokens import Token
from kernelbandits.server.workers import Workers

DESCRIPTION = (
    "One study, which chooses what to try next from the results that it is told. "
    "Send the server's token as `Authorization: Bearer TOKEN`; `kernelbandits token STUDY` prints it."
)


def app_for(workers: Workers, token: Token | None) -> ASGIApp:
    app = FastAPI(
        title="kernelbandits",
        version=kernelbandits.__version__,
        description=DESCRIPTION,
        responses=api.PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
    )
    app.state.workers = workers
    for part in (api, logs, learning, policy):
        app.include_router(part.router, prefix="/api")
    app.include_router(api.checks)
    app.include_router(page.router)
    answer_errors(app)
    return Timed(Guard(app, token), workers.writer.metrics)
