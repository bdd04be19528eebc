"""The polar grid of Chao, Lee and Lee (2010): the sites at which a map may have a field."""

import numpy as np
from numpy.typing import NDArray

from oculo_learner.vision.coordinates import Array, length

RINGS = SPOKES = 20
_ring, _spoke = np.divmod(np.arange(RINGS * SPOKES), SPOKES)
SITE_DISTANCE_PX: Array = 1333 * (1.015 ** (_ring + 1) - 1)
SITE_ANGLE_DEG: Array = (_spoke + _ring % 2 / 2) * 360 / SPOKES
SITE_RADIUS_PX: Array = 0.06 * np.pi * SITE_DISTANCE_PX
SITES: Array = (
    SITE_DISTANCE_PX[:, None] * np.c_[np.cos(np.radians(SITE_ANGLE_DEG)), np.sin(np.radians(SITE_ANGLE_DEG))]
)


def nearest_sites(points: Array) -> NDArray[np.intp]:
    return np.asarray(np.argmin(SITE_DISTANCE_PX**2 - 2 * points @ SITES.T, axis=-1))


def covering_site(point: Array, sites: list[int]) -> int | None:
    """The nearest of these sites whose field holds the point.

    The grid leaves gaps just outside the fovea, so a point also belongs to its nearest site.
    """
    distances = length(SITES[sites] - point)
    holds = (distances <= SITE_RADIUS_PX[sites]) | (np.array(sites) == nearest_sites(point))
    return sites[int(np.argmin(np.where(holds, distances, np.inf)))] if holds.any() else None
