"""Typed commands and events over the link. Safe to use from any thread."""

import itertools
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

from oculo.bus import wire
from oculo.bus.endpoint import locate
from oculo.bus.link import Arrival, Link
from oculo.errors import Code, OculoError
from oculo.messages.base import Command, Event, Failure, R
from oculo.messages.broker import Hello
from oculo.settings import Settings

WAKE_S = 0.05

E = TypeVar("E", bound=Event)

log = logging.getLogger(__name__)


class Bus:
    """A client's place on the bus. Use it in a `with` block."""

    def __init__(self, settings: Settings, *, every_head: bool = False) -> None:
        self.head = settings.head
        self._every_head = every_head
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[bytes]] = {}
        self._listeners: dict[str, list[tuple[type[Event], Callable[[Any, str], None]]]] = {}
        self._deliveries = ThreadPoolExecutor(1, "events")
        self._link = Link(lambda: locate(settings), self.head, self._hello, self._on_messages, self._on_break)

    def __enter__(self) -> Self:
        self._link.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()
        self._deliveries.shutdown(wait=False, cancel_futures=True)

    @property
    def connected(self) -> bool:
        return self._link.standing.welcome is not None

    def call(
        self,
        command: Command[R],
        *,
        head: str | None = None,
        timeout_s: float | None = None,
        term: int | None = None,
    ) -> R:
        """Blocks until the reply. Raises OculoError on a refusal, a time-out or a break in the link.

        A service gives its `term` for a command that only the owner of the head may send.
        """
        return self.begin(command, head=head, timeout_s=timeout_s, term=term)()

    def begin(
        self,
        command: Command[R],
        *,
        head: str | None = None,
        timeout_s: float | None = None,
        term: int | None = None,
    ) -> Callable[[], R]:
        """Sends the command, and returns the rest of `call`. So one thread can have several on their way."""
        timeout_s, echo_s = timeout_s or command.timeout_s, self._link.welcome().clock_s
        header = wire.Header.of(command, id=next(self._ids), head=head or self.head, echo_s=echo_s, term=term)
        frames = [wire.pack(header), wire.pack(command)]
        answer = self._pending[header.id] = Future()
        self._link.send(frames)
        deadline_s = time.monotonic() + timeout_s

        def reply() -> R:
            try:
                # In short waits: a signal that lands on another thread is handled only when this one wakes.
                while not answer.done() and time.monotonic() < deadline_s:
                    wait([answer], WAKE_S)
                return wire.unpack(command.reply_type(), answer.result(0))
            except TimeoutError:
                raise OculoError(
                    f"The {header.service} did not answer within {timeout_s:g} s. See `oculo status`.",
                    Code.TIMEOUT,
                ) from None
            finally:
                self._pending.pop(header.id, None)

        return reply

    def publish(self, event: Event, *, head: str | None = None) -> None:
        if self.connected:
            self._link.send([wire.pack(wire.Header.of(event, head=head or self.head)), wire.pack(event)])

    def subscribe(self, kind: type[E], listener: Callable[[E, str], None]) -> None:
        """Calls `listener(event, head)`, in order, on a thread kept for events."""
        self._listeners.setdefault(kind.topic, []).append((kind, listener))
        self._link.greet()

    def _hello(self) -> Hello:
        return Hello(every_head=self._every_head, topics=list(self._listeners))

    def _on_messages(self, arrivals: list[Arrival]) -> None:
        for header, body in arrivals:
            try:
                self._on_message(header, body)
            except OculoError as error:
                log.warning("Dropped a message: %s", error)

    def _on_message(self, header: wire.Header, body: bytes) -> None:
        if header.kind == "event":
            for kind, listener in self._listeners.get(header.topic, []):
                self._deliveries.submit(self._deliver, listener, wire.unpack(kind, body), header.head)
        elif header.kind == "failure":
            failure = wire.unpack(Failure, body)
            if answer := self._pending.pop(header.id, None):
                answer.set_exception(OculoError(failure.message, failure.code))
        elif header.kind == "reply" and (answer := self._pending.pop(header.id, None)):
            answer.set_result(body)

    @staticmethod
    def _deliver(listener: Callable[[Event, str], None], event: Event, head: str) -> None:
        try:
            listener(event, head)
        except Exception:
            log.exception("A listener to %s failed", event.topic)

    def _on_break(self) -> None:
        for command_id in list(self._pending):
            if answer := self._pending.pop(command_id, None):
                answer.set_exception(OculoError("The link to the broker broke. Try again.", Code.UNREACHABLE))
