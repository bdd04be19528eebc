"""VISCA cameras on each kind of line, with the faults that real ones have."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

import numpy as np

from oculo_sim.visca_server import ACKNOWLEDGED, COMPLETE, SYNTAX_ERROR, ViscaCamera, ViscaServer
from tests.harness.fakes.wires import in_background, pseudo_terminal

NOT_EXECUTABLE, BUFFER_FULL = b"\x90\x61\x41\xff", b"\x90\x60\x03\xff"


class Camera(ViscaCamera):
    completes = True
    refuses_beyond_end_stops = False
    one_speed = False
    mute_while_moving = False
    silent = False
    chatter = b""
    """Sent before each reply."""

    def __init__(self, head, nibbles=(4, 4), **faults):
        super().__init__(head, nibbles)
        vars(self).update(faults)
        self.heard = []
        self.next_replies = []
        """Given in place of the true ones, and those requests are not carried out."""

    def converse(self, line, receive, send):
        def faulty(reply):
            if reply and (self.completes or reply != COMPLETE):
                send(self.chatter + reply)

        super().converse(line, receive, faulty)

    def answer(self, packet):
        self.heard.append(packet)
        if self.silent:
            return b""
        if self.next_replies:
            return self.next_replies.pop(0)
        if packet[1:2] == b"\x09" and self.mute_while_moving and self.head.remaining_s:
            return b"\x90\x60\x41\xff"
        if packet[:4] == b"\x81\x01\x06\x02":
            if packet[4] == 0 or (packet[5] != 0) == self.one_speed:
                return SYNTAX_ERROR
            goal_deg = np.divide(self.steps(packet), self.head.rig.steps_per_degree)
            if self.refuses_beyond_end_stops and any(abs(goal_deg) > self.head.rig.travel_deg):
                return NOT_EXECUTABLE
        return super().answer(packet)


@contextmanager
def tcp(camera, port=0):
    server = ViscaServer(camera.head, ("127.0.0.1", port))
    server.camera = camera
    with in_background(server):
        yield f"visca+tcp://127.0.0.1:{server.server_address[1]}"


@contextmanager
def serial(camera):
    with pseudo_terminal(camera.converse) as path:
        yield f"visca+serial://{path}"


@contextmanager
def udp(camera, header=False, replies_to_own_port=False):
    """With `replies_to_own_port` it has a loopback address to itself, as the port is needed twice."""
    host = "127.0.0.2" if replies_to_own_port else "127.0.0.1"
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.bind((host, 0))
        port = line.getsockname()[1]
        link = _Datagrams(line, header, port if replies_to_own_port else None)
        thread = threading.Thread(target=camera.converse, args=(line.fileno(), link.receive, link.send))
        thread.start()
        try:
            yield f"visca+udp://{host}:{port}"
        finally:
            line.sendto(b"", (host, port))
            thread.join()


class _Datagrams:
    """As Sony's cameras do, it ignores a message whose sequence number has not risen since the last reset."""

    def __init__(self, line, header, reply_port):
        self._line, self._header, self._reply_port = line, header, reply_port
        self._asker, self._sequence, self._acknowledged = None, 2**31, 0

    def receive(self):
        while True:
            datagram, (host, port) = self._line.recvfrom(1024)
            self._asker = host, self._reply_port or port
            if not datagram or (not self._header and datagram[0] == 0x81):
                return datagram
            if self._header and (payload := self._unwrap(datagram)):
                return payload

    def send(self, reply):
        if reply == ACKNOWLEDGED:
            self._acknowledged = self._sequence
        sequence = self._acknowledged if reply == COMPLETE else self._sequence
        header = struct.pack(">HHI", 0x0111, len(reply), sequence) if self._header else b""
        self._line.sendto(header + reply, self._asker)

    def _unwrap(self, datagram):
        with suppress(struct.error, IndexError):
            (kind, length, sequence), payload = struct.unpack_from(">HHI", datagram), datagram[8:]
            if (kind, payload) == (0x0200, b"\x01"):
                self._sequence = 0
                self._line.sendto(struct.pack(">HHI", 0x0201, 1, sequence) + b"\x01", self._asker)
            elif {1: 0x0100, 9: 0x0110}.get(payload[1]) == kind and sequence > self._sequence:
                assert length == len(payload)
                self._sequence = sequence
                return payload
        return None
