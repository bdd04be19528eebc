"""An estimate of the camera: recent observations, the geometry that fits them, and its uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.maps.scene import fitting
from oculo_learner.maps.scene import parameters as at
from oculo_learner.maps.scene.fitting import Fit, slip_growth
from oculo_learner.maps.scene.geometry import Geometry
from oculo_learner.maps.scene.uncertainty import Uncertainty
from oculo_learner.vision.coordinates import Array, length
from oculo_learner.vision.quantiles import median, quantile

LONG_PX, TYPICAL_PX = 50.0, 200.0
PAIRS_OF_EACH_KIND = 16
COLD_STEPS, WARM_STEPS = 25, 1
MOST_UNFITTED = 8
"""Moves that went as predicted teach little, so they wait, and are fitted together."""
UNSEEN_FLAW = 0.05
"""How far off a move may be, as a share, for a flaw that has not shown before."""
UNSEEN_BACKLASH = np.radians(0.5)
_USUAL_HALF_SIZE = np.array([320, 240])
CHECKS_KEPT = 7
UNKNOWN_SCALE = 0.04
"""A zoom is new where the log of its magnification is in more doubt than this."""
MIRROR_NATS, ROLL_NATS, LEAST_ROLL = 1.5, 3.5, np.radians(5)
"""How unlikely each change is. Moves along one line fit a camera and its rolled mirror image equally well."""


@dataclass(frozen=True)
class Belief:
    pairs: tuple[Observation, ...]
    uncertainty: Uncertainty
    checks_px: tuple[float, ...] = ()
    """How far it was wrong about its latest long moves before it learned from them, for a typical length."""
    unfitted: int = 0

    @classmethod
    def fitted(
        cls,
        pairs: Sequence[Observation],
        start: Geometry,
        prior: at.Prior,
        steps: int,
        checks_px: Sequence[float] = (),
    ) -> "Belief":
        place = next(pair.end for pair in reversed(pairs) if not pair.zoomed)
        return cls(
            tuple(pairs), Uncertainty(fitting.fit(pairs, start, prior, steps), place), tuple(checks_px)
        )

    @property
    def fit(self) -> Fit:
        return self.uncertainty.fit

    @property
    def geometry(self) -> Geometry:
        return self.fit.geometry

    @cached_property
    def turns(self) -> list[Observation]:
        """The pairs that are not of a zoom."""
        return [pair for pair in self.pairs if not pair.zoomed]

    def including(self, pair: Observation, steps: int = WARM_STEPS) -> "Belief":
        grown = replace(self, pairs=remember(self.pairs, pair), unfitted=self.unfitted + 1)
        if self.is_new_zoom(pair):
            return grown._refitted(self._scaled_to(pair), 8)
        if self._first_shows_backlash(pair):
            return grown._refitted(self._with_backlash_of(pair), COLD_STEPS // 3)
        off_px = float(length(median(self._errors(pair))))
        if pair.distance_px >= LONG_PX and len(self.turns) >= 4 and not pair.zoomed:
            check_px = off_px * min(TYPICAL_PX / pair.distance_px, 2)
            grown = replace(grown, checks_px=(*self.checks_px[1 - CHECKS_KEPT :], check_px))
        foreseen = off_px < 0.5 + 2 * self.slip_px(pair.distance_px, pair.end.zoom)
        if steps == WARM_STEPS and foreseen and self.unfitted < min(MOST_UNFITTED, len(self.turns) - 5):
            return grown
        return grown._refitted(self.geometry, steps)

    def without_zooms(self) -> "Belief":
        return Belief.fitted(self.turns, self.geometry, self.fit.prior, 0)

    def knows(self, *zooms: float) -> bool:
        return all(self.uncertainty.of_zoom(zoom) <= UNKNOWN_SCALE for zoom in zooms)

    def magnifies(self, stance: Stance) -> bool:
        """Whether this zoom is far longer than any at which both motors have turned back."""
        if not stance.zoom:
            return False
        seen = np.max([pair.end.zoom * pair.reversed for pair in self.turns], axis=0).min()
        return bool(self.geometry.power(stance.zoom) > 3 * self.geometry.power(seen))

    def is_new_zoom(self, pair: Observation) -> bool:
        """Whether the picture's scale in this pair could hardly be foreseen."""
        if pair.zoomed:
            return self.uncertainty.of(self.uncertainty.scale_terms(pair)) > UNKNOWN_SCALE / 10
        return not self.knows(pair.end.zoom)

    def error_px(self, pair: Observation) -> float:
        return float(quantile(length(self._errors(pair)), 0.75))

    def foresaw(self, pair: Observation) -> bool:
        """Flawed motors shift the whole picture. If it is also bent or turned, the camera has changed."""
        if (error_px := self.error_px(pair)) <= 2:
            return True
        errors = self._errors(pair)
        shift = median(errors)
        uneven_px = quantile(length(errors - shift), 0.75)
        shifted = uneven_px <= self._usual_px(pair) + 0.3 * length(shift)
        return error_px <= self.tolerance_px(pair, with_flaws=bool(shifted))

    def may_be_parallax(self, pair: Observation) -> bool:
        """Whether its points fill only a part of the view, and went the right way but too far."""
        way = pair.shift + median(self._errors(pair))
        gain = complex(*pair.shift) / (complex(*way) or 1)
        shared = np.prod(np.maximum(2 * _USUAL_HALF_SIZE - np.abs(pair.shift), 1))
        partial = (
            len(pair.before) > 2
            and cv2.contourArea(cv2.convexHull(pair.after.astype(np.float32))) < shared / 2
        )
        return bool(partial and 1 < gain.real < 1.5 and abs(gain.imag) < 0.01 + 0.25 * (gain.real - 1))

    def tolerance_px(self, pair: Observation, with_flaws: bool = False) -> float:
        """The error that would be no surprise, perhaps allowing for a flaw that has not shown before."""
        known_px, flawed_px = self.uncertainty.of_pair_px(pair)
        doubt_px = min(2 * known_px, 0.2 * pair.distance_px)
        if with_flaws:
            doubt_px = max(doubt_px, min(flawed_px, UNSEEN_FLAW * pair.distance_px))
        if self._first_shows_backlash(pair):
            doubt_px += UNSEEN_BACKLASH * float(self.geometry.focal_px(pair.end.zoom))
        return self._usual_px(pair) + doubt_px

    def _usual_px(self, pair: Observation) -> float:
        slip_px = self.slip_px(pair.distance_px, pair.end.zoom)
        return 2 + 0.005 * pair.distance_px + 3 * slip_px + 2 * self.fit.scatter_px

    def slip_px(self, distance_px: float = TYPICAL_PX, zoom: float = 0.0) -> float:
        """How far the motors miss a typical goal, whatever is known."""
        return float(1.4 * self.fit.slip_px * slip_growth(distance_px, self.geometry.power(zoom)))

    @cached_property
    def typical_miss_px(self) -> float:
        """At the widest zoom at which the head has turned."""
        return self.miss_px(TYPICAL_PX, min(pair.end.zoom for pair in self.turns))

    def miss_px(self, distance_px: float, zoom: float) -> float:
        """How far a saccade of this length should miss: by the fit, or by the checks if that is more."""
        longer = max(distance_px / TYPICAL_PX, 1)
        doubts_px = self.uncertainty.anywhere_px * longer, self.uncertainty.of_zoom(zoom) * distance_px
        play_px = self.uncertainty.backlash * self.geometry.focal_px(zoom)
        fitted_px = math.hypot(*doubts_px, play_px, self.slip_px(distance_px, zoom))
        return max(fitted_px, float(median(self.checks_px or [0])) * longer)

    def rounding_px(self, zoom: float) -> float:
        """The median miss that comes of the motors' finest step."""
        steps_px = self.turns[-1].resolution * self.geometry.gains * self.geometry.focal_px(zoom)
        return float(length(steps_px)) / math.sqrt(4 * math.pi)

    @cached_property
    def longest_px(self) -> float:
        return max(pair.distance_px for pair in self.turns)

    def _refitted(self, start: Geometry, steps: int) -> "Belief":
        return Belief.fitted(self.pairs, start, self.fit.prior, steps, self.checks_px)

    def _errors(self, pair: Observation) -> Array:
        return self.geometry.carry(pair.before, pair.start, pair.end) - pair.after

    def _first_shows_backlash(self, pair: Observation) -> bool:
        return bool(pair.reversed.any()) and self.magnifies(pair.end) and self.knows(0)

    def _with_backlash_of(self, pair: Observation) -> Geometry:
        """To start a fit from, which would otherwise take so large an error for a slip."""
        geometry, numbers = self.geometry, self.geometry.numbers.copy()
        point, landing = pair.before[0], pair.after[0]
        short = (pair.end.pose - geometry.aim(point, pair.start, landing)) * np.sign(pair.move)
        numbers[at.BACKLASH] += short * np.abs(geometry.gains) * pair.reversed
        return geometry.with_numbers(np.clip(numbers, at.LOWEST, at.HIGHEST))

    def _scaled_to(self, pair: Observation) -> Geometry:
        """The likeliest geometry that has this pair's scale, which may be too far off for a fit to find."""
        geometry, terms = self.geometry, self.uncertainty.scale_terms(pair)
        if pair.zoomed:
            ratio = pair.magnified * geometry.power(pair.start.zoom) / geometry.power(pair.end.zoom)
        else:
            ratio = length(pair.shift) / length(geometry.carry(np.zeros(2), pair.start, pair.end))
        leaning = self.fit.covariance @ terms
        numbers = geometry.numbers + leaning * np.log(np.clip(ratio, 0.01, 100)) / (terms @ leaning)
        return geometry.with_numbers(np.clip(numbers, at.LOWEST, at.HIGHEST))


def remember(pairs: Sequence[Observation], newest: Observation) -> tuple[Observation, ...]:
    """Forgets the pair that a later one of its kind has come closest to repeating.

    So a day of level moves erases no tilt, and a day in one corner erases none of the others.
    """

    def kind(pair: Observation) -> int:
        if pair.zoomed:
            return 2
        return -1 if pair.distance_px < LONG_PX else int(abs(pair.shift[0]) < abs(pair.shift[1]))

    its_kind = kind(newest)
    alike = [*(pair for pair in pairs if kind(pair) == its_kind), newest]
    if len(alike) <= PAIRS_OF_EACH_KIND:
        return *pairs, newest
    poses = np.array([pair.start.pose + pair.end.pose for pair in alike]) * (not newest.zoomed)
    zooms = [sorted((pair.start.zoom, pair.end.zoom)) for pair in alike]
    places = np.c_[poses / (np.ptp(poses, axis=0) + 1e-9), zooms]
    apart = np.linalg.norm(places[:, None] - places, axis=-1)
    apart[np.tril_indices(len(alike))] = np.inf
    forgotten = alike[int(np.argmin(apart.min(axis=1)))]
    return *(pair for pair in pairs if pair is not forgotten), newest


def fit_afresh(pairs: Sequence[Observation]) -> Belief | None:
    """None until the pairs show both motors at work, at one zoom."""
    turns = [pair for pair in pairs if not pair.zoomed]
    alike = [pair for pair in turns if pair.end.zoom == turns[-1].end.zoom]
    if (rates := fitting.rates(alike)) is None:
        return None
    guess = Geometry.from_rates(rates, alike[0].start)
    return Belief.fitted(pairs, guess, at.flawless(guess.numbers), COLD_STEPS)


def refit(old: Belief, surprises: Sequence[Observation]) -> Belief:
    """The best explanation of these pairs if the camera was zoomed unseen, turned, mirrored or replaced."""
    newest, beliefs = surprises[-1], []
    zooms = [pair for pair in old.pairs if pair.zoomed]
    for guess, nats in ((old.geometry, 0), (old.geometry.mirrored(), MIRROR_NATS)):
        expected = median(guess.carry(newest.before, newest.start, newest.end) - newest.before)
        ratio = complex(*newest.shift) / (complex(*expected) or 1) or 1
        numbers = guess.numbers.copy()
        numbers[at.LOG_FOCAL] += np.clip(np.log(abs(ratio)), -2, 2)
        numbers[at.ROLL] -= np.angle(ratio)
        prior = at.flawless(numbers)
        prior.spread[at.LOG_GAIN], prior.spread[at.BACKLASH] = 0.01, 0.002
        belief = Belief.fitted([*zooms, *surprises], guess.with_numbers(numbers), prior, COLD_STEPS // 2)
        beliefs.append((belief, nats + ROLL_NATS * (abs(np.angle(ratio)) > LEAST_ROLL)))
    if len(surprises) > 2 and (fresh := fit_afresh([*zooms, *surprises])):
        beliefs.append((fresh, MIRROR_NATS + ROLL_NATS))
    return min(beliefs, key=lambda each: each[0].fit.cost + each[1])[0]
