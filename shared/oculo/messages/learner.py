"""The learner service."""

from typing import Annotated, Literal

from pydantic import Field

from oculo.messages.base import Command, Done, Event, Message, text_like
from oculo.messages.camera import Detections, DetectorName, Frame
from oculo.messages.motor import MotorState, Pose, Share

MAX_MAP_BYTES = 1_000_000
MOST_PRESETS = 256
JOG_LEASE_S = 1.0
FED = "fed"
"""Stands for a detector, where the targets come from a caller."""

Pixel = tuple[float, float]
LearnerName = Literal["scene", "paper"]
MovementType = Literal["A", "B", "C"]
"""The paper's three: spontaneous, from beyond any field, and from the target's own field."""
Outcome = Literal["fixated", "unconfirmed", "missed", "out_of_reach", "stalled"]
WhenLost = Literal["hold", "home"]
Shot = Literal["keep", "full", "medium", "close"]
FollowStyle = Literal["smooth", "saccades"]
MapFormat = Literal["oculo", "opencv", "ros"]
Activity = Literal["idle", "looking", "learning", "jogging", "following"]
BoxSide = Annotated[float, Field(ge=1, le=1e6)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
PresetName = Annotated[
    str, text_like(r"^\s*[^\s\p{Cc}]\P{Cc}{0,63}$", "a preset's name has 1 to 64 characters, on one line")
]


class Looked(Message):
    outcome: Outcome
    fixated: bool
    saccades: int
    error_px: float | None
    """How far the point ended from the centre, as seen; None if the picture could not tell."""
    explored: int = 0
    """Moves spent exploring before the first saccade, if the map was blank or far off."""
    note: str = ""


class Look(Command[Looked]):
    topic = "learner.look"
    timeout_s = 300.0
    x: float
    y: float
    frame: int | None = None
    """The number of the frame that the point was found in; by default, the newest."""
    box: tuple[BoxSide, BoxSide] | None = None
    """A width and a height in pixels, around the point, that should then fill the view."""


class Pointing(Message):
    """Where the head looks. What the map has not learned is None."""

    degrees: tuple[float, float] | None = None
    """Rightwards and upwards from home."""
    magnification: float | None = None
    """Where 1 is the widest."""
    zoom: float | None = None
    """As a share of the lens's range, from 0 at the widest. None if the head can't tell."""
    field_of_view_deg: tuple[float, float] | None = None
    """Across, and down."""


class GetPointing(Command[Pointing]):
    """What the motor's reading comes to. Nothing moves."""

    topic = "learner.pointing"
    pose: Pose
    zoom: float | None
    home: Pose | None


class Arrived(Pointing):
    reached: bool
    explored: int = 0
    """Moves spent exploring first, if the map lacked what this needs."""
    note: str = ""
    """Why it ended short of its goal, if it did."""


class Magnify(Command[Arrived]):
    topic = "learner.zoom"
    timeout_s = 300.0
    factor: Annotated[float, Field(ge=1, le=1000)]


class ZoomTo(Command[Arrived]):
    """To a share of the lens's range, which needs nothing learned."""

    topic = "learner.zoom.to"
    timeout_s = 300.0
    share: Annotated[float, Field(ge=0, le=1)]


class Shift(Command[Arrived]):
    """Shifts the view rightwards and upwards, where 1 brings the picture's edge to its centre.

    Unlike a look, it has no dead zone, goes by the whole scene, and goes as far as the travel allows.
    """

    topic = "learner.shift"
    timeout_s = 300.0
    x: Share
    y: Share
    zoom: Share = 0.0
    """Then it zooms in by this share of the lens's range."""


class Jog(Command[Done]):
    """Turns and zooms for `JOG_LEASE_S`, and answers at once. Another renews that, and all zeros ends it.

    At 1, the head turns rightwards or upwards by about the view's width a second, or zooms in at full speed.
    """

    topic = "learner.jog"
    pan: Share
    tilt: Share
    zoom: Share = 0.0

    @property
    def urgent(self) -> bool:
        return not (self.pan or self.tilt or self.zoom)


class Turn(Command[Arrived]):
    """By degrees, rightwards and upwards in the picture."""

    topic = "learner.turn"
    timeout_s = 300.0
    pan: Degrees
    tilt: Degrees
    from_home: bool = False


class GoToPreset(Command[Arrived]):
    """`home` need not have been saved."""

    topic = "learner.preset.go"
    timeout_s = 300.0
    name: PresetName


class SavePreset(Command[Done]):
    topic = "learner.preset.save"
    name: PresetName


class DeletePreset(Command[Done]):
    topic = "learner.preset.delete"
    name: PresetName


class Preset(Pointing):
    name: str


class Presets(Message):
    presets: list[Preset]


class ListPresets(Command[Presets]):
    topic = "learner.preset.list"


class Learned(Message):
    moves: int
    fields: int
    good: bool
    """Whether the map has predicted its last moves, and expects to miss by less than the fovea."""
    expected_miss_px: float | None
    note: str = ""
    """Why learning failed, if it did."""
    warning: str = ""
    """What it found wrong with the head, and works around."""


class Learn(Command[Learned]):
    topic = "learner.learn"
    timeout_s = 3600.0
    moves: Annotated[int, Field(ge=1, le=2000)] | None = None
    target: DetectorName = "green"
    """What to learn from where the scene has no texture."""


class Follow(Command[Done]):
    topic = "learner.follow"
    timeout_s = 30.0
    detector: DetectorName | None
    """None ends following."""
    lost: WhenLost = "hold"
    always: bool = False
    """Whether the order stands however long the head is away."""
    shot: Shot = "keep"
    at: Pixel | None = None
    """Which of several to follow. By default, the most prominent."""
    style: FollowStyle | None = None
    """By default smooth, where the head and the detector allow that."""
    within: tuple[PresetName, PresetName] | None = None
    """Two presets, at opposite corners of what the head may point at."""

    @property
    def urgent(self) -> bool:
        return self.detector is None


class Sight(Command[Done]):
    """What a caller's own detector found in a frame, for following `FED`."""

    topic = "learner.sight"
    detections: Detections


class Cancel(Command[Done]):
    """Ends the look, the jog or the learning in progress, after its current move."""

    topic = "learner.cancel"

    @property
    def urgent(self) -> bool:
        return True


class Prediction(Message):
    pixel: Pixel | None


class Predict(Command[Prediction]):
    """Reads the map in reverse: where will this pixel be after that move? Nothing moves."""

    topic = "learner.predict"
    x: float
    y: float
    move: Pose


class LearnerState(Message):
    learner: LearnerName
    activity: Activity
    following: str | None
    target: Pixel | None
    """Where the followed target was last seen; None while it is lost."""
    style: FollowStyle | None = None
    shot: Shot | None = None
    paused: bool = False
    """Whether following waits, since somebody else has moved the head."""
    fields: int
    moves: int
    expected_miss_px: float | None
    saved: bool
    """False while the store does not yet hold the latest map."""
    fault: str = ""
    """Why nothing can be saved, while that is so."""
    recent_saccades: list[int]
    """Saccades per fixation, for the latest fixations, oldest first."""


class GetLearnerState(Command[LearnerState]):
    topic = "learner.state"


class LinkedField(Message):
    """A field of the sensory layer, in pixels, and the motor values that it is linked to."""

    x: float
    y: float
    radius_px: float
    move: Pose


class FieldMap(Message):
    width: int
    height: int
    fovea_px: float
    fields: list[LinkedField]
    """In the order in which they were made."""


class GetFields(Command[FieldMap]):
    topic = "learner.fields"


class MapFile(Message):
    text: str


class ExportMap(Command[MapFile]):
    topic = "learner.export"
    earlier: Annotated[int, Field(ge=0)] = 0
    """0 is the map in use, 1 the last one replaced, and so on."""
    format: MapFormat = "oculo"
    """The others hold only the lens, as those tools' calibration files do."""


class ImportMap(Command[Done]):
    topic = "learner.import"
    timeout_s = 30.0
    text: Annotated[str, Field(max_length=MAX_MAP_BYTES)]


class ResetMap(Command[Done]):
    topic = "learner.reset"
    timeout_s = 30.0


class Moved(Event):
    topic = "learner.moved"
    type: MovementType
    move: Pose
    stimulus: Pixel | None
    landing: Pixel | None
    """Where the stimulus was before the move, and where after."""
    fields: int


class Stepped(Event):
    """A move with the two frames that the learner compared, for recordings."""

    topic = "learner.stepped"
    number: int
    """Rises by one with each move, so a gap shows a lost event. A restart begins again at 1."""
    goal: Pose
    """As planned. The motor was sent the nearest goal that its axes allow."""
    zoom_goal: float | None
    """If given, the head zoomed and did not turn."""
    start: Frame
    end: Frame
    start_motor: MotorState
    end_motor: MotorState
    turns: list[Pose]
    """Where each motor had last reversed before the move, oldest first, and lastly where it was."""
    stimulus: Pixel | None
    landing: Pixel | None
    matches: int
    """The points that the learner found in both frames. 1 is a lone target, in a scene with no texture."""


class LookEnded(Event):
    topic = "learner.looked"
    result: Looked
