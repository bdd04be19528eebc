"""The lines that carry VISCA's packets: TCP, serial, and UDP with or without Sony's header."""

import select
import socket
import struct
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import serial

SONY_PORT = 52381
TIMEOUT_S = 1.0
BROADCAST_S = 0.2

_ADDRESS_SET, _INTERFACE_CLEAR = b"\x88\x30\x01\xff", b"\x88\x01\x00\x01\xff"


class Line(ABC):
    """Packets begin with a byte that has its top bit set, end with FF, and have neither in between."""

    lossy = True
    """Whether silence may mean that the packet was lost, so that it is worth sending again."""
    guessing = False
    """Whether it has yet to find the form that the camera takes. Each packet then tries another."""

    def __init__(self) -> None:
        self._unread = b""
        self.dropped = False
        """The camera has hung up. The next packet dials again."""

    @abstractmethod
    def send(self, packet: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, timeout_s: float) -> bytes:
        """Whatever has come, which is nothing only if the time is up or it was not for us."""

    def receive(self, deadline_s: float) -> bytes | None:
        """The next whole packet, past any noise; None at the deadline, or once the line has dropped."""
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
                if (left_s <= 0 or self.dropped) and b"\xff" not in self._unread:
                    return None


class Tcp(Line):
    lossy = False

    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self._camera = host, port
        self._dial()

    def send(self, packet: bytes) -> None:
        if self.dropped:
            self._dial()
        try:
            self._socket.sendall(packet)
        except ConnectionError:
            self._drop()

    def close(self) -> None:
        self._socket.close()

    def _dial(self) -> None:
        self._socket = socket.create_connection(self._camera, TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Closing discards what is unsent, or the system would deliver an old move when the link came back.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.dropped = False

    def _drop(self) -> None:
        self.close()
        self.dropped = True

    def _read(self, timeout_s: float) -> bytes:
        if self.dropped or not select.select([self._socket], [], [], timeout_s)[0]:
            return b""
        with suppress(ConnectionError):
            if received := self._socket.recv(1024):
                return received
        self._drop()
        return b""


class Serial(Line):
    def __init__(self, port: str, baud: int) -> None:
        super().__init__()
        self._port = serial.Serial(port, baud, timeout=0.005, write_timeout=TIMEOUT_S, exclusive=True)
        for broadcast in (_ADDRESS_SET, _INTERFACE_CLEAR):  # A chain of cameras answers nothing before these.
            self.send(broadcast)
            deadline_s = time.monotonic() + BROADCAST_S
            while (
                (reply := self.receive(deadline_s))
                and reply[0] != broadcast[0]
                and time.monotonic() < deadline_s
            ):
                pass

    def send(self, packet: bytes) -> None:
        self._port.write(packet)

    def close(self) -> None:
        self._port.close()

    def _read(self, timeout_s: float) -> bytes:
        return self._port.read(self._port.in_waiting or int(timeout_s > 0))


class Udp(Line):
    """Some cameras answer to their own port number, and not to the port that asked. It listens on both."""

    _HEADER = struct.Struct(">HHI")
    _COMMAND, _INQUIRY, _REPLY, _CONTROL = 0x0100, 0x0110, 0x0111, 0x0200

    def __init__(self, host: str, port: int, header: bool | None) -> None:
        """`header` is Sony's. With None, the first reply settles it."""
        super().__init__()
        self.guessing = header is None
        self._header = port != SONY_PORT if header is None else header  # The first guess flips it.
        self._sequence = 0
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        family, self._camera = found[0], found[4]
        with socket.socket(family, socket.SOCK_DGRAM) as scout:
            scout.connect(self._camera)
            facing_camera = scout.getsockname()[0]
        # Not connected, since some cameras answer from another port than the one that they listen on.
        self._sockets = [socket.socket(family, socket.SOCK_DGRAM)]
        self._sockets[0].bind((facing_camera, 0))
        if facing_camera != self._camera[0]:
            self._share_port(family, facing_camera)

    def send(self, packet: bytes) -> None:
        self._header ^= self.guessing
        if self._header:
            if not self._sequence:  # Resets the camera's count.
                self._sockets[0].sendto(self._HEADER.pack(self._CONTROL, 1, 0) + b"\x01", self._camera)
            self._sequence = (self._sequence + 1) % 2**32
            kind = self._INQUIRY if packet[1] == 0x09 else self._COMMAND
            packet = self._HEADER.pack(kind, len(packet), self._sequence) + packet
        self._sockets[0].sendto(packet, self._camera)

    def close(self) -> None:
        for each in self._sockets:
            each.close()

    def _share_port(self, family: int, facing_camera: object) -> None:
        """Each head's socket is connected to its own camera, which is how the system tells them apart."""
        shared, (host, port, *_) = socket.socket(family, socket.SOCK_DGRAM), self._camera
        try:
            shared.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            shared.bind((facing_camera, port))
            shared.connect((host, 0 if sys.platform == "linux" else port))  # To Linux, 0 is any port.
        except OSError:  # Another program has it to itself, which matters only to such a camera.
            shared.close()
        else:
            self._sockets.append(shared)

    def _read(self, timeout_s: float) -> bytes:
        if not (ready := select.select(self._sockets, [], [], timeout_s)[0]):
            return b""
        datagram, sender = ready[0].recvfrom(1024)
        if sender[0] != self._camera[0]:
            return b""
        wrapped = datagram.startswith(self._REPLY.to_bytes(2)) and len(datagram) > self._HEADER.size
        if wrapped or datagram[:1] >= b"\x80":
            if self.guessing:
                self.guessing, self._header = False, wrapped
            if ready[0] is self._sockets[0] and self._sockets[1:]:
                self._sockets.pop().close()  # This camera has no need of the shared port.
        if not self._header:
            return b"" if self.guessing else datagram
        # Some makes put 0 or 1 in every reply.
        current = wrapped and self._HEADER.unpack_from(datagram)[2] in (self._sequence, 0, 1)
        return datagram[self._HEADER.size :] if current else b""
