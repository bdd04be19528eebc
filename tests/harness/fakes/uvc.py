"""A USB camera that pans, tilts and zooms, control by control, with the faults that real ones have."""

import errno
import fcntl
import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from socketserver import BaseRequestHandler, UnixStreamServer

import numpy as np
import pytest

from oculo_sim.head import SimulatedHead
from tests.harness.fakes.v4l2_kernel import sitecustomize as kernel
from tests.harness.fakes.wires import in_background

PAN, TILT, ZOOM = 0x009A0908, 0x009A0909, 0x009A090D
PAN_SPEED, TILT_SPEED = 0x009A0920, 0x009A0921
DEGREE, WIDEST, LONGEST = 3600, 100, 400
NONSENSE = 384_000_123


@dataclass
class Camera:
    head: SimulatedHead
    echoes: bool = False
    """Its reading is the last command."""
    asleep: bool = False
    """It reads back nonsense until it is driven."""
    write_only: bool = False
    lacks: tuple = ()
    busy_while_moving: bool = False
    speeds: tuple | None = None
    """The ends of its speed controls, which it takes as degrees a second."""
    plugged: bool = True
    written: list = field(default_factory=list)

    def __post_init__(self):
        self._commanded = {PAN: 0, TILT: 0, ZOOM: WIDEST}

    def query(self, control):
        """Its minimum, maximum, step, default and flags."""
        rig = self.head.rig
        if control in self.lacks or (control == ZOOM and not (rig.zoom > 1 and rig.tells_zoom)):
            return errno.EINVAL
        if control in (PAN_SPEED, TILT_SPEED):
            return (*self.speeds, 1, 0, 0) if self.speeds else errno.EINVAL
        if control == ZOOM:
            return WIDEST, LONGEST, 1, WIDEST, 0
        end = int(rig.travel_deg[control - PAN]) * DEGREE
        return -end, end, DEGREE, 0, 0

    def get(self, controls):
        if self.write_only:
            return errno.EACCES
        return [NONSENSE if self.asleep else self._reading(control) for control, _ in controls]

    def set(self, controls):
        """As in Linux, an axis that is left out is written too, with its reading."""
        if self.busy_while_moving and self.head.remaining_s:
            return errno.EBUSY
        values = dict(controls)
        self.written.append(dict(values))
        if PAN_SPEED in values:
            speeds = np.clip([values[PAN_SPEED], values[TILT_SPEED]], *self.speeds)
            self.head.go(1000 * np.sign(speeds), speeds) if speeds.any() else self.head.halt()
        if ZOOM in values:
            self.head.zoom_to((values[ZOOM] - WIDEST) / (LONGEST - WIDEST))
        if PAN in values or TILT in values:
            values = {axis: self._reading(axis) for axis in (PAN, TILT)} | values
            self.head.go([round(values[axis] / DEGREE) for axis in (PAN, TILT)])
        self._commanded |= values
        self.asleep = False
        return []

    def _reading(self, control):
        if self.echoes:
            return self._commanded[control]
        if control == ZOOM:
            return round(WIDEST + self.head.zoom * (LONGEST - WIDEST))
        return round(self.head.motor_deg[control - PAN]) * DEGREE


@contextmanager
def usb(camera):
    """Gives the camera a device node, for this process and any that it starts meanwhile."""

    class Request(BaseRequestHandler):
        def handle(self):
            name, argument = json.loads(self.request.recv(1024))
            reply = getattr(camera, name)(argument) if camera.plugged else errno.ENODEV
            self.request.sendall(json.dumps(reply).encode())

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        (node := Path(folder).resolve() / "video0").touch()
        patch.setenv(kernel.VARIABLE, str(node))
        patch.setenv("PYTHONPATH", str(Path(kernel.__file__).parent), prepend=":")
        patch.setattr(fcntl, "ioctl", kernel.ioctl)
        with in_background(UnixStreamServer(f"{node}.socket", Request)):
            yield f"uvc://{node}"
