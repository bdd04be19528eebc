"""The broker's socket: who gets in, and how much may wait on the way in and out."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Self

import zmq
from prometheus_client import Counter
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from oculo.bus import wire
from oculo.errors import OculoError
from oculo_broker.auth.keyring import Keyring
from oculo_broker.registry import Delivery

MAX_WAITING_IN = 8
"""Messages from one peer. Past this TCP makes it wait, so nothing is lost."""
MAX_WAITING_OUT = 512
MAX_WAITING_OUT_BYTES = 32 * 2**20
"""For one peer, counting only large messages. Past either limit, what is sent to it is dropped."""
LARGE_BYTES = 2**16
BATCH = 64
"""Messages taken between looks at the handshakes and the clock."""
COMPLAIN_EVERY_S = 30.0

log = logging.getLogger(__name__)

TURNED_AWAY = Counter("oculo_broker_turned_away", "Connections with a key that is not enrolled.")


class Transport:
    def __init__(self, address: str, keyring: Keyring | None) -> None:
        """With no keyring, it admits every ZeroMQ peer that can reach `address`."""
        self._keyring, self._complained_s = keyring, -math.inf
        self._large: dict[bytes, deque[tuple[zmq.MessageTracker, int]]] = {}
        self._addresses: dict[int, bytes] = {}
        """Of each open connection, by its file descriptor."""
        self._closed: set[bytes] = set()
        self._closed_earlier: set[bytes] = set()
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._zap = self._context.socket(zmq.REP)
        self._zap.bind("inproc://zeromq.zap.01")
        self._socket = socket = self._context.socket(zmq.ROUTER)
        socket.router_mandatory = True
        socket.maxmsgsize = 2 * wire.MAX_BODY_BYTES  # A little too much gets a reason; more, a hang-up.
        socket.rcvhwm, socket.sndhwm = MAX_WAITING_IN, MAX_WAITING_OUT
        socket.handshake_ivl = 5000
        # These free what is queued for a peer that has vanished or has stopped reading.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_maxrt = 1, 10, 20_000
        socket.tcp_keepalive_intvl = 2
        self._closings = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        # Also without keys: it makes libzmq refuse ZMTP 1.0, whose greeting a web page's POST can pass for.
        socket.zap_domain = b"oculo"
        if keyring:
            socket.curve_secretkey, socket.curve_server = keyring.own.server_secret.encode(), True
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            self.__exit__()
            raise OculoError(
                f"The broker can't listen on {address}: {zmq.strerror(error.errno or 0)}. "
                "Set broker_listen to an IP address of this machine, and a free port."
            ) from None
        self.address = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._poller = zmq.Poller()
        for each in (self._socket, self._zap, self._closings):
            self._poller.register(each, zmq.POLLIN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.disable_monitor()
        self._context.destroy(linger=0)

    def arrivals(self, timeout_s: float) -> Iterator[tuple[bytes, str, list[bytes]]]:
        """Some of the messages that are waiting, each after its sender's address and public key."""
        ready = dict(self._poller.poll(int(1000 * timeout_s)))
        if self._zap in ready:
            self._judge_handshake()
        if self._closings in ready:
            self._note_closings()
        for _ in range(BATCH):
            try:
                address = self._socket.recv(zmq.NOBLOCK)
            except zmq.Again:
                return
            frame = self._socket.recv(copy=False)
            key, frames = str(frame.get("User-Id")), [frame.bytes]
            if self._addresses.get(descriptor := int(frame.get(zmq.SRCFD))) != address:
                self._note_closings()  # First, since an earlier connection may have had this descriptor.
                self._addresses[descriptor] = address
                self._closed.discard(address)
                self._closed_earlier.discard(address)
            while frame.more:
                frame = self._socket.recv(copy=False)
                frames = [*frames[:2], frame.bytes]  # A third frame is enough to be refused for.
            yield address, key, frames

    def send(self, address: bytes, frames: list[bytes]) -> Delivery:
        header, body = frames
        large = len(body) >= LARGE_BYTES
        if large and self._waiting_bytes(address) + len(body) > MAX_WAITING_OUT_BYTES:
            return "choked"
        try:
            self._socket.send(address, zmq.NOBLOCK | zmq.SNDMORE)
        except zmq.Again:
            return "choked"
        except zmq.ZMQError:
            return "gone"
        self._socket.send(header, zmq.SNDMORE)
        if large:
            tracker = self._socket.send(body, copy=False, track=True)
            self._large.setdefault(address, deque()).append((tracker, len(body)))
        else:
            self._socket.send(body)
        return "queued"

    def hang_ups(self) -> set[bytes]:
        """Those who had hung up by the last call, so that their last messages have been read meanwhile."""
        due, self._closed_earlier, self._closed = self._closed_earlier, self._closed, set()
        return due

    def tidy(self) -> None:
        self._large = {address: sent for address, sent in self._large.items() if self._waiting_bytes(address)}

    def _note_closings(self) -> None:
        while self._closings.poll(0):
            if address := self._addresses.pop(int(recv_monitor_message(self._closings)["value"]), None):
                self._closed.add(address)

    def _waiting_bytes(self, address: bytes) -> int:
        sent = self._large.get(address, deque())
        while sent and sent[0][0].done:
            sent.popleft()
        return sum(size for _, size in sent)

    def _judge_handshake(self) -> None:
        """Answers one request of ZeroMQ's authentication protocol, https://rfc.zeromq.org/spec/27/."""
        version, request, _, origin, _, _, *credentials = self._zap.recv_multipart()
        key = z85.encode(credentials[0]) if credentials else b"anyone"
        admitted = not self._keyring or self._keyring.grant(key.decode())
        self._zap.send_multipart([version, request, b"200" if admitted else b"400", b"", key, b""])
        if not admitted:
            TURNED_AWAY.inc()
            if time.monotonic() - self._complained_s > COMPLAIN_EVERY_S:
                self._complained_s = time.monotonic()
                log.warning("Turned away %s, whose key is not enrolled", origin.decode())
