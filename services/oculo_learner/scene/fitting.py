"""Finds the geometry that explains some pairs, and how sure it can be.

Two things go wrong, each with heavy tails: a point is mismatched, or a whole move is off, as when a servo
falls short. So each point has a Student-t error, and each move a Student-t slip of its own. A slipped move
still teaches the lens, and a hundred points from one move never count as a hundred moves. Both scales are
estimated along with the geometry, by reweighted Levenberg-Marquardt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oculo_learner.evidence import Pair
from oculo_learner.retina import Array, length
from oculo_learner.scene.geometry import BACKLASH, HIGHEST, LOWEST, SPREAD, Geometry

FREEDOM = 3.0
LEAST_SCATTER_PX = 0.1
LEAST_SLIP_PX = 0.06
NUDGE = 1e-5 * SPREAD


class Prior(NamedTuple):
    mean: Array
    spread: Array


@dataclass(frozen=True)
class Fit:
    geometry: Geometry
    prior: Prior
    covariance: Array
    scatter_px: float
    """Of one matched point."""
    slip_px: float
    """Of a very short move; see `slip_growth`."""
    cost: float
    """The negative log posterior, to compare fits of the same pairs."""


def slip_growth(distance_px: Array | float) -> Array:
    """Longer moves slip further."""
    return np.asarray(1 + distance_px / 60)


def rates(pairs: Sequence[Pair]) -> Array | None:
    """The picture's shift for one unit of pan (row 0) and of tilt (row 1); None until both have been seen."""
    moves = np.reshape([pair.move for pair in pairs], (-1, 2))
    sizes = np.abs(moves).max(axis=0, initial=0)
    if not sizes.all() or np.linalg.matrix_rank(moves / sizes, tol=0.05) < 2:
        return None
    moves, shifts, weights = moves / sizes, np.array([pair.shift for pair in pairs]), np.ones((len(pairs), 1))
    for _ in range(10):  # Towards least absolute errors, in case a pair shows a passer-by and not the scene.
        found = np.linalg.lstsq(weights * moves, weights * shifts)[0]
        weights = (1 + length(moves @ found - shifts))[:, None] ** -0.5
    return found / sizes[:, None] if length(found).all() else None


def fit(pairs: Sequence[Pair], start: Geometry, prior: Prior, steps: int) -> Fit:
    problem = _Problem(pairs, start, prior)
    unknowns = problem.first_guess()
    errors = problem.errors(unknowns)
    damping = 1e-6
    for _ in range(steps):
        problem.rescale(unknowns, errors)
        cost = problem.cost(unknowns, errors)
        curvature, slope = problem.normal_equations(unknowns, errors)
        for _ in range(6):
            step = np.linalg.solve(curvature + damping * np.diag(np.diag(curvature)), slope)
            tried = problem.bounded(unknowns - step)
            if (gain := cost - problem.cost(tried, tried_errors := problem.errors(tried))) > 0:
                unknowns, errors, damping = tried, tried_errors, damping / 10
                break
            damping = max(30 * damping, 1e-7)
        if gain < 0.1 and problem.steady:
            break
    return Fit(
        start.with_numbers(unknowns[: len(SPREAD)]),
        prior,
        np.asarray(np.linalg.inv(curvature)[: len(SPREAD), : len(SPREAD)], float),
        problem.scatter_px,
        problem.slip_px,
        problem.cost(unknowns, errors),
    )


class _Problem:
    """The unknowns are the geometry's numbers, then each move's slip in pan and tilt, in pixels."""

    def __init__(self, pairs: Sequence[Pair], start: Geometry, prior: Prior) -> None:
        self._start, self._prior = start, prior
        counts = [len(pair.before) for pair in pairs]
        self._owner = np.repeat(np.arange(len(pairs)), counts)
        self._firsts = np.cumsum([0, *counts[:-1]])
        self._before = np.concatenate([pair.before for pair in pairs])
        self._after = np.concatenate([pair.after for pair in pairs])
        self._turns = np.array([[pair.start.turns, pair.end.turns] for pair in pairs])
        self._growth = slip_growth(np.array([pair.distance_px for pair in pairs]))
        self.scatter_px, self.slip_px, self.steady = np.inf, np.inf, False
        self._slip_scales_px = self._growth

    def first_guess(self) -> Array:
        """Each move slips by what best explains it, so that no misfit starts as a mass of outliers."""
        unknowns = np.r_[self._start.numbers, np.zeros(2 * len(self._growth))]
        errors = self.errors(unknowns)
        by_slip = self._by_slip(unknowns, errors)
        curvature = self._by_pair(np.einsum("nia,nib->nab", by_slip, by_slip)) + 1e-2 * np.eye(2)
        slope = self._by_pair(np.einsum("nia,ni->na", by_slip, errors))
        unknowns[len(SPREAD) :] = -np.linalg.solve(curvature, slope[..., None]).ravel()
        return np.asarray(unknowns)

    def bounded(self, unknowns: Array) -> Array:
        return np.concatenate([np.clip(unknowns[: len(SPREAD)], LOWEST, HIGHEST), unknowns[len(SPREAD) :]])

    def errors(self, unknowns: Array) -> Array:
        geometry = self._start.with_numbers(unknowns[: len(SPREAD)])
        angles = geometry.angles(self._turns)
        rotations = geometry.rotations(angles[:, 0], angles[:, 1] + self._slips(unknowns) / geometry.focal_px)
        rays = np.einsum("nij,nj->ni", rotations[self._owner], geometry.rays(self._before))
        return geometry.points(rays) - self._after

    def rescale(self, unknowns: Array, errors: Array) -> None:
        old = self.scatter_px, self.slip_px
        self.scatter_px = max(float(np.median(length(errors))) / 1.2, LEAST_SCATTER_PX)
        # Until a motor has crossed its backlash once, nobody knows where in it the camera rests.
        geometry = self._start.with_numbers(unknowns[: len(SPREAD)])
        starts, play = self._turns[:, 0], geometry.numbers[BACKLASH]
        moved = starts[:, -1] != self._turns[:, 1, -1]
        loose = moved & (np.ptp(starts, axis=1) * np.abs(geometry.gains) < play)
        slack_px = length(loose * play) * geometry.focal_px / 2
        slips_px = np.maximum(length(self._slips(unknowns)) - 2 * slack_px, 0) / self._growth
        # Each motor's gain and backlash soak up two moves' worth of slip.
        moves = len(slips_px)
        slip_px = float(np.quantile(slips_px, 0.6)) / 1.4 * np.sqrt(moves / max(moves - 2, 1))
        self.slip_px = max(slip_px, LEAST_SLIP_PX)
        self._slip_scales_px = self.slip_px * self._growth + slack_px
        self.steady = np.allclose(old, (self.scatter_px, self.slip_px), rtol=0.1)

    def cost(self, unknowns: Array, errors: Array) -> float:
        strangeness = (unknowns[: len(SPREAD)] - self._prior.mean) / self._prior.spread
        return float(
            _surprise(errors, self.scatter_px).sum()
            + _surprise(self._slips(unknowns), self._slip_scales_px).sum()
            + (strangeness**2 / 2 + np.log(self._prior.spread)).sum()
        )

    def normal_equations(self, unknowns: Array, errors: Array) -> tuple[Array, Array]:
        count, moves = len(SPREAD), len(self._growth)
        nudges = np.pad(np.diag(NUDGE), [(0, 0), (0, 2 * moves)])
        by_number = np.stack([self.errors(unknowns + nudge) - errors for nudge in nudges], -1) / NUDGE
        # Each point depends on the numbers and on one move's slip: sum by move, then spread the sums out.
        columns = np.concatenate([by_number, self._by_slip(unknowns, errors), errors[..., None]], -1)
        columns *= np.sqrt(_weight(errors, self.scatter_px))[:, None, None]
        sums = np.zeros((len(unknowns) + 1,) * 2)
        for move, block in enumerate(np.split(columns.reshape(-1, count + 3), 2 * self._firsts[1:])):
            places = np.r_[:count, count + 2 * move, count + 2 * move + 1, -1]
            sums[np.ix_(places, places)] += block.T @ block
        slip_weights = _weight(self._slips(unknowns), self._slip_scales_px)
        stiffness = np.r_[self._prior.spread**-2.0, np.repeat(slip_weights, 2)]
        stretch = unknowns - np.pad(self._prior.mean, (0, 2 * moves))
        curvature, slope = sums[:-1, :-1] + np.diag(stiffness), sums[:-1, -1] + stiffness * stretch
        # A number that presses against its bound sits this step out.
        pinned = np.flatnonzero((unknowns[:count] <= LOWEST) & (slope[:count] > 0))
        curvature[pinned, pinned] *= 1e6
        return curvature, slope

    def _slips(self, unknowns: Array) -> Array:
        return unknowns[len(SPREAD) :].reshape(-1, 2)

    def _by_slip(self, unknowns: Array, errors: Array) -> Array:
        nudges = np.pad(np.tile(1e-3 * np.eye(2), len(self._growth)), [(0, 0), (len(SPREAD), 0)])
        return np.stack([self.errors(unknowns + nudge) - errors for nudge in nudges], -1) / 1e-3

    def _by_pair(self, values: Array) -> Array:
        return np.add.reduceat(values, self._firsts)


def _surprise(errors: Array, scale: Array | float) -> Array:
    return np.asarray(
        (FREEDOM + 2) / 2 * np.log1p((length(errors) / scale) ** 2 / FREEDOM) + 2 * np.log(scale)
    )


def _weight(errors: Array, scale: Array | float) -> Array:
    return np.asarray((FREEDOM + 2) / (FREEDOM * scale**2 + length(errors) ** 2))
