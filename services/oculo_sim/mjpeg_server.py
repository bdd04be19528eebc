"""The simulated head's picture over HTTP, as a network camera serves it, and its ground truth beside it."""

import contextlib
import json
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from oculo_sim.head import SimulatedHead


class MjpegServer(ThreadingHTTPServer):
    def __init__(self, head: SimulatedHead, address: tuple[str, int]) -> None:
        self.head = head
        self.closing = threading.Event()
        super().__init__(address, _Handler)

    def server_close(self) -> None:
        self.closing.set()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MjpegServer
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        with contextlib.suppress(ConnectionError):
            if url.path == "/stream":
                self._stream()
            elif url.path == "/truth":
                self._truth(dict(parse_qsl(url.query)))
            else:
                self.send_error(HTTPStatus.NOT_FOUND, "Try /stream or /truth")

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _stream(self) -> None:
        self._begin("multipart/x-mixed-replace; boundary=frame")
        due_s = time.monotonic()
        while not self.server.closing.wait(max(due_s - time.monotonic(), 0)):
            due_s = time.monotonic() + 1 / self.server.head.rig.fps
            jpeg = self.server.head.jpeg()
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
            self.wfile.write(part % (len(jpeg), jpeg))

    def _truth(self, query: dict[str, str]) -> None:
        head = self.server.head
        truth = {"motor_deg": head.motor_deg.tolist(), "moves": head.moves}
        truth["magnification"] = head.rig.magnification(head.zoom)
        try:
            if "pixel" in query:
                truth["direction"] = head.direction_of(
                    np.array(query["pixel"].split(","), float).reshape(2)
                ).tolist()
            if "direction" in query:
                direction = np.array(query["direction"].split(","), float).reshape(3)
                truth |= {"pixel": head.pixel_of(direction).tolist(), "miss_px": head.miss_px(direction)}
        except ValueError:
            self.send_error(HTTPStatus.BAD_REQUEST, "Give pixel=X,Y or direction=X,Y,Z")
            return
        self._begin("application/json")
        self.wfile.write(json.dumps(truth).encode())
