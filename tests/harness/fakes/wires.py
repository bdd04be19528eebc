"""What the fake devices hang on: threads and pseudo-terminals."""

import os
import threading
import tty
from contextlib import contextmanager, suppress


@contextmanager
def in_background(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def pseudo_terminal(converse):
    """Runs `converse(line, receive, send)` at the device's end, and yields the path of the other."""
    device, port = os.openpty()
    tty.setraw(port)

    def run():
        with suppress(OSError):  # How a pseudo-terminal tells that its other end has closed for good.
            converse(device, lambda: os.read(device, 1024), lambda data: os.write(device, data))
        os.close(device)

    threading.Thread(target=run, daemon=True).start()
    try:
        yield os.ttyname(port)
    finally:
        os.close(port)
