"""Lists this machine's devices, and checks the camera and the motor, directly or through their services."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from serial.tools.list_ports import comports

from oculo import device_url
from oculo.errors import Code, OculoError
from oculo.messages.camera import (
    LONGEST_SHOW_S,
    CameraState,
    Frame,
    GetCameraState,
    GetFrame,
    Preview,
    Settle,
)
from oculo.messages.motor import GetMotorState, MotorState, Move, Pose
from oculo.settings import Settings
from oculo_camera.camera import Camera, Exposure
from oculo_camera.picture import Picture
from oculo_camera.settling import moving_cells, thumbnail
from oculo_camera.sources import open_source
from oculo_cli.doctor.finding import Finding
from oculo_motor.drivers.v4l2 import PAN, TILT, V4l2Device
from oculo_motor.guard import AXIS_NAMES
from oculo_motor.service import open_motor

WATCH_S = 1.0
BLANK_GREY_LEVELS = 3.0
NUDGES = (1, 4)
"""In probes. A camera with fine steps shows nothing of the first."""

Call = Callable[[Any], Any]
"""Answers a command, as `Bus.call` does."""


class _Feed:
    def __init__(self, pictures: Iterator[Picture]) -> None:
        self._pictures = pictures
        self._number, self.fps = 0, 0.0

    def now_s(self) -> float:
        return time.monotonic()

    def newest(self, other_than: int | None = None) -> Exposure:
        picture = next(self._pictures)
        self._number += 1
        return Exposure(self._number, self.now_s(), picture)


def own_camera(settings: Settings, stack: ExitStack) -> Call:
    assert settings.camera
    source = open_source(settings.camera.get_secret_value(), device_url.password(settings))
    camera = Camera(_Feed(stack.enter_context(source)))
    handlers: dict[type, Call] = {
        GetFrame: camera.frame,
        Preview: camera.preview,
        Settle: camera.settle,
        GetCameraState: lambda _: CameraState(streaming=True, fps=0, delay_s=camera.delay.seconds),
    }
    return lambda command: handlers[type(command)](command)


def own_motor(settings: Settings, stack: ExitStack, move: bool) -> Call:
    """Beside a running motor service it may look, but only that service's guard may move the head."""
    try:
        motor = stack.enter_context(open_motor(settings))
    except OculoError as error:
        if error.code != Code.BUSY or move:
            raise
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        motor = stack.enter_context(open_motor(settings.model_copy(update={"home": scratch})))
    return lambda command: motor.move(command) if isinstance(command, Move) else motor.state()


def describe_camera(camera: Call) -> str:
    first = last = camera(Preview(after=camera(Preview()).number))
    repeats = True
    while last.time_s < first.time_s + WATCH_S:
        last = camera(Preview(after=last.number))
        repeats &= last.jpeg == first.jpeg
    fps = (last.number - first.number) / (last.time_s - first.time_s)
    text = f"{last.width} x {last.height} at {fps:.0f} frames a second."
    if np.std(last.image(grey=True)) < BLANK_GREY_LEVELS:
        text += " The picture is blank: if the lens is not covered, light the scene."
    elif repeats:
        text += " Every frame is the same: if the scene is live, the stream has frozen."
    delay_s = camera(GetCameraState()).delay_s
    return f"{text} {'Only a move shows its delay: add --move.' if delay_s is None else _delay(delay_s)}"


def describe_motor(motor: Call) -> str:
    state: MotorState = motor(GetMotorState())
    places = [
        f"{name} {now:g} (travel {axis.low:g} to {axis.high:g})"
        for name, now, axis in zip(AXIS_NAMES, state.pose, state.axes, strict=True)
    ]
    text = f"It answers, in {state.units}: {', '.join(places)}."
    if state.zoom is not None:
        text += f" Its zoom is at {state.zoom:.1%} of its range."
    if state.stopped:
        raise OculoError(f"{text} It is stopped: `oculo resume` releases it.")
    return text


def describe_moves(camera: Call, motor: Call) -> str:
    for index, name in enumerate(AXIS_NAMES):
        units = None
        while units != (units := motor(GetMotorState()).units):  # A driver may fall back to another mode.
            if seen := _shows(camera, motor, index):
                break
        if not seen:
            raise OculoError(
                f"The motor took a {name} move, and the picture did not change. Check that the two URLs "
                "are of one head, that its motors have power, and that it has something to see."
            )
    delay_s = camera(GetCameraState()).delay_s
    return "Pan and tilt both move the picture." + ("" if delay_s is None else f" {_delay(delay_s)}")


def _shows(camera: Call, motor: Call, index: int) -> bool:
    """Nudges one axis towards the middle of its travel, and puts it back."""
    for probes in NUDGES:
        before, start = camera(GetFrame()), motor(GetMotorState())
        axis, goal = start.axes[index], list(start.pose)
        room = max(axis.high - goal[index], axis.low - goal[index], key=abs)
        goal[index] += np.sign(room) * min(probes * axis.probe, axis.max_step, abs(room))
        if (end := _go(motor, (goal[0], goal[1]), unseen=probes > 1)).units != start.units:
            return False
        try:
            idle_s, shown = 0.0, False
            while not (shown := _differ(before, camera(Settle(idle_s=idle_s)))) and end.pose != start.pose:
                if (idle_s := motor(GetMotorState()).idle_s) > LONGEST_SHOW_S:
                    break
        finally:
            _go(motor, start.pose, unseen=probes > 1 and not shown)
        if shown:
            camera(Settle())
            return True
    return False


def _differ(one: Frame, other: Frame) -> bool:
    return moving_cells(thumbnail(one.image()), thumbnail(other.image())) > 0


def _go(motor: Call, goal: Pose, unseen: bool) -> Any:
    state = motor(GetMotorState())
    pan, tilt = (
        min(max(wanted, min(axis.low, now)), max(axis.high, now))
        for wanted, now, axis in zip(goal, state.pose, state.axes, strict=True)
    )
    return motor(
        Move(goal=(pan, tilt), boot=state.boot, moves=state.moves, clock_s=state.clock_s, last_unseen=unseen)
    )


def _delay(delay_s: float) -> str:
    return f"The picture is still {delay_s:.2f} s after a move."


def inventory(root: Path = Path("/")) -> Iterator[Finding]:
    if sys.platform != "linux":
        yield Finding("cameras", None, "This system doesn't list them. Try --camera 0, then 1.")
    else:
        # A USB camera has a second node, with index 1, that carries no pictures.
        cameras = [
            _camera_entry(root / "dev" / node.name, (node / "name").read_text(errors="replace").strip())
            for node in sorted(root.glob("sys/class/video4linux/video*"))
            if (node / "index").read_text().strip() == "0"
        ]
        yield Finding("cameras", None, "; ".join(cameras) or "None is plugged in.")
    ports = [_entry(Path(port.device), port.description) for port in sorted(comports())]
    ports += [_entry(bus, "I2C") for bus in sorted(root.glob("dev/i2c-*"))]
    yield Finding("ports", None, "; ".join(ports) or "No serial port or I2C bus.")


def _camera_entry(device: Path, name: str) -> str:
    with suppress(OSError), closing(V4l2Device(str(device))) as camera:
        if camera.control(PAN) and camera.control(TILT):
            name += f", which can pan and tilt with --motor uvc://{device}"
    return _entry(device, name)


def _entry(device: Path, name: str) -> str:
    if device.exists() and not os.access(device, os.R_OK | os.W_OK):
        name += f", but only the group '{device.group()}' may open it"
    return f"{device} ({name})"
