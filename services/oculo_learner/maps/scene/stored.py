"""A scene map as it is saved and exported."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from oculo.messages.base import Message
from oculo_learner.maps import grid
from oculo_learner.maps.observations import Coordinate, MotorVector, Observation, StoredObservation
from oculo_learner.maps.scene import parameters as at
from oculo_learner.maps.scene.belief import CHECKS_KEPT, Belief
from oculo_learner.maps.scene.geometry import Geometry
from oculo_learner.vision.coordinates import Array

_FORMAT_1_BLOCKS = [
    "log_focal",
    "perspective",
    "distortion",
    "log_aspect",
    "centre",
    "roll",
    "yaw",
    "pitch",
    "log_gain",
    "backlash",
]


class StoredBlock(Message):
    values: list[Coordinate]
    prior_mean: list[Coordinate]
    prior_spread: list[Annotated[float, Field(gt=1e-6, lt=1e6)]]


class StoredBelief(Message):
    """How sure it is follows from the pairs, and is worked out again when it is loaded."""

    pairs: Annotated[list[StoredObservation], Field(min_length=1, max_length=100)]
    model: dict[str, StoredBlock]
    """By the names of `parameters.BLOCKS`. One that is left out is as usual."""
    hand: Literal[1, -1]
    origin: MotorVector
    checks_px: Annotated[list[NonNegativeFloat], Field(max_length=CHECKS_KEPT)] = []

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        for name, block in self.model.items():
            if name not in at.BLOCKS or any(len(column) != at.BLOCKS[name].size for _, column in block):
                raise ValueError("the model has a block that is unknown, or of the wrong size")
        if not np.all(((numbers := self._columns()[0]) >= at.LOWEST) & (numbers <= at.HIGHEST)):
            raise ValueError("no camera has these numbers")
        if all(pair.start[-1] == pair.end[-1] or pair.zooms[0] != pair.zooms[1] for pair in self.pairs):
            raise ValueError("the head never turned")
        return self

    @classmethod
    def of(cls, belief: Belief) -> "StoredBelief":
        geometry, columns = belief.geometry, np.array([belief.geometry.numbers, *belief.fit.prior])
        return cls.model_construct(
            pairs=[pair.stored for pair in belief.pairs],
            model={name: _block(columns[:, place].tolist()) for name, place in at.PLACES.items()},
            hand=geometry.hand,
            origin=tuple(geometry.origin.tolist()),
            checks_px=list(belief.checks_px),
        )

    def restore(self) -> Belief:
        numbers, mean, spread = self._columns()
        pairs = tuple(map(Observation.restore, self.pairs))
        geometry = Geometry(numbers, self.hand, np.array(self.origin))
        return Belief.fitted(pairs, geometry, at.Prior(mean, spread), 0, self.checks_px)

    def _columns(self) -> Array:
        columns = np.array([at.USUAL, *at.flawless(at.USUAL)])
        for name, block in self.model.items():
            columns[:, at.PLACES[name]] = block.values, block.prior_mean, block.prior_spread
        return columns


class StoredSceneMap(Message):
    learner: Literal["scene"] = "scene"
    probes: Annotated[list[StoredObservation], Field(max_length=100)] = []
    belief: StoredBelief | None = None
    trusted: bool = False
    sites: list[Annotated[int, Field(ge=0, lt=len(grid.SITES))]] = []


class Format1Belief(Message):
    """Fourteen numbers in a row, for a sound head with no zoom."""

    pairs: Annotated[list[StoredObservation], Field(min_length=1)]
    numbers: list[float]
    prior_mean: list[float]
    prior_spread: list[float]
    hand: Literal[1, -1]
    tilt_origin: float

    def migrated(self) -> StoredBelief:
        model, first = {}, 0
        for name in _FORMAT_1_BLOCKS:
            place = slice(first, first := first + at.BLOCKS[name].size)
            model[name] = _block([self.numbers[place], self.prior_mean[place], self.prior_spread[place]])
        origin = self.pairs[0].start[-1][0], self.tilt_origin
        return StoredBelief(pairs=self.pairs, model=model, hand=self.hand, origin=origin)


def _block(columns: list[list[float]]) -> StoredBlock:
    values, prior_mean, prior_spread = columns
    return StoredBlock(values=values, prior_mean=prior_mean, prior_spread=prior_spread)
