"""Network links from a TCP port to a broker: one that can be cut, and a slow one."""

import math
import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from tests.harness.fakes.wires import in_background

SEGMENT_BYTES, TCP_IP_HEADER_BYTES = 1448, 52


@contextmanager
def link_to(broker, count=lambda size: None):
    """Yields the port, and an event that is set while it is up. What is sent during a cut arrives later."""
    up = threading.Event()
    up.set()

    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                up.wait()
                count(len(data))
                sink.sendall(data)
            up.wait()
            sink.shutdown(socket.SHUT_RDWR)

    with _relay(broker, carry, carry) as port:
        try:
            yield port, up
        finally:
            up.set()


class SlowLine:
    """In each direction, every connection's packets wait in one queue, which never drops any."""

    def __init__(self, bits_per_s, round_trip_s):
        self.bits_per_s, self.round_trip_s = bits_per_s, round_trip_s
        self.out, self.back = _Direction(self), _Direction(self)
        self.down_until_s = -math.inf

    def to(self, broker):
        """Yields the port."""
        return _relay(broker, self.out.carry, self.back.carry, self._shake_hands)

    def drop_out(self, seconds):
        self.down_until_s = time.monotonic() + seconds

    def _shake_hands(self):
        retry_s = 1  # TCP's own, which doubles.
        while time.monotonic() < self.down_until_s:
            time.sleep(retry_s)
            retry_s *= 2
        time.sleep(self.round_trip_s)


class _Direction:
    def __init__(self, line):
        self._line, self._lock, self._free_s = line, threading.Lock(), 0.0
        self.carried_bytes = 0

    def carry(self, source, sink):
        on_way = queue.SimpleQueue()
        (delivery := threading.Thread(target=self._deliver, args=(on_way, sink), daemon=True)).start()
        with suppress(OSError):
            while data := source.recv(SEGMENT_BYTES):
                on_way.put((self._schedule(data), data))
        on_way.put((0, b""))
        delivery.join()

    def _schedule(self, data):
        with self._lock:
            start_s = max(time.monotonic(), self._free_s, self._line.down_until_s)
            self._free_s = start_s + 8 * (len(data) + TCP_IP_HEADER_BYTES) / self._line.bits_per_s
            return self._free_s + self._line.round_trip_s / 2

    def _deliver(self, on_way, sink):
        with suppress(OSError):
            for due_s, data in iter(on_way.get, (0, b"")):
                time.sleep(max(due_s - time.monotonic(), 0))
                while time.monotonic() < self._line.down_until_s:  # It was lost, and TCP sends it again.
                    time.sleep(max(self._schedule(data) - time.monotonic(), 0))
                self.carried_bytes += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def _relay(broker, carry_out, carry_back, on_connect=lambda: None):
    place = urlsplit(broker)

    class Relay(BaseRequestHandler):
        def handle(self):
            on_connect()
            with suppress(OSError), socket.socket(socket.AF_INET if place.port else socket.AF_UNIX) as far:
                far.connect((place.hostname, place.port) if place.port else place.path)
                for end in far, self.request:
                    if end.family == socket.AF_INET:
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=carry_back, args=(far, self.request), daemon=True).start()
                carry_out(self.request, far)

    server = ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.daemon_threads = True
    with in_background(server):
        yield server.server_address[1]
