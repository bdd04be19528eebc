"""The simulated head's motors, as a VISCA camera on TCP."""

import contextlib
import select
from socketserver import StreamRequestHandler, ThreadingTCPServer

import numpy as np

from oculo_sim.head import SimulatedHead

ACKNOWLEDGED, COMPLETE, SYNTAX_ERROR = b"\x90\x41\xff", b"\x90\x51\xff", b"\x90\x60\x02\xff"


class ViscaServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, head: SimulatedHead, address: tuple[str, int]) -> None:
        self.head = head
        super().__init__(address, _Handler)


class _Handler(StreamRequestHandler):
    server: ViscaServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        head, unread, owed = self.server.head, b"", 0
        with contextlib.suppress(ConnectionError):
            while True:
                if select.select([self.request], [], [], head.remaining_s if owed else None)[0]:
                    if not (received := self.request.recv(1024)):
                        return
                    *packets, unread = (unread + received).split(b"\xff")
                    for packet in packets:
                        reply = _answer(head, packet)
                        owed += reply == ACKNOWLEDGED
                        self.request.sendall(reply)
                if owed and not head.remaining_s:
                    self.request.sendall(COMPLETE * owed)
                    owed = 0


def _answer(head: SimulatedHead, packet: bytes) -> bytes:
    gains = np.array(head.rig.steps_per_degree)
    if packet == b"\x81\x09\x06\x12":
        digits = "".join(f"{round(steps) & 0xFFFF:04x}" for steps in head.motor_deg * gains)
        return b"\x90\x50" + bytes(int(digit, 16) for digit in digits) + b"\xff"
    if packet[:4] == b"\x81\x01\x06\x01" and packet[6:] == b"\x03\x03":
        head.halt()
    elif packet[:4] in (b"\x81\x01\x06\x02", b"\x81\x01\x06\x03") and len(packet) == 14:
        steps = np.frombuffer(bytes.fromhex(packet[6:].hex()[1::2]), ">i2")
        head.go(steps / gains + (head.motor_deg if packet[3] == 3 else 0))
    else:
        return SYNTAX_ERROR
    return ACKNOWLEDGED
