"""How far the whole picture has slid, so that a stream's delay can be timed without sending its frames."""

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.messages.camera import Target
from oculo_camera.picture import Picture

SIZE = 128, 96
LEAST_RESPONSE = 0.1
_WINDOW = cv2.createHanningWindow(SIZE, cv2.CV_32F)


class Drift:
    def __init__(self) -> None:
        self._last: MatLike | None = None
        self.px = 0.0, 0.0
        """The sum of the shifts between the pictures so far. One that doesn't show counts as none."""

    def add(self, picture: Picture, targets: list[Target]) -> None:
        """The targets are left out, since they may move by themselves."""
        small = cv2.resize(picture.grey(SIZE), SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = (small - cv2.blur(small, (9, 9))) * _WINDOW
        scale = np.divide(SIZE, (picture.width, picture.height))
        for target in targets:
            middle, reach = scale * (target.x, target.y), 0.6 * scale * (target.box or target.size_px) + 2
            first, last = np.array([middle - reach, middle + reach], int).tolist()
            cv2.rectangle(detail, first, last, [0], -1)
        earlier, self._last = self._last, detail
        if earlier is not None:
            (x, y), response = cv2.phaseCorrelate(earlier, self._last)
            if response > LEAST_RESPONSE:
                self.px = self.px[0] + x * picture.width / SIZE[0], self.px[1] + y * picture.height / SIZE[1]
