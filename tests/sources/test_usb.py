"""The USB source, through OpenCV's V4L2 code, against a fake of the kernel's side."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.fakes.http_camera import jpeg

pytestmark = pytest.mark.ci

WATCH_AND_UNPLUG = """
import os
from oculo.errors import OculoError
from oculo_camera.sources import open_source

with open_source("/dev/full") as pictures, open(path := os.environ["FAKE_V4L2_FRAME"], "rb") as sent:
    picture = next(pictures)
    print(picture.width, picture.height, round(picture.bgr.mean(), -1), picture.jpeg(64) == sent.read())
    os.unlink(path)
    try:
        list(pictures)
    except OculoError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("kind", "frame", "undecoded"),
    [("MJPG", jpeg(100), True), ("YUYV", bytes([102, 128]) * 64 * 48, False)],
    ids=["MJPG", "YUYV"],
)
def test_it_gives_frames_until_the_camera_is_unplugged(kind, frame, undecoded, tmp_path):
    source, library = Path(__file__).parents[1] / "harness/fakes/v4l2.c", tmp_path / "v4l2.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    (tmp_path / "frame").write_bytes(frame)
    fake = {"LD_PRELOAD": library, "FAKE_V4L2_FRAME": tmp_path / "frame", "FAKE_V4L2_FORMAT": kind}
    done = subprocess.run(
        [sys.executable, "-c", WATCH_AND_UNPLUG], env=os.environ | fake, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"64 48 100.0 {undecoded}\nNo frames from the camera"), done.stderr
