"""The learner's image coordinates, which do not depend on a camera's resolution.

A point is (x, y) from the picture's centre, scaled so that the half-diagonal is 400: pixels, at 640 × 480.
So one map serves every resolution of a camera. Inside the learner, "px" means these.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

HALF_DIAGONAL_PX = 400.0
VIEW_PX = 640.0
"""What counts as the width of the view."""
FOVEA_PX = 20.0
STILL_PX = 2.5
"""A point that shifts less than this may not have moved at all."""


class Retina(NamedTuple):
    """Converts between a camera's pixels and points."""

    width: int
    height: int

    @property
    def scale(self) -> float:
        """The camera's pixels in one of ours."""
        return float(np.hypot(self.width, self.height) / 2 / HALF_DIAGONAL_PX)

    @property
    def half_size(self) -> Array:
        return np.array(self, np.float64) / (2 * self.scale)

    def point(self, pixel: ArrayLike) -> Array:
        return (np.asarray(pixel, np.float64) + 0.5) / self.scale - self.half_size

    def pixel(self, point: Array) -> tuple[float, float]:
        x, y = (point + self.half_size) * self.scale - 0.5
        return float(x), float(y)

    def sees(self, point: Array) -> bool:
        return bool(np.all(np.abs(point) <= self.half_size))


def length(vectors: Array) -> Array:
    return np.asarray(np.hypot(vectors[..., 0], vectors[..., 1]))


def in_fovea(point: Array) -> bool:
    return bool(length(point) <= FOVEA_PX)
