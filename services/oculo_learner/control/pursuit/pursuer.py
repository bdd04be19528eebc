"""Follows one subject smoothly.

Each sighting is added to where the head was when its frame was taken, so the subject is tracked in the world
and the head's own motion drops out. Then both are predicted for the moment that a command takes effect.
"""

import math
from collections import deque

import numpy as np

from oculo.messages.learner import FollowStyle, Pixel
from oculo_learner.control.follow import FollowPlan
from oculo_learner.control.pursuit import framing
from oculo_learner.control.pursuit.drive_model import DriveModel
from oculo_learner.control.pursuit.steering import CATCH_UP_S, COAST_S, FORESIGHT_S, Chase, Path, Steering
from oculo_learner.control.pursuit.timeline import DrivenHead, Glimpse
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.subject import Seen, SubjectTracker
from oculo_learner.control.takeover import Takeover
from oculo_learner.control.tracker import LOST_S
from oculo_learner.maps.base import Calibration
from oculo_learner.vision.coordinates import VIEW_PX, Array, Retina, length

SLACKS = 0.05, 0.12
HEADROOM_SLACK = 0.05
SLACK_OF_SIZE = 0.65
"""A subject may sway by this share of their width before the head starts, within those shares of the view."""
BOX_NOISE = 0.04
SACCADE_S = 0.3
ESCAPE = 0.55
"""In widths. A subject who will be this far out, whatever the speed, gets a saccade."""
JERKY, JERKY_SLACK = 0.6, 0.15
"""A head whose slowest speed is so many widths a second makes only saccades, at this error."""
STUCK_PX, STUCK_TURN = 1.5, 0.06
"""What stays this still in the picture, while the head turns this many widths, is not in the world."""


class Pursuer:
    STYLE: FollowStyle = "smooth"

    def __init__(
        self, controller: SaccadeController, head: DrivenHead, plan: FollowPlan, takeover: Takeover
    ) -> None:
        self._controller, self._head, self._plan, self._takeover = controller, head, plan, takeover
        self._driving = DriveModel(controller, head)
        self._subjects: SubjectTracker | None = None
        self._identity = 0
        self._subject: Seen | None = None
        self._paths: list[Path] = []
        self._steerings = Steering(), Steering()
        self._shot = framing.ShotKeeper(plan.shot)
        self._sightings: deque[tuple[Array, Array]] = deque(maxlen=30)
        """The subject's latest points in the picture, and the head's angles then."""
        self._stuck_at: Array | None = None
        self._ticked_s = self._seen_s = head.now_s()
        self._went_home = False
        self._upright_axis = int(
            np.argmax(np.abs(self._calibration.shifts_px(self._driving.timeline.stance)[:, 1]))
        )
        self.target: Pixel | None = None
        self.error: float | None = None
        """How far the latest frame was from the framing wanted, in widths."""

    @property
    def moving(self) -> bool:
        return bool(self._driving.timeline.levels.any())

    def tick(self) -> None:
        """Takes in any new frame, and renews the head's speed."""
        driving = self._driving
        if glimpse := driving.glimpse(self._plan.detector):
            self._see(glimpse)
        now_s = self._head.now_s()
        step_s, self._ticked_s = min(now_s - self._ticked_s, 0.3), now_s
        if now_s - self._seen_s > COAST_S:
            self.target = self.error = None
        if driving.moved_by_others(zoom_too=self._plan.shot != "keep"):
            self._takeover.note_move(now_s)
        if not self._takeover.allows(now_s, self.target is not None) or self._stuck_at is not None:
            self._steerings = Steering(), Steering()
            driving.drive([0, 0, 0])
        elif self._plan.home and now_s - self._seen_s > LOST_S and not self._went_home:
            self._went_home = True
            self._saccade(np.array(self._plan.home))
        else:
            self._steer(now_s, step_s)

    def halt(self) -> None:
        self._driving.drive([0, 0, 0])

    @property
    def _calibration(self) -> Calibration:
        return self._driving.calibration

    def _see(self, glimpse: Glimpse) -> None:
        found, calibration = glimpse.detections, self._calibration
        if (then := self._driving.when_taken(glimpse)) is None:
            return
        (time_s, zoom, angles), retina = then, Retina(found.width, found.height)
        width = calibration.width(zoom)
        boxes = [framing.box_of(target, retina) for target in found.targets]
        points = [middle for middle, _ in boxes] + [
            framing.anchor(target, retina) for target in found.targets
        ]
        places = calibration.bearings(np.reshape(points, (-1, 2)), angles, zoom)
        seen = [
            Seen(place, box[1] / VIEW_PX * width, target)
            for place, box, target in zip(places, boxes, found.targets, strict=False)
        ]
        if self._subjects is None:
            at = self._plan.at
            self._subjects = SubjectTracker(at and calibration.bearings(retina.point([at]), angles, zoom)[0])
        subject = self._subjects.update(
            time_s, seen, lambda place: bool(length(place - angles) < 0.4 * width), width
        )
        self.target, self.error = subject and (subject.target.x, subject.target.y), None
        if subject is None:
            return
        index = next(number for number, each in enumerate(seen) if each is subject)
        place = places[len(seen) + index]
        if (
            self._subjects.identity != self._identity
            or not self._paths
            or time_s - self._paths[0].time_s > LOST_S
        ):
            self._paths = [Path(time_s, each, width) for each in place]
        else:
            noise = BOX_NOISE * subject.size.min() * (1 if subject.target.whole else 2)
            for path, each in zip(self._paths, place, strict=True):
                path.see(time_s, each, noise, width, width * _slack(subject, width))
        self._identity, self._subject = self._subjects.identity, subject
        self._seen_s, self._went_home = self._head.now_s(), False
        self.error = float(length(points[len(seen) + index])) / VIEW_PX
        pace = math.hypot(*(path.ahead(0)[1] for path in self._paths)) / calibration.width(0)
        self._shot.see(time_s, subject.target, retina, calibration.width(0) / width, pace)
        self._check_stuck(points[index], angles / width)

    def _check_stuck(self, point: Array, angles: Array) -> None:
        """In a frozen stream, or riding on the head, it would lead the head to its end stop."""
        if self._stuck_at is not None and length(point - self._stuck_at) > 3 * STUCK_PX:
            self._stuck_at, self._paths = None, []
            self._sightings.clear()
        self._sightings.append((point, angles))
        points, turns = (np.array(each)[::-1] for each in zip(*self._sightings, strict=True))
        unmoved = np.logical_and.accumulate(length(points - point) < STUCK_PX)
        if (
            unmoved.sum() >= 6
            and length(turns[unmoved] - angles).max() > STUCK_TURN
            and not self._driving.picture_slides
        ):
            self._stuck_at = point

    def _steer(self, now_s: float, step_s: float) -> None:
        driving, calibration = self._driving, self._calibration
        due_s, zoom, angles = driving.when_obeyed(now_s)
        width, unseen_s = calibration.width(zoom), now_s - self._seen_s
        tables = [driving.table(axis, zoom) / width for axis in (0, 1)]
        chases = [
            self._chase(axis, due_s, angles[axis], width) if unseen_s < COAST_S else Chase()
            for axis in (0, 1)
        ]
        errors = np.array([chase.error + SACCADE_S * chase.pace for chase in chases])
        jerky = max(np.abs(table[table != 0]).min() for table in tables) > JERKY
        escaping = np.abs(errors) - SACCADE_S * np.array([table.max() for table in tables]) / 2 > ESCAPE
        if unseen_s < SACCADE_S and (escaping.any() or (jerky and length(errors) > JERKY_SLACK)):
            self._saccade(calibration.goal_at(angles + width * errors, driving.timeline.stance))
            return
        each_axis = zip(self._steerings, chases, tables, driving.timeline.levels.tolist(), strict=False)
        levels = [
            0 if jerky else each.level(chase, table, now, step_s) for each, chase, table, now in each_axis
        ]
        driving.drive([*levels, self._zoom_level(now_s, zoom)])

    def _chase(self, axis: int, due_s: float, angle: float, width: float) -> Chase:
        if not (self._paths and self._subject):
            return Chase()
        path, usual = self._paths[axis], _slack(self._subject, width)
        usual = min(usual, HEADROOM_SLACK) if axis == self._upright_axis else usual
        (place, pace), slack = path.ahead(due_s - path.time_s), usual * path.calm
        # Someone who has been standing is not expected to go anywhere, until they have.
        soon, _ = path.ahead((1 - path.calm) * (due_s - path.time_s + FORESIGHT_S))
        stands_at = path.standing_at(slack * width)
        if standing := stands_at is not None and abs(soon - stands_at) < slack * width:
            place, pace = stands_at or 0.0, 0.0
        place += width * framing.lead(self._subject.target.kind, path.trend / width)
        least, most = self._driving.angles_within(self._plan.within)[:, axis]
        # It slows down in time for a bound.
        pace = float(np.clip(pace, min(least - place, 0) / CATCH_UP_S, max(most - place, 0) / CATCH_UP_S))
        return Chase(float(np.clip(place, least, most) - angle) / width, pace / width, slack, standing)

    def _zoom_level(self, now_s: float, zoom: float) -> int:
        if self._plan.shot == "keep":
            return 0
        widest, width = self._calibration.width(0), self._calibration.width(zoom)
        rate = self._shot.rate(
            now_s, now_s - self._seen_s, widest / width, widest / self._calibration.width(1)
        )
        table = self._driving.table(2, zoom) * math.log(width / self._calibration.width(zoom + 0.01)) / 0.01
        if not rate or len(table) == 1:
            return 0
        if (level := self._driving.timeline.levels[2]) and table[len(table) // 2 + level] * rate > 0:
            return int(level)  # A change of speed in the middle of a zoom would show.
        return int(np.argmin(np.where(table * rate > 0, np.abs(table - rate), np.inf))) - len(table) // 2

    def _saccade(self, goal: Array) -> None:
        self._steerings = Steering(), Steering()
        self._driving.move(goal)


def _slack(subject: Seen, width: float) -> float:
    return float(np.clip(SLACK_OF_SIZE * subject.size[0] / width, *SLACKS))
