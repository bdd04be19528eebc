"""A user's `look`: checks the pixel, explores if the map is of no use, and fixates."""

import numpy as np

from oculo.errors import OculoError
from oculo.messages.learner import Look, Looked
from oculo_learner import exploring
from oculo_learner.evidence import Stance
from oculo_learner.eye import Eye
from oculo_learner.fixating import fixate
from oculo_learner.retina import Array
from oculo_learner.view import View


def look(eye: Eye, command: Look) -> Looked:
    view = eye.view(eye.still_target)
    if not (-0.5 <= command.x <= view.frame.width - 0.5 and -0.5 <= command.y <= view.frame.height - 0.5):
        raise OculoError(
            f"({command.x:g}, {command.y:g}) is outside the picture, where x runs from 0 to "
            f"{view.frame.width - 1} and y from 0 to {view.frame.height - 1}.",
            "outside_frame",
        )
    point = view.retina.point((command.x, command.y))
    if command.frame is not None:
        point = _carry(eye, point, eye.poses.stance_at(command.frame), view)
    explored = 0
    if eye.map.blank or (not eye.map.searches and eye.keeps_overshooting(view)):
        explored = exploring.make_ready(eye)
        asked_in, view = view, eye.view(eye.still_target)
        # Sloppy motors drift over many moves, so the pictures know better than the map where it went.
        found = eye.find_again(point, asked_in, view)
        point = found if found is not None else _carry(eye, point, asked_in.stance, view)
    looked, _ = fixate(eye, view, point)
    return looked.model_copy(update={"explored": explored})


def _carry(eye: Eye, point: Array, seen_from: Stance, view: View) -> Array:
    """Where the map says that a point seen from another stance is now."""
    if np.all(seen_from.pose == view.stance.pose):
        return point
    eye.map.begin(None, view.stance)
    # A map that searches is too coarse for this: it would go on to fixate some other point.
    carried = None if eye.map.searches else eye.map.predict(point[None], seen_from, view.stance)
    if carried is None:
        raise OculoError("The head has moved since that frame. Use a newer one.", "stale_frame")
    return np.asarray(carried[0])
