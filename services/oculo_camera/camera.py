"""What the camera service does with its feed. No socket and no clock of its own."""

import functools
import math
import threading
from collections import deque
from typing import NamedTuple, Protocol

from cv2.typing import MatLike

from oculo.messages.camera import Detect, Detections, Frame, GetFrame, Preview, Settle, Target
from oculo_camera import detectors
from oculo_camera.detection import Finds, LatestDetections
from oculo_camera.detectors.weights import ModelFolder
from oculo_camera.overlay import Overlay
from oculo_camera.picture import Picture
from oculo_camera.settling import Settling, StreamDelay, thumbnail
from oculo_camera.view_motion import THUMBNAIL

MAX_DETECTORS = 4
MAX_TARGETS = 32
LONGEST_GAP_S = 2.0
RECENT_FRAMES, RECENT_S = 5, 1.0
USUAL_FPS = 25.0
"""For a feed that has not measured its own."""


class Exposure(NamedTuple):
    number: int
    time_s: float
    picture: Picture


class Feed(Protocol):
    @property
    def fps(self) -> float: ...

    def now_s(self) -> float: ...

    def newest(self, other_than: int | None = None) -> Exposure:
        """Waits for a frame if need be, and raises OculoError if none comes."""


def _thumbnail(exposure: Exposure) -> MatLike:
    return thumbnail(exposure.picture.grey(THUMBNAIL))


class Camera:
    def __init__(self, feed: Feed, models: ModelFolder | None = None) -> None:
        self._feed = feed
        self.delay = StreamDelay()
        self._overlay = Overlay()
        self._recent: deque[Exposure] = deque(maxlen=RECENT_FRAMES)
        """The latest frames that were measured since the head last moved."""
        self._detector = functools.lru_cache(MAX_DETECTORS)(lambda name: detectors.create(name, models))
        self._latest = functools.lru_cache(MAX_DETECTORS)(lambda _: LatestDetections())
        self._detecting = threading.Lock()
        self._watcher: str | None = None
        self._watched_s = 0.0

    def frame(self, command: GetFrame) -> Frame:
        return self._measure(self._feed.newest(command.after), command.detector)

    def settle(self, command: Settle) -> Frame:
        ended_s = self._feed.now_s() - command.idle_s
        exposure = self._feed.newest()
        *older, before = list(self._recent) or [exposure]
        earlier = next((_thumbnail(e) for e in older if before.time_s - e.time_s < RECENT_S), None)
        frame_s = 1 / (self._feed.fps or USUAL_FPS)
        settling = Settling(_thumbnail(before), self.delay, earlier, command.idle_s, frame_s)
        self._recent.clear()
        while True:
            time_s = exposure.time_s - ended_s
            if settling.needs(time_s) and settling.is_over(_thumbnail(exposure), time_s):
                break
            self._recent.append(exposure)
            exposure = self._feed.newest(exposure.number)
        if settling.came_to_rest:
            self._recent.clear()  # Otherwise these frames tell the next wait that the scene is busy.
        if settling.saw_motion:
            self._overlay.learn(before.picture, exposure.picture)
        return self._measure(exposure, command.detector, head_moved=True)

    def preview(self, command: Preview) -> Frame:
        exposure = self._feed.newest(command.after)
        return self._describe(
            exposure, exposure.picture.jpeg(command.max_width or exposure.picture.width), []
        )

    def detect(self, command: Detect) -> Detections:
        """On the caller's thread, and so in whole frames. The service answers through `DetectorThreads`."""
        latest, until_s = self._latest(command.detector), self._feed.now_s() + command.wait_s
        number = None
        while number is None or not (latest.has_other_than(command.after) or self._feed.now_s() >= until_s):
            exposure = self._feed.newest(number)
            number = exposure.number
            self.run_detector(latest, exposure, command.detector)
        return latest.answer(command.after, self._feed.now_s())

    def run_detector(self, latest: LatestDetections, exposure: Exposure, name: str | None) -> None:
        def find() -> Finds:
            if name is None:
                return Finds([], math.inf)
            detector = self._detector(name)
            compares_frames = type(detector).head_moved is not detectors.Detector.head_moved
            return Finds(self._targets(exposure, name, head_moved=False), detector.most_fps, compares_frames)

        latest.offer(*exposure, find)

    def _measure(self, exposure: Exposure, detector: str | None, head_moved: bool = False) -> Frame:
        self._recent.append(exposure)
        targets = self._targets(exposure, detector, head_moved)
        return self._describe(exposure, exposure.picture.cheapest_jpeg(), targets)

    def _targets(self, exposure: Exposure, detector: str | None, head_moved: bool) -> list[Target]:
        picture = exposure.picture
        found = self._detect(exposure, detector, head_moved)
        targets = [t for t in found if not self._overlay.covers(t.x / picture.width, t.y / picture.height)]
        return targets[:MAX_TARGETS]

    def _detect(self, exposure: Exposure, name: str | None, head_moved: bool) -> list[Target]:
        with self._detecting:
            # The head may also have moved while this detector was not being asked.
            was_away = name != self._watcher or exposure.time_s - self._watched_s > LONGEST_GAP_S
            self._watcher, self._watched_s = name, exposure.time_s
            if name is None:
                return []
            detector = self._detector(name)
            if head_moved or was_away:
                detector.head_moved()
            return detector.detect(exposure.picture.bgr)

    def _describe(self, exposure: Exposure, jpeg: bytes, targets: list[Target]) -> Frame:
        return Frame(
            number=exposure.number,
            time_s=exposure.time_s,
            width=exposure.picture.width,
            height=exposure.picture.height,
            fps=self._feed.fps,
            jpeg=jpeg,
            targets=targets,
            delay_s=self.delay.seconds,
        )
