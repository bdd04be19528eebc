"""A camera's ONVIF PTZ service, as plain blocking calls."""

import asyncio
import math
import re
import threading
import time
from collections.abc import Awaitable
from concurrent.futures import Future, as_completed
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError, needs_extra
from oculo.messages.motor import Pose
from oculo_motor.driver import LONGEST_REPLY_S, Wait

with needs_extra("onvif"):
    import aiohttp
    import onvif
    from onvif.util import stringify_onvif_error
    from onvif.zeep_aiohttp import AIOHTTPTransport
    from zeep import Plugin
    from zeep.exceptions import Error as SoapError
    from zeep.exceptions import Fault

REPLY_S = 2 * LONGEST_REPLY_S
"""A Digest challenge takes a round trip of its own."""
CONNECT_S = 30.0
"""It includes parsing ONVIF's schemas, which is slow on a small board."""
SLOW_S = 0.25
GLANCE_S = 0.02
RETRIES_S = (0.1, 0.3)
"""The pauses before a call that met a passing fault is tried again."""

_LASTING = re.compile(r"not ?(supported|implemented)|invalid|no ?such", re.IGNORECASE)


class Refused(OculoError):
    """The camera is there, and did not do this."""

    def __init__(self, message: str, *, lasting: bool) -> None:
        super().__init__(message)
        self.lasting = lasting
        """Whether it never will, by its own account."""


class OnvifLoginRefused(OculoError):
    pass


class PtzStatus(NamedTuple):
    position: Pose | None
    moving: bool
    zoom: float | None = None
    zooming: bool = False


class Space(NamedTuple):
    """The numbers in which a camera tells its position: -1 to 1, or else its steps or degrees."""

    uri: str | None = None
    low: Pose = (-1, -1)
    high: Pose = (1, 1)

    @property
    def span(self) -> float:
        """Of the pan."""
        return self.high[0] - self.low[0]

    @property
    def probe(self) -> float:
        return max(self.span, self.high[1] - self.low[1], 2) / 100

    @property
    def tolerance(self) -> float:
        """About a tenth of a degree."""
        return self.probe / 40

    def holds(self, position: Pose) -> bool:
        ranges = zip(self.low, position, self.high, strict=True)
        return all(low - self.probe <= value <= high + self.probe for low, value, high in ranges)

    def share(self, one: Pose, other: Pose) -> float:
        """How far apart two positions are, where the whole range is 2, and the pan may wrap round."""
        pan = abs(one[0] - other[0])
        return 2 * max(min(pan, self.span - pan), abs(one[1] - other[1])) / (100 * self.probe)


class ZoomOffer(NamedTuple):
    absolute: bool
    continuous: bool
    uri: str | None
    ends: tuple[float, float]


class Offer(NamedTuple):
    """What a camera claims that it can do."""

    absolute: bool
    relative: bool
    continuous: bool
    space: Space
    zoom: ZoomOffer
    answer_s: float
    """How long it was found to take to answer."""


def zoom_vector(zoom: float, space: str | None = None) -> dict[str, dict[str, Any]]:
    return {"Zoom": {"x": round(zoom, 4), "space": space}}


def vector(pan_tilt: Pose, space: str | None = None) -> dict[str, dict[str, Any]]:
    # Four places keep exponents out of the XML, where some cameras can't read them.
    return {"PanTilt": {"x": round(pan_tilt[0], 4), "y": round(pan_tilt[1], 4), "space": space}}


def answered(answer: Future[Any], timeout_s: float) -> bool:
    with suppress(TimeoutError):
        answer.exception(timeout_s)
    return answer.done()


class _Camera(onvif.ONVIFCamera):  # type: ignore[misc]
    http: aiohttp.ClientSession

    async def create_onvif_service(self, *arguments: Any, **options: Any) -> Any:
        """The library's own transport knows no Digest, and repeats a request if the line drops."""
        service = await super().create_onvif_service(*arguments, **options)
        if service.transport.session is not self.http:
            service.transport = AIOHTTPTransport(session=self.http, verify_ssl=False)
            await service.setup()
        return service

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
        self._thread = threading.Thread(target=self._loop.run_forever, name="onvif", daemon=True)
        self._thread.start()
        self._closers: list[Any] = []
        self._tells_status = True
        self.latest_position: Pose | None = None
        self.queue_s = 0.0
        """How long a request waits behind another, in a slow camera that takes one at a time."""

    def open(self, profile: str | None) -> Offer:
        """Logs in by the camera's own clock."""
        configuration = self._start(self._open(profile), CONNECT_S).result()
        try:
            told = _field(self.call("GetStatus"), "Position")
        except Refused:
            told, self._tells_status = None, False
        spaces = None
        asked_s = time.monotonic()
        with suppress(Refused):
            options = self.call("GetConfigurationOptions", ConfigurationToken=configuration.token)
            spaces = _field(options, "Spaces")
        default = configuration.DefaultAbsolutePantTiltPositionSpace  # ONVIF's spelling.
        if time.monotonic() - asked_s > SLOW_S:
            answer_s, self.queue_s = self._time_two_at_once()
        else:
            answer_s = time.monotonic() - asked_s
        return Offer(
            absolute=bool(default),
            relative=bool(configuration.DefaultRelativePanTiltTranslationSpace),
            continuous=bool(configuration.DefaultContinuousPanTiltVelocitySpace),
            space=_space(
                _field(spaces, "AbsolutePanTiltPositionSpace") or [],
                _field(told, "PanTilt", "space") or default,
            ),
            zoom=_zoom_offer(configuration, spaces, _field(told, "Zoom", "space")),
            answer_s=answer_s,
        )

    def send(self, operation: str, **parameters: Any) -> Future[Any]:
        """Its result raises Refused or OnvifLoginRefused for a SOAP fault, and OSError for silence."""
        method = getattr(self._ptz, operation if self._url.user else f"authless_{operation}")
        token = {} if "ConfigurationToken" in parameters else {"ProfileToken": self._token}
        return self._start(method(token | parameters), REPLY_S)

    def call(self, operation: str, wait: Wait = time.sleep, **parameters: Any) -> Any:
        """Tries again after a passing fault. The camera did nothing then, so no move is made twice."""
        wait(0)
        for pause_s in RETRIES_S:
            try:
                return self.send(operation, **parameters).result()
            except Refused as refusal:
                if refusal.lasting:
                    raise
            wait(pause_s)
        return self.send(operation, **parameters).result()

    def status(self) -> PtzStatus:
        try:
            status = self.call("GetStatus") if self._tells_status else self.send("GetStatus").result()
        except Refused:
            return PtzStatus(None, moving=False)
        return self._parse(status)

    def glance(self, wait: Wait) -> PtzStatus:
        """As `status`, but it asks once, and gives up when `wait` raises."""
        answer = self.send("GetStatus")
        while not answered(answer, GLANCE_S):
            wait(0)
        try:
            return self._parse(answer.result())
        except Refused:
            return PtzStatus(None, moving=False)

    def halt(self, zoom: bool = False) -> None:
        """Of pan and tilt, or else of the zoom."""
        try:
            self.send("Stop", PanTilt=not zoom, Zoom=zoom).result()
        except Refused as refusal:
            try:
                self.call("ContinuousMove", Velocity=zoom_vector(0) if zoom else vector((0, 0)))
            except Refused:
                if refusal.lasting:
                    raise
                self.call("Stop", PanTilt=not zoom, Zoom=zoom)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _parse(self, status: Any) -> PtzStatus:
        place = _field(status, "Position", "PanTilt")
        x, y = _field(place, "x"), _field(place, "y")
        self.latest_position = None if x is None or y is None else (x, y)
        moving, zooming = (
            str(_field(status, "MoveStatus", part)).upper() == "MOVING" for part in ("PanTilt", "Zoom")
        )
        return PtzStatus(self.latest_position, moving, _field(status, "Position", "Zoom", "x"), zooming)

    def _time_two_at_once(self) -> tuple[float, float]:
        """How long the first of two requests takes, and how much longer the second."""
        asked_s, answers = time.monotonic(), [self.send("GetStatus") for _ in range(2)]
        first_s, second_s = (time.monotonic() - asked_s for _ in as_completed(answers))
        return first_s, second_s - first_s if second_s > 1.5 * first_s else 0.0

    async def _close(self) -> None:
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait([task], timeout=REPLY_S)  # It may be a Stop.
        for closer in self._closers:
            await closer.close()

    async def _open(self, wanted: str | None) -> Any:
        url = self._url
        async with asyncio.timeout(LONGEST_REPLY_S):  # Finds an absent camera quickly.
            (await asyncio.open_connection(url.host, url.port or 80))[1].close()
        camera = _Camera(url.host, url.port or 80, url.user, url.password, no_cache=True, adjust_time=True)
        camera.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True, ssl=False),
            middlewares=[aiohttp.DigestAuthMiddleware(url.user, url.password)] if url.user else [],
        )
        self._closers += [camera, camera.http]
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
        for client in (self._ptz.zeep_client, self._ptz.zeep_client_authless):
            client.plugins.append(_Lenient())
        return chosen[0].PTZConfiguration

    def _start(self, work: Awaitable[Any], timeout_s: float) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(self._explained(work, timeout_s), self._loop)

    async def _explained(self, work: Awaitable[Any], timeout_s: float) -> Any:
        try:
            return await asyncio.wait_for(work, timeout_s)
        except TimeoutError:
            raise TimeoutError("timed out") from None
        except aiohttp.ClientError as error:
            raise ConnectionError(type(error).__name__) from None
        except (SoapError, onvif.ONVIFError) as error:
            reason = " ".join(stringify_onvif_error(error).split())[:200]
            if re.search(r"authori[sz]|authenticat|status 40[13]", reason, re.IGNORECASE):
                raise OnvifLoginRefused(
                    f"The camera at {self._url} refuses the login. Check the user and the password; many "
                    "cameras keep ONVIF users apart from others."
                ) from None
            # An answer that is no SOAP fault does not say that nothing was done, so it is not tried again.
            lasting = not isinstance(error, Fault) or bool(_LASTING.search(reason))
            raise Refused(
                f"The camera at {self._url} answers: {reason}. Check its ONVIF port.", lasting=lasting
            ) from None


def _space(listed: list[Any], uri: str | None) -> Space:
    """The one of that name. A camera that lists none gets no name, and is taken to use -1 to 1."""
    for each in listed:
        ends = [_field(each, axis, end) for end in ("Min", "Max") for axis in ("XRange", "YRange")]
        if uri == each.URI and all(isinstance(end, float) and math.isfinite(end) for end in ends):
            left, bottom, right, top = ends
            if left < right and bottom < top:
                return Space(uri, (left, bottom), (right, top))
    return Space()


def _zoom_offer(configuration: Any, spaces: Any, told_uri: str | None) -> ZoomOffer:
    """A camera that lists no range for its zoom is taken to use 0 to 1."""
    default = configuration.DefaultAbsoluteZoomPositionSpace
    offer = ZoomOffer(bool(default), bool(configuration.DefaultContinuousZoomVelocitySpace), None, (0, 1))
    for each in _field(spaces, "AbsoluteZoomPositionSpace") or []:
        low, high = (_field(each, "XRange", end) for end in ("Min", "Max"))
        sound = all(isinstance(end, float) and math.isfinite(end) for end in (low, high)) and low < high
        if sound and (told_uri or default) in (None, each.URI):
            return offer._replace(uri=each.URI, ends=(low, high))
    return offer


def _field(element: Any, *names: str) -> Any:
    with suppress(AttributeError):
        for name in names:
            element = getattr(element, name)
        return element
    return None
