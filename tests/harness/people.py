"""Real people for the simulator, from the videos in OCULO_TEST_DATA/people."""

import functools
import math
import threading
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from oculo_camera.camera import Camera
from oculo_camera.detectors.weights import ModelFolder
from oculo_sim import world
from oculo_sim.people import animated
from oculo_sim.rig import Array
from oculo_sim.world import Route, Thing, World
from tests.harness.virtual_head import VirtualHead

PETS_FPS = 7
PETS_SIZE = 768, 576
PETS_FRAMES = 795


def with_models(head: VirtualHead, data: Path) -> VirtualHead:
    """Gives its camera the weights of `person` and `face`."""
    head.camera = Camera(head, ModelFolder(data / "models"))
    return head


class Video:
    """Any frame by its number, quickest when they are asked for in order."""

    def __init__(self, path: Path) -> None:
        self._capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        self._lock = threading.Lock()
        self._number, self._frame = -1, None

    def __getitem__(self, number: int):
        with self._lock:
            if not 0 <= number - self._number < 20:
                self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
                self._number = number - 1
            while self._number < number:
                self._number, self._frame = self._number + 1, self._capture.read()[1]
            return self._frame


def pets_boxes(data: Path) -> dict[int, dict[int, Array]]:
    """By person and frame: the middle, width and height in pixels, as the data set's authors gave them."""
    boxes = defaultdict(dict)
    for frame in ElementTree.parse(data / "people/pets09-s2l1.xml").iter("frame"):
        for person in frame.iter("object"):
            box = [float(person.find("box").get(name)) for name in ("xc", "yc", "w", "h")]
            boxes[int(person.get("id"))][int(frame.get("number"))] = np.array(box)
    return dict(sorted(boxes.items()))


class Pets:
    """pets09-s2l1 as a flat screen straight ahead, in `world`. It plays from `start_s`, which may be changed.

    Before that it shows its first frame, and after its end its last.
    """

    def __init__(self, data: Path, start_s: float = 0.0, width_deg: float = 50.0) -> None:
        self.start_s = start_s
        self.boxes = pets_boxes(data)
        self._focal_px = PETS_SIZE[0] / 2 / math.tan(math.radians(width_deg) / 2)
        video = Video(data / "people/pets09-s2l1.avi")
        sprite = functools.lru_cache(2)(lambda number: cv2.cvtColor(video[number], cv2.COLOR_BGR2BGRA))
        screen = animated(lambda time_s: sprite(self.frame_at(time_s)), width_deg, world.fixed(0, 0))
        self.world = World(world.load("plain").panorama, [screen], grain=0.1)

    def frame_at(self, time_s: float) -> int:
        return min(max(math.floor((time_s - self.start_s) * PETS_FPS + 1e-6), 0), PETS_FRAMES - 1)

    def stays(self, least_s: float = 10.0) -> dict[int, tuple[float, float]]:
        """When each person who stays that long comes and goes, in seconds from `start_s`."""
        spans = {who: (min(seen) / PETS_FPS, (max(seen) + 1) / PETS_FPS) for who, seen in self.boxes.items()}
        return {who: (comes, goes) for who, (comes, goes) in spans.items() if goes - comes >= least_s}

    def direction(self, person: int, time_s: float) -> Array | None:
        """Ground truth, as `SimulatedHead.pixel_of` takes it. None while they are not in the video."""
        if (box := self.boxes[person].get(self.frame_at(time_s))) is None:
            return None
        ray = np.append(box[:2] - np.subtract(PETS_SIZE, 1) / 2, self._focal_px)
        return ray / np.linalg.norm(ray)


def photographed(data: Path, route: Route, height_deg: float = 26.0) -> Thing:
    """A man in black, seen from behind. The route is that of his middle."""
    sprite = _cut_out(data)
    half_width = math.tan(math.radians(height_deg) / 2) * sprite.shape[1] / sprite.shape[0]
    return Thing(sprite, 2 * math.degrees(math.atan(half_width)), route)


@functools.cache
def _cut_out(data: Path):
    video = Video(data / "people/one-by-one.mp4")
    empty, photograph = video[720], video[810]
    changed = cv2.absdiff(empty, photograph).max(axis=2) > 45
    dark = photograph.max(axis=2) < 45
    mask = cv2.morphologyEx((changed | dark).astype(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max((each for each in outlines if each[..., 0].min() > 200), key=cv2.contourArea)
    alpha = cv2.blur(cv2.fillPoly(np.zeros_like(mask), [outline], 255), (3, 3))
    left, top, width, height = cv2.boundingRect(alpha)
    return np.dstack([photograph, alpha])[top : top + height, left : left + width].copy()
