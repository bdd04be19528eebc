"""Tracking: tells which of each frame's detections is the target, and how fast that moves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oculo.messages.learner import Pixel
from oculo_learner.control.view import View
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array, length

LOST_S = 3.0
"""For this long a vanished target is waited for, and no other takes its place."""
GATE_PX = 50.0
SPEED_WINDOW_S = 0.15


@dataclass
class TargetTrack:
    point: Array
    view: View
    label: str
    alone: bool
    velocity: Array
    """Against the scene, in px a second."""


class Tracker:
    def __init__(
        self, predict: Callable[[Array, Stance, Stance], Array | None], at: Pixel | None = None
    ) -> None:
        """It starts with the target nearest to `at`, or else with the detector's first."""
        self._predict, self._at = predict, at
        self.track: TargetTrack | None = None

    def find(self, view: View) -> Array | None:
        """Our target among this frame's, if it is there."""
        if not view.frame.targets:
            return None
        points = view.retina.point([(target.x, target.y) for target in view.frame.targets])
        labels = [target.label for target in view.frame.targets]
        track = self.track
        if track and 0 <= view.frame.time_s - track.view.frame.time_s <= LOST_S:
            return self._recognise(track, view, points, labels)
        # The one that was lost comes first, where the detector can tell.
        index = labels.index(track.label) if track and track.label in labels else 0
        if self._at and not track:
            index = int(np.argmin(length(points - view.retina.point(self._at))))
        self.track = TargetTrack(points[index], view, labels[index], len(labels) == 1, np.zeros(2))
        return self.track.point

    def _recognise(self, track: TargetTrack, view: View, points: Array, labels: list[str]) -> Array | None:
        """The point that continues the track: one near where that leads, or one that can be no other."""
        if track.label not in labels:
            return None
        elapsed_s, alone = view.frame.time_s - track.view.frame.time_s, len(labels) == 1
        carried = self._predict(track.point[None], track.view.stance, view.stance)
        unmoved = track.point if carried is None else carried[0]
        drift = track.velocity * elapsed_s
        off_px = np.where(np.array(labels) == track.label, length(points - unmoved - drift), np.inf)
        point: Array = points[np.argmin(off_px)]
        near = off_px.min() < GATE_PX + 0.1 * length(unmoved - track.point) + 0.5 * length(drift)
        if not (near or track.label or (track.alone and alone)):
            return None
        if elapsed_s >= SPEED_WINDOW_S or not near:
            velocity = (track.velocity + (point - unmoved) / elapsed_s) / 2 if near else np.zeros(2)
            self.track = TargetTrack(point, view, track.label, alone, velocity)
        return point
