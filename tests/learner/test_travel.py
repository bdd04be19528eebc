"""A motor that turns back is told from a camera that has been mirrored, rolled or zoomed."""

import itertools

import numpy as np
import pytest

from oculo.messages.motor import Axis
from oculo_learner.control.travel import Travel
from oculo_learner.maps.observations import Observation, Stance

AXIS = Axis(low=-1000, high=1000, probe=30, max_step=1000, resolution=1)


def limits(tilts, seen):
    """A tilt goes through these poses, at one pixel a step, and the picture shifts as `seen`."""
    travel, before = Travel(), np.zeros((1, 2))
    for (start, end), shift in zip(itertools.pairwise(tilts), seen, strict=True):
        pair = Observation(Stance.at((0, start)), Stance.at((0, end)), before, before + shift)
        travel.note(pair, np.eye(2), (AXIS, AXIS))
    return travel.limits


def test_a_move_that_turns_back_half_way_gives_the_limit():
    [limit] = limits([0, 100, 300, 350], [(0, 100), (0, -40), (0, -50)])
    assert (limit.axis, limit.side, limit.value) == (1, 1, pytest.approx(180 - 15, abs=3))


@pytest.mark.parametrize(
    ("tilts", "seen"),
    [
        pytest.param([736, 642, 895, 782, 392], [(0, -103), (0, -267), (0, 125), (0, 398)], id="mirrored"),
        pytest.param([144, 43, 230, 207], [(0, -106), (0, 171), (0, 26)], id="rolled a little"),
        pytest.param([0, 100, 300, 350], [(0, 100), (190, -40), (0, -50)], id="rolled far"),
    ],
)
def test_a_changed_camera_gives_none(tilts, seen):
    assert limits(tilts, seen) == []
