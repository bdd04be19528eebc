"""A receiver of alerts, on loopback. `python webhook.py PORT` runs one, which prints them."""

import json
import sys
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
            print(*map(json.dumps, body["alerts"]), sep="\n")
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.alerts, self.status = [], 200
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"

    def told(self, name, **labels):
        """The status of each message about this alert, in order."""
        wanted = {"alertname": name, **labels}.items()
        return [alert["status"] for alert in self.alerts if wanted <= alert["labels"].items()]


@contextmanager
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


if __name__ == "__main__":
    Receiver(int(sys.argv[1])).serve_forever()
