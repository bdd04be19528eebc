"""The motor service. Positions are (pan, tilt) in the head's own units, whatever those are."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oculo.messages.base import Command, Done, Event, Message

Pose = tuple[float, float]

LEASE_S = 0.35


class Axis(Message):
    """What is known of an axis before anything has been learned."""

    low: float
    high: float
    probe: PositiveFloat
    """A first move that is small on any head of this kind, yet visible on most."""
    max_step: PositiveFloat
    resolution: NonNegativeFloat
    """Goals are rounded to multiples of this; 0 if they are not rounded."""

    @model_validator(mode="after")
    def _has_travel(self) -> Self:
        if self.low >= self.high:
            raise ValueError("the lower limit must be below the upper one")
        return self


class SpeedLevels(Message):
    """How many speeds each axis has, each way. Level n of m is driven as the share n / m."""

    pan: PositiveInt
    tilt: PositiveInt
    zoom: NonNegativeInt = 0
    """0 if the zoom can't be driven at a speed."""


class MotorState(Message):
    pose: Pose
    """Read back from the head where it can tell, and otherwise as last commanded."""
    units: str
    """Such as "VISCA steps". A map learned in other units is set aside."""
    axes: tuple[Axis, Axis]
    home: Pose | None
    """As declared in the motor's URL."""
    boot: str
    moves: int
    """Moves and zooms begun since this boot, and zooms that somebody else was seen to make."""
    clock_s: float
    idle_s: float
    """Since the last move ended, or since the service started; 0 during a move."""
    stopped: bool
    stops: int
    """How often the head has ever been stopped. It lasts across restarts."""
    device: str = ""
    """Changes when another device, or another machine, takes this head's name."""
    zoom: float | None = None
    """From 0 at the widest to 1 at the longest, and above that for a digital zoom. None if it can't tell."""
    speeds: SpeedLevels | None = None
    """None if the head can't be driven at a speed."""
    read_s: float = 0.0
    """When the head had this pose, on the same clock as `clock_s`."""
    braked: bool = False
    """Whether a drive is being held below its speed, since a limit is near."""


class GetMotorState(Command[MotorState]):
    topic = "motor.state"
    fresh: bool = False
    """Asks the head now, since anybody may have moved or zoomed it since it was last polled."""


class Motion(Command[MotorState]):
    """Answers once the head is at rest, at its goal or short of it.

    It echoes the state that it was planned from, and is refused if that is old or no longer holds.
    """

    timeout_s = 30.0
    boot: str
    moves: int
    clock_s: float


class Move(Motion):
    topic = "motor.move"
    goal: Pose
    last_unseen: bool = False
    """The move before this one did not show in the picture."""


class Zoom(Motion):
    topic = "motor.zoom"
    goal: Annotated[float, Field(ge=0, le=1)]


Share = Annotated[float, Field(ge=-1, le=1)]


class Drive(Motion):
    """Moves at a speed for `LEASE_S`, and answers at once. Another renews the lease, and all zeros ends it.

    Speeds are shares of the top level, in no physical unit. One unbroken drive counts as one move.
    """

    topic = "motor.drive"
    timeout_s = 5.0
    velocity: tuple[Share, Share]
    zoom: Share = 0.0


class Halt(Command[Done]):
    """Cuts short the move or the zoom in progress. Unlike a stop, it forbids nothing."""

    topic = "motor.halt"

    @property
    def urgent(self) -> bool:
        return True


class Stop(Command[MotorState]):
    """Interrupts any move, and refuses moves until `Resume`. It never expires."""

    topic = "motor.stop"
    timeout_s = 20.0

    @property
    def urgent(self) -> bool:
        return True


class StopHeard(Event):
    """From the broker, as soon as it has a stop, whether or not it can reach the motor."""

    topic = "motor.stopped"


class Resume(Command[MotorState]):
    topic = "motor.resume"
    timeout_s = 20.0
