"""Builds v4l2.c, which makes /dev/full a USB camera for a process that preloads it."""

import os
import subprocess
from pathlib import Path


def environment(folder, frame, pixel_format="MJPG"):
    """For such a process. The camera sends `frame` until the file `folder / "frame"` is deleted."""
    source, library = Path(__file__).with_suffix(".c"), folder / "v4l2.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    (folder / "frame").write_bytes(frame)
    fake = {"LD_PRELOAD": library, "FAKE_V4L2_FRAME": folder / "frame", "FAKE_V4L2_FORMAT": pixel_format}
    return os.environ | fake
