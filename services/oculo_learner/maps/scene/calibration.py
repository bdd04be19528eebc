"""A scene map's geometry in the terms that people use: degrees, and magnification."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oculo_learner.maps.base import Lens
from oculo_learner.maps.observations import Stance
from oculo_learner.maps.scene.belief import Belief
from oculo_learner.maps.scene.geometry import ANGLES, LOG_POWER, STATE_SIZE
from oculo_learner.vision.coordinates import VIEW_PX, Array, Retina

_ZOOMS = np.linspace(0, 1, 501)


@dataclass(frozen=True)
class SceneCalibration:
    belief: Belief

    def magnification(self, zoom: float) -> float | None:
        return float(self.belief.geometry.power(zoom)) if self.belief.knows(0, zoom) else None

    def zoom_for(self, magnification: float) -> float:
        powers = np.maximum.accumulate(self.belief.geometry.power(_ZOOMS))
        return float(np.interp(np.log(magnification), np.log(powers), _ZOOMS))

    def field_of_view_deg(self, retina: Retina, stance: Stance) -> Array | None:
        if not self.belief.knows(stance.zoom):
            return None
        geometry, edges = self.belief.geometry, np.diag(retina.half_size)
        one, other = (geometry.rays(side * edges, geometry.state(stance)) for side in (1, -1))
        return np.asarray(np.degrees(np.arccos(one[:, 2]) + np.arccos(other[:, 2])))

    def degrees(self, start: Stance, end: Stance) -> Array:
        return np.asarray(np.degrees(self._wiring @ (self.angles(end) - self.angles(start))))

    def goal(self, start: Stance, degrees: Array, now: Stance) -> Array:
        return self.goal_at(self.angles(start) + np.radians(degrees) @ self._wiring, now)

    def motor_units(self, degrees: Array) -> Array:
        return np.asarray(np.radians(degrees) @ self._wiring / self.gains)

    def lens(self, zoom: float) -> Lens | None:
        if not self.belief.knows(zoom):
            return None
        geometry = self.belief.geometry
        state = geometry.state(Stance.at((0, 0), zoom))
        centre, near = geometry.points(np.array([(0, 0, 1), (1e-4, 1e-4, 1)]), state)
        return Lens(centre, (near - centre) / 1e-4, lambda points: geometry.rays(points, state))

    @property
    def gains(self) -> Array:
        return self.belief.geometry.gains

    def angles(self, stance: Stance) -> Array:
        return self.belief.geometry.state(stance)[ANGLES]

    def goal_at(self, angles: Array, now: Stance) -> Array:
        return self.belief.geometry.goals(angles, now)

    def bearings(self, points: Array, angles: Array, zoom: float) -> Array:
        geometry = self.belief.geometry
        state = np.r_[angles, geometry.state(Stance.at((0, 0), zoom))[LOG_POWER:]]
        return geometry.bearings(points, state) if len(points) else points

    def width(self, zoom: float) -> float:
        return VIEW_PX / float(self.belief.geometry.focal_px(zoom))

    def rates_px(self, zoom: float) -> Array:
        return self.gains * VIEW_PX / self.width(zoom)

    def shifts_px(self, stance: Stance) -> Array:
        geometry, state = self.belief.geometry, self.belief.geometry.state(stance)
        starts = np.array([state, state])
        return geometry.moved(np.zeros((2, 1, 2)), starts, starts + 1e-3 * np.eye(2, STATE_SIZE))[:, 0] / 1e-3

    @cached_property
    def _wiring(self) -> Array:
        """[right and up, axis]: which axis turns the view each way, and with which sign."""
        shifts = self.shifts_px(self.belief.turns[-1].end)
        upright = abs(shifts[0, 0] * shifts[1, 1]) > abs(shifts[0, 1] * shifts[1, 0])
        return np.asarray(np.sign(shifts * (-1, 1)).T * (np.eye(2) if upright else 1 - np.eye(2)))
