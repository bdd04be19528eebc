"""What a map learns from: points seen before and after a move, and the motor values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from oculo.messages.base import Message
from oculo_learner.vision.coordinates import STILL_PX, Array, length
from oculo_learner.vision.quantiles import median

TURNS_KEPT = 6

Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
MotorVector = tuple[Coordinate, Coordinate]
ZoomShare = Annotated[float, Field(ge=0, le=16)]
StoredStance = Annotated[list[MotorVector], Field(min_length=TURNS_KEPT, max_length=TURNS_KEPT)]


@dataclass(frozen=True)
class Stance:
    """A pose, and how each motor came to it: with play in the gears, that decides where the camera points."""

    turns: Array
    """[TURNS_KEPT, 2]: where each motor last reversed, oldest first, and lastly where it is."""
    zoom: float = 0.0
    """As the motor gives it, and 0 where it can't tell."""

    @classmethod
    def at(cls, pose: ArrayLike, zoom: float = 0.0) -> Self:
        return cls(np.tile(np.asarray(pose, float), (TURNS_KEPT, 1)), zoom)

    @property
    def pose(self) -> Array:
        return np.asarray(self.turns[-1])

    def moved_to(self, pose: ArrayLike) -> "Stance":
        step = np.asarray(pose) - self.pose
        turned = (step != 0) & (step * (self.pose - self.turns[-2]) <= 0)
        turns = np.where(turned, np.roll(self.turns, -1, axis=0), self.turns)
        turns[-1] = pose
        return Stance(turns, self.zoom)

    def zoomed_to(self, zoom: float) -> "Stance":
        return Stance(self.turns, zoom)

    def shows_same(self, other: "Stance") -> bool:
        return self.zoom == other.zoom and bool(np.all(self.pose == other.pose))


class StoredView(Message):
    """A stance to come back to."""

    turns: StoredStance
    zoom: ZoomShare

    @classmethod
    def of(cls, stance: Stance) -> Self:
        return cls(turns=stance.turns.tolist(), zoom=stance.zoom)

    def restore(self) -> Stance:
        return Stance(np.array(self.turns), self.zoom)


class StoredObservation(Message):
    start: StoredStance
    end: StoredStance
    points: Annotated[
        list[tuple[Coordinate, Coordinate, Coordinate, Coordinate]], Field(min_length=1, max_length=256)
    ]
    zooms: tuple[ZoomShare, ZoomShare] = (0.0, 0.0)
    resolution: MotorVector = (0.0, 0.0)

    @cached_property
    def text(self) -> str:
        return self.model_dump_json()


@dataclass(frozen=True)
class Observation:
    """The same points, [n, 2], seen before and after a move."""

    start: Stance
    end: Stance
    before: Array
    after: Array
    resolution: tuple[float, float] = (0.0, 0.0)
    """The finest step of each motor."""

    @property
    def zoomed(self) -> bool:
        return self.start.zoom != self.end.zoom

    @property
    def reversed(self) -> NDArray[np.bool_]:
        """For each motor, whether it turned back."""
        return np.asarray(self.move * (self.start.pose - self.start.turns[-2]) < 0)

    @property
    def magnified(self) -> float:
        """How much larger the scene became."""
        before, after = (length(points - points.mean(axis=0)).sum() for points in (self.before, self.after))
        return float(after / before) if before and after else 1.0

    @property
    def move(self) -> Array:
        return self.end.pose - self.start.pose

    @cached_property
    def shift(self) -> Array:
        return median(self.after - self.before)

    @cached_property
    def distance_px(self) -> float:
        return float(median(length(self.after - self.before)))

    @property
    def still(self) -> bool:
        return self.distance_px < STILL_PX

    @property
    def visible(self) -> bool:
        """Whether the picture shifted at all, beyond the points' scatter."""
        scatter_px = median(length(self.after - self.before - self.shift)) if len(self.before) > 1 else 0.4
        return bool(length(self.shift) > max(0.4, 4 * scatter_px / np.sqrt(len(self.before))))

    @cached_property
    def stored(self) -> StoredObservation:
        return StoredObservation(
            start=self.start.turns.tolist(),
            end=self.end.turns.tolist(),
            points=np.c_[self.before, self.after].round(2).tolist(),
            zooms=(self.start.zoom, self.end.zoom),
            resolution=self.resolution,
        )

    @classmethod
    def restore(cls, stored: StoredObservation) -> Self:
        start, end = map(Stance, np.array([stored.start, stored.end]), stored.zooms)
        points = np.array(stored.points)
        return cls(start, end, points[:, :2], points[:, 2:], stored.resolution)
