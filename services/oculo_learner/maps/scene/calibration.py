"""A scene map's geometry in the terms that people use: degrees, and magnification."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oculo_learner.maps.observations import Stance
from oculo_learner.maps.scene.belief import Belief
from oculo_learner.maps.scene.geometry import ANGLES
from oculo_learner.vision.coordinates import Array, Retina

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
        geometry = self.belief.geometry
        return np.asarray(np.degrees(self._wiring @ (geometry.state(end) - geometry.state(start))[ANGLES]))

    def goal(self, start: Stance, degrees: Array, now: Stance) -> Array:
        geometry = self.belief.geometry
        return geometry.goals(geometry.state(start)[ANGLES] + np.radians(degrees) @ self._wiring, now)

    @cached_property
    def _wiring(self) -> Array:
        """[right and up, axis]: which axis turns the view each way, and with which sign."""
        geometry, level = self.belief.geometry, np.zeros(5)
        shifts = np.array(
            [geometry.moved(np.zeros((1, 2)), level, turned)[0] for turned in 0.01 * np.eye(2, 5)]
        )
        upright = abs(shifts[0, 0] * shifts[1, 1]) > abs(shifts[0, 1] * shifts[1, 0])
        return np.asarray(np.sign(shifts * (-1, 1)).T * (np.eye(2) if upright else 1 - np.eye(2)))
