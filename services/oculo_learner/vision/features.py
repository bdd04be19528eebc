"""Finds the points of a picture that can be recognised in another."""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_learner.vision.coordinates import HALF_DIAGONAL_PX, Array, Retina

WORKING_HALF_DIAGONAL = 200
"""Matching works on a picture of about 320 × 240, which SIFT doubles."""


class Features(NamedTuple):
    points: Array
    descriptors: MatLike
    """Of unit length."""


def extract(grey: MatLike, retina: Retina) -> Features:
    """SIFT after contrast equalisation, which finds enough even on a painted wall."""
    size = np.round(2 * retina.half_size * WORKING_HALF_DIAGONAL / HALF_DIAGONAL_PX).astype(int)
    small = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
    equalised = cv2.createCLAHE(4.0, (4, 3)).apply(small)
    sift = cv2.SIFT.create(contrastThreshold=0.015, edgeThreshold=15, enable_precise_upscale=True)
    keypoints, descriptors = sift.detectAndCompute(equalised, None)
    if not keypoints:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
    pixels = (np.array([keypoint.pt for keypoint in keypoints]) + 0.5) * np.array(retina) / size - 0.5
    # RootSIFT (Arandjelović and Zisserman, 2012).
    rooted = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    return Features(retina.point(pixels), rooted)
