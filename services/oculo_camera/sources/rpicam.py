"""A Raspberry Pi's ribbon camera, through a pipe from `rpicam-vid`.

That program's own server listens on every interface, whatever address it is given, so it is not used.
"""

import os
import select
import subprocess
from collections.abc import Generator, Iterator
from urllib.parse import parse_qsl

from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo_camera.picture import Picture
from oculo_camera.sources import jpeg
from oculo_camera.sources.newest import FIRST_FRAME_S, STALL_S, Unreadable

PROGRAM = "rpicam-vid"
DEFAULTS = {"camera": "0", "width": "640", "height": "480", "framerate": "25"}


def command(url: DeviceUrl) -> list[str]:
    """Raises OculoError for a URL that asks for anything but these numbers."""
    chosen = DEFAULTS | dict(parse_qsl(url.query.lower(), keep_blank_values=True))
    if (
        url.host
        or url.path.strip("/")
        or len(chosen) > len(DEFAULTS)
        or not all(map(str.isdecimal, chosen.values()))
    ):
        raise OculoError(
            f"rpicam:// takes whole numbers for {', '.join(DEFAULTS)}, as in rpicam://?width=1280&height=720.",
            Code.INVALID,
        )
    flags = [part for name, value in chosen.items() for part in (f"--{name}", value)]
    return [PROGRAM, *flags, "--nopreview", "--timeout", "0", "--codec", "mjpeg", "--flush", "--output", "-"]


def read(arguments: list[str]) -> Generator[Picture]:
    try:
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    except OSError:
        raise Unreadable(f"{PROGRAM} can't be run. Install rpicam-apps, outside any container.") from None
    with process:
        try:
            assert process.stdout
            yield from jpeg.pictures(_chunks(process.stdout.fileno()))
        finally:
            process.kill()
    raise Unreadable(f"{PROGRAM} gives no more. Check the ribbon, and run `rpicam-hello` to see why.")


def _chunks(pipe: int) -> Iterator[bytes]:
    """Until it ends or hangs. A hung one has to be ended, since it holds the camera."""
    patience_s = FIRST_FRAME_S
    while select.select([pipe], [], [], patience_s)[0] and (chunk := os.read(pipe, 1 << 18)):
        patience_s = STALL_S
        yield chunk
