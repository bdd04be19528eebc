"""What every stimulus offers, and the simplest kind: a still picture."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo.errors import OculoError

Bgr = NDArray[np.uint8]
"""Rows, columns and the channels blue, green and red."""


class Stimulus(ABC):
    """A run of frames. Pixels are decoded when asked for and never kept, so a study may have thousands."""

    size: tuple[int, int]
    """Width and height in pixels."""
    frame_onsets_ms: NDArray[np.float64] = np.zeros(1)
    duration_ms: float = np.inf
    path: Path | None = None
    transparent = False

    @abstractmethod
    def frames(self, wanted: list[int]) -> Iterator[Bgr]:
        """Yields the frames with these indices, which must ascend."""

    def frame_at(self, time_ms: NDArray[np.float64], *, loop: bool) -> NDArray[np.intp]:
        """The index of the frame showing at each time. Unless it loops, a video holds its last frame."""
        time_ms = time_ms + 1e-6  # Rounding must not put a frame's own onset before it.
        showing = np.searchsorted(self.frame_onsets_ms, time_ms % self.duration_ms if loop else time_ms)
        return np.maximum(showing - 1, 0)


class Still(Stimulus):
    """`load` gives BGR or BGRA pixels. The grey level `background` shows through transparent ones."""

    def __init__(self, load: Callable[[], Bgr], background: int, path: Path | None = None) -> None:
        pixels = load()
        self._load, self._background, self.path = load, background, path
        self.size = pixels.shape[1], pixels.shape[0]
        self.transparent = bool((pixels[..., 3:] < 255).any())

    @classmethod
    def from_file(cls, path: Path, background: int) -> "Still":
        """Raises OculoError if the file is not a whole image."""
        return cls(lambda: _decode(path), background, path)

    @classmethod
    def from_array(cls, name: str, pixels: Bgr, background: int) -> "Still":
        """Takes 8-bit grey, RGB or RGBA pixels, as Pillow and imageio give them."""
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in [(), (3,), (4,)]:
            raise OculoError(
                f"Stimulus {name!r} is a {pixels.dtype} array of shape {pixels.shape}. "
                "Give uint8 pixels, shaped (height, width) or (height, width, 3)."
            )
        code = cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_RGBA2BGRA
        return cls(lambda: np.asarray(cv2.cvtColor(pixels, code), np.uint8), background)

    def frames(self, wanted: list[int]) -> Iterator[Bgr]:
        pixels = self._load()
        picture = np.ascontiguousarray(pixels[..., :3])
        if self.transparent:
            opacity = pixels[..., 3:] / np.float32(255)
            picture = (picture * opacity + self._background * (1 - opacity)).round().astype(np.uint8)
        return (picture for _ in wanted)


def _decode(path: Path) -> Bgr:
    encoded = np.fromfile(path, np.uint8)  # On Windows, cv2.imread cannot open an accented path.
    # OpenCV either keeps transparency or turns a photograph upright, and a JPEG can need only the second.
    mode = cv2.IMREAD_COLOR if path.suffix.lower() in (".jpg", ".jpeg") else cv2.IMREAD_UNCHANGED
    pixels = None
    with suppress(cv2.error):
        pixels = cv2.imdecode(encoded, mode)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise OculoError(f"{path} is damaged, or is no image that Oculo reads. Save it again as PNG or JPEG.")
    if pixels.dtype == np.uint16:
        pixels = pixels.astype(np.uint16) >> 8
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.ndim == 2 else pixels, np.uint8)
