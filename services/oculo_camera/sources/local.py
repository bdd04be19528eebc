"""USB and built-in cameras, through OpenCV."""

import os
import sys
from collections.abc import Generator
from pathlib import Path

import cv2
from cv2.typing import MatLike

from oculo_camera.picture import Picture
from oculo_camera.sources import jpeg
from oculo_camera.sources.newest import Unreadable

_MJPEG = cv2.VideoWriter.fourcc(*"MJPG")
_LINUX = sys.platform == "linux"


def read(device: str) -> Generator[Picture]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    capture = _open(device)
    try:
        while (grabbed := capture.read())[0]:
            image = grabbed[1]
            if image.ndim == 3:
                yield _decoded(image)
            else:
                yield from jpeg.pictures([image.tobytes()])
    finally:
        capture.release()


def _open(device: str) -> cv2.VideoCapture:
    if _LINUX:
        path = Path(f"/dev/video{int(device)}" if device.isdecimal() else device)
        if not path.is_char_device():
            raise Unreadable(f"{path} is not a device. `oculo doctor` lists the cameras here.")
        if not os.access(path, os.R_OK | os.W_OK):
            raise Unreadable(f"this user may not open {path}. Join the group 'video', and log in again.")
        capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
    else:
        capture = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device)
    if not capture.isOpened():
        raise Unreadable("it can't be opened. Close any program that is using it, or try another number.")
    # A camera that compresses is asked to: that spares the USB link, and its frames need no decoding.
    capture.set(cv2.CAP_PROP_FOURCC, _MJPEG)
    if _LINUX and capture.get(cv2.CAP_PROP_FOURCC) == _MJPEG:
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return capture


def _decoded(image: MatLike) -> Picture:
    return Picture(image.shape[1], image.shape[0], lambda: image)
