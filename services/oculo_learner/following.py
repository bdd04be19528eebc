"""Keeps one target in the fovea."""

from dataclasses import dataclass

import numpy as np

from oculo.messages.motor import Pose
from oculo_learner.eye import Eye
from oculo_learner.retina import FOVEA_PX, Array, in_fovea, length
from oculo_learner.saccade_map import Plan
from oculo_learner.view import View

LOST_S = 3.0
"""For this long a vanished target is waited for, and no other takes its place."""
GATE_PX = 50.0
MOST_LEAD_PX = 80.0
SPEED_WINDOW_S = 0.15
BLOCKED_S = 2.0
"""The pause after a move that got nowhere, so as not to grind against an end stop."""


@dataclass
class _Track:
    point: Array
    view: View
    label: str
    alone: bool
    velocity: Array
    """Against the scene, in px a second."""


class Follower:
    def __init__(self, eye: Eye, detector: str, home: Pose | None) -> None:
        """Given a `home`, it goes there when the target is lost; otherwise it holds still."""
        self._eye, self._detector, self._home = eye, detector, home
        self._view: View | None = None
        self._fresh = False
        self._track: _Track | None = None
        self._seen_s: float | None = None
        self._blocked_at_s = -np.inf
        self._saccade_s = 0.0
        self.target: tuple[float, float] | None = None
        """The pixel at which the target is in the latest frame, if it is there."""

    def tick(self) -> None:
        """Looks at one new frame, and makes at most one move."""
        if not (self._view and self._fresh):
            self._view = self._eye.view(self._detector, self._view.frame.number if self._view else None)
        view, self._fresh = self._view, False
        now_s = view.frame.time_s
        point = self._find(view)
        self.target = None if point is None else view.retina.pixel(point)
        if point is not None or self._seen_s is None:
            self._seen_s = now_s
        if 0 <= now_s - self._blocked_at_s < BLOCKED_S:
            return
        if point is not None and not in_fovea(point) and self._track:
            # Aim at where it will be when the picture has settled again.
            lead = self._track.velocity * self._saccade_s
            point = point + lead * MOST_LEAD_PX / max(float(length(lead)), MOST_LEAD_PX)
            self._eye.map.begin(point, view.stance)
            self._move(view, self._eye.map.plan(point, view.stance), point)
        elif self._home and abs(now_s - self._seen_s) > LOST_S:
            self._eye.map.begin(None, view.stance)
            self._move(view, Plan(np.array(self._home)), None)

    def _move(self, view: View, plan: Plan, point: Array | None) -> None:
        step_units = np.abs(self._eye.reachable(plan.goal, view) - view.stance.pose)
        if point is None and np.all(step_units <= [axis.probe / 2 for axis in view.motor.axes]):
            return
        if point is not None and length(point) - self._eye.shortfall_px(plan, view) < FOVEA_PX / 4:
            return
        step = self._eye.step(view, plan, self._detector, point)
        self._view, self._fresh = step.end, True
        self._saccade_s = step.end.frame.time_s - view.frame.time_s
        if step.stalled:
            self._blocked_at_s = step.end.frame.time_s

    def _find(self, view: View) -> Array | None:
        targets = view.frame.targets
        points = view.retina.point(np.reshape([(target.x, target.y) for target in targets], (-1, 2)))
        track = self._track
        if track and not 0 <= view.frame.time_s - track.view.frame.time_s <= LOST_S:
            track = None
        if not targets:
            return None
        if track is None:
            # The one that was lost comes first, where the detector can tell.
            labels = [target.label for target in targets]
            index = labels.index(self._track.label) if self._track and self._track.label in labels else 0
            self._track = _Track(points[index], view, labels[index], len(targets) == 1, np.zeros(2))
            return np.asarray(points[index])

        elapsed_s = view.frame.time_s - track.view.frame.time_s
        carried = self._eye.map.predict(track.point[None], track.view.stance, view.stance)
        unmoved = track.point if carried is None else carried[0]
        off_px = length(points - unmoved - track.velocity * elapsed_s)
        off_px[[target.label != track.label for target in targets]] = np.inf
        index = int(np.argmin(off_px))
        near = (
            off_px[index]
            < GATE_PX + 0.1 * length(unmoved - track.point) + 0.5 * length(track.velocity) * elapsed_s
        )
        unmistakable = np.isfinite(off_px[index]) and (
            bool(track.label) or (track.alone and len(targets) == 1)
        )
        if not (near or unmistakable):
            return None
        if elapsed_s >= SPEED_WINDOW_S or not near:
            velocity = (track.velocity + (points[index] - unmoved) / elapsed_s) / 2 if near else np.zeros(2)
            self._track = _Track(points[index], view, track.label, len(targets) == 1, velocity)
        return np.asarray(points[index])
