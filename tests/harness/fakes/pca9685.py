"""A PCA9685 on an I2C bus, register by register, with two hobby servos on channels 0 and 1."""

import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path
from socketserver import BaseRequestHandler, UnixStreamServer

import pytest
from Adafruit_PureIO import smbus

from tests.harness.fakes.i2c_kernel import sitecustomize as kernel
from tests.harness.fakes.wires import in_background

MODE, CHANNELS, PRESCALE = 0x00, 0x06, 0xFE
SLEEP, AUTO_INCREMENT, OFF = 0x10, 0x20, 0x1000
US_PER_DEGREE = 10.5
"""Not what the driver assumes, as with most servos."""


class Chip:
    address = 0x40

    def __init__(self, head):
        self.head = head
        self.power_on()

    def power_on(self):
        self.registers, self._pointer, self._pulses_us = bytearray(256), 0, [None, None]
        self.registers[MODE], self.registers[PRESCALE] = SLEEP | 1, 30
        self.registers[CHANNELS : CHANNELS + 64] = struct.pack("<HH", 0, OFF) * 16

    def transfer(self, written, read_length):
        if written:
            self._pointer = written[0]
        for byte in written[1:]:
            if self._pointer != PRESCALE or self.registers[MODE] & SLEEP:
                self.registers[self._pointer] = byte & (0x7F if self._pointer == MODE else 0xFF)
            self._advance()
        self._drive()
        return bytes(self.registers[self._advance()] for _ in range(read_length))

    def _advance(self):
        at = self._pointer
        self._pointer = (at + bool(self.registers[MODE] & AUTO_INCREMENT)) % 256
        return at

    def _drive(self):
        ticks = struct.unpack_from("<4H", self.registers, CHANNELS)[1::2]
        asleep, tick_us = self.registers[MODE] & SLEEP, (self.registers[PRESCALE] + 1) / 25
        pulses_us = [None if asleep or count & OFF else count * tick_us for count in ticks]
        if pulses_us != self._pulses_us and any(pulses_us):
            now = zip(pulses_us, self.head.motor_deg, strict=True)
            self.head.go([(pulse_us - 1500) / US_PER_DEGREE if pulse_us else deg for pulse_us, deg in now])
        self._pulses_us = pulses_us


@contextmanager
def i2c(chip):
    """Puts the chip on bus 1, for this process and any that it starts meanwhile."""

    class Transfer(BaseRequestHandler):
        def handle(self):
            address, read_length, *written = self.request.recv(256)
            if address == chip.address:
                self.request.sendall(b"\0" + chip.transfer(bytes(written), read_length))

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv(kernel.VARIABLE, f"{folder}/i2c")
        patch.setenv("PYTHONPATH", str(Path(kernel.__file__).parent), prepend=":")
        patch.setattr(smbus, "open", kernel.Device, raising=False)
        patch.setattr(smbus, "ioctl", kernel.ioctl)
        with in_background(UnixStreamServer(f"{folder}/i2c", Transfer)):
            yield "pca9685:///dev/i2c-1?home=90,90"
