"""The cameras, serial ports and I2C buses of this machine. None is opened."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from serial.tools.list_ports import comports

from oculo_cli.doctor.finding import Finding


def inventory(root: Path = Path("/")) -> Iterator[Finding]:
    if sys.platform != "linux":
        yield Finding("cameras", None, "This system doesn't list them. Try --camera 0, then 1.")
    else:
        # A USB camera has a second node, with index 1, that carries no pictures.
        cameras = [
            _entry(root / "dev" / node.name, (node / "name").read_text(errors="replace").strip())
            for node in sorted(root.glob("sys/class/video4linux/video*"))
            if (node / "index").read_text().strip() == "0"
        ]
        yield Finding("cameras", None, "; ".join(cameras) or "None is plugged in.")
    ports = [_entry(Path(port.device), port.description) for port in sorted(comports())]
    ports += [_entry(bus, "I2C") for bus in sorted(root.glob("dev/i2c-*"))]
    yield Finding("ports", None, "; ".join(ports) or "No serial port or I2C bus.")


def _entry(device: Path, name: str) -> str:
    if device.exists() and not os.access(device, os.R_OK | os.W_OK):
        name += f", but only the group '{device.group()}' may open it"
    return f"{device} ({name})"
