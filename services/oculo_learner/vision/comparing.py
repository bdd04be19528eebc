"""Lays one picture over another, and tells where they differ. Sizes with no unit are in its own pixels."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from oculo_learner.vision.coordinates import Array, Retina
from oculo_learner.vision.quantiles import median, quantile

Tones = NDArray[np.float32]
Region = NDArray[np.bool_]

PIXEL_PX = 2.0
"""Pictures are compared at about 320 × 240."""
KNOTS = 9
"""Along each side: the points at which a warp is worked out exactly."""


class Detail:
    """A picture, prepared for comparing."""

    def __init__(self, grey: MatLike, retina: Retina) -> None:
        self.half_size = retina.half_size
        size = np.round(2 * retina.half_size / PIXEL_PX).astype(int).tolist()
        small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        self.tones: Tones = np.asarray(cv2.GaussianBlur(small, (3, 3), 0.7))
        self.band = band_pass(self.tones)
        # The quietest tenth of the picture is taken for noise, up to what a poor sensor gives in the dark.
        quiet = quantile(cv2.resize(self.band**2, (16, 12), interpolation=cv2.INTER_AREA).ravel(), 0.1)
        self.noise = min(float(np.sqrt(quiet)), 1.5)

    @property
    def blank(self) -> bool:
        """Whether under a fiftieth of the picture shows anything."""
        return bool(edges(self.band, self.noise).mean() < 0.02)

    def richer_spot(self) -> Array | None:
        """The point with the most corners around it, if the middle has far fewer."""
        corners = np.sqrt(np.abs(cv2.cornerMinEigenVal(self.band, 5)))
        corners[: len(corners) // 6] = corners[-len(corners) // 6 :] = 0  # A clock may be burnt in there.
        richness = cv2.GaussianBlur(corners, (0, 0), 10, borderType=cv2.BORDER_CONSTANT)
        _, best, _, place = cv2.minMaxLoc(richness)
        middle = richness[len(richness) // 2, richness.shape[1] // 2]
        return self.points(np.array(place)) if middle < best / 5 else None

    def pixels(self, points: Array) -> Array:
        return (points + self.half_size) / PIXEL_PX - 0.5

    def points(self, pixels: MatLike) -> Array:
        return (np.asarray(pixels, np.float64) + 0.5) * PIXEL_PX - self.half_size


def band_pass(tones: Tones) -> Tones:
    return np.asarray(tones - cv2.GaussianBlur(tones, (11, 11), 2.0))


def edges(band: Tones, noise: float) -> Region:
    return np.abs(band) > 2 + 4 * noise


def unchanged(first: Detail, second: Detail) -> bool:
    """Whether both pictures show something, and the same, in the same place."""
    one, other = first.band, second.band
    if one.shape != other.shape or first.blank:
        return False
    return bool(2 * np.sum(one * other) > 0.85 * np.sum(one**2 + other**2))


def burnt_in(earlier: Detail, later: Detail) -> Region:
    """What stays put at the top or the bottom of the later picture, as a clock does."""
    stayed = np.zeros(later.tones.shape, np.uint8)
    if earlier.tones.shape == later.tones.shape:
        for rows in (slice(len(stayed) // 8), slice(-len(stayed) // 8, None)):
            one, other = earlier.band[rows], later.band[rows]
            energy, change = (cv2.blur(each, (15, 7)) for each in (one**2, (one - other) ** 2))
            stayed[rows] = (energy > 25) & (change < 0.05 * energy)
    return np.asarray(cv2.dilate(stayed, np.ones((13, 61), np.uint8)) > 0)


def warp(
    tones: Tones, earlier: Detail, later: Detail, back: Callable[[Array], Array]
) -> tuple[Tones, Region]:
    """Tones of the earlier picture as they should lie in the later, and the part of that which they fill.

    `back` takes points of the later picture to where they were in the earlier. Tones that are NaN are hidden.
    """
    height, width = later.tones.shape
    pixels = np.dstack(np.meshgrid(*(np.linspace(0, size - 1, KNOTS) for size in (width, height))))
    sources = (
        earlier.pixels(back(later.points(pixels.reshape(-1, 2)))).reshape(pixels.shape).astype(np.float32)
    )
    x, y = (_spline(height) @ sources[..., axis] @ _spline(width).T for axis in (0, 1))
    warped = cv2.remap(tones, x, y, cv2.INTER_LINEAR, borderValue=[np.nan])
    seen = shrunk(np.isfinite(warped), 2)  # Blurring is one-sided at either picture's edge.
    return np.asarray(cv2.patchNaNs(warped, 0), np.float32), seen


def differences(one: Tones, other: Tones, tolerance: Tones, play: int) -> Region:
    """Where either picture is outside the range that the other has within `play` pixels."""
    nearby = np.ones((2 * play + 1,) * 2, np.uint8)

    def outside(tones: Tones, around: Tones) -> Region:
        return (tones > cv2.dilate(around, nearby) + tolerance) | (
            tones < cv2.erode(around, nearby) - tolerance
        )

    glare = (np.maximum(one, other) > 245) & (np.minimum(one, other) > 200)
    return (outside(one, other) | outside(other, one)) & ~glare


def shrunk(region: Region, pixels: int) -> Region:
    """Also from the picture's edge."""
    square = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(region.astype(np.uint8), square, borderValue=[0]) > 0)


def window(tones: Tones, corner: NDArray[np.intp], size: tuple[int, int], outside: float = 0) -> Tones:
    """A part of the picture, which may reach beyond it."""
    move = np.c_[np.eye(2), -corner]
    return np.asarray(cv2.warpAffine(tones, move, size, flags=cv2.INTER_NEAREST, borderValue=[outside]))


def exposed_as(later: Tones, earlier: Tones, seen: Region) -> Tones:
    """Allows for a change of exposure and contrast, and for the lens's shading, which has shifted."""
    height, width = seen.shape
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    logs = np.log((earlier + 5) / 128)
    rows, columns = (8 * each for each in np.nonzero(seen[::8, ::8]))
    ratios = np.log((later[rows, columns] + 5) / 128) - logs[rows, columns]
    across, down = x[columns], y[rows, 0]
    terms = np.c_[np.ones(len(rows)), across, across**2, down, down**2, logs[rows, columns]]
    fit = np.array([median(ratios) if len(rows) else 0, 0, 0, 0, 0, 0])
    for scale in (0.3, 0.2, 0.1, 0.05, 0.03, 0.03):  # Ever less heed to what differs for other reasons.
        weighted = terms.T / (1 + ((ratios - terms @ fit) / scale) ** 2) ** 2
        fit = np.linalg.solve(weighted @ terms + np.diag([1e-6, 0.02, 0.2, 0.02, 0.2, 1]), weighted @ ratios)
    level, by_x, by_xx, by_y, by_yy, by_tone = fit.astype(np.float32)
    shading = (level + by_x * x + by_xx * x**2) + (by_y * y + by_yy * y**2)
    return np.asarray(128 * np.exp(shading + (1 + np.clip(by_tone, -0.3, 0.3)) * logs) - 5, np.float32)


@cache
def _spline(size: int) -> Tones:
    """[size, KNOTS]: carries values from the knots to every pixel, by the cubic through the nearest four."""
    places, weights = np.linspace(0, KNOTS - 1, size), np.zeros((size, KNOTS), np.float32)
    first = np.clip(places.astype(int) - 1, 0, KNOTS - 4)
    cubics = np.vander(places - first, 4) @ np.linalg.inv(np.vander(np.arange(4.0)))
    weights[np.arange(size)[:, None], first[:, None] + np.arange(4)] = cubics
    return weights
