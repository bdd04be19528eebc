"""Finds the geometry that explains some pairs, and how sure it can be.

Two things go wrong, each with heavy tails: a point is mismatched, or a whole move is off, as when a servo
falls short. So each point has a Student-t error, and each move a Student-t slip of its own. A slipped move
still teaches the lens, and a hundred points from one move never count as a hundred moves. Slips add up in a
head that only reckons its pose, so an older move's tilt may have drifted too. The scales are estimated along
with the geometry, by reweighted Levenberg-Marquardt. Each flaw gets the spread with the best evidence
(MacKay, 1992).
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oculo_learner.maps.observations import Observation
from oculo_learner.maps.scene import jacobian
from oculo_learner.maps.scene import parameters as at
from oculo_learner.maps.scene.geometry import LOG_POWER, Geometry
from oculo_learner.maps.scene.jacobian import END, LOCAL, START
from oculo_learner.maps.scene.parameters import Prior
from oculo_learner.vision.coordinates import Array, length

FREEDOM = 3.0
LEAST_SCATTER_PX = 0.1
LEAST_SLIP_PX = 0.06
POINTS_IN_ALL, FEWEST_POINTS = 800, 16
"""The more moves there are, the fewer of each one's points are needed."""
FREED_STEPS = 4
FLAW_EVIDENCE = 1.0
"""In nats: how much better each larger spread of a flaw has to explain the moves."""

_OWN = np.zeros((LOCAL, 3))
_OWN[[END, END + 1, START + 1, END + 1], [0, 1, 2, 2]] = 1
"""What each move's own unknowns add to its states: its pan slip, its tilt slip and its drift."""


@dataclass(frozen=True)
class Fit:
    geometry: Geometry
    prior: Prior
    curvature: Array
    """What the pairs alone tell of the numbers: the inverse of a covariance."""
    scatter_px: float
    """Of one matched point."""
    slip_px: float
    """Of a very short move at the widest; see `slip_growth`."""
    cost: float
    """The negative log evidence, to compare fits of the same pairs."""

    @cached_property
    def covariance(self) -> Array:
        return np.asarray(np.linalg.inv(self.curvature + self.prior.precision), float)


def slip_growth(distance_px: Array | float, power: Array | float) -> Array:
    """Longer moves slip further, and a zoom magnifies what any move slips."""
    return np.asarray(power + distance_px / 60)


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
    """`pairs` are oldest first. With no steps, it only finds how sure it can be of `start`."""
    found = _descend(pairs, start, prior, steps)
    flawed = Prior(prior.mean, found.prior.spread).with_flaws(1.0)
    if not steps or found.slip_px < 2 * LEAST_SLIP_PX or np.array_equal(found.prior.spread, flawed.spread):
        return found
    # Once a flaw passes for slips, those are so large that nothing else seems worth explaining.
    freed = _descend(pairs, found.geometry, flawed, FREED_STEPS, choose_flaws=False)
    other = _descend(pairs, freed.geometry, flawed, max(steps, 2))
    return other if other.cost < found.cost - FLAW_EVIDENCE else found


def _descend(
    pairs: Sequence[Observation], start: Geometry, prior: Prior, steps: int, choose_flaws: bool = True
) -> Fit:
    problem, damping = _Problem(pairs, start, prior), 1e-6
    for _ in range(steps):
        steady = problem.reweigh(choose_flaws)
        cost = problem.cost()
        for _ in range(6):
            if (gain := cost - (tried := problem.stepped(damping)).cost()) > 0:
                problem, damping = tried, damping / 10
                break
            damping = max(30 * damping, 1e-7)
        if gain < 0.1 and steady:
            break
    if not steps:
        problem.reweigh(choose_flaws=False)
    return problem.result()


class _Problem:
    """One estimate of the geometry and of each move's own unknowns, which are in px."""

    def __init__(self, pairs: Sequence[Observation], start: Geometry, prior: Prior) -> None:
        self._geometry, self._prior = start, prior
        counts = np.array([len(pair.before) for pair in pairs])
        kept = np.arange(min(counts.max(), max(POINTS_IN_ALL // len(pairs), FEWEST_POINTS)))
        self._real = kept < counts[:, None]  # The others repeat, so that all moves fit in one array.
        self._before = np.array([pair.before.take(kept, 0, mode="wrap") for pair in pairs])
        self._after = np.array([pair.after.take(kept, 0, mode="wrap") for pair in pairs])
        self._turns = np.array([[pair.start.turns, pair.end.turns] for pair in pairs])
        self._zooms = np.array([[pair.start.zoom, pair.end.zoom] for pair in pairs])
        self._moved = self._turns[:, 0, -1] != self._turns[:, 1, -1]
        self._distances_px = np.array([pair.distance_px for pair in pairs]) * self._moved.any(axis=1)
        self._scatter_px = self._slip_px = np.inf
        self._own = np.zeros((len(pairs), 3))
        self._measure()
        # Each move slips by what best explains it, so that no misfit starts as a mass of outliers.
        errors, by_slip = self._errors.reshape(len(pairs), -1, 1), []
        for nudge in np.eye(2, 3):
            self._own = self._own * 0 + nudge
            self._measure()
            by_slip.append(self._errors.reshape(errors.shape) - errors)
        across = np.swapaxes(slopes := np.concatenate(by_slip, -1), 1, 2)
        self._own[:, :2] = -np.linalg.solve(across @ slopes + 1e-2 * np.eye(2), across @ errors)[..., 0]
        self._measure()

    def reweigh(self, choose_flaws: bool) -> bool:
        """Estimates the scales afresh, and linearises. Says whether the scales held steady."""
        old, spread = (self._scatter_px, self._slip_px), self._prior.spread
        self._rescale()
        self._linearise()
        for flaw in at.FLAWS * choose_flaws:
            priors = [self._prior.with_flaws(scale, flaw) for scale in at.FLAW_SCALES]
            evidence = [self._evidence(prior) - FLAW_EVIDENCE * rank for rank, prior in enumerate(priors)]
            self._prior = priors[int(np.argmax(evidence))]
        same_flaws = np.array_equal(spread, self._prior.spread)
        return same_flaws and np.allclose(old, (self._scatter_px, self._slip_px), rtol=0.1)

    def stepped(self, damping: float) -> "_Problem":
        curvature, slope = self._with_prior(self._prior)
        step = -np.linalg.solve(curvature + damping * np.diag(np.diag(curvature)), slope)
        numbers = np.clip(self._geometry.numbers + step, at.LOWEST, at.HIGHEST)
        other = copy.copy(self)
        other._geometry = self._geometry.with_numbers(numbers)
        other._own = self._own - self._own_step @ np.r_[numbers - self._geometry.numbers, 1]
        other._measure()
        return other

    def cost(self) -> float:
        stretch, drifts = self._geometry.numbers - self._prior.mean, self._own[:, 2] / self._drift_scales_px
        return float(
            _surprise(self._errors[self._real], self._scatter_px).sum()
            + _surprise(self._own[:, :2], self._slip_scales_px).sum()
            + (drifts**2 / 2 + np.log(self._drift_scales_px)).sum()
            + stretch @ self._prior.precision @ stretch / 2
        )

    def result(self) -> Fit:
        sharpness = np.linalg.slogdet(self._curvature + self._prior.precision)[1] + self._own_sharpness
        cost = self.cost() + sharpness / 2 + np.log(self._prior.spread).sum()
        return Fit(self._geometry, self._prior, self._curvature, self._scatter_px, self._slip_px, cost)

    def _measure(self) -> None:
        self._states = self._geometry.states(self._turns, self._zooms)
        self._powers = np.exp(self._states[:, 1, LOG_POWER])
        self._radians = 1 / self._geometry.focal_px() / self._powers[:, None] ** (1, 1, 0)
        self._states += ((self._own * self._radians) @ _OWN[START:].T).reshape(self._states.shape)
        self._errors = (
            self._geometry.moved(self._before, self._states[:, 0], self._states[:, 1]) - self._after
        )

    def _rescale(self) -> None:
        self._scatter_px = max(float(np.median(length(self._errors[self._real]))) / 1.2, LEAST_SCATTER_PX)
        # Until a motor has crossed its backlash once, nobody knows where in it the camera rests.
        geometry, growth = self._geometry, slip_growth(self._distances_px, self._powers)
        play, turned = geometry.numbers[at.BACKLASH], self._moved.any(axis=1)
        loose = self._moved & (np.ptp(self._turns[:, 0], axis=1) * np.abs(geometry.gains) < play)
        slack_px = length(loose * play) / self._radians[:, 0] / 2
        slips_px = (np.maximum(length(self._own[:, :2]) - 2 * slack_px, 0) / growth)[turned]
        # Each motor's gain and backlash soak up two moves' worth of slip.
        slip_px = float(np.quantile(slips_px, 0.6)) / 1.4 * (len(slips_px) / max(len(slips_px) - 2, 1)) ** 0.5
        self._slip_px = max(slip_px, LEAST_SLIP_PX)
        self._slip_scales_px = self._slip_px * growth + slack_px
        self._drift_scales_px = 2 * self._slip_px * np.cumsum((growth / self._powers)[::-1] ** 2)[::-1] ** 0.5

    def _linearise(self) -> None:
        """The normal equations of the geometry alone, with each move's own unknowns solved for."""
        slopes = jacobian.by_local(self._geometry, self._before, self._states)
        weights = _weight(self._errors, self._scatter_px) * self._real
        columns = np.concatenate([slopes, self._errors[..., None]], -1) * np.sqrt(weights)[..., None, None]
        columns = columns.reshape(len(columns), -1, LOCAL + 1)
        sums = np.swapaxes(columns, 1, 2) @ columns

        # A last row and column carry the errors along, and so give the slope beside the curvature.
        shared = np.pad(
            jacobian.local_by_numbers(self._geometry, self._turns, self._zooms), [(0, 0), (0, 1), (0, 1)]
        )
        shared[:, -1, -1] = 1
        own = np.pad(_OWN, [(0, 1), (0, 0)]) * self._radians[:, None]
        shared[..., at.LOG_FOCAL] -= (own @ self._own[..., None])[..., 0]
        shared -= own[..., :2] @ self._own[:, :2, None] * shared[:, None, END + LOG_POWER]

        slip = _weight(self._own[:, :2], self._slip_scales_px)
        stiffness = np.c_[slip, slip, self._drift_scales_px**-2.0]
        by_own = np.swapaxes(own, 1, 2) @ sums
        coupling = by_own @ shared
        coupling[..., -1] += stiffness * self._own
        own_curvature = by_own @ own + stiffness[..., None] * np.eye(3)
        self._own_step = np.linalg.solve(own_curvature, coupling)
        self._own_sharpness = np.linalg.slogdet(own_curvature)[1].sum()
        whole = np.tensordot(shared, sums @ shared, ([0, 1], [0, 1]))
        whole -= np.tensordot(coupling, self._own_step, ([0, 1], [0, 1]))
        self._curvature, self._slope = whole[:-1, :-1], whole[:-1, -1]

    def _with_prior(self, prior: Prior) -> tuple[Array, Array]:
        numbers, precision = self._geometry.numbers, prior.precision
        curvature, slope = self._curvature + precision, self._slope + precision @ (numbers - prior.mean)
        # A number that presses against its bound sits this step out.
        pinned = np.flatnonzero((numbers <= at.LOWEST) & (slope > 0))
        curvature[pinned, pinned] *= 1e6
        return curvature, slope

    def _evidence(self, prior: Prior) -> float:
        """The log of how well this prior predicts the moves, but for a constant."""
        precision, stretch = prior.precision, self._geometry.numbers - prior.mean
        curvature, slope = self._curvature + precision, self._slope + precision @ stretch
        misfit = stretch @ precision @ stretch - slope @ np.linalg.solve(curvature, slope)
        return float(-(misfit + np.linalg.slogdet(curvature)[1]) / 2 - np.log(prior.spread).sum())


def _surprise(errors: Array, scale: Array | float) -> Array:
    return np.asarray(
        (FREEDOM + 2) / 2 * np.log1p((length(errors) / scale) ** 2 / FREEDOM) + 2 * np.log(scale)
    )


def _weight(errors: Array, scale: Array | float) -> Array:
    return np.asarray((FREEDOM + 2) / (FREEDOM * scale**2 + length(errors) ** 2))
