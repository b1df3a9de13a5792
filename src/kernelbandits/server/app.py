"""The routes, put together for one study or for many."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Depends, FastAPI, Request

import kernelbandits
from kernelbandits.server import api, learning, logs, policy
from kernelbandits.server.making import routes as making
from kernelbandits.server.page import assets
from kernelbandits.server.page import routes as page
from kernelbandits.server.responses import answer_errors
from kernelbandits.server.workbench import api as of_studies
from kernelbandits.server.workbench import home
from kernelbandits.server.workbench.workbench import Bench, Workbench
from kernelbandits.server.workers import OPENED, Workers

_TOKEN = "Send the server's token as `Authorization: Bearer TOKEN`; `kernelbandits token {}` prints it."


def routes_for_study(workers: Workers) -> FastAPI:
    app = _app(f"One study, which chooses what to try next from the results that it is told. {_TOKEN.format('STUDY')}")
    app.state.workers = workers
    for router in _study_api():
        app.include_router(router, prefix="/api")
    app.include_router(api.checks)
    app.include_router(page.router)
    app.include_router(assets.router)
    return app


def routes_for_workbench(bench: Workbench) -> FastAPI:
    app = _app(f"Studies, each of which chooses what to try next from its results. {_TOKEN.format('FOLDER')}")
    app.state.bench = bench
    for router in (*_study_api(), api.checks):
        app.include_router(router, prefix="/api/studies/{name}", dependencies=[Depends(_opened)])
    app.include_router(page.router, prefix="/studies/{name}", dependencies=[Depends(_opened)])
    app.include_router(assets.router, prefix="/studies/{name}")  # by which a page sees that the server is alive
    for router in (of_studies.router, making.router, home.router, assets.router):
        app.include_router(router)
    return app


def _study_api() -> list[APIRouter]:
    return [part.router for part in (api, logs, learning, policy)]


async def _opened(request: Request, bench: Bench, name: of_studies.Name) -> AsyncIterator[None]:
    """Keeps the study in memory until the reply is sent."""
    async with bench.studies.opened(name) as workers:
        request.scope[OPENED] = workers
        yield


def _app(description: str) -> FastAPI:
    app = FastAPI(
        title="kernelbandits",
        version=kernelbandits.__version__,
        description=description,
        responses=api.PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
    )
    answer_errors(app)
    return app
