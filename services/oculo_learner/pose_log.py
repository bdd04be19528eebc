"""Which frames were seen from which stance, so that a slow detector's point is aimed from the right one."""

from collections import deque
from typing import NamedTuple

from oculo.errors import OculoError
from oculo_learner.evidence import Stance

RESTS_KEPT = 256


class _Rest(NamedTuple):
    first: int
    last: int
    move: tuple[str, int]
    stance: Stance


class PoseLog:
    def __init__(self) -> None:
        self._rests: deque[_Rest] = deque(maxlen=RESTS_KEPT)

    def note(self, first: int, last: int, move: tuple[str, int], stance: Stance) -> None:
        """These frames show the head at rest after that move (the motor's boot and count)."""
        rest = self._rests[-1] if self._rests else None
        if rest and rest.move == move and (rest.stance.pose == stance.pose).all():
            camera_start = last - last % 2**32
            first = self._rests.pop().first if camera_start <= rest.last <= last else camera_start
        self._rests.append(_Rest(first, last, move, stance))

    def stance_at(self, frame: int) -> Stance:
        for rest in self._rests:
            if rest.first <= frame <= rest.last:
                return rest.stance
        raise OculoError(
            f"Frame {frame} was taken during a move, or too long ago, so nothing moved. Use a newer frame.",
            "stale_frame",
        )
