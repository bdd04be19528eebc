"""A receiver of alerts."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T0KEN'1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status if self.path == f"/{SECRET}" else 404
        if status == 200:
            self.server.alerts += body["alerts"]
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self, host):
        super().__init__((host, 0), _Handler)
        self.alerts, self.status = [], 200
        self.url = f"http://{host}:{self.server_port}/{SECRET}"

    def told(self, name, **labels):
        """The status of each message about this alert, in order."""
        wanted = {"alertname": name, **labels}.items()
        return [alert["status"] for alert in self.alerts if wanted <= alert["labels"].items()]


@contextmanager
def receiver(host="127.0.0.1"):
    with Receiver(host) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
