"""The two motors in time: finite speed, end stops and play in the gears."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oculo_sim.rig import Array, Rig


@dataclass(frozen=True)
class _Motion:
    start_s: float
    motor_deg: Array
    camera_deg: Array
    goal_deg: Array
    speed_deg_s: Array
    play_deg: float

    def motor_at(self, time_s: float) -> Array:
        reach_deg = self.speed_deg_s * max(time_s - self.start_s, 0)
        return self.motor_deg + np.clip(self.goal_deg - self.motor_deg, -reach_deg, reach_deg)

    def camera_at(self, time_s: float) -> Array:
        motor_deg = self.motor_at(time_s)
        return np.clip(self.camera_deg, motor_deg - self.play_deg / 2, motor_deg + self.play_deg / 2)


class Gimbal:
    """Remembers its latest motions, so that a delayed stream can show where the camera was."""

    def __init__(self) -> None:
        zero = np.zeros(2)
        self._motions = deque([_Motion(0.0, zero, zero, zero, np.ones(2), 0.0)], maxlen=64)

    def go(self, rig: Rig, goal_deg: ArrayLike, now_s: float, speed_deg_s: ArrayLike | None = None) -> None:
        goal = np.clip(np.asarray(goal_deg, float), np.negative(rig.travel_deg), rig.travel_deg)
        speed = np.maximum(np.abs(rig.speed_deg_s if speed_deg_s is None else speed_deg_s), 1e-9) * np.ones(2)
        motor, camera = self.motor_deg(now_s), self.camera_deg(now_s)
        while self._motions[-1].start_s > now_s:  # This one overtakes them.
            self._motions.pop()
        self._motions.append(_Motion(now_s, motor, camera, goal, speed, rig.backlash_deg))

    def motor_deg(self, time_s: float) -> Array:
        """What the encoders read."""
        return self._motion(time_s).motor_at(time_s)

    def camera_deg(self, time_s: float) -> Array:
        """Where the camera really points."""
        return self._motion(time_s).camera_at(time_s)

    def arrival_s(self) -> float:
        last = self._motions[-1]
        return last.start_s + float(np.max(np.abs(last.goal_deg - last.motor_deg) / last.speed_deg_s))

    def _motion(self, time_s: float) -> _Motion:
        motions = list(self._motions)
        return next((motion for motion in reversed(motions) if motion.start_s <= time_s), motions[0])
