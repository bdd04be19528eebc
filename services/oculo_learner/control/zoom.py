"""Zooming: to a magnification, or until a box fills the view."""

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.motor import MotorState
from oculo_learner.control.fixate import UNCONFIRMED, Fixed, fixate
from oculo_learner.control.saccade import ZOOM_FLICKER, Saccade, SaccadeController
from oculo_learner.control.view import View
from oculo_learner.maps.base import Calibration, Plan
from oculo_learner.maps.observations import Stance
from oculo_learner.vision import tracking
from oculo_learner.vision.coordinates import Array, in_fovea

BEYOND = 1.1
"""A lens that is sold as 20x may measure a little less, and is still to be told `zoom 20`."""

_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])


def require(motor: MotorState) -> None:
    if motor.zoom is None:
        raise OculoError("This head has no zoom, or can't tell where its zoom is.", Code.INVALID)


def is_unlearned(controller: SaccadeController, view: View) -> bool:
    """Whether the zoom has yet to be learned. Refuses where it never can be."""
    require(view.motor)
    controller.map.require_model()
    calibration = controller.map.calibration
    return not (calibration and calibration.magnification(0.1))


def magnify(controller: SaccadeController, view: View, calibration: Calibration, factor: float) -> View:
    if (longest := calibration.magnification(1)) and factor > BEYOND * longest:
        raise OculoError(f"This lens zooms to {longest:.1f}x at most.", Code.LIMITS)
    goal = calibration.zoom_for(factor)
    if calibration.magnification(goal) is None:
        raise OculoError(
            f"The zoom has not been learned as far as {factor:g}x. "
            "Point the camera at something with fine detail, and run `oculo learn`.",
            Code.BLANK_MAP,
        )
    return step(controller, view, goal).end


def go(controller: SaccadeController, view: View, goal: float) -> View:
    """Moves nothing if the zoom is there already, or if there is none."""
    there = view.motor.zoom is None or abs(view.stance.zoom - min(goal, 1)) <= ZOOM_FLICKER
    return view if there else step(controller, view, goal).end


def step(controller: SaccadeController, view: View, goal: float) -> Saccade:
    controller.map.begin(None, view.stance)
    return controller.step(view, Plan(view.stance.pose, zoom=goal))


def fill_view(
    controller: SaccadeController, centred: Fixed, asked_from: Stance, middle: Array, half_size: Array
) -> Fixed:
    """Goes on from a look at a box's middle: zooms, and then corrects the miss that this magnified."""
    (looked, wide, point, steps), calibration = centred, controller.map.calibration
    corners = controller.map.carry(middle + _CORNERS * half_size, asked_from, wide.stance)
    power = calibration and calibration.magnification(wide.stance.zoom)
    if looked.outcome not in ("fixated", "unconfirmed") or point is None:
        return centred
    if not (calibration and power) or corners is None:
        raise OculoError(
            "The point is centred, but this zoom has not been learned. Try `oculo learn`.", Code.BLANK_MAP
        )
    factor = float(np.min(wide.retina.half_size / (np.ptp(corners, axis=0) / 2)))
    steps = [*steps, step(controller, wide, calibration.zoom_for(power * factor))]
    if not in_fovea(expected := _carry(controller, point, wide, steps[-1].end)):
        plan = controller.map.plan(expected, steps[-1].end.stance)
        steps.append(controller.step(steps[-1].end, plan, stimulus=expected))

    view = steps[-1].end
    centre = _carry(controller, np.zeros(2), view, wide)
    factor = (calibration.magnification(view.stance.zoom) or power * factor) / power
    shrink = wide.grey.shape[1] / wide.frame.width  # A large frame is sent smaller.
    guess = (np.add(wide.retina.pixel(centre), 0.5) * shrink - 0.5).tolist()
    found = tracking.centre_within(wide.grey, view.grey, factor, guess) if factor > 1 else np.array(guess)
    if found is not None:
        centre = wide.retina.point((found + 0.5) / shrink - 0.5)
    last = fixate(controller, view, (point - centre) * factor)
    changes: dict[str, object] = {"saccades": len(steps) - 1 + last.looked.saccades}
    if last.looked.fixated and (found is None or not looked.fixated):
        changes |= {"outcome": UNCONFIRMED[0], "note": UNCONFIRMED[1], "fixated": False, "error_px": None}
    return last._replace(looked=last.looked.model_copy(update=changes), steps=steps + last.steps)


def _carry(controller: SaccadeController, point: Array, start: View, end: View) -> Array:
    carried = controller.map.carry(point, start.stance, end.stance)
    assert carried is not None, "a map with a calibration can carry"
    return carried
