"""One head's camera and motor, over the bus."""

import math
import threading
import time
from dataclasses import dataclass, field

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.base import Command, R
from oculo.messages.camera import Detect, Detections, Frame, GetFrame, Settle
from oculo.messages.learner import FED
from oculo.messages.motor import Drive, GetMotorState, MotorState, Move, Pose, Zoom

FRESH_S = 0.05
FED_LASTS_S = 5.0


@dataclass
class Mandate:
    """What one command or order allows: to move one device, until that is stopped or we are cancelled."""

    cancelled: threading.Event
    device: str | None = None
    stops: int | None = None
    """The motor's word for its device, and its count of stops. By default, the first that it gives."""
    lapse_s: float = math.inf
    """It also ends after this long without a frame."""
    seen_s: float = field(default_factory=lambda: time.time())
    """When the last frame came. By the wall clock, which also runs while the machine sleeps."""

    def check_time(self) -> None:
        if time.time() - self.seen_s > self.lapse_s:
            raise OculoError(f"The head was away for over {self.lapse_s / 60:g} minutes.", Code.STOPPED)

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise OculoError("It was cancelled.", Code.CANCELLED)

    def check_motor(self, state: MotorState) -> None:
        if state.stopped:
            raise OculoError("The head is stopped. Release it with `oculo resume`.", Code.STOPPED)
        self.device = state.device if self.device is None else self.device
        self.stops = state.stops if self.stops is None else self.stops
        if state.device != self.device:
            raise OculoError("That was meant for another device than the one there now.", Code.STOPPED)
        if state.stops != self.stops:
            raise OculoError("The head was stopped meanwhile.", Code.STOPPED)


class RemoteHead:
    def __init__(self, bus: Bus, name: str, term: int) -> None:
        self._bus, self.name = bus, name
        self._latest: MotorState | None = None
        self._heard_s = 0.0
        self._unseen = False
        self.term = term
        """The broker refuses what we send once this term as the head's learner is over."""
        self.mandate = Mandate(threading.Event())
        """Belongs to whoever has the head."""
        self.moves = 0
        """Sent to the motor, whatever came of them."""
        self.fed: Detections | None = None
        """The latest that a caller's own detector found."""
        self._settled = 0

    def state(self, fresh: bool = False) -> MotorState:
        """Refuses once the mandate has ended."""
        asked_s = time.monotonic()
        state = self._call(GetMotorState(fresh=fresh))
        self.mandate.check_motor(state)
        self.mandate.check_cancelled()
        self._latest, self._heard_s = state, asked_s
        return state

    def move(self, goal: Pose, planned_from: MotorState) -> MotorState:
        command, self._unseen = Move(goal=goal, last_unseen=self._unseen, **self._echo(planned_from)), False
        return self._send(command, planned_from)

    def zoom(self, goal: float, planned_from: MotorState) -> MotorState:
        return self._send(Zoom(goal=goal, **self._echo(planned_from)), planned_from)

    def note_unseen(self) -> None:
        self._unseen = True

    def drive(self, velocity: Pose, zoom: float, planned_from: MotorState) -> MotorState:
        """Zeros are sent even once the mandate has ended."""
        if moving := any(velocity) or zoom:
            self.mandate.check_cancelled()
            self.mandate.check_motor(planned_from)
        self.moves += bool(moving)
        plan = planned_from.model_dump(include={"boot", "moves", "clock_s"})
        state = self._call(Drive(velocity=velocity, zoom=zoom, **plan), timeout_s=1)
        self.mandate.check_motor(state)
        self.mandate.check_cancelled()
        return state

    def now_s(self) -> float:
        return time.monotonic()

    def wait(self, seconds: float) -> None:
        self.mandate.cancelled.wait(max(seconds, 0))

    def detect(self, detector: str | None, after: int | None, wait_s: float) -> Detections:
        if detector != FED:
            return self._seen(self._call(Detect(detector=detector, after=after, wait_s=wait_s)))
        newest = self._seen(self._call(Detect(detector=None)))
        if not (fed := self.fed) or fed.number >> 32 != newest.number >> 32:
            return newest
        age_s = newest.time_s + newest.age_s - fed.time_s
        return fed.model_copy(update={"age_s": age_s, "drift_px": newest.drift_px})

    def frame(self, detector: str | None, after: int | None) -> Frame:
        frame = self._seen(self._call(GetFrame(detector=_built_in(detector), after=after), timeout_s=20))
        fed = self.fed if detector == FED else None
        since_move = (
            fed and max(self._settled, frame.number - frame.fps * FED_LASTS_S) <= fed.number <= frame.number
        )
        return frame.model_copy(update={"targets": fed.targets}) if fed and since_move else frame

    def settle(self, detector: str | None, idle_s: float = 0.0) -> Frame:
        frame = self._seen(self._call(Settle(detector=_built_in(detector), idle_s=idle_s)))
        self._settled = frame.number
        return frame

    def _echo(self, planned_from: MotorState) -> dict[str, object]:
        fresh = planned_from is self._latest and time.monotonic() - self._heard_s < FRESH_S
        state = planned_from if fresh and not self.mandate.cancelled.is_set() else self.state()
        return {"boot": planned_from.boot, "moves": planned_from.moves, "clock_s": state.clock_s}

    def _send(self, command: Move | Zoom, planned_from: MotorState) -> MotorState:
        self.moves += 1
        state = self._call(command)
        if state.units != planned_from.units:
            raise OculoError(f"The motor has changed over to {state.units}. Try again.", Code.NEW_UNITS)
        return state

    def _call(self, command: Command[R], timeout_s: float | None = None) -> R:
        self.mandate.check_time()
        return self._bus.call(command, head=self.name, timeout_s=timeout_s, term=self.term)

    def _seen(self, frame: R) -> R:
        self.mandate.check_time()
        self.mandate.seen_s = time.time()
        return frame


def _built_in(detector: str | None) -> str | None:
    return None if detector == FED else detector
