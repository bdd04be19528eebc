"""The loop that every service is built around."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import prometheus_client

from oculo import liveness
from oculo.bus import wire
from oculo.bus.connection import Bus
from oculo.bus.link import Arrival
from oculo.errors import Code, OculoError
from oculo.messages.base import Command, Done, Message
from oculo.messages.broker import Abandoned, Hello
from oculo.settings import Settings
from oculo.signals import on_ending

MAX_COMMANDS_AT_ONCE = 64

C = TypeVar("C", bound=Command[Any])
Work = Callable[[], Message | None]

METRICS_S = 2.5
"""The least time between heartbeats that carry the metrics, which are most of an idle robot's traffic."""

log = logging.getLogger(__name__)

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
COMMAND_SECONDS = prometheus_client.Histogram(
    "oculo_command_seconds",
    "Time taken to answer a command.",
    ["topic"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
)
COMMAND_FAILURES = prometheus_client.Counter(
    "oculo_command_failures", "Commands answered with a failure.", ["topic", "code"]
)


def until_signalled() -> threading.Event:
    """An event that is set when the process is asked to end. Call it on the main thread."""
    signalled = threading.Event()
    # The handler may interrupt a `wait` that holds the event's lock, so it can't take that itself.
    on_ending(lambda *_: threading.Thread(target=signalled.set).start())
    return signalled


@dataclass
class Invocation:
    """A command in progress."""

    header: wire.Header
    cancelled: threading.Event = field(default_factory=lambda: threading.Event())
    """Set once nobody waits for the answer. Work that moves a head must then end."""


class Service(Bus):
    """A place on the bus that also answers commands, and sends this process's metrics with its heartbeat.

    The broker lets in one process as each service. Another waits, and takes over when that one has gone.
    """

    def __init__(
        self, name: str, settings: Settings, *, every_head: bool = False, instance: str = "main"
    ) -> None:
        super().__init__(settings, every_head=every_head)
        self.name = name
        self.is_stopped: Callable[[], bool] = lambda: False
        """For a motor service's heartbeat."""
        self._instance, self._health_file = instance, settings.health_file
        self._metrics_due_s = 0.0
        self._handlers: dict[str, tuple[type[Command[Any]], Callable[[Any, Invocation], Work]]] = {}
        self._threads = {urgent: ThreadPoolExecutor(MAX_COMMANDS_AT_ONCE, name) for urgent in (False, True)}
        self._calls: dict[int, Invocation] = {}
        """Those that are not urgent, by id."""
        self._accepted: list[tuple[bool, Invocation, Work]] = []

    def handle(self, kind: type[C], handler: Callable[[C, str], Message | None]) -> None:
        """Answers with `handler(command, head)`, on a thread of its own. An OculoError is a refusal."""
        self.accept(kind, lambda command, call: partial(handler, command, call.header.head))

    def accept(self, kind: type[C], begin: Callable[[C, Invocation], Work]) -> None:
        """Like `handle`, in two parts. `begin` gives the work to do on the command's own thread.

        It must not block: it runs on the link's thread, in the order of arrival, before any work starts on
        the commands that came with it. So a stop is ahead of a move that a broken link held up beside it.
        """
        self._handlers[kind.topic] = kind, begin

    def cancel(self, head: str) -> None:
        """Cancels the calls to this head that are in progress."""
        for call in list(self._calls.values()):
            if call.header.head == head:
                call.cancelled.set()

    def run(self, tick: Callable[[], None] = lambda: None, period_s: float = 1.0) -> None:
        """Serves until SIGINT or SIGTERM, calling `tick` meanwhile on this, the main thread."""
        signalled = until_signalled()
        with self:
            log.info("The %s is serving", self.name)
            while not signalled.is_set():
                try:
                    tick()
                except OculoError as error:
                    log.debug("%s", error)
                if self._health_file and self.connected:
                    self._health_file.touch()
                signalled.wait(period_s)

    def _hello(self) -> Hello:
        if with_metrics := time.monotonic() >= self._metrics_due_s:
            self._metrics_due_s = time.monotonic() + METRICS_S
        about = {
            "service": self.name,
            "instance": self._instance,
            "pid": os.getpid(),
            "clock_s": time.monotonic(),
            "metrics": prometheus_client.generate_latest().decode() if with_metrics else None,
            "stopped": self.is_stopped(),
        }
        return super()._hello().model_copy(update=about)

    def _on_break(self) -> None:
        super()._on_break()
        self._metrics_due_s = 0.0
        for call in list(self._calls.values()):
            call.cancelled.set()

    def _on_messages(self, arrivals: list[Arrival]) -> None:
        super()._on_messages(arrivals)
        accepted, self._accepted = self._accepted, []
        for urgent, call, work in accepted:
            self._threads[urgent].submit(self._answer, call, work)

    def _on_message(self, header: wire.Header, body: bytes) -> None:
        if header.kind == "command":
            try:
                self._accept(Invocation(header), body)
            except Exception as error:
                self._link.send(self._refusal(header, error))
        elif header.topic == Abandoned.topic:
            if call := self._calls.get(header.id):
                call.cancelled.set()
        else:
            super()._on_message(header, body)

    def _accept(self, call: Invocation, body: bytes) -> None:
        header = call.header
        if header.topic not in self._handlers:
            raise OculoError(f"The {self.name} has no command {header.topic}.", Code.INVALID)
        kind, begin = self._handlers[header.topic]
        header.check(time.monotonic())
        command = wire.unpack(kind, body)
        if not command.urgent and len(self._calls) >= MAX_COMMANDS_AT_ONCE:
            raise OculoError(f"The {self.name} is too busy. Try again.", Code.BUSY)
        self._accepted.append((command.urgent, call, begin(command, call)))
        if not command.urgent:
            self._calls[header.id] = call

    @liveness.watched()
    def _answer(self, call: Invocation, work: Work) -> None:
        header = call.header
        try:
            header.check(time.monotonic())
            with COMMAND_SECONDS.labels(header.topic).time():
                frames = header.answer(work() or Done())
        except Exception as error:
            frames = self._refusal(header, error)
        self._calls.pop(header.id, None)
        self._link.send(frames)

    def _refusal(self, header: wire.Header, error: Exception) -> list[bytes]:
        if not isinstance(error, OculoError):
            log.error("%s failed", header.topic, exc_info=error)
            error = OculoError(f"The {self.name} failed with {type(error).__name__}; see its log.")
        if header.topic in self._handlers:
            COMMAND_FAILURES.labels(header.topic, error.code).inc()
        return header.refuse(error)
