"""The interface of a map. Nothing outside this package asks which kind it has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol, Self

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.learner import FieldMap, LinkedField, MovementType
from oculo_learner.maps.grid import SITE_RADIUS_PX, SITES
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.vision.coordinates import FOVEA_PX, Array, Retina


class Plan(NamedTuple):
    goal: Array
    type: MovementType = "A"
    zoom: float | None = None
    """If given, the head zooms to this, and does not turn."""


class Lens(NamedTuple):
    """A lens at one zoom, in points."""

    centre: Array
    focal_px: Array
    """Across, and down."""
    rays: Callable[[Array], Array]
    """The unit vectors, [n, 3], along which points look: x to the right, y down and z ahead."""


class Calibration(Protocol):
    """What a map knows of the camera, in degrees and magnifications."""

    def magnification(self, zoom: float) -> float | None:
        """Where 1 is the widest. None if that part of the zoom has not been learned."""

    def zoom_for(self, magnification: float) -> float: ...

    def field_of_view_deg(self, retina: Retina, stance: Stance) -> Array | None:
        """Across, and down."""

    def degrees(self, start: Stance, end: Stance) -> Array:
        """How far the axes turn the view between these, rightwards and upwards."""

    def goal(self, start: Stance, degrees: Array, now: Stance) -> Array:
        """The move from `now` to the view that is so many degrees from `start`."""

    def motor_units(self, degrees: Array) -> Array:
        """What each motor turns by, for so many degrees rightwards and upwards. Backlash is left out."""

    def lens(self, zoom: float) -> Lens | None:
        """None if that part of the zoom has not been learned."""

    @property
    def gains(self) -> Array:
        """Radians for one unit of each motor."""

    def angles(self, stance: Stance) -> Array:
        """The true pan and tilt, in radians."""

    def goal_at(self, angles: Array, now: Stance) -> Array: ...

    def bearings(self, points: Array, angles: Array, zoom: float) -> Array:
        """The angles that would centre these points, [n, 2], of a picture that was taken at `angles`."""

    def width(self, zoom: float) -> float:
        """The turn that shifts the middle of the picture by `VIEW_PX`, in radians."""

    def rates_px(self, zoom: float) -> Array:
        """The same, as the shift for one unit of each motor."""

    def shifts_px(self, stance: Stance) -> Array:
        """[axis, 2]: how the middle of the picture shifts for a radian of each axis."""


class Explorer(Protocol):
    """The moves that a map may ask for while it explores. Each raises once exploring has to end."""

    origin: Array
    """The pose at which exploring began."""
    directions: Array
    """For each motor, 1 or -1: the way in which it has more room."""
    by_target: bool
    """Whether the scene has no texture, so that only a lone target showed the last move."""
    failures: int
    """How many moves in a row have shown nothing."""
    may_zoom: bool
    """Whether the head has a zoom that it can tell, and there are moves to spare for it."""

    @property
    def sight(self) -> tuple[Stance, Retina, Array | None]:
        """Where the head is, its picture's size, and the lone target if one is in view."""

    def probe(self) -> Array:
        """Tries each motor with a small move. Gives how far one unit of each shifts the picture."""

    def move(self, goal: Array) -> object: ...

    def try_move(self, goal: Array) -> Observation | None:
        """Makes a move to learn from, and takes it back if it led out of sight of everything."""

    def face_detail(self) -> None:
        """Turns to the most detailed part of the view, if its middle is far plainer."""

    def try_zoom(self, goal: float) -> Observation | None: ...

    def warn(self, words: str) -> None:
        """Of something that could not be learned, though the map is of use without it."""

    def fixate(self, stimulus: Array) -> None: ...


class SaccadeMap(ABC):
    """Overlapping fields on the retina, linked to motor values.

    For each stimulus the controller calls `begin`. For each saccade it calls `plan`, then `learn` if it could
    match the pictures, then `landed`.
    """

    max_saccades: ClassVar[int]
    """The most saccades to spend on one stimulus."""
    exploring_moves: ClassVar[int]
    """The most moves to spend on exploring, unless the user gives a number."""

    @property
    @abstractmethod
    def blank(self) -> bool:
        """Whether it knows too little to plan at all."""

    @property
    def usable(self) -> bool:
        """Whether a look may move by it."""
        return not self.blank

    @property
    @abstractmethod
    def good(self) -> bool:
        """Whether it has proved itself on its latest moves, and expects to land in the fovea."""

    @property
    @abstractmethod
    def expected_miss_px(self) -> float | None: ...

    @property
    def calibration(self) -> Calibration | None:
        """None unless it has a usable model of the lens and the mount."""
        return None

    def require_model(self) -> None:
        """Refuses if no amount of learning would give it a `calibration`."""
        raise OculoError("This learner knows no degrees and no zoom. Use the scene learner.", Code.INVALID)

    @property
    @abstractmethod
    def sites(self) -> list[int]:
        """The sites that hold a field, oldest first."""

    @abstractmethod
    def stored(self) -> Message: ...

    @abstractmethod
    def links(self, stance: Stance) -> Array:
        """[fields, 2]: the move that each field is linked to."""

    @abstractmethod
    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        """Starts on a new stimulus, or on a move that has none."""

    @abstractmethod
    def plan(self, stimulus: Array, stance: Stance) -> Plan: ...

    @abstractmethod
    def explore(self, explorer: Explorer, *, briefly: bool) -> None:
        """Looks around until it is good, or with `briefly` only until it can plan."""

    @abstractmethod
    def predict(self, points: Array, start: Stance, end: Stance) -> Array | None:
        """The map in reverse: where these points, [n, 2], will be after the move. None if it can't tell."""

    def snapshot(self) -> Self:
        """A copy that further learning leaves as it is."""
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(part) for name, part in vars(self).items()})
        return twin

    def carry(self, point: Array, start: Stance, end: Stance) -> Array | None:
        """Like `predict`, but None unless the answer is precise enough to fixate."""
        return None

    def can_locate(self, point: Array, retina: Retina) -> bool:
        """Whether it can aim at this point. Without a model of the lens, only the picture is mapped."""
        return retina.sees(point)

    def search(self, stance: Stance) -> Plan | None:
        """A move that may bring back a stimulus that is out of sight. None if it has no way to search."""
        return None

    def shortened(self, plan: Plan, stimulus: Array, stance: Stance) -> Plan:
        """The plan, or its first part if the whole goes far beyond what the map has been checked on."""
        return plan

    def vouches_for(self, distance_px: float, zoom: float) -> bool:
        """Whether a saccade of this length is sure to land in the fovea, though no picture shows it."""
        return False

    def rates_px(self, stance: Stance) -> Array | None:
        """[motor, 2]: the picture's usual shift for one unit of each motor, if it knows that."""
        return None

    def drawn(self, picture: Retina, stance: Stance) -> FieldMap:
        """Both layers, in a camera's pixels."""
        fields = []
        for site, move in zip(self.sites, self.links(stance).tolist(), strict=True):
            x, y = picture.pixel(SITES[site])
            fields.append(LinkedField(x=x, y=y, radius_px=SITE_RADIUS_PX[site] * picture.scale, move=move))
        return FieldMap(
            width=picture.width, height=picture.height, fovea_px=FOVEA_PX * picture.scale, fields=fields
        )

    def surprised_by(self, pair: Observation) -> bool:
        """Whether this shift goes against what it is sure of, and so deserves a second look."""
        return False

    def learn(self, pair: Observation) -> None:  # noqa: B027
        """Takes in how the scene shifted."""

    def doubt(self) -> None:  # noqa: B027
        """Takes in that a picture was not as it predicted, though nothing could be learned from that."""

    def landed(self, stimulus: Array | None, stance: Stance) -> None:  # noqa: B027
        """Takes in where the stimulus is now; None if it is out of view."""
