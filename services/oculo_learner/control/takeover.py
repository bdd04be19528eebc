"""The operator wins: once somebody else has moved the head, following waits until they have left it alone."""

import math

QUIET_S = 10.0


class Takeover:
    def __init__(self) -> None:
        self.paused = False
        self._moved_s = -math.inf

    def note_move(self, now_s: float) -> None:
        self.paused, self._moved_s = True, now_s

    def allows(self, now_s: float, subject_in_view: bool) -> bool:
        if subject_in_view and not 0 <= now_s - self._moved_s < QUIET_S:
            self.paused = False
        return not self.paused
