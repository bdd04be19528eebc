"""An ONVIF camera, SOAP message by SOAP message, with the faults that real ones have."""

import base64
import hashlib
import threading
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import numpy as np

from oculo_sim.head import SimulatedHead
from tests.harness.fakes import digest
from tests.harness.fakes.wires import in_background

USER, PASSWORD = "admin", "s3cr/t@#&"
ABSOLUTE, RELATIVE, CONTINUOUS = ALL = "AbsoluteMove", "RelativeMove", "ContinuousMove"
PULSE_DEG_S = 50

_SPACES = {
    ABSOLUTE: "DefaultAbsolutePantTiltPositionSpace",
    RELATIVE: "DefaultRelativePanTiltTranslationSpace",
    CONTINUOUS: "DefaultContinuousPanTiltVelocitySpace",
}
_ZOOM_SPACES = {
    ABSOLUTE: "DefaultAbsoluteZoomPositionSpace",
    CONTINUOUS: "DefaultContinuousZoomVelocitySpace",
}
_SERVICES = {"tds": "ver10/device", "trt": "ver10/media", "ptz": "ver20/ptz"}
_ENVELOPE = (
    '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
    'xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:ter="http://www.onvif.org/ver10/error" '
    + " ".join(f'xmlns:{prefix}="http://www.onvif.org/{path}/wsdl"' for prefix, path in _SERVICES.items())
    + "><s:Body>{}</s:Body></s:Envelope>"
)


class Fault(Exception):
    pass


@dataclass
class Camera:
    head: SimulatedHead
    advertises: tuple = ALL
    ignores: tuple = ()
    """Answered as if all were well."""
    refuses: tuple = ()
    hangs_up_after: tuple = ()
    tells_position: bool = True
    tells_only_on_arrival: bool = False
    always_moving: bool = False
    heeds_speed: bool = False
    timeouts: str = "obeys"
    """Or "ignores", or "refuses"."""
    backwards: bool = False
    """A positive velocity lowers its position."""
    jitter: float = 0.0
    """The standard deviation of how far a pulse goes, as a share."""
    answer_s: float = 0.0
    """How long it takes to answer."""
    one_at_a_time: bool = False
    """A request waits until the last has been answered."""
    false_position: tuple | None = None
    """What it tells, wherever it is."""
    relative_runs_on: bool = False
    stop_cancels: bool = False
    """A Stop acts at once, and so drops a move that the head has yet to start."""
    scale: float = 1.0
    """Its position at the end of the travel."""
    lists_space: bool = True
    zoom_ends: tuple = (0, 1)
    wraps: bool = False
    """Its pan has no end stops, but AbsoluteMove never crosses the seam. Give the rig a wide travel."""
    digest: str | None = None
    """The algorithm, if it takes only HTTP Digest."""
    passing_faults: dict = field(default_factory=dict)
    """How many more times each operation fails."""
    clock_error: timedelta = timedelta()
    heard: list = field(default_factory=list)
    wrong_logins: int = 0

    def __post_init__(self):
        self._random = np.random.default_rng(0)
        self._told, self._told_zoom = np.zeros(2), 0.0
        self._timeout = threading.Timer(0, int)

    def answer(self, envelope):
        request = envelope.find("{*}Body")[0]
        name = request.tag.partition("}")[2]
        if name != "GetSystemDateAndTime" and not self.digest:
            self._check_login(envelope)
        self.heard.append(name)
        if name in self.refuses or not hasattr(self, name):
            raise Fault("ActionNotSupported")
        if self.passing_faults.get(name):
            self.passing_faults[name] -= 1
            raise Fault("NoStatus")
        prefix = next(prefix for prefix, path in _SERVICES.items() if path in request.tag)
        content = "" if name in self.ignores else getattr(self, name)(request) or ""
        return f"<{prefix}:{name}Response>{content}</{prefix}:{name}Response>"

    def GetSystemDateAndTime(self, _):
        return (datetime.now(UTC) + self.clock_error).strftime(
            "<tds:SystemDateAndTime><tt:DateTimeType>Manual</tt:DateTimeType>"
            "<tt:DaylightSavings>false</tt:DaylightSavings><tt:UTCDateTime>"
            "<tt:Time><tt:Hour>%H</tt:Hour><tt:Minute>%M</tt:Minute><tt:Second>%S</tt:Second></tt:Time>"
            "<tt:Date><tt:Year>%Y</tt:Year><tt:Month>%m</tt:Month><tt:Day>%d</tt:Day></tt:Date>"
            "</tt:UTCDateTime></tds:SystemDateAndTime>"
        )

    def GetServices(self, _):
        """With an address at which nothing listens, as a camera behind a router gives."""
        return "".join(
            f"<tds:Service><tds:Namespace>http://www.onvif.org/{path}/wsdl</tds:Namespace>"
            f"<tds:XAddr>http://127.0.0.9:{self.port}/onvif/{prefix}</tds:XAddr></tds:Service>"
            for prefix, path in _SERVICES.items()
        )

    def GetProfiles(self, _):
        tables = [_SPACES, _ZOOM_SPACES] if self.head.rig.zoom > 1 else [_SPACES]
        names = [table[move] for move in self.advertises for table in tables if move in table]
        spaces = "".join(f"<tt:{name}>generic</tt:{name}>" for name in names)
        return (
            '<trt:Profiles token="still"><tt:Name>Still</tt:Name></trt:Profiles>'
            '<trt:Profiles token="main"><tt:Name>Main</tt:Name><tt:PTZConfiguration token="ptz">'
            f"<tt:Name>PTZ</tt:Name><tt:UseCount>1</tt:UseCount><tt:NodeToken>node</tt:NodeToken>{spaces}"
            "</tt:PTZConfiguration></trt:Profiles>"
        )

    def GetConfigurationOptions(self, request):
        assert request.findtext("{*}ConfigurationToken") == "ptz"
        end = self.scale if self.lists_space else 1
        ends = f"<tt:Min>{-end}</tt:Min><tt:Max>{end}</tt:Max>"
        zooms = "<tt:Min>{}</tt:Min><tt:Max>{}</tt:Max>".format(
            *self.zoom_ends if self.lists_space else (0, 1)
        )
        return (
            "<ptz:PTZConfigurationOptions><tt:Spaces><tt:AbsolutePanTiltPositionSpace><tt:URI>generic</tt:URI>"
            f"<tt:XRange>{ends}</tt:XRange><tt:YRange>{ends}</tt:YRange></tt:AbsolutePanTiltPositionSpace>"
            f"<tt:AbsoluteZoomPositionSpace><tt:URI>generic</tt:URI><tt:XRange>{zooms}</tt:XRange>"
            "</tt:AbsoluteZoomPositionSpace></tt:Spaces></ptz:PTZConfigurationOptions>"
        )

    @property
    def _unit_deg(self):
        return np.array((180, 45) if self.wraps else self.head.rig.travel_deg)

    def GetStatus(self, _):
        moving = self.head.remaining_s > 0
        if not (moving and self.tells_only_on_arrival):
            share = self.head.motor_deg / self._unit_deg
            self._told = self.false_position or self.scale * ((share + 1) % 2 - 1 if self.wraps else share)
            self._told_zoom = np.interp(self.head.zoom, (0, 1), self.zoom_ends)
        told = '<tt:PanTilt x="{:.5f}" y="{:.5f}"/>'.format(*self._told) * self.tells_position
        # Even with a fixed lens, as real ones do.
        told += f'<tt:Zoom x="{self._told_zoom:.5f}"/>' * self.head.rig.tells_zoom
        state = "MOVING" if moving or self.always_moving else "IDLE"
        return (
            f"<ptz:PTZStatus><tt:Position>{told}</tt:Position><tt:MoveStatus>"
            f"<tt:PanTilt>{state}</tt:PanTilt><tt:Zoom>{state}</tt:Zoom></tt:MoveStatus>"
            "<tt:UtcTime>2020-01-01T00:00:00Z</tt:UtcTime></ptz:PTZStatus>"
        )

    def AbsoluteMove(self, request):
        """With no space named, it takes -1 to 1."""
        if (zoom := request.find(".//{*}Zoom")) is not None:
            ends = self.zoom_ends if zoom.get("space") == "generic" else (0, 1)
            self.head.zoom_to(float(np.interp(float(zoom.get("x")), ends, (0, 1))))
            return
        scale = self.scale if request.find(".//{*}PanTilt").get("space") == "generic" else 1
        turns_deg = 360 * round(self.head.motor_deg[0] / 360) * self.wraps
        self.head.go(np.clip(_vector(request) / scale, -1, 1) * self._unit_deg + (turns_deg, 0))

    def RelativeMove(self, request):
        """On another scale than its positions."""
        if self.relative_runs_on:
            self.ContinuousMove(request)
        else:
            self.head.go(self.head.motor_deg + 1.7 * _vector(request) * self._unit_deg)

    def ContinuousMove(self, request):
        timeout = request.findtext("{*}Timeout")
        if timeout and self.timeouts == "refuses":
            raise Fault("InvalidArgVal")
        if (zoom := request.find(".//{*}Zoom")) is not None:
            pace = float(zoom.get("x"))
            self.head.zoom_to({1: 1.0, -1: 0.0}.get(np.sign(pace)), abs(pace) if self.heeds_speed else 1)
        if request.find(".//{*}PanTilt") is None:
            return
        self._timeout.cancel()
        speed_deg_s = PULSE_DEG_S * self._random.normal(1, self.jitter)
        speed_deg_s *= abs(_vector(request)) if self.heeds_speed else 1
        way = np.sign(_vector(request)) * (-1 if self.backwards else 1)
        if not way.any():
            self.Stop(request)
            return
        self.head.go(self.head.motor_deg + 1000 * way, np.where(way, speed_deg_s, 0))
        if timeout and self.timeouts == "obeys":
            self._timeout = threading.Timer(int(timeout.removeprefix("PT").removesuffix("S")), self.head.halt)
            self._timeout.daemon = True
            self._timeout.start()

    def Stop(self, request):
        if request.findtext("{*}Zoom") == "true":
            self.head.zoom_to(None)
        if request.findtext("{*}PanTilt") == "false":
            return
        self._timeout.cancel()
        rig = self.head.rig
        self.head.rig = replace(rig, start_s=0) if self.stop_cancels else rig
        self.head.halt()
        self.head.rig = rig

    def _check_login(self, envelope):
        user, hashed, nonce, created = (
            envelope.findtext(f".//{{*}}{name}", "") for name in ("Username", "Password", "Nonce", "Created")
        )
        expected = hashlib.sha1(base64.b64decode(nonce) + created.encode() + PASSWORD.encode()).digest()
        if (user, base64.b64decode(hashed)) != (USER, expected):
            self.wrong_logins += 1
            raise Fault("NotAuthorized")
        if abs(datetime.fromisoformat(created) - datetime.now(UTC) - self.clock_error).total_seconds() > 10:
            raise Fault("NotAuthorized")

    def passes_digest(self, header, path):
        passes = header and digest.passes(header, self.digest, USER, PASSWORD, "POST", path)
        self.wrong_logins += bool(header) and not passes
        return passes


def _vector(request):
    assert request.findtext("{*}ProfileToken") == "main"
    return np.array([float(request.find(".//{*}PanTilt").get(axis)) for axis in "xy"])


@contextmanager
def http(camera):
    turn = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self):
            with turn if camera.one_at_a_time else nullcontext():
                self._respond()

        def _respond(self):
            envelope = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
            if camera.digest and not camera.passes_digest(self.headers.get("Authorization", ""), self.path):
                self.send_response(401)
                self.send_header("WWW-Authenticate", digest.challenge(camera.digest))
                self.end_headers()
                return
            try:
                status, body = 200, camera.answer(envelope)
                if camera.heard[-1] in camera.hangs_up_after:
                    return
            except Fault as fault:
                status, body = (
                    400,
                    "<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode>"
                    f"<s:Value>ter:{fault}</s:Value></s:Subcode></s:Code>"
                    "<s:Reason><s:Text>No</s:Text></s:Reason></s:Fault>",
                )
            time.sleep(camera.answer_s)
            self.send_response(status)
            self.send_header("Content-Type", "application/soap+xml")
            self.end_headers()
            self.wfile.write(_ENVELOPE.format(body).encode())

        def log_message(self, *_):
            pass

    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        camera.port = server.server_address[1]
        yield f"onvif://{USER}:{PASSWORD}@127.0.0.1:{camera.port}"
