"""ONVIF cameras: by AbsoluteMove, by RelativeMove, or by timed pulses of ContinuousMove.

Cameras advertise moves that they don't make. So a mode is on trial until it has been seen to move the
camera, and one that fails its trial gives way to the next. Each mode has its own units.
"""

import logging
import math
import statistics
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from pydantic import Field

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor.driver import Driver, Options, Wait, distance
from oculo_motor.drivers.onvif_session import OnvifLoginRefused, OnvifSession, Refused

Mode = Literal["absolute", "relative", "pulses"]

TOLERANCE = 0.0005
"""About a tenth of a degree, as positions run from -1 to 1."""
TRUST_MOVING_S = 3.0
"""Some cameras tell their position only on arrival, and some say MOVING for ever."""
NEGLIGIBLE_PULSE_S = 0.003
LOGIN_PAUSE_S = 60.0
"""Cameras lock an account after a few wrong passwords in a row."""

# Reckoning drifts, so its travel is wide enough to leave the limits to the camera's end stops.
_AXES: dict[Mode, Axis] = {
    "absolute": Axis(low=-1, high=1, probe=0.02, max_step=2, resolution=0),
    "relative": Axis(low=-1000, high=1000, probe=0.02, max_step=1, resolution=0),
    "pulses": Axis(low=-1000, high=1000, probe=0.1, max_step=5, resolution=0),
}

log = logging.getLogger(__name__)


class OnvifOptions(Options):
    mode: Mode | None = None
    profile: str | None = None
    speed: float = Field(default=0.5, gt=0, le=1)
    """Of the pulses."""


class Onvif(Driver[OnvifOptions]):
    options_type = OnvifOptions
    advice = "Check its address and ONVIF port (often 80, 8000 or 2020), and that ONVIF is on."
    poll_s, start_s, still_s = 0.04, 1.5, 0.4

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        url.require_host()
        self.identity += f" {self.options.profile}"
        self._session: OnvifSession | None = None
        self._refusal: tuple[float, OnvifLoginRefused] | None = None
        self._answers_s: deque[float] = deque(maxlen=5)

    def connect(self) -> None:
        if self._refusal and time.monotonic() < self._refusal[0] + LOGIN_PAUSE_S:
            raise OnvifLoginRefused(str(self._refusal[1]))
        self._session = OnvifSession(self.url)
        try:
            configuration = self._session.open(self.options.profile)
            tells = self._session.status().position is not None
        except OnvifLoginRefused as error:
            self._refusal = time.monotonic(), error
            raise
        offered: dict[Mode, object] = {
            "absolute": tells and configuration.DefaultAbsolutePantTiltPositionSpace,  # ONVIF's spelling.
            # Where nothing would show that it failed, it is only for a camera that offers no more.
            "relative": configuration.DefaultRelativePanTiltTranslationSpace
            and (tells or not configuration.DefaultContinuousPanTiltVelocitySpace),
            "pulses": True,
        }
        modes = [mode for mode in _AXES if offered[mode] and self.notes.get(mode) != "fails"]
        proven = [mode for mode in _AXES if self.notes.get(mode) == "works"]
        self._modes = [self.options.mode] if self.options.mode else proven[:1] or modes
        self._enter_mode()

    def read(self) -> Pose:
        position = self._camera.status().position
        if not (pose := self.reckoned or position):
            raise OculoError(f"The camera at {self.url} tells no position. Try mode=pulses in its URL.")
        return pose

    def move(self, goal: Pose, wait: Wait) -> None:
        mode, start = self._modes[0], self.reckoned or self.read()
        step = goal[0] - start[0], goal[1] - start[1]
        if mode == "pulses":
            # One axis after the other: many cameras ignore the speeds, and some all but one axis.
            for axis in (0, 1):
                self._pulse_to(axis, goal[axis], wait)
            return
        try:
            moved = self._go(goal, wait, start) if mode == "absolute" else self._shift(step, wait, start)
        except Refused as refusal:
            log.warning("%s", refusal)
            moved = False
        if moved:
            self.notes[mode], self._modes = "works", [mode]
        elif distance(start, goal) >= self.axes[0].probe / 2 and self._may_change_units():
            log.warning("The camera ignores %s moves, so %s will be tried", mode, self._modes[1])
            self.notes[self._modes.pop(0)] = "fails"
            self._enter_mode()

    def halt(self) -> None:
        try:
            self._camera.call("Stop", PanTilt=True, Zoom=False)
        except Refused:
            self._camera.call("ContinuousMove", Velocity=_vector((0, 0)))

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.close()

    def _enter_mode(self) -> None:
        mode = self._modes[0]
        self.axes = _AXES[mode], _AXES[mode]
        self.units = {
            "absolute": "ONVIF position",
            "relative": "ONVIF translation",
            "pulses": f"seconds at ONVIF speed {self.options.speed:g}",
        }[mode]
        self.reckoned = None if mode == "absolute" else self.options.home or (0.0, 0.0)

    def _may_change_units(self) -> bool:
        """Limits that the user gave in one mode's units would be no limits in another's."""
        options = self.options
        in_units = options.pan, options.tilt, options.home, options.max_step, options.probe
        return len(self._modes) > 1 and not any(in_units)

    def _go(self, goal: Pose, wait: Wait, start: Pose) -> bool:
        wait(0)
        self._camera.call("AbsoluteMove", Position=_vector(goal))
        self._await(goal, wait, start)
        return distance(self.read(), start) > TOLERANCE

    def _shift(self, step: Pose, wait: Wait, start: Pose) -> bool:
        """Reckoned even where there is a position, since cameras scale translations as they please."""
        before = self._camera.status().position
        wait(0)
        self._camera.call("RelativeMove", Translation=_vector(step))
        self.reckoned = start[0] + step[0], start[1] + step[1]
        self._await(None, wait, before)
        after = self._camera.status().position
        if before and after and distance(before, after) <= TOLERANCE:
            self.reckoned = start
        return self.reckoned != start

    def _await(self, goal: Pose | None, wait: Wait, start: Pose | None) -> None:
        trust_until_s = time.monotonic() + TRUST_MOVING_S

        def position() -> Pose | None:
            status = self._camera.status()
            underway = status.moving and status.position == start and time.monotonic() < trust_until_s
            return None if underway else status.position or (0, 0)

        self.await_rest(goal, wait, TOLERANCE, position, start)

    def _pulse_to(self, axis: int, goal: float, wait: Wait) -> None:
        """No pulse is shorter than the camera takes to answer. A shorter move is the difference of two."""
        shortest_s, start = statistics.median_low(self._answers_s or [0.0]), self._reckoning[axis]
        if abs(goal - start) < max(shortest_s / 8, NEGLIGIBLE_PULSE_S):
            return
        if abs(goal - start) < 0.8 * shortest_s:
            detour = math.copysign(shortest_s, goal - start)
            low, high = sorted((self.options.pan, self.options.tilt)[axis] or (-math.inf, math.inf))
            self._pulse(axis, start - detour if low <= start - detour <= high else goal + detour, wait)
        self._pulse(axis, goal, wait)

    def _pulse(self, axis: int, goal: float, wait: Wait) -> None:
        velocity, pose = [0.0, 0.0], list(self._reckoning)
        seconds = goal - pose[axis]
        velocity[axis] = math.copysign(self.options.speed, seconds)
        wait(0)
        begun_s = self._run((velocity[0], velocity[1]), abs(seconds))
        self._answers_s.append(time.monotonic() - begun_s)
        try:
            wait(max(begun_s + abs(seconds) - time.monotonic(), 0))
        finally:
            pose[axis] += math.copysign(time.monotonic() - begun_s, seconds)
            self.reckoned = pose[0], pose[1]
        self.halt()

    def _run(self, velocity: Pose, seconds: float) -> float:
        """Starts a continuous move, and says when. The camera's own time-out ends it if we die meanwhile."""
        with suppress(Refused):
            begun_s = time.monotonic()
            timeout = timedelta(seconds=math.ceil(seconds + 0.25))  # Many cameras take no fractions.
            self._camera.call("ContinuousMove", Velocity=_vector(velocity), Timeout=timeout)
            return begun_s
        begun_s = time.monotonic()
        self._camera.call("ContinuousMove", Velocity=_vector(velocity))
        return begun_s

    @property
    def _reckoning(self) -> Pose:
        assert self.reckoned
        return self.reckoned

    @property
    def _camera(self) -> OnvifSession:
        if not self._session:
            raise ConnectionError("not connected")
        return self._session


def _vector(pan_tilt: Pose) -> dict[str, dict[str, float]]:
    # Four places keep exponents out of the XML, where some cameras can't read them.
    return {"PanTilt": {"x": round(pan_tilt[0], 4), "y": round(pan_tilt[1], 4)}}
