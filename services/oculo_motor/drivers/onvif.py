"""ONVIF cameras: by AbsoluteMove, by RelativeMove, or by timed pulses of ContinuousMove.

Cameras advertise moves that they don't make, and positions that they are not at. So a position is trusted
only once it has followed a small move, and a mode is on trial until it has been seen to move the camera.
One that fails its trial gives way to the next. Each mode has its own units.
"""

import logging
import math
import time
from collections import Counter
from contextlib import suppress
from typing import Literal

from pydantic import Field

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.driver import Driver, Wait, ZoomOptions, distance
from oculo_motor.drivers.onvif_drive import OnvifDrive
from oculo_motor.drivers.onvif_moves import PULSED_AXIS, RELATIVE_AXIS, OnvifMoves, RunsOn
from oculo_motor.drivers.onvif_pulses import Pulses
from oculo_motor.drivers.onvif_seam import Seam
from oculo_motor.drivers.onvif_session import OnvifLoginRefused, OnvifSession, PtzStatus, Refused
from oculo_motor.drivers.onvif_zoom import OnvifZoom
from oculo_motor.drivers.strides import LEVELS, ZOOM_LEVELS

Mode = Literal["absolute", "relative", "pulses"]

LOGIN_PAUSE_S = 60.0
"""Cameras lock an account after a few wrong passwords in a row."""
MOST_FAULTS = 3
"""Moves in a row that may meet a passing fault before their mode fails its trial."""

log = logging.getLogger(__name__)


class OnvifOptions(ZoomOptions):
    mode: Mode | None = None
    profile: str | None = None
    speed: float = Field(default=0.5, gt=0, le=1)
    """Of the pulses. If it is given, it is also the most for a drive."""


class Onvif(Driver[OnvifOptions]):
    """Its notes say whether each mode "works" or "fails", and whether the "position" "follows" or "stays"."""

    options_type = OnvifOptions
    advice = "Check its address and ONVIF port (often 80, 8000 or 2020), and that ONVIF is on."
    default_port = 80
    has_end_stops = slow_to_connect = True
    poll_s, start_s, still_s = 0.04, 1.5, 0.4

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        url.require_host()
        self.identity += f" {self.options.profile}"
        self._session: OnvifSession | None = None
        self._refusal: tuple[float, OnvifLoginRefused] | None = None
        self._mode: Mode | None = None
        self._faults: Counter[str] = Counter()
        self._unseen = 0
        self._seam = Seam()
        self._zoom: OnvifZoom | None = None
        self._just_read: PtzStatus | None = None
        """It holds the zoom too, which saves `read_zoom` a request."""

    def connect(self) -> None:
        if self._refusal and time.monotonic() < self._refusal[0] + LOGIN_PAUSE_S:
            raise OnvifLoginRefused(str(self._refusal[1]))
        self._session = OnvifSession(self.url)
        try:
            self._offer = self._session.open(self.options.profile)
            self._position = self._session.status().position
        except OnvifLoginRefused as error:
            self._refusal = time.monotonic(), error
            raise
        self._pulses = Pulses(self._session, self.options.speed)
        self._moves = OnvifMoves(self, self._session, self._pulses, self._offer)
        capped = "speed" in self.options.model_fields_set
        self._drive = OnvifDrive(self._session, self.options.speed if capped else 1.0)
        self._choose_mode()
        # Cameras with a fixed lens often tell a zoom all the same.
        offer = self._offer.zoom
        ends = self.options.zoom_range(offer.ends if offer.absolute or offer.continuous else None)
        self._zoom = OnvifZoom(self, self._session, self._pulses, offer, ends) if ends else None

    def read(self) -> Pose:
        self._just_read = self._camera.status()
        position = self._just_read.position
        # Only a position that has been proven can brake a drive.
        proven = self.options.mode or self.notes.get("position") == "follows"
        drives = self._mode == "absolute" and self._offer.continuous and proven
        zoom = ZOOM_LEVELS * self._offer.zoom.continuous
        self.speeds = SpeedLevels(pan=LEVELS, tilt=LEVELS, zoom=zoom) if drives else None
        if self.reckoned:
            return self.reckoned
        if not position:
            raise OculoError(f"The camera at {self.url} tells no position. Try mode=pulses in its URL.")
        return self._unwrapped(position)

    def glance(self, wait: Wait) -> Pose | None:
        self._just_read = self._camera.glance(wait)
        position = self._just_read.position
        return self.reckoned or (position and self._unwrapped(position))

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        if self._seam.driven_pan is None and (position := self._camera.latest_position):
            self._seam.driven_pan = position[0]
        self._drive.head = pan, tilt
        self._drive.send(wait)

    def drive_zoom(self, level: int, wait: Wait) -> None:
        self._drive.zoom = level
        self._drive.send(wait)

    def keep_driving(self, travel: tuple[Axis, Axis], wait: Wait) -> None:
        self._drive.keep_up(wait)

    def move(self, goal: Pose, wait: Wait) -> None:
        mode, units, self._seam.driven_pan = self._mode, self.units, None
        if self._position_is_in_doubt() and not self._test_position(wait):
            return
        if self.units != units:
            return  # The goal means nothing in the new units.
        if mode == "pulses":
            self._pulse_to(goal, wait)
        else:
            self._try_mode(goal, wait)

    def halt(self) -> None:
        self._drive.head = 0, 0
        self._camera.halt()

    def read_zoom(self, wait: Wait) -> float | None:
        status, self._just_read = self._just_read, None
        return self._zoom.share(status or self._camera.glance(wait)) if self._zoom else None

    def zoom_to(self, goal: float, wait: Wait) -> None:
        assert self._zoom
        self._zoom.go(goal, wait)

    def halt_zoom(self) -> None:
        if self._drive.zoom:
            self._drive.zoom = 0
            self._camera.halt(zoom=True)
        elif self._zoom:
            self._zoom.halt()

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.close()

    def last_move_unseen(self) -> None:
        self._unseen += 1

    def _unwrapped(self, position: Pose) -> Pose:
        pose = self._seam.unwrap(position, self._offer.space)
        self.axes = self._seam.axes(position, self._offer.space)
        return pose

    def _modes(self) -> list[Mode]:
        """Those that are left to try, best first."""
        if self.options.mode:
            return [self.options.mode]
        offer, position = self._offer, None if self.notes.get("position") == "stays" else self._position
        offered: dict[Mode, bool] = {
            "absolute": offer.absolute and position is not None and offer.space.holds(position),
            # Where nothing would show that it failed, it is only for a camera that offers no more.
            "relative": offer.relative and (position is not None or not offer.continuous),
            "pulses": True,
        }
        proven = [mode for mode in offered if self.notes.get(mode) == "works"]
        return proven[:1] or [mode for mode in offered if offered[mode] and self.notes.get(mode) != "fails"]

    def _choose_mode(self) -> None:
        if (mode := self._modes()[0]) == self._mode:
            return
        self._mode = mode
        self.units = {
            "absolute": "ONVIF position",
            "relative": "ONVIF translation",
            "pulses": f"seconds at ONVIF speed {self.options.speed:g}",
        }[mode]
        self.reckoned = None if mode == "absolute" else self.options.home or (0.0, 0.0)
        self.axes = (PULSED_AXIS, PULSED_AXIS) if mode == "pulses" else (RELATIVE_AXIS, RELATIVE_AXIS)
        if mode == "absolute":
            self.axes = self._seam.axes(self._position or (0, 0), self._offer.space)

    @property
    def _units_are_fixed(self) -> bool:
        """Limits that the user gave in one mode's units would be no limits in another's."""
        options = self.options
        return any((options.mode, options.pan, options.tilt, options.home, options.max_step, options.probe))

    def _position_is_in_doubt(self) -> bool:
        if self.options.mode or self._position is None:
            return False
        if self.notes.get("position") == "stays":
            # Either it has changed since, or the pulses do nothing and so proved nothing.
            changed = self._camera.status().position not in (None, self._position)
            return not self._units_are_fixed and (changed or (self._unseen == 2 and self._offer.relative))
        if "position" in self.notes or "works" in self.notes.values():
            return False
        return self._mode == "absolute" or (self._mode == "relative" and self._offer.continuous)

    def _test_position(self, wait: Wait) -> bool:
        """By a small move that does not depend on it, since a false one would send the camera anywhere.

        False if a passing fault has left the question open.
        """
        space, by_pulse = self._offer.space, self._unseen != 2
        self._unseen += not by_pulse
        middle = sum(self.options.pan or (space.low[0], space.high[0])) / 2
        way = 1 if self._position and self._position[0] <= middle else -1
        try:
            if not (follows := self._moves.nudge(way, wait, by_pulse)) or self._mode != "absolute":
                follows |= self._moves.nudge(-way, wait, by_pulse)
        except Refused as refusal:
            if self._is_passing(refusal, "position"):
                return False
            follows = by_pulse  # No other move could show it, or move the camera at all.
        if not follows and self._units_are_fixed:
            raise OculoError(
                f"The camera at {self.url} tells the same position wherever it turns, so the numbers in its "
                "URL would mean nothing. Remove them, or give a mode= with them."
            )
        if not follows:
            log.warning("The camera's position does not follow its moves, so it will not be moved by that")
        self.notes["position"] = "follows" if follows else "stays"
        self._position = self._camera.status().position or self._position
        if self._mode not in self._modes() and self._units_are_fixed:
            raise OculoError(f"The camera at {self.url} is outside its own range. Give a mode= in its URL.")
        self._choose_mode()
        return True

    def _is_passing(self, refusal: Refused, trial: str) -> bool:
        log.warning("%s", refusal)
        self._faults[trial] += 1
        return not refusal.lasting and self._faults[trial] < MOST_FAULTS

    def _try_mode(self, goal: Pose, wait: Wait) -> None:
        assert self._mode
        mode, start = self._mode, self.reckoned or self.read()
        go = self._go_absolute if mode == "absolute" else self._go_relative
        try:
            if go(goal, wait, start):
                self.notes[mode] = "works"
                return
            failed = distance(start, goal) >= self.axes[0].probe / 2
        except Refused as refusal:
            failed = not self._is_passing(refusal, mode)
        except RunsOn:
            if self._units_are_fixed:
                raise
            failed, self.notes[mode] = True, "fails"
        if failed and self.notes.get(mode) != "works" and not self._units_are_fixed:
            self.notes[mode] = "fails"
            self._choose_mode()
            log.warning("The camera does not obey %s moves, so %s will be tried", mode, self._mode)

    def _go_absolute(self, goal: Pose, wait: Wait, start: Pose) -> bool:
        space, before = self._offer.space, (start[0] - self._seam.offset, start[1])
        pan = goal[0] - self._seam.offset
        if not space.low[0] <= pan <= space.high[0]:
            pan = self._cross_seam(pan, goal[1], wait)
        self._moves.absolute((pan, goal[1]), wait)
        return self._moves.has_left(before)

    def _cross_seam(self, pan: float, tilt: float, wait: Wait) -> float:
        """Gives the pan to go on to. Sent straight there, a camera might go the long way round."""
        space = self._offer.space
        way = 1 if pan > space.high[0] else -1
        edge = (space.high if way > 0 else space.low)[0] - 2 * way * space.tolerance
        self._moves.absolute((edge, tilt), wait)
        if abs(self.read()[0] - self._seam.offset - edge) > space.probe / 2:
            return edge
        with suppress(Refused):
            self._moves.nudge(way, wait)
        if abs(self.read()[0] - self._seam.offset - edge) < space.span / 2:
            self._seam.is_end_stop = True
            return edge
        self._seam.offset += way * space.span
        return pan - way * space.span

    def _go_relative(self, goal: Pose, wait: Wait, start: Pose) -> bool:
        """Reckoned even where there is a position, since cameras scale translations as they please."""
        before = None if self.notes.get("position") == "stays" else self._camera.status().position
        self.reckoned = goal
        try:
            self._moves.relative((goal[0] - start[0], goal[1] - start[1]), wait, before)
        except Refused:
            self.reckoned = start
            raise
        if before and not self._moves.has_left(before):
            self.reckoned = start
        return self.reckoned != start

    def _pulse_to(self, goal: Pose, wait: Wait) -> None:
        """One axis after the other: many cameras ignore the speeds, and some all but one axis."""
        assert self.reckoned
        pose = list(self.reckoned)
        for axis, limits in enumerate((self.options.pan, self.options.tilt)):
            for leg in self._pulses.legs(pose[axis], goal[axis], limits):
                seconds = leg - pose[axis]
                try:
                    self._pulses.pulse(axis, seconds, wait)
                finally:
                    pose[axis] += math.copysign(self._pulses.ran_s, seconds)
                    self.reckoned = pose[0], pose[1]

    @property
    def _camera(self) -> OnvifSession:
        if not self._session:
            raise ConnectionError("not connected")
        return self._session
