"""Levels for a head whose speed is continuous, and drives as a stream of small steps."""

import math
import time
from collections.abc import Sequence

from oculo.messages.motor import Axis, Pose

LEVELS, ZOOM_LEVELS = 24, 8
LONGEST_STRIDE_S = 0.2
"""A step that comes later than this is no longer, so that a head never leaps after a pause."""


def pace(level: int) -> float:
    """As a signed share of the top speed. Each level is about a quarter faster than the one below."""
    return _geometric(level, LEVELS, 150)


def zoom_pace(level: int) -> float:
    return _geometric(level, ZOOM_LEVELS, 20)


def _geometric(level: int, top: int, ratio: float) -> float:
    return math.copysign(ratio ** ((abs(level) - top) / (top - 1)), level) if level else 0.0


class Strides:
    """A goal that moves at `velocity`, and never past its limits. When the steps end, so does the motion."""

    def __init__(self, start: Sequence[float]) -> None:
        self.goal, self._stepped_s = list(start), time.monotonic()
        self.velocity: Sequence[float] = [0.0] * len(start)

    def step(self, limits: Sequence[Pose]) -> list[float]:
        """A goal that is beyond its limits may only come nearer."""
        now_s = time.monotonic()
        seconds, self._stepped_s = min(now_s - self._stepped_s, LONGEST_STRIDE_S), now_s
        self.goal = [
            min(max(at + speed * seconds, min(low, at)), max(high, at))
            for at, speed, (low, high) in zip(self.goal, self.velocity, limits, strict=True)
        ]
        return self.goal


def reachable(travel: tuple[Axis, Axis]) -> list[Pose]:
    """The limits, drawn in so that a goal stays inside them when it is rounded."""
    return [
        (math.ceil(axis.low / grain) * grain, math.floor(axis.high / grain) * grain)
        if (grain := axis.resolution)
        else (axis.low, axis.high)
        for axis in travel
    ]
