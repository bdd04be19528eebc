"""One saccade: moves the head, matches the pictures from before and after, and teaches the map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from oculo.messages.camera import Frame
from oculo.messages.learner import Looked
from oculo.messages.motor import MotorState, Pose
from oculo_learner.control.view import PoseLog, View
from oculo_learner.maps.base import Plan, SaccadeMap
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.vision import matching
from oculo_learner.vision.coordinates import Array, length
from oculo_learner.vision.matching import Matches

SETTLED_S = 4.0
"""A head that has been idle this long is at rest in any stream that we can work with."""
DRIFT_PX = 1.0


class Head(Protocol):
    """The camera and motor services, as the controller needs them."""

    def state(self) -> MotorState: ...

    def move(self, goal: Pose, planned_from: MotorState) -> MotorState: ...

    def frame(self, detector: str | None, after: int | None) -> Frame: ...

    def settle(self, detector: str | None) -> Frame: ...


@dataclass(frozen=True)
class Saccade:
    """One move, and what came of it."""

    plan: Plan
    start: View
    end: View
    pair: Observation | None
    """None if the two pictures had nothing in common."""
    stimulus: Array | None
    landing: Array | None
    fell_short: bool
    """The motors report that they stopped before the goal."""
    new_fields: int

    @property
    def turned(self) -> bool:
        """By the motors' own account."""
        return bool(np.any(self.start.stance.pose != self.end.stance.pose))

    @property
    def stalled(self) -> bool:
        return self.pair.still if self.pair else not self.turned


class SaccadeController:
    def __init__(self, head: Head, saccade_map: SaccadeMap, stance: Stance | None = None) -> None:
        self.head, self.map, self.stance = head, saccade_map, stance
        self.poses = PoseLog()
        self.still_target: str | None = None
        """The detector whose lone find stands in for the scene, where that has no texture."""
        self.on_saccade: Callable[[Saccade], None] = lambda _: None
        self.on_look: Callable[[Looked, list[Saccade]], None] = lambda *_: None
        self._settled_after: tuple[str, int] | None = None
        self._unmatched: View | None = None
        """Where the last move ended, if that had nothing in common with where it began."""
        self._overshot = False

    def view(self, detector: str | None = None, after: int | None = None) -> View:
        """The head at rest, as it is now."""
        state = self.head.state()
        if self._settled_after == (state.boot, state.moves):
            return self._arrive(self.head.frame(detector, after), state)
        # The last move was somebody else's, or was cut short, so the stream may still be showing it.
        if state.moves and state.idle_s < SETTLED_S:
            return self._arrive(self.head.settle(detector), self.head.state())
        frame = self.head.frame(detector, after)
        at_rest_s = state.idle_s - SETTLED_S if state.moves else state.idle_s
        return self._arrive(frame, state, round(frame.fps * at_rest_s))

    def reachable(self, goal: Array, view: View) -> Array:
        """The nearest goal that the motor will accept."""
        nearest = []
        for wanted, now, axis in zip(goal, view.stance.pose, view.motor.axes, strict=True):
            margin = axis.resolution or 1e-9 * axis.max_step
            wanted = np.clip(wanted, now - axis.max_step + margin, now + axis.max_step - margin)
            wanted = round(wanted / axis.resolution) * axis.resolution if axis.resolution else wanted
            nearest.append(np.clip(wanted, axis.low, axis.high))
        return np.array(nearest)

    def step(
        self,
        start: View,
        plan: Plan,
        detector: str | None = None,
        stimulus: Array | None = None,
        seen_in: View | None = None,
    ) -> Saccade:
        """Makes one move. `stimulus` is a point to follow through it, from `seen_in` or else from `start`."""
        goal = self.reachable(plan.goal, start)
        state = self.head.move((float(goal[0]), float(goal[1])), start.motor)
        end = self._arrive(self.head.settle(detector), state)
        fields, source = len(self.map.sites), seen_in or start

        matches, pair = self._compare(source, end, detector)
        landing, self._unmatched = None, None if pair else end
        if pair:
            if not (self.map.surprised_by(pair) and self._drifts(end, detector)):
                self.map.learn(pair)
            landing = None if stimulus is None else self._locate(stimulus, matches, pair)
        self.map.landed(landing if landing is not None and end.retina.sees(landing) else None, end.stance)

        fell_short = _fell_short(start.stance.pose, goal, state)
        new_fields = max(len(self.map.sites) - fields, 0)
        step = Saccade(
            plan, start, end, pair, stimulus if source is start else None, landing, fell_short, new_fields
        )
        self.on_saccade(step)
        return step

    def keeps_overshooting(self, view: View) -> bool:
        """Whether the last two looks led out of sight of a scene that has detail, as after a strong zoom.

        Such moves teach nothing, so the map can't recover by them. Ask once before each look.
        """
        unmatched, self._unmatched = self._unmatched, None
        overshot = unmatched is not None and self._compare(unmatched, view, None)[1] is not None
        twice, self._overshot = overshot and self._overshot, overshot and not self._overshot
        return twice

    def find_again(self, point: Array, seen_in: View, view: View) -> Array | None:
        """Where a point of an earlier view is in this one; None if the two have nothing in common."""
        matches, pair = self._compare(seen_in, view, self.still_target)
        return self._locate(point, matches, pair) if pair else None

    def shortfall_px(self, plan: Plan, view: View) -> float:
        """How far from the centre the motor's limits would leave what this plan aims at."""
        axes = view.motor.axes
        limited = np.clip(plan.goal, [axis.low for axis in axes], [axis.high for axis in axes])
        if np.all(limited == plan.goal):
            return 0.0
        left = self.map.predict(
            np.zeros((1, 2)), view.stance.moved_to(plan.goal), view.stance.moved_to(limited)
        )
        return 0.0 if left is None else float(length(left[0]))

    def _compare(self, first: View, second: View, detector: str | None) -> tuple[Matches, Observation | None]:
        """All that the two views share, and the part of it that is the scene."""
        matches = matching.match(first.features, second.features)
        agreed = matching.scene(matches, self.map.predict(matches.before, first.stance, second.stance))
        if agreed is None and detector == self.still_target:
            before, after = first.lone_target, second.lone_target
            agreed = None if before is None or after is None else Matches(before[None], after[None])
        return matches, None if agreed is None else Observation(first.stance, second.stance, *agreed)

    def _drifts(self, view: View, detector: str | None) -> bool:
        """Whether what passes for the scene moves while the head is at rest, as someone close by does."""
        later = replace(view, frame=self.head.frame(detector, view.frame.number))
        _, pair = self._compare(view, later, detector)
        return pair is not None and bool(length(pair.shift) > DRIFT_PX)

    def _locate(self, point: Array, matches: Matches, pair: Observation) -> Array:
        if pair.still:
            return point + pair.shift
        predict = partial(self.map.predict, start=pair.start, end=pair.end)
        return matching.locate(point, matches, Matches(pair.before, pair.after), predict)

    def _arrive(self, frame: Frame, state: MotorState, frames_at_rest: int = 0) -> View:
        # An encoder that flickers by a count has not moved, let alone reversed.
        same_rest = self._settled_after == (state.boot, state.moves)
        flicker = [0.05 * axis.probe for axis in state.axes]
        if self.stance is None:
            self.stance = Stance.at(state.pose)
        elif not same_rest or np.any(np.abs(self.stance.pose - state.pose) > flicker):
            self.stance = self.stance.moved_to(state.pose)
        self._settled_after = state.boot, state.moves
        self.poses.note(frame.number - frames_at_rest, frame.number, self._settled_after, self.stance)
        return View(frame, state, self.stance)


def _fell_short(start: Array, goal: Array, end: MotorState) -> bool:
    slack = 0.05 * np.abs(goal - start) + [0.2 * axis.probe for axis in end.axes]
    return bool(np.any((goal - end.pose) * np.sign(goal - start) > slack))
