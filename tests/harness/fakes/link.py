"""A network link that can be cut. What is sent meanwhile is held, and arrives when the link is back."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from tests.harness.fakes.wires import in_background


@contextmanager
def link_to(broker, count=lambda size: None):
    """From a TCP port to a broker. Yields the port, and an event that is set while it is up."""
    up, place = threading.Event(), urlsplit(broker)
    up.set()

    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                up.wait()
                count(len(data))
                sink.sendall(data)
            up.wait()
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.socket(socket.AF_INET if place.port else socket.AF_UNIX) as far:
                far.connect((place.hostname, place.port) if place.port else place.path)
                threading.Thread(target=carry, args=(far, self.request), daemon=True).start()
                carry(self.request, far)

    server = ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.daemon_threads = True
    with in_background(server):
        try:
            yield server.server_address[1], up
        finally:
            up.set()
