"""One frame, decoded only if somebody looks at it: most frames of an idle head never are."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.errors import Code, OculoError

JPEG_QUALITY = 90
REDUCED = (
    (8, cv2.IMREAD_REDUCED_GRAYSCALE_8),
    (4, cv2.IMREAD_REDUCED_GRAYSCALE_4),
    (2, cv2.IMREAD_REDUCED_GRAYSCALE_2),
)


class Picture:
    def __init__(
        self, width: int, height: int, decode: Callable[[], MatLike], jpeg: bytes | None = None
    ) -> None:
        """`decode` gives the BGR pixels. `jpeg` is the frame as the camera sent it, if it sent JPEG."""
        self.width, self.height = width, height
        self._decode, self._jpeg = decode, jpeg

    @classmethod
    def from_jpeg(cls, jpeg: bytes, width: int, height: int) -> Self:
        return cls(width, height, lambda: _decoded(jpeg, cv2.IMREAD_COLOR), jpeg)

    @cached_property
    def bgr(self) -> MatLike:
        return self._decode()

    def grey(self, least: tuple[int, int]) -> MatLike:
        """At this width and height or more, where the frame has them. A JPEG is decoded no larger."""
        if not self._jpeg:
            return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)
        spare = min(self.width / least[0], self.height / least[1])
        return _decoded(self._jpeg, next((mode for by, mode in REDUCED if by <= spare), cv2.IMREAD_GRAYSCALE))

    def scaled(self, max_width: int) -> MatLike:
        if self.width <= max_width:
            return self.bgr
        size = max_width, max(round(self.height * max_width / self.width), 1)
        return cv2.resize(self.bgr, size, interpolation=cv2.INTER_AREA)

    def cheapest_jpeg(self) -> bytes:
        """The camera's own JPEG where it fits in a message, and otherwise one large enough to match on."""
        return self._jpeg if self._jpeg and len(self._jpeg) < 2**21 else self.jpeg(960)

    def jpeg(self, max_width: int) -> bytes:
        if self._jpeg and self.width <= max_width:
            return self._jpeg
        _, encoded = cv2.imencode(".jpg", self.scaled(max_width), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        return encoded.tobytes()


def _decoded(jpeg: bytes, mode: int) -> MatLike:
    if (image := cv2.imdecode(np.frombuffer(jpeg, np.uint8), mode)) is None:
        raise OculoError("The camera sent a damaged frame. Try again.", Code.NO_FRAMES)
    return image
