"""What a detector is, and what the built-in ones share."""

from abc import ABC, abstractmethod

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.messages.camera import Target


class Detector(ABC):
    most_fps = 25.0
    """While following, it gets no more frames a second than this."""

    def __init__(self, argument: str) -> None:
        """`argument` is what follows the colon in `oculo follow NAME:ARGUMENT`."""
        self.argument = argument

    @abstractmethod
    def detect(self, bgr: MatLike) -> list[Target]:
        """The targets in this picture, in its pixels, best first."""

    def head_moved(self) -> None:  # noqa: B027
        """Earlier pictures no longer line up with the next. Override this if you compare pictures."""


def shrunk(bgr: MatLike, max_width: int) -> MatLike:
    scale = max_width / bgr.shape[1]
    return cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else bgr


def blobs(mask: MatLike, full_width: int, least_share: float) -> list[Target]:
    """The connected regions of a shrunken mask, largest first, in the full picture's pixels."""
    _, _, boxes, centres = cv2.connectedComponentsWithStats(mask)
    scale = full_width / mask.shape[1]
    areas = boxes[:, cv2.CC_STAT_AREA]
    large = [index for index in np.argsort(-areas) if index and areas[index] >= least_share * mask.size]
    targets = []
    for index in large:
        left, top, width, height, area = boxes[index]
        x, y = (centres[index] + 0.5) * scale - 0.5
        whole = left > 0 and top > 0 and left + width < mask.shape[1] and top + height < mask.shape[0]
        targets.append(
            Target(
                x=x, y=y, size_px=scale * area**0.5, whole=bool(whole), box=(scale * width, scale * height)
            )
        )
    return targets
