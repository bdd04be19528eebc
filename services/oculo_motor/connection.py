"""The connection to a device: reconnects its driver, applies its limits, and saves its pose."""

import errno
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor import guard, metrics
from oculo_motor.driver import STILL, Driver, DriveRefused, Interrupted, Levels, Wait
from oculo_motor.state_file import StateFile
from oculo_motor.watchdog import Watchdog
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
    read_s: float
    speeds: SpeedLevels | None
    limits: tuple[tuple[float, float], ...]
    """What a drive of pan, tilt and zoom must be braked before."""


class Connection:
    """One thread at a time may call the methods. Any thread may ask for `reading`, which never waits."""

    def __init__(
        self, driver: Driver[Any], file: StateFile, clock: Callable[[], float], watchdog: Watchdog | None
    ) -> None:
        self._driver, self._file, self._clock, self._watchdog = driver, file, clock, watchdog
        self._latest: Reading | OculoError = OculoError("The motor is starting. Try again.", Code.NO_MOTOR)
        self._connected = False
        self._inquiries = ZoomInquiries()
        self.halt_owed = file.device.moving
        """Any thread may set it. It is cleared once the device has confirmed a halt."""
        self.levels = STILL
        """What the device may be moving at."""
        self.driven = False
        """Set by a drive. Until it is cleared the disk says that a halt is owed, and is left alone."""
        self._drives = self._drives_zoom = True
        """False once the device has refused, until it is connected again."""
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
            asked_s, pose = self._clock(), driver.read()
            read_s = (asked_s + self._clock()) / 2
            self._zoom(self._yield_to_halt)
            reading = self._reading_of(pose, read_s)
            if not self.driven:
                self._remember(moving=False)
        if isinstance(self._latest, OculoError):
            log.info("The head at %s answers", driver.url)
        self._latest = reading
        metrics.CONNECTED.set(1)

    def refresh_briefly(self, wait: Wait) -> None:
        """Reads pose and zoom, until `wait` raises. A failure is left for `refresh` to find."""
        with suppress(OSError, OculoError):
            before, asked_s = self.reading, self._clock()
            if pose := self._driver.glance(wait):
                self._latest = before = replace(before, pose=pose, read_s=(asked_s + self._clock()) / 2)
            if before.zoom is not None and (told := self._driver.read_zoom(wait)) is not None:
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

    def drive(self, levels: Levels, wait: Wait) -> None:
        """Tells the device what has changed."""
        driver, before = self._driver, self.levels
        if any(levels):
            if not self.driven:
                self._remember(
                    centre=self._centre(self.reading.pose) if driver.cautious else None, moving=True
                )
                self.driven = True
            if self._watchdog and driver.runs_on:
                self._watchdog.arm()
        with self._halting_on_failure():
            wait(0)
            self.levels = levels if any(levels) else before
            if levels[:2] != before[:2]:
                self._drive_head(levels[0], levels[1], wait)
            if levels[2] != before[2]:
                self._drive_zoom(levels[2], wait)
        if not any(levels):
            self._note_halted()

    def glance(self, wait: Wait) -> bool:
        """As `refresh`, around a drive. False if the device declines to tell its pose."""
        driver, before = self._driver, self.reading
        with self._halting_on_failure(but_for=Interrupted) if self.driven else self._watching():
            if self.halt_owed:
                self._halt()
            if any(self.levels):
                with suppress(DriveRefused):  # If that lasts, the next change of level finds it.
                    driver.keep_driving(before.axes, wait)
            asked_s = self._clock()
            if not (pose := driver.glance(wait)):
                return False
            self._latest = self._reading_of(pose, (asked_s + self._clock()) / 2)
            # A camera that ignores the inquiry would hold up the readings.
            if before.zoom is not None and (zoom := self._zoom(wait)) != before.zoom:
                self._latest = replace(self._latest, zoom=zoom)
        return True

    def give_up_driving(self, reason: str) -> None:
        log.warning("The head at %s %s, so it will not be driven at a speed", self._driver.url, reason)
        self._drives = False
        self._latest = replace(self.reading, speeds=None)

    def close(self) -> None:
        self._connected = False
        with suppress(OSError):
            self._driver.close()

    def _carry_out(self, motion: Callable[[], None], wait: Wait) -> None:
        try:
            with self._halting_on_failure():
                wait(0)
                motion()
        except Interrupted:
            with suppress(OculoError):
                self.refresh()
            raise
        self.refresh()

    @contextmanager
    def _halting_on_failure(self, but_for: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        with self._watching():
            try:
                yield
            except Exception as error:
                if not isinstance(error, but_for):
                    self.halt_owed = True
                    with suppress(OSError, OculoError):
                        self._halt()
                    self._remember()
                raise

    def _drive_head(self, pan: int, tilt: int, wait: Wait) -> None:
        try:
            self._driver.drive(pan, tilt, wait) if pan or tilt else self._driver.halt()
        except DriveRefused:
            self.give_up_driving("refuses a drive")
            raise Interrupted("The head refuses to be driven at a speed.", Code.INVALID) from None

    def _drive_zoom(self, level: int, wait: Wait) -> None:
        try:
            self._driver.drive_zoom(level, wait) if level else self._driver.halt_zoom()
        except DriveRefused:
            self._drives_zoom = False
            self._latest = replace(self.reading, speeds=self._speeds())
            raise Interrupted("The head's zoom refuses to be driven at a speed.", Code.INVALID) from None

    def _reading_of(self, pose: Pose, read_s: float) -> Reading:
        driver, options, free = self._driver, self._driver.options, (-math.inf, math.inf)
        axes = guard.travel(driver.axes, options, driver.cautious, self._centre(pose))
        limits = [
            (axis.low, axis.high) if driver.runs_on and (given or not driver.has_end_stops) else free
            for axis, given in zip(axes, (options.pan, options.tilt), strict=True)
        ]
        limits.append((-math.inf, 1.0) if driver.runs_on else free)  # A digital zoom may lie beyond.
        return Reading(pose, driver.units, axes, self._inquiries.zoom, read_s, self._speeds(), tuple(limits))

    def _speeds(self) -> SpeedLevels | None:
        if not ((speeds := self._driver.speeds) and self._drives and self._driver.options.drive):
            return None
        zooms = self._drives_zoom and self._inquiries.zoom is not None
        return speeds if zooms else speeds.model_copy(update={"zoom": 0})

    def _note_halted(self) -> None:
        self.levels = STILL
        if self._watchdog:
            self._watchdog.disarm()

    def _halt(self) -> None:
        self._driver.halt()
        if self._inquiries.ever_told or self._zoom(time.sleep) is not None:
            self._driver.halt_zoom()
        self.halt_owed = False
        self._note_halted()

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
        self._connected = self._drives = self._drives_zoom = True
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
