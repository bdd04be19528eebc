"""The connection to a device: reconnects its driver, applies its limits, and saves its pose."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor import guard, metrics
from oculo_motor.driver import Driver, Interrupted, Wait
from oculo_motor.state_file import StateFile
from oculo_motor.zoom import ZoomInquiries

_PORT_FAULTS: dict[int | None, str] = {
    errno.ENOENT: "does not exist. Plug it in; `oculo doctor` lists the ports here.",
    errno.EACCES: "is closed to this user. Join its group (dialout, i2c or video), and log in again.",
    errno.EAGAIN: "is locked by another program. End that, or a second Oculo.",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    pose: Pose
    units: str
    axes: tuple[Axis, Axis]
    zoom: float | None


class Connection:
    """One thread at a time may call the methods. Any thread may ask for `reading`, which never waits."""

    def __init__(self, driver: Driver[Any], file: StateFile) -> None:
        self._driver, self._file = driver, file
        self._latest: Reading | OculoError = OculoError("The motor is starting. Try again.", Code.NO_MOTOR)
        self._connected = False
        self._inquiries = ZoomInquiries()
        self.halt_owed = file.device.moving
        """Any thread may set it. It is cleared once the device has confirmed a halt."""
        driver.notes = dict(file.device.notes)

    @property
    def reading(self) -> Reading:
        """As last read. Raises OculoError if the device did not answer then."""
        if isinstance(latest := self._latest, OculoError):
            raise OculoError(str(latest), latest.code)
        return latest

    def refresh(self) -> None:
        """Connects if need be, delivers a halt that the device has missed, and reads pose and zoom."""
        driver = self._driver
        with self._watching():
            if not self._connected:
                self._connect()
            if self.halt_owed:
                self._halt()
            pose, zoom = driver.read(), self._zoom(self._yield_to_halt)
            axes = guard.travel(driver.axes, driver.options, driver.cautious, self._centre(pose))
            self._remember(moving=False)
        if isinstance(self._latest, OculoError):
            log.info("The head at %s answers", driver.url)
        self._latest = Reading(pose, driver.units, axes, zoom)
        metrics.CONNECTED.set(1)

    def refresh_zoom(self, wait: Wait) -> None:
        """Reads the zoom alone. A failure is left for `refresh` to find."""
        with suppress(OSError, OculoError):
            before = self.reading
            if (told := self._driver.read_zoom(wait)) is not None:
                self._inquiries.note(told)
                self._latest = replace(before, zoom=self._inquiries.zoom)

    def move(self, goal: Pose, wait: Wait, last_unseen: bool) -> None:
        if last_unseen:
            self._driver.last_move_unseen()
        centre = self._centre(self.reading.pose) if self._driver.cautious else None
        self._remember(centre=centre, moving=self._driver.reckoned is not None)
        self._carry_out(lambda: self._driver.move(goal, wait), wait)

    def zoom(self, goal: float, wait: Wait) -> None:
        self._remember(moving=True)  # Some cameras zoom until they are told to stop.
        self._carry_out(lambda: self._driver.zoom_to(goal, wait), wait)

    def close(self) -> None:
        self._connected = False
        with suppress(OSError):
            self._driver.close()

    def _carry_out(self, motion: Callable[[], None], wait: Wait) -> None:
        try:
            with self._watching():
                try:
                    wait(0)
                    motion()
                except Exception:
                    self.halt_owed = True
                    with suppress(OSError, OculoError):
                        self._halt()
                    self._remember()
                    raise
        except Interrupted:
            with suppress(OculoError):
                self.refresh()
            raise
        self.refresh()

    def _halt(self) -> None:
        self._driver.halt()
        if self._inquiries.ever_told or self._zoom(time.sleep) is not None:
            self._driver.halt_zoom()
        self.halt_owed = False

    def _zoom(self, wait: Wait) -> float | None:
        if self._inquiries.take_turn():
            with suppress(Interrupted):
                self._inquiries.note(self._driver.read_zoom(wait))
        return self._inquiries.zoom

    def _yield_to_halt(self, seconds: float) -> None:
        if self.halt_owed:
            raise Interrupted("A halt comes first.")
        time.sleep(seconds)

    def _connect(self) -> None:
        driver, record = self._driver, self._file.device
        driver.connect()
        self._connected = True
        self._inquiries.restart()
        if driver.reckoned and record.pose and record.units == driver.units:
            driver.reckoned = record.pose

    def _centre(self, pose: Pose) -> Pose:
        """Until its first move, a head may still be turned by hand to where it should be."""
        return self._driver.options.home or self._file.device.centre or pose

    def _remember(self, **changes: Any) -> None:
        driver = self._driver
        if driver.reckoned and (self._file.device.pose or changes.get("moving")):
            changes |= {"pose": driver.reckoned, "units": driver.units}
        self._file.keep_of_device(notes=dict(driver.notes), **changes)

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
            metrics.FAULTS.inc(isinstance(self._latest, Reading))
            metrics.CONNECTED.set(0)
            self._latest = fault
            self.close()
            raise fault from None

    def _explain(self, error: Exception) -> OculoError:
        where, advice = self._driver.url, self._driver.advice
        if isinstance(error, OculoError):
            message = str(error)
        elif isinstance(error, OSError) and error.errno in _PORT_FAULTS:
            message = f"The port of {where} {_PORT_FAULTS[error.errno]}"
        elif isinstance(error, OSError):
            message = f"The head at {where} does not answer ({error.strerror or error}). {advice}"
        else:
            message = f"The driver for {where} failed with {type(error).__name__}. {advice}"
        return OculoError(message, Code.NO_MOTOR)
