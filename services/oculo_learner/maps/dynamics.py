"""How a head answers to speeds: how fast each level is, how it accelerates, and how late it starts and shows.

Vectors are of pan, tilt and zoom, in the motor's units. A level is a whole number, negative the other way.
"""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from oculo.messages.base import Message
from oculo_learner.vision.coordinates import Array

LevelVector = NDArray[np.intp]

ZOOM_KNOTS = 0.0, 0.5, 1.0
LONGEST_DELAY_S = 2.0
"""With more in all, nothing that walks can be followed smoothly."""
LEARNING_RATE = 0.3


class Dynamics(Message):
    speeds: tuple[list[float], list[float], list[float]]
    """In units a second at the widest, from level 1 up to the fastest that is known. Empty if none is."""
    accelerations: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    command_delay_s: NonNegativeFloat
    stream_delay_s: NonNegativeFloat
    slowing: Annotated[list[PositiveFloat], Field(min_length=3, max_length=3)] = [1.0, 1.0, 1.0]
    """What is left of pan's and tilt's speeds at each of `ZOOM_KNOTS`."""

    def table(self, axis: int, zoom: float) -> Array:
        """The speed of each level, from the fastest backwards, through 0, to the fastest forwards."""
        speeds = np.multiply(self.speeds[axis], self._slowing(zoom) if axis < 2 else 1)
        return np.concatenate([-speeds[::-1], [0], speeds])

    def velocity(self, levels: LevelVector, zoom: float) -> Array:
        return np.array([self.table(axis, zoom)[len(self.speeds[axis]) + levels[axis]] for axis in range(3)])

    def corrected(self, axis: int, level: int, zoom: float, ratio: float) -> Self:
        """After this level was seen to go `ratio` times as fast as expected."""
        step = ratio**LEARNING_RATE
        if axis < 2 and zoom > 0.1:
            shares = [np.interp(zoom, ZOOM_KNOTS, knot) for knot in np.eye(3)[1:]]
            slowing = np.multiply(self.slowing, step ** np.array([0, *shares]))
            return self.model_copy(update={"slowing": slowing.tolist()})
        nearness = np.exp(-np.abs(np.arange(len(self.speeds[axis])) + 1 - abs(level)))
        speeds = list(self.speeds)
        speeds[axis] = np.multiply(speeds[axis], step**nearness).tolist()
        return self.model_copy(update={"speeds": tuple(speeds)})

    def _slowing(self, zoom: float) -> float:
        return float(np.exp(np.interp(zoom, ZOOM_KNOTS, np.log(self.slowing))))


class Course:
    """Where a head goes, from nowhere in particular, as it is given one velocity after another."""

    KEPT = 128

    def __init__(self, accelerations: ArrayLike) -> None:
        self._accelerations = np.asarray(accelerations, float)
        self._starts_s = np.array([-1e9])
        self._legs = np.zeros((1, 3, len(self._accelerations)))
        """[leg, (its first place, its first velocity, the velocity asked for), axis]."""

    def change(self, time_s: float, velocity: ArrayLike) -> None:
        time_s = max(time_s, self._starts_s[-1])
        leg = [*self._state(np.asarray(time_s)), velocity]
        self._starts_s = np.append(self._starts_s, time_s)[-self.KEPT :]
        self._legs = np.concatenate([self._legs, [leg]])[-self.KEPT :]

    def at(self, times_s: ArrayLike) -> Array:
        return self._state(np.asarray(times_s))[0]

    def _state(self, times_s: Array) -> tuple[Array, Array]:
        index = np.maximum(np.searchsorted(self._starts_s, times_s, "right") - 1, 0)
        place, first, asked = np.moveaxis(self._legs[index], -2, 0)
        elapsed_s = (times_s - self._starts_s[index])[..., None]
        ramp_s = np.minimum(np.abs(asked - first) / self._accelerations, elapsed_s)
        velocity = first + np.sign(asked - first) * self._accelerations * ramp_s
        return place + (first + velocity) / 2 * ramp_s + asked * (elapsed_s - ramp_s), velocity
