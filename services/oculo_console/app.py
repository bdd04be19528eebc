"""The console's web application."""

import html
from pathlib import Path
from string import Template

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from oculo.bus.connection import Bus
from oculo.errors import OculoError
from oculo_console.access import Gate
from oculo_console.heads import Heads
from oculo_console.jobs import Queue
from oculo_console.replies import refusal

FOLDER = Path(__file__).parent


def create(bus: Bus, token: str, base_url: str) -> ASGIApp:
    """It asks the bus only what a page asks of it, so with no page open it does nothing."""
    heads = Heads(bus)
    template = Template((FOLDER / "page.html").read_text(encoding="utf-8"))

    async def page(_: Request) -> Response:
        return HTMLResponse(template.substitute(head=html.escape(await heads.first())))

    routes = [
        Route("/", page),
        Route("/health", lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(directory=FOLDER / "static")),
        *heads.routes,
        *Queue(bus, token).routes,
    ]
    app = Starlette(routes=routes, exception_handlers={OculoError: refusal, ValidationError: refusal})
    return Gate(app, token, base_url)
