"""Commands that name a view and not a pixel: a turn in degrees, a magnification, or a preset."""

from collections.abc import Callable

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Arrived, Pointing, Turn
from oculo_learner.control import explore, zoom
from oculo_learner.control.fixate import STALLED
from oculo_learner.control.saccade import MOST_BLIND_MOVES, SaccadeController
from oculo_learner.control.view import View
from oculo_learner.maps.base import Calibration, Plan, SaccadeMap
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array, Retina

FELL_SHORT = "The head stopped short, at the end of its travel or against something."
ZOOM_FELL_SHORT = "The zoom did not go where it was told."
ZOOM_SLACK = 0.02


def describe(saccade_map: SaccadeMap, retina: Retina, stance: Stance, home: Stance | None) -> Pointing:
    if not (calibration := saccade_map.calibration):
        return Pointing()
    power, field_deg = calibration.magnification(stance.zoom), calibration.field_of_view_deg(retina, stance)
    return Pointing(
        degrees=home and (calibration.degrees(home, stance).round(2) + 0.0).tolist(),
        magnification=power and round(power, 2),
        field_of_view_deg=None if field_deg is None else field_deg.round(1).tolist(),
    )


def with_zoom(pointing: Pointing, zoom: float | None) -> Pointing:
    """`zoom` is the motor's reading."""
    return pointing.model_copy(update={"magnification": None} if zoom is None else {"zoom": zoom})


def turn(controller: SaccadeController, command: Turn, home: Stance | None) -> Arrived:
    controller.map.require_model()
    view = controller.view()
    home, start = home or view.stance, view.stance
    calibration, view, explored = calibrated(controller, view, needs_zoom=False)
    start, degrees = home if command.from_home else start, np.array([command.pan, command.tilt])
    view, note = _turn_to(controller, view, lambda now: calibration.goal(start, degrees, now))
    return arrived(controller, view, home, note, explored)


def magnify(controller: SaccadeController, factor: float, home: Stance | None) -> Arrived:
    view = controller.view()
    home = home or view.stance
    calibration, view, explored = calibrated(controller, view, zoom.is_unlearned(controller, view))
    view = zoom.magnify(controller, view, calibration, factor)
    return arrived(controller, view, home, zoom_note(view, calibration.zoom_for(factor)), explored)


def zoom_to(controller: SaccadeController, share: float, home: Stance | None) -> Arrived:
    view = controller.view()
    zoom.require(view.motor)
    view = zoom.go(controller, view, share)
    return arrived(controller, view, home, zoom_note(view, share), 0)


def go_to(controller: SaccadeController, saved: Stance, home: Stance | None) -> Arrived:
    """With a calibration, the backlash is allowed for. It turns at the wider of the two zooms."""
    view, calibration = controller.view(), controller.map.calibration

    def goal(now: Stance) -> Array:
        return calibration.goal(saved, np.zeros(2), now) if calibration else saved.pose

    _require_in_travel(controller, view, saved.pose)
    if widens := saved.zoom < view.stance.zoom:
        view = zoom.go(controller, view, saved.zoom)
    view, note = _turn_to(controller, view, goal)
    if not (widens or note):
        view = zoom.go(controller, view, saved.zoom)
    return arrived(controller, view, home, note or zoom_note(view, min(saved.zoom, 1)), 0)


def calibrated(controller: SaccadeController, view: View, needs_zoom: bool) -> tuple[Calibration, View, int]:
    """Explores if it has to. Also gives the view after that, and the moves made."""
    explored = 0
    if needs_zoom or not controller.map.calibration:
        explored, view = explore.make_ready(controller, needs_zoom), controller.view()
    assert controller.map.calibration, "exploring has not failed"
    return controller.map.calibration, view, explored


def _turn_to(controller: SaccadeController, view: View, goal: Callable[[Stance], Array]) -> tuple[View, str]:
    """In several moves, if the motor's largest step demands that. Also says why it ended short, if it did."""
    _require_in_travel(controller, view, wanted := goal(view.stance))
    for _ in range(8 * MOST_BLIND_MOVES):
        nearest = controller.reachable(wanted, view)
        if np.all(nearest == view.stance.pose):
            return view, ""
        controller.map.begin(None, view.stance)
        step = controller.step(view, Plan(nearest))
        if step.fell_short or step.unseen:
            return step.end, FELL_SHORT if step.fell_short else STALLED[1]
        if np.all(controller.reachable(wanted, view := step.end) == nearest):
            return view, ""
    return view, FELL_SHORT


def _require_in_travel(controller: SaccadeController, view: View, goal: Array) -> None:
    """With a margin for the backlash."""
    for value, axis in zip(goal, view.motor.axes, strict=True):
        if not axis.low - axis.probe / 2 <= value <= axis.high + axis.probe / 2:
            raise OculoError(f"That is beyond the head's travel. {controller.travel}".strip(), Code.LIMITS)


def zoom_note(view: View, goal: float) -> str:
    return (
        ZOOM_FELL_SHORT if view.motor.zoom is not None and abs(view.stance.zoom - goal) > ZOOM_SLACK else ""
    )


def arrived(
    controller: SaccadeController, view: View, home: Stance | None, note: str, explored: int
) -> Arrived:
    pointing = with_zoom(describe(controller.map, view.retina, view.stance, home), view.motor.zoom)
    return Arrived(**dict(pointing), reached=not note, note=note, explored=explored)
