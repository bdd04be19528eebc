"""A user's `look`: checks the pixel, explores if the map is blank, and fixates."""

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
    seen_from = view.stance if command.frame is None else eye.poses.stance_at(command.frame)
    explored = 0
    if eye.map.blank:
        explored = exploring.make_ready(eye)
        view = eye.view(eye.still_target)
    if (seen_from.pose != view.stance.pose).any():
        point = _carry(eye, point, seen_from, view)
    looked, _ = fixate(eye, view, point)
    return looked.model_copy(update={"explored": explored})


def _carry(eye: Eye, point: Array, seen_from: Stance, view: View) -> Array:
    eye.map.begin(None, view.stance)
    if (carried := eye.map.predict(point[None], seen_from, view.stance)) is None:
        raise OculoError("The head has moved since that frame. Use a newer one.", "stale_frame")
    return np.asarray(carried[0])
