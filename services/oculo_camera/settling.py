"""Judges from the picture when a move is over, and learns how late the stream shows it."""

import statistics
from collections import deque

import cv2
import numpy as np
from cv2.typing import MatLike

THUMBNAIL = (160, 120)
CELLS = (8, 6)
WIDESPREAD_CELLS = 12

STILL_S = 0.07
FIRST_STILL_S = 0.4
"""How long the picture must hold still: longer while the delay is unknown, and can't vouch for it."""
LONGEST_DELAY_S = 2.5
"""How long one wait gives a move to show at all, while the delay is unknown. The caller may ask again."""
GRACE_S = 1.0
"""The same, beyond the known delay, in case that has grown."""
LONGEST_MOTION_S = 4.0
"""A picture that goes on changing for this long past the delay is a busy scene, not a moving head."""
BUSY_MOTION_S = 0.15
"""The same, where it was already changing before the move, and so can't show when that is over."""


def thumbnail(bgr: MatLike) -> MatLike:
    small = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), THUMBNAIL, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small.astype(np.float32) + 1, (0, 0), 1.0)


def moving_cells(first: MatLike, second: MatLike) -> int:
    """How many cells of the picture shifted by about a pixel or more; 0 unless they outvote the still ones.

    So neither a passer-by nor a burnt-in clock decides it, and a change of exposure is divided out.
    """
    second = second * np.median(first / second)
    both = (first + second) / 2
    slope = cv2.magnitude(cv2.Sobel(both, -1, 1, 0, scale=1 / 8), cv2.Sobel(both, -1, 0, 1, scale=1 / 8))
    contrast = cv2.resize(slope, CELLS, interpolation=cv2.INTER_AREA)
    change = cv2.resize(np.abs(first - second), CELLS, interpolation=cv2.INTER_AREA)
    moved = change > 0.6 + 0.2 * contrast
    still = ~moved & (contrast > 1.0)
    return int(moved.sum()) if moved.sum() > 1.5 * still.sum() else 0


class StreamDelay:
    """From the end of a move to the first frame at rest, over the latest moves."""

    def __init__(self) -> None:
        self._samples_s: deque[float] = deque(maxlen=5)

    @property
    def seconds(self) -> float | None:
        return statistics.median_high(self._samples_s) if self._samples_s else None

    def record(self, sample_s: float) -> None:
        self._samples_s.append(max(sample_s, 0.0))


class Settling:
    """One wait. Times run from the end of the move.

    A late stream first goes on showing the old view, perfectly still. So stillness counts only after the
    picture has changed, and never before the usual delay.
    """

    def __init__(self, before: MatLike, delay: StreamDelay, earlier: MatLike | None, begun_s: float) -> None:
        """`before` is the last picture that was given out, and `earlier` one from a moment before that."""
        self._begun_s, self._pictures = begun_s, 0
        self._timed = True
        self._delay, self._usual_s = delay, delay.seconds
        busy = earlier is not None and moving_cells(earlier, before) >= WIDESPREAD_CELLS
        self._patience_s = BUSY_MOTION_S if busy and self._usual_s is not None else LONGEST_MOTION_S
        self._resting = before
        self._resting_since_s: float | None = None
        self.saw_motion = False
        self.came_to_rest = False

    def is_over(self, picture: MatLike, time_s: float) -> bool:
        cells = moving_cells(self._resting, picture)
        self._pictures += 1
        # A lone object may never hold still, so it can't prolong the wait beyond a known delay.
        prolongs = (
            self._usual_s is None
            or not self.saw_motion
            or time_s < self._usual_s
            or cells >= WIDESPREAD_CELLS
        )
        if cells and prolongs:
            self._resting, self._resting_since_s, self.saw_motion = picture, time_s, True
            # A wait that begins late can't tell when a change that is already there came.
            self._timed = self._pictures > 1 or not self._begun_s
        if self._resting_since_s is None:
            due_s = LONGEST_DELAY_S if self._usual_s is None else self._usual_s + GRACE_S
            return time_s > max(due_s, self._begun_s + GRACE_S)
        usual_s, still_s = (0.0, FIRST_STILL_S) if self._usual_s is None else (self._usual_s, STILL_S)
        if time_s >= max(self._resting_since_s, usual_s) + still_s:
            if self._timed:
                self._delay.record(self._resting_since_s)
            self.came_to_rest = True
        return self.came_to_rest or time_s > max(usual_s, self._begun_s) + self._patience_s
