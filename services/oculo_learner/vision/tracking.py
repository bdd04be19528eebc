"""Finds points again where a move should have put them, at a tenth of the cost of matching features."""

from collections.abc import Callable

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_learner.vision import comparing
from oculo_learner.vision.comparing import PIXEL_PX, Detail, Tones
from oculo_learner.vision.coordinates import HALF_DIAGONAL_PX, Array, length
from oculo_learner.vision.matching import Matches
from oculo_learner.vision.quantiles import median

MOST_CORNERS, FEWEST_CORNERS = 36, 8
WINDOW = 13
AGREEMENT_PX, LEAST_SHARE = 1.2, 0.6
FURTHEST_PX = 15.0
TWIN_TRIALS, TWIN_REACH, TWIN_LIKENESS = 3, 40, 0.8
FINENESS = 4
"""How many times finer than a pixel a zoomed picture is placed in the wider one."""


def track(earlier: Detail, later: Detail, back: Callable[[Array], Array]) -> Matches | None:
    """Corners of the scene in both pictures, strongest first, by Lucas and Kanade's method.

    `back` predicts where points of the later picture were. None unless most corners bear that out.
    """
    warped, seen = comparing.warp(earlier.band, earlier, later, back)
    inside = comparing.shrunk(seen, WINDOW // 2)
    small = (cv2.pyrDown(warped), MOST_CORNERS, 0.002, max(np.sqrt(inside.sum() / MOST_CORNERS) / 3, 2))
    corners = cv2.goodFeaturesToTrack(*small, mask=inside[::2, ::2].astype(np.uint8))
    if corners is None or len(corners) < FEWEST_CORNERS:
        return None
    corners = 2 * corners[:, 0]
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        _as_bytes(warped, inside),
        _as_bytes(later.band, inside),
        corners,
        corners.copy(),
        winSize=(WINDOW,) * 2,
        maxLevel=1,
    )
    expected, after = later.points(corners), later.points(found)
    agreed = _agreeing(expected, after - expected, status.ravel() > 0)
    if agreed.sum() < max(FEWEST_CORNERS, LEAST_SHARE * len(corners)) or _repeats(later.band, found[agreed]):
        return None
    return Matches(back(expected[agreed]), after[agreed])


def centre_within(wide: MatLike, zoomed: MatLike, power: float, guess: tuple[float, float]) -> Array | None:
    """The pixel of the wide picture, near `guess`, at which the zoomed one is centred, if that shows."""
    size = np.maximum(np.round(0.7 * np.array(wide.shape[::-1]) / max(power, 2)), 9).astype(int)
    shown = (size * power * zoomed.shape[1] / wide.shape[1]).round().astype(int)
    middle = cv2.getRectSubPix(zoomed, shown.tolist(), ((np.array(zoomed.shape[::-1]) - 1) / 2).tolist())
    reach = round(0.02 * wide.shape[1])
    around, patch = (
        cv2.resize(each, None, fx=FINENESS, fy=FINENESS, interpolation=cv2.INTER_CUBIC)
        for each in (
            cv2.getRectSubPix(wide, (size + 2 * reach).tolist(), guess),
            cv2.resize(middle, size.tolist(), interpolation=cv2.INTER_AREA),
        )
    )
    fits = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, place = cv2.minMaxLoc(fits)
    rival = cv2.circle(fits, place, 4 * FINENESS, [-1], -1).max()
    return np.array(place) / FINENESS - reach + guess if best > 0.7 and 1 - rival > 2 * (1 - best) else None


def _as_bytes(band: Tones, region: comparing.Region) -> MatLike:
    """At one contrast, whatever the exposure."""
    strength = cv2.norm(band, cv2.NORM_L2, region.view(np.uint8)) / np.sqrt(region.sum())
    return cv2.addWeighted(band, 25 / max(strength, 0.1), band, 0, 128, dtype=cv2.CV_8U)


def _agreeing(places: Array, errors: Array, tracked: comparing.Region) -> comparing.Region:
    """Those whose errors are small, and vary evenly across the picture."""
    tracked = tracked & (length(errors) < FURTHEST_PX)
    if not tracked.any():
        return tracked
    errors = errors - median(errors[tracked])
    terms = np.c_[np.ones(len(places)), places / HALF_DIAGONAL_PX]
    agreed = tracked & (length(errors) < 2.5 * AGREEMENT_PX)
    for _ in range(2):
        known = terms[agreed]
        plane = np.linalg.solve(known.T @ known + 0.01 * np.eye(3), known.T @ errors[agreed])
        agreed = tracked & (length(errors - terms @ plane) < AGREEMENT_PX)
    return agreed


def _repeats(band: Tones, corners: MatLike) -> bool:
    """Whether these look like their neighbours, as tiles do. Then the scene may be a whole period off."""
    half, twins = np.asarray(cv2.pyrDown(band), np.float32), 0
    radius, reach = WINDOW // 2, round(TWIN_REACH / PIXEL_PX) + 8
    for corner in (corners[:: len(corners) // TWIN_TRIALS][:TWIN_TRIALS] / 2).round().astype(int):
        patch, around = (
            comparing.window(half, corner - r, (2 * r + 1,) * 2) for r in (radius, radius + reach)
        )
        fits = cv2.matchTemplate(around, patch, cv2.TM_CCORR_NORMED)
        twins += cv2.circle(fits, (reach, reach), 3, [-1], -1).max() > TWIN_LIKENESS
    return twins == TWIN_TRIALS
