"""A network camera's HTTP server, which sends what the test hands it, when it does."""

import base64
import queue
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from tests.harness.fakes import digest
from tests.harness.fakes.wires import in_background

USER, PASSWORD = "admin", "s3cr@t/#"


def jpeg(grey, size=(64, 48), *flags):
    image = np.random.default_rng(grey).normal(grey, 3, (size[1], size[0], 3)).clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", image, list(flags))[1].tobytes()


def grey_of(picture):
    return round(picture.bgr.mean(), -1)


@contextmanager
def http_camera(
    content_type="multipart/x-mixed-replace; boundary=frame", login=None, status=200, algorithm="MD5"
):
    """Yields its server: put bytes in `.outbox`, or None to end the response. `.url` has no login."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            given = self.headers.get("Authorization", "")
            if login and not _logs_in(given, self.path, algorithm):
                server.wrong_logins += bool(given)
                self.send_response(401)
                self.send_header("WWW-Authenticate", digest.challenge(algorithm, login))
                self.end_headers()
                return
            server.paths.append(self.path)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            with suppress(ConnectionError):
                while (data := server.outbox.get()) is not None:
                    self.wfile.write(data)

        def log_message(self, *_):
            pass

    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.outbox, server.wrong_logins, server.paths = queue.Queue(), 0, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}/video"
        try:
            yield server
        finally:
            server.outbox.put(None)


def _logs_in(header, path, algorithm):
    if header.startswith("Digest"):
        return digest.passes(header, algorithm, USER, PASSWORD, "GET", path)
    return base64.b64decode(header.removeprefix("Basic ")) == f"{USER}:{PASSWORD}".encode()
