"""VISCA cameras on each kind of line, with the faults that real ones have."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, nullcontext, suppress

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
    answer_s = 0.0
    """It acts on a request at once, and answers this much later."""
    needs_cancel = False
    """As Sony's EVI models, it refuses Stop during a move to a position. Its moves are in socket 2."""
    awaits = ()
    """The broadcasts without which it answers nothing."""
    reply_address = 1
    ignores = ()
    """The starts of requests to which it says nothing."""
    refuses = ()
    """The starts of requests that it calls not executable, unless they are stops."""
    one_client = False
    """A second TCP client is not answered until the first has gone."""
    hangs_up_at = None
    """The start of a request at which it drops its TCP client, once, and does nothing."""

    def __init__(self, head, nibbles=(4, 4), **faults):
        super().__init__(head, nibbles)
        vars(self).update(faults)
        self.heard, self._driven, self._client = [], False, threading.Lock()
        self.next_replies = []
        """Given in place of the true ones, and those requests are not carried out."""

    def converse(self, line, receive, send):
        def faulty(reply):
            if reply and (self.completes or reply != COMPLETE):
                send(self.chatter + reply.replace(b"\x90", bytes([0x80 | self.reply_address << 4])))

        with self._client if self.one_client else nullcontext():
            super().converse(line, receive, faulty)

    def answer(self, packet):
        self.heard.append(packet)
        if self.hangs_up_at and packet.startswith(self.hangs_up_at):
            self.hangs_up_at = None
            raise ConnectionError
        reply = self._carry_out(packet)
        time.sleep(self.answer_s)
        return reply

    def _carry_out(self, packet):
        if packet[0] == 0x88:
            self.awaits = self.awaits[self.awaits[:1] == (packet,) :]
            return b"\x88\x30\x02\xff" if packet[1] == 0x30 else packet + b"\xff"
        if self.silent or self.awaits or packet.startswith(self.ignores):
            return b""
        if self.needs_cancel:
            if packet[1] >> 4 == 2:
                if cancelled := packet[1] == 0x22 and self.head.remaining_s:
                    self.head.halt()
                return bytes([0x90, 0x60 | packet[1] & 0xF, 4 if cancelled else 5, 0xFF])
            if packet[:4] == b"\x81\x01\x06\x01" and self.head.remaining_s and not self._driven:
                return NOT_EXECUTABLE
        if packet[:3] == b"\x81\x01\x06":
            self._driven = packet[3] == 1
        if (
            self.refuses
            and packet.startswith(self.refuses)
            and not packet.endswith((b"\x03\x03", b"\x07\x00"))
        ):
            return NOT_EXECUTABLE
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
        reply = super().answer(packet)
        return b"\x90\x42\xff" if self.needs_cancel and reply == ACKNOWLEDGED else reply


@contextmanager
def tcp(camera):
    server = ViscaServer(camera.head, ("127.0.0.1", 0))
    server.camera = camera
    with in_background(server):
        yield f"visca+tcp://127.0.0.1:{server.server_address[1]}"


@contextmanager
def serial(camera):
    with pseudo_terminal(camera.converse) as path:
        yield f"visca+serial://{path}"


@contextmanager
def udp(camera, header=False, replies_to_own_port=False, at=None, sequence=None):
    """With `replies_to_own_port` it has a loopback address to itself, as the port is needed twice.

    `at` is another address and port for it, and `sequence` a number that it puts in every reply.
    """
    host, port = at or ("127.0.0.2" if replies_to_own_port else "127.0.0.1", 0)
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.bind((host, port))
        port = line.getsockname()[1]
        link = _Datagrams(line, header, port if replies_to_own_port else None, sequence)
        thread = threading.Thread(target=camera.converse, args=(line.fileno(), link.receive, link.send))
        thread.start()
        try:
            yield f"visca+udp://{host}:{port}"
        finally:
            line.sendto(b"", (host, port))
            thread.join()


class _Datagrams:
    """As Sony's cameras do, it ignores a message whose sequence number has not risen since the last reset."""

    def __init__(self, line, header, reply_port, sequence):
        self._fixed_sequence = sequence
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
        sequence = self._fixed_sequence or (self._acknowledged if reply == COMPLETE else self._sequence)
        header = struct.pack(">HHI", 0x0111, len(reply), sequence) if self._header else b""
        self._line.sendto(header + reply, self._asker)

    def _unwrap(self, datagram):
        with suppress(struct.error, IndexError):
            (kind, length, sequence), payload = struct.unpack_from(">HHI", datagram), datagram[8:]
            if (kind, payload) == (0x0200, b"\x01"):
                self._sequence = 0
                self._line.sendto(struct.pack(">HHI", 0x0201, 1, sequence) + b"\x01", self._asker)
            elif kind == (0x0110 if payload[1] == 9 else 0x0100) and sequence > self._sequence:
                assert length == len(payload)
                self._sequence = sequence
                return payload
        return None
