"""A driver with what every head needs around it: reconnection, limits, and a memory of its pose."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from oculo.errors import OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor import guard, metrics
from oculo_motor.driver import Driver, Wait
from oculo_motor.memory import Memory

log = logging.getLogger(__name__)


class Interrupted(OculoError):
    """Ends a move for a reason that is no fault of the device."""


@dataclass(frozen=True)
class Reading:
    pose: Pose
    units: str
    axes: tuple[Axis, Axis]


class Head:
    """One thread at a time may call the methods. Any thread may ask for `reading`, which never waits."""

    def __init__(self, driver: Driver[Any], memory: Memory) -> None:
        self._driver, self._memory = driver, memory
        self._latest: Reading | OculoError = OculoError("The motor is starting. Try again.", "no_motor")
        self._axes: tuple[Axis, Axis] | None = None
        """None while the device is not connected."""
        self._halt_owed = memory.record.moving
        self._has_run = False

    @property
    def reading(self) -> Reading:
        """As last read. Raises OculoError if the device did not answer then."""
        if isinstance(latest := self._latest, OculoError):
            raise OculoError(str(latest), latest.code)
        return latest

    def refresh(self) -> None:
        """Connects if need be, delivers a halt that the device has missed, and reads the pose."""
        with self._watching():
            axes = self._axes = self._axes or self._connect()
            if self._halt_owed:
                self._driver.halt()
                self._halt_owed = False
            reading = Reading(self._driver.read(), self._driver.units, axes)
            if self._driver.reckoned:
                self._memory.keep(pose=reading.pose, moving=False)
            if isinstance(self._latest, OculoError):
                log.info("The head at %s answers", self._driver.url)
            self._latest = reading
            metrics.CONNECTED.set(1)

    def move(self, goal: Pose, wait: Wait) -> None:
        if self._driver.reckoned:
            self._memory.keep(moving=True)
        try:
            with self._watching():
                wait(0)
                self._driver.move(goal, wait)
        except Exception:
            with suppress(OculoError):
                self.halt()
            raise
        self.refresh()

    def halt(self) -> None:
        self._halt_owed = True
        self.refresh()

    def close(self) -> None:
        self._axes = None
        with suppress(OSError):
            self._driver.close()

    def _connect(self) -> tuple[Axis, Axis]:
        driver, record = self._driver, self._memory.record
        driver.connect()
        if driver.reckoned and record.pose and not self._has_run:
            driver.reckoned = record.pose
        self._has_run = True
        centre = driver.options.home or record.centre or driver.read()
        if driver.cautious:
            self._memory.keep(centre=centre)
        return guard.travel(driver.axes, driver.options, driver.cautious, centre)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Turns a failure of the device into the state's fault, and starts afresh next time."""
        try:
            yield
        except Interrupted:
            raise
        except Exception as error:
            fault = self._explain(error)
            if str(fault) != str(self._latest):
                log.warning("%s", fault, exc_info=not isinstance(error, OSError | OculoError))
            if self._axes:
                metrics.FAULTS.inc()
            metrics.CONNECTED.set(0)
            self._latest = fault
            self.close()
            raise fault from None

    def _explain(self, error: Exception) -> OculoError:
        if isinstance(error, OculoError):
            return error if error.code != "failed" else OculoError(str(error), "no_motor")
        where, advice = self._driver.url, self._driver.advice
        if isinstance(error, OSError):
            reason = error.strerror or str(error) or "timed out"
            return OculoError(f"The head at {where} does not answer ({reason}). {advice}", "no_motor")
        return OculoError(f"The driver for {where} failed with {type(error).__name__}. {advice}", "no_motor")
