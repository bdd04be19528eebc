"""What Dynamixel and Feetech servos have in common: a serial bus, registers, and 4,096 steps a turn."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any, ClassVar, NamedTuple

import serial
from pydantic import Field, PositiveInt

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.driver import Driver, Options, TwoValues, Wait
from oculo_motor.drivers.strides import LEVELS, Strides, pace, reachable

STEPS_PER_TURN = 4096
STEPS_PER_DEGREE = STEPS_PER_TURN / 360
TRIES = 4
LATE_S = 0.05
LEEWAY = 1.3
"""A driven servo may go this much faster than its goal, so that it neither trails nor darts at each step."""
LEASH_S, LEAST_LEASH = 0.3, 3 * STEPS_PER_DEGREE
"""How far a goal may run ahead of a servo that is held."""


class Register(NamedTuple):
    address: int
    size: int


class ServoOptions(Options):
    ids: TwoValues[Annotated[int, Field(ge=0, le=252)]] = (1, 2)
    baud: PositiveInt | None = Field(default=None, le=4_000_000)
    speed: float = Field(default=90, ge=5, le=720)
    """In degrees a second."""


class ServoBus(Driver[ServoOptions]):
    """Torque comes on with the first move and stays on, since a head without it drops."""

    options_type = ServoOptions
    advice = "Check the servos' own power supply, the cable, and ids= and baud= in the URL."
    cautious = round(30 * STEPS_PER_DEGREE)
    poll_s, start_s, still_s = 0.01, 0.4, 0.15
    speeds, runs_on = SpeedLevels(pan=LEVELS, tilt=LEVELS), False

    default_bauds: ClassVar[tuple[int, ...]]
    """Those that servos of this make are shipped with."""
    LOWEST: ClassVar[Register]
    HIGHEST: ClassVar[Register]
    TORQUE: ClassVar[Register]
    SPEED: ClassVar[Register]
    GOAL: ClassVar[Register]
    POSITION: ClassVar[Register]

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        self._ids = self.options.ids
        if self._ids[0] == self._ids[1]:
            raise OculoError("Pan and tilt need different servos, as in ids=1,2.", Code.INVALID)
        self.identity += f" {self._ids}"
        self._port, self._packets = self._handlers(url.serial_port)
        self._strides: Strides | None = None
        self._pose: Pose = 0, 0

    @abstractmethod
    def _handlers(self, port_name: str) -> tuple[Any, Any]:
        """The SDK's port handler, not yet open, and its packet handler."""

    @abstractmethod
    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a method of the packet handler."""

    @abstractmethod
    def _check(self, servo: int) -> None:
        """Raises OculoError unless this is a model that we know, set to go to positions."""

    @abstractmethod
    def _speed_unit_deg_s(self, servo: int) -> float: ...

    def connect(self) -> None:
        silences = []
        for baud in (self.options.baud,) if self.options.baud else self.default_bauds:
            try:
                self._connect_at(baud)
                return
            except TimeoutError as silence:
                silences.append(str(silence))
                self.close()
        raise TimeoutError("; ".join(silences))

    def _connect_at(self, baud: int) -> None:
        port = self._port
        # The SDKs take no lock, and would change the baud under another program.
        serial.Serial(port.getPortName(), baud, exclusive=True).close()
        if not port.setBaudRate(baud):
            raise OculoError(f"These servos can't run at {baud} baud. Give the rate that they are set to.")
        port.is_using = False
        port.ser.exclusive = True
        port.ser.timeout = 0.15  # With their own 0 the SDKs spin, and give up too soon on a busy board.
        port.ser.write_timeout = 1
        self.axes = self._axis(self._ids[0]), self._axis(self._ids[1])
        # Never 0, which to a servo means full speed.
        self._speeds = [max(round(self.options.speed / self._speed_unit_deg_s(id_)), 1) for id_ in self._ids]

    def read(self) -> Pose:
        self._pose = self._get(self._ids[0], self.POSITION), self._get(self._ids[1], self.POSITION)
        return self._pose

    def move(self, goal: Pose, wait: Wait) -> None:
        for servo, speed in zip(self._ids, self._speeds, strict=True):
            self._set(servo, self.SPEED, speed)
            self._power(servo)
        for servo, steps in zip(self._ids, goal, strict=True):
            wait(0)
            self._set(servo, self.GOAL, round(steps))
        self.await_rest(goal, wait, tolerance=1)

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        shares = pace(pan), pace(tilt)
        for servo, share, top in zip(self._ids, shares, self._speeds, strict=True):
            if share or not self._strides:
                self._set(servo, self.SPEED, min(math.ceil(LEEWAY * abs(share) * top) or top, top))
            if not self._strides:
                self._power(servo)
        self._strides = self._strides or Strides(self.read())
        self._strides.velocity = [share * self.options.speed * STEPS_PER_DEGREE for share in shares]

    def keep_driving(self, travel: tuple[Axis, Axis], wait: Wait) -> None:
        assert self._strides
        before, limits = self._strides.goal, []
        for (low, high), at, speed in zip(reachable(travel), self._pose, self._strides.velocity, strict=True):
            leash = LEAST_LEASH + LEASH_S * abs(speed)
            limits.append((max(low, at - leash), min(high, at + leash)))
        for servo, old, new in zip(self._ids, before, self._strides.step(limits), strict=True):
            if round(new) != round(old):
                self._set(servo, self.GOAL, round(new))

    def halt(self) -> None:
        self._strides = None
        with ExitStack() as each:  # One that is silent must not keep the other running.
            for servo in self._ids:
                each.callback(self._halt, servo)

    def close(self) -> None:
        if self._port.is_open:
            self._port.closePort()

    def _power(self, servo: int) -> None:
        if not self._get(servo, self.TORQUE):
            self._hold(servo)  # Or torque would snap it to whatever goal it had before.
            self._set(servo, self.TORQUE, 1)

    def _halt(self, servo: int) -> None:
        if self._get(servo, self.TORQUE):
            self._hold(servo)

    def _hold(self, servo: int) -> None:
        if not 0 <= (steps := self._get(servo, self.POSITION)) < STEPS_PER_TURN:
            raise OculoError(f"Servo {servo} has been turned past its zero. Turn it back by hand.")
        self._set(servo, self.GOAL, steps)

    def _axis(self, servo: int) -> Axis:
        self._check(servo)
        low, high = self._get(servo, self.LOWEST), self._get(servo, self.HIGHEST)
        if not 0 <= low < high < STEPS_PER_TURN:
            raise OculoError(
                f"Servo {servo} has position limits {low} and {high}, where one turn is 0 to 4095. "
                "Check its model, and set its limits with the maker's tool."
            )
        probe, max_step = round(3 * STEPS_PER_DEGREE), round(90 * STEPS_PER_DEGREE)
        return Axis(low=low, high=high, probe=probe, max_step=max_step, resolution=1)

    def _get(self, servo: int, register: Register) -> int:
        data = self._exchange(
            servo, lambda: self._call(self._packets.readTxRx, servo, *register), register.size
        )
        return int.from_bytes(data, "little", signed=register.size > 1)

    def _set(self, servo: int, register: Register, value: int) -> None:
        data = list(value.to_bytes(register.size, "little"))
        self._exchange(servo, lambda: ([], *self._call(self._packets.writeTxRx, servo, *register, data)), 0)

    def _exchange(self, servo: int, ask: Callable[[], tuple[Any, ...]], size: int) -> bytes:
        """Replies don't say what they answer. After a miss, late ones get time to come and be cleared."""
        for attempt in range(TRIES):
            self._port.getBytesAvailable()  # Raises OSError once unplugged, which the SDKs' flush does not.
            data, failure, complaint = ask()
            answered = not failure and len(data) == size
            if attempt or not answered:
                time.sleep(LATE_S)
            if complaint:
                reason = self._packets.getRxPacketError(complaint).partition("] ")[2]
                raise OculoError(f"Servo {servo} reports: {reason} Check its load, limits and supply.")
            if answered:
                return bytes(data)
        raise TimeoutError(f"no reply from servo {servo} at {self._port.getBaudRate()} baud")
