"""The console's web application."""

import html
from pathlib import Path
from string import Template

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from oculo.bus.connection import Bus
from oculo.settings import Settings
from oculo_console import commands, heads, jobs, maps
from oculo_console.access import Gate
from oculo_console.refusals import refuse_in_one_shape
from oculo_console.studies import routes as studies

FOLDER = Path(__file__).parent
API = "/api/v1"
PAGES = {"/": "page.html", "/studies": "studies.html"}


def create(bus: Bus, settings: Settings, token: str, base_url: str) -> ASGIApp:
    """It asks the bus only what a caller asks of it, so with no page open it does nothing."""
    app = FastAPI(
        title="Oculo",
        version="1",
        summary="Watches and drives pan-tilt heads, and keeps the analysis queue.",
        servers=[{"url": base_url}],
        openapi_url=f"{API}/openapi.json",
        docs_url=None,  # Both viewers would load their scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    refuse_in_one_shape(app)
    app.state.bus, app.state.settings, app.state.token, app.state.stopped_s = bus, settings, token, {}
    for router in (heads.router, commands.router, maps.router, jobs.router, studies.router):
        app.include_router(router, prefix=API)
    app.include_router(jobs.links)
    for path in PAGES:
        app.add_route(path, _page, include_in_schema=False)
    app.add_route("/health", lambda _: PlainTextResponse("ok"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=FOLDER / "static"))
    return Gate(app, token, base_url, PAGES)


async def _page(request: Request) -> Response:
    template = Template((FOLDER / PAGES[request.scope["path"]]).read_text(encoding="utf-8"))
    return HTMLResponse(template.substitute(head=html.escape(await heads.first_head(request.app.state.bus))))
