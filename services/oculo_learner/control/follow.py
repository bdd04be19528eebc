"""Following: keeps a tracked target in the fovea, by saccades."""

from typing import NamedTuple

import numpy as np

from oculo.messages.learner import FollowStyle, Pixel, Shot
from oculo.messages.motor import Pose
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.control.takeover import Takeover
from oculo_learner.control.tracker import LOST_S, Tracker
from oculo_learner.control.view import View
from oculo_learner.maps.base import Plan
from oculo_learner.vision.coordinates import FOVEA_PX, VIEW_PX, Array, in_fovea, length

MOST_LEAD_PX = 80.0
BLOCKED_S = 2.0
"""The pause after a move that got nowhere, so as not to grind against an end stop."""
STUCK_PX = 5.0


class FollowPlan(NamedTuple):
    detector: str
    home: Pose | None = None
    """Where to go when the target is lost. With none, the head holds still."""
    at: Pixel | None = None
    """Which target to take."""
    shot: Shot = "keep"
    within: Array | None = None
    """[least and most, axis]: the poses to keep between."""


class Follower:
    STYLE: FollowStyle = "saccades"

    def __init__(self, controller: SaccadeController, plan: FollowPlan, takeover: Takeover) -> None:
        self._controller, self._plan, self._takeover = controller, plan, takeover
        self._view: View | None = None
        self._fresh = False
        self._tracker = Tracker(
            lambda points, start, end: controller.map.predict(points, start, end), plan.at
        )
        self._seen_s: float | None = None
        self._stalled = False
        self._blocked_at_s = -np.inf
        self._chased: Array | None = None
        """Where the target was when the motors last turned for it, until it is seen somewhere else."""
        self._saccade_s = 0.0
        self.target: Pixel | None = None
        """The pixel at which the target is in the latest frame, if it is there."""
        self.error: float | None = None
        """How far that is from the middle, in widths."""
        self.moving = False

    def halt(self) -> None:
        """It is at rest between ticks."""

    def tick(self) -> None:
        """Looks at one new frame, and makes at most one move."""
        last = self._view
        if not (self._view and self._fresh):
            self._view = self._controller.view(
                self._plan.detector, self._view.frame.number if self._view else None
            )
        view, self._fresh = self._view, False
        now_s = view.frame.time_s
        point = self._tracker.find(view)
        self.target = None if point is None else view.retina.pixel(point)
        if point is not None or self._seen_s is None:
            self._seen_s = now_s
        self.error = None if point is None else float(length(point)) / VIEW_PX
        if last and not last.is_at(view.motor.pose):
            self._takeover.note_move(now_s)
        if not self._takeover.allows(now_s, point is not None) or 0 <= now_s - self._blocked_at_s < BLOCKED_S:
            return
        if point is not None:
            self._chase(view, point)
        elif self._plan.home and abs(now_s - self._seen_s) > LOST_S:
            self._go_to(view, np.array(self._plan.home))

    def _chase(self, view: View, point: Array) -> None:
        # A target that a move did not shift is in a frozen picture, or rides on the head. Chasing it
        # would walk the head to its end stop.
        if self._chased is not None and length(point - self._chased) < STUCK_PX:
            return
        self._chased = None
        if in_fovea(point):
            return
        # Sooner than the motor's poll would tell.
        if not view.is_at(self._controller.head.state(fresh=True).pose):
            self._takeover.note_move(view.frame.time_s)
            return
        assert self._tracker.track
        # Aim at where it will be when the picture has settled again.
        lead = self._tracker.track.velocity * self._saccade_s
        ahead = point + lead * MOST_LEAD_PX / max(float(length(lead)), MOST_LEAD_PX)
        self._controller.map.begin(ahead, view.stance)
        plan = self._controller.map.plan(ahead, view.stance)
        if length(ahead) - self._controller.shortfall_px(plan, view, self._plan.within) < FOVEA_PX / 4:
            return
        if self._plan.within is not None:
            plan = plan._replace(goal=np.clip(plan.goal, *self._plan.within))
        step = self._step(view, self._controller.map.shortened(plan, ahead, view.stance), ahead)
        if step.turned:
            self._chased = point
        if plan.type == "A" and not step.end.frame.targets:
            # The paper's spontaneous move has lost the target, which is not the same as its leaving.
            self._go_to(step.end, view.stance.pose)

    def _go_to(self, view: View, pose: Array) -> None:
        way = np.abs(self._controller.reachable(pose, view) - view.stance.pose)
        if np.any(way > [axis.probe / 2 for axis in view.motor.axes]):
            self._controller.map.begin(None, view.stance)
            self._step(view, Plan(pose), None)

    def _step(self, view: View, plan: Plan, point: Array | None) -> Saccade:
        step = self._controller.step(view, plan, self._plan.detector, point, patient=False)
        self._view, self._fresh = step.end, True
        self._saccade_s = step.end.frame.time_s - view.frame.time_s
        # One still picture after a move may be only something that fills the view, and kept pace with it.
        if step.stalled and (self._stalled or not step.turned):
            self._blocked_at_s = step.end.frame.time_s
        self._stalled = step.stalled
        return step
