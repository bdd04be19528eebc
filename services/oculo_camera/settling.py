"""Judges from the picture when a move is over, and learns how late the stream shows it."""

import math
import statistics
from collections import deque

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_camera.view_motion import THUMBNAIL, view_motion

WIDESPREAD_CELLS = 12

STILL_FRAMES = 2
"""How many more frames must show the same view. One could catch a swing on its way back."""
PUNCTUAL_STILL_S = 0.03
"""One is enough if it comes this much later, and the head has lately stopped dead and on time, as now."""
WARY_STILL_S = 0.1
"""They must also span this long if the motion outlasted the usual delay, or if the stream repeats frames."""
RINGING_STILL_S = 0.075
"""The same, for a head that swings as it stops: at each turn of the swing it is all but still."""
FIRST_STILL_S = 0.4
"""The same, while the delay is unknown, and can't vouch for it."""
LONGEST_DELAY_S = 2.5
"""How long one wait gives a move to show at all, while the delay is unknown. The caller may ask again."""
GRACE_S = 1.0
"""The same, beyond the known delay, in case that has grown."""
LONGEST_MOTION_S = 4.0
"""A picture that goes on changing for this long past the delay is a busy scene, not a moving head."""
BUSY_MOTION_S = 0.15
"""The same, where it was already changing before the move, and so can't show when that is over."""
LONGEST_ZOOM_S = 12.0
"""The same, while it grows or shrinks as a whole, which a busy scene does not."""
GLANCE_S = 0.15
"""Until this near to the known delay, only one picture in so long is worth decoding."""


def thumbnail(image: MatLike) -> MatLike:
    """Of a grey or a BGR picture."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA)


def moving_cells(first: MatLike, second: MatLike) -> int:
    return view_motion(first, second).cells


class StreamDelay:
    """From the end of a move to the first frame at rest, over the latest moves."""

    def __init__(self) -> None:
        self._samples_s: deque[float] = deque(maxlen=5)
        self._rang: deque[bool] = deque(maxlen=10)

    @property
    def includes_ringing(self) -> bool:
        return any(self._rang)

    @property
    def seconds(self) -> float | None:
        return statistics.median_high(self._samples_s) if self._samples_s else None

    def is_steady(self, within_s: float) -> bool:
        full = len(self._samples_s) == self._samples_s.maxlen
        return full and not self.includes_ringing and max(self._samples_s) - min(self._samples_s) <= within_s

    def record(self, sample_s: float, rang: bool) -> None:
        self._rang.append(rang)
        self._samples_s.append(max(sample_s, 0.0))


class Settling:
    """One wait. Times run from the end of the move.

    A late stream first goes on showing the old view, perfectly still. So stillness counts only after the
    picture has changed, and never before the usual delay.
    """

    def __init__(
        self, before: MatLike, delay: StreamDelay, earlier: MatLike | None, begun_s: float, frame_s: float
    ) -> None:
        """`before` is the last picture that was given out, and `earlier` one from a moment before that."""
        self._begun_s, self._frame_s = begun_s, frame_s
        self._delay, self._usual_s = delay, delay.seconds
        # After somebody else's move, what changed between those two may be that very move.
        can_be_busy = self._usual_s is not None and not begun_s
        self._busy = can_be_busy and earlier is not None and moving_cells(earlier, before) >= WIDESPREAD_CELLS
        self._resting = self._latest = before
        self._resting_since_s: float | None = None
        self._latest_s = self._zoomed_s = -math.inf
        self._pictures = self._still_pictures = self._new_pictures = 0
        self._timed, self._rang, self._shift = True, False, 0j
        self.saw_motion = False
        self.came_to_rest = False

    def needs(self, time_s: float) -> bool:
        """Whether the picture of this time is worth a look."""
        lead_s = max(GLANCE_S, (STILL_FRAMES + 1) * self._frame_s)
        return time_s > (self._usual_s or 0) - lead_s or time_s >= self._latest_s + GLANCE_S

    def is_over(self, picture: MatLike, time_s: float) -> bool:
        self._watch(picture, time_s)
        if (since_s := self._resting_since_s) is None:
            due_s = LONGEST_DELAY_S if self._usual_s is None else self._usual_s + GRACE_S
            return time_s > max(due_s, self._begun_s + GRACE_S)
        if self._is_punctual(since_s, time_s) or (
            self._still_pictures >= STILL_FRAMES and time_s >= self._trusted_s(since_s)
        ):
            # A zoom that outlasts the delay may be somebody else's, and tells nothing of the stream.
            if self._timed and self._zoomed_s <= (math.inf if self._usual_s is None else self._usual_s):
                self._delay.record(since_s, self._rang)
            self.came_to_rest = True
            return True
        patience_s = BUSY_MOTION_S if self._busy else LONGEST_MOTION_S
        if time_s - self._zoomed_s < FIRST_STILL_S:
            patience_s = LONGEST_ZOOM_S
        return time_s > max(self._usual_s or 0, self._begun_s) + patience_s

    def _watch(self, picture: MatLike, time_s: float) -> None:
        motion = view_motion(self._resting, picture)
        widespread = motion.cells >= WIDESPREAD_CELLS
        self._pictures += 1
        # A lone object may never hold still, so it can't prolong the wait beyond a known delay.
        prolongs = self._usual_s is None or not self.saw_motion or time_s < self._usual_s or widespread
        # A zoom may close in on a bare floor, and then shows in few cells.
        zooming = time_s - self._zoomed_s < FIRST_STILL_S
        zooming |= motion.zooming and motion.cells >= WIDESPREAD_CELLS / 2
        if motion.cells and (prolongs or zooming):
            if not self.saw_motion:
                # A wait that begins late can't tell when a change that is already there came.
                self._timed = self._pictures > 1 or not self._begun_s
            elif self._usual_s is None:
                self._timed = True
            self._resting, self._resting_since_s, self.saw_motion = picture, time_s, True
            self._still_pictures = self._new_pictures = 0
            if motion.zooming and zooming:
                self._zoomed_s = time_s
            if widespread:
                self._rang |= (motion.shift * self._shift.conjugate()).real < 0
                self._shift = motion.shift
        else:
            self._still_pictures += 1
            self._new_pictures += not np.array_equal(picture, self._latest)
        self._latest, self._latest_s = picture, time_s

    def _is_punctual(self, since_s: float, time_s: float) -> bool:
        """Whether it came to rest just when it usually does, and a new picture has confirmed that."""
        usual_s, frame_s = self._usual_s or 0, self._frame_s
        plain = self._delay.is_steady(1.2 * frame_s) and not (self._rang or self._begun_s or self._busy)
        confirmed = self._new_pictures and time_s >= max(since_s + PUNCTUAL_STILL_S, usual_s + frame_s / 2)
        return bool(plain and confirmed and abs(since_s - usual_s) <= frame_s and self._zoomed_s < 0)

    def _trusted_s(self, since_s: float) -> float:
        """From when a picture that has been still since then shows the head at rest."""
        if self._usual_s is None:
            return max(since_s + FIRST_STILL_S, 0 if self._timed else LONGEST_DELAY_S)
        still_s = RINGING_STILL_S if self._rang or self._delay.includes_ringing else 0
        if since_s > self._usual_s + 1.5 * self._frame_s or self._new_pictures < STILL_FRAMES:
            still_s = WARY_STILL_S
        return max(since_s + still_s, self._usual_s + 0.9 * self._frame_s)
