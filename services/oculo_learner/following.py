"""Keeps one target in the fovea."""

from dataclasses import dataclass

import numpy as np

from oculo.messages.motor import Pose
from oculo_learner.eye import Eye, Step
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
STUCK_PX = 5.0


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
        self._stalled = False
        self._blocked_at_s = -np.inf
        self._chased: Array | None = None
        """Where the target was when the motors last turned for it, until it is seen somewhere else."""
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
        if point is not None:
            self._chase(view, point)
        elif self._home and abs(now_s - self._seen_s) > LOST_S:
            self._go_to(view, np.array(self._home))

    def _chase(self, view: View, point: Array) -> None:
        # A target that a move did not shift is in a frozen picture, or rides on the head. Chasing it
        # would walk the head to its end stop.
        if self._chased is not None and length(point - self._chased) < STUCK_PX:
            return
        self._chased = None
        if in_fovea(point):
            return
        assert self._track
        # Aim at where it will be when the picture has settled again.
        lead = self._track.velocity * self._saccade_s
        ahead = point + lead * MOST_LEAD_PX / max(float(length(lead)), MOST_LEAD_PX)
        self._eye.map.begin(ahead, view.stance)
        plan = self._eye.map.plan(ahead, view.stance)
        if length(ahead) - self._eye.shortfall_px(plan, view) < FOVEA_PX / 4:
            return
        step = self._step(view, plan, ahead)
        if step.turned:
            self._chased = point
        if plan.type == "A" and not step.end.frame.targets:
            # The paper's spontaneous move has lost the target, which is not the same as its leaving.
            self._go_to(step.end, view.stance.pose)

    def _go_to(self, view: View, pose: Array) -> None:
        way = np.abs(self._eye.reachable(pose, view) - view.stance.pose)
        if np.any(way > [axis.probe / 2 for axis in view.motor.axes]):
            self._eye.map.begin(None, view.stance)
            self._step(view, Plan(pose), None)

    def _step(self, view: View, plan: Plan, point: Array | None) -> Step:
        step = self._eye.step(view, plan, self._detector, point)
        self._view, self._fresh = step.end, True
        self._saccade_s = step.end.frame.time_s - view.frame.time_s
        # One still picture after a move may be only something that fills the view, and kept pace with it.
        if step.stalled and (self._stalled or not step.turned):
            self._blocked_at_s = step.end.frame.time_s
        self._stalled = step.stalled
        return step

    def _find(self, view: View) -> Array | None:
        """Our target among this frame's, if it is there."""
        if not view.frame.targets:
            return None
        points = view.retina.point([(target.x, target.y) for target in view.frame.targets])
        labels = [target.label for target in view.frame.targets]
        track = self._track
        if track and 0 <= view.frame.time_s - track.view.frame.time_s <= LOST_S:
            return self._recognise(track, view, points, labels)
        # The one that was lost comes first, where the detector can tell.
        index = labels.index(track.label) if track and track.label in labels else 0
        self._track = _Track(points[index], view, labels[index], len(labels) == 1, np.zeros(2))
        return self._track.point

    def _recognise(self, track: _Track, view: View, points: Array, labels: list[str]) -> Array | None:
        """The point that continues the track: one near where that leads, or one that can be no other."""
        if track.label not in labels:
            return None
        elapsed_s, alone = view.frame.time_s - track.view.frame.time_s, len(labels) == 1
        carried = self._eye.map.predict(track.point[None], track.view.stance, view.stance)
        unmoved = track.point if carried is None else carried[0]
        drift = track.velocity * elapsed_s
        off_px = np.where(np.array(labels) == track.label, length(points - unmoved - drift), np.inf)
        point: Array = points[np.argmin(off_px)]
        near = off_px.min() < GATE_PX + 0.1 * length(unmoved - track.point) + 0.5 * length(drift)
        if not (near or track.label or (track.alone and alone)):
            return None
        if elapsed_s >= SPEED_WINDOW_S or not near:
            velocity = (track.velocity + (point - unmoved) / elapsed_s) / 2 if near else np.zeros(2)
            self._track = _Track(point, view, track.label, alone, velocity)
        return point
