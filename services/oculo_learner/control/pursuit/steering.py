"""Steers one axis after a subject: where that will be, whether to move at all, and at which level.

Places are fixed in the world. A `Path` has them in radians, and a `Chase` in widths of the view.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from oculo_learner.vision.coordinates import Array

AGILITY = 0.35
"""The strength of a walker's changes of pace, in widths² for each cubed second."""
LEAST_NOISE = 0.004
PACE_MEMORY_S = 0.38
"""How long a change of pace is expected to last."""
COAST_S = 1.2
"""How long an unseen subject is expected to keep going."""
CATCH_UP_S = 1.5
EASE_S = 0.33
MOST_ACCELERATION = 0.8
STICKINESS = 0.25
"""How far past the midpoint between two levels the wanted speed has to be, as a share of their gap."""
FINE_GAP = 0.15
FORESIGHT_S = 0.5
STANDING_S, ANCHOR_S = 1.0, 3.0
WALKING = 0.03
"""The least pace of a walk, in widths a second."""
ALERT_S = 3.5, 6.0
"""After a walk, the slack is a fifth of its size for the first of these, and whole again by the second."""


class Path:
    """A Kalman filter of the subject's place, speed and acceleration (Singer, 1970), in radians."""

    def __init__(self, time_s: float, place: float, width: float) -> None:
        self.time_s, self._state = time_s, np.array([place, 0.0, 0.0])
        self._covariance = np.diag(np.square([0.02, 0.15, 0.1])) * width**2
        self._walked_s = -np.inf
        self._recent: deque[tuple[float, float]] = deque([(time_s, place)])

    def see(self, time_s: float, place: float, noise: float, width: float, sway: float) -> None:
        """`sway` is how far from its place a subject may lean without having walked."""
        step_s, self.time_s = max(time_s - self.time_s, 0), time_s
        advance, push = _advance(step_s), np.array([step_s**2 / 6, step_s / 2, 1])
        state = advance @ self._state
        process_noise = AGILITY * width**2 * step_s * np.outer(push, push)
        covariance = advance @ self._covariance @ advance.T + process_noise
        spread = covariance[0, 0] + noise**2 + (LEAST_NOISE * width) ** 2
        # A box that leaps is more often the detector's fault than the subject's.
        spread *= max(abs(place - state[0]) / (3 * np.sqrt(spread)), 1)
        gain = covariance[0] / spread
        self._state = state + gain * (place - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        self._recent.append((time_s, self._state[0]))
        if abs(self._state[1]) > WALKING * width and abs(self._state[0] - self._recent[0][1]) > 2 * sway:
            self._walked_s = time_s
        while self._recent[0][0] < time_s - ANCHOR_S:
            self._recent.popleft()

    def ahead(self, seconds: float) -> tuple[float, float]:
        """Its place and speed, so long after it was last seen."""
        place, speed, _ = _advance(seconds) @ self._state
        return float(place), float(speed)

    @property
    def calm(self) -> float:
        """How much of the usual slack to allow. Someone who has just been walking will soon walk again."""
        return float(np.interp(self.time_s - self._walked_s, ALERT_S, (0.2, 1)))

    @property
    def trend(self) -> float:
        """Its mean speed over the last few seconds."""
        return float(self._recent[-1][1] - self._recent[0][1]) / ANCHOR_S

    def standing_at(self, reach: float) -> float | None:
        """The middle of where it has been lately, if it has kept within `reach` of that."""
        times_s, places = np.array(self._recent).T
        if (
            times_s[-1] - times_s[0] < STANDING_S / 2
            or np.ptp(places[times_s > self.time_s - STANDING_S]) > reach
        ):
            return None
        near = places[np.abs(places - places[-1]) < 1.5 * reach]
        return float(near.max() + near.min()) / 2


class Chase(NamedTuple):
    """How things will be when the next command takes effect. By default, there is nobody to follow."""

    error: float = 0.0
    pace: float = 0.0
    slack: float = 1.0
    """A head at rest stays so until the error outgrows this."""
    standing: bool = True


class Steering:
    def __init__(self) -> None:
        self.holding = True
        self._speed = 0.0

    def level(self, chase: Chase, table: Array, level: int, step_s: float) -> int:
        """`table` is each level's speed, and `level` the one that the head has."""
        error, pace, slack, standing = chase
        if self.holding:
            self.holding = abs(error + FORESIGHT_S * pace) < slack
        elif standing and abs(error) < slack / 3:
            self.holding = True
        top = len(table) // 2
        # Where the levels are far apart, it has to change between them before the error has grown as far.
        haste = max(abs(table[top + 1]) / FINE_GAP, 1)
        wanted = 0.0 if self.holding else pace + haste * error / CATCH_UP_S
        change = (wanted - self._speed) * min(haste * step_s / EASE_S, 1)
        most = haste * MOST_ACCELERATION * step_s
        self._speed = float(np.clip(self._speed + np.clip(change, -most, most), table.min(), table.max()))
        nearest, now = int(np.argmin(np.abs(table - self._speed))), int(np.clip(level + top, 0, 2 * top))
        if self.holding:
            self._speed *= abs(self._speed) > 0.01
            return min(nearest - top, level, key=abs) if self._speed else 0
        gap = abs(table[now] - table[now + np.sign(nearest - now)])
        return (nearest if abs(self._speed - table[now]) > (0.5 + STICKINESS) * gap else now) - top


def _advance(seconds: float) -> Array:
    fading = np.exp(-seconds / PACE_MEMORY_S)
    lasting = PACE_MEMORY_S * (1 - fading)
    return np.array([[1, seconds, PACE_MEMORY_S * (seconds - lasting)], [0, 1, lasting], [0, 0, fading]])
