"""A driven head's readings, commands and frames, all on the learner's own clock."""

import math
from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.camera import Detections
from oculo.messages.motor import MotorState, Pose
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.dynamics import LevelVector
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array, Retina

READINGS_KEPT = 256
TICK_S = 0.085
"""The least time between two turns of the loop, which bounds the traffic on the robot's link."""
FRAME_WAIT_S = 0.05
CLOCK_CREEP = 1e-3
"""How fast two clocks may run apart."""


class DrivenHead(Protocol):
    def now_s(self) -> float: ...

    def wait(self, seconds: float) -> None: ...

    def drive(self, velocity: Pose, zoom: float, planned_from: MotorState) -> MotorState: ...

    def detect(self, detector: str | None, after: int | None, wait_s: float) -> Detections: ...


class Glimpse(NamedTuple):
    """One new frame."""

    detections: Detections
    time_s: float
    """When it arrived."""
    drift: Array
    """How far the whole picture has slid so far."""


class _ClockOffset:
    """Ours less another machine's, by the answer that came quickest."""

    def __init__(self) -> None:
        self.seconds = math.inf
        self._noted_s = 0.0

    def note(self, now_s: float, theirs_s: float) -> None:
        crept_s, self._noted_s = self.seconds + CLOCK_CREEP * (now_s - self._noted_s), now_s
        # After a restart, or a machine's sleep, the other clock is a new one.
        self.seconds = now_s - theirs_s if now_s - theirs_s > crept_s + 2 else min(crept_s, now_s - theirs_s)


class Timeline:
    def __init__(self, controller: SaccadeController, head: DrivenHead) -> None:
        self._controller, self._head = controller, head
        self._motor_clock, self._camera_clock = _ClockOffset(), _ClockOffset()
        self._readings: deque[tuple[float, ...]] = deque(maxlen=READINGS_KEPT)
        self._frame: int | None = None
        self._ticked_s = head.now_s() - TICK_S
        self.levels: LevelVector = np.zeros(3, np.intp)
        self.note(controller.head.state(fresh=True))

    @property
    def stance(self) -> Stance:
        assert self._controller.stance
        return self._controller.stance

    def note(self, state: MotorState) -> None:
        self.state = state
        self._motor_clock.note(self._head.now_s(), state.clock_s)
        stance = (self._controller.stance or Stance.at(state.pose)).moved_to(state.pose)
        self._controller.stance = stance = stance.zoomed_to(state.zoom or 0)
        read_s = state.read_s + self._motor_clock.seconds
        if not self._readings or read_s > self._readings[-1][0] + 1e-3:
            calibration = self._controller.map.calibration
            angles = calibration.angles(stance) if calibration else (0, 0)
            self._readings.append((read_s, *stance.pose, stance.zoom, *angles))
        self.readings = np.array(self._readings)
        """[reading, (time, pan, tilt, zoom, pan's true angle, tilt's)], oldest first."""

    def at(self, time_s: float) -> Array:
        """A reading as it would have been then, less its time."""
        return np.array([np.interp(time_s, self.readings[:, 0], column) for column in self.readings.T[1:]])

    def glimpse(self, detector: str | None) -> Glimpse | None:
        """Paces the loop. None if no new frame has come."""
        self._head.wait(self._ticked_s + TICK_S - self._head.now_s())
        found = self._head.detect(detector, self._frame, FRAME_WAIT_S)
        self._ticked_s = self._head.now_s()
        self._camera_clock.note(self._ticked_s, found.time_s + found.age_s)
        is_new, self._frame = found.number != self._frame, found.number
        drift = np.divide(found.drift_px, Retina(found.width, found.height).scale)
        return Glimpse(found, found.time_s + self._camera_clock.seconds, drift) if is_new else None

    def drive(self, levels: LevelVector) -> float:
        """Gives the time at which it was sent."""
        speeds, sent_s = self.state.speeds, self._head.now_s()
        if speeds is None:
            raise OculoError("The head can no longer be driven at a speed.", Code.NO_MOTOR)
        pan, tilt, zoom = np.clip(
            levels / np.array([speeds.pan, speeds.tilt, speeds.zoom or 1]), -1, 1
        ).tolist()
        try:
            self.note(self._head.drive((pan, tilt), zoom, self.state))
        except OculoError as error:
            if error.code != Code.EXPIRED:
                raise
            self.note(self._controller.head.state())  # Somebody has zoomed, or an answer was slow.
            self.note(self._head.drive((pan, tilt), zoom, self.state))
        self.levels = levels
        return sent_s
