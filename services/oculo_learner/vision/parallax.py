"""Finds a near thing after a move, where the lens is off the axes and so sees it shift against the room.

Whatever its distance, it shifts along one line. That makes a search possible even for a thing with no
texture: by its colour and its outline. Sizes with no unit are in the pixels of `comparing`.
"""

from collections.abc import Callable

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from oculo_learner.vision import comparing
from oculo_learner.vision.comparing import PIXEL_PX, Detail, Region, Tones, shrunk, window
from oculo_learner.vision.coordinates import Array, length

NEARNESS = -0.3, 0.5
"""The least and the most that a thing shifts against the scene, as a share of the scene's own shift."""
ATTENTION = 50
"""How far from the point an outline still counts."""
RIVAL = 0.97
BLEND = 20
PATCH = 7
LEAST_SURFACE, LEAST_OVERLAP, LEAST_OUTLINE = 12, 0.7, 0.35

_COMPASS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])


def find_near(
    pictures: tuple[MatLike, MatLike],
    details: tuple[Detail, Detail],
    expected: Array,
    back: Callable[[Array], Array],
) -> Array | None:
    """Where the point is that the scene's motion takes to `expected`; None unless one place stands out.

    The earlier and the later pictures are in colour. `back` is the scene's motion in reverse.
    """
    size = details[1].tones.shape[::-1]
    earlier, later = (_small(picture, detail) for picture, detail in zip(pictures, details, strict=True))
    planes, (seen, *_) = zip(
        *(comparing.warp(plane, *details, back) for plane in np.moveaxis(earlier, -1, 0).copy()), strict=True
    )
    at = np.round(details[1].pixels(expected)).astype(int)
    if not (0 <= at[0] < size[0] and 0 <= at[1] < size[1] and seen[at[1], at[0]]):
        return None
    before = np.dstack(planes)
    before *= np.median((later[seen][::16] + 5) / (before[seen][::16] + 5), axis=0)
    way = -back(np.zeros((1, 2)))[0] / PIXEL_PX
    for colour in _colours_at(before, at):
        tolerance = 12 + 8 * max(each.noise for each in details) + 0.04 * colour.max()
        was, now = (_likeness(picture, colour, tolerance) for picture in (before, later))
        if (shift := _best_shift(was, now, seen, at, way)) is None:
            continue
        if _same_surface(was, now, seen, at, shift) or _same_patch(before, later, was, at, shift):
            return np.asarray(expected + PIXEL_PX * shift)
    return None


def _colours_at(picture: Tones, at: NDArray[np.intp]) -> list[Tones]:
    """The point's own; or, where it lies on an outline and so is a blend, those on either side."""
    around = cv2.getRectSubPix(picture, (3, 3), at.tolist()).reshape(-1, 3)
    own, apart = around[4], np.linalg.norm(around[:, None] - around, axis=-1)
    ends = list(np.unravel_index(np.argmax(apart), apart.shape))
    return list(around[ends]) if apart[4, ends].min() > BLEND else [own]


def _small(picture: MatLike, detail: Detail) -> Tones:
    small = cv2.resize(picture, detail.tones.shape[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(small.astype(np.float32), (3, 3), 0.6), np.float32)


def _likeness(picture: MatLike, colour: Tones, tolerance: float) -> Tones:
    """1 where a pixel has this colour, and a half where it is `tolerance` from it."""
    squared = cv2.transform(np.square(picture - colour), np.ones((1, 3)))
    return np.asarray(np.exp2(-squared / tolerance**2), np.float32)


def _best_shift(
    was: Tones, now: Tones, seen: Region, at: NDArray[np.intp], way: Array
) -> NDArray[np.intp] | None:
    """The one along `way` that best lays the outlines that have moved over each other."""
    # Blurred, since a near thing also grows a little as the lens swings towards it.
    earlier, later = (
        cv2.GaussianBlur(each, (0, 0), 1.2) - cv2.GaussianBlur(each, (0, 0), 3.5) for each in (was, now)
    )
    earlier *= shrunk(seen, 5)
    moved = cv2.blur((earlier - later) ** 2, (5, 5)) > 0.3 * cv2.blur(earlier**2 + later**2, (5, 5))
    across, down = (
        np.exp(-(((np.arange(n) - c) / ATTENTION) ** 2) / 2) for n, c in zip(was.shape[::-1], at, strict=True)
    )
    outlines = (earlier * moved * np.outer(down, across)).astype(np.float32)
    reach = int(NEARNESS[1] * length(way)) + 4
    around = np.pad(later * (moved | ~seen), reach)
    fits = cv2.matchTemplate(around, outlines, cv2.TM_CCORR)
    shifts = np.dstack(np.meshgrid(*[np.arange(-reach, reach + 1.0)] * 2))
    share = np.clip(shifts @ way / max(float(way @ way), 1), *NEARNESS)
    fits[length(shifts - share[..., None] * way) > 2 + 0.12 * length(shifts)] = 0
    _, best, _, place = cv2.minMaxLoc(fits)
    rival = cv2.circle(fits, place, 4, [0], -1).max()
    return (
        np.array(place) - reach
        if best > 0.15 * np.sum(outlines * earlier) > 0 and rival < RIVAL * best
        else None
    )


def _same_patch(
    before: Tones, later: MatLike, was: Tones, at: NDArray[np.intp], shift: NDArray[np.intp]
) -> bool:
    """Whether there is detail on all sides of the point, and that went by this shift."""
    size, nudges = (2 * PATCH + 1,) * 2, np.dstack(np.meshgrid(*[np.arange(-1, 1.1, 0.5)] * 2)).reshape(-1, 2)
    patch, weights = (cv2.getRectSubPix(each, size, at.tolist()) for each in (before, was))
    bell = cv2.getGaussianKernel(size[0], PATCH / 2)
    weights = (weights + 0.25) * (bell @ bell.T)

    def error(other: MatLike) -> float:
        return float(np.sum(weights * np.minimum(np.linalg.norm(patch - other, axis=-1), 60)) / weights.sum())

    moved = min(error(cv2.getRectSubPix(later, size, (at + shift + nudge).tolist())) for nudge in nudges)
    elsewhere = [cv2.getRectSubPix(later, size, (at + shift + 4 * way).tolist()) for way in _COMPASS]
    return moved < 0.5 * min(map(error, [cv2.getRectSubPix(later, size, at.tolist()), *elsewhere]))


def _same_surface(
    was: Tones, now: Tones, seen: Region, at: NDArray[np.intp], shift: NDArray[np.intp]
) -> bool:
    """Whether the point's own even area went by that shift, and is a thing and not a wall behind one."""
    both = seen & (window(np.ones_like(was), shift, was.shape[::-1]) > 0)
    shifted = window(now, shift, was.shape[::-1])
    surface, then, stayed = (_area_around(each, both, at) for each in (was, shifted, now))
    if surface.sum() < LEAST_SURFACE:
        return False
    differs, would_differ = (np.sum(surface ^ each) / np.sum(surface | each) for each in (then, stayed))
    rim = surface & ~shrunk(surface, 1)
    outlined = np.sum(rim & shrunk(both, 1)) > LEAST_OUTLINE * rim.sum()
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(surface.view(np.uint8))))
    is_thing = outlined and (surface.sum() > 0.75 * hull or hull < 0.05 * was.size)
    return bool(is_thing and differs < min(1 - LEAST_OVERLAP, 0.7 * would_differ))


def _area_around(likeness: Tones, within: Region, at: NDArray[np.intp]) -> Region:
    _, labels = cv2.connectedComponents(((likeness > 0.5) & within).view(np.uint8), connectivity=4)
    nearby = labels[max(at[1] - 1, 0) : at[1] + 2, max(at[0] - 1, 0) : at[0] + 2]
    return np.isin(labels, nearby[nearby > 0])
