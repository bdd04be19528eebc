"""Drives a head whose dynamics are known: tells where it was and will be, and keeps those up to date."""

import math

import numpy as np
from numpy.typing import ArrayLike

from oculo.errors import Code, OculoError
from oculo.messages.learner import FED
from oculo_learner.control.pursuit.stream_delay import DelayTimer
from oculo_learner.control.pursuit.timeline import TICK_S, DrivenHead, Glimpse, Timeline
from oculo_learner.control.saccade import SaccadeController, nearest_goal
from oculo_learner.maps.base import Calibration
from oculo_learner.maps.dynamics import Course, Dynamics
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import VIEW_PX, Array, length

WATCHED_S = 0.6
"""The stretch over which the head's way is compared with its commands."""
TIMING_SLACK_S = 0.15
STRAY_WIDTHS, STRAY_ZOOM = 0.015, 0.01
STEADY_S, FEWEST_STEPS = 0.6, 12
"""A speed is measured once it has held so long, and so far."""


class DriveModel:
    def __init__(self, controller: SaccadeController, head: DrivenHead) -> None:
        self._controller, self._head = controller, head
        self.timeline, self._timer = Timeline(controller, head), DelayTimer(self._dynamics.stream_delay_s)
        self._course = Course(self._dynamics.accelerations)
        self._steady_s = np.full(3, math.inf)
        """Since when each axis has had its level, or since its speed was last measured."""
        idle_s = self.timeline.state.idle_s
        self._known_s = head.now_s() + (
            -min(idle_s, 5) if idle_s else self._dynamics.command_delay_s + WATCHED_S
        )
        """Until this, the head made a move that our readings and commands don't account for."""
        self._drifts: list[Array] = []

    @property
    def calibration(self) -> Calibration:
        if not (calibration := self._controller.map.calibration):
            raise OculoError("The map is no longer usable.", Code.STALE_FRAME)
        return calibration

    @property
    def picture_slides(self) -> bool:
        return bool(length(self._drifts[-1] - self._drifts[0]) > 3)

    def glimpse(self, detector: str) -> Glimpse | None:
        if (glimpse := self.timeline.glimpse(detector)) is None:
            return None
        self._drifts = [*self._drifts[-5:], glimpse.drift]
        if detector == FED:
            return glimpse  # Its drift is that of a later frame than its boxes.
        self._timer.note(glimpse, self.timeline, self.calibration.shifts_px(self.timeline.stance))
        if (delay_s := self._timer.nudged_s(self._dynamics.stream_delay_s)) != self._dynamics.stream_delay_s:
            self._controller.dynamics = self._dynamics.model_copy(update={"stream_delay_s": delay_s})
        return glimpse

    def when_taken(self, glimpse: Glimpse) -> tuple[float, float, Array] | None:
        """The time, the zoom and the true angles of a frame. None if it was taken during a saccade."""
        time_s = glimpse.time_s - self._dynamics.stream_delay_s
        return None if time_s < self._known_s else self._head_at(time_s)

    def when_obeyed(self, now_s: float) -> tuple[float, float, Array]:
        """The same, for when a command that is sent now is in force."""
        return self._head_at(now_s + self._dynamics.command_delay_s + TICK_S / 2)

    def table(self, axis: int, zoom: float) -> Array:
        """Each level's speed, in radians a second or as a share of the zoom's range."""
        return np.asarray(self._dynamics.table(axis, zoom) * (*self.calibration.gains, 1)[axis])

    def angles_within(self, poses: Array | None) -> Array:
        """[least and most, axis]: the angles of the travel, or of the part between these poses."""
        axes = self._controller.travel.narrow(self.timeline.state).axes
        ends = np.array([[axis.low for axis in axes], [axis.high for axis in axes]])
        ends = ends if poses is None else np.clip(poses, *ends)
        return np.sort([self.calibration.angles(Stance.at(end)) for end in ends], axis=0)

    def drive(self, levels: ArrayLike) -> None:
        levels, before = np.asarray(levels, np.intp), self.timeline.levels
        due_s = self.timeline.drive(levels) + self._dynamics.command_delay_s
        if np.any(levels != before):
            self._course.change(due_s, self._dynamics.velocity(levels, self.timeline.stance.zoom))
            self._steady_s[levels != before] = due_s + TIMING_SLACK_S
        self._measure_speeds()

    def move(self, goal: Array) -> None:
        self.drive([0, 0, 0])
        state = self._controller.travel.narrow(self.timeline.state)
        pan, tilt = nearest_goal(goal, np.array(state.pose), state).tolist()
        self.timeline.note(self._controller.head.move((pan, tilt), state))
        self._known_s = self._head.now_s()

    def moved_by_others(self, zoom_too: bool) -> bool:
        """Whether it has gone further than it was told, or another way. Less far may be only an end stop."""
        end_s = self.timeline.readings[-1, 0]
        if (start_s := max(end_s - WATCHED_S, self._known_s)) >= end_s:
            return False
        went = (self.timeline.at(end_s) - self.timeline.at(start_s))[:3]
        steps = np.diff(
            self._course.at(np.linspace(start_s - 2 * TIMING_SLACK_S, end_s + TIMING_SLACK_S, 12)), axis=0
        )
        least, most = 1.5 * np.minimum(steps, 0).sum(axis=0), 1.5 * np.maximum(steps, 0).sum(axis=0)
        units = STRAY_WIDTHS * VIEW_PX / np.abs(self.calibration.rates_px(self.timeline.stance.zoom))
        slack = [
            *np.maximum(units, [max(2 * a.resolution, a.probe / 20) for a in self.timeline.state.axes]),
            STRAY_ZOOM,
        ]
        return bool(np.any(((went < least - slack) | (went > most + slack))[: 2 + zoom_too]))

    @property
    def _dynamics(self) -> Dynamics:
        assert self._controller.dynamics
        return self._controller.dynamics

    def _head_at(self, time_s: float) -> tuple[float, float, Array]:
        reading, read_s = self.timeline.at(time_s), self.timeline.readings[-1, 0]
        further = np.diff(self._course.at([read_s, max(time_s, read_s)]), axis=0)[0]
        zoom = float(np.clip(reading[2] + further[2], 0, max(reading[2], 1)))
        return time_s, zoom, reading[3:] + further[:2] * self.calibration.gains

    def _measure_speeds(self) -> None:
        timeline, end_s = self.timeline, self.timeline.readings[-1, 0]
        if timeline.state.braked:
            self._steady_s = np.maximum(
                self._steady_s, end_s + self._dynamics.command_delay_s + TIMING_SLACK_S
            )
        for axis in np.flatnonzero((end_s - self._steady_s > STEADY_S) & (timeline.levels != 0)).tolist():
            start_s, zoom = self._steady_s[axis], timeline.stance.zoom
            expected = self._dynamics.velocity(timeline.levels, zoom)[axis] * (end_s - start_s)
            if abs(expected) < FEWEST_STEPS * (timeline.state.axes[axis].resolution if axis < 2 else 1e-3):
                continue
            ratio = (timeline.at(end_s) - timeline.at(start_s))[axis] / expected
            self._steady_s[axis] = end_s
            if 0.4 < ratio < 1.6:  # Or else it met an end stop, or an operator.
                self._controller.dynamics = self._dynamics.corrected(axis, timeline.levels[axis], zoom, ratio)
