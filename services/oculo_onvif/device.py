"""ONVIF's device service: what this is, and where the other services are."""

from datetime import UTC, datetime
from importlib.metadata import version

from oculo_onvif import media, ptz, soap
from oculo_onvif.operations import OnvifCall, Operations
from oculo_onvif.soap import Element, tds, tt

operations = Operations("tds")


def _address(call: OnvifCall, service: str) -> str:
    return f"{call.origin}/onvif/{service}_service"


@operations.add
async def get_system_date_and_time(_: OnvifCall) -> list[Element]:
    """It says NTP, or clients would try to set our clock."""
    now = datetime.now(UTC)
    clock = tt.Time(tt.Hour(now.hour), tt.Minute(now.minute), tt.Second(now.second))
    date = tt.Date(tt.Year(now.year), tt.Month(now.month), tt.Day(now.day))
    zone = tt.DaylightSavings(False), tt.TimeZone(tt.TZ("UTC0"))
    return [tds.SystemDateAndTime(tt.DateTimeType("NTP"), *zone, tt.UTCDateTime(clock, date))]


@operations.add
async def get_device_information(call: OnvifCall) -> list[Element]:
    return [
        tds.Manufacturer("Oculo"),
        tds.Model("Oculo"),
        tds.FirmwareVersion(version("oculo")),
        tds.SerialNumber(call.serial),
        tds.HardwareId("oculo"),
    ]


@operations.add
async def get_capabilities(call: OnvifCall) -> list[Element]:
    streaming = tt.StreamingCapabilities(tt.RTPMulticast(False), tt.RTP_TCP(True), tt.RTP_RTSP_TCP(True))
    return [
        tds.Capabilities(
            tt.Device(tt.XAddr(_address(call, "device"))),
            tt.Media(tt.XAddr(_address(call, "media")), streaming),
            tt.PTZ(tt.XAddr(_address(call, "ptz"))),
        )
    ]


@operations.add
async def get_service_capabilities(_: OnvifCall) -> list[Element]:
    return [tds.Capabilities(tds.Network(), tds.Security(UsernameToken=True, HttpDigest=True), tds.System())]


@operations.add
async def get_services(call: OnvifCall) -> list[Element]:
    detailed = soap.value(
        soap.FLAG, soap.text(call.arguments, "IncludeCapability") or "0", "IncludeCapability"
    )
    services = {
        "device": (operations, get_service_capabilities),
        "media": (media.operations, media.get_service_capabilities),
        "ptz": (ptz.operations, ptz.get_service_capabilities),
    }
    return [
        tds.Service(
            tds.Namespace(table.namespace),
            tds.XAddr(_address(call, name)),
            tds.Capabilities(*await capabilities(call) or ()) if detailed else None,
            tds.Version(tt.Major(2), tt.Minor(60)),
        )
        for name, (table, capabilities) in services.items()
    ]
