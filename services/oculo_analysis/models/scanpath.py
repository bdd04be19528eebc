"""Where does the next fixation land? Three nested mixtures of Gaussian kernels, scored on held-out trials.

`place` knows where this person looks. `step` also knows their jumps, and which of their places are near the
last fixation. `route` also knows where they went from that very spot. Each is worth its gain over the one
before, in bits a fixation. A trial's kernels come from other trials, and its weights from other folds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from oculo_analysis.models.base import FOLDS
from oculo_analysis.models.srn.network import Floats, Indices

LEVELS = ("place", "step", "route")
WIDTHS = (0.01, 0.03, 0.09)
"""Of the kernels, as shares of the stimulus's diagonal: 8, 24 and 72 px at 640 × 480."""
REACHES = (0.03, 0.09, 0.27)
"""What counts as near the last fixation."""
MOMENT_WIDTHS_MS = (60.0, 250.0)
LEAST_JUMPS = 30
"""With fewer, or with fewer trials than folds, a gain of 0 would tell only of the lack of data."""
MOST_KERNELS = 500
"""A sample of this many jumps stands for a longer record, which keeps the time linear in its length."""
SHUFFLES = 3

_BLOCK = 256
_GRID = 32
_EM_STEPS = 100
_TINY = np.float32(1e-20)


class Company(NamedTuple):
    """For each fixation on a video, other fixations at about that moment of it."""

    points: Floats
    """[fixations, others, 2], in 0..1."""
    lags_ms: Floats
    """[fixations, others]. Infinite where there is nobody."""


@dataclass(frozen=True)
class Scanpaths:
    """One participant's fixations, trial after trial."""

    points: Floats
    """[fixations, 2], in 0..1 across the stimulus."""
    aspect: float
    """The stimulus's width over its height."""
    trials: Indices
    """Each fixation's trial, counted from 0."""
    stimuli: Indices
    teaches: NDArray[np.bool_]
    """False in trials that are only scored."""
    company: Sequence[Company] = ()
    """On video: the other participants, and this one in other trials."""


def gains_in_bits(gaze: Scanpaths, random: np.random.Generator) -> NDArray[np.float64]:
    """[fixations, LEVELS]. NaN for each trial's first fixation, and for all if there are too few."""
    gains = np.full((len(gaze.points), len(LEVELS)), np.nan)
    targets = np.flatnonzero(np.diff(gaze.trials) == 0) + 1
    teaching = targets[gaze.teaches[targets]]
    if len(teaching) < LEAST_JUMPS or len(np.unique(gaze.trials[teaching])) < FOLDS:
        return gains
    kernels = np.sort(random.permutation(teaching)[:MOST_KERNELS])
    fold = np.searchsorted(np.unique(gaze.trials[teaching]), gaze.trials[targets]) % FOLDS
    training = (fold != np.arange(FOLDS)[:, None]) & gaze.teaches[targets]

    # Shuffling gives each fixation another predecessor, and leaves its place and its moment alone.
    orders = [np.arange(len(gaze.points))] + [_shuffled(gaze.trials, random) for _ in range(SHUFFLES)]
    previous = [np.roll(order, 1)[np.argsort(order)] for order in orders]
    blocks = [_Densities(gaze, block, kernels).all(previous) for block in _split(targets)]
    place, *by_order = (np.concatenate(parts) for parts in zip(*blocks, strict=True))

    def bits(*components: Floats) -> NDArray[np.float64]:
        return _held_out_bits(np.hstack(components), fold, training)

    placed = bits(place)
    stepped = np.array([bits(place, step) for step in by_order[::2]])
    routed = np.array([bits(place, *both) for both in zip(by_order[::2], by_order[1::2], strict=True)])
    counted = gaze.teaches[targets]
    gains[targets] = np.c_[placed, _net(stepped - placed, counted), _net(routed - stepped, counted)]
    return gains


def _net(gains: NDArray[np.float64], counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The observed gains, less any that shuffling leaves: a trial's fixations cluster in any order."""
    shuffled = gains[1:].mean(axis=0)
    return np.asarray(gains[0] - shuffled if shuffled[counted].mean() > 0 else gains[0])


def _shuffled(trials: Indices, random: np.random.Generator) -> Indices:
    """An order that keeps each trial's first fixation first."""
    return np.lexsort((random.random(len(trials)) * (np.diff(trials, prepend=-1) == 0), trials))


def _split(targets: Indices) -> list[Indices]:
    return np.array_split(targets, -(-len(targets) // _BLOCK))


def _held_out_bits(densities: Floats, fold: Indices, training: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Fits each fold's mixture by expectation-maximisation. The first component is the uniform one."""
    table = densities.astype(float)
    weights = np.full((FOLDS, table.shape[1]), 1 / table.shape[1])
    for _ in range(_EM_STEPS):
        weights *= (training / (weights @ table.T)) @ table
        weights[:, 0] += 0.5  # Half a fixation that could be anywhere, so that no surprise is infinite.
        weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(np.log2((weights[fold] * table).sum(axis=1)))


class _Densities:
    """Each component's density at some fixations, as a multiple of the uniform density.

    Every component sums to 1 over the stimulus. Matrices are [these fixations, kernels].
    """

    def __init__(self, gaze: Scanpaths, targets: Indices, kernels: Indices) -> None:
        self._size = np.array([gaze.aspect, 1], np.float32) / np.float32(np.hypot(gaze.aspect, 1))
        self._points, self._targets, self._kernels = gaze.points * self._size, targets, kernels
        self._at, self._ends = self._points[targets], self._points[kernels]
        self._others = (gaze.trials[targets, None] != gaze.trials[kernels]).astype(np.float32)
        self._same_stimulus = gaze.stimuli[targets, None] == gaze.stimuli[kernels]
        self._places = [self._kernel(self._at[:, None], self._ends, width) for width in WIDTHS]
        self._company = []
        for points, lags_ms in gaze.company:
            watched = points[targets] * self._size
            densities = [self._kernel(self._at[:, None], watched, width) for width in WIDTHS]
            moments = [_bell(lags_ms[targets] ** 2, width_ms) for width_ms in MOMENT_WIDTHS_MS]
            cells = (points[targets] * _GRID).astype(int).clip(0, _GRID - 1) @ (_GRID, 1)
            self._company.append((cells, densities, moments))
        if self._company:
            centres = (
                (np.mgrid[:_GRID, :_GRID].reshape(2, -1).T + 0.5).astype(np.float32) / _GRID * self._size
            )
            self._spread = _bell(_squared(self._ends[:, None], centres), WIDTHS[-1])
            self._anywhere = self._others @ self._spread + _TINY

    def all(self, orders: list[Indices]) -> list[Floats]:
        """The components of `place`, and then those of `step` and `route` for each list of predecessors."""
        levels = [self._place()]
        for previous in orders:
            last, starts = self._points[previous[self._targets]], self._points[previous[self._kernels]]
            levels += [self._step(last, starts), self._route(last, starts)]
        return [np.column_stack(list(level)) for level in levels]

    def _place(self) -> Iterator[Floats]:
        yield np.ones(len(self._at), np.float32)
        yield from _averages(self._places, self._others)
        yield from _averages(self._places, self._others * self._same_stimulus)
        for _, densities, moments in self._company:
            for moment in moments:
                yield from _averages(densities, moment)

    def _step(self, last: Floats, starts: Floats) -> Iterator[Floats]:
        for width in (*WIDTHS, REACHES[-1]):
            yield self._kernel(self._at, last, width)
        # Jumps that would leave the stimulus can't be made from here.
        landings = np.asarray(last[:, None] + (self._ends - starts), np.float32)
        possible = self._others * ((landings >= 0) & (landings <= self._size)).all(axis=-1)
        yield from _averages([self._kernel(self._at[:, None], landings, width) for width in WIDTHS], possible)
        away = _squared(last[:, None], self._ends)
        for reach in REACHES:
            yield from _averages(self._places, self._others * _bell(away, reach))

    def _route(self, last: Floats, starts: Floats) -> Iterator[Floats]:
        away = _squared(last[:, None], starts)
        from_here = [self._others * _bell(away, width) for width in WIDTHS]
        for weights in from_here:
            yield from _averages(self._places, weights)
        if self._company:
            # A mixture can't multiply, so the moment's points are weighted by how much likelier each is from
            # here than from anywhere. That is worked out on a grid.
            likelier = from_here[-1] @ self._spread / self._anywhere
            for cells, densities, moments in self._company:
                for moment in moments:
                    yield from _averages(densities, moment * np.take_along_axis(likelier, cells, axis=1))

    def _kernel(self, at: Floats, centres: Floats, width: float) -> Floats:
        """A Gaussian that is cut off at the stimulus's edges."""
        density = _bell(_squared(at, centres), width) * np.float32(self._size.prod() / (2 * np.pi * width**2))
        for side, along in zip(self._size, np.moveaxis(centres, -1, 0), strict=True):
            steps = np.linspace(0, side, 1001)
            inside = (ndtr((side - steps) / width) - ndtr(-steps / width)).astype(np.float32)
            density /= inside.take((along * (1000 / side) + 0.5).astype(np.intp), mode="clip")
        return density


def _squared(one: Floats, other: Floats) -> Floats:
    return np.asarray((one[..., 0] - other[..., 0]) ** 2 + (one[..., 1] - other[..., 1]) ** 2)


def _bell(squared: Floats, width: float) -> Floats:
    """Never quite 0, since denormal numbers are slow."""
    return np.asarray(np.exp(np.maximum(squared * np.float32(-0.5 / width**2), -25)))


def _averages(densities: list[Floats], weights: Floats) -> Iterator[Floats]:
    """Each density's weighted mean over its kernels. Where no kernel has any weight, it is uniform."""
    prior = np.float32(1e-4)
    total = weights.sum(axis=1) + prior
    return ((np.einsum("ij,ij->i", density, weights) + prior) / total for density in densities)
