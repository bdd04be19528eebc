"""What a map learns from: points seen before and after a move, and the motor values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from oculo.messages.base import Message
from oculo_learner.vision.coordinates import STILL_PX, Array, length

TURNS_KEPT = 6

Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
MotorVector = tuple[Coordinate, Coordinate]
StoredStance = Annotated[list[MotorVector], Field(min_length=TURNS_KEPT, max_length=TURNS_KEPT)]


@dataclass(frozen=True)
class Stance:
    """A pose, and how each motor came to it: with play in the gears, that decides where the camera points."""

    turns: Array
    """[TURNS_KEPT, 2]: where each motor last reversed, oldest first, and lastly where it is."""

    @classmethod
    def at(cls, pose: ArrayLike) -> Self:
        return cls(np.tile(np.asarray(pose, float), (TURNS_KEPT, 1)))

    @property
    def pose(self) -> Array:
        return np.asarray(self.turns[-1])

    def moved_to(self, pose: ArrayLike) -> "Stance":
        step = np.asarray(pose) - self.pose
        turned = (step != 0) & (step * (self.pose - self.turns[-2]) <= 0)
        turns = np.where(turned, np.roll(self.turns, -1, axis=0), self.turns)
        turns[-1] = pose
        return Stance(turns)


class StoredObservation(Message):
    start: StoredStance
    end: StoredStance
    points: Annotated[
        list[tuple[Coordinate, Coordinate, Coordinate, Coordinate]], Field(min_length=1, max_length=256)
    ]


@dataclass(frozen=True)
class Observation:
    """The same points, [n, 2], seen before and after a move."""

    start: Stance
    end: Stance
    before: Array
    after: Array

    @property
    def move(self) -> Array:
        return self.end.pose - self.start.pose

    @cached_property
    def shift(self) -> Array:
        return np.asarray(np.median(self.after - self.before, axis=0))

    @cached_property
    def distance_px(self) -> float:
        return float(np.median(length(self.after - self.before)))

    @property
    def still(self) -> bool:
        return self.distance_px < STILL_PX

    @property
    def visible(self) -> bool:
        """Whether the picture shifted at all, beyond the points' scatter."""
        scatter_px = np.median(length(self.after - self.before - self.shift)) if len(self.before) > 1 else 0.4
        return bool(length(self.shift) > max(0.4, 4 * scatter_px / np.sqrt(len(self.before))))

    def stored(self) -> StoredObservation:
        points = np.c_[self.before, self.after].round(2).tolist()
        return StoredObservation(start=self.start.turns.tolist(), end=self.end.turns.tolist(), points=points)

    @classmethod
    def restore(cls, stored: StoredObservation) -> Self:
        points = np.array(stored.points)
        return cls(Stance(np.array(stored.start)), Stance(np.array(stored.end)), points[:, :2], points[:, 2:])
