"""Finds the geometry that explains some pairs, and how sure it can be.

Two things go wrong, each with heavy tails: a point is mismatched, or a whole move is off, as when a servo
falls short. So each point has a Student-t error, and each move a Student-t slip of its own. A slipped move
still teaches the lens, and a hundred points from one move never count as a hundred moves. Slips add up in a
head that only reckons its pose, so an older move's tilt may have drifted too. The scales are estimated along
with the geometry, by reweighted Levenberg-Marquardt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oculo_learner.maps.observations import Observation
from oculo_learner.maps.scene.geometry import BACKLASH, HIGHEST, LOWEST, SPREAD, Geometry
from oculo_learner.vision.coordinates import Array, length

FREEDOM = 3.0
LEAST_SCATTER_PX = 0.1
LEAST_SLIP_PX = 0.06
NUDGE = 1e-5 * SPREAD

SHARED, OWN = len(SPREAD), 3
"""The unknowns are the geometry's numbers, then each move's own: pan slip, tilt slip and drift, in px."""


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


def rates(pairs: Sequence[Observation]) -> Array | None:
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


def fit(pairs: Sequence[Observation], start: Geometry, prior: Prior, steps: int) -> Fit:
    """`pairs` are oldest first."""
    problem = _Problem(pairs, start, prior)
    unknowns = problem.first_guess()
    errors = problem.errors(unknowns)
    damping = 1e-6
    for _ in range(steps):
        steady = problem.rescale(unknowns, errors)
        cost = problem.cost(unknowns, errors)
        curvature, slope = problem.normal_equations(unknowns, errors)
        for _ in range(6):
            tried = unknowns - np.linalg.solve(curvature + damping * np.diag(np.diag(curvature)), slope)
            tried[:SHARED] = np.clip(tried[:SHARED], LOWEST, HIGHEST)
            if (gain := cost - problem.cost(tried, tried_errors := problem.errors(tried))) > 0:
                unknowns, errors, damping = tried, tried_errors, damping / 10
                break
            damping = max(30 * damping, 1e-7)
        if gain < 0.1 and steady:
            break
    return Fit(
        start.with_numbers(unknowns[:SHARED]),
        prior,
        np.asarray(np.linalg.inv(curvature)[:SHARED, :SHARED], float),
        problem.scatter_px,
        problem.slip_px,
        problem.cost(unknowns, errors),
    )


class _Problem:
    def __init__(self, pairs: Sequence[Observation], start: Geometry, prior: Prior) -> None:
        self._start, self._prior, self._moves = start, prior, len(pairs)
        counts = [len(pair.before) for pair in pairs]
        self._owner = np.repeat(np.arange(len(pairs)), counts)
        self._firsts = np.cumsum([0, *counts[:-1]])
        self._before = np.concatenate([pair.before for pair in pairs])
        self._after = np.concatenate([pair.after for pair in pairs])
        self._turns = np.array([[pair.start.turns, pair.end.turns] for pair in pairs])
        self._growth = slip_growth(np.array([pair.distance_px for pair in pairs]))
        self.scatter_px = self.slip_px = np.inf
        self._slip_scales_px = self._drift_scales_px = self._growth

    def first_guess(self) -> Array:
        """Each move slips by what best explains it, so that no misfit starts as a mass of outliers."""
        unknowns = np.concatenate([self._start.numbers, np.zeros(OWN * self._moves)])
        errors = self.errors(unknowns)
        by_slip = self._by_own(unknowns, errors)[..., :2]
        curvature = np.add.reduceat(np.einsum("nia,nib->nab", by_slip, by_slip), self._firsts)
        slope = np.add.reduceat(np.einsum("nia,ni->na", by_slip, errors), self._firsts)
        _own(unknowns)[:, :2] = -np.linalg.solve(curvature + 1e-2 * np.eye(2), slope[..., None])[..., 0]
        return unknowns

    def errors(self, unknowns: Array) -> Array:
        geometry = self._start.with_numbers(unknowns[:SHARED])
        own = _own(unknowns) / geometry.focal_px
        angles = geometry.angles(self._turns)
        angles[..., 1] += own[:, 2:]
        rotations = geometry.rotations(angles[:, 0], angles[:, 1] + own[:, :2])
        rays = np.einsum("nij,nj->ni", rotations[self._owner], geometry.rays(self._before))
        return geometry.points(rays) - self._after

    def rescale(self, unknowns: Array, errors: Array) -> bool:
        """Estimates the scales afresh, and says whether they held steady."""
        old = self.scatter_px, self.slip_px
        self.scatter_px = max(float(np.median(length(errors))) / 1.2, LEAST_SCATTER_PX)
        # Until a motor has crossed its backlash once, nobody knows where in it the camera rests.
        geometry = self._start.with_numbers(unknowns[:SHARED])
        starts, play = self._turns[:, 0], geometry.numbers[BACKLASH]
        moved = starts[:, -1] != self._turns[:, 1, -1]
        loose = moved & (np.ptp(starts, axis=1) * np.abs(geometry.gains) < play)
        slack_px = length(loose * play) * geometry.focal_px / 2
        slips_px = np.maximum(length(_own(unknowns)) - 2 * slack_px, 0) / self._growth
        # Each motor's gain and backlash soak up two moves' worth of slip.
        slip_px = float(np.quantile(slips_px, 0.6)) / 1.4 * (self._moves / max(self._moves - 2, 1)) ** 0.5
        self.slip_px = max(slip_px, LEAST_SLIP_PX)
        self._slip_scales_px = self.slip_px * self._growth + slack_px
        self._drift_scales_px = 2 * self.slip_px * np.sqrt(np.cumsum(self._growth[::-1] ** 2))[::-1]
        return np.allclose(old, (self.scatter_px, self.slip_px), rtol=0.1)

    def cost(self, unknowns: Array, errors: Array) -> float:
        gaussian = np.r_[unknowns[:SHARED] - self._prior.mean, _own(unknowns)[:, 2]]
        spreads = np.r_[self._prior.spread, self._drift_scales_px]
        return float(
            _surprise(errors, self.scatter_px).sum()
            + _surprise(_own(unknowns)[:, :2], self._slip_scales_px).sum()
            + ((gaussian / spreads) ** 2 / 2 + np.log(spreads)).sum()
        )

    def normal_equations(self, unknowns: Array, errors: Array) -> tuple[Array, Array]:
        nudges = np.pad(np.diag(NUDGE), [(0, 0), (0, OWN * self._moves)])
        by_shared = np.stack([self.errors(unknowns + nudge) - errors for nudge in nudges], -1) / NUDGE
        # Each point depends on the shared unknowns and on one move's own: sum by move, then place the sums.
        columns = np.concatenate([by_shared, self._by_own(unknowns, errors), errors[..., None]], -1)
        columns *= np.sqrt(_weight(errors, self.scatter_px))[:, None, None]
        sums = np.zeros((len(unknowns) + 1,) * 2)
        for move, block in enumerate(np.split(columns.reshape(-1, SHARED + OWN + 1), 2 * self._firsts[1:])):
            places = [*range(SHARED), *range(SHARED + OWN * move, SHARED + OWN * (move + 1)), -1]
            sums[np.ix_(places, places)] += block.T @ block
        slip = _weight(_own(unknowns)[:, :2], self._slip_scales_px)
        stiffness = np.r_[self._prior.spread**-2.0, np.c_[slip, slip, self._drift_scales_px**-2.0].ravel()]
        stretch = unknowns - np.pad(self._prior.mean, (0, OWN * self._moves))
        curvature, slope = sums[:-1, :-1] + np.diag(stiffness), sums[:-1, -1] + stiffness * stretch
        # A number that presses against its bound sits this step out.
        pinned = np.flatnonzero((unknowns[:SHARED] <= LOWEST) & (slope[:SHARED] > 0))
        curvature[pinned, pinned] *= 1e6
        return curvature, slope

    def _by_own(self, unknowns: Array, errors: Array) -> Array:
        nudges = np.pad(np.tile(1e-3 * np.eye(OWN), self._moves), [(0, 0), (SHARED, 0)])
        return np.stack([self.errors(unknowns + nudge) - errors for nudge in nudges], -1) / 1e-3


def _own(unknowns: Array) -> Array:
    return unknowns[SHARED:].reshape(-1, OWN)


def _surprise(errors: Array, scale: Array | float) -> Array:
    return np.asarray(
        (FREEDOM + 2) / 2 * np.log1p((length(errors) / scale) ** 2 / FREEDOM) + 2 * np.log(scale)
    )


def _weight(errors: Array, scale: Array | float) -> Array:
    return np.asarray((FREEDOM + 2) / (FREEDOM * scale**2 + length(errors) ** 2))
