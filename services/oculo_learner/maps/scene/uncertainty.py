"""How far a fit's predictions may be off for want of knowledge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oculo_learner.maps.observations import TURNS_KEPT, Observation, Stance
from oculo_learner.maps.scene import jacobian
from oculo_learner.maps.scene import parameters as at
from oculo_learner.maps.scene.fitting import Fit
from oculo_learner.maps.scene.geometry import zoom_terms
from oculo_learner.vision.coordinates import Array

CAUTION = 1.5
"""Errors of nearby points are alike, which the covariance does not know. benchmarks/aiming.py checks this."""

_TYPICAL_SHIFTS_PX = np.array([(-225, 150), (225, 150), (225, -75), (-75, -150), (75, -150), (-150, 0)])
_NEARBY = [(0, -0.1), (0, 0.1)]
_FURTHER = [(-1.0, 0.35), (1.0, -0.35), (-0.5, -0.2), (0.5, 0.2)]
"""In radians from where the head is."""


@dataclass(frozen=True)
class Uncertainty:
    fit: Fit
    place: Stance
    """Where the latest turn that it has fitted ended."""

    @cached_property
    def nearby_px(self) -> float:
        """Of a typical saccade from about there."""
        return float(_spread_px(self._typical_slopes[: len(_NEARBY)], self.fit.covariance).mean())

    @cached_property
    def anywhere_px(self) -> float:
        """Of one from up to 60° away. A few moves in one place may show none of a head's flaws."""
        shown = [self.fit.prior.flaw_scale(flaw) for flaw in at.FLAWS]
        scale = min(max(3 * shown[-1], 0.5 if max(shown) > 0.1 else 0.3), 1)
        return float(_spread_px(self._typical_slopes, self._covariance_with(scale, at.FLAWS[-1])).mean())

    @property
    def backlash(self) -> float:
        """In radians. A zoom magnifies it."""
        return float(np.sqrt(np.abs(np.trace(self.fit.covariance[at.BACKLASH, at.BACKLASH]))))

    def of(self, terms: Array) -> float:
        """Of this weighted sum of the geometry's numbers."""
        return float(np.sqrt(abs(terms @ self.fit.covariance @ terms)))

    def of_zoom(self, zoom: float) -> float:
        """Of the log of the magnification there, against that at `place`."""
        return 0.0 if zoom == self.place.zoom else self.of(_by_zoom(self.place.zoom, zoom))

    def scale_terms(self, pair: Observation) -> Array:
        """How the log of a zoom's magnification, or of a turn's shift, depends on the numbers."""
        if pair.zoomed:
            return _by_zoom(pair.start.zoom, pair.end.zoom)
        terms = _by_zoom(0, pair.end.zoom)
        terms[at.LOG_FOCAL], terms[at.LOG_GAIN] = 1, 0.5
        return terms

    def of_pair_px(self, pair: Observation) -> tuple[float, float]:
        """As the fit has it, and if the head may have every flaw."""
        turns, zooms = np.array([[pair.start.turns, pair.end.turns]]), [[pair.start.zoom, pair.end.zoom]]
        slopes = self._slopes(pair.before[None, :8], turns, np.array(zooms))
        known, flawed = (
            _spread_px(slopes, each).mean() for each in (self.fit.covariance, self._covariance_with(1.0))
        )
        return float(known), float(flawed)

    def _covariance_with(self, scale: float, *flaws: slice) -> Array:
        precision = self.fit.prior.with_flaws(scale, *flaws).precision
        return np.asarray(np.linalg.inv(self.fit.curvature + precision), float)

    @cached_property
    def _typical_slopes(self) -> Array:
        """[place, saccade, 2, number]."""
        geometry, zoom = self.fit.geometry, self.place.zoom
        places = self.place.pose + np.array(_NEARBY + _FURTHER) / geometry.gains
        moves = _TYPICAL_SHIFTS_PX / geometry.gains / geometry.focal_px(zoom)
        turns = np.tile(np.repeat(places, len(moves), 0)[:, None, None], (1, 2, TURNS_KEPT, 1))
        turns[:, 1, -1] += np.tile(moves, (len(places), 1))
        zooms = np.full(turns.shape[:2], zoom)
        states = geometry.states(turns, zooms)
        targets = geometry.moved(np.zeros((len(turns), 1, 2)), states[:, 1], states[:, 0])
        return self._slopes(targets, turns, zooms).reshape(len(places), -1, 2, at.COUNT)

    def _slopes(self, points: Array, turns: Array, zooms: Array) -> Array:
        geometry = self.fit.geometry
        by_local = jacobian.by_local(geometry, points, geometry.states(turns, zooms))
        return by_local @ jacobian.local_by_numbers(geometry, turns, zooms)[:, None]


def _spread_px(slopes: Array, covariance: Array) -> Array:
    return np.asarray(CAUTION * np.sqrt(np.abs((slopes @ covariance * slopes).sum((-2, -1)))))


def _by_zoom(start: float, end: float) -> Array:
    terms = np.zeros(at.COUNT)
    terms[at.ZOOM_SLOPE] = zoom_terms(end) - zoom_terms(start)
    return terms
