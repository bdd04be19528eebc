"""A user's `look`: checks the pixel, explores if the map is of no use, and fixates."""

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Look, Looked
from oculo_learner.control import explore, zoom
from oculo_learner.control.fixate import fixate
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.view import Sighting, View
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array

LOOKS_LOST = 2
"""Looks that lose the scene teach nothing, so after so many in a row the head explores."""


def look(controller: SaccadeController, command: Look) -> Looked:
    view = controller.view(controller.still_target)
    if not (-0.5 <= command.x <= view.frame.width - 0.5 and -0.5 <= command.y <= view.frame.height - 0.5):
        raise OculoError(
            f"({command.x:g}, {command.y:g}) is outside the picture, where x runs from 0 to "
            f"{view.frame.width - 1} and y from 0 to {view.frame.height - 1}.",
            Code.OUTSIDE_FRAME,
        )
    point = view.retina.point((command.x, command.y))
    sighting, asked_from, asked_at = Sighting(view, point), view.stance, point
    lacks_zoom = command.box is not None and zoom.is_unlearned(controller, view)
    if command.frame is not None:
        asked_from, earlier = controller.poses.rest_at(command.frame)
        if not asked_from.shows_same(view.stance):
            point = _carry(controller, point, asked_from, view)
            # Pictures at different zooms can't be compared pixel by pixel.
            sighting = (
                Sighting(earlier, asked_at) if asked_from.zoom == view.stance.zoom else Sighting(view, point)
            )
    explored = 0
    if not controller.map.usable or controller.looks_lost >= LOOKS_LOST or lacks_zoom:
        controller.looks_lost = 0
        explored = explore.make_ready(controller, with_zoom=command.box is not None)
        asked_in, view = view, controller.view(controller.still_target)
        carried = controller.map.carry(point, asked_in.stance, view.stance)
        point = point if carried is None else carried  # With such a map, exploring ends where it began.
    controller.keep_fallback()
    try:
        fixed = fixate(controller, view, point, sighting=sighting, take_back=True)
        if command.box:
            half_size = np.divide(command.box, 2 * view.retina.scale)
            fixed = zoom.fill_view(controller, fixed, asked_from, asked_at, half_size)
    finally:
        controller.fallback = None
    controller.on_look(fixed.looked, fixed.steps)
    return fixed.looked.model_copy(update={"explored": explored})


def _carry(controller: SaccadeController, point: Array, seen_from: Stance, view: View) -> Array:
    """Where the map says that a point seen from another stance is now."""
    carried = controller.map.carry(point, seen_from, view.stance) if controller.map.usable else None
    calibration, zooms = controller.map.calibration, {seen_from.zoom, view.stance.zoom}
    if carried is None or (
        len(zooms) > 1 and not (calibration and all(map(calibration.magnification, zooms)))
    ):
        raise OculoError("The head has moved since that frame. Use a newer one.", Code.STALE_FRAME)
    return carried
