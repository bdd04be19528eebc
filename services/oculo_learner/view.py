"""A frame, and the stance that it was seen from. Nothing is decoded before the motor has its order."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.messages.camera import Frame
from oculo.messages.motor import MotorState
from oculo_learner.evidence import Stance
from oculo_learner.retina import HALF_DIAGONAL_PX, Array, Retina

WORKING_HALF_DIAGONAL = 200
"""Matching works on a picture of about 320 × 240, which SIFT doubles."""


class Features(NamedTuple):
    points: Array
    descriptors: MatLike
    """Of unit length."""


@dataclass(frozen=True)
class View:
    frame: Frame
    motor: MotorState
    stance: Stance

    @property
    def retina(self) -> Retina:
        return Retina(self.frame.width, self.frame.height)

    @property
    def lone_target(self) -> Array | None:
        """The detector's find, if it made just one, and that lies wholly in view."""
        targets = self.frame.targets
        return (
            self.retina.point((targets[0].x, targets[0].y))
            if len(targets) == 1 and targets[0].whole
            else None
        )

    @cached_property
    def grey(self) -> MatLike:
        return self.frame.image(grey=True)

    @cached_property
    def features(self) -> Features:
        """SIFT after contrast equalisation, which finds enough even on a painted wall."""
        size = np.round(2 * self.retina.half_size * WORKING_HALF_DIAGONAL / HALF_DIAGONAL_PX).astype(int)
        small = cv2.resize(self.grey, size.tolist(), interpolation=cv2.INTER_AREA)
        equalised = cv2.createCLAHE(4.0, (4, 3)).apply(small)
        sift = cv2.SIFT.create(contrastThreshold=0.015, edgeThreshold=15, enable_precise_upscale=True)
        keypoints, descriptors = sift.detectAndCompute(equalised, None)
        if not keypoints:
            return Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
        pixels = (np.array([keypoint.pt for keypoint in keypoints]) + 0.5) * np.array(
            self.retina
        ) / size - 0.5
        # RootSIFT (Arandjelović and Zisserman, 2012).
        rooted = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
        return Features(self.retina.point(pixels), rooted)
