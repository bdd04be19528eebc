"""Finds the driver for a motor's URL: one of ours, or one in the entry point group `oculo.drivers`."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo_motor.driver import Driver

GROUP = "oculo.drivers"
BUILT_IN = {
    "visca+tcp": "visca:Visca",
    "visca+udp": "visca:Visca",
    "visca+serial": "visca:Visca",
    "onvif": "onvif:Onvif",
    "uvc": "uvc:Uvc",
    "dynamixel": "dynamixel:Dynamixel",
    "feetech": "feetech:Feetech",
    "pca9685": "pca9685:Pca9685",
}


def for_url(text: str, password: str | None = None) -> Driver[Any]:
    """Raises OculoError if the URL is malformed or its driver is not installed. It connects to nothing."""
    known = {point.name.lower(): point for point in entry_points(group=GROUP)}
    known |= {name: EntryPoint(name, f"{__name__}.{place}", GROUP) for name, place in BUILT_IN.items()}
    if not (point := known.get(text.strip().partition("://")[0].lower())):
        schemes = ", ".join(f"{scheme}://" for scheme in known)
        raise OculoError(f"A motor's URL starts with one of {schemes}.", Code.INVALID)
    url = DeviceUrl.parse(text, password)
    try:
        kind: type[Driver[Any]] = point.load()
    except (ImportError, AttributeError) as error:
        raise OculoError(f"The {url.scheme} driver can't be loaded ({error}). Install it again.") from None
    return kind(url)
