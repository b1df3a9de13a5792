"""The scripts of the pages."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)
_scripts = StaticFiles(packages=[(__package__, "static"), ("plotly", "package_data")])


@router.get("/page/static/{script}.js")
async def script(script: str, request: Request) -> Response:
    """A browser keeps its copy, and asks each time whether that is still the latest."""
    response = await _scripts.get_response(f"{script}.js", request.scope)
    response.headers.update({"Cache-Control": "private, no-cache", "Content-Type": "text/javascript; charset=utf-8"})
    return response
