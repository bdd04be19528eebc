"""The saliency map of Itti, Koch and Niebur (1998), with Reichardt motion detectors for video.

Features are compared across the levels of a Gaussian pyramid, centre against surround. The model never
reads its two finest levels, so the pyramid here starts at the third, from a picture of a standard size.
That makes a stimulus equally salient at any resolution, and equally quick.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from oculo_analysis.stimuli import Bgr

Map = NDArray[np.float32]

_BASE_PX = 160  # The longer side of level 2, for a picture of 640 × 480.
_LEVELS = 7
_CENTRE_SURROUND = [(centre, centre + gap) for centre in (0, 1, 2) for gap in (3, 4)]
_FLAT = 1e-3  # A map with less range than this holds only rounding, which normalising would blow up.


def _gabor_pair(angle: float) -> list[Map]:
    kernels = [cv2.getGaborKernel((9, 9), 2.0, angle, 5.0, 1.0, phase) for phase in (0, np.pi / 2)]
    return [np.asarray((kernel - kernel.mean()) / np.abs(kernel).sum(), np.float32) for kernel in kernels]


_GABORS = [_gabor_pair(angle) for angle in np.radians([0, 45, 90, 135])]


def saliency_map(frame: Bgr, previous: Bgr | None = None) -> Map:
    """A map 40 cells along the frame's longer side, scaled to 0..1; all 0 if nothing stands out.

    `previous` is a video's preceding frame, and adds the motion channel.
    """
    base = _shrink(frame)
    grey = base.mean(axis=2)
    intensity = _pyramid(grey)
    channels = [
        [_contrast(intensity)],
        [_contrast(_pyramid(opponent)) for opponent in _opponent_colours(base, grey)],
        [_normalise(_contrast([_edges(level, pair) for level in intensity])) for pair in _GABORS],
    ]
    if previous is not None:
        levels = list(zip(intensity, _pyramid(_shrink(previous).mean(axis=2)), strict=True))
        channels.append([_contrast([_motion(*pair, axis) for pair in levels]) for axis in (0, 1)])
    return _rescale(_total(_normalise(_total(channel)) for channel in channels))


def _shrink(frame: Bgr) -> Map:
    height, width = frame.shape[:2]
    size = [max(1, round(side * _BASE_PX / max(width, height))) for side in (width, height)]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(np.float32) / np.float32(255)


def _pyramid(base: Map) -> list[Map]:
    levels = [base]
    while len(levels) < _LEVELS:
        # cv2.pyrDown keeps the even pixels, which would slide each level half a pixel off the one below.
        height, width = levels[-1].shape
        levels.append(
            _resize(cv2.GaussianBlur(levels[-1], (5, 5), 1.0), ((height + 1) // 2, (width + 1) // 2))
        )
    return levels


def _opponent_colours(base: Map, grey: Map) -> list[Map]:
    """Red against green and blue against yellow, whatever the brightness; none where it is too dark."""
    lit = grey > grey.max() / 10
    b, g, r = np.moveaxis(base * (lit / np.maximum(grey, _FLAT))[..., None], 2, 0)
    tuned = [r - (g + b) / 2, g - (r + b) / 2, b - (r + g) / 2, (r + g) / 2 - np.abs(r - g) / 2 - b]
    red, green, blue, yellow = np.maximum(tuned, 0)
    return [red - green, blue - yellow]


def _edges(level: Map, gabors: list[Map]) -> Map:
    even, odd = (cv2.filter2D(level, -1, kernel) for kernel in gabors)
    return np.asarray(np.sqrt(even * even + odd * odd), np.float32)  # cv2.magnitude varies by alignment.


def _motion(now: Map, before: Map, axis: int) -> Map:
    """Correlates each pixel with its neighbour a frame earlier, less the same in the opposite direction."""
    neighbours = np.arange(1, now.shape[axis] + 1)
    now_beside, before_beside = (level.take(neighbours, axis, mode="clip") for level in (now, before))
    return np.abs(now * before_beside - before * now_beside)


def _contrast(levels: list[Map]) -> Map:
    """The sum of the six centre-surround differences, each normalised, at the saliency map's size."""
    height, width = levels[2].shape
    differences = (
        np.abs(levels[centre] - _resize(levels[surround], levels[centre].shape))
        for centre, surround in _CENTRE_SURROUND
    )
    return _total(_resize(_normalise(each), (height, width), cv2.INTER_AREA) for each in differences)


def _normalise(feature: Map) -> Map:
    """The model's N(.): promotes a map with one strong peak, and suppresses one with many alike."""
    feature = _rescale(feature)
    peaks = feature[(feature == cv2.dilate(feature, np.ones((5, 5), np.uint8))) & (feature > 0.1)]
    others = (float(peaks.sum()) - 1) / (len(peaks) - 1) if len(peaks) > 1 else 0.0
    return feature * np.float32((1 - others) ** 2)


def _rescale(feature: Map) -> Map:
    low, high, _, _ = cv2.minMaxLoc(feature)
    return (
        (feature - np.float32(low)) / np.float32(high - low) if high - low > _FLAT else np.zeros_like(feature)
    )


def _resize(feature: NDArray[np.generic], shape: tuple[int, ...], how: int = cv2.INTER_LINEAR) -> Map:
    return np.asarray(cv2.resize(np.asarray(feature, np.float32), shape[::-1], interpolation=how), np.float32)


def _total(maps: Iterable[Map]) -> Map:
    return np.asarray(np.sum(list(maps), axis=0), np.float32)
