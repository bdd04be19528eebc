"""The socket to the broker, kept alive by one thread."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable

import zmq

from oculo.bus import wire
from oculo.bus.endpoint import Endpoint
from oculo.errors import Code, OculoError
from oculo.messages.broker import HEARTBEAT_S, SILENCE_S, Goodbye, Hello, Welcome

RETRY_S = 0.1
CONNECT_S = 3.0

log = logging.getLogger(__name__)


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
        on_message: Callable[[wire.Header, bytes], None],
        on_break: Callable[[], None],
    ) -> None:
        self._locate, self._head, self._hello = locate, head, hello
        self._on_message, self._on_break = on_message, on_break
        self._welcome: Welcome | None = None
        self._up = threading.Event()
        self._closing = threading.Event()
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        # ZeroMQ sockets belong to one thread, so the others hand their messages over through this pair.
        self._outbox = self._context.socket(zmq.PULL)
        self._outbox.bind("inproc://outbox")
        self._post = self._context.socket(zmq.PUSH)
        self._post.connect("inproc://outbox")
        self._post_lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    @property
    def up(self) -> bool:
        return self._up.is_set()

    def open(self) -> None:
        self._thread.start()

    def broker_clock_s(self) -> float:
        """The broker's clock as last heard. Waits a little for the link, and then says why it is down."""
        if not self.up:
            self._locate()
        if not self._up.wait(CONNECT_S) or (welcome := self._welcome) is None:
            raise OculoError(
                f"No answer from the broker at {self._locate().broker}. Check that Oculo is running there "
                "and, if it is another machine, that this one's key is enrolled.",
                Code.UNREACHABLE,
            )
        return welcome.clock_s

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

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                endpoint = self._locate()
                with self._dial(endpoint) as socket:
                    self._converse(socket, endpoint)
            except (OculoError, zmq.ZMQError) as error:
                log.debug("No broker: %s", error)
                self._closing.wait(RETRY_S)
            self._up.clear()
            self._break()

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
                self._receive(socket.recv_multipart())
        if self._closing.is_set() and self.up:
            socket.linger = 200
            self._flush(socket)

    def _flush(self, socket: zmq.Socket[bytes]) -> None:
        while self._outbox.poll(0):
            with contextlib.suppress(zmq.Again):
                socket.send_multipart(self._outbox.recv_multipart(), zmq.NOBLOCK)

    def _receive(self, frames: list[bytes]) -> None:
        try:
            header, body = wire.split(frames)
            if header.topic == Hello.topic and header.kind == "reply":
                self._welcomed(wire.unpack(Welcome, body))
            else:
                self._on_message(header, body)
        except OculoError as error:
            log.warning("Dropped a message: %s", error)

    def _welcomed(self, welcome: Welcome) -> None:
        if self._welcome and self._welcome.boot != welcome.boot:
            self._break()
        self._welcome = welcome
        self._up.set()

    def _break(self) -> None:
        if self._welcome:
            self._welcome = None
            self._on_break()
