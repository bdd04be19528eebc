"""A user's `look`: checks the pixel, explores if the map is of no use, and fixates."""

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Look, Looked
from oculo_learner.control import explore
from oculo_learner.control.fixate import fixate
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.view import View
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Array


def look(controller: SaccadeController, command: Look) -> Looked:
    view = controller.view(controller.still_target)
    if not (-0.5 <= command.x <= view.frame.width - 0.5 and -0.5 <= command.y <= view.frame.height - 0.5):
        raise OculoError(
            f"({command.x:g}, {command.y:g}) is outside the picture, where x runs from 0 to "
            f"{view.frame.width - 1} and y from 0 to {view.frame.height - 1}.",
            Code.OUTSIDE_FRAME,
        )
    point = view.retina.point((command.x, command.y))
    if command.frame is not None:
        point = _carry(controller, point, controller.poses.stance_at(command.frame), view)
    explored = 0
    if controller.map.must_explore(lambda: controller.keeps_overshooting(view)):
        explored = explore.make_ready(controller)
        asked_in, view = view, controller.view(controller.still_target)
        # Sloppy motors drift over many moves, so the pictures know better than the map where it went.
        found = controller.find_again(point, asked_in, view)
        point = found if found is not None else _carry(controller, point, asked_in.stance, view)
    looked, _ = fixate(controller, view, point)
    return looked.model_copy(update={"explored": explored})


def _carry(controller: SaccadeController, point: Array, seen_from: Stance, view: View) -> Array:
    """Where the map says that a point seen from another stance is now."""
    if np.all(seen_from.pose == view.stance.pose):
        return point
    if (carried := controller.map.carry(point, seen_from, view.stance)) is None:
        raise OculoError("The head has moved since that frame. Use a newer one.", Code.STALE_FRAME)
    return carried
