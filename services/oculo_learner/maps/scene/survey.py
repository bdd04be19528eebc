"""Which moves teach a scene map the most."""

import numpy as np

from oculo_learner.maps.base import Explorer
from oculo_learner.maps.observations import Stance
from oculo_learner.maps.scene.belief import Belief
from oculo_learner.vision.coordinates import Array

STRIDES_PX = (100.0, 130.0)
MOST_GROWTH = 30
"""Beyond the largest move seen: a probe that backlash swallowed makes a motor seem far too fine."""
GOLDEN_ANGLE = 2.4
DIAMOND = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
"""It ends where it began, and each motor both goes on and turns back, which tells gain from backlash."""
FIRST_ZOOM, LONGEST_ZOOM_STEP = 0.03, 0.25
ZOOM_RATIO = 1.7
"""Between one picture of a sweep and the next. Seven or eight such steps span a 20x lens."""


def next_goal(belief: Belief, explorer: Explorer, number: int, boldness: float) -> Array:
    """The goal of this move of a survey, counted from 0. Laps of the diamond run in opposite directions."""
    (stance, retina, target), geometry = explorer.sight, belief.geometry
    lap, corner = divmod(number, len(DIAMOND))
    if explorer.by_target and target is not None:
        move = (
            geometry.aim(target, stance, _place_for_target(number, boldness) * retina.half_size) - stance.pose
        )
    else:
        way = DIAMOND[corner] * explorer.directions * (-1) ** lap
        move = way * boldness * STRIDES_PX[lap % 2] / geometry.focal_px(stance.zoom) / np.abs(geometry.gains)
        if corner == len(DIAMOND) - 1 and np.all(
            np.abs(explorer.origin - stance.pose - move) <= np.abs(move)
        ):
            move = explorer.origin - stance.pose
    most = MOST_GROWTH * np.abs([pair.move for pair in belief.turns]).max(axis=0)
    return np.asarray(stance.pose + np.clip(move, -most, most))


def onward(belief: Belief, stance: Stance) -> Array:
    """A stride further in the way that each motor last went, so that the way back crosses its backlash."""
    geometry, way = belief.geometry, np.where(stance.pose < stance.turns[-2], -1, 1)
    stride = STRIDES_PX[1] / geometry.focal_px(stance.zoom) / np.abs(geometry.gains)
    return np.asarray(stance.pose + way * np.maximum(stride, belief.turns[-1].resolution))


def next_zoom(belief: Belief, start: float, end: float) -> float | None:
    """The next goal of a sweep from the widest to the longest, after a step between these. None ends it."""
    if end > 0.995 or end <= start:
        return None
    gained = max(np.diff(np.log(belief.geometry.power([start, end])))[0], 1e-3)
    step = min((end - start) * min(np.log(ZOOM_RATIO) / gained, 8), LONGEST_ZOOM_STEP)
    return min(float(end + (1 - end) / max(np.ceil((1 - end) / step - 0.2), 1)), 1.0)


def _place_for_target(number: int, boldness: float) -> Array:
    """Where a lone target is sent by this move, as a share of the picture's half size.

    It has to visit the whole picture and never leave it, so it spirals out by the golden angle.
    """
    angle = GOLDEN_ANGLE * number
    spread = boldness * min(0.45 + 0.1 * number, 0.85) * (0.7 if number % 4 == 3 else 1)
    return np.asarray(spread * np.clip(1.3 * np.array([np.cos(angle), np.sin(angle)]), -1, 1))
