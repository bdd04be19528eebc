"""What every route of the API is built from."""

import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import ConfigDict
from starlette.datastructures import MutableHeaders

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.base import Failure, Message
from oculo.settings import Settings

T = TypeVar("T")

MAX_BODY_BYTES = 4096
CLOCK_HEADER = "Oculo-Clock"
"""On each reply. A command may echo it, to be refused if it comes late."""
_LIMIT = "x-max-body-bytes"
_TOKEN = HTTPBearer(scheme_name="token", description="From the console's address.", auto_error=False)
"""It only describes the token. `access.Gate` checks it, before any route."""


class Body(Message):
    """A request's JSON. An unknown field is refused: a mistyped option must not become another move."""

    model_config = ConfigDict(extra="forbid", defer_build=False, use_attribute_docstrings=True)


def body_limit(most_bytes: int) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes more than `MAX_BODY_BYTES`."""
    return {_LIMIT: most_bytes}


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, most = super().get_route_handler(), (self.openapi_extra or {}).get(_LIMIT, MAX_BODY_BYTES)

        async def answer(request: Request) -> Response:
            headers = MutableHeaders(scope=request.scope)
            if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > most:
                raise OculoError(
                    f"A request to this route must state its length, of at most {most:,} bytes.",
                    Code.TOO_LARGE,
                )
            # curl calls JSON a form, and button panels call it text. A form can't carry the token anyway.
            if self.body_field and not headers.get("content-type", "").startswith("multipart/"):
                headers["content-type"] = "application/json"
            response = await handle(Request(request.scope, request.receive))
            response.headers[CLOCK_HEADER] = repr(time.monotonic())
            return response

        return answer


def api_router(tag: str, prefix: str = "") -> APIRouter:
    """Its routes bound their bodies, and describe their refusals."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_Route,
        dependencies=[Depends(_TOKEN)],
        responses={
            "4XX": {"model": Failure, "description": "It was refused."},
            "5XX": {"model": Failure, "description": "A service or a device does not answer."},
        },
    )


async def _bus(request: Request) -> Bus:
    bus: Bus = request.app.state.bus
    return bus


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


TheBus = Annotated[Bus, Depends(_bus)]
TheSettings = Annotated[Settings, Depends(_settings)]


class Lane:
    """Threads for one kind of blocking call, so that a kind that hangs can't hold up another.

    A full lane refuses at once: what waited in a queue would be out of date by its turn.
    """

    def __init__(self, width: int) -> None:
        self._width, self._running = width, 0
        self._threads = anyio.CapacityLimiter(width)

    async def run(self, call: Callable[[], T]) -> T:
        if self._running >= self._width:
            raise OculoError("The console has too many requests in hand. Try again.", Code.BUSY)
        self._running += 1
        try:
            return await anyio.to_thread.run_sync(call, limiter=self._threads)
        finally:
            self._running -= 1
