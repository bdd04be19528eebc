"""A camera's ONVIF PTZ service, as plain blocking calls."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError, needs_extra
from oculo.messages.motor import Pose

with needs_extra("onvif"):
    import aiohttp
    import onvif
    from onvif.util import stringify_onvif_error
    from onvif.zeep_aiohttp import AIOHTTPTransport
    from zeep import Plugin
    from zeep.exceptions import Error as SoapError

REPLY_S = 2.0
CONNECT_S = 20.0
"""It includes parsing ONVIF's schemas, which is slow on a small board."""


class Refused(OculoError):
    """The camera is there, and will not do this."""


class OnvifLoginRefused(OculoError):
    pass


class PtzStatus(NamedTuple):
    position: Pose | None
    moving: bool


class _Camera(onvif.ONVIFCamera):  # type: ignore[misc]
    def rewrite_url(self, url: str | None) -> str | None:
        """Keeps to the host that the user named: behind a router, a camera gives its private address."""
        self.nat_override = urlsplit(url or "").hostname != self.host.lower()
        return super().rewrite_url(url)  # type: ignore[no-any-return]


class _Lenient(Plugin):
    """Some cameras use XML prefixes that they never declare. Without those, the reply can be read."""

    def ingress(self, envelope: Any, http_headers: Any, operation: Any) -> tuple[Any, Any]:
        for element in envelope.iter("*"):
            if ":" in (name := element.tag.rpartition("}")[2]):
                element.tag = name.partition(":")[2]
        return envelope, http_headers


class OnvifSession:
    def __init__(self, url: DeviceUrl) -> None:
        self._url = url
        self._loop = asyncio.new_event_loop()
        self._closers: list[Any] = []

    def open(self, profile: str | None) -> Any:
        """Logs in by the camera's own clock, and gives the profile's PTZConfiguration."""
        return self._run(self._open(profile), CONNECT_S)

    def call(self, operation: str, **parameters: Any) -> Any:
        """Raises Refused or OnvifLoginRefused for a SOAP fault, and OSError for silence."""
        method = getattr(self._ptz, operation if self._url.user else f"authless_{operation}")
        return self._run(method({"ProfileToken": self._token, **parameters}), REPLY_S)

    def status(self) -> PtzStatus:
        try:
            status = self.call("GetStatus")
        except Refused:
            return PtzStatus(None, moving=False)
        place = _field(status, "Position", "PanTilt")
        x, y = _field(place, "x"), _field(place, "y")
        moving = str(_field(status, "MoveStatus", "PanTilt")).upper() == "MOVING"
        return PtzStatus(None if x is None or y is None else (x, y), moving)

    def close(self) -> None:
        for closer in self._closers:
            self._loop.run_until_complete(closer.close())
        self._loop.close()

    async def _open(self, wanted: str | None) -> Any:
        url = self._url
        async with asyncio.timeout(REPLY_S):  # Finds an absent camera quickly.
            (await asyncio.open_connection(url.host, url.port or 80))[1].close()
        camera = _Camera(url.host, url.port or 80, url.user, url.password, no_cache=True, adjust_time=True)
        self._closers.append(camera)
        try:
            await camera.update_xaddrs()
        except (AttributeError, ValueError):  # It tells no time, or an impossible one.
            camera.adjust_time = False
            await camera.update_xaddrs()
        profiles = await (await camera.create_media_service()).GetProfiles()
        movable = [profile for profile in profiles or [] if profile.PTZConfiguration]
        chosen = [profile for profile in movable if wanted in (None, profile.token, profile.Name)]
        if not chosen:
            names = ", ".join(str(profile.token) for profile in movable)
            raise OculoError(
                f"The camera at {url} has no such profile. Give profile= one of: {names}."
                if movable
                else f"The camera at {url} has no profile with pan and tilt. Turn on PTZ in its settings."
            )
        self._token = chosen[0].token
        self._ptz = await camera.create_ptz_service()
        # The library's own transport sends a request again if the line drops, which could move twice.
        once = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True, ssl=False))
        self._closers.append(once)
        self._ptz.transport = AIOHTTPTransport(session=once, verify_ssl=False)
        await self._ptz.setup()
        for client in (self._ptz.zeep_client, self._ptz.zeep_client_authless):
            client.plugins.append(_Lenient())
        return chosen[0].PTZConfiguration

    def _run(self, work: Awaitable[Any], timeout_s: float) -> Any:
        try:
            return self._loop.run_until_complete(asyncio.wait_for(work, timeout_s))
        except TimeoutError:
            raise TimeoutError("timed out") from None
        except aiohttp.ClientError as error:
            raise ConnectionError(type(error).__name__) from None
        except (SoapError, onvif.ONVIFError) as error:
            reason = " ".join(stringify_onvif_error(error).split())[:200]
            if re.search(r"authori[sz]|authenticat|status 40[13]", reason, re.IGNORECASE):
                raise OnvifLoginRefused(
                    f"The camera at {self._url} refuses the login. Check the user and the password; many "
                    "cameras keep ONVIF users apart from others, and must allow WS-UsernameToken."
                ) from None
            raise Refused(f"The camera at {self._url} answers: {reason}. Check its ONVIF port.") from None


def _field(element: Any, *names: str) -> Any:
    with suppress(AttributeError):
        for name in names:
            element = getattr(element, name)
        return element
    return None
