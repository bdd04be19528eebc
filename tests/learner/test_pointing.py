"""Degrees and presets, judged by the simulator's ground truth."""

import dataclasses

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo.messages.learner import Turn
from oculo.messages.motor import Axis
from oculo_learner.control import pointing
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.paper import PaperMap
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import world
from oculo_sim.rig import Rig
from tests.harness.virtual_head import VirtualHead

FOCAL_PX = 320 / np.tan(np.radians(30))


@pytest.mark.parametrize(
    "mount",
    [{"mirror": True, "steps_per_degree": (-20, 33)}, {"roll_deg": 90}, {"base_roll_deg": 180}],
    ids=["mirrored", "on its side", "upside down"],
)
def test_degrees_run_rightwards_and_upwards_in_the_picture(panorama, mount):
    head = VirtualHead(Rig(fps=8, **mount), world.World(panorama))
    controller, ahead = SaccadeController(head, SceneMap()), head.sim.direction_of((319.5, 239.5))
    arrived = pointing.turn(controller, Turn(pan=8, tilt=4), None)
    assert (arrived.reached, arrived.explored) == (True, 6)
    assert arrived.degrees == pytest.approx((8, 4), abs=0.05)
    assert arrived.field_of_view_deg == pytest.approx((60, 46.8), abs=0.6)
    expected = (319.5, 239.5) + FOCAL_PX * np.tan(np.radians([-8, 4]))
    assert head.sim.pixel_of(ahead) == pytest.approx(expected, abs=1.5)


def test_a_saved_view_is_met_from_any_side_despite_backlash(panorama):
    head = VirtualHead(Rig(fps=8, backlash_deg=1.5), world.World(panorama))
    controller = SaccadeController(head, SceneMap())
    pointing.turn(controller, Turn(pan=10, tilt=-5), None)
    saved, target = controller.view().stance, head.sim.direction_of((319.5, 239.5))
    for pan, tilt in [(20, -9), (-70, 30), (0.3, 0.3)]:
        pointing.turn(controller, Turn(pan=pan, tilt=tilt), None)
        assert pointing.go_to(controller, saved, None).reached
        assert head.sim.miss_px(target) < 1.5


def test_a_long_turn_is_made_in_steps_and_one_beyond_the_limits_is_refused(head, controller):
    head.axes = (Axis(low=-600, high=600, probe=48, max_step=200, resolution=1),) * 2
    assert pointing.turn(controller, Turn(pan=-40, tilt=0), None).reached
    assert (head.sim.moves, head.sim.motor_deg[0]) == (3, pytest.approx(-40, abs=0.4))
    with pytest.raises(OculoError, match="beyond the head's travel"):
        pointing.turn(controller, Turn(pan=-10, tilt=0), None)
    assert head.sim.moves == 3


def test_an_end_stop_that_nobody_declared_is_reported(head, controller):
    head.sim.rig = dataclasses.replace(head.sim.rig, travel_deg=(15, 15))
    arrived = pointing.turn(controller, Turn(pan=30, tilt=0), None)
    assert (arrived.reached, "stopped short" in arrived.note) == (False, True)
    assert arrived.degrees[0] == pytest.approx(15, abs=0.3)


def test_the_paper_learner_has_no_degrees(head):
    with pytest.raises(OculoError, match="no degrees"):
        pointing.turn(SaccadeController(head, PaperMap()), Turn(pan=5, tilt=0), None)
    assert head.sim.moves == 0
