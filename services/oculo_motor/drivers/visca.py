"""VISCA cameras. The length of the camera's position tells its dialect: 4+4, 5+4 or 5+5 nibbles."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from pydantic import Field, PositiveInt

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor.driver import Driver, Options, Wait
from oculo_motor.drivers.visca_transport import SONY_PORT, Line, Serial, SonyUdp, Tcp, Udp

TCP_PORT = 5678
REPLY_S = 0.4
TRIES = 3

_POSITION, _ABSOLUTE, _DRIVE = b"\x09\x06\x12", b"\x01\x06\x02", b"\x01\x06\x01"
_ACKNOWLEDGED, _COMPLETE, _ERROR = 0x4, 0x5, 0x6
_BUFFER_FULL, _CANCELLED = 0x03, 0x04
_NIBBLES = {11: (4, 4), 12: (5, 4), 13: (5, 5)}
"""By the length of the position's reply."""

log = logging.getLogger(__name__)


class ViscaOptions(Options):
    address: int = Field(default=1, ge=1, le=7)
    baud: PositiveInt = Field(default=9600, le=4_000_000)
    header: bool | None = None
    """Whether UDP carries Sony's header; by default, whichever the camera answers to."""
    speed: int = Field(default=0x18, ge=1, le=0x7E)


class Visca(Driver[ViscaOptions]):
    options_type = ViscaOptions
    advice = "Check its address and port, or its cable and baud, and that VISCA is on in its menu."
    units = "VISCA steps"

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        self._ways = list(self._ways_to_connect())
        self._open: Line | None = None
        self._nibbles = 4, 4
        speed = self.options.speed
        self._speeds = bytes([speed, speed if speed > 0x18 else min(speed, 0x14)])

    def connect(self) -> None:
        for way in self._ways[:-1]:
            with suppress(OSError):
                self._open = way()
                self._position(tries=1)
                self._ways.sort(key=lambda other: other is not way)
                break
            self.close()
        else:
            self._open = self._ways[-1]()
        self.read()
        pan, tilt = (
            Axis(low=-half, high=half - 1, probe=48, max_step=2 * half, resolution=1)
            for half in (16**count // 2 for count in self._nibbles)
        )
        self.axes = pan, tilt

    def read(self) -> Pose:
        if not (pose := self._position()):
            raise OculoError(f"The camera at {self.url} will not tell its position. Wake it from standby.")
        return pose

    def move(self, goal: Pose, wait: Wait) -> None:
        for attempt in self._nearer_and_nearer(goal):
            if self._aim(attempt, wait):
                self.await_rest(attempt, partial(self._listen, wait), 0, self._position)
                return
        log.warning("The camera refuses to move: it is at an end stop, in standby, or in its menu")

    def halt(self) -> None:
        if not self._command(_DRIVE + self._speeds + b"\x03\x03", time.sleep):
            raise OculoError(f"The camera at {self.url} refuses to stop. Wake it from standby.")

    def close(self) -> None:
        if line := self._open:
            self._open = None
            line.close()

    def _ways_to_connect(self) -> Iterator[Callable[[], Line]]:
        url, header = self.url, self.options.header
        if url.scheme == "visca+serial":
            yield partial(Serial, url.serial_port, self.options.baud)
            return
        url.require_host()
        if url.scheme == "visca+tcp":
            yield partial(Tcp, url.host, url.port or TCP_PORT)
            return
        port = url.port or SONY_PORT
        kinds = [SonyUdp, Udp] if header or (header is None and port == SONY_PORT) else [Udp, SonyUdp]
        # Some cameras answer to their own port number, and not to the port that asked.
        for own_port in (0, port):
            yield from (
                partial(kind, url.host, port, own_port) for kind in kinds[: 2 if header is None else 1]
            )

    def _nearer_and_nearer(self, goal: Pose) -> Iterator[Pose]:
        """Most cameras go as far as their end stop, but some refuse a goal beyond it outright."""
        yield goal
        pan, tilt = self.read()
        for share in (0.5, 0.25):
            yield round(pan + share * (goal[0] - pan)), round(tilt + share * (goal[1] - tilt))
        yield goal[0], tilt
        yield pan, goal[1]

    def _aim(self, goal: Pose, wait: Wait) -> bool:
        # Sony's BRC-300 and its kin, with five nibbles of pan, take one speed and then a zero.
        forms = [self._speeds] if self._nibbles == (4, 4) else [self._speeds, self._speeds[:1] + b"\0"]
        return any(self._command(_ABSOLUTE + speeds + self._encode(goal), wait) for speeds in forms)

    def _encode(self, pose: Pose) -> bytes:
        counts = zip(pose, self._nibbles, strict=True)
        return bytes(round(steps) >> 4 * at & 0xF for steps, count in counts for at in reversed(range(count)))

    def _position(self, tries: int = TRIES) -> Pose | None:
        """None if the camera declines to tell, as some do while they move."""
        declined = False
        for _ in range(tries):
            for reply in self._ask(_POSITION):
                if reply[1] == 0x50 and len(reply) in _NIBBLES and max(reply[2:-1]) <= 0xF:
                    self._nibbles = _NIBBLES[len(reply)]
                    return _signed(reply[2 : 2 + self._nibbles[0]]), _signed(reply[2 + self._nibbles[0] : -1])
                if declined := reply[1] == 0x60:
                    break
        if declined:
            return None
        raise TimeoutError("no reply to VISCA's position inquiry")

    def _command(self, body: bytes, wait: Wait) -> bool:
        """False if the camera refuses. Each of our commands is safe to send twice."""
        for _ in range(TRIES):
            wait(0)
            for reply in self._ask(body):
                kind = reply[1] >> 4
                if kind in (_ACKNOWLEDGED, _COMPLETE) and len(reply) == 3:
                    return True
                if kind == _ERROR and reply[2] == _BUFFER_FULL:
                    wait(0.1)
                    break
                if kind == _ERROR and reply[2] != _CANCELLED:
                    return False
        raise TimeoutError("it accepts no VISCA command")

    def _ask(self, body: bytes) -> Iterator[bytes]:
        """Sends a request, and gives what this camera says after it. What it said before is stale."""
        line, address = self._line, self.options.address
        deadline_s = time.monotonic() + REPLY_S
        while line.receive(0) and time.monotonic() < deadline_s:
            pass
        line.send(bytes([0x80 | address]) + body + b"\xff")
        deadline_s = time.monotonic() + REPLY_S
        while reply := line.receive(deadline_s):
            if reply[0] == 0x80 | address << 4:
                yield reply
            if time.monotonic() > deadline_s:
                return

    def _listen(self, wait: Wait, seconds: float) -> None:
        """Waits, but only until the camera speaks: that is most likely the end of the move."""
        self._line.receive(time.monotonic() + seconds)
        wait(0)

    @property
    def _line(self) -> Line:
        if not self._open:
            raise ConnectionError("not connected")
        return self._open


def _signed(nibbles: bytes) -> int:
    value = int(nibbles.hex()[1::2], 16)
    return value - (1 << 4 * len(nibbles) if nibbles[0] & 0x8 else 0)
