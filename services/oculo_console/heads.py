"""The routes that show a head."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Path, Query, Response

from oculo.bus.connection import Bus
from oculo.client import Head
from oculo.client.status import Status
from oculo.errors import Code, OculoError
from oculo.messages.base import Name
from oculo.messages.broker import ListServices, ServiceInfo
from oculo.messages.camera import Detections, DetectorName
from oculo.messages.learner import Preset
from oculo.messages.onvif import OnvifLogin
from oculo_console.routing import Lane, TheBus, TheSettings, api_router

MAX_READS = 96
"""In progress at once."""
HEADS_TOLD = 10

router = api_router("Watching", "/heads")
reads = Lane(MAX_READS)


async def _head(
    head: Annotated[Name, Path(examples=["default"])], bus: TheBus, settings: TheSettings
) -> AsyncIterator[Head]:
    """Tells a mistyped name from a head whose services are away."""
    try:
        yield Head(bus, settings).for_head(head)
    except OculoError as error:
        if error.code == Code.UNAVAILABLE and head not in (known := await list_heads(bus)):
            others = f" Oculo knows: {', '.join(known[:HEADS_TOLD])}." if known else ""
            raise OculoError(f"There is no head '{head}'.{others}", Code.NOT_FOUND) from None
        raise


TheHead = Annotated[Head, Depends(_head)]


async def first_head(bus: Bus) -> str:
    """The head to show when none is named: a live one, and by preference the console's own."""
    try:
        live = {info.head for info in await _services(bus) if info.head and info.alive}
    except OculoError:
        live = set()
    return bus.head if bus.head in live or not live else min(live)


async def _services(bus: Bus) -> list[ServiceInfo]:
    return (await reads.run(lambda: bus.call(ListServices(), timeout_s=1))).services


@router.get("")
async def list_heads(bus: TheBus) -> list[str]:
    """The name of each head whose camera or motor has connected."""
    return sorted({info.head for info in await _services(bus) if info.head})


@router.get("/{head}/status", response_model_exclude={"console_url"})
async def status(head: TheHead) -> Status:
    """As `oculo status --json`, less the console's address, which holds the token."""
    return await reads.run(head.status)


@router.get("/{head}/frame", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def frame(
    head: TheHead,
    max_width: Annotated[int | None, Query(ge=16, le=2**16)] = None,
    after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    """The newest frame, or one newer than `after`.

    The header `Oculo-Frame` has its number, and the width and height in which pixels are counted.
    """
    seen = await reads.run(lambda: head.frame(after, max_width))
    about = {"Oculo-Frame": seen.model_dump_json(include={"number", "width", "height"})}
    return Response(seen.jpeg, media_type="image/jpeg", headers=about)


@router.get("/{head}/detections", response_model_exclude={"targets": {"__all__": {"appearance"}}})
async def detections(head: TheHead, detector: DetectorName) -> Detections:
    """What a detector finds now. Nothing moves."""
    return await reads.run(lambda: head.detect(detector))


@router.get("/{head}/presets")
async def list_presets(head: TheHead) -> list[Preset]:
    """The saved views, in the order of their names."""
    return await reads.run(head.presets)


@router.get("/{head}/onvif")
async def onvif_login(head: TheHead) -> OnvifLogin:
    """As `oculo onvif --json`. The head's name is its profile's token."""
    return await reads.run(head.onvif)
