"""MJPEG over HTTP, and snapshot URLs, with Basic or Digest login. Frames pass through undecoded."""

import hashlib
import time
import urllib.request
from collections.abc import Generator
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError

from oculo.device_url import DeviceUrl
from oculo_camera.picture import Picture
from oculo_camera.sources import jpeg
from oculo_camera.sources.newest import STALL_S, LoginRefused, Unreadable

SNAPSHOT_PERIOD_S = 0.1


def read(url: DeviceUrl) -> Generator[Picture]:
    try:
        yield from _read(url)
    except HTTPError as error:
        error.close()
        if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise LoginRefused from None
        raise Unreadable(f"it answers with HTTP status {error.code}. Check the stream's path.") from None
    except OSError as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise Unreadable(f"{reason}. Check its address, its power and its link.") from None
    except (HTTPException, ValueError):
        raise Unreadable("its answer breaks off, or is not HTTP. Check the port, or try rtsp://.") from None


def _read(url: DeviceUrl) -> Generator[Picture]:
    opener = _opener(url)
    while True:
        due_s = time.monotonic() + SNAPSHOT_PERIOD_S
        with opener.open(url.whole(), timeout=STALL_S) as response:
            kind = response.headers.get_content_type()
            if kind == "text/html":
                raise Unreadable("that is a web page. Give the address of the picture in it.")
            if kind.startswith("video/") and "jpeg" not in kind:
                raise Unreadable(f"it sends {kind}. Give its MJPEG or its rtsp:// address.")
            picture = None
            for picture in jpeg.pictures(iter(lambda: response.read1(1 << 18), b"")):
                yield picture
        if not picture:
            raise Unreadable(f"its answer ({kind}) holds no JPEG. Check the stream's path.")
        if kind != "image/jpeg":
            return
        time.sleep(max(due_s - time.monotonic(), 0))


class _DigestOnce(urllib.request.HTTPDigestAuthHandler):
    """The standard one tries a wrong password six times, which is enough to lock the account."""

    def http_error_401(self, request: urllib.request.Request, *response: Any) -> Any:
        if request.has_header("Authorization"):
            raise LoginRefused
        return super().http_error_401(request, *response)

    def get_algorithm_impls(self, algorithm: str) -> Any:
        """The standard one knows no SHA-256."""
        if algorithm.upper() != "SHA-256":
            return super().get_algorithm_impls(algorithm)

        def digest(*parts: str) -> str:
            return hashlib.sha256(":".join(parts).encode()).hexdigest()

        return digest, digest


def _opener(url: DeviceUrl) -> urllib.request.OpenerDirector:
    """Goes through no proxy, and gives the password to this camera alone, wherever it redirects to."""
    logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    logins.add_password(None, str(url), url.user, url.password)
    handlers = [_DigestOnce(logins), urllib.request.HTTPBasicAuthHandler(logins)] if url.user else []
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers)
