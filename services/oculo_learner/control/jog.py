"""Turns and zooms a head at an operator's speeds: by driving it, or by small moves if it can't be driven."""

import numpy as np

from oculo.messages.learner import Jog
from oculo_learner.control import zoom
from oculo_learner.control.pursuit.timeline import TICK_S, DrivenHead, Timeline
from oculo_learner.control.saccade import ZOOM_FLICKER, SaccadeController, nearest_goal
from oculo_learner.maps.dynamics import LevelVector
from oculo_learner.vision.coordinates import Array

STEP_S = 0.15
PROBES_PER_S = 10.0
"""The top speed while the map is blank."""
ZOOM_PER_S = 0.4
"""The top speed of a zoom that is moved in steps, as a share of its range."""
LIMIT_AHEAD_S = 0.5


class Jogger:
    """Until the map can tell which way is right and which is up, the motors' own directions stand in."""

    def __init__(self, controller: SaccadeController, head: DrivenHead) -> None:
        self._controller, self._head = controller, head
        self._timeline = Timeline(controller, head)
        self._owed = np.zeros(2)
        """What is still too little for the motors' finest step."""

    def check(self, jog: Jog) -> None:
        if jog.zoom:
            zoom.require(self._timeline.state)

    def tick(self, jog: Jog) -> float:
        """Gives how long that lasts."""
        speeds = self._timeline.state.speeds
        if speeds and (speeds.zoom or not jog.zoom):
            self._timeline.drive(self._levels(jog, np.array([speeds.pan, speeds.tilt, speeds.zoom])))
            return TICK_S
        self.halt()
        self._step(jog)
        return STEP_S

    def halt(self) -> None:
        if self._timeline.levels.any():
            self._timeline.drive(np.zeros(3, np.intp))

    def _velocity(self, jog: Jog) -> Array:
        """In the motors' units a second."""
        shares = np.array([jog.pan, jog.tilt])
        if calibration := self._controller.map.calibration:
            return calibration.motor_units(shares * np.degrees(calibration.width(self._timeline.stance.zoom)))
        return np.asarray(shares * [PROBES_PER_S * axis.probe for axis in self._timeline.state.axes])

    def _levels(self, jog: Jog, tops: LevelVector) -> LevelVector:
        """A speed that was asked for never rounds to none."""
        velocity, stance, dynamics = self._velocity(jog), self._timeline.stance, self._controller.dynamics
        for limit in self._controller.travel.limits:
            ahead = stance.pose[limit.axis] + LIMIT_AHEAD_S * velocity[limit.axis]
            if limit.side * velocity[limit.axis] > 0 and limit.side * (ahead - limit.value) > 0:
                velocity[limit.axis] = 0
        levels = np.ceil(np.abs([*self._shares_of_top(jog, velocity), jog.zoom]) * tops)
        for axis in range(2):
            if dynamics and dynamics.speeds[axis]:
                speeds = dynamics.table(axis, stance.zoom)[-len(dynamics.speeds[axis]) :]
                levels[axis] = 1 + np.argmin(np.abs(speeds - abs(velocity[axis])))
        return np.asarray(levels * np.sign([*velocity, jog.zoom]), np.intp)

    def _shares_of_top(self, jog: Jog, velocity: Array) -> Array:
        """For speeds that have not been learned. The longer the lens, the slower."""
        calibration = self._controller.map.calibration
        power = (calibration and calibration.magnification(self._timeline.stance.zoom)) or 1
        largest = max(abs(jog.pan), abs(jog.tilt))
        return np.asarray(velocity / max(float(np.abs(velocity).max()), 1e-12) * largest / power)

    def _step(self, jog: Jog) -> None:
        head, timeline = self._controller.head, self._timeline
        timeline.note(head.state())
        pose = np.array(timeline.state.pose)
        self._owed += STEP_S * self._velocity(jog)
        goal = nearest_goal(pose + self._owed, pose, self._controller.travel.narrow(timeline.state))
        goal = np.where(self._owed == 0, pose, goal)
        self._owed *= np.abs(self._owed) < [axis.resolution / 2 for axis in timeline.state.axes]
        if np.any(goal != pose):
            timeline.note(head.move((float(goal[0]), float(goal[1])), timeline.state))
        now = timeline.state.zoom or 0
        share = float(np.clip(now + STEP_S * ZOOM_PER_S * jog.zoom, 0, 1))
        if jog.zoom and abs(share - now) > ZOOM_FLICKER:
            timeline.note(head.zoom(share, timeline.state))
