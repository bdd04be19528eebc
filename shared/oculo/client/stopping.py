"""Sends a stop by every route that is open: this machine's disk, and the bus."""

import time
from contextlib import suppress
from pathlib import Path

from oculo.bus.connection import WAKE_S, Bus
from oculo.errors import Code, OculoError
from oculo.messages.motor import Stop
from oculo.settings import Settings
from oculo.storage import key_file
from oculo.storage.stops import Latch, held_by_broker

HALT_S = 10.0
"""How long the motor service on this machine may take to confirm. A slow camera needs several replies."""


def stop(bus: Bus, settings: Settings) -> None:
    """Raises OculoError unless the motor confirms. Its code is "stop_kept" if the stop holds regardless."""
    state, kept = _own_state(settings), False
    if state and (latch := Latch(state, settings.head)).exists:
        with suppress(OSError):
            latch.engage()
            kept = True
            latch.ask_to_halt()
            if latch.in_use and _halts_without_broker(latch, bus):
                return
    try:
        bus.call(Stop(), head=settings.head)
    except OculoError as error:
        if error.code == Code.STOP_KEPT:
            raise
        if state and error.code in (Code.UNREACHABLE, Code.TIMEOUT):
            with suppress(OSError):  # The folder is there only if this is the broker's home.
                held_by_broker(state).add(settings.head)
                kept = True
        if kept:
            raise OculoError(
                "The stop is kept, but NOT CONFIRMED. No move will begin until `oculo resume`, and one that "
                f"is under way may run to its end. {error}",
                Code.STOP_KEPT,
            ) from None
        raise OculoError(
            f"THE STOP IS NOT CONFIRMED, and the head may still move. {error}", error.code
        ) from None


def _own_state(settings: Settings) -> Path | None:
    """Where this machine keeps the stops that are meant. None if the key drives another machine's heads."""
    with suppress(OculoError):
        if settings.key:
            return settings.state if key_file.read(settings.key).head == settings.head else None
        if key_file.read(settings.connection_file).simulated:
            return settings.model_copy(update={"simulated": True}).state
    return settings.state


def _halts_without_broker(latch: Latch, bus: Bus) -> bool:
    """False as soon as the bus is up: the broker should hear of the stop too, and can say more."""
    deadline_s = time.monotonic() + HALT_S
    while not bus.connected and time.monotonic() < deadline_s:
        time.sleep(WAKE_S)
        if not latch.halt_asked:
            return not bus.connected
    return False
