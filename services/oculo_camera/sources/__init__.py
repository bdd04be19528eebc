"""Where frames come from: a local or Raspberry Pi camera, an RTSP stream, or MJPEG over HTTP or TCP."""

import importlib
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from urllib.parse import unquote

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo_camera.picture import Picture
from oculo_camera.sources import rpicam
from oculo_camera.sources.newest import Newest

# Imported on use, since FFmpeg's libraries cost memory that an MJPEG camera has no need of.
_MODULES = {"http": "mjpeg", "https": "mjpeg", "rtsp": "rtsp", "rtsps": "rtsp", "tcp": "tcp"}
_SECRET = re.compile(r"pass|pw|user|usr|auth|token|key|secret|login|@", re.IGNORECASE)


def check_url(url: str) -> None:
    """Raises OculoError if `url` can't name a camera. It connects to nothing."""
    _source(url, None)


def shareable_url(url: str, password: str | None) -> str | None:
    """An RTSP camera's address without its login, unless the rest of it may hold a password too."""
    if not url.strip().lower().startswith("rtsp"):
        return None
    parsed = DeviceUrl.parse(url, password)
    rest = unquote(f"{parsed.path}?{parsed.query}")
    known = [secret for secret in (parsed.password, password) if secret]
    return None if _SECRET.search(rest) or any(secret in rest for secret in known) else parsed.whole()


@contextmanager
def open_source(url: str, password: str | None = None) -> Iterator[Iterator[Picture]]:
    """Gives an endless iterator that blocks until there is a newer frame, and skips those not asked for.

    The iterator raises OculoError, with no password in it, when the camera can't be opened, breaks off
    or falls silent. Open the source again to reconnect.
    """
    name, read = _source(url, password)
    with Newest(name, read) as newest:
        yield newest


def _source(url: str, password: str | None) -> tuple[str, Callable[[], Generator[Picture]]]:
    url = url.strip()
    if re.fullmatch(r"[0-9]{1,3}|\.{0,2}/[^:@]*|/dev/[^@]*", url):
        from oculo_camera.sources import local

        return f"device {url}", partial(local.read, url)
    if url.lower().startswith("rpicam://"):
        return "rpicam://", partial(rpicam.read, rpicam.command(DeviceUrl.parse(url)))
    if (scheme := url.partition("://")[0].lower()) not in _MODULES:
        raise OculoError(
            "A camera is a device number such as 0, a path such as /dev/video0, "
            "or a URL that starts with rtsp://, http://, tcp:// or rpicam://.",
            Code.INVALID,
        )
    parsed = DeviceUrl.parse(url, password)
    parsed.require_host()
    return str(parsed), partial(importlib.import_module(f"{__name__}.{_MODULES[scheme]}").read, parsed)
