"""Frigate's and Home Assistant's ONVIF calls, in their order, through the library that both of them use."""

import asyncio
import functools
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onvif
import xmlschema
import zeep
from lxml import etree

from oculo import connect
from oculo_sim import device
from tests.harness.system import system
from tests.harness.waiting import until

WSDL = Path(onvif.__file__).parent / "wsdl"
SERVICES = ["broker", "camera", "motor", "learner", "onvif"]


@contextmanager
def served(home, head, motor_url=None):
    """Real processes, with a simulated head behind the ONVIF server. Yields a client, and the supervisor."""
    with (
        device.serving(head) as camera,
        system(
            home,
            SERVICES,
            camera=camera.camera_url,
            motor=motor_url or camera.motor_url,
            onvif_listen="127.0.0.1:0",
        ) as (_, supervisor),
        connect(home=home) as client,
    ):
        until(lambda: client.status().ready)
        yield client, supervisor


@functools.cache
def _schema():
    """ONVIF's own, from the client library. Its wildcards need XSD 1.1."""
    schema = xmlschema.XMLSchema11(str(WSDL / "onvif.xsd"), validation="lax", allow="local", build=False)
    for name in ("devicemgmt", "media", "ptz"):
        inner = etree.parse(WSDL / f"{name}.wsdl").find(".//{http://www.w3.org/2001/XMLSchema}schema")
        schema.add_schema(etree.tostring(inner).decode(), base_url=str(WSDL))
    with warnings.catch_warnings(action="ignore"):
        schema.build()
    return schema


def validate(envelope):
    if not (content := envelope.find("{*}Body/*")).tag.endswith("}Fault"):
        _schema().maps.elements[content.tag].validate(content)


class _Replies(zeep.Plugin):
    def __init__(self):
        self.envelopes = []

    def ingress(self, envelope, http_headers, operation):
        self.envelopes.append(envelope)
        return envelope, http_headers


class Moved(NamedTuple):
    seconds: float
    """From the request until the first IDLE."""
    first_poll: str
    polls_s: list[float]


class OnvifClient:
    """On leaving its `with` block, every reply that it got is checked against the schemas."""

    def __init__(self, login, **options):
        self._runner, self._replies = asyncio.Runner(), _Replies()

        async def create():
            address = login.host, login.port, login.user, login.password
            return onvif.ONVIFCamera(*address, wsdl_dir=str(WSDL), no_cache=True, **options)

        self.camera = self.run(create())

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.run(self.camera.close())
        self._runner.close()
        for envelope in () if failure else self._replies.envelopes:
            validate(envelope)

    def run(self, call):
        return self._runner.run(call)

    def connect(self):
        self.run(self.camera.update_xaddrs())
        self.device, self.media, self.ptz = services = [
            self.run(getattr(self.camera, f"create_{name}_service")())
            for name in ("devicemgmt", "media", "ptz")
        ]
        for service in services:
            service.zeep_client.plugins.append(self._replies)

    def call(self, operation, **arguments):
        return self.run(getattr(self.ptz, operation)({"ProfileToken": self.profile.token, **arguments}))

    def status(self):
        return self.call("GetStatus")

    def until_idle(self, operation, **arguments):
        """It polls back to back, as Frigate does."""
        began_s, words, polls_s = time.monotonic(), [], []
        self.call(operation, **arguments)
        while words[-1:] != ["IDLE"]:
            asked_s = time.monotonic()
            words.append(self.status().MoveStatus.PanTilt)
            polls_s.append(time.monotonic() - asked_s)
            assert asked_s < began_s + 120, "it never said IDLE"
        return Moved(time.monotonic() - began_s, words[0], polls_s)


class Frigate(OnvifClient):
    def set_up(self):
        self.connect()
        self.profile = next(
            profile
            for profile in self.run(self.media.GetProfiles())
            if profile.VideoEncoderConfiguration
            and profile.PTZConfiguration.DefaultContinuousPanTiltVelocitySpace
            and profile.PTZConfiguration.DefaultRelativePanTiltTranslationSpace
        )
        self.run(self.media.GetVideoSources())
        token = {"ConfigurationToken": self.profile.PTZConfiguration.token}
        self.spaces = self.run(self.ptz.GetConfigurationOptions(token)).Spaces
        self.fov = next(
            s for s in self.spaces.RelativePanTiltTranslationSpace if "TranslationSpaceFov" in s.URI
        )
        assert self.status().Position.PanTilt is not None
        self.presets = {preset.Name.lower(): preset.token for preset in self.call("GetPresets")}
        self.capabilities = zeep.helpers.serialize_object(self.run(self.ptz.GetServiceCapabilities()))
        return self

    def move(self, x, y, zoom=None):
        ranges = [(each.Min, each.Max) for each in (self.fov.XRange, self.fov.YRange)]
        x, y = (float(np.interp(share, (-1, 1), ends)) for share, ends in zip((x, y), ranges, strict=True))
        translation = {"PanTilt": {"x": x, "y": y, "space": self.fov.URI}}
        if zoom is not None:
            translation["Zoom"] = {"x": zoom, "space": self.spaces.RelativeZoomTranslationSpace[0].URI}
        return self.until_idle("RelativeMove", Translation=translation, Speed={"PanTilt": {"x": 1, "y": 1}})

    def centre(self, head, pixel):
        """Also gives how far from the centre that point truly was when the server said IDLE."""
        direction = head.direction_of(np.array(pixel))
        moved = self.move(
            2 * (pixel[0] + 0.5) / head.rig.width - 1, 1 - 2 * (pixel[1] + 0.5) / head.rig.height
        )
        return moved, head.miss_px(direction)

    def go_home(self):
        return self.until_idle("GotoPreset", PresetToken=self.presets["home"])

    def calibrate(self, steps=30):
        """Gives a and b of: a move's seconds = a + b * (|x| + |y|)."""
        shares, seconds = np.linspace(0, 1, steps), []
        for share in shares:
            seconds.append(self.move(share, share).seconds)
            self.go_home()
        return np.polyfit(2 * shares, seconds, 1)[::-1]


class HomeAssistant(OnvifClient):
    def set_up(self):
        self.connect()
        self.run(self.device.GetCapabilities({"Category": "All"}))
        self.clock = self.run(self.device.GetSystemDateAndTime())
        self.information = self.run(self.device.GetDeviceInformation())
        try:
            self.run(self.device.GetNetworkInterfaces())
        except zeep.exceptions.Fault as fault:
            if "not implemented" not in fault.message:
                raise
        self.has_snapshots = self.run(self.media.GetServiceCapabilities()).SnapshotUri
        profiles = self.run(self.media.GetProfiles())
        self.profile = next(each for each in profiles if each.VideoEncoderConfiguration.Encoding == "H264")
        self.presets = [preset.token for preset in self.call("GetPresets")]
        setup = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
        request = {"ProfileToken": self.profile.token, "StreamSetup": setup}
        self.stream_uri = self.run(self.media.GetStreamUri(request)).Uri
        return self
