"""USB cameras that pan, tilt and zoom themselves.

UVC can't stop a move to a position, and a camera's reading may be only the last command. So a goal is sent
as a run of near ones, and a halt is the end of that run. A drive is such a run too, unless the
camera has speed controls that its position is seen to follow.
"""

import errno
import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.driver import LONGEST_REPLY_S, Driver, Wait, ZoomOptions, ZoomRange, distance
from oculo_motor.drivers.strides import LEVELS, ZOOM_LEVELS, Strides, pace, reachable, zoom_pace
from oculo_motor.drivers.v4l2 import (
    BUSY_PAUSE_S,
    PAN,
    PAN_SPEED,
    TILT,
    TILT_SPEED,
    ZOOM,
    V4l2Control,
    V4l2Device,
)

STRIDE_S = 0.05
LAG_S = 0.1
"""How far a camera trails its goals."""
ZOOM_S = 1.0
"""For the zoom's whole range."""
PER_DEGREE = 3600
TRIAL_S, TRIAL_TOP_S = 1.0, 0.05
"""Speed controls fail their trial if no motion shows in this long, worth this long at their top speed."""

log = logging.getLogger(__name__)


class UvcOptions(ZoomOptions):
    speed: float = Field(default=60, ge=1, le=720)
    """In degrees a second."""


class _PositionControls:
    """Controls that are read and written together: the pan with the tilt, or the zoom."""

    def __init__(self, device: V4l2Device, controls: Sequence[V4l2Control], rest: Sequence[float]) -> None:
        self._device, self.controls, self._rest = device, controls, rest
        self._sent: Sequence[float] | None = None
        self.underway = False
        self.strides: Strides | None = None
        self._strode: list[int] = []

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

    def run(self, velocity: Sequence[float], wait: Wait) -> None:
        if not self.strides:
            self.strides = Strides(self.read(wait))
            self._strode = self._nearest(self.strides.goal)
        self.strides.velocity = velocity

    def stride(self, limits: Sequence[Pose], wait: Wait) -> None:
        if self.strides and (way := self._nearest(self.strides.step(limits))) != self._strode:
            self.underway = True
            self._send(way, wait)
            self._strode = way

    def halt(self) -> None:
        """Sends it to where it is. An idle camera is sent nothing, since its reading may be false."""
        self.strides = None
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


class _SpeedControls:
    """Those of pan and tilt, in the maker's units."""

    def __init__(self, device: V4l2Device, controls: Sequence[V4l2Control]) -> None:
        self._device, self._controls = device, controls
        self.tops = [min(control.high, -control.low) for control in controls]
        """Older kernels say that the lowest is -1, and take no lower."""
        self.levels = 0, 0
        self._ran_s = self._top_s = self._counted_s = 0.0

    def set(self, levels: tuple[int, int], wait: Wait) -> None:
        self._count()
        self.levels = levels
        speeds = (
            max(abs(level), round(top * abs(pace(level)))) * (1 if level > 0 else -1)
            for level, top in zip(levels, self.tops, strict=True)
        )
        pairs = zip(self._controls, speeds, strict=True)
        self._device.set(self._controls, [speed and control.nearest(speed) for control, speed in pairs], wait)

    def should_have_moved(self) -> bool:
        self._count()
        return self._ran_s > TRIAL_S and self._top_s > TRIAL_TOP_S

    def _count(self) -> None:
        now_s, level = time.monotonic(), max(map(abs, self.levels))
        self._ran_s += bool(level) * (now_s - self._counted_s)
        self._top_s += pace(level) * (now_s - self._counted_s)
        self._counted_s = now_s


class Uvc(Driver[UvcOptions]):
    """Its note "speed" says whether the position "follows" the speed controls, or "stays"."""

    options_type = UvcOptions
    advice = "Check its cable, and that it is awake and out of its privacy mode."
    units = "arc-seconds"
    still_s = 0.4
    speeds, has_end_stops = SpeedLevels(pan=LEVELS, tilt=LEVELS, zoom=ZOOM_LEVELS), True

    def __init__(self, url: DeviceUrl) -> None:
        if sys.platform != "linux":
            raise OculoError("uvc:// works only on Linux.", Code.INVALID)
        if not (url.host or url.path.strip("/")):
            raise OculoError("Name the camera, as in uvc:///dev/video0 or uvc://0.", Code.INVALID)
        number = url.host.isdecimal() and not url.path.strip("/")
        self._path = f"/dev/video{int(url.host)}" if number else url.serial_port
        super().__init__(replace(url, host="", path=self._path))
        self._device: V4l2Device | None = None
        self._lens: tuple[_PositionControls, ZoomRange] | None = None
        self._speed_controls: _SpeedControls | None = None
        self._tried_from: Pose | None = None

    def connect(self) -> None:
        device = self._device = V4l2Device(self._path)
        pan, tilt = device.control(PAN), device.control(TILT)
        if not (pan and tilt):
            raise OculoError(
                f"{self._path} has no absolute pan and tilt, which Oculo needs. `oculo doctor` lists the "
                "cameras here. A conference camera may take VISCA instead."
            )
        self._gimbal = _PositionControls(
            device, (pan, tilt), self.options.home or (pan.default, tilt.default)
        )
        probe = max(round((pan.high - pan.low) / 90 / pan.step), 2) * pan.step
        self.axes = _axis(pan, probe), _axis(tilt, probe)
        found = [control for number in (PAN_SPEED, TILT_SPEED) if (control := device.control(number))]
        controls = _SpeedControls(device, found)
        self._speed_controls = controls if len(found) == 2 and min(controls.tops) >= LEVELS else None
        # A cap in degrees a second means nothing in the maker's units.
        capped = "speed" in self.options.model_fields_set
        self.runs_on = bool(self._speed_controls) and not capped and self.notes.get("speed") != "stays"
        self._lens = None
        zoom = None if self.options.zoom == "off" else device.control(ZOOM)
        if zoom and (ends := self.options.zoom_range((zoom.low, zoom.high))):
            self._lens = _PositionControls(device, (zoom,), (zoom.default,)), ends

    def read(self) -> Pose:
        return self.glance(time.sleep)

    def move(self, goal: Pose, wait: Wait) -> None:
        start = self.read()
        self._gimbal.glide(start, goal, distance(start, goal) / PER_DEGREE / self.options.speed, wait)
        self.await_rest(goal, wait, max(axis.resolution for axis in self.axes) / 2, start=start)
        self._gimbal.underway = False

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        if self._speed_controls and self.runs_on:
            self._tried_from = self._tried_from or self.read()
            self._speed_controls.set((pan, tilt), wait)
        else:
            self._gimbal.run([pace(level) * self.options.speed * PER_DEGREE for level in (pan, tilt)], wait)

    def drive_zoom(self, level: int, wait: Wait) -> None:
        assert self._lens
        lens, ends = self._lens
        lens.run([zoom_pace(level) * (ends.longest - ends.widest) / ZOOM_S], wait)

    def keep_driving(self, travel: tuple[Axis, Axis], wait: Wait) -> None:
        if self._speed_controls and any(self._speed_controls.levels) and "speed" not in self.notes:
            self._try_speed_controls(self._speed_controls, wait)
        self._gimbal.stride(reachable(travel), wait)
        if self._lens:
            lens, ends = self._lens
            lens.stride([(min(ends), max(ends))], wait)

    def glance(self, wait: Wait) -> Pose:
        pan, tilt = self._gimbal.read(wait)
        return pan, tilt

    def halt(self) -> None:
        if self._speed_controls and self.runs_on:
            self._speed_controls.set((0, 0), time.sleep)
        self._tried_from = None
        self._gimbal.halt()

    def read_zoom(self, wait: Wait) -> float | None:
        if not self._lens:
            return None
        lens, ends = self._lens
        try:
            return ends.share(lens.read(wait)[0])
        except OSError:  # Pan and tilt may work all the same, and `read` notices a camera that has gone.
            return None

    def zoom_to(self, goal: float, wait: Wait) -> None:
        assert self._lens
        lens, ends = self._lens
        start, end = lens.read(wait)[0], lens.controls[0].nearest(ends.number(goal))
        lens.glide([start], [end], ZOOM_S * abs(ends.share(end) - ends.share(start)), wait)
        self.await_zoom(ends.share(end), wait, start=ends.share(start))
        lens.underway = False

    def halt_zoom(self) -> None:
        if self._lens and (self._lens[0].underway or self._lens[0].strides):
            self._lens[0].halt()

    def close(self) -> None:
        if device := self._device:
            self._device = None
            device.close()

    def _try_speed_controls(self, controls: _SpeedControls, wait: Wait) -> None:
        if self.read() != self._tried_from:
            self.notes["speed"] = "follows"
        elif controls.should_have_moved():
            log.warning("The camera's position does not follow its speed controls, so it is driven by steps")
            levels = controls.levels
            controls.set((0, 0), time.sleep)
            self.notes["speed"], self.runs_on = "stays", False
            self.drive(*levels, wait)


def _axis(control: V4l2Control, probe: int) -> Axis:
    low, high = control.low, control.high
    return Axis(low=low, high=high, probe=probe, max_step=high - low, resolution=control.step)
