"""VISCA cameras. The length of the camera's position tells its dialect: 4+4, 5+4 or 5+5 nibbles."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from pydantic import Field, PositiveInt

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo.messages.motor import Axis, Pose, SpeedLevels
from oculo_motor.driver import LONGEST_REPLY_S, Delay, Driver, DriveRefused, Interrupted, Wait, ZoomOptions
from oculo_motor.drivers.visca_transport import SONY_PORT, Line, Serial, Tcp, Udp

TCP_PORT = 5678
REPLY_S = 0.4
"""The least that a reply is waited for, before a packet that may have been lost is sent again."""
CANCEL_S = 0.1
TRIES = 3
LONGEST_ZOOM = 0x4000
ZOOM_LEVELS = 8

_POSITION, _ABSOLUTE, _DRIVE = b"\x09\x06\x12", b"\x01\x06\x02", b"\x01\x06\x01"
_ZOOM_POSITION, _ZOOM_DIRECT, _ZOOM_DRIVE = b"\x09\x04\x47", b"\x01\x04\x47", b"\x01\x04\x07"
_ZOOM_STOP, _TELE, _WIDE = _ZOOM_DRIVE + b"\x00", 0x20, 0x30
_LEFT, _RIGHT, _UP, _DOWN, _NEITHER = 1, 2, 1, 2, 3
_ACKNOWLEDGED, _COMPLETE, _ERROR = 0x4, 0x5, 0x6
_CANCEL, _SOCKETS = 0x20, (1, 2)
"""A camera carries out two commands at a time, each in a numbered socket."""
_SYNTAX, _BUFFER_FULL, _CANCELLED, _NO_SOCKET = 0x02, 0x03, 0x04, 0x05
_NIBBLES = {11: (4, 4), 12: (5, 4), 13: (5, 5)}
"""By the length of the position's reply."""

log = logging.getLogger(__name__)


class ViscaOptions(ZoomOptions):
    address: int = Field(default=1, ge=1, le=7)
    baud: PositiveInt = Field(default=9600, le=4_000_000)
    header: bool | None = None
    """Whether UDP carries Sony's header; by default, whichever the camera answers to."""
    speed: int = Field(default=0x18, ge=1, le=0x7E)


class Visca(Driver[ViscaOptions]):
    options_type = ViscaOptions
    advice = "Check its address and port, or its cable and baud, and that VISCA is on in its menu."
    units = "VISCA steps"
    has_end_stops = True

    def __init__(self, url: DeviceUrl) -> None:
        super().__init__(url)
        self._serial_port = url.serial_port if url.scheme == "visca+serial" else None
        if not self._serial_port:
            url.require_host()
            self.default_port = TCP_PORT if url.scheme == "visca+tcp" else SONY_PORT
        if self.options.address != 1:
            self.identity += f" {self.options.address}"
        self._open: Line | None = None
        self._nibbles = 4, 4
        speed = self.options.speed
        self._speeds = bytes([speed, speed if speed > 0x18 else min(speed, 0x14)])
        self.speeds = SpeedLevels(pan=self._speeds[0], tilt=self._speeds[1], zoom=ZOOM_LEVELS)
        self._inquiry_delay, self._command_delay = Delay(LONGEST_REPLY_S), Delay(LONGEST_REPLY_S)
        self._senders = {0x80 | self.options.address << 4}
        """The first bytes of this camera's replies."""
        self._stranger: int | None = None
        self._socket: int | None = None
        """The one that holds our move, while that is under way."""
        self._zoom_socket: int | None = None
        """As `_socket`, and 0 during a drive, which needs no Cancel."""
        self._zooms = self.options.zoom_range((0, LONGEST_ZOOM))
        if self._zooms and not all(0 <= end <= 0xFFFF for end in self._zooms):
            raise OculoError("A VISCA camera's zoom= lies between 0 and 0xFFFF.", Code.INVALID)

    def connect(self) -> None:
        self._open = self._dial()
        try:
            self.read()
        except TimeoutError:
            # Alone on its line, a camera may answer under another address than the one that it obeys.
            if self._serial_port or not self._stranger or self._stranger in self._senders:
                raise
            self._senders.add(self._stranger)
            self.read()
        pan, tilt = (
            Axis(low=-half, high=half - 1, probe=48, max_step=2 * half, resolution=1)
            for half in (16**count // 2 for count in self._nibbles)
        )
        self.axes = pan, tilt

    def read(self) -> Pose:
        for _ in range(TRIES):
            if pose := self._position():
                return pose
        raise OculoError(f"The camera at {self.url} will not tell its position. Wake it from standby.")

    def move(self, goal: Pose, wait: Wait) -> None:
        for attempt in self._nearer_and_nearer(goal):
            if acknowledgement := self._aim(attempt, wait):
                self._socket = acknowledgement[1] & 0xF
                self.await_rest(attempt, partial(self._listen, wait), 0, self._position)
                self._socket = None
                return
        log.warning("The camera refuses to move: it is at an end stop, in standby, or in its menu")

    def drive(self, pan: int, tilt: int, wait: Wait) -> None:
        """An axis that stands still gets speed 1, since some cameras refuse 0."""
        across = _RIGHT if pan > 0 else _LEFT if pan else _NEITHER
        upward = _UP if tilt > 0 else _DOWN if tilt else _NEITHER
        self._start(_DRIVE + bytes([abs(pan) or 1, abs(tilt) or 1, across, upward]), wait)

    def drive_zoom(self, level: int, wait: Wait) -> None:
        """VISCA's speed 0 is the slowest, and still moves."""
        self._zoom_socket = 0
        try:
            self._start(_ZOOM_DRIVE + bytes([(_TELE if level > 0 else _WIDE) | abs(level) - 1]), wait)
        except DriveRefused:
            self._zoom_socket = None
            raise

    def glance(self, wait: Wait) -> Pose | None:
        return self._position(wait)

    def halt(self) -> None:
        self._stop(_DRIVE + self._speeds + b"\x03\x03", self._socket)
        self._socket = None

    def read_zoom(self, wait: Wait) -> float | None:
        """Asked once, and not waited for long, since some cameras ignore what they don't know."""
        if not self._zooms:
            return None
        self._send(_ZOOM_POSITION)
        deadline_s = time.monotonic() + self._inquiry_delay.patience_s(REPLY_S)
        while time.monotonic() < deadline_s and not self._line.dropped:
            wait(0)
            if (reply := self._line.receive(time.monotonic() + self.poll_s)) and reply[0] in self._senders:
                if reply[1] == 0x50 and len(reply) == 7 and max(reply[2:-1]) <= 0xF:
                    return self._zooms.share(int(reply[2:-1].hex()[1::2], 16))
                if reply[1] >> 4 == _ERROR and reply[2] not in (_CANCELLED, _NO_SOCKET):
                    break
        return None

    def zoom_to(self, goal: float, wait: Wait) -> None:
        assert self._zooms
        steps = round(self._zooms.number(goal))
        if not (taken := self._command(_ZOOM_DIRECT + _in_nibbles(steps, 4), wait, self._command_delay)):
            raise Interrupted(
                f"The camera at {self.url} refuses that zoom. Wake it from standby, or give its range as "
                "zoom=WIDEST,LONGEST in its URL.",
                Code.LIMITS,
            )
        self._zoom_socket = taken[1] & 0xF
        self.await_zoom(self._zooms.share(steps), wait)
        self._zoom_socket = None

    def halt_zoom(self) -> None:
        """Unless the zoom is ours, a camera that won't take this has still confirmed the stop."""
        if self._zoom_socket is None:
            with suppress(TimeoutError):
                self._command(_ZOOM_STOP, time.sleep, self._inquiry_delay)
        else:
            socket, self._zoom_socket = self._zoom_socket, None
            self._stop(_ZOOM_STOP, socket)

    def close(self) -> None:
        if line := self._open:
            self._open = None
            line.close()

    def _start(self, body: bytes, wait: Wait) -> None:
        """A camera may refuse in passing, while it ends the command before."""
        for _ in range(TRIES):
            if self._command(body, wait, self._inquiry_delay):
                return
            wait(CANCEL_S)
        raise DriveRefused

    def _stop(self, body: bytes, busy_socket: int | None) -> None:
        """Sony's cameras refuse Stop during a move to a position, which has to be cancelled first."""
        sockets: tuple[int, ...] = (busy_socket,) if busy_socket else ()
        for _ in range(TRIES):
            for socket in sockets:
                self._send(bytes([_CANCEL | socket]))
                self._line.receive(time.monotonic() + CANCEL_S)
            # A camera that knows no Cancel calls it a syntax error, which may come only now.
            if self._command(body, time.sleep, self._inquiry_delay, _SYNTAX):
                return
            time.sleep(CANCEL_S * bool(sockets))
            sockets = _SOCKETS
        raise OculoError(f"The camera at {self.url} refuses to stop. Wake it from standby.")

    def _dial(self) -> Line:
        url = self.url
        if self._serial_port:
            return Serial(self._serial_port, self.options.baud)
        if url.scheme == "visca+tcp":
            return Tcp(url.host, url.port or TCP_PORT)
        return Udp(url.host, url.port or SONY_PORT, self.options.header)

    def _nearer_and_nearer(self, goal: Pose) -> Iterator[Pose]:
        """Most cameras go as far as their end stop, but some refuse a goal beyond it outright."""
        yield goal
        pan, tilt = self.read()
        for share in (0.5, 0.25):
            yield round(pan + share * (goal[0] - pan)), round(tilt + share * (goal[1] - tilt))
        yield goal[0], tilt
        yield pan, goal[1]

    def _aim(self, goal: Pose, wait: Wait) -> bytes | None:
        # Sony's BRC-300 and its kin, with five nibbles of pan, take one speed and then a zero.
        forms = [self._speeds] if self._nibbles == (4, 4) else [self._speeds, self._speeds[:1] + b"\0"]
        moves = (_ABSOLUTE + speeds + self._encode(goal) for speeds in forms)
        return next(filter(None, (self._command(move, wait, self._command_delay) for move in moves)), None)

    def _encode(self, pose: Pose) -> bytes:
        return b"".join(map(_in_nibbles, pose, self._nibbles))

    def _position(self, wait: Wait = time.sleep) -> Pose | None:
        """None if the camera declines to tell, as some do while they move."""
        for reply in self._ask(_POSITION, wait, self._inquiry_delay):
            if _is_position(reply):
                self._nibbles = _NIBBLES[len(reply)]
                return _signed(reply[2 : 2 + self._nibbles[0]]), _signed(reply[2 + self._nibbles[0] : -1])
            if reply[1] == 0x60:
                return None
        raise TimeoutError("no reply to VISCA's position inquiry")

    def _command(self, body: bytes, wait: Wait, delay: Delay, *ignored: int) -> bytes | None:
        """The camera's acknowledgement, or None if it refuses. `ignored` are errors that are no refusal."""
        for _ in range(TRIES):
            for reply in self._ask(body, wait, delay):
                kind = reply[1] >> 4
                if kind in (_ACKNOWLEDGED, _COMPLETE) and len(reply) == 3:
                    return reply
                if kind == _ERROR and reply[2] == _BUFFER_FULL:
                    wait(0.1)
                    break
                if kind == _ERROR and reply[2] not in (_CANCELLED, _NO_SOCKET, *ignored):
                    return None
            else:
                break
        raise TimeoutError("it accepts no VISCA command")

    def _ask(self, body: bytes, wait: Wait, delay: Delay) -> Iterator[bytes]:
        """Sends a request, and gives what this camera says after it.

        It is sent again only if it may have been lost, and is overdue by this camera's own standard.
        """
        line, asked_s = self._line, time.monotonic()
        usual_s = REPLY_S if line.guessing else delay.patience_s(REPLY_S)
        for patience_s in (usual_s if line.lossy else LONGEST_REPLY_S, LONGEST_REPLY_S):
            wait(0)
            self._send(body)
            deadline_s = time.monotonic() + patience_s
            while time.monotonic() <= deadline_s:
                if not (reply := line.receive(min(deadline_s, time.monotonic() + self.poll_s))):
                    if line.dropped:
                        break
                    wait(0)
                elif reply[0] in self._senders:
                    delay.record(time.monotonic() - asked_s)
                    yield reply
                elif _is_position(reply):
                    self._stranger = reply[0]
            if not (line.lossy or line.dropped):
                return

    def _send(self, body: bytes) -> None:
        """What the camera has said before this is stale."""
        deadline_s = time.monotonic() + REPLY_S
        while self._line.receive(0) and time.monotonic() < deadline_s:
            pass
        self._line.send(bytes([0x80 | self.options.address]) + body + b"\xff")

    def _listen(self, wait: Wait, seconds: float) -> None:
        """Waits, but only until the camera speaks: that is most likely the end of the move."""
        self._line.receive(time.monotonic() + seconds)
        wait(0)

    @property
    def _line(self) -> Line:
        if not self._open:
            raise ConnectionError("not connected")
        return self._open


def _is_position(reply: bytes) -> bool:
    return reply[1] == 0x50 and len(reply) in _NIBBLES and max(reply[2:-1]) <= 0xF


def _in_nibbles(steps: float, count: int) -> bytes:
    return bytes(round(steps) >> 4 * at & 0xF for at in reversed(range(count)))


def _signed(nibbles: bytes) -> int:
    value = int(nibbles.hex()[1::2], 16)
    return value - (1 << 4 * len(nibbles) if nibbles[0] & 0x8 else 0)
