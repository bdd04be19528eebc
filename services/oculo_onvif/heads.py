"""The heads as ONVIF has them: a move is answered as soon as it has begun, and a status comes from memory."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeVar

from oculo.client import Head
from oculo.client.status import Status
from oculo.errors import Code, OculoError
from oculo.messages.learner import JOG_LEASE_S, Arrived
from oculo.web import MOST_CONNECTIONS
from oculo_onvif.soap import Fault

T = TypeVar("T")

REFUSAL_S = 0.03
"""How long an answer waits, in case the move is refused. A later failure shows in the status."""
SHORTEST_MOVE_S = 0.11
"""Frigate's first poll must find even the least move under way, and it refuses moves of under 0.1 s."""
FRESH_S, OLD_S = 0.1, 1.0
"""A status is read again in the background after the first, and waited for after the second."""
HALT_AGAIN_S = 0.05

_threads = ThreadPoolExecutor(MOST_CONNECTIONS, "onvif")

log = logging.getLogger(__name__)


async def on_thread(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_threads.submit(call))


class Velocity(NamedTuple):
    pan: float = 0.0
    tilt: float = 0.0
    zoom: float = 0.0


class PtzHead:
    """A new move takes the place of the one in progress. Use it from the event loop alone."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.error = ""
        """Why the latest move failed, if it did."""
        self._status: Status | None = None
        self._read_s = self._begun_s = self._lapses_s = -math.inf
        self._reading: asyncio.Task[None] | None = None
        self._changing = asyncio.Lock()
        self._move: asyncio.Task[OculoError | None] | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._velocity = Velocity()

    @property
    def busy(self) -> bool:
        """With a move that was asked for here."""
        return self._in_move or any(self._velocity) or time.monotonic() < self._begun_s + SHORTEST_MOVE_S

    async def status(self) -> Status:
        """Nobody is asked while nobody asks us, nor during a move, whose end tells where the head is."""
        age_s = time.monotonic() - self._read_s
        if not self._status or (age_s > FRESH_S and not self._in_move):
            if not self._reading or self._reading.done():
                self._reading = asyncio.create_task(self._read())
            if age_s > OLD_S:
                await asyncio.shield(self._reading)
        if not self._status:
            raise OculoError("Oculo's broker does not answer.", Code.UNREACHABLE)
        return self._status

    async def begin(self, move: Callable[[Head], Arrived]) -> None:
        async with self._changing:
            await self._end()
            self.error, self._move = "", asyncio.create_task(self._make(move))
            await asyncio.wait([self._move], timeout=REFUSAL_S)
            if self._move.done() and (refusal := self._move.result()):
                raise refusal
            self._begun_s = time.monotonic()

    async def drive(self, lasts_s: float, **speeds: float) -> None:
        """An axis that is not named keeps its speed."""
        async with self._changing:
            await self._end_move()
            self.error, self._lapses_s = "", time.monotonic() + lasts_s
            await self._jog(self._velocity._replace(**speeds))

    async def stop(self, **speeds: float) -> None:
        """Of a drive it ends only these axes. It ends any other move whole, whoever began it."""
        async with self._changing:
            if any(self._velocity):
                await self._jog(self._velocity._replace(**speeds))
            elif self._in_move:
                await self._end_move()
            elif speeds:
                await on_thread(self.head.halt)

    @property
    def _in_move(self) -> bool:
        return bool(self._move and not self._move.done())

    async def _read(self) -> None:
        asked_s = time.monotonic()
        try:
            status = await on_thread(self.head.status)
        except OculoError:
            status = None
        if asked_s > self._read_s:
            self._status, self._read_s = status, time.monotonic()

    async def _make(self, move: Callable[[Head], Arrived]) -> OculoError | None:
        try:
            arrived = await on_thread(lambda: move(self.head))
        except OculoError as error:
            self._read_s = -math.inf
            self._note(error)
            return error
        self.error = arrived.note
        if self._status:
            where = {"degrees": arrived.degrees, "zoom": arrived.zoom, "moving": False}
            self._status, self._read_s = self._status.model_copy(update=where), time.monotonic()
        return None

    async def _end(self) -> None:
        if any(self._velocity):
            await self._jog(Velocity())
        await self._end_move()

    async def _end_move(self) -> None:
        while self._move and not self._move.done():  # A halt may overtake the move that it is meant for.
            await on_thread(self.head.halt)
            await asyncio.wait([self._move], timeout=HALT_AGAIN_S)

    async def _jog(self, velocity: Velocity) -> None:
        if self._renewing and self._renewing is not asyncio.current_task():
            self._renewing.cancel()
        try:
            await on_thread(lambda: self.head.jog(*velocity))
        except OculoError:
            velocity = Velocity()
            with suppress(OculoError):
                await on_thread(lambda: self.head.jog(*velocity))
            raise
        finally:
            self._velocity = velocity
            if any(velocity):
                self._renewing = asyncio.create_task(self._renew())
            else:
                self._read_s = -math.inf

    async def _renew(self) -> None:
        await asyncio.sleep(min(JOG_LEASE_S / 4, self._lapses_s - time.monotonic()))
        async with self._changing:
            try:
                await self._jog(self._velocity if time.monotonic() < self._lapses_s else Velocity())
            except OculoError as error:
                self._note(error)

    def _note(self, error: OculoError) -> None:
        if error.code != Code.CANCELLED:
            self.error = str(error)
            log.warning("Head '%s' did not make a move. %s", self.head.name, error)


class Heads:
    """A head's name is the token of its profile, and of all that belongs to that."""

    def __init__(self, any_head: Head) -> None:
        self._any_head = any_head
        self._known: dict[str, PtzHead] = {}

    async def named(self, name: str) -> PtzHead:
        if name not in self._known:
            await self._list()
        if name not in self._known:
            raise Fault(f"There is no profile '{name[:64]}'.", "InvalidArgVal", "NoProfile")
        return self._known[name]

    async def statuses(self) -> list[Status]:
        """Heads that are down keep their place, since clients take the first profile unless told another."""
        statuses = await asyncio.gather(*(self._known[name].status() for name in await self._list()))
        if not any(status.pose and status.size for status in statuses):
            raise OculoError("No head is ready. See `oculo status`.", Code.UNAVAILABLE)
        return statuses

    async def _list(self) -> list[str]:
        names = await on_thread(self._any_head.heads)
        self._known = {name: PtzHead(self._any_head.for_head(name)) for name in names} | self._known
        return names
