"""Makes sense of a zoom's readings. It has no clock, socket or thread of its own."""

import math

FLICKER = 0.002
CREEP, CREEP_S = 0.02, 1.0
"""How far a lens may still go after our own zoom seemed to be at rest, and for how long."""
FORGIVEN = 2
"""Inquiries in a row that may fail before the last reading is given up."""
LONGEST_PAUSE = 1024


class ZoomInquiries:
    """Asks a head that tells no zoom ever more rarely, since its silence may be a passing fault."""

    def __init__(self) -> None:
        self.zoom: float | None = None
        self.ever_told = False
        self._misses = self._pause = 0

    def restart(self) -> None:
        self._misses = self._pause = 0

    def take_turn(self) -> bool:
        """Whether to ask this time."""
        self._pause -= 1
        return self._pause < 0

    def note(self, told: float | None) -> None:
        if told is not None and math.isfinite(told):
            self.zoom, self.ever_told, self._misses = max(told, 0.0), True, 0
            return
        self._misses += 1
        if self.zoom is None or self._misses > FORGIVEN:
            self.zoom, self._pause = None, min(4**self._misses, LONGEST_PAUSE)


class ZoomWatch:
    """Tells a zoom that somebody else made from our own, and from flicker."""

    def __init__(self) -> None:
        self._known: float | None = None
        self._ours: tuple[float, float] | None = None
        """Where and when our own zoom ended, while that may still creep."""

    def note_ours(self, zoom: float | None, now_s: float) -> None:
        if zoom is not None:
            self._known, self._ours = zoom, (zoom, now_s)

    def changed(self, zoom: float | None, now_s: float) -> bool:
        if zoom is None:
            return False
        creeps = self._ours is not None and abs(zoom - self._ours[0]) <= CREEP
        if self._ours and (not creeps or now_s > self._ours[1] + CREEP_S):
            self._ours = None
        if self._known is None or creeps:
            self._known = zoom
        if changed := abs(zoom - self._known) > FLICKER:
            self._known = zoom
        return changed
