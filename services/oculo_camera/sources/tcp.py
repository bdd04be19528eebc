"""JPEG frames back to back on a TCP connection."""

import socket
from collections.abc import Generator

from oculo.device_url import DeviceUrl
from oculo_camera.picture import Picture
from oculo_camera.sources import jpeg
from oculo_camera.sources.newest import STALL_S, Unreadable


def read(url: DeviceUrl) -> Generator[Picture]:
    try:
        with socket.create_connection((url.host, url.port), STALL_S) as line:
            yield from jpeg.pictures(iter(lambda: line.recv(1 << 18), b""))
    except OSError as error:
        raise Unreadable(f"{error}. Check the port, and that the program that sends is running.") from None
