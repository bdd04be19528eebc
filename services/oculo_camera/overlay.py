"""Finds what is burnt into the picture, such as a clock, so that no detector takes it for a target."""

import functools
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo_camera.picture import Picture

SIZE = (320, 240)
NEARBY_PX = 41
LEAST_CORNERS = 4


class Overlay:
    def __init__(self) -> None:
        self._mask: Callable[[], NDArray[np.bool_]] = lambda: np.zeros(SIZE[::-1], bool)

    def learn(self, before: Picture, after: Picture) -> None:
        """From two pictures either side of a move. They are looked at only if a target is found."""
        self._mask = functools.cache(lambda: _stayed_put(before, after))

    def covers(self, share_across: float, share_down: float) -> bool:
        pixel = np.multiply((share_across, share_down), SIZE)
        column, row = np.clip(pixel, 0, np.subtract(SIZE, 1)).astype(int)
        return bool(self._mask()[row, column])


def _stayed_put(before: Picture, after: Picture) -> NDArray[np.bool_]:
    """An overlay is a cluster of corners that did not move."""
    stayed = (_corners(before) & _corners(after)).astype(np.float32)
    # The middle holds whatever is being followed, which also stays put.
    stayed[SIZE[1] // 5 : -SIZE[1] // 5, SIZE[0] // 5 : -SIZE[0] // 5] = 0
    nearby = cv2.boxFilter(stayed, -1, (NEARBY_PX * 2 + 1, NEARBY_PX // 2), normalize=False)
    return np.asarray(nearby > LEAST_CORNERS - 0.5)


def _corners(picture: Picture) -> NDArray[np.bool_]:
    grey = cv2.resize(picture.grey(SIZE), SIZE, interpolation=cv2.INTER_AREA)
    strength = cv2.cornerMinEigenVal(grey, 3)
    return np.asarray((strength > 0.01) & (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))))
