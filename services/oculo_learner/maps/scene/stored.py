"""A scene map as it is saved and exported."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from oculo.messages.base import Message
from oculo_learner.maps import grid
from oculo_learner.maps.observations import Coordinate, Observation, StoredObservation
from oculo_learner.maps.scene.belief import Belief
from oculo_learner.maps.scene.fitting import Fit, Prior
from oculo_learner.maps.scene.geometry import HIGHEST, LOWEST, SPREAD, Geometry

_ONE_FOR_EACH_NUMBER = Field(min_length=len(SPREAD), max_length=len(SPREAD))
Numbers = Annotated[list[Coordinate], _ONE_FOR_EACH_NUMBER]


class StoredBelief(Message):
    pairs: Annotated[list[StoredObservation], Field(min_length=1, max_length=100)]
    numbers: Numbers
    hand: Literal[1, -1]
    tilt_origin: Coordinate
    prior_mean: Numbers
    prior_spread: Annotated[list[Annotated[float, Field(gt=1e-6, lt=1e6)]], _ONE_FOR_EACH_NUMBER]
    covariance: Annotated[list[Numbers], _ONE_FOR_EACH_NUMBER]
    scatter_px: PositiveFloat
    slip_px: PositiveFloat

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not np.all((self.numbers >= LOWEST) & (self.numbers <= HIGHEST)):
            raise ValueError("no camera has these numbers")
        return self

    @classmethod
    def of(cls, belief: Belief) -> Self:
        fit = belief.fit
        return cls(
            pairs=[pair.stored() for pair in belief.pairs],
            numbers=fit.geometry.numbers.tolist(),
            hand=fit.geometry.hand,
            tilt_origin=fit.geometry.tilt_origin,
            prior_mean=fit.prior.mean.tolist(),
            prior_spread=fit.prior.spread.tolist(),
            covariance=fit.covariance.tolist(),
            scatter_px=fit.scatter_px,
            slip_px=fit.slip_px,
        )

    def restore(self) -> Belief:
        geometry = Geometry(np.array(self.numbers), self.hand, self.tilt_origin)
        prior = Prior(np.array(self.prior_mean), np.array(self.prior_spread))
        fit = Fit(geometry, prior, np.array(self.covariance), self.scatter_px, self.slip_px, np.inf)
        return Belief(tuple(map(Observation.restore, self.pairs)), fit)


class StoredSceneMap(Message):
    learner: Literal["scene"] = "scene"
    probes: Annotated[list[StoredObservation], Field(max_length=100)] = []
    belief: StoredBelief | None = None
    trusted: bool = False
    sites: list[Annotated[int, Field(ge=0, lt=len(grid.SITES))]] = []
