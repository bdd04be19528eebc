"""The socket to the broker, kept alive by one thread."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable

import zmq

from oculo import liveness
from oculo.bus import wire
from oculo.bus.endpoint import Endpoint
from oculo.errors import Code, OculoError
from oculo.messages.base import Failure
from oculo.messages.broker import HEARTBEAT_S, SILENCE_S, Goodbye, Hello, Welcome

RETRY_S = 0.1
CONNECT_S = SILENCE_S
"""Joining takes nearly six round trips, each of which may wait behind a transfer on a slow line."""
BATCH = 512
"""The most messages that are handed over together."""

Arrival = tuple[wire.Header, bytes]

log = logging.getLogger(__name__)


class Standing:
    """Whether the broker has let us in, by its latest answer to our hello."""

    def __init__(self, on_break: Callable[[], None]) -> None:
        self._on_break = on_break
        self._answered = threading.Event()
        self._refusal: Failure | None = None
        self.welcome: Welcome | None = None

    def wait(self, timeout_s: float) -> Welcome | None:
        """None if the broker is silent. Raises OculoError if it refuses us."""
        self._answered.wait(timeout_s)
        if refusal := self._refusal:
            raise OculoError(refusal.message, refusal.code)
        return self.welcome

    def sift(self, messages: list[list[bytes]]) -> list[Arrival]:
        """Takes in the answers to our hello, and gives the other messages."""
        others = []
        for frames in messages:
            try:
                header, body = wire.split(frames)
                if header.topic != Hello.topic:
                    others.append((header, body))
                elif header.kind == "reply":
                    self._become(wire.unpack(Welcome, body), None)
                else:
                    self._become(None, wire.unpack(Failure, body))
            except OculoError as error:
                log.warning("Dropped a message: %s", error)
        return others

    def lose(self) -> None:
        self._become(None, None)

    def _become(self, welcome: Welcome | None, refusal: Failure | None) -> None:
        if refusal and refusal != self._refusal:
            log.warning("The broker refuses this connection: %s", refusal.message)
        earlier, self.welcome, self._refusal = self.welcome, welcome, refusal
        if earlier and not (welcome and (welcome.boot, welcome.term) == (earlier.boot, earlier.term)):
            self._on_break()
        if welcome or refusal:
            self._answered.set()
        else:
            self._answered.clear()


class Link:
    """Dials the broker, says hello each second, and dials afresh when the broker falls silent or moves.

    A fresh socket forgets what the old one had queued, so nothing is replayed after a break.
    The callbacks run on the link's thread.
    """

    def __init__(
        self,
        locate: Callable[[], Endpoint],
        head: str,
        hello: Callable[[], Hello],
        on_messages: Callable[[list[Arrival]], None],
        on_break: Callable[[], None],
    ) -> None:
        self._locate, self._head, self._hello = locate, head, hello
        self._on_messages = on_messages
        self.standing = Standing(on_break)
        self._closing = threading.Event()
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        # ZeroMQ sockets belong to one thread, so the others hand their messages over through this pair.
        self._outbox = self._context.socket(zmq.PULL)
        self._outbox.bind("inproc://outbox")
        self._post = self._context.socket(zmq.PUSH)
        self._post.connect("inproc://outbox")
        self._post_lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def open(self) -> None:
        self._thread.start()

    def welcome(self) -> Welcome:
        """The broker's latest. Waits a little for the link, and then says why it is down."""
        if welcome := self.standing.welcome:
            return welcome
        self._locate()
        if not (welcome := self.standing.wait(CONNECT_S)):
            raise OculoError(
                f"No answer from the broker at {self._locate().broker}. Check that Oculo is running there "
                "and, if it is another machine, that this one's key is enrolled.",
                Code.UNREACHABLE,
            )
        return welcome

    def send(self, frames: list[bytes]) -> None:
        """Never blocks. The message is dropped if the link is down or choked."""
        with self._post_lock, contextlib.suppress(zmq.Again):
            if not self._post.closed:
                self._post.send_multipart(frames, zmq.NOBLOCK)

    def greet(self) -> None:
        self.send([wire.pack(wire.Header.of(hello := self._hello(), head=self._head)), wire.pack(hello)])

    def close(self) -> None:
        self._closing.set()
        self.send([wire.pack(wire.Header.of(Goodbye())), wire.pack(Goodbye())])
        if self._thread.is_alive():
            self._thread.join()
        with self._post_lock:
            self._post.close(linger=0)
        self._outbox.close(linger=0)
        self._context.term()

    @liveness.watched()
    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                endpoint = self._locate()
                with self._dial(endpoint) as socket:
                    self._converse(socket, endpoint)
            except (OculoError, zmq.ZMQError) as error:
                log.debug("No broker: %s", error)
                self._closing.wait(RETRY_S)
            self.standing.lose()

    def _dial(self, endpoint: Endpoint) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.DEALER)
        socket.linger = 0
        socket.maxmsgsize = 2 * wire.MAX_BODY_BYTES
        if keys := endpoint.keys:
            socket.curve_serverkey = keys.server.encode()
            socket.curve_publickey = keys.public.encode()
            socket.curve_secretkey = keys.secret.encode()
        socket.connect(endpoint.broker)
        return socket

    def _converse(self, socket: zmq.Socket[bytes], endpoint: Endpoint) -> None:
        while self._outbox.poll(0):
            self._outbox.recv_multipart()
        poller = zmq.Poller()
        poller.register(socket, zmq.POLLIN)
        poller.register(self._outbox, zmq.POLLIN)
        heard_s = greet_at_s = time.monotonic()
        while (now_s := time.monotonic()) - heard_s < SILENCE_S and not self._closing.is_set():
            if now_s >= greet_at_s:
                self.greet()
                greet_at_s = now_s + HEARTBEAT_S
            if now_s - heard_s > 1.5 * HEARTBEAT_S and self._locate() != endpoint:
                return
            ready = dict(poller.poll(int(1000 * (greet_at_s - now_s)) + 1))
            self._flush(socket)
            if socket in ready:
                heard_s = time.monotonic()
                self._on_messages(self.standing.sift(_waiting(socket)))
        if self._closing.is_set() and self.standing.welcome:
            socket.linger = 200
            self._flush(socket)

    def _flush(self, socket: zmq.Socket[bytes]) -> None:
        while self._outbox.poll(0):
            with contextlib.suppress(zmq.Again):
                socket.send_multipart(self._outbox.recv_multipart(), zmq.NOBLOCK)


def _waiting(socket: zmq.Socket[bytes]) -> list[list[bytes]]:
    messages: list[list[bytes]] = []
    with contextlib.suppress(zmq.Again):
        while len(messages) < BATCH:
            messages.append(socket.recv_multipart(zmq.NOBLOCK))
    return messages
