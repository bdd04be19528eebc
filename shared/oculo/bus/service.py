"""The loop that every service is built around."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import prometheus_client

from oculo.bus import wire
from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.base import Command, Done, Message
from oculo.messages.broker import Hello
from oculo.settings import Settings
from oculo.signals import on_ending

MAX_COMMANDS_AT_ONCE = 64

C = TypeVar("C", bound=Command[Any])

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


class Service(Bus):
    """A place on the bus that also answers commands, and sends this process's metrics with its heartbeat."""

    def __init__(
        self, name: str, settings: Settings, *, every_head: bool = False, instance: str = "main"
    ) -> None:
        super().__init__(settings, every_head=every_head)
        self.name = name
        self._instance, self._health_file = instance, settings.health_file
        self._handlers: dict[str, tuple[type[Command[Any]], Callable[[Any, str], Message | None]]] = {}
        self._threads = ThreadPoolExecutor(MAX_COMMANDS_AT_ONCE, name)
        self._room = threading.Semaphore(MAX_COMMANDS_AT_ONCE)

    def handle(self, kind: type[C], handler: Callable[[C, str], Message | None]) -> None:
        """Answers with `handler(command, head)`, on a thread of its own. An OculoError is a refusal."""
        self._handlers[kind.topic] = kind, handler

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
        about = {
            "service": self.name,
            "instance": self._instance,
            "pid": os.getpid(),
            "clock_s": time.monotonic(),
            "metrics": prometheus_client.generate_latest().decode(),
        }
        return super()._hello().model_copy(update=about)

    def _on_message(self, header: wire.Header, body: bytes) -> None:
        if header.kind != "command":
            super()._on_message(header, body)
        elif header.topic not in self._handlers:
            error = OculoError(f"The {self.name} has no command {header.topic}.", Code.INVALID)
            self._link.send(header.refuse(error))
        elif self._room.acquire(blocking=False):
            self._threads.submit(self._answer, header, body).add_done_callback(lambda _: self._room.release())
        else:
            self._link.send(header.refuse(OculoError(f"The {self.name} is too busy. Try again.", Code.BUSY)))

    def _answer(self, header: wire.Header, body: bytes) -> None:
        kind, handler = self._handlers[header.topic]
        try:
            header.check(time.monotonic())
            with COMMAND_SECONDS.labels(header.topic).time():
                frames = header.answer(handler(wire.unpack(kind, body), header.head) or Done())
        except Exception as error:
            if not isinstance(error, OculoError):
                log.exception("%s failed", header.topic)
                error = OculoError(f"The {self.name} failed with {type(error).__name__}; see its log.")
            COMMAND_FAILURES.labels(header.topic, error.code).inc()
            frames = header.refuse(error)
        self._link.send(frames)
