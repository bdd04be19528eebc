"""Frames with the poses from which they were taken: the present one, and a log of earlier ones."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cv2.typing import MatLike

from oculo.errors import Code, OculoError
from oculo.messages.camera import Frame
from oculo.messages.motor import MotorState
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array, Retina
from oculo_learner.vision.features import Features, extract

RESTS_KEPT = 256


@dataclass(frozen=True)
class View:
    """Nothing is decoded until it is asked for, so that the motor gets its command first."""

    frame: Frame
    motor: MotorState
    stance: Stance

    @property
    def retina(self) -> Retina:
        return Retina(self.frame.width, self.frame.height)

    @property
    def lone_target(self) -> Array | None:
        """The detector's find, if it made just one, and that lies wholly in view."""
        targets = self.frame.targets
        lone = len(targets) == 1 and targets[0].whole
        return self.retina.point((targets[0].x, targets[0].y)) if lone else None

    @cached_property
    def grey(self) -> MatLike:
        return self.frame.image(grey=True)

    @cached_property
    def features(self) -> Features:
        return extract(self.grey, self.retina)


class _Rest(NamedTuple):
    first: int
    last: int
    move: tuple[str, int]
    stance: Stance


class PoseLog:
    """Lets a point that a slow detector found be aimed at from the pose of its own frame."""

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
            Code.STALE_FRAME,
        )
