"""How far the whole picture has slid, so that a stream's delay can be timed without sending its frames."""

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_camera.picture import Picture

SIZE = 128, 96
LEAST_RESPONSE = 0.1
_WINDOW = cv2.createHanningWindow(SIZE, cv2.CV_32F)


class Drift:
    def __init__(self) -> None:
        self._last: MatLike | None = None
        self.px = 0.0, 0.0
        """The sum of the shifts between the pictures so far. One that doesn't show counts as none."""

    def add(self, picture: Picture) -> None:
        small = cv2.resize(picture.grey(SIZE), SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        last, self._last = self._last, (small - cv2.blur(small, (9, 9))) * _WINDOW
        if last is not None:
            (x, y), response = cv2.phaseCorrelate(last, self._last)
            if response > LEAST_RESPONSE:
                self.px = self.px[0] + x * picture.width / SIZE[0], self.px[1] + y * picture.height / SIZE[1]
