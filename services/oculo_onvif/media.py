"""ONVIF's media service: a profile for each head, and where its pictures are."""

from typing import Any

from oculo.client.status import Status
from oculo_onvif import spaces
from oculo_onvif.operations import OnvifCall, Operations
from oculo_onvif.soap import Element, trt, tt

USUAL_SIZE = 640, 480
"""For a head whose camera has yet to send a frame."""

operations = Operations("trt")


def _resolution(status: Status) -> Any:
    width, height = status.size or USUAL_SIZE
    return tt.Resolution(tt.Width(width), tt.Height(height))


def _profile(maker: Any, status: Status) -> Any:
    """The encoding is always H264, since Home Assistant ignores any other profile."""
    name, (width, height) = status.head, status.size or USUAL_SIZE
    nowhere = tt.Address(tt.Type("IPv4"), tt.IPv4Address("0.0.0.0"))
    source = tt.SourceToken(name), tt.Bounds(x=0, y=0, width=width, height=height)
    encoder = (
        tt.Encoding("H264"),
        _resolution(status),
        tt.Quality(1),
        tt.Multicast(nowhere, tt.Port(0), tt.TTL(0), tt.AutoStart(False)),
        tt.SessionTimeout("PT60S"),
    )
    return maker(
        tt.Name(name),
        tt.VideoSourceConfiguration(tt.Name(name), tt.UseCount(1), *source, token=name),
        tt.VideoEncoderConfiguration(tt.Name(name), tt.UseCount(1), *encoder, token=name),
        spaces.configuration(tt.PTZConfiguration, status),
        token=name,
        fixed=True,
    )


def _media_uri(uri: str) -> list[Element]:
    lasting = tt.InvalidAfterConnect(False), tt.InvalidAfterReboot(False), tt.Timeout("PT0S")
    return [trt.MediaUri(tt.Uri(uri), *lasting)]


@operations.add
async def get_service_capabilities(_: OnvifCall) -> list[Element]:
    return [trt.Capabilities(trt.ProfileCapabilities(), trt.StreamingCapabilities(), SnapshotUri=True)]


@operations.add
async def get_profiles(call: OnvifCall) -> list[Element]:
    return [_profile(trt.Profiles, status) for status in await call.heads.statuses()]


@operations.add
async def get_profile(call: OnvifCall) -> list[Element]:
    return [_profile(trt.Profile, await (await call.head()).status())]


@operations.add
async def get_video_sources(call: OnvifCall) -> list[Element]:
    return [
        trt.VideoSources(tt.Framerate(round(status.fps or 0)), _resolution(status), token=status.head)
        for status in await call.heads.statuses()
    ]


@operations.add
async def get_stream_uri(call: OnvifCall) -> list[Element]:
    status = await (await call.head()).status()
    return _media_uri(status.stream_url or f"{call.origin}/pictures/{status.head}/stream.mjpg")


@operations.add
async def get_snapshot_uri(call: OnvifCall) -> list[Element]:
    return _media_uri(f"{call.origin}/pictures/{(await call.head()).head.name}/snapshot.jpg")
