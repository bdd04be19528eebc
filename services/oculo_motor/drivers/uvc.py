"""USB cameras that pan, tilt and zoom themselves.

UVC can't stop a move to a position, and a camera's reading may be only the last command. So a goal is sent
as a run of near ones, and a halt is the end of that run.
"""

import errno
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor.driver import LONGEST_REPLY_S, Driver, Wait, ZoomOptions, ZoomRange, distance
from oculo_motor.drivers.v4l2 import BUSY_PAUSE_S, PAN, TILT, ZOOM, V4l2Control, V4l2Device

STRIDE_S = 0.05
LAG_S = 0.1
"""How far a camera trails its goals."""
ZOOM_S = 1.0
"""For the zoom's whole range."""
PER_DEGREE = 3600


class UvcOptions(ZoomOptions):
    speed: float = Field(default=60, ge=1, le=720)
    """In degrees a second."""


class _Drive:
    """Controls that are read and written together: the pan with the tilt, or the zoom."""

    def __init__(self, device: V4l2Device, controls: Sequence[V4l2Control], rest: Sequence[float]) -> None:
        self._device, self.controls, self._rest = device, controls, rest
        self._sent: Sequence[float] | None = None
        self.underway = False

    def read(self, wait: Wait) -> Sequence[float]:
        """In place of nonsense, the last goal; or else its resting place, since it has just woken."""
        told = self._device.get(self.controls, wait)
        ranges = ((control.low - control.step, control.high + control.step) for control in self.controls)
        if told is None or not all(low <= at <= high for at, (low, high) in zip(told, ranges, strict=True)):
            return self._sent or self._rest
        self._sent = None
        return told

    def glide(self, start: Sequence[float], goal: Sequence[float], seconds: float, wait: Wait) -> None:
        self.underway, begun_s, share, sent = True, time.monotonic(), 0.0, self._nearest(start)
        while share < 1:
            share = min((time.monotonic() - begun_s + STRIDE_S) / max(seconds, STRIDE_S), 1)
            way = self._nearest([old + share * (new - old) for old, new in zip(start, goal, strict=True)])
            if way != sent or share == 1:
                self._send(sent := way, wait)
            wait(STRIDE_S if share < 1 else LAG_S)

    def halt(self) -> None:
        """Sends it to where it is. An idle camera is sent nothing, since its reading may be false."""
        here, deadline_s = self.read(time.sleep), time.monotonic() + LONGEST_REPLY_S
        while self.underway:
            try:
                self._send(self._nearest(here), None)
                self.underway = False
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline_s:
                    raise
                time.sleep(BUSY_PAUSE_S)
                here = self.read(time.sleep)  # Or it would be sent back, once it is free.

    def _nearest(self, values: Sequence[float]) -> list[int]:
        return [control.nearest(value) for control, value in zip(self.controls, values, strict=True)]

    def _send(self, values: list[int], wait: Wait | None) -> None:
        self._device.set(self.controls, values, wait)
        self._sent = values


class Uvc(Driver[UvcOptions]):
    options_type = UvcOptions
    advice = "Check its cable, and that it is awake and out of its privacy mode."
    units = "arc-seconds"
    still_s = 0.4

    def __init__(self, url: DeviceUrl) -> None:
        if sys.platform != "linux":
            raise OculoError("uvc:// works only on Linux.", Code.INVALID)
        if not (url.host or url.path.strip("/")):
            raise OculoError("Name the camera, as in uvc:///dev/video0 or uvc://0.", Code.INVALID)
        number = url.host.isdecimal() and not url.path.strip("/")
        self._path = f"/dev/video{int(url.host)}" if number else url.serial_port
        super().__init__(replace(url, host="", path=self._path))
        self._device: V4l2Device | None = None
        self._lens: tuple[_Drive, ZoomRange] | None = None

    def connect(self) -> None:
        device = self._device = V4l2Device(self._path)
        pan, tilt = device.control(PAN), device.control(TILT)
        if not (pan and tilt):
            raise OculoError(
                f"{self._path} has no absolute pan and tilt, which Oculo needs. `oculo doctor` lists the "
                "cameras here. A conference camera may take VISCA instead."
            )
        self._gimbal = _Drive(device, (pan, tilt), self.options.home or (pan.default, tilt.default))
        probe = max(round((pan.high - pan.low) / 90 / pan.step), 2) * pan.step
        self.axes = _axis(pan, probe), _axis(tilt, probe)
        self._lens = None
        zoom = None if self.options.zoom == "off" else device.control(ZOOM)
        if zoom and (ends := self.options.zoom_range((zoom.low, zoom.high))):
            self._lens = _Drive(device, (zoom,), (zoom.default,)), ends

    def read(self) -> Pose:
        pan, tilt = self._gimbal.read(time.sleep)
        return pan, tilt

    def move(self, goal: Pose, wait: Wait) -> None:
        start = self.read()
        self._gimbal.glide(start, goal, distance(start, goal) / PER_DEGREE / self.options.speed, wait)
        self.await_rest(goal, wait, max(axis.resolution for axis in self.axes) / 2, start=start)
        self._gimbal.underway = False

    def halt(self) -> None:
        self._gimbal.halt()

    def read_zoom(self, wait: Wait) -> float | None:
        if not self._lens:
            return None
        drive, ends = self._lens
        try:
            return ends.share(drive.read(wait)[0])
        except OSError:  # Pan and tilt may work all the same, and `read` notices a camera that has gone.
            return None

    def zoom_to(self, goal: float, wait: Wait) -> None:
        assert self._lens
        drive, ends = self._lens
        start, end = drive.read(wait)[0], drive.controls[0].nearest(ends.number(goal))
        drive.glide([start], [end], ZOOM_S * abs(ends.share(end) - ends.share(start)), wait)
        self.await_zoom(ends.share(end), wait, start=ends.share(start))
        drive.underway = False

    def halt_zoom(self) -> None:
        if self._lens and self._lens[0].underway:
            self._lens[0].halt()

    def close(self) -> None:
        if device := self._device:
            self._device = None
            device.close()


def _axis(control: V4l2Control, probe: int) -> Axis:
    low, high = control.low, control.high
    return Axis(low=low, high=high, probe=probe, max_step=high - low, resolution=control.step)
