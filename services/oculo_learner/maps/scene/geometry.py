"""The one smooth function that all of a scene map's fields share: some lens, on some pan-tilt mount.

A free-form map would need many moves to find out how a shift's cost changes with tilt. Knowing only that
the camera turns about two axes, fourteen numbers cover any lens and mount, and six moves find them.
Rays have x to the right, y down and z ahead. Angles are in radians.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import HALF_DIAGONAL_PX, Array, length

LOG_FOCAL = 0
PERSPECTIVE = 1  # 1 is a pinhole, and 0 an equidistant fisheye.
DISTORTION = slice(2, 4)
LOG_ASPECT = 4
CENTRE = slice(5, 7)
CENTRE_X = 5
ROLL, YAW, PITCH = 7, 8, 9
LOG_GAIN = slice(10, 12)  # Radians for each motor unit.
BACKLASH = slice(12, 14)

#                    focal persp.  distortion aspect centre   roll yaw pitch   gain      backlash
USUAL = np.array([np.log(550), 0.7, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])
SPREAD = np.array([1.0, 0.5, 0.1, 0.02, 0.1, 12.0, 12.0, 3.0, 0.08, 0.7, 1.5, 1.5, 0.02, 0.02])
LOWEST = np.array([4.5, 1e-3, -0.4, -0.2, -0.7, -200, -200, -1e3, -1.0, -1e3, -30, -30, 0.0, 0.0])
HIGHEST = np.array([11.5, 1.5, 1.0, 0.5, 0.7, 200, 200, 1e3, 1.0, 1e3, 10, 10, 0.3, 0.3])
"""What cameras are like before one has been seen, and the bounds of the possible."""

_RADII_PX = np.r_[np.linspace(0, 1.2, 240), np.linspace(1.25, 8, 30)] * HALF_DIAGONAL_PX


@dataclass(frozen=True)
class Geometry:
    numbers: Array
    hand: Literal[1, -1]
    """Which way pan runs. Every other sign, and a mirrored picture, comes down to this and the roll."""
    tilt_origin: float
    """The motor value at which `PITCH` holds."""

    @classmethod
    def from_rates(cls, rates: Array, tilt: float) -> Self:
        """A first guess, from the picture's shift for one unit of pan (row 0) and of tilt (row 1)."""
        numbers = USUAL.copy()
        numbers[ROLL] = np.arctan2(*rates[1])
        numbers[LOG_GAIN] = np.log(length(rates)) - numbers[LOG_FOCAL]
        return cls(np.clip(numbers, LOWEST, HIGHEST), 1 if np.linalg.det(rates) < 0 else -1, tilt)

    def with_numbers(self, numbers: Array) -> "Geometry":
        return replace(self, numbers=numbers)

    def mirrored(self) -> "Geometry":
        numbers = self.numbers.copy()
        numbers[[CENTRE_X, ROLL, YAW]] *= -1
        return Geometry(numbers, -1 if self.hand == 1 else 1, self.tilt_origin)

    @property
    def focal_px(self) -> float:
        return float(np.exp(self.numbers[LOG_FOCAL]))

    @cached_property
    def gains(self) -> Array:
        return np.asarray(np.exp(self.numbers[LOG_GAIN]) * (self.hand, 1))

    def angles(self, turns: Array) -> Array:
        """The camera's pan and tilt, [..., 2], from stances' turns: half the backlash behind the motors."""
        motor = (turns - (0, self.tilt_origin)) * self.gains + (0, self.numbers[PITCH])
        play = self.numbers[BACKLASH] / 2
        camera = motor[..., 0, :]
        for turn in range(1, turns.shape[-2]):
            camera = np.minimum(np.maximum(camera, motor[..., turn, :] - play), motor[..., turn, :] + play)
        return np.asarray(camera)

    def rotations(self, start_angles: Array, end_angles: Array) -> Array:
        """[..., 3, 3]: what each move does to a ray."""
        start, end = (
            _turn(1, at[..., 0]) @ _turn(0, at[..., 1]) @ self._mount for at in (start_angles, end_angles)
        )
        return np.asarray(np.swapaxes(end, -1, -2) @ start)

    def rays(self, points: Array) -> Array:
        plane = (points - self.numbers[CENTRE]) * self._stretch
        radius_px = np.maximum(length(plane), 1e-9)
        angle = np.interp(radius_px, _RADII_PX, self._lens_angles)
        return np.concatenate([plane * (np.sin(angle) / radius_px)[..., None], np.cos(angle)[..., None]], -1)

    def points(self, rays: Array) -> Array:
        sine = np.maximum(length(rays), 1e-12)
        radius_px = np.interp(np.arctan2(sine, rays[..., 2]), self._lens_angles, _RADII_PX)
        return np.asarray(
            rays[..., :2] * (radius_px / sine)[..., None] / self._stretch + self.numbers[CENTRE]
        )

    def carry(self, points: Array, start: Stance, end: Stance) -> Array:
        """Where these points are after the move."""
        return self.points(
            self.rays(points) @ self.rotations(self.angles(start.turns), self.angles(end.turns)).T
        )

    def aim(self, points: Array, stance: Stance, landing: ArrayLike = (0.0, 0.0)) -> Array:
        """The goals, [..., 2], that bring each point to `landing`, with the backlash taken up on the way."""
        now = self.angles(stance.turns)
        x, y, z = np.moveaxis(self.rays(points) @ (_turn(0, now[1]) @ self._mount).T, -1, 0)
        to_x, to_y, to_z = self._mount @ self.rays(np.asarray(landing, float))
        # Tilt until the two rays are equally high, then pan. One of the two solutions goes over the top.
        opening = np.arccos(np.clip(y / np.hypot(to_y, to_z), -1, 1))
        tilts = np.array([opening, -opening]) - np.arctan2(to_z, to_y)
        pans = np.arctan2(x, z) - np.arctan2(to_x, to_y * np.sin(tilts) + to_z * np.cos(tilts))
        first, second = (np.stack([pans, tilts - now[1]], -1) + np.pi) % (2 * np.pi) - np.pi
        step = np.where((length(first) <= length(second))[..., None], first, second)
        motor = now + step + np.sign(step) * self.numbers[BACKLASH] / 2
        return np.asarray((motor - (0, self.numbers[PITCH])) / self.gains + (0, self.tilt_origin))

    @cached_property
    def _mount(self) -> Array:
        return _turn(1, self.numbers[YAW]) @ _turn(2, self.numbers[ROLL])

    @cached_property
    def _stretch(self) -> Array:
        return np.array([1.0, np.exp(self.numbers[LOG_ASPECT])])

    @cached_property
    def _lens_angles(self) -> Array:
        """How far off the axis the lens looks at each of `_RADII_PX`."""
        squared = np.minimum(_RADII_PX / HALF_DIAGONAL_PX, 1.0) ** 2
        second, fourth = self.numbers[DISTORTION]
        flat = _RADII_PX * (1 + second * squared + fourth * squared**2) / self.focal_px
        root = np.sqrt(self.numbers[PERSPECTIVE])
        return np.asarray(np.maximum.accumulate(np.arctan(root * flat) / root))


def _turn(axis: int, angles: ArrayLike) -> Array:
    cosine, sine = np.cos(angles), np.sin(angles)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*cosine.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = cosine
    matrices[..., first, second], matrices[..., second, first] = -sine, sine
    return matrices
