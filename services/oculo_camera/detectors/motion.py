"""The paper's peripheral sensor: what has changed while the head held still."""

from collections import deque

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo.messages.camera import Target
from oculo_camera.detectors.base import Detector, blobs, shrunk

FRAMES_APART = 5
CHANGE_LEVELS = 24
LEAST_SHARE = 1 / 700
MOST_SHARE = 0.4
"""More change than this is the light or the camera, not a thing."""


class Change(Detector):
    def __init__(self, argument: str) -> None:
        super().__init__(argument)
        self._recent: deque[MatLike] = deque(maxlen=FRAMES_APART + 1)

    def head_moved(self) -> None:
        self._recent.clear()

    def detect(self, bgr: MatLike) -> list[Target]:
        now = cv2.GaussianBlur(shrunk(bgr, 320).astype(np.float32) + 1, (0, 0), 1.2)
        if self._recent and self._recent[0].shape != now.shape:
            self._recent.clear()
        self._recent.append(now)
        then = self._recent[0] * np.median((now / self._recent[0])[::4, ::4])
        # An overlay keeps its brightness when the light changes, so a change must show both ways.
        change = np.minimum(np.abs(now - then), np.abs(now - self._recent[0]))
        changed = (change.max(axis=2) > CHANGE_LEVELS).astype(np.uint8)
        if changed.mean() > MOST_SHARE:
            self._recent.clear()
            return []
        # A plain thing changes only at its leading and trailing edges, which this joins.
        joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((25, 25), np.uint8))
        scale = now.shape[1] / bgr.shape[1]
        targets = blobs(joined, bgr.shape[1], LEAST_SHARE)
        # Something that jumped leaves two changes. Where it now stands out comes before where it used to.
        return sorted(
            targets, key=lambda t: _standing_out(then, t, scale) > 1.5 * _standing_out(now, t, scale)
        )


def _standing_out(picture: MatLike, target: Target, scale: float) -> float:
    side = max(round(target.size_px * scale), 2)
    centre = target.x * scale, target.y * scale
    inner, outer = (
        cv2.getRectSubPix(picture, (n, n), centre).mean(axis=(0, 1)) for n in (side // 2, 2 * side)
    )
    return float(np.linalg.norm(inner - outer))
