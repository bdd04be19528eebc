"""Checks, pixel by pixel, that what surrounded a chosen point is where the point is thought to have gone.

Matched features tell how the scene moved. A near or living thing moves otherwise, and may have no features.
So the earlier picture is warped onto the later by the scene's motion, and they are compared on a patch around
the point, and on its surface: the even area that it lies in, however far that reaches. If either has changed,
they are searched for. Sizes with no unit are in the pixels of `comparing`.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo_learner.vision import comparing
from oculo_learner.vision.comparing import PIXEL_PX, Detail, Region, Tones, shrunk, window
from oculo_learner.vision.coordinates import Array

Evidence = Literal["found", "silent", "contrary"]
"""Of a place: the point's own surroundings are there, or the pictures can't tell, or they are not there."""
PixelShift = NDArray[np.intp]

CORE = 4
PATCHES = (10, 20, 40)
"""Radii. A patch is widened until it fits in one place only."""
FITS, RIVAL = 0.6, 0.8
"""The correlation of a patch that fits, and the share of that at which a second place rivals the first."""
LEAST_DETAIL = 0.6
"""In grey levels, after the band-pass filter."""
LEAST_CHANGE = 6
"""Fewer changed pixels than this are noise."""
LEAST_SURFACE = 60
"""A smaller one has no shape to be known by."""
STRAY_DETAIL = 0.01
"""The share of a picture's detail that may differ, where the rest has to vouch for the point."""


class Fix(NamedTuple):
    point: Array
    evidence: Evidence


class _Changes(NamedTuple):
    """How many pixels differ, if all went by one shift."""

    surface: int
    core: int
    patch: int
    surface_core: int
    cut_off: bool
    """Whether the surface runs out of either picture."""


class Surroundings:
    """Those of a point that the scene's motion takes to `expected`, which must be in the later picture."""

    def __init__(
        self, earlier: Detail, later: Detail, expected: Array, back: Callable[[Array], Array], slack_px: float
    ) -> None:
        """`back` is that motion in reverse, and is right to within `slack_px`."""
        self._expected, self._later, self._slack = expected, later, round(slack_px / PIXEL_PX)
        self._size = later.tones.shape[1], later.tones.shape[0]
        self._at = np.clip(np.round(later.pixels(expected)).astype(int), 0, np.subtract(self._size, 1))
        self._noise = max(earlier.noise, later.noise)
        overlay = comparing.burnt_in(earlier, later)
        self._later_tones = np.where(overlay, np.float32(np.nan), later.tones)
        shown = np.where(overlay, np.float32(np.nan), earlier.tones) if overlay.any() else earlier.tones
        warped, self._seen = comparing.warp(shown, earlier, later, back)
        self._tones = comparing.exposed_as(later.tones, warped, self._seen)
        self._tolerance = np.float32(3 + 6 * self._noise) + np.float32(0.04) * self._tones
        self._band = comparing.band_pass(self._tones) * shrunk(self._seen, 3)
        self._surface = self._flood(self._tones) & self._seen

    def find(self, reach_px: float) -> Fix:
        """The point may have gone up to `reach_px` from the scene."""
        if not self._seen[self._at[1], self._at[0]]:
            return Fix(self._expected, "silent")
        with_scene, radius, misfit = self._alignment
        changes = self._changes(with_scene, radius or PATCHES[-1])
        shows = radius or (self._has_outline and self.all_detail_fits)
        calm = Fix(self._expected + PIXEL_PX * with_scene, "found" if shows else "silent")
        surface_holds = changes.surface < max(LEAST_CHANGE, 0.02 * self._surface.sum())
        patch_holds = changes.patch < max(LEAST_CHANGE, 0.01 * (2 * (radius or PATCHES[-1])) ** 2)
        if surface_holds and patch_holds and changes.core < LEAST_CHANGE and not misfit:
            return calm
        doubtful = misfit
        for shift, fitting in self._fitting_places(round(reach_px / PIXEL_PX)):
            own = self._changes(shift, fitting)
            if own.surface_core >= LEAST_CHANGE or np.hypot(*(shift - with_scene)) <= CORE:
                continue
            better = own.surface + own.core < 0.4 * (changes.surface + changes.core)
            if self._holds_patch(own, shift, fitting) if fitting else better and self._holds_surface(own):
                return Fix(self._expected + PIXEL_PX * shift, "found")
            doubtful |= better
        # Something else has moved. That is no matter if it is plainly apart from the point.
        beside = radius is not None and surface_holds and changes.core < LEAST_CHANGE
        widths = {radius, max(radius, PATCHES[1])} if radius and patch_holds and not self._is_compact else ()
        afar = any(self._holds_patch(self._changes(with_scene, each), with_scene, each) for each in widths)
        return calm if (beside or afar) and not doubtful else Fix(self._expected, "contrary")

    @cached_property
    def all_detail_fits(self) -> bool:
        """Whether the whole picture, down to its faintest lines, went with the scene.

        A pattern may fit in one place by chance, and a near thing may be as bright as what is behind it.
        """
        shift, radius, _ = self._alignment
        # Along a lone edge, the alignment may have slid.
        return self._detail_fits(shift) or (not radius and bool(shift.any()) and self._detail_fits(0 * shift))

    def _detail_fits(self, shift: PixelShift) -> bool:
        later = window(self._later.band, shift, self._size)
        both = shrunk(self._seen & np.isfinite(window(self._later_tones, shift, self._size, np.nan)), 5)
        strength, faintest = np.maximum(np.abs(later), np.abs(self._band)), 1 + 3 * self._noise
        tolerance = np.asarray(faintest + 0.3 * strength, np.float32)
        differs = both & comparing.differences(later, self._band, tolerance, play=1)
        return bool(differs.sum() < 5 * LEAST_CHANGE + STRAY_DETAIL * np.sum(both & (strength > faintest)))

    @cached_property
    def _alignment(self) -> tuple[PixelShift, int | None, bool]:
        """The scene's exact shift here; the radius, if any, at which the patch fits nowhere else nearby; and
        whether the smallest patch has plain detail, and does not fit."""
        shifts, misfit = [], False
        for radius in PATCHES:
            margin = radius + 2 * CORE
            if (fits := self._correlate(radius, self._slack + margin)) is None:
                continue
            shift, best = _peak(fits[margin:-margin, margin:-margin])
            if best > FITS:
                shifts.append(shift if best > fits[len(fits) // 2, len(fits) // 2] + 0.05 else 0 * shift)
                if _rival(fits, shifts[-1]) < RIVAL * best:
                    return shifts[-1], radius, misfit
            elif radius == PATCHES[0] and best < FITS - 0.1:
                misfit = bool(comparing.edges(self._patch(radius), self._noise).mean() > 0.1)
        return shifts[0] if shifts else np.zeros(2, np.intp), None, misfit

    def _fitting_places(self, reach: int) -> Iterator[tuple[PixelShift, int]]:
        """Where a patch of some radius fits with no rival; and where the surface's shape does, with 0."""
        for radius in PATCHES[:2]:
            if (fits := self._correlate(radius, reach)) is not None:
                shift, best = _peak(fits)
                if best > FITS and _rival(fits, shift) < RIVAL * best:
                    yield shift, radius
        x, y, width, height = cv2.boundingRect(self._surface.astype(np.uint8))
        corner, size = np.array([x, y]) - 3, (width + 6, height + 6)
        inside, seen = (
            window(each.astype(np.float32), corner, size) > 0 for each in (self._surface, self._seen)
        )
        # Just inside its outline there should be its own tone, and just outside any other.
        near_inside = cv2.dilate(inside.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        outline = (np.where(inside, ~shrunk(inside, 3), -1.0 * near_inside) * seen).astype(np.float32)
        tones, tolerance = self._tones[self._surface], self._tolerance[self._at[1], self._at[0]]
        alike = np.abs(self._later.tones - np.median(tones)) < np.ptp(tones) / 2 + tolerance
        signs = window(
            2 * alike.astype(np.float32) - 1, corner - reach, (size[0] + 2 * reach, size[1] + 2 * reach)
        )
        fits = np.asarray(cv2.matchTemplate(signs, outline, cv2.TM_CCORR) / np.abs(outline).sum())
        shift, best = _peak(fits)
        if best > 0.5 and _rival(fits, shift) < 0.85 * best:
            yield shift, 0

    def _holds_patch(self, own: _Changes, shift: PixelShift, radius: int) -> bool:
        """Whether detail on every side of the point fits there. A plain wall beside a thing fits too."""
        before = self._patch(radius)
        after = window(self._later.band, self._at + shift - radius, (2 * radius + 1,) * 2)
        shared, energy = (cv2.blur(each, (5, 5)) for each in (2 * before * after, before**2 + after**2))
        fitting = (shared > 0.85 * energy) & (np.abs(before) > 1.5 + 3 * self._noise)
        detail = cv2.findNonZero(fitting.astype(np.uint8))
        if detail is None or own.core >= LEAST_CHANGE or own.patch > 0.15 * before.size:
            return False
        slopes = np.array(np.gradient(before))[:, fitting]
        weaker, stronger = np.linalg.eigvalsh(slopes @ slopes.T)  # Edges that all run one way fit all along.
        amid = cv2.pointPolygonTest(cv2.convexHull(detail), (radius, radius), True) > CORE - 1
        return bool(amid and weaker > 0.15 * stronger)

    def _holds_surface(self, own: _Changes) -> bool:
        return not own.cut_off and self._is_compact and self._surface.sum() >= LEAST_SURFACE

    def _patch(self, radius: int) -> Tones:
        return window(self._band, self._at - radius, (2 * radius + 1,) * 2)

    def _correlate(self, radius: int, reach: int) -> Tones | None:
        """The fit of a patch at each shift up to `reach`. None if it has no detail."""
        if (patch := self._patch(radius)).std() < max(LEAST_DETAIL, 1.5 * self._noise) * 10 / (radius + 10):
            return None
        around = window(self._later.band, self._at - radius - reach, (2 * (radius + reach) + 1,) * 2)
        return np.asarray(cv2.matchTemplate(around, patch, cv2.TM_CCORR_NORMED))

    def _changes(self, shift: PixelShift, radius: int) -> _Changes:
        later = window(self._later_tones, shift, self._size, np.nan)
        both = self._seen & np.isfinite(later)
        later = np.where(both, later, self._tones)
        differs = both & comparing.differences(later, self._tones, self._tolerance, max(self._slack // 2, 1))
        # Of a surface that runs out of the picture, only the front may show, where it covers other things.
        cut_off = bool(np.any(self._surface & ~shrunk(both, 2)))
        on_surface = differs & (self._surface | self._flood(later) if cut_off else self._surface)
        x, y = self._at

        def within(region: Region, reach: int) -> int:
            return int(region[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1].sum())

        counts = within(differs, CORE), within(differs, radius), within(on_surface, CORE)
        return _Changes(int(on_surface.sum()), *counts, cut_off)

    def _flood(self, tones: Tones) -> Region:
        """The even area around the point, and in any case the pixels next to it."""
        filled = np.zeros(np.add(tones.shape, 2), np.uint8)
        spread = [1.2 * float(self._tolerance[self._at[1], self._at[0]])]
        flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 1 << 8
        cv2.floodFill(tones, filled, self._at.tolist(), [0], spread, spread, flags)
        cv2.circle(filled, (self._at + 1).tolist(), 2, [1], -1)
        return filled[1:-1, 1:-1] > 0

    @cached_property
    def _has_outline(self) -> bool:
        """Whether the surface has an edge in view, by which its place shows."""
        rim = cv2.dilate(self._surface.astype(np.uint8), np.ones((3, 3), np.uint8)) > self._surface
        return bool(np.sum(rim & comparing.edges(self._band, self._noise)) > 5 * LEAST_CHANGE)

    @cached_property
    def _is_compact(self) -> bool:
        """As a thing is. A wall is hollowed by what stands before it."""
        hull = cv2.convexHull(cv2.findNonZero(self._surface.astype(np.uint8)))
        return bool(0.75 * cv2.contourArea(hull) < self._surface.sum() < 0.5 * self._seen.sum())


def _peak(fits: Tones) -> tuple[PixelShift, float]:
    _, best, _, place = cv2.minMaxLoc(fits)
    return np.array(place) - len(fits) // 2, best


def _rival(fits: Tones, shift: PixelShift) -> float:
    """The best fit that is clear of this shift."""
    return float(cv2.circle(fits.copy(), (shift + len(fits) // 2).tolist(), CORE + 1, [-1], -1).max())
