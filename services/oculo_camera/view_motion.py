"""Tells whether the view moved between two thumbnails, against the noise that those two show.

The cells of the picture vote, so neither a passer-by nor a burnt-in clock decides it.
"""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

Shades = NDArray[np.floating]

THUMBNAIL = (160, 120)
CELLS = (8, 6)
LEAST_SHIFT = 0.15
"""In the thumbnail's pixels: 0.6 px of a picture that is 640 wide."""
LEAST_NOISE, MOST_NOISE = 0.15, 4.0
"""In grey levels of the blurred difference. Rounding and compression alone make the first."""
NOISE_AREA = 12.0
"""How many pixels of the blurred difference share one draw of the noise."""
SURE = 25.0
"""The chi-squared at which noise is ruled out. No cell's vote counts for more."""

_ROWS = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, THUMBNAIL[1]), 16)
_BANDS = (_ROWS @ np.linalg.pinv(_ROWS)).astype(np.float32)
"""Keeps, of each row's gain, what mains flicker can cause in a rolling shutter: four waves at most."""
_PLACES = np.mgrid[: CELLS[1], : CELLS[0]][::-1].reshape(2, -1).T - np.subtract(CELLS, 1) / 2
_FLOWS = np.dstack([np.tile(np.eye(2), (len(_PLACES), 1, 1)), _PLACES / _PLACES.std() / 2**0.5])
"""[cells, 2, 3]: how each cell shifts with a pan, a tilt and a zoom, each of one pixel on average."""


class ViewMotion(NamedTuple):
    cells: int = 0
    """Over how many cells it spreads; 0 if the view is still."""
    zooming: bool = False
    shift: complex = 0
    """Across and down, where it is short enough to measure."""


def view_motion(first: MatLike, second: MatLike) -> ViewMotion:
    """Of two grey pictures of the size `THUMBNAIL`."""
    one = first.astype(np.float32) + 1
    other = _lit_as(one, second.astype(np.float32) + 1)
    difference = _blur(one - other)
    slopes, false_slopes = _slopes(_blur(one + other) / 2), _slopes(difference / 2)
    xx, xy, yy = (_cells(slopes[i] * slopes[j]) for i, j in ((0, 0), (0, 1), (1, 1)))
    structure = np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2) + 1e-4 * np.eye(2)
    pull = np.stack([_cells(slope * difference) for slope in slopes], axis=1)
    change, contrast = _cells(difference**2), xx + yy + 2e-4
    # Noise is as strong in the difference as in the sum, so the rest of the contrast is in both pictures.
    shared = np.clip(1 - _cells(false_slopes[0] ** 2 + false_slopes[1] ** 2) / contrast, 0, 1)

    explained = np.sum(pull * np.linalg.solve(structure, pull[..., None])[..., 0], axis=1)
    noise = np.maximum(change - explained, LEAST_NOISE**2)
    shift = _shift(structure, pull, noise, shared)

    # A longer move is no shift of the slopes. It changes the coarse picture, and noise mostly the fine grain.
    grain = _cells((one - other - difference) ** 2)
    grain = np.minimum(grain, 2 * np.median(grain))
    # A denoiser leaves coarser noise. That too is alike in all cells, as the change in a room is not.
    noise = np.minimum(np.clip(2 * np.percentile(change, 25), grain, 2 * grain), MOST_NOISE**2)
    changed = change > 0.5 + 2 * noise + 0.25 * contrast
    still = ~changed & (shared > 0.7) & (contrast > 0.5)
    outvoted = changed.sum() <= 1.5 * still.sum()
    return shift if outvoted else shift._replace(cells=max(shift.cells, int(changed.sum())))


def _lit_as(model: Shades, picture: Shades) -> Shades:
    """Divides out a change of exposure, or the bands of flicker if they leave most cells more alike.

    They don't where passers-by fill most of some rows.
    """
    smooth_model, smooth = _blur(model)[:, ::4], _blur(picture)[:, ::4]
    ratios = np.sort(smooth_model / smooth)
    rows = ratios[:, ratios.shape[1] // 2, None]
    gains: list[Shades] = [np.median(ratios[::4], keepdims=True), np.clip(_BANDS @ rows, 0.1, 10)]
    gain = min(gains, key=lambda gain: float(np.median(_cells(np.abs(smooth_model - gain * smooth)))))
    return np.asarray(gain * picture)


def _shift(structure: Shades, pull: Shades, noise: Shades, shared: Shades) -> ViewMotion:
    """Fits one pan, tilt and zoom to all cells, as Lucas and Kanade do, and lets them vote on it.

    A cell that would not show that motion has no say: a bare wall, an edge along it, the middle of a zoom.
    """
    samples = np.prod(THUMBNAIL) / np.prod(CELLS) / NOISE_AREA
    weight = samples * shared / noise
    normals = weight[:, None, None] * (_FLOWS.transpose(0, 2, 1) @ structure @ _FLOWS)
    pulls = weight[:, None] * np.einsum("cij,ci->cj", _FLOWS, pull)
    motion = np.linalg.solve(normals.sum(axis=0) + np.eye(3), pulls.sum(axis=0))
    expected = normals @ motion @ motion
    votes = np.clip(2 * pulls @ motion - expected, -SURE, SURE)
    visible = expected.sum() > LEAST_SHIFT**2 * weight @ np.trace(structure, axis1=1, axis2=2) / 2
    # Weighing a cell down has made its noise smaller too.
    significant = votes.sum() * expected.sum() > SURE * expected @ shared
    if not (visible and significant) or votes[votes > 0].sum() < -2 * votes[votes < 0].sum():
        return ViewMotion()
    # In a plain room few cells can tell, but they lie far apart, as those of one object don't.
    places = _PLACES[votes > min(SURE, votes.max()) / 4]
    width, height = np.ptp(places, axis=0) + 1
    spread = int(width * max(height, width // 3))  # So does a strip of detail above a bare floor.
    shift = complex(*motion[:2])
    return ViewMotion(
        spread, bool(abs(motion[2]) > 1.5 * abs(shift)), shift if np.percentile(shared, 90) > 0.9 else 0
    )


def _blur(image: Shades) -> Shades:
    return np.asarray(cv2.GaussianBlur(image, (5, 5), 1.0), np.float32)


def _slopes(image: Shades) -> list[Shades]:
    return [np.asarray(cv2.Sobel(image, -1, x, 1 - x, scale=1 / 8), np.float32) for x in (1, 0)]


def _cells(image: Shades) -> Shades:
    return np.asarray(cv2.resize(image, CELLS, interpolation=cv2.INTER_AREA), float).ravel()
