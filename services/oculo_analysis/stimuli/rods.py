"""The perceptual-completion displays of Schlesinger, Johnson and Amso (2014), section II.A.

The paper gives the displays' size, the rod's path and its period. Colours and proportions are ours.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from oculo.errors import OculoError
from oculo_analysis.stimuli.base import Bgr, Stimulus

OCCLUDED, COMPLETE, BROKEN = DISPLAYS = ("occluded-rod", "complete-rod", "broken-rod")
WIDTH, HEIGHT = 640, 480
CYCLE_MS = 3500
FRAMES_PER_S = 30
BOX = np.s_[190:290, 110:530]
ROD_END_PX = np.array([60, -170])
"""From the rod's middle to its upper end."""
ROD_MARGIN_PX = 20
"""Half a patch: a fixation this near to the rod has it in view."""

_TRAVEL_PX = 220
_ROD_WIDTH_PX = 26
_DOT_SPACING_PX = 40
_GREEN, _BLUE, _WHITE = (60, 205, 70), (205, 95, 45), (235, 235, 235)


def rod_x(time_ms: ArrayLike) -> NDArray[np.float64]:
    """Where the rod's middle is: it starts on the right, and crosses and returns at a constant speed."""
    phase = np.asarray(time_ms, float) % CYCLE_MS / CYCLE_MS
    return np.asarray(WIDTH / 2 + _TRAVEL_PX * (np.abs(2 * phase - 1) - 0.5))


class RodDisplay(Stimulus):
    size = WIDTH, HEIGHT
    duration_ms = CYCLE_MS
    frame_onsets_ms = np.arange(CYCLE_MS * FRAMES_PER_S // 1000) * 1000 / FRAMES_PER_S

    def __init__(self, name: str) -> None:
        self._name = name

    def areas(self, points: NDArray[np.float64], times_ms: ArrayLike) -> list[tuple[str, NDArray[np.bool_]]]:
        """Which points are on the box, and which on a visible part of the rod, or within its margin."""
        x, y = np.floor(points + 0.5).T
        rows, columns = BOX
        hidden = (y >= rows.start) & (y < rows.stop) & (x >= columns.start) & (x < columns.stop)
        hidden &= self._name != COMPLETE
        from_middle = points - np.c_[rod_x(times_ms), np.full(len(points), HEIGHT / 2)]
        along = (from_middle @ ROD_END_PX / (ROD_END_PX @ ROD_END_PX)).clip(-1, 1)
        near = np.hypot(*(from_middle - along[:, None] * ROD_END_PX).T) <= _ROD_WIDTH_PX / 2 + ROD_MARGIN_PX
        return [("rod", near & ~hidden)] + [("box", hidden)] * (self._name == OCCLUDED)

    def frames(self, wanted: list[int]) -> Iterator[Bgr]:
        background = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        for y in range(_DOT_SPACING_PX // 2, HEIGHT, _DOT_SPACING_PX):
            for x in range(_DOT_SPACING_PX // 2, WIDTH, _DOT_SPACING_PX):
                cv2.circle(background, (x, y), 3, _WHITE, cv2.FILLED, cv2.LINE_AA)
        along, across = ROD_END_PX, np.array([_ROD_WIDTH_PX / 2, 0])
        outline = np.array([along - across, along + across, -along + across, -along - across])
        for index in wanted:
            frame = background.copy()
            corners = outline + np.array([rod_x(self.frame_onsets_ms[index]), HEIGHT / 2])
            cv2.fillConvexPoly(frame, np.round(corners * 16).astype(np.int32), _GREEN, cv2.LINE_AA, shift=4)
            if self._name != COMPLETE:
                frame[BOX] = _BLUE if self._name == OCCLUDED else background[BOX]
            yield frame


def write_videos(folder: Path, cycles: int = 1) -> list[Path]:
    """Writes each display as an MP4 of whole cycles, which loops without a jump. Replaces no file."""
    import av

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.mp4" for name in DISPLAYS]
    if taken := [path for path in paths if path.exists()]:
        raise OculoError(
            f"{taken[0]} exists, and may be what you showed. Remove it, or choose another --out."
        )
    for path in paths:
        display = RodDisplay(path.stem)
        with path.open("wb") as file, av.open(file, "w", "mp4") as container:
            # FFmpeg's own MPEG-4 encoder, at its finest step: its H.264 encoder is under the GPL.
            stream = container.add_stream("mpeg4", FRAMES_PER_S, options={"qmin": "1", "qmax": "1"})
            stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
            for _ in range(cycles):
                for picture in display.frames(list(range(len(display.frame_onsets_ms)))):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
            container.mux(stream.encode())
    return paths
