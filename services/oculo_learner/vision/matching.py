"""Turns two views into points seen in both, and those into the motion of the scene."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo_learner.vision.coordinates import HALF_DIAGONAL_PX, STILL_PX, Array, length
from oculo_learner.vision.features import Features
from oculo_learner.vision.quantiles import median, quantile

Mask = NDArray[np.bool_]

DISTINCTNESS = 0.8
CELL_PX = 50
AGREEMENT_PX = 3.0
MOST_MOTIONS = 3
POINTS_KEPT = 64
TWIN_LIKENESS, TWIN_APART_PX, FEW_TWINS = 0.95, 10.0, 0.25
"""Photographs have few features so alike. In tiles and blinds, nearly every one has such a twin."""


class Matches(NamedTuple):
    before: Array
    after: Array

    def where(self, chosen: Mask | NDArray[np.intp]) -> "Matches":
        return Matches(self.before[chosen], self.after[chosen])


def match(first: Features, second: Features) -> Matches:
    """Features that are each other's best likeness, clearly better than the next, and not of a pattern."""
    if min(len(first.points), len(second.points)) < 2:
        return Matches(np.empty((0, 2)), np.empty((0, 2)))
    likeness = first.descriptors @ second.descriptors.T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    top = likeness[rows, best]
    mutual = top >= likeness.max(axis=0)[best]
    likeness[rows, best] = -1
    kept = mutual & (1 - top < DISTINCTNESS**2 * (1 - likeness.max(axis=1)))
    twinned = _have_twins(first, rows[kept]) | _have_twins(second, best[kept])
    if twinned.sum() > FEW_TWINS * len(twinned):  # Then they could outvote the rest, a period off.
        kept[kept] = ~twinned
    # SIFT reports a point once for each of its orientations.
    both = np.unique(np.c_[first.points[kept], second.points[best[kept]]], axis=0)
    return Matches(both[:, :2], both[:, 2:])


def repeats(features: Features) -> bool:
    """Whether the picture is mostly a pattern, so that a move can't be told from one a period longer."""
    return len(features.points) < 20 or bool(
        _have_twins(features, np.arange(len(features.points))).mean() > 0.5
    )


def scene(matches: Matches, expected: Array | None) -> Matches | None:
    """The matches that belong to the scene, spread evenly; None if nothing stands out as the scene.

    Three hypotheses compete: the scene stayed, went where the map `expected`, or went elsewhere. Each is
    scored by how much of the picture it spans, so that a busy passer-by can't outvote a plain wall.
    The winner gives way to one that lies behind it.
    """
    before, after = matches
    stayed = length(after - before) < STILL_PX
    hypotheses = []
    # A burnt-in clock stays too, but it is a strip and not a whole view.
    if _area(before[stayed]) >= 8 and min(len(set(axis)) for axis in _cells(before[stayed]).T) >= 4:
        hypotheses.append((_span(before[stayed]), stayed))
    if expected is not None:
        # Where the map expects no shift, the few matches that jitter are no evidence of a move.
        way_px = length(expected - before)
        near = ~stayed & (way_px >= STILL_PX) & (length(after - expected) < 5 + 0.03 * way_px)
        if _area(before[near]) >= 3:
            near = _grow(before, after - expected, near) & ~stayed
            hypotheses.append((3 * _span(before[near]), near))
    unexplained = ~stayed
    for _ in range(MOST_MOTIONS):
        free = _consensus(matches, unexplained)
        if _area(before[free]) < 5 or free.sum() < 10:
            break
        hypotheses.append((_span(before[free]), free))
        unexplained = unexplained & ~free
    if not hypotheses:
        return None
    agreed, *others = (matches.where(chosen) for _, chosen in sorted(hypotheses, key=lambda each: -each[0]))
    for other in others:
        agreed = other if _lies_behind(other, agreed) else agreed
    return agreed.where(_spread(agreed.before)[:POINTS_KEPT]) if len(agreed.before) else None


def magnified(matches: Matches) -> Matches | None:
    """The matches that belong to the scene, where that was zoomed; None if too few agree."""
    if len(matches.before) < 10:
        return None
    before, after = np.array(matches)
    warp, inliers = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=AGREEMENT_PX)
    if warp is None or abs(warp[0, 1]) > 0.05 * warp[0, 0]:
        return None
    agreed = matches.where(_grow(before, after - before, inliers.ravel() > 0))
    if len(agreed.before) < 10 or min(_area(agreed.before), _area(agreed.after)) < 4:
        return None
    return agreed.where(_spread(agreed.before)[:POINTS_KEPT])


def motion(agreed: Matches, carry: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Where any points of the scene went: as predicted, plus what the matches say that this got wrong."""
    errors = agreed.after - carry(agreed.before)
    if quantile(length(errors - (shift := median(errors))), 0.75) < AGREEMENT_PX / 2:
        return lambda points: carry(points) + shift  # A curve through a few close points would go astray.
    misfit = _smooth_field(agreed.before, errors)
    return lambda points: carry(points) + misfit(points)


def _lies_behind(one: Matches, other: Matches) -> bool:
    """Whether it went the same way and less far, as what is further off does if the lens is off the axes."""
    if not len(one.before) or _span(one.before) < _span(other.before) / 5:
        return False
    if (warp := cv2.findHomography(*np.array(other))[0] if len(other.before) >= 8 else None) is None:
        return False
    theirs = cv2.perspectiveTransform(one.before[None], warp)[0] - one.before
    gains = ((one.after - one.before) @ (1, 1j)) / (theirs @ (1, 1j) + 1e-9)
    shorter, aside = 1 - median(gains.real), abs(median(gains.imag))
    return bool(0.04 < shorter < 0.35 and aside < 0.25 * shorter)


def _have_twins(features: Features, chosen: NDArray[np.intp]) -> Mask:
    """Whether each of these looks just like another feature elsewhere in the same picture."""
    rows, others = np.nonzero(features.descriptors[chosen] @ features.descriptors.T > TWIN_LIKENESS)
    apart = length(features.points[chosen[rows]] - features.points[others]) > TWIN_APART_PX
    return np.bincount(rows[apart], minlength=len(chosen)) > 0


def _consensus(matches: Matches, eligible: Mask) -> Mask:
    before, after = matches
    voters = np.flatnonzero(eligible)
    voters = voters[_spread(before[voters])[: max(2 * _area(before[voters]), 24)]]
    seed = np.zeros(len(before), bool)
    if len(voters) >= 8:
        warp, inliers = cv2.findHomography(before[voters], after[voters], cv2.RANSAC, AGREEMENT_PX)
        # Whatever the move, a scene keeps roughly its size, and is never mirrored.
        if warp is not None and 0.3 < np.linalg.det(warp) < 3.3:
            seed[voters[inliers.ravel() > 0]] = True
            return _grow(before, after - before, seed) & eligible
    return seed


def _grow(points: Array, shifts: Array, agreed: Mask) -> Mask:
    """Spreads from a seed to all that shifts smoothly with it. One homography would not cover a fisheye."""
    for _ in range(4):
        if agreed.any():
            agreed = length(_smooth_field(points[agreed], shifts[agreed])(points) - shifts) < AGREEMENT_PX
    return agreed


def _smooth_field(points: Array, values: Array) -> Callable[[Array], Array]:
    """A cubic through the values, as flat as they allow."""
    powers = np.array([(i, degree - i) for degree in range(4) for i in range(degree + 1)])
    stiffness = np.array([1e-9, 1e-3, 3e-3, 3e-2])[powers.sum(axis=1)]

    def terms(at: Array) -> Array:
        x, y = (np.vander(each / HALF_DIAGONAL_PX, 4, increasing=True) for each in at.T)
        return np.asarray(x[:, powers[:, 0]] * y[:, powers[:, 1]])

    known = terms(points)
    weights = np.linalg.solve(known.T @ known + np.diag(stiffness), known.T @ values)
    return lambda at: terms(at) @ weights


def _cells(points: Array) -> NDArray[np.intp]:
    return np.floor(points / CELL_PX).astype(np.intp)


def _area(points: Array) -> int:
    return len(np.unique(_cells(points) @ (1, 1000)))


def _span(points: Array) -> float:
    """In cells: mostly the outline around the points, and partly how densely they fill it."""
    if not len(points):
        return 0.0
    outline = 1 + cv2.contourArea(cv2.convexHull(points.astype(np.float32))) / CELL_PX**2
    return float(outline**0.7 * _area(points) ** 0.3)


def _spread(points: Array) -> NDArray[np.intp]:
    """An order that takes one point from each cell before a second from any."""
    shuffled = np.random.default_rng(0).permutation(len(points))
    cells = _cells(points[shuffled]) @ (1, 1000)
    by_cell = np.argsort(cells, kind="stable")
    rank = np.empty(len(points), int)
    rank[by_cell] = np.arange(len(points)) - np.searchsorted(cells[by_cell], cells[by_cell])
    return np.asarray(shuffled[np.argsort(rank, kind="stable")])
