"""Hobby servos on a PCA9685, through Adafruit's library. Angles are those of Adafruit's ServoKit.

ServoKit itself is passed over: it sets up a known board's pins, which fails in a container, and it
reprograms the chip on connecting, which twitches the servos.
"""

import math
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError, needs_extra
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.driver import Driver, Options, TwoValues, Wait, distance
from oculo_motor.drivers.strides import LEVELS, Strides, pace, reachable

with needs_extra("pca9685"):
    from adafruit_blinka import Lockable
    from adafruit_blinka.microcontroller.generic_linux.i2c import I2C
    from adafruit_pca9685 import PCA9685

FREQUENCY_HZ = 50
LAG_S = 0.1
"""How far a servo trails its pulses."""

_CLOCK_MHZ = 25
_PRESCALE = 121
"""What the chip holds at 50 Hz. A tick of a pulse lasts one clock cycle more than this."""
_TICK_US = (_PRESCALE + 1) / _CLOCK_MHZ
_AWAKE_WITH_AUTO_INCREMENT = 0x20


class _Bus(I2C, Lockable):  # type: ignore[misc]
    """Linux's bus by its number, as Blinka's `busio.I2C` would be by its pins."""


class Pca9685Options(Options):
    channels: TwoValues[Annotated[int, Field(ge=0, le=15)]] = (0, 1)
    address: Annotated[int, BeforeValidator(lambda text: int(text, 0)), Field(ge=0x40, le=0x7F)] = 0x40
    pulse: TwoValues[Annotated[float, Field(ge=300, le=3000)]] = (750, 2250)
    """The microseconds that mean 0° and 180°."""
    speed: float = Field(default=120, ge=10, le=720)
    """In degrees a second."""


class Pca9685(Driver[Pca9685Options]):
    options_type = Pca9685Options
    advice = "Check that I2C is on, that this user is in the group 'i2c', the wiring, and address=."
    cautious = 30
    reckoned: Pose
    speeds, runs_on = SpeedLevels(pan=LEVELS, tilt=LEVELS), False

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        options = self.options
        shortest_us, longest_us = options.pulse
        if not (bus := re.fullmatch(r"(?:/?dev/i2c-)?([0-9]+)?/?", url.host + url.path)):
            raise OculoError("Name the bus, as in pca9685:///dev/i2c-1.", Code.INVALID)
        if options.channels[0] == options.channels[1] or shortest_us >= longest_us:
            raise OculoError("Give two different channels=, and the shorter pulse= first.", Code.INVALID)
        if not options.home:
            raise OculoError(
                "Hobby servos can't tell where they are. Say where the head rests, in degrees, "
                "as in pca9685:///dev/i2c-1?home=90,90.",
                Code.INVALID,
            )
        self._bus_number = int(bus[1] or 1)
        self._chip: Any = None
        self._strides: Strides | None = None
        self._zero_ticks = round(shortest_us / _TICK_US)
        self._tick_deg = 180 * _TICK_US / (longest_us - shortest_us)
        self.identity = f"pca9685 {self._bus_number} {options.address} {options.channels}"
        self.units = f"degrees of a {shortest_us:g} to {longest_us:g} µs servo"
        axis = Axis(low=0, high=180, probe=4, max_step=90, resolution=self._tick_deg)
        self.axes, self.reckoned = (axis, axis), options.home

    def connect(self) -> None:
        try:
            self._chip = PCA9685(_Bus(self._bus_number), address=self.options.address)
        except (RuntimeError, ValueError) as error:  # Adafruit's words for no bus, and for no chip on it.
            raise ConnectionError(str(error)) from None
        self._chip.mode1_reg = _AWAKE_WITH_AUTO_INCREMENT

    def read(self) -> Pose:
        """The pulses that the chip is sending, which outlive this process; or else the last that it sent."""
        stretch = (self._chip.prescale_reg + 1) / (_PRESCALE + 1)
        pan, tilt = (
            (duty / 16 * stretch - self._zero_ticks) * self._tick_deg
            if (duty := self._chip.channels[channel].duty_cycle)
            else last
            for channel, last in zip(self.options.channels, self.reckoned, strict=True)
        )
        self.reckoned = pan, tilt
        return self.reckoned

    def move(self, goal: Pose, wait: Wait) -> None:
        """In small steps, since a servo sent straight to its goal goes at full speed and can't be stopped."""
        start = self._prepare()
        steps = max(math.ceil(distance(start, goal) / self.options.speed * FREQUENCY_HZ), 1)
        for step in range(1, steps + 1):
            pan, tilt = (old + (new - old) * step / steps for old, new in zip(start, goal, strict=True))
            self._send((pan, tilt))
            wait(1 / FREQUENCY_HZ)
        wait(LAG_S)

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        self._strides = self._strides or Strides(self._prepare())
        self._strides.velocity = pace(pan) * self.options.speed, pace(tilt) * self.options.speed

    def keep_driving(self, travel: tuple[Axis, Axis], wait: Wait) -> None:
        assert self._strides
        pan, tilt = self._strides.step(reachable(travel))
        self._send((pan, tilt))

    def halt(self) -> None:
        """The pulses go on as they are, which holds the head."""
        self._strides = None

    def close(self) -> None:
        self._chip = None

    def _prepare(self) -> Pose:
        """Sets the chip's frequency, and gives the pose from before that."""
        start = self.read()
        if self._chip.prescale_reg != _PRESCALE:
            for channel in self.options.channels:
                self._chip.channels[channel].duty_cycle = 0
            self._chip.mode1_reg = _AWAKE_WITH_AUTO_INCREMENT
            self._chip.frequency = FREQUENCY_HZ
        return start

    def _send(self, pose: Pose) -> None:
        for channel, angle_deg in zip(self.options.channels, pose, strict=True):
            self._chip.channels[channel].duty_cycle = 16 * (
                self._zero_ticks + round(angle_deg / self._tick_deg)
            )
        self.reckoned = pose
