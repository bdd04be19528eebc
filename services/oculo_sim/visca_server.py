"""The simulated head's motors, as a VISCA camera."""

import contextlib
import select
from collections.abc import Callable
from socketserver import StreamRequestHandler, ThreadingTCPServer

import numpy as np

from oculo_sim.head import SimulatedHead

ACKNOWLEDGED, COMPLETE, SYNTAX_ERROR = b"\x90\x41\xff", b"\x90\x51\xff", b"\x90\x60\x02\xff"
LONGEST_ZOOM = 0x4000
TOP_PAN, TOP_TILT = 0x18, 0x14
WAYS = {1: -1, 2: 1, 3: 0}


class ViscaCamera:
    """The protocol, on any line. `nibbles` is the dialect: how many carry the pan, and the tilt."""

    def __init__(self, head: SimulatedHead, nibbles: tuple[int, int] = (4, 4)) -> None:
        self.head, self.nibbles = head, nibbles

    def converse(self, line: int, receive: Callable[[], bytes], send: Callable[[bytes], object]) -> None:
        """Answers until `receive` gives nothing. `line` is the file descriptor that it reads."""
        unread, owed = b"", 0
        while True:
            if select.select([line], [], [], self.head.remaining_s if owed else None)[0]:
                if not (received := receive()):
                    return
                *packets, unread = (unread + received).split(b"\xff")
                unread = unread[-32:]
                for packet in packets:
                    reply = self.answer(packet)
                    owed += reply == ACKNOWLEDGED
                    send(reply)
            while owed and not self.head.remaining_s:
                send(COMPLETE)
                owed -= 1

    def answer(self, packet: bytes) -> bytes:
        """`packet` comes without its final FF."""
        head, gains = self.head, np.array(self.head.rig.steps_per_degree)
        if packet == b"\x81\x09\x06\x12":
            counts = zip(head.motor_deg * gains, self.nibbles, strict=True)
            return _told("".join(f"{round(steps) % 16**count:0{count}x}" for steps, count in counts))
        zooms, kind = head.rig.zoom > 1, packet[:4]
        if packet == b"\x81\x09\x04\x47" and zooms and head.rig.tells_zoom:
            return _told(f"{round(head.zoom * LONGEST_ZOOM):04x}")
        if kind == b"\x81\x01\x06\x01" and packet[6:] == b"\x03\x03":
            head.halt()
        elif (
            kind == b"\x81\x01\x06\x01"
            and len(packet) == 8
            and set(packet[6:]) <= set(WAYS)
            and head.rig.drives
        ):
            ways = np.sign(gains) * (WAYS[packet[6]], -WAYS[packet[7]])
            head.drive(ways * self._speeds_deg_s(packet))
        elif kind in (b"\x81\x01\x06\x02", b"\x81\x01\x06\x03") and len(packet) == 6 + sum(self.nibbles):
            origin_deg = head.motor_deg if packet[3] == 3 else 0
            head.go(np.divide(self.steps(packet), gains) + origin_deg, self._speeds_deg_s(packet))
        elif kind == b"\x81\x01\x04\x47" and len(packet) == 8 and zooms:
            head.zoom_to(int(packet[4:].hex()[1::2], 16) / LONGEST_ZOOM)
        elif kind == b"\x81\x01\x04\x07" and len(packet) == 5 and zooms:
            head.zoom_to({2: 1.0, 3: 0.0}.get(packet[4] >> 4), (packet[4] % 8 + 1) / 8)
        else:
            return SYNTAX_ERROR
        return ACKNOWLEDGED

    def _speeds_deg_s(self, packet: bytes) -> list[float]:
        pan, tilt = packet[4:6]  # Some dialects have one speed, and then a zero.
        return [self.head.rig.speed_at(code) for code in (pan, round(tilt * TOP_PAN / TOP_TILT) or pan)]

    def steps(self, move: bytes) -> list[int]:
        """The pan and the tilt in an absolute or a relative move."""
        digits, pan_count = move[6:].hex()[1::2], self.nibbles[0]
        parts = digits[:pan_count], digits[pan_count:]
        return [int(part, 16) - (16 ** len(part) if part[0] >= "8" else 0) for part in parts]


def _told(digits: str) -> bytes:
    return b"\x90\x50" + bytes(int(digit, 16) for digit in digits) + b"\xff"


class ViscaServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, head: SimulatedHead, address: tuple[str, int]) -> None:
        self.camera = ViscaCamera(head)
        super().__init__(address, _Handler)


class _Handler(StreamRequestHandler):
    server: ViscaServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        line = self.connection
        with contextlib.suppress(ConnectionError):
            self.server.camera.converse(line.fileno(), lambda: line.recv(1024), line.sendall)
