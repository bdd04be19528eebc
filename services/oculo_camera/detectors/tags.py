"""ArUco and AprilTag markers."""

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.errors import Code, OculoError
from oculo.messages.camera import Target
from oculo_camera.detectors.base import Detector, shrunk

FAMILIES = {
    "4x4": cv2.aruco.DICT_4X4_250,
    "5x5": cv2.aruco.DICT_5X5_1000,
    "6x6": cv2.aruco.DICT_6X6_1000,
    "36h11": cv2.aruco.DICT_APRILTAG_36h11,
    "7x7": cv2.aruco.DICT_7X7_1000,
    "original": cv2.aruco.DICT_ARUCO_ORIGINAL,
    "25h9": cv2.aruco.DICT_APRILTAG_25h9,
    "16h5": cv2.aruco.DICT_APRILTAG_16h5,
}
USUAL_FAMILIES = ["4x4", "5x5", "6x6", "36h11"]
LEAST_THICKNESS_PX = 10
"""Across a marker's narrowest way. Thinner slivers of a scene can read as markers."""


class Tags(Detector):
    """The argument is empty, ID, FAMILY or FAMILY:ID."""

    def __init__(self, argument: str) -> None:
        super().__init__(argument)
        parts = [part.strip() for part in argument.lower().split(":") if part]
        self._id = int(parts.pop()) if parts and parts[-1].isdecimal() else None
        self._families = parts or USUAL_FAMILIES
        if not set(self._families) <= set(FAMILIES):
            raise OculoError(
                f"Expected tag, tag:ID or tag:FAMILY:ID, and found 'tag:{argument}'. "
                f"The families are {', '.join(FAMILIES)}.",
                Code.INVALID,
            )
        dictionaries = [cv2.aruco.getPredefinedDictionary(FAMILIES[family]) for family in self._families]
        self._detector = cv2.aruco.ArucoDetector(dictionaries)
        self._mirrored = False

    def detect(self, bgr: MatLike) -> list[Target]:
        grey = cv2.cvtColor(shrunk(bgr, 1280), cv2.COLOR_BGR2GRAY)
        # A marker reads only one way round, and the camera may be set to mirror its picture.
        for mirrored in (self._mirrored, not self._mirrored):
            if targets := self._read(grey, mirrored, bgr.shape[1] / grey.shape[1]):
                self._mirrored = mirrored
                return sorted(targets, key=lambda target: -target.size_px)
        return []

    def _read(self, grey: MatLike, mirrored: bool, scale: float) -> list[Target]:
        outlines, ids, _, families = self._detector.detectMarkersMultiDict(
            cv2.flip(grey, 1) if mirrored else grey
        )
        if not outlines:
            return []
        targets = []
        for outline, number, family in zip(outlines, np.ravel(ids), np.ravel(families), strict=True):
            if self._id in (None, number) and min(cv2.minAreaRect(outline)[1]) >= LEAST_THICKNESS_PX:
                width, height = scale * np.ptp(outline.reshape(4, 2), axis=0)
                x, y = outline.reshape(4, 2).mean(axis=0)
                x = grey.shape[1] - 1 - x if mirrored else x
                targets.append(
                    Target(
                        x=(x + 0.5) * scale - 0.5,
                        y=(y + 0.5) * scale - 0.5,
                        size_px=scale * cv2.contourArea(outline) ** 0.5,
                        box=(width, height),
                        label=f"{self._families[int(family)]}:{number}",
                    )
                )
        return targets
