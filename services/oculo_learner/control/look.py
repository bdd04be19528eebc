"""A user's `look`: checks the pixel, explores if the map is of no use, and fixates."""

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Look, Looked
from oculo_learner.control import explore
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
    sighting = Sighting(view, point)
    if command.frame is not None:
        stance, earlier = controller.poses.rest_at(command.frame)
        if np.any(stance.pose != view.stance.pose):
            sighting, point = Sighting(earlier, point), _carry(controller, point, stance, view)
    explored = 0
    if not controller.map.usable or controller.looks_lost >= LOOKS_LOST:
        controller.looks_lost = 0
        explored = explore.make_ready(controller)
        asked_in, view = view, controller.view(controller.still_target)
        carried = controller.map.carry(point, asked_in.stance, view.stance)
        point = point if carried is None else carried  # With such a map, exploring ends where it began.
    controller.keep_fallback()
    try:
        looked, _ = fixate(controller, view, point, sighting=sighting, take_back=True)
    finally:
        controller.fallback = None
    return looked.model_copy(update={"explored": explored})


def _carry(controller: SaccadeController, point: Array, seen_from: Stance, view: View) -> Array:
    """Where the map says that a point seen from another stance is now."""
    carried = controller.map.carry(point, seen_from, view.stance) if controller.map.usable else None
    if carried is None:
        raise OculoError("The head has moved since that frame. Use a newer one.", Code.STALE_FRAME)
    return carried
