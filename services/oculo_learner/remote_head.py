"""One head's camera and motor, over the bus."""

import threading
import time

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.camera import Frame, GetFrame, Settle
from oculo.messages.motor import GetMotorState, MotorState, Move, Pose

FRESH_S = 0.05


class RemoteHead:
    def __init__(self, bus: Bus, name: str) -> None:
        self._bus, self.name = bus, name
        self._latest: MotorState | None = None
        self._heard_s = 0.0
        self.cancelled = threading.Event()
        """Belongs to whoever has the head. Once it is set, nothing moves."""
        self.moves = 0
        """Sent to the motor, whatever came of them."""

    def state(self) -> MotorState:
        """Refuses while the head is stopped."""
        asked_s = time.monotonic()
        state = self._bus.call(GetMotorState(), head=self.name)
        if state.stopped:
            raise OculoError("The head is stopped. Release it with `oculo resume`.", Code.STOPPED)
        self._latest, self._heard_s = state, asked_s
        return state

    def move(self, goal: Pose, planned_from: MotorState) -> MotorState:
        fresh = planned_from is self._latest and time.monotonic() - self._heard_s < FRESH_S
        state = planned_from if fresh else self.state()
        if state.stops != planned_from.stops:
            raise OculoError("The head was stopped meanwhile.", Code.STOPPED)
        if self.cancelled.is_set():
            raise OculoError("It was cancelled.", Code.CANCELLED)
        command = Move(goal=goal, boot=planned_from.boot, moves=planned_from.moves, clock_s=state.clock_s)
        self.moves += 1
        state = self._bus.call(command, head=self.name)
        if state.units != planned_from.units:
            raise OculoError(f"The motor has changed over to {state.units}. Try again.", Code.NEW_UNITS)
        return state

    def frame(self, detector: str | None, after: int | None) -> Frame:
        return self._bus.call(GetFrame(detector=detector, after=after), head=self.name, timeout_s=20)

    def settle(self, detector: str | None) -> Frame:
        return self._bus.call(Settle(detector=detector), head=self.name)
