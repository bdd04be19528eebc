"""Times a stream by how late the picture follows each change of the head's speed."""

import numpy as np

from oculo_learner.control.pursuit.timeline import Glimpse, Timeline
from oculo_learner.maps.dynamics import LONGEST_DELAY_S
from oculo_learner.vision.coordinates import Array, length

DELAYS_S = np.arange(0, LONGEST_DELAY_S, 0.01)
MEMORY = 0.99
"""For each frame of a moving head."""
EVIDENCE = 8.0
"""In frames that fit."""
NUDGE_S = 0.01


class DelayTimer:
    def __init__(self, known_s: float = np.inf) -> None:
        self._fits = EVIDENCE * np.exp(-(((DELAYS_S - known_s) / 0.1) ** 2))
        self._last: Glimpse | None = None

    def note(self, glimpse: Glimpse, timeline: Timeline, rates_px: Array) -> None:
        """`rates_px` is the picture's shift for a radian of each axis."""
        last, self._last = self._last, glimpse
        if last is None or not 0 < glimpse.time_s - last.time_s < 0.5:
            return
        times_s, readings = np.array([[last.time_s], [glimpse.time_s]]) - DELAYS_S, timeline.readings
        turns = [np.diff(np.interp(times_s, readings[:, 0], angles), axis=0)[0] for angles in readings.T[4:]]
        expected_px, seen_px = np.transpose(turns) @ rates_px, glimpse.drift - last.drift
        # A picture that did not slide may only be filled by the subject.
        if length(seen_px) > 1 and np.ptp(expected_px, axis=0).max() > 2:
            # A shift that no delay explains counts for none of them.
            fits = np.exp(-((length(expected_px - seen_px) / (1.5 + 0.15 * length(seen_px))) ** 2))
            self._fits = MEMORY * self._fits + fits

    def best_s(self) -> float | None:
        """None unless it is clearly better than most."""
        best = int(np.argmax(self._fits))
        return float(DELAYS_S[best]) if self._fits[best] - np.median(self._fits) > EVIDENCE else None

    def nudged_s(self, so_far_s: float) -> float:
        """A little nearer to the best, if that is clearly better. A leap would pass for the subject's."""
        best_s = self.best_s()
        if best_s is None or self._fits.max() - np.interp(so_far_s, DELAYS_S, self._fits) < EVIDENCE / 5:
            return so_far_s
        return float(np.clip(best_s, so_far_s - NUDGE_S, so_far_s + NUDGE_S))
