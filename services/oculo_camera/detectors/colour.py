"""The paper's foveal sensor: the centroid of each blob of one colour."""

import re

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.errors import Code, OculoError
from oculo.messages.camera import Target
from oculo_camera.detectors.base import Detector, blobs, shrunk

NAMED_COLOURS = {
    "red": (0, 16),
    "orange": (28, 12),
    "yellow": (56, 14),
    "green": (122, 42),
    "cyan": (182, 16),
    "blue": (225, 26),
    "purple": (275, 22),
    "pink": (322, 20),
}
"""Hue, and how far either side of it, in degrees."""
LEAST_SHARE = 1 / 6000


class ColourBlobs(Detector):
    def __init__(self, argument: str) -> None:
        super().__init__(argument)
        name = argument.lower().removeprefix("#")
        if name in NAMED_COLOURS:
            hue_deg, reach_deg = NAMED_COLOURS[name]
            self._low, self._high = (0, 100, 60), (255, 255, 255)
        elif re.fullmatch("[0-9a-f]{6}", name):
            rgb = np.frombuffer(bytes.fromhex(name), np.uint8).reshape(1, 1, 3)
            half_hue, saturation, value = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[0, 0].tolist()
            greyish = saturation < 50 or value < 40
            hue_deg, reach_deg = 2 * half_hue, 180 if greyish else 16
            # Shade changes a colour's value, but value is all that tells greys apart.
            self._low = (0, 0, value - 40) if greyish else (0, saturation // 2, value // 3)
            self._high = (
                (255, 255 if value < 40 else 60, value + 40) if greyish else (255, saturation + 90, 255)
            )
        else:
            raise OculoError(
                f"Expected a colour's name or RRGGBB in hex, and found '{argument}'.", Code.INVALID
            )
        off_deg = np.abs((2 * np.arange(256) - hue_deg + 180) % 360 - 180)
        self._hues = np.where(off_deg <= reach_deg, 255, 0).astype(np.uint8)

    def detect(self, bgr: MatLike) -> list[Target]:
        hsv = cv2.cvtColor(shrunk(bgr, 640), cv2.COLOR_BGR2HSV)
        shades = cv2.inRange(hsv, np.array(self._low), np.array(self._high))
        mask = cv2.bitwise_and(shades, cv2.LUT(hsv[..., 0], self._hues))
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        return blobs(mask, bgr.shape[1], LEAST_SHARE)
