"""A process that halts a driven head when the motor service dies or freezes.

The service writes one line to its input, which names the motor, and then a byte for each pulse.
"""

import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from oculo.errors import OculoError
from oculo.signals import on_ending
from oculo_motor import drivers
from oculo_motor.driver import Driver
from oculo_motor.guard import MAX_DRIVE_AGE_S

PULSE_S = 0.2
SILENCE_S = MAX_DRIVE_AGE_S + PULSE_S
"""So a drive that waited while the service was frozen is too old by the time that the head is halted."""
SHUT_OUT_S = 0.6
"""If no halt is confirmed by then, the frozen service may be holding the device's only line."""
GIVE_UP_S = 10.0

_DRIVEN, _HALTED, _GONE = b"1", b"0", b""

log = logging.getLogger("oculo_motor.watchdog")


class Watchdog:
    """The service's end. The process starts with the first drive, and ends with the service."""

    def __init__(self, url: str, password: str | None) -> None:
        self._greeting = json.dumps([url, password, os.getpid()]).encode() + b"\n"
        self._process: subprocess.Popen[bytes] | None = None
        self._writing, self._closed = threading.Lock(), threading.Event()
        self._pulse = _HALTED
        self._heart = threading.Thread(target=self._keep_beating, name="pulse", daemon=True)

    def arm(self) -> None:
        """Raises OculoError if there can be no watchdog."""
        self._pulse = _DRIVEN
        try:
            self._beat()
        except OSError as error:
            self._pulse = _HALTED
            raise OculoError(f"The head is not driven, since its watchdog can't start ({error}).") from None
        if not self._heart.ident:
            self._heart.start()

    def disarm(self) -> None:
        if self._pulse == _DRIVEN:
            self._pulse = _HALTED
            with suppress(OSError):
                self._beat()

    def close(self) -> None:
        """If it is still armed, it halts the head."""
        with self._writing:
            self._closed.set()
            if process := self._process:
                assert process.stdin
                process.stdin.close()
                if self._pulse == _HALTED:
                    process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SILENCE_S)

    def _keep_beating(self) -> None:
        while not self._closed.wait(PULSE_S):
            if self._pulse == _DRIVEN:
                with suppress(OSError):
                    self._beat()

    def _beat(self) -> None:
        with self._writing:
            if self._closed.is_set():
                return
            message = self._pulse
            if not self._process or self._process.poll() is not None:
                if self._process and self._process.stdin:
                    self._process.stdin.close()
                # In a session of its own, so that what freezes or kills our group spares it.
                command = [sys.executable, "-P", "-m", "oculo_motor.watchdog"]
                self._process = subprocess.Popen(command, 0, stdin=subprocess.PIPE, start_new_session=True)
                message = self._greeting + message
            assert self._process.stdin
            self._process.stdin.write(message)


class _Halter:
    """Tries until the device confirms, on a thread, since any one try may hang for seconds."""

    def __init__(self, driver: Driver[Any]) -> None:
        self._driver, self._connected = driver, False
        self.done = threading.Event()
        if driver.slow_to_connect:
            with suppress(OSError, OculoError):
                self._connect()

    def start(self) -> None:
        self.done.clear()
        threading.Thread(target=self._halt, daemon=True).start()

    def _connect(self) -> None:
        self._hang_up()
        self._driver.connect()
        self._connected = True

    def _hang_up(self) -> None:
        self._connected = False
        with suppress(OSError):
            self._driver.close()

    def _halt(self) -> None:
        driver, due_s = self._driver, time.monotonic() + GIVE_UP_S
        while time.monotonic() < due_s:
            try:
                if not self._connected:
                    self._connect()
                driver.halt()
                driver.halt_zoom()
            except Exception:  # Whatever a driver raises, it is tried again.
                self._hang_up()
                time.sleep(0.05)
            else:
                log.warning("The motor service fell silent during a drive, so %s was halted", driver.url)
                break
        else:
            log.error("The motor service fell silent during a drive, and %s can't be halted", driver.url)
        if not driver.slow_to_connect:
            self._hang_up()
        self.done.set()


def watch() -> None:
    on_ending(lambda *_: None)  # It must outlast the service, whose end ends it.
    url, password, service = json.loads(sys.stdin.buffer.readline())
    pulses: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while pulse := sys.stdin.buffer.read(1):
            pulses.put(pulse)
        pulses.put(_GONE)

    threading.Thread(target=listen, daemon=True).start()
    halter, armed = _Halter(drivers.for_url(url, password)), False
    while True:
        try:
            pulse: bytes | None = pulses.get(timeout=SILENCE_S if armed else None)
        except queue.Empty:
            pulse = None
        if armed and not pulse:
            halter.start()
            if not halter.done.wait(SHUT_OUT_S) and pulse is None and pulses.empty():
                log.warning("Ending the frozen motor service, to free the head's line")
                with suppress(OSError):
                    os.kill(service, getattr(signal, "SIGKILL", signal.SIGTERM))
            halter.done.wait()
        if pulse == _GONE:
            return
        armed = pulse == _DRIVEN


if __name__ == "__main__":
    watch()
    os._exit(0)  # With no wait for a driver's threads.
