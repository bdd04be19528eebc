"""Staying on one person in pets09-s2l1, and what detecting and tracking cost.

    OCULO_TEST_DATA=... python -m benchmarks.subjects

A 320 × 240 crop follows each person in turn, as a late head would. The tracker was tuned on the odd ids.
"""

import os
import statistics
import time
from collections import Counter
from pathlib import Path

import cv2

from oculo.bus import wire
from oculo.messages.camera import Detect
from oculo_camera.camera import Camera, Exposure
from oculo_camera.detectors.weights import ModelFolder
from oculo_camera.picture import Picture
from oculo_learner.control.subject import SubjectTracker
from tests.harness import crowd
from tests.harness.people import Video, pets_boxes

DATA = Path(os.environ["OCULO_TEST_DATA"])


class TimedTracker(SubjectTracker):
    times_s: list[float] = []

    def update(self, *arguments):
        started_s = time.perf_counter()
        chosen = super().update(*arguments)
        self.times_s.append(time.perf_counter() - started_s)
        return chosen


class Replay:
    """A feed of the video's JPEGs at 30 frames a second, in virtual time."""

    fps = 30.0

    def __init__(self, size: tuple[int, int]) -> None:
        video = Video(DATA / "people/pets09-s2l1.avi")
        frames = (cv2.resize(video[number][100:460, 200:680], size) for number in range(0, 780, 13))
        self._jpegs = [
            cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes() for frame in frames
        ]
        self._size, self._number = size, 0

    def now_s(self) -> float:
        return self._number / self.fps

    def newest(self, other_than: int | None = None) -> Exposure:
        self._number += 1
        jpeg = self._jpegs[self._number // 3 % len(self._jpegs)]
        return Exposure(self._number, self.now_s(), Picture.from_jpeg(jpeg, *self._size))


def staying() -> None:
    boxes, look = pets_boxes(DATA), crowd.looker(DATA)
    print("| Method | People | In the middle third | On them | On another | On nobody | Swaps |")
    for name, kind in ("Oculo", TimedTracker), ("Nearest detection", crowd.NearestDetection):
        counts = {person: crowd.follow(person, boxes, look, kind) for person in boxes}
        for group, parities in ("tuned on", {1}), ("held out", {0}), ("all", {0, 1}):
            chosen = [each for person, each in counts.items() if person % 2 in parities]
            total = sum(chosen, Counter())
            shares = (f"{total[what] / total['frames']:.0%}" for what in ("middle", "right", "wrong", "none"))
            print(f"| {name} | {len(chosen)} {group} | {' | '.join(shares)} | {total['swaps']} |")
    print(f"An update takes {1e3 * statistics.median(TimedTracker.times_s):.2f} ms at the median.")


def costs() -> None:
    print("| Detector | Picture | Detections a second | Share of a core | Answers' bodies, kbit/s |")
    for size in (640, 480), (1280, 720), (1920, 1080):
        feed = Replay(size)
        camera = Camera(feed, ModelFolder(DATA / "models"))
        for name in "person", "face", "green", "tag":
            after = camera.detect(Detect(detector=name)).number
            answers, size_bytes, began_s, cpu_s = 0, 0, feed.now_s(), time.process_time()
            while feed.now_s() < began_s + 6:
                answer = camera.detect(Detect(detector=name, after=after, wait_s=1))
                after, answers, size_bytes = answer.number, answers + 1, size_bytes + len(wire.pack(answer))
            span_s = feed.now_s() - began_s
            share, kbit_s = (time.process_time() - cpu_s) / span_s, 8e-3 * size_bytes / span_s
            print(f"| {name} | {size[0]} × {size[1]} | {answers / span_s:.0f} | {share:.0%} | {kbit_s:.0f} |")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    costs()
    staying()
