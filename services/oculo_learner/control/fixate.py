"""Brings one point to the fovea."""

from oculo.messages.learner import Looked, Outcome
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.control.view import View
from oculo_learner.vision.coordinates import FOVEA_PX, Array, in_fovea, length

NOTES: dict[Outcome, str] = {
    "fixated": "",
    "unconfirmed": "The head moved as the map says, but the pictures share too little detail to confirm it.",
    "missed": "The point is still outside the fovea. It may be moving; if not, try `oculo learn`.",
    "out_of_reach": "That point is beyond the head's travel.",
    "stalled": "The picture did not move: the motor is stalled or at an end stop, or the stream is frozen.",
}


def fixate(
    controller: SaccadeController, view: View, point: Array, max_saccades: int | None = None
) -> tuple[Looked, View]:
    """Saccades, and corrects, until the point is in the fovea. Gives the result and the last view."""
    controller.map.begin(point, view.stance)
    seen_in, lost = view, False
    steps: list[Saccade] = []
    outcome: Outcome | None = None
    while outcome is None and (lost or not in_fovea(point)):
        plan = controller.map.search(view.stance) if lost else controller.map.plan(point, view.stance)
        if plan is None:
            outcome = "unconfirmed"
        elif len(steps) >= (max_saccades or controller.map.max_saccades):
            outcome = "missed"
        elif plan.type != "A" and controller.shortfall_px(plan, view) > FOVEA_PX:
            outcome = "out_of_reach"
        else:
            steps.append(step := controller.step(view, plan, controller.still_target, point, seen_in))
            view = step.end
            lost = step.landing is None or not controller.map.can_locate(step.landing, view.retina)
            if step.landing is not None and not lost:
                point, seen_in = step.landing, view
            if lost or not in_fovea(point):
                outcome = _dead_end(steps)
    outcome = outcome or "fixated"
    error_px = None if lost else round(float(length(point)) * view.retina.scale, 1)
    fixated, note = outcome == "fixated", NOTES[outcome]
    looked = Looked(outcome=outcome, fixated=fixated, saccades=len(steps), error_px=error_px, note=note)
    controller.on_look(looked, steps)
    return looked, view


def _dead_end(steps: list[Saccade]) -> Outcome | None:
    """Why another saccade would be of no use, if it would not."""
    last = steps[-1]
    if last.plan.type == "A":
        return "stalled" if len(steps) >= 3 and all(step.stalled for step in steps[-3:]) else None
    if last.fell_short and not last.stalled and last.landing is None:
        return "out_of_reach"
    if last.fell_short and len(steps) > 1 and steps[-2].fell_short:
        return "out_of_reach"
    return "stalled" if last.stalled else None
