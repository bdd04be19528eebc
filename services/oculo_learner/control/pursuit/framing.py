"""Frames a subject as a camera operator does: where in the picture, and how large."""

import math
from collections import deque

import numpy as np

from oculo.messages.camera import Target
from oculo.messages.learner import Shot
from oculo_learner.vision.coordinates import Array, Retina

HEADROOM = 0.12
"""As a share of the picture's height."""
LEAD_S, MOST_LEAD = 0.3, 0.05
"""The room ahead of a walker: so many seconds of their pace, up to a share of the width."""
STATURES = {"full": 0.7, "medium": 1.5, "close": 2.6}
"""A person's whole height, in heights of the picture."""
FACES_IN_A_STATURE, WIDTHS_IN_A_STATURE = 8.0, 3.0
CROSSING_S = 4.5
"""The view is kept so wide that the subject's recent pace takes this long to cross it."""
PACE_MEMORY_S, SIZE_MEMORY_S = 8.0, 2.0
WIDEN_AFTER_S = 1.5
"""Of not seeing the subject."""
START, END, PATIENCE_S = math.log(1.3), math.log(1.04), 1.5
"""The zoom starts once it has been this far out for this long, and ends this near."""
ZOOM_IN, ZOOM_OUT = 0.25, 0.5
"""The log of the magnification, a second."""


def box_of(target: Target, retina: Retina) -> tuple[Array, Array]:
    """Its middle and its size."""
    return retina.point((target.x, target.y)), np.divide(target.box or (target.size_px,) * 2, retina.scale)


def anchor(target: Target, retina: Retina) -> Array:
    """The point that should be in the middle of the picture."""
    (middle, size), height = box_of(target, retina), 2 * retina.half_size[1]
    if target.kind == "person":
        middle[1] = min(middle[1], middle[1] - size[1] / 2 + (0.5 - HEADROOM) * height)
    elif target.kind == "face":
        middle[1] += max(min(height / 6, (0.5 - HEADROOM) * height - 0.7 * size[1]), 0)
    return middle


def lead(kind: str, pace: float) -> float:
    """In widths, for a pace in widths a second."""
    return float(np.clip(LEAD_S * pace, -MOST_LEAD, MOST_LEAD)) if kind in ("person", "face") else 0.0


class ShotKeeper:
    """Decides how the zoom should move. Sizes are as they would be at the widest, in widths of that view."""

    def __init__(self, shot: Shot) -> None:
        self._shot = shot
        self._statures: deque[tuple[float, float]] = deque()
        self._pace = 0.0
        self._out_since_s: float | None = None
        self._way = 0

    def see(self, time_s: float, target: Target, retina: Retina, power: float, pace: float) -> None:
        width, height = box_of(target, retina)[1] / (2 * retina.half_size[1] * power)
        stature = WIDTHS_IN_A_STATURE * height
        if target.kind == "face":
            stature = FACES_IN_A_STATURE * height
        elif target.kind == "person":
            stature = height if target.whole else max(height, WIDTHS_IN_A_STATURE * width, self._stature(0.0))
        step_s = time_s - self._statures[-1][0] if self._statures else 0.0
        self._pace = max(self._pace * math.exp(-step_s / PACE_MEMORY_S), pace)
        self._statures.append((time_s, stature))
        while self._statures[0][0] < time_s - SIZE_MEMORY_S:
            self._statures.popleft()

    def rate(self, now_s: float, unseen_s: float, power: float, longest: float) -> float:
        """Of the log of the magnification, which will be `power` when a command takes effect."""
        if self._shot == "keep" or not self._statures:
            return 0.0
        for_pace = 1 / max(CROSSING_S * self._pace, 1e-6) if unseen_s < WIDEN_AFTER_S else 1
        wanted = float(np.clip(min(STATURES[self._shot] / self._stature(1.0), for_pace), 1, longest))
        out = math.log(wanted / power)
        if self._way * out < END:
            self._way = 0
        urgent = unseen_s >= WIDEN_AFTER_S or 1.15 * for_pace < power
        if abs(out) < (2 * END if urgent else START):
            self._out_since_s = None
        elif self._out_since_s is None:
            self._out_since_s = now_s
        elif urgent or now_s - self._out_since_s > PATIENCE_S:
            self._way = 1 if out > 0 else -1
        return self._way * (ZOOM_IN if self._way > 0 else ZOOM_OUT)

    def _stature(self, default: float) -> float:
        return float(np.median([each for _, each in self._statures])) if self._statures else default
