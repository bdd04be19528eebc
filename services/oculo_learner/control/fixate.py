"""Brings one point to the fovea, and says no more of the result than the pictures show."""

from typing import NamedTuple

import numpy as np

from oculo.messages.learner import Looked, Outcome
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.control.view import Sighting, View
from oculo_learner.maps.base import Plan, SaccadeMap
from oculo_learner.vision.coordinates import FOVEA_PX, Array, in_fovea, length
from oculo_learner.vision.surroundings import Evidence

Ending = tuple[Outcome, str]

FIXATED: Ending = "fixated", ""
UNCONFIRMED: Ending = (
    "unconfirmed",
    "The head moved as the map says, but the picture is too plain or too regular to confirm it.",
)
UNSURE: Ending = (
    "missed",
    "The picture is too plain or too regular to show where the point went, and the map is not sure enough. "
    "Try `oculo learn` where there is more to see.",
)
GONE: Ending = (
    "missed",
    "What was around the point is not where it should be. It may have moved, or be very near.",
)
LOST: Ending = (
    "missed",
    "The pictures from before and after the move have nothing in common. "
    "If the camera was zoomed or remounted, try `oculo learn`.",
)
OUTSIDE: Ending = (
    "missed",
    "The point is still outside the fovea. It may be moving; if not, try `oculo learn`.",
)
COARSE: Ending = "missed", "At this zoom, the motors' finest step is too coarse to centre the point."
OUT_OF_REACH: Ending = "out_of_reach", "That point is beyond the head's travel."
STALLED: Ending = (
    "stalled",
    "The picture did not move: the motor is stalled or at an end stop, or the stream is frozen.",
)


class Fixed(NamedTuple):
    looked: Looked
    view: View
    point: Array | None
    """Where it is in that last view, if that is known."""
    steps: list[Saccade]


def fixate(
    controller: SaccadeController,
    view: View,
    point: Array,
    max_saccades: int | None = None,
    sighting: Sighting | None = None,
    take_back: bool = False,
) -> Fixed:
    """Saccades, and corrects, until the point is in the fovea.

    If the point was chosen in another view, `sighting` is that, and `point` is where it should be now.
    With `take_back`, a look that has left the point out of sight returns to where it began.
    """
    attempt = _Attempt(controller, view, point, sighting or Sighting(view, point))
    controller.map.begin(attempt.point, view.stance)
    while not (ending := attempt.advance(max_saccades or controller.map.max_saccades)):
        pass
    (outcome, note), steps, end, left = ending, attempt.steps, attempt.view, attempt.point
    controller.looks_lost = controller.looks_lost + 1 if ending is LOST else 0
    if ending is LOST:
        controller.map.doubt()
    if outcome == "out_of_reach":
        note = f"{note} {controller.travel}".strip()
    strayed = ending is LOST or (ending is OUTSIDE and (left is None or not end.retina.sees(left)))
    if take_back and strayed and np.any(end.stance.pose != view.stance.pose):
        controller.map.begin(None, end.stance)
        steps.append(controller.step(end, Plan(view.stance.pose), controller.still_target))
        end, left, note = steps[-1].end, None, f"{note} The head has gone back."
    known = left is not None and ending not in (UNCONFIRMED, UNSURE, GONE)
    error_px = round(float(length(left)) * end.retina.scale, 1) if left is not None and known else None
    looked = Looked(
        outcome=outcome, fixated=ending is FIXATED, saccades=len(steps), error_px=error_px, note=note
    )
    return Fixed(looked, end, left, steps)


class _Attempt:
    def __init__(self, controller: SaccadeController, view: View, point: Array, sighting: Sighting) -> None:
        self._controller, self._sighting, self.view = controller, sighting, view
        self.steps: list[Saccade] = []
        self.point: Array | None = point
        """Where it is now, as far as is known."""
        self._distance_px = float(length(point))
        self._gain = 1.0
        """How many times further than the scene the point shifts, as it does if it is near."""
        self._evidence: Evidence = "found"
        if sighting.view is not view:
            self._take_in(*controller.find(sighting, view, point))

    def advance(self, max_saccades: int) -> Ending | None:
        """Makes one saccade, or says why it is over."""
        controller, view, point = self._controller, self.view, self.point
        if point is not None and in_fovea(point):
            if self._evidence == "silent":
                return (
                    UNCONFIRMED if controller.map.vouches_for(self._distance_px, view.stance.zoom) else UNSURE
                )
            return FIXATED if self._evidence == "found" else GONE
        if controller.travel.excludes(view.stance.pose):
            plan: Plan | None = Plan(view.stance.pose, "B")  # Back to where the map holds.
        elif self.steps and (ending := _dead_end(self.steps)):
            return ending
        elif point is None:
            plan = controller.map.search(view.stance)
        else:
            plan = controller.map.plan(point / self._gain, view.stance)
            if plan.type != "A" and controller.shortfall_px(plan, view) > FOVEA_PX:
                return OUT_OF_REACH
            plan = controller.map.shortened(plan, point, view.stance)
            if plan.type != "A" and np.all(np.abs(plan.goal - view.stance.pose) < _half_steps(view)):
                return COARSE
        if plan is None:
            return LOST if self._evidence == "contrary" else UNSURE
        if len(self.steps) >= max_saccades:
            return OUTSIDE
        self.steps.append(step := controller.step(view, plan, controller.still_target, point, self._sighting))
        self.view = step.end
        self._take_in(step.landing, step.evidence)
        self._gain = _gain(controller.map, step) or self._gain
        return None

    def _take_in(self, point: Array | None, evidence: Evidence) -> None:
        usable = point is not None and self._controller.map.can_locate(point, self.view.retina)
        self.point, self._evidence = point if usable else None, evidence
        if self.point is not None and evidence == "found":
            self._sighting = Sighting(self.view, self.point)


def _gain(saccade_map: SaccadeMap, step: Saccade) -> float | None:
    """None unless the point went the scene's way. Otherwise it has moved by itself."""
    if (
        step.evidence != "found"
        or step.stimulus is None
        or step.landing is None
        or not saccade_map.calibration
    ):
        return None
    if (with_scene := saccade_map.predict(step.stimulus, step.start.stance, step.end.stance)) is None:
        return None
    way, went = with_scene - step.stimulus, step.landing - step.stimulus
    gain = float(went @ way) / max(float(way @ way), 1)
    in_line = length(went - gain * way) < 3 + 0.25 * length(went - way)
    return gain if in_line and length(way) > 2 * FOVEA_PX and 1 < gain < 1.6 else None


def _half_steps(view: View) -> list[float]:
    return [axis.resolution / 2 for axis in view.motor.axes]


def _dead_end(steps: list[Saccade]) -> Ending | None:
    """Why another saccade would be of no use, if it would not."""
    last = steps[-1]
    if last.plan.type == "A":
        return STALLED if len(steps) >= 3 and all(step.stalled for step in steps[-3:]) else None
    if last.fell_short and not last.stalled and last.landing is None:
        return OUT_OF_REACH
    if last.fell_short and len(steps) > 1 and steps[-2].fell_short:
        return OUT_OF_REACH
    if last.stalled:
        return STALLED
    return OUTSIDE if len(steps) >= 3 and all(step.led_away for step in steps[-2:]) else None
