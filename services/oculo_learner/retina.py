"""The maps' own coordinates, and the paper's polar grid of field sites.

A point is (x, y) from the picture's centre, scaled so that the half-diagonal is 400: pixels, at 640 × 480.
So one map serves every resolution of a camera. Inside the learner, "px" means these.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

HALF_DIAGONAL_PX = 400.0
FOVEA_PX = 20.0

RINGS = SPOKES = 20
_ring, _spoke = np.divmod(np.arange(RINGS * SPOKES), SPOKES)
SITE_DISTANCE_PX: Array = 1333 * (1.015 ** (_ring + 1) - 1)
SITE_ANGLE_DEG: Array = (_spoke + _ring % 2 / 2) * 360 / SPOKES
SITE_RADIUS_PX: Array = 0.06 * np.pi * SITE_DISTANCE_PX
SITES: Array = (
    SITE_DISTANCE_PX[:, None] * np.c_[np.cos(np.radians(SITE_ANGLE_DEG)), np.sin(np.radians(SITE_ANGLE_DEG))]
)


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


def nearest_sites(points: Array) -> NDArray[np.intp]:
    return np.asarray(np.argmin(length(points[..., None, :] - SITES), axis=-1))


def covering_site(point: Array, sites: list[int]) -> int | None:
    """The nearest of these sites whose field holds the point.

    The grid leaves gaps just outside the fovea, so a point also belongs to its nearest site.
    """
    distances = length(SITES[sites] - point)
    holds = (distances <= SITE_RADIUS_PX[sites]) | (np.array(sites) == nearest_sites(point))
    return sites[int(np.argmin(np.where(holds, distances, np.inf)))] if holds.any() else None
