"""Learns a head's dynamics, by driving it to and fro at one speed after another."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from oculo.errors import OculoError
from oculo_learner.control.pursuit.stream_delay import DelayTimer
from oculo_learner.control.pursuit.timeline import DrivenHead, Timeline
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.base import Calibration
from oculo_learner.maps.dynamics import LONGEST_DELAY_S, ZOOM_KNOTS, Course, Dynamics
from oculo_learner.vision.coordinates import VIEW_PX, Array

MOST_COMMANDS = 36
MOST_LEVELS_TRIED = 10
FASTEST = 0.45
"""In widths of the view a second. A saccade is better for anything faster."""
FURTHEST = 0.35
"""In widths, for one bout."""
GROWTH = 1.8
STEADY_S, LONGEST_START_S, REST_S = 0.45, 1.3, 0.25

NO_DRIVE = "The head did not move when it was driven at a speed, so it will follow by saccades."
UNTIMED = "The stream is too late, or shows too little, to follow smoothly. It will follow by saccades."


def learn_dynamics(controller: SaccadeController, head: DrivenHead) -> tuple[int, str]:
    """Sets the controller's, and goes back. Gives the motor commands made, and why it failed if it did."""
    calibration, view = controller.map.calibration, controller.view()
    assert calibration, "learn the map first"
    survey = _Survey(controller, head, calibration, view.frame.delay_s or 0.0)
    try:
        controller.dynamics, note = survey.run()
    except OculoError:
        if controller.head.state().speeds:
            raise
        controller.dynamics = None  # Many a camera can't be driven, and says so only when it is told to.
        if survey.timeline.stance.shows_same(view.stance):
            controller.note_unmoved(view)
            return 0, ""
        note = ""
    finally:
        with suppress(OculoError):
            survey.timeline.drive(np.zeros(3, np.intp))
    commands = survey.commands + controller.go_to(view.stance)
    controller.view()  # Until the picture has settled, no point of it could be looked at.
    return commands, note


class _Survey:
    def __init__(
        self, controller: SaccadeController, head: DrivenHead, calibration: Calibration, late_s: float
    ) -> None:
        self._controller, self._head, self._calibration = controller, head, calibration
        self.timeline, self._timer = Timeline(controller, head), DelayTimer()
        self._late_s = min(late_s, LONGEST_DELAY_S)
        self._origin = self.timeline.stance.pose
        self._sent: list[tuple[float, Array]] = []
        self._start_s: float | None = None
        """About how long the head takes to answer."""
        self._signs = np.ones(2)
        self._braked_s = np.inf
        """When the motor first held a speed back. What follows says nothing of that speed."""
        self.commands = 0

    def run(self) -> tuple[Dynamics | None, str]:
        state = self.timeline.state
        assert state.speeds
        has_zoom = state.zoom is not None and self._calibration.magnification(1) is not None
        if has_zoom:
            self._zoom_to(0)
        tops = np.array([state.speeds.pan, state.speeds.tilt])
        self._climb(tops)
        self._rest(self._late_s)
        if self._start_s is None:
            return None, NO_DRIVE
        (delay_s, pan_rate, pan), (_, tilt_rate, tilt) = (self._fit(axis) for axis in (0, 1))
        stream_s = self._timer.best_s()
        if stream_s is None or stream_s + delay_s > LONGEST_DELAY_S:
            return None, UNTIMED
        if not (np.any(pan) and np.any(tilt)):
            return None, NO_DRIVE
        dynamics = Dynamics(
            speeds=(pan, tilt, self._zoom_speeds(state.speeds.zoom) if has_zoom else []),
            accelerations=(pan_rate, tilt_rate, 1e3),
            command_delay_s=delay_s,
            stream_delay_s=stream_s,
        )
        return dynamics.model_copy(update={"slowing": self._slowing(pan)}) if has_zoom else dynamics, ""

    def _climb(self, tops: Array) -> None:
        """From the slowest level up, in steps that should each be about `GROWTH` times as fast."""
        level, last = 1, None
        for _ in range(MOST_LEVELS_TRIED):
            velocity = self._bout([*np.maximum(np.round(level * tops / tops[0]), 1), 0])[:2]
            speed = (
                float(np.max(np.abs(velocity * self._calibration.rates_px(self.timeline.stance.zoom))))
                / VIEW_PX
            )
            if (
                self._braked_s < np.inf
                or level == tops[0]
                or speed > min(FASTEST, FURTHEST / ((self._start_s or 0) + STEADY_S))
            ):
                return
            step = 1.0 if speed else tops[0] / 8
            if last and last[1] and speed:
                step = (level - last[0]) * np.log(GROWTH) / max(np.log(speed / last[1]), 0.01)
            last, level = (level, speed), min(level + round(np.clip(step, 1, max(tops[0] / 6, 1))), tops[0])

    def _zoom_speeds(self, top: int) -> list[float]:
        if not top:
            return []
        self._sent, self._braked_s = [], np.inf
        for level in sorted({1, max(top // 4, 1), max(top // 2, 1)}):
            if self.timeline.stance.zoom < 0.5:
                self._bout([0, 0, level])
        self._rest()
        speeds = self._fit(2)[2]
        return speeds if np.any(speeds) else []

    def _slowing(self, pan: list[float]) -> list[float]:
        level, slowing = int(np.argmin(np.abs(np.abs(pan) - abs(pan[-1]) / 4))), [1.0]
        for zoom in ZOOM_KNOTS[1:]:
            self._zoom_to(zoom)
            slowing.append(float(np.clip(abs(self._bout([level + 1, 0, 0])[0] / pan[level]), 0.01, 2)))
            self._rest()
        return slowing

    def _bout(self, levels: ArrayLike) -> Array:
        """Drives towards where it began, until the speed shows. Gives that velocity."""
        timeline, before = self.timeline, self.timeline.readings[-1, 1:4]
        coming = timeline.levels[:2] * self._signs
        ways = np.where(coming, -np.sign(coming), np.where(before[:2] > self._origin, -1, 1)) * self._signs
        sent_s = self._send(np.multiply(levels, [*ways, 1]))
        while self._head.now_s() < sent_s + (
            LONGEST_START_S if self._start_s is None else self._start_s + STEADY_S
        ):
            self._tick()
            if self._start_s is None and np.any(
                np.abs(timeline.readings[-1, 1:3] - before[:2]) > self._flicker
            ):
                self._start_s = timeline.readings[-1, 0] - sent_s
        end_s = timeline.readings[-1, 0]
        velocity = (timeline.at(end_s) - timeline.at(end_s - STEADY_S / 2))[:3] / (STEADY_S / 2)
        if self._start_s is not None and len(self._sent) == 1:
            self._signs = np.where(velocity[:2] * timeline.levels[:2] < 0, -1, 1)
        return np.asarray(velocity)

    def _rest(self, more_s: float = 0.0) -> None:
        sent_s = self._send([0, 0, 0])
        while self._head.now_s() < sent_s + (self._start_s or 0) + REST_S + more_s:
            self._tick()

    def _zoom_to(self, zoom: float) -> None:
        if abs(self.timeline.stance.zoom - zoom) > 0.01:
            self.commands += 1
            self.timeline.note(self._controller.head.zoom(zoom, self._controller.head.state()))

    def _send(self, levels: ArrayLike) -> float:
        self.commands += 1
        sent_s = self.timeline.drive(np.asarray(levels, np.intp))
        self._sent.append((sent_s, np.asarray(levels, float)))
        return sent_s

    def _tick(self) -> None:
        glimpse = self.timeline.glimpse(None)
        self.timeline.drive(self.timeline.levels)
        if self.timeline.state.braked and len(self._sent) > 1:
            self._braked_s = min(self._braked_s, self._sent[-1][0])
        if glimpse:
            self._timer.note(glimpse, self.timeline, self._calibration.shifts_px(self.timeline.stance))

    @property
    def _flicker(self) -> list[float]:
        return [max(axis.resolution / 2, axis.probe / 100) for axis in self.timeline.state.axes]

    def _fit(self, axis: int) -> tuple[float, float, list[float]]:
        """The command delay, the acceleration, and each level's speed."""
        sent_s, levels = np.transpose(
            [(at_s, each[axis]) for at_s, each in self._sent if at_s < self._braked_s]
        )
        times_s = self.timeline.readings[:, 0]
        readings = self.timeline.readings[(sent_s[0] - 0.2 <= times_s) & (times_s < self._braked_s + 0.05)]
        return fit_axis(readings[:, 0], readings[:, 1 + axis], sent_s, levels, self._start_s or 0.0)


def fit_axis(
    times_s: Array, places: Array, sent_s: Array, levels: Array, start_s: float
) -> tuple[float, float, list[float]]:
    """The delay, the acceleration and each level's speed, up to the top one, that best explain a survey.

    The head first moved `start_s` after a command. A whole bout more, and reversed, would fit just as well.
    """
    tried = np.unique(np.abs(levels[levels != 0]))
    uses = np.sign(levels)[:, None] * (np.abs(levels)[:, None] == tried)

    def attempt(delay_s: float, ramp_s: float) -> tuple[float, float, Array]:
        """`ramp_s` is the time to reach the top speed."""
        spans_s = np.clip(times_s[:, None] - sent_s - delay_s, 0, np.diff(sent_s, append=np.inf))
        solver = np.linalg.pinv(terms := np.diff(spans_s @ uses, axis=0))
        speeds, rate, errors = solver @ np.diff(places), np.inf, np.diff(places)
        for _ in range(3):
            course = Course([rate := max(np.abs(speeds).max(), 1e-9) / ramp_s])
            for time_s, velocity in zip(sent_s + delay_s, uses @ speeds, strict=True):
                course.change(time_s, [velocity])
            errors = np.diff(places - course.at(times_s)[:, 0])
            speeds = speeds + solver @ errors
        return float(np.abs(errors - terms @ solver @ errors).sum()), rate, speeds

    coarse_s = np.arange(max(start_s - 0.36, 0), start_s + 0.07, 0.06)
    delay_s = min(coarse_s, key=lambda each: attempt(each, 0.01)[0])
    # A slow start passes for a delay of half its length, so the two are searched along that line.
    pairs = [
        (max(delay_s + more - ramp / 2, 0), ramp)
        for ramp in (0.01, 0.06, 0.12, 0.2, 0.3, 0.45)
        for more in (-0.06, -0.03, 0, 0.03)
    ]
    delay_s, ramp_s = min(pairs, key=lambda pair: attempt(*pair)[0])
    delay_s = min(
        np.maximum(delay_s + np.array([-0.02, -0.01, 0, 0.01, 0.02]), 0),
        key=lambda each: attempt(each, ramp_s)[0],
    )
    _, rate, speeds = attempt(delay_s, ramp_s)
    sizes = np.maximum.accumulate(np.maximum(speeds * np.sign(speeds[-1]), 1e-4 * abs(speeds[-1]) + 1e-12))
    every = np.exp(np.interp(np.arange(tried[-1]) + 1, tried, np.log(sizes))) * np.sign(speeds[-1])
    return float(delay_s), float(rate), every.tolist()
