"""Follows each person of pets09-s2l1 with a moving crop, and scores that against the true boxes."""

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from oculo.messages.camera import Target
from oculo_camera import detectors
from oculo_camera.detectors.weights import ModelFolder
from oculo_learner.control.subject import Seen
from oculo_sim.rig import Array
from tests.harness.people import PETS_FPS, Video

CROP = np.array([320, 240])
RADIANS_A_PIXEL = math.radians(50) / 768
PLACE_ERROR = 0.02
"""As a share of the crop's width, while it moves at a walker's pace."""

Looker = Callable[[int, Array], list[Target]]
"""From a frame's number and the crop's corner, to the targets in the crop."""


class NearestDetection:
    """What a tracker is compared with: whatever is nearest to the last one taken."""

    def __init__(self, near: Array) -> None:
        self._place = near

    def update(self, time_s, seen, in_view, view):
        nearest = min(seen, key=lambda each: math.dist(each.place, self._place), default=None)
        self._place = nearest.place if nearest else self._place
        return nearest


def looker(data: Path) -> Looker:
    video = Video(data / "people/pets09-s2l1.avi")
    detector = detectors.create("person", ModelFolder(data / "models"))

    def look(number: int, corner: Array) -> list[Target]:
        shift = np.c_[np.eye(2), -corner]
        return detector.detect(cv2.warpAffine(video[number], shift, CROP.tolist(), borderValue=(128,) * 3))

    return look


def follow(
    person: int, boxes: dict[int, dict[int, Array]], look: Looker, kind: type, seed: int = 0
) -> Counter:
    """Picks them a second after they enter. Counts the frames by outcome, and the swaps to someone else."""
    random = np.random.default_rng([seed, person])
    numbers = sorted(boxes[person])[PETS_FPS:]
    aim = boxes[person][numbers[0]][:2] + random.uniform(-20, 20, 2)
    tracker = kind(boxes[person][numbers[0]][:2] * RADIANS_A_PIXEL)
    goal, pace, error = aim, np.zeros(2), np.zeros(2)
    counts, followed = Counter(), person
    for number in numbers:
        corner = np.round(aim - CROP / 2)
        turning = min(np.hypot(*pace) / 5, 1)
        error = 0.8 * error + 0.6 * turning * PLACE_ERROR * CROP[0] * random.normal(size=2) * (1, 0.5)
        seen = [
            Seen((corner + error + (t.x, t.y)) * RADIANS_A_PIXEL, np.multiply(t.box, RADIANS_A_PIXEL), t)
            for t in look(number, corner)
        ]
        chosen = tracker.update(
            number / PETS_FPS,
            seen,
            lambda place, aim=aim: bool(np.all(np.abs(place / RADIANS_A_PIXEL - aim) < CROP / 2)),
            CROP[0] * RADIANS_A_PIXEL,
        )
        counts["frames"] += 1
        counts["middle"] += bool(np.all(np.abs(boxes[person][number][:2] - aim) < CROP / 6))
        # The crop acts on the frame before this one, as a head in a late stream does.
        pace = 0.5 * pace + 0.25 * (goal - aim)
        aim = aim + pace
        if chosen is None:
            counts["none"] += 1
            continue
        goal = chosen.place / RADIANS_A_PIXEL
        box = np.array([*(corner + np.array([chosen.target.x, chosen.target.y])), *chosen.target.box])
        overlaps = {who: _overlap(box, true[number]) for who, true in boxes.items() if number in true}
        who = person if overlaps[person] > 0.2 else max(overlaps, key=overlaps.get)
        counts["right" if who == person else "wrong"] += 1
        if overlaps[who] > 0.2:
            counts["swaps"] += who not in (followed, person)
            followed = who
    return counts


def _overlap(first: Array, second: Array) -> float:
    low = np.maximum(first[:2] - first[2:] / 2, second[:2] - second[2:] / 2)
    high = np.minimum(first[:2] + first[2:] / 2, second[:2] + second[2:] / 2)
    shared = np.prod(np.maximum(high - low, 0))
    return shared / (np.prod(first[2:]) + np.prod(second[2:]) - shared)
