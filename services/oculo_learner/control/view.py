"""Frames with the poses from which they were taken: the present one, and a log of earlier ones."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike

from oculo.errors import Code, OculoError
from oculo.messages.camera import Frame
from oculo.messages.motor import MotorState
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.comparing import Detail
from oculo_learner.vision.coordinates import Array, Retina
from oculo_learner.vision.features import Features, extract

RESTS_KEPT = 256
PICTURES_KEPT = 32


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

    def is_at(self, pose: ArrayLike) -> bool:
        """As nearly as a motor can be expected to arrive, or to hold still."""
        return bool(
            np.all(
                np.abs(np.subtract(self.stance.pose, pose)) <= [axis.probe / 5 for axis in self.motor.axes]
            )
        )

    @cached_property
    def grey(self) -> MatLike:
        return self.frame.image(grey=True)

    @cached_property
    def features(self) -> Features:
        return extract(self.grey, self.retina)

    @cached_property
    def detail(self) -> Detail:
        return Detail(self.grey, self.retina)


class Sighting(NamedTuple):
    """A chosen point, in the latest view in which it was known for certain."""

    view: View | None
    """None if that picture is no longer kept."""
    point: Array


class _Rest(NamedTuple):
    first: int
    last: int
    move: tuple[str, int]
    stance: Stance
    view: View | None


class PoseLog:
    """Lets a point that a slow detector found be aimed at from the pose of its own frame."""

    def __init__(self) -> None:
        self._rests: deque[_Rest] = deque(maxlen=RESTS_KEPT)

    def note(self, view: View, earlier_frames: int = 0) -> None:
        """This frame, and so many before it, show the head at rest after its latest move."""
        last, move = view.frame.number, (view.motor.boot, view.motor.moves)
        first, rest = last - earlier_frames, self._rests[-1] if self._rests else None
        if rest and rest.move == move and rest.stance.shows_same(view.stance):
            camera_start = last - last % 2**32
            first = self._rests.pop().first if camera_start <= rest.last <= last else camera_start
        undecoded = replace(view)
        self._rests.append(_Rest(first, last, move, view.stance, undecoded))
        if len(self._rests) > PICTURES_KEPT:
            self._rests[-PICTURES_KEPT - 1] = self._rests[-PICTURES_KEPT - 1]._replace(view=None)

    def rest_at(self, frame: int) -> tuple[Stance, View | None]:
        """Where the head was, and a view from there if one is kept."""
        for rest in self._rests:
            if rest.first <= frame <= rest.last:
                return rest.stance, rest.view and replace(rest.view)
        raise OculoError(
            f"Frame {frame} was taken during a move, or too long ago, so nothing moved. Use a newer frame.",
            Code.STALE_FRAME,
        )
