"""One detector's latest finds, at a bounded rate and size. No thread and no clock."""

import math
from collections.abc import Callable
from typing import NamedTuple

from oculo.messages.camera import Detections, Target
from oculo_camera.drift import Drift
from oculo_camera.picture import Picture

TARGETS_A_SECOND = 80
"""What the robot's link has room for."""
LEAST_TARGETS = 4


class Finds(NamedTuple):
    targets: list[Target]
    most_fps: float
    needs_rest: bool = False


class LatestDetections:
    def __init__(self) -> None:
        self.latest: Detections | None = None
        self._due_s = -math.inf
        self._drift = Drift()

    def offer(self, number: int, time_s: float, picture: Picture, find: Callable[[], Finds]) -> None:
        """Calls `find` for this frame, unless the detector has had its share of frames."""
        if time_s < self._due_s or (self.latest and self.latest.number == number):
            return
        targets, most_fps, needs_rest = find()
        self._drift.add(picture, targets)
        # The turns keep to a schedule, or one that just misses a frame would lose that frame's time.
        period_s = 1 / most_fps
        on_schedule = time_s - self._due_s < period_s
        self._due_s = self._due_s + period_s if on_schedule else time_s + 0.9 * period_s
        room = max(int(TARGETS_A_SECOND / most_fps), LEAST_TARGETS)
        self.latest = Detections(
            number=number,
            time_s=time_s,
            age_s=0,
            width=picture.width,
            height=picture.height,
            targets=_foremost(targets, room, picture),
            drift_px=self._drift.px,
            needs_rest=needs_rest,
        )

    def has_other_than(self, number: int | None) -> bool:
        return self.latest is not None and self.latest.number != number

    def answer(self, after: int | None, now_s: float) -> Detections:
        """Without the targets, if the caller has them."""
        latest = self.latest
        assert latest is not None
        targets = [] if latest.number == after else latest.targets
        return latest.model_copy(update={"age_s": now_s - latest.time_s, "targets": targets})


def _foremost(targets: list[Target], room: int, picture: Picture) -> list[Target]:
    """The best, and those nearest the middle, where whoever is being followed is. In the same order."""
    middle = picture.width / 2, picture.height / 2
    others = sorted(range(1, len(targets)), key=lambda i: math.dist((targets[i].x, targets[i].y), middle))
    return targets[:1] + [targets[i] for i in sorted(others[: room - 1])]
