"""Two Dynamixel or Feetech servos on a serial bus, packet by packet."""

import struct
import termios
from contextlib import contextmanager

import numpy as np

from tests.harness.fakes.wires import pseudo_terminal

STEPS_PER_DEGREE = 4096 / 360
ZERO = np.array((2048, 1500))
"""Their positions when the head looks straight ahead."""
READ, WRITE = 2, 3


class _Bus:
    """Servo 1 pans and servo 2 tilts. Each wakes with no torque, and a goal left over from long ago."""

    def __init__(self, head):
        self.head = head
        self.tables = {1: bytearray(256), 2: bytearray(256)}
        self.writes = []
        self.error = 0
        self.baud = None
        """As termios names it. If set, the servos are deaf at any other."""
        self.held_back = 0
        """So many replies come only with the next one."""
        for servo in self.tables:
            self.power_on(servo)

    def power_on(self, servo):
        for name, value in (self.DEFAULTS | {"torque": 0, "speed": 0, "goal": 100, "highest": 4095}).items():
            self.set(servo, name, value)

    def get(self, servo, name):
        address, size = self.REGISTERS[name]
        return int.from_bytes(self.tables[servo][address : address + size], "little")

    def set(self, servo, name, value):
        address, size = self.REGISTERS[name]
        self.tables[servo][address : address + size] = value.to_bytes(size, "little")

    def converse(self, line, receive, send):
        unread, late = b"", b""
        while received := receive():
            if self.baud and termios.tcgetattr(line)[4] != self.baud:
                continue
            unread += received
            while request := self.cut(unread):
                (servo, instruction, address, argument), unread = request
                if servo in self.tables:
                    late += self.status(servo, self._obey(servo, instruction, address, argument))
                    if self.held_back:
                        self.held_back -= 1
                    else:
                        send(late)
                        late = b""

    def _obey(self, servo, instruction, address, argument):
        position = ZERO + self.head.motor_deg * STEPS_PER_DEGREE
        self.set(servo, "position", round(position[servo - 1]))
        if instruction == READ:
            return bytes(self.tables[servo][address : address + int.from_bytes(argument, "little")])
        assert instruction == WRITE
        self.writes.append((servo, address))
        self.tables[servo][address : address + len(argument)] = argument
        if address == self.REGISTERS["goal"][0] and self.GOAL_ENABLES_TORQUE:
            self.set(servo, "torque", 1)
        if address in (self.REGISTERS["goal"][0], self.REGISTERS["torque"][0]):
            goal, speed_deg_s = position.copy(), [self.head.rig.speed_deg_s] * 2
            for other in self.tables:
                if self.get(other, "torque"):
                    goal[other - 1] = self.get(other, "goal")
                    speed_deg_s[other - 1] = self.get(other, "speed") * self.unit_deg_s(other) or 300
            self.head.go((goal - ZERO) / STEPS_PER_DEGREE, speed_deg_s)
        return b""


class Dynamixels(_Bus):
    SCHEME, GOAL_ENABLES_TORQUE = "dynamixel", False
    DEFAULTS = {"model": 1060, "mode": 3}
    REGISTERS = {
        "model": (0, 2),
        "drive": (10, 1),
        "mode": (11, 1),
        "highest": (48, 4),
        "torque": (64, 1),
        "speed": (112, 4),
        "goal": (116, 4),
        "position": (132, 4),
    }

    def unit_deg_s(self, _servo):
        return 1.374

    def cut(self, unread):
        if len(unread) < 7 or len(unread) < (end := 7 + int.from_bytes(unread[5:7], "little")):
            return None
        assert unread[:4] == b"\xff\xff\xfd\0"
        assert unread[end - 2 : end] == _crc(unread[: end - 2])
        address = int.from_bytes(unread[8:10], "little")
        return (unread[4], unread[7], address, unread[10 : end - 2]), unread[end:]

    def status(self, servo, data):
        packet = b"\xff\xff\xfd\0" + struct.pack("<BHBB", servo, len(data) + 4, 0x55, self.error) + data
        return packet + _crc(packet)


class Feetechs(_Bus):
    SCHEME, GOAL_ENABLES_TORQUE = "feetech", True
    DEFAULTS = {"mode": 0, "phase": 12}
    REGISTERS = {
        "highest": (11, 2),
        "phase": (18, 1),
        "mode": (33, 1),
        "torque": (40, 1),
        "goal": (42, 2),
        "speed": (46, 2),
        "position": (56, 2),
    }

    def unit_deg_s(self, servo):
        return (1 if self.get(servo, "phase") & 4 else 50) / STEPS_PER_DEGREE

    def cut(self, unread):
        if len(unread) < 4 or len(unread) < (end := 4 + unread[3]):
            return None
        assert unread[:2] == b"\xff\xff"
        assert sum(unread[2:end]) % 256 == 255
        return (unread[2], unread[4], unread[5], unread[6 : end - 1]), unread[end:]

    def status(self, servo, data):
        body = bytes([servo, len(data) + 2, self.error]) + data
        return b"\xff\xff" + body + bytes([~sum(body) & 0xFF])


@contextmanager
def serial(bus):
    with pseudo_terminal(bus.converse) as path:
        yield f"{bus.SCHEME}://{path}"


def _crc(data):
    value = 0
    for byte in data:
        value ^= byte << 8
        for _ in range(8):
            value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value.to_bytes(2, "little")
