"""Shifts the view by a share of the picture, as a video recorder's tracker asks: at once, however little."""

import numpy as np

from oculo.messages.learner import Arrived, Looked, Shift
from oculo_learner.control import fixate, pointing, zoom
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.control.view import View
from oculo_learner.maps.base import SaccadeMap
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import FOVEA_PX, STILL_PX, Array, in_fovea, length

MOST_SACCADES = 5


def shift(controller: SaccadeController, command: Shift, home: Stance | None) -> Arrived:
    controller.map.require_model()
    view, explored, note = controller.view(controller.still_target), 0, ""
    if command.zoom:
        zoom.require(view.motor)
    if command.x or command.y:
        asked_from, point = view.stance, view.retina.half_size * (command.x, -command.y)
        _, view, explored = pointing.calibrated(controller, view, needs_zoom=False)
        home = home or asked_from
        controller.keep_fallback()
        try:
            view, note = _centre(controller, view, _carry(controller.map, point, asked_from, view.stance))
        finally:
            controller.fallback = None
    if command.zoom:
        view = zoom.go(controller, view, goal := float(np.clip(view.stance.zoom + command.zoom, 0, 1)))
        note = note or pointing.zoom_note(view, goal)
    return pointing.arrived(controller, view, home, note, explored)


def _centre(controller: SaccadeController, view: View, point: Array) -> tuple[View, str]:
    """By the scene, and not by what was at the point: that has usually walked on, and is the caller's."""
    steps: list[Saccade] = []
    ending, seen = fixate.OUTSIDE, True
    controller.map.begin(point, view.stance)
    while len(steps) < MOST_SACCADES and not (steps and length(point) <= _tolerance_px(controller.map)):
        plan = controller.map.shortened(controller.map.plan(point, view.stance), point, view.stance)
        limited = controller.shortfall_px(plan, view) > STILL_PX
        ending = fixate.OUT_OF_REACH if limited else fixate.OUTSIDE
        if np.all(controller.reachable(plan.goal, view) == view.stance.pose):
            ending = ending if limited else fixate.COARSE
            break
        steps.append(step := controller.step(view, plan, controller.still_target, point))
        seen = step.landing is not None
        point = (
            _carry(controller.map, point, view.stance, step.end.stance)
            if step.landing is None
            else step.landing
        )
        view = step.end
        if step.stalled or step.fell_short or limited:
            ending = fixate.OUT_OF_REACH if step.fell_short or limited else fixate.STALLED
            break
    if in_fovea(point):
        ending = fixate.FIXATED if seen else fixate.UNCONFIRMED
    outcome, note = ending
    error_px = round(float(length(point)) * view.retina.scale, 1) if seen else None
    fixated = ending is fixate.FIXATED
    looked = Looked(outcome=outcome, fixated=fixated, saccades=len(steps), error_px=error_px, note=note)
    controller.on_look(looked, steps)
    return view, "" if in_fovea(point) else note


def _tolerance_px(saccade_map: SaccadeMap) -> float:
    """A miss is worth another saccade only if that is likely to do better."""
    return float(np.clip(1.5 * (saccade_map.expected_miss_px or 0), STILL_PX, 0.75 * FOVEA_PX))


def _carry(saccade_map: SaccadeMap, point: Array, start: Stance, end: Stance) -> Array:
    carried = saccade_map.carry(point, start, end)
    return point if carried is None else carried
