"""Times a stream by how late the picture follows each change of the head's speed."""

import numpy as np

from oculo_learner.control.pursuit.timeline import Glimpse, Timeline
from oculo_learner.maps.dynamics import LONGEST_DELAY_S
from oculo_learner.vision.coordinates import Array, length

DELAYS_S = np.arange(0, LONGEST_DELAY_S, 0.01)
MEMORY = 0.99
"""For each frame of a moving head."""
EVIDENCE = 4.0


class DelayTimer:
    def __init__(self) -> None:
        self._misfits = np.zeros(len(DELAYS_S))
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
            misfits = np.log1p((length(expected_px - seen_px) / (1.5 + 0.1 * length(seen_px))) ** 2)
            self._misfits = MEMORY * self._misfits + misfits

    def best_s(self, so_far_s: float | None = None) -> float | None:
        """None unless it is clearly better than the delay so far, or than most if there is none."""
        best = int(np.argmin(self._misfits))
        rival = np.median(self._misfits) if so_far_s is None else np.interp(so_far_s, DELAYS_S, self._misfits)
        return float(DELAYS_S[best]) if rival - self._misfits[best] > EVIDENCE else None
