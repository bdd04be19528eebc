"""Brings one point to the fovea."""

from oculo.messages.learner import Looked, Outcome
from oculo_learner.eye import Eye, Step
from oculo_learner.retina import FOVEA_PX, Array, in_fovea, length
from oculo_learner.view import View

NOTES: dict[Outcome, str] = {
    "fixated": "",
    "unconfirmed": "The head moved as the map says, but the pictures share too little detail to confirm it.",
    "missed": "The point is still outside the fovea. It may be moving; if not, try `oculo learn`.",
    "out_of_reach": "That point is beyond the head's travel.",
    "stalled": "The picture did not move: the motor is stalled or at an end stop, or the stream is frozen.",
}


def fixate(eye: Eye, view: View, point: Array, patience: int | None = None) -> tuple[Looked, View]:
    """Saccades, and corrects, until the point is in the fovea. Gives the result and the last view."""
    eye.map.begin(point, view.stance)
    seen_in, lost = view, False
    steps: list[Step] = []
    outcome: Outcome | None = None
    while outcome is None and (lost or not in_fovea(point)):
        plan = eye.map.plan(None if lost else point, view.stance)
        if len(steps) >= (patience or eye.map.patience):
            outcome = "missed"
        elif plan.type != "A" and eye.shortfall_px(plan, view) > FOVEA_PX:
            outcome = "out_of_reach"
        else:
            steps.append(step := eye.step(view, plan, eye.still_target, point, seen_in))
            view = step.end
            # A map that searches knows no geometry, so beyond the picture a landing is only a guess.
            lost = step.landing is None or (eye.map.searches and not view.retina.sees(step.landing))
            if step.landing is not None and not lost:
                point, seen_in = step.landing, view
            if lost or not in_fovea(point):
                outcome = _dead_end(steps, eye.map.searches)
    outcome = outcome or "fixated"
    error_px = None if lost else round(float(length(point)) * view.retina.scale, 1)
    looked = Looked(
        outcome=outcome,
        fixated=outcome == "fixated",
        saccades=len(steps),
        error_px=error_px,
        note=NOTES[outcome],
    )
    eye.on_look(looked, steps)
    return looked, view


def _dead_end(steps: list[Step], searches: bool) -> Outcome | None:
    """Why another saccade would be of no use, if it would not."""
    last = steps[-1]
    if last.plan.type == "A":
        return "stalled" if len(steps) >= 3 and all(step.stalled for step in steps[-3:]) else None
    if last.fell_short and not last.stalled and last.landing is None:
        return "out_of_reach"
    if last.fell_short and len(steps) > 1 and steps[-2].fell_short:
        return "out_of_reach"
    if last.stalled:
        return "stalled"
    return "unconfirmed" if last.landing is None and not searches else None
