"""What the two learners have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from oculo.messages.learner import FieldMap, LinkedField, MovementType
from oculo_learner.evidence import Pair, Stance
from oculo_learner.retina import FOVEA_PX, SITE_RADIUS_PX, SITES, Array, Retina


class Plan(NamedTuple):
    goal: Array
    type: MovementType = "A"


class SaccadeMap(ABC):
    """Overlapping fields on the retina, linked to motor values.

    For each stimulus the eye calls `begin`; and for each saccade `plan`, then `learn` if it could match the
    pictures, then `landed`.
    """

    patience: ClassVar[int]
    """The most saccades to spend on one stimulus."""
    searches: ClassVar[bool]
    """Whether it can plan for a stimulus that it has lost sight of."""

    @property
    @abstractmethod
    def blank(self) -> bool:
        """Whether it has to explore before it can plan."""

    @property
    @abstractmethod
    def good(self) -> bool: ...

    @property
    @abstractmethod
    def expected_miss_px(self) -> float | None: ...

    @property
    @abstractmethod
    def sites(self) -> list[int]:
        """The sites that hold a field, oldest first."""

    @abstractmethod
    def links(self, stance: Stance) -> Array:
        """[fields, 2]: the move that each field is linked to."""

    @abstractmethod
    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        """Starts on a new stimulus, or on a move that has none."""

    @abstractmethod
    def plan(self, stimulus: Array | None, stance: Stance) -> Plan: ...

    @abstractmethod
    def predict(self, points: Array, start: Stance, end: Stance) -> Array | None:
        """The map in reverse: where these points, [n, 2], will be after the move. None if it can't tell."""

    def drawn(self, picture: Retina, stance: Stance) -> FieldMap:
        """Both layers, in a camera's pixels."""
        fields = []
        for site, move in zip(self.sites, self.links(stance).tolist(), strict=True):
            x, y = picture.pixel(SITES[site])
            fields.append(LinkedField(x=x, y=y, radius_px=SITE_RADIUS_PX[site] * picture.scale, move=move))
        return FieldMap(
            width=picture.width, height=picture.height, fovea_px=FOVEA_PX * picture.scale, fields=fields
        )

    def surprised_by(self, pair: Pair) -> bool:
        """Whether this shift goes against what it is sure of, and so deserves a second look."""
        return False

    def learn(self, pair: Pair) -> None:  # noqa: B027
        """Takes in how the scene shifted."""

    def landed(self, stimulus: Array | None, stance: Stance) -> None:  # noqa: B027
        """Takes in where the stimulus is now; None if it is out of view."""
