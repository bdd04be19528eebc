"""What every stimulus offers, and the simplest kind: a still picture."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo.errors import OculoError

Picture = NDArray[np.uint8]
"""Rows, columns and the channels blue, green and red."""


class Stimulus(ABC):
    """A run of frames. Pixels are decoded when asked for and never kept, so a study may have thousands."""

    size: tuple[int, int]
    """Width and height in pixels."""
    frame_onsets_ms: NDArray[np.float64] = np.zeros(1)
    duration_ms: float = np.inf
    path: Path | None = None

    @abstractmethod
    def frames(self, wanted: list[int]) -> Iterator[Picture]:
        """Yields the frames with these indices, which must ascend."""

    def frame_at(self, time_ms: NDArray[np.float64], *, loop: bool) -> NDArray[np.intp]:
        """The index of the frame showing at each time. Unless it loops, a video holds its last frame."""
        time_ms = time_ms + 1e-6  # Rounding must not put a frame's own onset before it.
        showing = np.searchsorted(self.frame_onsets_ms, time_ms % self.duration_ms if loop else time_ms)
        return np.maximum(showing - 1, 0)


class Still(Stimulus):
    def __init__(self, load: Callable[[], Picture], path: Path | None = None) -> None:
        height, width = load().shape[:2]
        self._load, self.size, self.path = load, (width, height), path

    @classmethod
    def from_file(cls, path: Path) -> "Still":
        """Raises OculoError if the file is not a whole image."""

        def load() -> Picture:
            encoded = np.fromfile(path, np.uint8)  # On Windows, cv2.imread cannot open an accented path.
            picture = cv2.imdecode(encoded, cv2.IMREAD_COLOR) if encoded.size else None
            if picture is None:
                raise OculoError(f"{path} is damaged or is not an image. Save it again as PNG or JPEG.")
            return np.asarray(picture, np.uint8)

        return cls(load, path)

    @classmethod
    def from_array(cls, name: str, pixels: Picture) -> "Still":
        """Takes 8-bit grey, RGB or RGBA pixels, as Pillow and imageio give them."""
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in [(), (3,), (4,)]:
            raise OculoError(
                f"Stimulus {name!r} is a {pixels.dtype} array of shape {pixels.shape}. "
                "Give uint8 pixels, shaped (height, width) or (height, width, 3)."
            )
        code = cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR
        return cls(lambda: np.asarray(cv2.cvtColor(pixels, code), np.uint8))

    def frames(self, wanted: list[int]) -> Iterator[Picture]:
        return (self._load() for _ in wanted)
