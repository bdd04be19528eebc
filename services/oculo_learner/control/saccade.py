"""One saccade: moves the head, matches the pictures from before and after, and teaches the map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from oculo.messages.camera import LONGEST_SHOW_S, Frame
from oculo.messages.learner import Looked
from oculo.messages.motor import MotorState, Pose
from oculo_learner.control.travel import Travel
from oculo_learner.control.view import PoseLog, Sighting, View
from oculo_learner.maps.base import Plan, SaccadeMap
from oculo_learner.maps.dynamics import Dynamics
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.vision import comparing, matching, parallax, tracking
from oculo_learner.vision.coordinates import FOVEA_PX, STILL_PX, Array, length
from oculo_learner.vision.matching import Matches
from oculo_learner.vision.surroundings import Evidence, Surroundings

SETTLED_S = 4.0
"""A head that has been idle this long is at rest in the picture, unless the stream is known to be later."""
COAST_S = 0.3
"""How long the picture may go on changing after a move that we did not watch, beyond the stream's delay."""
DRIFT_PX = 1.0
MOST_BLIND_MOVES = 8
ZOOM_FLICKER = 5e-4
MATCHED_SLACK_PX, PREDICTED_SLACK_PX = 4.0, FOVEA_PX / 2
"""How far the scene may be from where its matches put it, and from where the map alone does."""


class HeadLink(Protocol):
    """The camera and motor services, as the controller needs them."""

    def state(self, fresh: bool = False) -> MotorState: ...

    def zoom(self, goal: float, planned_from: MotorState) -> MotorState: ...

    def move(self, goal: Pose, planned_from: MotorState) -> MotorState: ...

    def frame(self, detector: str | None, after: int | None) -> Frame: ...

    def settle(self, detector: str | None, idle_s: float = 0.0) -> Frame: ...

    def note_unseen(self) -> None:
        """The last move did not show in the picture."""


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
    evidence: Evidence
    """For the landing."""
    unseen: bool
    """The picture stayed as it was."""
    fell_short: bool
    """The motors report that they stopped before the goal."""
    new_fields: int

    @property
    def turned(self) -> bool:
        """By the motors' own account."""
        return bool(np.any(self.start.stance.pose != self.end.stance.pose))

    @property
    def stalled(self) -> bool:
        return self.pair.still if self.pair else self.unseen or not self.turned

    @property
    def led_away(self) -> bool:
        """Whether it left its stimulus further out than it was."""
        if self.stimulus is None or self.landing is None:
            return False
        return bool(length(self.landing) > length(self.stimulus))


class SaccadeController:
    def __init__(self, head: HeadLink, saccade_map: SaccadeMap, stance: Stance | None = None) -> None:
        self.head, self.map, self.stance = head, saccade_map, stance
        self.poses = PoseLog()
        self.still_target: str | None = None
        """The detector whose lone find stands in for the scene, where that has no texture."""
        self.travel = Travel()
        self.dynamics: Dynamics | None = None
        self.fallback: SaccadeMap | None = None
        """The map from before the look or the learning in progress."""
        self.looks_lost = 0
        """How many looks in a row have led out of sight of everything, as after a strong zoom."""
        self.on_saccade: Callable[[Saccade], None] = lambda _: None
        self.on_look: Callable[[Looked, list[Saccade]], None] = lambda *_: None
        self._settled_after: tuple[str, int] | None = None
        self._seen_a_move = False

    def view(self, detector: str | None = None, after: int | None = None) -> View:
        """The head at rest, as it is now."""
        state = self.head.state(fresh=after is None)
        if self._settled_after == (state.boot, state.moves):
            return self._noted(self._view(self.head.frame(detector, after), state))
        if not state.moves or state.idle_s >= SETTLED_S:
            frame = self.head.frame(detector, after)
            at_rest_s = state.idle_s - max(SETTLED_S, 1.5 * (frame.delay_s or 0)) * bool(state.moves)
            if at_rest_s >= 0:
                return self._noted(self._view(frame, state), round(frame.fps * at_rest_s))
        # The last move was somebody else's, or was cut short, so the stream may still be showing it.
        view = self._view(self.head.settle(detector, state.idle_s), self.head.state(fresh=True))
        shown_s = SETTLED_S if view.frame.delay_s is None else 1.5 * view.frame.delay_s + COAST_S
        at_rest_s = max(view.motor.idle_s - shown_s, 0)
        return self._noted(view, round(view.frame.fps * at_rest_s))

    def note_unmoved(self, view: View) -> None:
        """The motor has counted a move since this view, but the head refused it."""
        self._noted(replace(view, motor=self.head.state()))

    def keep_fallback(self) -> None:
        self.fallback = self.map.snapshot()

    def fall_back(self) -> None:
        """Forgets what has been learned since `keep_fallback`."""
        if self.fallback:
            self.map = self.fallback.snapshot()

    def go_to(self, stance: Stance) -> int:
        """Without looking, for when the picture is of no use. Gives the moves made."""
        pose, state = stance.pose, self.head.state()
        if zooms := state.zoom is not None and abs(state.zoom - min(stance.zoom, 1)) > ZOOM_FLICKER:
            self.head.zoom(min(stance.zoom, 1), state)
        for moves in range(zooms, MOST_BLIND_MOVES):
            state = self.travel.narrow(self.head.state())
            goal = nearest_goal(pose, np.array(state.pose), state)
            if np.all(np.abs(goal - state.pose) <= [axis.probe / 50 for axis in state.axes]):
                return moves
            end = self.head.move((float(goal[0]), float(goal[1])), state)
            self.stance = self.stance and self.stance.moved_to(end.pose)
            if _fell_short(np.array(state.pose), goal, end) or np.allclose(
                goal, nearest_goal(pose, pose, state)
            ):
                return moves + 1
        return MOST_BLIND_MOVES

    def reachable(self, goal: Array, view: View) -> Array:
        """The nearest goal that the motor will accept."""
        return nearest_goal(goal, view.stance.pose, view.motor)

    def step(
        self,
        start: View,
        plan: Plan,
        detector: str | None = None,
        stimulus: Array | None = None,
        sighting: Sighting | None = None,
        patient: bool = True,
    ) -> Saccade:
        """Makes one move. `stimulus` is a point of `start` to follow through it.

        With a `sighting`, the point's own surroundings are looked for. Unless it is `patient`, the move gets
        no longer to show than moves usually take.
        """
        if plan.zoom is None:
            goal = self.reachable(plan.goal, start)
            state = self.head.move((float(goal[0]), float(goal[1])), start.motor)
        else:
            goal, state = start.stance.pose, self.head.zoom(min(plan.zoom, 1), start.motor)
        end = self._view(self.head.settle(detector), state)
        pair, fields = self._compare(start, end, detector), len(self.map.sites)
        patient &= self.map.usable or pair is not None  # A picture that can't match itself teaches nothing.
        while (unseen := self._is_unseen(start, end, pair)) and patient:
            if not (idle_s := self._may_yet_show(end.frame)):
                break
            end = replace(end, frame=self.head.settle(detector, idle_s))
            pair = self._compare(start, end, detector)
        if unseen and plan.zoom is None:
            self.head.note_unseen()
        if pair and not unseen:
            end = self._learn(pair, end, detector)
        self._noted(end)

        landing = self._carry(stimulus, pair) if pair and stimulus is not None else None
        evidence: Evidence = "silent"
        if sighting and unseen:
            landing, evidence = stimulus, "contrary"
        elif sighting:
            landing, evidence = self.find(sighting, end, landing, (start, pair))
        self.map.landed(landing if landing is not None and end.retina.sees(landing) else None, end.stance)

        fell_short = _fell_short(start.stance.pose, goal, state)
        new_fields = max(len(self.map.sites) - fields, 0)
        step = Saccade(plan, start, end, pair, stimulus, landing, evidence, unseen, fell_short, new_fields)
        self.on_saccade(step)
        return step

    def find(
        self,
        sighting: Sighting,
        view: View,
        estimate: Array | None,
        compared: tuple[View, Observation | None] | None = None,
    ) -> tuple[Array | None, Evidence]:
        """Where a point of an earlier view is in this one, if that is known, and on what evidence.

        `estimate` is where other pictures have put it. `compared` saves matching a view a second time.
        """
        if (earlier := sighting.view) is None:
            return estimate, "silent"
        is_compared = compared is not None and compared[0] is earlier
        pair = compared[1] if compared and is_compared else self._compare(earlier, view, self.still_target)
        predicted = self.map.carry(sighting.point, earlier.stance, view.stance)
        expected = self._carry(sighting.point, pair) if pair else predicted if estimate is None else estimate
        if expected is None:
            return None, "silent"
        sure = (
            pair
            or estimate is not None
            or self.map.vouches_for(float(length(sighting.point)), view.stance.zoom)
        )
        if not view.retina.sees(expected):
            return expected if sure else None, "silent"
        back = self._back(earlier, sighting.point, view, expected, pair)
        around = Surroundings(
            earlier.detail, view.detail, expected, back, MATCHED_SLACK_PX if pair else PREDICTED_SLACK_PX
        )
        # Parallax grows with the move.
        reach_px = 3 * FOVEA_PX + 0.6 * float(length(expected - sighting.point))
        point, evidence = around.find(reach_px)
        if pair and evidence == "contrary":
            pictures, details = (earlier.frame.image(), view.frame.image()), (earlier.detail, view.detail)
            if (near := parallax.find_near(pictures, details, expected, back)) is not None:
                return near, "found"
        if not pair and evidence == "found" and length(point - expected) <= FOVEA_PX:
            point, evidence = expected, "silent"  # With no matches, what fits may be the next tile along.
        if evidence == "silent" and not around.all_detail_fits:
            evidence = "contrary"
        if pair or evidence == "found":
            return point, evidence
        return expected if sure and evidence == "silent" else estimate, evidence

    def shortfall_px(self, plan: Plan, view: View, within: Array | None = None) -> float:
        """How far from the centre the motor's limits, and any others, would leave what this plan aims at."""
        axes = view.motor.axes
        limited = np.clip(
            plan.goal if within is None else np.clip(plan.goal, *within),
            [axis.low for axis in axes],
            [axis.high for axis in axes],
        )
        if np.all(limited == plan.goal):
            return 0.0
        left = self.map.predict(
            np.zeros((1, 2)), view.stance.moved_to(plan.goal), view.stance.moved_to(limited)
        )
        return 0.0 if left is None else float(length(left[0]))

    def _compare(self, first: View, second: View, detector: str | None) -> Observation | None:
        """The scene that the two views share."""
        agreed = self._track(first, second) or self._match(first, second, detector)
        pan, tilt = (axis.resolution for axis in second.motor.axes)
        return None if agreed is None else Observation(first.stance, second.stance, *agreed, (pan, tilt))

    def _track(self, first: View, second: View) -> Matches | None:
        """The cheap way, which works while the map is right."""
        if not self.map.usable or first.stance.zoom != second.stance.zoom:
            return None
        if self.map.carry(np.zeros(2), first.stance, second.stance) is None:
            return None
        if comparing.unchanged(first.detail, second.detail):
            return None
        return tracking.track(first.detail, second.detail, self._predicted(second.stance, first.stance))

    def _predicted(self, start: Stance, end: Stance) -> Callable[[Array], Array]:
        return lambda points: points if (after := self.map.predict(points, start, end)) is None else after

    def _match(self, first: View, second: View, detector: str | None) -> Matches | None:
        matches = matching.match(first.features, second.features)
        if first.stance.zoom != second.stance.zoom:
            return matching.magnified(matches)
        agreed = matching.scene(matches, self.map.predict(matches.before, first.stance, second.stance))
        if agreed is None and detector == self.still_target:
            before, after = first.lone_target, second.lone_target
            agreed = None if before is None or after is None else Matches(before[None], after[None])
        return agreed

    def _is_unseen(self, start: View, end: View, pair: Observation | None) -> bool:
        """Whether the motors turned, and the picture should have changed, and did not."""
        if np.all(start.stance.pose == end.stance.pose):
            return abs(start.stance.zoom - end.stance.zoom) > 0.1 and comparing.unchanged(
                start.detail, end.detail
            )
        if not ((pair.still and not pair.visible) if pair else comparing.unchanged(start.detail, end.detail)):
            return False
        centre = np.zeros(2)
        if not self.map.usable or (expected := self.map.carry(centre, start.stance, end.stance)) is None:
            return True
        if pair or length(expected) < 2 * STILL_PX:
            return bool(length(expected) >= 2 * STILL_PX)
        # Along stripes, or by a whole number of tiles, a move leaves the picture as it was.
        back = self._back(start, -expected / 2, end, expected / 2, None)
        around = Surroundings(start.detail, end.detail, expected / 2, back, PREDICTED_SLACK_PX)
        return around.find(reach_px=0).evidence == "contrary"

    def _may_yet_show(self, latest: Frame) -> float:
        """How long the head has been idle, if its move may still be on its way in a late stream; else 0."""
        idle_s, longest_s = self.head.state().idle_s, LONGEST_SHOW_S
        if self._seen_a_move and not self.map.usable and latest.delay_s is not None:
            longest_s = min(2 * latest.delay_s, longest_s)  # More likely, backlash has swallowed a probe.
        return idle_s if idle_s < longest_s else 0.0

    def _learn(self, pair: Observation, end: View, detector: str | None) -> View:
        """Gives the view again, with any limit that this move has revealed."""
        self._seen_a_move |= pair.visible
        outside = self.travel.excludes(pair.start.pose) or self.travel.excludes(pair.end.pose)
        if outside or (self.map.surprised_by(pair) and self._drifts(end, detector)):
            return end
        usual = self.fallback if self.fallback and self.fallback.usable else self.map
        if self.travel.note(pair, usual.rates_px(pair.start), end.motor.axes):
            self.fall_back()
            return replace(end, motor=self.travel.narrow(end.motor))
        self.map.learn(pair)
        return end

    def _drifts(self, view: View, detector: str | None) -> bool:
        """Whether what passes for the scene moves while the head is at rest, as someone close by does."""
        later = replace(view, frame=self.head.frame(detector, view.frame.number))
        pair = self._compare(view, later, detector)
        return pair is not None and bool(length(pair.shift) > DRIFT_PX)

    def _carry(self, point: Array, pair: Observation) -> Array:
        """Where a point went, if it went with the scene."""
        return np.asarray(
            self._motion(pair.start, pair.end, Matches(pair.before, pair.after))(point[None])[0]
        )

    def _motion(self, start: Stance, end: Stance, agreed: Matches) -> Callable[[Array], Array]:
        shifts = agreed.after - agreed.before
        if np.median(length(shifts)) < STILL_PX:
            return lambda points: points + np.median(shifts, axis=0)
        return matching.motion(agreed, self._predicted(start, end))

    def _back(
        self, earlier: View, point: Array, view: View, expected: Array, pair: Observation | None
    ) -> Callable[[Array], Array]:
        """The scene's motion in reverse, which takes `expected` to `point`."""
        predict = self._predicted(view.stance, earlier.stance)
        back = self._motion(pair.end, pair.start, Matches(pair.after, pair.before)) if pair else predict
        offset = point - back(expected[None])[0]
        return lambda points: back(points) + offset

    def _view(self, frame: Frame, state: MotorState) -> View:
        # An encoder that flickers by a count has not moved, let alone reversed.
        same_rest = self._settled_after == (state.boot, state.moves)
        flicker = [0.05 * axis.probe for axis in state.axes]
        if self.stance is None:
            self.stance = Stance.at(state.pose)
        elif not same_rest or np.any(np.abs(self.stance.pose - state.pose) > flicker):
            self.stance = self.stance.moved_to(state.pose)
        if abs((state.zoom or 0) - self.stance.zoom) > ZOOM_FLICKER or state.zoom == 0:
            self.stance = self.stance.zoomed_to(state.zoom or 0)
        return View(frame, self.travel.narrow(state), self.stance)

    def _noted(self, view: View, earlier_frames: int = 0) -> View:
        self._settled_after = view.motor.boot, view.motor.moves
        self.poses.note(view, earlier_frames)
        return view


def nearest_goal(goal: Array, pose: Array, state: MotorState) -> Array:
    nearest = []
    for wanted, now, axis in zip(goal, pose, state.axes, strict=True):
        margin = axis.resolution or 1e-9 * axis.max_step
        wanted = np.clip(wanted, now - axis.max_step + margin, now + axis.max_step - margin)
        wanted = round(wanted / axis.resolution) * axis.resolution if axis.resolution else wanted
        nearest.append(np.clip(wanted, axis.low, axis.high))
    return np.array(nearest)


def _fell_short(start: Array, goal: Array, end: MotorState) -> bool:
    slack = 0.05 * np.abs(goal - start) + [0.2 * axis.probe for axis in end.axes]
    return bool(np.any((goal - end.pose) * np.sign(goal - start) > slack))
