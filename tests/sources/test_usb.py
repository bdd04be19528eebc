"""The USB source, through OpenCV's V4L2 code, against a fake of the kernel's side."""

import subprocess
import sys

import pytest

from tests.harness.fakes import v4l2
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
    fake = v4l2.environment(tmp_path, frame, kind)
    done = subprocess.run([sys.executable, "-c", WATCH_AND_UNPLUG], env=fake, capture_output=True, text=True)
    assert done.stdout.startswith(f"64 48 100.0 {undecoded}\nNo frames from the camera"), done.stderr
