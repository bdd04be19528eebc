"""How a call to the bus becomes an HTTP reply."""

from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from oculo.errors import Code, OculoError, explain

T = TypeVar("T")

STATUS_OF_CODE = {
    Code.INVALID: 400,
    Code.NO_TOKEN: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.TOO_LARGE: 413,
    **dict.fromkeys([Code.NO_FRAMES, Code.NO_MOTOR, Code.UNAVAILABLE, Code.UNREACHABLE], 503),
    Code.TIMEOUT: 504,
}
"""Any other refusal is a 409."""


def refusal(request: Request, error: Exception) -> Response:
    """JSON for the page's script, and plain text for a person who followed a link."""
    if isinstance(error, ValidationError):
        error = OculoError(f"Bad value: {explain(error)}.", Code.INVALID)
    assert isinstance(error, OculoError)
    status = STATUS_OF_CODE.get(error.code, 409)
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"code": error.code, "message": str(error)}, status)
    return PlainTextResponse(str(error), status)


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
