"""The lines that carry VISCA's packets: TCP, serial, and UDP with or without Sony's header."""

import select
import socket
import struct
import time
from abc import ABC, abstractmethod

import serial

SONY_PORT = 52381
TIMEOUT_S = 1.0


class Line(ABC):
    """Packets begin with a byte that has its top bit set, end with FF, and have neither in between."""

    def __init__(self) -> None:
        self._unread = b""

    @abstractmethod
    def send(self, packet: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, timeout_s: float) -> bytes:
        """Whatever has come, which is nothing only if the time is up or it was not for us."""

    def receive(self, deadline_s: float) -> bytes | None:
        """The next whole packet, past any noise; None at the deadline."""
        while True:
            packet, ended, rest = self._unread.partition(b"\xff")
            if ended:
                self._unread = rest
                start = max((at for at, byte in enumerate(packet) if byte & 0x80), default=len(packet))
                if len(packet) - start >= 2:
                    return packet[start:] + ended
            else:
                left_s = deadline_s - time.monotonic()
                self._unread = packet[-16:] + self._read(max(left_s, 0))
                if left_s <= 0 and b"\xff" not in self._unread:
                    return None


class Tcp(Line):
    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self._socket = socket.create_connection((host, port), TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Closing discards what is unsent, or the system would deliver an old move when the link came back.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def send(self, packet: bytes) -> None:
        self._socket.sendall(packet)

    def close(self) -> None:
        self._socket.close()

    def _read(self, timeout_s: float) -> bytes:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return b""
        if not (received := self._socket.recv(1024)):
            raise ConnectionError("it hung up")
        return received


class Serial(Line):
    def __init__(self, port: str, baud: int) -> None:
        super().__init__()
        self._port = serial.Serial(port, baud, timeout=0.005, write_timeout=TIMEOUT_S, exclusive=True)

    def send(self, packet: bytes) -> None:
        self._port.write(packet)

    def close(self) -> None:
        self._port.close()

    def _read(self, timeout_s: float) -> bytes:
        return self._port.read(self._port.in_waiting or int(timeout_s > 0))


class Udp(Line):
    def __init__(self, host: str, port: int, own_port: int = 0) -> None:
        super().__init__()
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        family, self._camera = found[0], found[4]
        with socket.socket(family, socket.SOCK_DGRAM) as scout:
            scout.connect(self._camera)
            facing_camera = scout.getsockname()[0]
        # Not connected, since some cameras answer from another port than the one that they listen on.
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.bind((facing_camera, own_port))
        except OSError:
            self._socket.close()
            raise

    def send(self, packet: bytes) -> None:
        self._socket.sendto(packet, self._camera)

    def close(self) -> None:
        self._socket.close()

    def _read(self, timeout_s: float) -> bytes:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return b""
        datagram, sender = self._socket.recvfrom(1024)
        return datagram if sender[0] == self._camera[0] else b""


class SonyUdp(Udp):
    _HEADER = struct.Struct(">HHI")
    _COMMAND, _INQUIRY, _REPLY, _CONTROL = 0x0100, 0x0110, 0x0111, 0x0200

    def __init__(self, host: str, port: int, own_port: int = 0) -> None:
        super().__init__(host, port, own_port)
        self._sequence = 0
        super().send(self._HEADER.pack(self._CONTROL, 1, 0) + b"\x01")  # Resets the camera's count.

    def send(self, packet: bytes) -> None:
        self._sequence = (self._sequence + 1) % 2**32
        kind = self._INQUIRY if packet[1] == 0x09 else self._COMMAND
        super().send(self._HEADER.pack(kind, len(packet), self._sequence) + packet)

    def _read(self, timeout_s: float) -> bytes:
        datagram = super()._read(timeout_s)
        if len(datagram) <= self._HEADER.size:
            return b""
        kind, _, sequence = self._HEADER.unpack_from(datagram)
        # Some makes put 0 in every reply.
        current = kind == self._REPLY and sequence in (self._sequence, 0)
        return datagram[self._HEADER.size :] if current else b""
