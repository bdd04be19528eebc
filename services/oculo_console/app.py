"""The console's web application."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from oculo.bus import Bus
from oculo.errors import OculoError
from oculo_console.access import Gate
from oculo_console.heads import Heads
from oculo_console.jobs import Queue
from oculo_console.replies import refusal

FOLDER = Path(__file__).parent


def create(bus: Bus, token: str, host_names: Iterable[str]) -> ASGIApp:
    """It asks the bus only what a page asks of it, so with no page open it does nothing."""
    page = (FOLDER / "page.html").read_bytes()
    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        Route("/health", lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(directory=FOLDER / "static")),
        *Heads(bus, bus.head).routes,
        *Queue(bus, token).routes,
    ]
    app = Starlette(routes=routes, exception_handlers={OculoError: refusal, ValidationError: refusal})
    return Gate(app, token, host_names)
