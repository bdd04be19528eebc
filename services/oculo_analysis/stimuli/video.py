"""Video files, timed by their own timestamps so that a variable frame rate comes out right."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from oculo.errors import OculoError
from oculo_analysis.stimuli.base import Bgr, Stimulus


class Video(Stimulus):
    """Raises OculoError, when opened or read, if the file is damaged."""

    path: Path

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            spans: list[tuple[Fraction, Fraction]] = []
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise self._damaged(f"it breaks off after {len(spans)} frames")
                start = packet.dts if packet.pts is None else packet.pts
                if packet.size and not packet.is_discard and start is not None:
                    spans.append((start * packet.time_base, (packet.duration or 0) * packet.time_base))
            spans.sort()
            usual_frame_s = 1 / (stream.guessed_rate or 25)
        height, width = next(self.frames([0])).shape[:2]
        self.size = width, height
        if len(spans) > 1:
            self.frame_onsets_ms = np.array([float(1000 * (start - spans[0][0])) for start, _ in spans])
            self.duration_ms = self.frame_onsets_ms[-1] + float(1000 * (spans[-1][1] or usual_frame_s))

    def frames(self, wanted: list[int]) -> Iterator[Bgr]:
        with self._open() as container:
            container.streams.video[0].thread_type = "AUTO"
            decoded = enumerate(container.decode(video=0))
            for target in wanted:
                frame = next((frame for index, frame in decoded if index == target), None)
                if frame is None:
                    raise self._damaged(f"it breaks off before frame {target + 1}")
                upright = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
                yield np.ascontiguousarray(upright, np.uint8)

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            # Given an open file, FFmpeg cannot take a name for a URL, and a playlist in it can open nothing.
            with (
                self.path.open("rb") as file,
                av.open(file, "r", options={"protocol_whitelist": "none"}) as video,
            ):
                if not video.streams.video:
                    raise self._damaged("it holds no pictures")
                yield video
        except (av.FFmpegError, OSError) as error:
            raise self._damaged(str(error.strerror)) from error

    def _damaged(self, cause: str) -> OculoError:
        return OculoError(f"{self.path} cannot be read as a video: {cause}. Export it again, as MP4.")
