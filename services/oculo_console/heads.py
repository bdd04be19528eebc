"""The routes that show and drive heads."""

import asyncio
import math
import time
from typing import Any

from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages import camera, learner, motor
from oculo.messages.base import Command, Message, Name, R
from oculo.messages.broker import ListServices, ServiceInfo
from oculo_console.replies import Lane

FRESH_S = 3.0
"""How long a command may take from the picture or state that prompted it back to the console."""
STATE_TIMEOUT_S = 1.0
PICTURE_TIMEOUT_S = 3.0
MAX_READS, MAX_COMMANDS, MAX_STOPS = 96, 32, 64
"""In progress at once."""

COMMANDS: dict[str, type[Command[Any]]] = {
    "look": learner.Look,
    "learn": learner.Learn,
    "follow": learner.Follow,
    "cancel": learner.Cancel,
    "resume": motor.Resume,
}
STATES: dict[str, type[Command[Any]]] = {
    "camera": camera.GetCameraState,
    "motor": motor.GetMotorState,
    "learner": learner.GetLearnerState,
}

_NAME: TypeAdapter[str] = TypeAdapter(Name)


class _Echo(Message):
    clock_s: float
    """The console's own clock, from the reply that the page was showing."""


class Heads:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watching, self._driving = Lane(MAX_READS), Lane(MAX_COMMANDS)
        self._ending, self._stopping = Lane(MAX_COMMANDS), Lane(MAX_STOPS)
        self._stopped_s: dict[str, float] = {}
        self.routes = [
            Route("/api/heads", self._list),
            Route("/api/heads/{head}/picture", self._picture),
            Route("/api/heads/{head}/state", self._state),
            Route("/api/heads/{head}/fields", self._fields),
            Route("/api/heads/{head}/stop", self._stop, methods=["POST"]),
            Route("/api/heads/{head}/{command}", self._command, methods=["POST"]),
        ]

    async def first(self) -> str:
        """The head to show when none is named: a live one, and by preference the console's own."""
        try:
            live = {info.head for info in await self._services() if info.head and info.alive}
        except OculoError:
            live = set()
        return self._bus.head if self._bus.head in live or not live else min(live)

    async def _list(self, _: Request) -> Response:
        return JSONResponse(sorted({info.head for info in await self._services() if info.head}))

    async def _services(self) -> list[ServiceInfo]:
        return (await self._watch(ListServices(), self._bus.head)).services

    async def _picture(self, request: Request) -> Response:
        preview = camera.Preview.model_validate(dict(request.query_params))
        frame = await self._watch(preview, _head(request), PICTURE_TIMEOUT_S)
        about = {"Oculo-Frame": frame.model_dump_json(include={"number", "width", "height"})}
        return Response(frame.jpeg, media_type="image/jpeg", headers=about | _clock())

    async def _state(self, request: Request) -> Response:
        """What each service says of itself, or else null, with the reason among the faults."""
        head = _head(request)
        faults: dict[str, str] = {}

        async def ask(service: str) -> dict[str, Any] | None:
            try:
                return dict((await self._watch(STATES[service](), head)).model_dump(mode="json"))
            except OculoError as error:
                faults[service] = str(error)
                return None

        states = dict(zip(STATES, await asyncio.gather(*map(ask, STATES)), strict=True))
        return JSONResponse(states | {"faults": faults}, headers=_clock())

    async def _fields(self, request: Request) -> Response:
        return _reply(await self._watch(learner.GetFields(), _head(request)))

    async def _stop(self, request: Request) -> Response:
        head = _head(request)
        self._stopped_s[head] = time.monotonic()
        return _reply(await self._stopping.run(lambda: self._bus.call(motor.Stop(), head=head)))

    async def _command(self, request: Request) -> Response:
        head, body = _head(request), await request.body()
        if not (kind := COMMANDS.get(request.path_params["command"])):
            raise OculoError(f"A head's commands are stop, {', '.join(COMMANDS)}.", Code.NOT_FOUND)
        command = kind.model_validate_json(body)
        if isinstance(command, learner.Look) and command.frame is None:
            raise OculoError("A look must name the frame that was clicked.", Code.INVALID)
        if command.urgent:
            return _reply(await self._ending.run(lambda: self._bus.call(command, head=head)))
        self._check_fresh(_Echo.model_validate_json(body).clock_s, head)
        return _reply(await self._driving.run(lambda: self._bus.call(command, head=head)))

    def _check_fresh(self, echo_s: float, head: str) -> None:
        """A command held up on its way must not move the head later, or undo a stop that overtook it."""
        if not 0 <= time.monotonic() - echo_s <= FRESH_S:
            raise OculoError("The page was out of date, so nothing moved. Try again.", Code.EXPIRED)
        if echo_s < self._stopped_s.get(head, -math.inf):
            raise OculoError("The head has just been stopped, so nothing moved.", Code.STOPPED)

    async def _watch(self, command: Command[R], head: str, timeout_s: float = STATE_TIMEOUT_S) -> R:
        return await self._watching.run(lambda: self._bus.call(command, head=head, timeout_s=timeout_s))


def _head(request: Request) -> str:
    return _NAME.validate_python(request.path_params["head"])


def _clock() -> dict[str, str]:
    return {"Oculo-Clock": repr(time.monotonic())}


def _reply(message: Message) -> Response:
    return Response(message.model_dump_json(), media_type="application/json", headers=_clock())
