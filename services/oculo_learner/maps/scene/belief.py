"""An estimate of the camera: recent observations, the geometry that fits them, and its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.maps.scene import fitting
from oculo_learner.maps.scene.fitting import NUDGE, Fit, Prior, slip_growth
from oculo_learner.maps.scene.geometry import BACKLASH, LOG_FOCAL, LOG_GAIN, ROLL, SPREAD, Geometry
from oculo_learner.vision.coordinates import Array, length

LONG_PX = 50.0
PAIRS_OF_EACH_KIND = 14
COLD_STEPS, WARM_STEPS = 25, 2
CAUTION = 1.5
"""Errors of nearby points are alike, which the covariance does not know. benchmarks/aiming.py checks this."""

_TYPICAL_TARGETS = np.array([(x, y) for x in (-225.0, -75.0, 75.0, 225.0) for y in (-150.0, 0.0, 150.0)])
_TYPICAL_TILTS = (-0.25, 0.0, 0.25)


@dataclass(frozen=True)
class Belief:
    pairs: tuple[Observation, ...]
    fit: Fit

    @property
    def geometry(self) -> Geometry:
        return self.fit.geometry

    def including(self, pair: Observation, steps: int = WARM_STEPS) -> "Belief":
        pairs = remember(self.pairs, pair)
        return Belief(pairs, fitting.fit(pairs, self.geometry, self.fit.prior, steps))

    def error_px(self, pair: Observation) -> float:
        return float(
            np.quantile(length(self.geometry.carry(pair.before, pair.start, pair.end) - pair.after), 0.75)
        )

    def tolerance_px(self, pair: Observation) -> float:
        """The error that would be no surprise."""
        doubt = 0.005 + min(2 * self.uncertainty_px / 200, 0.05)
        return 2 + doubt * pair.distance_px + 3 * self.slip_px(pair.distance_px) + 2 * self.fit.scatter_px

    def slip_px(self, distance_px: float = 200.0) -> float:
        """How far the motors miss a typical goal, whatever is known."""
        return float(1.4 * self.fit.slip_px * slip_growth(distance_px))

    def miss_px(self, distance_px: float = 200.0) -> float:
        """How far a saccade of this length is expected to miss."""
        return float(np.hypot(self.uncertainty_px * max(distance_px / 200, 1), self.slip_px(distance_px)))

    @cached_property
    def longest_px(self) -> float:
        return max(pair.distance_px for pair in self.pairs)

    @cached_property
    def uncertainty_px(self) -> float:
        """How far a typical saccade misses for want of knowledge, at this tilt and either side of it."""
        geometry, pose = self.geometry, self.pairs[-1].end.pose
        starts = [Stance.at(pose + np.array([0, tilt / geometry.gains[1]])) for tilt in _TYPICAL_TILTS]
        turns = np.array(
            [[s.turns, s.moved_to(goal).turns] for s in starts for goal in geometry.aim(_TYPICAL_TARGETS, s)]
        )
        targets = np.tile(_TYPICAL_TARGETS, (len(starts), 1))

        def landings(numbers: Array) -> Array:
            other = geometry.with_numbers(numbers)
            rotations = other.rotations(other.angles(turns[:, 0]), other.angles(turns[:, 1]))
            return other.points(np.einsum("nij,nj->ni", rotations, other.rays(targets)))

        nudged = np.stack([landings(geometry.numbers + nudge) for nudge in np.diag(NUDGE)], -1)
        slopes = (nudged - landings(geometry.numbers)[..., None]) / NUDGE
        variances = np.einsum("nia,ab,nib->n", slopes, self.fit.covariance, slopes)
        return CAUTION * float(np.sqrt(np.abs(variances)).mean())


def remember(pairs: Sequence[Observation], newest: Observation) -> tuple[Observation, ...]:
    """Forgets the oldest pair of the newest one's kind, so that a day of level moves erases no tilt."""

    def kind(pair: Observation) -> int:
        return -1 if pair.distance_px < LONG_PX else int(np.argmax(np.abs(pair.shift)))

    alike = [pair for pair in pairs if kind(pair) == kind(newest)]
    oldest = alike[0] if len(alike) >= PAIRS_OF_EACH_KIND else None
    return *(pair for pair in pairs if pair is not oldest), newest


def fit_afresh(pairs: Sequence[Observation]) -> Belief | None:
    """None until the pairs show both motors at work."""
    if (rates := fitting.rates(pairs)) is None:
        return None
    guess = Geometry.from_rates(rates, pairs[0].start.pose[1])
    return Belief(tuple(pairs), fitting.fit(pairs, guess, Prior(guess.numbers, SPREAD), COLD_STEPS))


def refit(old: Geometry, pairs: Sequence[Observation]) -> Belief:
    """The best explanation of these pairs if the camera was zoomed, turned, mirrored or replaced."""
    spread = SPREAD.copy()
    spread[LOG_GAIN], spread[BACKLASH] = 0.01, 0.002
    newest, beliefs = pairs[-1], []
    for guess in (old, old.mirrored()):
        expected = np.median(guess.carry(newest.before, newest.start, newest.end) - newest.before, axis=0)
        ratio = complex(*newest.shift) / (complex(*expected) or 1) or 1
        numbers = guess.numbers.copy()
        numbers[LOG_FOCAL] += np.clip(np.log(abs(ratio)), -2, 2)
        numbers[ROLL] -= np.angle(ratio)
        fit = fitting.fit(pairs, guess.with_numbers(numbers), Prior(numbers, spread), COLD_STEPS // 2)
        beliefs.append(Belief(tuple(pairs), fit))
    if len(pairs) > 2 and (fresh := fit_afresh(pairs)):
        beliefs.append(fresh)
    return min(beliefs, key=lambda belief: belief.fit.cost)
