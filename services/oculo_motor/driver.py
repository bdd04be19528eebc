"""What a kind of head must provide. docs/drivers.md is the guide to writing one."""

import os
import socket
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
)

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError, explain
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.zoom import CREEP

LONGEST_REPLY_S = 3.0
LONGEST_START_S = 4.0
"""The most that a device may take to answer, and to begin a move that it has taken."""
ZOOM_TOLERANCE = 0.0005

Wait = Callable[[float], None]
"""Sleeps for so many seconds, and raises as soon as the move must end."""

Levels = tuple[int, int, int]
"""The speeds of pan, tilt and zoom, as signed whole levels."""
STILL: Levels = 0, 0, 0


class Interrupted(OculoError):
    """Ends a move for a reason that is no fault of the device."""


class DriveRefused(Exception):
    """The device will not move at a speed."""


def _two(text: Any) -> Any:
    values = text.replace("..", ",").replace(":", ",").split(",")
    if len(values) != 2:
        raise ValueError("give two numbers with a comma between them")
    return values


T = TypeVar("T")
TwoValues = Annotated[tuple[T, T], BeforeValidator(_two)]


class Options(BaseModel):
    """The query of a motor's URL. These are the guard's; a driver adds its own in a subclass."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    pan: TwoValues[float] | None = None
    tilt: TwoValues[float] | None = None
    home: TwoValues[float] | None = None
    max_step: PositiveFloat | None = None
    probe: PositiveFloat | None = None
    rate: int = Field(default=10, ge=1, le=100)
    """The most moves that may begin in any one second."""
    drive: bool = True
    """Whether the head may be driven at a speed."""


class ZoomOptions(Options):
    """For a kind of head that may have a zoom."""

    zoom: Literal["off"] | tuple[float, float] | None = None
    """The camera's own numbers for its widest and its longest optical zoom."""

    @field_validator("zoom", mode="plain")
    @classmethod
    def _off_or_ends(cls, text: str) -> Literal["off"] | tuple[float, float]:
        if text.strip().lower() == "off":
            return "off"
        with suppress(ValueError):
            widest, longest = (float(int(end, 16) if "x" in end else end) for end in _two(text.lower()))
            if 0 < abs(longest - widest) < 2**31:
                return widest, longest
        raise ValueError("give off, or the camera's numbers for its widest and its longest")

    def zoom_range(self, claimed: tuple[float, float] | None) -> "ZoomRange | None":
        ends = self.zoom or claimed
        return None if ends is None or ends == "off" else ZoomRange(*ends)


class ZoomRange(NamedTuple):
    """Between a camera's own numbers, and shares of its optical zoom."""

    widest: float
    longest: float

    def share(self, number: float) -> float:
        return (number - self.widest) / (self.longest - self.widest)

    def number(self, share: float) -> float:
        return self.widest + share * (self.longest - self.widest)


O = TypeVar("O", bound=Options)  # noqa: E741


class Delay:
    """How long to wait for something: as long as it can take, until it has been timed."""

    def __init__(self, longest_s: float) -> None:
        self._longest_s = longest_s
        self._samples_s: deque[float] = deque(maxlen=8)

    def patience_s(self, least_s: float) -> float:
        usual_s = least_s + 2 * max(self._samples_s, default=self._longest_s)
        return max(min(usual_s, self._longest_s), least_s)

    def record(self, seconds: float) -> None:
        self._samples_s.append(seconds)

    def forget(self) -> None:
        """After a wait in vain, since the delay may have grown."""
        self._samples_s.clear()


class Driver(ABC, Generic[O]):
    """One head. The constructor only checks the URL. The guard is above, so goals arrive checked.

    One thread at a time calls the methods. Each must give up on a silent device within a few seconds, with
    an OSError or an OculoError; the driver is then closed, and connected again.
    """

    options_type: type[O]
    advice: ClassVar[str] = "Check its power, its cable and the URL."
    """Ends the message for an OSError."""

    default_port: int | None = None
    """For a device on the network, where the URL names none."""

    units: str
    axes: tuple[Axis, Axis]
    """All that the device can be told to do. `connect` may set these two, and `move` may change them."""
    cautious: float | None = None
    """For a head with no end stops of its own: how far it may go from home, unless limits are given."""
    reckoned: Pose | None = None
    """For a head that can't tell where it is: where it should be. It is remembered across restarts."""

    speeds: SpeedLevels | None = None
    """For a head that has `drive`, and knows where it is meanwhile."""
    runs_on = True
    """Whether a drive goes on until it is halted. If so it is braked before the limits, and watched."""
    has_end_stops = False
    """Whether it halts by itself at the ends of `axes`, so that only a URL's limits need braking for."""
    slow_to_connect = False
    """If so, the watchdog connects beforehand. The device must then take two clients."""

    poll_s = 0.02
    start_s = 0.6
    still_s = 0.25
    """For `await_rest`: the least time that the head gets to start, and how long a stillness is rest."""

    def __init__(self, url: DeviceUrl) -> None:
        self.url = url
        self.identity = str(url)
        """Tells this head from another in what is remembered. Add to it if several share a bus."""
        self.notes: dict[str, str] = {}
        """What the driver has found out about this head. It is remembered across restarts."""
        self._start_delay, self._zoom_delay = Delay(LONGEST_START_S), Delay(LONGEST_START_S)
        given = parse_qsl(url.query, keep_blank_values=True)
        named = {name.lower().replace("-", "_"): value for name, value in given}
        try:
            if len(named) < len(given):
                raise OculoError("The motor's URL gives a parameter twice. Remove one.", Code.INVALID)
            self.options = self.options_type.model_validate(named)
        except ValidationError as error:
            raise OculoError(
                f"Bad parameter in the motor's URL: {explain(error)}. "
                f"{url.scheme}:// takes {', '.join(self.options_type.model_fields)}.",
                Code.INVALID,
            ) from None

    @abstractmethod
    def connect(self) -> None:
        """Opens the device and checks that it is what we expect. It must not move the head."""

    @abstractmethod
    def read(self) -> Pose:
        """Where the head is. It asks the device even if that can't tell, so that silence is noticed."""

    @abstractmethod
    def move(self, goal: Pose, wait: Wait) -> None:
        """Returns when the head is at rest, at `goal` or short of it. It sleeps only through `wait`.

        If this raises, `halt` is called next.
        """

    @abstractmethod
    def halt(self) -> None:
        """Ends any motion, and holds the head where it is."""

    @abstractmethod
    def close(self) -> None:
        """Lets the device go, without letting the head drop. It may follow a failed `connect`."""

    def read_zoom(self, wait: Wait) -> float | None:
        """From 0 at the widest to 1 at the longest optical zoom. None if it has none, or won't tell now.

        It calls `wait` while an answer is due. A head that gives None is asked ever more rarely.
        """
        return None

    def zoom_to(self, goal: float, wait: Wait) -> None:
        """As `move`, for a head that tells its zoom. If this raises, `halt` and `halt_zoom` come next."""
        raise Interrupted(f"The driver for {self.url} can't set the zoom.", Code.INVALID)

    def halt_zoom(self) -> None:
        """Follows `halt`, on a head that has told its zoom."""

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        """Sets these levels of `speeds`, which are not both 0, and returns at once. `halt` ends it."""
        raise DriveRefused

    def drive_zoom(self, level: int, wait: Wait) -> None:
        """As `drive`, where a positive level zooms in. `halt_zoom` ends it."""
        raise DriveRefused

    def keep_driving(self, travel: tuple[Axis, Axis], wait: Wait) -> None:
        """Called before each `glance` of a drive. A head that is driven by small steps takes one here."""

    def glance(self, wait: Wait) -> Pose | None:
        """As `read`, during a drive. It calls `wait` while an answer is due, and gives None if declined."""
        return self.read()

    def last_move_unseen(self) -> None:
        """Called before a move, if the one before it did not show in the picture."""

    def addresses(self) -> set[str]:
        """`identity` as it was typed, and with its place resolved, so that a stop holds under either."""
        url, found = self.url, {self.identity}
        with suppress(OSError):
            if port := url.port or self.default_port:
                place = f"{socket.gethostbyname(url.host)}:{port}"
            else:
                place = os.path.realpath(f"/{url.host}{url.path}" if url.host else url.path)
            found.add(self.identity.replace(str(url), place))
        return found

    def await_rest(
        self,
        goal: Pose | None,
        wait: Wait,
        tolerance: float,
        read: Callable[[], Pose | None] | None = None,
        start: Pose | None = None,
    ) -> None:
        """Watches the position until it is within `tolerance` of any `goal`, or has ceased to change.

        A device's own word on whether it is moving is too often wrong to wait for. `read` stands in for
        the method of that name, and gives None while the device is too busy to tell. With `start`, a move
        that is over before the first reading is not taken for one that has yet to begin.
        """
        near = self.axes[0].probe / 2
        if self._ends_short(goal, wait, tolerance, near, read or self.read, start, self._start_delay):
            self.halt()  # Or it would strain against what holds it, and leap when that gives way.

    def await_zoom(
        self,
        goal: float | None,
        wait: Wait,
        read: Callable[[], float | None] | None = None,
        start: float | None = None,
    ) -> None:
        """As `await_rest`, where `read` stands in for `read_zoom`."""

        def posed(zoom: float | None) -> Pose | None:
            return None if zoom is None else (zoom, 0)

        def reading() -> Pose | None:
            return posed(read() if read else self.read_zoom(wait))

        if self._ends_short(
            posed(goal), wait, ZOOM_TOLERANCE, CREEP, reading, posed(start), self._zoom_delay
        ):
            self.halt_zoom()

    def _ends_short(
        self,
        goal: Pose | None,
        wait: Wait,
        tolerance: float,
        near: float,
        read: Callable[[], Pose | None],
        start: Pose | None,
        delay: Delay,
    ) -> bool:
        sent_s = time.monotonic()
        last, rest_at_s, started = start, sent_s + delay.patience_s(self.start_s), False
        while True:
            wait(self.poll_s)
            pose, now_s = read(), time.monotonic()
            last = last or pose
            moved = bool(pose and last and distance(pose, last) > tolerance)
            arrived = bool(pose and goal and distance(pose, goal) <= tolerance)
            if (moved or arrived) and not started:
                started = True
                delay.record(now_s - sent_s)
            if arrived:
                return False
            if moved:
                last, rest_at_s = pose, now_s + self.still_s
            elif not pose:
                rest_at_s = max(rest_at_s, now_s + self.still_s)
            elif now_s >= rest_at_s:
                short = bool(goal and distance(pose, goal) > near)
                if short and not started:
                    delay.forget()
                return short


def distance(one: Pose, other: Pose) -> float:
    """On the axis where they differ more."""
    return max(abs(one[0] - other[0]), abs(one[1] - other[1]))
