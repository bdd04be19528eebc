"""ONVIF's PTZ service. Speeds of moves are ignored: each is made as fast as the head goes."""

from datetime import UTC, datetime
from typing import Any

from oculo.client import Head
from oculo.client.status import Status
from oculo.messages.learner import MOST_PRESETS, Arrived
from oculo_onvif import soap, spaces
from oculo_onvif.heads import on_thread
from oculo_onvif.operations import OnvifCall, Operations
from oculo_onvif.soap import Element, Fault, tptz, tt
from oculo_onvif.spaces import DEGREES

HOME = "home"

operations = Operations("tptz")


def _node(status: Status) -> Any:
    return tptz.PTZNode(
        tt.Name(status.head),
        tt.SupportedPTZSpaces(*spaces.listed(status)),
        tt.MaximumNumberOfPresets(MOST_PRESETS),
        tt.HomeSupported(True),
        token=status.head,
    )


@operations.add
async def get_service_capabilities(_: OnvifCall) -> list[Element]:
    return [tptz.Capabilities(MoveStatus=True, StatusPosition=True)]


@operations.add
async def get_nodes(call: OnvifCall) -> list[Element]:
    return [_node(status) for status in await call.heads.statuses()]


@operations.add
async def get_node(call: OnvifCall) -> list[Element]:
    return [_node(await (await call.head("NodeToken")).status())]


@operations.add
async def get_configurations(call: OnvifCall) -> list[Element]:
    return [spaces.configuration(tptz.PTZConfiguration, status) for status in await call.heads.statuses()]


@operations.add
async def get_configuration(call: OnvifCall) -> list[Element]:
    return [
        spaces.configuration(tptz.PTZConfiguration, await (await call.head("PTZConfigurationToken")).status())
    ]


@operations.add
async def get_configuration_options(call: OnvifCall) -> list[Element]:
    status = await (await call.head("ConfigurationToken")).status()
    timeouts = tt.PTZTimeout(tt.Min("PT0S"), tt.Max(f"PT{spaces.LONGEST_DRIVE_S}S"))
    return [tptz.PTZConfigurationOptions(tt.Spaces(*spaces.listed(status)), timeouts)]


@operations.add
async def get_status(call: OnvifCall) -> list[Element]:
    """A head that can't be reached is IDLE, with an error: Frigate would wait for ever on UNKNOWN."""
    status = await (ptz := await call.head()).status()
    word = "MOVING" if ptz.busy or status.moving else "IDLE"
    error = ptz.error or " ".join(status.faults)
    return [
        tptz.PTZStatus(
            spaces.position(status) if status.pose else None,
            tt.MoveStatus(tt.PanTilt(word), None if status.zoom is None else tt.Zoom(word)),
            tt.Error(soap.legal(error)) if error else None,
            tt.UtcTime(datetime.now(UTC).isoformat()),
        )
    ]


@operations.add
async def relative_move(call: OnvifCall) -> None:
    turn = spaces.read(call.arguments, "Translation", spaces.PICTURE, spaces.TRANSLATION)
    zoom = spaces.read(call.arguments, "Translation", spaces.ZOOM_TRANSLATION)
    (space, x, y), closer = turn or (spaces.PICTURE, 0, 0), zoom.x if zoom else 0

    def move(head: Head) -> Arrived:
        if space is spaces.PICTURE:
            return head.shift(x, y, closer)
        arrived = head.move(DEGREES * x, DEGREES * y)
        return head.shift(0, 0, closer) if closer else arrived

    await (await call.head()).begin(move)


@operations.add
async def absolute_move(call: OnvifCall) -> None:
    turn = spaces.read(call.arguments, "Position", spaces.POSITION)
    zoom = spaces.read(call.arguments, "Position", spaces.ZOOM_POSITION)

    def move(head: Head) -> Arrived:
        arrived = head.move(DEGREES * turn.x, DEGREES * turn.y, to=True) if turn else head.shift(0, 0)
        # Some clients always name a zoom, even for a head that has none.
        return head.zoom_to(zoom.x) if zoom and (zoom.x or arrived.zoom) else arrived

    await (await call.head()).begin(move)


@operations.add
async def continuous_move(call: OnvifCall) -> None:
    turn = spaces.read(call.arguments, "Velocity", spaces.VELOCITY)
    zoom = spaces.read(call.arguments, "Velocity", spaces.ZOOM_VELOCITY)
    asked = soap.value(soap.DURATION, soap.text(call.arguments, "Timeout") or "PT0S", "Timeout")
    if not 0 <= (lasts_s := asked.total_seconds() or spaces.DEAD_MAN_S) <= spaces.LONGEST_DRIVE_S:
        raise Fault(
            f"A Timeout is at most {spaces.LONGEST_DRIVE_S} s.", "InvalidArgVal", "TimeoutNotSupported"
        )
    speeds = ({"pan": turn.x, "tilt": turn.y} if turn else {}) | ({"zoom": zoom.x} if zoom else {})
    await (await call.head()).drive(lasts_s, **speeds)


@operations.add
async def stop(call: OnvifCall) -> None:
    turn, zoom = (
        soap.value(soap.FLAG, soap.text(call.arguments, part) or "true", part) for part in ("PanTilt", "Zoom")
    )
    await (await call.head()).stop(**dict.fromkeys(["pan", "tilt"] * turn + ["zoom"] * zoom, 0.0))


@operations.add
async def get_presets(call: OnvifCall) -> list[Element]:
    """A preset's name is its token. Home is always among them, since Frigate never makes one."""
    names = [soap.legal(preset.name) for preset in await on_thread((await call.head()).head.presets)]
    unsaved = [HOME] * (HOME not in map(str.casefold, names))
    return [tptz.Preset(tt.Name(name), token=name) for name in unsaved + names]


@operations.add
async def goto_preset(call: OnvifCall) -> None:
    name = soap.text(call.arguments, "PresetToken")
    await (await call.head()).begin(lambda head: head.go_to_preset(name))


@operations.add
async def set_preset(call: OnvifCall) -> list[Element]:
    """With a token it saves over that preset, which keeps its name."""
    head = (await call.head()).head
    name = soap.text(call.arguments, "PresetToken") or soap.text(call.arguments, "PresetName")
    name = name or f"Preset {datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
    await on_thread(lambda: head.save_preset(name))
    return [tptz.PresetToken(name)]


@operations.add
async def remove_preset(call: OnvifCall) -> None:
    head, name = (await call.head()).head, soap.text(call.arguments, "PresetToken")
    await on_thread(lambda: head.delete_preset(name))


@operations.add
async def goto_home_position(call: OnvifCall) -> None:
    await (await call.head()).begin(Head.home)


@operations.add
async def set_home_position(call: OnvifCall) -> None:
    head = (await call.head()).head
    await on_thread(lambda: head.save_preset(HOME))
